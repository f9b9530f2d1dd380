/* Native Memory Tracking (NMT). The counters are those of nmt/mallocTracker.hpp,
 * virtualMemoryTracker.hpp and mallocSiteTable.hpp, and are added up as memReporter.cpp does.
 *
 * None is exported, so they are found through libjvm's symbol table. The sizes of the symbols tell
 * how many categories there are, and which of the counters' forms this VM has. */
#include "core/dump/residency.h"
#include "core/native/symbol_lookup.h"
#include "ddr/hotspot/native/native.h"
#include "ddr/model/threads.h"

enum {
    LOWEST_LEVEL = 2, /* "summary" and "detail" are among these, however a release numbers them */
    HIGHEST_LEVEL = 4,
    MOST_CATEGORIES = 256,
    HEADER_BYTES = 16, /* before each tracked block */
    FOOTER_BYTES = 2,
    FIRST_RELEASE_TO_COUNT_FOOTERS = 24,
    LAST_RELEASE_TO_COUNT_GUARDS = 25,
    ALLOCATED_BUCKETS = 4099, /* where the table of sites is not itself a static array */
    MOST_MEMORY_FILES = 16,
};

struct tracking {
    struct hotspot *hotspot;
    const struct module *jvm;
    struct reader reader;
    uint64_t category_count;
    uint64_t names;
    uint64_t name_stride;
    /* For each category two counters, of blocks and of arenas, and then one more for them all. A
     * counter is a count and a size, and in newer VMs their peaks. */
    uint64_t malloc_counters;
    uint64_t counter_bytes;
    /* For each category: reserved, committed and in newer VMs the peak. */
    uint64_t mapping_counters;
    uint64_t mapping_stride;
};

static uint64_t bytes_of(struct address_range range) {
    return range.end - range.start;
}

static struct error *explain_missing_symbols(const struct module *jvm) {
    const char *path = NULL;
    const enum file_state state = jvm != NULL ? module_file_state(jvm, &path) : FILE_ABSENT;
    return error_create(ERROR_UNSUPPORTED,
                        "NMT's counters are found through the symbol table of libjvm.so, which %s; "
                        "!memory needs none",
                        state == FILE_ABSENT || state == FILE_OTHER_BUILD
                            ? "is not here: name that JDK with --jdk or --sysroot"
                            : "does not have them");
}

static struct error *open_tracking(struct vm *vm, struct tracking *tracking) {
    struct hotspot *hotspot = hotspot_of(vm);
    const struct module *jvm = module_named(hotspot->process, "libjvm.so");
    struct address_range level, blocks, mappings, names;
    *tracking = (struct tracking){hotspot, jvm, hotspot_reader(hotspot), .name_stride = 8};
    if (jvm == NULL || !module_private_variable(jvm, "_ZN10MemTracker15_tracking_levelE", &level) ||
        !module_private_variable(jvm, "_ZN19MallocMemorySummary9_snapshotE", &blocks) ||
        !module_private_variable(jvm, "_ZN20VirtualMemorySummary9_snapshotE", &mappings)) {
        return explain_missing_symbols(jvm);
    }
    if (module_private_variable(jvm, "_ZN7NMTUtil8_stringsE", &names)) {
        tracking->name_stride = 16; /* the name in the source, and then the one that is printed */
    } else if (!module_private_variable(jvm, "_ZN7NMTUtil18_memory_type_namesE", &names)) {
        return explain_missing_symbols(jvm);
    }
    uint64_t current = 0;
    TRY(memory_read_unsigned(hotspot->memory, level.start, sizeof(uint32_t), &current));
    if (current < LOWEST_LEVEL || current > HIGHEST_LEVEL) {
        return error_create(ERROR_UNSUPPORTED,
                            "Native Memory Tracking was off: it takes "
                            "-XX:NativeMemoryTracking=summary or =detail. !memory does without");
    }
    const uint64_t count = tracking->category_count = bytes_of(names) / tracking->name_stride;
    tracking->names = names.start + tracking->name_stride - 8;
    tracking->malloc_counters = blocks.start;
    tracking->counter_bytes = bytes_of(blocks) / (2 * count + 1) / 16 * 16;
    tracking->mapping_counters = mappings.start;
    tracking->mapping_stride = bytes_of(mappings) / larger(count, 1) / 8 * 8;
    if (count == 0 || count > MOST_CATEGORIES || tracking->mapping_stride - 16 > 8 ||
        (tracking->counter_bytes != 16 && tracking->counter_bytes != 32)) {
        return error_create(ERROR_UNSUPPORTED, "this VM keeps NMT's counters in an unknown form");
    }
    return NULL;
}

