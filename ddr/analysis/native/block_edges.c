/* The pointers from block to block. Each block is read once: pieces of the heap are scanned side by
 * side into lists of their own, which are then joined. */
#include "core/base/bytes.h"
#include "core/base/large.h"
#include "core/base/progress.h"
#include "core/base/workers.h"
#include "ddr/analysis/native/native_graph_state.h"
#include "gpu/graph_memory.h"

#define PURPOSE "the pointers between blocks"

enum {
    PIECE_BLOCKS = 1 << 15,
    PIECE_BYTES = 1 << 24,
    WORDS_AT_ONCE = 1 << 12,
};

struct piece {
    const struct block_run *run;
    uint32_t first_block;
    uint32_t end_block;
    uint32_t *links;
    uint64_t link_count;
};

struct link_buffer {
    uint32_t *links;
    uint64_t capacity;
};

struct scan {
    struct native_tracing *tracing;
    VECTOR(struct piece) pieces;
    struct link_buffer *buffers; /* one for each worker */
    bool lacks_memory;
};

static void cut_pieces(struct scan *scan) {
    const struct native_heap *heap = scan->tracing->graph->heap;
    for (const struct block_run *run = heap->runs.items; run < heap->runs.items + heap->runs.count;
         run++) {
        for (uint32_t first = run->first_block; first < run->end_block;) {
            const uint64_t limit = block_address_in(heap, run, first) + PIECE_BYTES;
            const uint32_t last =
                limit < run->end ? block_number_at(heap, run, limit) : run->end_block - 1;
            const uint32_t end = (uint32_t)smaller(last + 1, (uint64_t)first + PIECE_BLOCKS);
            VECTOR_PUSH(&scan->pieces, (struct piece){run, first, end, NULL, 0});
            first = end;
        }
    }
}

static struct error *grow_buffer(struct link_buffer *buffer, uint64_t used) {
    const uint64_t capacity = 2 * buffer->capacity + 4 * (uint64_t)WORDS_AT_ONCE;
    uint32_t *links = NULL;
    TRY(LARGE_ALLOCATE(links, capacity, PURPOSE));
    if (buffer->links != NULL) {
        memcpy(links, buffer->links, used * sizeof(*links));
    }
    large_free(buffer->links);
    *buffer = (struct link_buffer){links, capacity};
    return NULL;
}

/* Leaves out a block's links to itself, and repeats that follow one another. */
static inline struct error *scan_block(struct link_finder *finder, struct link_buffer *buffer,
                                       const uint8_t *bytes, struct block block, uint64_t *count) {
    const uint64_t words = block.bytes / sizeof(uint64_t);
    uint32_t latest = 0;
    for (uint64_t word = 0; word < words;) {
        if (*count + WORDS_AT_ONCE > buffer->capacity) {
            TRY(grow_buffer(buffer, *count));
        }
        for (const uint64_t end = smaller(words, word + WORDS_AT_ONCE); word < end; word++) {
            const uint32_t link = find_link(finder, load_u64(bytes + word * sizeof(uint64_t)));
            if (link != 0 && link != latest && (link & ~LINK_LOOSE) != block.number + 1) {
                buffer->links[(*count)++] = latest = link;
            }
        }
    }
    return NULL;
}

