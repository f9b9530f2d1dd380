#include "ddr/analysis/threads/target_threads.h"

#include <errno.h>
#include <string.h>

#include "core/base/address_map.h"
#include "ddr/analysis/crash/verdict.h"
#include "ddr/model/lookup.h"
#include "ddr/model/native_frames.h"

struct known_threads {
    struct thread_list list;
    bool from_vm;
    struct arena arena;
};

static void list_process_threads(const struct process *process, struct known_threads *threads) {
    for (size_t index = 0; index < process->threads.count; index++) {
        struct java_thread *thread = arena_allocate(&threads->arena, 1, sizeof(*thread));
        thread->tid = process->threads.items[index].tid;
        VECTOR_PUSH(&threads->list, thread);
    }
}

static struct error *list_vm_threads(struct target *target, struct notes *notes,
                                     struct known_threads *threads) {
    struct vm *vm = NULL;
    TRY(target_vm(target, &vm));
    if (vm->operations->threads == NULL) {
        return vm_lacks(vm, "threads");
    }
    const struct thread_list *list = NULL;
    TRY(vm->operations->threads->platform_threads(vm, notes, &list));
    thread_list_append(&threads->list, list);
    threads->from_vm = true;
    return NULL;
}

static struct error *list_platform_threads(void *owner, void *product, struct notes *notes) {
    struct target *target = owner;
    struct error *error = list_vm_threads(target, notes, product);
    if (error == NULL || target->process == NULL) {
        return error;
    }
    if (target->vm == NULL && error->kind == ERROR_NOT_FOUND) {
        error_free(error); /* a program that is no JVM lacks nothing */
    } else {
        TRY(notes_absorb(notes, error, "only the operating system's view of threads is left"));
    }
    list_process_threads(target->process, product);
    return NULL;
}

static void release_threads(void *product) {
    struct known_threads *threads = product;
    VECTOR_FREE(&threads->list);
    arena_free(&threads->arena);
}

static struct error *platform_threads(struct target *target, struct notes *notes,
                                      const struct known_threads **threads) {
    static const struct lazy_recipe recipe = {sizeof(struct known_threads), list_platform_threads,
                                              release_threads};
    return lazy_get(&target->lazies, &recipe, target, notes, threads);
}

static struct error *list_all_threads(void *owner, void *product, struct notes *notes) {
    struct target *target = owner;
    struct known_threads *threads = product;
    const struct known_threads *platform = NULL;
    TRY(platform_threads(target, notes, &platform));
    thread_list_append(&threads->list, &platform->list);
    if (!platform->from_vm || target->vm->operations->threads->virtual_threads == NULL) {
        return NULL;
    }
    const struct thread_list *list = NULL;
    struct error *error =
        target->vm->operations->threads->virtual_threads(target->vm, notes, &list);
    if (error == NULL) {
        thread_list_append(&threads->list, list);
    }
    return notes_absorb(notes, error, "virtual threads are missing");
}

struct error *target_threads(struct target *target, bool virtual_too, struct notes *notes,
                             const struct thread_list **threads) {
    static const struct lazy_recipe recipe = {sizeof(struct known_threads), list_all_threads,
                                              release_threads};
    const struct known_threads *known = NULL;
    TRY(virtual_too ? lazy_get(&target->lazies, &recipe, target, notes, &known)
                    : platform_threads(target, notes, &known));
    *threads = &known->list;
    return NULL;
}

static const struct java_thread *main_thread(const struct thread_list *threads) {
    for (size_t index = 0; index < threads->count; index++) {
        const char *name = threads->items[index]->name;
        if (name != NULL && strcmp(name, "main") == 0) {
            return threads->items[index];
        }
    }
    return threads->items[0];
}

