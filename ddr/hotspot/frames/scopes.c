#include "ddr/hotspot/frames/scopes.h"

#include "core/base/address_map.h"
#include "core/base/limits.h"
#include "core/native/disassemble.h"
#include "ddr/hotspot/gc/z_references.h"
#include "ddr/hotspot/metadata/unsigned5.h"

/* How each value begins. No table has these. */
enum value_tag {
    TAG_LOCATION,
    TAG_INT,
    TAG_REFERENCE,
    TAG_LONG,
    TAG_DOUBLE,
    TAG_OBJECT,
    TAG_OBJECT_ID,
    TAG_BOX,
    TAG_MARKER,
    TAG_MERGE,
};

#define INSTRUCTIONS_FOLLOWED 256

struct scope_layout {
    struct vm_field pc_offset, scope_offset, objects_offset;
    int64_t record_bytes;
    int64_t type_mask, register_mask, offset_shift;
    int64_t types[6]; /* by enum stored_type */
    int64_t int_in_long;
};

#define FIELD(member, names) REQUIRED_FIELD(struct scope_layout, member, names)
#define CONSTANT(member, name) REQUIRED_CONSTANT(struct scope_layout, member, "Location::" name)

static const struct layout_row rows[] = {
    FIELD(pc_offset, "PcDesc::_pc_offset"),
    FIELD(scope_offset, "PcDesc::_scope_decode_offset"),
    FIELD(objects_offset, "PcDesc::_obj_decode_offset"),
    REQUIRED_SIZE(struct scope_layout, record_bytes, "PcDesc"),
    CONSTANT(type_mask, "TYPE_MASK"),
    CONSTANT(register_mask, "WHERE_MASK"),
    CONSTANT(offset_shift, "OFFSET_SHIFT"),
    CONSTANT(types[STORED_32_BITS], "normal"),
    CONSTANT(types[STORED_LONG], "lng"),
    CONSTANT(types[STORED_DOUBLE], "dbl"),
    CONSTANT(types[STORED_FLOAT_AS_DOUBLE], "float_in_dbl"),
    CONSTANT(types[STORED_REFERENCE], "oop"),
    CONSTANT(types[STORED_NARROW_REFERENCE], "narrowoop"),
    CONSTANT(int_in_long, "int_in_long"),
};

struct scope_cache {
    struct scope_layout layout;
    struct address_map sites; /* by pc */
    struct address_map lists; /* by the address of their encoding, doubled, plus 1 for monitors */
    struct arena arena;
};

static struct error *build_cache(void *owner, void *product, struct notes *notes) {
    (void)notes;
    struct scope_layout *layout = &((struct scope_cache *)product)->layout;
    TRY(LAYOUT_BIND(&((struct hotspot *)owner)->layout, rows, layout));
    return layout->record_bytes > 0 ? NULL : error_create(ERROR_DAMAGED, "a PcDesc has no size");
}

static void release_cache(void *product) {
    struct scope_cache *cache = product;
    address_map_free(&cache->sites);
    address_map_free(&cache->lists);
    arena_free(&cache->arena);
}

static const struct lazy_recipe cache_recipe = {sizeof(struct scope_cache), build_cache,
                                                release_cache};

struct decoding {
    struct hotspot *hotspot;
    const struct scope_layout *layout;
    const struct code_blob *blob;
    struct reader reader;
    struct cursor cursor;
    VECTOR(struct scope_value) values;
};

static struct decoding begin_decoding(struct hotspot *hotspot, const struct scope_cache *cache,
                                      const struct code_blob *blob) {
    return (struct decoding){.hotspot = hotspot,
                             .layout = &cache->layout,
                             .blob = blob,
                             .reader = hotspot_reader(hotspot)};
}

static bool is_sound(const struct decoding *decoding) {
    return decoding->reader.error == NULL && !decoding->cursor.overrun;
}

static struct error *finish_decoding(struct decoding *decoding) {
    if (decoding->cursor.overrun) {
        reader_fail(&decoding->reader,
                    error_at(ERROR_DAMAGED, decoding->blob->scopes.start, "they make no sense"));
    }
    VECTOR_FREE(&decoding->values);
    return error_context(decoding->reader.error,
                         "the debug records of the compiled code at " ADDRESS_FORMAT,
                         decoding->blob->address);
}

