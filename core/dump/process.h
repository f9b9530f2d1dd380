/* A dead process, as an ELF core describes it. Knows no Java. */
#ifndef CORE_DUMP_PROCESS_H
#define CORE_DUMP_PROCESS_H

#include "core/arch/processor.h"
#include "core/base/address_map.h"
#include "core/base/lazy.h"
#include "core/dump/dump_file.h"
#include "core/dump/memory.h"
#include "core/dump/signals.h"

struct native_thread {
    uint32_t tid;
    struct registers registers;
    struct signal_info signal;
    const uint8_t *vector_state; /* its NT_FPREGSET, or null */
    size_t vector_state_size;
};

struct file_mapping {
    uint64_t start;
    uint64_t end;
    uint64_t file_offset;
    const char *path;
};

/* Where to look for the files of the machine that crashed. Each may be null. */
struct file_search {
    const char *sysroot;
    const char *jdk;
    bool debuginfod;
};

struct process {
    const struct dump_file *file;
    const struct processor *processor;
    struct file_search search;
    struct memory memory;
    VECTOR(struct native_thread) threads; /* the one that caused the dump is first */
    struct address_map threads_by_id;
    VECTOR(struct file_mapping) mappings;  /* ascending */
    struct image_set *images;              /* see core/native/modules.h */
    VECTOR(struct dump_file *) data_files; /* see core/dump/data_files.h */
    const char *missing_data_file; /* the path of one that is needed and not here, or null */
    uint64_t loader_base;          /* where the dynamic loader lay, or 0 */
    uint64_t entry_point;          /* of the executable, or 0 */
    uint64_t program_name;         /* the address of the executable's path, or 0 */
    uint64_t signature_mask; /* of a code address, from NT_ARM_PAC_MASK; 0 if the core has none */
    uint32_t pid;
    const char *command_line; /* the kernel keeps only its start */
    uint64_t cut_off_bytes;   /* how much shorter the file is than its headers say */
    struct arena arena;
    struct lazy_set lazies;
};

bool is_elf_file(const struct dump_file *file);

/* Reads headers only. A cut-off core opens, with a warning; reads of what is gone then fail. */
MUST_USE struct error *process_open(const struct dump_file *file, const struct file_search *search,
                                    struct notes *notes, struct process **process);
void process_close(struct process *process);

/* Null if no file was mapped there, or the core does not say. */
const struct file_mapping *process_mapping(const struct process *process, uint64_t address);

/* A return address without the signature that AArch64's pointer authentication may have put in its
 * upper bits. A core that has no mask is taken to have 48-bit addresses, as nearly all have. */
static inline uint64_t process_code_address(const struct process *process, uint64_t word) {
    if (process->processor->architecture != ARCHITECTURE_AARCH64) {
        return word;
    }
    const uint64_t tag = UINT64_MAX << 55;
    return word &
           ~(process->signature_mask != 0 ? process->signature_mask | tag : UINT64_MAX << 48);
}

/* Whether the dump broke into a system call in which the thread was waiting. */
bool native_thread_was_blocked(const struct process *process, const struct native_thread *thread);

/* For a core of one thread that a process forked off to dump itself: takes on the parent's ids. */
void process_set_parent_ids(struct process *process, uint32_t pid, uint32_t tid);

/* Null if the core has no such thread. */
const struct native_thread *process_thread(const struct process *process, uint32_t tid);

#endif
