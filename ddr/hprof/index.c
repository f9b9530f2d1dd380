/* Finds the items of the heap records, side by side, and puts the objects in address order.
 *
 * Most collectors dump a region at a time, so objects come in long ascending stretches and the
 * index needs one entry for a few dozen. Where stretches interleave, each object gets its own. */
#include "core/base/progress.h"
#include "core/base/workers.h"
#include "ddr/hprof/android.h"
#include "ddr/hprof/reader.h"

enum {
    RUN_OBJECTS = 32,
    RUN_EXTENT = 1 << 20,
    PROGRESS_BYTES = 1 << 24,
};

/* Far above any real heap, and leaves room to add a size without wrapping. */
#define HIGHEST_ADDRESS (UINT64_C(1) << 60)

struct indexing {
    const struct hprof *hprof;
    struct notes *notes;
    struct hprof_index *parts; /* one for each worker */
};

static void skip_values(const struct hprof *hprof, struct cursor *cursor, size_t key_bytes,
                        bool with_values) {
    for (uint64_t count = cursor_big(cursor, 2); count > 0 && !cursor->overrun; count--) {
        cursor_take(cursor, key_bytes);
        const uint32_t bytes = hprof_value_bytes(hprof, cursor_big(cursor, 1));
        cursor->overrun |= bytes == 0;
        cursor_take(cursor, with_values ? bytes : 0);
    }
}

const uint8_t *hprof_skip_other(const struct hprof *hprof, const uint8_t *start,
                                const uint8_t *end) {
    const size_t id = hprof->id_bytes;
    struct cursor cursor = {.bytes = start, .size = (size_t)(end - start)};
    cursor_take(&cursor, 1 + id);
    switch (start[0]) {
    case ITEM_CLASS:
        cursor_take(&cursor, 8 + 6 * id);
        skip_values(hprof, &cursor, 2, true);
        skip_values(hprof, &cursor, id, true);
        skip_values(hprof, &cursor, id, false);
        break;
    case ITEM_ROOT_JNI_GLOBAL:
        cursor_take(&cursor, id);
        break;
    case ITEM_ROOT_JNI_LOCAL:
    case ITEM_ROOT_FRAME:
    case ITEM_ROOT_THREAD:
        cursor_take(&cursor, 8);
        break;
    case ITEM_ROOT_NATIVE_STACK:
    case ITEM_ROOT_THREAD_BLOCK:
        cursor_take(&cursor, 4);
        break;
    case ITEM_ROOT_CLASS:
    case ITEM_ROOT_MONITOR:
    case ITEM_ROOT_UNKNOWN:
        break;
    default:
        if (!hprof->android || !android_skip_item(start[0], &cursor)) {
            return NULL;
        }
    }
    return cursor.overrun ? NULL : start + cursor.position;
}

static void close_run(struct hprof_index *part, struct hprof_run *run) {
    if (run->count > 0) {
        VECTOR_PUSH(&part->runs, *run);
    }
    run->count = 0;
}

static bool check_address(const struct indexing *indexing, const uint8_t *item, uint64_t address) {
    if (address != 0 && address % 4 == 0 && address < HIGHEST_ADDRESS) {
        return true;
    }
    notes_gap(indexing->notes,
              "the object at offset %" PRIu64 " has the impossible address " ADDRESS_FORMAT
              ", and is left out",
              hprof_offset(indexing->hprof, item), address);
    return false;
}

static void add_other(const struct indexing *indexing, struct hprof_index *part,
                      const uint8_t *item) {
    const uint64_t address = hprof_load_address(indexing->hprof, item + 1);
    if (item[0] == ITEM_HEAP_NAME || item[0] == ITEM_UNREACHABLE) {
        return;
    }
    if (item[0] != ITEM_CLASS) {
        VECTOR_PUSH(&part->roots, item);
    } else if (check_address(indexing, item, address)) {
        VECTOR_PUSH(&part->classes, item);
        VECTOR_PUSH(&part->runs, (struct hprof_run){item, address, 0, 1});
    }
}

