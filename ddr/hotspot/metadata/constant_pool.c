#include "ddr/hotspot/metadata/constant_pool.h"

#include "ddr/hotspot/metadata/classes.h"
#include "ddr/model/java_text.h"
#include "ddr/model/opcodes.h"

/* The class file's tags, and from 100 on the VM's own. */
enum {
    TAG_TEXT = 1,
    TAG_INTEGER = 3,
    TAG_FLOAT = 4,
    TAG_LONG = 5,
    TAG_DOUBLE = 6,
    TAG_CLASS = 7,
    TAG_STRING = 8,
    TAG_FIELD = 9,
    TAG_METHOD = 10,
    TAG_INTERFACE_METHOD = 11,
    TAG_NAME_AND_TYPE = 12,
    TAG_METHOD_HANDLE = 15,
    TAG_METHOD_TYPE = 16,
    TAG_DYNAMIC = 17,
    TAG_CALL_SITE = 18,
    TAG_UNRESOLVED_CLASS = 100,
    TAG_FAILED_CLASS = 103,
    TAG_FAILED_METHOD_HANDLE = 104,
    TAG_FAILED_METHOD_TYPE = 105,
    TAG_FAILED_DYNAMIC = 106,
};

/* An Array<T> starts with its length, and its items are aligned after that. */
enum {
    SMALL_ITEMS = 4,
    ALIGNED_ITEMS = 8
};

struct entry_array {
    struct vm_field array;
    struct vm_field pool_index;
    int64_t size;
};

struct pool_layout {
    struct vm_field tags;
    struct vm_field length;
    struct vm_field cache;
    struct vm_field resolved_classes;
    struct vm_field pool_objects; /* the map is in one or the other */
    struct vm_field cache_objects;
    int64_t size;
    /* The cache is followed by entries of one kind, except those that have moved into arrays. */
    struct vm_field cache_length;
    struct vm_field entry_indexes;
    int64_t cache_size;
    int64_t entry_size;
    struct entry_array arrays[CACHE_OBJECTS];
};

#define OPTIONAL(...) OPTIONAL_FIELD(struct pool_layout, __VA_ARGS__)
#define ENTRY_ARRAY(table, member, type)                                                           \
    OPTIONAL(arrays[table].array, "ConstantPoolCache::" member),                                   \
        OPTIONAL(arrays[table].pool_index, type "::_cpool_index"),                                 \
        OPTIONAL_SIZE(struct pool_layout, arrays[table].size, type)

static const struct layout_row rows[] = {
    REQUIRED_FIELD(struct pool_layout, tags, "ConstantPool::_tags"),
    REQUIRED_FIELD(struct pool_layout, length, "ConstantPool::_length"),
    REQUIRED_FIELD(struct pool_layout, cache, "ConstantPool::_cache"),
    OPTIONAL(resolved_classes, "ConstantPool::_resolved_klasses"),
    OPTIONAL(pool_objects, "ConstantPool::_reference_map"),
    OPTIONAL(cache_objects, "ConstantPoolCache::_reference_map"),
    REQUIRED_SIZE(struct pool_layout, size, "ConstantPool"),
    OPTIONAL(cache_length, "ConstantPoolCache::_length"),
    OPTIONAL(entry_indexes, "ConstantPoolCacheEntry::_indices"),
    REQUIRED_SIZE(struct pool_layout, cache_size, "ConstantPoolCache"),
    OPTIONAL_SIZE(struct pool_layout, entry_size, "ConstantPoolCacheEntry"),
    ENTRY_ARRAY(CACHE_FIELDS, "_resolved_field_entries", "ResolvedFieldEntry"),
    ENTRY_ARRAY(CACHE_METHODS, "_resolved_method_entries", "ResolvedMethodEntry"),
    ENTRY_ARRAY(CACHE_CALL_SITES, "_resolved_indy_entries", "ResolvedIndyEntry"),
};

static struct error *bind_layout(void *owner, void *product, struct notes *notes) {
    (void)notes;
    return LAYOUT_BIND(&((struct hotspot *)owner)->layout, rows, product);
}

