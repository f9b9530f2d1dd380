/* What would be freed: by objects, by fields, by each thread and by each class loader. */
#include "cli/commands/heap/class_totals.h"
#include "cli/commands/retention/retention.h"
#include "ddr/analysis/objects/histogram.h"
#include "ddr/analysis/objects/webapps.h"
#include "ddr/analysis/retention/cuts.h"
#include "ddr/analysis/retention/owners.h"
#include "ddr/analysis/retention/root_path.h"
#include "ddr/model/native_memory.h"

static void print_retained(struct page *page, const struct record *record, void *state) {
    (void)state;
    const struct value *objects = record_value(record, "objects");
    const struct value *bytes = record_value(record, "bytes");
    page_value(page, objects);
    page_print(page, objects->number == 1 ? " object, " : " objects, ");
    page_size(page, (uint64_t)bytes->number);
    if (bytes->number >= 1024) {
        page_print(page, " (");
        page_value(page, bytes);
        page_print(page, " bytes)");
    }
    page_print(page, ": %.1f%% of the reachable heap", record_value(record, "percent")->real);
    page_end_line(page);
}

static const struct column retained_columns[] = {
    {"objects", "how many objects go if all of these go, themselves included", NULL, 0},
    {"bytes", "their sizes together", NULL, COLUMN_SIZE},
    {"percent", "that as a share of the reachable heap", NULL, 0},
};

static const struct column each_columns[] = {
    {"retained", "the bytes that would go if it alone went", NULL, COLUMN_SIZE},
    {"bytes", "its own size", NULL, COLUMN_SIZE},
    {"address", "the object", "!object", COLUMN_OBJECT},
    {"class", "its class", NULL, 0},
};

static const struct column thread_columns[] = {
    {"bytes", "what only its Thread, its frames and its handles keep alive", NULL, COLUMN_SIZE},
    {"objects", "how many objects that is", NULL, 0},
    {"address", "its Thread", "!object", COLUMN_OBJECT},
    {"thread", "its name", NULL, 0},
    {"virtual", "whether it is a virtual thread", NULL, COLUMN_JSON_ONLY},
};

static const struct text_layout retained_layout = {.add = print_retained};
static const struct schema retained_schema = SCHEMA("retained", retained_columns, &retained_layout);
static const struct schema each_schema = SCHEMA("retained_object", each_columns, NULL);
static const struct schema thread_schema = SCHEMA("retained_thread", thread_columns, NULL);

static struct total sum_totals(const struct traced_heap *heap, const struct total *totals) {
    struct total sum = {0};
    for (size_t index = 0; index < heap->classes->count; index++) {
        sum.objects += totals[index].objects;
        sum.bytes += totals[index].bytes;
    }
    return sum;
}

static struct error *ask_retained(struct call *call, struct traced_heap *heap) {
    struct node_choice choice;
    const struct total *freed = NULL;
    struct total *live = arena_allocate(call->arena, heap->classes->count, sizeof(*live));
    TRY(choose_nodes(call, heap, &choice));
    TRY(apply_native_option(call, heap));
    TRY(cut_freed(&(struct cut){.heap = heap, .nodes = choice.nodes}, &freed));
    TRY(target_histogram(call->target, LIVENESS_LIVE, call->notes, live));
    const uint64_t *live_nodes = NULL;
    TRY(target_live_nodes(call->target, call->notes, &live_nodes));
    traced_heap_add_extra_bytes(heap, live_nodes, NULL, live);
    const struct total sum = sum_totals(heap, freed);
    const struct value values[] = {count_value(sum.objects), count_value(sum.bytes),
                                   percent_value(sum.bytes, sum_totals(heap, live).bytes)};
    return call_emit(call, &retained_schema, values);
}

static struct error *ask_each(struct call *call, struct traced_heap *heap) {
    struct node_choice choice;
    const struct dominator_tree *tree = NULL;
    TRY(choose_nodes(call, heap, &choice));
    TRY(apply_native_option(call, heap));
    TRY(traced_heap_dominators(heap, &tree));
    FOR_EACH_NODE(node, heap, choice.nodes) {
        const struct value values[] = {
            count_value(tree->retained[node]), count_value(node_bytes(heap, node)),
            address_value(node_address(heap, node)), text_value(node_class(heap, node)->name)};
        TRY(call_emit(call, &each_schema, values));
    }
    return NULL;
}

static struct error *ask_threads(struct call *call, struct traced_heap *heap) {
    const struct thread_retention *threads = NULL;
    size_t count = 0;
    TRY(apply_native_option(call, heap));
    TRY(retention_of_threads(heap, &threads, &count));
    for (const struct thread_retention *row = threads; row < threads + count; row++) {
        const struct value values[] = {
            count_value(row->retained.bytes), count_value(row->retained.objects),
            address_value(row->thread->object), text_value(row->thread->name),
            boolean_value(row->thread->is_virtual)};
        TRY(call_emit(call, &thread_schema, values));
    }
    return NULL;
}

