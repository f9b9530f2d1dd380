#include "ddr/j9core/stack_roots.h"

static struct error *note_unread_stacks(struct notes *notes) {
    notes_gap(notes, "OpenJ9's Java stacks are not read, so what only a frame holds counts as "
                     "unreachable");
    return NULL;
}

struct error *j9_each_stack_root(struct j9 *j9, root_visitor *visit, void *context,
                                 struct notes *notes) {
    (void)j9, (void)visit, (void)context;
    return note_unread_stacks(notes);
}

struct error *j9_each_continuation_holding(struct j9 *j9, holding_visitor *visit, void *context,
                                           struct notes *notes) {
    (void)j9, (void)visit, (void)context;
    return note_unread_stacks(notes);
}
