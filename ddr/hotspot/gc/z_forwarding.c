/* Following ZGC's forwarding tables, as its load barrier would. */
#include "ddr/hotspot/flags.h"
#include "ddr/hotspot/gc/z_heap.h"

enum {
    /* Of a generational colour's four remap bits exactly one is set (on AArch64, clear). Its
     * number flips in the low bit when the young generation relocates, and in the high one when the
     * old does. Both remembered bits are set only in a reference to the old generation. */
    REMAP_SHIFT = 12,
    REMAP_BITS = 0xf,
    REMEMBERED_BITS = 0x30,
    /* A classic colour has its bits above the offset: marked 0, marked 1, remapped. */
    CLASSIC_REMAPPED_SHIFT = 2,
    LONGEST_PROBE = 1 << 16,
};

static uint64_t peek_word(const struct hotspot *hotspot, uint64_t address) {
    uint64_t word = 0;
    return memory_peek(hotspot->memory, address, sizeof(word), &word) ? word : 0;
}

static uint64_t granule_entry(struct z_granule_map map, uint64_t offset) {
    const uint64_t granule = offset >> Z_GRANULE_SHIFT;
    return map.entries != NULL && granule < map.count
               ? load_u64(map.entries + granule * sizeof(uint64_t))
               : 0;
}

uint64_t z_page_at(const struct z_heap *heap, uint64_t offset) {
    /* JDK 11 keeps a flag in the lowest bit. */
    return granule_entry(heap->page_map, offset) & ~UINT64_C(1);
}

/* An open hash table from an object's index in its old page to its new offset. */
struct forwarding {
    uint64_t page_start;
    uint64_t alignment_shift;
    uint64_t entries;
    uint64_t entry_count; /* a power of two; 0 if the page was not relocated */
};

static struct forwarding forwarding_in_page(const struct hotspot *hotspot,
                                            const struct z_heap *heap, uint64_t offset) {
    const struct z_layout *layout = &heap->layout;
    const uint64_t page = z_page_at(heap, offset);
    const uint64_t table = page + layout->page_forwarding.offset;
    uint64_t type = 0;
    if (page == 0 || !memory_peek(hotspot->memory, page + layout->page_type.offset, 1, &type)) {
        return (struct forwarding){0};
    }
    return (struct forwarding){
        .page_start = peek_word(hotspot, page + layout->page_range.offset),
        .alignment_shift = type == 0 ? (uint64_t)__builtin_ctz(hotspot->format.alignment) : 12,
        .entries = peek_word(hotspot, table + layout->page_entries.offset),
        .entry_count = peek_word(hotspot, table + layout->page_entry_count.offset),
    };
}

static inline struct forwarding forwarding_for(const struct hotspot *hotspot,
                                               const struct z_heap *heap,
                                               enum z_generation generation, uint64_t offset) {
    const struct z_layout *layout = &heap->layout;
    if (vm_field_exists(layout->page_forwarding)) {
        return forwarding_in_page(hotspot, heap, offset);
    }
    const uint64_t address = granule_entry(heap->forwarding_maps[generation], offset);
    if (address == 0) {
        return (struct forwarding){0};
    }
    return (struct forwarding){
        .page_start = peek_word(hotspot, address + layout->forwarding_range.offset),
        .alignment_shift = peek_word(hotspot, address + layout->forwarding_shift.offset),
        .entries = address + (uint64_t)layout->forwarding_size,
        .entry_count = peek_word(hotspot, address + layout->forwarding_length.offset),
    };
}

/* Thomas Wang's 32-bit mix, which is what decides where the VM put an entry. */
static uint32_t mix(uint32_t key) {
    key = key * 32767 - 1;
    key = (key ^ key >> 12) * 5;
    key = (key ^ key >> 4) * 2057;
    return key ^ key >> 16;
}

struct forwarding_entry {
    bool used;
    uint64_t index;
    uint64_t new_offset;
};

static struct forwarding_entry decode_entry(const struct z_heap *heap, uint64_t bits) {
    return vm_field_exists(heap->layout.page_forwarding)
               ? (struct forwarding_entry){bits != UINT64_MAX, bits >> 42, bits << 22 >> 22}
               : (struct forwarding_entry){(bits & 1) != 0, bits >> 46, bits << 18 >> 19};
}

