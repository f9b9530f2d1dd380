#include "ddr/j9core/frames/jit_code.h"

#include "ddr/model/describer.h"

enum {
    BUCKET_SHIFT = 9,
    DEEPEST_TREE = 64,
    MOST_IN_A_BUCKET = 1 << BUCKET_SHIFT,
    MOST_INLINED = 1 << 12,
};

#define UNLOADED_METHOD UINT64_MAX
#define HAS_INTERNAL_POINTERS UINT32_C(0x80000000)

struct metadata {
    struct jit_body body;
    uint64_t first_map, map_count, offset_bytes;
    uint64_t own_monitors;
    uint64_t calls, call_bytes, call_count; /* the table of inlined calls */
};

struct jit_cache {
    struct address_map metadata;
    struct address_map sites;
    struct arena arena;
};

static void release_cache(void *product) {
    struct jit_cache *cache = product;
    address_map_free(&cache->metadata);
    address_map_free(&cache->sites);
    arena_free(&cache->arena);
}

/* Each code cache has a J9JITHashTable, and those are the nodes of an AVL tree. */
static uint64_t find_table(const struct j9 *j9, struct reader *reader, uint64_t address) {
    const uint64_t config = j9_read(j9, reader, j9->java_vm, "J9JavaVM.jitConfig");
    const uint64_t tree =
        config != 0 ? j9_read(j9, reader, config, "J9JITConfig.translationArtifacts") : 0;
    uint64_t node = tree != 0 ? untagged(j9_read(j9, reader, tree, "J9AVLTree.rootNode")) : 0;
    for (uint32_t depth = 0; node != 0 && depth < DEEPEST_TREE; depth++) {
        const bool is_above = address >= j9_read(j9, reader, node, "J9JITHashTable.end");
        if (!is_above && address >= j9_read(j9, reader, node, "J9JITHashTable.start")) {
            return node;
        }
        /* Higher addresses are to the left. */
        const uint64_t link =
            node + j9_offset(j9, reader,
                             is_above ? "J9AVLTreeNode.leftChild" : "J9AVLTreeNode.rightChild");
        const uint64_t distance = untagged(reader_word(reader, link));
        node = distance != 0 ? link + distance : 0;
    }
    return 0;
}

bool j9_is_in_code_cache(const struct j9 *j9, uint64_t address) {
    struct reader reader = j9_reader(j9);
    const uint64_t table = find_table(j9, &reader, address);
    return succeeded(reader.error) && table != 0;
}

static bool covers(const struct j9 *j9, struct reader *reader, uint64_t metadata,
                   uint64_t address) {
    const struct address_range warm = {
        j9_read(j9, reader, metadata, "J9JITExceptionTable.startPC"),
        j9_read(j9, reader, metadata, "J9JITExceptionTable.endWarmPC")};
    const struct address_range cold = {
        j9_read(j9, reader, metadata, "J9JITExceptionTable.startColdPC"),
        j9_read(j9, reader, metadata, "J9JITExceptionTable.endPC")};
    return range_holds(warm, address) || (cold.start != 0 && range_holds(cold, address));
}

/* A bucket has one entry or points at several. The last has its lowest bit set. */
static uint64_t find_metadata(const struct j9 *j9, struct reader *reader, uint64_t address) {
    const uint64_t table = find_table(j9, reader, address);
    if (table == 0) {
        return 0;
    }
    const uint64_t bucket =
        j9_read(j9, reader, table, "J9JITHashTable.buckets") +
        ((address - j9_read(j9, reader, table, "J9JITHashTable.start")) >> BUCKET_SHIFT) *
            SLOT_BYTES;
    const uint64_t first = reader_word(reader, bucket);
    const uint64_t entries = (first & 1) != 0 ? bucket : first;
    uint64_t entry = 0;
    for (uint64_t index = 0; entries != 0 && (entry & 1) == 0 && index < MOST_IN_A_BUCKET;
         index++) {
        entry = reader_word(reader, entries + index * SLOT_BYTES);
        if (covers(j9, reader, untagged(entry), address)) {
            return untagged(entry);
        }
    }
    return 0;
}

