/* What !waits, !monitors and !deadlock have in common, in records and in text. */
#ifndef CLI_RENDER_WAITS_H
#define CLI_RENDER_WAITS_H

#include "cli/render/threads.h"
#include "ddr/analysis/waits/waits.h"

/* For a Class object, such as a static synchronized method locks: "shop.Till.class". */
struct value class_literal_value(struct vm *vm, struct arena *arena, uint64_t object);

/* Its literal or else its class, and the command that opens it. */
void page_lock_object(struct page *page, const struct value *address,
                      const struct value *class_name, const struct value *literal);

struct value time_limit_value(enum time_limit limit);

/* The wait's request, SQL and URL together; unknown if it has none. */
struct value work_value(struct arena *arena, const struct wait *wait);

/* "held by "checkout"", for a holder_role_name and a list of names. */
void page_holders(struct page *page, const char *role, const struct value *names);

#endif
