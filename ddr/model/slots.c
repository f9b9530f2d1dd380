/* Laying the frames' claims over the words of a stack. An interpreted frame's locals lie in its
 * caller's words, and a compiled one's may lie in its callee's, so all claims are collected first.
 */
#include "ddr/model/slots.h"

#include "core/base/limits.h"
#include "ddr/model/threads.h"

enum {
    /* Frames this close are on the same stack, and what lies between them is shown too. */
    NEIGHBOUR_BYTES = 4096,
    /* Past the place where a walk stopped, this much is shown to guess from. */
    UNREAD_BYTES_SHOWN = 2048,
};

const char *slot_role_name(enum slot_role role) {
    static const char *const names[] = {
        [ROLE_LOCAL] = "local",
        [ROLE_OPERAND] = "expression stack",
        [ROLE_MONITOR] = "monitor",
        [ROLE_SAVED_REGISTER] = "saved register",
        [ROLE_RETURN_ADDRESS] = "return address",
        [ROLE_METHOD] = "Method",
        [ROLE_BYTECODE_POINTER] = "bytecode pointer",
        [ROLE_FRAME_STATE] = "frame state",
        [ROLE_TEMPORARY] = "temporary",
    };
    return names[role];
}
struct laying {
    const struct slot_source *source;
    const struct stack *stack;
    struct claim_list claims;
    stack_slot_visitor *visit;
    void *context;
    struct notes *notes;
};

static int compare_claims(const void *left_claim, const void *right_claim) {
    const struct slot_claim *left = left_claim;
    const struct slot_claim *right = right_claim;
    const uint64_t left_keys[] = {left->address / 8, left->borrowed, left->frame,
                                  left->address,     left->role,     left->number};
    const uint64_t right_keys[] = {right->address / 8, right->borrowed, right->frame,
                                   right->address,     right->role,     right->number};
    size_t key = 0;
    while (key + 1 < COUNT_OF(left_keys) && left_keys[key] == right_keys[key]) {
        key++;
    }
    return compare_unsigned(left_keys[key], right_keys[key]);
}

static size_t first_claim_from(const struct claim_list *claims, uint64_t address) {
    size_t low = 0;
    for (size_t high = claims->count; low < high;) {
        const size_t middle = (low + high) / 2;
        const bool before = claims->items[middle].address / 8 < address / 8;
        low = before ? middle + 1 : low;
        high = before ? high : middle;
    }
    return low;
}

/* Two frames may each have their half of a word. */
static size_t find_rival(const struct stack *stack, const struct stack_slot *slot) {
    for (size_t index = 1; index < slot->claim_count; index++) {
        const struct slot_claim *other = &slot->claims[index];
        if (!other->borrowed && other->address == slot->claims[0].address &&
            stack->frames.items[other->frame].source_data !=
                stack->frames.items[slot->frame].source_data) {
            return other->frame;
        }
    }
    return NO_FRAME;
}

static struct error *visit_words(struct laying *laying, struct address_range words, size_t frame) {
    if (words.end - words.start > LIMIT_FRAME_BYTES) {
        /* A signal handler on a stack of its own is far from the code that it interrupted. */
        words.end = words.start + NEIGHBOUR_BYTES;
        notes_warn(laying->notes, "only the start of frame %zu is shown, as it is so large", frame);
    }
    const struct claim_list *claims = &laying->claims;
    size_t next = first_claim_from(claims, align_up(words.start, 8));
    for (uint64_t address = align_up(words.start, 8); address < words.end; address += 8) {
        struct stack_slot slot = {.address = address, .frame = frame, .rival = NO_FRAME};
        for (; next < claims->count && claims->items[next].address / 8 == address / 8; next++) {
            slot.claims = slot.claim_count++ == 0 ? &claims->items[next] : slot.claims;
        }
        if (slot.claim_count > 0) {
            slot.frame = slot.claims[0].frame;
            slot.rival = find_rival(laying->stack, &slot);
        }
        if (memory_peek(laying->source->memory, address, 8, &slot.value)) {
            TRY(laying->visit(laying->context, &slot));
        } else if (slot.claim_count > 0) {
            TRY(notes_absorb(laying->notes, memory_explain(laying->source->memory, address, 8),
                             "slots are missing"));
        }
    }
    return NULL;
}

static bool ends_physical_frame(const struct stack *stack, size_t frame) {
    return stack->frames.items[frame].kind != FRAME_INLINED;
}

static struct error *visit_frames(struct laying *laying) {
    const struct stack *stack = laying->stack;
    uint64_t reached = 0;
    for (size_t frame = 0; frame < stack->frames.count; frame++) {
        const struct frame_extent extent = laying->source->extent(&stack->frames.items[frame]);
        struct address_range words = extent.words;
        if (!ends_physical_frame(stack, frame)) {
            continue;
        }
        if (words.start - reached + NEIGHBOUR_BYTES < 2 * (uint64_t)NEIGHBOUR_BYTES) {
            words.start = reached;
        }
        const bool has_neighbour =
            frame + 1 < stack->frames.count &&
            laying->source->extent(&stack->frames.items[frame + 1]).words.start - words.end <
                NEIGHBOUR_BYTES;
        if (!has_neighbour) {
            words.end = larger(words.end, extent.locals_end);
        }
        reached = words.end = larger(words.end, words.start);
        TRY(visit_words(laying, words, frame));
    }
    if (stack->stop_reason == NULL || reached == 0) {
        return NULL;
    }
    return visit_words(laying, (struct address_range){reached, reached + UNREAD_BYTES_SHOWN},
                       NO_FRAME);
}

struct error *lay_out_slots(const struct slot_source *source, const struct stack *stack,
                            stack_slot_visitor *visit, void *context, struct notes *notes) {
    struct laying laying = {source, stack, {0}, visit, context, notes};
    struct error *error = NULL;
    for (size_t frame = 0; frame < stack->frames.count && error == NULL; frame++) {
        if (ends_physical_frame(stack, frame)) {
            error = notes_absorb(
                notes, source->claims(source->context, stack, frame, notes, &laying.claims),
                "the roles of some slots are missing");
        }
    }
    VECTOR_SORT(&laying.claims, compare_claims);
    if (error == NULL) {
        error = visit_frames(&laying);
    }
    VECTOR_FREE(&laying.claims);
    return error;
}
