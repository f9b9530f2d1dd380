#include "ddr/hotspot/gc/scan.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

enum {
    TARGET_BATCH = 2048,
    WINDOW_SLOTS = 64,
    VECTOR_SLOTS = 16,
};

struct scan_plan {
    const uint32_t *offsets;
    uint32_t count;
    /* Its fields are all there is to it, and each is a plain reference. */
    bool is_simple;
    uint64_t mirror; /* the edge to its class, or 0 */
    /* The same for vector instructions: which of WINDOW_SLOTS compressed slots from `window_offset`
     * on hold references. An array adds as many as its length. */
    bool has_window;
    uint32_t window_offset;
    uint64_t window;
    uint32_t length_offset; /* these two are 0 unless it is an array of objects */
    uint32_t length_mask;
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

static void plan_window(const struct hotspot *hotspot, const struct hotspot_class *type,
                        struct scan_plan *plan) {
    if (type->shape == SHAPE_OBJECT_ARRAY) {
        plan->has_window = hotspot->heal == NULL && type->element_shift == 2;
        plan->window_offset = type->java.instance_bytes;
        plan->length_offset = hotspot->format.length_offset;
        plan->length_mask = UINT32_MAX;
        return;
    }
    plan->has_window = plan->is_simple;
    plan->window_offset = plan->count > 0 ? plan->offsets[0] : 0;
    for (uint32_t field = 0; field < plan->count; field++) {
        const uint32_t distance = plan->offsets[field] - plan->window_offset;
        const uint32_t slot = distance / sizeof(uint32_t);
        plan->has_window &= distance % sizeof(uint32_t) == 0 && slot < WINDOW_SLOTS;
        plan->window |= UINT64_C(1) << (slot % WINDOW_SLOTS);
    }
}

static struct scan_plan *create_plans(const struct heap_map *map) {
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
        plan_window(map->hotspot, type, plan);
    }
    return plans;
}

struct scan_tables scan_tables_create(const struct heap_map *map) {
    return (struct scan_tables){map, create_plans(map), size_table_create(map)};
}

void scan_tables_free(struct scan_tables *tables) {
    free(tables->plans);
    free(tables->sizes.slots);
}

struct scanner {
    const struct heap_map *map;
    const struct hotspot *hotspot;
    batch_visitor *visit;
    void *context;
    const struct heap_entry *entries;
    const uint8_t *const *headers; /* the bytes of each of those */
    struct heap_entry *first;      /* of the batch */
    size_t target_count;
    uint64_t targets[TARGET_BATCH];
};

static const uint8_t *bytes_of(const struct scanner *scanner, const struct heap_entry *entry) {
    return scanner->headers[entry - scanner->entries];
}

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
    const uint8_t *object = bytes_of(scanner, entry);
    for (uint32_t field = 0; field < count; field++) {
        const uint64_t stored =
            load_little(object + offsets[field], scanner->hotspot->format.reference_bytes);
        TRY(add_target(scanner, entry, hotspot_decode(scanner->hotspot, stored)));
    }
    return NULL;
}

