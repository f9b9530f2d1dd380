/* Holding an engine's answers against the plain ones of tests/gpu/support/plain.h. */
#ifndef TESTS_GPU_AGREEMENT_H
#define TESTS_GPU_AGREEMENT_H

#include "gpu/device/device.h"
#include "tests/gpu/support/recipes.h"
#include "tests/support/suite.h"

/* More than there are processors on most test machines, so that workers are interrupted. */
#define TEST_WORKERS 3

/* Full size in a plain build, and smaller by what a sanitizer costs. */
#if defined(__SANITIZE_THREAD__)
#define SCALED(objects) ((objects) / 200)
#elif defined(__SANITIZE_ADDRESS__)
#define SCALED(objects) ((objects) / 10)
#else
#define SCALED(objects) (objects)
#endif

struct subject {
    struct generator generator;
    struct graph graph;
    struct engine *engine;
    struct notes notes;
    uint64_t *live;
};

/* Skips the test if it asks for a GPU and there is none. */
void subject_open(struct subject *subject, enum engine_choice choice, struct generator generator);
void subject_close(struct subject *subject);

/* Puts an engine on `device` in place of the subject's, and forgets the notes. */
MUST_USE struct error *subject_reopen(struct subject *subject, struct device *device,
                                      bool falls_back);

/* Frees the error. */
void assert_device_error(struct error *error, const char *words);

void assert_trace_agrees(struct subject *subject, const struct trace_request *request);

/* With starts, a range, and cut nodes and edges that `seed` picks, one in about `rarity`. */
void assert_cut_trace_agrees(struct subject *subject, uint64_t seed, uint64_t rarity);

void assert_class_totals_agree(struct subject *subject);
void assert_paths_agree(struct subject *subject);

/* Around cut nodes and edges, to a goal, and on once the edges are opened. It uses no engine. */
void assert_path_finder_agrees(struct subject *subject);

/* Classes are dealt to `group_count` groups, some to none. Every `step`th group is checked. */
void assert_groups_agree(struct subject *subject, uint32_t group_count, uint32_t step);

/* By the recipe's formula if it has one. Otherwise by the definition: for every `step`th node and
 * its dominator, remove it and search again. */
void assert_dominators_agree(struct subject *subject, uint32_t step);
void assert_tree_agrees(struct subject *subject, const struct dominator_tree *tree, uint32_t step);

#endif
