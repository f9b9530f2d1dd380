#include "core/dump/core_notes.h"

#include "core/base/limits.h"
#include "core/dump/elf_bytes.h"

/* Offsets in the kernel's structures, which are the same on every 64-bit processor. */
enum {
    STATUS_SIGNAL = 12,
    STATUS_TID = 32,
    STATUS_REGISTERS = 112,
    PROCESS_PID = 24,
    PROCESS_ARGUMENTS = 56,
    PROCESS_ARGUMENTS_BYTES = 80,
    FILE_ENTRY_BYTES = 24,
};

static bool read_status(struct process *process, struct cursor *note) {
    const struct processor *processor = process->processor;
    const uint8_t *fixed = cursor_take(note, STATUS_REGISTERS);
    if (fixed == NULL || process->threads.count == LIMIT_THREADS) {
        return false;
    }
    struct native_thread thread = {
        .tid = load_u32(fixed + STATUS_TID),
        .signal = {.number = load_u16(fixed + STATUS_SIGNAL), .code = SIGNAL_CODE_UNKNOWN}};
    for (uint32_t number = 0; number < processor->register_count; number++) {
        struct cursor slot = *note;
        cursor_take(&slot, processor->core_slots[number] * sizeof(uint64_t));
        registers_set(&thread.registers, number, cursor_little(&slot, sizeof(uint64_t)), 0);
        if (slot.overrun) {
            return false;
        }
    }
    /* The fatal signal is repeated in the status of threads that never received it. */
    const bool is_signal = thread.signal.number <= SIGNAL_LAST;
    if (process->threads.count > 0 || !is_signal) {
        thread.signal.number = 0;
    }
    VECTOR_PUSH(&process->threads, thread);
    return is_signal;
}

/* These notes follow the status of the thread that they belong to. */
static bool read_thread_detail(struct process *process, const struct elf_note *note) {
    if (process->threads.count == 0 || note->content.size < SIGNAL_INFO_BYTES) {
        return false;
    }
    struct native_thread *thread = &process->threads.items[process->threads.count - 1];
    if (note->type == NT_FPREGSET) {
        thread->vector_state = note->content.bytes;
        thread->vector_state_size = note->content.size;
    } else if (process->threads.count == 1) {
        const struct signal_info signal = signal_info_decode(note->content.bytes);
        thread->signal = signal.number != 0 ? signal : thread->signal;
    }
    return true;
}

static bool read_process_information(struct process *process, struct cursor *note) {
    const uint8_t *bytes = cursor_take(note, PROCESS_ARGUMENTS + PROCESS_ARGUMENTS_BYTES);
    if (bytes == NULL) {
        return false;
    }
    process->pid = load_u32(bytes + PROCESS_PID);
    process->command_line =
        arena_copy(&process->arena, bytes + PROCESS_ARGUMENTS, PROCESS_ARGUMENTS_BYTES);
    if (strlen(process->command_line) >= PROCESS_ARGUMENTS_BYTES - 1) {
        process->command_line = arena_format(&process->arena, "%s... (a core keeps only its start)",
                                             process->command_line);
    }
    return true;
}

static bool read_auxiliary_vector(struct process *process, struct cursor *note) {
    while (cursor_remaining(note) >= 2 * sizeof(uint64_t)) {
        const uint64_t key = cursor_little(note, sizeof(uint64_t));
        const uint64_t value = cursor_little(note, sizeof(uint64_t));
        if (key == AT_BASE) {
            process->loader_base = value;
        } else if (key == AT_ENTRY) {
            process->entry_point = value;
        } else if (key == AT_EXECFN) {
            process->program_name = value;
        }
    }
    return true;
}

static bool read_files(struct process *process, struct cursor *note) {
    const uint64_t count = cursor_little(note, sizeof(uint64_t));
    const uint64_t page_size = cursor_little(note, sizeof(uint64_t));
    const uint8_t *entry =
        count <= LIMIT_SEGMENTS ? cursor_take(note, count * FILE_ENTRY_BYTES) : NULL;
    if (entry == NULL) {
        return false;
    }
    const size_t size = cursor_remaining(note);
    const char *path = arena_copy(&process->arena, cursor_take(note, size), size);
    const char *end = path + size;
    for (uint64_t index = 0; index < count; index++, entry += FILE_ENTRY_BYTES) {
        const struct file_mapping mapping = {.start = load_u64(entry),
                                             .end = load_u64(entry + sizeof(uint64_t)),
                                             .file_offset =
                                                 load_u64(entry + 2 * sizeof(uint64_t)) * page_size,
                                             .path = path};
        if (path >= end || mapping.start >= mapping.end) {
            return false;
        }
        VECTOR_PUSH(&process->mappings, mapping);
        path += strlen(path) + 1;
    }
    return true;
}

/* The kernel's user_pac_mask: one mask for data addresses, then one for code. */
static bool read_signature_mask(struct process *process, struct cursor *note) {
    cursor_take(note, sizeof(uint64_t));
    process->signature_mask = cursor_little(note, sizeof(uint64_t));
    return !note->overrun;
}

static bool read_note(struct process *process, struct elf_note *note) {
    if (!elf_note_is_from(note, "CORE")) {
        return !elf_note_is_from(note, "LINUX") || note->type != NT_ARM_PAC_MASK ||
               read_signature_mask(process, &note->content);
    }
    switch (note->type) {
    case NT_PRSTATUS:
        return read_status(process, &note->content);
    case NT_SIGINFO:
    case NT_FPREGSET:
        return read_thread_detail(process, note);
    case NT_PRPSINFO:
        return read_process_information(process, &note->content);
    case NT_AUXV:
        return read_auxiliary_vector(process, &note->content);
    case NT_FILE:
        return read_files(process, &note->content);
    default:
        return true;
    }
}

void core_notes_read(struct process *process, struct cursor segment, struct notes *notes) {
    struct elf_note note;
    while (cursor_remaining(&segment) > 0 && elf_take_note(&segment, &note)) {
        if (!read_note(process, &note)) {
            notes_gap(notes, "a note of type 0x%" PRIx32 " in the core is damaged", note.type);
        }
    }
    if (segment.overrun) {
        notes_gap(notes, "the core's notes end early, so threads or mapped files may be missing");
    }
}
