#include "ddr/hotspot/fatal_error.h"

#include "core/base/limits.h"
#include "core/base/text.h"
#include "ddr/hotspot/frames/code.h"
#include "ddr/hotspot/gc/collector.h"

#define JAVA_MEMORY_PREFIX "OutOfMemory encountered: "
#define JNI_PREFIX "FATAL ERROR in native method: "
#define DETAIL_BYTES 1024
#define DETAIL_ALIGNMENT 32

/* VMError's id is a signal's number or one of these. */
#define ID_INTERNAL UINT32_C(0xe0000000)
#define ID_MALLOC UINT32_C(0xe0000001)
#define ID_MPROTECT UINT32_C(0xe0000003)
#define ID_JAVA_HEAP UINT32_C(0xe0000004)
#define ID_COMPILER_ARENA UINT32_C(0xe0000005)

static uint64_t reporting_thread(struct vm *vm) {
    const struct hotspot *hotspot = hotspot_of(vm);
    struct reader reader = hotspot_reader(hotspot);
    const uint64_t thread = reader_named(&reader, &hotspot->layout, 0, "VMError::_thread");
    return succeeded(reader.error) ? thread : 0;
}

struct error_record {
    uint32_t id;
    const char *message;
    const char *detail;
};

static const char *string_or_empty(const struct memory *memory, uint64_t address) {
    const char *string = "";
    return succeeded(memory_string(memory, address, &string)) ? string : "";
}

/* Where the record's parts lie, which no table exports. */
struct record_places {
    uint64_t id;
    uint64_t message;
    uint64_t detail;
};

/* JDK 8 has them in an object, which begins with the id, the message and the detail. */
static bool find_by_symbols(struct reader *reader, const struct module *jvm,
                            struct record_places *places) {
    uint64_t first = 0;
    if (module_private_symbol(jvm, "_ZN7VMError11first_errorE", &first)) {
        places->id = reader_word(reader, first);
        places->message = places->id + sizeof(uint64_t);
        places->detail = reader_word(reader, places->message + sizeof(uint64_t));
        return true;
    }
    return module_private_symbol(jvm, "_ZN7VMError3_idE", &places->id) &&
           module_private_symbol(jvm, "_ZN7VMError8_messageE", &places->message) &&
           module_private_symbol(jvm, "_ZN7VMError11_detail_msgE", &places->detail);
}

/* Without the file: GCC on x86-64 puts them after the one variable that is exported. An id of the
 * few possible ones, in just that place, is the proof. */
static bool find_by_neighbour(const struct hotspot *hotspot, struct record_places *places) {
    const struct layout_field *thread =
        hotspot != NULL ? layout_field(&hotspot->layout, "VMError::_thread") : NULL;
    uint64_t id = 0;
    if (thread == NULL) {
        return false;
    }
    places->detail = align_up(thread->offset + sizeof(uint64_t), DETAIL_ALIGNMENT);
    places->message = places->detail + DETAIL_BYTES;
    places->id = places->message + sizeof(uint64_t);
    return memory_peek(hotspot->memory, places->id, sizeof(uint32_t), &id) && id >= ID_INTERNAL &&
           id <= ID_COMPILER_ARENA;
}

static bool read_record(const struct hotspot *hotspot, const struct memory *memory,
                        const struct module *jvm, struct error_record *record) {
    struct reader reader = {.memory = memory};
    struct record_places places = {0};
    if (!find_by_symbols(&reader, jvm, &places) && !find_by_neighbour(hotspot, &places)) {
        return false;
    }
    record->id = (uint32_t)reader_unsigned(&reader, places.id, sizeof(uint32_t));
    record->message = string_or_empty(memory, reader_word(&reader, places.message));
    record->detail = string_or_empty(memory, places.detail);
    return succeeded(reader.error);
}

static const char *search_for_text(const struct memory *memory, uint64_t start, uint64_t size,
                                   const char *prefix) {
    const uint64_t extent = memory_extent(memory, start, size);
    const uint8_t *bytes = memory_view(memory, start, extent);
    const uint8_t *found = memmem(bytes, extent, prefix, strlen(prefix));
    return found != NULL ? string_or_empty(memory, start + (uint64_t)(found - bytes)) : NULL;
}

/* Failing both, the text is still there: in libjvm's data, or in JDK 8 on the thread's stack. */
static const char *search_for_detail(const struct process *process, const struct module *jvm,
                                     const struct native_thread *thread) {
    const struct memory *memory = &process->memory;
    const char *detail = NULL;
    for (size_t index = memory_first_after(memory, jvm->start);
         detail == NULL && index < memory->segments.count &&
         memory->segments.items[index].start < jvm->end;
         index++) {
        const struct segment *segment = &memory->segments.items[index];
        if ((segment->permissions & SEGMENT_WRITABLE) != 0) {
            detail = search_for_text(memory, segment->start,
                                     smaller(segment->end, jvm->end) - segment->start,
                                     JAVA_MEMORY_PREFIX);
        }
    }
    return detail != NULL
               ? detail
               : search_for_text(memory, thread->registers.values[process->processor->sp],
                                 LIMIT_REPORTER_STACK_BYTES, JAVA_MEMORY_PREFIX);
}

static const char *first_line(struct arena *arena, const char *string) {
    return arena_copy(arena, string, smaller(strcspn(string, "\n"), LIMIT_REASON_BYTES));
}

/* The VM keeps no record of this error: it prints a line and aborts. The buffer in which it made
 * the line lies just below the frames of the abort. Without its newline, it has been overwritten.
 */
