#include "core/coresight/snapshot.h"

#include <string.h>

#include "core/base/limits.h"
#include "core/base/text.h"

enum {
    CPSR_THUMB = 1 << 5,
    CPSR_32_BIT = 1 << 4,
    HIGHEST_TRACE_ID = 0x6f,
    MOST_IMAGE_KEYS = 16, /* bounds the search for a repeated one */
};

bool is_snapshot_file(const struct dump_file *file) {
    char start[1024] = {0};
    memcpy(start, file->bytes, smaller(file->size, sizeof(start) - 1));
    return strcasestr(start, "[snapshot]") != NULL;
}

static bool starts_with(const char *text, const char *start) {
    return strncasecmp(text, start, strlen(start)) == 0;
}

static const struct ini_entry *find_register(const struct ini_file *device, const char *name) {
    static const char *const aliases[][2] = {{"sp", "r13"}, {"lr", "r14"},      {"pc", "r15"},
                                             {"x30", "lr"}, {"pstate", "cpsr"}, {"cpsr", "xpsr"}};
    const struct ini_entry *entry = ini_entry(device, "regs", name);
    for (size_t index = 0; entry == NULL && index < COUNT_OF(aliases); index++) {
        if (strcmp(name, aliases[index][0]) == 0) {
            entry = ini_entry(device, "regs", aliases[index][1]);
        }
    }
    return entry;
}

static struct error *read_registers(const struct ini_file *device, struct snapshot_core *core) {
    const bool microcontroller = starts_with(core->type, "Cortex-M");
    uint64_t status = find_register(device, "x0") != NULL ? 0 : CPSR_32_BIT;
    TRY(ini_number(device, find_register(device, "cpsr"), &status));
    const bool is_32_bit = microcontroller || (status & CPSR_32_BIT) != 0;
    core->processor = processor_for(is_32_bit ? ARCHITECTURE_ARM : ARCHITECTURE_AARCH64);
    core->thumb = microcontroller || (is_32_bit && (status & CPSR_THUMB) != 0);
    for (uint32_t number = 0; number < core->processor->register_count; number++) {
        const struct ini_entry *entry =
            find_register(device, core->processor->register_names[number]);
        uint64_t value = 0;
        TRY(ini_number(device, entry, &value));
        if (entry != NULL) {
            registers_set(&core->registers, number, value, 0);
        }
    }
    return NULL;
}

static void add_segment(struct snapshot *snapshot, struct snapshot_core *core,
                        struct segment segment) {
    segment.permissions = SEGMENT_READABLE | SEGMENT_EXECUTABLE;
    memory_add(&core->memory, segment);
    memory_add(&snapshot->memory, segment);
}

/* `section` holds only the entries of one [dump]. An image that is absent costs only itself. */
static struct error *read_image(struct snapshot *snapshot, const struct ini_file *section,
                                struct snapshot_core *core, struct notes *notes) {
    const char *heading = section->entries[0].section;
    const char *name = NULL;
    const char *unused = NULL;
    uint64_t address = 0;
    uint64_t offset = 0;
    TRY(ini_require(section, heading, "file", &name));
    TRY(ini_require(section, heading, "address", &unused));
    TRY(ini_number(section, ini_entry(section, heading, "address"), &address));
    TRY(ini_number(section, ini_entry(section, heading, "offset"), &offset));
    const struct dump_file *file = NULL;
    struct error *error = folder_map(&snapshot->folder, name, &file);
    if (error != NULL && error->kind == ERROR_SYSTEM) {
        notes_warn(notes, "a memory image is missing: %s", error->message);
        error_free(error);
        return NULL;
    }
    TRY(error_context(error, "%s", section->name));
    const uint64_t present = file->size - smaller(offset, file->size);
    uint64_t length = present;
    TRY(ini_number(section, ini_entry(section, heading, "length"), &length));
    length = smaller(length, UINT64_MAX - address);
    const uint64_t cut = address + smaller(length, present);
    add_segment(snapshot, core,
                (struct segment){address, cut, file->bytes + file->size - present, name,
                                 SEGMENT_PRESENT, 0});
    add_segment(snapshot, core,
                (struct segment){cut, address + length, NULL, name, SEGMENT_CUT_OFF, 0});
    if (length > present) {
        notes_warn(notes, "%s is cut off at offset %" PRIu64, name, file->size);
    }
    return NULL;
}

