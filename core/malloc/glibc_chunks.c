/* Walks the chunks of one region by their boundary tags: struct malloc_chunk of malloc/malloc.c.
 * After a header that cannot be right, it resumes where a row of sound ones begins. */
#include "core/base/bytes.h"
#include "core/malloc/glibc.h"

#define CHUNKS_TO_RESUME 6
#define STEPS_PER_CHECK 4096
#define PREFETCH_BYTES 1024

struct chunk_walk {
    struct glibc *glibc;
    struct malloc_arena *arena;
    uint32_t arena_number;
    uint64_t top;
    uint64_t end;            /* of the region */
    uint64_t forbidden_bits; /* in a size field of this arena */
    /* The part of the region that is being read, which the dump holds in one piece. */
    struct address_range window;
    const uint8_t *bytes;
    uint64_t previous; /* the block before the current chunk, or 0 */
};

static inline uint64_t word_at(const struct chunk_walk *walk, uint64_t address) {
    return address >= walk->window.start && address + WORD <= walk->window.end
               ? load_u64(walk->bytes + (address - walk->window.start))
               : glibc_word(walk->glibc, address);
}

/* Whether the dump holds the header at `chunk`. */
static inline bool move_window(struct chunk_walk *walk, uint64_t chunk) {
    if (chunk < walk->window.start || chunk + CHUNK_HEADER > walk->window.end) {
        const uint64_t extent = memory_extent(walk->glibc->memory, chunk, walk->end - chunk);
        walk->window = (struct address_range){chunk, chunk + extent};
        walk->bytes = memory_view(walk->glibc->memory, chunk, extent);
    }
    return chunk + CHUNK_HEADER <= walk->window.end;
}

/* The size of an ordinary chunk, or 0 if its header cannot be that of one. */
static inline uint64_t sound_size(const struct chunk_walk *walk, uint64_t chunk) {
    const uint64_t field = word_at(walk, chunk + WORD);
    const uint64_t size = field & ~SIZE_FLAGS;
    const uint64_t limit =
        chunk < walk->top && walk->top < walk->end ? walk->top : walk->end - CHUNK_HEADER;
    return (field & walk->forbidden_bits) == 0 && size >= SMALLEST_CHUNK && chunk < limit &&
                   size <= limit - chunk
               ? size
               : 0;
}

/* What ends a region without the top: chunks of one header each, or a last header of size 0. */
static bool is_fencepost(const struct chunk_walk *walk, uint64_t chunk) {
    const uint64_t size = word_at(walk, chunk + WORD) & ~SIZE_FLAGS;
    if (walk->arena->is_main) {
        return size == CHUNK_HEADER &&
               word_at(walk, chunk + CHUNK_HEADER + WORD) == (CHUNK_HEADER | PREV_INUSE);
    }
    return size <= CHUNK_HEADER && chunk + size + CHUNK_HEADER == walk->end;
}

static bool begins_sound_row(const struct chunk_walk *walk, uint64_t chunk) {
    for (uint32_t count = 0; count < CHUNKS_TO_RESUME; count++) {
        if (chunk == walk->top || (count > 0 && is_fencepost(walk, chunk))) {
            return true;
        }
        const uint64_t size = sound_size(walk, chunk);
        chunk += size;
        if (size == 0 ||
            ((word_at(walk, chunk + WORD) & PREV_INUSE) == 0 && word_at(walk, chunk) != size)) {
            return false;
        }
    }
    return true;
}

/* Moves `chunk` on to where the walk can resume, or to the region's end. */
static struct error *skip_to_sound_row(struct chunk_walk *walk, uint64_t *chunk) {
    for (*chunk += CHUNK_HEADER; *chunk + CHUNK_HEADER <= walk->end; *chunk += CHUNK_HEADER) {
        if (*chunk % PAGE == 0) {
            TRY(builder_spend(walk->glibc->builder, PAGE / CHUNK_HEADER));
        }
        if (!move_window(walk, *chunk)) {
            const struct segment *segment = memory_segment(walk->glibc->memory, *chunk);
            const uint64_t end = segment != NULL ? smaller(segment->end, walk->end) : walk->end;
            *chunk = larger(*chunk, (end - 1) & ~(CHUNK_HEADER - 1));
        } else if (begins_sound_row(walk, *chunk)) {
            return NULL;
        }
    }
    *chunk = walk->end;
    return NULL;
}

static struct malloc_damage overrun_at(const struct chunk_walk *walk, uint64_t address,
                                       uint64_t culprit) {
    /* A thread that splits a chunk leaves old contents where the next header will be. */
    return (struct malloc_damage){.address = address,
                                  .culprit = culprit,
                                  .is_overrun = true,
                                  .may_be_transient =
                                      glibc_was_interrupted(walk->glibc, walk->arena_number)};
}

static struct error *skip_unread(struct chunk_walk *walk, uint64_t *chunk) {
    const uint64_t start = *chunk;
    if (move_window(walk, start)) {
        builder_report(walk->glibc->builder, overrun_at(walk, start + WORD, walk->previous),
                       "a chunk's size is " ADDRESS_FORMAT ", which cannot be",
                       word_at(walk, start + WORD));
    }
    TRY(skip_to_sound_row(walk, chunk));
    walk->arena->unread_bytes += *chunk - start;
    walk->previous = 0;
    return *chunk - start < SMALLEST_CHUNK && *chunk == walk->end
               ? NULL
               : builder_add_block(walk->glibc->builder, walk->arena_number, start + CHUNK_HEADER,
                                   BLOCK_UNREAD);
}