static void seek(struct decoding *decoding, uint32_t offset) {
    const struct address_range scopes = decoding->blob->scopes;
    const uint64_t size = scopes.end - scopes.start;
    const uint8_t *bytes = reader_view(&decoding->reader, scopes.start, size);
    decoding->cursor = (struct cursor){bytes, size, offset, bytes == NULL || offset >= size};
}

static uint32_t next_number(struct decoding *decoding) {
    return cursor_unsigned5(&decoding->cursor, decoding->hotspot);
}

static uint32_t next_signed(struct decoding *decoding) {
    return (uint32_t)cursor_signed5(&decoding->cursor, decoding->hotspot);
}

/* Tables are counted from 1, and 0 stands for null. */
static uint64_t next_table_entry(struct decoding *decoding, struct address_range table) {
    const uint64_t index = next_number(decoding);
    if (index == 0 || !range_holds(table, table.start + 8 * (index - 1))) {
        decoding->cursor.overrun |= index != 0;
        return 0;
    }
    return reader_word(&decoding->reader, table.start + 8 * (index - 1));
}

/* The record at or after the pc; failing that, the last. Sentinels stand at both ends. */
static uint64_t find_record(struct decoding *decoding, uint64_t pc, bool *exact) {
    const struct scope_layout *layout = decoding->layout;
    const struct code_blob *blob = decoding->blob;
    const uint64_t size = (uint64_t)layout->record_bytes;
    const uint64_t count = (uint32_t)(blob->pc_records.end - blob->pc_records.start) / size;
    const int64_t wanted = (int64_t)(pc - blob->code.start);
    struct reader *reader = &decoding->reader;
    uint64_t low = 0;
    for (uint64_t high = count; low < high;) {
        const uint64_t middle = (low + high) / 2;
        const uint64_t record = blob->pc_records.start + middle * size;
        const bool before = (int64_t)reader_field(reader, record, layout->pc_offset) < wanted;
        low = before ? middle + 1 : low;
        high = before ? high : middle;
    }
    for (uint64_t back = 0; back <= smaller(low, 2); back++) {
        const uint64_t record = blob->pc_records.start + (low - back) * size;
        if (low - back < count && reader_field(reader, record, layout->scope_offset) != 0) {
            *exact = (int64_t)reader_field(reader, record, layout->pc_offset) == wanted;
            return record;
        }
    }
    return 0;
}

static bool always_jumps(const struct instruction *instruction) {
    return strcmp(instruction->mnemonic, "jmp") == 0 || strcmp(instruction->mnemonic, "b") == 0;
}

/* The records that the code can come to next. What merely lies next in memory may belong to another
 * branch, and would give the frames of inlined methods that were never called. */
struct paths {
    struct disassembler *disassembler;
    struct address_list starts;
    struct address_list records;
    uint32_t instructions;
    bool may_meet_none; /* one returns first, or could not be followed */
};

static void add_path(const struct code_blob *blob, struct paths *paths, uint64_t start) {
    for (size_t index = 0; index < paths->starts.count; index++) {
        if (paths->starts.items[index] == start) {
            return;
        }
    }
    if (range_holds(blob->code, start)) {
        VECTOR_PUSH(&paths->starts, start);
    } else {
        paths->may_meet_none = true;
    }
}

static void follow_path(struct decoding *decoding, struct paths *paths, uint64_t pc) {
    const struct code_blob *blob = decoding->blob;
    bool exact;
    /* A record stands at the end of its instruction. */
    const uint64_t record = find_record(decoding, pc + 1, &exact);
    const uint64_t recorded = record != 0
                                  ? blob->code.start + reader_field(&decoding->reader, record,
                                                                    decoding->layout->pc_offset)
                                  : 0;
    struct instruction instruction;
    for (; paths->instructions++ < INSTRUCTIONS_FOLLOWED &&
           disassemble_at(paths->disassembler, decoding->hotspot->memory, pc, &instruction) &&
           instruction.flow != FLOW_RETURN;
         pc += instruction.size) {
        if (instruction.flow == FLOW_JUMP) {
            add_path(blob, paths, instruction.target);
        }
        if (always_jumps(&instruction)) {
            return;
        }
        if (pc < recorded && recorded <= pc + instruction.size) {
            VECTOR_PUSH(&paths->records, record);
            return;
        }
    }
    paths->may_meet_none = true;
}

