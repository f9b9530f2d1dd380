#include "ddr/hotspot/metadata/method_search.h"

/* Bytecodes follow their ConstMethod, which begins a few words before with its constant pool. */
struct search_layout {
    struct vm_field pool, holder;
    int64_t size;
};

static const struct layout_row rows[] = {
    REQUIRED_FIELD(struct search_layout, pool, "ConstMethod::_constants"),
    REQUIRED_FIELD(struct search_layout, holder, "ConstantPool::_pool_holder"),
    REQUIRED_SIZE(struct search_layout, size, "ConstMethod"),
};

enum {
    LONGEST_CODE = 65535
};

/* The metadata of the loaded classes lies in few mappings, and nothing else needs searching. */
struct search {
    struct search_layout layout;
    VECTOR(const struct segment *) segments;
};

static bool is_searched(const struct search *search, const struct segment *segment) {
    for (size_t index = search->segments.count; index > 0; index--) {
        if (search->segments.items[index - 1] == segment) {
            return true;
        }
    }
    return false;
}

static struct error *prepare(void *owner, void *product, struct notes *notes) {
    struct hotspot *hotspot = owner;
    struct search *search = product;
    const struct hotspot_classes *classes = NULL;
    const struct layout_field *pool = layout_field(&hotspot->layout, "InstanceKlass::_constants");
    TRY(hotspot_classes(hotspot, notes, &classes));
    TRY(LAYOUT_BIND(&hotspot->layout, rows, &search->layout));
    for (size_t index = 0; index < classes->list.count && pool != NULL; index++) {
        const struct java_class *type = classes->list.items[index];
        uint64_t address = 0;
        if (type->kind == CLASS_INSTANCE &&
            memory_peek(hotspot->memory, type->address + pool->offset, sizeof(address), &address)) {
            const struct segment *segment = memory_segment(hotspot->memory, address);
            if (segment != NULL && !is_searched(search, segment)) {
                VECTOR_PUSH(&search->segments, segment);
            }
        }
    }
    return NULL;
}

static void release(void *product) {
    VECTOR_FREE(&((struct search *)product)->segments);
}

static const struct hotspot_method *search_class(struct hotspot *hotspot,
                                                 const struct java_class *type, uint64_t address) {
    struct address_list methods = {0};
    const struct hotspot_method *found = NULL;
    error_free(hotspot_class_methods(hotspot, type, &methods));
    for (size_t index = 0; index < methods.count && found == NULL; index++) {
        const struct hotspot_method *method = hotspot_method_at(hotspot, methods.items[index]);
        found =
            method != NULL && address - method->code_address < method->code_size ? method : NULL;
    }
    VECTOR_FREE(&methods);
    return found;
}

const struct hotspot_method *hotspot_method_with_code_at(struct hotspot *hotspot,
                                                         uint64_t address) {
    static const struct lazy_recipe recipe = {sizeof(struct search), prepare, release};
    const struct search *search = NULL;
    if (!succeeded(lazy_get(&hotspot->vm.lazies, &recipe, hotspot, NULL, &search)) ||
        !is_searched(search, memory_segment(hotspot->memory, address))) {
        return NULL;
    }
    const uint64_t nearest = (address & ~UINT64_C(7)) - (uint64_t)search->layout.size;
    for (uint64_t back = 0; back <= LONGEST_CODE; back += sizeof(uint64_t)) {
        uint64_t pool = 0;
        uint64_t holder = 0;
        if (!memory_peek(hotspot->memory, nearest - back + search->layout.pool.offset, sizeof(pool),
                         &pool)) {
            return NULL;
        }
        const struct hotspot_class *type =
            memory_peek(hotspot->memory, pool + search->layout.holder.offset, sizeof(holder),
                        &holder)
                ? hotspot_class_at(hotspot->classes, holder)
                : NULL;
        if (type != NULL) {
            return search_class(hotspot, &type->java, address);
        }
    }
    return NULL;
}
