/* What follows a J9ROMMethod's bytecodes is laid out in runtime/oti/rommeth.h and
 * runtime/util/mthutil.c. */
#include "ddr/j9core/methods.h"

enum {
    MOST_METHODS = 1 << 17, /* in one class */
    ACCESS_WITHOUT_CODE = JAVA_ACCESS_NATIVE | 0x0400,
};

struct method_cache {
    struct address_map by_address;
    struct arena arena;
};

static void release_cache(void *product) {
    struct method_cache *cache = product;
    address_map_free(&cache->by_address);
    arena_free(&cache->arena);
}

static const struct lazy_recipe cache_recipe = {sizeof(struct method_cache), NULL, release_cache};

/* Where the parts of a ROM method lie; 0 for one that it lacks. */
struct rom_sections {
    uint64_t code;
    uint64_t code_bytes;
    uint64_t exceptions;
    uint64_t debug_info;
    uint64_t end;
};

static uint64_t skip_annotations(const struct j9 *j9, struct reader *reader, uint64_t address,
                                 uint64_t modifiers, uint64_t extended) {
    const uint32_t count =
        (uint32_t)j9_flagged(j9, reader, modifiers, "J9AccMethodHasMethodAnnotations") +
        j9_flagged(j9, reader, modifiers, "J9AccMethodHasParameterAnnotations") +
        j9_flagged(j9, reader, modifiers, "J9AccMethodHasDefaultAnnotation") +
        j9_flagged(j9, reader, extended, "CFR_METHOD_EXT_HAS_METHOD_TYPE_ANNOTATIONS") +
        j9_flagged(j9, reader, extended, "CFR_METHOD_EXT_HAS_CODE_TYPE_ANNOTATIONS");
    for (uint32_t index = 0; index < count; index++) {
        address += 4 + align_up(reader_unsigned(reader, address, 4), 4);
    }
    return address;
}

static struct rom_sections find_sections(const struct j9 *j9, struct reader *reader, uint64_t rom) {
    const uint64_t modifiers = j9_read(j9, reader, rom, "J9ROMMethod.modifiers");
    struct rom_sections sections = {
        .code = rom + j9_size(j9, reader, "J9ROMMethod"),
        .code_bytes = j9_read(j9, reader, rom, "J9ROMMethod.bytecodeSizeLow") |
                      j9_read(j9, reader, rom, "J9ROMMethod.bytecodeSizeHigh") << 16,
    };
    uint64_t next = sections.code + align_up(sections.code_bytes, 4);
    uint64_t extended = 0;
    if (j9_flagged(j9, reader, modifiers, "J9AccMethodHasExtendedModifiers")) {
        extended = reader_unsigned(reader, next, 4);
        next += 4;
    }
    next += j9_flagged(j9, reader, modifiers, "J9AccMethodHasGenericSignature") ? 4 : 0;
    if (j9_flagged(j9, reader, modifiers, "J9AccMethodHasExceptionInfo")) {
        sections.exceptions = next;
        next += j9_size(j9, reader, "J9ExceptionInfo") +
                j9_read(j9, reader, next, "J9ExceptionInfo.catchCount") *
                    j9_size(j9, reader, "J9ExceptionHandler") +
                j9_read(j9, reader, next, "J9ExceptionInfo.throwCount") * 4;
    }
    next = skip_annotations(j9, reader, next, modifiers, extended);
    if (j9_flagged(j9, reader, modifiers, "J9AccMethodHasDebugInfo")) {
        /* An odd word is the size of what lies here. An even one is an SRP to it. */
        const uint64_t word = reader_unsigned(reader, next, 4);
        sections.debug_info = word % 2 != 0 ? next : j9_read_srp(reader, next);
        next += word % 2 != 0 ? word - 1 : 4;
    }
    if (j9_flagged(j9, reader, modifiers, "J9AccMethodHasStackMap")) {
        next += reader_unsigned(reader, next, 4);
    }
    if (j9_flagged(j9, reader, modifiers, "J9AccMethodHasMethodParameters")) {
        const uint64_t count = reader_unsigned(reader, next, 1);
        next += align_up(1 + count * j9_size(j9, reader, "J9MethodParameter"), 4);
    }
    sections.end = next;
    return sections;
}

