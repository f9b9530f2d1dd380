/* Finding and reading the blobs of the code cache. */
#include "ddr/hotspot/frames/code.h"

#include "core/base/address_map.h"
#include "core/base/limits.h"
#include "ddr/hotspot/threads/at_hand.h"

enum {
    FREE_SEGMENT = 0xff,
    NORMAL_ENTRY_INDEX = -1, /* the entry bytecode index of what is not an on-stack replacement */
};

struct code_layout {
    struct vm_field heap, heaps, list_length, list_data;
    struct vm_field heap_memory, heap_map, heap_shift, space_low, space_high, space_limit;
    struct vm_field block_segments, block_used;
    struct vm_field name, size, frame_words, frame_complete, oop_maps, passes_arguments;
    struct vm_field code_begin, code_end, data;
    struct vm_field method, tier, entry_index, state, verified_entry, stubs;
    struct vm_field deopt_handler, deopt_handle_handler, original_pc;
    struct vm_field oops, metadata, scopes, pc_records, dependencies;
    struct vm_field immutable, immutable_bytes, mutable_data, mutable_bytes, relocation_bytes;
    int64_t block_bytes;
};

#define FIELD(member, names) REQUIRED_FIELD(struct code_layout, member, names)
#define MAYBE(member, names) OPTIONAL_FIELD(struct code_layout, member, names)

static const struct layout_row rows[] = {
    MAYBE(heap, "CodeCache::_heap"),
    MAYBE(heaps, "CodeCache::_heaps"),
    FIELD(list_length, "GrowableArrayBase::_len|GenericGrowableArray::_len"),
    FIELD(list_data, "GrowableArray<int>::_data"),
    FIELD(heap_memory, "CodeHeap::_memory"),
    FIELD(heap_map, "CodeHeap::_segmap"),
    FIELD(heap_shift, "CodeHeap::_log2_segment_size"),
    FIELD(space_low, "VirtualSpace::_low"),
    FIELD(space_high, "VirtualSpace::_high"),
    FIELD(space_limit, "VirtualSpace::_high_boundary"),
    FIELD(block_segments, "HeapBlock::Header::_length"),
    FIELD(block_used, "HeapBlock::Header::_used"),
    REQUIRED_SIZE(struct code_layout, block_bytes, "HeapBlock"),
    FIELD(name, "CodeBlob::_name"),
    FIELD(size, "CodeBlob::_size"),
    FIELD(frame_words, "CodeBlob::_frame_size"),
    FIELD(frame_complete, "CodeBlob::_frame_complete_offset"),
    MAYBE(oop_maps, "CodeBlob::_oop_maps"),
    MAYBE(passes_arguments,
          "CodeBlob::_caller_must_gc_arguments|RuntimeStub::_caller_must_gc_arguments"),
    FIELD(code_begin, "CodeBlob::_code_begin|CodeBlob::_code_offset"),
    FIELD(code_end, "CodeBlob::_code_end|CodeBlob::_data_offset"),
    FIELD(data, "CodeBlob::_data_offset"),
    FIELD(method, "nmethod::_method|CompiledMethod::_method"),
    MAYBE(tier, "nmethod::_comp_level"),
    FIELD(entry_index, "nmethod::_entry_bci"),
    MAYBE(state, "nmethod::_state"),
    FIELD(verified_entry, "nmethod::_verified_entry_point|nmethod::_verified_entry_offset"),
    FIELD(stubs, "nmethod::_stub_offset"),
    MAYBE(deopt_handler, "CompiledMethod::_deopt_handler_begin|nmethod::_deopt_handler_offset|"
                         "nmethod::_deopt_handler_entry_offset|nmethod::_deoptimize_offset"),
    MAYBE(deopt_handle_handler, "CompiledMethod::_deopt_mh_handler_begin|"
                                "nmethod::_deopt_mh_handler_offset|nmethod::_deoptimize_mh_offset"),
    MAYBE(original_pc, "nmethod::_orig_pc_offset"),
    MAYBE(oops, "nmethod::_oops_offset"),
    MAYBE(metadata, "nmethod::_metadata_offset"),
    FIELD(scopes, "CompiledMethod::_scopes_data_begin|nmethod::_scopes_data_offset"),
    FIELD(pc_records, "nmethod::_scopes_pcs_offset"),
    MAYBE(dependencies, "nmethod::_dependencies_offset"),
    MAYBE(immutable, "nmethod::_immutable_data"),
    MAYBE(immutable_bytes, "nmethod::_immutable_data_size"),
    MAYBE(mutable_data, "CodeBlob::_mutable_data"),
    MAYBE(mutable_bytes, "CodeBlob::_mutable_data_size"),
    MAYBE(relocation_bytes, "CodeBlob::_relocation_size"),
};

