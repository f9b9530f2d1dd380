/* Where a cut-off core's heap lies and how its pointers are compressed. Each guess is tried on the
 * objects, and is taken only if they bear it out. */
#include "core/base/progress.h"
#include "ddr/hotspot/objects.h"
#include "ddr/hotspot/salvage/salvage.h"

enum {
    WORD = sizeof(uint64_t),
    LARGEST_CLASS_SHIFT = 10,
    PAGE_BYTES = 4096,
    SAMPLE_BYTES = 1 << 20,
    LEAST_EVIDENCE = 8,
    SPACE_ALIGNMENT = 1 << 16, /* every collector begins its spaces and regions on a multiple */
    MOST_STRINGS = 256,
};

static const struct hotspot_class *class_in(const struct hotspot *hotspot,
                                            const struct object_format *format, uint64_t address,
                                            uint64_t *bytes) {
    const uint8_t *header = memory_view(hotspot->memory, address, format->length_offset);
    const struct hotspot_class *type =
        header != NULL ? hotspot_class_at(hotspot->classes, header_klass(format, header)) : NULL;
    header = type != NULL ? memory_view(hotspot->memory, address, type->java.instance_bytes) : NULL;
    *bytes = header != NULL ? object_bytes(format, hotspot->classes, type, header) : 0;
    return *bytes != 0 ? type : NULL;
}

/* How often, near `address`, an object is followed by one of another class. */
static uint64_t count_neighbours(const struct hotspot *hotspot, const struct object_format *format,
                                 uint64_t address) {
    uint64_t count = 0;
    for (uint64_t place = address - smaller(address, SAMPLE_BYTES / 8);
         place < address + SAMPLE_BYTES / 8; place += format->alignment) {
        uint64_t bytes = 0;
        const struct hotspot_class *type = class_in(hotspot, format, place, &bytes);
        const struct hotspot_class *next =
            type != NULL ? class_in(hotspot, format, place + bytes, &bytes) : NULL;
        count += next != NULL && next != type;
    }
    return count;
}

/* If this is the mirror of java.lang.Class, its header names the Klass that it points at. That
 * gives the base for any shift. */
static uint64_t try_mirror(struct hotspot *hotspot, uint64_t mirror, uint64_t klass) {
    const uint8_t *header = memory_view(hotspot->memory, mirror, hotspot->format.length_offset);
    uint64_t best = 0;
    struct object_format guess = hotspot->format;
    for (guess.class_shift = 0; header != NULL && guess.class_shift <= LARGEST_CLASS_SHIFT;
         guess.class_shift++) {
        guess.class_base = 0;
        guess.class_base = klass - header_klass(&guess, header);
        uint64_t bytes = 0;
        if (guess.class_base % PAGE_BYTES != 0 || guess.class_base >= klass ||
            class_in(hotspot, &guess, mirror, &bytes) == NULL) {
            continue;
        }
        const uint64_t count = count_neighbours(hotspot, &guess, mirror);
        if (count > best) {
            best = count;
            hotspot->format = guess;
        }
    }
    return best;
}

static struct error *find_class_encoding(struct hotspot *hotspot) {
    const struct memory *memory = hotspot->memory;
    const uint64_t klass = vm_class_named(&hotspot->vm, "java.lang.Class")->address;
    for (size_t index = 0; index < memory->segments.count; index++) {
        const struct segment *segment = &memory->segments.items[index];
        for (uint64_t address = segment->start;
             segment->state == SEGMENT_PRESENT && address + WORD <= segment->end; address += WORD) {
            if (load_u64(segment->bytes + (address - segment->start)) == klass &&
                try_mirror(hotspot, address - hotspot->classes->mirror_class_offset, klass) >=
                    LEAST_EVIDENCE) {
                return NULL;
            }
        }
        TRY(progress_check());
    }
    return error_create(ERROR_CUT_OFF, "no objects are found: the cut took the heap too");
}

static bool holds_objects(const struct hotspot *hotspot, const struct segment *segment) {
    for (uint64_t start = segment->start; start < segment->end;
         start = align_up(start + 1, SPACE_ALIGNMENT)) {
        uint64_t place = start;
        uint64_t bytes = 0;
        uint32_t length = 0;
        while (length < 4 && class_in(hotspot, &hotspot->format, place, &bytes) != NULL) {
            place += bytes;
            length += bytes >= SAMPLE_BYTES / 4 && place <= segment->end ? 4 : 1;
        }
        if (length >= 4) {
            return true;
        }
    }
    return false;
}

static void list_mappings(const struct hotspot *hotspot, struct area_list *areas) {
    for (size_t index = 0; index < hotspot->memory->segments.count; index++) {
        const struct segment *segment = &hotspot->memory->segments.items[index];
        if (segment->state == SEGMENT_PRESENT && segment->start % WORD == 0 &&
            holds_objects(hotspot, segment)) {
            const uint64_t end = segment->end / WORD * WORD;
            VECTOR_PUSH(
                areas, (struct heap_area){segment->start, end, end, AREA_GENERAL, .guessed = true});
        }
    }
}

static int compare_tops(const void *left, const void *right) {
    return compare_unsigned(((const struct heap_area *)left)->top,
                            ((const struct heap_area *)right)->top);
}

