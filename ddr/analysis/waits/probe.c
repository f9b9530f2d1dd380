#include "ddr/analysis/waits/probe.h"

#include <arpa/inet.h>

#include "core/base/limits.h"
#include "ddr/analysis/objects/collections.h"
#include "ddr/analysis/waits/libraries.h"
#include "ddr/model/java_text.h"
#include "ddr/model/lookup.h"

enum {
    PART_BYTES = 160, /* of one alternative of a pattern, or one name of a path */
    TEXT_UNITS = 2000,
    /* The types of Tomcat's MessageBytes. */
    MESSAGE_STRING = 1,
    MESSAGE_BYTES = 2,
};

/* Copies what comes before the first of the `ends`, and returns where that is. */
static const char *take_part(const char *text, const char *ends, char part[PART_BYTES]) {
    const size_t length = strcspn(text, ends);
    const size_t kept = smaller(length, PART_BYTES - 1);
    memcpy(part, text, kept);
    part[kept] = '\0';
    return text + length;
}

bool pattern_matches(const char *pattern, const char *name) {
    char part[PART_BYTES];
    do {
        pattern = take_part(pattern, "|", part);
        if (name_matches(part, name)) {
            return true;
        }
    } while (*pattern++ != '\0');
    return false;
}

bool class_fits(const struct java_class *type, const char *pattern) {
    for (size_t depth = 0; type != NULL && depth < LIMIT_CLASS_DEPTH; type = type->super, depth++) {
        if (pattern_matches(pattern, type->name)) {
            return true;
        }
    }
    return false;
}

static bool was_read(const struct probe *probe, struct error *error) {
    if (error == NULL) {
        return true;
    }
    if (error->kind != ERROR_UNSUPPORTED) {
        notes_gap(probe->notes, "what a thread waits for or works on may be missing: %s",
                  error->message);
    }
    error_free(error);
    return false;
}

bool probe_object(const struct probe *probe, uint64_t address, struct java_object *object) {
    return address != 0 && probe->vm->operations->read_field != NULL &&
           was_read(probe, vm_object_at(probe->vm, address, object));
}

bool probe_fits(const struct probe *probe, uint64_t address, const char *pattern) {
    struct java_object object;
    return probe_object(probe, address, &object) && class_fits(object.type, pattern);
}

/* A path ends at a bar, at a closing brace or with the string. */
static bool follow_path(const struct probe *probe, const char *path, struct java_value *value) {
    while (strchr("|}", *path) == NULL) {
        char name[PART_BYTES];
        struct java_object object;
        path = take_part(path, ".|}", name);
        path += *path == '.';
        const struct java_field *field =
            value->type == 'L' && probe_object(probe, value->bits, &object)
                ? class_instance_field(object.type, name)
                : NULL;
        if (field == NULL || !was_read(probe, vm_read_field(probe->vm, &object, field, value))) {
            return false;
        }
    }
    return value->type != 'L' || value->bits != 0;
}

bool probe_value(const struct probe *probe, uint64_t address, const char *path,
                 struct java_value *value) {
    do {
        *value = (struct java_value){'L', address, address};
        if (follow_path(probe, path, value)) {
            return true;
        }
        path += strcspn(path, "|}");
    } while (*path++ == '|');
    return false;
}

bool probe_number(const struct probe *probe, uint64_t address, const char *path, int64_t *number) {
    struct java_value value;
    if (!probe_value(probe, address, path, &value) || primitive_bytes(value.type) == 0) {
        return false;
    }
    *number = sign_extend(value.bits, primitive_bytes(value.type));
    return true;
}

uint64_t probe_reference(const struct probe *probe, uint64_t address, const char *path) {
    struct java_value value;
    return probe_value(probe, address, path, &value) && value.type == 'L' ? value.bits : 0;
}

