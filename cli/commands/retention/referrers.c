/* Who refers to an object, and whether that keeps it alive. */
#include "ddr/analysis/graph/referrers.h"
#include "cli/commands/retention/retention.h"
#include "ddr/analysis/retention/root_path.h"

enum {
    /* The paths to all the links of a long list would take the square of its length. */
    MOST_PATHS = 1000
};

static const struct column referrer_columns[] = {
    {"address", "the object that refers; null for a root", "!object", COLUMN_OBJECT},
    {"class", "its class", NULL, 0},
    {"live", "whether it is reachable itself", NULL, 0},
    {"via", "the field, index or root", NULL, 0},
    {"strength", "strong, soft, final, weak or phantom", NULL, COLUMN_JSON_ONLY},
    {"target", "the object that it refers to", "!object", COLUMN_JSON_ONLY},
};

static const struct schema referrer_schema = SCHEMA("referrer", referrer_columns, NULL);

struct referrer_listing {
    struct call *call;
    struct traced_heap *heap;
    const uint64_t *live;
    struct text via;
    uint64_t count;
};

static struct error *emit_referrer(struct referrer_listing *listing, uint32_t holder,
                                   const struct java_reference *reference) {
    const bool is_root = holder == GRAPH_ROOT;
    const struct value values[] = {
        is_root ? unknown_value() : address_value(node_address(listing->heap, holder)),
        text_value(is_root ? NULL : node_class(listing->heap, holder)->name),
        boolean_value(is_root || bitmap_test(listing->live, holder)),
        whole_text_value(&listing->via),
        text_value(strength_name(reference->strength)),
        address_value(reference->target),
    };
    listing->count++;
    return call_emit(listing->call, &referrer_schema, values);
}

static struct error *emit_holder(void *context, uint32_t holder,
                                 const struct java_reference *reference) {
    struct referrer_listing *listing = context;
    if (!bitmap_test(listing->live, holder) && call_has_option(listing->call, "--live")) {
        return NULL;
    }
    text_clear(&listing->via);
    reference_append_text(reference, &listing->via);
    return emit_referrer(listing, holder, reference);
}

static struct error *list_referrers(struct referrer_listing *listing, const uint64_t *targets) {
    size_t root_count = 0;
    const struct root *roots = object_graph_roots(listing->heap->graph, &root_count);
    for (size_t index = 0; index < root_count; index++) {
        if (bitmap_test(targets, node_edges(listing->heap, GRAPH_ROOT)[index])) {
            text_clear(&listing->via);
            root_append_text(listing->heap, &roots[index], &listing->via);
            TRY(emit_referrer(listing, GRAPH_ROOT,
                              &(struct java_reference){.target = roots[index].object}));
        }
    }
    TRY(each_referrer(listing->heap, targets, emit_holder, listing));
    if (listing->count == 0) {
        notes_warn(listing->call->notes, "no referrer was found");
    }
    return NULL;
}

static struct error *ask_referrers(struct call *call, struct traced_heap *heap) {
    struct referrer_listing listing = {.call = call, .heap = heap};
    struct node_choice choice;
    TRY(choose_nodes(call, heap, &choice));
    TRY(target_live_nodes(call->target, call->notes, &listing.live));
    struct error *error = list_referrers(&listing, choice.nodes);
    text_free(&listing.via);
    return error;
}

static struct error *run_referrers(struct call *call) {
    return ask_heap(call, true, ask_referrers);
}

COMMAND(referrers, .name = "referrers", .aliases = "!objectrefs", .group = GROUP_RETENTION,
        .arguments = "OBJ...", .fewest_arguments = 1, .most_arguments = ANY_NUMBER,
        .options = OPTIONS({"--live", NULL, "leave out referrers that are garbage"}),
        .summary = "List the roots and objects that refer to an object, weakly too",
        .example = "!referrers shop.Cache.entries", .needs = NEEDS_VM, .input = INPUT_OBJECTS,
        .yields = YIELDS(&referrer_schema), .records_shown = 30, .run = run_referrers);

static void print_liveness(struct page *page, const struct record *record, void *state) {
    (void)state;
    page_pointer(page, "!object", record_value(record, "address")->address);
    const bool alive = record_value(record, "alive")->boolean;
    const char *path = alive ? record_text(record, "path") : NULL;
    page_print(page, " is %s%s%s", alive ? "alive" : "unreachable", path != NULL ? ": " : "",
               path != NULL ? path : "");
    page_end_line(page);
}

static const struct column liveness_columns[] = {
    {"address", "the object", "!object", COLUMN_OBJECT},
    {"class", "its class", NULL, 0},
    {"alive", "whether a full collection would keep it", NULL, 0},
    {"path", "why: the shortest path from a root, for up to 1,000 objects", NULL, 0},
};

static const struct text_layout liveness_layout = {.add = print_liveness};
static const struct schema liveness_schema = SCHEMA("liveness", liveness_columns, &liveness_layout);

static struct error *ask_liveness(struct call *call, struct traced_heap *heap) {
    struct node_choice choice;
    const uint32_t *previous = NULL;
    TRY(choose_nodes(call, heap, &choice));
    TRY(choose_paths(call, &choice, &previous));
    FOR_EACH_NODE(node, heap, choice.nodes) {
        struct text path = {0};
        struct error *error =
            choice.count <= MOST_PATHS ? path_append_text(heap, previous, node, &path) : NULL;
        const struct value values[] = {
            address_value(node_address(heap, node)), text_value(node_class(heap, node)->name),
            boolean_value(previous[node] != GRAPH_NO_NODE), text_value(path.bytes)};
        error = error != NULL ? error : call_emit(call, &liveness_schema, values);
        text_free(&path);
        TRY(error);
    }
    return NULL;
}

static struct error *run_isobjectalive(struct call *call) {
    return ask_heap(call, true, ask_liveness);
}

COMMAND(isobjectalive, .name = "isobjectalive", .group = GROUP_RETENTION, .arguments = "OBJ...",
        .fewest_arguments = 1, .most_arguments = ANY_NUMBER,
        .options = OPTIONS({"--strong", NULL, "do not count soft references"}),
        .summary = "Say whether an object is reachable, and why",
        .example = "!isobjectalive shop.Cache.entries", .needs = NEEDS_VM, .input = INPUT_OBJECTS,
        .yields = YIELDS(&liveness_schema), .records_shown = 30, .run = run_isobjectalive);