static struct fatal_error search_for_jni_error(const struct process *process,
                                               const struct native_thread *thread,
                                               struct arena *arena) {
    const struct memory *memory = &process->memory;
    const uint64_t sp = thread->registers.values[process->processor->sp];
    const struct segment *stack = memory_segment(memory, sp);
    if (stack == NULL) {
        return (struct fatal_error){0};
    }
    const uint64_t start = sp - smaller(sp - stack->start, LIMIT_REPORTER_STACK_BYTES);
    const char *line = search_for_text(memory, start, sp - start, JNI_PREFIX);
    return line != NULL && strchr(line, '\n') != NULL
               ? (struct fatal_error){FATAL_JNI, first_line(arena, line + strlen(JNI_PREFIX))}
               : (struct fatal_error){0};
}

static struct fatal_error read_fatal_error(struct vm *vm, struct process *process,
                                           const struct native_thread *thread,
                                           struct arena *arena) {
    const struct module *jvm = module_named(process, "libjvm.so");
    struct error_record record = {0};
    if (jvm == NULL) {
        return (struct fatal_error){0};
    }
    if (!read_record(hotspot_of(vm), &process->memory, jvm, &record)) {
        record.detail = search_for_detail(process, jvm, thread);
        record.id = record.detail != NULL ? ID_JAVA_HEAP : 0;
    }
    if (record.id < ID_INTERNAL || record.id > ID_COMPILER_ARENA) {
        return record.id == 0 ? search_for_jni_error(process, thread, arena)
                              : (struct fatal_error){0};
    }
    const char *detail = first_line(arena, record.detail);
    if (string_starts_with(detail, JAVA_MEMORY_PREFIX)) {
        return (struct fatal_error){FATAL_JAVA_MEMORY, detail + strlen(JAVA_MEMORY_PREFIX)};
    }
    const char *message = first_line(arena, record.message != NULL ? record.message : "");
    const char *reason = arena_format(arena, "%s%s%s", message,
                                      *message != '\0' && *detail != '\0' ? ": " : "", detail);
    return (struct fatal_error){
        record.id >= ID_MALLOC && record.id <= ID_MPROTECT ? FATAL_NATIVE_MEMORY : FATAL_INTERNAL,
        *reason != '\0' ? reason : NULL};
}

/* A compiled method lists its implicit checks: a count, then for each the offsets in its code of
 * the access and of the place where it goes on. */
static bool lists_null_check(struct hotspot *hotspot, const struct code_blob *blob, uint64_t pc) {
    const struct layout *layout = &hotspot->layout;
    const size_t width = sizeof(uint32_t);
    struct reader reader = hotspot_reader(hotspot);
    uint64_t table = layout_field(layout, "nmethod::_immutable_data") != NULL
                         ? reader_named(&reader, layout, blob->address, "nmethod::_immutable_data")
                         : blob->address;
    table += reader_named(&reader, layout, blob->address, "nmethod::_nul_chk_table_offset");
    const uint64_t code_bytes = blob->code.end - blob->code.start;
    const uint64_t count = reader_unsigned(&reader, table, width);
    bool listed = false;
    /* An empty table has no count either, so what was read may be something else's bytes. */
    bool plausible = count < code_bytes;
    for (uint64_t index = 0; plausible && index < count && reader.error == NULL; index++) {
        const uint64_t access = reader_unsigned(&reader, table + (2 * index + 1) * width, width);
        const uint64_t onward = reader_unsigned(&reader, table + (2 * index + 2) * width, width);
        plausible = access < code_bytes && onward < code_bytes;
        listed = listed || access == pc - blob->code.start;
    }
    return succeeded(reader.error) && plausible && listed;
}

/* Whether the VM would turn a fault near address 0 at `pc` into a NullPointerException. */
static bool is_null_check(struct hotspot *hotspot, uint64_t pc) {
    const struct code_blob *blob = hotspot_blob_at(hotspot, pc);
    if (blob == NULL) {
        return false;
    }
    if (blob->kind == BLOB_COMPILED) {
        return lists_null_check(hotspot, blob, pc);
    }
    return blob->kind == BLOB_INTERPRETER || strcmp(blob->name, "vtable chunks") == 0;
}

/* A poll reads the start of a page that the VM has protected, and drops what it read. */
static bool is_poll(const char *instruction) {
    return string_starts_with(instruction, "ldr wzr, [") ||
           (string_starts_with(instruction, "test dword ptr [") &&
            strstr(instruction, "], eax") != NULL);
}

static enum provoked_fault provoked_fault(struct vm *vm, uint64_t pc, const char *instruction,
                                          uint64_t address) {
    /* The VM trusts only a fault within the first page to be a null check. */
    const uint64_t page_bytes = 4096;
    struct hotspot *hotspot = hotspot_of(vm);
    /* A compressed null expands to the heap's base, where the VM keeps a page unmapped too. */
    if (address < page_bytes || address - hotspot->format.reference_base < page_bytes) {
        return is_null_check(hotspot, pc) ? PROVOKED_NULL_CHECK : PROVOKED_NOT;
    }
    return is_poll(instruction) && address % page_bytes <= sizeof(uint64_t)
               ? PROVOKED_SAFEPOINT_POLL
               : PROVOKED_NOT;
}

static bool is_collecting(struct vm *vm) {
    struct collected_heap heap;
    return succeeded(hotspot_collected_heap(hotspot_of(vm), &heap)) && heap.in_pause;
}

const struct crash_operations hotspot_crash_operations = {
    .reporting_thread = reporting_thread,
    .is_collecting = is_collecting,
    .provoked_fault = provoked_fault,
    .library = "libjvm.so",
    .reporter_symbol = "VMError::report_and_die",
    .fatal_error = read_fatal_error,
};
