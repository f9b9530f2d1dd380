/* The performance counters that jstat and `jcmd PerfCounter.print` read: the hsperfdata area, as
 * perfMemory.hpp defines it. */
#include "ddr/hotspot/flags.h"
#include "ddr/hotspot/history/history.h"

#define PROLOGUE_MAGIC UINT32_C(0xc0c0feca)

enum {
    PAGE_BYTES = 4096,
    LARGEST_SEGMENT_SEARCHED = 16 << 20,
    LARGEST_AREA = 2 << 20, /* the bound of -XX:PerfDataMemorySize */
};

struct counter_layout {
    struct vm_field prologue, first_entry, entry_count, overflow;
    struct vm_field length, name, vector_length, type, units, data;
};

#define FIELD(member, names) REQUIRED_FIELD(struct counter_layout, member, names)

static const struct layout_row rows[] = {
    FIELD(prologue, "PerfMemory::_prologue"),
    FIELD(first_entry, "PerfDataPrologue::entry_offset"),
    FIELD(entry_count, "PerfDataPrologue::num_entries"),
    FIELD(overflow, "PerfDataPrologue::overflow"),
    FIELD(length, "PerfDataEntry::entry_length"),
    FIELD(name, "PerfDataEntry::name_offset"),
    FIELD(vector_length, "PerfDataEntry::vector_length"),
    FIELD(type, "PerfDataEntry::data_type"),
    FIELD(units, "PerfDataEntry::data_units"),
    FIELD(data, "PerfDataEntry::data_offset"),
};

struct counters {
    VECTOR(struct vm_counter) all;
    struct arena arena;
};

static bool is_prologue(const struct memory *memory, uint64_t address) {
    uint64_t magic = 0;
    return memory_peek(memory, address, sizeof(uint32_t), &magic) && magic == PROLOGUE_MAGIC;
}

/* JDK 8 forgets the area when it crashes, and leaves it mapped. Another VM's is mapped read-only.
 */
static uint64_t search_for_prologue(const struct memory *memory) {
    for (size_t index = memory->segments.count; index-- > 0;) {
        const struct segment *segment = &memory->segments.items[index];
        if (segment->state != SEGMENT_PRESENT || (segment->permissions & SEGMENT_WRITABLE) == 0 ||
            segment->end - segment->start > LARGEST_SEGMENT_SEARCHED) {
            continue;
        }
        for (uint64_t offset = 0; offset < segment->end - segment->start; offset += PAGE_BYTES) {
            if (is_prologue(memory, segment->start + offset)) {
                return segment->start + offset;
            }
        }
    }
    return 0;
}

static struct error *find_prologue(struct hotspot *hotspot, const struct counter_layout *layout,
                                   uint64_t *prologue) {
    if (hotspot_flag(hotspot, "UsePerfData", 1) == 0) {
        return error_create(ERROR_UNSUPPORTED,
                            "this VM kept no counters: it ran with -XX:-UsePerfData");
    }
    struct reader reader = hotspot_reader(hotspot);
    *prologue = reader_field(&reader, 0, layout->prologue);
    TRY(reader.error);
    *prologue = *prologue != 0 ? *prologue : search_for_prologue(hotspot->memory);
    if (is_prologue(hotspot->memory, *prologue)) {
        return NULL;
    }
    const struct segment *segment = memory_segment(hotspot->memory, *prologue);
    if (segment != NULL && segment->state != SEGMENT_PRESENT && segment->state != SEGMENT_CUT_OFF) {
        return error_at(ERROR_NOT_DUMPED, *prologue,
                        "the counters lie in the shared file hsperfdata, which was left out of "
                        "this core; with -XX:+PerfDisableSharedMem they are in every core");
    }
    return error_at(ERROR_DAMAGED, *prologue, "the VM's counters are cut off or damaged");
}

static struct vm_counter read_counter(const struct counter_layout *layout, struct reader *reader,
                                      uint64_t entry, struct arena *arena) {
    static const char *const units[] = {NULL, NULL, "bytes", "ticks", "events", NULL, "hertz"};
    const uint64_t unit = reader_field(reader, entry, layout->units);
    const uint64_t data = entry + reader_field(reader, entry, layout->data);
    const uint64_t length = reader_field(reader, entry, layout->vector_length);
    const uint64_t type = reader_field(reader, entry, layout->type);
    struct vm_counter counter = {
        .name = reader_string(reader, entry + reader_field(reader, entry, layout->name)),
        .units = unit < COUNT_OF(units) ? units[unit] : NULL};
    if (type == 'J' && length == 0) {
        counter.number = (int64_t)reader_word(reader, data);
    } else if (type == 'B') {
        const char *text = reader_string(reader, data);
        counter.text = arena_copy(arena, text, smaller(strlen(text), length));
    } else {
        reader_fail(reader, error_at(ERROR_DAMAGED, entry, "one is of no known type"));
    }
    return counter;
}

