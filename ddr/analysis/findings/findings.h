/* What is wrong with a VM, from all the other analyses. A finding needs evidence that a healthy
 * program would not show, busy or idle: being large or having to wait is not enough. */
#ifndef DDR_ANALYSIS_FINDINGS_FINDINGS_H
#define DDR_ANALYSIS_FINDINGS_FINDINGS_H

#include "ddr/model/crash.h"
#include "ddr/target.h"

/* Most important first, except that after an OutOfMemoryError what took the memory leads. */
enum cause {
    CAUSE_CRASH,
    CAUSE_CORRUPTION,
    CAUSE_OUT_OF_MEMORY,
    CAUSE_DEADLOCK,
    CAUSE_STARVATION,
    CAUSE_SAFEPOINT,
    CAUSE_EXHAUSTED_POOL,
    CAUSE_BLOCKED_LOCK,
    CAUSE_BUSY_WORKERS,
    CAUSE_FINALIZERS,
    CAUSE_LOADER_LEAK,
    CAUSE_SESSIONS,
    CAUSE_FULL_HEAP,
    CAUSE_NATIVE_LEAK,
    CAUSE_HEAP_GROWTH,
    CAUSE_NATIVE_GROWTH,
    CAUSE_THRASHING,
    CAUSE_EARLIER_OUT_OF_MEMORY,
    CAUSE_FOOTPRINT,
    CAUSE_CUT_OFF,
    CAUSE_COUNT
};

/* "exhausted_pool" and so on; and the broader kind: crash, hang, heap, native_memory, gc, damage.
 */
const char *cause_name(enum cause cause);
const char *cause_kind(enum cause cause);

struct sentence_list VECTOR_OF(const char *);

struct finding {
    enum cause cause;
    /* One sentence of our own words, figures and the names of code. A redacted report shows it, and
     * `path` and `next`, so these three never quote a value or the name of a thread. */
    const char *headline;
    const char *summary; /* the headline and a few more sentences */
    struct sentence_list evidence;
    const char *path;          /* from a GC root, as root_path.h names it; or null */
    struct sentence_list next; /* lines to type */
    uint64_t object;           /* that it is about, or 0 */
    uint64_t bytes;            /* of memory that it is about, or 0 */
};

/* `{0}` is empty. */
struct findings {
    VECTOR(struct finding *) list; /* most important first */
    struct sentence_list sound;    /* what was examined and gave no finding, each with figures */
    bool has_blind_spots;          /* something was not examined, as the notes say */
    struct arena arena;
};

struct findings_request {
    bool is_quick;       /* neither the heap nor native memory is traced */
    const char *earlier; /* the path of an earlier dump of the program, or null */
};

/* What this kind of dump cannot show is a warning, and what is damaged in it a gap. Free the
 * findings whatever the outcome. */
MUST_USE struct error *target_findings(struct target *target,
                                       const struct findings_request *request, struct notes *notes,
                                       struct findings *findings);
void findings_free(struct findings *findings);

/* False for a snapshot, and for a signal from outside, which is how a core is taken. */
bool verdict_is_failure(const struct target *target, const struct verdict *verdict);

#endif
