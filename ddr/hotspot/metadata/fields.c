#include "ddr/hotspot/metadata/fields.h"

#include "core/base/limits.h"
#include "ddr/hotspot/metadata/unsigned5.h"

static const struct layout_row rows[] = {
    REQUIRED_FIELD(struct field_layout, constants, "InstanceKlass::_constants"),
    REQUIRED_FIELD(struct field_layout, constant_count, "ConstantPool::_length"),
    REQUIRED_FIELD(struct field_layout, vm_symbols,
                   "Symbol::_vm_symbols[0]|vmSymbols::_symbols[0]"),
    REQUIRED_FIELD(struct field_layout, array_length, "Array<int>::_length"),
    OPTIONAL_FIELD(struct field_layout, stream, "InstanceKlass::_fieldinfo_stream"),
    REQUIRED_FIELD(struct field_layout, stream_data, "Array<u1>::_data"),
    REQUIRED_FIELD(struct field_layout, table,
                   "InstanceKlass::_fields|InstanceKlass::_fieldinfo_stream"),
    REQUIRED_FIELD(struct field_layout, table_data, "Array<u2>::_data"),
    REQUIRED_SIZE(struct field_layout, pool_size, "ConstantPool"),
    REQUIRED_CONSTANT(struct field_layout, vm_symbol_count, "vmSymbols::SID_LIMIT"),
};

enum {
    ACCESS_IN_CLASS_FILE = 0x50df,
    /* The table: six numbers a field, and at its end one more for each generic signature. */
    TABLE_ROW_BYTES = 12,
    TABLE_INJECTED = 0x0400,
    TABLE_GENERIC = 0x0800,
    TABLE_OFFSET_SHIFT = 2,
    /* The stream: five numbers a field, and one more for each of three flags. */
    STREAM_INJECTED = 0x02,
    STREAM_FLAGS_WITH_NUMBER = 0x15,
};

struct field_entry {
    uint32_t name_index;
    uint32_t signature_index;
    uint32_t offset;
    uint32_t access;
    bool injected;
};

struct entry_list VECTOR_OF(struct field_entry);

struct error *field_layout_bind(const struct hotspot *hotspot, struct field_layout *layout) {
    return LAYOUT_BIND(&hotspot->layout, rows, layout);
}

static void decode_table(struct cursor *cursor, struct entry_list *entries) {
    size_t trailing_bytes = 0;
    while (cursor_remaining(cursor) >= trailing_bytes + TABLE_ROW_BYTES) {
        const uint8_t *row = cursor_take(cursor, TABLE_ROW_BYTES);
        const uint32_t access = load_u16(row);
        VECTOR_PUSH(entries, (struct field_entry){
                                 .name_index = load_u16(row + 2),
                                 .signature_index = load_u16(row + 4),
                                 .offset = load_u32(row + 8) >> TABLE_OFFSET_SHIFT,
                                 .access = access,
                                 .injected = (access & TABLE_INJECTED) != 0,
                             });
        trailing_bytes += (access & TABLE_GENERIC) != 0 ? sizeof(uint16_t) : 0;
    }
}

static void decode_stream(const struct hotspot *hotspot, struct cursor *cursor,
                          struct entry_list *entries) {
    uint64_t count = cursor_unsigned5(cursor, hotspot);
    count += cursor_unsigned5(cursor, hotspot);
    for (uint64_t index = 0; index < count && !cursor->overrun; index++) {
        struct field_entry entry = {0};
        entry.name_index = cursor_unsigned5(cursor, hotspot);
        entry.signature_index = cursor_unsigned5(cursor, hotspot);
        entry.offset = cursor_unsigned5(cursor, hotspot);
        entry.access = cursor_unsigned5(cursor, hotspot);
        const uint32_t flags = cursor_unsigned5(cursor, hotspot);
        entry.injected = (flags & STREAM_INJECTED) != 0;
        for (int extra = __builtin_popcount(flags & STREAM_FLAGS_WITH_NUMBER); extra > 0; extra--) {
            cursor_unsigned5(cursor, hotspot);
        }
        VECTOR_PUSH(entries, entry);
    }
}

