#include "ddr/analysis/native/block_origins.h"

#include "core/base/address_map.h"
#include "core/native/modules.h"
#include "ddr/analysis/native/native_graph.h"

static void append_origin(struct process *process, uint64_t key, struct text *text) {
    static const char *const phrases[] = {
        [HELD_NOTHING] = "nothing: the blocks are lost",
        [HELD_NATIVE] = "the VM, a C stack or other native code",
        [HELD_GARBAGE] = "Java objects that are garbage, or wait for a cleaner",
        [HELD_UNKNOWN] = "unknown holders",
    };
    struct native_location location;
    if (key < COUNT_OF(phrases)) {
        text_append(text, phrases[key]);
    } else if (!native_symbol(process, key, &location)) {
        text_append(text, phrases[HELD_NATIVE]);
    } else if (location.symbol != NULL) {
        text_format(text, "variable %s in %s", location.symbol, location.module->name);
    } else {
        text_format(text, "variables of %s", location.module->name);
    }
}

struct error *each_block_origin(struct target *target, origin_visitor *visit, void *context,
                                struct notes *notes) {
    const struct native_graph *graph = NULL;
    TRY(target_native_graph(target, notes, &graph));
    struct address_map totals = {0}; /* by the variable's address, or else by `enum held` */
    struct arena arena = {0};
    for (uint32_t number = 0; number < native_graph_heap(graph)->block_count; number++) {
        const struct held_block held = native_graph_block(graph, number);
        if (held.block.state != BLOCK_USED || held.held == HELD_JAVA) {
            continue;
        }
        const uint64_t key = held.variable != 0 ? held.variable : held.held;
        struct total *total = address_map_get(&totals, key);
        if (total == NULL) {
            total = arena_allocate(&arena, 1, sizeof(*total));
            address_map_put(&totals, key, total);
        }
        total->objects++;
        total->bytes += held.block.bytes;
    }
    struct text origin = {0};
    for (size_t slot = 0; slot < totals.capacity; slot++) {
        const struct total *total = totals.slots[slot].value;
        if (total != NULL) {
            text_clear(&origin);
            append_origin(target->process, totals.slots[slot].key, &origin);
            visit(context, text_string(&origin), *total);
        }
    }
    text_free(&origin);
    address_map_free(&totals);
    arena_free(&arena);
    return NULL;
}
