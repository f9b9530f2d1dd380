#include "ddr/hotspot/gc/z_references.h"

#include "ddr/hotspot/gc/z_heap.h"
#include "ddr/hotspot/threads/threads.h"

/* A thread's stack watermark is not exported. A thread heals its frames lazily, from the top, so
 * the watermark has the colour of those that are done and how far they reach; and then up to three
 * pairs of an earlier colour and its reach, followed by the number of the newest pair. */
enum {
    WATERMARK_STATE = 8, /* the colour, shifted left over a bit that says "all frames" */
    WATERMARK_THREAD = 32,
    WATERMARK_ITERATOR = 40,
    ITERATOR_REACH = 8,
    HISTORY_PAIR_BYTES = 16,
    HISTORY_PAIRS = 3,
    LAST_HISTORY_OFFSET = 512,
    LAST_THREAD_OFFSET = 4096,
    PROLOGUE_BYTES = 128,
};

/* From JDK 26 on, the constant of an nmethod's entry barrier also says that it is not entrant. */
#define GUARD_NOT_ENTRANT (UINT32_C(1) << 31)

static bool is_colour(uint64_t word) {
    return word >> Z_COLOUR_BITS == 0 && word >> 12 != 0 && (word & 0xf) == 0;
}

static bool is_watermark(const struct memory *memory, uint64_t thread, uint64_t offset,
                         uint64_t history_offset) {
    struct reader reader = {.memory = memory};
    uint64_t watermark = 0;
    if (!memory_peek(memory, thread + offset, sizeof(watermark), &watermark) ||
        memory_view(memory, watermark, 1) == NULL) {
        return false;
    }
    const uint64_t history = watermark + history_offset;
    const bool fits =
        reader_word(&reader, watermark + WATERMARK_THREAD) == thread &&
        is_colour(reader_unsigned(&reader, watermark + WATERMARK_STATE, sizeof(uint32_t)) >> 1) &&
        (history_offset == 0 ||
         (is_colour(reader_word(&reader, history)) &&
          reader_unsigned(&reader, history + (uint64_t)HISTORY_PAIRS * HISTORY_PAIR_BYTES,
                          sizeof(uint32_t)) < HISTORY_PAIRS));
    return succeeded(reader.error) && fits;
}

static bool fits_most_threads(const struct hotspot *hotspot, const struct address_list *threads,
                              uint64_t offset, uint64_t history_offset) {
    const size_t tried = smaller(threads->count, 16);
    size_t fitting = 0;
    for (size_t index = 0; index < tried; index++) {
        fitting += is_watermark(hotspot->memory, threads->items[index], offset, history_offset);
    }
    return 2 * fitting > tried;
}

struct error *z_find_watermarks(struct hotspot *hotspot, struct z_heap *heap) {
    const struct address_list *threads = NULL;
    TRY(hotspot_java_threads(hotspot, NULL, &threads));
    uint64_t offset = 0;
    while (offset < LAST_THREAD_OFFSET && !fits_most_threads(hotspot, threads, offset, 0)) {
        offset += sizeof(uint64_t);
    }
    for (uint64_t history = WATERMARK_ITERATOR + sizeof(uint64_t); history < LAST_HISTORY_OFFSET;
         history += sizeof(uint64_t)) {
        if (fits_most_threads(hotspot, threads, offset, history)) {
            heap->watermark_offset = offset;
            heap->history_offset = history;
            return NULL;
        }
    }
    return error_create(ERROR_UNSUPPORTED, "its threads' stack watermarks were not found");
}

static const struct z_heap *generational_heap(const struct hotspot *hotspot) {
    const struct z_heap *heap = z_heap_of(hotspot);
    return heap != NULL && heap->generational ? heap : NULL;
}

static uint64_t earlier_colour(struct reader *reader, uint64_t history, uint64_t frame_sp) {
    const uint64_t newest = reader_unsigned(
        reader, history + (uint64_t)HISTORY_PAIRS * HISTORY_PAIR_BYTES, sizeof(uint32_t));
    for (uint64_t pair = smaller(newest + 1, HISTORY_PAIRS); pair > 0; pair--) {
        const uint64_t address = history + (pair - 1) * HISTORY_PAIR_BYTES;
        const uint64_t reach = reader_word(reader, address + sizeof(uint64_t));
        if (reach == 0 || frame_sp <= reach) {
            return reader_word(reader, address);
        }
    }
    return 0;
}

uint64_t hotspot_thread_colour(const struct hotspot *hotspot, uint64_t thread, uint64_t frame_sp) {
    const struct z_heap *heap = generational_heap(hotspot);
    if (heap == NULL || thread == 0) {
        return 0;
    }
    struct reader reader = hotspot_reader(hotspot);
    const uint64_t watermark = reader_word(&reader, thread + heap->watermark_offset);
    const uint64_t state = reader_unsigned(&reader, watermark + WATERMARK_STATE, sizeof(uint32_t));
    uint64_t colour = state >> 1;
    if ((state & 1) == 0 && frame_sp != 0 &&
        frame_sp > reader_word(&reader, reader_word(&reader, watermark + WATERMARK_ITERATOR) +
                                            ITERATOR_REACH)) {
        colour = earlier_colour(&reader, watermark + heap->history_offset, frame_sp);
    }
    return succeeded(reader.error) ? colour : 0;
}

uint64_t hotspot_chunk_colour(const struct hotspot *hotspot, uint64_t stack_end) {
    uint64_t colour = 0;
    return generational_heap(hotspot) != NULL &&
                   memory_peek(hotspot->memory, stack_end, sizeof(colour), &colour)
               ? colour
               : 0;
}

/* It is the constant in the entry barrier, `cmp dword [r15 + offset], colour`. */
uint64_t hotspot_code_colour(const struct hotspot *hotspot, uint64_t verified_entry) {
    static const uint8_t compare[] = {0x41, 0x81, 0x7f};
    const size_t length = sizeof(compare) + 1 + sizeof(uint32_t);
    if (generational_heap(hotspot) == NULL) {
        return 0;
    }
    const uint64_t size = memory_extent(hotspot->memory, verified_entry, PROLOGUE_BYTES);
    const uint8_t *code = memory_view(hotspot->memory, verified_entry, size);
    for (size_t place = 0; place + length <= size; place++) {
        const uint64_t colour =
            load_u32(code + place + length - sizeof(uint32_t)) & ~GUARD_NOT_ENTRANT;
        if (memcmp(code + place, compare, sizeof(compare)) == 0 && is_colour(colour)) {
            return colour;
        }
    }
    return 0;
}

uint64_t hotspot_resolve_coloured(const struct hotspot *hotspot, uint64_t word, uint64_t colour) {
    const uint64_t resolved = hotspot_resolve(hotspot, word);
    return colour != 0 && resolved == word && generational_heap(hotspot) != NULL
               ? z_remap(hotspot, word, colour)
               : resolved;
}