/* A code heap is cut into segments. Its map has a byte for each, which says how far to step back
 * towards the first segment of the same block. */
struct code_heap {
    uint64_t address;
    struct address_range committed;
    uint64_t map_address;
    const uint8_t *map; /* null if it is missing, and the code too */
    uint32_t segment_shift;
};

struct code_cache {
    struct code_layout layout;
    struct code_heap heaps[LIMIT_CODE_HEAPS];
    struct address_range reserved[LIMIT_CODE_HEAPS];
    size_t heap_count;
    struct address_map blobs;
    struct arena arena;
};

static uint64_t segments_in(const struct code_heap *heap) {
    return (heap->committed.end - heap->committed.start) >> heap->segment_shift;
}

/* The map is small, so it lies high up and a cut takes it early. The blocks' lengths say as much.
 */
static const uint8_t *rebuild_map(struct code_cache *cache, const struct memory *memory,
                                  const struct code_heap *heap) {
    const uint64_t count = segments_in(heap);
    if (memory_view(memory, heap->committed.start, count << heap->segment_shift) == NULL) {
        return NULL;
    }
    uint8_t *map = memset(arena_allocate(&cache->arena, count, 1), FREE_SEGMENT, count);
    struct reader reader = {.memory = memory};
    for (uint64_t segment = 0, length = 1; segment < count && length != 0; segment += length) {
        length = reader_field(&reader, heap->committed.start + (segment << heap->segment_shift),
                              cache->layout.block_segments);
        length = smaller(length, count - segment);
        for (uint64_t step = 0; step < length; step++) {
            map[segment + step] = (uint8_t)smaller(step, FREE_SEGMENT - 1);
        }
    }
    return succeeded(reader.error) ? map : NULL;
}

static void add_heap(struct code_cache *cache, struct reader *reader, uint64_t address) {
    const struct code_layout *layout = &cache->layout;
    const uint64_t space = address + layout->heap_memory.offset;
    struct code_heap *heap = &cache->heaps[cache->heap_count];
    heap->address = address;
    heap->committed.start = reader_field(reader, space, layout->space_low);
    heap->committed.end = reader_field(reader, space, layout->space_high);
    heap->map_address = reader_field(reader, address + layout->heap_map.offset, layout->space_low);
    heap->segment_shift = (uint32_t)reader_field(reader, address, layout->heap_shift);
    cache->reserved[cache->heap_count++] = (struct address_range){
        heap->committed.start, reader_field(reader, space, layout->space_limit)};
    if (heap->segment_shift < 4 || heap->segment_shift > 16 ||
        heap->committed.end - heap->committed.start > UINT32_MAX) {
        reader_fail(reader, error_at(ERROR_DAMAGED, address, "a code heap has an impossible size"));
        return;
    }
    heap->map = memory_view(reader->memory, heap->map_address, segments_in(heap));
    heap->map = heap->map != NULL ? heap->map : rebuild_map(cache, reader->memory, heap);
}

static struct error *build_cache(void *owner, void *product, struct notes *notes) {
    (void)notes;
    struct hotspot *hotspot = owner;
    struct code_cache *cache = product;
    const struct code_layout *layout = &cache->layout;
    TRY(LAYOUT_BIND(&hotspot->layout, rows, &cache->layout));
    struct reader reader = hotspot_reader(hotspot);
    if (vm_field_exists(layout->heap)) {
        add_heap(cache, &reader, reader_field(&reader, 0, layout->heap));
    } else {
        const uint64_t list = reader_field(&reader, 0, layout->heaps);
        const uint64_t count = reader_field(&reader, list, layout->list_length);
        const uint64_t items = reader_field(&reader, list, layout->list_data);
        for (uint64_t index = 0; index < smaller(count, LIMIT_CODE_HEAPS); index++) {
            add_heap(cache, &reader, reader_word(&reader, items + 8 * index));
        }
    }
    return error_context(reader.error, "the code cache");
}

static void release_cache(void *product) {
    struct code_cache *cache = product;
    address_map_free(&cache->blobs);
    arena_free(&cache->arena);
}

static struct error *get_cache(struct hotspot *hotspot, struct code_cache **cache) {
    static const struct lazy_recipe recipe = {sizeof(struct code_cache), build_cache,
                                              release_cache};
    return lazy_get(&hotspot->vm.lazies, &recipe, hotspot, NULL, cache);
}

