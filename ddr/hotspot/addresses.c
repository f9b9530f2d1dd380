/* HotSpot's heap and code cache, as ddr/model/addresses.h presents them. */
#include "ddr/hotspot/frames/code.h"
#include "ddr/hotspot/gc/collector.h"
#include "ddr/hotspot/operations.h"

static void list_regions(struct vm *vm, struct region_list *regions) {
    struct hotspot *hotspot = hotspot_of(vm);
    struct collected_heap heap;
    if (succeeded(hotspot_collected_heap(hotspot, &heap))) {
        VECTOR_PUSH(regions, (struct vm_region){REGION_JAVA_HEAP, {heap.low, heap.high}});
    }
    const struct address_range *code_heaps = NULL;
    size_t count = 0;
    if (succeeded(hotspot_code_heaps(hotspot, &code_heaps, &count))) {
        for (size_t index = 0; index < count; index++) {
            VECTOR_PUSH(regions, (struct vm_region){REGION_CODE_CACHE, code_heaps[index]});
        }
    }
}

static bool heap_may_hold(struct vm *vm, uint64_t address) {
    return hotspot_heap_may_hold(hotspot_of(vm), address);
}

static uint64_t resolve(struct vm *vm, uint64_t word) {
    return hotspot_resolve(hotspot_of(vm), word);
}

static uint64_t expand(struct vm *vm, uint32_t word) {
    const struct hotspot *hotspot = hotspot_of(vm);
    return hotspot->format.reference_bytes == sizeof(word) ? hotspot_decode(hotspot, word) : 0;
}

static struct error *object_containing(struct vm *vm, uint64_t address,
                                       struct java_object *object) {
    return hotspot_object_containing(hotspot_of(vm), address, object);
}

static bool must_search_heap(struct vm *vm) {
    return hotspot_of(vm)->collector == COLLECTOR_Z;
}

const struct address_operations hotspot_address_operations = {
    .regions = list_regions,
    .heap_may_hold = heap_may_hold,
    .resolve = resolve,
    .expand = expand,
    .object_containing = object_containing,
    .must_search_heap = must_search_heap,
};
