/* A contiguous space may hold the whole heap, and must be cut for workers to share it. Nothing
 * exported says where its objects start, so each cut is a guess by validation. All pieces are then
 * walked side by side, and a guess stands only if the walk of the piece before arrives at it. */
#include "core/base/progress.h"
#include "core/base/workers.h"
#include "ddr/hotspot/gc/walk.h"

enum {
    PIECE_BYTES = 4 << 20,
    LONGEST_UNCUT_BYTES = 32 << 20,
    /* A cut with no object this near lies among large objects, which are quick to walk anyway. */
    GUESS_BYTES = 64 << 10,
    GUESS_CHAIN = 8,
};

struct piece {
    uint64_t entry; /* where its walk began */
    uint64_t exit;  /* where that ended: the first object at or after the next cut */
    uint64_t last_object;
};

struct cutting {
    const struct heap_map *map;
    const struct heap_run *run;
    struct piece *pieces;
};

static uint64_t end_of_piece(const struct heap_run *run, uint64_t number) {
    return smaller(run->start + (number + 1) * PIECE_BYTES, run->end);
}

static struct heap_run part_of(const struct heap_run *run, uint64_t start, uint64_t number) {
    struct heap_run part = run_from(*run, start);
    part.end = end_of_piece(run, number);
    return part;
}

static struct piece walk_piece(const struct cutting *cutting, uint64_t entry, uint64_t number) {
    const struct heap_run part = part_of(cutting->run, entry, number);
    struct heap_entry entries[WALK_BATCH];
    struct walk walk;
    walk_start(&walk, cutting->map, &part);
    while (!walk_is_done(&walk)) {
        walk_next(&walk, entries);
    }
    return (struct piece){entry, walk.position, walk.previous};
}

static struct error *try_piece(void *context, uint32_t worker, uint64_t number, uint64_t end) {
    (void)worker, (void)end;
    const struct cutting *cutting = context;
    const struct heap_run *run = cutting->run;
    const uint64_t cut = run->start + number * PIECE_BYTES;
    const uint64_t until = smaller(cut + GUESS_BYTES, run->end);
    const uint64_t guess =
        number == 0 ? cut : find_object_chain(cutting->map, run, cut, until, GUESS_CHAIN);
    if (guess < until) {
        cutting->pieces[number] = walk_piece(cutting, guess, number);
    }
    return NULL;
}

static struct error *cut_run(const struct heap_map *map, const struct heap_run *run,
                             struct run_list *parts) {
    const uint64_t count = (run->end - run->start + PIECE_BYTES - 1) / PIECE_BYTES;
    struct cutting cutting = {map, run, allocate(count, sizeof(*cutting.pieces))};
    struct error *error = workers_for(count, 1, try_piece, &cutting);
    struct piece before = {.exit = run->start, .last_object = run->previous};
    for (uint64_t number = 0; error == NULL && number < count; number++) {
        if (before.exit < end_of_piece(run, number)) {
            struct heap_run part = part_of(run, before.exit, number);
            part.previous = before.last_object;
            VECTOR_PUSH(parts, part);
            before = cutting.pieces[number].entry == part.start
                         ? cutting.pieces[number]
                         : walk_piece(&cutting, part.start, number);
            error = progress_check();
        }
    }
    free(cutting.pieces);
    return error;
}

struct error *cut_runs(const struct heap_map *map, struct run_list *pieces) {
    for (size_t index = 0; index < map->runs.count; index++) {
        const struct heap_run *run = &map->runs.items[index];
        if (run->end - run->start > LONGEST_UNCUT_BYTES && workers_count() > 1) {
            TRY(cut_run(map, run, pieces));
        } else {
            VECTOR_PUSH(pieces, *run);
        }
    }
    return NULL;
}
