#include "cli/render/java_values.h"

#include "ddr/model/java_text.h"

struct spelled_value spell_java_value(struct vm *vm, struct java_value value, struct text *buffer,
                                      struct notes *notes) {
    struct spelled_value spelled = {.type = text_value(java_primitive_name(value.type))};
    struct java_object object = {0};
    if (value.type == 'L') {
        spelled.object = pointer_value(value.bits);
        if (value.bits != 0 && succeeded(vm_object_at(vm, value.bits, &object))) {
            spelled.type = text_value(object.type->name);
        }
    }
    text_clear(buffer);
    struct error *error = java_append_value(vm, value, buffer, notes);
    if (error == NULL) {
        spelled.text = counted_text_value(text_string(buffer), buffer->length);
        spelled.text.object = value.type == 'L' ? value.bits : 0;
    }
    error_free(notes_absorb(notes, error, "a value cannot be read"));
    return spelled;
}

struct spelled_value spelled_value_of(const struct record *record, const char *text,
                                      const char *object, const char *type) {
    return (struct spelled_value){*record_value(record, text), *record_value(record, object),
                                  *record_value(record, type)};
}

static void page_quoted(struct page *page, struct value text, char quote, size_t most_bytes) {
    const bool cut = text.length > most_bytes;
    if (cut) {
        for (text.length = most_bytes;
             (text.text[text.length] & 0xc0) == 0x80 && text.length > 0;) {
            text.length--;
        }
    }
    page_print(page, "%c", quote);
    page_value(page, &text);
    page_print(page, "%c%s", quote, cut ? "..." : "");
}

void page_java_type(struct page *page, const char *signature) {
    struct text name = {0};
    java_append_type(&name, signature);
    page_print(page, "%s", text_string(&name));
    text_free(&name);
}

void page_java_value(struct page *page, struct spelled_value value, size_t most_bytes) {
    const char *type = value.type.kind == VALUE_TEXT ? value.type.text : "";
    const bool is_object = value.object.kind == VALUE_ADDRESS;
    if (value.text.kind != VALUE_TEXT) {
        page_style(page, STYLE_ALARM);
        page_print(page, "(cannot be read)");
        page_style(page, STYLE_PLAIN);
    } else if (strcmp(type, is_object ? "java.lang.String" : "char") == 0) {
        page_quoted(page, value.text, is_object ? '"' : '\'', most_bytes);
    } else if (is_object && type[0] == '[') {
        page_java_type(page, type);
    } else {
        page_value(page, is_object ? &value.type : &value.text);
    }
    if (is_object) {
        page_print(page, "  ");
        page_pointer(page, "!object", value.object.address);
    }
}
