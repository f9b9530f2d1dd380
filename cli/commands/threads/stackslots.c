/* !stackslots. */
#include "cli/commands/threads/each_stack.h"
#include "cli/render/frames.h"
#include "ddr/analysis/memory/describe.h"
#include "ddr/analysis/threads/target_threads.h"
#include "ddr/model/java_text.h"

enum {
    ROLE_COLUMN = 46,
    DESCRIPTION_COLUMN = 64,
};

static const struct column columns[] = {
    {"address", "of the word", NULL, 0},
    {"value", "the word", NULL, 0},
    {"frame", "the number in !stack of the frame that owns it", NULL, 0},
    {"role",
     "local, expression stack, monitor, saved register, return address, Method, bytecode "
     "pointer, frame state or temporary",
     NULL, 0},
    {"description", "what the slot is called, and what its value is", NULL, 0},
    {"object", "the object that it is known to refer to", "!object", COLUMN_OBJECT},
    {"also_claimed_by", "another frame that claims the word, which is damage", NULL, 0},
    {"method", "the frame's method", NULL, 0},
    {"kind", "the frame's kind", NULL, 0},
    {"bytecode_index", "where the frame stands in a Java method", NULL, 0},
    {"pc", "the frame's program counter", "!disasm", 0},
    {"thread", "the thread's name", NULL, 0},
    {"tid", "the thread's id in the operating system", NULL, 0},
};

struct slots_page {
    struct text thread;
    int64_t frame; /* whose heading came last */
    uint64_t slots;
    uint64_t disputed;
};

static void page_frame_heading(struct page *page, const struct record *record) {
    const struct value *frame = record_value(record, "frame");
    const struct value *bytecode_index = record_value(record, "bytecode_index");
    const struct value *pc = record_value(record, "pc");
    page_style(page, STYLE_HEADING);
    if (frame->kind != VALUE_NUMBER) {
        page_print(page, "  Beyond where the walk stopped");
        page_end_line(page);
        return;
    }
    page_print(page, "  #%" PRId64 " %s ", frame->number, record_value(record, "kind")->text);
    page_value(page, record_value(record, "method"));
    page_style(page, STYLE_PLAIN);
    if (bytecode_index->kind == VALUE_NUMBER) {
        page_print(page, ", bytecode %" PRId64, bytecode_index->number);
    }
    if (pc->kind == VALUE_ADDRESS) {
        page_print(page, "  ");
        page_pointer(page, "!disasm", pc->address);
    }
    page_end_line(page);
}

static void page_slot(struct page *page, const struct record *record, void *state) {
    struct slots_page *shown = state;
    const struct value *frame = record_value(record, "frame");
    const struct value *role = record_value(record, "role");
    const struct value *description = record_value(record, "description");
    const struct value *rival = record_value(record, "also_claimed_by");
    const int64_t number = frame->kind == VALUE_NUMBER ? frame->number : -1;
    const bool other_thread = is_new_thread(record, &shown->thread);
    if (other_thread) {
        page_thread_heading(page, record, shown->slots > 0);
    }
    if (other_thread || number != shown->frame) {
        page_frame_heading(page, record);
    }
    shown->frame = number;
    shown->slots++;
    page_style(page, STYLE_FAINT);
    page_print(page, "      " ADDRESS_FORMAT "  ", record_value(record, "address")->address);
    page_style(page, STYLE_PLAIN);
    page_print(page, "0x%016" PRIx64, record_value(record, "value")->address);
    if (role->kind == VALUE_TEXT) {
        page_pad(page, ROLE_COLUMN);
        page_print(page, "%s", role->text);
    }
    if (description->kind == VALUE_TEXT) {
        page_pad(page, DESCRIPTION_COLUMN);
        page_value(page, description);
    }
    if (rival->kind == VALUE_NUMBER) {
        shown->disputed++;
        page_style(page, STYLE_ALARM);
        page_print(page, "  <- frame #%" PRId64 " claims it too", rival->number);
    }
    page_end_line(page);
}

static void finish_slots(struct page *page, void *state) {
    (void)page;
    text_free(&((struct slots_page *)state)->thread);
}

static void finish_validation(struct page *page, void *state) {
    const struct slots_page *shown = state;
    page_style(page, shown->disputed > 0 ? STYLE_ALARM : STYLE_HEADING);
    page_print(page, "Of these %" PRIu64 " slots, two frames claim %" PRIu64 ".", shown->slots,
               shown->disputed);
    page_end_line(page);
    finish_slots(page, state);
}

static const struct text_layout layout = {sizeof(struct slots_page), page_slot, finish_slots};
static const struct text_layout validating = {sizeof(struct slots_page), page_slot,
                                              finish_validation};
static const struct schema schema = SCHEMA("slot", columns, &layout);
static const struct schema validated_schema = SCHEMA("slot", columns, &validating);

struct emitting {
    struct call *call;
    const struct java_thread *thread;
    const struct stack *stack;
    bool validate;
    struct text description;
    struct text value;
    uint64_t object;
};

