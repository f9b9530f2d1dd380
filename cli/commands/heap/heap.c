/* What is in the heap: by class, one by one, by space, and how much of it is reachable. */
#include "cli/commands/heap/class_totals.h"
#include "cli/commands/heap/histo_variants.h"
#include "cli/commands/heap/instance_options.h"
#include "cli/commands/retention/retention.h"
#include "cli/render/page.h"
#include "ddr/analysis/objects/class_choice.h"
#include "ddr/analysis/objects/histogram.h"
#include "ddr/analysis/threads/local_paths.h"
#include "ddr/model/lookup.h"

/* Appends the classes that the arguments name. */
static struct error *named_classes(struct call *call, struct class_list *classes) {
    for (size_t number = 0; number < call->argument_count; number++) {
        TRY(choose_classes(call->vm, call->arguments[number], call_has_option(call, "--subclasses"),
                           call->notes, classes));
    }
    return NULL;
}

static struct error *add_native_bytes(struct call *call, struct total *totals) {
    struct traced_heap heap;
    const uint64_t *alive = NULL;
    struct error *error = traced_heap_open(call->target, call->notes, &heap);
    error = error != NULL ? error : apply_native_option(call, &heap);
    error = error != NULL
                ? error
                : target_nodes_alive(call->target, chosen_liveness(call), call->notes, &alive);
    if (error == NULL) {
        traced_heap_add_extra_bytes(&heap, alive, NULL, totals);
    }
    traced_heap_close(&heap);
    return error;
}

static struct error *emit_histogram(struct call *call, const struct class_list *named) {
    const struct class_list *classes = NULL;
    TRY(vm_classes(call->vm, call->notes, &classes));
    struct total *totals = arena_allocate(call->arena, classes->count, sizeof(*totals));
    TRY(target_histogram(call->target, chosen_liveness(call), call->notes, totals));
    TRY(call_has_option(call, "--native") ? add_native_bytes(call, totals) : NULL);
    if (named->count == 0) {
        return emit_class_totals(call, totals);
    }
    struct total *chosen = arena_allocate(call->arena, classes->count, sizeof(*chosen));
    for (size_t number = 0; number < named->count; number++) {
        chosen[named->items[number]->index] = totals[named->items[number]->index];
    }
    return emit_class_totals(call, chosen);
}

static struct error *run_histo(struct call *call) {
    const char *const *other = call_option(call, "--diff", 0);
    const bool retained = call_has_option(call, "--retained");
    if (retained && (other != NULL || call_has_option(call, "--strong"))) {
        return error_create(ERROR_USAGE, "--retained goes with neither --diff nor --strong");
    }
    if (call_has_option(call, "--native") && (retained || other != NULL)) {
        return error_create(ERROR_USAGE, "--native goes with neither --diff nor --retained");
    }
    if (other != NULL) {
        return emit_histogram_growth(call, chosen_liveness(call), other[0]);
    }
    struct class_list named = {0};
    struct error *error = named_classes(call, &named);
    error =
        error != NULL ? error : (retained ? emit_retained_histogram : emit_histogram)(call, &named);
    VECTOR_FREE(&named);
    return error;
}

COMMAND(
    histo, .name = "histo", .aliases = "info class", .group = GROUP_HEAP, .arguments = "[CLASS...]",
    .most_arguments = ANY_NUMBER,
    .options = OPTIONS(LIVE_OPTION, STRONG_OPTION, SUBCLASSES_OPTION,
                       {"--retained", NULL,
                        "also exactly what the instances of each class keep alive"},
                       {"--diff", "FILE", "what has grown or shrunk since that earlier dump"},
                       NATIVE_OPTION),
    .summary = "Count the heap's objects by class, most bytes first",
    .details = "It counts every object, garbage included, as jcmd GC.class_histogram -all does.",
    .example = "!histo --live", .needs = NEEDS_VM,
    .yields = YIELDS(&class_total_schema, &class_retained_schema, &class_growth_schema,
                     &class_bound_schema),
    .records_shown = 30, .run = run_histo);

static const struct column object_columns[] = {
    {"address", "the object", "!object", COLUMN_OBJECT},
    {"bytes", "its size, without what it refers to", NULL, COLUMN_SIZE},
    {"class", "its class", NULL, 0},
};

static const struct schema instance_schema = SCHEMA("object", object_columns, NULL);

static struct error *emit_instance(void *context, const struct java_object *object) {
    const struct value values[] = {address_value(object->address), count_value(object->bytes),
                                   text_value(object->type->name)};
    return call_emit(context, &instance_schema, values);
}

static struct error *run_objects(struct call *call) {
    struct class_list named = {0};
    struct error *error = named_classes(call, &named);
    if (error == NULL) {
        error = target_each_instance(call->target, &named, chosen_liveness(call), emit_instance,
                                     call, call->notes);
    }
    VECTOR_FREE(&named);
    return error;
}

COMMAND(objects, .name = "objects", .aliases = "!findinstances", .group = GROUP_HEAP,
        .arguments = "CLASS...", .fewest_arguments = 1, .most_arguments = ANY_NUMBER,
        .options = OPTIONS(LIVE_OPTION, STRONG_OPTION, SUBCLASSES_OPTION),
        .summary = "List the instances of a class, by address",
        .example = "!objects shop.Order | !head 5", .needs = NEEDS_VM,
        .yields = YIELDS(&instance_schema), .records_shown = 30, .run = run_objects);

static void print_reach_line(struct page *page, const char *title, const struct value *objects,
                             const struct value *bytes) {
    page_print(page, "%s", title);
    page_pad(page, 13);
    page_value(page, objects);
    page_print(page, objects->number == 1 ? " object, " : " objects, ");
    page_size(page, (uint64_t)bytes->number);
    page_end_line(page);
}

