#include "ddr/hotspot/threads/thread_ids.h"

struct stack_pointer {
    uint64_t address;
    uint32_t tid;
};

struct stack_pointer_list VECTOR_OF(struct stack_pointer);

static int compare_pointers(const void *left, const void *right) {
    return compare_unsigned(((const struct stack_pointer *)left)->address,
                            ((const struct stack_pointer *)right)->address);
}

static int compare_with_stack(const void *key, const void *item) {
    const struct java_thread *thread = key;
    const uint64_t address = ((const struct stack_pointer *)item)->address;
    return address >= thread->stack_high ? -1 : address < thread->stack_low;
}

/* The id of the core's thread that was running on this one's stack, or 0. */
static uint32_t id_by_stack(const struct stack_pointer_list *pointers,
                            const struct java_thread *thread) {
    const struct stack_pointer *found =
        pointers->count == 0
            ? NULL
            : bsearch(thread, pointers->items, pointers->count, sizeof(*found), compare_with_stack);
    return found != NULL ? found->tid : 0;
}

/* By a vote: an id can be the same in both namespaces by chance, and one thread can be damaged. */
static bool ids_differ(const struct stack_pointer_list *pointers,
                       const struct thread_list *threads) {
    size_t same = 0;
    size_t different = 0;
    for (size_t index = 0; index < threads->count; index++) {
        const uint32_t tid = id_by_stack(pointers, threads->items[index]);
        same += tid != 0 && tid == threads->items[index]->tid;
        different += tid != 0 && tid != threads->items[index]->tid;
    }
    return different > same;
}

bool adopt_core_thread_ids(const struct process *process, const struct thread_list *threads) {
    struct stack_pointer_list pointers = {0};
    for (size_t index = 0; index < process->threads.count; index++) {
        const struct native_thread *native = &process->threads.items[index];
        VECTOR_PUSH(&pointers, (struct stack_pointer){
                                   native->registers.values[process->processor->sp], native->tid});
    }
    VECTOR_SORT(&pointers, compare_pointers);
    const bool differ = ids_differ(&pointers, threads);
    for (size_t index = 0; differ && index < threads->count; index++) {
        struct java_thread *thread = (struct java_thread *)threads->items[index];
        thread->tid = id_by_stack(&pointers, thread);
    }
    VECTOR_FREE(&pointers);
    return differ;
}
