#include "ddr/hotspot/frames/oop_maps.h"

#include "core/base/address_map.h"
#include "ddr/hotspot/metadata/unsigned5.h"

/* An entry is at most two numbers of five bytes. */
#define ENTRY_MOST_BYTES 10

/* A set is either one block of (pc, offset) pairs followed by the maps, or in older VMs a list of
 * pointers to maps that lie apart from their entries. */
struct oop_map_layout {
    struct vm_field set_count, map_count, pc_offset;
    struct vm_field pair_map, set_maps, map_entries;
    struct vm_field first_stack_half, register_names;
    int64_t set_bytes, pair_bytes, map_bytes;
    int64_t kind_mask, place_shift;
    int64_t kinds[4]; /* by enum oop_map_kind */
};

#define FIELD(member, names) REQUIRED_FIELD(struct oop_map_layout, member, names)
#define MAYBE(member, names) OPTIONAL_FIELD(struct oop_map_layout, member, names)
#define SIZE(member, names) OPTIONAL_SIZE(struct oop_map_layout, member, names)
#define CONSTANT(member, name)                                                                     \
    REQUIRED_CONSTANT(struct oop_map_layout, member, "OopMapValue::" name)

static const struct layout_row rows[] = {
    FIELD(set_count, "ImmutableOopMapSet::_count|OopMapSet::_om_count"),
    FIELD(map_count, "ImmutableOopMap::_count|OopMap::_omv_count"),
    FIELD(pc_offset, "ImmutableOopMapPair::_pc_offset|OopMap::_pc_offset"),
    MAYBE(pair_map, "ImmutableOopMapPair::_oopmap_offset"),
    MAYBE(set_maps, "OopMapSet::_om_data"),
    MAYBE(map_entries, "OopMap::_omv_data"),
    FIELD(first_stack_half, "VMRegImpl::stack0"),
    MAYBE(register_names, "VMRegImpl::regName[0]"),
    SIZE(set_bytes, "ImmutableOopMapSet"),
    SIZE(pair_bytes, "ImmutableOopMapPair"),
    SIZE(map_bytes, "ImmutableOopMap"),
    CONSTANT(kind_mask, "type_mask_in_place"),
    CONSTANT(place_shift, "register_shift"),
    CONSTANT(kinds[MAPPED_REFERENCE], "oop_value"),
    CONSTANT(kinds[MAPPED_NARROW_REFERENCE], "narrowoop_value"),
    CONSTANT(kinds[MAPPED_SAVED_REGISTER], "callee_saved_value"),
    CONSTANT(kinds[MAPPED_DERIVED_POINTER], "derived_oop_value"),
};

struct oop_map_cache {
    struct oop_map_layout layout;
    uint32_t first_stack_half;
    struct address_map maps; /* by pc */
    struct arena arena;
};

static struct error *build_cache(void *owner, void *product, struct notes *notes) {
    (void)notes;
    struct hotspot *hotspot = owner;
    struct oop_map_cache *cache = product;
    TRY(LAYOUT_BIND(&hotspot->layout, rows, &cache->layout));
    struct reader reader = hotspot_reader(hotspot);
    cache->first_stack_half = (uint32_t)reader_field(&reader, 0, cache->layout.first_stack_half);
    return reader.error;
}

static void release_cache(void *product) {
    struct oop_map_cache *cache = product;
    address_map_free(&cache->maps);
    arena_free(&cache->arena);
}

static const struct lazy_recipe cache_recipe = {sizeof(struct oop_map_cache), build_cache,
                                                release_cache};

/* The structure that holds the pc offset of the set's map with this index. */
static uint64_t set_item(const struct oop_map_layout *layout, struct reader *reader, uint64_t set,
                         uint64_t index) {
    if (vm_field_exists(layout->pair_map)) {
        return set + (uint64_t)layout->set_bytes + index * (uint64_t)layout->pair_bytes;
    }
    return reader_word(reader, reader_field(reader, set, layout->set_maps) + 8 * index);
}

/* The address of the map, or 0. */
static uint64_t find_map(const struct oop_map_layout *layout, struct reader *reader, uint64_t set,
                         uint64_t pc_offset) {
    const uint64_t count = (uint32_t)reader_field(reader, set, layout->set_count);
    uint64_t low = 0;
    for (uint64_t high = count; low < high && reader->error == NULL;) {
        const uint64_t middle = (low + high) / 2;
        const uint64_t item = set_item(layout, reader, set, middle);
        const uint64_t found = reader_field(reader, item, layout->pc_offset);
        if (found == pc_offset) {
            return vm_field_exists(layout->pair_map)
                       ? set_item(layout, reader, set, count) +
                             reader_field(reader, item, layout->pair_map)
                       : item;
        }
        low = found < pc_offset ? middle + 1 : low;
        high = found < pc_offset ? high : middle;
    }
    return 0;
}

