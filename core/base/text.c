#include "core/base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/allocate.h"

static void make_room(struct text *text, size_t added) {
    const size_t needed = text->length + added + 1;
    if (text->bytes == NULL || needed > text->capacity) {
        text->capacity = larger(needed, larger(64, 2 * text->capacity));
        text->bytes = reallocate(text->bytes, text->capacity, 1);
    }
}

void text_append(struct text *text, const char *string) {
    text_append_bytes(text, string, strlen(string));
}

void text_append_bytes(struct text *text, const void *bytes, size_t length) {
    make_room(text, length);
    if (length > 0) {
        memcpy(text->bytes + text->length, bytes, length);
    }
    text->length += length;
    text->bytes[text->length] = '\0';
}

void text_format(struct text *text, const char *format, ...) {
    TEXT_APPEND_ARGUMENTS(text, format);
}

void text_format_list(struct text *text, const char *format, va_list arguments) {
    make_room(text, 0);
    va_list second_pass;
    va_copy(second_pass, arguments);
    const size_t room = text->capacity - text->length;
    const int printed = vsnprintf(text->bytes + text->length, room, format, arguments);
    const size_t length = printed > 0 ? (size_t)printed : 0;
    if (length >= room) {
        make_room(text, length);
        vsnprintf(text->bytes + text->length, length + 1, format, second_pass);
    }
    va_end(second_pass);
    text->length += length;
    text->bytes[text->length] = '\0';
}

void text_append_count(struct text *text, int64_t number) {
    char digits[24];
    const int length = snprintf(digits, sizeof(digits), "%" PRId64, number);
    const int first_digit = number < 0 ? 1 : 0;
    for (int index = 0; index < length; index++) {
        if (index > first_digit && (length - index) % 3 == 0) {
            text_append(text, ",");
        }
        text_append_bytes(text, &digits[index], 1);
    }
}

void text_append_size(struct text *text, uint64_t bytes) {
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    if (bytes < 1024) {
        text_format(text, "%" PRIu64 " %s", bytes, bytes == 1 ? "byte" : "bytes");
        return;
    }
    double amount = (double)bytes / 1024;
    size_t unit = 0;
    while (amount >= 1024 && unit + 1 < COUNT_OF(units)) {
        amount /= 1024;
        unit++;
    }
    text_format(text, "%.1f %s", amount, units[unit]);
}

const char *text_string(const struct text *text) {
    return text->bytes != NULL ? text->bytes : "";
}

void text_clear(struct text *text) {
    text->length = 0;
    if (text->bytes != NULL) {
        text->bytes[0] = '\0';
    }
}

char *text_release(struct text *text) {
    char *bytes = text->bytes != NULL ? text->bytes : copy_string("");
    *text = (struct text){0};
    return bytes;
}

void text_free(struct text *text) {
    free(text->bytes);
    *text = (struct text){0};
}
