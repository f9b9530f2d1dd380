#include "ddr/j9core/stack_roots.h"

#include <xxhash.h>

#include "ddr/j9core/frames/stacks.h"

struct stack_search {
    struct j9 *j9;
    struct notes *notes;
    root_visitor *visit;
    void *context;
    struct root root; /* what those of one frame have in common */
    const char *method;
    struct claim_list claims;
    struct text detail;
};

static struct error *found(struct stack_search *search, struct root root, const char *role) {
    struct java_object object;
    if (!range_holds(search->j9->heap, root.object) ||
        (root.conservative && (root.object % search->j9->format.alignment != 0 ||
                               !succeeded(vm_object_at(&search->j9->vm, root.object, &object))))) {
        return NULL;
    }
    text_clear(&search->detail);
    text_append(&search->detail, role);
    if (search->method != NULL) {
        text_append(&search->detail, " in ");
        text_append(&search->detail, search->method);
    }
    root.detail = text_string(&search->detail);
    return search->visit(search->context, &root);
}

/* It may be a reference, or either half of it a compressed one. */
static struct error *offer_word(struct stack_search *search, uint64_t word, uint64_t location,
                                const char *role) {
    const struct j9 *j9 = search->j9;
    struct root root = search->root;
    root.conservative = true;
    root.location = location;
    const uint64_t whole = root.object = j9_resolve(j9, word);
    TRY(found(search, root, role));
    for (uint64_t half = 0; half < 2 && j9->format.reference_bytes == 4; half++) {
        root.object = j9_decode(j9, (uint32_t)(word >> 32 * half));
        TRY(root.object != whole ? found(search, root, role) : NULL);
    }
    return NULL;
}

static void name_role(const struct slot_claim *claim, struct text *role) {
    if (claim->role == ROLE_LOCAL && claim->name != NULL) {
        text_format(role, "local %s", claim->name);
    } else if (claim->role == ROLE_LOCAL) {
        text_format(role, "slot %" PRIu32, claim->number);
    } else {
        text_append(role, claim->role == ROLE_OPERAND ? "operand"
                          : claim->name != NULL       ? claim->name
                                                      : slot_role_name(claim->role));
    }
}

static struct error *search_claim(struct stack_search *search, const struct stack *stack,
                                  const struct slot_claim *claim, const char *role) {
    struct root root = search->root;
    uint64_t word = 0;
    TRY(memory_read_unsigned(search->j9->memory, claim->address,
                             claim->holding == HOLDS_NARROW_REFERENCE ? 4 : 8, &word));
    if (claim->holding == HOLDS_UNKNOWN) {
        return offer_word(search, word, claim->address, role);
    }
    struct java_value value = {0};
    /* One that is not in the heap is in a frame, whose own claims cover its fields. */
    if (!j9_claim_value(&search->j9->vm, stack, claim, &value) && !root.conservative &&
        memory_view(search->j9->memory, value.bits, SLOT_BYTES) == NULL) {
        notes_gap(search->notes, "a reference in a frame of %s leads nowhere", search->method);
    }
    root.object = value.bits;
    root.location = claim->address;
    root.kind = claim->name == j9_jni_reference ? ROOT_JNI_LOCAL : root.kind;
    return found(search, root, role);
}

static struct error *search_class(struct stack_search *search, const struct java_class *type) {
    struct root root = search->root;
    root.object = type != NULL && !type->permanent ? type->mirror : 0;
    return found(search, root, "class");
}

static struct error *search_frame(struct stack_search *search, const struct stack *stack,
                                  size_t index) {
    const struct frame *frame = &stack->frames.items[index];
    const struct j9_frame *own = j9_frame_of(frame);
    TRY(search_class(search, frame->owner));
    if (frame->kind == FRAME_INLINED) {
        return NULL;
    }
    for (size_t number = 0; own->site != NULL && number < own->site->body->inlined_class_count;
         number++) {
        TRY(search_class(search, own->site->body->inlined_classes[number]));
    }
    search->claims.count = 0;
    struct error *error = notes_absorb(
        search->notes, j9_frame_claims(search->j9, stack, index, search->notes, &search->claims),
        "a frame's references are missing");
    struct text role = {0};
    for (size_t number = 0; number < search->claims.count && error == NULL; number++) {
        const struct slot_claim *claim = &search->claims.items[number];
        if (claim->holding == HOLDS_UNKNOWN || claim->holding >= HOLDS_REFERENCE) {
            text_clear(&role);
            name_role(claim, &role);
            error = search_claim(search, stack, claim, text_string(&role));
        }
    }
    text_free(&role);
    return error;
}

