/* Metaspace, of which vmStructs says nothing. The structures are those of memory/metaspace/
 * (metachunk.hpp, metaspaceArena.hpp and virtualSpaceNode.hpp), or in JDK 8 memory/metaspace.cpp.
 *
 * In every release a ClassLoaderData points at its metaspace, that at two arenas (once called space
 * managers), and each of those at lists of chunks. Chunks are known by their shape, and the first
 * pointer by leading to a chunk that holds one of the loader's own classes. */
#include "core/base/progress.h"
#include "ddr/hotspot/metadata/classes.h"
#include "ddr/hotspot/native/native.h"

/* How many words of each structure are tried. */
enum {
    LOADER_WORDS = 24,
    METASPACE_WORDS = 4,
    ARENA_WORDS = 8,
    NODE_WORDS = 12,
};

enum {
    PROBED_CLASSES = 64,
    SMALLEST_CHUNK_BYTES = 1024,
    HIGHEST_CHUNK_LEVEL = 16,
    CHUNK_IN_USE = 1,
    PAGE_BYTES = 4096,
};

#define LARGEST_CHUNK_WORDS (UINT64_C(1) << 28)
#define LARGEST_NODE_BYTES (UINT64_C(1) << 36)

struct chunk {
    uint64_t start;
    uint64_t used_bytes;
    uint64_t committed_bytes;
    uint64_t node; /* the VirtualSpaceNode that it was cut from */
    uint64_t next;
};

struct chunk_list VECTOR_OF(struct chunk);

struct metaspace {
    struct loader_metaspace_list loaders;
    struct owned_range_list ranges;
};

/* Since JDK 16 the header lies in the C heap: base, used words, committed words, level and state,
 * node, previous, next. */
static bool read_buddy_chunk(const struct hotspot *hotspot, uint64_t address, struct chunk *chunk) {
    const uint64_t used = probe_word(hotspot, address, 1);
    const uint64_t committed = probe_word(hotspot, address, 2);
    const uint64_t level_and_state = probe_word(hotspot, address, 3);
    *chunk = (struct chunk){probe_word(hotspot, address, 0), 8 * used, 8 * committed,
                            probe_word(hotspot, address, 4), probe_word(hotspot, address, 6)};
    return (uint8_t)level_and_state <= HIGHEST_CHUNK_LEVEL &&
           (uint8_t)(level_and_state >> 8) == CHUNK_IN_USE && used <= committed &&
           committed <= LARGEST_CHUNK_WORDS && chunk->committed_bytes % SMALLEST_CHUNK_BYTES == 0 &&
           chunk->start % SMALLEST_CHUNK_BYTES == 0;
}

/* Before that it begins the chunk: words, next, previous, node, top. */
static bool read_inline_chunk(const struct hotspot *hotspot, uint64_t address,
                              struct chunk *chunk) {
    const uint64_t words = probe_word(hotspot, address, 0);
    *chunk = (struct chunk){address, probe_word(hotspot, address, 4) - address, 8 * words,
                            probe_word(hotspot, address, 3), probe_word(hotspot, address, 1)};
    return words <= LARGEST_CHUNK_WORDS && chunk->committed_bytes >= SMALLEST_CHUNK_BYTES &&
           chunk->used_bytes >= 5 * sizeof(words) && chunk->used_bytes <= chunk->committed_bytes;
}

/* A node holds a ReservedSpace, which begins with its base and its size. The same in words, where
 * a node has that too, is the smaller. Empty if the node does not hold `inside`, which may be 0. */
static struct address_range node_range(const struct hotspot *hotspot, uint64_t node,
                                       uint64_t inside) {
    struct address_range range = {0};
    for (uint64_t index = 1; index < NODE_WORDS; index++) {
        const uint64_t base = probe_word(hotspot, node, index);
        const uint64_t size = probe_word(hotspot, node, index + 1);
        if ((base | size) % PAGE_BYTES == 0 && size <= LARGEST_NODE_BYTES &&
            size > range.end - range.start && (range.start == 0 || base == range.start) &&
            (inside == 0 || inside - base < size) &&
            memory_segment(hotspot->memory, base) != NULL) {
            range = (struct address_range){base, base + size};
        }
    }
    return range;
}

struct chunk_search {
    const struct hotspot *hotspot;
    struct address_map seen; /* chunks, which also ends a list that is bent into a circle */
    struct chunk_list chunks;
    bool is_broken; /* a list led to something that is no chunk */
};

static bool read_chunk(const struct hotspot *hotspot, uint64_t address, struct chunk *chunk) {
    return address != 0 &&
           (read_buddy_chunk(hotspot, address, chunk) ||
            read_inline_chunk(hotspot, address, chunk)) &&
           chunk->start != 0 && node_range(hotspot, chunk->node, chunk->start).end != 0;
}

static void follow_list(struct chunk_search *search, uint64_t head) {
    struct chunk chunk;
    for (uint64_t address = head; address != 0 && address_map_get(&search->seen, address) == NULL;
         address = chunk.next) {
        if (!read_chunk(search->hotspot, address, &chunk)) {
            search->is_broken |= address != head;
            return;
        }
        address_map_put(&search->seen, address, search);
        VECTOR_PUSH(&search->chunks, chunk);
    }
}

