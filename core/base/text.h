/* A growing string. `struct text text = {0}` is empty. It may hold NULs, as Java strings do. */
#ifndef CORE_BASE_TEXT_H
#define CORE_BASE_TEXT_H

#include <stdarg.h>
#include <string.h>

#include "core/base/common.h"

struct text {
    char *bytes; /* null while nothing was appended; otherwise NUL-terminated */
    size_t length;
    size_t capacity;
};

void text_append(struct text *text, const char *string);
void text_append_bytes(struct text *text, const void *bytes, size_t length);
void text_format(struct text *text, const char *format, ...) PRINTF_LIKE(2, 3);
void text_format_list(struct text *text, const char *format, va_list arguments) PRINTF_LIKE(2, 0);

/* Appends a number in groups of three digits: "1,234,567". */
void text_append_count(struct text *text, int64_t number);

/* Appends a size as people read it: "512 bytes", "1.5 GiB". */
void text_append_size(struct text *text, uint64_t bytes);

/* Never null. Valid until the text next changes. */
const char *text_string(const struct text *text);

/* Empties the text and keeps its room. */
void text_clear(struct text *text);

/* Hands the bytes to the caller, to free, and leaves the text empty. */
char *text_release(struct text *text) __attribute__((returns_nonnull));

void text_free(struct text *text);

static inline bool string_starts_with(const char *string, const char *prefix) {
    return strncmp(string, prefix, strlen(prefix)) == 0;
}

/* In a variadic function: appends `format` with the arguments that follow it. */
#define TEXT_APPEND_ARGUMENTS(text, format)                                                        \
    do {                                                                                           \
        va_list variadic_arguments;                                                                \
        va_start(variadic_arguments, format);                                                      \
        text_format_list(text, format, variadic_arguments);                                        \
        va_end(variadic_arguments);                                                                \
    } while (0)

#endif
