#include "ddr/hotspot/metadata/methods.h"

#include "core/base/address_map.h"
#include "ddr/hotspot/metadata/unsigned5.h"

struct method_layout {
    struct vm_field const_method, access, compiled;
    struct vm_field constants, words, flags, code_size, name_index, signature_index;
    struct vm_field max_stack, max_locals, parameter_slots;
    struct vm_field pool_holder, pool_length, pool_source_file;
    struct vm_field class_constants, class_methods, class_source_file, array_length, array_data;
    struct vm_field variable_start, variable_length, variable_name, variable_type, variable_slot;
    struct vm_field handler_start, handler_end, handler_code, handler_type;
    int64_t const_method_bytes, pool_bytes, variable_bytes, handler_bytes;
    int64_t checked_bytes, parameter_bytes;
    int64_t has_lines, has_checked, has_variables, has_handlers, has_generic, has_parameters;
    int64_t has_annotations[4];
};

#define FIELD(member, names) REQUIRED_FIELD(struct method_layout, member, names)
#define MAYBE(member, names) OPTIONAL_FIELD(struct method_layout, member, names)
#define SIZE(member, names) REQUIRED_SIZE(struct method_layout, member, names)
#define FLAG(member, name)                                                                         \
    REQUIRED_CONSTANT(struct method_layout, member,                                                \
                      "ConstMethod::_has_" name "|ConstMethodFlags::_misc_has_" name)

static const struct layout_row rows[] = {
    FIELD(const_method, "Method::_constMethod"),
    FIELD(access, "Method::_access_flags"),
    MAYBE(compiled, "Method::_code"),
    FIELD(constants, "ConstMethod::_constants"),
    FIELD(words, "ConstMethod::_constMethod_size"),
    FIELD(flags, "ConstMethod::_flags|ConstMethod::_flags._flags"),
    FIELD(code_size, "ConstMethod::_code_size"),
    FIELD(name_index, "ConstMethod::_name_index"),
    FIELD(signature_index, "ConstMethod::_signature_index"),
    MAYBE(max_stack, "ConstMethod::_max_stack"),
    FIELD(max_locals, "ConstMethod::_max_locals"),
    FIELD(parameter_slots, "ConstMethod::_size_of_parameters"),
    FIELD(pool_holder, "ConstantPool::_pool_holder"),
    FIELD(pool_length, "ConstantPool::_length"),
    OPTIONAL_FIELD(struct method_layout, pool_source_file, "ConstantPool::_source_file_name_index"),
    FIELD(class_constants, "InstanceKlass::_constants"),
    MAYBE(class_methods, "InstanceKlass::_methods"),
    OPTIONAL_FIELD(struct method_layout, class_source_file,
                   "InstanceKlass::_source_file_name_index"),
    MAYBE(array_length, "Array<Klass*>::_length|Array<int>::_length"),
    FIELD(array_data, "Array<Method*>::_data"),
    MAYBE(variable_start, "LocalVariableTableElement::start_bci"),
    MAYBE(variable_length, "LocalVariableTableElement::length"),
    MAYBE(variable_name, "LocalVariableTableElement::name_cp_index"),
    MAYBE(variable_type, "LocalVariableTableElement::descriptor_cp_index"),
    MAYBE(variable_slot, "LocalVariableTableElement::slot"),
    MAYBE(handler_start, "ExceptionTableElement::start_pc"),
    MAYBE(handler_end, "ExceptionTableElement::end_pc"),
    MAYBE(handler_code, "ExceptionTableElement::handler_pc"),
    MAYBE(handler_type, "ExceptionTableElement::catch_type_index"),
    SIZE(const_method_bytes, "ConstMethod"),
    SIZE(pool_bytes, "ConstantPool"),
    SIZE(variable_bytes, "LocalVariableTableElement"),
    SIZE(handler_bytes, "ExceptionTableElement"),
    SIZE(checked_bytes, "CheckedExceptionElement"),
    SIZE(parameter_bytes, "MethodParametersElement"),
    FLAG(has_lines, "linenumber_table"),
    FLAG(has_checked, "checked_exceptions"),
    FLAG(has_variables, "localvariable_table"),
    FLAG(has_handlers, "exception_table"),
    FLAG(has_generic, "generic_signature"),
    FLAG(has_parameters, "method_parameters"),
    FLAG(has_annotations[0], "method_annotations"),
    FLAG(has_annotations[1], "parameter_annotations"),
    FLAG(has_annotations[2], "type_annotations"),
    FLAG(has_annotations[3], "default_annotations"),
};

