/* An nmethod has a table of its objects, but on x86-64 those that only its instructions use are not
 * in it. They are listed in relocations, whose encoding changes between releases with nothing in
 * the VM's tables to show it. So we look at the few instructions that can have such an operand. */
#include "ddr/hotspot/roots/code.h"

#include "core/base/address_map.h"
#include "ddr/hotspot/frames/references.h"
#include "ddr/hotspot/gc/z_references.h"

enum {
    X86_REX_WIDE = 0x48,
    X86_COMPARE_EAX = 0x3d,
    X86_ARITHMETIC = 0x81, /* which one is in the middle bits of the next byte */
    X86_COMPARE = 7,
    X86_MOVE_TO_REGISTER = 0xb8, /* plus the register */
    X86_MOVE_TO_MEMORY = 0xc7,
    X86_LONGEST = 11,
};

struct constant_search {
    struct hotspot *hotspot;
    VECTOR(struct code_constant) found;
    struct address_map seen;
};

static void add(struct constant_search *search, struct code_constant constant) {
    if (address_map_get(&search->seen, constant.object) == NULL) {
        address_map_put(&search->seen, constant.object, search);
        VECTOR_PUSH(&search->found, constant);
    }
}

static struct error *add_listed(void *context, uint64_t object, uint64_t location) {
    add(context, (struct code_constant){object, location, false});
    return NULL;
}

static void add_if_object(struct constant_search *search, uint64_t address, uint64_t location) {
    struct java_object object;
    if (memory_view(search->hotspot->memory, address, 8) != NULL &&
        succeeded(vm_object_at(&search->hotspot->vm, address, &object))) {
        add(search, (struct code_constant){object.address, location, true});
    }
}

static struct error *add_listed_if_object(void *context, uint64_t object, uint64_t location) {
    add_if_object(context, object, location);
    return NULL;
}

/* How far into the instruction its 32-bit operand lies; 0 if it has none that could be an object.
 */
static size_t narrow_operand_offset(const uint8_t *code) {
    if ((code[0] & ~7) == X86_MOVE_TO_REGISTER || code[0] == X86_COMPARE_EAX) {
        return 1;
    }
    const uint32_t mode = code[1] >> 6;
    const uint32_t operation = code[1] >> 3 & 7;
    if ((code[0] != X86_MOVE_TO_MEMORY || operation != 0) &&
        (code[0] != X86_ARITHMETIC || operation != X86_COMPARE)) {
        return 0;
    }
    const bool indexed = mode != 3 && (code[1] & 7) == 4;
    const bool absolute = mode == 0 && (code[indexed ? 2 : 1] & 7) == 5;
    return (indexed ? 3U : 2U) + (mode == 2 || absolute ? 4U : mode == 1 ? 1U : 0U);
}

static struct error *add_operands(struct constant_search *search, const struct code_blob *blob) {
    const struct hotspot *hotspot = search->hotspot;
    struct reader reader = hotspot_reader(hotspot);
    const uint64_t size = blob->code.end - blob->code.start;
    const uint8_t *code = reader_view(&reader, blob->code.start, size);
    const uint64_t colour = hotspot_code_colour(hotspot, blob->verified_entry);
    for (uint64_t offset = 0; code != NULL && offset + X86_LONGEST <= size; offset++) {
        const uint8_t *instruction = code + offset;
        const uint64_t address = blob->code.start + offset;
        if ((instruction[0] & ~1) == X86_REX_WIDE &&
            (instruction[1] & ~7) == X86_MOVE_TO_REGISTER) {
            add_if_object(search,
                          hotspot_resolve_coloured(hotspot, load_u64(instruction + 2), colour),
                          address + 2);
        }
        const size_t operand =
            hotspot->format.reference_bytes == 4 ? narrow_operand_offset(instruction) : 0;
        if (operand != 0) {
            add_if_object(search, hotspot_decode(hotspot, load_u32(instruction + operand)),
                          address + operand);
        }
    }
    return reader.error;
}

struct constant_cache {
    struct address_map by_blob;
    struct arena arena;
};

static void release_cache(void *product) {
    struct constant_cache *cache = product;
    address_map_free(&cache->by_blob);
    arena_free(&cache->arena);
}

struct error *hotspot_code_constants(struct hotspot *hotspot, const struct code_blob *blob,
                                     const struct code_constants **constants) {
    static const struct lazy_recipe recipe = {sizeof(struct constant_cache), NULL, release_cache};
    struct constant_cache *cache = NULL;
    TRY(lazy_get(&hotspot->vm.lazies, &recipe, hotspot, NULL, &cache));
    *constants = address_map_get(&cache->by_blob, blob->address);
    if (*constants != NULL) {
        return NULL;
    }
    struct constant_search search = {.hotspot = hotspot};
    struct error *error = hotspot_each_code_reference(
        hotspot, blob, blob->may_be_unfinished ? add_listed_if_object : add_listed, &search);
    if (blob->may_be_unfinished) {
        error_free(error);
        error = NULL;
    }
    if (error == NULL && (blob->kind == BLOB_COMPILED || blob->kind == BLOB_NATIVE_WRAPPER) &&
        hotspot->process->processor->architecture == ARCHITECTURE_X86_64) {
        error = add_operands(&search, blob);
    }
    struct code_constants *found = arena_allocate(&cache->arena, 1, sizeof(*found));
    if (search.found.count > 0) {
        found->count = search.found.count;
        found->items =
            arena_copy(&cache->arena, search.found.items, found->count * sizeof(*found->items));
    }
    if (error == NULL) {
        address_map_put(&cache->by_blob, blob->address, found);
    }
    *constants = found;
    VECTOR_FREE(&search.found);
    address_map_free(&search.seen);
    return error;
}
