/* Where fields lie. The VM stores no offsets: it works them out from the ROM class whenever it
 * needs them, by the rules of runtime/vm/resolvefield.cpp and ObjectFieldInfo.cpp. So do we, and
 * the instance size that the VM recorded checks the result.
 *
 * A class's fields follow its superclass's in three areas: those of 8 bytes, references, and the
 * rest, which take 4 bytes each. One field of 4 bytes may fill a gap, the backfill slot. */
#include "ddr/j9core/classes.h"

enum field_area {
    AREA_DOUBLES,
    AREA_REFERENCES,
    AREA_SINGLES,
    AREA_COUNT
};

enum {
    SINGLE_BYTES = 4,
    NO_BACKFILL = 0,
    MOST_FIELDS = 1 << 17,
};

struct placed_field {
    struct java_field java;
    enum field_area area;
};

struct field_reading {
    const struct j9 *j9;
    struct reader reader;
    struct arena *arena;
    struct j9_class *type;
    VECTOR(struct placed_field) fields;
    uint64_t declared[AREA_COUNT]; /* instance fields */
    uint64_t hidden[AREA_COUNT];
};

static uint64_t read(struct field_reading *reading, uint64_t base, const char *field) {
    return j9_read(reading->j9, &reading->reader, base, field);
}

static bool flagged(struct field_reading *reading, uint64_t modifiers, const char *flag) {
    return j9_flagged(reading->j9, &reading->reader, modifiers, flag);
}

/* `offset` is 0 but for a field that the VM added. Returns the modifiers. */
static uint64_t add_field(struct field_reading *reading, uint64_t shape, uint64_t offset) {
    const uint64_t modifiers = read(reading, shape, "J9ROMFieldShape.modifiers");
    const uint64_t pair = read(reading, shape, "J9ROMFieldShape.nameAndSignature");
    const uint64_t name = read(reading, pair, "J9ROMNameAndSignature.name");
    const uint64_t signature = read(reading, pair, "J9ROMNameAndSignature.signature");
    const struct placed_field field = {
        .java = {.name = j9_read_utf8(&reading->reader, name, reading->arena),
                 .signature = j9_read_utf8(&reading->reader, signature, reading->arena),
                 .owner = &reading->type->java,
                 .offset = (uint32_t)offset,
                 .access = (uint16_t)modifiers,
                 .injected = offset != 0},
        .area = flagged(reading, modifiers, "J9FieldFlagObject")   ? AREA_REFERENCES
                : flagged(reading, modifiers, "J9FieldSizeDouble") ? AREA_DOUBLES
                                                                   : AREA_SINGLES,
    };
    const char letter = field_type(&field.java);
    if ((letter == 'L') != (field.area == AREA_REFERENCES) ||
        (letter != 'L' && primitive_bytes(letter) == 0)) {
        reader_fail(&reading->reader, error_at(ERROR_DAMAGED, shape, "a field has no type"));
    }
    VECTOR_PUSH(&reading->fields, field);
    if (!field_is_static(&field.java)) {
        (offset != 0 ? reading->hidden : reading->declared)[field.area]++;
    }
    return modifiers;
}

static uint64_t skip_annotations(struct reader *reader, uint64_t address) {
    return address + SINGLE_BYTES + align_up(reader_unsigned(reader, address, 4), SINGLE_BYTES);
}

static void add_declared_fields(struct field_reading *reading) {
    const uint64_t rom_class = reading->type->rom_class;
    const uint64_t count =
        smaller(read(reading, rom_class, "J9ROMClass.romFieldCount"), MOST_FIELDS);
    uint64_t shape = read(reading, rom_class, "J9ROMClass.romFields");
    for (uint64_t index = 0; index < count && reading->reader.error == NULL; index++) {
        const uint64_t modifiers = add_field(reading, shape, 0);
        shape += j9_size(reading->j9, &reading->reader, "J9ROMFieldShape");
        if (flagged(reading, modifiers, "J9FieldFlagConstant")) {
            shape += flagged(reading, modifiers, "J9FieldSizeDouble") ? 8 : SINGLE_BYTES;
        }
        shape += flagged(reading, modifiers, "J9FieldFlagHasGenericSignature") ? SINGLE_BYTES : 0;
        if (flagged(reading, modifiers, "J9FieldFlagHasFieldAnnotations")) {
            shape = skip_annotations(&reading->reader, shape);
        }
        if (flagged(reading, modifiers, "J9FieldFlagHasTypeAnnotations")) {
            shape = skip_annotations(&reading->reader, shape);
        }
    }
}