static struct error *run_retained(struct call *call) {
    const bool has_objects = call->argument_count > 0 || call_is_piped(call);
    if (has_objects == call_has_option(call, "--threads")) {
        return error_create(ERROR_USAGE, "!retained takes objects, named or piped, or --threads");
    }
    const bool each = call_has_option(call, "--each");
    return ask_heap(call, true, !has_objects ? ask_threads : each ? ask_each : ask_retained);
}

COMMAND(retained, .name = "retained", .group = GROUP_RETENTION, .arguments = "OBJ...",
        .most_arguments = ANY_NUMBER,
        .options = OPTIONS({"--each", NULL, "a figure for each object alone"},
                           {"--threads", NULL, "a figure for each thread, largest first"},
                           NATIVE_OPTION),
        .summary = "Say exactly how much would be freed if these objects went",
        .details = "The objects count as one set, so what they share among them is included. "
                   "!whatif gives the same by class.",
        .example = "!objects shop.Order | !retained", .needs = NEEDS_VM, .input = INPUT_OBJECTS,
        .yields = YIELDS(&retained_schema, &each_schema, &thread_schema), .records_shown = 30,
        .run = run_retained);

static struct error *cut_piped_object(void *context, const struct java_object *object) {
    return cut_object(context, object->address);
}

static struct error *ask_whatif(struct call *call, struct traced_heap *heap) {
    struct cut cut;
    const struct total *freed = NULL;
    TRY(cut_begin(heap, &cut));
    for (size_t index = 0; index < call->argument_count; index++) {
        TRY(cut_named(&cut, call->arguments[index]));
    }
    TRY(call_each_piped_object(call, cut_piped_object, &cut));
    TRY(cut_freed(&cut, &freed));
    if (sum_totals(heap, freed).objects == 0) {
        notes_warn(call->notes,
                   "nothing would be freed: !rootpath shows what else holds an object");
    }
    return emit_class_totals(call, freed);
}

static struct error *run_whatif(struct call *call) {
    return ask_heap(call, false, ask_whatif);
}

COMMAND(whatif, .name = "whatif", .group = GROUP_RETENTION, .arguments = "OBJ-or-FIELD...",
        .fewest_arguments = 1, .most_arguments = ANY_NUMBER,
        .summary = "Show by class what would be freed if these objects or fields were null",
        .details = "CLASS.FIELD is a field: a static, or that field of every instance. Only that "
                   "reference is cut, so what is also held elsewhere stays. A longer path, an "
                   "address or a piped record is an object, and every reference to it is cut.",
        .example = "!whatif shop.Order.receipt", .needs = NEEDS_VM, .input = INPUT_OBJECTS,
        .yields = YIELDS(&class_total_schema), .records_shown = 30, .run = run_whatif);

/* One holder is plain from the path. */
static void print_holders(struct page *page, const struct record *record) {
    const struct value *holders = record_value(record, "holders");
    const struct value *freed = record_value(record, "holders_complete");
    if (holders->kind != VALUE_LIST || holders->count < 2) {
        return;
    }
    if (!freed->boolean) {
        page_print(page, "    it has more than %zu holders, as a loader in use does",
                   holders->count);
        page_end_line(page);
        return;
    }
    page_print(page, "    clearing all of these would free it:");
    page_end_line(page);
    for (size_t index = 0; index < holders->count; index++) {
        page_print(page, "      %s", holders->items[index].items[0].text);
        page_end_line(page);
    }
}

static void print_loader(struct page *page, const struct record *record, void *state) {
    (void)state;
    const struct value *address = record_value(record, "address");
    page_style(page, STYLE_HEADING);
    page_print(page, "%s", record_value(record, "description")->text);
    if (address->kind == VALUE_ADDRESS) {
        page_print(page, "  ");
        page_pointer(page, "!object", address->address);
    }
    page_end_line(page);
    page_print(page, "    retains ");
    page_size(page, (uint64_t)record_value(record, "retained")->number);
    page_print(page, "; classes: ");
    page_value(page, record_value(record, "classes"));
    page_print(page, "; instances: ");
    page_value(page, record_value(record, "instances"));
    page_print(page, " (");
    page_size(page, (uint64_t)record_value(record, "bytes")->number);
    page_print(page, ")");
    if (record_value(record, "metaspace")->kind == VALUE_NUMBER) {
        page_print(page, "; metaspace: ");
        page_size(page, (uint64_t)record_value(record, "metaspace")->number);
    }
    page_end_line(page);
    page_style(page, STYLE_FAINT);
    page_print(page, "    %s%s", record_value(record, "alive")->boolean ? "alive: " : "",
               record_value(record, "path")->text);
    page_end_line(page);
    print_holders(page, record);
}

