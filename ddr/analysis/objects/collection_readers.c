#include "ddr/analysis/objects/collection_readers.h"

#include <string.h>

#include "core/base/limits.h"
#include "core/base/progress.h"

static struct error *damaged(const struct item_walk *walk, const char *problem) {
    return error_at(ERROR_DAMAGED, walk->collection.address, "the %s at " ADDRESS_FORMAT " %s",
                    walk->collection.type->name, walk->collection.address, problem);
}

struct error *item_walk_read(const struct item_walk *walk, size_t position, uint64_t *bits) {
    const struct java_field *field = class_instance_field(walk->owner, walk->names[position]);
    if (field == NULL) {
        return error_create(ERROR_UNSUPPORTED, "this %s has no field %s", walk->owner->name,
                            walk->names[position]);
    }
    struct java_value value;
    TRY(vm_read_field(walk->vm, &walk->collection, field, &value));
    *bits = value.bits;
    return NULL;
}

static struct error *open_object(const struct item_walk *walk, uint64_t address,
                                 struct java_object *object) {
    *object = (struct java_object){0};
    return address != 0 ? vm_object_at(walk->vm, address, object) : NULL;
}

static struct error *follow(const struct item_walk *walk, size_t position,
                            struct java_object *object) {
    uint64_t address = 0;
    TRY(item_walk_read(walk, position, &address));
    return open_object(walk, address, object);
}

static struct error *read_slot(const struct item_walk *walk, const struct java_object *array,
                               uint64_t index, uint64_t *address) {
    if (index >= array->length || array->type->kind != CLASS_OBJECT_ARRAY) {
        return damaged(walk, "has more items than its array holds");
    }
    struct java_value value;
    TRY(vm_read_element(walk->vm, array, (uint32_t)index, &value));
    *address = value.bits;
    return NULL;
}

static bool has_field(const struct java_object *object, const char *name) {
    return class_instance_field(object->type, name) != NULL;
}

static struct java_value unmasked(const struct item_walk *walk, uint64_t address) {
    return (struct java_value){.type = 'L', .bits = address == walk->placeholder ? 0 : address};
}

static struct error *give_entry(const struct item_walk *walk, uint64_t key, uint64_t value) {
    TRY(progress_check());
    const struct collection_item item = {.key = unmasked(walk, key),
                                         .value = unmasked(walk, value)};
    return walk->visit(walk->context, &item);
}

static struct error *give_item(const struct item_walk *walk, uint64_t value) {
    return give_entry(walk, 0, value);
}

struct error *read_no_items(struct item_walk *walk) {
    (void)walk;
    return NULL;
}

struct error *read_item_fields(struct item_walk *walk) {
    uint64_t item = 0;
    TRY(item_walk_read(walk, 0, &item));
    TRY(give_item(walk, item));
    if (walk->names[1] == NULL) {
        return NULL;
    }
    TRY(item_walk_read(walk, 1, &item));
    return unmasked(walk, item).bits != 0 ? give_item(walk, item) : NULL;
}

struct error *read_entry_fields(struct item_walk *walk) {
    uint64_t key = 0;
    uint64_t value = 0;
    TRY(item_walk_read(walk, 0, &key));
    TRY(item_walk_read(walk, 1, &value));
    return give_entry(walk, key, value);
}

struct error *read_copies(struct item_walk *walk) {
    uint64_t item = 0;
    uint64_t count = 0;
    TRY(item_walk_read(walk, 0, &item));
    TRY(item_walk_read(walk, 1, &count));
    if (count > LIMIT_COLLECTION_LINKS) {
        return damaged(walk, "claims too many items");
    }
    for (uint64_t index = 0; index < count; index++) {
        TRY(give_item(walk, item));
    }
    return NULL;
}

