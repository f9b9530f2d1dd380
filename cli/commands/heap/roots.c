/* !roots. */
#include "cli/query/command.h"
#include "cli/render/page.h"
#include "ddr/analysis/graph/object_graph.h"

enum {
    ROOTS_SHOWN = 200
};

static const struct column root_columns[] = {
    {"kind", "frame, thread, jni_local, jni_global, monitor, class, loader, vm, code and so on",
     NULL, 0},
    {"address", "the object that is kept alive", "!object", COLUMN_OBJECT},
    {"class", "its class", NULL, 0},
    {"detail", "what holds it", NULL, 0},
    {"thread", "the name of the thread that holds it", NULL, 0},
    {"location", "where the reference is stored", NULL, COLUMN_JSON_ONLY},
    {"conservative", "the word may only look like a reference", NULL, 0},
};

static void page_root(struct page *page, const struct record *record, void *state) {
    (void)state;
    const struct value *detail = record_value(record, "detail");
    const struct value *thread = record_value(record, "thread");
    page_value(page, record_value(record, "kind"));
    page_pad(page, 11);
    page_pointer(page, "!object", record_value(record, "address")->address);
    page_print(page, "  ");
    page_value(page, record_value(record, "class"));
    page_pad(page, 64);
    page_print(page, "%s", detail->kind == VALUE_TEXT ? detail->text : "");
    if (thread->kind == VALUE_TEXT) {
        page_print(page, ", thread \"%s\"", thread->text);
    }
    if (record_value(record, "conservative")->boolean) {
        page_style(page, STYLE_FAINT);
        page_print(page, " (conservative)");
    }
    page_end_line(page);
}

static const struct text_layout root_layout = {0, page_root, NULL};
static const struct schema root_schema = SCHEMA("root", root_columns, &root_layout);

static const struct column kind_columns[] = {
    {"kind", "a kind of root", NULL, 0},
    {"count", "how many roots are of that kind", NULL, 0},
    {"conservative", "how many of those may only look like references", NULL, 0},
};

static const struct schema kind_schema = SCHEMA("root_kind", kind_columns, NULL);

struct listing {
    struct call *call;
    bool summary;
    uint32_t kinds; /* a bit for each that is wanted */
    uint64_t counts[ROOT_KIND_COUNT];
    uint64_t conservative_counts[ROOT_KIND_COUNT];
};

static struct error *list_root(void *context, const struct root *root) {
    struct listing *listing = context;
    if ((listing->kinds >> root->kind & 1) == 0) {
        return NULL;
    }
    struct java_object object;
    const bool is_object = succeeded(vm_object_at(listing->call->vm, root->object, &object));
    if (!is_object && root->conservative) {
        return NULL;
    }
    if (!is_object) {
        notes_gap(listing->call->notes, "a root of kind %s points at no object that can be read",
                  root_kind_name(root->kind));
    }
    listing->counts[root->kind]++;
    listing->conservative_counts[root->kind] += root->conservative ? 1 : 0;
    const struct value values[] = {
        text_value(root_kind_name(root->kind)),
        address_value(root->object),
        text_value(is_object ? object.type->name : NULL),
        text_value(root->detail),
        text_value(root->thread != NULL ? root->thread->name : NULL),
        pointer_value(root->location),
        boolean_value(root->conservative),
    };
    return listing->summary ? NULL : call_emit(listing->call, &root_schema, values);
}

static struct error *parse_kind(const char *word, uint32_t *kinds) {
    struct text known = {0};
    for (enum root_kind kind = 0; kind < ROOT_KIND_COUNT; kind++) {
        if (strcasecmp(word, root_kind_name(kind)) == 0) {
            *kinds |= UINT32_C(1) << kind;
            text_free(&known);
            return NULL;
        }
        text_format(&known, "%s%s", kind == 0 ? "" : ", ", root_kind_name(kind));
    }
    struct error *error = error_create(ERROR_USAGE, "\"%s\" is no kind of root: the kinds are %s",
                                       word, text_string(&known));
    text_free(&known);
    return error;
}

/* Roots that have to be inferred are known only to the graph. */
static struct error *list_roots(struct listing *listing) {
    struct call *call = listing->call;
    const struct root_operations *operations = call->vm->operations->roots;
    if (operations == NULL) {
        return vm_lacks(call->vm, "roots");
    }
    if (!operations->needs_inference) {
        return operations->each_root(call->vm, list_root, listing, call->notes);
    }
    struct object_graph *graph = NULL;
    TRY(target_graph(call->target, call->notes, &graph));
    size_t count = 0;
    const struct root *roots = object_graph_roots(graph, &count);
    for (size_t index = 0; index < count; index++) {
        TRY(list_root(listing, &roots[index]));
    }
    return NULL;
}

static struct error *run_roots(struct call *call) {
    struct listing listing = {.call = call, .summary = call_has_option(call, "--summary")};
    listing.kinds = call->argument_count == 0 ? UINT32_MAX : 0;
    for (size_t index = 0; index < call->argument_count; index++) {
        TRY(parse_kind(call->arguments[index], &listing.kinds));
    }
    TRY(list_roots(&listing));
    for (enum root_kind kind = 0; listing.summary && kind < ROOT_KIND_COUNT; kind++) {
        const struct value values[] = {text_value(root_kind_name(kind)),
                                       count_value(listing.counts[kind]),
                                       count_value(listing.conservative_counts[kind])};
        TRY(listing.counts[kind] == 0 ? NULL : call_emit(call, &kind_schema, values));
    }
    return NULL;
}

COMMAND(
    roots, .name = "roots", .group = GROUP_HEAP, .arguments = "[KIND...]",
    .most_arguments = ANY_NUMBER,
    .options = OPTIONS({"--summary", NULL, "only count the roots of each kind"}),
    .summary = "List what keeps objects alive from outside the heap",
    .details =
        "The roots are those of a full collection. The kinds are frame, thread, "
        "jni_local, jni_global, monitor, class, loader, vm, code, finalizer, and for other dumps "
        "than cores inferred and unknown. A static is held by its class's root. A frame "
        "that was stopped where it has no oop map is scanned for words that look like "
        "references, and those roots are marked conservative.",
    .example = "!roots frame jni_global", .needs = NEEDS_VM,
    .yields = YIELDS(&root_schema, &kind_schema), .records_shown = ROOTS_SHOWN, .run = run_roots);
