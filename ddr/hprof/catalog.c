/* The records of an HPROF file, without looking inside those of the heap. */
#include "core/base/progress.h"
#include "ddr/hprof/android.h"
#include "ddr/hprof/reader.h"
#include "ddr/model/java_text.h"

struct survey {
    struct hprof *hprof;
    struct hprof_catalog *catalog;
    struct notes *notes;
    uint64_t class_count;
    uint64_t unaligned_class_count;
    bool heap_ended;
};

struct cursor hprof_record(const struct hprof *hprof, const uint8_t *body) {
    if (body == NULL) {
        return (struct cursor){.overrun = true};
    }
    struct cursor cursor = hprof_cursor(hprof, body);
    cursor.size = smaller(cursor.size, load_big(body - 4, 4));
    return cursor;
}

const char *hprof_string(const struct hprof *hprof, uint64_t id, struct arena *arena) {
    struct cursor record = hprof_record(hprof, address_map_get(&hprof->catalog->strings, id));
    if (cursor_take(&record, hprof->id_bytes) == NULL) {
        return NULL;
    }
    struct text text = {0};
    /* No name in a class file is longer. */
    const size_t length = smaller(cursor_remaining(&record), UINT16_MAX);
    const uint8_t *bytes = cursor_take(&record, length);
    /* The JVM writes modified UTF-8; !heapdump writes the standard kind, which other tools expect.
     */
    if (hprof->marks.present) {
        text_append_bytes(&text, bytes, length);
    } else {
        java_append_modified_utf8(&text, bytes, length);
    }
    const char *string = arena_string(arena, text_string(&text));
    text_free(&text);
    return string;
}

/* The old profiling agent spells arrays as source code does. */
static const char *array_name(const char *spelled, struct arena *arena) {
    static const char *const primitives[] = {"Zboolean", "Bbyte", "Cchar",  "Sshort",
                                             "Iint",     "Jlong", "Ffloat", "Ddouble"};
    const size_t length = strcspn(spelled, "[");
    struct text name = {0};
    for (const char *rest = spelled + length; strncmp(rest, "[]", 2) == 0; rest += 2) {
        text_append(&name, "[");
    }
    const char *element = arena_copy(arena, spelled, length);
    size_t index = 0;
    while (index < COUNT_OF(primitives) && strcmp(primitives[index] + 1, element) != 0) {
        index++;
    }
    const char *result = index < COUNT_OF(primitives)
                             ? arena_format(arena, "%s%c", text_string(&name), primitives[index][0])
                             : arena_format(arena, "%sL%s;", text_string(&name), element);
    text_free(&name);
    return result;
}

const char *hprof_class_name(const struct hprof *hprof, const uint8_t *load, struct arena *arena) {
    struct cursor record = hprof_record(hprof, load);
    cursor_take(&record, 8 + hprof->id_bytes);
    const uint64_t id = cursor_big(&record, hprof->id_bytes);
    const char *name = record.overrun ? NULL : hprof_string(hprof, id, arena);
    if (name == NULL || name[0] == '\0') {
        return NULL;
    }
    return java_class_name(arena, strstr(name, "[]") != NULL ? array_name(name, arena) : name);
}

struct frame hprof_take_frame(const struct hprof *hprof, struct cursor *trace,
                              struct arena *arena) {
    const struct hprof_catalog *catalog = hprof->catalog;
    struct frame frame = {
        .kind = FRAME_JAVA, .line = FRAME_UNKNOWN, .bytecode_index = FRAME_UNKNOWN};
    struct cursor record =
        hprof_record(hprof, address_map_get(&catalog->frames, cursor_big(trace, hprof->id_bytes)));
    uint64_t ids[4]; /* its own, and those of the method, the signature and the file */
    for (size_t index = 0; index < COUNT_OF(ids); index++) {
        ids[index] = cursor_big(&record, hprof->id_bytes);
    }
    const uint8_t *load = address_map_get(&catalog->classes_by_serial, cursor_big(&record, 4));
    const int32_t line = (int32_t)cursor_big(&record, 4);
    if (record.overrun || trace->overrun) {
        return frame;
    }
    const char *owner = hprof_class_name(hprof, load, arena);
    const char *method = hprof_string(hprof, ids[1], arena);
    if (owner != NULL && method != NULL) {
        frame.method = arena_format(arena, "%s.%s", owner, method);
    }
    if (load != NULL && hprof->classes != NULL) {
        frame.owner = address_map_get(&hprof->classes->by_id, hprof_load_address(hprof, load + 4));
    }
    frame.signature = hprof_string(hprof, ids[2], arena);
    frame.file = hprof_string(hprof, ids[3], arena);
    frame.line = line > 0 ? line : FRAME_UNKNOWN;
    frame.is_native_method = line == HPROF_LINE_NATIVE;
    return frame;
}

/* A VM that dumps because its heap ran out puts the error's constructor on that thread's stack. */
static void find_out_of_memory(struct survey *survey) {
    for (size_t index = 0; index < survey->catalog->trace_list.count; index++) {
        struct arena arena = {0};
        struct cursor trace = hprof_record(survey->hprof, survey->catalog->trace_list.items[index]);
        cursor_take(&trace, 12);
        const char *method = hprof_take_frame(survey->hprof, &trace, &arena).method;
        if (method != NULL && strcmp(method, "java.lang.OutOfMemoryError.<init>") == 0) {
            survey->catalog->out_of_memory_trace = survey->catalog->trace_list.items[index];
        }
        arena_free(&arena);
    }
}

