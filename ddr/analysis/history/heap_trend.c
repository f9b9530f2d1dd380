#include "ddr/analysis/history/heap_trend.h"

#include "ddr/model/history.h"

/* Shares of the heap's limit. */
#define NEARLY_FULL 0.8
#define RISE_JUDGED 0.2
#define LEAST_GROWTH 0.03 /* less is within what collectors leave behind by chance */
/* Shares of the VM's life. */
#define SPIKE_LIFE 0.33
#define LINGERING_LIFE 0.02

#define LINGERING_SECONDS 60.0
#define LINGERING_CYCLES 9
#define THRASHING_TIME_SHARE 0.5
#define FEWEST_THRASHING_CYCLES 4

struct past {
    const struct gc_history *history;
    const struct gc_cycle *cycles;
    size_t count;
    double end; /* seconds since the VM started */
};

static struct error *read_past(struct vm *vm, struct notes *notes, struct past *past) {
    const struct history_operations *operations = vm_history(vm);
    if (operations->collections == NULL) {
        return vm_lacks(vm, "record of collections");
    }
    TRY(operations->collections(vm, notes, &past->history));
    past->cycles = past->history->cycles.items;
    past->count = past->history->cycles.count;
    past->end = operations->lifetime != NULL ? operations->lifetime(vm).uptime : 0;
    if (past->count > 0 && past->cycles[past->count - 1].end > past->end) {
        past->end = past->cycles[past->count - 1].end;
    }
    return NULL;
}

static double fullness(const struct past *past, size_t index) {
    const double share =
        (double)past->cycles[index].used_after / (double)past->history->limit_bytes;
    return share < 1 ? share : 1;
}

/* The least that this or a later collection left. A young collection leaves old garbage behind, so
 * only growth that lasted counts. */
static double lasting_fullness(const struct past *past, size_t index) {
    double least = 1;
    for (size_t later = index; later < past->count; later++) {
        least = fullness(past, later) < least ? fullness(past, later) : least;
    }
    return least;
}

/* How long the program itself ran between the ends of two collections. */
static double running_time(const struct past *past, size_t first, size_t last) {
    double seconds = past->cycles[last].end - past->cycles[first].end;
    for (size_t index = first + 1; index <= last && !past->history->is_concurrent; index++) {
        seconds -= past->cycles[index].end - past->cycles[index].start;
    }
    return seconds;
}

static struct heap_trend tell(const struct past *past, struct arena *arena,
                              enum heap_trend_kind kind, size_t first, size_t last,
                              const char *remark) {
    static const char *const openings[] = {
        [TREND_UNKNOWN] = "The VM's record does not tell how fast the heap filled",
        [TREND_CREPT] = "The heap crept up",
        [TREND_SPIKED] = "The heap spiked",
    };
    return (struct heap_trend){
        kind,
        arena_format(arena,
                     "%s: over %zu collections what survived went from %.0f%% to %.0f%% of it, in "
                     "%.2f s of the VM's %.1f s%s.",
                     openings[kind], last - first + 1, 100 * fullness(past, first),
                     100 * fullness(past, last), past->cycles[last].end - past->cycles[first].end,
                     past->end, remark)};
}

/* A spike meets the limit within a few collections. It takes ordinary work, most of whose objects
 * die, to go on for long in a full heap. */
static struct heap_trend judge_plateau(const struct past *past, struct arena *arena) {
    const size_t last = past->count - 1;
    const double ran = running_time(past, 0, last);
    const bool lingered = past->count >= LINGERING_CYCLES || ran >= LINGERING_SECONDS ||
                          ran >= LINGERING_LIFE * past->end;
    return tell(past, arena, lingered ? TREND_CREPT : TREND_UNKNOWN, 0, last,
                lingered ? ". That is only the last stretch: the log has nothing earlier" : "");
}

