/* Nothing records where objects start in a space of gigabytes. So each piece guesses its first
 * object and is walked from there, all side by side; a guess stands only if the walk of the piece
 * before it lands exactly there. */
#include "core/base/progress.h"
#include "core/base/workers.h"
#include "ddr/j9core/gc/walk.h"

enum {
    PIECE_BYTES = 4 << 20,
    GUESSED_WITHIN_BYTES = 4 << 10,
};

struct piece {
    const struct j9_run *run;
    struct address_range range;
    uint64_t start;   /* of the walk, if `is_walked` */
    uint64_t landing; /* where it stopped: at the range's end, or beyond */
    bool is_walked;
    bool has_objects;
    bool has_skipped;
};

struct cutting {
    const struct j9_heap_map *map;
    VECTOR(struct piece) pieces;
};

static struct j9_run run_of(const struct piece *piece) {
    struct j9_run run = *piece->run;
    run.bytes = j9_run_bytes(piece->run, piece->start);
    run.start = piece->start;
    run.end = piece->range.end;
    return run;
}

static void walk_piece(const struct j9_heap_map *map, struct piece *piece, uint64_t start) {
    struct heap_entry entries[J9_WALK_BATCH];
    piece->start = start;
    piece->is_walked = true;
    piece->has_objects = piece->has_skipped = false;
    const struct j9_run run = run_of(piece);
    struct j9_walk walk = j9_walk_start(map, &run);
    while (!j9_walk_is_done(&walk)) {
        piece->has_objects |= j9_walk_next(&walk, entries) > 0;
        piece->has_skipped |= walk.skip.reason != SKIPPED_NOTHING;
    }
    piece->landing = walk.position;
}

static bool is_whole_run(const struct piece *piece) {
    return piece->range.start == piece->run->start && piece->range.end == piece->run->end;
}

static struct error *guess_piece(void *context, uint32_t worker, uint64_t index, uint64_t end) {
    (void)worker, (void)end;
    const struct cutting *cutting = context;
    struct piece *piece = &cutting->pieces.items[index];
    const struct address_range range = piece->range;
    if (is_whole_run(piece)) {
        return NULL;
    }
    const uint64_t limit = smaller(range.start + GUESSED_WITHIN_BYTES, range.end);
    const uint64_t start = range.start == piece->run->start
                               ? range.start
                               : j9_find_objects(cutting->map, piece->run, range.start, limit);
    if (start < limit) {
        /* A guess may lie in free memory, where a search for the end of damage could be long. */
        struct j9_run near = *piece->run;
        near.top = smaller(near.top, range.end + PIECE_BYTES);
        struct piece trial = {.run = &near, .range = range};
        walk_piece(cutting->map, &trial, start);
        if (!trial.has_skipped) {
            trial.run = piece->run;
            *piece = trial;
        }
    }
    progress_advance(1);
    return NULL;
}

static struct error *join_pieces(const struct cutting *cutting, struct j9_run_list *runs) {
    uint64_t position = 0;
    for (size_t index = 0; index < cutting->pieces.count; index++) {
        struct piece *piece = &cutting->pieces.items[index];
        position = piece->range.start == piece->run->start ? piece->range.start : position;
        if (is_whole_run(piece)) {
            VECTOR_PUSH(runs, *piece->run);
        } else if (position < piece->range.end) {
            if (!piece->is_walked || piece->start != position) {
                TRY(progress_check());
                walk_piece(cutting->map, piece, position);
            }
            position = piece->landing;
            if (piece->has_objects || piece->has_skipped) {
                VECTOR_PUSH(runs, run_of(piece));
            }
        }
    }
    return NULL;
}

struct error *j9_cut_runs(const struct j9_heap_map *map, struct j9_run_list *pieces) {
    struct cutting cutting = {.map = map};
    for (size_t index = 0; index < map->runs.count; index++) {
        const struct j9_run *run = &map->runs.items[index];
        const uint64_t step = run->marks != NULL ? run->end - run->start : PIECE_BYTES;
        for (uint64_t start = run->start; start < run->end;
             start += smaller(step, run->end - start)) {
            const struct address_range range = {start, start + smaller(step, run->end - start)};
            VECTOR_PUSH(&cutting.pieces, (struct piece){.run = run, .range = range});
        }
    }
    progress_begin("dividing the heap", cutting.pieces.count);
    struct error *error = workers_for(cutting.pieces.count, 1, guess_piece, &cutting);
    if (error == NULL) {
        error = join_pieces(&cutting, pieces);
    }
    progress_end();
    VECTOR_FREE(&cutting.pieces);
    return error;
}
