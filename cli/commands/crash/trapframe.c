/* !trapframe. */
#include <strings.h>

#include "cli/commands/crash/cpu_state.h"
#include "cli/render/page.h"
#include "core/base/bytes.h"
#include "core/base/text.h"
#include "ddr/analysis/crash/traps.h"
#include "ddr/analysis/memory/describe.h"
#include "ddr/analysis/threads/target_threads.h"
#include "ddr/model/crash.h"

enum {
    VALUE_COLUMN = 13,
    DESCRIPTION_COLUMN = 33,
    SECOND_VECTOR_COLUMN = 48,
};

static const struct column trap_columns[] = {
    {"thread", "the thread's name", NULL, 0},
    {"tid", "its operating system id", NULL, 0},
    {"trap",
     "memory_fault, stack_overflow, arithmetic, illegal_instruction, interrupt or none; or the "
     "VM's own null_check, safepoint_poll or stack_bang",
     NULL, 0},
    {"trap_number", "the signal's number", NULL, 0},
    {"signal", "its name", NULL, 0},
    {"exception", "the processor's name for the fault", NULL, 0},
    {"fault_address", "the address that could not be used", NULL, 0},
    {"description", "what happened, in words", NULL, 0},
    {"instruction", "the one at the pc", NULL, 0},
    {"pc", "the program counter", "!disasm", 0},
    {"pc_saved_at", "where the signal frame holds it", "!hexdump", 0},
    {"sp", "the stack pointer", "!hexdump", 0},
    {"fp", "the frame pointer", NULL, 0},
    {"latch", "the register that points at the thread while it runs Java code", NULL, 0},
    {"save_area", "where the kernel saved the registers; unknown if they are the core's own",
     "!hexdump", 0},
    {"nested", "whether this is another of the thread's signal frames than the one that matters",
     NULL, 0},
    {"overridden", "whether it holds values from `set`", NULL, 0},
    {"registers", "the general registers by name", NULL, 0},
    {"descriptions", "what each of them points at, where that is known", NULL, 0},
    {"flags", "the names of the flags that are set", NULL, 0},
    {"vectors", "the low 128 bits of each vector register", NULL, 0},
};

static void page_row(struct page *page, const char *label, const struct value *value,
                     const char *opener) {
    if (value->kind == VALUE_UNKNOWN) {
        return;
    }
    page_print(page, "  %s", label);
    page_pad(page, VALUE_COLUMN);
    if (opener != NULL) {
        page_pointer(page, opener, value->address);
    } else {
        page_value(page, value);
    }
    page_end_line(page);
}

static void page_heading(struct page *page, const struct record *record) {
    const struct value *name = record_value(record, "thread");
    const struct value *tid = record_value(record, "tid");
    page_style(page, STYLE_HEADING);
    page_print(page, "%s",
               record_value(record, "nested")->boolean                    ? "Another signal frame"
               : record_value(record, "save_area")->kind == VALUE_ADDRESS ? "Trap frame"
                                                                          : "Registers");
    if (name->kind == VALUE_TEXT) {
        page_print(page, " of \"%s\"", name->text);
    }
    if (tid->kind == VALUE_NUMBER) {
        page_print(page, " (tid %" PRId64 ")", tid->number);
    }
    page_end_line(page);
}

static void page_trap(struct page *page, const struct record *record) {
    const struct value *signal = record_value(record, "signal");
    const struct value *exception = record_value(record, "exception");
    if (strcmp(record_value(record, "trap")->text, "none") == 0) {
        return;
    }
    page_print(page, "  trap");
    page_pad(page, VALUE_COLUMN);
    page_value(page, record_value(record, "trap"));
    if (signal->kind == VALUE_TEXT) {
        page_print(page, ", %s (%" PRId64 ")", signal->text,
                   record_value(record, "trap_number")->number);
    }
    page_print(page, "%s%s: ", exception->kind == VALUE_TEXT ? ", " : "",
               exception->kind == VALUE_TEXT ? exception->text : "");
    page_value(page, record_value(record, "description"));
    page_end_line(page);
}