/* The next header says whether a chunk is free, and then repeats its size. */
static inline enum block_state state_of(struct chunk_walk *walk, uint64_t chunk, uint64_t size) {
    const uint64_t next = chunk + size;
    if ((word_at(walk, next + WORD) & PREV_INUSE) != 0 || !move_window(walk, next)) {
        return BLOCK_USED;
    }
    if (word_at(walk, next) == size) {
        walk->arena->free_bytes += size;
        walk->arena->free_blocks++;
        return BLOCK_FREE;
    }
    if (sound_size(walk, next) != 0) {
        builder_report(walk->glibc->builder, overrun_at(walk, next + WORD, chunk + CHUNK_HEADER),
                       "a chunk's header says that a free chunk of " ADDRESS_FORMAT
                       " bytes lies before it, but that one has " ADDRESS_FORMAT,
                       word_at(walk, next), size);
    }
    return BLOCK_USED;
}

static struct error *add_top(struct chunk_walk *walk) {
    const uint64_t size = walk->end - walk->top;
    const uint64_t field = word_at(walk, walk->top + WORD);
    const uint64_t claimed = field & ~SIZE_FLAGS;
    if (move_window(walk, walk->top) && (claimed > size || claimed + SMALLEST_CHUNK <= size)) {
        builder_report(walk->glibc->builder, overrun_at(walk, walk->top + WORD, walk->previous),
                       "the top chunk's size is " ADDRESS_FORMAT " instead of " ADDRESS_FORMAT,
                       field, size | PREV_INUSE);
    }
    walk->arena->top_bytes = size;
    walk->arena->free_bytes += size;
    walk->arena->free_blocks++;
    return builder_add_block(walk->glibc->builder, walk->arena_number, walk->top + CHUNK_HEADER,
                             BLOCK_TOP);
}

static struct error *walk_chunks(struct chunk_walk *walk, uint64_t chunk) {
    struct heap_builder *builder = walk->glibc->builder;
    uint64_t steps = 0;
    while (chunk + CHUNK_HEADER <= walk->end) {
        if (++steps >= STEPS_PER_CHECK) {
            TRY(builder_spend(builder, steps));
            steps = 0;
        }
        if (chunk == walk->top) {
            TRY(add_top(walk));
            break;
        }
        const uint64_t size = move_window(walk, chunk) ? sound_size(walk, chunk) : 0;
        if (size != 0) {
            if (chunk + PREFETCH_BYTES < walk->window.end) {
                __builtin_prefetch(walk->bytes + (chunk - walk->window.start) + PREFETCH_BYTES);
            }
            TRY(builder_add_block(builder, walk->arena_number, chunk + CHUNK_HEADER,
                                  state_of(walk, chunk, size)));
            walk->previous = chunk + CHUNK_HEADER;
            chunk += size;
            steps += smaller(size, PAGE) / (PAGE / STEPS_PER_PAGE);
        } else if (is_fencepost(walk, chunk)) {
            /* If the region goes on, something else called sbrk and owns what follows. */
            builder_end_run(builder, chunk + CHUNK_HEADER);
            TRY(skip_to_sound_row(walk, &chunk));
        } else {
            TRY(skip_unread(walk, &chunk));
        }
    }
    builder_end_run(builder, walk->end + WORD);
    return builder_spend(builder, steps);
}

/* memalign leaves the mapping's first header in place, and writes another before its result. */
static uint64_t mapped_block_address(const struct glibc *glibc,
                                     const struct malloc_region *region) {
    const uint64_t field = glibc_word(glibc, region->start + WORD);
    for (uint64_t alignment = SMALLEST_CHUNK; alignment < region->end - region->start;
         alignment *= 2) {
        const uint64_t aligned = align_up(region->start + CHUNK_HEADER, alignment);
        for (uint64_t block = aligned; block <= aligned + alignment && block < region->end;
             block += alignment) {
            const uint64_t lead = block - CHUNK_HEADER - region->start;
            if ((glibc_word(glibc, block - CHUNK_HEADER) & ~UINT64_C(1)) == lead &&
                glibc_word(glibc, block - WORD) == field - lead) {
                return block;
            }
        }
    }
    return region->start + CHUNK_HEADER;
}

struct error *glibc_walk_region(struct glibc *glibc, const struct malloc_region *region) {
    if (region->arena == NO_ARENA) {
        TRY(builder_add_block(glibc->builder, NO_ARENA, mapped_block_address(glibc, region),
                              BLOCK_USED));
        const bool is_short = (glibc_word(glibc, region->start + WORD) & CHUNK_HEADER) != 0;
        builder_end_run(glibc->builder, region->end + (is_short ? 0 : WORD));
        return NULL;
    }
    struct malloc_arena *arena = &glibc->heap->arenas.items[region->arena];
    struct chunk_walk walk = {.glibc = glibc,
                              .arena = arena,
                              .arena_number = region->arena,
                              .top = glibc_top(glibc, region->arena),
                              .end = region->end,
                              .bytes = memory_view(glibc->memory, region->start, 0),
                              .forbidden_bits =
                                  WORD | IS_MMAPPED | (arena->is_main ? NON_MAIN_ARENA : 0)};
    arena->bytes += region->end - region->start;
    return walk_chunks(&walk, arena->is_main ? align_up(region->start, CHUNK_HEADER)
                                             : glibc_first_chunk(glibc, region));
}
