#include "ddr/model/crash.h"

const char *recorded_signature(struct arena *arena, const char *kind, const char *place) {
    return place != NULL ? arena_format(arena, "%s in %s", kind, place) : kind;
}
