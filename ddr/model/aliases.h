/* Numbers that stand for the names of threads and class loaders, which programs fill with URLs,
 * users and tokens. They are given out in order of first mention. `struct aliases aliases = {0}`
 * has none. */
#ifndef DDR_MODEL_ALIASES_H
#define DDR_MODEL_ALIASES_H

#include "core/base/address_map.h"
#include "ddr/model/threads.h"

struct aliases {
    struct address_map threads;
    struct address_map loaders;
    struct arena arena;
};

/* "thread-1" and "loader-1", which last until the aliases are freed. A thread has the same one as
 * its Thread object. */
const char *alias_of_thread(struct aliases *aliases, const struct java_thread *thread);
const char *alias_of_thread_object(struct aliases *aliases, uint64_t object);
const char *alias_of_loader(struct aliases *aliases, uint64_t object);

void aliases_free(struct aliases *aliases);

#endif