static bool append_string(const struct probe *probe, uint64_t address, struct text *text) {
    struct java_object string;
    uint32_t length = 0;
    if (!probe_object(probe, address, &string) || !java_is_string(&string) ||
        !was_read(probe, java_append_string(probe->vm, &string, TEXT_UNITS, text, &length))) {
        return false;
    }
    text_append(text, length > TEXT_UNITS ? "..." : "");
    return true;
}

static bool read_bytes(const struct probe *probe, uint64_t address, int64_t first, int64_t count,
                       uint8_t *bytes) {
    struct java_object array;
    return probe_object(probe, address, &array) && array.type->element_type == 'B' && first >= 0 &&
           count >= 0 && first + count <= array.length &&
           was_read(probe,
                    vm_read_primitives(probe->vm, &array, (uint32_t)first, (uint32_t)count, bytes));
}

/* Tomcat leaves the parts of a request line in its input buffer. */
static bool append_message_bytes(const struct probe *probe, uint64_t message, struct text *text) {
    int64_t type = 0;
    int64_t start = 0;
    int64_t end = 0;
    if (probe_number(probe, message, "type", &type) && type == MESSAGE_STRING) {
        return append_string(probe, probe_reference(probe, message, "strValue"), text);
    }
    if (type != MESSAGE_BYTES || !probe_number(probe, message, "byteC.start", &start) ||
        !probe_number(probe, message, "byteC.end", &end) || end <= start) {
        return false;
    }
    uint8_t bytes[TEXT_UNITS];
    const size_t count = smaller((uint64_t)(end - start), sizeof(bytes));
    if (!read_bytes(probe, probe_reference(probe, message, "byteC.buff"), start, (int64_t)count,
                    bytes)) {
        return false;
    }
    text_append_bytes(text, bytes, count);
    text_append(text, end - start > TEXT_UNITS ? "..." : "");
    return true;
}

/* As InetAddress.toString, but with no slash where there is no host name. */
static bool append_inet_address(const struct probe *probe, uint64_t address, struct text *text) {
    uint8_t bytes[sizeof(struct in6_addr)];
    char digits[INET6_ADDRSTRLEN];
    int64_t number = 0;
    const bool is_long =
        read_bytes(probe, probe_reference(probe, address, "holder6.ipaddress"), 0, 16, bytes);
    if (!is_long && !probe_number(probe, address, "holder.address", &number)) {
        return false;
    }
    const uint32_t word = htonl((uint32_t)number);
    inet_ntop(is_long ? AF_INET6 : AF_INET, is_long ? (const void *)bytes : &word, digits,
              sizeof(digits));
    struct text host = {0};
    if (append_string(probe, probe_reference(probe, address, "holder.hostName"), &host) &&
        strcmp(text_string(&host), digits) != 0) {
        text_format(text, "%s/", text_string(&host));
    }
    text_free(&host);
    text_format(text, is_long ? "[%s]" : "%s", digits);
    return true;
}

static bool append_template(const struct probe *probe, uint64_t address, const char *template,
                            bool is_nested, struct text *text);

static bool append_path(const struct probe *probe, uint64_t address, const char *path,
                        bool is_nested, struct text *text) {
    struct java_object object;
    int64_t number = 0;
    if (probe_number(probe, address, path, &number)) {
        text_format(text, "%" PRId64, number);
        return number >= 0;
    }
    if (!probe_object(probe, probe_reference(probe, address, path), &object)) {
        return false;
    }
    for (const struct text_rule *rule = text_rules; rule->class_name && !is_nested; rule++) {
        if (class_extends(object.type, rule->class_name)) {
            return append_template(probe, object.address, rule->template, true, text);
        }
    }
    if (class_extends(object.type, "java.lang.Enum")) {
        return append_string(probe, probe_reference(probe, object.address, "name"), text);
    }
    if (class_extends(object.type, "java.net.InetAddress")) {
        return append_inet_address(probe, object.address, text);
    }
    return class_extends(object.type, "org.apache.tomcat.util.buf.MessageBytes")
               ? append_message_bytes(probe, object.address, text)
               : append_string(probe, object.address, text);
}

