#include "ddr/analysis/objects/collections.h"

#include <string.h>

#include "core/base/limits.h"
#include "ddr/analysis/objects/collection_readers.h"
#include "ddr/analysis/objects/key_range.h"
#include "ddr/model/object_reader.h"

/* A row applies to its class and the subclasses, provided that the class has the first field. */
struct collection_form {
    const char *class_name;
    enum collection_kind kind;
    /* Null for a view of the collection in the first field: a set of a map's keys or entries, a
     * list of its values, a sub-map, or with two more fields the stretch with that offset and size.
     */
    collection_reader *read;
    const char *names[3];
};

#define UTIL(name) "java.util." name
#define CONCURRENT(name) "java.util.concurrent." name
#define WRAPPER(name) "java.util.Collections$" name
#define IMMUTABLE(name) "java.util.ImmutableCollections$" name

static const struct collection_form forms[] = {
    {UTIL("ArrayList"), COLLECTION_LIST, read_array, {"elementData", "size"}},
    {UTIL("ArrayList$SubList"), COLLECTION_LIST, NULL, {"root", "offset", "size"}},
    {UTIL("ArrayList$SubList"), COLLECTION_LIST, NULL, {"this$0", "offset", "size"}},
    {UTIL("Arrays$ArrayList"), COLLECTION_LIST, read_array, {"a"}},
    {UTIL("Vector"), COLLECTION_LIST, read_array, {"elementData", "elementCount"}},
    {UTIL("LinkedList"), COLLECTION_LIST, read_linked_list, {"first"}},
    {UTIL("ArrayDeque"), COLLECTION_LIST, read_ring, {"elements", "head", "tail"}},
    {UTIL("PriorityQueue"), COLLECTION_LIST, read_array, {"queue", "size"}},
    {UTIL("HashSet"), COLLECTION_SET, NULL, {"map"}},
    {UTIL("TreeSet"), COLLECTION_SET, NULL, {"m"}},
    {UTIL("RegularEnumSet"), COLLECTION_SET, read_enum_set, {"elements", "universe"}},
    {UTIL("JumboEnumSet"), COLLECTION_SET, read_enum_set, {"elements", "universe"}},
    {UTIL("HashMap"), COLLECTION_MAP, read_buckets, {"table"}},
    {UTIL("HashMap$KeySet"), COLLECTION_SET, NULL, {"this$0"}},
    {UTIL("HashMap$Values"), COLLECTION_LIST, NULL, {"this$0"}},
    {UTIL("LinkedHashMap"), COLLECTION_MAP, read_linked_map, {"head", "after"}},
    {UTIL("TreeMap"), COLLECTION_MAP, read_tree, {"root", "size"}},
    {UTIL("Hashtable"), COLLECTION_MAP, read_buckets_down, {"table"}},
    {UTIL("Properties"), COLLECTION_MAP, NULL, {"map"}},
    {UTIL("WeakHashMap"), COLLECTION_MAP, read_buckets_down, {"table"}},
    {UTIL("IdentityHashMap"), COLLECTION_MAP, read_pair_array, {"table"}},
    {UTIL("EnumMap"), COLLECTION_MAP, read_enum_map, {"vals", "keyUniverse"}},
    {"java.lang.ThreadLocal$ThreadLocalMap", COLLECTION_MAP, read_buckets, {"table"}},

    {UTIL("HashMap$EntrySet"), COLLECTION_SET, NULL, {"this$0"}},
    {UTIL("LinkedHashMap$LinkedKeySet"), COLLECTION_SET, NULL, {"this$0"}},
    {UTIL("LinkedHashMap$LinkedValues"), COLLECTION_LIST, NULL, {"this$0"}},
    {UTIL("LinkedHashMap$LinkedEntrySet"), COLLECTION_SET, NULL, {"this$0"}},
    {UTIL("TreeMap$KeySet"), COLLECTION_SET, NULL, {"m"}},
    {UTIL("TreeMap$Values"), COLLECTION_LIST, NULL, {"this$0"}},
    {UTIL("TreeMap$EntrySet"), COLLECTION_SET, NULL, {"this$0"}},
    {UTIL("TreeMap$NavigableSubMap"), COLLECTION_MAP, NULL, {"m"}},
    {UTIL("TreeMap$NavigableSubMap$EntrySetView"), COLLECTION_SET, NULL, {"this$0"}},
    {UTIL("Hashtable$KeySet"), COLLECTION_SET, NULL, {"this$0"}},
    {UTIL("Hashtable$ValueCollection"), COLLECTION_LIST, NULL, {"this$0"}},
    {UTIL("Hashtable$EntrySet"), COLLECTION_SET, NULL, {"this$0"}},
    {UTIL("Properties$EntrySet"), COLLECTION_SET, NULL, {"entrySet"}},
    {UTIL("WeakHashMap$KeySet"), COLLECTION_SET, NULL, {"this$0"}},
    {UTIL("WeakHashMap$EntrySet"), COLLECTION_SET, NULL, {"this$0"}},
    {UTIL("IdentityHashMap$KeySet"), COLLECTION_SET, NULL, {"this$0"}},
    {UTIL("IdentityHashMap$EntrySet"), COLLECTION_SET, NULL, {"this$0"}},
    {UTIL("EnumMap$EntrySet"), COLLECTION_SET, NULL, {"this$0"}},

    /* Before JDK 8, and before Android 7. */
    {UTIL("LinkedHashMap"), COLLECTION_MAP, read_map_ring, {"header"}},
    /* Before Android 7, whose library came from Apache Harmony. */
    {UTIL("ArrayList"), COLLECTION_LIST, read_array, {"array", "size"}},
    {UTIL("HashSet"), COLLECTION_SET, NULL, {"backingMap"}},
    {UTIL("TreeSet"), COLLECTION_SET, NULL, {"backingMap"}},
    {CONCURRENT("CopyOnWriteArrayList"), COLLECTION_LIST, read_array, {"elements"}},

    {CONCURRENT("CopyOnWriteArrayList"), COLLECTION_LIST, read_array, {"array"}},
    {CONCURRENT("CopyOnWriteArraySet"), COLLECTION_SET, NULL, {"al"}},
    {CONCURRENT("ArrayBlockingQueue"),
     COLLECTION_LIST,
     read_array,
     {"items", "count", "takeIndex"}},
    {CONCURRENT("LinkedBlockingQueue"), COLLECTION_LIST, read_linked_queue, {"head"}},
    {CONCURRENT("LinkedBlockingDeque"), COLLECTION_LIST, read_linked_queue, {"first"}},
    {CONCURRENT("ConcurrentLinkedQueue"), COLLECTION_LIST, read_linked_queue, {"head"}},
    {CONCURRENT("ConcurrentLinkedDeque"), COLLECTION_LIST, read_linked_queue, {"head"}},
    {CONCURRENT("LinkedTransferQueue"), COLLECTION_LIST, read_linked_queue, {"head"}},
    {CONCURRENT("PriorityBlockingQueue"), COLLECTION_LIST, read_array, {"queue", "size"}},
    {CONCURRENT("DelayQueue"), COLLECTION_LIST, NULL, {"q"}},
    {CONCURRENT("ScheduledThreadPoolExecutor$DelayedWorkQueue"),
     COLLECTION_LIST,
     read_array,
     {"queue", "size"}},
    {CONCURRENT("ConcurrentHashMap"), COLLECTION_MAP, read_buckets, {"table"}},
    {CONCURRENT("ConcurrentHashMap$KeySetView"), COLLECTION_SET, NULL, {"map"}},
    {CONCURRENT("ConcurrentHashMap$ValuesView"), COLLECTION_LIST, NULL, {"map"}},
    {CONCURRENT("ConcurrentSkipListMap"), COLLECTION_MAP, read_skip_list, {"head"}},
    {CONCURRENT("ConcurrentHashMap$EntrySetView"), COLLECTION_SET, NULL, {"map"}},
    {CONCURRENT("ConcurrentSkipListMap$SubMap"), COLLECTION_MAP, NULL, {"m"}},
    {CONCURRENT("ConcurrentSkipListMap$KeySet"), COLLECTION_SET, NULL, {"m"}},
    {CONCURRENT("ConcurrentSkipListMap$Values"), COLLECTION_LIST, NULL, {"m"}},
    {CONCURRENT("ConcurrentSkipListMap$EntrySet"), COLLECTION_SET, NULL, {"m"}},
    {CONCURRENT("ConcurrentSkipListSet"), COLLECTION_SET, NULL, {"m"}},

    {WRAPPER("UnmodifiableCollection"), COLLECTION_LIST, NULL, {"c"}},
    {WRAPPER("SynchronizedCollection"), COLLECTION_LIST, NULL, {"c"}},
    {WRAPPER("CheckedCollection"), COLLECTION_LIST, NULL, {"c"}},
    {WRAPPER("UnmodifiableSet"), COLLECTION_SET, NULL, {"c"}},
    {WRAPPER("SynchronizedSet"), COLLECTION_SET, NULL, {"c"}},
    {WRAPPER("CheckedSet"), COLLECTION_SET, NULL, {"c"}},
    {WRAPPER("UnmodifiableMap"), COLLECTION_MAP, NULL, {"m"}},
    {WRAPPER("SynchronizedMap"), COLLECTION_MAP, NULL, {"m"}},
    {WRAPPER("CheckedMap"), COLLECTION_MAP, NULL, {"m"}},
    {WRAPPER("SetFromMap"), COLLECTION_SET, NULL, {"m"}},
    {WRAPPER("AsLIFOQueue"), COLLECTION_LIST, NULL, {"q"}},
    {WRAPPER("EmptyList"), COLLECTION_LIST, read_no_items, {NULL}},
    {WRAPPER("EmptySet"), COLLECTION_SET, read_no_items, {NULL}},
    {WRAPPER("EmptyMap"), COLLECTION_MAP, read_no_items, {NULL}},
    {WRAPPER("SingletonList"), COLLECTION_LIST, read_item_fields, {"element"}},
    {WRAPPER("SingletonSet"), COLLECTION_SET, read_item_fields, {"element"}},
    {WRAPPER("SingletonMap"), COLLECTION_MAP, read_entry_fields, {"k", "v"}},
    {WRAPPER("CopiesList"), COLLECTION_LIST, read_copies, {"element", "n"}},

    {IMMUTABLE("List12"), COLLECTION_LIST, read_item_fields, {"e0", "e1"}},
    {IMMUTABLE("ListN"), COLLECTION_LIST, read_array, {"elements"}},
    {IMMUTABLE("SubList"), COLLECTION_LIST, NULL, {"root", "offset", "size"}},
    {IMMUTABLE("Set12"), COLLECTION_SET, read_item_fields, {"e0", "e1"}},
    {IMMUTABLE("SetN"), COLLECTION_SET, read_sparse_array, {"elements"}},
    {IMMUTABLE("Map1"), COLLECTION_MAP, read_entry_fields, {"k0", "v0"}},
    {IMMUTABLE("MapN"), COLLECTION_MAP, read_pair_array, {"table"}},
};

