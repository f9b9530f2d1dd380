/* Who holds each of malloc's blocks, and which mappings Java objects own.
 *
 * C memory has no types, so every edge here is conservative: any aligned word that points into a
 * used block counts, in C stacks, registers, libraries' data, the VM's own mappings, other blocks,
 * and the `long` fields, statics and arrays of Java objects. None of it changes the Java graph. */
#ifndef DDR_ANALYSIS_NATIVE_NATIVE_GRAPH_H
#define DDR_ANALYSIS_NATIVE_NATIVE_GRAPH_H

#include "core/malloc/native_heap.h"
#include "ddr/target.h"

/* For every answer that rests on this graph. */
#define CONSERVATIVE_WARNING                                                                       \
    "native references are conservative: any word that points into a block is taken for one"

enum held {
    HELD_NOTHING,
    HELD_NATIVE,
    HELD_JAVA,    /* a live object, directly or through other blocks */
    HELD_GARBAGE, /* only objects that are unreachable, or that wait for a cleaner or finalizer */
    HELD_UNKNOWN, /* it is not in use; or native code does not hold it, and Java cannot be read */
};

/* "nothing", "native", "java", "garbage"; null for HELD_UNKNOWN. */
const char *held_name(enum held held);

struct held_block {
    struct block block;
    enum held held;
    uint64_t owner; /* for HELD_JAVA, the object; otherwise 0 */
    const struct java_class *owner_class;
    /* For HELD_NATIVE: the word in a library's data that leads to it, unless that is the VM's. */
    uint64_t variable;
};

struct native_graph;

/* Builds it on first use; it belongs to the target. An error if the dump is no core, or if its
 * allocator cannot be walked. A core whose Java heap cannot be read gives a gap. */
MUST_USE struct error *target_native_graph(struct target *target, struct notes *notes,
                                           const struct native_graph **graph);

const struct native_heap *native_graph_heap(const struct native_graph *graph);

/* `number` is below the heap's block count. */
struct held_block native_graph_block(const struct native_graph *graph, uint32_t number);

struct native_totals {
    struct total used[HELD_UNKNOWN + 1]; /* blocks and their usable bytes, by `enum held` */
    struct total free;
    bool knows_java; /* if not, every used block is HELD_NATIVE or HELD_UNKNOWN */
    uint64_t edges;
    const char *engine;
};

const struct native_totals *native_graph_totals(const struct native_graph *graph);

typedef void ownership_visitor(void *context, uint32_t object_node, uint64_t bytes);

/* Visits each block and mapping that a Java object holds, live or garbage, with that object's node
 * in the object graph. Each has one owner, so the bytes add up. */
void native_graph_each_ownership(const struct native_graph *graph, ownership_visitor *visit,
                                 void *context);

#endif
