/* An input is a list of changes to the words of a real core, since random bytes are never an arena.
 * run.sh makes that core, one folder up. A change is six bytes: three choose a word that is not
 * zero in malloc's heaps or the C library's data, one what to do to it, and two with what. */
#include <stdio.h>

#include "core/base/bytes.h"
#include "core/malloc/native_heap.h"
#include "core/native/modules.h"
#include "tests/fuzz/exercise.h"

enum {
    CHANGE_BYTES = 6
};

static struct dump_file *original;
static uint8_t *copy;
static struct address_list offsets;

static void add_words(const struct segment *segment) {
    for (uint64_t offset = 0; offset + sizeof(uint64_t) <= segment->end - segment->start;
         offset += sizeof(uint64_t)) {
        if (load_u64(segment->bytes + offset) != 0) {
            VECTOR_PUSH(&offsets, (uint64_t)(segment->bytes - original->bytes) + offset);
        }
    }
}

static void load_core(void) {
    struct notes notes = {0};
    struct process *process = NULL;
    const struct native_heap *heap = NULL;
    if (!succeeded(dump_file_open("../core", &notes, &original)) ||
        !succeeded(process_open(original, &(struct file_search){0}, &notes, &process)) ||
        !succeeded(process_native_heap(process, &notes, &heap)) || !heap->is_walked) {
        fputs("../core has to be a core of fixtures/arenas\n", stderr);
        abort();
    }
    for (size_t index = 0; index < process->memory.segments.count; index++) {
        const struct segment *segment = &process->memory.segments.items[index];
        const struct module *module = module_at(process, segment->start);
        if (segment->state == SEGMENT_PRESENT && (segment->permissions & SEGMENT_WRITABLE) != 0 &&
            (module != NULL ? module_is_glibc(module)
                            : native_heap_region(heap, segment->start) != NULL)) {
            add_words(segment);
        }
    }
    process_close(process);
    notes_free(&notes);
    copy = memcpy(allocate(original->size, 1), original->bytes, original->size);
}

static uint64_t changed_offset(const uint8_t *change) {
    return offsets.items[(load_u32(change) & 0xffffff) % offsets.count];
}

static uint64_t changed_word(uint64_t word, uint8_t operation, uint16_t operand) {
    switch (operation % 5) {
    case 0:
        return operand;
    case 1:
        return word ^ UINT64_C(1) << operand % 64;
    case 2:
        return word + (uint64_t)((int64_t)(int16_t)operand * 8);
    case 3:
        return ~(uint64_t)operand;
    default:
        return load_u64(copy + offsets.items[operand % offsets.count]);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    if (copy == NULL) {
        load_core();
    }
    const uint8_t *end = bytes + size - size % CHANGE_BYTES;
    for (const uint8_t *change = bytes; change < end; change += CHANGE_BYTES) {
        uint8_t *place = copy + changed_offset(change);
        const uint64_t word = changed_word(load_u64(place), change[3], load_u16(change + 4));
        memcpy(place, &word, sizeof(word));
    }
    struct target *target = fuzz_target(copy, original->size);
    target->vm_absence = error_create(ERROR_NOT_FOUND, "there is no VM");
    fuzz_run(target,
             process_open(target->file, &target->options.search, &target->opening_notes,
                          &target->process),
             LINES("!blocks --summary", "!blocks", "!crash", "!trapframe"));
    for (const uint8_t *change = bytes; change < end; change += CHANGE_BYTES) {
        const uint64_t offset = changed_offset(change);
        memcpy(copy + offset, original->bytes + offset, sizeof(uint64_t));
    }
    return 0;
}
