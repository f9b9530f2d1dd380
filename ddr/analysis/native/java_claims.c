/* Which Java object owns the memory that a `long` points at.
 *
 * Often it is not the object with the `long`. A cleaner's action has the address, and is always
 * reachable, but the memory lives and dies with the cleaner's referent. */
#include "ddr/analysis/graph/reach.h"
#include "ddr/analysis/native/native_graph_state.h"
#include "ddr/analysis/objects/buffers.h"

/* Of several objects that point at one block, the one to name. */
enum preference {
    PREFER_LEAST, /* a view, or the bookkeeping of an FFM arena */
    PREFER_PLAIN,
    PREFER_BUFFER,
    PREFER_REFERENT,
};

enum class_role {
    ROLE_PLAIN,
    ROLE_BUFFER,
    ROLE_SEGMENT,
    ROLE_CLEANUP,
    ROLE_ZIP, /* keeps its address in another object, `zsRef` */
};

struct claiming {
    struct native_tracing *tracing;
    struct traced_heap *heap;
    uint8_t *roles; /* by class index */
    const uint64_t *reachable;
    uint64_t *live;       /* without what only awaits a cleaner or a finalizer */
    uint64_t *due_edges;  /* to those */
    uint32_t *principals; /* by node: the object on whose behalf it holds memory, or 0 */
};

/* The fields for a cleaner's action in sun.misc.Cleaner, in java.lang.ref.Cleaner, and in JNA. */
static const char *const action_fields[] = {"thunk", "action", "cleanupTask"};

static enum class_role role_of(const struct java_class *type) {
    static const struct {
        const char *name;
        enum class_role role;
    } roles[] = {
        {"java.nio.DirectByteBuffer", ROLE_BUFFER},
        {"jdk.internal.foreign.NativeMemorySegmentImpl", ROLE_SEGMENT},
        {"jdk.internal.foreign.MemorySessionImpl$ResourceList$ResourceCleanup", ROLE_CLEANUP},
        {"java.util.zip.Deflater", ROLE_ZIP},
        {"java.util.zip.Inflater", ROLE_ZIP},
    };
    for (size_t index = 0; index < COUNT_OF(roles); index++) {
        if (class_extends(type, roles[index].name)) {
            return roles[index].role;
        }
    }
    return ROLE_PLAIN;
}

static uint32_t follow(const struct traced_heap *heap, uint32_t node, const char *name) {
    const struct java_field *field = class_instance_field(node_class(heap, node), name);
    struct java_object object;
    struct java_value value;
    return field != NULL && field_type(field) == 'L' &&
                   succeeded(vm_object_at(heap->vm, node_address(heap, node), &object)) &&
                   succeeded(vm_read_field(heap->vm, &object, field, &value))
               ? object_graph_node(heap->graph, value.bits)
               : GRAPH_NO_NODE;
}

static void mark_due(struct claiming *claiming, uint32_t cleaner, uint32_t action) {
    const struct graph *rows = claiming->heap->rows;
    for (uint64_t edge = graph_row_start(rows, cleaner); edge < graph_row_start(rows, cleaner + 1);
         edge++) {
        if (rows->edges[edge] == action) {
            bitmap_set(claiming->due_edges, edge);
        }
    }
}

static void read_cleaner(struct claiming *claiming, uint32_t cleaner) {
    const uint32_t referent = follow(claiming->heap, cleaner, "referent");
    if (referent != GRAPH_NO_NODE) {
        claiming->principals[cleaner] = referent;
    }
    for (size_t index = 0; index < COUNT_OF(action_fields); index++) {
        const uint32_t action = follow(claiming->heap, cleaner, action_fields[index]);
        if (action == GRAPH_NO_NODE) {
            continue;
        }
        if (referent != GRAPH_NO_NODE) {
            claiming->principals[action] = referent;
        }
        if (referent == GRAPH_NO_NODE || !bitmap_test(claiming->reachable, referent)) {
            mark_due(claiming, cleaner, action);
        }
    }
}

