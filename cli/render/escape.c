#include "cli/render/escape.h"

#include <wchar.h>

#define NOT_UTF8 UINT32_MAX

struct character {
    uint32_t code; /* or NOT_UTF8, for one byte */
    size_t length;
};

static struct character decode_utf8(const char *bytes, size_t available) {
    static const uint32_t lowest_code[] = {0, 0, 0x80, 0x800, 0x10000};
    const struct character invalid = {NOT_UTF8, 1};
    const uint8_t lead = (uint8_t)bytes[0];
    if (lead < 0x80) {
        return (struct character){lead, 1};
    }
    const size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
    if (lead < 0xc0 || lead > 0xf4 || length > available) {
        return invalid;
    }
    uint32_t code = lead & (0x7fU >> length);
    for (size_t index = 1; index < length; index++) {
        const uint8_t byte = (uint8_t)bytes[index];
        if ((byte & 0xc0) != 0x80) {
            return invalid;
        }
        code = code << 6 | (byte & 0x3fU);
    }
    const bool surrogate = code >= 0xd800 && code <= 0xdfff;
    if (code < lowest_code[length] || code > 0x10ffff || surrogate) {
        return invalid;
    }
    return (struct character){code, length};
}

/* The C0 and C1 controls, Unicode's own line breaks, and the overrides of writing direction. */
static bool is_control(uint32_t code) {
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

static bool is_printable_ascii(char byte) {
    return byte >= ' ' && byte <= '~';
}

static void append_control(struct text *output, uint32_t code, bool short_form) {
    if (code == '\n' || code == '\r' || code == '\t') {
        text_append(output, code == '\n' ? "\\n" : code == '\r' ? "\\r" : "\\t");
    } else if (short_form && code < 0x80) {
        text_format(output, "\\x%02" PRIx32, code);
    } else {
        text_format(output, "\\u%04" PRIx32, code);
    }
}

static size_t append_for_terminal(struct text *output, const char *bytes,
                                  struct character character) {
    const size_t before = output->length;
    if (character.code == NOT_UTF8) {
        text_format(output, "\\x%02x", (uint8_t)bytes[0]);
    } else if (is_control(character.code)) {
        append_control(output, character.code, true);
    } else {
        text_append_bytes(output, bytes, character.length);
        const int width = wcwidth((wchar_t)character.code);
        return width >= 0 ? (size_t)width : 1;
    }
    return output->length - before;
}

size_t escape_for_terminal(struct text *output, const char *bytes, size_t length) {
    size_t width = 0;
    for (size_t at = 0; at < length;) {
        const size_t start = at;
        while (at < length && is_printable_ascii(bytes[at])) {
            at++;
        }
        text_append_bytes(output, bytes + start, at - start);
        width += at - start;
        if (at < length) {
            const struct character character = decode_utf8(bytes + at, length - at);
            width += append_for_terminal(output, bytes + at, character);
            at += character.length;
        }
    }
    return width;
}

static void append_for_json(struct text *output, const char *bytes, struct character character) {
    if (character.code == NOT_UTF8) {
        text_append(output, "\\ufffd");
    } else if (character.code == '"' || character.code == '\\') {
        text_format(output, "\\%c", bytes[0]);
    } else if (is_control(character.code)) {
        append_control(output, character.code, false);
    } else {
        text_append_bytes(output, bytes, character.length);
    }
}

void escape_for_json(struct text *output, const char *bytes, size_t length) {
    text_append(output, "\"");
    for (size_t at = 0; at < length;) {
        const size_t start = at;
        while (at < length && is_printable_ascii(bytes[at]) && bytes[at] != '"' &&
               bytes[at] != '\\') {
            at++;
        }
        text_append_bytes(output, bytes + start, at - start);
        if (at < length) {
            const struct character character = decode_utf8(bytes + at, length - at);
            append_for_json(output, bytes + at, character);
            at += character.length;
        }
    }
    text_append(output, "\"");
}
