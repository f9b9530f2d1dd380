#include "core/dump/process.h"

#include <sys/stat.h>

#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/dump/core_notes.h"
#include "core/dump/elf_bytes.h"
#include "core/native/image.h"

bool is_elf_file(const struct dump_file *file) {
    return file->size >= SELFMAG && memcmp(file->bytes, ELFMAG, SELFMAG) == 0;
}

static struct cursor file_from(const struct dump_file *file, uint64_t offset) {
    struct cursor cursor = {.bytes = file->bytes, .size = file->size};
    cursor_take(&cursor, offset);
    return cursor;
}

static struct error *read_header(struct process *process, Elf64_Ehdr *header) {
    const char *path = process->file->path;
    struct cursor cursor = file_from(process->file, 0);
    if (!elf_take(&cursor, ELF_T_EHDR, header, sizeof(*header))) {
        return error_create(ERROR_FORMAT, "%s is cut off within its ELF header", path);
    }
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB) {
        return error_create(ERROR_UNSUPPORTED,
                            "%s is a 32-bit or big-endian ELF file: only cores of x86-64 and "
                            "aarch64 can be read",
                            path);
    }
    if (header->e_type != ET_CORE) {
        return error_create(ERROR_FORMAT, "%s is an ELF program or library, not a core", path);
    }
    if (header->e_machine != EM_X86_64 && header->e_machine != EM_AARCH64) {
        return error_create(ERROR_UNSUPPORTED,
                            "%s is a core of ELF machine %u: only x86-64 and aarch64 can be read",
                            path, header->e_machine);
    }
    if (header->e_phentsize != sizeof(Elf64_Phdr) || header->e_phnum == 0) {
        return error_create(ERROR_FORMAT, "%s has a damaged ELF header", path);
    }
    process->processor =
        processor_for(header->e_machine == EM_X86_64 ? ARCHITECTURE_X86_64 : ARCHITECTURE_AARCH64);
    return NULL;
}

/* From 65,535 segments on, their number stands in a section header at the end of the file. If that
 * was cut off, the table is known to end where the first segment's content begins. */
static uint64_t count_segments(const struct dump_file *file, const Elf64_Ehdr *header) {
    if (header->e_phnum != PN_XNUM) {
        return header->e_phnum;
    }
    Elf64_Shdr section;
    struct cursor cursor = file_from(file, header->e_shoff);
    if (header->e_shoff != 0 && elf_take(&cursor, ELF_T_SHDR, &section, sizeof(section))) {
        return section.sh_info;
    }
    uint64_t content = file->size;
    uint64_t count = 0;
    Elf64_Phdr segment;
    cursor = file_from(file, header->e_phoff);
    while (cursor.position + sizeof(segment) <= content && count <= LIMIT_SEGMENTS &&
           elf_take(&cursor, ELF_T_PHDR, &segment, sizeof(segment))) {
        content = segment.p_filesz > 0 ? smaller(content, segment.p_offset) : content;
        count++;
    }
    return count;
}

static uint64_t bytes_in_file(const struct dump_file *file, const Elf64_Phdr *header) {
    return header->p_offset < file->size ? smaller(header->p_filesz, file->size - header->p_offset)
                                         : 0;
}

/* A load is present, then cut off, then left out; any of the three parts may be empty. */
static void add_load(struct process *process, const Elf64_Phdr *header) {
    const uint64_t present = smaller(bytes_in_file(process->file, header), header->p_memsz);
    const uint64_t ends[] = {present, smaller(header->p_filesz, header->p_memsz), header->p_memsz};
    static const enum segment_state states[] = {SEGMENT_PRESENT, SEGMENT_CUT_OFF,
                                                SEGMENT_NOT_DUMPED};
    struct segment segment = {.end = header->p_vaddr,
                              .permissions = header->p_flags & (PF_R | PF_W | PF_X)};
    for (size_t part = 0; part < COUNT_OF(states); part++) {
        segment.start = segment.end;
        segment.end = header->p_vaddr + ends[part];
        segment.state = states[part];
        segment.bytes = part == 0 && present > 0 ? process->file->bytes + header->p_offset : NULL;
        memory_add(&process->memory, segment);
    }
}