static struct address_range rom_class_range(const struct j9 *j9, struct reader *reader,
                                            const struct j9_class *type) {
    return (struct address_range){type->rom_class,
                                  type->rom_class +
                                      j9_read(j9, reader, type->rom_class, "J9ROMClass.romSize")};
}

/* A method with a breakpoint runs from a copy, which lies outside its ROM class. */
static uint64_t find_rom_method(const struct j9 *j9, struct reader *reader,
                                const struct j9_class *holder, uint64_t code, uint64_t position) {
    const uint64_t running = code - j9_size(j9, reader, "J9ROMMethod");
    if (range_holds(rom_class_range(j9, reader, holder), running)) {
        return running;
    }
    uint64_t rom = j9_read(j9, reader, holder->rom_class, "J9ROMClass.romMethods");
    for (uint64_t index = 0; index < position && reader->error == NULL; index++) {
        rom = find_sections(j9, reader, rom).end;
    }
    return rom;
}

static void read_handlers(const struct j9 *j9, struct reader *reader, uint64_t exceptions,
                          struct arena *arena, struct j9_method *method) {
    const uint16_t count = (uint16_t)j9_read(j9, reader, exceptions, "J9ExceptionInfo.catchCount");
    struct method_handler *handlers = arena_allocate(arena, count, sizeof(*handlers));
    uint64_t row = exceptions + j9_size(j9, reader, "J9ExceptionInfo");
    for (uint32_t index = 0; index < count; index++) {
        handlers[index] = (struct method_handler){
            (uint32_t)j9_read(j9, reader, row, "J9ExceptionHandler.startPC"),
            (uint32_t)j9_read(j9, reader, row, "J9ExceptionHandler.endPC"),
            (uint32_t)j9_read(j9, reader, row, "J9ExceptionHandler.handlerPC"),
            (uint32_t)j9_read(j9, reader, row, "J9ExceptionHandler.exceptionClassIndex"),
        };
        row += j9_size(j9, reader, "J9ExceptionHandler");
    }
    method->handlers = handlers;
    method->handler_count = count;
}

/* `optionalInfo` has an SRP for each flag that is set, in the order of the flags. */
static const char *read_source_file(const struct j9 *j9, struct reader *reader, uint64_t rom_class,
                                    struct arena *arena) {
    const uint64_t flags = j9_read(j9, reader, rom_class, "J9ROMClass.optionalFlags");
    const uint64_t flag = j9_constant(j9, reader, "J9_ROMCLASS_OPTINFO_SOURCE_FILE_NAME");
    if ((flags & flag) == 0) {
        return NULL;
    }
    const uint64_t slot = j9_read(j9, reader, rom_class, "J9ROMClass.optionalInfo") +
                          4 * (uint64_t)__builtin_popcountll(flags & (flag - 1));
    return j9_read_utf8(reader, j9_read_srp(reader, slot), arena);
}

