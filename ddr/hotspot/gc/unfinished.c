/* Memory that a thread has claimed from the heap and not yet made an object or a TLAB of.
 *
 * It still holds what lay there before the last collection, which can pass for objects of any size,
 * and other threads go on allocating beyond it. The VM records it nowhere, but the thread has its
 * address and its size at hand, in registers or in its C frames. So each such pair of words is
 * tried: if a walk arrives at the address, cannot get from there to the end, and can go on from the
 * end, that memory is left out. */
#include "ddr/hotspot/gc/unfinished.h"

#include "ddr/hotspot/gc/walk.h"
#include "ddr/hotspot/threads/at_hand.h"

enum {
    WORD = sizeof(uint64_t),
    /* So many sound objects in a row show that one really starts there. */
    CONVINCING_CHAIN = 16,
    RUN_UP_BYTES = 1 << 20,
    /* The size of so small an object is a constant in the code, and in no register. */
    INLINE_OBJECT_BYTES = 512,
};

struct suspect {
    uint64_t start;
    size_t first_word; /* its thread's, in the search's `words` */
    size_t end_word;
    bool in_java;
};

struct search {
    struct heap_map *map;
    struct address_list words;
    VECTOR(struct suspect) suspects;
};

/* A thread that waits in Java is not allocating. One that waits for the VM thread may have been
 * given memory already. */
static bool may_be_allocating(const struct hotspot_thread *thread) {
    return thread->activity == ACTIVITY_JAVA || thread->activity == ACTIVITY_VM ||
           (thread->activity == ACTIVITY_BLOCKED && thread->anchor.sp != 0 &&
            thread->java.state != NULL && strcmp(thread->java.state, "RUNNABLE") == 0);
}

static void gather_suspects(struct search *search, const struct hotspot_thread *thread) {
    const size_t first = search->words.count;
    const bool in_java = thread->activity == ACTIVITY_JAVA && thread->anchor.sp == 0;
    hotspot_words_at_hand(search->map->hotspot, thread, &search->words);
    for (size_t index = first; index < search->words.count; index++) {
        const uint64_t word = search->words.items[index];
        const struct heap_run *run = run_around(search->map, word);
        if (run != NULL && word % search->map->hotspot->format.alignment == 0 &&
            word >= run->area->marks.end && !run->area->guessed && run->area->next_object == NULL &&
            run->area->kind != AREA_SURVIVOR) {
            VECTOR_PUSH(&search->suspects,
                        (struct suspect){word, first, search->words.count, in_java});
        }
    }
}

static bool is_boundary(const struct heap_map *map, const struct heap_run *run, uint64_t address) {
    return address == run->top ||
           (address < run->top &&
            find_object_chain(map, run, address, address + 1, CONVINCING_CHAIN) == address);
}

