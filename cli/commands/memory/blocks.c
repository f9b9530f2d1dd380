/* !blocks: malloc's blocks, and who holds each. */
#include "cli/query/command.h"
#include "ddr/analysis/native/native_graph.h"

static const struct column block_columns[] = {
    {"address", "as malloc returned it", "!hexdump", 0},
    {"bytes", "its usable size", NULL, COLUMN_SIZE},
    {"state", "used or free", NULL, 0},
    {"held", "by java, native code, only garbage, or nothing; null if it is free", NULL, 0},
    {"owner", "the live Java object that holds it, directly or through other blocks", "!object",
     COLUMN_OBJECT},
    {"owner_class", "that object's class", NULL, 0},
    {"variable", "the word in a library's data that leads to it; the VM's are not named", "!whatis",
     COLUMN_JSON_ONLY},
    {"arena", "its arena, 0 being the main one; null if it has a mapping to itself", NULL,
     COLUMN_JSON_ONLY},
    {"list", "where a free block is: bin, fast bin, thread cache or top", NULL, COLUMN_JSON_ONLY},
};

static const struct column total_columns[] = {
    {"state", "used or free", NULL, 0},
    {"held", "java, native, garbage or nothing", NULL, 0},
    {"blocks", "how many", NULL, 0},
    {"bytes", "their usable sizes together", NULL, COLUMN_SIZE},
    {"engine", "cpu, gpu or twin", NULL, COLUMN_JSON_ONLY},
    {"edges", "how many pointers lead from block to block, in all", NULL, COLUMN_JSON_ONLY},
};

static const struct schema block_schema = SCHEMA("block", block_columns, NULL);
static const struct schema total_schema = SCHEMA("block_total", total_columns, NULL);

static struct error *emit_block(struct call *call, const struct native_graph *graph,
                                uint32_t number) {
    static const char *const lists[] = {[BLOCK_FREE] = "bin",
                                        [BLOCK_FAST] = "fast bin",
                                        [BLOCK_CACHED] = "thread cache",
                                        [BLOCK_TOP] = "top"};
    const struct held_block held = native_graph_block(graph, number);
    if (held.block.state == BLOCK_UNREAD) {
        return NULL;
    }
    const struct value values[] = {
        address_value(held.block.address),
        count_value(held.block.bytes),
        text_value(block_is_free(held.block.state) ? "free" : "used"),
        text_value(held_name(held.held)),
        pointer_value(held.owner),
        text_value(held.owner_class != NULL ? held.owner_class->name : NULL),
        pointer_value(held.variable),
        held.block.arena != NO_ARENA ? count_value(held.block.arena) : unknown_value(),
        text_value(lists[held.block.state]),
    };
    return call_emit(call, &block_schema, values);
}

static struct error *emit_total(struct call *call, const struct native_totals *totals,
                                enum held held, const struct total *total) {
    const struct value values[] = {text_value(total == &totals->free ? "free" : "used"),
                                   text_value(held_name(held)),
                                   count_value(total->objects),
                                   count_value(total->bytes),
                                   text_value(totals->engine),
                                   count_value(totals->edges)};
    return call_emit(call, &total_schema, values);
}

static struct error *emit_totals(struct call *call, const struct native_totals *totals) {

    static const enum held order[] = {HELD_JAVA, HELD_NATIVE, HELD_GARBAGE, HELD_NOTHING,
                                      HELD_UNKNOWN};
    for (size_t index = 0; index < COUNT_OF(order); index++) {
        const enum held held = order[index];
        if (held == HELD_NATIVE || totals->knows_java == (held != HELD_UNKNOWN)) {
            TRY(emit_total(call, totals, held, &totals->used[held]));
        }
    }
    return emit_total(call, totals, HELD_UNKNOWN, &totals->free);
}

static struct error *find_named_block(struct call *call, const char *word, uint32_t *number) {
    const struct native_heap *heap = NULL;
    uint64_t address = 0;
    struct block block;
    TRY(call_parse_pointer(call, word, &address));
    TRY(process_native_heap(call->process, call->notes, &heap));
    TRY(native_heap_require_blocks(heap));
    if (!native_heap_find(heap, address, &block) || block.state == BLOCK_UNREAD) {
        return error_at(ERROR_NOT_FOUND, address,
                        "no block of malloc's is known at " ADDRESS_FORMAT ": try !whatis",
                        address);
    }
    *number = block.number;
    return NULL;
}

static struct error *run_blocks(struct call *call) {
    const bool is_summary = call_has_option(call, "--summary");
    uint32_t named = NO_BLOCK;
    if (is_summary && call->argument_count > 0) {
        return error_create(ERROR_USAGE, "--summary is of all blocks, and takes no address");
    }
    TRY(call->argument_count > 0 ? find_named_block(call, call->arguments[0], &named) : NULL);
    const struct native_graph *graph = NULL;
    TRY(target_native_graph(call->target, call->notes, &graph));
    notes_warn(call->notes, CONSERVATIVE_WARNING);
    if (is_summary || named != NO_BLOCK) {
        return is_summary ? emit_totals(call, native_graph_totals(graph))
                          : emit_block(call, graph, named);
    }
    for (uint32_t number = 0; number < native_graph_heap(graph)->block_count; number++) {
        TRY(emit_block(call, graph, number));
    }
    return NULL;
}

COMMAND(blocks, .name = "blocks", .group = GROUP_MEMORY, .arguments = "[ADDRESS]",
        .most_arguments = 1,
        .options = OPTIONS({"--summary", NULL, "only the totals, by who holds the blocks"}),
        .summary = "List malloc's blocks, and the Java object that holds each",
        .details = "It reads glibc's malloc, and needs neither symbols nor NMT. Any word that "
                   "points into a block counts as a reference to it, so a lost block can seem "
                   "held. !leaks --native groups them.",
        .example = "!blocks | !where held == java | !group owner_class", .needs = NEEDS_PROCESS,
        .yields = YIELDS(&block_schema, &total_schema), .records_shown = 30, .run = run_blocks);