/* jcmd shows the area's own header as counters too. */
static void add_header(struct hotspot *hotspot, struct reader *reader, uint64_t prologue,
                       struct counters *counters) {
    static const struct {
        const char *name;
        const char *field;
        const char *units;
    } header[] = {
        {"sun.perfdata.majorVersion", "PerfDataPrologue::major_version", NULL},
        {"sun.perfdata.minorVersion", "PerfDataPrologue::minor_version", NULL},
        {"sun.perfdata.overflow", "PerfDataPrologue::overflow", "bytes"},
        {"sun.perfdata.timestamp", "PerfDataPrologue::mod_time_stamp", "ticks"},
        {"sun.perfdata.used", "PerfDataPrologue::used", "bytes"},
    };
    for (size_t index = 0; index < COUNT_OF(header); index++) {
        const int64_t number =
            (int64_t)reader_named(reader, &hotspot->layout, prologue, header[index].field);
        if (reader->error == NULL) {
            VECTOR_PUSH(&counters->all, (struct vm_counter){.name = header[index].name,
                                                            .number = number,
                                                            .units = header[index].units});
        }
    }
    const uint64_t size =
        align_up((uint64_t)hotspot_flag(hotspot, "PerfDataMemorySize", 0), PAGE_BYTES);
    VECTOR_PUSH(&counters->all, (struct vm_counter){.name = "sun.perfdata.size",
                                                    .number = (int64_t)size,
                                                    .units = "bytes"});
}

static int compare_counters(const void *left, const void *right) {
    return strcmp(((const struct vm_counter *)left)->name,
                  ((const struct vm_counter *)right)->name);
}

static struct error *build_counters(void *owner, void *product, struct notes *notes) {
    struct hotspot *hotspot = owner;
    struct counters *counters = product;
    struct counter_layout layout;
    uint64_t prologue = 0;
    TRY(LAYOUT_BIND(&hotspot->layout, rows, &layout));
    TRY(find_prologue(hotspot, &layout, &prologue));
    struct reader reader = hotspot_reader(hotspot);
    const uint64_t count = reader_field(&reader, prologue, layout.entry_count);
    uint64_t entry = prologue + reader_field(&reader, prologue, layout.first_entry);
    if (reader_field(&reader, prologue, layout.overflow) != 0) {
        notes_warn(notes,
                   "some counters did not fit into -XX:PerfDataMemorySize, and are left out");
    }
    for (uint64_t index = 0; index < count && reader.error == NULL; index++) {
        const uint64_t length = reader_field(&reader, entry, layout.length);
        if (length <= layout.data.offset || length > LARGEST_AREA ||
            entry - prologue > LARGEST_AREA) {
            reader_fail(&reader, error_at(ERROR_DAMAGED, entry, "one has an impossible length"));
        }
        const struct vm_counter counter = read_counter(&layout, &reader, entry, &counters->arena);
        if (reader.error == NULL) {
            VECTOR_PUSH(&counters->all, counter);
        }
        entry += length;
    }
    add_header(hotspot, &reader, prologue, counters);
    VECTOR_SORT(&counters->all, compare_counters);
    return notes_absorb(notes, reader.error, "the counters stop early");
}

static void release_counters(void *product) {
    struct counters *counters = product;
    VECTOR_FREE(&counters->all);
    arena_free(&counters->arena);
}

static const struct lazy_recipe recipe = {sizeof(struct counters), build_counters,
                                          release_counters};

struct error *hotspot_each_counter(struct vm *vm, counter_visitor *visit, void *context,
                                   struct notes *notes) {
    const struct counters *counters = NULL;
    TRY(lazy_get(&vm->lazies, &recipe, vm, notes, &counters));
    for (size_t index = 0; index < counters->all.count; index++) {
        TRY(visit(context, &counters->all.items[index]));
    }
    return NULL;
}

int64_t hotspot_counter(struct vm *vm, const char *name) {
    const struct counters *counters = NULL;
    if (!succeeded(lazy_get(&vm->lazies, &recipe, vm, NULL, &counters))) {
        return 0;
    }
    for (size_t index = 0; index < counters->all.count; index++) {
        if (strcmp(counters->all.items[index].name, name) == 0) {
            return counters->all.items[index].number;
        }
    }
    return 0;
}