static const char *category_name(struct tracking *tracking, uint64_t category) {
    struct reader *reader = &tracking->reader;
    return reader_string(reader,
                         reader_word(reader, tracking->names + category * tracking->name_stride));
}

/* The category of this name, or else one that nobody sees. */
static struct tracked_category *find_category(const struct tracked_category_list *categories,
                                              const char *name,
                                              struct tracked_category *otherwise) {
    for (size_t index = 0; index < categories->count; index++) {
        if (strcmp(categories->items[index].name, name) == 0) {
            return &categories->items[index];
        }
    }
    return otherwise;
}

/* The last counter is of the headers themselves in older VMs, and of all blocks in newer ones. */
static uint64_t header_overhead(struct tracking *tracking, uint64_t block_bytes) {
    const uint64_t last =
        tracking->malloc_counters + 2 * tracking->category_count * tracking->counter_bytes;
    const uint64_t count = reader_word(&tracking->reader, last);
    const uint64_t size = reader_word(&tracking->reader, last + 8);
    const bool has_footers = tracking->hotspot->release >= FIRST_RELEASE_TO_COUNT_FOOTERS;
    return size < (count * HEADER_BYTES + block_bytes) / 2
               ? size
               : count * HEADER_BYTES + (has_footers ? count * FOOTER_BYTES : 0);
}

/* jcmd asks the kernel which pages of each stack are resident, and the counter is only as recent as
 * its last report. Guard pages count as committed too, until JDK 26. */
static uint64_t committed_stacks(struct hotspot *hotspot) {
    const struct residency *residency = process_residency(hotspot->process);
    const struct thread_list *threads = NULL;
    uint64_t committed = 0;
    if (!succeeded(
            hotspot->vm.operations->threads->platform_threads(&hotspot->vm, NULL, &threads))) {
        return 0;
    }
    for (size_t index = 0; index < threads->count; index++) {
        const struct address_range stack = {threads->items[index]->stack_low,
                                            threads->items[index]->stack_high};
        const struct segment *guard = memory_segment(hotspot->memory, stack.start);
        committed += residency_touched(residency, stack);
        if (guard != NULL && guard->permissions == 0 &&
            hotspot->release <= LAST_RELEASE_TO_COUNT_GUARDS) {
            committed += smaller(guard->end, stack.end) - stack.start;
        }
    }
    return committed;
}

/* ZGC's heap is committed in a file, which newer VMs track apart (nmt/memoryFileTracker.hpp). The
 * tracker ends with an array of files, and each has a name and then counters for its mappings. */