static int compare_addresses(const void *left, const void *right) {
    return compare_unsigned(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* Where the suspect's memory could end, above `floor`. Compiled code counts bytes, and the VM
 * words. */
static void add_ends(const struct search *search, const struct suspect *suspect,
                     const struct heap_run *run, uint64_t floor, struct address_list *ends) {
    const uint64_t room = run->top - suspect->start;
    if ((run->ends_in_use && room <= INLINE_OBJECT_BYTES) || run->area->kind == AREA_HUMONGOUS) {
        VECTOR_PUSH(ends, run->top);
    }
    for (size_t index = suspect->first_word; index < suspect->end_word; index++) {
        const uint64_t word = search->words.items[index];
        const uint64_t sizes[] = {word <= room ? WORD * word : 0, suspect->in_java ? word : 0,
                                  suspect->in_java && word == run->top ? room : 0};
        for (size_t size = 0; size < COUNT_OF(sizes); size++) {
            if (sizes[size] > floor - suspect->start && sizes[size] <= room &&
                is_boundary(search->map, run, suspect->start + sizes[size])) {
                VECTOR_PUSH(ends, suspect->start + sizes[size]);
            }
        }
    }
}

/* Ascending. The suspect may be an address inside its thread's claim, as that of a TLAB's second
 * object is, so the ends of the thread's lower suspects count too. */
static void list_ends(const struct search *search, const struct suspect *suspect,
                      const struct heap_run *run, struct address_list *ends) {
    const struct suspect *last = search->suspects.items + search->suspects.count;
    for (const struct suspect *lower = suspect; lower < last && lower->start >= run->start;
         lower++) {
        if (lower->first_word == suspect->first_word) {
            add_ends(search, lower, run, suspect->start, ends);
        }
    }
    VECTOR_SORT(ends, compare_addresses);
}

struct hole {
    uint64_t start;
    uint64_t end; /* 0 if there is none */
};

/* From the first thing that is no object to the last end that a walk cannot reach. Stale objects
 * that are sound and come before it are left alone: they pass for garbage, and might be true ones.
 */
static struct hole find_hole(const struct search *search, const struct suspect *suspect,
                             const struct heap_run *run) {
    struct address_list ends = {0};
    list_ends(search, suspect, run, &ends);
    struct hole hole = {0};
    uint64_t position = suspect->start;
    for (size_t index = 0; index < ends.count; index++) {
        position = walk_soundly(search->map, run, position, ends.items[index]);
        if (position < ends.items[index]) {
            hole.start = hole.end == 0 ? position : hole.start;
            hole.end = position = ends.items[index];
        }
    }
    VECTOR_FREE(&ends);
    return hole;
}

/* Dead objects whose classes are gone also stop a walk, which finds its own way past them. */
static bool could_be_dead_object(const struct heap_map *map, const struct heap_run *run,
                                 const struct suspect *suspect, struct hole hole) {
    return run->area->keeps_dead_objects &&
           (hole.start != suspect->start || is_of_unloaded_class(map, run, hole.start));
}

static bool walk_arrives_at(const struct heap_map *map, const struct heap_run *run,
                            uint64_t address) {
    const uint64_t start =
        address - run->start <= RUN_UP_BYTES
            ? address
            : find_object_chain(map, run, address - RUN_UP_BYTES, address, CONVINCING_CHAIN);
    struct heap_run part = run_from(*run, start < address ? start : run->start);
    part.end = smaller(part.end, address);
    struct heap_entry entries[WALK_BATCH];
    struct walk walk;
    walk_start(&walk, map, &part);
    while (!walk_is_done(&walk)) {
        walk_next(&walk, entries);
        /* It may be another thread's unfinished memory that comes just before. */
        if (walk.skip.reason != SKIP_NOTHING && walk.position > address) {
            return false;
        }
    }
    return walk.position == address;
}

/* Whether a claim of so many words would end at `address`, or at objects that lead there. */
static bool claim_leads_to(const struct heap_map *map, const struct heap_run *run, uint64_t start,
                           uint64_t words, uint64_t address) {
    if (words == 0 || words > (address - start) / WORD) {
        return false;
    }
    const uint64_t end = start + words * WORD;
    return address - end <= RUN_UP_BYTES && walk_soundly(map, run, end, address) == address;
}

/* The nearest suspect of another thread's whose memory could be the last claim before this one. */
static const struct suspect *claim_before(const struct search *search,
                                          const struct suspect *suspect,
                                          const struct heap_run *run) {
    const struct suspect *end = search->suspects.items + search->suspects.count;
    for (const struct suspect *other = suspect + 1; other < end && other->start >= run->start;
         other++) {
        if (other->start == suspect->start || other->first_word == suspect->first_word) {
            continue;
        }
        for (size_t index = other->first_word; index < other->end_word; index++) {
            if (claim_leads_to(search->map, run, other->start, search->words.items[index],
                               suspect->start)) {
                return other;
            }
        }
    }
    return NULL;
}

/* After a collection all threads claim memory at once. A walk through one claim's stale objects
 * misses the next claim's start, so it is enough that it arrives at the first of a row. */
static bool is_reached(const struct search *search, const struct suspect *suspect,
                       const struct heap_run *run, struct hole hole) {
    while (!walk_arrives_at(search->map, run, suspect->start)) {
        suspect = claim_before(search, suspect, run);
        if (suspect == NULL ||
            walk_soundly(search->map, run, suspect->start, hole.end) >= hole.end) {
            return false;
        }
    }
    return true;
}

static void cut_out(struct heap_map *map, size_t index, uint64_t start, uint64_t end) {
    struct run_list *runs = &map->runs;
    const struct heap_run whole = runs->items[index];
    struct heap_run *before = &runs->items[index];
    before->end = smaller(before->end, start);
    before->top = start;
    before->ends_lost = before->ends_in_use = false;
    if (end < whole.end) {
        VECTOR_PUSH(runs, whole);
        memmove(&runs->items[index + 2], &runs->items[index + 1],
                (runs->count - index - 2) * sizeof(whole));
        runs->items[index + 1] = run_from(whole, end);
    }
    if (start == whole.start) {
        memmove(&runs->items[index], &runs->items[index + 1],
                (--runs->count - index) * sizeof(whole));
    }
}

static int compare_suspects_descending(const void *left, const void *right) {
    return compare_unsigned(((const struct suspect *)right)->start,
                            ((const struct suspect *)left)->start);
}

void leave_out_unfinished(struct heap_map *map, struct notes *notes) {
    const struct thread_list *threads = NULL;
    if (map->hotspot->salvaged ||
        !succeeded(hotspot_platform_threads(&map->hotspot->vm, NULL, &threads))) {
        return;
    }
    struct search search = {.map = map};
    for (size_t index = 0; index < threads->count; index++) {
        if (may_be_allocating(hotspot_thread_of(threads->items[index]))) {
            gather_suspects(&search, hotspot_thread_of(threads->items[index]));
        }
    }
    /* From the top down, so that what follows a suspect has been put right before it is tried. */
    VECTOR_SORT(&search.suspects, compare_suspects_descending);
    for (size_t index = 0; index < search.suspects.count; index++) {
        const struct suspect *suspect = &search.suspects.items[index];
        const struct heap_run *run = run_around(map, suspect->start);
        const struct hole hole = run != NULL ? find_hole(&search, suspect, run) : (struct hole){0};
        if (hole.end != 0 && !could_be_dead_object(map, run, suspect, hole) &&
            is_reached(&search, suspect, run, hole)) {
            cut_out(map, (size_t)(run - map->runs.items), hole.start, hole.end);
            notes_warn(notes, UNFINISHED_WARNING);
        }
    }
    VECTOR_FREE(&search.words);
    VECTOR_FREE(&search.suspects);
}
