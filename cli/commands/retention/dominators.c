/* The dominator tree: by object, merged by class, package or loader, or for a flame graph. */
#include <strings.h>

#include "cli/commands/retention/retention.h"
#include "core/base/limits.h"
#include "core/base/progress.h"
#include "ddr/analysis/retention/merged_tree.h"
#include "ddr/analysis/retention/outline.h"
#include "ddr/analysis/retention/root_path.h"

enum {
    TOP_FOR_A_PERSON = 15,
    DEPTH_FOR_A_PERSON = 5,
    TOP_FOR_JSON = 50000,
    FLAME_DEPTH = 48,
    /* Below the first level, a row has to retain this fraction of the whole. */
    SHARE_FOR_A_PERSON = 25,
    SHARE_FOR_A_DEPTH = 1000,
    NAME_COLUMN = 20,
    SHARES_NAMED = 2,
};

static void begin_row(struct page *page, const struct record *record, bool *began) {
    if (!*began) {
        page_style(page, STYLE_HEADING);
        page_print(page, "%11s %6s", "retained", "share");
        page_end_line(page);
        *began = true;
    }
    page_size_and_share(page, record, "retained");
    page_pad(page, NAME_COLUMN + 2 * (size_t)(record_value(record, "depth")->number - 1));
}

static void print_dominator(struct page *page, const struct record *record) {
    const struct value *via = record_value(record, "via");
    const bool at_top = record_value(record, "depth")->number == 1;
    if (via->kind == VALUE_TEXT && !at_top) {
        page_print(page, "%s: ", via->text);
    }
    if (record_value(record, "chain")->number > 1) {
        page_print(page, "a chain of ");
        page_value(page, record_value(record, "chain"));
        page_print(page, " ");
    }
    page_print(page, "%s  ", record_value(record, "description")->text);
    page_pointer(page, "!object", record_value(record, "address")->address);
    if (via->kind == VALUE_TEXT && at_top) {
        page_style(page, STYLE_FAINT);
        page_print(page, "  %s", via->text);
    }
}

static void print_row(struct page *page, const struct record *record, void *state) {
    const struct value *objects = record_value(record, "objects");
    begin_row(page, record, state);
    if (strcmp(record->schema->type, "dominator") == 0) {
        print_dominator(page, record);
    } else if (strcmp(record->schema->type, "remainder") == 0) {
        const struct value *description = record_value(record, "description");
        page_style(page, STYLE_FAINT);
        page_print(page, "... ");
        page_value(page, objects);
        page_print(page, " smaller%s%s", description->length > 0 ? ", " : "", description->text);
    } else {
        page_print(page, "%s  ", record_value(record, "name")->text);
        page_style(page, STYLE_FAINT);
        page_value(page, objects);
        page_print(page, objects->number == 1 ? " object" : " objects");
    }
    page_end_line(page);
}

static const struct text_layout tree_layout = {sizeof(bool), print_row, NULL};

#define RETAINED_COLUMN                                                                            \
    { "retained", "the bytes that would go with it", NULL, COLUMN_SIZE }
#define PERCENT_COLUMN                                                                             \
    { "percent", "that as a share of the heap's, or of OBJ's", NULL, 0 }
#define DEPTH_COLUMN                                                                               \
    { "depth", "1 at the top; it lies under the last row of less", NULL, 0 }

static const struct column dominator_columns[] = {
    {"address", "the object", "!object", COLUMN_OBJECT},
    {"class", "its class", NULL, 0},
    RETAINED_COLUMN,
    {"bytes", "its own size", NULL, COLUMN_SIZE},
    PERCENT_COLUMN,
    DEPTH_COLUMN,
    {"chain", "how many linked objects of its class the row stands for", NULL, 0},
    {"description", "its class, or which class, thread or loader it is", NULL, 0},
    {"via", "the field of its dominator, or the root, that holds it; if one does", NULL, 0},
};