/* The VM adds fields of its own to a few of the JDK's classes, and records their offsets. */
static void add_named_hidden_fields(struct field_reading *reading) {
    struct reader *reader = &reading->reader;
    const uint64_t own = read(reading, reading->type->rom_class, "J9ROMClass.className");
    const uint64_t size = sizeof(uint16_t) + reader_unsigned(reader, own, sizeof(uint16_t));
    const uint8_t *own_name = reader_view(reader, own, size);
    struct list_guard guard = {0};
    for (uint64_t field = read(reading, reading->j9->java_vm, "J9JavaVM.hiddenInstanceFields");
         list_continues(&guard, reader, field);
         field = read(reading, field, "J9HiddenInstanceField.next")) {
        const uint8_t *name = memory_view(
            reader->memory, read(reading, field, "J9HiddenInstanceField.className"), size);
        if (name != NULL && memcmp(name, own_name, size) == 0) {
            add_field(reading, read(reading, field, "J9HiddenInstanceField.shape"),
                      read(reading, field, "J9HiddenInstanceField.fieldOffset"));
        }
    }
}

/* A lock word and a link for the finalizer belong to the first class that needs them. Object's own
 * lock word is left out of the model, since a subclass that needs none reuses its place. */
static void add_hidden_fields(struct field_reading *reading) {
    const struct java_class *type = &reading->type->java;
    const uint64_t java_vm = reading->j9->java_vm;
    if (type->super == NULL) {
        reading->hidden[reading->j9->format.reference_bytes == 8 ? AREA_DOUBLES : AREA_SINGLES]++;
        return;
    }
    const uint64_t lock = read(reading, type->address, "J9Class.lockOffset");
    if (lock != UINT64_MAX &&
        read(reading, type->super->address, "J9Class.lockOffset") == UINT64_MAX) {
        add_field(reading, read(reading, java_vm, "J9JavaVM.hiddenLockwordFieldShape"), lock);
    }
    const uint64_t link = read(reading, type->address, "J9Class.finalizeLinkOffset");
    if (link != 0 && read(reading, type->super->address, "J9Class.finalizeLinkOffset") == 0) {
        add_field(reading, read(reading, java_vm, "J9JavaVM.hiddenFinalizeLinkFieldShape"), link);
    }
    if (type->loader == 0) {
        add_named_hidden_fields(reading);
    }
}

/* Offsets here count from the object's start. */
struct field_plan {
    uint64_t start;             /* of the first area */
    uint64_t backfill;          /* or NO_BACKFILL */
    enum field_area backfilled; /* which area gives a field to the backfill slot, or AREA_COUNT */
    uint64_t counts[AREA_COUNT];
    uint64_t granule; /* to which the whole is rounded up */
};

static struct field_plan plan_after_superclass(struct field_reading *reading) {
    const struct java_class *type = &reading->type->java;
    const uint64_t header = reading->j9->format.reference_bytes;
    struct field_plan plan = {.start = header, .backfilled = AREA_COUNT, .granule = 8};
    if (type->super == NULL ||
        (read(reading, type->address, "J9Class.lockOffset") == UINT64_MAX &&
         read(reading, type->super->address, "J9Class.lockOffset") != UINT64_MAX)) {
        return plan;
    }
    plan.start += read(reading, type->super->address, "J9Class.totalInstanceSize");
    const uint64_t backfill = read(reading, type->super->address, "J9Class.backfillOffset");
    plan.backfill = backfill != plan.start ? backfill : NO_BACKFILL;
    return plan;
}

static void plan_packed(const struct field_reading *reading, struct field_plan *plan) {
    for (size_t area = 0; area < AREA_COUNT; area++) {
        plan->counts[area] = reading->declared[area] + reading->hidden[area];
    }
    if (plan->start % 8 != 0 && plan->counts[AREA_DOUBLES] > 0) {
        plan->backfill = plan->start;
        plan->start += SINGLE_BYTES;
    }
    if (plan->backfill == NO_BACKFILL) {
        return;
    }
    const bool reference_fits = reading->j9->format.reference_bytes == SINGLE_BYTES;
    if (reading->declared[AREA_SINGLES] == 0 && reference_fits &&
        plan->counts[AREA_REFERENCES] > 0) {
        plan->backfilled = AREA_REFERENCES;
    } else if (plan->counts[AREA_SINGLES] > 0) {
        plan->backfilled = AREA_SINGLES;
    } else {
        return;
    }
    plan->counts[plan->backfilled]--;
}