/* False for an entry of a kind that says nothing about references. */
static bool decode_entry(const struct hotspot *hotspot, const struct oop_map_cache *cache,
                         struct cursor *cursor, struct oop_map_entry *entry) {
    const struct oop_map_layout *layout = &cache->layout;
    const uint32_t bits = cursor_unsigned5(cursor, hotspot);
    const uint32_t half = bits >> (layout->place_shift & 31);
    entry->place.in_register = half < cache->first_stack_half;
    entry->place.half = entry->place.in_register ? half : half - cache->first_stack_half;
    for (size_t kind = 0; kind < COUNT_OF(layout->kinds); kind++) {
        if ((bits & layout->kind_mask) == layout->kinds[kind]) {
            entry->kind = (enum oop_map_kind)kind;
            if (kind == MAPPED_SAVED_REGISTER || kind == MAPPED_DERIVED_POINTER) {
                entry->saved_half = cursor_unsigned5(cursor, hotspot);
            }
            return true;
        }
    }
    return false;
}

static const struct oop_map *decode_map(const struct hotspot *hotspot, struct oop_map_cache *cache,
                                        struct reader *reader, uint64_t address) {
    const struct oop_map_layout *layout = &cache->layout;
    const uint64_t count = reader_field(reader, address, layout->map_count);
    const uint64_t start = vm_field_exists(layout->pair_map)
                               ? address + (uint64_t)layout->map_bytes
                               : reader_field(reader, address, layout->map_entries);
    /* An entry is 16 bits wide in the VM, so no map has more than that can name. */
    struct cursor cursor = {.overrun = count > UINT16_MAX};
    struct oop_map *map = arena_allocate(&cache->arena, 1, sizeof(*map));
    if (count > 0 && !cursor.overrun) {
        cursor.size = memory_extent(hotspot->memory, start, count * ENTRY_MOST_BYTES);
        cursor.bytes = reader_view(reader, start, larger(cursor.size, 1));
    }
    if (cursor.bytes != NULL) {
        struct oop_map_entry *entries = arena_allocate(&cache->arena, count, sizeof(*entries));
        for (uint64_t index = 0; index < count; index++) {
            map->count += decode_entry(hotspot, cache, &cursor, &entries[map->count]);
        }
        map->entries = entries;
    }
    if (cursor.overrun) {
        reader_fail(reader, error_at(ERROR_DAMAGED, address, "it is too long"));
    }
    return map;
}

struct error *hotspot_oop_map(struct hotspot *hotspot, const struct code_blob *blob, uint64_t pc,
                              const struct oop_map **map) {
    struct oop_map_cache *cache;
    *map = NULL;
    TRY(blob->lacks_for_roots != NULL ? layout_lacks(blob->lacks_for_roots) : NULL);
    TRY(lazy_get(&hotspot->vm.lazies, &cache_recipe, hotspot, NULL, &cache));
    *map = address_map_get(&cache->maps, pc);
    if (*map != NULL || blob->oop_maps == 0) {
        return NULL;
    }
    struct reader reader = hotspot_reader(hotspot);
    const uint64_t address =
        find_map(&cache->layout, &reader, blob->oop_maps, pc - blob->code.start);
    const struct oop_map *decoded =
        address != 0 ? decode_map(hotspot, cache, &reader, address) : NULL;
    if (reader.error == NULL && decoded != NULL) {
        address_map_put(&cache->maps, pc, decoded);
        *map = decoded;
    }
    return error_context(reader.error, "the oop map for " ADDRESS_FORMAT, pc);
}

const char *hotspot_register_name(struct hotspot *hotspot, uint32_t half) {
    struct oop_map_cache *cache;
    if (!succeeded(lazy_get(&hotspot->vm.lazies, &cache_recipe, hotspot, NULL, &cache)) ||
        !vm_field_exists(cache->layout.register_names) || half >= cache->first_stack_half) {
        return "a register";
    }
    struct reader reader = hotspot_reader(hotspot);
    const uint64_t entry = cache->layout.register_names.offset + 8 * (uint64_t)half;
    const char *name = reader_string(&reader, reader_word(&reader, entry));
    return succeeded(reader.error) ? name : "a register";
}