/* Reads the items that start before `pause`, and returns where it stopped. */
static const uint8_t *read_items(const struct indexing *indexing, struct hprof_index *part,
                                 struct byte_range range, const uint8_t *pause) {
    const struct hprof *hprof = indexing->hprof;
    struct hprof_run run = {0};
    const uint8_t *start = range.start;
    while (start < pause) {
        struct hprof_item item;
        const uint8_t *next = hprof_decode(hprof, start, range.end, &item);
        if (next == NULL) {
            close_run(part, &run);
            next = hprof_skip_other(hprof, start, range.end);
            if (next == NULL) {
                break;
            }
            add_other(indexing, part, start);
        } else if (!check_address(indexing, start, item.address)) {
            close_run(part, &run);
        } else if (run.count > 0 && run.count < RUN_OBJECTS &&
                   item.address > run.address + run.extent &&
                   item.address < run.address + RUN_EXTENT) {
            run.extent = (uint32_t)(item.address - run.address);
            run.count++;
        } else {
            close_run(part, &run);
            run = (struct hprof_run){start, item.address, 0, 1};
        }
        start = next;
    }
    close_run(part, &run);
    return start;
}

static struct error *read_segment(const struct indexing *indexing, struct hprof_index *part,
                                  struct byte_range rest) {
    const struct hprof *hprof = indexing->hprof;
    while (rest.start < rest.end) {
        TRY(progress_check());
        const size_t size = (size_t)(rest.end - rest.start);
        const uint8_t *pause = rest.start + smaller(size, PROGRESS_BYTES);
        const uint8_t *stop = read_items(indexing, part, rest, pause);
        progress_advance((uint64_t)(stop - rest.start));
        rest.start = stop;
        if (stop < pause) {
            part->incomplete = true;
            break;
        }
    }
    /* The catalog has reported a cut already. */
    if (rest.start < rest.end && !(hprof->catalog->incomplete && rest.end == hprof_end(hprof))) {
        notes_gap(indexing->notes,
                  "the heap item at offset %" PRIu64 " (tag 0x%02x) is damaged: the %td bytes "
                  "from there to the end of its record were skipped",
                  hprof_offset(hprof, rest.start), rest.start[0], rest.end - rest.start);
    }
    return NULL;
}

static struct error *read_segments(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    const struct indexing *indexing = context;
    for (uint64_t index = begin; index < end; index++) {
        TRY(read_segment(indexing, &indexing->parts[worker],
                         indexing->hprof->catalog->segments.items[index]));
    }
    return NULL;
}

static int compare_items(const void *left, const void *right) {
    const uint8_t *first = *(const uint8_t *const *)left;
    const uint8_t *second = *(const uint8_t *const *)right;
    return (first > second) - (first < second);
}

static bool run_precedes(const struct hprof_run *left, const struct hprof_run *right) {
    return left->address != right->address ? left->address < right->address
                                           : left->start < right->start;
}

static size_t end_of_ascent(const struct hprof_run *runs, size_t start, size_t count) {
    size_t end = smaller(start + 1, count);
    while (end < count && run_precedes(&runs[end - 1], &runs[end])) {
        end++;
    }
    return end;
}

/* A natural merge sort, since the runs are usually a few ascending stretches already. */
static void sort_runs(struct hprof_run *runs, size_t count) {
    struct hprof_run *left = reallocate(NULL, count + 1, sizeof(*left));
    for (bool merged = true; merged;) {
        merged = false;
        for (size_t start = 0, end; start < count; start = end) {
            const size_t middle = end_of_ascent(runs, start, count);
            end = end_of_ascent(runs, middle, count);
            if (middle == end) {
                break;
            }
            merged |= start > 0 || end < count;
            memcpy(left, runs + start, (middle - start) * sizeof(*left));
            for (size_t taken = 0, right = middle, output = start; output < right; output++) {
                const bool from_right = right < end && run_precedes(&runs[right], &left[taken]);
                runs[output] = from_right ? runs[right++] : left[taken++];
            }
        }
    }
    free(left);
}

