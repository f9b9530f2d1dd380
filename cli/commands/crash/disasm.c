/* !disasm. */
#include "cli/commands/crash/cpu_state.h"
#include "cli/render/page.h"
#include "core/base/text.h"
#include "core/coresight/trace.h"
#include "core/native/modules.h"
#include "core/native/unwind.h"
#include "ddr/analysis/memory/code_places.h"
#include "ddr/analysis/memory/describe.h"

enum {
    DEFAULT_COUNT = 20,
    INSTRUCTIONS_SHOWN = 500,
    TEXT_COLUMN = 27,
    COMMENT_COLUMN = 68,
};

static const struct column instruction_columns[] = {
    {"address", "where it lies", NULL, 0},
    {"text", "the instruction", NULL, 0},
    {"size", "its length in bytes", NULL, 0},
    {"faulting", "whether the thread that crashed stopped at it", NULL, 0},
    {"symbol", "the function, compiled method or stub that holds it", NULL, 0},
    {"offset", "from the start of that", NULL, 0},
    {"module", "the library that holds it", NULL, 0},
    {"method", "in compiled code, the Java method that it came from, which may be inlined", NULL,
     0},
    {"file", "in C, the source file", NULL, 0},
    {"line", "the source line", NULL, 0},
    {"approximate", "whether method and line are only those of the nearest debug record", NULL, 0},
    {"target", "what it branches to or refers to", NULL, 0},
};

struct listing_state {
    struct text heading;
    struct text source;
};

/* Prints the line unless it is the one that `last` holds. Takes it over. */
static void page_if_new(struct page *page, enum style style, struct text *last, struct text *line) {
    if (line->length > 0 && strcmp(text_string(last), text_string(line)) != 0) {
        page_style(page, style);
        page_print(page, "%s", text_string(line));
        page_end_line(page);
    }
    text_free(last);
    *last = *line;
}

static void page_place(struct page *page, const struct record *record,
                       struct listing_state *state) {
    const char *symbol = record_text(record, "symbol");
    const char *module = record_text(record, "module");
    const char *method = record_text(record, "method");
    const char *file = method != NULL ? method : record_text(record, "file");
    const struct value *line = record_value(record, "line");
    struct text heading = {0};
    struct text source = {0};
    if (symbol != NULL || module != NULL) {
        text_format(&heading, "%s%s%s:", symbol != NULL ? symbol : "",
                    symbol != NULL && module != NULL ? " in " : "", module != NULL ? module : "");
    }
    if (file != NULL && line->kind == VALUE_NUMBER) {
        text_format(&source, "   %s%s:%" PRId64, method != NULL ? "near " : "", file, line->number);
    }
    page_if_new(page, STYLE_HEADING, &state->heading, &heading);
    page_if_new(page, STYLE_FAINT, &state->source, &source);
}

static void page_instruction(struct page *page, const struct record *record, void *state) {
    const bool faulting = record_value(record, "faulting")->boolean;
    const struct value *offset = record_value(record, "offset");
    page_place(page, record, state);
    page_style(page, faulting ? STYLE_ALARM : STYLE_PLAIN);
    page_print(page, "%s ", faulting ? "=>" : "  ");
    page_value(page, record_value(record, "address"));
    if (offset->kind == VALUE_NUMBER) {
        page_print(page, " +0x%" PRIx64, (uint64_t)offset->number);
    }
    page_pad(page, TEXT_COLUMN);
    page_value(page, record_value(record, "text"));
    if (record_text(record, "target") != NULL) {
        page_pad(page, COMMENT_COLUMN);
        page_style(page, STYLE_FAINT);
        page_print(page, "; %s", record_text(record, "target"));
    }
    page_end_line(page);
}

static void finish_listing(struct page *page, void *state) {
    (void)page;
    struct listing_state *listing = state;
    text_free(&listing->heading);
    text_free(&listing->source);
}

static const struct text_layout listing_layout = {sizeof(struct listing_state), page_instruction,
                                                  finish_listing};
static const struct schema instruction_schema =
    SCHEMA("instruction", instruction_columns, &listing_layout);

struct listing {
    const struct memory *memory;
    struct disassembler *disassembler;
    uint64_t start;
    uint64_t count;
    bool has_pc;
    uint64_t pc;
};

static struct error *emit_instruction(struct call *call, const struct listing *listing,
                                      const struct instruction *instruction) {
    const struct code_place place = code_place_at(call->target, instruction->address);
    struct text target = {0};
    if (instruction->target != 0 && call->process != NULL) {
        if (place.start != 0 && instruction->flow == FLOW_JUMP &&
            code_place_at(call->target, instruction->target).start == place.start) {
            text_format(&target, "+" ADDRESS_FORMAT, instruction->target - place.start);
        } else {
            describe_word(call->target, instruction->target, &target);
        }
    }
    const struct value values[] = {
        address_value(instruction->address),
        text_value(instruction->text),
        number_value(instruction->size),
        boolean_value(listing->has_pc && instruction->address == listing->pc),
        text_value(place.symbol),
        place.start != 0 ? count_value(instruction->address - place.start) : unknown_value(),
        text_value(place.module),
        text_value(place.method),
        text_value(place.file),
        place.line != 0 ? number_value(place.line) : unknown_value(),
        boolean_value(place.approximate),
        text_value(target.bytes),
    };
    struct error *error = call_emit(call, &instruction_schema, values);
    text_free(&target);
    return error;
}

