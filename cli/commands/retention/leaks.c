/* Leak suspects, in plain words. */
#include "ddr/analysis/retention/leaks.h"
#include "cli/commands/retention/leaks_diff.h"
#include "cli/commands/retention/native_leaks.h"
#include "cli/render/suspects.h"
#include "ddr/analysis/retention/root_path.h"

enum {
    CLASSES_SHOWN = 4
};

/* Where it takes several holders to free the suspect, each has its path. */
static void print_paths(struct page *page, const struct record *record) {
    const struct value *holders = record_value(record, "holders");
    if (holders->count < 2 || record_value(record, "freed")->number == 0) {
        page_suspect_path(page, "path", record_value(record, "path")->text);
        return;
    }
    for (size_t index = 0; index < holders->count; index++) {
        page_suspect_path(page, index == 0 ? "path" : "also", holders->items[index].items[1].text);
    }
}

static void print_suspect(struct page *page, const struct record *record, void *state) {
    page_suspect_summary(page, state, record_value(record, "summary")->text);
    page_suspect_title(page, "object");
    page_pointer(page, "!object", record_value(record, "address")->address);
    page_end_line(page);
    print_paths(page, record);
    const struct value *contents = record_value(record, "contents");
    for (size_t index = 0; index < contents->count; index++) {
        const struct value *share = contents->items[index].items;
        page_suspect_title(page, index == 0 ? "made of" : "");
        page_size(page, (uint64_t)share[2].number);
        page_print(page, " in ");
        page_value(page, &share[1]);
        page_print(page, " %s", share[0].text);
        page_end_line(page);
    }
}

static const struct column suspect_columns[] = {
    {"class", "the class of the object that holds it all, or of the many that share it", NULL, 0},
    {"retained", "the bytes that they dominate", NULL, COLUMN_SIZE},
    {"percent", "that as a share of the reachable heap", NULL, 0},
    {"instances", "1, or how many share it", NULL, 0},
    {"address", "the object, or one of the many", "!object", COLUMN_OBJECT},
    {"accumulates", "the class of what piles up, if it is one class", NULL, 0},
    {"items", "how many have piled up", NULL, 0},
    {"summary", "the diagnosis, in a few sentences", NULL, 0},
    {"path", "from a root, a lasting one sooner than a frame; it goes on to a pinned loader", NULL,
     0},
    {"contents", "the largest classes retained, each with `name`, `count` and `bytes`", NULL, 0},
    {"holders", "what has to let go of it, each with `holder` and `path`", NULL, 0},
    {"freed", "how many of the instances would go if all of those did; null if none is named", NULL,
     0},
};

static const struct text_layout suspect_layout = {sizeof(uint32_t), print_suspect, NULL};
static const struct schema suspect_schema = SCHEMA("suspect", suspect_columns, &suspect_layout);

/* Takes the largest classes out of the suspect's contents. */
static struct value take_contents(struct traced_heap *heap, struct suspect *suspect) {
    static const char *const names[] = {"name", "count", "bytes"};
    struct value *shares = arena_allocate(&heap->arena, CLASSES_SHOWN, sizeof(*shares));
    size_t count = 0;
    for (; count < CLASSES_SHOWN; count++) {
        struct total *largest = suspect->contents;
        for (size_t index = 0; index < heap->classes->count; index++) {
            largest = suspect->contents[index].bytes > largest->bytes ? &suspect->contents[index]
                                                                      : largest;
        }
        if (largest->bytes <= suspect->retained / 100) {
            break;
        }
        struct text name = {0};
        class_append_name(heap->classes->items[largest - suspect->contents], &name);
        const struct value parts[] = {whole_text_value(&name), count_value(largest->objects),
                                      count_value(largest->bytes)};
        const struct value share = map_value(names, parts, COUNT_OF(parts));
        shares[count] = value_copy(&heap->arena, &share);
        text_free(&name);
        *largest = (struct total){0};
    }
    return list_value(shares, count);
}

static struct error *emit_suspect(struct call *call, struct traced_heap *heap,
                                  struct suspect *suspect, uint64_t reachable_bytes) {
    struct diagnosis diagnosis;
    TRY(diagnose_suspect(heap, suspect, &diagnosis));
    const struct value values[] = {
        text_value(suspect->type->name),
        count_value(suspect->retained),
        percent_value(suspect->retained, reachable_bytes),
        count_value(suspect->instances),
        address_value(node_address(heap, suspect->node)),
        text_value(diagnosis.item_type != NULL ? diagnosis.item_type->name : NULL),
        diagnosis.items > 0 ? count_value(diagnosis.items) : unknown_value(),
        text_value(diagnosis.summary),
        text_value(diagnosis.path),
        take_contents(heap, suspect),
        holders_value(heap, &suspect->holders),
        suspect->holders.count > 0 ? count_value(suspect->holders.freed) : unknown_value(),
    };
    return call_emit(call, &suspect_schema, values);
}

static struct error *ask_leaks(struct call *call, struct traced_heap *heap) {
    struct suspect suspects[MOST_SUSPECTS];
    size_t count = 0;
    const struct dominator_tree *tree = NULL;
    TRY(traced_heap_dominators(heap, &tree));
    TRY(find_suspects(heap, suspects, &count));
    if (count == 0) {
        notes_warn(call->notes,
                   "no suspect: nothing piles up to both %d MiB and %d%% of the reachable heap; "
                   "!dominators shows what is largest",
                   SUSPECT_MEBIBYTES, SUSPECT_PERCENT);
    } else {
        notes_warn(call->notes,
                   "these are large, which does not make them leaks: a cache looks the same. "
                   "!leaks --diff EARLIER shows what grows");
    }
    point_to_native_leaks(call, tree->retained[GRAPH_ROOT]);
    for (size_t index = 0; index < count; index++) {
        TRY(emit_suspect(call, heap, &suspects[index], tree->retained[GRAPH_ROOT]));
    }
    return NULL;
}

static struct error *run_leaks(struct call *call) {
    if (call_has_option(call, "--diff")) {
        return run_leaks_diff(call);
    }
    if (call_has_option(call, "--native")) {
        return run_native_leaks(call);
    }
    return ask_heap(call, false, ask_leaks);
}

COMMAND(
    leaks, .name = "leaks", .group = GROUP_RETENTION, .arguments = "",
    .options = OPTIONS({"--native", NULL, "in malloc's blocks and in mappings, not in the heap"},
                       {"--diff", "FILE", "the holders that have grown since that earlier dump"}),
    .summary = "Name the likely leaks: what accumulates, how much, and what holds it",
    .details = "A suspect is one container, or the many objects of one class, that retains at "
               "least 4 MiB and 5% of the reachable heap. Its holders are cut one by one, and "
               "named, until a trace shows it freed. One dump cannot tell a leak from a large "
               "cache: --diff matches the holders of two dumps by their paths from GC roots, and "
               "lists those that grew.",
    .example = "!leaks", .needs = NEEDS_VM,
    .yields = YIELDS(&suspect_schema, &native_suspect_schema, &holder_growth_schema),
    .run = run_leaks);
