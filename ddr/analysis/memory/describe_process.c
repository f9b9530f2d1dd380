/* The describers of words that point at what any process has: threads, symbols and mappings. */
#include "core/native/modules.h"
#include "ddr/analysis/threads/target_threads.h"
#include "ddr/model/addresses.h"
#include "ddr/model/describer.h"
#include "ddr/model/structures.h"

/* Threads by ascending address and by ascending stack, since every slot of every stack asks. */
struct thread_range {
    uint64_t start;
    uint64_t end;
    const struct java_thread *thread;
};

struct thread_ranges VECTOR_OF(struct thread_range);

static int compare_ranges(const void *left, const void *right) {
    return compare_unsigned(((const struct thread_range *)left)->start,
                            ((const struct thread_range *)right)->start);
}

static int locate_in_range(const void *word, const void *item) {
    const struct thread_range *range = item;
    return *(const uint64_t *)word < range->start ? -1 : *(const uint64_t *)word >= range->end;
}

static struct error *list_thread_ranges(void *owner, void *product, struct notes *notes) {
    struct target *target = owner;
    struct thread_ranges *ranges = product;
    const struct structure_operations *structures = vm_structures(target->vm);
    const uint64_t java_bytes = structures != NULL ? structures->thread_bytes(target->vm) : 0;
    const struct thread_list *threads = NULL;
    if (!succeeded(target_threads(target, false, notes, &threads))) {
        return NULL;
    }
    for (size_t index = 0; index < threads->count; index++) {
        const struct java_thread *thread = threads->items[index];
        const uint64_t size = larger(thread->is_java ? java_bytes : 0, 1);
        if (thread->address != 0) {
            VECTOR_PUSH(ranges,
                        (struct thread_range){thread->address, thread->address + size, thread});
        }
        if (thread->stack_low < thread->stack_high) {
            VECTOR_PUSH(ranges,
                        (struct thread_range){thread->stack_low, thread->stack_high, thread});
        }
    }
    VECTOR_SORT(ranges, compare_ranges);
    return NULL;
}

static void release_thread_ranges(void *product) {
    VECTOR_FREE((struct thread_ranges *)product);
}

static bool describe_thread(const struct describing *describing, uint64_t word,
                            struct description *description) {
    static const struct lazy_recipe recipe = {sizeof(struct thread_ranges), list_thread_ranges,
                                              release_thread_ranges};
    struct target *target = describing->target;
    const struct thread_ranges *ranges = NULL;
    if (!succeeded(lazy_get(&target->lazies, &recipe, target, NULL, &ranges)) ||
        ranges->count == 0) {
        return false;
    }
    const struct thread_range *range =
        bsearch(&word, ranges->items, ranges->count, sizeof(*range), locate_in_range);
    if (range == NULL) {
        return false;
    }
    const struct java_thread *thread = range->thread;
    const bool in_stack = range->start != thread->address;
    *description = (struct description){.kind = in_stack ? DESCRIBES_STACK : DESCRIBES_THREAD,
                                        .base = range->start,
                                        .offset = word - range->start};
    if (in_stack) {
        text_append(&description->text, "in the stack of ");
    } else if (word != thread->address) {
        text_format(&description->text, "0x%" PRIx64 " bytes into ", word - thread->address);
    }
    if (thread->name != NULL) {
        text_format(&description->text, "thread \"%s\"", thread->name);
    } else {
        text_format(&description->text, "thread %" PRIu32, thread->tid);
    }
    if (!in_stack && vm_structures(describing->vm) != NULL) {
        description->opener = vm_structures(describing->vm)->thread_opener(thread);
        description->opened = thread->address;
    }
    return true;
}

DESCRIBER(RANK_THREAD, describe_thread);

static bool describe_symbol(const struct describing *describing, uint64_t word,
                            struct description *description) {
    struct process *process = describing->target->process;
    struct native_location location = {0};
    if (process == NULL || !native_locate(process, word, &location)) {
        return false;
    }
    *description = (struct description){
        .kind = DESCRIBES_SYMBOL, .base = word - location.offset, .offset = location.offset};
    if (location.symbol == NULL) {
        text_format(&description->text, "%s+0x%" PRIx64, location.module->name, location.offset);
    } else {
        text_format(&description->text, "%s+0x%" PRIx64 " in %s", location.symbol, location.offset,
                    location.module->name);
    }
    return true;
}

DESCRIBER(RANK_SYMBOL, describe_symbol);

static bool is_between_objects(struct vm *vm, uint64_t address) {
    const struct address_operations *addresses = vm != NULL ? vm->operations->addresses : NULL;
    return addresses != NULL && !addresses->must_search_heap(vm) &&
           addresses->heap_may_hold(vm, address);
}

static bool describe_mapping(const struct describing *describing, uint64_t word,
                             struct description *description) {
    const struct segment *segment =
        describing->memory != NULL ? memory_segment(describing->memory, word) : NULL;
    if (segment == NULL) {
        return false;
    }
    *description =
        (struct description){.kind = DESCRIBES_MAPPING,
                             .base = segment->start,
                             .offset = word - segment->start,
                             .opener = segment->state == SEGMENT_PRESENT ? "!hexdump" : NULL,
                             .opened = word};
    if (segment->path != NULL) {
        text_format(&description->text, "in a mapping of %s", segment->path);
    } else if (is_between_objects(describing->vm, word)) {
        text_append(&description->text, "in the Java heap, outside any object");
    } else {
        text_append(&description->text, segment->permissions == 0
                                            ? "in memory that allows no access"
                                            : "in anonymous memory");
    }
    return true;
}

DESCRIBER(RANK_MAPPING, describe_mapping);
