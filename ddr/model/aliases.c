#include "ddr/model/aliases.h"

static const char *alias_of(struct arena *arena, struct address_map *given, const char *kind,
                            uint64_t key) {
    const char *alias = address_map_get(given, key);
    if (alias == NULL) {
        alias = arena_format(arena, "%s-%zu", kind, given->count + 1);
        address_map_put(given, key, alias);
    }
    return alias;
}

const char *alias_of_thread(struct aliases *aliases, const struct java_thread *thread) {
    /* Objects are aligned, so an odd key is no object's. */
    const uint64_t other_key = thread->tid != 0       ? thread->tid
                               : thread->address != 0 ? thread->address
                                                      : (uintptr_t)thread;
    return alias_of_thread_object(aliases,
                                  thread->object != 0 ? thread->object : 2 * other_key + 1);
}

const char *alias_of_thread_object(struct aliases *aliases, uint64_t object) {
    return alias_of(&aliases->arena, &aliases->threads, "thread", object);
}

const char *alias_of_loader(struct aliases *aliases, uint64_t object) {
    return alias_of(&aliases->arena, &aliases->loaders, "loader", object);
}

void aliases_free(struct aliases *aliases) {
    address_map_free(&aliases->threads);
    address_map_free(&aliases->loaders);
    arena_free(&aliases->arena);
}
