#include "ddr/analysis/history/exceptions.h"

#include <xxhash.h>

#include "core/base/progress.h"
#include "ddr/model/instances.h"

enum {
    CAUSES_COMPARED = 16,
    PROGRESS_STEP = 1024,
};

struct grouping {
    struct vm *vm;
    struct trace_cache cache;
    struct address_map by_fingerprint;
    struct exception_list *groups;
    uint64_t unreadable;
};

/* A Throwable and its causes, as far as they are compared. */
struct chain {
    struct java_object links[1 + CAUSES_COMPARED];
    size_t count;
    bool is_whole;
};

static struct chain read_chain(struct object_reader *reader, struct java_object link) {
    struct chain chain = {0};
    while (link.type != NULL && chain.count < COUNT_OF(chain.links)) {
        for (size_t index = 0; index < chain.count; index++) {
            if (chain.links[index].address == link.address) {
                return chain;
            }
        }
        chain.links[chain.count++] = link;
        link = throwable_cause(reader, link);
    }
    chain.is_whole = link.type == NULL;
    return chain;
}

/* The VM runs no constructor for these, so they lack even the empty list of suppressed ones. */
static bool is_preallocated(struct object_reader *reader, struct java_object throwable,
                            const struct stack_trace *trace) {
    static const char *const names[] = {
        "java.lang.OutOfMemoryError",    "java.lang.NullPointerException",
        "java.lang.ArithmeticException", "java.lang.VirtualMachineError",
        "java.lang.InternalError",       "java.lang.StackOverflowError",
        "java.lang.ClassCastException",  "java.lang.ArrayIndexOutOfBoundsException",
        "java.lang.ArrayStoreException", "jdk.internal.vm.PreemptedException"};
    bool is_listed = false;
    for (size_t index = 0; throwable.type != NULL && index < COUNT_OF(names); index++) {
        is_listed = is_listed || strcmp(throwable.type->name, names[index]) == 0;
    }
    return is_listed && trace != NULL && trace->count == 0 &&
           object_read_number(reader, throwable, "suppressedExceptions") == 0;
}

static uint64_t fingerprint_of(struct grouping *grouping, struct object_reader *reader,
                               const struct chain *chain, const struct stack_trace **first_trace) {
    struct arena scratch = {0};
    uint64_t fingerprint = 0;
    for (size_t index = chain->count; index-- > 0;) {
        const struct java_object link = chain->links[index];
        const char *message = throwable_message(reader, link, &scratch);
        const struct stack_trace *trace = throwable_trace(reader, &grouping->cache, link);
        const uint64_t parts[] = {link.type->index, trace != NULL ? trace->fingerprint : 1,
                                  message != NULL ? XXH3_64bits(message, strlen(message)) : 0};
        fingerprint = XXH3_64bits_withSeed(parts, sizeof(parts), fingerprint);
        *first_trace = trace;
    }
    arena_free(&scratch);
    return fingerprint;
}

static const char *title_of(struct object_reader *reader, struct java_object throwable,
                            struct arena *arena) {
    struct text text = {0};
    throwable_append_title(reader, throwable, &text);
    const char *title = arena_string(arena, text_string(&text));
    text_free(&text);
    return title;
}

static void describe(struct object_reader *reader, const struct chain *chain, struct arena *arena,
                     struct exception_group *group) {
    group->message = throwable_message(reader, chain->links[0], arena);
    group->is_preallocated = is_preallocated(reader, chain->links[0], group->trace);
    if (chain->count > 1) {
        group->cause = title_of(reader, chain->links[1], arena);
        group->cause_address = chain->links[1].address;
        group->root_cause =
            chain->is_whole ? title_of(reader, chain->links[chain->count - 1], arena) : NULL;
    }
}

/* A collector does not keep the fields of dead objects up to date, so garbage may point anywhere.
 */
