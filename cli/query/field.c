#include "cli/query/field.h"

#include <ctype.h>
#include <math.h>
#include <strings.h>

#include "core/base/suggestion.h"
#include "ddr/model/lookup.h"

void fields_from_arguments(struct call *call, struct fields *fields) {
    for (size_t index = 0; index < call->argument_count; index++) {
        const char *word = call->arguments[index];
        do {
            const size_t length = strcspn(word, ",");
            const char *name = arena_copy(call->arena, word, length);
            size_t earlier = 0;
            while (earlier < fields->count && strcmp(fields->items[earlier].name, name) != 0) {
                earlier++;
            }
            if (earlier == fields->count) {
                VECTOR_PUSH(fields, (struct field){.name = name});
            }
            word += length + strspn(word + length, ",");
        } while (*word != '\0');
    }
}

static void warn_if_hidden(const struct field *field, struct call *call,
                           const struct record *record) {
    struct java_object object;
    if (call->vm != NULL && strcmp(record->schema->type, "object") == 0 &&
        succeeded(vm_object_at(call->vm, record_object(record), &object)) &&
        class_instance_field(object.type, field->name) != NULL) {
        notes_warn(call->notes, "%s is the record's own field; for %s's, write .%s", field->name,
                   object.type->name, field->name);
    }
}

static void bind(struct field *field, struct call *call, const struct record *record) {
    const struct schema *schema = record->schema;
    const size_t place = schema_find_column(schema, field->name);
    field->schema = schema;
    field->column = place < schema->column_count ? &schema->columns[place] : NULL;
    if (field->first_schema == NULL) {
        field->first_schema = schema;
    }
    if (field->column != NULL) {
        warn_if_hidden(field, call, record);
    }
}

static const struct value *find_map_item(const struct record *record, const char *name) {
    const size_t length = strcspn(name, ".");
    for (size_t place = 0; place < record->schema->column_count && name[length] == '.'; place++) {
        const char *column = record->schema->columns[place].name;
        const struct value *map = &record->values[place];
        if (map->kind != VALUE_MAP || strlen(column) != length ||
            strncasecmp(column, name, length) != 0) {
            continue;
        }
        for (size_t index = 0; index < map->count; index++) {
            if (strcasecmp(map->names[index], name + length + 1) == 0) {
                return &map->items[index];
            }
        }
    }
    return NULL;
}

static struct error *read_java(struct field *field, struct call *call, uint64_t object,
                               struct value *value) {
    struct java_value found = {'L', object, object};
    if (strcmp(field->name, "this") != 0) {
        TRY(lookup_from(call->vm, found, field->name, &found));
    }
    struct typed_value typed;
    TRY(typed_value_read(call->vm, found, &field->string, call->notes, &typed));
    *value = java_value(typed);
    return NULL;
}

/* Objects of many classes may come down one pipe, so it is no error that one lacks the field. */
static struct error *weigh_failure(struct field *field, struct call *call, struct error *error) {
    if (error == NULL || error->kind == ERROR_USAGE) {
        return error;
    }
    if (error->kind != ERROR_NOT_FOUND && error->kind != ERROR_UNSUPPORTED) {
        field->found = true;
        return notes_absorb(call->notes, error, "%s could not be read", field->name);
    }
    if (field->java_failure == NULL) {
        field->java_failure = error;
    } else {
        error_free(error);
    }
    return NULL;
}

struct error *field_read(struct field *field, struct call *call, const struct record *record,
                         struct value *value, bool *present) {
    if (field->schema != record->schema) {
        bind(field, call, record);
    }
    const struct value *own = field->column != NULL
                                  ? &record->values[field->column - record->schema->columns]
                                  : find_map_item(record, field->name);
    *value = own != NULL ? *own : unknown_value();
    const uint64_t object = own == NULL && call->vm != NULL ? record_object(record) : 0;
    if (object != 0 && field->name[0] != '\0') {
        TRY(weigh_failure(field, call, read_java(field, call, object, value)));
    }
    if (own == NULL && value->kind == VALUE_UNKNOWN && strcasecmp(field->name, "type") == 0) {
        *value = text_value(record->schema->type);
    }
    const bool found = own != NULL || value->kind != VALUE_UNKNOWN;
    field->found |= found;
    if (present != NULL) {
        *present = found;
    }
    return NULL;
}

