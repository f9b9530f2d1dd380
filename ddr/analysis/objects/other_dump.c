#include "ddr/analysis/objects/other_dump.h"

struct error *visit_other_dump(const struct target *first, const char *path, dump_visitor *visit,
                               void *context, struct notes *notes) {
    struct target_options options = first->options;
    options.companion = NULL;
    struct target *other = NULL;
    TRY(target_open(path, &options, &other));
    other->aliases = first->aliases;
    struct notes own = {0};
    notes_merge(&own, &other->opening_notes);
    struct error *error = visit(context, other, &own);
    error = error != NULL ? error : target_check_files(other);
    notes_merge_under(notes, path, &own);
    notes_free(&own);
    target_close(other);
    return error_context(error, "%s", path);
}