static void read_rom_method(const struct j9 *j9, struct reader *reader, struct arena *arena,
                            struct j9_method *method) {
    struct java_method *java = &method->java;
    const uint64_t rom = method->rom_method;
    const uint64_t pair = j9_read(j9, reader, rom, "J9ROMMethod.nameAndSignature");
    java->name =
        j9_read_utf8(reader, j9_read(j9, reader, pair, "J9ROMNameAndSignature.name"), arena);
    java->signature =
        j9_read_utf8(reader, j9_read(j9, reader, pair, "J9ROMNameAndSignature.signature"), arena);
    java->full_name = arena_format(arena, "%s.%s", java->holder->name, java->name);
    java->source_file = read_source_file(j9, reader, j9_class_of(java->holder)->rom_class, arena);
    method->modifiers = (uint32_t)j9_read(j9, reader, rom, "J9ROMMethod.modifiers");
    method->argument_slots = (uint32_t)j9_read(j9, reader, rom, "J9ROMMethod.argCount");
    java->access = (uint16_t)method->modifiers;
    java->max_locals =
        method->argument_slots + (uint32_t)j9_read(j9, reader, rom, "J9ROMMethod.tempCount");
    java->max_stack = (uint32_t)j9_read(j9, reader, rom, "J9ROMMethod.maxStack");
    const struct rom_sections sections = find_sections(j9, reader, rom);
    method->rom_code = sections.code;
    /* In place of bytecodes, a native method has a summary of its signature. */
    if ((java->access & ACCESS_WITHOUT_CODE) == 0 && sections.code_bytes > 0) {
        java->code_bytes = (uint32_t)sections.code_bytes;
        method->code = reader_view(reader, sections.code, sections.code_bytes);
    }
    if (sections.exceptions != 0) {
        read_handlers(j9, reader, sections.exceptions, arena, method);
    }
    if (sections.debug_info != 0) {
        j9_read_debug_info(j9, reader, sections.debug_info, arena, method);
    }
    java->first_line = j9_method_line_at(method, 0);
}

/* Null unless `address` is one of its J9Methods, whose number among them is then `position`. */
static const struct j9_class *holder_if_among(const struct j9 *j9, struct reader *reader,
                                              uint64_t class_address, uint64_t address,
                                              uint64_t *position) {
    const struct j9_class *type = j9_class_at(j9->classes, class_address);
    const uint64_t method_bytes = j9_size(j9, reader, "J9Method");
    if (type == NULL || type->java.kind != CLASS_INSTANCE || method_bytes == 0) {
        return NULL;
    }
    const uint64_t offset = address - j9_read(j9, reader, class_address, "J9Class.ramMethods");
    const uint64_t count = j9_read(j9, reader, type->rom_class, "J9ROMClass.romMethodCount");
    *position = offset / method_bytes;
    return offset % method_bytes == 0 && *position < smaller(count, MOST_METHODS) ? type : NULL;
}

/* After a redefinition, a method's constant pool may name another version of its class. */
static const struct j9_class *find_holder(const struct j9 *j9, struct reader *reader,
                                          uint64_t address, uint64_t *position) {
    const uint64_t pool = j9_read(j9, reader, address, "J9Method.constantPool") &
                          ~j9_constant(j9, reader, "J9_STARTPC_STATUS");
    const struct j9_class *named =
        j9_class_at(j9->classes, j9_read(j9, reader, pool, "J9ConstantPool.ramClass"));
    if (named == NULL) {
        return NULL;
    }
    uint64_t version = named->java.dormant
                           ? j9_read(j9, reader, named->java.address, "J9Class.arrayClass")
                           : named->java.address;
    struct list_guard guard = {0};
    for (; list_continues(&guard, reader, version);
         version = j9_read(j9, reader, version, "J9Class.replacedClass")) {
        const struct j9_class *holder = holder_if_among(j9, reader, version, address, position);
        if (holder != NULL) {
            return holder;
        }
    }
    return NULL;
}

struct error *j9_method(struct j9 *j9, uint64_t address, const struct j9_method **method) {
    const struct j9_classes *classes = NULL;
    TRY(j9_classes(j9, NULL, &classes));
    struct method_cache *cache = lazy_infallible(&j9->vm.lazies, &cache_recipe, j9);
    *method = address_map_get(&cache->by_address, address);
    if (*method != NULL) {
        return NULL;
    }
    struct reader reader = j9_reader(j9);
    uint64_t position = 0;
    const struct j9_class *holder = find_holder(j9, &reader, address, &position);
    if (!succeeded(reader.error) || holder == NULL) {
        return error_at(ERROR_NOT_FOUND, address, "there is no method at " ADDRESS_FORMAT, address);
    }
    reader.error = NULL;
    struct j9_method *read = arena_allocate(&cache->arena, 1, sizeof(*read));
    read->java = (struct java_method){
        .address = address, .holder = &holder->java, .is_redefined = holder->java.dormant};
    read->code_address = j9_read(j9, &reader, address, "J9Method.bytecodes");
    read->rom_method = find_rom_method(j9, &reader, holder, read->code_address, position);
    read_rom_method(j9, &reader, &cache->arena, read);
    TRY(reader.error);
    address_map_put(&cache->by_address, address, read);
    *method = read;
    return NULL;
}

