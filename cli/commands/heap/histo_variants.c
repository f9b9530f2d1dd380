#include "cli/commands/heap/histo_variants.h"

#include "cli/commands/heap/asked_classes.h"
#include "cli/commands/heap/class_totals.h"
#include "cli/commands/retention/retention.h"

static const struct column retained_columns[] = {
    {"count", "how many reachable instances", NULL, 0},
    {"bytes", "their sizes together, without what they refer to", NULL, COLUMN_SIZE},
    {"retained", "the bytes that would go if all of them went", NULL, COLUMN_SIZE},
    {"retained_objects", "how many objects that is", NULL, COLUMN_JSON_ONLY},
    {"percent", "those bytes as a share of the reachable heap", NULL, COLUMN_PERCENT},
    {"class", "the class", NULL, 0},
    {"address", "the class, to tell apart those of one name", "!class", COLUMN_JSON_ONLY},
};

const struct schema class_retained_schema = SCHEMA("class", retained_columns, NULL);

struct retained_row {
    const struct java_class *type;
    struct total own;
    struct total retained;
};

static int compare_retained(const void *left_item, const void *right_item) {
    const struct retained_row *left = left_item;
    const struct retained_row *right = right_item;
    const int order = compare_unsigned(right->retained.bytes, left->retained.bytes);
    return order != 0 ? order : compare_unsigned(left->type->index, right->type->index);
}

static struct error *emit_retained_rows(struct call *call, struct retained_row *rows, size_t count,
                                        uint64_t reachable_bytes) {
    qsort(rows, count, sizeof(*rows), compare_retained);
    for (const struct retained_row *row = rows; row < rows + count; row++) {
        const struct value values[] = {
            count_value(row->own.objects),
            count_value(row->own.bytes),
            count_value(row->retained.bytes),
            count_value(row->retained.objects),
            percent_value(row->retained.bytes, reachable_bytes),
            text_value(row->type->name),
            pointer_value(row->type->address),
        };
        TRY(call_emit(call, &class_retained_schema, values));
    }
    return NULL;
}

struct error *emit_retained_histogram(struct call *call, const struct class_list *named) {
    const struct class_list *classes = NULL;
    struct engine *engine = NULL;
    TRY(vm_classes(call->vm, call->notes, &classes));
    struct total *totals = arena_allocate(call->arena, classes->count, sizeof(*totals));
    struct retained_row *rows = arena_allocate(call->arena, classes->count, sizeof(*rows));
    uint32_t *groups = arena_allocate(call->arena, classes->count, sizeof(*groups));
    TRY(target_histogram(call->target, LIVENESS_LIVE, call->notes, totals));
    TRY(target_engine(call->target, call->notes, &engine));
    const bool *is_named = mark_classes(call, classes, named);
    uint32_t count = 0;
    uint64_t reachable_bytes = 0;
    for (size_t index = 0; index < classes->count; index++) {
        reachable_bytes += totals[index].bytes;
        groups[index] = ENGINE_NO_GROUP;
        if (totals[index].objects > 0 && (named->count == 0 || is_named[index])) {
            rows[count] =
                (struct retained_row){.type = classes->items[index], .own = totals[index]};
            groups[index] = count++;
        }
    }
    TRY(count > 0 ? engine_retained_groups(engine, groups, count, totals, call->notes) : NULL);
    for (uint32_t group = 0; group < count; group++) {
        rows[group].retained = totals[group];
    }
    return emit_retained_rows(call, rows, count, reachable_bytes);
}

static const struct column growth_columns[] = {
    {"count_change", "instances here, less those in FILE", NULL, 0},
    {"bytes_change", "bytes here, less those in FILE", NULL, COLUMN_SIZE},
    {"count", "how many instances are here", NULL, 0},
    {"bytes", "their sizes together", NULL, COLUMN_SIZE},
    {"class", "the class; those of one name count as one", NULL, 0},
};

const struct schema class_growth_schema = SCHEMA("class", growth_columns, NULL);

struct growth_row {
    const char *name;
    struct total here;
    struct total other;
    bool wanted; /* by either dump, since only one may know what implements an interface */
};

struct growth VECTOR_OF(struct growth_row);

/* A hidden class's name ends in its address, which differs from run to run. */
static const char *lasting_name(struct arena *arena, const char *name) {
    const char *address = strstr(name, "/0x");
    return arena_copy(arena, name, address != NULL ? (size_t)(address - name) : strlen(name));
}