static void page_registers(struct page *page, const struct record *record) {
    const struct value *registers = record_value(record, "registers");
    const struct value *descriptions = record_value(record, "descriptions");
    for (size_t index = 0; index < registers->count; index++) {
        page_print(page, "  %s", registers->names[index]);
        page_pad(page, VALUE_COLUMN);
        page_value(page, &registers->items[index]);
        if (descriptions->items[index].kind == VALUE_TEXT) {
            page_pad(page, DESCRIPTION_COLUMN);
            page_value(page, &descriptions->items[index]);
        }
        page_end_line(page);
    }
}

/* Two to a line, and only those that are not zero. */
static void page_vectors(struct page *page, const struct value *vectors) {
    size_t shown = 0;
    for (size_t index = 0; index < vectors->count; index++) {
        const char *digits = vectors->items[index].text;
        if (digits[strspn(digits, "0x")] == '\0') {
            continue;
        }
        const size_t column = shown++ % 2 * SECOND_VECTOR_COLUMN;
        page_pad(page, column + 2);
        page_print(page, "%s", vectors->names[index]);
        page_pad(page, column + VALUE_COLUMN - (column > 0 ? 4 : 0));
        page_print(page, "%s", digits);
        if (column > 0) {
            page_end_line(page);
        }
    }
    if (shown % 2 != 0) {
        page_end_line(page);
    }
}

static void page_trap_frame(struct page *page, const struct record *record, void *state) {
    bool *follows = state;
    if (*follows) {
        page_end_line(page);
    }
    *follows = true;
    page_heading(page, record);
    page_trap(page, record);
    page_row(page, "pc", record_value(record, "pc"), "!disasm");
    page_row(page, "", record_value(record, "instruction"), NULL);
    page_row(page, "sp", record_value(record, "sp"), "!hexdump");
    page_row(page, "fp", record_value(record, "fp"), NULL);
    page_row(page, "latch", record_value(record, "latch"), NULL);
    page_row(page, "save area", record_value(record, "save_area"), "!hexdump");
    page_row(page, "saved pc", record_value(record, "pc_saved_at"), "!hexdump");
    if (!record_value(record, "nested")->boolean) {
        page_end_line(page);
        page_registers(page, record);
        page_vectors(page, record_value(record, "vectors"));
    }
}

static const struct text_layout trap_layout = {sizeof(bool), page_trap_frame, NULL};
static const struct schema trap_schema = SCHEMA("trapframe", trap_columns, &trap_layout);

static struct value register_value(const struct registers *registers, uint32_t number) {
    return registers_know(registers, number) ? address_value(registers->values[number])
                                             : unknown_value();
}

static struct value flags_value(struct arena *arena, const struct cpu_state *state) {
    const struct processor *processor = state->processor;
    struct value *names = arena_allocate(arena, 8 * sizeof(uint64_t), sizeof(*names));
    size_t count = 0;
    for (const struct flag_name *flag = processor->flag_names; flag->name != NULL; flag++) {
        if ((state->frame.registers.values[processor->flags] >> flag->bit & 1) != 0) {
            names[count++] = text_value(flag->name);
        }
    }
    return registers_know(&state->frame.registers, processor->flags) ? list_value(names, count)
                                                                     : unknown_value();
}

static struct value vectors_value(struct arena *arena, const struct cpu_state *state) {
    const struct processor *processor = state->processor;
    if (state->frame.vectors == NULL) {
        return unknown_value();
    }
    const char **names = arena_allocate(arena, processor->vector_count, sizeof(*names));
    struct value *items = arena_allocate(arena, processor->vector_count, sizeof(*items));
    for (uint32_t number = 0; number < processor->vector_count; number++) {
        const uint8_t *bytes = state->frame.vectors + number * VECTOR_REGISTER_BYTES;
        names[number] = arena_format(arena, "%s%" PRIu32, processor->vector_prefix, number);
        items[number] =
            text_value(arena_format(arena, "0x%016" PRIx64 "%016" PRIx64,
                                    load_u64(bytes + sizeof(uint64_t)), load_u64(bytes)));
    }
    return map_value(names, items, processor->vector_count);
}