static void follow_paths(struct decoding *decoding, uint64_t pc, struct paths *paths) {
    if (!succeeded(disassembler_open(instruction_set_of(decoding->hotspot->process->processor),
                                     &paths->disassembler))) {
        paths->may_meet_none = true;
        return;
    }
    add_path(decoding->blob, paths, pc);
    for (size_t index = 0; index < paths->starts.count; index++) {
        follow_path(decoding, paths, paths->starts.items[index]);
    }
    disassembler_close(paths->disassembler);
}

/* Returns the offset of the caller's scope. */
static uint32_t decode_scope(struct decoding *decoding, uint32_t offset, struct scope *scope) {
    seek(decoding, offset);
    const uint32_t caller = next_number(decoding);
    const uint64_t method = next_table_entry(decoding, decoding->blob->metadata);
    /* Stored one higher. Minus one is the locking on the way into a synchronized method. */
    const uint32_t index = (uint16_t)next_number(decoding);
    scope->bytecode_index = index > 0 ? (int32_t)index - 1 : 0;
    scope->locals_offset = next_number(decoding);
    scope->operands_offset = next_number(decoding);
    scope->monitors_offset = next_number(decoding);
    if (is_sound(decoding)) {
        reader_fail(&decoding->reader,
                    hotspot_frame_method(decoding->hotspot, method, &scope->method));
    }
    if (is_sound(decoding)) {
        scope->line = method_line_at(scope->method, scope->bytecode_index);
    }
    return caller;
}

/* Fills `scopes`, innermost first, and returns how many there are. */
static uint32_t decode_scopes(struct decoding *decoding, uint64_t record,
                              struct scope scopes[LIMIT_INLINING_DEPTH]) {
    uint32_t count = 0;
    uint32_t offset = record != 0 ? (uint32_t)reader_field(&decoding->reader, record,
                                                           decoding->layout->scope_offset)
                                  : 0;
    while (offset != 0 && is_sound(decoding)) {
        offset = decode_scope(decoding, offset, &scopes[count++]);
        decoding->cursor.overrun |= count == LIMIT_INLINING_DEPTH;
    }
    return count;
}

/* How many of the outermost scopes are the same activations in `record`. */
static uint32_t count_shared(struct decoding *decoding, uint64_t record, const struct scope *scopes,
                             uint32_t count) {
    struct scope others[LIMIT_INLINING_DEPTH];
    uint32_t other = decode_scopes(decoding, record, others);
    uint32_t shared = 0;
    while (is_sound(decoding) && count > 0 && other > 0 &&
           scopes[--count].method == others[--other].method) {
        shared++;
        if (scopes[count].bytecode_index != others[other].bytecode_index) {
            break;
        }
    }
    return shared;
}

/* For a pc with no record: the scopes that the code is in at its next one, whichever way it goes.
 */
static uint32_t decode_scopes_ahead(struct decoding *decoding, uint64_t pc, uint64_t nearest,
                                    struct scope scopes[LIMIT_INLINING_DEPTH]) {
    struct paths paths = {0};
    follow_paths(decoding, pc, &paths);
    const bool has_record = paths.records.count > 0;
    const uint32_t count =
        decode_scopes(decoding, has_record ? paths.records.items[0] : nearest, scopes);
    uint64_t kept = has_record && !paths.may_meet_none ? count : smaller(count, 1);
    for (size_t index = 1; index < paths.records.count && kept > 1; index++) {
        kept = smaller(
            kept, larger(1, count_shared(decoding, paths.records.items[index], scopes, count)));
    }
    memmove(scopes, scopes + count - kept, kept * sizeof(*scopes));
    VECTOR_FREE(&paths.starts);
    VECTOR_FREE(&paths.records);
    return (uint32_t)kept;
}