/* Releases keep the same place as a pointer, or as an offset from `origin`. */
static uint64_t read_place(struct reader *reader, uint64_t blob, struct vm_field field,
                           uint64_t origin) {
    const uint64_t value = reader_field(reader, blob, field);
    return field.width == 8 ? value : origin + value;
}

/* The sections of an nmethod, where they follow one another in the blob. */
static void read_inner_sections(const struct code_layout *layout, struct reader *reader,
                                struct code_blob *blob) {
    const uint64_t base = blob->address;
    blob->oops.start = read_place(reader, base, layout->oops, base);
    blob->oops.end = blob->metadata.start = read_place(reader, base, layout->metadata, base);
    blob->metadata.end = blob->scopes.start = read_place(reader, base, layout->scopes, base);
    blob->scopes.end = blob->pc_records.start = read_place(reader, base, layout->pc_records, base);
    blob->pc_records.end = read_place(reader, base, layout->dependencies, base);
}

/* The same, where what is not code has moved to the C heap. */
static void read_outer_sections(const struct code_layout *layout, struct reader *reader,
                                struct code_blob *blob) {
    const uint64_t base = blob->address;
    const uint64_t fixed = reader_field(reader, base, layout->immutable);
    blob->pc_records.start = read_place(reader, base, layout->pc_records, fixed);
    blob->pc_records.end = blob->scopes.start = read_place(reader, base, layout->scopes, fixed);
    blob->scopes.end = read_place(reader, base, layout->immutable_bytes, fixed);
    blob->oops.start = read_place(reader, base, layout->data, base);
    blob->oops.end = read_place(reader, base, layout->size, base);
    if (!vm_field_exists(layout->mutable_data)) {
        blob->metadata.start = read_place(reader, base, layout->metadata, blob->oops.start);
        blob->metadata.end = blob->oops.end;
        blob->oops.end = blob->metadata.start;
        return;
    }
    const uint64_t changing = reader_field(reader, base, layout->mutable_data);
    blob->metadata.start = read_place(reader, base, layout->relocation_bytes, changing);
    blob->metadata.end = read_place(reader, base, layout->mutable_bytes, changing);
}

static void read_nmethod(struct hotspot *hotspot, const struct code_layout *layout,
                         struct reader *reader, struct code_blob *blob) {
    const uint64_t base = blob->address;
    blob->method = hotspot_method_at(hotspot, reader_field(reader, base, layout->method));
    blob->tier = vm_field_exists(layout->tier)
                     ? (uint32_t)reader_unsigned(reader, base + layout->tier.offset, 1)
                     : 0;
    blob->is_osr = (int32_t)reader_field(reader, base, layout->entry_index) != NORMAL_ENTRY_INDEX;
    blob->in_use = reader_unsigned(reader, base + layout->state.offset, 1) == 0;
    blob->verified_entry = read_place(reader, base, layout->verified_entry, blob->code.start);
    blob->stubs = read_place(reader, base, layout->stubs, base);
    blob->lacks_for_deopt = FIRST_MISSING_FIELD(layout->deopt_handler, layout->original_pc);
    if (blob->kind == BLOB_COMPILED && blob->lacks_for_deopt == NULL) {
        blob->original_pc_offset = (uint32_t)reader_field(reader, base, layout->original_pc);
        blob->deopt_handlers[0] = read_place(reader, base, layout->deopt_handler, base);
        if (vm_field_exists(layout->deopt_handle_handler)) {
            blob->deopt_handlers[1] = read_place(reader, base, layout->deopt_handle_handler, base);
        }
    }
    if (vm_field_exists(layout->immutable)) {
        read_outer_sections(layout, reader, blob);
    } else {
        read_inner_sections(layout, reader, blob);
    }
}

static enum blob_kind kind_of_name(const char *name) {
    return strcmp(name, "nmethod") == 0          ? BLOB_COMPILED
           : strcmp(name, "native nmethod") == 0 ? BLOB_NATIVE_WRAPPER
           : strcmp(name, "Interpreter") == 0    ? BLOB_INTERPRETER
                                                 : BLOB_STUB;
}