static struct error *emit_listing(struct call *call, const struct listing *listing) {
    uint64_t address = listing->start;
    for (uint64_t index = 0; index < listing->count; index++) {
        if (memory_view(listing->memory, address, 1) == NULL) {
            struct error *error = memory_explain(listing->memory, address, 1);
            return index == 0 ? error : notes_absorb(call->notes, error, "the code stops early");
        }
        struct instruction instruction;
        if (!disassemble_at(listing->disassembler, listing->memory, address, &instruction)) {
            notes_warn(call->notes, "some bytes are no instruction that capstone knows: what "
                                    "follows \"(bad)\" may be out of step");
        }
        const struct module *module =
            call->process != NULL ? module_at(call->process, address) : NULL;
        if (module != NULL) {
            module_warn_if_unproven(module, call->notes);
        }
        TRY(emit_instruction(call, listing, &instruction));
        /* Whatever came before, the pc is where an instruction begins. */
        const bool overshoots = listing->has_pc && call->argument_count == 0 &&
                                address < listing->pc && listing->pc < address + instruction.size;
        address = overshoots ? listing->pc : address + instruction.size;
    }
    return NULL;
}

/* After a call to where there is no code, it is the call that is worth seeing. */
static void centre_on_fault(struct call *call, const struct cpu_state *state,
                            struct listing *listing) {
    uint64_t centre = listing->pc;
    struct native_step step;
    bool guessed = false;
    if (state->native != NULL && memory_segment(listing->memory, centre) == NULL &&
        succeeded(native_unwind(call->process, &state->frame.registers, true, &step))) {
        notes_warn(call->notes,
                   "there is no code at the pc, " ADDRESS_FORMAT ": this is its caller", centre);
        centre = step.caller.values[state->processor->pc];
        listing->pc = code_start_before(call->target, listing->memory, listing->disassembler,
                                        centre, 1, &guessed);
    }
    listing->start = code_start_before(call->target, listing->memory, listing->disassembler, centre,
                                       smaller(listing->count, INSTRUCTIONS_SHOWN) / 2, &guessed);
    if (guessed) {
        notes_warn(call->notes, "the code could not be followed from the start of its function, so "
                                "the instructions before the pc are a guess");
    }
}

/* A 32-bit Arm program mixes A32 and Thumb, and the core's mode holds only for its pc. */
static struct error *choose_set(struct call *call, const struct cpu_state *state,
                                const struct listing *listing, enum instruction_set *set) {
    const struct snapshot *snapshot = call->target->snapshot;
    const bool thumb = call_has_option(call, "--thumb");
    const bool arm = call_has_option(call, "--arm");
    *set = state->thumb ? INSTRUCTIONS_THUMB : instruction_set_of(state->processor);
    if (thumb || arm) {
        *set = thumb ? INSTRUCTIONS_THUMB : INSTRUCTIONS_A32;
        return snapshot != NULL && thumb != arm
                   ? NULL
                   : error_create(ERROR_USAGE, "give one of --arm and --thumb, on an Arm snapshot");
    }
    const bool at_pc =
        call->argument_count == 0 || (listing->has_pc && listing->start == listing->pc);
    if (snapshot != NULL && !at_pc && !trace_instruction_set_at(snapshot, listing->start, set) &&
        *set != INSTRUCTIONS_A64) {
        notes_warn(call->notes,
                   "no trace ran this code, so it is taken for %s, as at the pc: --arm and "
                   "--thumb choose",
                   state->thumb ? "Thumb" : "A32");
    }
    return NULL;
}

static struct error *run_disasm(struct call *call) {
    struct listing listing = {.count = DEFAULT_COUNT};
    struct cpu_state state = {0};
    TRY(target_memory(call->target, &listing.memory));
    TRY(call_count_option(call, "--count", &listing.count));
    if (call->argument_count > 0) {
        TRY(call_parse_place(call, call->arguments[0], &listing.start));
    }
    /* With an address of its own, a listing needs no thread: only its mark does. */
    if (call->argument_count == 0 || call->process == NULL || call->process->threads.count > 0) {
        TRY(cpu_state_named(call, NULL, &state));
        listing.has_pc = registers_know(&state.frame.registers, state.processor->pc);
        listing.pc = state.frame.registers.values[state.processor->pc];
    } else {
        state.processor = call->process->processor;
    }
    if (call->argument_count == 0 && !listing.has_pc) {
        return error_create(ERROR_NOT_FOUND, "the dump has no pc: give an address");
    }
    enum instruction_set set = INSTRUCTIONS_X86_64;
    TRY(choose_set(call, &state, &listing, &set));
    TRY(disassembler_open(set, &listing.disassembler));
    if (call->argument_count == 0) {
        centre_on_fault(call, &state, &listing);
    }
    struct error *error = emit_listing(call, &listing);
    disassembler_close(listing.disassembler);
    return error;
}

COMMAND(disasm, .name = "disasm", .group = GROUP_CRASH, .arguments = "[ADDRESS]",
        .most_arguments = 1,
        .options = OPTIONS({"--count", "N", "show this many instructions, not 20"},
                           {"--arm", NULL, "in an Arm snapshot, read the code as A32"},
                           {"--thumb", NULL, "in an Arm snapshot, read the code as Thumb"}),
        .summary = "Disassemble native or compiled code, around the fault or from an address",
        .details = "It names functions, methods and branch targets, gives C and Java lines, and "
                   "marks the faulting instruction. ADDRESS may also be a register.",
        .example = "!disasm", .needs = NEEDS_NOTHING, .yields = YIELDS(&instruction_schema),
        .records_shown = INSTRUCTIONS_SHOWN, .run = run_disasm);