static const struct column loader_columns[] = {
    {"address", "the loader; null for the boot loader", "!object", COLUMN_OBJECT},
    {"class", "its class", NULL, 0},
    {"description", "its class and name", NULL, 0},
    {"classes", "how many classes it defined", NULL, 0},
    {"instances", "how many reachable instances those have", NULL, 0},
    {"bytes", "their sizes together", NULL, COLUMN_SIZE},
    {"retained", "what only it and its classes keep alive, other loaders aside", NULL, COLUMN_SIZE},
    {"alive", "whether it is reachable", NULL, 0},
    {"path", "why: a path from a root, a lasting one sooner than a frame", NULL, 0},
    {"holders",
     "what has to let go of it, each with `holder` and an example `path`; null if not sought", NULL,
     0},
    {"holders_complete", "whether clearing all of those would free it", NULL, 0},
    {"metaspace", "the metaspace that is committed for it, which only a core tells", NULL,
     COLUMN_SIZE},
    {"metaspace_used", "how much of that its classes fill", NULL, COLUMN_SIZE},
    {"context", "of a webapp's loader, in Tomcat or Jetty: its context path", NULL, 0},
    {"stopped", "whether that webapp was stopped; null for any other loader", NULL, 0},
};

static const struct text_layout loader_layout = {.add = print_loader};
static const struct schema loader_schema = SCHEMA("loader", loader_columns, &loader_layout);

static struct error *emit_loader(struct call *call, struct traced_heap *heap,
                                 const uint32_t *previous, const struct loader_retention *loader,
                                 const struct loader_metaspace *metaspace) {
    struct text description = {0};
    struct text path = {0};
    const bool in_heap = loader->node != GRAPH_NO_NODE;
    const bool alive = in_heap ? previous[loader->node] != GRAPH_NO_NODE : loader->address == 0;
    const struct holders *holders = loader->holders;
    struct webapp webapp = {0};
    const bool of_webapp = webapp_of_loader(heap->vm, loader->address, call->arena, &webapp);
    struct error *error = NULL;
    if (in_heap) {
        node_append_name(heap, loader->node, &description);
        error = path_append_text(heap, previous, loader->node, &path);
    } else {
        text_append(&description, alive ? "the boot loader" : "a loader that is not in the dump");
        text_append(&path, alive ? "it is part of the VM" : "no object is at its address");
    }
    const struct value values[] = {
        pointer_value(loader->address),
        text_value(in_heap ? node_class(heap, loader->node)->name : NULL),
        whole_text_value(&description),
        count_value(loader->classes),
        count_value(loader->instances.objects),
        count_value(loader->instances.bytes),
        count_value(loader->retained.bytes),
        boolean_value(alive),
        whole_text_value(&path),
        holders != NULL ? holders_value(heap, holders) : unknown_value(),
        holders != NULL ? boolean_value(holders->count == 0 || holders->freed > 0)
                        : unknown_value(),
        metaspace != NULL ? count_value(metaspace->committed_bytes) : unknown_value(),
        metaspace != NULL ? count_value(metaspace->used_bytes) : unknown_value(),
        text_value(webapp.context),
        of_webapp ? boolean_value(webapp.is_stopped) : unknown_value(),
    };
    error = error != NULL ? error : call_emit(call, &loader_schema, values);
    text_free(&description);
    text_free(&path);
    return error;
}

static struct error *ask_loaders(struct call *call, struct traced_heap *heap) {
    struct loader_retention *loaders = NULL;
    const uint32_t *previous = NULL;
    size_t count = 0;
    TRY(retention_of_loaders(heap, &loaders, &count));
    TRY(find_loader_holders(heap, loaders, count, &previous));
    const struct native_memory_operations *native = vm_native_memory(call->vm);
    struct loader_metaspace_list metaspace = {0};
    struct error *error =
        native->metaspace != NULL
            ? notes_absorb(call->notes, native->metaspace(call->vm, call->notes, &metaspace),
                           "no metaspace is shown")
            : NULL;
    for (size_t index = 0; index < count && error == NULL; index++) {
        error = emit_loader(call, heap, previous, &loaders[index],
                            find_loader_metaspace(&metaspace, loaders[index].address));
    }
    VECTOR_FREE(&metaspace);
    return error;
}

static struct error *run_loaders(struct call *call) {
    return ask_heap(call, false, ask_loaders);
}

COMMAND(loaders, .name = "loaders", .aliases = "!classloaderssummary", .group = GROUP_RETENTION,
        .arguments = "", .summary = "List the class loaders, what each retains and why it is alive",
        .details = "!metaspace adds up the loaders of each class.", .example = "!loaders",
        .needs = NEEDS_VM, .yields = YIELDS(&loader_schema), .records_shown = 12,
        .run = run_loaders);