const struct j9_method *j9_method_at(struct j9 *j9, uint64_t address) {
    const struct j9_method *method = NULL;
    return succeeded(j9_method(j9, address, &method)) ? method : NULL;
}

struct error *j9_class_methods(struct vm *vm, const struct java_class *type,
                               struct address_list *methods) {
    if (type->kind != CLASS_INSTANCE) {
        return NULL;
    }
    const struct j9 *j9 = j9_of(vm);
    struct reader reader = j9_reader(j9);
    const uint64_t first = j9_read(j9, &reader, type->address, "J9Class.ramMethods");
    const uint64_t method_bytes = j9_size(j9, &reader, "J9Method");
    const uint64_t count =
        j9_read(j9, &reader, j9_class_of(type)->rom_class, "J9ROMClass.romMethodCount");
    for (uint64_t index = 0; index < smaller(count, MOST_METHODS); index++) {
        VECTOR_PUSH(methods, first + index * method_bytes);
    }
    return reader.error;
}

struct rom_place {
    uint64_t start;
    const struct j9_class *type;
};

struct rom_places VECTOR_OF(struct rom_place);

static int compare_places(const void *left, const void *right) {
    const struct rom_place *first = left;
    const struct rom_place *second = right;
    return first->start != second->start
               ? compare_unsigned(first->start, second->start)
               : compare_unsigned(first->type->java.index, second->type->java.index);
}

static struct error *sort_rom_classes(void *owner, void *product, struct notes *notes) {
    (void)notes;
    const struct class_list *classes = &((const struct j9 *)owner)->classes->list;
    struct rom_places *places = product;
    for (size_t index = 0; index < classes->count; index++) {
        const struct j9_class *type = j9_class_of(classes->items[index]);
        if (type->java.kind == CLASS_INSTANCE) {
            VECTOR_PUSH(places, (struct rom_place){type->rom_class, type});
        }
    }
    VECTOR_SORT(places, compare_places);
    return NULL;
}

static void release_places(void *product) {
    struct rom_places *places = product;
    VECTOR_FREE(places);
}

static const struct j9_class *class_with_rom_at(struct j9 *j9, uint64_t address) {
    static const struct lazy_recipe recipe = {sizeof(struct rom_places), sort_rom_classes,
                                              release_places};
    const struct rom_places *places = lazy_infallible(&j9->vm.lazies, &recipe, j9);
    size_t low = 0;
    for (size_t high = places->count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (places->items[middle].start <= address) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    const struct j9_class *type = low > 0 ? places->items[low - 1].type : NULL;
    struct reader reader = j9_reader(j9);
    const bool holds = type != NULL && range_holds(rom_class_range(j9, &reader, type), address);
    return succeeded(reader.error) && holds ? type : NULL;
}

const struct j9_method *j9_method_around(struct j9 *j9, uint64_t address) {
    const struct j9_class *type = j9->classes != NULL ? class_with_rom_at(j9, address) : NULL;
    struct address_list methods = {0};
    error_free(type != NULL ? j9_class_methods(&j9->vm, &type->java, &methods) : NULL);
    const struct j9_method *found = NULL;
    for (size_t index = 0; index < methods.count && found == NULL; index++) {
        const struct j9_method *method = j9_method_at(j9, methods.items[index]);
        if (method != NULL && address >= method->rom_method &&
            address < method->rom_code + larger(method->java.code_bytes, 1)) {
            found = method;
        }
    }
    VECTOR_FREE(&methods);
    return found;
}

const struct j9_method *j9_method_with_code_at(struct j9 *j9, uint64_t address) {
    const struct j9_method *method = j9_method_around(j9, address);
    return method != NULL && address - method->code_address < method->java.code_bytes ? method
                                                                                      : NULL;
}