/* Wraps around at the array's end. */
static struct error *give_slots(const struct item_walk *walk, const struct java_object *array,
                                uint64_t first, uint64_t count) {
    if (count > array->length) {
        return damaged(walk, "has more items than its array holds");
    }
    for (uint64_t index = 0; index < count; index++) {
        uint64_t item = 0;
        TRY(read_slot(walk, array, (first + index) % array->length, &item));
        TRY(give_item(walk, item));
    }
    return NULL;
}

struct error *read_array(struct item_walk *walk) {
    struct java_object array;
    TRY(follow(walk, 0, &array));
    uint64_t count = array.length;
    uint64_t first = 0;
    if (walk->names[1] != NULL) {
        TRY(item_walk_read(walk, 1, &count));
    }
    if (walk->names[2] != NULL) {
        TRY(item_walk_read(walk, 2, &first));
    }
    return give_slots(walk, &array, first, count);
}

struct error *read_ring(struct item_walk *walk) {
    struct java_object array;
    uint64_t head = 0;
    uint64_t tail = 0;
    TRY(follow(walk, 0, &array));
    TRY(item_walk_read(walk, 1, &head));
    TRY(item_walk_read(walk, 2, &tail));
    return give_slots(walk, &array, head, tail >= head ? tail - head : tail + array.length - head);
}

struct error *read_sparse_array(struct item_walk *walk) {
    struct java_object array;
    TRY(follow(walk, 0, &array));
    for (uint32_t index = 0; index < array.length; index++) {
        uint64_t item = 0;
        TRY(read_slot(walk, &array, index, &item));
        if (item != 0) {
            TRY(give_item(walk, item));
        }
    }
    return NULL;
}

struct error *read_pair_array(struct item_walk *walk) {
    struct java_object array;
    TRY(follow(walk, 0, &array));
    for (uint64_t index = 0; index < array.length; index += 2) {
        uint64_t key = 0;
        uint64_t value = 0;
        TRY(read_slot(walk, &array, index, &key));
        TRY(read_slot(walk, &array, index + 1, &value));
        if (key != 0) {
            TRY(give_entry(walk, key, value));
        }
    }
    return NULL;
}

struct error *read_enum_map(struct item_walk *walk) {
    struct java_object values;
    struct java_object keys;
    TRY(follow(walk, 0, &values));
    TRY(follow(walk, 1, &keys));
    for (uint32_t index = 0; index < values.length; index++) {
        uint64_t key = 0;
        uint64_t value = 0;
        TRY(read_slot(walk, &keys, index, &key));
        TRY(read_slot(walk, &values, index, &value));
        if (value != 0) {
            TRY(give_entry(walk, key, value));
        }
    }
    return NULL;
}

struct error *read_enum_set(struct item_walk *walk) {
    struct java_object constants;
    struct java_object words = {0};
    uint64_t word = 0;
    TRY(follow(walk, 1, &constants));
    TRY(constants.length > 64 ? follow(walk, 0, &words) : item_walk_read(walk, 0, &word));
    for (uint32_t index = 0; index < constants.length; index++) {
        if (words.address != 0 && index % 64 == 0) {
            struct java_value element;
            TRY(vm_read_element(walk->vm, &words, index / 64, &element));
            word = element.bits;
        }
        if ((word >> (index % 64)) & 1) {
            uint64_t constant = 0;
            TRY(read_slot(walk, &constants, index, &constant));
            TRY(give_item(walk, constant));
        }
    }
    return NULL;
}

typedef struct error *node_reader(struct item_walk *walk, const struct java_object *node);

/* Follows `link` to a null, leaving `node` at the last one. Circles are found as in Brent, "An
 * improved Monte Carlo factorization algorithm" (1980). `read_node` may be null. */
