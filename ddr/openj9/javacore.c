/* The lines of a javacore, and those of them that are about the process and its classes. */
#include <ctype.h>
#include <string.h>

#include "core/base/bytes.h"
#include "core/base/limits.h"
#include "core/base/progress.h"
#include "ddr/model/java_text.h"
#include "ddr/openj9/javacore_lines.h"
#include "ddr/openj9/openj9.h"

/* As PowerShell saves whatever is redirected to a file. */
static bool is_utf16(const struct dump_file *file) {
    return file->size >= 2 && file->bytes[0] == 0xff && file->bytes[1] == 0xfe;
}

/* Appends the file's text from `offset` up to `end`, in UTF-8. */
static void append_text(struct text *text, const struct dump_file *file, size_t offset,
                        size_t end) {
    if (!is_utf16(file)) {
        text_append_bytes(text, file->bytes + offset, end - offset);
        return;
    }
    const size_t count = (end - offset) / 2;
    uint16_t *units = allocate(count + 1, sizeof(*units));
    for (size_t index = 0; index < count; index++) {
        units[index] = load_u16(file->bytes + offset + 2 * index);
    }
    java_append_utf16(text, units, count);
    free(units);
}

/* The offset of the next line feed, or the file's size. */
static size_t line_end(const struct dump_file *file, size_t offset) {
    if (!is_utf16(file)) {
        const uint8_t *end = memchr(file->bytes + offset, '\n', file->size - offset);
        return end != NULL ? (size_t)(end - file->bytes) : file->size;
    }
    for (; offset + 2 <= file->size; offset += 2) {
        if (load_u16(file->bytes + offset) == '\n') {
            return offset;
        }
    }
    return file->size;
}

bool is_javacore_file(const struct dump_file *file) {
    struct text start = {0};
    append_text(&start, file, 0, smaller(file->size, OPENJ9_MAGIC_BYTES));
    const char *text = text_string(&start);
    const bool found = strlen(text) == start.length && strstr(text, "0SECTION") != NULL &&
                       strstr(text, "TITLE") != NULL;
    text_free(&start);
    return found;
}

uint64_t javacore_number_after(const char *text, const char *label) {
    const char *found = strstr(text, label);
    return found != NULL ? strtoull(found + strlen(label), NULL, 16) : 0;
}

static const char *class_name(struct javacore *javacore, const char *name, size_t length) {
    return java_class_name(&javacore->arena, arena_copy(&javacore->arena, name, length));
}

const char *javacore_add_object(struct javacore *javacore, uint64_t address, const char *name,
                                size_t length) {
    struct javacore_object *object = arena_allocate(&javacore->arena, 1, sizeof(*object));
    object->address = address;
    object->class_name = name != NULL ? class_name(javacore, name, length) : NULL;
    if (address != 0 && address_map_get(&javacore->objects_by_address, address) == NULL) {
        VECTOR_PUSH(&javacore->objects, object);
        address_map_put(&javacore->objects_by_address, address, object);
    }
    return object->class_name;
}

const char *javacore_fact(const struct javacore *javacore, const char *name) {
    for (size_t index = 0; index < javacore->facts.count; index++) {
        if (strcmp(javacore->facts.items[index].name, name) == 0) {
            return javacore->facts.items[index].value;
        }
    }
    return NULL;
}

static const char *skip_spaces(const char *text) {
    return text + strspn(text, " \t");
}

static void add_fact(struct javacore *javacore, const char *name, const char *value) {
    VECTOR_PUSH(&javacore->facts,
                (struct javacore_fact){name, arena_string(&javacore->arena, skip_spaces(value))});
}

static const char *after_colon(const char *text) {
    const char *colon = strchr(text, ':');
    return colon != NULL ? colon + 1 : text;
}

static void read_event(struct javacore_parser *parser, const char *text) {
    parser->javacore->event = arena_string(&parser->javacore->arena, text);
    add_fact(parser->javacore, "event", text);
}

/* "Signal_Number: 0000000B", "RIP: 00007F0534ECD600" */
static void read_named_value(struct javacore_parser *parser, const char *text) {
    struct javacore *javacore = parser->javacore;
    add_fact(javacore, arena_copy(&javacore->arena, text, strcspn(text, ":")), after_colon(text));
}

static void read_process_id(struct javacore_parser *parser, const char *text) {
    parser->javacore->pid = (uint32_t)strtoul(after_colon(text), NULL, 10);
}

/* "Loader sun/misc/Launcher$AppClassLoader(0x00CFD6D0)", or "Loader *System*(0x00CF6898)" */
static void read_loader(struct javacore_parser *parser, const char *text) {
    const char *name = skip_spaces(text + strcspn(text, " "));
    const uint64_t address = javacore_number_after(name, "(");
    const bool is_boot = name[0] == '*';
    parser->loader = is_boot ? 0 : address;
    javacore_add_object(parser->javacore, address, is_boot ? NULL : name, strcspn(name, "("));
}

/* "java/util/ArrayList(0x0000000002F01000)" */
static void read_class(struct javacore_parser *parser, const char *text) {
    struct javacore *javacore = parser->javacore;
    if (javacore->classes.count == LIMIT_CLASSES) {
        notes_gap(parser->notes, "the javacore has more than %u classes", LIMIT_CLASSES);
        return;
    }
    struct java_class *type = arena_allocate(&javacore->arena, 1, sizeof(*type));
    type->index = (uint32_t)javacore->classes.count;
    type->name = class_name(javacore, text, strcspn(text, "("));
    type->address = javacore_number_after(text, "(");
    type->loader = parser->loader;
    class_set_kind(type);
    VECTOR_PUSH(&javacore->classes, type);
}