struct method_cache {
    struct method_layout layout;
    const char *undescribed; /* see struct hotspot_method */
    const struct hotspot_classes *classes;
    struct address_map methods;
    struct arena arena;
};

static struct error *build_cache(void *owner, void *product, struct notes *notes) {
    struct hotspot *hotspot = owner;
    struct method_cache *cache = product;
    const struct method_layout *layout = &cache->layout;
    TRY(LAYOUT_BIND(&hotspot->layout, rows, &cache->layout));
    cache->undescribed = FIRST_MISSING_FIELD(
        layout->compiled, layout->max_stack, layout->variable_start, layout->variable_length,
        layout->variable_name, layout->variable_type, layout->variable_slot, layout->handler_start,
        layout->handler_end, layout->handler_code, layout->handler_type);
    return hotspot_classes(hotspot, notes, &cache->classes);
}

static void release_cache(void *product) {
    struct method_cache *cache = product;
    address_map_free(&cache->methods);
    arena_free(&cache->arena);
}

static const struct lazy_recipe cache_recipe = {sizeof(struct method_cache), build_cache,
                                                release_cache};

/* One Method being read. */
struct method_reading {
    const struct hotspot *hotspot;
    const struct method_layout *layout;
    struct arena *arena;
    struct reader reader;
    struct hotspot_method method;
    uint64_t flags;
    uint64_t tables_end; /* the tables are taken off the ConstMethod's end, one after another */
};

static uint32_t read_number(struct method_reading *reading, uint64_t base, struct vm_field field) {
    return (uint32_t)reader_field(&reading->reader, base, field);
}

static void fail_reading(struct method_reading *reading, const char *problem) {
    reader_fail(&reading->reader, error_at(ERROR_DAMAGED, reading->method.address, "%s", problem));
}

static const char *pool_text(struct method_reading *reading, uint64_t pool, uint32_t index) {
    if (index == 0 || index >= read_number(reading, pool, reading->layout->pool_length)) {
        fail_reading(reading, "a name lies outside its constant pool");
        return "";
    }
    const uint64_t entry = pool + (uint64_t)reading->layout->pool_bytes + 8 * (uint64_t)index;
    const uint64_t symbol = reader_word(&reading->reader, entry) & ~UINT64_C(1);
    return hotspot_read_symbol(reading->hotspot, &reading->reader, symbol, reading->arena);
}

/* Each table ends with its length. Afterwards `tables_end` is the address of its first row. */
static uint32_t take_table(struct method_reading *reading, int64_t flag, int64_t row_bytes) {
    if ((reading->flags & (uint64_t)flag) == 0) {
        return 0;
    }
    const uint64_t count = reader_unsigned(&reading->reader, reading->tables_end - 2, 2);
    reading->tables_end -= 2 + count * (uint64_t)row_bytes;
    if (reading->tables_end < reading->method.code_address + reading->method.code_size) {
        fail_reading(reading, "its tables overlap its bytecodes");
    }
    return reading->reader.error == NULL ? (uint32_t)count : 0;
}

static void read_handlers(struct method_reading *reading) {
    const struct method_layout *layout = reading->layout;
    const uint32_t count = take_table(reading, layout->has_handlers, layout->handler_bytes);
    struct method_handler *handlers = arena_allocate(reading->arena, count, sizeof(*handlers));
    for (uint32_t index = 0; index < count; index++) {
        const uint64_t row = reading->tables_end + index * (uint64_t)layout->handler_bytes;
        handlers[index] = (struct method_handler){
            .start = read_number(reading, row, layout->handler_start),
            .end = read_number(reading, row, layout->handler_end),
            .handler = read_number(reading, row, layout->handler_code),
            .catch_type = read_number(reading, row, layout->handler_type),
        };
    }
    reading->method.handlers = handlers;
    reading->method.handler_count = count;
}

static void read_variables(struct method_reading *reading) {
    const struct method_layout *layout = reading->layout;
    const uint64_t pool = reading->method.constants;
    const uint32_t count = take_table(reading, layout->has_variables, layout->variable_bytes);
    struct method_variable *variables = arena_allocate(reading->arena, count, sizeof(*variables));
    for (uint32_t index = 0; index < count && reading->reader.error == NULL; index++) {
        const uint64_t row = reading->tables_end + index * (uint64_t)layout->variable_bytes;
        variables[index] = (struct method_variable){
            .start = read_number(reading, row, layout->variable_start),
            .length = read_number(reading, row, layout->variable_length),
            .slot = read_number(reading, row, layout->variable_slot),
            .name = pool_text(reading, pool, read_number(reading, row, layout->variable_name)),
            .signature = pool_text(reading, pool, read_number(reading, row, layout->variable_type)),
        };
    }
    reading->method.variables = variables;
    reading->method.variable_count = count;
}

