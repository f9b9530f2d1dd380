/* What the files of this folder share while they look for findings. */
#ifndef DDR_ANALYSIS_FINDINGS_EXAMINATION_H
#define DDR_ANALYSIS_FINDINGS_EXAMINATION_H

#include "ddr/analysis/findings/findings.h"
#include "ddr/analysis/retention/traced_heap.h"
#include "ddr/analysis/waits/waits.h"

#define MEBIBYTES(count) ((uint64_t)(count) << 20)

enum {
    /* Of one cause. More would push the other causes off the screen. */
    MOST_ALIKE = 3,
    FULL_PERCENT = 75,
};

struct examination {
    struct target *target;
    struct notes *notes;
    struct findings *findings;
    struct arena *arena; /* the findings' */
    bool has_faulted;    /* or called abort: it did not stop on purpose */
    bool ran_out_of_memory;
    bool ran_out_of_heap;
    bool is_thrashing;
    const struct waits *waits; /* null if they cannot be read */
    /* Null unless the heap is traced. One serves all parts, so that they share its paths. */
    struct traced_heap *heap;
    const struct dominator_tree *tree;
    const uint64_t *strong; /* the nodes that even a last collection would keep */
    uint64_t strong_bytes;
    uint64_t heap_limit; /* 0 if unknown */
};

/* Turns the failure of one part into a note, so that the others still speak. */
MUST_USE struct error *carry_on(struct examination *examination, struct error *error,
                                const char *subject);

/* The arguments make its headline. */
struct finding *add_finding(struct examination *examination, enum cause cause, const char *format,
                            ...) PRINTF_LIKE(3, 4);

/* These add a sentence to its summary, a piece of evidence, and a line to type. */
void explain(struct examination *examination, struct finding *finding, const char *format, ...)
    PRINTF_LIKE(3, 4);
void cite(struct examination *examination, struct finding *finding, const char *format, ...)
    PRINTF_LIKE(3, 4);
void suggest(struct examination *examination, struct finding *finding, const char *format, ...)
    PRINTF_LIKE(3, 4);

void add_sound(struct examination *examination, const char *format, ...) PRINTF_LIKE(2, 3);

size_t count_findings(const struct examination *examination, enum cause cause);

/* These are in the arena: "1.5 GiB"; "1 thread" or "1,200 threads"; and the text, which is freed.
 */
const char *size_words(struct examination *examination, uint64_t bytes);
const char *count_words(struct examination *examination, uint64_t count, const char *noun);
const char *keep_text(struct examination *examination, struct text *text);

static inline double percent_of(uint64_t part, uint64_t whole) {
    return 100 * (double)part / (double)larger(whole, 1);
}

/* death.c */
MUST_USE struct error *examine_death(struct examination *examination);
MUST_USE struct error *examine_collections(struct examination *examination);
MUST_USE struct error *examine_thrown_errors(struct examination *examination);

/* damage.c */
MUST_USE struct error *examine_file(struct examination *examination);
MUST_USE struct error *examine_heap_damage(struct examination *examination);
MUST_USE struct error *examine_malloc_damage(struct examination *examination);

/* stuck_threads.c, which calls stalls.c with the waits that are in or behind a hang. */
MUST_USE struct error *examine_threads(struct examination *examination);
MUST_USE struct error *examine_stalls(struct examination *examination,
                                      struct address_map *explained);

/* `"worker-1" waits for a read from ..., at ..., working on ...`, and the line that shows its
 * stack. */
void cite_wait(struct examination *examination, struct finding *finding, const struct wait *wait);
void suggest_stack(struct examination *examination, struct finding *finding,
                   const struct java_thread *thread);

/* limits.c: each is 0 if the dump does not tell. */
uint64_t heap_limit_of(struct vm *vm);
uint64_t direct_limit_of(struct vm *vm);

/* kept_loaders.c, sessions.c and full_heap.c, for a traced heap and in this order. */
MUST_USE struct error *examine_loaders(struct examination *examination);
MUST_USE struct error *examine_sessions(struct examination *examination);
MUST_USE struct error *examine_finalizers(struct examination *examination);
MUST_USE struct error *examine_fullness(struct examination *examination);

/* native_memory.c */
MUST_USE struct error *examine_blocks(struct examination *examination);
MUST_USE struct error *examine_footprint(struct examination *examination);

/* grown.c */
MUST_USE struct error *examine_growth(struct examination *examination, const char *earlier);

#endif
