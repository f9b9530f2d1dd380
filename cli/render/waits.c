#include "cli/render/waits.h"

struct value class_literal_value(struct vm *vm, struct arena *arena, uint64_t object) {
    const struct java_class *type = object != 0 ? vm_class_of_mirror(vm, object) : NULL;
    return text_value(type != NULL ? arena_format(arena, "%s.class", type->name) : NULL);
}

void page_lock_object(struct page *page, const struct value *address,
                      const struct value *class_name, const struct value *literal) {
    page_value(page, literal->kind == VALUE_TEXT ? literal : class_name);
    if (address->kind == VALUE_ADDRESS) {
        page_print(page, "  ");
        page_pointer(page, "!object", address->address);
    }
}

struct value time_limit_value(enum time_limit limit) {
    return limit == LIMIT_IS_UNKNOWN ? unknown_value() : boolean_value(limit == LIMIT_IS_SET);
}

struct value work_value(struct arena *arena, const struct wait *wait) {
    const char *const parts[][2] = {
        {"", wait->request}, {"SQL: ", wait->sql}, {"calling ", wait->url}};
    const char *work = NULL;
    for (size_t index = 0; index < COUNT_OF(parts); index++) {
        if (parts[index][1] != NULL) {
            work = arena_format(arena, "%s%s%s%s", work != NULL ? work : "",
                                work != NULL ? "; " : "", parts[index][0], parts[index][1]);
        }
    }
    return text_value(work);
}

void page_holders(struct page *page, const char *role, const struct value *names) {
    static const char *const phrases[] = {
        [HOLDERS_OWNER] = "held by",       [HOLDERS_READERS] = "whose read lock is held by",
        [HOLDERS_AHEAD] = "queued behind", [HOLDERS_RUNNER] = "which is up to",
        [HOLDERS_LATE] = "held up by",     [HOLDERS_WORKERS] = "whose workers are",
        [HOLDERS_CARRIED] = "taken by",    [HOLDERS_BORROWERS] = "borrowed by",
    };
    for (enum holder_role known = 0; known < COUNT_OF(phrases); known++) {
        if (strcmp(role, holder_role_name(known)) == 0) {
            page_print(page, "%s ", phrases[known]);
        }
    }
    if (names->count == 0) {
        page_print(page, "no thread that could be found");
    }
    page_thread_names(page, names);
}
