#include "ddr/hotspot/gc/forwarding.h"

#include "ddr/hotspot/objects.h"

/* With the tag, the bit by which newer VMs say that an object could not be copied. */
#define MARK_FLAGS UINT64_C(7)

struct forwarding {
    const struct hotspot *hotspot;
    struct collected_heap heap;
    uint64_t sources_end;
};

uint64_t forwarding_copy(const struct forwarding *forwarding, uint64_t address,
                         const uint8_t *header) {
    const struct object_format *format = &forwarding->hotspot->format;
    const uint64_t mark = load_u64(header);
    const uint64_t copy = mark & ~MARK_FLAGS;
    if ((mark & MARK_FLAGS) != MARK_COLLECTED || address >= forwarding->sources_end ||
        copy == address || copy < forwarding->heap.low || copy >= forwarding->heap.high) {
        return 0;
    }
    const uint8_t *copied = memory_view(forwarding->hotspot->memory, copy, format->length_offset);
    if (copied == NULL) {
        return 0;
    }
    const bool settled =
        copy >= forwarding->sources_end || (load_u64(copied) & MARK_TAG_MASK) != MARK_COLLECTED;
    /* A compact header has lost its class to the address. */
    const bool alike =
        format->class_bytes == 0 || header_klass(format, copied) == header_klass(format, header);
    return settled && alike ? copy : 0;
}

bool forwarding_is_planned(const struct forwarding *forwarding, uint64_t address,
                           const uint8_t *header) {
    const struct object_format *format = &forwarding->hotspot->format;
    uint64_t mark = load_u64(header);
    if (format->class_bytes == 0) {
        mark &= (UINT64_C(1) << format->class_mark_shift) - 1;
    }
    return (mark & MARK_FLAGS) == MARK_COLLECTED && address < forwarding->sources_end &&
           mark != MARK_COLLECTED && (load_u64(header) & ~MARK_FLAGS) != address &&
           forwarding_copy(forwarding, address, header) == 0;
}

static uint64_t follow_mark(const struct hotspot *hotspot, uint64_t reference) {
    const uint8_t *header = memory_view(hotspot->memory, reference, hotspot->format.length_offset);
    const struct forwarding *forwarding = hotspot->heal_state;
    const uint64_t copy = header != NULL && reference >= forwarding->heap.low
                              ? forwarding_copy(forwarding, reference, header)
                              : 0;
    return copy != 0 ? copy : reference;
}

static struct error *read_forwarding(void *owner, void *product, struct notes *notes) {
    (void)notes;
    struct forwarding *forwarding = product;
    forwarding->hotspot = owner;
    return hotspot_collected_heap(owner, &forwarding->heap);
}

struct error *forwarding_start(struct hotspot *hotspot, uint64_t sources_end) {
    static const struct lazy_recipe recipe = {sizeof(struct forwarding), read_forwarding, NULL};
    struct forwarding *forwarding = NULL;
    TRY(lazy_get(&hotspot->vm.lazies, &recipe, hotspot, NULL, &forwarding));
    forwarding->sources_end = sources_end;
    hotspot->heal = follow_mark;
    hotspot->heal_state = forwarding;
    return NULL;
}

const struct forwarding *forwarding_of(const struct hotspot *hotspot) {
    return hotspot->heal == follow_mark ? hotspot->heal_state : NULL;
}

struct error *hotspot_prepare_references(struct hotspot *hotspot, struct notes *notes) {
    const struct collector_operations *collector = NULL;
    struct collected_heap heap;
    TRY(hotspot_collector(hotspot, &collector));
    if (collector->prepare_references != NULL) {
        TRY(collector->prepare_references(hotspot, notes));
    }
    const bool in_pause = succeeded(hotspot_collected_heap(hotspot, &heap)) && heap.in_pause;
    if (in_pause || forwarding_of(hotspot) != NULL) {
        notes_warn(notes, "the VM stopped in the middle of a garbage collection");
    }
    if (in_pause && collector->compaction != NULL &&
        collector->compaction(hotspot) == COMPACTION_BEGUN) {
        notes_gap(notes, COMPACTION_GAP);
        return NULL;
    }
    return in_pause && collector->prepare_references == NULL ? forwarding_start(hotspot, heap.high)
                                                             : NULL;
}
