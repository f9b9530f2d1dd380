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
    WORDS_AT_ONCE = 1 << 7,
    BYTES_AHEAD = 2048,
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

/* Words that may be pointers wait here, so that their look-ups can overlap. */
struct piece_scan {
    struct link_finder finder;
    struct link_buffer *buffer;
    uint64_t link_count;
    struct malloc_header header;
    const uint8_t *claims; /* by node: not 0 if Java points at it */
    uint32_t *degrees;     /* by node */
    uint64_t latest;       /* the last link, and above it the node that has it */
    size_t waiting;
    uint64_t words[2 * WORDS_AT_ONCE];
    uint32_t sources[2 * WORDS_AT_ONCE];
    const struct block_run *runs[2 * WORDS_AT_ONCE];
};

/* Drops the words that lie in no run, and fetches what the look-ups of the others will read: first
 * all their cells, and then the entries that those lead to. */
static void prepare_words(struct piece_scan *scan) {
    const struct native_heap *heap = scan->finder.heap;
    const uint32_t *cells[COUNT_OF(scan->words)];
    size_t kept = 0;
    for (size_t index = 0; index < scan->waiting; index++) {
        const uint64_t word = scan->words[index];
        const struct block_run *run = find_run(&scan->finder, word);
        if (run != NULL) {
            cells[kept] = &heap->cells[run->first_cell + ((word - run->start) >> run->cell_shift)];
            __builtin_prefetch(cells[kept]);
            scan->runs[kept] = run;
            scan->words[kept] = word;
            scan->sources[kept++] = scan->sources[index];
        }
    }
    scan->waiting = kept;
    for (size_t index = 0; index < kept; index++) {
        __builtin_prefetch(&heap->entries[*cells[index]]);
        __builtin_prefetch(&heap->entries[*cells[index] + ENTRIES_AT_ONCE - 1]);
    }
}

/* Leaves out a block's links to itself, and repeats that follow one another. */
static struct error *resolve_words(struct piece_scan *scan) {
    if (scan->link_count + scan->waiting > scan->buffer->capacity) {
        TRY(grow_buffer(scan->buffer, scan->link_count));
    }
    prepare_words(scan);
    uint32_t *links = scan->buffer->links;
    uint64_t count = scan->link_count;
    uint64_t latest = scan->latest;
    for (size_t index = 0; index < scan->waiting; index++) {
        const uint32_t source = scan->sources[index];
        const uint32_t link =
            find_link_in_run(&scan->finder, scan->runs[index], scan->words[index]);
        const uint64_t edge = (uint64_t)source << 32 | link;
        if (link != 0 && edge != latest && (link & ~LINK_LOOSE) != source) {
            links[count++] = link;
            scan->degrees[source]++;
            latest = edge;
        }
    }

    scan->link_count = count;
    scan->latest = latest;
    scan->waiting = 0;
    return NULL;
}

/* The header may chain together all the blocks that the VM gave to Java, which would let the owner
 * of one take its neighbours. */
static inline uint64_t header_words(const struct piece_scan *scan, const uint8_t *bytes,
                                    struct block block) {
    const bool has_header = scan->header.mark != 0 && block.bytes >= scan->header.most_bytes &&
                            scan->claims[block.number + 1] != 0 &&
                            load_u32(bytes) == scan->header.mark;
    return has_header ? scan->header.most_bytes / sizeof(uint64_t) : 0;
}

static inline struct error *scan_block(struct piece_scan *scan, const uint8_t *bytes,
                                       struct block block) {
    const uint64_t words = block.bytes / sizeof(uint64_t);
    const uint64_t low = scan->finder.low;
    const uint64_t span = scan->finder.span;
    for (uint64_t place = header_words(scan, bytes, block); place < words;) {
        size_t waiting = scan->waiting;
        for (const uint64_t end = smaller(words, place + WORDS_AT_ONCE); place < end; place++) {
            const uint64_t word = load_u64(bytes + place * sizeof(word));
            scan->words[waiting] = word;
            scan->sources[waiting] = block.number + 1;
            waiting += word - low < span;
        }
        scan->waiting = waiting;
        TRY(waiting >= WORDS_AT_ONCE ? resolve_words(scan) : NULL);
    }
    return NULL;
}

/* Until the pieces are joined, the rows' starts hold their lengths. */
CLONED_FOR_NEWER_PROCESSORS
static struct error *scan_piece(struct scan *scan, struct piece *piece,
                                struct link_buffer *buffer) {
    const struct native_heap *heap = scan->tracing->graph->heap;
    const struct memory *memory = &scan->tracing->graph->process->memory;
    const uint64_t start = block_address_in(heap, piece->run, piece->first_block);
    const uint64_t extent = memory_extent(memory, start, piece->run->end - start);
    const uint8_t *window = memory_view(memory, start, extent);
    const struct vm *vm = scan->tracing->graph->target->vm;
    struct piece_scan words = {.finder = link_finder_for(scan->tracing->graph),
                               .buffer = buffer,
                               .header = vm != NULL ? vm->malloc_header : (struct malloc_header){0},
                               .claims = scan->tracing->graph->states,
                               .degrees = scan->tracing->rows.row_starts};
    for (uint32_t number = piece->first_block; number < piece->end_block; number++) {
        struct block block = block_in_run(heap, piece->run, number);
        if (block.state != BLOCK_USED) {
            continue;
        }
        if (block.address - start + block.bytes <= extent) {
            __builtin_prefetch(window + smaller(block.address - start + BYTES_AHEAD, extent));
            TRY(scan_block(&words, window + (block.address - start), block));
            continue;
        }
        const uint64_t present = memory_extent(memory, block.address, block.bytes);
        const struct segment *rest = memory_segment(memory, block.address + present);
        if (present < block.bytes && rest != NULL && rest->state == SEGMENT_CUT_OFF) {
            __atomic_store_n(&scan->lacks_memory, true, __ATOMIC_RELAXED);
        }
        block.bytes = present;
        TRY(scan_block(&words, memory_view(memory, block.address, present), block));
    }
    TRY(resolve_words(&words));
    piece->link_count = words.link_count;
    if (piece->link_count > 0) {
        TRY(graph_check_reduced_edges(piece->link_count));
        TRY(LARGE_ALLOCATE(piece->links, piece->link_count, PURPOSE));
        memcpy(piece->links, buffer->links, piece->link_count * sizeof(*piece->links));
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
        uint64_t row_start = edge;
        for (uint32_t node = piece->first_block + 1; node <= piece->end_block; node++) {
            const uint32_t degree = rows->row_starts[node];
            graph_set_row_start(rows, node, row_start);
            row_start += degree;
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