/* Statics that stand for null, or for no item, in the classes whose names begin so. */
static const struct {
    const char *class_name;
    const char *field_name;
} placeholders[] = {
    {UTIL("WeakHashMap"), "NULL_KEY"},
    {UTIL("IdentityHashMap"), "NULL_KEY"},
    {UTIL("EnumMap"), "NULL"},
    {UTIL("ImmutableCollections"), "EMPTY"},
};

static const struct collection_form *find_form(const struct java_class *type,
                                               const struct java_class **owner) {
    for (size_t depth = 0; type != NULL && depth < LIMIT_CLASS_DEPTH; type = type->super, depth++) {
        const bool of_the_jdk = strncmp(type->name, "java.", strlen("java.")) == 0;
        for (size_t index = 0; of_the_jdk && index < COUNT_OF(forms); index++) {
            const struct collection_form *form = &forms[index];
            if (strcmp(form->class_name, type->name) == 0 &&
                (form->names[0] == NULL || class_instance_field(type, form->names[0]) != NULL)) {
                *owner = type;
                return form;
            }
        }
    }
    return NULL;
}

enum collection_kind collection_kind_of(const struct java_class *type) {
    const struct java_class *owner = NULL;
    const struct collection_form *form = find_form(type, &owner);
    return form != NULL ? form->kind : COLLECTION_NONE;
}

