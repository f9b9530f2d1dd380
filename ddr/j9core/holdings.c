/* runtime/gc_structs/ClassIterator.cpp and ClassIteratorClassSlots.cpp list what a class holds. */
#include "ddr/j9core/holdings.h"

#include "ddr/j9core/operations.h"

enum {
    MOST_CONSTANTS = 1 << 17,
    LOADER_IS_DEAD = 0x2, /* J9_GC_CLASS_LOADER_DEAD, which the blob leaves out */
};

/* The visitor's error fails the reader, which ends the search. */
struct holding_search {
    const struct j9 *j9;
    struct reader reader;
    holding_visitor *visit;
    void *context;
    uint64_t holder;
};

static uint64_t read(struct holding_search *search, uint64_t base, const char *field) {
    return j9_read(search->j9, &search->reader, base, field);
}

static void hold(struct holding_search *search, uint64_t target, const char *label) {
    if (target != 0 && target != search->holder && search->reader.error == NULL) {
        search->reader.error = search->visit(search->context, search->holder, target, label);
    }
}

static void hold_slots(struct holding_search *search, uint64_t first, uint64_t count,
                       const char *label) {
    for (uint64_t index = 0; first != 0 && index < smaller(count, MOST_CONSTANTS); index++) {
        const uint64_t stored = reader_word(&search->reader, first + index * sizeof(uint64_t));
        hold(search, j9_resolve(search->j9, stored), label);
    }
}

/* A permanent class is a root already. */
static void hold_class(struct holding_search *search, uint64_t address, const char *label) {
    const struct j9_class *type = j9_class_at(search->j9->classes, address);
    hold(search, type != NULL && !type->java.permanent ? type->java.mirror : 0, label);
}

enum constant_role {
    ROLE_NONE,
    ROLE_ONE_OBJECT,
    ROLE_TWO_OBJECTS, /* a dynamic constant's value, and the exception that stands for it */
    ROLE_CLASS,
};

static const struct {
    const char *kind;
    enum constant_role role;
} constant_roles[] = {
    {"J9CPTYPE_STRING", ROLE_ONE_OBJECT},
    {"J9CPTYPE_ANNOTATION_UTF8", ROLE_ONE_OBJECT},
    {"J9CPTYPE_METHOD_TYPE", ROLE_ONE_OBJECT},
    {"J9CPTYPE_METHODHANDLE", ROLE_ONE_OBJECT},
    {"J9CPTYPE_CONSTANT_DYNAMIC", ROLE_TWO_OBJECTS},
    {"J9CPTYPE_CLASS", ROLE_CLASS},
};

/* Each of those entries begins with what it holds. */
static void hold_constants(struct holding_search *search, const struct j9_class *type) {
    struct reader *reader = &search->reader;
    uint8_t roles[UINT8_MAX + 1] = {0};
    for (size_t row = 0; row < COUNT_OF(constant_roles); row++) {
        roles[(uint8_t)j9_constant(search->j9, reader, constant_roles[row].kind)] =
            (uint8_t)constant_roles[row].role;
    }
    const uint64_t pool = read(search, type->java.address, "J9Class.ramConstantPool");
    const uint64_t entry_bytes = j9_size(search->j9, reader, "J9RAMConstantPoolItem");
    const uint64_t count =
        smaller(read(search, type->rom_class, "J9ROMClass.ramConstantPoolCount"), MOST_CONSTANTS);
    const uint64_t shapes = read(search, type->rom_class, "J9ROMClass.cpShapeDescription");
    const uint8_t *kinds = count > 0 ? reader_view(reader, shapes, count) : NULL;
    for (uint64_t index = 1; kinds != NULL && index < count; index++) {
        const uint64_t entry = pool + index * entry_bytes;
        if (roles[kinds[index]] == ROLE_CLASS) {
            hold_class(search, reader_word(reader, entry), "<constants>");
        } else {
            hold_slots(search, entry, roles[kinds[index]], "<constants>");
        }
    }
}

/* The JIT's constants lie in a circular list, whose first node is empty. */
static void hold_compiled_constants(struct holding_search *search, const struct j9_class *type) {
    const uint64_t head =
        j9_read_optional(search->j9, &search->reader, type->java.address, "J9Class.constRefArrays");
    struct list_guard guard = {0};
    for (uint64_t node = head != 0 ? read(search, head, "J9ConstRefArray.nextInClass") : 0;
         node != head && list_continues(&guard, &search->reader, node);
         node = read(search, node, "J9ConstRefArray.nextInClass")) {
        hold_slots(search, read(search, node, "J9ConstRefArray.references"),
                   read(search, node, "J9ConstRefArray.count"), "<constants>");
    }
}

