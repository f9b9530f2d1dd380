/* The roots of the native graph: registers, and all writable memory that is neither malloc's nor
 * the Java heap. And the mappings that a Java object might own. */
#include "core/base/bytes.h"
#include "core/base/progress.h"
#include "core/native/modules.h"
#include "ddr/analysis/native/native_graph_state.h"
#include "ddr/analysis/threads/target_threads.h"
#include "ddr/model/addresses.h"
#include "ddr/model/crash.h"

enum {
    RED_ZONE_BYTES = 128,
    GUARD_MOST_BYTES = 32 << 10,
    BYTES_AT_ONCE = 1 << 24,
};

/* Numbers such as 2^32 are common in Java, and so are the VM's own mappings at such places. */
#define LOWEST_OWNED_MAPPING (UINT64_C(1) << 36)

enum area_kind {
    AREA_SKIPPED,
    AREA_STACK,
    AREA_VM, /* its library's data, and any mapping with no other explanation */
    AREA_LIBRARY,
};

struct area {
    struct address_range range;
    enum area_kind kind;
};

struct area_list VECTOR_OF(struct area);

static void add_area(struct area_list *areas, uint64_t start, uint64_t end, enum area_kind kind) {
    if (start < end) {
        VECTOR_PUSH(areas, (struct area){{start, end}, kind});
    }
}

static int compare_areas(const void *left, const void *right) {
    return compare_unsigned(((const struct area *)left)->range.start,
                            ((const struct area *)right)->range.start);
}

static void add_heaps(const struct native_graph *graph, struct area_list *areas) {
    for (size_t index = 0; index < graph->heap->regions.count; index++) {
        const struct malloc_region *region = &graph->heap->regions.items[index];
        add_area(areas, region->start, region->reserved_end, AREA_SKIPPED);
    }
    struct vm *vm = graph->target->vm;
    struct region_list regions = {0};
    if (vm != NULL && vm->operations->addresses != NULL) {
        vm->operations->addresses->regions(vm, &regions);
    }
    for (size_t index = 0; index < regions.count; index++) {
        if (regions.items[index].owner == REGION_JAVA_HEAP) {
            add_area(areas, regions.items[index].range.start, regions.items[index].range.end,
                     AREA_SKIPPED);
        }
    }
    VECTOR_FREE(&regions);
}

/* What lies below the stack pointer is dead, and full of pointers that were once in use. */
static void add_stacks(const struct native_graph *graph, struct area_list *areas) {
    const struct process *process = graph->process;
    const struct thread_list *threads = NULL;
    struct notes unsaid = {0};
    const bool are_known = succeeded(target_threads(graph->target, false, &unsaid, &threads));
    notes_free(&unsaid);
    for (size_t index = 0; are_known && index < threads->count; index++) {
        const struct java_thread *thread = threads->items[index];
        const struct native_thread *native = process_thread(process, thread->tid);
        const uint64_t sp = native != NULL ? native->registers.values[process->processor->sp] : 0;
        const struct segment *segment = memory_segment(&process->memory, sp);
        struct address_range stack = {thread->stack_low, thread->stack_high};
        if (stack.start >= stack.end && segment != NULL) {
            stack = (struct address_range){segment->start, segment->end};
        }
        if (range_holds(stack, sp) && native_heap_region(graph->heap, sp) == NULL) {
            const uint64_t top = larger(stack.start, sp - RED_ZONE_BYTES);
            add_area(areas, stack.start, top, AREA_SKIPPED);
            add_area(areas, top, stack.end, AREA_STACK);
        }
    }
}

/* A VM may be several libraries in one folder. */
static bool is_beside(const struct module *module, const struct module *vm) {
    const size_t length = vm != NULL ? strlen(vm->path) - strlen(vm->name) : 0;
    return module == vm || (length > 0 && strncmp(module->path, vm->path, length) == 0);
}

