/* ZGC's pages cannot be walked: between their objects lie unfilled ends of allocation buffers, with
 * the remains of what the page held before. So, as in the VM's own heap inspection, the objects are
 * found by following references from the roots. */
#include "core/base/bitmap.h"
#include "core/base/progress.h"
#include "ddr/hotspot/gc/z_heap.h"
#include "ddr/hotspot/roots/finding.h"
#include "ddr/hotspot/roots/roots.h"

enum {
    GRAIN = 8, /* bytes of a page for each bit */
    OBJECTS_BETWEEN_CHECKS = 1 << 16,
};

struct object_search {
    struct hotspot *hotspot;
    const struct area_list *areas;
    struct notes *notes;
    struct address_list pending;
    struct address_list continuations; /* whose frames have yet to be searched */
    uint64_t found;
};

static int locate_area(const void *address, const void *item) {
    const struct heap_area *area = item;
    return *(const uint64_t *)address < area->start ? -1 : *(const uint64_t *)address >= area->top;
}

static void find(struct object_search *search, uint64_t address) {
    const struct heap_area *area =
        bsearch(&address, search->areas->items, search->areas->count, sizeof(*area), locate_area);
    struct java_object object;
    if (area == NULL || bitmap_test(area->state, (address - area->start) / GRAIN)) {
        return;
    }
    /* A reference to no object is told of when the graph is built. */
    if (succeeded(vm_object_at(&search->hotspot->vm, address, &object)) &&
        object.bytes <= area->top - address) {
        bitmap_set((uint64_t *)area->state, (address - area->start) / GRAIN);
        VECTOR_PUSH(&search->pending, address);
    }
}

static struct error *find_root(void *context, const struct root *root) {
    find(context, root->object);
    return NULL;
}

static struct error *find_held(void *context, uint64_t holder, uint64_t target, const char *label) {
    (void)holder;
    (void)label;
    find(context, target);
    return NULL;
}

static struct error *find_referred(void *context, const struct java_reference *reference) {
    find(context, reference->target);
    return NULL;
}

static struct error *follow_pending(struct object_search *search) {
    struct vm *vm = &search->hotspot->vm;
    const struct java_class *continuation = vm_class_named(vm, "jdk.internal.vm.Continuation");
    while (search->pending.count > 0) {
        struct java_object object;
        TRY(vm_object_at(vm, search->pending.items[--search->pending.count], &object));
        TRY(notes_absorb(search->notes, vm_each_reference(vm, &object, find_referred, search),
                         "some references cannot be followed"));
        for (const struct java_class *type = object.type; type != NULL; type = type->super) {
            if (type == continuation) {
                VECTOR_PUSH(&search->continuations, object.address);
            }
        }
        if (++search->found % OBJECTS_BETWEEN_CHECKS == 0) {
            progress_advance(OBJECTS_BETWEEN_CHECKS);
            TRY(progress_check());
        }
    }
    return NULL;
}

static struct error *search_from_roots(struct object_search *search) {
    struct hotspot *hotspot = search->hotspot;
    TRY(hotspot_root_operations.each_root(&hotspot->vm, find_root, search, search->notes));
    TRY(find_loader_holdings(hotspot, find_held, search, search->notes));
    progress_begin("following ZGC's references", 0);
    while (search->pending.count > 0) {
        TRY(follow_pending(search));
        TRY(find_continuation_holdings(hotspot, &search->continuations, find_held, search,
                                       search->notes));
        search->continuations.count = 0;
    }
    return NULL;
}

static uint64_t next_object(const struct heap_area *area, uint64_t address) {
    const uint64_t end = (area->top - area->start) / GRAIN;
    const uint64_t bit = bitmap_next(area->state, (address - area->start) / GRAIN, end);
    return bit < end ? area->start + bit * GRAIN : area->top;
}

struct error *z_find_objects(struct hotspot *hotspot, struct area_list *areas, struct arena *arena,
                             struct notes *notes) {
    if (areas->count == 0) {
        return error_create(ERROR_NOT_DUMPED, "the core holds none of ZGC's pages");
    }
    for (size_t index = 0; index < areas->count; index++) {
        struct heap_area *area = &areas->items[index];
        const uint64_t size = area->top - area->start;
        /* Bounding it by what is there also bounds the bitmap, whatever a damaged page says. */
        const uint64_t present = memory_extent(hotspot->memory, area->start, size);
        if (present < size) {
            TRY(notes_absorb(notes, memory_explain(hotspot->memory, area->start, size),
                             "part of the heap is missing"));
            area->top = area->start + present;
        }
        area->state = arena_allocate(arena, bitmap_words(present / GRAIN + 1), sizeof(uint64_t));
        area->next_object = next_object;
    }
    struct object_search search = {.hotspot = hotspot, .areas = areas, .notes = notes};
    struct error *error = search_from_roots(&search);
    progress_end();
    VECTOR_FREE(&search.pending);
    VECTOR_FREE(&search.continuations);
    return error;
}