static struct error *find_principals(struct claiming *claiming) {
    struct traced_heap *heap = claiming->heap;
    struct engine *engine = NULL;
    TRY(target_live_nodes(heap->target, heap->notes, &claiming->reachable));
    TRY(SCRATCH_ARRAY(heap, claiming->principals, heap->rows->node_count,
                      "the cleaners' referents"));
    TRY(SCRATCH_ARRAY(heap, claiming->due_edges, bitmap_words(heap->rows->edge_count),
                      "the cleaners that are due"));
    TRY(SCRATCH_SET(heap, claiming->live));
    for (uint32_t node = 1; node < heap->rows->node_count; node++) {
        const struct java_class *type = node_class(heap, node);
        if (type->referent_strength == STRENGTH_PHANTOM && bitmap_test(claiming->reachable, node)) {
            read_cleaner(claiming, node);
        } else if (claiming->roles[type->index] == ROLE_ZIP) {
            const uint32_t stream = follow(heap, node, "zsRef");
            if (stream != GRAPH_NO_NODE) {
                claiming->principals[stream] = node;
            }
        }
    }
    TRY(target_mark_referent_edges(heap->target, STRENGTH_FINAL, heap->notes, claiming->due_edges));
    TRY(target_engine(heap->target, heap->notes, &engine));
    return engine_trace(engine, &(struct trace_request){.cut_edges = claiming->due_edges},
                        claiming->live, heap->notes);
}

static bool is_closed_segment(const struct traced_heap *heap, uint32_t node) {
    const uint32_t scope = follow(heap, node, "scope");
    struct java_object object;
    struct java_value state;
    return scope != GRAPH_NO_NODE &&
           succeeded(vm_object_at(heap->vm, node_address(heap, scope), &object)) &&
           succeeded(vm_read_named(heap->vm, &object, "state", &state)) && (int32_t)state.bits < 0;
}

/* False if the object is known to have given its memory back, and to keep only the old address. */
static bool find_preference(const struct claiming *claiming, uint32_t node,
                            enum preference *preference) {
    const struct traced_heap *heap = claiming->heap;
    const enum class_role role = claiming->roles[node_class(heap, node)->index];
    struct java_object object;
    struct byte_buffer buffer;
    *preference = role == ROLE_CLEANUP ? PREFER_LEAST : PREFER_PLAIN;
    if (role == ROLE_SEGMENT) {
        *preference = PREFER_BUFFER;
        return !is_closed_segment(heap, node);
    }
    if (role == ROLE_BUFFER &&
        succeeded(vm_object_at(heap->vm, node_address(heap, node), &object)) &&
        succeeded(buffer_open(heap->vm, &object, &buffer))) {
        *preference = buffer.kind == BUFFER_VIEW ? PREFER_LEAST : PREFER_BUFFER;
        return buffer.kind != BUFFER_FREED;
    }
    return true;
}

static void claim(void *context, const struct java_pointer *pointer) {
    struct claiming *claiming = context;
    struct native_graph *graph = claiming->tracing->graph;
    const uint32_t node = pointer->link & ~LINK_LOOSE;
    const bool is_exact = (pointer->link & LINK_LOOSE) == 0;
    const bool is_reachable = bitmap_test(claiming->reachable, pointer->holder);
    if (pointer->is_internal) {
        if (is_reachable) {
            bitmap_set(is_exact ? claiming->tracing->vm_roots : claiming->tracing->unsure_roots,
                       node);
        }
        return;
    }
    enum preference preference = PREFER_REFERENT;
    uint32_t owner = claiming->principals[pointer->holder];
    if (owner == 0) {
        owner = pointer->holder;
        if (!find_preference(claiming, owner, &preference)) {
            return;
        }
    }
    const uint32_t rank = RANK_CLAIMED | preference << RANK_PREFERENCE_SHIFT |
                          (is_exact ? RANK_EXACT : 0) |
                          (bitmap_test(claiming->live, owner) ? RANK_LIVE
                           : is_reachable                     ? RANK_PENDING
                                                              : 0);
    if (rank > graph->states[node] ||
        (rank == graph->states[node] && owner < graph->owners[node])) {
        graph->states[node] = (uint8_t)rank;
        graph->owners[node] = owner;
    }
}

struct error *find_java_claims(struct native_tracing *tracing, struct traced_heap *heap) {
    struct claiming claiming = {.tracing = tracing,
                                .heap = heap,
                                .roles = arena_allocate(&heap->arena, heap->classes->count, 1)};
    for (size_t index = 0; index < heap->classes->count; index++) {
        claiming.roles[index] = (uint8_t)role_of(heap->classes->items[index]);
    }
    TRY(find_principals(&claiming));
    return each_java_pointer(tracing->graph, heap, claim, &claiming);
}