/* Replaces the search's chunks with those of this metaspace. */
static void find_chunks(struct chunk_search *search, uint64_t metaspace) {
    search->chunks.count = 0;
    for (uint64_t outer = 0; metaspace != 0 && outer < METASPACE_WORDS; outer++) {
        const uint64_t arena = probe_word(search->hotspot, metaspace, outer);
        for (uint64_t inner = 0; arena != 0 && inner < ARENA_WORDS; inner++) {
            follow_list(search, probe_word(search->hotspot, arena, inner));
        }
    }
}

static void end_search(struct chunk_search *search) {
    address_map_free(&search->seen);
    VECTOR_FREE(&search->chunks);
}

static bool leads_to_class(const struct hotspot *hotspot, const struct hotspot_class *type,
                           uint64_t index) {
    struct chunk_search search = {.hotspot = hotspot};
    bool found = false;
    find_chunks(&search, probe_word(hotspot, type->loader_data, index));
    for (size_t number = 0; number < search.chunks.count; number++) {
        const struct chunk *chunk = &search.chunks.items[number];
        found |= type->java.address - chunk->start < chunk->used_bytes;
    }
    end_search(&search);
    return found;
}

static struct error *find_metaspace_word(const struct hotspot *hotspot, uint64_t *index) {
    const struct hotspot_classes *classes = hotspot->classes;
    size_t probed = 0;
    for (size_t number = 0; number < classes->list.count && probed < PROBED_CLASSES; number++) {
        const struct hotspot_class *type = &classes->all[number];
        if (type->java.dormant || process_mapping(hotspot->process, type->java.address) != NULL) {
            continue; /* it may lie in the class archive */
        }
        probed++;
        for (*index = 0; *index < LOADER_WORDS; ++*index) {
            if (leads_to_class(hotspot, type, *index)) {
                return NULL;
            }
        }
    }
    return error_create(ERROR_UNSUPPORTED, "the chunks of this VM's metaspace cannot be found");
}

/* A node's first word leads to the next of its list, which may have no chunk in use. */
static void add_nodes(const struct hotspot *hotspot, const struct chunk *chunk,
                      struct address_map *nodes, struct owned_range_list *ranges) {
    uint64_t inside = chunk->start;
    for (uint64_t node = chunk->node; node != 0 && address_map_get(nodes, node) == NULL;
         node = probe_word(hotspot, node, 0), inside = 0) {
        const struct address_range range = node_range(hotspot, node, inside);
        if (range.end == 0) {
            return;
        }
        address_map_put(nodes, node, nodes);
        VECTOR_PUSH(ranges, (struct owned_range){.range = range, .owner = OWNER_METASPACE});
    }
}

static struct error *read_metaspace(void *owner, void *product, struct notes *notes) {
    struct hotspot *hotspot = owner;
    struct metaspace *metaspace = product;
    const struct hotspot_classes *classes = NULL;
    uint64_t word = 0;
    TRY(hotspot_classes(hotspot, notes, &classes));
    TRY(find_metaspace_word(hotspot, &word));
    struct chunk_search search = {.hotspot = hotspot};
    struct address_map nodes = {0};
    for (size_t index = 0; index < classes->loaders.count; index++) {
        const struct hotspot_loader *loader = &classes->loaders.items[index];
        struct loader_metaspace total = {.loader = loader->object};
        find_chunks(&search, probe_word(hotspot, loader->address, word));
        for (size_t number = 0; number < search.chunks.count; number++) {
            const struct chunk *chunk = &search.chunks.items[number];
            total.used_bytes += chunk->used_bytes;
            total.committed_bytes += chunk->committed_bytes;
            add_nodes(hotspot, chunk, &nodes, &metaspace->ranges);
        }
        VECTOR_PUSH(&metaspace->loaders, total);
    }
    if (search.is_broken || hotspot->process->cut_off_bytes > 0) {
        notes_gap(notes, "some of metaspace's chunks may be damaged or cut off, and not counted");
    }
    merge_loader_metaspace(&metaspace->loaders);
    address_map_free(&nodes);
    end_search(&search);
    return progress_check();
}

static void release_metaspace(void *product) {
    struct metaspace *metaspace = product;
    VECTOR_FREE(&metaspace->loaders);
    VECTOR_FREE(&metaspace->ranges);
}

static struct error *get_metaspace(struct vm *vm, struct notes *notes,
                                   const struct metaspace **metaspace) {
    static const struct lazy_recipe recipe = {sizeof(struct metaspace), read_metaspace,
                                              release_metaspace};
    return lazy_get(&vm->lazies, &recipe, vm, notes, metaspace);
}

struct error *hotspot_metaspace_of_loaders(struct vm *vm, struct notes *notes,
                                           struct loader_metaspace_list *loaders) {
    const struct metaspace *metaspace = NULL;
    TRY(get_metaspace(vm, notes, &metaspace));
    for (size_t index = 0; index < metaspace->loaders.count; index++) {
        VECTOR_PUSH(loaders, metaspace->loaders.items[index]);
    }
    return NULL;
}

struct error *hotspot_add_metaspace_ranges(struct hotspot *hotspot, struct notes *notes,
                                           struct owned_range_list *ranges) {
    const struct metaspace *metaspace = NULL;
    TRY(get_metaspace(&hotspot->vm, notes, &metaspace));
    for (size_t index = 0; index < metaspace->ranges.count; index++) {
        VECTOR_PUSH(ranges, metaspace->ranges.items[index]);
    }
    return NULL;
}