struct error *target_default_thread(struct target *target, struct notes *notes,
                                    const struct java_thread **thread) {
    const struct thread_list *threads = NULL;
    TRY(target_threads(target, false, notes, &threads));
    if (threads->count == 0) {
        return error_create(ERROR_NOT_FOUND, "this dump records no thread");
    }
    /* What the verdict lacks, beyond its thread, is no concern of this answer. */
    struct notes verdict_notes = {0};
    struct arena arena = {0};
    struct verdict verdict = {0};
    struct error *error = target->process != NULL
                              ? target_crashed_thread(target, &verdict_notes, &verdict.thread)
                              : target_verdict(target, &arena, &verdict_notes, &verdict);
    *thread = error == NULL && verdict.thread != NULL ? verdict.thread : main_thread(threads);
    arena_free(&arena);
    notes_free(&verdict_notes);
    return notes_absorb(notes, error, "it is not known which thread crashed");
}

/* The ways in which a word can name a thread, the first that matches any being the one meant. */
enum naming {
    BY_NAME,
    BY_OS_ID,
    BY_JAVA_ID,
    BY_ADDRESS,
    BY_PATTERN,
    NAMING_COUNT
};

static bool is_decimal(const char *word, uint64_t number) {
    char *end = NULL;
    errno = 0;
    return word[0] >= '1' && word[0] <= '9' && strtoull(word, &end, 10) == number && *end == '\0' &&
           errno == 0;
}

static bool names_thread(const char *word, enum naming naming, const struct java_thread *thread) {
    uint64_t number = 0;
    switch (naming) {
    case BY_NAME:
        return thread->name != NULL && strcmp(thread->name, word) == 0;
    case BY_OS_ID:
        return is_decimal(word, thread->tid);
    case BY_JAVA_ID:
        return word[0] == '#' && is_decimal(word + 1, thread->id);
    case BY_PATTERN:
        return strchr(word, '*') != NULL && thread->name != NULL &&
               name_matches(word, thread->name);
    default:
        /* Thread dumps before JDK 19 print the OS id in hexadecimal. */
        return parse_address(word, &number) && number != 0 &&
               (number == thread->address || number == thread->object ||
                (number == thread->tid && strncasecmp(word, "0x", 2) == 0));
    }
}

static bool find_among(const struct thread_list *threads, const char *word,
                       struct thread_list *found) {
    const size_t before = found->count;
    for (enum naming naming = 0; naming < NAMING_COUNT && found->count == before; naming++) {
        for (size_t index = 0; index < threads->count; index++) {
            if (names_thread(word, naming, threads->items[index])) {
                VECTOR_PUSH(found, threads->items[index]);
            }
        }
    }
    return found->count > before;
}

struct error *target_find_threads(struct target *target, const char *word, struct notes *notes,
                                  struct thread_list *found) {
    const struct thread_list *threads = NULL;
    if (word == NULL) {
        const struct java_thread *thread = NULL;
        TRY(target_default_thread(target, notes, &thread));
        VECTOR_PUSH(found, thread);
        return NULL;
    }
    if (strcasecmp(word, "all") == 0 || strcmp(word, "*") == 0) {
        TRY(target_threads(target, true, notes, &threads));
        thread_list_append(found, threads);
        return NULL;
    }
    TRY(target_threads(target, strchr(word, '*') != NULL, notes, &threads));
    if (find_among(threads, word, found)) {
        return NULL;
    }
    TRY(target_threads(target, true, notes, &threads));
    if (find_among(threads, word, found)) {
        return NULL;
    }
    return error_create(ERROR_NOT_FOUND,
                        "no thread has the name, id or address \"%s\": !threads lists them", word);
}

struct error *target_stack(struct target *target, const struct java_thread *thread,
                           struct notes *notes, struct stack *stack) {
    const struct known_threads *threads = NULL;
    TRY(platform_threads(target, NULL, &threads));
    if (!threads->from_vm) {
        TRY(process_stack(target->process, thread->tid, notes, stack));
    } else if (target->vm->operations->threads->stack == NULL) {
        return vm_lacks(target->vm, "stacks");
    } else {
        TRY(target->vm->operations->threads->stack(target->vm, thread, notes, stack));
    }
    if (stack->stop_reason != NULL) {
        struct text label = {0};
        thread_append_label(&label, thread);
        notes_gap(notes, "the stack of %s stops early: %s", text_string(&label),
                  stack->stop_reason);
        text_free(&label);
    }
    return NULL;
}