/* The fields of a @Contended class get cache lines to themselves, after the hidden ones. */
static void plan_contended(const struct field_reading *reading, uint64_t line_bytes,
                           struct field_plan *plan) {
    const uint64_t end = plan->start + 8 * reading->hidden[AREA_DOUBLES] +
                         reading->j9->format.reference_bytes * reading->hidden[AREA_REFERENCES] +
                         SINGLE_BYTES * reading->hidden[AREA_SINGLES];
    plan->start = end / 8 * 8 + line_bytes;
    plan->granule = line_bytes;
    memcpy(plan->counts, reading->declared, sizeof(plan->counts));
}

static void place_instance_fields(struct field_reading *reading) {
    const struct j9 *j9 = reading->j9;
    const uint64_t widths[] = {8, j9->format.reference_bytes, SINGLE_BYTES};
    const uint64_t extra = read(reading, reading->type->rom_class, "J9ROMClass.extraModifiers");
    const uint64_t line_bytes = flagged(reading, extra, "J9AccClassIsContended")
                                    ? read(reading, j9->java_vm, "J9JavaVM.dCacheLineSize")
                                    : 0;
    struct field_plan plan = plan_after_superclass(reading);
    if (line_bytes != 0) {
        plan_contended(reading, line_bytes, &plan);
    } else {
        plan_packed(reading, &plan);
    }
    uint64_t next[AREA_COUNT + 1] = {plan.start};
    for (size_t area = 0; area < AREA_COUNT; area++) {
        next[area + 1] = next[area] + plan.counts[area] * widths[area];
    }
    for (size_t index = 0; index < reading->fields.count; index++) {
        struct placed_field *field = &reading->fields.items[index];
        if (field->java.injected || field_is_static(&field->java)) {
            continue;
        }
        const bool backfills = field->area == plan.backfilled;
        field->java.offset = (uint32_t)(backfills ? plan.backfill : next[field->area]);
        next[field->area] += backfills ? 0 : widths[field->area];
        plan.backfilled = backfills ? AREA_COUNT : plan.backfilled;
    }
    const uint64_t address = reading->type->java.address;
    if (align_up(next[AREA_COUNT], plan.granule) !=
        j9->format.reference_bytes + read(reading, address, "J9Class.totalInstanceSize")) {
        reader_fail(&reading->reader, error_at(ERROR_DAMAGED, address,
                                               "its fields do not add up to its instance size"));
    }
}

/* Statics lie outside the heap, a word each: references, then small primitives, then wide ones. */
static void place_statics(struct field_reading *reading, uint64_t *addresses) {
    const struct j9_class *type = reading->type;
    const uint64_t base = read(reading, type->java.address, "J9Class.ramStatics");
    uint64_t next[AREA_COUNT] = {0};
    next[AREA_SINGLES] = read(reading, type->rom_class, "J9ROMClass.objectStaticCount");
    next[AREA_DOUBLES] =
        next[AREA_SINGLES] + read(reading, type->rom_class, "J9ROMClass.singleScalarStaticCount");
    for (size_t index = 0; index < reading->fields.count && base != 0; index++) {
        const struct placed_field *field = &reading->fields.items[index];
        if (field_is_static(&field->java) && !type->java.dormant) {
            addresses[index] = base + sizeof(uint64_t) * next[field->area]++;
        }
    }
}

struct error *j9_read_fields(const struct j9 *j9, struct arena *arena, struct j9_class *type) {
    struct field_reading reading = {
        .j9 = j9, .reader = j9_reader(j9), .arena = arena, .type = type};
    add_declared_fields(&reading);
    if ((type->modifiers & JAVA_ACCESS_INTERFACE) == 0) {
        add_hidden_fields(&reading);
        place_instance_fields(&reading);
    }
    const size_t count = reading.reader.error == NULL ? reading.fields.count : 0;
    uint64_t *addresses = arena_allocate(arena, reading.fields.count, sizeof(*addresses));
    place_statics(&reading, addresses);
    struct java_field *fields = arena_allocate(arena, count, sizeof(*fields));
    for (size_t index = 0; index < count; index++) {
        fields[index] = reading.fields.items[index].java;
    }
    type->java.fields = fields;
    type->java.field_count = (uint32_t)count;
    type->static_addresses = addresses;
    VECTOR_FREE(&reading.fields);
    return reading.reader.error;
}
