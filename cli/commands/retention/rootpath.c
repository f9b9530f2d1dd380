/* Why an object is alive: its path from a root, alone or merged with others', as text or DOT. */
#include "cli/commands/retention/retention.h"
#include "ddr/analysis/retention/merged_tree.h"
#include "ddr/analysis/retention/root_path.h"

enum {
    STEPS_FOR_A_PERSON = 30,
    MERGED_DEPTH = 64,
    DEEPEST_INDENT = 24,
    /* A merged branch with a smaller fraction of the paths is left out for a person. */
    RARE_BRANCH = 200,
};

static void print_step(struct page *page, const struct record *record, void *state) {
    bool *began = state;
    const struct value *paths = record_value(record, "paths");
    const struct value *folded = record_value(record, "folded");
    const int64_t depth = record_value(record, "depth")->number;
    const bool merged = paths->kind == VALUE_NUMBER;
    if (merged && !*began) {
        page_style(page, STYLE_HEADING);
        page_print(page, "%10s  merged by class: roots, fields and addresses are examples",
                   "paths");
        page_end_line(page);
    }
    *began = true;
    if (merged) {
        struct text count = {0};
        text_append_count(&count, paths->number);
        page_print(page, "%10s  %*s", text_string(&count),
                   (int)smaller((uint64_t)depth, DEEPEST_INDENT) - 1, "");
        text_free(&count);
    } else if (folded->number > 0) {
        page_style(page, STYLE_FAINT);
        page_print(page, "  ... ");
        page_value(page, folded);
        page_print(page, " more steps (--all shows them)");
        page_end_line(page);
    }
    page_style(page, depth == 1 ? STYLE_HEADING : STYLE_PLAIN);
    page_print(page, "%s%s", depth == 1 || merged ? "" : "  ", record_value(record, "via")->text);
    page_style(page, STYLE_PLAIN);
    page_print(page, " -> %s  ", record_value(record, "description")->text);
    page_pointer(page, "!object", record_value(record, "address")->address);
    const int64_t objects = record_value(record, "objects")->number + (merged ? folded->number : 0);
    if (objects > 1) {
        const struct value others = number_value(objects - 1);
        page_style(page, STYLE_FAINT);
        page_print(page, " and ");
        page_value(page, &others);
        page_print(page, folded->number > 0 ? " more, linked" : " more");
    }
    page_end_line(page);
}

static const struct column step_columns[] = {
    {"address", "the object; in merged paths, one of the step's", "!object", COLUMN_OBJECT},
    {"class", "its class", NULL, 0},
    {"via", "the field, index or root that holds it", NULL, 0},
    {"description", "its class, or which class, thread or loader it is", NULL, 0},
    {"depth", "1 at the root", NULL, 0},
    {"objects", "how many objects the step stands for", NULL, 0},
    {"folded", "steps left out before it; in merged paths, further objects linked from it", NULL,
     0},
    {"paths", "in merged paths, how many of the given objects lie this way", NULL, 0},
};

static const struct text_layout step_layout = {sizeof(bool), print_step, NULL};
static const struct schema step_schema = SCHEMA("step", step_columns, &step_layout);

static void print_line(struct page *page, const struct record *record, void *state) {
    (void)state;
    page_print(page, "%s", record_value(record, "text")->text);
    page_end_line(page);
}

static const struct column dot_columns[] = {{"text", "a line of Graphviz's DOT", NULL, 0}};
static const struct text_layout dot_layout = {.add = print_line};
static const struct schema dot_schema = SCHEMA("dot", dot_columns, &dot_layout);

struct path_listing {
    struct call *call;
    struct traced_heap *heap;
    const uint32_t *previous;
    bool as_dot;
    struct text via;
    struct text description;
    struct text line;
};

/* A step of one path, or a row of merged ones. */
struct shown_step {
    uint32_t node;
    uint32_t shown_parent; /* the node of the step before it that is shown */
    uint64_t depth;
    uint64_t objects;
    uint64_t folded;
    uint64_t paths; /* 0 unless merged */
};