/* The line table follows the bytecodes, as steps from the row before: five bits of bytecode index
 * and three of line in one byte, or 0xff and two signed numbers. A zero ends it. */
static void read_lines(struct method_reading *reading) {
    const uint64_t start = reading->method.code_address + reading->method.code_size;
    if ((reading->flags & (uint64_t)reading->layout->has_lines) == 0 ||
        reading->tables_end <= start) {
        return;
    }
    struct cursor cursor = {.size = reading->tables_end - start};
    cursor.bytes = reader_view(&reading->reader, start, cursor.size);
    if (cursor.bytes == NULL) {
        return;
    }
    VECTOR(struct method_line) lines = {0};
    uint32_t index = 0;
    uint32_t line = 0;
    for (uint32_t step; (step = (uint32_t)cursor_little(&cursor, 1)) != 0;) {
        index += step == 0xff ? (uint32_t)cursor_signed5(&cursor, reading->hotspot) : step >> 3;
        line += step == 0xff ? (uint32_t)cursor_signed5(&cursor, reading->hotspot) : step & 7;
        VECTOR_PUSH(&lines, (struct method_line){index, (int32_t)line});
    }
    if (lines.count > 0 && !cursor.overrun) {
        reading->method.lines =
            arena_copy(reading->arena, lines.items, lines.count * sizeof(*lines.items));
        reading->method.line_count = (uint32_t)lines.count;
    }
    VECTOR_FREE(&lines);
}

static void read_tables(struct method_reading *reading, uint64_t const_method) {
    const struct method_layout *layout = reading->layout;
    reading->flags = read_number(reading, const_method, layout->flags);
    reading->tables_end =
        const_method + 8 * (uint64_t)read_number(reading, const_method, layout->words);
    for (size_t kind = 0; kind < COUNT_OF(layout->has_annotations); kind++) {
        reading->tables_end -= (reading->flags & (uint64_t)layout->has_annotations[kind]) ? 8 : 0;
    }
    reading->tables_end -= (reading->flags & (uint64_t)layout->has_generic) ? 2 : 0;
    take_table(reading, layout->has_parameters, layout->parameter_bytes);
    take_table(reading, layout->has_checked, layout->checked_bytes);
    if (reading->method.undescribed == NULL) {
        read_handlers(reading);
        read_variables(reading);
    }
    read_lines(reading);
}

static void read_names(struct method_reading *reading, uint64_t const_method) {
    const struct method_layout *layout = reading->layout;
    struct hotspot_method *method = &reading->method;
    const uint64_t klass = method->holder->address;
    const uint64_t current_pool = reader_field(&reading->reader, klass, layout->class_constants);
    /* The VM's own linker methods are native, and have little pools of their own. */
    method->is_old = method->constants != current_pool && !method_is_native(method);
    method->name = pool_text(reading, method->constants,
                             read_number(reading, const_method, layout->name_index));
    method->signature = pool_text(reading, method->constants,
                                  read_number(reading, const_method, layout->signature_index));
    method->full_name = arena_format(reading->arena, "%s.%s", method->holder->name, method->name);
    if (method->signature[0] != '(') {
        fail_reading(reading, "its signature is not a method's");
    }
    const bool in_pool = vm_field_exists(layout->pool_source_file);
    const uint64_t pool = in_pool && method->is_old ? method->constants : current_pool;
    const uint32_t file = in_pool ? read_number(reading, pool, layout->pool_source_file)
                                  : read_number(reading, klass, layout->class_source_file);
    method->source_file = file != 0 ? pool_text(reading, pool, file) : NULL;
}

static void read_method(struct method_reading *reading, const struct hotspot_classes *classes) {
    const struct method_layout *layout = reading->layout;
    struct reader *reader = &reading->reader;
    struct hotspot_method *method = &reading->method;
    const uint64_t const_method = reader_field(reader, method->address, layout->const_method);
    method->constants = reader_field(reader, const_method, layout->constants);
    const struct hotspot_class *holder =
        hotspot_class_at(classes, reader_field(reader, method->constants, layout->pool_holder));
    if (reader->error != NULL || holder == NULL || holder->java.kind != CLASS_INSTANCE) {
        fail_reading(reading, "it belongs to no loaded class");
        return;
    }
    method->holder = &holder->java;
    method->access = (uint16_t)reader_unsigned(reader, method->address + layout->access.offset, 2);
    if (vm_field_exists(layout->compiled)) {
        method->compiled = reader_field(reader, method->address, layout->compiled);
    }
    method->max_locals = (uint16_t)read_number(reading, const_method, layout->max_locals);
    if (vm_field_exists(layout->max_stack)) {
        method->max_stack = (uint16_t)read_number(reading, const_method, layout->max_stack);
    }
    method->parameter_slots = (uint16_t)read_number(reading, const_method, layout->parameter_slots);
    method->code_size = (uint16_t)read_number(reading, const_method, layout->code_size);
    method->code_address = const_method + (uint64_t)layout->const_method_bytes;
    if (method->code_size > 0) {
        method->code = reader_view(reader, method->code_address, method->code_size);
    }
    read_names(reading, const_method);
    if (reader->error == NULL) {
        read_tables(reading, const_method);
    }
}