static void hold_relatives(struct holding_search *search, const struct j9_class *type) {
    const uint64_t address = type->java.address;
    hold_class(search, type->java.super != NULL ? type->java.super->address : 0, "<super>");
    hold_class(search, read(search, address, "J9Class.arrayClass"), "<array class>");
    if (type->java.kind != CLASS_INSTANCE) {
        hold_class(search, read(search, address, "J9ArrayClass.componentType"), "<component type>");
        return;
    }
    struct list_guard guard = {0};
    for (uint64_t table = read(search, address, "J9Class.iTable");
         list_continues(&guard, &search->reader, table);
         table = read(search, table, "J9ITable.next")) {
        hold_class(search, read(search, table, "J9ITable.interfaceClass"), "<interface>");
    }
}

struct error *j9_each_class_holding(const struct j9 *j9, const struct j9_class *type,
                                    holding_visitor *visit, void *context) {
    struct holding_search search = {j9, j9_reader(j9), visit, context, type->java.loader};
    const uint64_t address = type->java.address;
    if (!type->java.permanent && !type->is_anonymous) {
        hold(&search, type->java.mirror, "<loaded class>");
    }
    /* An old version's constants live as long as the class that replaced it. */
    const struct j9_class *current =
        type->java.dormant ? j9_class_at(j9->classes, read(&search, address, "J9Class.arrayClass"))
                           : type;
    search.holder = current != NULL ? current->java.mirror : 0;
    if (!type->java.permanent) {
        hold(&search, type->java.loader, "<class loader>");
        hold_relatives(&search, type);
    }
    if (type->java.kind == CLASS_INSTANCE) {
        hold_constants(&search, type);
        hold_compiled_constants(&search, type);
        hold_slots(&search, read(&search, address, "J9Class.callSites"),
                   read(&search, type->rom_class, "J9ROMClass.callSiteCount"), "<constants>");
        hold_slots(&search, read(&search, address, "J9Class.invokeCache"),
                   read(&search, type->rom_class, "J9ROMClass.invokeCacheCount"), "<constants>");
    }
    return search.reader.error;
}

static void hold_module(struct holding_search *search, uint64_t module) {
    const struct j9 *j9 = search->j9;
    if (module != 0) {
        hold(search, j9_read_object(j9, &search->reader, module, "J9Module.moduleObject"),
             "<module>");
        hold(search, j9_read_object(j9, &search->reader, module, "J9Module.version"), "<module>");
    }
}

/* The table of classes also has entries for packages, whose tags make them no class's address. */
static void hold_for_loader(struct holding_search *search, uint64_t loader) {
    struct reader *reader = &search->reader;
    struct address_list entries = {0};
    j9_list_hash_table(search->j9, reader, read(search, loader, "J9ClassLoader.moduleHashTable"),
                       &entries);
    for (size_t index = 0; index < entries.count; index++) {
        hold_module(search, reader_word(reader, entries.items[index]));
    }
    entries.count = 0;
    j9_list_hash_table(search->j9, reader, read(search, loader, "J9ClassLoader.classHashTable"),
                       &entries);
    for (size_t index = 0; index < entries.count; index++) {
        const struct j9_class *type =
            j9_class_at(search->j9->classes, reader_word(reader, entries.items[index]));
        if (type != NULL && type->class_loader != loader) {
            hold_class(search, type->java.address, "<loader's dependencies>");
        }
    }
    VECTOR_FREE(&entries);
}

struct error *j9_each_loader_holding(const struct j9 *j9, bool permanent, holding_visitor *visit,
                                     void *context) {
    struct holding_search search = {j9, j9_reader(j9), visit, context, 0};
    struct reader *reader = &search.reader;
    struct address_list loaders = {0};
    j9_list_pool(j9, reader, read(&search, j9->java_vm, "J9JavaVM.classLoaderBlocks"), &loaders);
    for (size_t index = 0; index < loaders.count; index++) {
        const uint64_t loader = loaders.items[index];
        if (j9_loader_is_permanent(j9, reader, loader) != permanent ||
            loader == read(&search, j9->java_vm, "J9JavaVM.anonClassLoader") ||
            (read(&search, loader, "J9ClassLoader.gcFlags") & LOADER_IS_DEAD) != 0) {
            continue;
        }
        const uint64_t object =
            j9_read_object(j9, reader, loader, "J9ClassLoader.classLoaderObject");
        search.holder = permanent ? 0 : object;
        hold(&search, object, "<class loader>");
        hold_for_loader(&search, loader);
    }
    VECTOR_FREE(&loaders);
    if (permanent) {
        hold_module(&search, j9_read_optional(j9, reader, j9->java_vm,
                                              "J9JavaVM.unnamedModuleForSystemLoader"));
    }
    return reader->error;
}