static bool append_template(const struct probe *probe, uint64_t address, const char *template,
                            bool is_nested, struct text *text) {
    struct text optional = {0};
    struct text *current = text;
    bool whole = true;
    bool optional_whole = true;
    for (const char *next = template; *next != '\0' && whole; next++) {
        if (*next == '[') {
            text_clear(&optional);
            current = &optional;
            optional_whole = true;
        } else if (*next == ']') {
            text_append(text, optional_whole ? text_string(&optional) : "");
            current = text;
        } else if (*next == '{') {
            bool *outcome = current == text ? &whole : &optional_whole;
            *outcome = *outcome && append_path(probe, address, next + 1, is_nested, current);
            next += strcspn(next, "}");
        } else {
            text_append_bytes(current, next, 1);
        }
    }
    text_free(&optional);
    return whole;
}

const char *probe_text(const struct probe *probe, uint64_t address, const char *template,
                       struct arena *arena) {
    struct text text = {0};
    const char *result = template != NULL && append_template(probe, address, template, false, &text)
                             ? arena_string(arena, text_string(&text))
                             : NULL;
    text_free(&text);
    return result;
}

static struct error *keep_item(void *context, const struct collection_item *item) {
    struct address_list *items = context;
    if (item->value.bits != 0) {
        VECTOR_PUSH(items, item->value.bits);
    }
    return NULL;
}

bool probe_items(const struct probe *probe, uint64_t address, const char *path,
                 struct address_list *items) {
    struct java_object collection;
    if (!probe_object(probe, probe_reference(probe, address, path), &collection)) {
        return false;
    }
    if (class_extends(collection.type, "org.apache.tomcat.jdbc.pool.FairBlockingQueue") &&
        !probe_object(probe, probe_reference(probe, collection.address, "items"), &collection)) {
        return false;
    }
    return class_extends(collection.type, "java.util.concurrent.SynchronousQueue") ||
           (collection_kind_of(collection.type) != COLLECTION_NONE &&
            was_read(probe, collection_each_item(probe->vm, &collection, keep_item, items)));
}

bool probe_elements(const struct probe *probe, uint64_t address, const char *path,
                    struct address_list *elements) {
    struct java_object array;
    if (!probe_object(probe, probe_reference(probe, address, path), &array) ||
        array.type->kind != CLASS_OBJECT_ARRAY) {
        return false;
    }
    for (uint32_t index = 0; index < array.length; index++) {
        struct java_value element;
        if (!was_read(probe, vm_read_element(probe->vm, &array, index, &element))) {
            return false;
        }
        if (element.bits != 0) {
            VECTOR_PUSH(elements, element.bits);
        }
    }
    return true;
}

struct local_search {
    const struct probe *probe;
    const char *pattern;
    struct address_list *objects;
};

static struct error *keep_local(void *context, const struct local *local) {
    const struct local_search *search = context;
    if (local->live && local->substitute == NULL && local->value.type == 'L' &&
        probe_fits(search->probe, local->value.bits, search->pattern)) {
        VECTOR_PUSH(search->objects, local->value.bits);
    }
    return NULL;
}

void probe_locals(const struct probe *probe, const struct stack *stack, size_t frame,
                  const char *pattern, struct address_list *objects) {
    const struct thread_operations *operations = probe->vm->operations->threads;
    if (operations->each_local == NULL || stack->frames.items[frame].approximate) {
        return;
    }
    /* Warnings about the names of variables do not matter here. */
    struct notes notes = {0};
    struct local_search search = {probe, pattern, objects};
    was_read(probe, operations->each_local(probe->vm, stack, frame, keep_local, &search, &notes));
    if (notes.partial) {
        notes_merge(probe->notes, &notes);
    }
    notes_free(&notes);
}