/* Sorted by their starts; they may overlap, and then the earlier one counts. */
static void list_areas(const struct native_graph *graph, struct area_list *areas) {
    const char *library = target_crash_operations(graph->target)->library;
    const struct module *vm = library != NULL ? module_named(graph->process, library) : NULL;
    for (size_t index = 0; index < graph->process->memory.segments.count; index++) {
        const struct segment *segment = &graph->process->memory.segments.items[index];
        const struct module *module = module_at(graph->process, segment->start);
        if (module != NULL) {
            add_area(areas, segment->start, smaller(segment->end, module->end),
                     is_beside(module, vm) ? AREA_VM : AREA_LIBRARY);
        }
    }
    add_heaps(graph, areas);
    add_stacks(graph, areas);
    VECTOR_SORT(areas, compare_areas);
}

/* The part of `range` from its start on that lies in one area, or else in none. `next` is the first
 * area that may still matter, so the ranges must ascend. */
static bool next_part(const struct area_list *areas, size_t *next, struct address_range range,
                      struct area *part) {
    while (*next < areas->count && areas->items[*next].range.end <= range.start) {
        ++*next;
    }
    *part = (struct area){range, AREA_VM};
    if (*next == areas->count) {
        return false;
    }
    const struct area *area = &areas->items[*next];
    const bool is_inside = area->range.start <= range.start;
    part->range.end = smaller(range.end, is_inside ? area->range.end : area->range.start);
    part->kind = is_inside ? area->kind : AREA_VM;
    return is_inside;
}

static void add_root(struct native_tracing *tracing, uint32_t link, enum area_kind kind,
                     uint64_t address) {
    if ((link & LINK_LOOSE) != 0 || kind == AREA_STACK) {
        bitmap_set(tracing->unsure_roots, link & ~LINK_LOOSE);
    } else if (kind == AREA_LIBRARY) {
        VECTOR_PUSH(&tracing->graph->variables, (struct library_variable){address, link});
    } else {
        bitmap_set(tracing->vm_roots, link);
    }
}

static struct error *scan_area(struct native_tracing *tracing, struct area area) {
    const struct memory *memory = &tracing->graph->process->memory;
    struct link_finder finder = link_finder_for(tracing->graph);
    for (uint64_t start = align_up(area.range.start, sizeof(uint64_t));
         area.kind != AREA_SKIPPED && start >= area.range.start && start < area.range.end;
         start += BYTES_AT_ONCE) {
        const uint64_t size =
            memory_extent(memory, start, smaller(area.range.end - start, BYTES_AT_ONCE));
        const uint8_t *bytes = memory_view(memory, start, size);
        for (uint64_t offset = 0; offset + sizeof(uint64_t) <= size; offset += sizeof(uint64_t)) {
            const uint32_t link = find_link(&finder, load_u64(bytes + offset));
            if (link != 0) {
                add_root(tracing, link, area.kind, start + offset);
            }
        }
        TRY(progress_check());
    }
    return NULL;
}

/* glibc keeps the stacks of threads that have ended, each above its guard. */
static bool follows_guard(const struct memory *memory, size_t index) {
    const struct segment *before = index > 0 ? &memory->segments.items[index - 1] : NULL;
    return before != NULL && before->end == memory->segments.items[index].start &&
           before->permissions == 0 && before->end - before->start <= GUARD_MOST_BYTES;
}

/* ZGC maps its heap from a nameless file, at several addresses. */
static bool is_heap_file(const char *path) {
    return path != NULL && string_starts_with(path, "/memfd:java_heap");
}