static struct error *find_placeholder(struct item_walk *walk) {
    for (size_t index = 0; index < COUNT_OF(placeholders); index++) {
        const char *name = placeholders[index].class_name;
        if (strncmp(walk->owner->name, name, strlen(name)) != 0) {
            continue;
        }
        const struct java_class *type = vm_class_named(walk->vm, name);
        const struct java_field *field =
            type != NULL ? class_static_field(type, placeholders[index].field_name) : NULL;
        if (field != NULL) {
            struct java_value value;
            TRY(vm_read_static(walk->vm, field, &value));
            walk->placeholder = value.bits;
        }
    }
    return NULL;
}

/* What a stack of views lets through of the collection at its bottom. */
struct view {
    struct vm *vm;
    enum collection_kind outermost;
    bool keys_only;
    bool gives_entries;
    bool is_reversed;
    VECTOR(struct collection_item) held_back; /* if reversed: until the last has been read */
    struct key_range range;
    uint64_t to_skip;
    uint64_t to_give;
    item_visitor *visit;
    void *context;
};

static struct error *give(const struct view *view, const struct collection_item *item) {
    struct collection_item given = *item;
    given.is_entry = view->gives_entries;
    if (view->outermost != COLLECTION_MAP && !view->gives_entries) {
        given = (struct collection_item){.key.type = 'L',
                                         .value = view->keys_only ? item->key : item->value};
    }
    return view->visit(view->context, &given);
}