static struct value describe_register(struct call *call, const struct cpu_state *state,
                                      uint32_t number, struct arena *arena) {
    struct text text = {0};
    if (number == state->processor->flags) {
        const struct value flags = flags_value(arena, state);
        for (size_t index = 0; index < flags.count; index++) {
            text_format(&text, "%s%s", index > 0 ? " " : "", flags.items[index].text);
        }
    } else if (state->native != NULL) {
        describe_word(call->target, state->frame.registers.values[number], &text);
    }
    const struct value value = text_value(text.length > 0 ? arena_string(arena, text.bytes) : NULL);
    text_free(&text);
    return value;
}

static struct error *emit_record(struct call *call, const struct cpu_state *state, bool nested,
                                 const struct trap *trap, struct arena *arena,
                                 const char *description) {
    const struct processor *processor = state->processor;
    const struct trap_frame *frame = &state->frame;
    struct value registers[REGISTERS_MOST];
    struct value descriptions[REGISTERS_MOST];
    for (uint32_t number = 0; number < processor->register_count; number++) {
        registers[number] = register_value(&frame->registers, number);
        descriptions[number] = describe_register(call, state, number, arena);
    }
    const bool signalled = trap->kind != TRAP_NONE && frame->signal.number != 0;
    const struct value values[] = {
        text_value(state->name),
        state->thread != NULL && state->thread->tid != 0 ? number_value(state->thread->tid)
                                                         : unknown_value(),
        text_value(trap_kind_name(trap->kind)),
        signalled ? number_value(frame->signal.number) : unknown_value(),
        text_value(signalled ? signal_name(frame->signal.number) : NULL),
        text_value(frame->exception),
        frame->signal.has_address ? address_value(frame->signal.address) : unknown_value(),
        text_value(description),
        text_value(trap->decoded ? trap->instruction.text : NULL),
        registers[processor->pc],
        pointer_value(frame->registers.saved_at[processor->pc]),
        registers[processor->sp],
        registers[processor->fp],
        state->native != NULL ? registers[processor->latch] : unknown_value(),
        pointer_value(frame->save_area),
        boolean_value(nested),
        boolean_value(frame->overridden),
        map_value(processor->register_names, registers, processor->register_count),
        map_value(processor->register_names, descriptions, processor->register_count),
        flags_value(arena, state),
        vectors_value(arena, state),
    };
    return call_emit(call, &trap_schema, values);
}

static struct error *emit_frame(struct call *call, const struct cpu_state *state, bool nested) {
    struct trap trap = {0};
    struct text description = {0};
    if (state->native != NULL) {
        TRY(trap_classify(call->target, state->thread, &state->frame, &trap));
        trap_note_doubts(&state->frame, call->notes);
        trap_describe(call->process, &state->frame, &trap, &description);
    } else if (state->thread != NULL) {
        trap = trap_classify_recorded(state->processor, &state->frame);
        trap_describe(NULL, &state->frame, &trap, &description);
    }
    struct arena arena = {0};
    struct error *error = emit_record(call, state, nested, &trap, &arena, description.bytes);
    arena_free(&arena);
    text_free(&description);
    return error;
}

static struct error *emit_frames(struct call *call, const struct cpu_state *state) {
    TRY(emit_frame(call, state, false));
    if (state->native == NULL) {
        return NULL;
    }
    const struct trap_frame_list *frames = NULL;
    TRY(trap_frames_of(call->process, state->native, &frames));
    for (size_t index = 0; index < frames->count; index++) {
        struct cpu_state other = *state;
        other.frame = frames->items[index];
        if (other.frame.address != state->frame.address) {
            TRY(emit_frame(call, &other, true));
        }
    }
    return NULL;
}

static struct error *show_threads(struct call *call, const char *word) {
    struct cpu_state state;
    struct thread_list threads = {0};
    struct error *error = target_find_threads(call->target, word, call->notes, &threads);
    for (size_t index = 0; error == NULL && index < threads.count; index++) {
        if (threads.count == 1 || !threads.items[index]->is_virtual) {
            error = cpu_state_of_thread(call, threads.items[index], &state);
            error = error != NULL ? error : emit_frames(call, &state);
        }
    }
    VECTOR_FREE(&threads);
    return error;
}