struct error *field_unwrap(struct field *field, struct call *call, const struct value *value,
                           struct value *content) {
    *content = unknown_value();
    if (value->kind != VALUE_JAVA || !typed_value_is_wrapper(&value->java)) {
        return NULL;
    }
    /* The stage that read the value may have opened the VM after this one began. */
    struct vm *vm = NULL;
    struct typed_value inner;
    TRY(target_vm(call->target, &vm));
    struct error *error =
        typed_value_unwrap(vm, &value->java, &field->content, call->notes, &inner);
    if (error == NULL) {
        *content = java_value(inner);
    }
    return notes_absorb(call->notes, error, "%s could not be read", field->name);
}

struct error *field_read_content(struct field *field, struct call *call,
                                 const struct record *record, struct value *value) {
    struct value content;
    TRY(field_read(field, call, record, value, NULL));
    TRY(field_unwrap(field, call, value, &content));
    *value = content.kind != VALUE_UNKNOWN ? content : *value;
    return NULL;
}

struct error *field_name_constant(struct field *field, struct call *call, struct value *value) {
    struct value name = unknown_value();
    if (call_audience(call) == AUDIENCE_PERSON && value_is_java(value, TYPED_OBJECT) &&
        class_extends(value->java.object_class, "java.lang.Enum")) {
        TRY(field_unwrap(field, call, value, &name));
    }
    if (value_is_java(&name, TYPED_STRING)) {
        *value = counted_text_value(name.java.text, name.java.length);
    }
    return NULL;
}

struct column field_column(const struct field *field) {
    if (field->column != NULL) {
        struct column column = *field->column;
        column.flags &= ~(uint32_t)(COLUMN_JSON_ONLY | COLUMN_NOT_IN_JSON);
        column.name = strcmp(column.name, "type") == 0 ? ".type" : column.name;
        return column;
    }
    /* Every JSON record has a "type" already. */
    return (struct column){.name = strcasecmp(field->name, "type") == 0 ? ".type" : field->name};
}

static struct error *no_such_field(const struct field *field) {
    const struct schema *schema = field->first_schema;
    struct suggestion suggestion = {.typed = field->name};
    struct text message = {0};
    text_format(&message, "no record has a field %s: ", field->name);
    for (size_t index = 0; index < schema->column_count; index++) {
        suggestion_offer(&suggestion, schema->columns[index].name);
    }
    if (suggestion.best != NULL) {
        text_format(&message, "did you mean %s?", suggestion.best);
    } else {
        text_append(&message, "they have ");
        for (size_t index = 0; index < schema->column_count; index++) {
            text_format(&message, "%s%s", index > 0 ? ", " : "", schema->columns[index].name);
        }
        if (field->java_failure != NULL) {
            text_format(&message, "; and in their objects, %s", field->java_failure->message);
        }
    }
    struct error *error = error_create(ERROR_NOT_FOUND, "%s", text_string(&message));
    text_free(&message);
    return error;
}

struct error *field_finish(struct field *field, struct error *outcome) {
    if (outcome == NULL && !field->found && field->first_schema != NULL) {
        outcome = no_such_field(field);
    }
    error_free(field->java_failure);
    text_free(&field->string);
    text_free(&field->content);
    return outcome;
}

struct error *fields_finish(struct fields *fields, struct error *outcome) {
    for (size_t index = 0; index < fields->count; index++) {
        outcome = field_finish(&fields->items[index], outcome);
    }
    VECTOR_FREE(fields);
    return outcome;
}

static bool text_as_number(const char *text, size_t length, long double *number) {
    const char *digits = text + (text[0] == '-');
    const bool plain = isdigit((unsigned char)digits[0]) &&
                       (digits[0] != '0' || digits[1] == '\0' || digits[1] == '.');
    if (!plain && strcmp(digits, "Infinity") != 0) {
        return false;
    }
    char *end = NULL;
    *number = strtold(text, &end);
    return end == text + length;
}

static bool java_as_number(const struct typed_value *value, long double *number) {
    if (value->kind == TYPED_NUMBER) {
        *number = typed_value_number(value);
        return !isnan(*number);
    }
    if (value->kind == TYPED_CHARACTER && value->bits >= '0' && value->bits <= '9') {
        *number = (long double)(value->bits - '0');
        return true;
    }
    return value->kind == TYPED_STRING && text_as_number(value->text, value->length, number);
}

bool value_as_number(const struct value *value, long double *number) {
    switch (value->kind) {
    case VALUE_NUMBER:
        *number = (long double)value->number;
        return true;
    case VALUE_REAL:
        *number = value->real;
        return !isnan(value->real);
    case VALUE_ADDRESS:
        *number = (long double)value->address;
        return true;
    case VALUE_TEXT:
        return text_as_number(value->text, value->length, number);
    case VALUE_JAVA:
        return java_as_number(&value->java, number);
    default:
        return false;
    }
}