/* An object with no entry has not been moved yet. One whose table is lost gets an address at which
 * nothing lies, so that it shows as damage instead of as some other object. */
static inline uint64_t forward(const struct hotspot *hotspot, const struct z_heap *heap,
                               struct forwarding forwarding, uint64_t offset) {
    const uint64_t index = (offset - forwarding.page_start) >> (forwarding.alignment_shift % 64);
    for (uint64_t step = 0; step < smaller(forwarding.entry_count, LONGEST_PROBE); step++) {
        const uint64_t slot = (mix((uint32_t)index) + step) & (forwarding.entry_count - 1);
        uint64_t bits = 0;
        if (!memory_peek(hotspot->memory, forwarding.entries + slot * sizeof(bits), sizeof(bits),
                         &bits)) {
            return (heap->base + offset) | 1;
        }
        const struct forwarding_entry entry = decode_entry(heap, bits);
        if (!entry.used || entry.index == index) {
            return heap->base + (entry.used ? entry.new_offset : offset);
        }
    }
    return heap->base + offset;
}

static uint64_t heal_classic(const struct hotspot *hotspot, uint64_t reference) {
    const struct z_heap *heap = hotspot->heal_state;
    const uint64_t offset = reference & heap->offset_mask;
    const uint64_t colour = reference >> __builtin_ctzll(heap->offset_mask + 1);
    if (colour == 0 || colour > 0xf) {
        return reference;
    }
    return (reference & (heap->good_mask | heap->base)) != 0
               ? heap->base + offset
               : forward(hotspot, heap, forwarding_for(hotspot, heap, Z_YOUNG, offset), offset);
}

/* -1 unless `colour` has proper remap bits. */
static int32_t remap_number(uint64_t colour) {
    uint32_t bits = (colour >> REMAP_SHIFT) & REMAP_BITS;
    bits = __builtin_popcount(bits) == 3 ? bits ^ REMAP_BITS : bits;
    return __builtin_popcount(bits) == 1 ? __builtin_ctz(bits) : -1;
}

uint64_t z_remap(const struct hotspot *hotspot, uint64_t address, uint64_t colour) {
    const struct z_heap *heap = hotspot->heal_state;
    const uint64_t offset = address - heap->base;
    const int32_t flipped = remap_number(colour) ^ remap_number(heap->good_mask);
    if (flipped <= 0 || offset > heap->offset_mask) {
        return address;
    }
    const bool may_be_young =
        (flipped & 1) != 0 && (flipped == 1 || (colour & REMEMBERED_BITS) != REMEMBERED_BITS);
    struct forwarding forwarding = {0};
    if (may_be_young) {
        forwarding = forwarding_for(hotspot, heap, Z_YOUNG, offset);
    }
    if (forwarding.entry_count == 0 && (flipped & 2) != 0) {
        forwarding = forwarding_for(hotspot, heap, Z_OLD, offset);
    }
    return forward(hotspot, heap, forwarding, offset);
}

/* On x86 the address begins just above the remap bit that is set, so that one shift both tests the
 * colour and removes it. A plain address, which is too small to be coloured, passes through. */
static uint64_t heal_generational(const struct hotspot *hotspot, uint64_t reference) {
    const struct z_heap *heap = hotspot->heal_state;
    if (reference >> Z_COLOUR_BITS == 0) {
        return 0;
    }
    if (reference / 2 < heap->base || remap_number(reference) < 0) {
        return reference;
    }
    const int32_t shift = hotspot->process->processor->architecture == ARCHITECTURE_X86_64
                              ? REMAP_SHIFT + 1 + remap_number(reference)
                              : Z_COLOUR_BITS;
    return z_remap(hotspot, reference >> shift, reference);
}

