/* Finds glibc's arenas with no symbols: struct malloc_state and struct malloc_par of
 * malloc/malloc.c. The main arena is known by its 127 bins, each a ring through itself. */
#include "core/base/limits.h"
#include "core/malloc/glibc.h"
#include "core/native/modules.h"

#define SAVED_REGISTER_SLOTS 64 /* at the top of a stack */
#define NONCONTIGUOUS_BIT 2
#define DEFAULT_MMAP_MAX 65536
#define FEWEST_SOUND_BINS 96
#define MOST_LIBRARY_DATA (UINT64_C(1) << 20)

/* `top` follows the lock, the flags and the fast bins. 2.27 added have_fastchunks before them, and
 * 2.43 has no fast bins. */
static const uint64_t top_offsets[] = {96, 88, 8};

static struct address_range writable_part(const struct memory *memory,
                                          const struct module *module) {
    struct address_range data = {0};
    for (size_t index = memory_first_after(memory, module->start);
         index < memory->segments.count && memory->segments.items[index].start < module->end;
         index++) {
        const struct segment *segment = &memory->segments.items[index];
        if ((segment->permissions & SEGMENT_WRITABLE) != 0) {
            data.start = data.start != 0 ? data.start : align_up(segment->start, WORD);
            data.end = smaller(segment->end, module->end);
        }
    }
    data.end = smaller(data.end, data.start + MOST_LIBRARY_DATA);
    return data;
}

static uint64_t count_sound_bins(const struct glibc *glibc, uint64_t first_links) {
    uint64_t count = 0;
    for (uint64_t bin = 0; bin < BIN_COUNT; bin++) {
        const uint64_t links = first_links + bin * 2 * WORD;
        count += glibc_word(glibc, glibc_word(glibc, links) + 3 * WORD) == links - CHUNK_HEADER;
    }
    return count;
}

/* The address of the main arena's `top`, or 0. The last bin is never used, so it is empty. */
static uint64_t find_main_top(const struct glibc *glibc, struct address_range data) {
    uint64_t best = 0;
    uint64_t best_count = FEWEST_SOUND_BINS - 1;
    for (uint64_t last = data.start; last < data.end; last += WORD) {
        if (glibc_bin_is_empty(glibc, last) && !glibc_bin_is_empty(glibc, last + 2 * WORD)) {
            const uint64_t first = last - (BIN_COUNT - 1) * 2 * WORD;
            const uint64_t count = count_sound_bins(glibc, first);
            best = count > best_count ? first - TOP_TO_BINS : best;
            best_count = larger(count, best_count);
        }
    }
    return best;
}

static bool is_arena(const struct glibc *glibc, uint64_t address, uint64_t top_offset) {
    const uint64_t last = address + top_offset + TOP_TO_BINS + (BIN_COUNT - 1) * 2 * WORD;
    return glibc_bin_is_empty(glibc, last) && !glibc_bin_is_empty(glibc, last + 2 * WORD);
}

/* The main arena's `next` leads to the start of an arena, if only to its own. */
static uint64_t find_top_offset(const struct glibc *glibc, uint64_t main_top) {
    const uint64_t next = glibc_word(glibc, main_top + TOP_TO_NEXT);
    for (size_t index = 0; index < COUNT_OF(top_offsets); index++) {
        if (is_arena(glibc, next, top_offsets[index])) {
            return top_offsets[index];
        }
    }
    return 0;
}

/* After `next` and `next_free` comes system_mem, or since 2.23 first attached_threads. Only a size
 * can be this large and no larger than the max_system_mem that follows it. */
static uint64_t read_main_bytes(const struct glibc *glibc, uint64_t main_top) {
    const uint64_t first = glibc_word(glibc, main_top + TOP_TO_NEXT + 2 * WORD);
    const uint64_t second = glibc_word(glibc, main_top + TOP_TO_NEXT + 3 * WORD);
    return first >= 16 * PAGE && first <= second ? first : second;
}

/* From n_mmaps on, struct malloc_par has four ints, mmapped_mem, max_mmapped_mem, in old releases
 * max_total_mem, and sbrk_base. */
static bool read_parameters(struct glibc *glibc, uint64_t address, uint64_t expected_base) {
    const uint64_t counts = glibc_word(glibc, address);
    const uint64_t peak = glibc_word(glibc, address + WORD);
    const uint64_t sizes = align_up(address + 2 * WORD, WORD);
    const uint64_t bytes = glibc_word(glibc, sizes);
    const uint64_t peak_bytes = glibc_word(glibc, sizes + WORD);
    uint64_t base = glibc_word(glibc, sizes + 2 * WORD);
    base = base != 0 ? base : glibc_word(glibc, sizes + 3 * WORD);
    if ((uint32_t)counts > (uint32_t)peak || peak >> 32 > 1 || bytes > peak_bytes ||
        (bytes | peak_bytes) % PAGE != 0 || (bytes == 0) != ((uint32_t)counts == 0) ||
        (peak_bytes == 0) != ((uint32_t)peak == 0) || memory_segment(glibc->memory, base) == NULL ||
        (counts >> 32 != DEFAULT_MMAP_MAX && base != expected_base && !glibc->main_is_scattered)) {
        return false;
    }
    glibc->sbrk_base = base;
    glibc->mapped_count = (uint32_t)counts;
    glibc->mapped_bytes = bytes;
    return true;
}

