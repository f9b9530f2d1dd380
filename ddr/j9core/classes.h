/* The loaded classes. Each has a J9Class (its RAM class), which points at an immutable J9ROMClass;
 * that may lie in the shared classes cache. */
#ifndef DDR_J9CORE_CLASSES_H
#define DDR_J9CORE_CLASSES_H

#include "ddr/j9core/j9.h"

struct j9_class {
    struct java_class java; /* first; `address` is the J9Class */
    uint64_t rom_class;
    uint64_t class_loader; /* the J9ClassLoader whose memory it lies in */
    uint32_t modifiers;    /* as in a class file */
    bool is_anonymous;     /* a hidden class that is unloaded by itself, and not with its loader */
    uint32_t moved_bytes;  /* of an instance that stores its hash code */
    uint32_t element_shift;
    /* Where an instance holds references that keep their targets alive, ascending. */
    const uint32_t *reference_offsets;
    uint32_t reference_count;
    /* For each of `java.fields` that is static, where it lies; 0 if there is no such place. */
    const uint64_t *static_addresses;
};

struct j9_classes {
    struct class_list list;
    struct address_map by_address;
    struct address_map by_mirror;
    struct address_list primitive_mirrors; /* int.class and the like */
    const struct j9_class *class_class;    /* java.lang.Class, or null */
    struct arena arena;
};

/* Also sets `j9->classes`. */
MUST_USE struct error *j9_classes(struct j9 *j9, struct notes *notes,
                                  const struct j9_classes **classes);

/* Null unless a loaded class's J9Class lies at `address`. */
static inline const struct j9_class *j9_class_at(const struct j9_classes *classes,
                                                 uint64_t address) {
    return address_map_get(&classes->by_address, address);
}

static inline const struct j9_class *j9_class_of(const struct java_class *type) {
    return (const struct j9_class *)type;
}

/* Whether this J9ClassLoader is the boot, platform or application loader, or the VM
 * unloads no classes at all. */
bool j9_loader_is_permanent(const struct j9 *j9, struct reader *reader, uint64_t class_loader);

/* For classes.c: reads the declared and the hidden fields of an instance class. */
MUST_USE struct error *j9_read_fields(const struct j9 *j9, struct arena *arena,
                                      struct j9_class *type);

#endif