void constant_pool_open(struct hotspot *hotspot, uint64_t address, struct constant_pool *pool) {
    static const struct lazy_recipe recipe = {sizeof(struct pool_layout), bind_layout, NULL};
    *pool = (struct constant_pool){.hotspot = hotspot, .address = address};
    pool->reader = hotspot_reader(hotspot);
    struct reader *reader = &pool->reader;
    reader_fail(reader, lazy_get(&hotspot->vm.lazies, &recipe, hotspot, NULL, &pool->layout));
    if (reader->error == NULL) {
        const uint16_t length = (uint16_t)reader_field(reader, address, pool->layout->length);
        const uint64_t tags = reader_field(reader, address, pool->layout->tags);
        pool->cache = reader_field(reader, address, pool->layout->cache);
        pool->tags = reader_view(reader, tags + SMALL_ITEMS, length);
        pool->length = pool->tags != NULL ? length : 0;
    }
}

struct error *constant_pool_close(struct constant_pool *pool) {
    arena_free(&pool->arena);
    return pool->reader.error;
}

static void expect(struct constant_pool *pool, bool condition, uint32_t index) {
    if (!condition && pool->reader.error == NULL) {
        reader_fail(&pool->reader, error_at(ERROR_DAMAGED, pool->address,
                                            "the constant pool at " ADDRESS_FORMAT
                                            " has no fitting entry %" PRIu32,
                                            pool->address, index));
    }
}

uint32_t constant_pool_index(struct constant_pool *pool, enum cache_table table, uint32_t operand) {
    const struct pool_layout *layout = pool->layout;
    struct reader *reader = &pool->reader;
    if (reader->error != NULL) {
        return 0;
    }
    if (table == CACHE_OBJECTS) {
        const uint64_t map = vm_field_exists(layout->pool_objects)
                                 ? reader_field(reader, pool->address, layout->pool_objects)
                                 : reader_field(reader, pool->cache, layout->cache_objects);
        expect(pool, operand < reader_unsigned(reader, map, 4), operand);
        return (uint32_t)reader_unsigned(reader, map + SMALL_ITEMS + 2 * (uint64_t)operand, 2);
    }
    const struct entry_array *entries = &layout->arrays[table];
    if (vm_field_exists(entries->array)) {
        const uint64_t array = reader_field(reader, pool->cache, entries->array);
        expect(pool, operand < reader_unsigned(reader, array, 4), operand);
        const uint64_t entry = array + ALIGNED_ITEMS + operand * (uint64_t)entries->size;
        return (uint32_t)reader_field(reader, entry, entries->pool_index);
    }
    expect(pool, operand < reader_field(reader, pool->cache, layout->cache_length), operand);
    const uint64_t entry =
        pool->cache + (uint64_t)layout->cache_size + operand * (uint64_t)layout->entry_size;
    return (uint16_t)reader_field(reader, entry, layout->entry_indexes);
}

/* Whether the VM has resolved an entry, or failed to, makes no difference to what it says. */
static uint32_t tag_at(struct constant_pool *pool, uint32_t index) {
    expect(pool, index < pool->length, index);
    const uint32_t tag = pool->reader.error == NULL ? pool->tags[index] : 0;
    return tag == TAG_UNRESOLVED_CLASS || tag == TAG_FAILED_CLASS ? TAG_CLASS
           : tag == TAG_FAILED_METHOD_HANDLE                      ? TAG_METHOD_HANDLE
           : tag == TAG_FAILED_METHOD_TYPE                        ? TAG_METHOD_TYPE
           : tag == TAG_FAILED_DYNAMIC                            ? TAG_DYNAMIC
                                                                  : tag;
}

static uint64_t word_at(struct constant_pool *pool, uint32_t index) {
    return pool->reader.error != NULL
               ? 0
               : reader_word(&pool->reader,
                             pool->address + (uint64_t)pool->layout->size + 8 * (uint64_t)index);
}

/* Most entries are two indexes. */
static uint32_t first_of(struct constant_pool *pool, uint32_t index) {
    return (uint16_t)word_at(pool, index);
}