static struct error *read_blob(struct hotspot *hotspot, const struct code_layout *layout,
                               struct code_blob *blob) {
    struct reader reader = hotspot_reader(hotspot);
    const uint64_t base = blob->address;
    const uint64_t end = read_place(&reader, base, layout->size, base);
    const int64_t frame_words = (int64_t)reader_field(&reader, base, layout->frame_words);
    const int64_t complete = (int64_t)reader_field(&reader, base, layout->frame_complete);
    blob->name = reader_string(&reader, reader_field(&reader, base, layout->name));
    blob->kind = kind_of_name(blob->name);
    blob->code.start = read_place(&reader, base, layout->code_begin, base);
    blob->code.end = read_place(&reader, base, layout->code_end, base);
    blob->frame_bytes = frame_words > 0 ? 8 * (uint64_t)frame_words : 0;
    blob->frame_complete = complete >= 0 ? blob->code.start + (uint64_t)complete : 0;
    blob->lacks_for_roots =
        FIRST_MISSING_FIELD(layout->oop_maps, layout->passes_arguments, layout->state);
    blob->oop_maps =
        blob->lacks_for_roots == NULL ? reader_field(&reader, base, layout->oop_maps) : 0;
    if (blob->kind == BLOB_COMPILED || blob->kind == BLOB_NATIVE_WRAPPER) {
        read_nmethod(hotspot, layout, &reader, blob);
    } else if (blob->frame_bytes != 0 && blob->lacks_for_roots == NULL) {
        blob->caller_passes_arguments = reader_field(&reader, base, layout->passes_arguments) == 1;
    }
    if (blob->code.start < base || blob->code.end < blob->code.start || end < blob->code.end) {
        reader_fail(&reader, error_at(ERROR_DAMAGED, base, "its code lies outside it"));
    }
    return error_context(reader.error, "the code blob at " ADDRESS_FORMAT, base);
}

/* Leaves `*blob` null if the block is free. */
static struct error *blob_in_block(struct hotspot *hotspot, struct code_cache *cache,
                                   uint64_t block, const struct code_blob **blob) {
    *blob = address_map_get(&cache->blobs, block);
    if (*blob != NULL) {
        return NULL;
    }
    struct reader reader = hotspot_reader(hotspot);
    if (reader_field(&reader, block, cache->layout.block_used) == 0) {
        return reader.error;
    }
    struct code_blob read = {.address = block + (uint64_t)cache->layout.block_bytes};
    read.block = block;
    read.segments = reader_field(&reader, block, cache->layout.block_segments);
    TRY(reader.error);
    TRY(read_blob(hotspot, &cache->layout, &read));
    struct code_blob *kept = arena_copy(&cache->arena, &read, sizeof(read));
    address_map_put(&cache->blobs, block, kept);
    *blob = kept;
    return NULL;
}

static struct error *explain_map(const struct hotspot *hotspot, const struct code_heap *heap) {
    return error_context(memory_explain(hotspot->memory, heap->map_address, segments_in(heap)),
                         "the code cache's map");
}

static struct error *blob_in_heap(struct hotspot *hotspot, struct code_cache *cache,
                                  const struct code_heap *heap, uint64_t address,
                                  const struct code_blob **blob) {
    uint64_t segment = (address - heap->committed.start) >> heap->segment_shift;
    const uint8_t *map = heap->map;
    if (map == NULL || segment >= segments_in(heap)) {
        return map == NULL ? explain_map(hotspot, heap) : NULL;
    }
    for (; map[segment] != 0; segment -= map[segment]) {
        if (map[segment] == FREE_SEGMENT || map[segment] > segment) {
            return NULL;
        }
    }
    const uint64_t block = heap->committed.start + (segment << heap->segment_shift);
    return blob_in_block(hotspot, cache, block, blob);
}

struct error *hotspot_find_blob(struct hotspot *hotspot, uint64_t address,
                                const struct code_blob **blob) {
    struct code_cache *cache;
    *blob = NULL;
    TRY(get_cache(hotspot, &cache));
    for (size_t index = 0; index < cache->heap_count; index++) {
        if (range_holds(cache->heaps[index].committed, address)) {
            return blob_in_heap(hotspot, cache, &cache->heaps[index], address, blob);
        }
    }
    return NULL;
}

const struct code_blob *hotspot_blob_at(struct hotspot *hotspot, uint64_t address) {
    const struct code_blob *blob;
    return succeeded(hotspot_find_blob(hotspot, address, &blob)) ? blob : NULL;
}

struct blob_search {
    struct hotspot *hotspot;
    struct code_cache *cache;
    blob_visitor *visit;
    void *context;
    struct notes *notes;
    struct address_list at_hand; /* the words of the threads that were running the VM's code */
};

