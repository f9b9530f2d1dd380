/* An OpenJ9 core is too large to be an input. So an input is a list of changes to the words of a
 * real one, which J9_CORE names; they are aimed at what the reader looks at, and undone after the
 * run. */
#include <stdio.h>
#include <sys/mman.h>

#include "ddr/j9core/gc/heap_map.h"
#include "ddr/j9core/system_core.h"
#include "tests/fuzz/exercise.h"

enum {
    CHANGE_BYTES = 14, /* a range, a place in it, and 8 bytes to flip there */
    MOST_CHANGES = 64,
    KINDS = 4,
};

static struct dump_file *core;
static VECTOR(struct address_range) ranges[KINDS]; /* of the file; each kind is chosen as often */

static void add_range(const struct j9 *j9, size_t kind, uint64_t address, uint64_t size) {
    size = memory_extent(j9->memory, address, size);
    const uint64_t start =
        (uintptr_t)memory_view(j9->memory, address, size) - (uintptr_t)core->bytes;
    if (size >= 16 && start < core->size) {
        VECTOR_PUSH(&ranges[kind], (struct address_range){start, start + size - 8});
    }
}

static void add_structures(const struct j9 *j9, struct reader *reader) {
    static const char *const fields[] = {
        "J9JavaVM.mainThread", "J9JavaVM.classMemorySegments", "J9JavaVM.jniGlobalReferences",
        "J9JavaVM.omrVM",      "J9JavaVM.systemClassLoader",   "J9JavaVM.classLoaderBlocks"};
    for (size_t index = 0; index < COUNT_OF(fields); index++) {
        add_range(j9, 0, j9_read(j9, reader, j9->java_vm, fields[index]), 1024);
    }
    add_range(j9, 0, j9->java_vm, j9_size(j9, reader, "J9JavaVM"));
    add_range(j9, 0, j9->extensions, j9_size(j9, reader, "MM_GCExtensions"));
    add_range(j9, 0, j9_read(j9, reader, j9->extensions, "MM_GCExtensions.heapRegionManager"),
              4096);
    add_range(j9, 1, j9_read(j9, reader, j9->ras, "J9RAS.ddrData"), 512 << 10);
}

static void find_ranges(struct j9 *j9) {
    struct reader reader = j9_reader(j9);
    const struct j9_heap_map *map = NULL;
    add_structures(j9, &reader);
    if (!succeeded(reader.error) || !succeeded(j9_heap_map(j9, NULL, &map))) {
        abort();
    }
    for (size_t index = 0; index < map->runs.count; index++) {
        add_range(j9, 2, map->runs.items[index].start, 64 << 10);
    }
    for (size_t index = 0; index < j9->classes->list.count; index++) {
        const struct j9_class *type = j9_class_of(j9->classes->list.items[index]);
        if (string_starts_with(type->java.name, "Main") || index % 64 == 0) {
            add_range(j9, 3, type->java.address, 512);
            add_range(j9, 3, type->rom_class, 4096);
        }
    }
}

static struct error *open_core(struct target *target) {
    target->options.search.sysroot = ".";
    TRY(process_open(target->file, &target->options.search, &target->opening_notes,
                     &target->process));
    target->vm_absence = j9_open(target->process, &target->opening_notes, &target->vm);
    return NULL;
}

static void prepare(void) {
    const char *path = getenv("J9_CORE");
    if (path == NULL || !succeeded(dump_file_map(path, &core)) ||
        mprotect((void *)core->bytes, core->size, PROT_READ | PROT_WRITE) != 0) {
        fputs("J9_CORE has to name an OpenJ9 system core\n", stderr);
        abort();
    }
    struct target *target = fuzz_target(core->bytes, core->size);
    if (!succeeded(open_core(target)) || target->vm == NULL) {
        abort();
    }
    find_ranges(j9_of(target->vm));
    fuzz_run(target, NULL, LINES("!coreinfo"));
}

/* A second call undoes the first. */
static void flip(const uint8_t *bytes, size_t size) {
    for (size_t index = 0; index < smaller(size / CHANGE_BYTES, MOST_CHANGES); index++) {
        const uint8_t *change = bytes + index * CHANGE_BYTES;
        const size_t kind = change[0] % KINDS;
        const struct address_range range =
            ranges[kind].items[load_u16(change + 1) % ranges[kind].count];
        const uint64_t place =
            (uint64_t)(load_u32(change + 2) >> 8) * 4 % (range.end - range.start);
        for (size_t byte = 0; byte < 8; byte++) {
            ((uint8_t *)core->bytes)[range.start + place + byte] ^= change[6 + byte];
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    if (core == NULL) {
        prepare();
    }
    flip(bytes, size);
    struct target *target = fuzz_target(core->bytes, core->size);
    fuzz_run(target, open_core(target),
             LINES("!coreinfo", "!statics Main", "!object Main.LAST", "!bytecodes Main.*",
                   "!J9Class 0x10048", "!histo", "!verify", "!roots --summary", "!stack all"));
    flip(bytes, size);
    return 0;
}
