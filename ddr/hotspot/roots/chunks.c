/* What the frames of unmounted virtual threads hold. They lie in stack chunks, in the heap. */
#include <uthash.h>

#include "core/base/progress.h"
#include "core/dump/list_guard.h"
#include "ddr/hotspot/frames/references.h"
#include "ddr/hotspot/roots/code.h"
#include "ddr/hotspot/roots/finding.h"
#include "ddr/model/instances.h"

static const char continuation_class[] = "jdk.internal.vm.Continuation";

/* Each label is kept once, however many threads have the frame. */
struct label {
    UT_hash_handle hh;
    char text[];
};

struct labels {
    struct label *by_text;
    struct arena arena;
};

static void release_labels(void *product) {
    struct labels *labels = product;
    HASH_CLEAR(hh, labels->by_text);
    arena_free(&labels->arena);
}

struct chunk_search {
    struct hotspot *hotspot;
    struct notes *notes;
    holding_visitor *visit;
    void *context;
    struct error *stop; /* what the visitor returned */
    struct labels *labels;
    struct text text;
    uint64_t chunk;
    const struct stack *stack;
};

static const char *label_for(struct chunk_search *search, const char *role, size_t frame) {
    const struct stack *stack = search->stack;
    const char *method = frame < stack->frames.count ? stack->frames.items[frame].method : NULL;
    text_clear(&search->text);
    text_format(&search->text, "<%s in %s>", role, method != NULL ? method : "a frame");
    const unsigned length = (unsigned)search->text.length;
    struct label *label = NULL;
    HASH_FIND(hh, search->labels->by_text, search->text.bytes, length, label);
    if (label == NULL) {
        label = arena_allocate(&search->labels->arena, 1, sizeof(*label) + length + 1);
        memcpy(label->text, search->text.bytes, length);
        HASH_ADD_KEYPTR(hh, search->labels->by_text, label->text, length, label);
    }
    return label->text;
}

static void hold(struct chunk_search *search, uint64_t object, const char *role, size_t frame) {
    if (search->stop == NULL) {
        search->stop =
            search->visit(search->context, search->chunk, object, label_for(search, role, frame));
    }
}

static struct error *visit_reference(void *context, const struct frame_reference *reference) {
    hold(context, reference->object, reference->role, reference->frame);
    return NULL;
}

static struct error *search_code(struct chunk_search *search, size_t frame) {
    const struct code_blob *blob =
        hotspot_blob_at(search->hotspot, search->stack->frames.items[frame].pc);
    const struct code_constants *constants = &(struct code_constants){0};
    TRY(blob != NULL ? hotspot_code_constants(search->hotspot, blob, &constants) : NULL);
    for (size_t index = 0; index < constants->count; index++) {
        hold(search, constants->items[index].object, "constant", frame);
    }
    return NULL;
}

static struct error *search_frames(struct chunk_search *search, struct stack *stack) {
    struct hotspot *hotspot = search->hotspot;
    TRY(hotspot_chunk_stack(hotspot, search->chunk, search->notes, stack));
    search->stack = stack;
    TRY(hotspot_each_stack_reference(hotspot, stack, visit_reference, search, search->notes));
    for (size_t frame = 0; frame < stack->frames.count; frame++) {
        TRY(stack->frames.items[frame].kind == FRAME_COMPILED ? search_code(search, frame) : NULL);
    }
    return stack->stop_reason == NULL ? NULL
                                      : error_create(ERROR_DAMAGED, "%s", stack->stop_reason);
}

static uint64_t follow(struct vm *vm, struct reader *reader, uint64_t address, const char *field) {
    struct java_object object;
    struct java_value value = {0};
    reader_fail(reader, vm_object_at(vm, address, &object));
    if (reader->error == NULL) {
        reader_fail(reader, vm_read_named(vm, &object, field, &value));
    }
    return value.bits;
}

/* Going by continuations leaves out most dead chunks, whose frames may be those of dead code. */
static struct error *search_continuation(struct chunk_search *search, uint64_t continuation) {
    struct vm *vm = &search->hotspot->vm;
    struct reader reader = hotspot_reader(search->hotspot);
    struct list_guard guard = {0};
    for (search->chunk = follow(vm, &reader, continuation, "tail");
         list_continues(&guard, &reader, search->chunk);
         search->chunk = follow(vm, &reader, search->chunk, "parent")) {
        struct stack stack = {0};
        reader_fail(&reader, search_frames(search, &stack));
        stack_free(&stack);
    }
    return reader.error;
}

/* The VM always loads the class, but its statics are set only on first use. */
static bool continuations_were_used(struct vm *vm) {
    const struct java_class *type = vm_class_named(vm, continuation_class);
    const struct java_field *field = type != NULL ? class_static_field(type, "U") : NULL;
    struct java_value value = {0};
    return type != NULL &&
           (field == NULL || !succeeded(vm_read_static(vm, field, &value)) || value.bits != 0);
}

struct error *find_continuation_holdings(struct hotspot *hotspot,
                                         const struct address_list *continuations,
                                         holding_visitor *visit, void *context,
                                         struct notes *notes) {
    static const struct lazy_recipe recipe = {sizeof(struct labels), NULL, release_labels};
    static const char missing[] = "what a virtual thread holds is missing";
    struct chunk_search search = {hotspot, notes, visit, context, .stop = NULL};
    TRY(lazy_get(&hotspot->vm.lazies, &recipe, hotspot, NULL, &search.labels));
    struct error *error = NULL;
    for (size_t index = 0; index < continuations->count && error == NULL && search.stop == NULL;
         index++) {
        error = notes_absorb(notes, search_continuation(&search, continuations->items[index]), "%s",
                             missing);
        error = error != NULL ? error : progress_check();
    }
    text_free(&search.text);
    if (search.stop != NULL) {
        error_free(error);
        return search.stop;
    }
    return error;
}

struct error *find_chunk_holdings(struct hotspot *hotspot, holding_visitor *visit, void *context,
                                  struct notes *notes) {
    if (!continuations_were_used(&hotspot->vm)) {
        return NULL;
    }
    struct address_list continuations = {0};
    struct error *error = vm_instances_of(&hotspot->vm, continuation_class, notes, &continuations);
    if (error == NULL) {
        error = find_continuation_holdings(hotspot, &continuations, visit, context, notes);
    }
    VECTOR_FREE(&continuations);
    return error;
}