/* Sections of one name can follow one another, and then only a repeated key tells them apart. */
static size_t end_of_section(const struct ini_file *device, size_t first) {
    const char *heading = device->entries[first].section;
    struct ini_file section = {device->name, device->entries + first, 1};
    for (; first + section.count < device->count; section.count++) {
        const struct ini_entry *next = &section.entries[section.count];
        if (strcmp(next->section, heading) != 0 ||
            (starts_with(heading, "dump") && section.count < MOST_IMAGE_KEYS &&
             ini_entry(&section, heading, next->name) != NULL)) {
            break;
        }
    }
    return first + section.count;
}

static struct error *read_core(struct snapshot *snapshot, const struct ini_file *device,
                               struct snapshot_core *core, struct notes *notes) {
    TRY(read_registers(device, core));
    for (size_t first = 0, end; first < device->count; first = end) {
        const char *heading = device->entries[first].section;
        end = end_of_section(device, first);
        if (starts_with(heading, "dump")) {
            const struct ini_file section = {device->name, device->entries + first, end - first};
            TRY(read_image(snapshot, &section, core, notes));
        }
    }
    memory_seal(&core->memory);
    return NULL;
}

static struct error *read_source(struct snapshot *snapshot, struct trace_source source) {
    if (starts_with(source.type, "ETM4")) {
        source.protocol = PROTOCOL_ETM4;
    } else if (starts_with(source.type, "ETE")) {
        source.protocol = PROTOCOL_ETE;
    } else if (starts_with(source.type, "PTM") || starts_with(source.type, "PFT")) {
        source.protocol = PROTOCOL_PTM;
    } else if (!starts_with(source.type, "ETM3")) {
        /* These two carry what software wrote, and no instructions. */
        if (!starts_with(source.type, "ITM") && !starts_with(source.type, "STM")) {
            notes_gap(&snapshot->notes,
                      "%s is an %s, and only ETMv3, PTM, ETMv4 and ETE are decoded", source.name,
                      source.type);
        }
        return NULL;
    }
    const char *name = protocol_is_etm4_or_later(source.protocol) ? "TRCTRACEIDR" : "ETMTRACEIDR";
    const char *unused = NULL;
    uint64_t id = 0;
    TRY(ini_require(&source.device, "regs", name, &unused));
    TRY(ini_number(&source.device, ini_entry(&source.device, "regs", name), &id));
    source.id = id & 0x7f;
    VECTOR_PUSH(&snapshot->sources, source);
    return NULL;
}

static struct error *read_device(struct snapshot *snapshot, const char *file, struct notes *notes) {
    struct ini_file device;
    const char *name = NULL;
    const char *kind = NULL;
    TRY(folder_read_ini(&snapshot->folder, file, &device));
    TRY(ini_require(&device, "device", "name", &name));
    TRY(ini_require(&device, "device", "class", &kind));
    const char *type = ini_value(&device, "device", "type");
    type = type != NULL ? type : "unknown";
    if (strcasecmp(kind, "core") == 0) {
        VECTOR_PUSH(&snapshot->cores, (struct snapshot_core){.name = name, .type = type});
        return read_core(snapshot, &device, &snapshot->cores.items[snapshot->cores.count - 1],
                         notes);
    }
    return strcasecmp(kind, "trace_source") == 0
               ? read_source(snapshot,
                             (struct trace_source){.name = name, .type = type, .device = device})
               : NULL;
}