static struct error *follow_chain(struct item_walk *walk, struct java_object *node,
                                  const char *link, node_reader *read_node) {
    uint64_t landmark = 0;
    for (uint64_t step = 1; node->address != 0; step++) {
        if (node->address == landmark || ++walk->links_followed > LIMIT_COLLECTION_LINKS) {
            return damaged(walk, "has links that run in a circle");
        }
        if ((step & (step - 1)) == 0) {
            landmark = node->address;
        }
        if (read_node != NULL) {
            TRY(read_node(walk, node));
        }
        struct java_object next = {0};
        if (has_field(node, link)) {
            TRY(vm_follow(walk->vm, node, link, &next));
        }
        if (next.address == 0) {
            break;
        }
        *node = next;
    }
    return NULL;
}

static struct error *give_list_node(struct item_walk *walk, const struct java_object *node) {
    struct java_value item;
    TRY(vm_read_named(walk->vm, node, "item", &item));
    return give_item(walk, item.bits);
}

struct error *read_linked_list(struct item_walk *walk) {
    struct java_object node;
    TRY(follow(walk, 0, &node));
    return follow_chain(walk, &node, "next", give_list_node);
}

static struct error *give_queue_node(struct item_walk *walk, const struct java_object *node) {
    struct java_value item;
    struct java_value is_data = {.bits = 1};
    TRY(vm_read_named(walk->vm, node, "item", &item));
    /* A transfer queue also has nodes for consumers that wait. */
    if (has_field(node, "isData")) {
        TRY(vm_read_named(walk->vm, node, "isData", &is_data));
    }
    const bool present = item.bits != 0 && item.bits != node->address && is_data.bits != 0;
    return present ? give_item(walk, item.bits) : NULL;
}

struct error *read_linked_queue(struct item_walk *walk) {
    struct java_object node;
    TRY(follow(walk, 0, &node));
    /* A lock-free deque lets its head lag behind the first node. */
    TRY(follow_chain(walk, &node, "prev", NULL));
    return follow_chain(walk, &node, "next", give_queue_node);
}

static struct error *read_entry(const struct item_walk *walk, const struct java_object *node,
                                struct java_value *key, struct java_value *value) {
    const bool weak = node->type->referent_strength != STRENGTH_STRONG;
    TRY(vm_read_named(walk->vm, node, weak ? "referent" : "key", key));
    return vm_read_named(walk->vm, node, has_field(node, "val") ? "val" : "value", value);
}

static struct error *give_map_node(struct item_walk *walk, const struct java_object *node) {
    struct java_value key;
    struct java_value value;
    TRY(read_entry(walk, node, &key, &value));
    /* Markers, reservations and removed entries of the concurrent maps. */
    if ((key.bits == 0 || value.bits == 0) && strstr(walk->owner->name, ".concurrent.") != NULL) {
        return NULL;
    }
    /* A ThreadLocalMap's stale entries are shown, since they are how it leaks. */
    if (key.bits == 0 && class_extends(walk->owner, "java.util.WeakHashMap")) {
        return NULL;
    }
    return give_entry(walk, key.bits, value.bits);
}

struct error *read_linked_map(struct item_walk *walk) {
    struct java_object node;
    TRY(follow(walk, 0, &node));
    return follow_chain(walk, &node, walk->names[1], give_map_node);
}

static struct error *give_unless_header(struct item_walk *walk, const struct java_object *node) {
    uint64_t header = 0;
    TRY(item_walk_read(walk, 0, &header));
    return node->address != header ? give_map_node(walk, node)
                                   : error_create(ERROR_ENOUGH, "the ring is closed");
}

struct error *read_map_ring(struct item_walk *walk) {
    struct java_object header;
    struct java_object node = {0};
    TRY(follow(walk, 0, &header));
    const char *link = header.address != 0 && has_field(&header, "nxt") ? "nxt" : "after";
    TRY(header.address != 0 ? vm_follow(walk->vm, &header, link, &node) : NULL);
    return follow_chain(walk, &node, link, give_unless_header);
}

