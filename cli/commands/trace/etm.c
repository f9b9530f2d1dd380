/* !etm: what the cores of an Arm snapshot did before they stopped. */
#include "cli/query/command.h"
#include "cli/render/trace.h"
#include "core/coresight/calls.h"
#include "core/coresight/image_symbols.h"

#define ID_COLUMN                                                                                  \
    { "id", "the trace id of the core's trace unit", NULL, 0 }

static const struct column instruction_columns[] = {
    ID_COLUMN,
    {"address", "where it lies", "!disasm", 0},
    {"text", "the instruction", NULL, 0},
    {"cycles", "since the last record that has any: all but ETMv3 count only at branches", NULL, 0},
    {"executed", "false if its condition failed, where the trace tells", NULL, 0},
    {"symbol", "the function that it is in, with --elf", NULL, 0},
};

static const struct column event_columns[] = {
    ID_COLUMN,
    {"kind", "exception, exception_return, context, gap, overflow, missing_memory or damage", NULL,
     0},
    {"description", "what happened", NULL, 0},
    {"address", "the code that is missing, or where an exception is to return", NULL, 0},
    {"cycles", "how long it lasted", NULL, 0},
    {"depth", "with --calls, how many calls it is inside", NULL, 0},
};

static const struct column call_columns[] = {
    ID_COLUMN,
    {"depth", "how many calls it is inside, counted since the last break in the trace", NULL, 0},
    {"address", "the calling instruction", "!disasm", 0},
    {"target", "what was called", "!disasm", 0},
    {"symbol", "the target's name, with --elf", NULL, 0},
    {"cycles", "until it returned, with all that it called", NULL, 0},
    {"instructions", "how many were traced until it returned", NULL, 0},
};

static const struct column packet_columns[] = {
    ID_COLUMN,
    {"offset", "in the trace buffer, to within a frame", NULL, 0},
    {"bytes", "the packet, in hexadecimal", NULL, 0},
    {"text", "what it says", NULL, 0},
};

static const struct schema instruction_schema =
    SCHEMA("instruction", instruction_columns, &trace_layout);
static const struct schema event_schema = SCHEMA("trace_event", event_columns, &trace_layout);
static const struct schema call_schema = SCHEMA("call", call_columns, &trace_layout);
static const struct schema packet_schema = SCHEMA("packet", packet_columns, &trace_layout);

struct listing {
    struct call *call;
    const struct trace_source *source;
    struct image_symbols symbols;
    struct text text;
    uint64_t last;      /* how many are wanted */
    uint64_t first;     /* the number of the first of those */
    uint64_t count;     /* how many have gone by */
    uint64_t looked_up; /* how many addresses, and how many of those had a symbol */
    uint64_t named;
};

static struct value symbol_value(struct listing *listing, uint64_t address) {
    const char *symbol = image_symbol_at(&listing->symbols, address, &listing->text);
    listing->looked_up++;
    listing->named += symbol != NULL;
    return text_value(symbol);
}

static struct value optional_count(bool known, uint64_t count) {
    return known ? count_value(count) : unknown_value();
}

static struct error *emit_event(const struct listing *listing, const struct trace_step *step,
                                struct value depth) {
    if (step->kind > TRACE_GAP) {
        notes_gap(listing->call->notes, "trace 0x%x lacks instructions: %s", listing->source->id,
                  step->text);
    }
    const struct value values[] = {
        count_value(listing->source->id),
        text_value(trace_kind_name(step->kind)),
        text_value(step->text),
        step->has_address ? address_value(step->address) : unknown_value(),
        optional_count(step->has_cycles, step->cycles),
        depth,
    };
    return call_emit(listing->call, &event_schema, values);
}

static struct error *emit_step(void *context, const struct trace_step *step) {
    struct listing *listing = context;
    if (step->kind != TRACE_INSTRUCTION) {
        const bool wanted = listing->first == 0 || listing->count > listing->first;
        return wanted ? emit_event(listing, step, unknown_value()) : NULL;
    }
    if (listing->count++ < listing->first) {
        return NULL;
    }
    const struct value values[] = {
        count_value(listing->source->id), address_value(step->address),
        text_value(step->text),           optional_count(step->has_cycles, step->cycles),
        boolean_value(!step->skipped),    symbol_value(listing, step->address),
    };
    return call_emit(listing->call, &instruction_schema, values);
}

static struct error *emit_packet(void *context, const struct trace_packet *packet) {
    struct listing *listing = context;
    if (listing->count++ < listing->first) {
        return NULL;
    }
    text_clear(&listing->text);
    for (size_t index = 0; index < packet->size; index++) {
        text_format(&listing->text, "%s%02x", index > 0 ? " " : "", packet->bytes[index]);
    }
    const struct value values[] = {count_value(listing->source->id), count_value(packet->offset),
                                   text_value(text_string(&listing->text)),
                                   text_value(packet->text)};
    return call_emit(listing->call, &packet_schema, values);
}

static struct error *emit_call(struct listing *listing, const struct trace_call *call) {
    if (call->kind != TRACE_INSTRUCTION) {
        const struct trace_step step = {.kind = call->kind,
                                        .text = call->text,
                                        .has_address = call->site != 0,
                                        .address = call->site,
                                        .has_cycles = call->has_cycles,
                                        .cycles = call->cycles};
        return emit_event(listing, &step, number_value(call->depth));
    }
    const struct value values[] = {
        count_value(listing->source->id),
        number_value(call->depth),
        address_value(call->site),
        pointer_value(call->target),
        symbol_value(listing, call->target),
        optional_count(call->has_cycles, call->cycles),
        optional_count(call->returned, call->instructions),
    };
    return call_emit(listing->call, &call_schema, values);
}