struct error *hotspot_code_site(struct hotspot *hotspot, const struct code_blob *blob, uint64_t pc,
                                const struct code_site **site) {
    struct scope_cache *cache;
    TRY(lazy_get(&hotspot->vm.lazies, &cache_recipe, hotspot, NULL, &cache));
    *site = address_map_get(&cache->sites, pc);
    if (*site != NULL) {
        return NULL;
    }
    /* A deoptimised frame returns to a handler among the stubs, which no record describes. */
    TRY(blob->lacks_for_deopt != NULL && pc >= blob->stubs ? layout_lacks(blob->lacks_for_deopt)
                                                           : NULL);
    struct decoding decoding = begin_decoding(hotspot, cache, blob);
    struct code_site found = {.blob = blob};
    struct scope scopes[LIMIT_INLINING_DEPTH];
    const uint64_t record = find_record(&decoding, pc, &found.exact);
    if (found.exact) {
        found.objects_offset =
            (uint32_t)reader_field(&decoding.reader, record, cache->layout.objects_offset);
    }
    found.scope_count = found.exact ? decode_scopes(&decoding, record, scopes)
                                    : decode_scopes_ahead(&decoding, pc, record, scopes);
    TRY(finish_decoding(&decoding));
    found.scopes = arena_copy(&cache->arena, scopes, found.scope_count * sizeof(scopes[0]));
    *site = arena_copy(&cache->arena, &found, sizeof(found));
    address_map_put(&cache->sites, pc, *site);
    return NULL;
}

static struct scope_value decode_location(struct decoding *decoding) {
    const struct scope_layout *layout = decoding->layout;
    const uint32_t bits = next_number(decoding);
    const int64_t type = bits & layout->type_mask;
    struct scope_value value = {
        /* The low half comes first in memory, so an int in a long is read like any other. */
        .kind = type == layout->int_in_long ? SCOPE_STORED : SCOPE_NOTHING,
        .type = STORED_32_BITS,
        .place = {(bits & layout->register_mask) != 0, bits >> (layout->offset_shift & 31)},
    };
    for (size_t stored = 0; stored < COUNT_OF(layout->types); stored++) {
        if (type == layout->types[stored]) {
            value.kind = SCOPE_STORED;
            value.type = (enum stored_type)stored;
        }
    }
    return value;
}

/* Round numbers have their zeros at the low end, so they are stored mirrored to be short. */
static uint64_t next_mirrored(struct decoding *decoding) {
    const uint32_t stored = next_number(decoding);
    uint64_t bits = 0;
    for (uint32_t bit = 0; bit < 32; bit++) {
        bits = bits << 1 | ((stored >> bit) & 1);
    }
    return bits;
}

static struct scope_value decode_leaf(struct decoding *decoding, uint32_t tag) {
    struct scope_value value = {.kind = SCOPE_CONSTANT};
    switch (tag) {
    case TAG_LOCATION:
        return decode_location(decoding);
    case TAG_INT:
        value.type = STORED_32_BITS;
        value.bits = next_signed(decoding);
        return value;
    case TAG_REFERENCE:
        value.type = STORED_REFERENCE;
        value.bits = hotspot_resolve_coloured(
            decoding->hotspot, next_table_entry(decoding, decoding->blob->oops),
            hotspot_code_colour(decoding->hotspot, decoding->blob->verified_entry));
        return value;
    case TAG_LONG:
        value.type = STORED_LONG;
        value.bits = next_signed(decoding);
        value.bits |= (uint64_t)next_signed(decoding) << 32;
        return value;
    case TAG_DOUBLE:
        value.type = STORED_DOUBLE;
        value.bits = next_mirrored(decoding) << 32;
        value.bits |= next_mirrored(decoding);
        return value;
    case TAG_OBJECT_ID:
        return (struct scope_value){.kind = SCOPE_OBJECT_ID, .bits = next_number(decoding)};
    default:
        decoding->cursor.overrun |= tag != TAG_MARKER;
        return (struct scope_value){.kind = SCOPE_NOTHING};
    }
}

/* ObjectValue::_is_root follows an object's id from JDK 22 on, and in Microsoft's builds of 11, 17
 * and 21. No flag tells which, but the byte does: it is 0 or 1, and what would otherwise come next
 * is TAG_REFERENCE, for the object's class, which is larger in either encoding of numbers. */
static void skip_root_flag(struct decoding *decoding) {
    struct cursor ahead = decoding->cursor;
    if (cursor_little(&ahead, 1) <= 1) {
        decoding->cursor = ahead;
    }
}