static void split_run(const struct hprof *hprof, struct hprof_run run, struct run_list *singles) {
    const uint8_t *start = run.start;
    for (uint32_t index = 0; index < run.count && start != NULL; index++) {
        struct hprof_item item;
        const uint8_t *next = hprof_decode_indexed(hprof, start, &item);
        if (next != NULL) {
            VECTOR_PUSH(singles, (struct hprof_run){start, item.address, 0, 1});
        }
        start = next;
    }
}

/* Sorts the single objects from `first` on, and keeps one for each address. */
static void sort_singles(const struct indexing *indexing, struct run_list *runs, size_t first) {
    if (runs->count == first) {
        return;
    }
    sort_runs(runs->items + first, runs->count - first);
    size_t kept = first;
    for (size_t index = first + 1; index < runs->count; index++) {
        const struct hprof_run *run = &runs->items[index];
        if (run->address != runs->items[kept].address) {
            runs->items[++kept] = *run;
        } else if (run->start[0] != ITEM_CLASS) { /* some JDKs dump an array class twice */
            notes_gap(indexing->notes,
                      "the object at offset %" PRIu64 " is the second at " ADDRESS_FORMAT
                      ", and is left out",
                      hprof_offset(indexing->hprof, run->start), run->address);
        }
    }
    runs->count = kept + 1;
}

static void disentangle(const struct indexing *indexing, struct run_list *runs) {
    sort_runs(runs->items, runs->count);
    struct run_list result = {0};
    for (size_t first = 0, end; first < runs->count; first = end) {
        uint64_t reach = runs->items[first].address + runs->items[first].extent;
        for (end = first + 1; end < runs->count && runs->items[end].address <= reach; end++) {
            reach = larger(reach, runs->items[end].address + runs->items[end].extent);
        }
        if (end == first + 1) {
            VECTOR_PUSH(&result, runs->items[first]);
            continue;
        }
        const size_t singles = result.count;
        for (size_t index = first; index < end; index++) {
            split_run(indexing->hprof, runs->items[index], &result);
        }
        sort_singles(indexing, &result, singles);
    }
    VECTOR_FREE(runs);
    *runs = result;
}

static void release_index(void *product) {
    struct hprof_index *index = product;
    VECTOR_FREE(&index->runs);
    VECTOR_FREE(&index->classes);
    VECTOR_FREE(&index->roots);
}

static void take_part(struct hprof_index *index, struct hprof_index *part) {
    for (size_t item = 0; item < part->runs.count; item++) {
        VECTOR_PUSH(&index->runs, part->runs.items[item]);
    }
    for (size_t item = 0; item < part->classes.count; item++) {
        VECTOR_PUSH(&index->classes, part->classes.items[item]);
    }
    for (size_t item = 0; item < part->roots.count; item++) {
        VECTOR_PUSH(&index->roots, part->roots.items[item]);
    }
    index->incomplete |= part->incomplete;
    release_index(part);
}

static struct error *build_index(void *owner, void *product, struct notes *notes) {
    struct hprof *hprof = owner;
    struct hprof_index *index = product;
    TRY(hprof_need_catalog(hprof, notes));
    struct indexing indexing = {hprof, notes, allocate(workers_count(), sizeof(*indexing.parts))};
    progress_begin("indexing the heap dump", hprof->file->size);
    struct error *error = workers_for(hprof->catalog->segments.count, 1, read_segments, &indexing);
    index->incomplete = hprof->catalog->incomplete || hprof->marks.rootless;
    for (uint32_t worker = 0; worker < workers_count(); worker++) {
        take_part(index, &indexing.parts[worker]);
    }
    free(indexing.parts);
    if (error == NULL) {
        VECTOR_SORT(&index->classes, compare_items);
        VECTOR_SORT(&index->roots, compare_items);
        disentangle(&indexing, &index->runs);
        hprof->root_operations.needs_inference = index->incomplete || index->roots.count == 0;
    }
    progress_end();
    return error;
}

struct error *hprof_need_index(struct hprof *hprof, struct notes *notes) {
    static const struct lazy_recipe recipe = {sizeof(struct hprof_index), build_index,
                                              release_index};
    return lazy_get(&hprof->vm.lazies, &recipe, hprof, notes, &hprof->index);
}