static void read_atlas(const struct j9 *j9, struct reader *reader, uint64_t atlas,
                       struct metadata *metadata) {
    struct jit_body *body = &metadata->body;
    body->parameters = j9_read(j9, reader, atlas, "J9JITStackAtlas.parmBaseOffset");
    body->parameter_count = j9_read(j9, reader, atlas, "J9JITStackAtlas.numberOfParmSlots");
    body->locals = j9_read(j9, reader, atlas, "J9JITStackAtlas.localBaseOffset");
    body->map_bytes = (uint16_t)j9_read(j9, reader, atlas, "J9JITStackAtlas.numberOfMapBytes");
    body->stack_objects = j9_read(j9, reader, atlas, "J9JITStackAtlas.stackAllocMap");
    body->internal_pointers = j9_read(j9, reader, atlas, "J9JITStackAtlas.internalPointerMap");
    metadata->map_count = (uint16_t)j9_read(j9, reader, atlas, "J9JITStackAtlas.numberOfMaps");
    metadata->own_monitors = atlas + j9_size(j9, reader, "J9JITStackAtlas");
    metadata->first_map = metadata->own_monitors + body->map_bytes;
    metadata->call_bytes = j9_size(j9, reader, "TR_InlinedCallSite") + body->map_bytes;
    if (metadata->calls != 0 && metadata->call_bytes != 0) {
        metadata->call_count =
            smaller((atlas - metadata->calls) / metadata->call_bytes, MOST_INLINED);
    }
}

static void list_inlined_classes(struct j9 *j9, struct reader *reader, struct arena *arena,
                                 struct metadata *metadata) {
    struct class_list classes = {0};
    for (uint64_t index = 0; index < metadata->call_count && reader->error == NULL; index++) {
        const struct j9_method *method =
            j9_method_at(j9, j9_read(j9, reader, metadata->calls + index * metadata->call_bytes,
                                     "TR_InlinedCallSite._methodInfo"));
        if (method != NULL && !method->java.holder->permanent) {
            VECTOR_PUSH(&classes, method->java.holder);
        }
    }
    metadata->body.inlined_classes =
        arena_copy(arena, classes.items, classes.count * sizeof(void *));
    metadata->body.inlined_class_count = classes.count;
    VECTOR_FREE(&classes);
}

static struct error *read_metadata(struct j9 *j9, uint64_t address, struct arena *arena,
                                   struct metadata *metadata) {
    struct reader reader = j9_reader(j9);
    struct jit_body *body = &metadata->body;
    body->start = j9_read(j9, &reader, address, "J9JITExceptionTable.startPC");
    body->frame_bytes =
        (uint16_t)j9_read(j9, &reader, address, "J9JITExceptionTable.totalFrameSize") * SLOT_BYTES;
    body->argument_slots = (uint16_t)j9_read(j9, &reader, address, "J9JITExceptionTable.slots");
    const uint64_t pushes = j9_read(j9, &reader, address, "J9JITExceptionTable.prologuePushes");
    body->saved_registers =
        pushes != 0 ? j9_read(j9, &reader, address, "J9JITExceptionTable.registerSaveDescription")
                    : 0;
    body->save_area =
        -SLOT_BYTES *
        (pushes + j9_read(j9, &reader, address, "J9JITExceptionTable.scalarTempSlots") +
         j9_read(j9, &reader, address, "J9JITExceptionTable.objectTempSlots"));
    const uint64_t flags = j9_read(j9, &reader, address, "J9JITExceptionTable.flags");
    metadata->offset_bytes =
        j9_flagged(j9, &reader, flags, "JIT_METADATA_GC_MAP_32_BIT_OFFSETS") ? 4 : 2;
    metadata->calls = j9_read(j9, &reader, address, "J9JITExceptionTable.inlinedCalls");
    const uint64_t atlas = j9_read(j9, &reader, address, "J9JITExceptionTable.gcStackAtlas");
    if (atlas != 0 && !j9_flagged(j9, &reader, flags, "JIT_METADATA_IS_STUB")) {
        read_atlas(j9, &reader, atlas, metadata);
        list_inlined_classes(j9, &reader, arena, metadata);
    }
    const uint64_t method = j9_read(j9, &reader, address, "J9JITExceptionTable.ramMethod");
    TRY(reader.error);
    return j9_method(j9, method, &body->method);
}