static struct error *list_calls(struct listing *listing) {
    struct call_trace trace = {0};
    struct error *error = call_trace_build(listing->call->target->snapshot, listing->source,
                                           listing->call->notes, &trace);
    size_t first = trace.calls.count;
    for (; first > 0 && listing->count < listing->last; first--) {
        listing->count += trace.calls.items[first - 1].kind == TRACE_INSTRUCTION;
    }
    for (size_t index = first; error == NULL && index < trace.calls.count; index++) {
        error = emit_call(listing, &trace.calls.items[index]);
    }
    call_trace_free(&trace);
    return error;
}

static struct error *count_step(void *context, const struct trace_step *step) {
    ((struct listing *)context)->count += step->kind == TRACE_INSTRUCTION;
    return NULL;
}

static struct error *count_packet(void *context, const struct trace_packet *packet) {
    (void)packet;
    ((struct listing *)context)->count++;
    return NULL;
}

/* A trace can only be decoded forwards, so finding its last records takes a pass of its own. */
static struct error *list_source(struct listing *listing, const struct trace_source *source) {
    const struct snapshot *snapshot = listing->call->target->snapshot;
    struct notes *notes = listing->call->notes;
    const bool packets = call_has_option(listing->call, "--packets");
    listing->source = source;
    listing->first = listing->count = 0;
    if (call_has_option(listing->call, "--calls")) {
        return list_calls(listing);
    }
    if (listing->last != UINT64_MAX) {
        TRY(packets ? trace_each_packet(source, count_packet, listing, notes)
                    : trace_each_step(snapshot, source, count_step, listing, notes));
        listing->first = listing->count - smaller(listing->last, listing->count);
        listing->count = 0;
    }
    TRY(packets ? trace_each_packet(source, emit_packet, listing, notes)
                : trace_each_step(snapshot, source, emit_step, listing, notes));
    if (listing->count == 0) {
        notes_warn(notes, "%s holds no %s of trace 0x%x (%s)", source->buffer_name,
                   packets ? "packets" : "instructions", source->id, source->name);
    }
    return NULL;
}

static struct error *list_sources(struct listing *listing, const struct snapshot *snapshot) {
    struct call *call = listing->call;
    const char *const *elf = call_option(call, "--elf", 0);
    if (elf != NULL) {
        TRY(image_symbols_read(elf[0], &listing->symbols));
    }
    if (call->argument_count > 0) {
        const struct trace_source *source = NULL;
        struct error *error = snapshot_find_source(snapshot, call->arguments[0], &source);
        if (error == NULL) {
            return list_source(listing, source);
        }
        notes_merge(call->notes, &snapshot->notes);
        return error;
    }
    notes_merge(call->notes, &snapshot->notes);
    for (size_t index = 0; index < snapshot->sources.count; index++) {
        const struct trace_source *source = &snapshot->sources.items[index];
        TRY(notes_absorb(call->notes, list_source(listing, source), "trace 0x%x", source->id));
    }
    return snapshot->sources.count > 0
               ? NULL
               : error_create(ERROR_NOT_FOUND, "the snapshot holds no trace that can be decoded");
}

static void doubt_symbols(const struct listing *listing) {
    const char *const *elf = call_option(listing->call, "--elf", 0);
    if (listing->symbols.list.count == 0 || elf == NULL) {
        return;
    }
    if (!listing->symbols.is_arm) {
        notes_warn(listing->call->notes,
                   "%s is not an Arm program, so its symbols mean nothing here", elf[0]);
    }
    if (listing->looked_up > 0 && listing->named == 0) {
        notes_warn(listing->call->notes,
                   "%s has no symbol at any of these addresses: it is another program, or was "
                   "loaded elsewhere than it was linked",
                   elf[0]);
    }
}

static struct error *run_etm(struct call *call) {
    if (call->target->snapshot == NULL) {
        return error_create(ERROR_UNSUPPORTED, "this dump has no instruction trace: that takes "
                                               "the folder of an Arm CoreSight snapshot");
    }
    if (call_has_option(call, "--calls") && call_has_option(call, "--packets")) {
        return error_create(ERROR_USAGE, "give --calls or --packets, not both");
    }
    struct listing listing = {.call = call, .last = UINT64_MAX};
    TRY(call_count_option(call, "--last", &listing.last));
    struct error *error = list_sources(&listing, call->target->snapshot);
    doubt_symbols(&listing);
    image_symbols_free(&listing.symbols);
    text_free(&listing.text);
    return error;
}

COMMAND(etm, .name = "etm", .group = GROUP_TRACE, .arguments = "[ID]", .most_arguments = 1,
        .options = OPTIONS({"--last", "N", "only the last N of each trace: those before the stop"},
                           {"--calls", NULL, "the calls, indented by depth, with their cycles"},
                           {"--packets", NULL, "the trace's own packets"},
                           {"--elf", "FILE", "take symbols from the program that was running"}),
        .summary = "List the instructions that an Arm core ran before it stopped, oldest first",
        .details =
            "For a CoreSight snapshot with ETMv3, PTM, ETMv4 or ETE trace. ID is a trace id, or "
            "the name of a trace unit or of its core; with none, each trace in turn. "
            "Exceptions, gaps, overflows and missing memory stand where they happened.",
        .example = "!etm 0x10 --last 20",
        .yields = YIELDS(&instruction_schema, &event_schema, &call_schema, &packet_schema),
        .records_shown = 500, .run = run_etm);
