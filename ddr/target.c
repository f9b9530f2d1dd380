#include "ddr/target.h"

#include <elf.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>

#include "core/base/output_file.h"
#include "core/coresight/snapshot.h"
#include "ddr/hotspot/fatal_error.h"
#include "ddr/hotspot/hotspot.h"
#include "ddr/hprof/hprof.h"
#include "ddr/hprof/object_model.h"
#include "ddr/j9core/system_core.h"
#include "ddr/openj9/openj9.h"
#include "ddr/other_files.h"

static struct error *open_hotspot_core(struct target *target) {
    return hotspot_open(target->process, target->options.layout_path, &target->opening_notes,
                        &target->vm);
}

static struct error *open_openj9_core(struct target *target) {
    struct error *absence =
        error_context(j9_open(target->process, &target->opening_notes, &target->vm),
                      "this is an OpenJ9 system core, whose Java state is not read");
    if (absence != NULL) {
        notes_warn(&target->opening_notes, "%s; the native commands work", absence->message);
    }
    return absence;
}

/* The readers of a core's Java state. Each that recognises the process is tried, in this order,
 * until one succeeds; the last failure is the one that the user sees. */
static const struct core_reader {
    bool (*recognises)(const struct process *process); /* null: always tried */
    struct error *(*open)(struct target *target);      /* sets `target->vm` */
    const struct crash_operations *crash; /* serves where `open` fails, too; may be null */
} core_readers[] = {
    {NULL, open_hotspot_core, &hotspot_crash_operations},
    {is_openj9_process, open_openj9_core, NULL},
};

/* An ELF file that is too short to tell counts, so that process_open says where it is cut off. */
static bool is_core_file(const struct dump_file *file) {
    const size_t type = offsetof(Elf64_Ehdr, e_type);
    return is_elf_file(file) &&
           (file->size < sizeof(Elf64_Ehdr) ||
            file->bytes[type + (file->bytes[EI_DATA] == ELFDATA2MSB)] == ET_CORE);
}

static struct error *open_core(struct target *target) {
    TRY(process_open(target->file, &target->options.search, &target->opening_notes,
                     &target->process));
    /* Whatever keeps us from the Java state, the native commands still work. */
    for (size_t index = 0; index < COUNT_OF(core_readers) && target->vm == NULL; index++) {
        const struct core_reader *reader = &core_readers[index];
        if (reader->recognises == NULL || reader->recognises(target->process)) {
            error_free(target->vm_absence);
            target->vm_absence = reader->open(target);
            target->core_crash = reader->crash;
        }
    }
    return NULL;
}

static struct error *open_hprof(struct target *target) {
    return hprof_open(target->file, target->options.object_model, &target->opening_notes,
                      &target->vm);
}

static struct error *open_phd(struct target *target) {
    return openj9_open(target->file, NULL, &target->vm);
}

static struct error *open_javacore(struct target *target) {
    return openj9_open(NULL, target->file, &target->vm);
}

static struct error *open_pair(struct target *target) {
    output_file_protect(target->options.companion);
    const bool heap_first = is_phd_file(target->file);
    const struct member_choice other = {.is_dump = heap_first ? is_javacore_file : is_phd_file};
    TRY(dump_file_open_member(target->options.companion, &other, &target->opening_notes,
                              &target->companion));
    const struct dump_file *phd = heap_first ? target->file : target->companion;
    const struct dump_file *javacore = heap_first ? target->companion : target->file;
    if (!is_phd_file(phd) || !is_javacore_file(javacore)) {
        return error_create(ERROR_USAGE,
                            "--with joins a portable heap dump and a javacore, and %s and %s are "
                            "not one of each",
                            target->path, target->options.companion);
    }
    return openj9_open(phd, javacore, &target->vm);
}

static struct error *open_snapshot(struct target *target, const char *folder) {
    target->vm_absence =
        error_create(ERROR_UNSUPPORTED, "an Arm trace snapshot has no Java state: it answers "
                                        "!etm, !trapframe, !hexdump and !disasm");
    return snapshot_open(folder, &target->opening_notes, &target->snapshot);
}

static struct error *open_snapshot_ini(struct target *target) {
    if (target->file->member != NULL) {
        return error_create(ERROR_UNSUPPORTED,
                            "%s holds an Arm CoreSight snapshot, which is a folder of files: "
                            "unpack the archive, and name that folder",
                            target->path);
    }
    char *path = copy_string(target->path);
    struct error *error = open_snapshot(target, dirname(path));
    free(path);
    return error;
}

/* Every kind of file that opens as a dump. The first row that recognises a file opens it. */
static const struct source {
    /* Looks at no more than the first DUMP_START_BYTES. */
    bool (*recognises)(const struct dump_file *file);
    struct error *(*open)(struct target *target);
} sources[] = {
    {is_core_file, open_core},             /* an ELF core: see core_readers */
    {is_hprof_file, open_hprof},           /* an HPROF heap dump */
    {is_phd_file, open_phd},               /* OpenJ9's portable heap dump */
    {is_javacore_file, open_javacore},     /* OpenJ9's javacore */
    {is_snapshot_file, open_snapshot_ini}, /* the snapshot.ini of an Arm CoreSight snapshot */
};

static const struct source *find_source(const struct dump_file *file) {
    for (size_t index = 0; index < COUNT_OF(sources); index++) {
        if (sources[index].recognises(file)) {
            return &sources[index];
        }
    }
    return NULL;
}