static struct error *emit_line(struct path_listing *listing, const char *line) {
    const struct value values[] = {text_value(line)};
    return call_emit(listing->call, &dot_schema, values);
}

/* Graphviz reads entities in a label, as well as backslashes. */
static void append_dot_text(struct text *line, const struct text *text) {
    for (size_t index = 0; index < text->length; index++) {
        const char character = text->bytes[index];
        if (character == '&') {
            text_append(line, "&amp;");
        } else {
            text_format(line, "%s%c", character == '"' || character == '\\' ? "\\" : "",
                        (unsigned char)character < ' ' ? '?' : character);
        }
    }
}

static struct error *emit_dot_step(struct path_listing *listing, const struct shown_step *step) {
    struct text *line = &listing->line;
    text_clear(line);
    text_format(line, "  n%" PRIu32 " [label=\"", step->node);
    append_dot_text(line, &listing->description);
    if (step->paths > 0 && step->objects + step->folded > 1) {
        text_format(line, "\\n%" PRIu64 " objects\"];", step->objects + step->folded);
    } else {
        text_format(line, "\\n" ADDRESS_FORMAT "\"];", node_address(listing->heap, step->node));
    }
    text_format(line, " n%" PRIu32 " -> n%" PRIu32 " [label=\" ", step->shown_parent, step->node);
    if (step->paths == 0 && step->folded > 0) {
        text_format(line, "%" PRIu64 " more steps, then ", step->folded);
    }
    text_append(line, step->objects > 1 ? "such as " : "");
    append_dot_text(line, &listing->via);
    text_append(line, "\"];");
    return emit_line(listing, text_string(line));
}

static struct error *emit_step(struct path_listing *listing, struct shown_step step) {
    struct traced_heap *heap = listing->heap;
    text_clear(&listing->via);
    text_clear(&listing->description);
    TRY(via_append_text(heap, listing->previous[step.node], step.node, &listing->via));
    node_append_name(heap, step.node, &listing->description);
    if (listing->as_dot) {
        return emit_dot_step(listing, &step);
    }
    const struct value values[] = {
        address_value(node_address(heap, step.node)),
        text_value(node_class(heap, step.node)->name),
        whole_text_value(&listing->via),
        whole_text_value(&listing->description),
        count_value(step.depth),
        count_value(step.objects),
        count_value(step.folded),
        step.paths > 0 ? count_value(step.paths) : unknown_value(),
    };
    return call_emit(listing->call, &step_schema, values);
}

static bool abridges(const struct path_listing *listing) {
    return (listing->as_dot || call_audience(listing->call) == AUDIENCE_PERSON) &&
           !call_has_option(listing->call, "--all");
}

static struct error *list_one(struct path_listing *listing, uint32_t node) {
    struct path path = {0};
    path_find(listing->heap, listing->previous, node,
              abridges(listing) ? STEPS_FOR_A_PERSON : SIZE_MAX, &path);
    struct shown_step step = {.node = GRAPH_ROOT, .objects = 1};
    struct error *error = NULL;
    for (size_t index = 0; error == NULL && index < path.count; index++) {
        step.shown_parent = step.node;
        step.node = path.items[index].node;
        step.folded = path.items[index].skipped;
        step.depth += 1 + step.folded;
        error = emit_step(listing, step);
    }
    VECTOR_FREE(&path);
    return error;
}

static struct error *emit_merged(struct path_listing *listing, const struct merged_tree *tree) {
    const uint64_t fewest_paths = abridges(listing) ? tree->rows.items[0]->total / RARE_BRANCH : 0;
    for (const struct merged_row *row = tree->rows.items[0]->first_child; row != NULL;
         row = row->first_child != NULL ? row->first_child : merged_row_after(row)) {
        if (row->total < fewest_paths) {
            notes_warn(listing->call->notes, "the rarest branches are left out: --all shows them");
            continue;
        }
        if (row->depth == MERGED_DEPTH) {
            notes_warn(listing->call->notes, "merged paths are shown only %d steps deep",
                       MERGED_DEPTH);
        }
        TRY(emit_step(listing, (struct shown_step){row->sample, row->parent->sample, row->depth,
                                                   row->objects, row->folded, row->total}));
    }
    return NULL;
}

