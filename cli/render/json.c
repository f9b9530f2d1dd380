#include "cli/render/json.h"

#include <math.h>

#include "cli/render/escape.h"

static void append_value(struct text *output, const struct value *value);

static void append_string(struct text *output, const char *string) {
    escape_for_json(output, string, strlen(string));
}

static void append_items(struct text *output, const struct value *value) {
    const bool named = value->kind == VALUE_MAP;
    text_append(output, named ? "{" : "[");
    for (size_t index = 0; index < value->count; index++) {
        text_append(output, index > 0 ? "," : "");
        if (named) {
            append_string(output, value->names[index]);
            text_append(output, ":");
        }
        append_value(output, &value->items[index]);
    }
    text_append(output, named ? "}" : "]");
}

static void append_value(struct text *output, const struct value *value) {
    if (value->kind == VALUE_TEXT) {
        escape_for_json(output, value->text, value->length);
    } else if (value->kind == VALUE_JAVA) {
        struct text spelling = {0};
        typed_value_append(&spelling, &value->java);
        escape_for_json(output, text_string(&spelling), spelling.length);
        text_free(&spelling);
    } else if (value->kind == VALUE_ADDRESS) {
        text_format(output, "\"" ADDRESS_FORMAT "\"", value->address);
    } else if (value->kind == VALUE_LIST || value->kind == VALUE_MAP) {
        append_items(output, value);
    } else if (value->kind == VALUE_REAL && !isfinite(value->real)) {
        text_append(output, "null");
    } else {
        value_append(output, value);
    }
}

void json_append_record(struct text *output, const struct record *record) {
    text_append(output, "{\"type\":");
    append_string(output, record->schema->type);
    for (size_t index = 0; index < record->schema->column_count; index++) {
        if ((record->schema->columns[index].flags & COLUMN_NOT_IN_JSON) != 0) {
            continue;
        }
        text_append(output, ",");
        append_string(output, record->schema->columns[index].name);
        text_append(output, ":");
        append_value(output, &record->values[index]);
    }
    text_append(output, "}\n");
}