/* Until the pieces are joined, a row's start is counted from that of its piece. */
static struct error *scan_piece(struct scan *scan, struct piece *piece,
                                struct link_buffer *buffer) {
    const struct native_heap *heap = scan->tracing->graph->heap;
    const struct memory *memory = &scan->tracing->graph->process->memory;
    const uint64_t start = block_address_in(heap, piece->run, piece->first_block);
    const uint64_t extent = memory_extent(memory, start, piece->run->end - start);
    const uint8_t *window = memory_view(memory, start, extent);
    struct link_finder finder = link_finder_for(heap);
    uint64_t count = 0;
    for (uint32_t number = piece->first_block; number < piece->end_block; number++) {
        struct block block = block_in_run(heap, piece->run, number);
        scan->tracing->rows.row_starts[number + 1] = (uint32_t)count;
        if (block.state != BLOCK_USED) {
            continue;
        }
        if (block.address - start + block.bytes <= extent) {
            TRY(scan_block(&finder, buffer, window + (block.address - start), block, &count));
            continue;
        }
        const uint64_t present = memory_extent(memory, block.address, block.bytes);
        const struct segment *rest = memory_segment(memory, block.address + present);
        if (present < block.bytes && rest != NULL && rest->state == SEGMENT_CUT_OFF) {
            __atomic_store_n(&scan->lacks_memory, true, __ATOMIC_RELAXED);
        }
        block.bytes = present;
        TRY(scan_block(&finder, buffer, memory_view(memory, block.address, present), block,
                       &count));
    }
    piece->link_count = count;
    if (count > 0) {
        TRY(graph_check_reduced_edges(count));
        TRY(LARGE_ALLOCATE(piece->links, count, PURPOSE));
        memcpy(piece->links, buffer->links, count * sizeof(*piece->links));
    }
    progress_advance(piece->end_block - piece->first_block);
    return NULL;
}

static struct error *scan_pieces(void *context, uint32_t worker, uint64_t begin, uint64_t end) {
    struct scan *scan = context;
    for (uint64_t index = begin; index < end; index++) {
        TRY(scan_piece(scan, &scan->pieces.items[index], &scan->buffers[worker]));
    }
    return NULL;
}

static struct error *join_pieces(struct scan *scan) {
    struct native_tracing *tracing = scan->tracing;
    struct graph *rows = &tracing->rows;
    for (size_t index = 0; index < scan->pieces.count; index++) {
        rows->edge_count += scan->pieces.items[index].link_count;
    }
    TRY(LARGE_ALLOCATE(rows->edges, rows->edge_count, PURPOSE));
    TRY(LARGE_ALLOCATE(tracing->loose_edges, bitmap_words(rows->edge_count), PURPOSE));
    uint64_t edge = 0;
    for (size_t index = 0; index < scan->pieces.count; index++) {
        struct piece *piece = &scan->pieces.items[index];
        for (uint32_t node = piece->first_block + 1; node <= piece->end_block; node++) {
            graph_set_row_start(rows, node, edge + rows->row_starts[node]);
        }
        for (uint64_t link = 0; link < piece->link_count; link++, edge++) {
            rows->edges[edge] = piece->links[link] & ~LINK_LOOSE;
            if ((piece->links[link] & LINK_LOOSE) != 0) {
                bitmap_set(tracing->loose_edges, edge);
            }
        }
        large_free(piece->links);
        piece->links = NULL;
    }
    for (uint32_t node = tracing->graph->heap->block_count + 1; node <= rows->node_count; node++) {
        graph_set_row_start(rows, node, edge);
    }
    return NULL;
}

struct error *find_block_edges(struct native_tracing *tracing) {
    struct graph *rows = &tracing->rows;
    rows->node_count = tracing->graph->node_count;
    TRY(LARGE_ALLOCATE(rows->row_starts, (uint64_t)rows->node_count + 1, PURPOSE));
    TRY(LARGE_ALLOCATE(rows->block_starts, (rows->node_count >> GRAPH_BLOCK_SHIFT) + 1, PURPOSE));
    struct scan scan = {.tracing = tracing,
                        .buffers = allocate(workers_count(), sizeof(*scan.buffers))};
    cut_pieces(&scan);
    progress_begin("finding pointers between blocks", tracing->graph->heap->block_count);
    struct error *error = workers_for(scan.pieces.count, 1, scan_pieces, &scan);
    for (uint32_t worker = 0; worker < workers_count(); worker++) {
        large_free(scan.buffers[worker].links);
    }
    error = error != NULL ? error : join_pieces(&scan);
    progress_end();
    for (size_t index = 0; index < scan.pieces.count; index++) {
        large_free(scan.pieces.items[index].links);
    }
    free(scan.buffers);
    VECTOR_FREE(&scan.pieces);
    if (scan.lacks_memory) {
        notes_gap(tracing->notes,
                  "some blocks are cut off, so those that they point at may seem lost");
    }
    return error;
}