struct error *read_skip_list(struct item_walk *walk) {
    struct java_object index;
    struct java_object node = {0};
    TRY(follow(walk, 0, &index));
    if (index.address != 0) {
        TRY(vm_follow(walk->vm, &index, "node", &node));
    }
    return follow_chain(walk, &node, "next", give_map_node);
}

static struct error *open_slot(const struct item_walk *walk, const struct java_object *table,
                               uint64_t index, struct java_object *node) {
    uint64_t address = 0;
    TRY(read_slot(walk, table, index, &address));
    return open_object(walk, address, node);
}

static struct error *give_bucket(struct item_walk *walk, struct java_object node) {
    /* A ConcurrentHashMap puts a header before a bucket that it made into a tree. */
    if (node.address != 0 && has_field(&node, "first")) {
        const struct java_object header = node;
        TRY(vm_follow(walk->vm, &header, "first", &node));
    }
    /* The `next` of a ThreadLocalMap's entry is Reference's own: it has no chains. */
    const struct java_field *link = node.address ? class_instance_field(node.type, "next") : NULL;
    if (link != NULL && strcmp(link->owner->name, "java.lang.ref.Reference") == 0) {
        return give_map_node(walk, &node);
    }
    return follow_chain(walk, &node, "next", give_map_node);
}

static struct error *read_bucket(struct item_walk *walk, const struct java_object *table,
                                 uint64_t index) {
    struct java_object node;
    TRY(open_slot(walk, table, index, &node));
    if (node.address == 0 || !has_field(&node, "nextTable")) {
        return give_bucket(walk, node);
    }
    /* A ConcurrentHashMap that is growing has split this bucket into two of its next table. */
    struct java_object next_table;
    TRY(vm_follow(walk->vm, &node, "nextTable", &next_table));
    TRY(open_slot(walk, &next_table, index, &node));
    TRY(give_bucket(walk, node));
    TRY(open_slot(walk, &next_table, index + table->length, &node));
    return give_bucket(walk, node);
}

struct error *read_buckets(struct item_walk *walk) {
    struct java_object table;
    /* Before Android 7, a HashMap keeps the entry of the null key outside its table. */
    if (class_instance_field(walk->owner, "entryForNullKey") != NULL) {
        struct java_object map = walk->collection;
        struct java_object entry;
        map.type = walk->owner;
        TRY(vm_follow(walk->vm, &map, "entryForNullKey", &entry));
        TRY(give_bucket(walk, entry));
    }
    TRY(follow(walk, 0, &table));
    for (uint32_t index = 0; index < table.length; index++) {
        TRY(read_bucket(walk, &table, index));
    }
    return NULL;
}

struct error *read_buckets_down(struct item_walk *walk) {
    struct java_object table;
    TRY(follow(walk, 0, &table));
    for (uint32_t index = table.length; index > 0; index--) {
        TRY(read_bucket(walk, &table, index - 1));
    }
    return NULL;
}

struct error *read_tree(struct item_walk *walk) {
    /* A red-black tree of 2^31 entries is at most 62 deep. */
    struct java_object ancestors[64];
    size_t depth = 0;
    struct java_object node;
    uint64_t size = 0;
    TRY(follow(walk, 0, &node));
    TRY(item_walk_read(walk, 1, &size));
    /* The size lags by one while an entry is being added. */
    const uint64_t most_entries = smaller(size + 1, LIMIT_COLLECTION_LINKS);
    while (node.address != 0 || depth > 0) {
        if (node.address == 0) {
            depth--;
            TRY(give_map_node(walk, &ancestors[depth]));
            TRY(vm_follow(walk->vm, &ancestors[depth], "right", &node));
        } else if (depth == COUNT_OF(ancestors) || ++walk->links_followed > most_entries) {
            return damaged(walk, "has links that do not form a tree of its size");
        } else {
            ancestors[depth] = node;
            TRY(vm_follow(walk->vm, &ancestors[depth++], "left", &node));
        }
    }
    return NULL;
}