static void add_memory_files(struct tracking *tracking, struct tracked_category_list *categories) {
    struct reader *reader = &tracking->reader;
    struct address_range tracker;
    if (!module_private_variable(tracking->jvm, "_ZN17MemoryFileTracker8Instance8_trackerE",
                                 &tracker)) {
        return;
    }
    for (uint64_t end = tracker.end; end >= tracker.start + 16; end -= 8) {
        const uint64_t count = (uint32_t)reader_word(reader, end - 16);
        const uint64_t files = reader_word(reader, end - 8);
        const uint64_t first = probe_word(tracking->hotspot, files, 0);
        if (count - 1 >= MOST_MEMORY_FILES ||
            module_at(tracking->hotspot->process, probe_word(tracking->hotspot, first, 0)) !=
                tracking->jvm) {
            continue;
        }
        for (uint64_t index = 0; index < count * categories->count; index++) {
            const uint64_t file = reader_word(reader, files + 8 * (index / categories->count));
            const uint64_t category = index % categories->count;
            categories->items[category].committed_bytes +=
                reader_word(reader, file + 8 + category * tracking->mapping_stride + 8);
        }
        return;
    }
}

/* Arenas are made of chunks, which leaves the free ones to "Arena Chunk". */
static void read_categories(struct tracking *tracking, struct tracked_category_list *categories) {
    struct reader *reader = &tracking->reader;
    struct tracked_category none = {0};
    uint64_t block_bytes = 0;
    uint64_t arena_bytes = 0;
    for (uint64_t index = 0; index < tracking->category_count; index++) {
        const uint64_t counter = tracking->malloc_counters + 2 * index * tracking->counter_bytes;
        const uint64_t mappings = tracking->mapping_counters + index * tracking->mapping_stride;
        const uint64_t in_blocks = reader_word(reader, counter + 8);
        const uint64_t in_arenas = reader_word(reader, counter + tracking->counter_bytes + 8);
        struct tracked_category category = {.name = category_name(tracking, index),
                                            .malloc_bytes = in_blocks + in_arenas};
        category.blocks = reader_word(reader, counter);
        category.reserved_bytes = reader_word(reader, mappings);
        category.committed_bytes = reader_word(reader, mappings + 8);
        VECTOR_PUSH(categories, category);
        block_bytes += in_blocks;
        arena_bytes += in_arenas;
    }
    struct tracked_category *chunks = find_category(categories, "Arena Chunk", &none);
    chunks->malloc_bytes -= smaller(arena_bytes, chunks->malloc_bytes);
    find_category(categories, "Native Memory Tracking", &none)->malloc_bytes +=
        header_overhead(tracking, block_bytes);
}

struct error *hotspot_tracked_categories(struct vm *vm, struct notes *notes,
                                         struct tracked_category_list *categories) {
    struct tracking tracking;
    struct tracked_category none = {0};
    TRY(open_tracking(vm, &tracking));
    module_warn_if_unproven(tracking.jvm, notes);
    read_categories(&tracking, categories);
    add_memory_files(&tracking, categories);
    struct tracked_category *stacks = find_category(categories, "Thread Stack", &none);
    struct tracked_category *threads = find_category(categories, "Thread", &none);
    if (stacks->committed_bytes < stacks->reserved_bytes) {
        stacks->committed_bytes =
            larger(stacks->committed_bytes, committed_stacks(tracking.hotspot));
        if (!process_residency(tracking.hotspot->process)->is_exact) {
            notes_warn(notes,
                       "what Thread has committed is a lower bound, since this core does not "
                       "show which pages of the stacks were resident");
        }
    }
    threads->reserved_bytes += stacks->reserved_bytes;
    threads->committed_bytes += stacks->committed_bytes;
    *stacks = (struct tracked_category){0};
    size_t kept = 0;
    for (size_t index = 0; index < categories->count; index++) {
        struct tracked_category category = categories->items[index];
        category.reserved_bytes += category.malloc_bytes;
        category.committed_bytes += category.malloc_bytes;
        categories->items[kept] = category;
        kept += category.reserved_bytes > 0;
    }
    categories->count = kept;
    return error_context(tracking.reader.error, "NMT's counters");
}

/* Offsets in a MallocSiteHashtableEntry, which begins with the call stack. */
struct site_layout {
    uint64_t category;
    uint64_t counter;
    uint64_t next;
};

/* The table's own first entry is a static, and gives the size. Where the stack ends with its hash,
 * the counter comes before the category. */