static struct error *scan_unread(struct stack_search *search, const struct j9_thread *thread,
                                 const struct stack *stack) {
    const struct j9 *j9 = search->j9;
    const struct native_thread *native = process_thread(j9->process, thread->java.tid);
    search->method = NULL;
    search->root = (struct root){.kind = ROOT_FRAME, .thread = &thread->java};
    for (uint32_t number = 0; thread->is_running && native != NULL && number < JIT_REGISTERS;
         number++) {
        TRY(offer_word(search, native->registers.values[jit_registers[number].dwarf_number], 0,
                       jit_registers[number].name));
    }
    uint64_t word = 0;
    const uint64_t bytes = smaller(stack->unread_high - stack->unread_low, LIMIT_FRAME_BYTES);
    for (uint64_t offset = SLOT_BYTES;
         offset <= bytes && memory_peek(j9->memory, stack->unread_high - offset, SLOT_BYTES, &word);
         offset += SLOT_BYTES) {
        TRY(offer_word(search, word, stack->unread_high - offset,
                       "a word of a stack that was not walked"));
    }
    return NULL;
}

static struct error *search_frames(struct stack_search *search, const struct j9_thread *thread,
                                   const struct stack *stack) {
    uint32_t depth = 0;
    for (size_t index = 0; index < stack->frames.count; index++) {
        const struct frame *frame = &stack->frames.items[index];
        const struct j9_frame *own = j9_frame_of(frame);
        const bool is_mounted = own->is_in_continuation && thread->java.mounted != NULL;
        search->method = frame->method;
        search->root = (struct root){.kind = ROOT_FRAME,
                                     .conservative = own->is_doubtful,
                                     .thread = is_mounted ? thread->java.mounted : &thread->java,
                                     .frame = depth};
        TRY(search_frame(search, stack, index));
        depth += frame_is_java(frame);
    }
    if (stack->stop_reason != NULL && !thread->is_running) {
        notes_gap(search->notes,
                  "a stack stops early (%s), so any word in the rest of it may count as a root",
                  stack->stop_reason);
    } else if (stack->unread_high != 0 || stack->stop_reason != NULL) {
        notes_gap(search->notes, "roots are not exact for threads that were running Java code: any "
                                 "word of their stacks counts, and their registers may be missing");
    }
    return scan_unread(search, thread, stack);
}

static struct error *search_thread(struct stack_search *search, const struct j9_thread *thread) {
    struct stack stack = {0};
    struct error *error = j9_java_stack(search->j9, thread, &stack);
    error = error != NULL ? error : search_frames(search, thread, &stack);
    stack_free(&stack);
    return error;
}

static struct error *end_search(struct stack_search *search, struct error *error) {
    VECTOR_FREE(&search->claims);
    text_free(&search->detail);
    return error;
}

struct error *j9_each_stack_root(struct j9 *j9, root_visitor *visit, void *context,
                                 struct notes *notes) {
    const struct thread_list *threads = NULL;
    TRY(j9_platform_threads(&j9->vm, notes, &threads));
    struct stack_search search = {.j9 = j9, .notes = notes, .visit = visit, .context = context};
    struct error *error = NULL;
    for (size_t index = 0; index < threads->count && error == NULL; index++) {
        error = search_thread(&search, j9_thread_of(threads->items[index]));
    }
    return end_search(&search, error);
}

struct labels {
    struct address_map by_hash;
    struct arena arena;
};

static void release_labels(void *product) {
    address_map_free(&((struct labels *)product)->by_hash);
    arena_free(&((struct labels *)product)->arena);
}

struct holder {
    uint64_t object;
    struct labels *labels;
    holding_visitor *visit;
    void *context;
};

static struct error *hold(void *context, const struct root *root) {
    const struct holder *holder = context;
    const uint64_t hash = XXH3_64bits(root->detail, strlen(root->detail));
    const char *label = address_map_get(&holder->labels->by_hash, hash);
    if (label == NULL) {
        label = arena_format(&holder->labels->arena, "<%s>", root->detail);
        address_map_put(&holder->labels->by_hash, hash, label);
    }
    return holder->visit(holder->context, holder->object, root->object, label);
}

struct error *j9_each_continuation_holding(struct j9 *j9, holding_visitor *visit, void *context,
                                           struct notes *notes) {
    static const struct lazy_recipe recipe = {sizeof(struct labels), NULL, release_labels};
    const struct continuation_list *continuations = NULL;
    TRY(j9_unmounted_continuations(j9, notes, &continuations));
    struct holder holder = {0, lazy_infallible(&j9->vm.lazies, &recipe, j9), visit, context};
    struct stack_search search = {.j9 = j9, .notes = notes, .visit = hold, .context = &holder};
    struct error *error = NULL;
    for (size_t index = 0; index < continuations->count && error == NULL; index++) {
        holder.object = continuations->items[index].object;
        error = search_thread(
            &search, &(struct j9_thread){.continuation = continuations->items[index].native});
    }
    return end_search(&search, error);
}
