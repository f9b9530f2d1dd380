#include "ddr/hotspot/gc/scan.h"

enum {
    TARGET_BATCH = 2048,
};

struct scan_plan {
    const uint32_t *offsets;
    uint32_t count;
    /* Its fields are all there is to it, and each is a plain reference. */
    bool is_simple;
    uint64_t mirror; /* the edge to its class, or 0 */
};

/* How many of the ascending offsets lie within `bytes`: all, unless the class is damaged. */
static uint32_t count_within(const uint32_t *offsets, uint32_t count, uint32_t width,
                             uint64_t bytes) {
    uint32_t within = 0;
    while (within < count && (uint64_t)offsets[within] + width <= bytes) {
        within++;
    }
    return within;
}

struct scan_plan *scan_plans_create(const struct heap_map *map) {
    const struct class_list *classes = &map->classes->list;
    struct scan_plan *plans = allocate(classes->count, sizeof(*plans));
    for (size_t index = 0; index < classes->count; index++) {
        const struct hotspot_class *type = hotspot_class_of(classes->items[index]);
        struct scan_plan *plan = &plans[index];
        plan->offsets = type->reference_offsets;
        plan->count = count_within(type->reference_offsets, type->reference_count,
                                   map->hotspot->format.reference_bytes, type->java.instance_bytes);
        plan->mirror = type->java.permanent ? 0 : type->java.mirror;
        plan->is_simple = type->shape != SHAPE_MIRROR && type->shape != SHAPE_OBJECT_ARRAY &&
                          map->hotspot->heal == NULL;
    }
    return plans;
}

struct scanner {
    const struct walk *walk;
    const struct hotspot *hotspot;
    batch_visitor *visit;
    void *context;
    struct heap_entry *first; /* of the batch */
    size_t target_count;
    uint64_t targets[TARGET_BATCH];
};

/* Visits the batch up to `entry`, which then begins the next one too. */
static struct error *flush(struct scanner *scanner, struct heap_entry *entry) {
    const struct heap_batch batch = {scanner->first, (size_t)(entry - scanner->first) + 1,
                                     scanner->targets, scanner->target_count};
    TRY(scanner->visit(scanner->context, &batch));
    scanner->first = entry;
    scanner->target_count = 0;
    entry->target_count = 0;
    return NULL;
}

static struct error *add_target(struct scanner *scanner, struct heap_entry *entry,
                                uint64_t target) {
    if (target != 0) {
        TRY(scanner->target_count == TARGET_BATCH ? flush(scanner, entry) : NULL);
        scanner->targets[scanner->target_count++] = target;
        entry->target_count++;
    }
    return NULL;
}

static struct error *scan_fields(struct scanner *scanner, struct heap_entry *entry,
                                 const uint32_t *offsets, uint32_t count) {
    const uint8_t *object = run_bytes(&scanner->walk->run, entry->address);
    for (uint32_t field = 0; field < count; field++) {
        const uint64_t stored =
            load_little(object + offsets[field], scanner->hotspot->format.reference_bytes);
        TRY(add_target(scanner, entry, hotspot_decode(scanner->hotspot, stored)));
    }
    return NULL;
}

static struct error *scan_statics(struct scanner *scanner, struct heap_entry *entry) {
    const struct hotspot_classes *classes = scanner->walk->map->classes;
    if (classes->mirror_class_offset + sizeof(uint64_t) > entry->bytes) {
        return NULL;
    }
    const uint8_t *mirror = run_bytes(&scanner->walk->run, entry->address);
    const struct hotspot_class *type =
        hotspot_class_at(classes, load_u64(mirror + classes->mirror_class_offset));
    /* The Class object of an unloaded class may point at what is now another. */
    if (type == NULL || type->java.mirror != entry->address) {
        return NULL;
    }
    return scan_fields(scanner, entry, type->static_offsets,
                       count_within(type->static_offsets, type->static_count,
                                    scanner->hotspot->format.reference_bytes, entry->bytes));
}

/* Appends the non-null ones of `count` neighbouring references. Returns how many there are. */
static size_t decode_elements(const struct hotspot *hotspot, const uint8_t *elements, size_t count,
                              uint64_t *targets) {
    const struct object_format format = hotspot->format;
    size_t kept = 0;
    for (size_t index = 0; index < count; index++) {
        const uint64_t stored =
            load_little(elements + index * format.reference_bytes, format.reference_bytes);
        if (hotspot->heal != NULL) {
            targets[kept] = hotspot_decode(hotspot, stored);
            kept += targets[kept] != 0;
        } else {
            targets[kept] = format.reference_base + (stored << format.reference_shift);
            kept += stored != 0;
        }
    }
    return kept;
}

