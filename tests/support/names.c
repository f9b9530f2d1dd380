#include "tests/support/names.h"

#include <string.h>

const char *joined(json_t *record, const char *field) {
    const char *names = "";
    size_t index = 0;
    json_t *name = NULL;
    json_array_foreach(json_object_get(record, field), index, name) {
        names = format("%s%s%s", names, index > 0 ? "," : "", json_string_value(name));
    }
    return names;
}

json_t *with_names(json_t *records, const char *field, const char *names) {
    size_t index = 0;
    json_t *record = NULL;
    json_array_foreach(records, index, record) {
        if (strcmp(joined(record, field), names) == 0) {
            return record;
        }
    }
    ck_abort_msg("no record has the %s %s", field, names);
    return NULL;
}

const char *each_joined(json_t *records, const char *field) {
    const char *names = "";
    size_t index = 0;
    json_t *record = NULL;
    json_array_foreach(records, index, record) {
        names = format("%s%s%s", names, index > 0 ? "," : "", text_of(record, field));
    }
    return names;
}