/* Goes by the last rise, without the time for which the heap then stayed full. */
static struct heap_trend judge_full_heap(const struct past *past, struct arena *arena) {
    const double level = fullness(past, past->count - 1);
    const double lowest = lasting_fullness(past, 0);
    if (level - lowest < LEAST_GROWTH) {
        return judge_plateau(past, arena);
    }
    const double foot_level = level - RISE_JUDGED > lowest ? level - RISE_JUDGED : lowest;
    size_t foot = past->count - 1;
    while (fullness(past, foot) > foot_level) {
        foot--;
    }
    size_t top = foot + 1;
    while (fullness(past, top) < level - LEAST_GROWTH / 2) {
        top++;
    }
    const double growth = fullness(past, top) - fullness(past, foot);
    if (running_time(past, foot, top) < growth * SPIKE_LIFE * past->end) {
        return tell(past, arena, TREND_SPIKED, foot, top, "");
    }
    /* One leap may have come at any moment between its two collections. */
    const bool is_one_leap =
        top == foot + 1 && growth >= RISE_JUDGED && fullness(past, foot) - lowest < LEAST_GROWTH;
    return tell(past, arena, is_one_leap ? TREND_UNKNOWN : TREND_CREPT, foot, top, "");
}

struct error *vm_heap_trend(struct vm *vm, struct arena *arena, struct notes *notes,
                            struct heap_trend *trend) {
    struct past past = {0};
    TRY(read_past(vm, notes, &past));
    if (past.count == 0) {
        *trend = (struct heap_trend){
            TREND_UNKNOWN, "The VM recorded no collection that would tell how the heap filled."};
    } else if (fullness(&past, past.count - 1) < NEARLY_FULL) {
        *trend = (struct heap_trend){
            TREND_REQUEST,
            arena_format(arena,
                         "The demand spiked: the last collection left the heap only %.0f%% full, "
                         "so one allocation asked for more than was free in one piece.",
                         100 * fullness(&past, past.count - 1))};
    } else {
        *trend = judge_full_heap(&past, arena);
    }
    return NULL;
}

/* Of the collections from `first` on. */
static struct gc_pressure measure(const struct past *past, size_t first) {
    const double running_since = past->history->running_since;
    double collecting =
        running_since > 0 && past->end > running_since ? past->end - running_since : 0;
    for (size_t index = first; index < past->count; index++) {
        collecting += past->cycles[index].end - past->cycles[index].start;
    }
    struct gc_pressure pressure = {.collections = (uint32_t)(past->count - first),
                                   .seconds = past->end - past->cycles[first].start,
                                   .fullness = lasting_fullness(past, first)};
    pressure.time_share = pressure.seconds > 0 ? collecting / pressure.seconds : 0;
    pressure.is_thrashing = pressure.collections >= FEWEST_THRASHING_CYCLES &&
                            pressure.time_share >= THRASHING_TIME_SHARE &&
                            pressure.fullness >= NEARLY_FULL;
    return pressure;
}

struct error *vm_gc_pressure(struct vm *vm, struct arena *arena, struct notes *notes,
                             struct gc_pressure *pressure) {
    struct past past = {0};
    TRY(read_past(vm, notes, &past));
    if (past.count == 0) {
        *pressure = (struct gc_pressure){.summary = "The VM recorded no collection."};
        return NULL;
    }
    /* The record may begin before the trouble did. */
    size_t first = past.count - 1;
    while (first > 0 && fullness(&past, first - 1) >= NEARLY_FULL) {
        first--;
    }
    *pressure = measure(&past, first);
    if (!pressure->is_thrashing) {
        *pressure = measure(&past, 0);
    }
    pressure->summary = arena_format(
        arena,
        "The last %" PRIu32 " collections %s %.0f%% of the last %.1f s, and left the heap at least "
        "%.0f%% full.",
        pressure->collections, past.history->is_concurrent ? "ran during" : "took",
        100 * pressure->time_share, pressure->seconds, 100 * pressure->fullness);
    return NULL;
}