static void append_label(struct text *text, const struct slot_claim *claim) {
    if (claim->borrowed) {
        text_format(text, "frame #%zu's ", claim->frame);
    }
    if (claim->name != NULL) {
        text_append(text, claim->name);
    } else if (claim->role == ROLE_LOCAL || claim->role == ROLE_OPERAND) {
        text_format(text, "%s %" PRIu32, claim->role == ROLE_LOCAL ? "slot" : "operand",
                    claim->number);
    } else if (claim->borrowed) {
        text_append(text, slot_role_name(claim->role));
    }
}

/* Leaves the value's description, which may be empty, in `emitting->value`. */
static void describe_claim(struct emitting *emitting, const struct stack_slot *slot,
                           const struct slot_claim *claim) {
    struct text *text = &emitting->value;
    struct java_value value;
    text_clear(text);
    if (claim->holding == HOLDS_NOTHING) {
        text_append(text, "not in use");
    } else if (!target_claim_value(emitting->call->target, emitting->stack, claim, &value)) {
        /* Where a later claim says what a saved register held, that is the better account. */
        if (claim->holding != HOLDS_PRIMITIVE && claim + 1 == slot->claims + slot->claim_count) {
            describe_word(emitting->call->target, slot->value, text);
        }
    } else if (value.type != 'L') {
        java_append_primitive(text, value);
    } else if (value.bits == 0) {
        text_append(text, "null");
    } else if (describe_word(emitting->call->target, value.bits, text)) {
        emitting->object = value.bits;
    }
}

static void describe_slot(struct emitting *emitting, const struct stack_slot *slot) {
    struct text *text = &emitting->description;
    text_clear(text);
    emitting->object = 0;
    if (slot->claim_count == 0) {
        describe_word(emitting->call->target, slot->value, text);
    }
    for (size_t index = 0; index < slot->claim_count; index++) {
        text_append(text, text->length > 0 ? "; " : "");
        const size_t start = text->length;
        append_label(text, &slot->claims[index]);
        describe_claim(emitting, slot, &slot->claims[index]);
        text_append(text, text->length > start && emitting->value.length > 0 ? ": " : "");
        text_append_bytes(text, text_string(&emitting->value), emitting->value.length);
    }
}

static struct value frame_number(size_t frame) {
    return frame != NO_FRAME ? count_value(frame) : unknown_value();
}

static struct error *emit_slot(void *context, const struct stack_slot *slot) {
    static const struct frame no_frame = {.bytecode_index = FRAME_UNKNOWN};
    struct emitting *emitting = context;
    const bool owned = slot->frame != NO_FRAME;
    const struct frame *frame = owned ? &emitting->stack->frames.items[slot->frame] : &no_frame;
    const struct text *description = &emitting->description;
    describe_slot(emitting, slot);
    if (emitting->validate && slot->rival != NO_FRAME) {
        notes_gap(emitting->call->notes,
                  "frames %zu and %zu both claim the slot at " ADDRESS_FORMAT, slot->frame,
                  slot->rival, slot->address);
    }
    const struct value values[] = {
        address_value(slot->address),
        address_value(slot->value),
        frame_number(slot->frame),
        text_value(slot->claim_count > 0 ? slot_role_name(slot->claims[0].role) : NULL),
        description->length > 0 ? counted_text_value(description->bytes, description->length)
                                : unknown_value(),
        pointer_value(emitting->object),
        frame_number(slot->rival),
        text_value(frame->method != NULL ? frame->method : frame->module),
        text_value(owned ? frame_kind_name(frame->kind) : NULL),
        frame->bytecode_index >= 0 ? number_value(frame->bytecode_index) : unknown_value(),
        pointer_value(frame->pc),
        text_value(emitting->thread->name),
        emitting->thread->tid != 0 ? count_value(emitting->thread->tid) : unknown_value(),
    };
    return call_emit(emitting->call, emitting->validate ? &validated_schema : &schema, values);
}

static struct error *emit_slots(struct call *call, const struct java_thread *thread,
                                struct stack *stack) {
    struct emitting emitting = {.call = call,

                                .thread = thread,
                                .stack = stack,
                                .validate = call_has_option(call, "--validate")};
    struct error *error = target_each_slot(call->target, stack, emit_slot, &emitting, call->notes);
    text_free(&emitting.description);
    text_free(&emitting.value);
    return error;
}

static struct error *run_stackslots(struct call *call) {
    return call_each_stack(call, emit_slots);
}

COMMAND(stackslots, .name = "stackslots", .group = GROUP_THREADS, .arguments = "[THREAD]",
        .most_arguments = 1,
        .options = OPTIONS({"--validate", NULL,
                            "reports each slot that two frames claim, with exit status 3"}),
        .summary = "Every word of a thread's stack, with its frame, its role and what it is",
        .details = "Words come in the order of their addresses, innermost first. A word with no "
                   "role is a C function's own, or unused. If the walk stops early, some words "
                   "beyond are shown, to guess from with !trapframe set or !jitstack.",
        .example = "!stackslots checkout --validate", .needs = NEEDS_PROCESS,
        .input = INPUT_THREADS, .yields = YIELDS(&schema), .run = run_stackslots);
