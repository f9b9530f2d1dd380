#include "core/base/limits.h"
#include "core/base/progress.h"
#include "ddr/hotspot/salvage/salvage.h"

enum {
    WORD = sizeof(uint64_t),
    PRIMARY_SUPERS = 8,
    MOST_VTABLES = 64,
    /* Element types, in the second lowest byte of an array's layout helper. */
    TYPE_BYTE = 8,
    TYPE_OBJECT = 12,
};

struct klass_layout {
    struct vm_field primary_supers, own_place, layout_helper, loader_data;
};

static const struct layout_row rows[] = {
    REQUIRED_FIELD(struct klass_layout, primary_supers, "Klass::_primary_supers[0]"),
    REQUIRED_FIELD(struct klass_layout, own_place, "Klass::_super_check_offset"),
    REQUIRED_FIELD(struct klass_layout, layout_helper, "Klass::_layout_helper"),
    REQUIRED_FIELD(struct klass_layout, loader_data, "InstanceKlass::_class_loader_data"),
};

struct klass_scan {
    const struct memory *memory;
    struct klass_layout layout;
    uint64_t vtables[MOST_VTABLES];
    size_t vtable_count;
};

static bool knows_vtable(const struct klass_scan *scan, uint64_t word) {
    for (size_t index = 0; index < scan->vtable_count; index++) {
        if (scan->vtables[index] == word) {
            return true;
        }
    }
    return false;
}

/* The first superclass that any class lists is java.lang.Object, which lists itself there. */
static bool descends_from_object(const struct klass_scan *scan, uint64_t klass) {
    const uint64_t first = scan->layout.primary_supers.offset;
    uint64_t object = 0;
    uint64_t listed = 0;
    uint64_t place = 0;
    return memory_peek(scan->memory, klass + first, WORD, &object) &&
           memory_peek(scan->memory, object + first, WORD, &listed) && listed == object &&
           memory_peek(scan->memory, object + scan->layout.own_place.offset, 4, &place) &&
           place == first;
}

/* A class lists itself among its superclasses, and records at which offset. That is true of no
 * interface, but those share their C++ vtables with the classes that are found this way. Object
 * itself is passed over: one pointer to itself is too little to tell it from other C++ objects. */
static bool learn_vtables(struct klass_scan *scan, const struct segment *segment) {
    const uint64_t first = scan->layout.primary_supers.offset;
    bool has_classes = false;
    for (uint64_t address = segment->start; address + WORD <= segment->end; address += WORD) {
        const uint64_t klass = load_u64(segment->bytes + (address - segment->start));
        uint64_t place = 0;
        uint64_t vtable = 0;
        if (address - klass - first - WORD < (uint64_t)(PRIMARY_SUPERS - 1) * WORD &&
            memory_peek(scan->memory, klass + scan->layout.own_place.offset, 4, &place) &&
            place == address - klass && memory_peek(scan->memory, klass, WORD, &vtable) &&
            memory_segment(scan->memory, vtable) != NULL && descends_from_object(scan, klass)) {
            has_classes = true;
            if (!knows_vtable(scan, vtable) && scan->vtable_count < MOST_VTABLES) {
                scan->vtables[scan->vtable_count++] = vtable;
            }
        }
    }
    return has_classes;
}

static void list_klasses(const struct klass_scan *scan, const struct segment *segment,
                         struct klass_search *search) {
    for (uint64_t address = segment->start;
         address + WORD <= segment->end &&
         search->listed.count + search->archived.count < LIMIT_CLASSES;
         address += WORD) {
        uint64_t loader = 0;
        if (knows_vtable(scan, load_u64(segment->bytes + (address - segment->start))) &&
            memory_peek(scan->memory, address + scan->layout.loader_data.offset, WORD, &loader) &&
            descends_from_object(scan, address)) {
            struct address_list *list = loader != 0 ? &search->listed : &search->archived;
            VECTOR_PUSH(list, address);
            if (loader != 0) {
                VECTOR_PUSH(&search->loaders, loader);
            }
        }
    }
}

static void read_sizes(const struct klass_scan *scan, const struct address_list *klasses,
                       struct object_format *format) {
    uint32_t all_sizes = 256;
    for (size_t index = 0; index < klasses->count; index++) {
        uint64_t helper = 0;
        memory_peek(scan->memory, klasses->items[index] + scan->layout.layout_helper.offset, 4,
                    &helper);
        const uint32_t type = (helper >> 8) & 0xff;
        const uint32_t header = (helper >> 16) & 0xff;
        if (helper <= INT32_MAX) {
            all_sizes |= (uint32_t)helper & ~UINT32_C(7);
        } else if (type == TYPE_BYTE) {
            format->class_bytes = header < 16 ? 0 : header == 16 ? 4 : 8;
        } else if (type == TYPE_OBJECT) {
            format->reference_bytes = (helper & 0xff) == 2 ? 4 : 8;
        }
    }
    format->alignment = UINT32_C(1) << __builtin_ctz(all_sizes);
    format->length_offset = WORD + format->class_bytes;
}

static struct error *scan_segments(struct klass_scan *scan, struct klass_search *search) {
    VECTOR(const struct segment *) holding = {0};
    struct error *error = NULL;
    progress_begin("searching for classes", scan->memory->segments.count);
    for (size_t index = 0; index < scan->memory->segments.count && error == NULL; index++) {
        const struct segment *segment = &scan->memory->segments.items[index];
        if (segment->state == SEGMENT_PRESENT && learn_vtables(scan, segment)) {
            VECTOR_PUSH(&holding, segment);
        }
        progress_advance(1);
        error = progress_check();
    }
    progress_end();
    for (size_t index = 0; index < holding.count; index++) {
        list_klasses(scan, holding.items[index], search);
    }
    VECTOR_FREE(&holding);
    return error;
}

struct error *salvage_klasses(struct hotspot *hotspot, struct notes *notes,
                              struct klass_search *search) {
    struct klass_scan scan = {.memory = hotspot->memory};
    struct object_format *format = &hotspot->format;
    TRY(LAYOUT_BIND(&hotspot->layout, rows, &scan.layout));
    TRY(scan_segments(&scan, search));
    address_list_sort_distinct(&search->loaders);
    read_sizes(&scan, &search->listed, format);
    if (format->reference_bytes == 0) {
        return error_create(ERROR_CUT_OFF, "the cut took them too, so the objects have no sizes");
    }
    const struct layout_constant *shift =
        layout_constant(&hotspot->layout, "markWord::klass_shift");
    format->class_mark_shift = shift != NULL ? (uint32_t)shift->value % 64 : 0;
    hotspot->vm.reference_bytes = format->reference_bytes;
    notes_gap(notes, "salvaged from a cut-off core: classes and objects were found by their looks, "
                     "so some may be missing");
    return NULL;
}
