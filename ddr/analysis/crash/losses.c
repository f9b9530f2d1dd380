#include "ddr/analysis/crash/losses.h"

#include "core/base/text.h"
#include "core/native/modules.h"
#include "ddr/model/addresses.h"
#include "ddr/model/crash.h"

#define NAMES_SHOWN 4

struct survey {
    struct process *process;
    struct vm *vm;          /* or null */
    const char *vm_library; /* or null */
    loss_visitor *visit;
    void *context;
    struct text loss;
    uint64_t explained; /* how many of the cut-off bytes have been accounted for */
};

static struct error *report(struct survey *survey, const char *consequence) {
    struct error *error = survey->visit(survey->context, text_string(&survey->loss), consequence);
    text_clear(&survey->loss);
    return error;
}

/* Reserved memory that nobody could read is no loss. */
static uint64_t bytes_in_state(const struct memory *memory, uint64_t start, uint64_t end,
                               enum segment_state state) {
    uint64_t bytes = 0;
    for (size_t index = memory_first_after(memory, start);
         index < memory->segments.count && memory->segments.items[index].start < end; index++) {
        const struct segment *segment = &memory->segments.items[index];
        if (segment->state == state && segment->permissions != 0) {
            bytes += smaller(segment->end, end) - larger(segment->start, start);
        }
    }
    return bytes;
}

static uint64_t cut_off_between(const struct survey *survey, uint64_t start, uint64_t end) {
    return bytes_in_state(&survey->process->memory, start, end, SEGMENT_CUT_OFF);
}

static struct error *report_cut(struct survey *survey, uint64_t bytes, const char *what,
                                const char *consequence) {
    if (bytes == 0) {
        return NULL;
    }
    survey->explained += bytes;
    text_append_size(&survey->loss, bytes);
    text_format(&survey->loss, " of %s, cut off", what);
    return report(survey, consequence);
}

static struct error *survey_notes(struct survey *survey) {
    const struct process *process = survey->process;
    if (process->cut_off_bytes > 0) {
        text_append(&survey->loss, "the last ");
        text_append_size(&survey->loss, process->cut_off_bytes);
        text_append(&survey->loss, " of ");
        text_append_size(&survey->loss, process->cut_off_bytes + process->file->size);
        TRY(report(survey,
                   "ulimit -c, systemd-coredump's size limits or a full disk cut the core off"));
    }
    if (process->threads.count == 0) {
        text_append(&survey->loss, "the threads' registers and the signal");
        TRY(report(survey,
                   "!crash and !trapframe fail, and !stack and !roots lack running frames"));
    }
    if (process->mappings.count == 0) {
        text_append(&survey->loss, "the list of mapped files");
        TRY(report(survey, "libraries are found without it, but !maps names no other file"));
    }
    return NULL;
}

static struct error *survey_stacks(struct survey *survey) {
    const struct process *process = survey->process;
    size_t count = 0;
    bool first_too = false;
    for (size_t index = 0; index < process->threads.count; index++) {
        const uint64_t sp = process->threads.items[index].registers.values[process->processor->sp];
        const struct segment *segment = memory_segment(&process->memory, sp);
        if (segment != NULL && segment->state == SEGMENT_CUT_OFF) {
            survey->explained += segment->end - segment->start;
            first_too = first_too || index == 0;
            count++;
        }
    }
    if (count == 0) {
        return NULL;
    }
    text_format(&survey->loss, "the stacks of %zu of %zu threads%s, cut off", count,
                process->threads.count, first_too ? ", the dying one among them" : "");
    return report(survey, first_too ? "!crash and !trapframe cannot see the fault; !stack, !locals "
                                      "and !roots lack those threads"
                                    : "!stack, !locals and !roots lack those threads");
}

static uint64_t cut_off_of(const struct survey *survey, const struct region_list *regions,
                           enum region_owner owner) {
    uint64_t bytes = 0;
    for (size_t index = 0; index < regions->count; index++) {
        const struct vm_region *region = &regions->items[index];
        if (region->owner == owner) {
            bytes += cut_off_between(survey, region->range.start, region->range.end);
        }
    }
    return bytes;
}

