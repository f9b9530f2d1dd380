#include "core/coresight/calls.h"

#include <string.h>

#include "core/base/limits.h"

/* How many open calls one return may end: tail calls leave none open, but longjmp does. */
enum {
    UNWOUND_AT_ONCE = 64
};

struct open_call {
    size_t index;
    uint64_t return_address;
    uint64_t clock;
    uint64_t instructions;
    uint64_t losses;
};

struct following {
    struct call_trace *trace;
    VECTOR(struct open_call) open;
    size_t stretch; /* the first call since the last break */
    int64_t base;   /* the depth beneath the open calls: it sinks as earlier callers resume */
    uint64_t clock;
    bool has_clock;
    uint64_t instructions;
    uint64_t losses; /* of instructions whose cycles are not known either */
    enum trace_branch last_branch;
    bool wants_target;
    struct trace_call interruption; /* since the last instruction; with no text if there was none */
};

static void add_call(struct following *following, struct trace_call call) {
    call.depth = following->base + (int64_t)following->open.count;
    VECTOR_PUSH(&following->trace->calls, call);
}

static void begin_call(struct following *following, struct trace_call call,
                       uint64_t return_address) {
    add_call(following, call);
    VECTOR_PUSH(&following->open,
                (struct open_call){following->trace->calls.count - 1, return_address,
                                   following->clock, following->instructions, following->losses});
    following->wants_target = true;
}

/* Ends the open call that returns to `address`, with those inside it. False if there is none. */
static bool return_to(struct following *following, uint64_t address) {
    for (size_t above = 0; above < smaller(following->open.count, UNWOUND_AT_ONCE); above++) {
        const struct open_call *open = &following->open.items[following->open.count - 1 - above];
        if (open->return_address == address) {
            struct trace_call *call = &following->trace->calls.items[open->index];
            call->returned = true;
            call->has_cycles = following->has_clock && following->losses == open->losses;
            call->cycles = following->clock - open->clock;
            call->instructions = following->instructions - open->instructions;
            following->open.count -= above + 1;
            return true;
        }
    }
    return false;
}

static void end_stretch(struct following *following) {
    struct call_trace *trace = following->trace;
    int64_t lowest = INT64_MAX;
    for (size_t index = following->stretch; index < trace->calls.count; index++) {
        lowest =
            trace->calls.items[index].depth < lowest ? trace->calls.items[index].depth : lowest;
    }
    for (size_t index = following->stretch; index < trace->calls.count; index++) {
        trace->calls.items[index].depth -= lowest;
    }
    following->stretch = trace->calls.count;
    following->open.count = 0;
    following->base = 0;
}

/* Breaks of one kind with no call between them are told once. */
static void break_off(struct following *following) {
    const struct call_trace *trace = following->trace;
    const bool repeats =
        trace->calls.count > 0 && following->stretch == trace->calls.count &&
        trace->calls.items[trace->calls.count - 1].kind == following->interruption.kind;
    end_stretch(following);
    if (!repeats) {
        add_call(following, following->interruption);
        following->stretch++;
    }
}

/* Where the trace picks up again at a return address, only the inside of that call is missing. */
static void arrive(struct following *following, uint64_t address) {
    struct call_trace *trace = following->trace;
    if (following->interruption.text != NULL) {
        add_call(following, following->interruption);
        if (!return_to(following, address)) {
            trace->calls.count--;
            break_off(following);
        }
        following->interruption.text = NULL;
    } else if (following->wants_target) {
        trace->calls.items[trace->calls.count - 1].target = address;
    } else if (following->last_branch == BRANCH_RETURN ||
               following->last_branch == BRANCH_INDIRECT) {
        if (!return_to(following, address) && following->last_branch == BRANCH_RETURN &&
            following->open.count == 0) {
            following->base--;
        }
    }
    following->wants_target = false;
    following->last_branch = BRANCH_NONE;
}

/* For when the callee is not traced. Capstone writes a direct call as "bl #0xc0299f50". */
static uint64_t spelled_target(const char *text) {
    const char *operand = strstr(text, "0x");
    return operand != NULL ? strtoull(operand, NULL, 16) : 0;
}

static void interrupt(struct following *following, const struct trace_step *step) {
    struct call_trace *trace = following->trace;
    if (step->kind == TRACE_MISSING_MEMORY && following->interruption.text == NULL) {
        arrive(following, step->address);
    }
    if (following->interruption.text == NULL || step->kind > following->interruption.kind) {
        following->interruption = (struct trace_call){
            .kind = step->kind,
            .text = arena_string(&trace->arena, step->text),
            .site = step->has_address ? step->address : 0,
        };
    }
    following->losses += !step->has_cycles || step->kind > TRACE_GAP;
}

static struct error *follow(void *context, const struct trace_step *step) {
    struct following *following = context;
    if (following->trace->calls.count >= LIMIT_TRACED_CALLS) {
        return error_create(ERROR_LIMIT, "the trace has more than %u calls", LIMIT_TRACED_CALLS);
    }
    if (step->kind == TRACE_INSTRUCTION || (step->kind == TRACE_EXCEPTION && step->has_address)) {
        arrive(following, step->address);
    }
    following->clock += step->cycles;
    following->has_clock |= step->has_cycles;
    if (step->kind == TRACE_INSTRUCTION) {
        following->instructions++;
        following->last_branch = step->branch;
        if (step->branch == BRANCH_CALL) {
            begin_call(
                following,
                (struct trace_call){.site = step->address, .target = spelled_target(step->text)},
                step->address + step->size);
        }
    } else if (step->kind == TRACE_EXCEPTION) {
        const struct trace_call call = {.kind = step->kind,
                                        .text = arena_string(&following->trace->arena, step->text),
                                        .site = step->has_address ? step->address : 0};
        begin_call(following, call, call.site);
    } else if (step->kind != TRACE_EXCEPTION_RETURN) {
        interrupt(following, step);
    }
    return NULL;
}

struct error *call_trace_build(const struct snapshot *snapshot, const struct trace_source *source,
                               struct notes *notes, struct call_trace *trace) {
    struct following following = {.trace = trace};
    struct error *error = trace_each_step(snapshot, source, follow, &following, notes);
    if (following.interruption.text != NULL) {
        add_call(&following, following.interruption);
    }
    end_stretch(&following);
    VECTOR_FREE(&following.open);
    return error;
}

void call_trace_free(struct call_trace *trace) {
    VECTOR_FREE(&trace->calls);
    arena_free(&trace->arena);
}