struct error *hotspot_frame_method(struct hotspot *hotspot, uint64_t address,
                                   const struct hotspot_method **method) {
    struct method_cache *cache;
    TRY(lazy_get(&hotspot->vm.lazies, &cache_recipe, hotspot, NULL, &cache));
    *method = address_map_get(&cache->methods, address);
    if (*method != NULL) {
        return NULL;
    }
    struct method_reading reading = {
        .hotspot = hotspot,
        .layout = &cache->layout,
        .arena = &cache->arena,
        .reader = hotspot_reader(hotspot),
        .method = {.address = address, .undescribed = cache->undescribed},
    };
    read_method(&reading, cache->classes);
    if (reading.reader.error != NULL) {
        return error_context(reading.reader.error, "no Method can be read at " ADDRESS_FORMAT,
                             address);
    }
    struct hotspot_method *kept = arena_copy(reading.arena, &reading.method, sizeof(*kept));
    address_map_put(&cache->methods, address, kept);
    *method = kept;
    return NULL;
}

struct error *hotspot_method(struct hotspot *hotspot, uint64_t address,
                             const struct hotspot_method **method) {
    TRY(hotspot_frame_method(hotspot, address, method));
    const char *undescribed = *method != NULL ? (*method)->undescribed : NULL;
    return undescribed != NULL ? layout_lacks(undescribed) : NULL;
}

const struct hotspot_method *hotspot_method_at(struct hotspot *hotspot, uint64_t address) {
    const struct hotspot_method *method = NULL;
    if (address % 8 != 0 || memory_view(hotspot->memory, address, 8) == NULL) {
        return NULL;
    }
    return succeeded(hotspot_frame_method(hotspot, address, &method)) ? method : NULL;
}

struct error *hotspot_class_methods(struct hotspot *hotspot, const struct java_class *type,
                                    struct address_list *methods) {
    if (type->kind != CLASS_INSTANCE) {
        return NULL;
    }
    struct method_cache *cache;
    TRY(lazy_get(&hotspot->vm.lazies, &cache_recipe, hotspot, NULL, &cache));
    struct reader reader = hotspot_reader(hotspot);
    const uint64_t array = reader_field(&reader, type->address, cache->layout.class_methods);
    const uint64_t count =
        array != 0 ? reader_field(&reader, array, cache->layout.array_length) : 0;
    if (count > UINT16_MAX) {
        reader_fail(&reader,
                    error_at(ERROR_DAMAGED, array, "there are more than a class can have"));
    }
    for (uint64_t index = 0; index < count && reader.error == NULL; index++) {
        const uint64_t method =
            reader_word(&reader, array + cache->layout.array_data.offset + 8 * index);
        if (method != 0) {
            VECTOR_PUSH(methods, method);
        }
    }
    return error_context(reader.error, "the methods of %s", type->name);
}

int32_t method_line_at(const struct hotspot_method *method, int32_t bytecode_index) {
    /* The rows are in no order. As in the VM's own traces, the first exact match wins, and
     * otherwise the last of the nearest. */
    const struct method_line *best = NULL;
    for (uint32_t row = 0; row < method->line_count && bytecode_index >= 0; row++) {
        const struct method_line *line = &method->lines[row];
        if (line->start == (uint32_t)bytecode_index) {
            return line->line;
        }
        if (line->start < (uint32_t)bytecode_index &&
            (best == NULL || line->start >= best->start)) {
            best = line;
        }
    }
    return best != NULL ? best->line : -1;
}

const struct method_variable *method_variable_at(const struct hotspot_method *method, uint32_t slot,
                                                 int32_t bytecode_index) {
    for (uint32_t row = 0; row < method->variable_count && bytecode_index >= 0; row++) {
        const struct method_variable *variable = &method->variables[row];
        if (variable->slot == slot &&
            (uint32_t)bytecode_index - variable->start < variable->length) {
            return variable;
        }
    }
    return NULL;
}