static struct error *add_histogram(struct call *call, struct target *target, enum liveness liveness,
                                   struct notes *notes, struct growth *growth) {
    struct vm *vm = NULL;
    const struct class_list *classes = NULL;
    TRY(target_vm(target, &vm));
    TRY(vm_classes(vm, notes, &classes));
    struct total *totals = arena_allocate(call->arena, classes->count, sizeof(*totals));
    TRY(target_histogram(target, liveness, notes, totals));
    struct class_list named = {0};
    for (size_t index = 0; index < call->argument_count; index++) {
        struct error *error = choose_classes(call, vm, call->arguments[index], notes, &named);
        if (error != NULL && error->kind != ERROR_NOT_FOUND) {
            VECTOR_FREE(&named);
            return error;
        }
        /* No error, for the other dump may have it. */
        if (!succeeded(error)) {
            notes_warn(notes, "no loaded class is called %s", call->arguments[index]);
        }
    }
    const bool *is_named = mark_classes(call, classes, &named);
    VECTOR_FREE(&named);
    for (size_t index = 0; index < classes->count; index++) {
        if (totals[index].objects > 0 || is_named[index]) {
            struct growth_row row = {.name = lasting_name(call->arena, classes->items[index]->name),
                                     .wanted = call->argument_count == 0 || is_named[index]};
            *(target == call->target ? &row.here : &row.other) = totals[index];
            VECTOR_PUSH(growth, row);
        }
    }
    return NULL;
}

static struct error *add_other_histogram(struct call *call, const char *path,
                                         enum liveness liveness, struct growth *growth) {
    struct target_options options = call->target->options;
    options.companion = NULL;
    struct target *other = NULL;
    TRY(target_open(path, &options, &other));
    struct notes notes = {0};
    notes_merge(&notes, &other->opening_notes);
    struct error *error = add_histogram(call, other, liveness, &notes, growth);
    if (error == NULL && other->file != NULL) {
        error = dump_file_check(other->file);
    }
    notes_merge_under(call->notes, path, &notes);
    notes_free(&notes);
    target_close(other);
    return error_context(error, "%s", path);
}

static int compare_names(const void *left, const void *right) {
    return strcmp(((const struct growth_row *)left)->name,
                  ((const struct growth_row *)right)->name);
}

static int64_t bytes_change(const struct growth_row *row) {
    return (int64_t)(row->here.bytes - row->other.bytes);
}

static int compare_growth(const void *left, const void *right) {
    const int order =
        (bytes_change(right) > bytes_change(left)) - (bytes_change(right) < bytes_change(left));
    return order != 0 ? order : compare_names(left, right);
}

static void merge_namesakes(struct growth *growth) {
    VECTOR_SORT(growth, compare_names);
    size_t count = 0;
    for (size_t index = 0; index < growth->count; index++) {
        const struct growth_row row = growth->items[index];
        if (count == 0 || compare_names(&growth->items[count - 1], &row) != 0) {
            growth->items[count++] = row;
            continue;
        }
        struct growth_row *sum = &growth->items[count - 1];
        sum->wanted |= row.wanted;
        sum->here.objects += row.here.objects;
        sum->here.bytes += row.here.bytes;
        sum->other.objects += row.other.objects;
        sum->other.bytes += row.other.bytes;
    }
    growth->count = count;
}

static struct error *emit_growth(struct call *call, struct growth *growth) {
    merge_namesakes(growth);
    VECTOR_SORT(growth, compare_growth);
    bool changed = false;
    for (size_t index = 0; index < growth->count; index++) {
        const struct growth_row *row = &growth->items[index];
        const struct value values[] = {
            number_value((int64_t)(row->here.objects - row->other.objects)),
            number_value(bytes_change(row)), count_value(row->here.objects),
            count_value(row->here.bytes), text_value(row->name)};
        if (row->wanted && (values[0].number != 0 || values[1].number != 0)) {
            changed = true;
            TRY(call_emit(call, &class_growth_schema, values));
        }
    }
    if (!changed) {
        notes_warn(call->notes, "no class differs between the two dumps");
    }
    return NULL;
}

struct error *emit_histogram_growth(struct call *call, enum liveness liveness,
                                    const char *other_path) {
    struct growth growth = {0};
    struct error *error = add_other_histogram(call, other_path, liveness, &growth);
    error =
        error != NULL ? error : add_histogram(call, call->target, liveness, call->notes, &growth);
    error = error != NULL ? error : emit_growth(call, &growth);
    VECTOR_FREE(&growth);
    return error;
}