static struct error *note_unreadable(struct grouping *grouping, struct error *error) {
    if (error->kind == ERROR_DAMAGED || error->kind == ERROR_NOT_FOUND) {
        grouping->unreadable++;
        error_free(error);
        return NULL;
    }
    return notes_absorb(grouping->cache.notes, error, "a Throwable cannot be read");
}

static struct error *add_throwable(struct grouping *grouping, uint64_t address) {
    struct object_reader reader = {.vm = grouping->vm};
    struct java_object throwable = {0};
    TRY(vm_object_at(grouping->vm, address, &throwable));
    const struct chain chain = read_chain(&reader, throwable);
    const struct stack_trace *trace = NULL;
    uint64_t fingerprint = fingerprint_of(grouping, &reader, &chain, &trace);
    const bool is_readable = reader.error == NULL;
    if (!is_readable) {
        TRY(note_unreadable(grouping, reader.error));
        reader.error = NULL;
        struct arena scratch = {0};
        const char *title = title_of(&reader, throwable, &scratch);
        fingerprint = XXH3_64bits(title, strlen(title));
        arena_free(&scratch);
    }
    struct exception_group *group = address_map_get(&grouping->by_fingerprint, fingerprint);
    if (group == NULL) {
        group = arena_allocate(grouping->cache.arena, 1, sizeof(*group));
        *group = (struct exception_group){
            .type = throwable.type, .address = throwable.address, .trace = trace};
        const struct chain alone = {{throwable}, 1, false};
        describe(&reader, is_readable ? &chain : &alone, grouping->cache.arena, group);
        address_map_put(&grouping->by_fingerprint, fingerprint, group);
        VECTOR_PUSH(grouping->groups, group);
    }
    group->count++;
    error_free(reader.error);
    return progress_check();
}

static int compare_groups(const void *left, const void *right) {
    const struct exception_group *first = *(struct exception_group *const *)left;
    const struct exception_group *second = *(struct exception_group *const *)right;
    int order = first->is_preallocated - second->is_preallocated;
    order = order != 0 ? order : compare_unsigned(second->count, first->count);
    order = order != 0 ? order : strcmp(first->type->name, second->type->name);
    return order != 0 ? order : compare_unsigned(first->address, second->address);
}

struct error *vm_exceptions_of_class(struct vm *vm, const char *class_name, struct arena *arena,
                                     struct notes *notes, struct exception_list *groups) {
    if (vm->operations->read_primitives == NULL) {
        return vm_lacks(vm, "messages or stack traces; !histo *Exception counts the objects");
    }
    struct address_list found = {0};
    struct grouping grouping = {
        .vm = vm, .cache = {.arena = arena, .notes = notes}, .groups = groups};
    struct error *error = vm_instances_of(vm, class_name, notes, &found);
    progress_begin("reading Throwables", found.count);
    for (size_t index = 0; index < found.count && error == NULL; index++) {
        error = notes_absorb(notes, add_throwable(&grouping, found.items[index]),
                             "a Throwable cannot be read");
        if (index % PROGRESS_STEP == PROGRESS_STEP - 1) {
            progress_advance(PROGRESS_STEP);
        }
    }
    progress_end();
    heap_warn_of_unseen_garbage(vm, notes);
    if (grouping.unreadable > 0) {
        notes_warn(notes,
                   "%" PRIu64
                   " Throwables refer to what is no longer there, as garbage may, and are "
                   "listed without frames or cause; !verify tells whether the heap is damaged",
                   grouping.unreadable);
    }
    VECTOR_SORT(groups, compare_groups);
    VECTOR_FREE(&found);
    address_map_free(&grouping.by_fingerprint);
    trace_cache_free(&grouping.cache);
    return error;
}

struct error *vm_exceptions(struct vm *vm, struct arena *arena, struct notes *notes,
                            struct exception_list *groups) {
    return vm_exceptions_of_class(vm, "java.lang.Throwable", arena, notes, groups);
}
