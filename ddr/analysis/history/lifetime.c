#include "ddr/analysis/history/lifetime.h"

#include <sys/stat.h>
#include <time.h>

#include "ddr/model/history.h"

#define UNKNOWN "unknown: the dump has none of the VM's counters"

static const char *spell_time(struct arena *arena, time_t seconds) {
    struct tm parts;
    char text[64];
    return gmtime_r(&seconds, &parts) != NULL &&
                   strftime(text, sizeof(text), "%Y-%m-%d %H:%M:%S UTC", &parts) > 0
               ? arena_string(arena, text)
               : "an impossible time";
}

static const char *spell_uptime(struct arena *arena, const struct vm_lifetime *lifetime) {
    const double minutes = lifetime->uptime / 60;
    const uint64_t whole = minutes < UINT32_MAX ? (uint64_t)minutes : 0;
    const char *longer = whole == 0
                             ? ""
                             : arena_format(arena, " (%" PRIu64 "d %" PRIu64 "h %" PRIu64 "m)",
                                            whole / 60 / 24, whole / 60 % 24, whole % 60);
    return lifetime->is_exact
               ? arena_format(arena, "%.2f s%s", lifetime->uptime, longer)
               : arena_format(arena, "at least %.2f s%s, when the VM logged its last event",
                              lifetime->uptime, longer);
}

static const char *spell_death(const struct target *target, struct arena *arena,
                               const struct vm_lifetime *lifetime) {
    const time_t earliest = (time_t)((double)lifetime->started / 1000 + lifetime->uptime);
    if (lifetime->started > 0 && lifetime->is_exact) {
        return spell_time(arena, earliest);
    }
    struct stat file;
    const char *latest =
        target->file->identity != 0 && stat(target->path, &file) == 0 && file.st_mtime >= earliest
            ? arena_format(arena, "%s, when the file was written", spell_time(arena, file.st_mtime))
            : NULL;
    if (lifetime->started <= 0) {
        return latest != NULL ? arena_format(arena, "no later than %s", latest) : UNKNOWN;
    }
    return latest != NULL
               ? arena_format(arena, "between %s and %s", spell_time(arena, earliest), latest)
               : arena_format(arena, "no earlier than %s", spell_time(arena, earliest));
}

struct error *target_each_time(struct target *target, struct arena *arena, fact_visitor *visit,
                               void *context) {
    if (target->vm == NULL || vm_history(target->vm)->lifetime == NULL) {
        return NULL;
    }
    const struct vm_lifetime lifetime = vm_history(target->vm)->lifetime(target->vm);
    TRY(visit(context, "started",
              lifetime.started > 0 ? spell_time(arena, lifetime.started / 1000) : UNKNOWN));
    TRY(visit(context, "uptime", lifetime.uptime > 0 ? spell_uptime(arena, &lifetime) : UNKNOWN));
    return visit(context, "time_of_death", spell_death(target, arena, &lifetime));
}