static void add_segment(struct process *process, const Elf64_Phdr *header, struct notes *notes) {
    const struct dump_file *file = process->file;
    if (header->p_type != PT_LOAD && header->p_type != PT_NOTE) {
        return;
    }
    if (header->p_offset > UINT64_MAX - header->p_filesz ||
        header->p_vaddr > UINT64_MAX - header->p_memsz) {
        notes_gap(notes, "a segment of the core has an impossible size, and is ignored");
        return;
    }
    const uint64_t present = bytes_in_file(file, header);
    if (present < header->p_filesz) {
        process->cut_off_bytes =
            larger(process->cut_off_bytes, header->p_offset + header->p_filesz - file->size);
    }
    if (header->p_type == PT_LOAD) {
        add_load(process, header);
    } else if (present > 0) {
        const struct cursor content = {.bytes = file->bytes + header->p_offset, .size = present};
        core_notes_read(process, content, notes);
    }
}

static struct error *read_segments(struct process *process, struct notes *notes) {
    const struct dump_file *file = process->file;
    Elf64_Ehdr header = {0};
    TRY(read_header(process, &header));
    const uint64_t count = count_segments(file, &header);
    if (count > LIMIT_SEGMENTS) {
        return error_create(ERROR_LIMIT, "%s claims more than %" PRIu32 " segments", file->path,
                            LIMIT_SEGMENTS);
    }
    struct cursor table = file_from(file, header.e_phoff);
    for (uint64_t index = 0; index < count; index++) {
        Elf64_Phdr segment;
        if (!elf_take(&table, ELF_T_PHDR, &segment, sizeof(segment))) {
            return error_create(ERROR_FORMAT,
                                "%s is cut off within its table of segments, so nothing of the "
                                "process is left: check ulimit -c and the free disk space",
                                file->path);
        }
        add_segment(process, &segment, notes);
    }
    return NULL;
}

static int compare_mappings(const void *left, const void *right) {
    return compare_unsigned(((const struct file_mapping *)left)->start,
                            ((const struct file_mapping *)right)->start);
}

/* Names the file behind each segment, and adds the mappings for which gcore wrote none. */
static void apply_mappings(struct process *process) {
    VECTOR_SORT(&process->mappings, compare_mappings);
    struct memory *memory = &process->memory;
    const size_t count = memory->segments.count;
    size_t next = 0;
    for (size_t index = 0; index < process->mappings.count; index++) {
        const struct file_mapping *mapping = &process->mappings.items[index];
        struct segment gap = {.start = mapping->start,
                              .path = mapping->path,
                              .state = SEGMENT_NOT_DUMPED,
                              .permissions = SEGMENT_READABLE};
        while (next < count && memory->segments.items[next].end <= mapping->start) {
            next++;
        }
        for (; next < count && memory->segments.items[next].start < mapping->end; next++) {
            memory->segments.items[next].path = mapping->path;
            gap.end = memory->segments.items[next].start;
            memory_add(memory, gap);
            gap.start = memory->segments.items[next].end;
        }
        gap.end = mapping->end;
        memory_add(memory, gap);
    }
    memory_seal(memory);
}

/* Backwards, so that the first thread with an id is the one that is found. */
static void index_threads(struct process *process) {
    for (size_t index = process->threads.count; index > 0; index--) {
        const struct native_thread *thread = &process->threads.items[index - 1];
        address_map_put(&process->threads_by_id, thread->tid, thread);
    }
}