/* Names are written here with Z; the classic collector of JDK 21 has them with X. */
static const struct layout_row rows[] = {
    REQUIRED_FIELD(struct z_layout, globals, "ZGlobalsForVMStructs::_instance_p"),
    REQUIRED_FIELD(struct z_layout, heap, "ZCollectedHeap::_heap"),
    REQUIRED_FIELD(struct z_layout, allocator, "ZHeap::_page_allocator"),
    REQUIRED_FIELD(struct z_layout, page_table, "ZHeap::_page_table|ZHeap::_pagetable"),
    REQUIRED_FIELD(struct z_layout, page_map,
                   "ZGranuleMapForPageTable::_map|ZAddressRangeMapForPageTable::_map"),
    REQUIRED_FIELD(struct z_layout, page_type, "ZPage::_type"),
    REQUIRED_FIELD(struct z_layout, page_range, "ZPage::_virtual"),
    OPTIONAL_FIELD(struct z_layout, page_top, "ZPage::_top"),
    OPTIONAL_FIELD(struct z_layout, forwarding_table, "ZHeap::_forwarding_table"),
    REQUIRED_FIELD(struct z_layout, forwarding_range, "ZForwarding::_virtual|ZPage::_forwarding"),
    OPTIONAL_FIELD(struct z_layout, forwarding_shift, "ZForwarding::_object_alignment_shift"),
    OPTIONAL_FIELD(struct z_layout, forwarding_length, "ZForwarding::_entries"),
    OPTIONAL_FIELD(struct z_layout, page_forwarding, "ZPage::_forwarding"),
    OPTIONAL_FIELD(struct z_layout, page_entries, "ZForwardingTable::_table"),
    OPTIONAL_FIELD(struct z_layout, page_entry_count, "ZForwardingTable::_size"),
    OPTIONAL_SIZE(struct z_layout, forwarding_size, "ZForwarding"),
};

static const char *respell(struct arena *arena, const char *names, char letter) {
    char *respelled = arena_string(arena, names);
    for (char *place = respelled; (place = strchr(place, 'Z')) != NULL; place++) {
        *place = letter;
    }
    return respelled;
}

/* Each member of ZGlobalsForVMStructs points at a global. */
static uint64_t read_global(const struct hotspot *hotspot, const struct z_heap *heap,
                            struct reader *reader, const char *name) {
    const uint64_t globals = reader_field(reader, 0, heap->layout.globals);
    return reader_word(reader, reader_named(reader, &hotspot->layout, globals, name));
}

static struct error *read_masks(struct hotspot *hotspot, struct z_heap *heap, struct arena *arena) {
    const bool has_both = layout_type(&hotspot->layout, "XHeap") != NULL;
    const char letter = has_both && hotspot_flag(hotspot, "ZGenerational", 0) == 0 ? 'X' : 'Z';
    for (size_t index = 0; index < COUNT_OF(rows); index++) {
        struct layout_row row = rows[index];
        row.names = respell(arena, row.names, letter);
        TRY(layout_bind(&hotspot->layout, &row, 1, &heap->layout));
    }
    const char *classic_good = respell(arena, "ZGlobalsForVMStructs::_ZAddressGoodMask", letter);
    const char *offset_mask = respell(arena, "ZGlobalsForVMStructs::_ZAddressOffsetMask", letter);
    const struct layout_constant *fixed = layout_constant(&hotspot->layout, "ZAddressOffsetMask");
    struct reader reader = hotspot_reader(hotspot);
    heap->generational = layout_field(&hotspot->layout, classic_good) == NULL;
    heap->good_mask = read_global(hotspot, heap, &reader,
                                  heap->generational ? "ZGlobalsForVMStructs::_ZPointerLoadGoodMask"
                                                     : classic_good);
    heap->offset_mask = fixed != NULL && fixed->value != 0
                            ? (uint64_t)fixed->value
                            : read_global(hotspot, heap, &reader, offset_mask);
    heap->base = (heap->offset_mask + 1) << (heap->generational ? 0 : CLASSIC_REMAPPED_SHIFT);
    TRY(reader.error);
    if (__builtin_popcountll(heap->base) != 1 || heap->base >> 32 == 0 || heap->base >> 48 != 0 ||
        (heap->generational && remap_number(heap->good_mask) < 0)) {
        return error_create(ERROR_DAMAGED, "its colours are impossible");
    }
    return NULL;
}