/* The first entry of this name and value, in `section` unless that is null. */
static const struct ini_entry *entry_with_value(const struct ini_file *ini, const char *section,
                                                const char *name, const char *value) {
    for (size_t index = 0; index < ini->count; index++) {
        const struct ini_entry *entry = &ini->entries[index];
        if (strcasecmp(entry->value, value) == 0 &&
            (name == NULL || strcasecmp(entry->name, name) == 0) &&
            (section == NULL || strcasecmp(entry->section, section) == 0)) {
            return entry;
        }
    }
    return NULL;
}

static struct error *parse_format(const char *name, enum buffer_format *format) {
    static const char *const names[] = {[BUFFER_UNFRAMED] = "source_data",
                                        [BUFFER_FRAMES] = "coresight",
                                        [BUFFER_DSTREAM] = "dstream_coresight"};
    for (size_t index = 0; index < COUNT_OF(names); index++) {
        if (strcasecmp(name, names[index]) == 0) {
            *format = (enum buffer_format)index;
            return NULL;
        }
    }
    return error_create(
        ERROR_UNSUPPORTED,
        "its buffer has the format %s, not coresight, dstream_coresight or source_data", name);
}

/* Leaves the source without a buffer if it wrote to none. */
static struct error *connect_source(struct snapshot *snapshot, const struct ini_file *metadata,
                                    struct trace_source *source) {
    const struct ini_entry *core =
        entry_with_value(metadata, "core_trace_sources", NULL, source->name);
    if (core != NULL) {
        error_free(snapshot_find_core(snapshot, core->name, &source->core));
    }
    const char *buffer = ini_value(metadata, "source_buffers", source->name);
    if (buffer == NULL) {
        return NULL;
    }
    const struct ini_entry *named = entry_with_value(metadata, NULL, "name", buffer);
    if (named == NULL) {
        return error_create(ERROR_FORMAT, "%s describes no buffer %s", metadata->name, buffer);
    }
    const char *format = NULL;
    TRY(ini_require(metadata, named->section, "file", &source->buffer_name));
    TRY(ini_require(metadata, named->section, "format", &format));
    TRY(parse_format(format, &source->format));
    if (source->format != BUFFER_UNFRAMED && (source->id == 0 || source->id > HIGHEST_TRACE_ID)) {
        return error_create(ERROR_FORMAT, "its trace id, 0x%x, is a reserved one", source->id);
    }
    return error_context(folder_map(&snapshot->folder, source->buffer_name, &source->buffer), "%s",
                         metadata->name);
}

static struct error *connect_sources(struct snapshot *snapshot, const char *metadata_name) {
    struct ini_file metadata = {0};
    if (metadata_name != NULL) {
        TRY(folder_read_ini(&snapshot->folder, metadata_name, &metadata));
    }
    size_t kept = 0;
    for (size_t index = 0; index < snapshot->sources.count; index++) {
        struct trace_source source = snapshot->sources.items[index];
        struct error *error = connect_source(snapshot, &metadata, &source);
        if (error != NULL && error->kind == ERROR_USAGE) {
            return error;
        }
        TRY(notes_absorb(&snapshot->notes, error, "the trace of %s is left out", source.name));
        if (source.buffer != NULL) {
            snapshot->sources.items[kept++] = source;
        }
    }
    /* Idle trace units are usual, but a snapshot with only such has probably misspelt a name. */
    for (size_t index = 0; kept == 0 && index < snapshot->sources.count; index++) {
        const char *name = snapshot->sources.items[index].name;
        if (ini_value(&metadata, "source_buffers", name) == NULL) {
            notes_warn(&snapshot->notes, "no buffer is listed for \"%s\" in [source_buffers]",
                       name);
        }
    }
    snapshot->sources.count = kept;
    return NULL;
}

