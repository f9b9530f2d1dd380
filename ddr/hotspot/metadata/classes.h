/* The classes that a HotSpot VM has loaded. */
#ifndef DDR_HOTSPOT_METADATA_CLASSES_H
#define DDR_HOTSPOT_METADATA_CLASSES_H

#include "ddr/hotspot/hotspot.h"

/* What an object's size and references depend on. */
enum object_shape {
    SHAPE_PLAIN,
    SHAPE_MIRROR,      /* a java.lang.Class, which ends with its class's statics */
    SHAPE_STACK_CHUNK, /* ends with a virtual thread's frames */
    SHAPE_OBJECT_ARRAY,
    SHAPE_PRIMITIVE_ARRAY,
};

struct hotspot_class {
    struct java_class java; /* first, so that hotspot_class_of can cast */
    enum object_shape shape;
    uint32_t element_shift; /* of an array: log2 of an element's size */
    uint64_t loader_data;   /* its ClassLoaderData */
    /* Ascending offsets of an instance's references, declared or inherited, that keep their
     * targets alive: a weak or phantom referent is not among them. */
    const uint32_t *reference_offsets;
    uint32_t reference_count;
    /* The same for its statics, in its mirror. */
    const uint32_t *static_offsets;
    uint32_t static_count;
};

/* One ClassLoaderData. */
struct hotspot_loader {
    uint64_t address;
    uint64_t object; /* its ClassLoader; 0 for the boot loader */
    /* The object that keeps it alive: the loader, or the mirror of the one hidden class that it
     * exists for. 0 if it is never unloaded. */
    uint64_t holder;
};

struct hotspot_classes {
    struct class_list list;
    struct hotspot_class *all; /* what the list points at, in its order */
    VECTOR(struct hotspot_loader) loaders;
    const struct hotspot_class **slots; /* by Klass address, for hotspot_class_at */
    uint64_t slot_mask;
    uint32_t mirror_class_offset; /* in a mirror: its Klass pointer, and its size in words */
    uint32_t mirror_size_offset;
    uint32_t chunk_size_offset; /* in a stack chunk: the words of its frames */
    struct arena arena;
};

/* Reads them on first use. They belong to the vm. */
MUST_USE struct error *hotspot_classes(struct hotspot *hotspot, struct notes *notes,
                                       const struct hotspot_classes **classes);

static inline const struct hotspot_class *hotspot_class_of(const struct java_class *type) {
    return (const struct hotspot_class *)type;
}

static inline uint64_t hotspot_class_slot(const struct hotspot_classes *classes, uint64_t klass) {
    return (klass * UINT64_C(0x9e3779b97f4a7c15) >> 32) & classes->slot_mask;
}

/* Null unless `klass` is the address of a loaded class: this is how headers are validated. */
static inline const struct hotspot_class *hotspot_class_at(const struct hotspot_classes *classes,
                                                           uint64_t klass) {
    uint64_t slot = hotspot_class_slot(classes, klass);
    while (classes->slots[slot] != NULL && classes->slots[slot]->java.address != klass) {
        slot = (slot + 1) & classes->slot_mask;
    }
    return classes->slots[slot];
}

#endif