static struct error *pass_through_view(void *context, const struct collection_item *item) {
    struct view *view = context;
    bool in_range = false;
    TRY(key_range_holds(view->vm, &view->range, item->key.bits, &in_range));
    if (!in_range) {
        return NULL;
    }
    if (view->to_skip > 0) {
        view->to_skip--;
        return NULL;
    }
    if (view->to_give == 0) {
        return error_create(ERROR_ENOUGH, "the end of a sublist");
    }
    view->to_give--;
    if (!view->is_reversed) {
        return give(view, item);
    }
    VECTOR_PUSH(&view->held_back, *item);
    return NULL;
}

static struct error *read_through_view(collection_reader *read, struct item_walk *walk,
                                       struct view *view) {
    struct error *error = read(walk);
    for (size_t index = view->held_back.count; index-- > 0 && error == NULL;) {
        error = give(view, &view->held_back.items[index]);
    }
    VECTOR_FREE(&view->held_back);
    return error_unless_enough(error);
}

/* What a view of a map says of its items: whether entries, which of them, and in which order. */
static struct error *read_map_view(const struct item_walk *walk, struct view *view) {
    static const char *const reversing_fields[] = {"reversed", "isDescending"};
    struct object_reader reader = {.vm = walk->vm};
    view->gives_entries |= strstr(walk->owner->name, "EntrySet") != NULL;
    view->is_reversed ^= class_extends(walk->collection.type, UTIL("TreeMap$DescendingSubMap"));
    for (size_t index = 0; index < COUNT_OF(reversing_fields); index++) {
        if (class_instance_field(walk->owner, reversing_fields[index]) != NULL) {
            view->is_reversed ^=
                object_read_number(&reader, walk->collection, reversing_fields[index]) != 0;
        }
    }
    TRY(reader.error);
    return class_instance_field(walk->owner, "loInclusive") != NULL
               ? key_range_read(walk->vm, &walk->collection, &view->range)
               : NULL;
}

static struct error *unwrap(struct item_walk *walk, struct view *view) {
    if (walk->names[1] != NULL) {
        uint64_t offset = 0;
        uint64_t size = 0;
        TRY(item_walk_read(walk, 1, &offset));
        TRY(item_walk_read(walk, 2, &size));
        view->to_skip += offset;
        view->to_give = smaller(view->to_give, size);
    }
    uint64_t inner = 0;
    TRY(read_map_view(walk, view));
    TRY(item_walk_read(walk, 0, &inner));
    return vm_object_at(walk->vm, inner, &walk->collection);
}

struct error *collection_each_item(struct vm *vm, const struct java_object *collection,
                                   item_visitor *visit, void *context) {
    struct view view = {.vm = vm,
                        .outermost = collection_kind_of(collection->type),
                        .to_give = UINT64_MAX,
                        .visit = visit,
                        .context = context};
    struct item_walk walk = {
        .vm = vm, .collection = *collection, .visit = pass_through_view, .context = &view};
    enum collection_kind outer = COLLECTION_NONE;
    for (size_t depth = 0; depth < LIMIT_COLLECTION_WRAPPERS; depth++) {
        const struct collection_form *form = find_form(walk.collection.type, &walk.owner);
        if (form == NULL) {
            return error_create(ERROR_UNSUPPORTED, "the items of a %s cannot be listed",
                                walk.collection.type->name);
        }
        view.keys_only |= outer == COLLECTION_SET && form->kind == COLLECTION_MAP;
        outer = form->kind;
        walk.names = form->names;
        if (form->read != NULL) {
            TRY(find_placeholder(&walk));
            return read_through_view(form->read, &walk, &view);
        }
        TRY(unwrap(&walk, &view));
    }
    return error_at(ERROR_DAMAGED, collection->address,
                    "the wrappers at " ADDRESS_FORMAT " run in a circle", collection->address);
}

static struct error *count_item(void *context, const struct collection_item *item) {
    (void)item;
    ++*(uint64_t *)context;
    return NULL;
}

struct error *collection_size(struct vm *vm, const struct java_object *collection, uint64_t *size) {
    *size = 0;
    return collection_each_item(vm, collection, count_item, size);
}