static uint32_t bits_of(uint32_t info, struct bit_field field) {
    return (uint32_t)(info >> field.shift & ((UINT64_C(1) << field.width) - 1));
}

static int32_t signed_bits_of(uint32_t info, struct bit_field field) {
    const int64_t sign = INT64_C(1) << (field.width - 1);
    return (int32_t)((bits_of(info, field) ^ sign) - sign);
}

/* What follows the bytecode info in a whole map: a word about saved registers, the registers that
 * hold references, any pointers into arrays, the slots, and any monitors. Returns its end. */
static uint64_t read_map(struct reader *reader, const struct jit_body *body, uint64_t address,
                         struct jit_site *site) {
    site->registers = (uint32_t)reader_unsigned(reader, address + 4, 4);
    address += 8;
    if ((site->registers & HAS_INTERNAL_POINTERS) != 0 && body->internal_pointers != 0) {
        address += reader_unsigned(reader, address, 1) + 1;
    }
    site->slots = reader_view(reader, address, body->map_bytes);
    address += body->map_bytes;
    const bool has_monitors = body->map_bytes > 0 && map_has(site->slots, mapped_slots(body));
    site->monitors = has_monitors ? reader_view(reader, address, body->map_bytes) : NULL;
    return address + (has_monitors ? body->map_bytes : 0);
}

/* Maps are in the order of the code, and each holds until the next. A short one has only bytecode
 * info, and shares the rest with the one before. False if none holds at `address`. */
static bool find_map(const struct frame_layout *layout, struct reader *reader,
                     const struct metadata *metadata, uint64_t address, struct jit_site *site,
                     uint32_t *info) {
    uint64_t next = metadata->first_map;
    uint64_t index = 0;
    for (; index < metadata->map_count && reader->error == NULL &&
           reader_unsigned(reader, next, metadata->offset_bytes) <= address - metadata->body.start;
         index++) {
        const uint64_t map = next;
        *info = (uint32_t)reader_unsigned(reader, map + metadata->offset_bytes, sizeof(*info));
        next += metadata->offset_bytes + sizeof(*info);
        if (bits_of(*info, layout->lacks_slots) == 0) {
            site->map = map;
            next = read_map(reader, &metadata->body, next, site);
        }
    }
    return index > 0;
}

struct scope_list VECTOR_OF(struct jit_scope);

/* Bytecode info names an inlined call and an index in the callee; the call has info of its own.
 * Returns that of the outermost method. */
static uint32_t list_inlined(struct j9 *j9, const struct frame_layout *layout,
                             struct reader *reader, const struct metadata *metadata, uint32_t info,
                             struct scope_list *scopes) {
    for (uint64_t depth = 0;
         signed_bits_of(info, layout->caller_index) >= 0 && reader->error == NULL; depth++) {
        const uint64_t number = bits_of(info, layout->caller_index);
        if (number >= metadata->call_count || depth >= metadata->call_count) {
            reader_fail(reader, error_at(ERROR_DAMAGED, metadata->calls,
                                         "the record of what %s inlines is damaged",
                                         metadata->body.method->java.full_name));
            break;
        }
        const uint64_t call = metadata->calls + number * metadata->call_bytes;
        const uint64_t method = j9_read(j9, reader, call, "TR_InlinedCallSite._methodInfo");
        struct jit_scope scope = {.bytecode_index = signed_bits_of(info, layout->bytecode_index)};
        info = (uint32_t)reader_unsigned(
            reader, call + j9_offset(j9, reader, "TR_InlinedCallSite._byteCodeInfo"), sizeof(info));
        if (bits_of(info, layout->has_monitors) != 0) {
            scope.monitors =
                reader_view(reader, call + metadata->call_bytes - metadata->body.map_bytes,
                            metadata->body.map_bytes);
        }
        if (method != UNLOADED_METHOD) {
            reader_fail(reader, j9_method(j9, method, &scope.method));
            VECTOR_PUSH(scopes, scope);
        }
    }
    return info;
}