static const struct column remainder_columns[] = {
    {"objects", "how many children of a row are not listed", NULL, 0},
    {"class", "the class whose objects retain most of that", NULL, 0},
    RETAINED_COLUMN,
    PERCENT_COLUMN,
    DEPTH_COLUMN,
    {"description", "what they mostly are", NULL, 0},
};

static const struct column group_columns[] = {
    {"name", "the class, package or loader", NULL, 0},
    {"objects", "how many of its objects lie directly under the row above", NULL, 0},
    RETAINED_COLUMN,
    PERCENT_COLUMN,
    DEPTH_COLUMN,
};

static const struct schema dominator_schema = SCHEMA("dominator", dominator_columns, &tree_layout);
static const struct schema remainder_schema = SCHEMA("remainder", remainder_columns, &tree_layout);
static const struct schema group_schema = SCHEMA("dominator_group", group_columns, &tree_layout);

static void print_stack(struct page *page, const struct record *record, void *state) {
    (void)state;
    page_print(page, "%s %" PRId64, record_value(record, "stack")->text,
               record_value(record, "bytes")->number);
    page_end_line(page);
}

static const struct column stack_columns[] = {
    {"stack", "the names from the top down, between semicolons", NULL, 0},
    {"bytes", "the size of the objects at its end", NULL, 0},
};

static const struct text_layout stack_layout = {.add = print_stack};
static const struct schema stack_schema = SCHEMA("folded_stack", stack_columns, &stack_layout);

struct listing {
    struct call *call;
    struct traced_heap *heap;
    const struct dominator_tree *tree;
    struct outline_request request;
    uint64_t whole;
    struct text description;
    struct text via;
};

/* Searching a large array for each of its elements would be quadratic, and says little. */
static struct error *name_holder(struct listing *listing, uint32_t node) {
    struct traced_heap *heap = listing->heap;
    uint32_t holder = listing->tree->parents[node];
    const struct root *root = holder == GRAPH_ROOT ? root_of_node(heap, node) : NULL;
    if (root != NULL && root_is_last_resort(root)) {
        const uint32_t *previous = NULL;
        TRY(best_path(heap, PATHS_SHORT, node, &previous));
        holder = previous[node];
    }
    struct java_reference reference = {0};
    if (holder != GRAPH_ROOT && graph_degree(heap->rows, holder) < 1000) {
        TRY(find_reference(heap, holder, node, &reference));
    }
    if (reference.target != 0) {
        reference_append_text(&reference, &listing->via);
    } else if (holder == GRAPH_ROOT && root != NULL && root->kind != ROOT_CLASS &&
               root->kind != ROOT_THREAD) {
        root_append_text(listing->heap, root, &listing->via);
    }
    return NULL;
}

static struct error *emit_row(struct listing *listing, const struct outline_row *row) {
    const struct traced_heap *heap = listing->heap;
    const uint64_t retained = listing->tree->retained[row->node];
    text_clear(&listing->description);
    text_clear(&listing->via);
    node_append_name(heap, row->node, &listing->description);
    TRY(name_holder(listing, row->node));
    const struct value values[] = {
        address_value(node_address(heap, row->node)),
        text_value(node_class(heap, row->node)->name),
        count_value(retained),
        count_value(node_bytes(heap, row->node)),
        percent_value(retained, listing->whole),
        count_value(row->depth),
        count_value(row->chain),
        whole_text_value(&listing->description),
        listing->via.length > 0 ? whole_text_value(&listing->via) : unknown_value(),
    };
    return call_emit(listing->call, &dominator_schema, values);
}

static void describe_shares(const struct outline_children *children, struct text *text) {
    if (children->shares[0].total.bytes > children->rest.bytes / 2) {
        text_append(text, children->share_count > 1 ? "mostly " : "all ");
        class_append_name(children->shares[0].type, text);
        return;
    }
    for (size_t index = 0; index < smaller(children->share_count, SHARES_NAMED); index++) {
        text_append(text, index > 0 ? ", " : "such as ");
        class_append_name(children->shares[index].type, text);
        text_append(text, " (");
        text_append_size(text, children->shares[index].total.bytes);
        text_append(text, ")");
    }
}