static bool has_source(const struct dump_file *file) {
    return find_source(file) != NULL;
}

static struct error *open_by_content(struct target *target) {
    struct stat status;
    if (stat(target->path, &status) == 0 && S_ISDIR(status.st_mode)) {
        return open_snapshot(target, target->path);
    }
    const struct member_choice choice = {target->options.member, has_source};
    TRY(dump_file_open_member(target->path, &choice, &target->opening_notes, &target->file));
    if (choice.name != NULL && target->file->member == NULL) {
        notes_warn(&target->opening_notes, "--member is for tar and zip archives, and is not used");
    }
    if (target->options.companion != NULL) {
        return open_pair(target);
    }
    const struct source *source = find_source(target->file);
    return source != NULL ? source->open(target) : explain_other_file(target->file);
}

struct error *target_check_options(const struct target_options *options) {
    return options->object_model != NULL
               ? object_model_parse(options->object_model, &(struct object_model){0})
               : NULL;
}

struct error *target_open(const char *path, const struct target_options *options,
                          struct target **target) {
    output_file_protect(path);
    *target = allocate(1, sizeof(**target));
    **target = (struct target){.path = path, .options = *options};
    struct error *error = open_by_content(*target);
    if (error != NULL) {
        target_close(*target);
        *target = NULL;
    } else if (options->object_model != NULL &&
               ((*target)->file == NULL || !is_hprof_file((*target)->file))) {
        notes_warn(&(*target)->opening_notes, "--object-model is for HPROF files, and is not used");
    }
    return error;
}

void target_close(struct target *target) {
    if (target == NULL) {
        return;
    }
    lazy_set_free(&target->lazies);
    vm_close(target->vm);
    error_free(target->vm_absence);
    process_close(target->process);
    snapshot_close(target->snapshot);
    dump_file_close(target->file);
    dump_file_close(target->companion);
    notes_free(&target->opening_notes);
    free(target);
}

struct error *target_check_files(const struct target *target) {
    TRY(target->file != NULL ? dump_file_check(target->file) : NULL);
    TRY(target->companion != NULL ? dump_file_check(target->companion) : NULL);
    const struct snapshot *snapshot = target->snapshot;
    for (size_t index = 0; snapshot != NULL && index < snapshot->folder.files.count; index++) {
        TRY(dump_file_check(snapshot->folder.files.items[index]));
    }
    return NULL;
}

bool target_is_dump(const char *path) {
    struct dump_start start;
    const enum start_kind kind = dump_file_peek(path, &start);
    return kind == START_HIDDEN || (kind == START_READ && has_source(&start.file));
}

bool target_is_own_export(const char *path) {
    struct dump_start start;
    return dump_file_peek(path, &start) == START_READ && hprof_read_marks(&start.file).present;
}

/* Looks at the start of a plain file, where dump_file_open would first unpack all of it. */
static bool starts_as(const char *path, bool (*is_of_kind)(const struct dump_file *file)) {
    struct stat status;
    FILE *stream = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;
    if (stream == NULL) {
        return false;
    }
    uint8_t bytes[OPENJ9_MAGIC_BYTES];
    const struct dump_file start = {.bytes = bytes, .size = fread(bytes, 1, sizeof(bytes), stream)};
    fclose(stream);
    return is_of_kind(&start);
}

bool target_paths_pair(const char *first, const char *second) {
    struct target *target = NULL;
    const bool paired =
        starts_as(second, starts_as(first, is_phd_file) ? is_javacore_file : is_phd_file) &&
        (starts_as(first, is_phd_file) || starts_as(first, is_javacore_file)) &&
        succeeded(target_open(first, &(struct target_options){.companion = second}, &target));
    target_close(target);
    return paired;
}

struct error *target_vm(struct target *target, struct vm **vm) {
    *vm = target->vm;
    return target->vm != NULL
               ? NULL
               : error_create(target->vm_absence->kind, "%s", target->vm_absence->message);
}

const struct crash_operations *target_crash_operations(const struct target *target) {
    static const struct crash_operations none = {0};
    const struct crash_operations *crash =
        target->vm != NULL ? target->vm->operations->crash : target->core_crash;
    return crash != NULL ? crash : &none;
}

struct error *target_process(struct target *target, struct process **process) {
    *process = target->process;
    if (target->process != NULL) {
        return NULL;
    }
    return target->vm != NULL
               ? vm_lacks(target->vm,
                          "native memory, nor each thread's registers: that takes a core")
               : error_create(ERROR_UNSUPPORTED, "an Arm trace snapshot has no process: it answers "
                                                 "!etm, !trapframe, !hexdump and !disasm");
}

struct error *target_memory(struct target *target, const struct memory **memory) {
    if (target->snapshot != NULL) {
        *memory = &target->snapshot->memory;
        return NULL;
    }
    struct process *process = NULL;
    TRY(target_process(target, &process));
    *memory = &process->memory;
    return NULL;
}

struct error *target_cpu(struct target *target, const char *name, struct target_cpu *cpu) {
    const struct snapshot_core *core = NULL;
    TRY(snapshot_find_core(target->snapshot, name, &core));
    *cpu = (struct target_cpu){core->name, core->processor, core->registers, core->thumb};
    return NULL;
}
