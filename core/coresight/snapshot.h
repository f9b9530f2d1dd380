/* An Arm CoreSight snapshot: the registers, memory and trace buffers saved from a stopped board. */
#ifndef CORE_CORESIGHT_SNAPSHOT_H
#define CORE_CORESIGHT_SNAPSHOT_H

#include "core/arch/processor.h"
#include "core/coresight/folder.h"
#include "core/dump/memory.h"

struct snapshot_core {
    const char *name;
    const char *type; /* "Cortex-A15" */
    const struct processor *processor;
    struct registers registers;
    bool thumb;
    struct memory memory; /* may be empty */
};

enum trace_protocol {
    PROTOCOL_ETM3,
    PROTOCOL_PTM,
    PROTOCOL_ETM4,
    PROTOCOL_ETE, /* Armv9's successor to ETMv4, whose packets it extends */
};

static inline bool protocol_is_etm4_or_later(enum trace_protocol protocol) {
    return protocol == PROTOCOL_ETM4 || protocol == PROTOCOL_ETE;
}

enum buffer_format {
    BUFFER_UNFRAMED, /* one source's bytes */
    BUFFER_FRAMES,   /* several sources' bytes in frames, as on-chip memory holds them */
    BUFFER_DSTREAM,  /* frames and sync words from a trace port, in the blocks of Arm's probe */
};

/* A unit that traced a core's instructions into a buffer. */
struct trace_source {
    const char *name;
    const char *type; /* "ETM3.5" */
    enum trace_protocol protocol;
    uint8_t id;
    struct ini_file device;           /* its registers say how it encoded */
    const struct snapshot_core *core; /* or null */
    const char *buffer_name;
    const struct dump_file *buffer;
    enum buffer_format format;
};

struct snapshot {
    struct snapshot_folder folder;
    VECTOR(struct snapshot_core) cores;
    VECTOR(struct trace_source) sources;
    struct memory memory; /* that of all cores together */
    struct notes notes;   /* on the trace that cannot be decoded */
};

/* Whether this is a snapshot.ini, which stands for the folder that it lies in. */
bool is_snapshot_file(const struct dump_file *file);

MUST_USE struct error *snapshot_open(const char *folder, struct notes *notes,
                                     struct snapshot **snapshot);
void snapshot_close(struct snapshot *snapshot);

/* By its name, or with a null name the first. */
MUST_USE struct error *snapshot_find_core(const struct snapshot *snapshot, const char *name,
                                          const struct snapshot_core **core);

/* By its trace id, its name or its core's name. */
MUST_USE struct error *snapshot_find_source(const struct snapshot *snapshot, const char *word,
                                            const struct trace_source **source);

#endif