static struct error *emit_remainder(struct listing *listing,
                                    const struct outline_children *children, uint32_t depth) {
    const struct total rest = children->rest;
    const struct class_share *largest = children->shares;
    text_clear(&listing->description);
    if (largest != NULL) {
        describe_shares(children, &listing->description);
    }
    const struct value values[] = {
        count_value(rest.objects), text_value(largest != NULL ? largest->type->name : NULL),
        count_value(rest.bytes),   percent_value(rest.bytes, listing->whole),
        count_value(depth),        whole_text_value(&listing->description),
    };
    return call_emit(listing->call, &remainder_schema, values);
}

/* A person is spared the remainders that are too small to see. A script that asked for no cut gets
 * records of one type, and a warning for the rest. */
static struct error *emit_rest_of(struct listing *listing, const struct outline_row *row) {
    const struct outline_children *children = row->children;
    const struct call *call = listing->call;
    const bool for_person = call_audience(call) == AUDIENCE_PERSON;
    if (children == NULL || children->rest.objects == 0 ||
        (for_person && row->depth > 0 && children->rest.bytes < listing->whole / 1000)) {
        return NULL;
    }
    if (for_person || call_has_option(call, "--top") || call_has_option(call, "--depth")) {
        return emit_remainder(listing, children, row->depth + 1);
    }
    if (call_audience(call) == AUDIENCE_JSON && !call_has_option(call, "--all")) {
        notes_warn(call->notes,
                   "the %d largest are listed, and --all adds %" PRIu64 " that retain %" PRIu64
                   " bytes",
                   TOP_FOR_JSON, children->rest.objects, children->rest.bytes);
    }
    return NULL;
}

static struct error *emit_outline(struct listing *listing, const struct outline *outline) {
    const struct outline_row *rows = outline->items;
    size_t number = 0;
    for (;;) {
        if (rows[number].children != NULL && rows[number].children->row_count > 0) {
            number = rows[number].children->first_row;
        } else {
            TRY(emit_rest_of(listing, &rows[number]));
            while (number != 0 && (number + 1 == outline->count ||
                                   rows[number + 1].parent != rows[number].parent)) {
                number = rows[number].parent;
                TRY(emit_rest_of(listing, &rows[number]));
            }
            if (number++ == 0) {
                return NULL;
            }
        }
        TRY(emit_row(listing, &rows[number]));
    }
}

static struct error *list_objects(struct listing *listing) {
    struct outline outline = {0};
    struct error *error = outline_build(listing->heap, &listing->request, &outline);
    error = error != NULL ? error : emit_outline(listing, &outline);
    VECTOR_FREE(&outline);
    return error;
}

/* Emits the remainder that starts at `row`, if it and its later siblings are not to be listed. */
static struct error *emit_group(struct listing *listing, const struct merged_tree *tree,
                                const struct merged_row *row, uint64_t rank, bool *listed) {
    *listed = rank < listing->request.most_children &&
              (row->depth == 1 || row->total >= listing->request.least_bytes);
    if (!*listed) {
        struct total rest = {0};
        for (const struct merged_row *other = row; other != NULL; other = other->next_sibling) {
            rest.objects += other->objects;
            rest.bytes += other->total;
        }
        return emit_remainder(listing, &(struct outline_children){.rest = rest}, row->depth);
    }
    text_clear(&listing->description);
    merged_row_append_name(tree, row, &listing->description);
    const struct value values[] = {
        whole_text_value(&listing->description), count_value(row->objects), count_value(row->total),
        percent_value(row->total, listing->whole), count_value(row->depth)};
    return call_emit(listing->call, &group_schema, values);
}