/* A map begins with its length, except in JDK 11. */
static struct z_granule_map read_map(const struct z_heap *heap, struct reader *reader,
                                     uint64_t address) {
    const uint64_t entries = reader_field(reader, address, heap->layout.page_map);
    const uint64_t count = heap->layout.page_map.offset != 0
                               ? reader_word(reader, address)
                               : (heap->offset_mask >> Z_GRANULE_SHIFT) + 1;
    struct z_granule_map map = {.count = smaller(count, UINT32_MAX)};
    /* The kernel leaves out a mapping that was never written: such a map really is empty. */
    const struct segment *segment = memory_segment(reader->memory, entries);
    if (segment == NULL || segment->state != SEGMENT_NOT_DUMPED) {
        map.entries = reader_view(reader, entries, map.count * sizeof(uint64_t));
    }
    return map;
}

/* The generations are not exported. Each lies in the ZHeap and has, one after the other: its
 * number, pointers to the heap's allocator and page table, and its forwarding table. */
static struct error *find_generations(const struct hotspot *hotspot, struct z_heap *heap,
                                      uint64_t z_heap) {
    const struct layout_type *type = layout_type(&hotspot->layout, "ZHeap");
    const uint64_t end = z_heap + (type != NULL ? smaller(type->size, 1 << 20) : 0);
    struct reader reader = hotspot_reader(hotspot);
    uint32_t found[2] = {0};
    for (uint64_t place = z_heap; place < end; place += sizeof(uint64_t)) {
        const uint64_t number = peek_word(hotspot, place) & 0xff;
        if (number <= Z_OLD &&
            peek_word(hotspot, place + 8) == z_heap + heap->layout.allocator.offset &&
            peek_word(hotspot, place + 16) == z_heap + heap->layout.page_table.offset) {
            heap->forwarding_maps[number] = read_map(heap, &reader, place + 24);
            found[number]++;
        }
    }
    TRY(reader.error);
    return found[Z_YOUNG] == 1 && found[Z_OLD] == 1 &&
                   heap->forwarding_maps[Z_YOUNG].count == heap->forwarding_maps[Z_OLD].count
               ? NULL
               : error_create(ERROR_UNSUPPORTED, "its forwarding tables were not found");
}

static struct error *read_tables(struct hotspot *hotspot, struct z_heap *heap) {
    const struct z_layout *layout = &heap->layout;
    struct reader reader = hotspot_reader(hotspot);
    const uint64_t z_heap = reader_named(&reader, &hotspot->layout, 0, "Universe::_collectedHeap") +
                            layout->heap.offset;
    heap->page_map = read_map(heap, &reader, z_heap + layout->page_table.offset);
    if (vm_field_exists(layout->forwarding_table)) {
        heap->forwarding_maps[Z_YOUNG] =
            read_map(heap, &reader, z_heap + layout->forwarding_table.offset);
    }
    TRY(reader.error);
    if (heap->generational) {
        TRY(find_generations(hotspot, heap, z_heap));
        return z_find_watermarks(hotspot, heap);
    }
    return vm_field_exists(layout->forwarding_table) || vm_field_exists(layout->page_forwarding)
               ? NULL
               : error_create(ERROR_UNSUPPORTED, "this VM does not describe its forwarding tables");
}

static struct error *read_heap(void *owner, void *product, struct notes *notes) {
    struct arena arena = {0};
    struct error *error = read_masks(owner, product, &arena);
    (void)notes;
    arena_free(&arena);
    return error_context(error != NULL ? error : read_tables(owner, product),
                         "ZGC's references cannot be followed");
}

struct error *z_prepare_references(struct hotspot *hotspot, struct notes *notes) {
    static const struct lazy_recipe recipe = {sizeof(struct z_heap), read_heap, NULL};
    const struct z_heap *heap = NULL;
    TRY(lazy_get(&hotspot->vm.lazies, &recipe, hotspot, notes, &heap));
    hotspot->heal_state = heap;
    hotspot->heal = heap->generational ? heal_generational : heal_classic;
    return NULL;
}