static void print_reach(struct page *page, const struct record *record, void *state) {
    (void)state;
    print_reach_line(page, "reachable", record_value(record, "objects"),
                     record_value(record, "bytes"));
    print_reach_line(page, "unreachable", record_value(record, "unreachable_objects"),
                     record_value(record, "unreachable_bytes"));
    page_style(page, STYLE_FAINT);
    page_print(page, "traced in %.3f s by the %s engine", record_value(record, "seconds")->real,
               record_value(record, "engine")->text);
    page_end_line(page);
}

static const struct column reach_columns[] = {
    {"objects", "how many objects were reached", NULL, 0},
    {"bytes", "their sizes together", NULL, COLUMN_SIZE},
    {"unreachable_objects", "how many were not, within the range", NULL, 0},
    {"unreachable_bytes", "their sizes together", NULL, COLUMN_SIZE},
    {"engine", "cpu, gpu or twin", NULL, 0},
    {"seconds", "the time of the trace, without building the graph", NULL, 0},
    {"edges", "how many references the whole graph has", NULL, 0},
};

static const struct text_layout reach_layout = {.add = print_reach};
static const struct schema reach_schema = SCHEMA("reach", reach_columns, &reach_layout);

static struct error *add_start(void *context, const struct java_object *object) {
    struct address_list *starts = context;
    VECTOR_PUSH(starts, object->address);
    return NULL;
}

static struct error *read_range(struct call *call, struct reach_request *request) {
    const char *const *range = call_option(call, "--range", 0);
    if (range == NULL) {
        return NULL;
    }
    TRY(call_parse_address(range[0], &request->low));
    TRY(call_parse_address(range[1], &request->high));
    for (size_t end = 0; end < 2; end++) {
        uint64_t decimal = 0;
        if (parse_decimal_address(range[end], &decimal)) {
            notes_warn(call->notes, "%s is read as hexadecimal; as a decimal it is " ADDRESS_FORMAT,
                       range[end], decimal);
        }
    }
    if (request->low > request->high) {
        return error_create(ERROR_USAGE, "--range takes the lower address first");
    }
    return NULL;
}

static struct error *emit_reach(struct call *call, struct address_list *starts) {
    struct reach_request request = {.high = UINT64_MAX,
                                    .strong = call_has_option(call, "--strong")};
    TRY(read_range(call, &request));
    const char *const *from = NULL;
    for (size_t number = 0; (from = call_option(call, "--from", number)) != NULL; number++) {
        struct java_object object;
        TRY(target_lookup_object(call->target, from[0], call->notes, &object));
        VECTOR_PUSH(starts, object.address);
    }
    TRY(call_each_piped_object(call, add_start, starts));
    request.starts = starts->count > 0 || call_is_piped(call) ? starts : NULL;
    struct reach reach;
    TRY(target_reach(call->target, &request, call->notes, &reach));
    heap_warn_of_unseen_garbage(call->vm, call->notes);
    const struct value values[] = {
        count_value(reach.reached.objects),
        count_value(reach.reached.bytes),
        count_value(reach.unreached.objects),
        count_value(reach.unreached.bytes),
        text_value(reach.engine),
        real_value(reach.seconds),
        count_value(reach.edges),
    };
    return call_emit(call, &reach_schema, values);
}

static struct error *run_reach(struct call *call) {
    struct address_list starts = {0};
    struct error *error = emit_reach(call, &starts);
    VECTOR_FREE(&starts);
    return error;
}

COMMAND(reach, .name = "reach", .group = GROUP_HEAP, .arguments = "",
        .options = OPTIONS({"--from", "OBJ", "start here and not at the roots; may be repeated"},
                           {"--range", "LOW HIGH",
                            "count and follow only objects from LOW up to, but not at, HIGH"},
                           STRONG_OPTION),
        .summary = "Trace the heap, and say how much of it is reachable",
        .details = "Reachable is what a full collection would keep: strong, soft and finalizer "
                   "references count, weak and phantom ones do not. Piped objects are starts.",
        .example = "!reach", .needs = NEEDS_VM, .input = INPUT_OBJECTS,
        .yields = YIELDS(&reach_schema), .run = run_reach);

static const struct column space_columns[] = {
    {"name", "eden, survivor, old, humongous, free, or heap where there is one kind", NULL, 0},
    {"regions", "how many spaces, regions or pages; those of one humongous object count as one",
     NULL, 0},
    {"used", "the bytes handed out, garbage and open allocation buffers included", NULL,
     COLUMN_SIZE},
    {"capacity", "the bytes that it has", NULL, COLUMN_SIZE},
    {"start", "its lowest address", "!whatis", 0},
    {"end", "the address after its highest; other kinds may lie between", "!whatis", 0},
};

static const struct schema space_schema = SCHEMA("space", space_columns, NULL);

static struct error *emit_space(void *context, const struct heap_space *space) {
    const struct value values[] = {
        text_value(space->name),        count_value(space->regions),
        count_value(space->used_bytes), count_value(space->capacity_bytes),
        address_value(space->start),    address_value(space->end),
    };
    return call_emit(context, &space_schema, values);
}

static struct error *run_heap(struct call *call) {
    const struct heap_operations *heap = call->vm->operations->heap;
    if (heap == NULL || heap->each_space == NULL) {
        return vm_lacks(call->vm, "record of the collector's spaces");
    }
    return heap->each_space(call->vm, emit_space, call, call->notes);
}

COMMAND(heap, .name = "heap", .aliases = "info heap", .group = GROUP_HEAP, .arguments = "",
        .summary = "Show the heap's spaces, and how full each is", .example = "!heap",
        .needs = NEEDS_VM, .yields = YIELDS(&space_schema), .run = run_heap);