/* Appends what is left of the mapping without the spaces' free parts. They are sorted by top. */
static void add_used_parts(struct heap_area rest, const struct area_list *spaces,
                           struct area_list *areas) {
    for (size_t index = 0; index < spaces->count && spaces->items[index].top < rest.end; index++) {
        const struct heap_area *space = &spaces->items[index];
        if (space->top == space->end || space->end <= rest.start) {
            continue;
        }
        if (space->top > rest.start) {
            struct heap_area used = rest;
            used.top = used.end = space->top;
            VECTOR_PUSH(areas, used);
        }
        rest.start = smaller(space->end, rest.end);
    }
    if (rest.start < rest.end) {
        VECTOR_PUSH(areas, rest);
    }
}

static struct error *list_areas(struct hotspot *hotspot, struct area_list *areas,
                                struct arena *arena, struct notes *notes) {
    (void)arena;
    struct area_list mappings = {0};
    struct area_list spaces = {0};
    list_mappings(hotspot, &mappings);
    struct error *error = salvage_free_space(hotspot, &mappings, &spaces);
    VECTOR_SORT(&spaces, compare_tops);
    for (size_t index = 0; index < mappings.count; index++) {
        add_used_parts(mappings.items[index], &spaces, areas);
    }
    hotspot->vm.walks_freed_space = spaces.count == 0;
    if (hotspot->vm.walks_freed_space) {
        notes_gap(notes,
                  "counts and bytes are upper bounds, and may be several times too high: the "
                  "collector's record of what it had freed was not found, so stale copies of "
                  "objects are included");
    }
    VECTOR_FREE(&mappings);
    VECTOR_FREE(&spaces);
    return error;
}

static struct error *follow_no_forwarding(struct hotspot *hotspot, struct notes *notes) {
    (void)hotspot;
    (void)notes;
    return NULL;
}

const struct collector_operations salvage_collector = {.areas = list_areas,
                                                       .prepare_references = follow_no_forwarding};

/* A String, whose array usually comes right after it. */
struct string_sample {
    uint64_t end;
    uint64_t stored;
};

struct sample_list VECTOR_OF(struct string_sample);

static void sample_strings(struct hotspot *hotspot, const struct heap_area *area,
                           struct sample_list *samples) {
    const struct java_class *string = vm_class_named(&hotspot->vm, "java.lang.String");
    const struct java_field *value = class_instance_field(string, "value");
    const size_t most = samples->count + MOST_STRINGS;
    for (uint64_t place = area->start; value != NULL && place < area->top && samples->count < most;
         place += hotspot->format.alignment) {
        struct string_sample sample = {0};
        if (class_in(hotspot, &hotspot->format, place, &sample.end) == hotspot_class_of(string) &&
            memory_peek(hotspot->memory, place + value->offset, 4, &sample.stored)) {
            sample.end += place;
            VECTOR_PUSH(samples, sample);
        }
    }
}

static size_t count_arrays(const struct hotspot *hotspot, const struct sample_list *samples,
                           uint64_t base, uint32_t shift) {
    size_t count = 0;
    for (size_t index = 0; index < samples->count; index++) {
        uint64_t bytes = 0;
        const struct hotspot_class *type = class_in(
            hotspot, &hotspot->format, base + (samples->items[index].stored << shift), &bytes);
        count += type != NULL && type->shape == SHAPE_PRIMITIVE_ARRAY;
    }
    return count;
}

static bool choose_reference_encoding(struct hotspot *hotspot, const struct sample_list *samples) {
    const uint32_t shifts[] = {0, (uint32_t)__builtin_ctz(hotspot->format.alignment)};
    for (size_t choice = 0; choice < COUNT_OF(shifts); choice++) {
        for (size_t index = 0; index <= samples->count; index++) {
            const struct string_sample *sample = index > 0 ? &samples->items[index - 1] : NULL;
            const uint64_t base = index > 0 ? sample->end - (sample->stored << shifts[choice]) : 0;
            if (base % PAGE_BYTES == 0 &&
                4 * count_arrays(hotspot, samples, base, shifts[choice]) > 3 * samples->count) {
                hotspot->format.reference_base = base;
                hotspot->format.reference_shift = shifts[choice];
                return true;
            }
        }
    }
    return false;
}

static struct error *find_reference_encoding(struct hotspot *hotspot) {
    struct area_list areas = {0};
    struct sample_list samples = {0};
    list_mappings(hotspot, &areas);
    for (size_t index = 0; index < areas.count && samples.count < (size_t)4 * MOST_STRINGS;
         index++) {
        sample_strings(hotspot, &areas.items[index], &samples);
    }
    const bool found = choose_reference_encoding(hotspot, &samples);
    VECTOR_FREE(&samples);
    VECTOR_FREE(&areas);
    return found ? NULL
                 : error_create(ERROR_CUT_OFF,
                                "too little is left to tell how references are compressed");
}

struct error *salvage_encodings(struct hotspot *hotspot) {
    for (size_t index = 0; index < hotspot->process->mappings.count; index++) {
        if (strstr(hotspot->process->mappings.items[index].path, "memfd:java_heap") != NULL) {
            return error_create(ERROR_UNSUPPORTED,
                                "a ZGC heap cannot be salvaged: its references mean nothing "
                                "without the VM's forwarding tables");
        }
    }
    if (hotspot->format.class_bytes != WORD) {
        TRY(find_class_encoding(hotspot));
    }
    return hotspot->format.reference_bytes == WORD ? NULL : find_reference_encoding(hotspot);
}