static uint32_t second_of(struct constant_pool *pool, uint32_t index) {
    return (uint16_t)(word_at(pool, index) >> 16);
}

static const char *symbol_at(struct constant_pool *pool, uint32_t index) {
    return hotspot_read_symbol(pool->hotspot, &pool->reader, word_at(pool, index) & ~UINT64_C(1),
                               &pool->arena);
}

const char *constant_pool_text(struct constant_pool *pool, uint32_t index) {
    expect(pool, tag_at(pool, index) == TAG_TEXT, index);
    return symbol_at(pool, index);
}

static uint32_t name_and_type_of(struct constant_pool *pool, uint32_t index) {
    const uint32_t tag = tag_at(pool, index);
    expect(pool,
           (tag >= TAG_FIELD && tag <= TAG_INTERFACE_METHOD) || tag == TAG_DYNAMIC ||
               tag == TAG_CALL_SITE,
           index);
    const uint32_t pair = second_of(pool, index);
    expect(pool, tag_at(pool, pair) == TAG_NAME_AND_TYPE, pair);
    return pair;
}

const char *constant_pool_signature(struct constant_pool *pool, uint32_t index) {
    return constant_pool_text(pool, second_of(pool, name_and_type_of(pool, index)));
}

char constant_pool_type(struct constant_pool *pool, uint32_t index) {
    const uint32_t tag = tag_at(pool, index);
    if (tag >= TAG_INTEGER && tag <= TAG_DOUBLE) {
        return "IFJD"[tag - TAG_INTEGER];
    }
    return stack_type_of(*(tag == TAG_DYNAMIC ? constant_pool_signature(pool, index) : "L"));
}

static const char *class_name_at(struct constant_pool *pool, uint32_t index) {
    expect(pool, tag_at(pool, index) == TAG_CLASS, index);
    if (pool->reader.error != NULL) {
        return "";
    }
    if (vm_field_exists(pool->layout->resolved_classes)) {
        return java_class_name(&pool->arena, constant_pool_text(pool, second_of(pool, index)));
    }
    /* Older VMs overwrite the name, which is marked by its low bit, with the class. */
    const uint64_t word = word_at(pool, index);
    if (word % 2 != 0) {
        return java_class_name(&pool->arena, symbol_at(pool, index));
    }
    const struct hotspot_classes *classes = NULL;
    reader_fail(&pool->reader, hotspot_classes(pool->hotspot, NULL, &classes));
    const struct hotspot_class *type = classes != NULL ? hotspot_class_at(classes, word) : NULL;
    expect(pool, type != NULL, index);
    return type != NULL ? type->java.name : "";
}

static void describe_member(struct constant_pool *pool, uint32_t index, struct text *text) {
    const uint32_t pair = name_and_type_of(pool, index);
    if (tag_at(pool, index) <= TAG_INTERFACE_METHOD) {
        text_format(text, "%s.", class_name_at(pool, first_of(pool, index)));
    }
    text_append(text, constant_pool_text(pool, first_of(pool, pair)));
    text_format(text, ":%s", constant_pool_text(pool, second_of(pool, pair)));
}

void constant_pool_describe(struct constant_pool *pool, uint32_t index, struct text *text) {
    const uint32_t tag = tag_at(pool, index);
    const uint64_t word = word_at(pool, index);
    if (tag >= TAG_INTEGER && tag <= TAG_DOUBLE) {
        const uint64_t bits = tag <= TAG_FLOAT ? (uint32_t)word : word;
        java_append_primitive(text,
                              (struct java_value){constant_pool_type(pool, index), bits, bits});
    } else if (tag == TAG_CLASS) {
        text_append(text, class_name_at(pool, index));
    } else if (tag == TAG_STRING) {
        /* An anonymous class of an older VM may have any object patched in here. */
        text_format(text, "\"%s\"", word > 1 ? symbol_at(pool, index) : "");
    } else if (tag == TAG_METHOD_TYPE) {
        text_append(text, constant_pool_text(pool, first_of(pool, index)));
    } else {
        describe_member(pool, tag == TAG_METHOD_HANDLE ? second_of(pool, index) : index, text);
    }
}