static struct error *scan_statics(struct scanner *scanner, struct heap_entry *entry) {
    const struct hotspot_classes *classes = scanner->map->classes;
    if (classes->mirror_class_offset + sizeof(uint64_t) > entry->bytes) {
        return NULL;
    }
    const uint8_t *mirror = bytes_of(scanner, entry);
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
    const uint32_t width = scanner->hotspot->format.reference_bytes;
    const uint8_t *header = bytes_of(scanner, entry);
    const uint8_t *elements = header + type->java.instance_bytes;
    const uint32_t length = true_array_length(
        scanner->map, entry->address, load_u32(header + scanner->hotspot->format.length_offset));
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
        hotspot_class_of(scanner->map->classes->list.items[entry->class_index]);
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
    const uint8_t *const *header = scanner->headers + (entry - scanner->entries);
    size_t count = scanner->target_count;
    for (; entry < end; entry++) {
        const struct scan_plan plan = plans[entry->class_index];
        if (!plan.is_simple || count + plan.count >= TARGET_BATCH) {
            break;
        }
        const uint8_t *object = *header++;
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

#ifdef __x86_64__
/* The same with AVX-512, for compressed references. There is no loop over an object's fields, whose
 * end the processor would guess wrongly wherever classes are mixed. */
__attribute__((target("avx512f,bmi2,popcnt"))) static struct heap_entry *
scan_windows(struct scanner *scanner, const struct scan_plan *plans, struct heap_entry *entry,
             const struct heap_entry *end) {
    const uint8_t *const *header = scanner->headers + (entry - scanner->entries);
    const __m512i base = _mm512_set1_epi64((int64_t)scanner->hotspot->format.reference_base);
    const __m512i shift = _mm512_set1_epi64(scanner->hotspot->format.reference_shift);
    uint64_t *target = scanner->targets + scanner->target_count;
    for (; entry < end && target < scanner->targets + TARGET_BATCH - WINDOW_SLOTS; entry++) {
        const struct scan_plan *plan = &plans[entry->class_index];
        const uint8_t *object = *header++;
        const uint32_t length = load_u32(object + plan->length_offset) & plan->length_mask;
        if (!plan->has_window || length > WINDOW_SLOTS) {
            break;
        }
        const uint64_t *first = target;
        const uint8_t *slots = object + plan->window_offset;
        uint64_t window = plan->window | _bzhi_u64(UINT64_MAX, length);
        do {
            const __m512i stored = _mm512_maskz_loadu_epi32((__mmask16)window, slots);
            const __mmask16 non_null = _mm512_test_epi32_mask(stored, stored);
            const __m512i packed = _mm512_maskz_compress_epi32(non_null, stored);
            const __m512i low = _mm512_cvtepu32_epi64(_mm512_castsi512_si256(packed));
            const int found = __builtin_popcount(non_null);
            _mm512_storeu_si512(target, _mm512_add_epi64(base, _mm512_sllv_epi64(low, shift)));
            if (found > VECTOR_SLOTS / 2) {
                const __m512i high = _mm512_cvtepu32_epi64(_mm512_extracti64x4_epi64(packed, 1));
                _mm512_storeu_si512(target + VECTOR_SLOTS / 2,
                                    _mm512_add_epi64(base, _mm512_sllv_epi64(high, shift)));
            }
            target += found;
            slots += sizeof(stored);
            window >>= VECTOR_SLOTS;
        } while (window != 0);
        *target = plan->mirror;
        target += plan->mirror != 0;
        entry->target_count = (uint32_t)(target - first);
    }
    scanner->target_count = (size_t)(target - scanner->targets);
    return entry;
}
#endif

static inline struct heap_entry *scan_quickly(struct scanner *scanner,
                                              const struct scan_plan *plans,
                                              struct heap_entry *entry,
                                              const struct heap_entry *end) {
    if (scanner->hotspot->format.reference_bytes != sizeof(uint32_t)) {
        return scan_simple_objects(scanner, plans, entry, end, sizeof(uint64_t));
    }
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f")) {
        return scan_windows(scanner, plans, entry, end);
    }
#endif
    return scan_simple_objects(scanner, plans, entry, end, sizeof(uint32_t));
}

CLONED_FOR_NEWER_PROCESSORS
static struct error *scan_entries(const struct heap_map *map, const struct scan_plan *plans,
                                  struct heap_entry *entries, const uint8_t *const *headers,
                                  size_t count, batch_visitor *visit, void *context) {
    struct scanner scanner; /* whose targets are not worth clearing */
    scanner.map = map;
    scanner.hotspot = map->hotspot;
    scanner.entries = entries;
    scanner.headers = headers;
    scanner.visit = visit;
    scanner.context = context;
    scanner.first = entries;
    scanner.target_count = 0;
    struct heap_entry *end = entries + count;
    for (struct heap_entry *entry = entries;; entry++) {
        entry = scan_quickly(&scanner, plans, entry, end);
        if (entry == end) {
            return flush(&scanner, end - 1);
        }
        TRY(scan_any_object(&scanner, entry, &plans[entry->class_index]));
    }
}

struct error *scan_objects(const struct scan_tables *tables, const struct heap_run *run,
                           struct heap_entry *entries, size_t count, batch_visitor *visit,
                           void *context) {
    const uint8_t *headers[WALK_BATCH];
    for (size_t index = 0; index < count; index++) {
        headers[index] = run_bytes(run, entries[index].address);
    }
    return count > 0
               ? scan_entries(tables->map, tables->plans, entries, headers, count, visit, context)
               : NULL;
}

struct error *scan_scattered(const struct scan_tables *tables, const struct heap_run *runs,
                             const struct heap_location *objects, size_t count,
                             batch_visitor *visit, void *context) {
    struct heap_entry entries[SCAN_BATCH];
    const uint8_t *headers[SCAN_BATCH];
    const size_t kept =
        read_scattered(tables->map, &tables->sizes, runs, objects, count, entries, headers);
    return kept > 0
               ? scan_entries(tables->map, tables->plans, entries, headers, kept, visit, context)
               : NULL;
}
