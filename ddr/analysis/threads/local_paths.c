#include "ddr/analysis/threads/local_paths.h"

#include "core/base/suggestion.h"
#include "core/native/modules.h"
#include "ddr/analysis/threads/target_threads.h"
#include "ddr/model/lookup.h"

struct local_search {
    const char *name;
    size_t wanted_frame; /* or NO_FRAME */
    size_t frame;        /* that is being searched */
    size_t found_frame;  /* the innermost that has the variable, or NO_FRAME */
    size_t rival_frame;  /* one further out, in which it has another value; or NO_FRAME */
    struct java_value value;
    const char *absence; /* what stands for its value, if it has none */
    struct suggestion suggestion;
    struct arena arena;
};

static struct error *consider_local(void *context, const struct local *local) {
    struct local_search *search = context;
    /* "slot 3" is typed without its space. */
    const char *name = string_starts_with(local->name, "slot ")
                           ? arena_format(&search->arena, "slot%s", local->name + strlen("slot "))
                           : local->name;
    const bool has_value = local->live && local->substitute == NULL;
    if (strcmp(name, search->name) != 0) {
        const char *best = search->suggestion.best;
        suggestion_offer(&search->suggestion, name);
        if (search->suggestion.best != best) {
            search->suggestion.best = arena_string(&search->arena, name);
        }
    } else if (search->found_frame == NO_FRAME) {
        search->found_frame = search->frame;
        search->value = local->value;
        search->absence = has_value     ? NULL
                          : local->live ? arena_string(&search->arena, local->substitute)
                                        : "no longer kept there";
    } else if (search->rival_frame == NO_FRAME && has_value &&
               (search->absence != NULL || local->value.bits != search->value.bits)) {
        search->rival_frame = search->frame;
    }
    return NULL;
}

static struct error *judge_search(const struct local_search *search, const struct stack *stack,
                                  struct notes *notes) {
    if (search->found_frame == NO_FRAME) {
        const char *best = search->suggestion.best;
        return error_create(ERROR_NOT_FOUND, "%s has no variable %s; %s%s%s",
                            search->wanted_frame != NO_FRAME ? "that frame" : "that thread",
                            search->name, best != NULL ? "did you mean " : "!locals lists them",
                            best != NULL ? best : "", best != NULL ? "?" : "");
    }
    const char *method = stack->frames.items[search->found_frame].method;
    if (search->absence != NULL) {
        return error_create(ERROR_NOT_FOUND, "%s in frame #%zu, %s, is %s%s", search->name,
                            search->found_frame, method, search->absence,
                            search->rival_frame != NO_FRAME
                                ? "; an outer frame has one, which THREAD:FRAME:NAME picks"
                                : "");
    }
    if (search->rival_frame != NO_FRAME) {
        notes_warn(notes,
                   "%s is that of frame #%zu, %s. Frame #%zu has another: THREAD:%zu:%s picks it",
                   search->name, search->found_frame, method, search->rival_frame,
                   search->rival_frame, search->name);
    }
    return NULL;
}

static struct error *search_thread(struct target *target, const struct java_thread *thread,
                                   struct local_search *search, struct notes *notes) {
    struct vm *vm = target->vm;
    struct stack stack = {0};
    struct error *error = target_stack(target, thread, notes, &stack);
    for (size_t index = 0; index < stack.frames.count && error == NULL; index++) {
        if (frame_is_java(&stack.frames.items[index]) && search->rival_frame == NO_FRAME &&
            (search->wanted_frame == NO_FRAME || search->wanted_frame == index)) {
            search->frame = index;
            error = notes_absorb(notes,
                                 vm->operations->threads->each_local(vm, &stack, index,
                                                                     consider_local, search, notes),
                                 "the variables of frame %zu", index);
        }
    }
    error = error != NULL ? error : judge_search(search, &stack, notes);
    stack_free(&stack);
    return error;
}

/* `owner` is all before the last colon. A thread's name may have colons too, so a number at its
 * end is a frame's only if no thread goes by the whole. */
static struct error *find_owner(struct target *target, char *owner, struct notes *notes,
                                struct thread_list *threads, size_t *frame) {
    struct error *error =
        target_find_threads(target, *owner != '\0' ? owner : NULL, notes, threads);
    char *colon = strrchr(owner, ':');
    if (error != NULL && error->kind == ERROR_NOT_FOUND && colon != NULL && colon[1] != '\0' &&
        colon[1 + strspn(colon + 1, "0123456789")] == '\0') {
        error_free(error);
        *colon = '\0';
        *frame = smaller(strtoull(colon + 1, NULL, 10), NO_FRAME - 1);
        error = target_find_threads(target, *owner != '\0' ? owner : NULL, notes, threads);
    }
    return error != NULL || threads->count == 1
               ? error
               : error_create(ERROR_USAGE, "\"%s\" is %zu threads: give the OS id of one", owner,
                              threads->count);
}

bool target_takes_for_path(struct target *target, const char *word) {
    const char *colon = strchr(word, ':');
    if (colon == NULL || target->vm == NULL) {
        return target->vm != NULL && strchr(word, '.') != NULL;
    }
    char *library = copy_string(word);
    library[colon - word] = '\0';
    const bool is_symbol = colon[1] == ':' || strstr(library, ".so") != NULL ||
                           (target->process != NULL && module_named(target->process, library));
    free(library);
    return !is_symbol;
}

struct error *target_lookup_value(struct target *target, const char *path, struct notes *notes,
                                  struct java_value *value) {
    struct vm *vm = target->vm;
    const char *colon = strrchr(path, ':');
    if (colon == NULL) {
        return lookup_value(vm, path, notes, value);
    }
    if (vm->operations->threads == NULL || vm->operations->threads->each_local == NULL) {
        return vm_lacks(vm, "local variables");
    }
    const char *steps = colon + 1 + strcspn(colon + 1, ".[");
    struct local_search search = {
        .wanted_frame = NO_FRAME, .found_frame = NO_FRAME, .rival_frame = NO_FRAME};
    search.name = arena_copy(&search.arena, colon + 1, (size_t)(steps - colon - 1));
    search.suggestion.typed = search.name;
    struct thread_list threads = {0};
    struct error *error =
        find_owner(target, arena_copy(&search.arena, path, (size_t)(colon - path)), notes, &threads,
                   &search.wanted_frame);
    error = error != NULL ? error : search_thread(target, threads.items[0], &search, notes);
    VECTOR_FREE(&threads);
    arena_free(&search.arena);
    return error != NULL ? error : lookup_from(vm, search.value, steps, value);
}

struct error *target_lookup_object(struct target *target, const char *path, struct notes *notes,
                                   struct java_object *object) {
    struct java_value value = {0};
    TRY(target_lookup_value(target, path, notes, &value));
    return lookup_end_at_object(target->vm, path, value, object);
}