static void gather_words_at_hand(struct blob_search *search) {
    const struct thread_list *threads = NULL;
    if (!succeeded(hotspot_platform_threads(&search->hotspot->vm, NULL, &threads))) {
        return;
    }
    for (size_t index = 0; index < threads->count; index++) {
        const struct hotspot_thread *thread = hotspot_thread_of(threads->items[index]);
        if (thread->activity == ACTIVITY_VM) {
            hotspot_words_at_hand(search->hotspot, thread, &search->at_hand);
        }
    }
}

/* A block is taken before its blob is built in it, and holds stale bytes until then. */
static bool may_be_unfinished(const struct blob_search *search, uint64_t block) {
    const uint64_t blob = block + (uint64_t)search->cache->layout.block_bytes;
    for (size_t index = 0; index < search->at_hand.count; index++) {
        if (search->at_hand.items[index] == block || search->at_hand.items[index] == blob) {
            return true;
        }
    }
    return false;
}

static void warn_of_unfinished(const struct blob_search *search) {
    notes_warn(search->notes, "code that a thread was still installing is not counted");
}

static struct error *visit_block(const struct blob_search *search, uint64_t block) {
    const struct code_blob *blob;
    struct error *error = blob_in_block(search->hotspot, search->cache, block, &blob);
    const bool unfinished = may_be_unfinished(search, block);
    if (error != NULL && unfinished) {
        error_free(error);
        warn_of_unfinished(search);
        return NULL;
    }
    if (blob == NULL) {
        return notes_absorb(search->notes, error, "the code cache");
    }
    struct code_blob visited = *blob;
    visited.may_be_unfinished = unfinished;
    return search->visit(search->context, &visited);
}

/* A block is in the map before it has a header. */
static uint64_t length_by_map(const struct code_heap *heap, uint64_t first) {
    uint64_t next = first + 1;
    while (next < segments_in(heap) && heap->map[next] != 0 && heap->map[next] != FREE_SEGMENT) {
        next++;
    }
    return next - first;
}

static struct error *each_blob_in_heap(const struct blob_search *search,
                                       const struct code_heap *heap) {
    struct reader reader = hotspot_reader(search->hotspot);
    const uint64_t count = heap->map != NULL ? segments_in(heap) : 0;
    uint64_t segment = 0;
    reader_fail(&reader, heap->map == NULL ? explain_map(search->hotspot, heap) : NULL);
    /* Free blocks are marked in the map too; only what lies past the last block is not. */
    while (segment < count && heap->map[segment] != FREE_SEGMENT) {
        const uint64_t block = heap->committed.start + (segment << heap->segment_shift);
        const uint64_t length = reader_field(&reader, block, search->cache->layout.block_segments);
        if (length != 0 && length <= count - segment) {
            TRY(visit_block(search, block));
            segment += length;
        } else if (reader.error == NULL && may_be_unfinished(search, block)) {
            warn_of_unfinished(search);
            segment += length_by_map(heap, segment);
        } else {
            reader_fail(&reader, error_at(ERROR_DAMAGED, block,
                                          "the block at " ADDRESS_FORMAT " has no size", block));
            break;
        }
    }
    return notes_absorb(search->notes, reader.error, "the code cache");
}

struct error *hotspot_each_blob(struct hotspot *hotspot, blob_visitor *visit, void *context,
                                struct notes *notes) {
    struct blob_search search = {hotspot, NULL, visit, context, notes, {0}};
    TRY(get_cache(hotspot, &search.cache));
    gather_words_at_hand(&search);
    struct error *error = NULL;
    for (size_t index = 0; index < search.cache->heap_count && error == NULL; index++) {
        error = each_blob_in_heap(&search, &search.cache->heaps[index]);
    }
    VECTOR_FREE(&search.at_hand);
    return error;
}

struct error *hotspot_code_heaps(struct hotspot *hotspot, const struct address_range **heaps,
                                 size_t *count) {
    struct code_cache *cache;
    TRY(get_cache(hotspot, &cache));
    *heaps = cache->reserved;
    *count = cache->heap_count;
    return NULL;
}

struct error *hotspot_code_heap(struct hotspot *hotspot, size_t index,
                                struct code_heap_extent *extent) {
    struct code_cache *cache;
    TRY(get_cache(hotspot, &cache));
    const struct code_heap *heap = &cache->heaps[index];
    const uint64_t reserved = cache->reserved[index].end - cache->reserved[index].start;
    *extent = (struct code_heap_extent){
        .address = heap->address,
        .committed = heap->committed,
        .map = {heap->map_address, heap->map_address + (reserved >> heap->segment_shift)},
        .segment_shift = heap->segment_shift};
    return NULL;
}