/* Returns how many of its children are still to be decoded. */
static uint32_t decode_value(struct decoding *decoding) {
    const uint32_t tag = next_number(decoding);
    if (tag == TAG_OBJECT || tag == TAG_BOX) {
        struct scope_value object = {.kind = SCOPE_OBJECT, .bits = next_number(decoding)};
        skip_root_flag(decoding);
        decoding->cursor.overrun |= next_number(decoding) != TAG_REFERENCE;
        object.mirror = decode_leaf(decoding, TAG_REFERENCE).bits;
        object.child_count = next_number(decoding);
        VECTOR_PUSH(&decoding->values, object);
        return object.child_count;
    }
    if (tag == TAG_MERGE) {
        struct scope_value merge = {.kind = SCOPE_MERGE, .bits = next_number(decoding)};
        const struct scope_value selector = decode_leaf(decoding, next_number(decoding));
        const struct scope_value reference = decode_leaf(decoding, next_number(decoding));
        const uint32_t candidates = (uint16_t)next_number(decoding);
        merge.child_count = 2 + candidates;
        VECTOR_PUSH(&decoding->values, merge);
        VECTOR_PUSH(&decoding->values, selector);
        VECTOR_PUSH(&decoding->values, reference);
        return candidates;
    }
    const struct scope_value leaf = decode_leaf(decoding, tag);
    VECTOR_PUSH(&decoding->values, leaf);
    return 0;
}

static void decode_tree(struct decoding *decoding) {
    for (uint64_t pending = 1; pending > 0 && is_sound(decoding); pending--) {
        pending += decode_value(decoding);
    }
}

static void decode_monitor(struct decoding *decoding) {
    const size_t index = decoding->values.count;
    const struct place lock = decode_location(decoding).place;
    VECTOR_PUSH(&decoding->values,
                (struct scope_value){.kind = SCOPE_MONITOR, .place = lock, .child_count = 1});
    decode_tree(decoding);
    decoding->values.items[index].eliminated = cursor_little(&decoding->cursor, 1) != 0;
}

static void measure_spans(struct scope_value *values, size_t count) {
    for (size_t index = count; index-- > 0;) {
        values[index].span = 1;
        for (uint32_t child = 0; child < values[index].child_count; child++) {
            values[index].span += values[index + values[index].span].span;
        }
    }
}

static struct error *decode_list(struct hotspot *hotspot, const struct code_blob *blob,
                                 uint32_t offset, bool monitors, struct scope_values *list) {
    struct scope_cache *cache;
    *list = (struct scope_values){0};
    TRY(lazy_get(&hotspot->vm.lazies, &cache_recipe, hotspot, NULL, &cache));
    if (offset == 0) {
        return NULL;
    }
    const uint64_t key = 2 * (blob->scopes.start + offset) + monitors;
    const struct scope_values *known = address_map_get(&cache->lists, key);
    if (known != NULL) {
        *list = *known;
        return NULL;
    }
    struct decoding decoding = begin_decoding(hotspot, cache, blob);
    seek(&decoding, offset);
    const uint32_t count = next_number(&decoding);
    for (uint32_t index = 0; index < count && is_sound(&decoding); index++) {
        (monitors ? decode_monitor : decode_tree)(&decoding);
    }
    if (is_sound(&decoding) && count > 0) {
        const size_t span = decoding.values.count;
        measure_spans(decoding.values.items, span);
        *list = (struct scope_values){
            arena_copy(&cache->arena, decoding.values.items, span * sizeof(*list->first)), count,
            (uint32_t)span};
        address_map_put(&cache->lists, key, arena_copy(&cache->arena, list, sizeof(*list)));
    }
    return finish_decoding(&decoding);
}

struct error *hotspot_scope_values(struct hotspot *hotspot, const struct code_blob *blob,
                                   uint32_t offset, struct scope_values *values) {
    return decode_list(hotspot, blob, offset, false, values);
}

struct error *hotspot_scope_monitors(struct hotspot *hotspot, const struct code_blob *blob,
                                     uint32_t offset, struct scope_values *monitors) {
    return decode_list(hotspot, blob, offset, true, monitors);
}