static struct error *read_snapshot(struct snapshot *snapshot, const char *folder,
                                   struct notes *notes) {
    struct ini_file index;
    TRY(folder_open(folder, &snapshot->folder));
    struct error *error = folder_read_ini(&snapshot->folder, "snapshot.ini", &index);
    TRY(error != NULL && error->kind == ERROR_SYSTEM
            ? error_context(error, "%s is a folder, but not an Arm CoreSight snapshot", folder)
            : error);
    size_t devices = 0;
    for (size_t entry = 0; entry < index.count; entry++) {
        if (strcasecmp(index.entries[entry].section, "device_list") != 0) {
            continue;
        }
        if (++devices > LIMIT_SNAPSHOT_DEVICES) {
            return error_create(ERROR_LIMIT, "snapshot.ini lists more than %d devices",
                                LIMIT_SNAPSHOT_DEVICES);
        }
        TRY(read_device(snapshot, index.entries[entry].value, notes));
    }
    if (devices == 0) {
        return error_create(ERROR_FORMAT, "snapshot.ini in %s has no [device_list]", folder);
    }
    memory_seal(&snapshot->memory);
    return connect_sources(snapshot, ini_value(&index, "trace", "metadata"));
}

struct error *snapshot_open(const char *folder, struct notes *notes, struct snapshot **snapshot) {
    *snapshot = allocate(1, sizeof(**snapshot));
    struct error *error = read_snapshot(*snapshot, folder, notes);
    if (error != NULL) {
        snapshot_close(*snapshot);
        *snapshot = NULL;
        error->kind = error->kind == ERROR_USAGE ? ERROR_FORMAT : error->kind;
    }
    return error;
}

void snapshot_close(struct snapshot *snapshot) {
    if (snapshot == NULL) {
        return;
    }
    for (size_t index = 0; index < snapshot->cores.count; index++) {
        memory_free(&snapshot->cores.items[index].memory);
    }
    VECTOR_FREE(&snapshot->cores);
    VECTOR_FREE(&snapshot->sources);
    memory_free(&snapshot->memory);
    notes_free(&snapshot->notes);
    folder_close(&snapshot->folder);
    free(snapshot);
}

static struct error *not_found(const char *what, const char *word, struct text *choices) {
    struct error *error = error_create(
        ERROR_NOT_FOUND, "the snapshot has no %s%s%s%s", what, word != NULL ? word : "",
        choices->length > 0 ? ": it has " : "", text_string(choices));
    text_free(choices);
    return error;
}

struct error *snapshot_find_core(const struct snapshot *snapshot, const char *name,
                                 const struct snapshot_core **core) {
    struct text choices = {0};
    for (size_t index = 0; index < snapshot->cores.count; index++) {
        if (name == NULL || strcasecmp(name, snapshot->cores.items[index].name) == 0) {
            *core = &snapshot->cores.items[index];
            text_free(&choices);
            return NULL;
        }
        text_format(&choices, "%s%s", index > 0 ? ", " : "", snapshot->cores.items[index].name);
    }
    return not_found(name != NULL ? "core " : "cores", name, &choices);
}

static bool is_number(const char *word, int base, uint64_t number) {
    char *end = NULL;
    return strtoull(word, &end, base) == number && end != word && *end == '\0';
}

struct error *snapshot_find_source(const struct snapshot *snapshot, const char *word,
                                   const struct trace_source **source) {
    /* Ids are written in hexadecimal, but a record's is decimal. */
    for (int base = 10; base <= 16; base += 6) {
        for (size_t index = 0; index < snapshot->sources.count; index++) {
            *source = &snapshot->sources.items[index];
            if (is_number(word, base, (*source)->id) || strcasecmp(word, (*source)->name) == 0 ||
                ((*source)->core != NULL && strcasecmp(word, (*source)->core->name) == 0)) {
                return NULL;
            }
        }
    }
    struct text choices = {0};
    for (size_t index = 0; index < snapshot->sources.count; index++) {
        text_format(&choices, "%s0x%x (%s)", index > 0 ? ", " : "",
                    snapshot->sources.items[index].id, snapshot->sources.items[index].name);
    }
    return not_found("trace ", word, &choices);
}