static struct error *emit_groups(struct listing *listing, const struct merged_tree *tree) {
    uint64_t ranks[LIMIT_TREE_DEPTH + 2] = {0};
    const struct merged_row *row = tree->rows.items[0]->first_child;
    while (row != NULL) {
        bool listed = false;
        TRY(emit_group(listing, tree, row, ranks[row->depth]++, &listed));
        ranks[row->depth + 1] = 0;
        if (listed && row->first_child != NULL && row->total >= listing->request.least_bytes) {
            row = row->first_child;
        } else {
            row = merged_row_after(listed ? row : row->parent);
        }
    }
    return NULL;
}

static struct error *emit_stacks(struct listing *listing, const struct merged_tree *tree) {
    size_t lengths[LIMIT_TREE_DEPTH + 1] = {0};
    struct text *stack = &listing->description;
    for (const struct merged_row *row = tree->rows.items[0]; row != NULL;
         row = row->first_child != NULL ? row->first_child : merged_row_after(row)) {
        stack->length = row->depth > 0 ? lengths[row->depth - 1] : 0;
        text_append(stack, row->depth > 0 ? ";" : "");
        const size_t start = stack->length;
        if (row->depth > 0) {
            merged_row_append_name(tree, row, stack);
        } else if (row->sample != GRAPH_ROOT) {
            node_append_name(listing->heap, row->sample, stack);
        } else {
            text_append(stack, "heap");
        }
        for (size_t index = start; index < stack->length; index++) {
            stack->bytes[index] = (char)(stack->bytes[index] == ';' ? ':' : stack->bytes[index]);
        }
        lengths[row->depth] = stack->length;
        const struct value values[] = {whole_text_value(stack), count_value(row->weight)};
        TRY(row->weight > 0 ? call_emit(listing->call, &stack_schema, values) : NULL);
    }
    return NULL;
}

static struct error *list_merged(struct listing *listing, enum grouping grouping) {
    struct traced_heap *heap = listing->heap;
    struct merged_tree tree;
    struct error *error =
        merged_tree_open(&tree, heap, listing->tree->parents, listing->request.subject, grouping,
                         listing->request.depth);
    progress_begin("merging the tree", 0);
    for (uint32_t node = 1; error == NULL && node < heap->rows->node_count; node++) {
        merged_tree_add(&tree, node, node_bytes(heap, node));
        error = node % (1 << 16) == 0 ? progress_check() : NULL;
    }
    progress_end();
    if (error == NULL) {
        merged_tree_finish(&tree);
        error = (call_has_option(listing->call, "--folded") ? emit_stacks : emit_groups)(listing,
                                                                                         &tree);
    }
    merged_tree_close(&tree);
    return error;
}

static struct error *read_grouping(const struct call *call, enum grouping *grouping) {
    static const char *const names[] = {
        [GROUPING_CLASS] = "class", [GROUPING_PACKAGE] = "package", [GROUPING_LOADER] = "loader"};
    const char *const *words = call_option(call, "--by", 0);
    for (size_t index = 0; index < COUNT_OF(names); index++) {
        if (words == NULL || strcasecmp(words[0], names[index]) == 0) {
            *grouping = (enum grouping)index;
            return NULL;
        }
    }
    return error_create(ERROR_USAGE, "--by takes class, package or loader, not %s", words[0]);
}

/* `whole` is what the subject retains. */
static struct error *read_request(const struct call *call, uint64_t whole,
                                  struct outline_request *request) {
    const enum call_audience audience = call_audience(call);
    const bool overview = audience == AUDIENCE_PERSON && !call_has_option(call, "--depth") &&
                          !call_has_option(call, "--by") && !call_has_option(call, "--all");
    request->lists_small = true;
    request->depth = call_has_option(call, "--folded") ? FLAME_DEPTH
                     : overview                        ? DEPTH_FOR_A_PERSON
                                                       : 1;
    request->most_children = audience == AUDIENCE_PERSON ? TOP_FOR_A_PERSON : TOP_FOR_JSON;
    request->least_bytes = whole / (overview ? SHARE_FOR_A_PERSON : SHARE_FOR_A_DEPTH);
    if (audience == AUDIENCE_STAGE || call_has_option(call, "--all")) {
        request->most_children = call_records_wanted(call);
    }
    if (call_has_option(call, "--all")) {
        request->least_bytes = 0;
    }
    TRY(call_count_option(call, "--top", &request->most_children));
    TRY(call_count_option(call, "--depth", &request->depth));
    if (request->depth < 1 || request->depth > LIMIT_TREE_DEPTH) {
        return error_create(ERROR_USAGE, "--depth takes a number from 1 to %d", LIMIT_TREE_DEPTH);
    }
    return NULL;
}