static struct error *read_site(struct j9 *j9, const struct metadata *metadata, uint64_t address,
                               struct arena *arena, struct jit_site *site) {
    const struct frame_layout *layout = NULL;
    TRY(j9_frame_layout(j9, &layout));
    struct reader reader = j9_reader(j9);
    struct scope_list scopes = {0};
    struct jit_scope own = {.method = metadata->body.method, .bytecode_index = -1};
    uint32_t info = 0;
    site->body = &metadata->body;
    if (find_map(layout, &reader, metadata, address, site, &info)) {
        info = list_inlined(j9, layout, &reader, metadata, info, &scopes);
        own.bytecode_index = signed_bits_of(info, layout->bytecode_index);
        own.monitors = reader_view(&reader, metadata->own_monitors, metadata->body.map_bytes);
    }
    VECTOR_PUSH(&scopes, own);
    site->scopes = arena_copy(arena, scopes.items, scopes.count * sizeof(own));
    site->scope_count = scopes.count;
    VECTOR_FREE(&scopes);
    return reader.error;
}

struct error *j9_jit_site(struct j9 *j9, uint64_t address, const struct jit_site **site) {
    static const struct lazy_recipe recipe = {sizeof(struct jit_cache), NULL, release_cache};
    struct jit_cache *cache = lazy_infallible(&j9->vm.lazies, &recipe, j9);
    *site = address_map_get(&cache->sites, address);
    struct reader reader = j9_reader(j9);
    const uint64_t found = *site == NULL ? find_metadata(j9, &reader, address) : 0;
    if (found == 0 || reader.error != NULL) {
        return reader.error;
    }
    const struct metadata *metadata = address_map_get(&cache->metadata, found);
    if (metadata == NULL) {
        struct metadata read = {0};
        TRY(read_metadata(j9, found, &cache->arena, &read));
        metadata = arena_copy(&cache->arena, &read, sizeof(read));
        address_map_put(&cache->metadata, found, metadata);
    }
    struct jit_site read = {0};
    TRY(read_site(j9, metadata, address, &cache->arena, &read));
    *site = arena_copy(&cache->arena, &read, sizeof(read));
    address_map_put(&cache->sites, address, *site);
    return NULL;
}

bool j9_locate_code(struct vm *vm, uint64_t address, struct generated_code *code) {
    const struct jit_site *site = NULL;
    if (!succeeded(j9_jit_site(j9_of(vm), address, &site)) || site == NULL) {
        return false;
    }
    const struct jit_scope *scope = &site->scopes[0];
    *code = (struct generated_code){
        .name = site->body->method->java.full_name,
        .start = site->body->start,
        .method = scope->method->java.full_name,
        .line = j9_method_line_at(scope->method, scope->bytecode_index),
    };
    return true;
}

static bool describe_compiled_code(const struct describing *describing, uint64_t word,
                                   struct description *description) {
    struct generated_code code;
    if (j9_of(describing->vm) == NULL || !j9_locate_code(describing->vm, word, &code)) {
        return false;
    }
    *description = (struct description){.kind = DESCRIBES_CODE,
                                        .base = code.start,
                                        .offset = word - code.start,
                                        .opener = "!disasm",
                                        .opened = word};
    text_format(&description->text, "compiled %s+0x%" PRIx64, code.name, description->offset);
    if (code.line >= 0) {
        text_format(&description->text, ", near line %" PRId32 "%s%s", code.line,
                    code.method != code.name ? " of inlined " : "",
                    code.method != code.name ? code.method : "");
    }
    return true;
}

DESCRIBER(RANK_GENERATED_CODE, describe_compiled_code);