static void read_null(struct javacore_parser *parser, const char *text) {
    parser->ended |= strstr(text, "END OF DUMP") != NULL;
}

/* A VM that has crashed often cannot write all that it should, and says so in place. */
static void read_failure(struct javacore_parser *parser, const char *text) {
    const bool harmless = strstr(text, "CPU usage") != NULL;
    if (parser->thread != NULL && strstr(text, "on call stack") != NULL) {
        javacore_stop_stack(parser, text);
    } else if (!harmless) {
        notes_gap(parser->notes, "the VM left something out of the javacore at offset %zu: %s",
                  parser->offset, text);
    }
}

/* Most of these cost only C frames, and many a sound javacore has one. */
static void read_walk_failure(struct javacore_parser *parser, const char *text) {
    if (strstr(text, "java thread") != NULL) {
        read_failure(parser, text);
    } else {
        notes_warn(parser->notes, "the VM could not collect all C frames: %s", text);
    }
}

static void read_caution(struct javacore_parser *parser, const char *text) {
    add_fact(parser->javacore, "caution", text);
    notes_warn(parser->notes, "the VM says of its javacore: %s", text);
}

static void read_line(struct javacore_parser *parser, const char *tag, const char *text) {
    static const struct {
        const char *tag;
        line_reader *read;
    } readers[] = {
        {"NULL", read_null},
        {"3CLTEXTCLASS", read_class},
        {"2CLTEXTCLLOAD", read_loader},
        {"1TISIGINFO", read_event},
        {"1XHEXCPCODE", read_named_value},
        {"1XHEXCPMODULE", read_named_value},
        {"2XHREGISTER", read_named_value},
        {"1CIPROCESSID", read_process_id},
        {"1TIPREPINFO", read_caution},
        {"1INTERNAL", read_failure},
        {"1LKALLOCERR", read_failure},
        {"1LKTHRERR", read_failure},
        {"2XMWLKTHDERR", read_walk_failure},
        {"1XMWLKTHDINF", read_walk_failure},
    };
    static const struct {
        const char *tag;
        const char *name;
        bool has_label;
    } facts[] = {
        {"1TIDATETIME", "written", true},      {"1TIFILENAME", "file", true},
        {"2XHOSLEVEL", "system", true},        {"3XHCPUARCH", "processor", true},
        {"1CIJAVAVERSION", "version", false},  {"1CICMDLINE", "command line", false},
        {"1CIJAVAHOMEDIR", "java home", true}, {"1STHEAPTOTAL", "heap bytes", true},
        {"1STHEAPINUSE", "heap used", true},
    };
    line_reader *read = javacore_thread_line(tag);
    for (size_t index = 0; read == NULL && index < COUNT_OF(readers); index++) {
        read = strcmp(tag, readers[index].tag) == 0 ? readers[index].read : NULL;
    }
    if (read != NULL) {
        read(parser, text);
        return;
    }
    for (size_t index = 0; index < COUNT_OF(facts); index++) {
        if (strcmp(tag, facts[index].tag) == 0) {
            add_fact(parser->javacore, facts[index].name,
                     facts[index].has_label ? after_colon(text) : text);
        }
    }
}

static struct error *read_lines(struct javacore_parser *parser, const struct dump_file *file) {
    struct text line = {0};
    while (parser->offset < file->size && !parser->ended && !progress_cancelled()) {
        const size_t end = line_end(file, parser->offset);
        text_clear(&line);
        append_text(&line, file, parser->offset, end);
        text_append(&line, " ");
        size_t length = line.length;
        while (length > 0 && isspace((unsigned char)line.bytes[length - 1])) {
            length--;
        }
        line.bytes[length] = '\0';
        char *tag = line.bytes + strspn(line.bytes, " \t");
        char *text = tag + strcspn(tag, " \t");
        const char *rest = skip_spaces(text);
        *text = '\0';
        /* Half a line could give half an address. */
        if (end < file->size || strcmp(tag, "NULL") == 0) {
            read_line(parser, tag, rest);
        }
        parser->offset = end + (is_utf16(file) ? 2 : 1);
    }
    text_free(&line);
    return progress_check();
}

struct error *javacore_read(const struct dump_file *file, struct notes *notes,
                            struct javacore **javacore) {
    *javacore = allocate(1, sizeof(**javacore));
    struct javacore_parser parser = {.javacore = *javacore, .notes = notes};
    struct error *error = read_lines(&parser, file);
    if (!parser.ended) {
        notes_gap(notes, "the javacore is cut off at offset %" PRIu64 ": what followed is missing",
                  file->size);
    }
    if (parser.thread != NULL && !parser.ended && (*javacore)->classes.count == 0) {
        parser.thread->stop_reason = "the javacore is cut off";
    }
    javacore_finish_locks(&parser);
    return error;
}

void javacore_free(struct javacore *javacore) {
    if (javacore == NULL) {
        return;
    }
    for (size_t index = 0; index < javacore->threads.count; index++) {
        const struct javacore_thread *thread = (const void *)javacore->threads.items[index];
        free(thread->native_frames.items);
        free(thread->java_frames.items);
    }
    for (size_t index = 0; index < javacore->locks.count; index++) {
        VECTOR_FREE(&javacore->locks.items[index].blocked);
        VECTOR_FREE(&javacore->locks.items[index].waiting);
    }
    VECTOR_FREE(&javacore->facts);
    VECTOR_FREE(&javacore->threads);
    VECTOR_FREE(&javacore->locks);
    VECTOR_FREE(&javacore->classes);
    VECTOR_FREE(&javacore->objects);
    address_map_free(&javacore->threads_by_address);
    address_map_free(&javacore->objects_by_address);
    arena_free(&javacore->arena);
    free(javacore);
}
