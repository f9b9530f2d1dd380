/* What a core did before it stopped, decoded from its trace: ETMv3, PTM or ETMv4. */
#ifndef CORE_CORESIGHT_TRACE_H
#define CORE_CORESIGHT_TRACE_H

#include "core/coresight/snapshot.h"
#include "core/native/disassemble.h"

enum trace_kind {
    TRACE_INSTRUCTION,
    TRACE_EXCEPTION,
    TRACE_EXCEPTION_RETURN,
    TRACE_CONTEXT, /* another process runs from here on */
    /* After each of these, some instructions are not known. */
    TRACE_GAP, /* tracing was off */
    TRACE_OVERFLOW,
    TRACE_MISSING_MEMORY,
    TRACE_DAMAGE,
};

enum trace_branch {
    BRANCH_NONE, /* or one that was not taken */
    BRANCH_DIRECT,
    BRANCH_INDIRECT,
    BRANCH_CALL,
    BRANCH_RETURN,
};

struct trace_step {
    enum trace_kind kind;
    bool has_address;
    /* Of an instruction or of missing memory; for an exception, where it is to return. */
    uint64_t address;
    const char *text; /* an instruction disassembled, or what happened; lasts for the visit */
    /* Since the last step that has any. PTM and ETMv4 count only at some branches. */
    bool has_cycles;
    uint64_t cycles;
    /* The rest is for instructions. */
    uint32_t size;
    bool skipped; /* its condition failed */
    enum trace_branch branch;
};

typedef struct error *step_visitor(void *context, const struct trace_step *step);

/* Oldest first. */
MUST_USE struct error *trace_each_step(const struct snapshot *snapshot,
                                       const struct trace_source *source, step_visitor *visit,
                                       void *context, struct notes *notes);

/* The instruction set in which a traced core ran the code at `address`. False if none did. */
bool trace_instruction_set_at(const struct snapshot *snapshot, uint64_t address,
                              enum instruction_set *set);

/* "instruction", "exception_return" and so on. */
const char *trace_kind_name(enum trace_kind kind);

struct trace_packet {
    uint64_t offset; /* in the buffer, to within a frame */
    const uint8_t *bytes;
    size_t size;
    const char *text;
};

typedef struct error *packet_visitor(void *context, const struct trace_packet *packet);

MUST_USE struct error *trace_each_packet(const struct trace_source *source, packet_visitor *visit,
                                         void *context, struct notes *notes);

#endif
