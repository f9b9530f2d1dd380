/* The shapes that make a careless algorithm quadratic, overflow a stack, or take a launch a node.
 * At these sizes any of that would end in the runner's timeout. */
#include "tests/gpu/agreement.h"

static const struct generator hard_shapes[] = {
    {&singly_linked_list, SCALED(10000000), 0},
    {&doubly_linked_list, SCALED(10000000), 0},
    {&list_with_garbage_referrers, SCALED(10000000), 0},
    {&huge_array, SCALED(50000000), 0},
    {&ladder, SCALED(10000000), 0},
    {&queue_and_array, SCALED(10000000), 0},
};

START_TEST(cpu_engine) {
    struct subject subject;
    subject_open(&subject, ENGINE_CPU, hard_shapes[_i]);
    assert_trace_agrees(&subject, &(struct trace_request){0});
    assert_dominators_agree(&subject, 1);
    assert_paths_agree(&subject);
    assert_groups_agree(&subject, 2, 1);
    subject_close(&subject);
}
END_TEST

SUITE(engine_shapes) {
    ADD_FOR_EACH(tests, cpu_engine, hard_shapes);
}
