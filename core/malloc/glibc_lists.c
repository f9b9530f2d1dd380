/* glibc's free lists: bins, fast bins and each thread's tcache_perthread_struct (malloc/malloc.c).
 * Chunks in the last two look used by their boundary tags, so only the lists tell. */
#include "core/base/bytes.h"
#include "core/malloc/block_index.h"
#include "core/malloc/glibc.h"

#define SMALL_CACHE_BINS 64
#define PROTECTION_SHIFT 12

/* A thread's cache is itself a block: an array of counts, and then one of lists. */
struct cache_layout {
    uint64_t bins;
    size_t count_width;
    bool counts_room; /* a count is that of the free slots, not of the chunks */
};

static const struct cache_layout cache_layouts[] = {
    {64, 1, false}, /* 2.26 */
    {64, 2, false}, /* 2.30 */
    {76, 2, true},  /* 2.42 */
};

/* A singly linked list, of a fast bin or of a cache. */
struct free_list {
    uint64_t head;  /* where the pointer to the first chunk lies */
    uint64_t bytes; /* usable, of every block in it; 0 if they differ */
    enum block_state state;
};

struct free_lists VECTOR_OF(struct free_list);

static uint64_t bin_bytes(uint64_t bin) {
    return bin < SMALL_CACHE_BINS ? SMALLEST_CHUNK + bin * CHUNK_HEADER - WORD : 0;
}

static bool find_exactly(const struct glibc *glibc, uint64_t address, uint64_t bytes,
                         struct block *block) {
    return native_heap_find(glibc->heap, address, block) && block->address == address &&
           block->arena != NO_ARENA && (bytes == 0 || block->bytes == bytes);
}

static bool is_unread(const struct glibc *glibc, uint64_t address) {
    struct block block;
    return native_heap_find(glibc->heap, address, &block) && block.state == BLOCK_UNREAD;
}

/* A cache is known by its contents: each list leads to a block of its own size, and is empty when
 * its count says so. One list in four may be off, by damage or because its thread was at work. */
static bool is_cache(const struct glibc *glibc, const uint8_t *bytes,
                     const struct cache_layout *layout) {
    const uint8_t *heads = bytes + layout->bins * layout->count_width;
    const uint64_t empty_count =
        layout->counts_room ? load_u16(bytes + (layout->bins - 1) * layout->count_width) : 0;
    uint32_t sound = 0;
    uint32_t wrong = 0;
    for (uint64_t bin = 0; bin < layout->bins && wrong <= SMALL_CACHE_BINS / 4; bin++) {
        const uint64_t head = load_u64(heads + bin * WORD);
        const uint64_t count = load_little(bytes + bin * layout->count_width, layout->count_width);
        struct block block;
        if (head == 0 || count == empty_count) {
            wrong += head != 0 || count != empty_count;
        } else if (find_exactly(glibc, head, bin_bytes(bin), &block)) {
            sound++;
        } else {
            wrong += !is_unread(glibc, head);
        }
    }
    return sound > 0 && sound >= 3 * wrong;
}

static void add_cache(const struct glibc *glibc, struct block block, struct free_lists *lists) {
    for (size_t index = 0; index < COUNT_OF(cache_layouts); index++) {
        const struct cache_layout *layout = &cache_layouts[index];
        const uint64_t size = layout->bins * (layout->count_width + WORD);
        /* malloc adds a remainder that is too small to be a chunk. */
        const bool fits = block.bytes >= size && block.bytes < size + SMALLEST_CHUNK;
        const uint8_t *bytes = fits ? memory_view(glibc->memory, block.address, size) : NULL;
        if (bytes == NULL || !is_cache(glibc, bytes, layout)) {
            continue;
        }
        for (uint64_t bin = 0; bin < layout->bins; bin++) {
            const uint64_t offset = layout->bins * layout->count_width + bin * WORD;
            if (load_u64(bytes + offset) != 0) {
                VECTOR_PUSH(lists, (struct free_list){block.address + offset, bin_bytes(bin),
                                                      BLOCK_CACHED});
            }
        }
    }
}

static void find_lists(const struct glibc *glibc, struct free_lists *lists) {
    const struct native_heap *heap = glibc->heap;
    const uint64_t fast_bytes = FAST_BIN_COUNT * WORD;
    for (size_t index = 0; glibc->top_offset > fast_bytes && index < heap->arenas.count; index++) {
        const uint64_t heads = heap->arenas.items[index].address + glibc->top_offset - fast_bytes;
        for (uint64_t bin = 0; bin < FAST_BIN_COUNT; bin++) {
            VECTOR_PUSH(lists, (struct free_list){heads + bin * WORD, bin_bytes(bin), BLOCK_FAST});
        }
    }
    for (size_t index = 0; index < heap->runs.count; index++) {
        const struct block_run *run = &heap->runs.items[index];
        for (uint32_t number = run->first_block; number < run->end_block; number++) {
            const struct block block = block_in_run(heap, run, number);
            if (block.state == BLOCK_USED && block.bytes > SMALL_CACHE_BINS * WORD) {
                add_cache(glibc, block, lists);
            }
        }
    }
}

/* A cache's links lead to blocks, and a fast bin's to their headers. */
static uint64_t linked_block(const struct free_list *list, uint64_t link) {
    return link != 0 && list->state == BLOCK_FAST ? link + CHUNK_HEADER : link;
}

