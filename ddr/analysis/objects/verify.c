#include "ddr/analysis/objects/verify.h"

#include <string.h>

#include "core/base/bitmap.h"
#include "core/base/progress.h"
#include "core/base/workers.h"
#include "ddr/analysis/graph/object_graph.h"

/* A reachable object's reference into bytes that the walk skipped: an object was there. */
struct lost_object {
    uint64_t address;
    uint64_t previous;
    const char *referrer;
};

struct verification {
    struct vm *vm;
    struct notes *notes;
    damage_visitor *visit;
    void *context;
    uint64_t found;
    bool *damaged_spans;
    VECTOR(struct heap_damage) skipped; /* ascending; without their problems */
    struct object_graph *graph;
    struct java_object holder;
    VECTOR(struct lost_object) lost;
    struct arena arena;
};

static struct error *report(struct verification *verification, const struct heap_damage *damage) {
    verification->found++;
    return verification->visit(verification->context, damage);
}

static struct error *notice_damage(void *context, const struct heap_damage *damage) {
    (void)damage;
    *(bool *)context = true;
    return NULL;
}

static struct error *screen_span(void *context, uint32_t worker, uint64_t span, uint64_t end) {
    (void)worker, (void)end;
    const struct verification *verification = context;
    progress_advance(1);
    return verification->vm->operations->heap->check(verification->vm, span, notice_damage,
                                                     &verification->damaged_spans[span],
                                                     verification->notes);
}

static struct error *report_header(void *context, const struct heap_damage *damage) {
    struct verification *verification = context;
    if (damage->skipped_bytes > 0) {
        VECTOR_PUSH(&verification->skipped, *damage);
    }
    return report(verification, damage);
}

/* All spans are checked side by side, and the few damaged ones again, in order. */
static struct error *check_headers(struct verification *verification) {
    struct vm *vm = verification->vm;
    const struct span_list *spans = NULL;
    TRY(heap_spans(vm, verification->notes, &spans));
    if (vm->operations->heap->check == NULL) {
        return NULL;
    }
    verification->damaged_spans = arena_allocate(&verification->arena, spans->count, sizeof(bool));
    progress_begin("checking objects", spans->count);
    struct error *error = workers_for(spans->count, 1, screen_span, verification);
    progress_end();
    for (size_t span = 0; error == NULL && span < spans->count; span++) {
        if (verification->damaged_spans[span]) {
            error = vm->operations->heap->check(vm, span, report_header, verification,
                                                verification->notes);
        }
    }
    return error;
}

static int compare_with_skipped(const void *key, const void *item) {
    const uint64_t address = *(const uint64_t *)key;
    const struct heap_damage *damage = item;
    return address < damage->address ? -1 : address - damage->address >= damage->skipped_bytes;
}

static void append_slot(struct text *text, const struct java_reference *reference) {
    if (reference->field != NULL) {
        text_format(text, "field %s", reference->field->name);
    } else if (reference->label != NULL) {
        text_append(text, reference->label);
    } else {
        text_format(text, "element %" PRIu32, reference->index);
    }
}

static struct error *check_reference(void *context, const struct java_reference *reference) {
    struct verification *verification = context;
    if (reference->strength >= STRENGTH_WEAK ||
        object_graph_node(verification->graph, reference->target) != GRAPH_NO_NODE) {
        return NULL;
    }
    const struct java_object *holder = &verification->holder;
    const struct heap_damage *skipped =
        verification->skipped.count == 0
            ? NULL
            : bsearch(&reference->target, verification->skipped.items, verification->skipped.count,
                      sizeof(*skipped), compare_with_skipped);
    struct text text = {0};
    struct error *error = NULL;
    append_slot(&text, reference);
    if (skipped == NULL) {
        text_format(&text, " of this %s refers to " ADDRESS_FORMAT ", where no object starts",
                    holder->type->name, reference->target);
        error = report(verification, &(struct heap_damage){.address = holder->address,
                                                           .problem = text_string(&text)});
    } else if (skipped->address != reference->target) {
        text_format(&text, " of %s@" ADDRESS_FORMAT, holder->type->name, holder->address);
        VECTOR_PUSH(&verification->lost,
                    (struct lost_object){reference->target, skipped->previous,
                                         arena_string(&verification->arena, text_string(&text))});
    }
    text_free(&text);
    return error;
}

static int compare_lost(const void *left_item, const void *right_item) {
    const struct lost_object *left = left_item;
    const struct lost_object *right = right_item;
    return left->address != right->address ? compare_unsigned(left->address, right->address)
                                           : strcmp(left->referrer, right->referrer);
}

static struct error *report_lost_objects(struct verification *verification) {
    VECTOR_SORT(&verification->lost, compare_lost);
    for (size_t number = 0; number < verification->lost.count; number++) {
        const struct lost_object *lost = &verification->lost.items[number];
        if (number == 0 || lost->address != lost[-1].address) {
            const char *problem =
                arena_format(&verification->arena, "its header is lost; it is %s", lost->referrer);
            TRY(report(verification,
                       &(struct heap_damage){lost->address, 0, lost->previous, problem}));
        }
    }
    return NULL;
}

/* Only reachable objects are held to their references: a dead one may outlast its targets. */
static struct error *check_references(struct target *target, struct verification *verification) {
    TRY(target_graph(target, verification->notes, &verification->graph));
    const uint64_t *broken = object_graph_broken_nodes(verification->graph);
    if (broken == NULL || !verification->vm->operations->heap->holds_every_object) {
        return NULL;
    }
    const uint64_t *live = NULL;
    TRY(target_live_nodes(target, verification->notes, &live));
    for (uint32_t node = 1; node < object_graph_rows(verification->graph)->node_count; node++) {
        if (bitmap_test(broken, node) && bitmap_test(live, node)) {
            TRY(vm_object_at(verification->vm, object_graph_address(verification->graph, node),
                             &verification->holder));
            TRY(vm_each_reference(verification->vm, &verification->holder, check_reference,
                                  verification));
        }
    }
    return report_lost_objects(verification);
}

struct error *target_verify(struct target *target, damage_visitor *visit, void *context,
                            struct notes *notes) {
    struct verification verification = {.notes = notes, .visit = visit, .context = context};
    TRY(target_vm(target, &verification.vm));
    heap_warn_of_unseen_garbage(verification.vm, notes);
    struct error *error = check_headers(&verification);
    if (error == NULL) {
        error = check_references(target, &verification);
    }
    if (verification.found > 0) {
        notes_gap(notes, "the heap has %" PRIu64 " damaged object%s", verification.found,
                  verification.found == 1 ? "" : "s");
    }
    VECTOR_FREE(&verification.skipped);
    VECTOR_FREE(&verification.lost);
    arena_free(&verification.arena);
    return error;
}
