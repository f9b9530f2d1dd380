#include "cli/render/java_values.h"

#include "ddr/model/java_text.h"

struct error *java_columns_read(struct vm *vm, struct java_value value, struct text *buffer,
                                struct notes *notes, struct java_columns *columns) {
    *columns = (struct java_columns){.type = text_value(java_primitive_name(value.type))};
    struct java_object object = {0};
    if (value.type == 'L') {
        columns->object = pointer_value(value.bits);
        if (value.bits != 0 && succeeded(vm_object_at(vm, value.bits, &object))) {
            columns->type = text_value(object.type->name);
        }
    }
    struct typed_value typed;
    struct error *error = typed_value_read(vm, value, buffer, notes, &typed);
    if (error == NULL) {
        columns->value = java_value(typed);
    }
    if (error == NULL && object.type != NULL && class_extends(object.type, "java.lang.Enum")) {
        struct typed_value name;
        if (succeeded(typed_value_unwrap(vm, &typed, buffer, notes, &name)) &&
            name.kind == TYPED_STRING) {
            columns->constant = counted_text_value(name.text, name.length);
        }
    }
    return notes_absorb(notes, error, "a value cannot be read");
}

struct java_columns java_columns_of(const struct record *record, const char *value,
                                    const char *object, const char *type) {
    return (struct java_columns){*record_value(record, value), *record_value(record, object),
                                 *record_value(record, type), *record_value(record, "constant")};
}

static void page_quoted(struct page *page, const struct value *value, char quote,
                        size_t most_bytes) {
    struct text spelling = {0};
    value_append(&spelling, value);
    struct value text = counted_text_value(text_string(&spelling), spelling.length);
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
    text_free(&spelling);
}

void page_java_type(struct page *page, const char *signature) {
    struct text name = {0};
    java_append_type(&name, signature);
    page_print(page, "%s", text_string(&name));
    text_free(&name);
}

void page_java_value(struct page *page, struct java_columns columns, size_t most_bytes) {
    const char *type = columns.type.kind == VALUE_TEXT ? columns.type.text : "";
    const bool is_object = columns.object.kind == VALUE_ADDRESS;
    if (columns.value.kind == VALUE_UNKNOWN) {
        page_style(page, STYLE_ALARM);
        page_print(page, "(cannot be read)");
        page_style(page, STYLE_PLAIN);
    } else if (strcmp(type, is_object ? "java.lang.String" : "char") == 0) {
        page_quoted(page, &columns.value, is_object ? '"' : '\'', most_bytes);
    } else if (is_object && type[0] == '[') {
        page_java_type(page, type);
    } else {
        page_value(page, is_object ? &columns.type : &columns.value);
    }
    if (columns.constant.kind == VALUE_TEXT) {
        page_print(page, " ");
        page_value(page, &columns.constant);
    }
    if (is_object) {
        page_print(page, "  ");
        page_pointer(page, "!object", columns.object.address);
    }
}
