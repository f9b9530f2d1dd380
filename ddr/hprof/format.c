#include "ddr/hprof/format.h"

#include <string.h>

#include "core/base/bytes.h"

bool is_hprof_file(const struct dump_file *file) {
    return file->size >= strlen(HPROF_NAME) &&
           memcmp(file->bytes, HPROF_NAME, strlen(HPROF_NAME)) == 0;
}

struct hprof_marks hprof_read_marks(const struct dump_file *file) {
    struct cursor cursor = {.bytes = file->bytes, .size = file->size};
    cursor_take(&cursor, HPROF_HEADER_BYTES);
    const uint64_t tag = cursor_big(&cursor, 1);
    cursor_take(&cursor, 4);
    char text[128] = "";
    const uint64_t length = cursor_big(&cursor, 4);
    const uint8_t *body = cursor_take(&cursor, length);
    if (!is_hprof_file(file) || tag != RECORD_STRING || body == NULL || length < 8) {
        return (struct hprof_marks){0};
    }
    memcpy(text, body + 8, smaller(length - 8, sizeof(text) - 1));
    if (strncmp(text, HPROF_MARK, strlen(HPROF_MARK)) != 0) {
        return (struct hprof_marks){0};
    }
    return (struct hprof_marks){.present = true,
                                .redacted = strstr(text, HPROF_MARK_REDACTED) != NULL,
                                .incomplete = strstr(text, HPROF_MARK_INCOMPLETE) != NULL,
                                .rootless = strstr(text, HPROF_MARK_ROOTLESS) != NULL,
                                .android = strstr(text, HPROF_MARK_ANDROID) != NULL};
}
