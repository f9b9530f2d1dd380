#include "ddr/analysis/threads/stack_groups.h"

#include <string.h>
#include <xxhash.h>

#include "core/base/large_list.h"
#include "core/base/progress.h"
#include "ddr/analysis/threads/target_threads.h"

struct member {
    const struct java_thread *thread;
    const struct member *earlier;
};

struct stack_group {
    const char *key;
    size_t key_length;
    size_t thread_count;
    const struct member *latest;
};

struct grouping {
    size_t depth;
    struct large_set groups;
    struct arena arena;
    struct text key; /* of the stack in hand */
};

bool stack_has_java_frame(const struct stack *stack) {
    for (size_t index = 0; index < stack->frames.count; index++) {
        if (frame_is_java(&stack->frames.items[index])) {
            return true;
        }
    }
    return false;
}

static void append_key(struct text *key, const struct java_thread *thread,
                       const struct stack *stack, size_t depth) {
    const bool java_only = stack_has_java_frame(stack);
    text_append(key, thread->state != NULL ? thread->state : "");
    text_append(key, stack->stop_reason != NULL ? "?" : ".");
    for (size_t index = 0; index < stack->frames.count && depth > 0; index++) {
        const struct frame *frame = &stack->frames.items[index];
        if (frame_is_java(frame) != java_only) {
            continue;
        }
        depth--;
        const char *method = frame->method != NULL ? frame->method : "";
        const uint64_t place = java_only ? (uint64_t)frame->line : frame->pc;
        text_append_bytes(key, method, strlen(method) + 1);
        text_append_bytes(key, &place, sizeof(place));
    }
}

static int compare_keys(const void *left_group, const void *right_group, void *context) {
    (void)context;
    const struct stack_group *left = left_group;
    const struct stack_group *right = right_group;
    const int order = compare_unsigned(left->key_length, right->key_length);
    return order != 0 ? order : memcmp(left->key, right->key, left->key_length);
}

static struct error *join_group(struct grouping *grouping, const struct java_thread *thread,
                                const struct stack *stack) {
    text_clear(&grouping->key);
    append_key(&grouping->key, thread, stack, grouping->depth);
    const struct stack_group wanted = {.key = grouping->key.bytes,
                                       .key_length = grouping->key.length};
    const uint64_t hash = XXH3_64bits(wanted.key, wanted.key_length);
    struct stack_group *group =
        large_set_find(&grouping->groups, hash, &wanted, compare_keys, NULL);
    if (group == NULL) {
        group = arena_copy(&grouping->arena, &wanted, sizeof(wanted));
        group->key = arena_copy(&grouping->arena, wanted.key, wanted.key_length);
        TRY(large_set_add(&grouping->groups, hash, group));
    }
    struct member *member = arena_allocate(&grouping->arena, 1, sizeof(*member));
    *member = (struct member){thread, group->latest};
    group->latest = member;
    group->thread_count++;
    return arena_check(&grouping->arena);
}

static struct error *add_thread(struct target *target, struct grouping *grouping,
                                const struct java_thread *thread, struct notes *notes) {
    TRY(progress_check());
    struct stack stack = {0};
    struct error *error = target_stack(target, thread, notes, &stack);
    if (error == NULL) {
        error = join_group(grouping, thread, &stack);
    } else if (error->kind != ERROR_UNSUPPORTED) {
        error = notes_absorb(notes, error, "a thread is left out");
    }
    stack_free(&stack);
    return error;
}

static int largest_first(const void *left_group, const void *right_group, void *context) {
    (void)context;
    const struct stack_group *left = left_group;
    const struct stack_group *right = right_group;
    return compare_unsigned(right->thread_count, left->thread_count);
}

static struct error *visit_group(struct target *target, const struct stack_group *group,
                                 stack_group_visitor *visit, void *context, struct notes *notes) {
    struct arena arena = {0};
    struct thread_list threads = {.count = group->thread_count};
    threads.items = arena_allocate(&arena, threads.count, sizeof(const struct java_thread *));
    size_t place = threads.count;
    for (const struct member *member = group->latest; member != NULL; member = member->earlier) {
        threads.items[--place] = member->thread;
    }
    /* Walked again, so that only one stack is ever held. */
    struct stack stack = {0};
    struct error *error = target_stack(target, threads.items[0], notes, &stack);
    error = error != NULL ? error : visit(context, &threads, &stack);
    stack_free(&stack);
    arena_free(&arena);
    return error;
}

struct error *group_stacks(struct target *target, const struct thread_list *threads, size_t depth,
                           stack_group_visitor *visit, void *context, struct notes *notes) {
    struct grouping grouping = {.depth = depth};
    struct large_list *groups = &grouping.groups.list;
    struct error *error = NULL;
    for (size_t index = 0; index < threads->count && error == NULL; index++) {
        error = add_thread(target, &grouping, threads->items[index], notes);
    }
    error = error != NULL ? error : large_list_sort(groups, largest_first, NULL);
    for (size_t index = 0; index < groups->count && error == NULL; index++) {
        error = visit_group(target, groups->items[index], visit, context, notes);
    }
    large_set_free(&grouping.groups);
    arena_free(&grouping.arena);
    text_free(&grouping.key);
    return error;
}