/* Since 2.32 a link is mixed with its own address ("safe-linking"). The lists' first links vote. */
static bool are_links_protected(const struct glibc *glibc, const struct free_lists *lists) {
    int64_t votes = 0;
    for (size_t index = 0; index < lists->count; index++) {
        const struct free_list *list = &lists->items[index];
        const uint64_t first = linked_block(list, glibc_word(glibc, list->head));
        const uint64_t plain = glibc_word(glibc, first);
        const uint64_t revealed = plain ^ (first >> PROTECTION_SHIFT);
        struct block block;
        votes -= plain == 0 || find_exactly(glibc, linked_block(list, plain), list->bytes, &block);
        votes +=
            revealed == 0 || find_exactly(glibc, linked_block(list, revealed), list->bytes, &block);
    }
    return votes > 0;
}

static void count_as_free(struct glibc *glibc, struct block block, enum block_state state) {
    struct malloc_arena *arena = &glibc->heap->arenas.items[block.arena];
    *(state == BLOCK_FAST ? &arena->free_bytes : &arena->cached_bytes) += block.bytes + WORD;
    arena->free_blocks++;
    builder_set_state(glibc->builder, block.number, state);
}

/* Each step turns a used block into a free one, which bounds the walk. */
static void follow_list(struct glibc *glibc, const struct free_list *list, bool is_protected) {
    const char *name = list->state == BLOCK_FAST ? "a fast bin" : "a thread's cache";
    struct malloc_damage damage = {.address = list->head};
    uint64_t address = linked_block(list, glibc_word(glibc, list->head));
    while (address != 0 && !is_unread(glibc, address)) {
        struct block block;
        if (!find_exactly(glibc, address, list->bytes, &block)) {
            builder_report(glibc->builder, damage,
                           "a link in %s leads to " ADDRESS_FORMAT
                           ", where no block of its size begins",
                           name, address);
            return;
        }
        if (block.state != BLOCK_USED) {
            damage.culprit = address;
            damage.may_be_transient = glibc_was_interrupted(glibc, block.arena);
            builder_report(glibc->builder, damage,
                           "%s holds a block that is already free, as after a double free", name);
            return;
        }
        count_as_free(glibc, block, list->state);
        damage.address = damage.culprit = address;
        uint64_t link = 0;
        if (!memory_peek(glibc->memory, address, WORD, &link)) {
            return;
        }
        address = linked_block(list, link ^ (is_protected ? address >> PROTECTION_SHIFT : 0));
    }
}

/* Whether the chunk that the link at `link` leads to has one at `back_offset` that leads back. */
static bool is_linked_back(const struct glibc *glibc, uint64_t chunk, uint64_t link,
                           uint64_t back_offset) {
    uint64_t neighbour = 0;
    uint64_t back = 0;
    if (!memory_peek(glibc->memory, link, WORD, &neighbour)) {
        return true;
    }
    return memory_peek(glibc->memory, neighbour + back_offset, WORD, &back)
               ? back == chunk
               : native_heap_region(glibc->heap, neighbour) != NULL;
}

/* Whether a link of a bin may lead here: to a bin of the arena, or to a chunk that is free. */
static bool may_be_in_bin(const struct glibc *glibc, uint32_t arena, uint64_t chunk) {
    const uint64_t bins = glibc->heap->arenas.items[arena].address + glibc->top_offset;
    struct block block;
    return chunk - bins < BIN_COUNT * 2 * WORD || is_unread(glibc, chunk + CHUNK_HEADER) ||
           (find_exactly(glibc, chunk + CHUNK_HEADER, 0, &block) && block.state == BLOCK_FREE);
}

/* A link that was overwritten also breaks the way back from its neighbour, which is not to blame:
 * so a link is only reported if it leads where none may. */
static void check_bin_links(struct glibc *glibc, struct block block) {
    const uint64_t chunk = block.address - CHUNK_HEADER;
    for (uint64_t side = 0; side < 2; side++) {
        const uint64_t link = block.address + side * WORD;
        if (!is_linked_back(glibc, chunk, link, CHUNK_HEADER + (1 - side) * WORD) &&
            !may_be_in_bin(glibc, block.arena, glibc_word(glibc, link))) {
            const bool is_busy = glibc_was_interrupted(glibc, block.arena);
            builder_report(glibc->builder,
                           (struct malloc_damage){.address = link,
                                                  .culprit = block.address,
                                                  .may_be_transient = is_busy},
                           "a link in a bin leads to " ADDRESS_FORMAT ", which is no free chunk",
                           glibc_word(glibc, link));
            return;
        }
    }
}

struct error *glibc_read_lists(struct glibc *glibc) {
    const struct native_heap *heap = glibc->heap;
    struct free_lists lists = {0};
    find_lists(glibc, &lists);
    const bool is_protected = are_links_protected(glibc, &lists);
    for (size_t index = 0; index < lists.count; index++) {
        follow_list(glibc, &lists.items[index], is_protected);
    }
    VECTOR_FREE(&lists);
    for (uint32_t number = 0; number < heap->block_count; number++) {
        if (block_state_of(heap, number) == BLOCK_FREE) {
            TRY(builder_spend(glibc->builder, 4));
            check_bin_links(glibc, native_heap_block(heap, number));
        }
    }
    return NULL;
}