static struct error *list_merged(struct path_listing *listing, const uint64_t *nodes) {
    struct merged_tree tree;
    struct error *error = merged_tree_open(&tree, listing->heap, listing->previous, GRAPH_ROOT,
                                           GROUPING_CLASS, MERGED_DEPTH);
    if (error == NULL) {
        FOR_EACH_NODE(node, listing->heap, nodes) {
            merged_tree_add(&tree, node, 1);
        }
        merged_tree_finish(&tree);
        error = emit_merged(listing, &tree);
    }
    merged_tree_close(&tree);
    return error;
}

static void note_unreachable(const struct path_listing *listing, const struct node_choice *choice) {
    const char *how = call_has_option(listing->call, "--strong") ? "strong " : "";
    uint64_t count = 0;
    FOR_EACH_NODE(node, listing->heap, choice->nodes) {
        count += listing->previous[node] == GRAPH_NO_NODE;
    }
    const char *when =
        call_has_option(listing->call, "--exclude") ? " once the exclusions are cut" : "";
    if (count > 0 && choice->count == 1) {
        notes_warn(listing->call->notes, "the object is unreachable%s: no %spath leads to it", when,
                   how);
    } else if (count > 0) {
        notes_warn(listing->call->notes,
                   "no %spath leads to %" PRIu64 " of the %" PRIu64 " objects%s", how, count,
                   choice->count, when);
    }
}

static struct error *list_paths(struct path_listing *listing, const struct node_choice *choice) {
    if (listing->as_dot) {
        TRY(emit_line(listing, "strict digraph paths {"));
        TRY(emit_line(listing, "  node [shape=box]; n0 [label=\"roots\", shape=ellipse];"));
    }
    if (choice->count > 1 && !call_has_option(listing->call, "--each")) {
        TRY(list_merged(listing, choice->nodes));
    } else {
        FOR_EACH_NODE(node, listing->heap, choice->nodes) {
            TRY(list_one(listing, node));
        }
    }
    return listing->as_dot ? emit_line(listing, "}") : NULL;
}

static struct error *ask_rootpath(struct call *call, struct traced_heap *heap) {
    struct path_listing listing = {
        .call = call, .heap = heap, .as_dot = call_has_option(call, "--dot")};
    struct node_choice choice;
    TRY(choose_nodes(call, heap, &choice));
    TRY(choose_paths(call, &choice, &listing.previous));
    note_unreachable(&listing, &choice);
    struct error *error = list_paths(&listing, &choice);
    text_free(&listing.via);
    text_free(&listing.description);
    text_free(&listing.line);
    return error;
}

static struct error *run_rootpath(struct call *call) {
    return ask_heap(call, true, ask_rootpath);
}

COMMAND(rootpath, .name = "rootpath", .aliases = "!rootpathfind", .group = GROUP_RETENTION,
        .arguments = "OBJ...", .fewest_arguments = 1, .most_arguments = ANY_NUMBER,
        .options = OPTIONS({"--strong", NULL, "do not go through soft references"},
                           {"--exclude", "WHAT",
                            "do not go through this CLASS.FIELD, object or class; may be repeated"},
                           {"--each", NULL, "a path for each object, not merged"},
                           {"--all", NULL, "do not fold a long path, or leave out rare branches"},
                           {"--dot", NULL, "write a graph for Graphviz"}),
        .summary = "Show the shortest path from a root to an object",
        .details = "A constant in compiled code, a soft reference or a finalizer is on the path "
                   "only if no other way leads to the object. "
                   "The paths of several objects are merged by class into a tree, commonest first. "
                   "Each step then counts the objects that lie that way, and shows one example.",
        .example = "!objects shop.Order | !rootpath", .needs = NEEDS_VM, .input = INPUT_OBJECTS,
        .yields = YIELDS(&step_schema, &dot_schema), .run = run_rootpath);