static struct error *scan_elements(struct scanner *scanner, struct heap_entry *entry,
                                   const struct hotspot_class *type) {
    const struct walk *walk = scanner->walk;
    const uint32_t width = scanner->hotspot->format.reference_bytes;
    const uint8_t *header = run_bytes(&walk->run, entry->address);
    const uint8_t *elements = header + type->java.instance_bytes;
    const uint32_t length = true_array_length(
        walk->map, entry->address, load_u32(header + scanner->hotspot->format.length_offset));
    uint64_t left = smaller(length, (entry->bytes - type->java.instance_bytes) / width);
    while (left > 0) {
        TRY(scanner->target_count > TARGET_BATCH * 7 / 8 ? flush(scanner, entry) : NULL);
        const size_t count = smaller(left, TARGET_BATCH - scanner->target_count);
        const size_t kept = decode_elements(scanner->hotspot, elements, count,
                                            scanner->targets + scanner->target_count);
        scanner->target_count += kept;
        entry->target_count += (uint32_t)kept;
        elements += count * width;
        left -= count;
    }
    return NULL;
}

static struct error *scan_any_object(struct scanner *scanner, struct heap_entry *entry,
                                     const struct scan_plan *plan) {
    const struct hotspot_class *type =
        hotspot_class_of(scanner->walk->map->classes->list.items[entry->class_index]);
    TRY(scan_fields(scanner, entry, plan->offsets, plan->count));
    if (type->shape == SHAPE_OBJECT_ARRAY) {
        TRY(scan_elements(scanner, entry, type));
    } else if (type->shape == SHAPE_MIRROR) {
        TRY(scan_statics(scanner, entry));
    }
    return add_target(scanner, entry, plan->mirror);
}

/* Scans for as long as objects are simple and their targets fit. Returns the first that is not.
 * Whether a reference is null is as good as random, so no branch asks. */
static inline struct heap_entry *scan_simple_objects(struct scanner *scanner,
                                                     const struct scan_plan *plans,
                                                     struct heap_entry *entry,
                                                     const struct heap_entry *end, uint32_t width) {
    const struct object_format format = scanner->hotspot->format;
    const struct heap_run run = scanner->walk->run;
    size_t count = scanner->target_count;
    for (; entry < end; entry++) {
        const struct scan_plan plan = plans[entry->class_index];
        if (!plan.is_simple || count + plan.count >= TARGET_BATCH) {
            break;
        }
        const uint8_t *object = run_bytes(&run, entry->address);
        const size_t first = count;
        for (uint32_t field = 0; field < plan.count; field++) {
            const uint64_t stored = load_little(object + plan.offsets[field], width);
            scanner->targets[count] = format.reference_base + (stored << format.reference_shift);
            count += stored != 0;
        }
        scanner->targets[count] = plan.mirror;
        count += plan.mirror != 0;
        entry->target_count = (uint32_t)(count - first);
    }
    scanner->target_count = count;
    return entry;
}

CLONED_FOR_NEWER_PROCESSORS
struct error *scan_objects(const struct walk *walk, const struct scan_plan *plans,
                           struct heap_entry *entries, size_t count, batch_visitor *visit,
                           void *context) {
    struct scanner scanner; /* whose targets are not worth clearing */
    scanner.walk = walk;
    scanner.hotspot = walk->map->hotspot;
    scanner.visit = visit;
    scanner.context = context;
    scanner.first = entries;
    scanner.target_count = 0;
    struct heap_entry *end = entries + count;
    for (struct heap_entry *entry = entries;; entry++) {
        entry = scanner.hotspot->format.reference_bytes == sizeof(uint32_t)
                    ? scan_simple_objects(&scanner, plans, entry, end, sizeof(uint32_t))
                    : scan_simple_objects(&scanner, plans, entry, end, sizeof(uint64_t));
        if (entry == end) {
            return flush(&scanner, end - 1);
        }
        TRY(scan_any_object(&scanner, entry, &plans[entry->class_index]));
    }
}