static struct error *parse_signal(const char *word, int32_t *signal) {
    uint64_t number = 0;
    if (succeeded(call_parse_count(word, &number)) && number > 0 && number <= SIGNAL_LAST) {
        *signal = (int32_t)number;
        return NULL;
    }
    for (*signal = 1; *signal <= SIGNAL_LAST; ++*signal) {
        const char *name = signal_name(*signal);
        if (strcasecmp(word, name) == 0 || strcasecmp(word, name + strlen("SIG")) == 0) {
            return NULL;
        }
    }
    return error_create(ERROR_USAGE, "trap= takes a signal, such as SIGSEGV or 11, not \"%s\"",
                        word);
}

static struct error *parse_setting(struct call *call, const struct processor *processor,
                                   const char *word, struct trap_overrides *overrides) {
    const char *equals = strchr(word, '=');
    if (equals == NULL) {
        return error_create(ERROR_USAGE, "\"%s\" is not NAME=VALUE, as in pc=0x7f00c0de", word);
    }
    const char *name = arena_copy(call->arena, word, (size_t)(equals - word));
    if (strcasecmp(name, "trap") == 0) {
        return parse_signal(equals + 1, &overrides->signal);
    }
    const uint32_t number = register_named(processor, name);
    if (number == NO_REGISTER) {
        return error_create(ERROR_USAGE, "\"%s\" is not pc, sp, fp, latch, trap or a register",
                            name);
    }
    uint64_t value = 0;
    TRY(call_parse_address(equals + 1, &value));
    registers_set(&overrides->registers, number, value, 0);
    return NULL;
}

/* Nothing is set unless every word is understood. */
static struct error *set_values(struct call *call, const char *thread, const char *const *words) {
    struct process *process = NULL;
    struct cpu_state state;
    struct trap_overrides overrides = {0};
    TRY(target_process(call->target, &process));
    TRY(cpu_state_named(call, thread, &state));
    if (*words == NULL) {
        return error_create(ERROR_USAGE, "set needs values, as in: !trapframe set pc=... sp=...");
    }
    for (; *words != NULL; words++) {
        TRY(parse_setting(call, state.processor, *words, &overrides));
    }
    trap_override(process, state.native, &overrides);
    return show_threads(call, thread);
}

static bool is_verb(const char *word) {
    return word != NULL && (strcasecmp(word, "set") == 0 || strcasecmp(word, "reset") == 0);
}

static struct error *run_trapframe(struct call *call) {
    const char *const *words = call->arguments;
    const char *thread = *words != NULL && !is_verb(*words) ? *words++ : NULL;
    if (is_verb(*words) && strcasecmp(*words, "set") == 0) {
        return set_values(call, thread, words + 1);
    }
    if (*words != NULL && (!is_verb(*words) || words[1] != NULL)) {
        return error_create(ERROR_USAGE, "!trapframe takes one thread, and then set or reset");
    }
    if (call->target->snapshot != NULL && *words == NULL) {
        struct cpu_state state;
        TRY(cpu_state_named(call, thread, &state));
        return emit_frames(call, &state);
    }
    struct process *process = NULL;
    if (*words != NULL || target_crash_operations(call->target)->recorded_trap == NULL) {
        TRY(target_process(call->target, &process));
    }
    if (*words != NULL) {
        trap_override_reset(process);
    }
    return show_threads(call, thread);
}

COMMAND(trapframe, .name = "trapframe", .aliases = "!registers", .group = GROUP_CRASH,
        .arguments = "[THREAD] [set NAME=VALUE... | reset]", .most_arguments = ANY_NUMBER,
        .summary = "Show the registers at the fault, and what each points at",
        .details = "They come from the signal frame, or for a thread that has none from the core. "
                   "Other live signal frames follow. `set pc=... sp=...` (also fp, latch, trap or "
                   "any register) overrides values until `reset`, and !stack then walks from "
                   "them; the dump is not changed. Text leaves out vector registers that are zero.",
        .example = "!trapframe", .needs = NEEDS_NOTHING, .yields = YIELDS(&trap_schema),
        .run = run_trapframe);
