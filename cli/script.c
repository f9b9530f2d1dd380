#include "cli/script.h"

#include <ctype.h>
#include <string.h>

#include "cli/query/sql/query_words.h"
#include "core/base/limits.h"
#include "core/base/vector.h"
#include "ddr/model/java_text.h"

#define UTF8_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

enum {
    MOST_QUERY_LINES = 2000 /* each makes the query be read again from its start */
};

struct error *script_open(const char *path, struct script *script) {
    const bool standard = strcmp(path, "-") == 0;
    *script = (struct script){.name = standard ? "standard input" : path,
                              .stream = standard ? stdin : fopen(path, "re")};
    return script->stream != NULL ? NULL : error_from_errno("cannot read %s", path);
}

void script_close(struct script *script) {
    if (script->stream != NULL && script->stream != stdin) {
        fclose(script->stream);
    }
    text_free(&script->line);
    text_free(&script->command);
}

/* Neither byte of UTF-16's mark can begin UTF-8, so one byte of look-ahead is enough. */
static void read_encoding(struct script *script) {
    const int first = getc(script->stream);
    if (first != 0xff && first != 0xfe) {
        ungetc(first, script->stream);
    } else if (getc(script->stream) == (first ^ 1)) {
        script->encoding = first == 0xff ? SCRIPT_UTF16_LITTLE : SCRIPT_UTF16_BIG;
    }
}

static int read_unit(struct script *script) {
    const int first = getc_unlocked(script->stream);
    if (script->encoding == SCRIPT_UTF8 || first == EOF) {
        return first;
    }
    const int second = getc_unlocked(script->stream);
    if (second == EOF) {
        return EOF;
    }
    return script->encoding == SCRIPT_UTF16_LITTLE ? second << 8 | first : first << 8 | second;
}

static struct error *check_ending(const struct script *script, int unit, size_t length) {
    if (ferror(script->stream)) {
        return error_from_errno("cannot read %s", script->name);
    }
    if (unit == 0) {
        return error_create(ERROR_FORMAT, "%s:%zu: this is not text: it holds a NUL byte",
                            script->name, script->line_number);
    }
    if (length > LIMIT_LINE_BYTES) {
        return error_create(ERROR_LIMIT, "%s:%zu: the line is longer than %" PRIu32 " bytes",
                            script->name, script->line_number, LIMIT_LINE_BYTES);
    }
    return NULL;
}

static struct error *read_line(struct script *script) {
    VECTOR(uint16_t) units = {0};
    text_clear(&script->line);
    script->line_number++;
    int unit = read_unit(script);
    if (unit == '\n' && script->after_return) {
        unit = read_unit(script);
    }
    size_t length = 0;
    for (; unit > 0 && unit != '\n' && unit != '\r' && length++ < LIMIT_LINE_BYTES;
         unit = read_unit(script)) {
        if (script->encoding == SCRIPT_UTF8) {
            text_append_bytes(&script->line, &(uint8_t){(uint8_t)unit}, 1);
        } else {
            VECTOR_PUSH(&units, (uint16_t)unit);
        }
    }
    script->after_return = unit == '\r';
    if (units.count > 0) {
        java_append_utf16(&script->line, units.items, units.count);
    }
    VECTOR_FREE(&units);
    return check_ending(script, unit, length);
}

struct error *script_next(struct script *script, const char **line) {
    if (script->line_number == 0) {
        read_encoding(script);
    }
    *line = NULL;
    while (*line == NULL && !feof(script->stream)) {
        TRY(read_line(script));
        *line = script->line.length > 0 ? script_trim(script->line.bytes) : NULL;
    }
    return NULL;
}

struct error *script_next_command(struct script *script, const char **command, size_t *first_line) {
    TRY(script_next(script, command));
    *first_line = script->line_number;
    if (*command == NULL || !line_awaits_query(*command)) {
        return NULL;
    }
    text_clear(&script->command);
    text_append(&script->command, *command);
    do {
        if (script->line_number - *first_line == MOST_QUERY_LINES ||
            script->command.length > LIMIT_LINE_BYTES) {
            return error_create(
                ERROR_LIMIT, "%s:%zu: the query does not end within %d lines and %" PRIu32 " bytes",
                script->name, *first_line, MOST_QUERY_LINES, LIMIT_LINE_BYTES);
        }
        TRY(read_line(script));
        text_format(&script->command, "\n%s", text_string(&script->line));
    } while (line_awaits_query(script->command.bytes) && !feof(script->stream));
    *command = script_trim(script->command.bytes);
    return NULL;
}

/* A mark may begin any line, since files are joined with cat; and a command that was copied from a
 * web page may carry no-break spaces. */
static size_t padding_at(const char *text) {
    if (strncmp(text, UTF8_MARK, strlen(UTF8_MARK)) == 0) {
        return strlen(UTF8_MARK);
    }
    if (strncmp(text, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)) == 0) {
        return strlen(NO_BREAK_SPACE);
    }
    return isspace((unsigned char)*text) ? 1 : 0;
}

char *script_trim(char *line) {
    while (padding_at(line) > 0) {
        line += padding_at(line);
    }
    char *end = line;
    for (char *at = line; *at != '\0'; at += larger(padding_at(at), 1)) {
        end = padding_at(at) == 0 ? at + 1 : end;
    }
    *end = '\0';
    return line[0] == '\0' || line[0] == '#' || strncmp(line, "//", 2) == 0 ? NULL : line;
}
