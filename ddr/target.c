#include "ddr/target.h"

#include "core/base/output_file.h"
#include "ddr/hotspot/hotspot.h"
#include "ddr/hprof/hprof.h"

static struct error *open_core(struct target *target) {
    struct notes *notes = &target->opening_notes;
    TRY(process_open(target->file, &target->options.search, notes, &target->process));
    /* Whatever keeps us from the Java state, the native commands still work. */
    target->vm_absence =
        hotspot_open(target->process, target->options.layout_path, notes, &target->vm);
    return NULL;
}

static struct error *open_by_content(struct target *target) {
    TRY(dump_file_open(target->path, &target->opening_notes, &target->file));
    if (is_elf_file(target->file)) {
        return open_core(target);
    }
    if (is_hprof_file(target->file)) {
        return hprof_open(target->file, target->options.object_model, &target->vm);
    }
    return error_create(ERROR_FORMAT, "%s is not an ELF core or an HPROF heap dump", target->path);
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
    dump_file_close(target->file);
    notes_free(&target->opening_notes);
    free(target);
}

struct error *target_vm(struct target *target, struct vm **vm) {
    *vm = target->vm;
    return target->vm != NULL
               ? NULL
               : error_create(target->vm_absence->kind, "%s", target->vm_absence->message);
}

struct error *target_process(struct target *target, struct process **process) {
    *process = target->process;
    return target->process != NULL
               ? NULL
               : error_create(ERROR_UNSUPPORTED,
                              "this dump has no native state: that takes a core");
}

struct error *target_memory(struct target *target, const struct memory **memory) {
    struct process *process = NULL;
    TRY(target_process(target, &process));
    *memory = &process->memory;
    return NULL;
}