struct java_frame_numbers {
    size_t count;
    size_t numbers[];
};

/* Both maps are keyed by thread_key. */
struct frame_numbering {
    struct address_map threads;
    struct address_map numbers;
    struct arena arena;
};

static uint64_t thread_key(const struct java_thread *thread) {
    return thread->object != 0 ? thread->object : thread->address;
}

static struct error *index_threads(void *owner, void *product, struct notes *notes) {
    (void)notes;
    struct frame_numbering *numbering = product;
    const struct known_threads *known = NULL;
    if (!succeeded(platform_threads(owner, NULL, &known))) {
        return NULL;
    }
    for (size_t index = 0; index < known->list.count; index++) {
        const struct java_thread *both[] = {known->list.items[index],
                                            known->list.items[index]->mounted};
        for (size_t which = 0; which < COUNT_OF(both); which++) {
            if (both[which] != NULL && thread_key(both[which]) != 0) {
                address_map_put(&numbering->threads, thread_key(both[which]), both[which]);
            }
        }
    }
    return NULL;
}

static void release_numbering(void *product) {
    struct frame_numbering *numbering = product;
    address_map_free(&numbering->threads);
    address_map_free(&numbering->numbers);
    arena_free(&numbering->arena);
}

static struct java_frame_numbers *
number_frames(struct target *target, const struct java_thread *thread, struct arena *arena) {
    struct notes notes = {0};
    struct stack stack = {0};
    const bool walked = thread != NULL && succeeded(target_stack(target, thread, &notes, &stack));
    struct java_frame_numbers *java =
        arena_allocate(arena, 1, sizeof(*java) + stack.frames.count * sizeof(java->numbers[0]));
    for (size_t index = 0; walked && index < stack.frames.count; index++) {
        if (frame_is_java(&stack.frames.items[index])) {
            java->numbers[java->count++] = index;
        }
    }
    stack_free(&stack);
    notes_free(&notes);
    return java;
}

size_t target_frame_number(struct target *target, const struct java_thread *thread,
                           size_t java_depth) {
    static const struct lazy_recipe recipe = {sizeof(struct frame_numbering), index_threads,
                                              release_numbering};
    struct frame_numbering *numbering = lazy_infallible(&target->lazies, &recipe, target);
    const uint64_t key = thread_key(thread);
    struct java_frame_numbers *java = address_map_get(&numbering->numbers, key);
    if (java == NULL) {
        java = number_frames(target, address_map_get(&numbering->threads, key), &numbering->arena);
        address_map_put(&numbering->numbers, key, java);
    }
    return java_depth < java->count ? java->numbers[java_depth] : NO_FRAME;
}

struct error *target_each_slot(struct target *target, const struct stack *stack,
                               stack_slot_visitor *visit, void *context, struct notes *notes) {
    const struct known_threads *threads = NULL;
    TRY(platform_threads(target, NULL, &threads));
    if (!threads->from_vm) {
        return process_each_slot(target->process, stack, visit, context, notes);
    }
    const struct thread_operations *operations = target->vm->operations->threads;
    return operations->each_slot != NULL
               ? operations->each_slot(target->vm, stack, visit, context, notes)
               : vm_lacks(target->vm, "stack memory");
}

bool target_claim_value(struct target *target, const struct stack *stack,
                        const struct slot_claim *claim, struct java_value *value) {
    /* The frames of a plain C stack hold only words. */
    return claim->holding != HOLDS_WORD &&
           target->vm->operations->threads->claim_value(target->vm, stack, claim, value);
}