static void add_class(struct survey *survey, struct cursor *body) {
    const uint64_t serial = cursor_big(body, 4);
    const uint64_t id = cursor_big(body, survey->hprof->id_bytes);
    if (!body->overrun) {
        address_map_put(&survey->catalog->classes_by_serial, serial, body->bytes);
        address_map_put(&survey->catalog->classes_by_id, id, body->bytes);
        survey->class_count++;
        survey->hprof->android |= android_is_runtime_class(survey->hprof, survey->catalog, *body);
        survey->unaligned_class_count += id % 4 != 0;
    }
}

static void add_record(struct survey *survey, uint8_t tag, struct cursor body) {
    struct hprof_catalog *catalog = survey->catalog;
    const uint32_t id_bytes = survey->hprof->id_bytes;
    if (tag == RECORD_STRING) {
        address_map_put(&catalog->strings, cursor_big(&body, id_bytes), body.bytes);
    } else if (tag == RECORD_FRAME) {
        address_map_put(&catalog->frames, cursor_big(&body, id_bytes), body.bytes);
    } else if (tag == RECORD_TRACE) {
        address_map_put(&catalog->traces, cursor_big(&body, 4), body.bytes);
        VECTOR_PUSH(&survey->catalog->trace_list, body.bytes);
    } else if (tag == RECORD_LOAD_CLASS) {
        add_class(survey, &body);
    } else if ((tag == RECORD_HEAP || tag == RECORD_HEAP_SEGMENT) && body.size > 0) {
        VECTOR_PUSH(&catalog->segments, (struct byte_range){body.bytes, body.bytes + body.size});
    }
    survey->heap_ended |= tag == RECORD_HEAP || tag == RECORD_HEAP_END;
}

static bool is_heap_record(uint8_t tag) {
    return tag == RECORD_HEAP || tag == RECORD_HEAP_SEGMENT;
}

/* Returns false if no more can be read. */
static bool read_record(struct survey *survey, struct cursor *file) {
    const size_t offset = file->position;
    const uint8_t tag = (uint8_t)cursor_big(file, 1);
    cursor_take(file, 4);
    uint64_t length = cursor_big(file, 4);
    if (survey->heap_ended && is_heap_record(tag)) {
        notes_warn(survey->notes, "another heap dump starts at offset %zu: only the first is read",
                   offset);
        return false;
    }
    if (!is_heap_record(tag) && tag != RECORD_HEAP_END && (tag == 0 || tag > RECORD_LAST_PLAIN)) {
        notes_gap(survey->notes,
                  "the record at offset %zu has the unknown tag 0x%02x: the %zu bytes from there "
                  "on were not read",
                  offset, tag, file->size - offset);
        return false;
    }
    const size_t room = cursor_remaining(file);
    /* JDK 8 and 11 fill a heap record's length in afterwards, so one that died left a zero. */
    if (is_heap_record(tag) && length == 0 && room > 0 &&
        file->bytes[file->position] >= ITEM_CLASS &&
        file->bytes[file->position] <= ITEM_PRIMITIVE_ARRAY) {
        length = room + 1;
    }
    const struct cursor body = {.bytes = file->bytes + file->position,
                                .size = smaller(length, room)};
    if (cursor_take(file, length) == NULL) {
        add_record(survey, is_heap_record(tag) ? RECORD_HEAP_SEGMENT : 0, body);
        return false;
    }
    add_record(survey, tag, body);
    return true;
}

static struct error *read_records(struct survey *survey) {
    const struct dump_file *dump = survey->hprof->file;
    struct cursor file = {dump->bytes, dump->size, HPROF_HEADER_BYTES, false};
    while (cursor_remaining(&file) > 0 && read_record(survey, &file)) {
        TRY(progress_check());
    }
    if (survey->catalog->segments.count == 0) {
        return error_at(ERROR_FORMAT, file.position,
                        "%s has no heap before offset %zu: it is cut off or damaged there, or is "
                        "only a profile",
                        dump->path, file.position);
    }
    survey->catalog->incomplete = !survey->heap_ended;
    if (!survey->heap_ended && cursor_remaining(&file) == 0) {
        notes_gap(survey->notes,
                  "the heap dump is cut off at offset %" PRIu64
                  ": the objects and roots after that are missing",
                  dump->size);
    }
    return NULL;
}

static struct error *build_catalog(void *owner, void *product, struct notes *notes) {
    struct survey survey = {.hprof = owner, .catalog = product, .notes = notes};
    struct error *error = read_records(&survey);
    if (error == NULL) {
        survey.hprof->catalog = product;
        survey.hprof->id_shift = 2 * survey.unaligned_class_count > survey.class_count ? 3 : 0;
        find_out_of_memory(&survey);
    }
    return error;
}

static void release_catalog(void *product) {
    struct hprof_catalog *catalog = product;
    address_map_free(&catalog->strings);
    address_map_free(&catalog->classes_by_id);
    address_map_free(&catalog->classes_by_serial);
    address_map_free(&catalog->frames);
    address_map_free(&catalog->traces);
    VECTOR_FREE(&catalog->trace_list);
    VECTOR_FREE(&catalog->segments);
}

struct error *hprof_need_catalog(struct hprof *hprof, struct notes *notes) {
    static const struct lazy_recipe recipe = {sizeof(struct hprof_catalog), build_catalog,
                                              release_catalog};
    return lazy_get(&hprof->vm.lazies, &recipe, hprof, notes, &hprof->catalog);
}
