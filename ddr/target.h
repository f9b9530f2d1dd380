/* One opened dump, of whatever kind, and all that has been worked out from it. */
#ifndef DDR_TARGET_H
#define DDR_TARGET_H

#include "core/dump/process.h"
#include "ddr/model/vm.h"
#include "gpu/engine.h"

struct target_options {
    struct file_search search;
    enum engine_choice engine;
    const char *layout_path;  /* --layout, or null */
    const char *cache_folder; /* null: no saved index */
    const char *object_model; /* --object-model, for sources that record no sizes; or null */
    const char *member;       /* --member: the dump's name in an archive; or null */
    const char *companion;    /* --with: another dump of the same process; or null */
};

struct target {
    const char *path;
    struct target_options options;
    struct dump_file *file;      /* null for a folder */
    struct dump_file *companion; /* that of `options.companion`, or null */
    struct process *process;     /* null unless it is a core */
    struct snapshot *snapshot;   /* null unless it is an Arm trace snapshot */
    struct vm *vm;               /* null if it holds no Java state that we can read, */
    struct error *vm_absence;    /* and then this says why */
    const struct crash_operations *core_crash; /* see target_crash_operations */
    struct notes opening_notes;
    struct aliases *aliases; /* if not null, text names threads and loaders by these */
    struct lazy_set lazies;  /* whose owner is the target */
};

/* An ERROR_USAGE if an option's value means nothing to the source that it is for. */
MUST_USE struct error *target_check_options(const struct target_options *options);

/* Tells the dump's kind from its content, and reads headers only. */
MUST_USE struct error *target_open(const char *path, const struct target_options *options,
                                   struct target **target);
void target_close(struct target *target);

/* dump_file_check, for every file of the target. */
MUST_USE struct error *target_check_files(const struct target *target);

/* Whether this regular file holds a dump, or may: a compressed file is judged by what it unpacks
 * to, while a tar or zip archive, and compressed data that cannot be unpacked, always count. It
 * reads only the file's start, and never from a pipe or a device. */
bool target_is_dump(const char *path);

/* Whether this is an HPROF file that !heapdump wrote, compressed or not. It reads as little. */
bool target_is_own_export(const char *path);

/* Whether these are a portable heap dump and the javacore of the same process, in either order, so
 * that one can be the other's companion. It never reads from a pipe. */
bool target_paths_pair(const char *first, const char *second);

/* Each gives that part of the target, or an error that says what this kind of dump lacks. */
MUST_USE struct error *target_vm(struct target *target, struct vm **vm);
MUST_USE struct error *target_process(struct target *target, struct process **process);
MUST_USE struct error *target_memory(struct target *target, const struct memory **memory);

/* What the source knows of the VM's death (ddr/model/crash.h), even in a core whose VM cannot be
 * read. Never null, though each operation may be. */
const struct crash_operations *target_crash_operations(const struct target *target);

/* A core of an Arm snapshot, as it stopped. */
struct target_cpu {
    const char *name;
    const struct processor *processor;
    struct registers registers;
    bool thumb;
};

/* Only for a target that has a snapshot. A null `name` means the first core. */
MUST_USE struct error *target_cpu(struct target *target, const char *name, struct target_cpu *cpu);

#endif