static void read_entries(const struct hotspot *hotspot, const struct field_layout *layout,
                         struct reader *reader, uint64_t klass, struct entry_list *entries) {
    const bool is_stream = vm_field_exists(layout->stream);
    const uint64_t array = reader_field(reader, klass, layout->table);
    /* The VM lists a class before it has given it its fields. */
    const uint64_t length =
        array != 0 ? (uint32_t)reader_field(reader, array, layout->array_length) : 0;
    if (length == 0) {
        return;
    }
    struct cursor cursor = {.size = smaller(is_stream ? length : 2 * length, LIMIT_FIELD_BYTES)};
    cursor.bytes = reader_view(
        reader, array + (is_stream ? layout->stream_data : layout->table_data).offset, cursor.size);
    if (cursor.bytes != NULL && is_stream) {
        decode_stream(hotspot, &cursor, entries);
    } else if (cursor.bytes != NULL) {
        decode_table(&cursor, entries);
    }
    if (cursor.overrun) {
        reader_fail(reader, error_at(ERROR_DAMAGED, array, "its list of fields breaks off"));
    }
}

/* Where a field's name and signature are looked up: an array of Symbol pointers. */
struct symbol_table {
    uint64_t address;
    uint64_t count;
    const char *const *saved; /* if not null, the names themselves */
};

static const char *read_name(const struct hotspot *hotspot, struct reader *reader,
                             struct symbol_table table, uint32_t index, struct arena *arena) {
    if (index >= table.count) {
        reader_fail(reader, error_at(ERROR_DAMAGED, table.address, "a field has no name"));
    } else if (table.saved != NULL) {
        return table.saved[index];
    }
    const uint64_t symbol = reader_word(reader, table.address + index * sizeof(uint64_t));
    return hotspot_read_symbol(hotspot, reader, symbol, arena);
}

static void check_field(struct reader *reader, const struct java_field *field) {
    if (field_type(field) != 'L' && primitive_bytes(field_type(field)) == 0) {
        reader_fail(reader, error_at(ERROR_DAMAGED, field->owner->address, "a field has no type"));
    }
}

struct error *hotspot_read_fields(const struct hotspot *hotspot, const struct field_layout *layout,
                                  struct arena *arena, struct java_class *type) {
    struct reader reader = hotspot_reader(hotspot);
    struct entry_list entries = {0};
    read_entries(hotspot, layout, &reader, type->address, &entries);
    const uint64_t pool = reader_field(&reader, type->address, layout->constants);
    const struct symbol_table declared = {
        pool + (uint64_t)layout->pool_size,
        entries.count > 0 ? reader_field(&reader, pool, layout->constant_count) : 0, NULL};
    const struct symbol_table injected = {layout->vm_symbols.offset,
                                          hotspot->salvaged ? hotspot->build.symbols.count
                                                            : (uint64_t)layout->vm_symbol_count,
                                          hotspot->build.symbols.items};
    struct java_field *fields = arena_allocate(arena, entries.count, sizeof(*fields));
    for (size_t index = 0; index < entries.count && reader.error == NULL; index++) {
        const struct field_entry *entry = &entries.items[index];
        const struct symbol_table table = entry->injected ? injected : declared;
        fields[index] = (struct java_field){
            .name = read_name(hotspot, &reader, table, entry->name_index, arena),
            .signature = read_name(hotspot, &reader, table, entry->signature_index, arena),
            .owner = type,
            .offset = entry->offset,
            .access = (uint16_t)(entry->access & ACCESS_IN_CLASS_FILE),
            .injected = entry->injected,
        };
        check_field(&reader, &fields[index]);
    }
    type->fields = fields;
    type->field_count = reader.error == NULL ? (uint32_t)entries.count : 0;
    VECTOR_FREE(&entries);
    return reader.error;
}