static void warn_of_cut(const struct process *process, struct notes *notes) {
    struct text text = {0};
    text_append_size(&text, process->cut_off_bytes);
    text_append(&text, " of its ");
    text_append_size(&text, process->cut_off_bytes + process->file->size);
    notes_warn(notes, "the core is cut off: the last %s are gone (!coreinfo says what they held)",
               text_string(&text));
    text_free(&text);
}

static struct error *check_folder(const char *option, const char *path) {
    struct stat status;
    if (path != NULL && (stat(path, &status) != 0 || !S_ISDIR(status.st_mode))) {
        return error_create(ERROR_NOT_FOUND, "%s names %s, which is not a folder", option, path);
    }
    return NULL;
}

static struct error *check_search(const struct file_search *search) {
    TRY(check_folder("--sysroot", search->sysroot));
    TRY(check_folder("--jdk", search->jdk));
    return search->debuginfod ? debuginfod_check() : NULL;
}

struct error *process_open(const struct dump_file *file, const struct file_search *search,
                           struct notes *notes, struct process **process) {
    elf_version(EV_CURRENT);
    *process = NULL;
    TRY(check_search(search));
    *process = allocate(1, sizeof(**process));
    **process = (struct process){.file = file, .search = *search, .command_line = ""};
    struct error *error = read_segments(*process, notes);
    if (error != NULL) {
        process_close(*process);
        *process = NULL;
        return error;
    }
    memory_seal(&(*process)->memory);
    apply_mappings(*process);
    index_threads(*process);
    if ((*process)->cut_off_bytes > 0) {
        warn_of_cut(*process, notes);
    }
    images_open(*process, notes);
    return NULL;
}

void process_close(struct process *process) {
    if (process == NULL) {
        return;
    }
    lazy_set_free(&process->lazies);
    images_close(process->images);
    for (size_t index = 0; index < process->data_files.count; index++) {
        dump_file_close(process->data_files.items[index]);
    }
    VECTOR_FREE(&process->data_files);
    memory_free(&process->memory);
    VECTOR_FREE(&process->threads);
    address_map_free(&process->threads_by_id);
    VECTOR_FREE(&process->mappings);
    arena_free(&process->arena);
    free(process);
}

void process_set_parent_ids(struct process *process, uint32_t pid, uint32_t tid) {
    process->pid = pid;
    process->threads.items[0].tid = tid;
    address_map_free(&process->threads_by_id);
    address_map_put(&process->threads_by_id, tid, &process->threads.items[0]);
}

const struct native_thread *process_thread(const struct process *process, uint32_t tid) {
    return address_map_get(&process->threads_by_id, tid);
}

static int compare_with_mapping(const void *key, const void *item) {
    const uint64_t address = *(const uint64_t *)key;
    const struct file_mapping *mapping = item;
    return address < mapping->start ? -1 : address >= mapping->end;
}

const struct file_mapping *process_mapping(const struct process *process, uint64_t address) {
    return process->mappings.count == 0
               ? NULL
               : bsearch(&address, process->mappings.items, process->mappings.count,
                         sizeof(*process->mappings.items), compare_with_mapping);
}

/* The call's result, in the first register, is then EINTR or one of the kernel's ERESTART codes.
 * For the latter, AArch64's kernel has already put the pc back on the `svc #0`. */
bool native_thread_was_blocked(const struct process *process, const struct native_thread *thread) {
    const uint64_t interrupted = 4;
    const uint64_t first_restart = 512;
    const uint64_t last_restart = 516;
    const uint64_t supervisor_call = 0xd4000001;
    const uint64_t code = -thread->registers.values[0];
    const uint64_t pc = thread->registers.values[process->processor->pc];
    uint64_t instruction = 0;
    return code == interrupted || (first_restart <= code && code <= last_restart) ||
           (process->processor->architecture == ARCHITECTURE_AARCH64 &&
            memory_peek(&process->memory, pc, sizeof(uint32_t), &instruction) &&
            instruction == supervisor_call);
}