static struct error *scan_segments(struct native_tracing *tracing, const struct area_list *areas) {
    const struct memory *memory = &tracing->graph->process->memory;
    size_t next = 0;
    for (size_t index = 0; index < memory->segments.count; index++) {
        const struct segment *segment = &memory->segments.items[index];
        /* The dynamic loader keeps its first pointers in data that it then makes read-only. */
        const bool may_point = (segment->permissions & SEGMENT_WRITABLE) != 0 ||
                               (segment->permissions == SEGMENT_READABLE &&
                                segment->end - segment->start <= GUARD_MOST_BYTES);
        struct area part = {.range.end = segment->start};
        while (may_point && !is_heap_file(segment->path) && part.range.end < segment->end) {
            if (!next_part(areas, &next, (struct address_range){part.range.end, segment->end},
                           &part) &&
                follows_guard(memory, index)) {
                part.kind = AREA_STACK;
            }
            if (segment->state == SEGMENT_CUT_OFF && part.kind != AREA_SKIPPED) {
                notes_gap(tracing->notes, "memory that may point at blocks is cut off, so some may "
                                          "seem lost that are not");
            }
            TRY(segment->state == SEGMENT_PRESENT ? scan_area(tracing, part) : NULL);
        }
    }
    return NULL;
}

static void scan_registers(struct native_tracing *tracing) {
    const struct process *process = tracing->graph->process;
    struct link_finder finder = link_finder_for(tracing->graph);
    for (size_t index = 0; index < process->threads.count; index++) {
        const struct registers *registers = &process->threads.items[index].registers;
        for (uint32_t number = 0; number < process->processor->register_count; number++) {
            const uint32_t link = find_link(&finder, registers->values[number]);
            if (link != 0 && registers_know(registers, number)) {
                add_root(tracing, link, AREA_STACK, 0);
            }
        }
    }
}

/* A damaged stretch has blocks in it that could not be told apart, and they may be in use. */
static struct error *scan_unread(struct native_tracing *tracing) {
    const struct native_heap *heap = tracing->graph->heap;
    for (uint32_t number = 0; heap->damage.count > 0 && number < heap->block_count; number++) {
        if (block_state_of(heap, number) == BLOCK_UNREAD) {
            const struct block block = native_heap_block(heap, number);
            TRY(scan_area(tracing,
                          (struct area){{block.address, block.address + block.bytes}, AREA_STACK}));
        }
    }
    return NULL;
}

struct error *find_native_roots(struct native_tracing *tracing) {
    struct area_list areas = {0};
    list_areas(tracing->graph, &areas);
    progress_begin("finding native roots", 0);
    scan_registers(tracing);
    struct error *error = scan_segments(tracing, &areas);
    error = error != NULL ? error : scan_unread(tracing);
    progress_end();
    VECTOR_FREE(&areas);
    return error;
}

/* The JDK itself wraps these in buffers. */
static bool is_file_of_vm(const char *path) {
    const char *name = strrchr(path, '/');
    return is_heap_file(path) || strstr(path, "/hsperfdata_") != NULL ||
           (name != NULL && (strcmp(name, "/modules") == 0 || strstr(name, ".jsa") != NULL));
}

void find_java_mappings(struct native_graph *graph) {
    const struct memory *memory = &graph->process->memory;
    struct area_list areas = {0};
    list_areas(graph, &areas);
    size_t next = 0;
    for (size_t index = 0; index < memory->segments.count; index++) {
        const struct segment *segment = &memory->segments.items[index];
        const struct file_mapping *file = process_mapping(graph->process, segment->start);
        struct area part;
        if (next_part(&areas, &next, (struct address_range){segment->start, segment->end}, &part)) {
            continue;
        }
        if (file != NULL && file->start == segment->start && !is_file_of_vm(file->path)) {
            VECTOR_PUSH(&graph->mappings,
                        (struct java_mapping){{file->start, file->end}, file->path});
        } else if (file == NULL && (segment->permissions & SEGMENT_WRITABLE) != 0 &&
                   segment->start >= LOWEST_OWNED_MAPPING) {
            VECTOR_PUSH(&graph->mappings, (struct java_mapping){part.range, NULL});
        }
    }
    VECTOR_FREE(&areas);
}
