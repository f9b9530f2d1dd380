/* HotSpot's heap: what the rest of the source may ask of it, and what a collector's file provides.
 *
 * A collector only says where its objects lie. Walking, open allocation buffers, damage and
 * forwarding through the mark word are the same for all of them, and are dealt with elsewhere in
 * this folder. */
#ifndef DDR_HOTSPOT_GC_COLLECTOR_H
#define DDR_HOTSPOT_GC_COLLECTOR_H

#include "ddr/hotspot/hotspot.h"
#include "ddr/model/heap.h"

extern const struct heap_operations hotspot_heap_operations;

/* Sets hotspot->heal where forwarding must be followed. To be called once, before any reference is
 * read. It needs no classes. */
MUST_USE struct error *hotspot_prepare_references(struct hotspot *hotspot, struct notes *notes);

/* False if `address` is known to lie outside the heap. It walks nothing. */
bool hotspot_heap_may_hold(const struct hotspot *hotspot, uint64_t address);

/* The object that `address` lies in, or ERROR_NOT_FOUND. It walks only the neighbourhood, but under
 * ZGC every object has to be found first. For the main thread. */
MUST_USE struct error *hotspot_object_containing(struct hotspot *hotspot, uint64_t address,
                                                 struct java_object *object);

/* A young collection borrows the length of a long array's copy to count its progress. Once the heap
 * has been walked, this puts the true length and size into an object that has just been read. */
void hotspot_restore_length(const struct hotspot *hotspot, struct java_object *array);

/* In the order in which a young collection empties them. */
enum area_kind {
    AREA_EDEN,
    AREA_SURVIVOR,
    AREA_OLD,
    AREA_HUMONGOUS,
    AREA_GENERAL, /* the collector has no generations, or does not say */
    AREA_FREE,    /* only counted: it is never walked */
};

/* A bit for each place where an object could start, lowest bit first. */
struct object_marks {
    const uint8_t *bits; /* whole words of them, from `base` to `end` */
    uint64_t base;
    uint64_t end;
    uint32_t shift; /* log2 of the bytes that a bit stands for */
};

/* A space, a region or a page. Objects lie in [start, top), one after the other unless
 * `marks` or `next_object` say otherwise. An object that spans several regions has one area. */
struct heap_area {
    uint64_t start;
    uint64_t top;
    uint64_t end;
    enum area_kind kind;
    /* It may hold dead objects whose classes have been unloaded, which are then no damage. */
    bool keeps_dead_objects;
    /* Objects are being copied while the program runs, but none from here. */
    bool is_not_evacuated;
    /* A young collection copies into it, and never out of it. */
    bool is_to_space;
    /* Only an address range: objects are found by validation, and what is skipped is not told. */
    bool guessed;
    uint32_t smallest_block;   /* the bytes that even a smaller object takes up; usually 0 */
    struct object_marks marks; /* below their `end`, only marked objects are visited */
    /* Null, or where the next object to visit starts: at or after `address`, and `top` if there is
     * none. `address` is `start`, or lies beyond the object before. Called from any thread. */
    uint64_t (*next_object)(const struct heap_area *area, uint64_t address);
    const void *state; /* for `next_object` */
};

struct area_list VECTOR_OF(struct heap_area);

/* The `count` pointers to regions at `address`, or null if the reader has failed. */
const uint8_t *read_region_table(struct reader *reader, uint64_t address, uint64_t count);

/* Turns a failure in reading one region into a gap, so that the others are still read. */
void forgive_region(struct reader *reader, struct notes *notes);

/* Adds a region that continues a humongous object to the last area, if that is the object's. */
void extend_humongous_area(struct area_list *areas, const struct heap_area *region);

enum compaction {
    COMPACTION_UNKNOWN,
    COMPACTION_NOT_BEGUN,
    COMPACTION_BEGUN, /* places have been chosen, and references or objects may have changed */
};

#define COMPACTION_GAP                                                                             \
    "the collection was a full one, and was moving objects: some references may already lead to "  \
    "where an object was to go, and some objects may be lost or counted twice"

struct collector_operations {
    /* Fills the empty list, in any order; the caller checks their bounds. What `state` points at
     * goes into `arena`, or otherwise lasts as long as the vm. The classes have been read. */
    struct error *(*areas)(struct hotspot *hotspot, struct area_list *areas, struct arena *arena,
                           struct notes *notes);
    /* For hotspot_prepare_references. Null if the collector moves objects only in pauses, and
     * leaves the new address in the mark word. */
    struct error *(*prepare_references)(struct hotspot *hotspot, struct notes *notes);
    /* In a pause, how far a full collection has got. Null if only the objects' marks tell. */
    enum compaction (*compaction)(const struct hotspot *hotspot);
};

extern const struct collector_operations serial_collector;
extern const struct collector_operations parallel_collector;
extern const struct collector_operations g1_collector;
extern const struct collector_operations cms_collector;
extern const struct collector_operations shenandoah_collector;
extern const struct collector_operations epsilon_collector;
extern const struct collector_operations z_collector;

/* An ERROR_UNSUPPORTED for a collector that has no file here. */
MUST_USE struct error *hotspot_collector(const struct hotspot *hotspot,
                                         const struct collector_operations **collector);

/* What every collector's CollectedHeap says. */
struct collected_heap {
    uint64_t address;
    uint64_t low; /* the reserved range */
    uint64_t high;
    bool in_pause; /* the world was stopped for a collection */
};

MUST_USE struct error *hotspot_collected_heap(const struct hotspot *hotspot,
                                              struct collected_heap *heap);

#endif