static struct error *list_subject(struct listing *listing, uint32_t subject) {
    struct call *call = listing->call;
    enum grouping grouping = GROUPING_CLASS;
    listing->request.subject = subject;
    listing->whole = listing->tree->retained[subject];
    TRY(read_grouping(call, &grouping));
    TRY(read_request(call, listing->whole, &listing->request));
    if (subject != GRAPH_ROOT && listing->whole <= node_bytes(listing->heap, subject)) {
        notes_warn(call->notes, ADDRESS_FORMAT " %s", node_address(listing->heap, subject),
                   listing->whole == 0 ? "is unreachable, so it retains nothing"
                                       : "retains nothing but itself");
    }
    const bool merged = call_has_option(call, "--by") || call_has_option(call, "--folded");
    return merged ? list_merged(listing, grouping) : list_objects(listing);
}

static struct error *list_object(void *context, const struct java_object *object) {
    struct listing *listing = context;
    uint32_t node = 0;
    TRY(object_graph_require_node(listing->heap->graph, object->address, &node));
    const size_t scratch_before = listing->heap->scratch.count;
    struct error *error = list_subject(listing, node);
    traced_heap_release_scratch(listing->heap, scratch_before);
    return error;
}

static struct error *ask_dominators(struct call *call, struct traced_heap *heap) {
    struct listing listing = {.call = call, .heap = heap};
    TRY(apply_native_option(call, heap));
    TRY(traced_heap_dominators(heap, &listing.tree));
    struct error *error = call->argument_count > 0 || call_is_piped(call)
                              ? call_each_object(call, list_object, &listing)
                              : list_subject(&listing, GRAPH_ROOT);
    text_free(&listing.description);
    text_free(&listing.via);
    if (error == NULL || error->kind == ERROR_ENOUGH) {
        /* The answer is out, so only Ctrl-C matters: the next run can work the paths out itself. */
        struct error *unsaved = traced_heap_complete_index(heap);
        if (unsaved != NULL && unsaved->kind == ERROR_CANCELLED) {
            error_free(error);
            return unsaved;
        }
        error_free(unsaved);
    }
    return error;
}

static struct error *run_dominators(struct call *call) {
    enum grouping grouping = GROUPING_CLASS;
    TRY(read_grouping(call, &grouping));
    TRY(read_request(call, 0, &(struct outline_request){0}));
    return ask_heap(call, true, ask_dominators);
}

COMMAND(dominators, .name = "dominators", .group = GROUP_RETENTION, .arguments = "[OBJ]",
        .most_arguments = 1,
        .options = OPTIONS({"--by", "WHAT", "merge the tree by class, package or loader"},
                           {"--depth", "N", "show N levels, down to a thousandth of the whole"},
                           {"--top", "N", "list at most N children of each row"},
                           {"--all", NULL, "list every child, however small"},
                           {"--folded", NULL, "write folded stacks, for flame-graph tools"},
                           NATIVE_OPTION),
        .summary = "Show what keeps the most memory alive, largest first",
        .details =
            "An object dominates another if every path from the roots to the other goes "
            "through it. With OBJ, it lists what that object dominates. Text opens the large "
            "branches. JSON has one level, with a warning if it stops at 50,000, and a later stage "
            "gets all of that level. With --top or --depth, a remainder record sums whatever is "
            "not listed.",
        .example = "!dominators", .needs = NEEDS_VM, .input = INPUT_OBJECTS,
        .yields = YIELDS(&dominator_schema, &remainder_schema, &group_schema, &stack_schema),
        .run = run_dominators);
