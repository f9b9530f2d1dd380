#include "ddr/hotspot/flags.h"

#include "core/base/limits.h"
#include "ddr/model/java_text.h"

struct flag_type {
    const char *name;
    enum {
        FLAG_BOOLEAN,
        FLAG_SIGNED,
        FLAG_UNSIGNED,
        FLAG_REAL,
        FLAG_TEXT
    } kind;
    uint8_t width;
};

/* Older VMs name a flag's type; newer ones give its place in this list. */
static const struct flag_type flag_types[] = {
    {"bool", FLAG_BOOLEAN, 1},    {"int", FLAG_SIGNED, 4},     {"uint", FLAG_UNSIGNED, 4},
    {"intx", FLAG_SIGNED, 8},     {"uintx", FLAG_UNSIGNED, 8}, {"uint64_t", FLAG_UNSIGNED, 8},
    {"size_t", FLAG_UNSIGNED, 8}, {"double", FLAG_REAL, 8},    {"ccstr", FLAG_TEXT, 8},
    {"ccstrlist", FLAG_TEXT, 8},
};

static const char *const origins[] = {
    "default",   "command line", "environment", "configuration file", "management",
    "ergonomic", "attach",       "internal",    "runtime image",
};

enum {
    ORIGIN_MASK = 15
};

struct flag {
    const char *name;
    const struct flag_type *type;
    uint64_t bits;
    uint64_t origin;
};

struct flag_list VECTOR_OF(struct flag);

struct flag_layout {
    struct vm_field table, count, name, type, address, origin;
    int64_t size;
};

static const struct layout_row rows[] = {
    REQUIRED_FIELD(struct flag_layout, table, "JVMFlag::flags|Flag::flags"),
    REQUIRED_FIELD(struct flag_layout, count, "JVMFlag::numFlags|Flag::numFlags"),
    REQUIRED_FIELD(struct flag_layout, name, "JVMFlag::_name|Flag::_name"),
    REQUIRED_FIELD(struct flag_layout, type, "JVMFlag::_type|Flag::_type"),
    REQUIRED_FIELD(struct flag_layout, address, "JVMFlag::_addr|Flag::_addr"),
    REQUIRED_FIELD(struct flag_layout, origin, "JVMFlag::_flags|Flag::_flags"),
    REQUIRED_SIZE(struct flag_layout, size, "JVMFlag|Flag"),
};

static const struct flag_type *read_type(struct reader *reader, const struct flag_layout *layout,
                                         uint64_t flag) {
    const uint64_t type = reader_field(reader, flag, layout->type);
    const char *name = layout->type.width == sizeof(uint64_t) ? reader_string(reader, type) : NULL;
    for (size_t index = 0; index < COUNT_OF(flag_types); index++) {
        if (name != NULL ? strcmp(name, flag_types[index].name) == 0 : index == type) {
            return &flag_types[index];
        }
    }
    return NULL;
}

static int compare_flags(const void *left, const void *right) {
    return strcmp(((const struct flag *)left)->name, ((const struct flag *)right)->name);
}

static struct error *read_flags(void *owner, void *product, struct notes *notes) {
    const struct hotspot *hotspot = owner;
    struct flag_list *flags = product;
    struct flag_layout layout;
    (void)notes;
    TRY(LAYOUT_BIND(&hotspot->layout, rows, &layout));
    struct reader reader = hotspot_reader(hotspot);
    const uint64_t table = reader_field(&reader, 0, layout.table);
    const uint64_t count = smaller(reader_field(&reader, 0, layout.count), LIMIT_LAYOUT_ENTRIES);
    /* The last entry only ends the table. */
    for (uint64_t index = 0; index + 1 < count && reader.error == NULL; index++) {
        const uint64_t entry = table + index * (uint64_t)layout.size;
        const uint64_t address = reader_field(&reader, entry, layout.address);
        const struct flag_type *type = read_type(&reader, &layout, entry);
        if (type != NULL && address != 0) {
            const uint64_t bits = reader_unsigned(&reader, address, type->width);
            VECTOR_PUSH(
                flags,
                (struct flag){
                    reader_string(&reader, reader_field(&reader, entry, layout.name)),
                    type,
                    type->kind == FLAG_SIGNED ? (uint64_t)sign_extend(bits, type->width) : bits,
                    reader_field(&reader, entry, layout.origin) & ORIGIN_MASK,
                });
        }
    }
    VECTOR_SORT(flags, compare_flags);
    return error_context(reader.error, "the VM's flags cannot be read");
}

static void release_flags(void *product) {
    VECTOR_FREE((struct flag_list *)product);
}

static const struct lazy_recipe recipe = {sizeof(struct flag_list), read_flags, release_flags};

struct error *hotspot_read_flags(struct hotspot *hotspot) {
    const struct flag_list *flags = NULL;
    return lazy_get(&hotspot->vm.lazies, &recipe, hotspot, NULL, &flags);
}

int64_t hotspot_flag(struct hotspot *hotspot, const char *name, int64_t otherwise) {
    const struct flag_list *flags = lazy_peek(&hotspot->vm.lazies, &recipe);
    const struct flag key = {.name = name};
    const struct flag *flag =
        flags == NULL || flags->count == 0
            ? NULL
            : bsearch(&key, flags->items, flags->count, sizeof(key), compare_flags);
    return flag != NULL ? (int64_t)flag->bits : otherwise;
}

static struct error *append_value(const struct hotspot *hotspot, const struct flag *flag,
                                  struct text *text) {
    const char *string = "";
    switch (flag->type->kind) {
    case FLAG_TEXT:
        if (flag->bits != 0) {
            TRY(memory_string(hotspot->memory, flag->bits, &string));
        }
        text_append(text, string);
        break;
    case FLAG_UNSIGNED:
        text_format(text, "%" PRIu64, flag->bits);
        break;
    default:
        java_append_primitive(text, (struct java_value){
                                        .type = (char)(flag->type->kind == FLAG_BOOLEAN ? 'Z'
                                                       : flag->type->kind == FLAG_REAL  ? 'D'
                                                                                        : 'J'),
                                        .bits = flag->bits,
                                    });
    }
    return NULL;
}

struct error *hotspot_each_flag(struct vm *vm, flag_visitor *visit, void *context) {
    struct hotspot *hotspot = hotspot_of(vm);
    const struct flag_list *flags = NULL;
    TRY(lazy_get(&hotspot->vm.lazies, &recipe, hotspot, NULL, &flags));
    struct text value = {0};
    struct error *error = NULL;
    for (size_t index = 0; index < flags->count && error == NULL; index++) {
        const struct flag *flag = &flags->items[index];
        text_clear(&value);
        const bool readable = succeeded(append_value(hotspot, flag, &value));
        error = visit(context, flag->name, readable ? text_string(&value) : NULL,
                      flag->origin < COUNT_OF(origins) ? origins[flag->origin] : "unknown");
    }
    text_free(&value);
    return error;
}