static void find_parameters(struct glibc *glibc, struct address_range data) {
    const uint64_t top = glibc_top(glibc, 0);
    const uint64_t base = top + (glibc_word(glibc, top + WORD) & ~SIZE_FLAGS) - glibc->main_bytes;
    for (uint64_t address = data.start; address < data.end && !glibc->has_parameters;
         address += sizeof(uint32_t)) {
        /* In case n_mmaps_max was tuned: arena_test, which is 8, lies this far before, and 20 bytes
         * more since 2.35. */
        const bool is_likely = glibc_word(glibc, address) >> 32 == DEFAULT_MMAP_MAX ||
                               glibc_word(glibc, address - 2 * WORD) == 8 ||
                               glibc_word(glibc, address - 2 * WORD - 20) == 8;
        glibc->has_parameters = is_likely && read_parameters(glibc, address, base);
    }
    glibc->sbrk_base = glibc->has_parameters ? glibc->sbrk_base : base;
}

/* malloc's functions pass the arena on in a register, which one that they call may have saved. */
static bool works_in(const struct glibc *glibc, const struct native_thread *thread,
                     uint64_t arena) {
    struct process *process = glibc->builder->process;
    const struct processor *processor = process->processor;
    const uint64_t *values = thread->registers.values;
    const struct module *module = module_at(process, values[processor->pc]);
    if (module == NULL || !module_is_glibc(module) || native_thread_was_blocked(process, thread)) {
        return false;
    }
    bool has_arena = false;
    for (uint32_t number = 0; number < processor->register_count; number++) {
        has_arena |= values[number] == arena;
    }
    for (uint64_t slot = 0; slot < SAVED_REGISTER_SLOTS; slot++) {
        has_arena |= glibc_word(glibc, values[processor->sp] + slot * WORD) == arena;
    }
    return has_arena;
}

/* A thread that ends the process with the lock held has met real damage, and was not interrupted.
 */
static bool was_interrupted(const struct glibc *glibc, uint64_t arena) {
    const struct process *process = glibc->builder->process;
    if ((uint32_t)glibc_word(glibc, arena) == 0 || process->threads.count == 0) {
        return false;
    }
    const struct signal_info *signal = &process->threads.items[0].signal;
    bool is_found = signal->number == 0 || signal->number == SIGNAL_STOP ||
                    (signal_was_sent(signal) && signal->sender != process->pid);
    for (size_t index = 1; index < process->threads.count && !is_found; index++) {
        is_found = works_in(glibc, &process->threads.items[index], arena);
    }
    return is_found;
}

static void add_arenas(struct glibc *glibc, uint64_t main_arena) {
    struct address_map seen = {0};
    uint64_t address = main_arena;
    do {
        if (address_map_get(&seen, address) != NULL || seen.count >= LIMIT_THREADS ||
            !is_arena(glibc, address, glibc->top_offset)) {
            notes_gap(glibc->builder->notes,
                      "malloc's list of arenas breaks off at " ADDRESS_FORMAT
                      ": the blocks of the remaining arenas are missing",
                      address);
            break;
        }
        address_map_put(&seen, address, glibc);
        VECTOR_PUSH(&glibc->heap->arenas,
                    (struct malloc_arena){.address = address,
                                          .is_main = address == main_arena,
                                          .was_interrupted = was_interrupted(glibc, address)});
        address = glibc_word(glibc, address + glibc->top_offset + TOP_TO_NEXT);
    } while (address != main_arena);
    address_map_free(&seen);
}

static void read_library(struct glibc *glibc, const struct module *module) {
    const struct address_range data = writable_part(glibc->memory, module);
    const uint64_t main_top = find_main_top(glibc, data);
    glibc->top_offset = main_top != 0 ? find_top_offset(glibc, main_top) : 0;
    if (glibc->top_offset == 0) {
        return;
    }
    const uint64_t main_arena = main_top - glibc->top_offset;
    glibc->main_bytes = read_main_bytes(glibc, main_top);
    if (glibc->main_bytes == 0 && glibc_word(glibc, main_top + TOP_TO_NEXT) == main_arena) {
        return;
    }
    glibc->main_is_scattered = (glibc_word(glibc, main_arena) >> 32 & NONCONTIGUOUS_BIT) != 0;
    add_arenas(glibc, main_arena);
    find_parameters(glibc, data);
}

struct error *glibc_find_arenas(struct glibc *glibc) {
    const struct process *process = glibc->builder->process;
    for (size_t index = 0; index < module_count(process) && glibc->heap->arenas.count == 0;
         index++) {
        if (module_is_glibc(module_numbered(process, index))) {
            TRY(builder_spend(glibc->builder, PAGE));
            read_library(glibc, module_numbered(process, index));
        }
    }
    return NULL;
}

static struct error *walk_glibc(struct heap_builder *builder) {
    struct native_heap *heap = builder->heap;
    struct glibc glibc = {.builder = builder, .heap = heap, .memory = &builder->process->memory};
    TRY(glibc_find_arenas(&glibc));
    if (heap->arenas.count == 0) {
        return NULL;
    }
    heap->is_walked = true;
    heap->header_bytes = WORD;
    TRY(glibc_find_regions(&glibc));
    for (size_t index = 0; index < heap->regions.count; index++) {
        TRY(glibc_walk_region(&glibc, &heap->regions.items[index]));
    }
    TRY(builder_index(builder));
    TRY(glibc_read_lists(&glibc));
    for (size_t index = 0; index < heap->arenas.count; index++) {
        struct malloc_arena *arena = &heap->arenas.items[index];
        arena->used_bytes =
            arena->bytes - arena->free_bytes - arena->cached_bytes - arena->unread_bytes;
    }
    return NULL;
}

const struct allocator glibc_allocator = {.name = "glibc", .walk = walk_glibc};