static struct error *survey_vm(struct survey *survey) {
    struct region_list regions = {0};
    survey->vm->operations->addresses->regions(survey->vm, &regions);
    const uint64_t heap = cut_off_of(survey, &regions, REGION_JAVA_HEAP);
    const uint64_t code = cut_off_of(survey, &regions, REGION_CODE_CACHE);
    VECTOR_FREE(&regions);
    TRY(report_cut(survey, heap, "the Java heap",
                   "!histo, !objects and all that traces the heap are partial"));
    return report_cut(survey, code, "the code cache",
                      "!stack, !locals and !disasm stop at Java frames");
}

static struct error *survey_cut(struct survey *survey) {
    const struct module *jvm =
        survey->vm_library != NULL ? module_named(survey->process, survey->vm_library) : NULL;
    if (jvm != NULL) {
        TRY(report_cut(survey, cut_off_between(survey, jvm->start, jvm->end), survey->vm_library,
                       survey->vm != NULL
                           ? "whatever needs the VM's own variables fails or is partial"
                           : "every Java command fails; with --layout FILE, saved from a whole "
                             "core of this build, !histo and !objects work"));
    }
    TRY(survey_stacks(survey));
    if (survey->vm != NULL && survey->vm->operations->addresses != NULL) {
        TRY(survey_vm(survey));
    }
    uint64_t libraries = 0;
    for (size_t index = 0; index < module_count(survey->process); index++) {
        const struct module *module = module_numbered(survey->process, index);
        libraries += module != jvm ? cut_off_between(survey, module->start, module->end) : 0;
    }
    TRY(report_cut(survey, libraries, "other libraries", "!stack may stop at their frames"));
    const uint64_t all = cut_off_between(survey, 0, UINT64_MAX);
    return report_cut(survey, all - smaller(all, survey->explained), "other memory",
                      "threads, class names and methods lie in such memory, and may be missing");
}

/* `for_code` picks the modules whose code the core lacks too. */
static struct error *survey_files(struct survey *survey, enum file_state state, bool for_code,
                                  const char *consequence) {
    static const char *const phrases[] = {
        [FILE_UNCHECKED] = "proof that this machine has the same build of",
        [FILE_OTHER_BUILD] = "the right build (this machine has another) of",
        [FILE_ABSENT] = "the file of",
    };
    size_t count = 0;
    for (size_t index = 0; index < module_count(survey->process); index++) {
        const struct module *module = module_numbered(survey->process, index);
        const char *found = NULL;
        const bool lacks_code = bytes_in_state(&survey->process->memory, module->start, module->end,
                                               SEGMENT_FILE_MISSING) > 0;
        if (lacks_code == for_code && !string_starts_with(module->name, "linux-vdso") &&
            module_file_state(module, &found) == state && count++ < NAMES_SHOWN) {
            text_format(&survey->loss, "%s %s", count == 1 ? phrases[state] : ",", module->name);
        }
    }
    if (count > NAMES_SHOWN) {
        text_format(&survey->loss, " and %zu more", count - NAMES_SHOWN);
    }
    return count > 0 ? report(survey, consequence) : NULL;
}

static struct error *survey_all(struct survey *survey) {
    static const char *const no_code =
        "the core lacks that code too, so !stack and !disasm stop there, and without libjvm.so's "
        "every Java command fails: give --sysroot or --jdk";
    static const char *const no_names =
        "!stack and !disasm name only exported functions there: give --sysroot or --jdk";
    TRY(survey_notes(survey));
    TRY(survey_cut(survey));
    const char *archive = survey->process->missing_data_file;
    if (archive != NULL) {
        text_format(&survey->loss, "part of the class archive %s", archive);
        TRY(report(survey, "every Java command fails: give --sysroot or --jdk"));
    }
    TRY(survey_files(survey, FILE_ABSENT, true, no_code));
    TRY(survey_files(survey, FILE_OTHER_BUILD, true, no_code));
    TRY(survey_files(survey, FILE_ABSENT, false, no_names));
    TRY(survey_files(survey, FILE_OTHER_BUILD, false, no_names));
    return survey_files(survey, FILE_UNCHECKED, false,
                        "if it has another, !stack and !disasm are wrong there");
}

struct error *target_each_loss(struct target *target, loss_visitor *visit, void *context) {
    if (target->process == NULL) {
        return NULL;
    }
    struct survey survey = {.process = target->process,
                            .vm = target->vm,
                            .vm_library = target_crash_operations(target)->library,
                            .visit = visit,
                            .context = context};
    struct error *error = survey_all(&survey);
    text_free(&survey.loss);
    return error;
}