static bool find_site_layout(const struct tracking *tracking, struct site_layout *layout) {
    const struct module *jvm = tracking->jvm;
    struct address_range entry, stack;
    if (!(module_private_variable(jvm, "_ZZN15MallocSiteTable10initializeEvE5entry", &entry) &&
          module_private_variable(jvm, "_ZZN15MallocSiteTable10initializeEvE5stack", &stack)) &&
        !(module_private_variable(jvm, "_ZN15MallocSiteTable27_hash_entry_allocation_siteE",
                                  &entry) &&
          module_private_variable(jvm, "_ZN15MallocSiteTable28_hash_entry_allocation_stackE",
                                  &stack))) {
        return false;
    }
    const uint64_t end = bytes_of(stack);
    *layout = end > sizeof(uint64_t) * TRACKED_SITE_FRAMES
                  ? (struct site_layout){end + tracking->counter_bytes, end, bytes_of(entry) - 8}
                  : (struct site_layout){end, end + 8, bytes_of(entry) - 8};
    return layout->next >= end + 8 + tracking->counter_bytes;
}

static void read_bucket(struct tracking *tracking, const struct site_layout *layout, uint64_t head,
                        struct address_map *seen, struct tracked_site_list *sites) {
    struct reader *reader = &tracking->reader;
    for (uint64_t entry = head; entry != 0 && reader->error == NULL;
         entry = reader_word(reader, entry + layout->next)) {
        const uint64_t category = reader_unsigned(reader, entry + layout->category, 1);
        if (category >= tracking->category_count || address_map_get(seen, entry) != NULL) {
            reader_fail(reader, error_at(ERROR_DAMAGED, entry,
                                         "the entry at " ADDRESS_FORMAT " is damaged", entry));
            return;
        }
        address_map_put(seen, entry, seen);
        struct tracked_site site = {.category = category_name(tracking, category)};
        site.blocks = reader_word(reader, entry + layout->counter);
        site.bytes = reader_word(reader, entry + layout->counter + 8);
        for (size_t frame = 0; frame < TRACKED_SITE_FRAMES; frame++) {
            site.frames[frame] = reader_word(reader, entry + 8 * frame);
        }
        if (site.bytes > 0 && reader->error == NULL) {
            VECTOR_PUSH(sites, site);
        }
    }
}

struct error *hotspot_tracked_sites(struct vm *vm, struct notes *notes,
                                    struct tracked_site_list *sites) {
    struct tracking tracking;
    struct site_layout layout;
    struct address_range table;
    TRY(open_tracking(vm, &tracking));
    if (!module_private_variable(tracking.jvm, "_ZN15MallocSiteTable6_tableE", &table) ||
        !find_site_layout(&tracking, &layout)) {
        return error_create(ERROR_UNSUPPORTED, "this VM keeps NMT's call sites in an unknown form");
    }
    module_warn_if_unproven(tracking.jvm, notes);
    if (bytes_of(table) == sizeof(uint64_t)) {
        TRY(memory_read_unsigned(tracking.hotspot->memory, table.start, 8, &table.start));
        table.end = table.start != 0 ? table.start + sizeof(uint64_t) * ALLOCATED_BUCKETS : 0;
    }
    struct address_map seen = {0};
    struct error *error = NULL;
    for (uint64_t bucket = table.start; bucket < table.end && error == NULL; bucket += 8) {
        read_bucket(&tracking, &layout, reader_word(&tracking.reader, bucket), &seen, sites);
        error = notes_absorb(notes, tracking.reader.error, "some call sites are left out");
        tracking.reader.error = NULL;
    }
    if (error == NULL && seen.count == 0) {
        error = error_create(ERROR_UNSUPPORTED, "no call site is recorded: that takes "
                                                "-XX:NativeMemoryTracking=detail");
    }
    address_map_free(&seen);
    return error;
}
