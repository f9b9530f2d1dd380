/* The manual's sample output is what the program prints.
 *
 * A sample is a fenced block whose commands follow "inquest> ". It runs on the demo's core, unless
 * the line before the block is <!-- dump: FIXTURE JDK OPTIONS --> or <!-- dump: sample PATH -->.
 * Each of its other lines has to be in the output, but for numbers, addresses and spacing; "..."
 * marks an omission. */
#include <ctype.h>
#include <glob.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/base/text.h"
#include "tests/cli/shop.h"

#define FENCE "```"
#define PROMPT "inquest> "
#define OPENING "$ build/inquest build/demo/core"
#define DUMP_COMMENT "<!-- dump: "

static size_t number_length(const char *text) {
    if (string_starts_with(text, "0x")) {
        return 2 + strspn(text + 2, "0123456789abcdef");
    }
    size_t length = 0;
    while (isdigit((unsigned char)text[length]) ||
           (length > 0 && (text[length] == ',' || text[length] == '.') &&
            isdigit((unsigned char)text[length + 1]))) {
        length++;
    }
    return length;
}

/* Each number becomes '#', and white space goes, since wider numbers move columns and line breaks.
 */
static const char *shape_of(const char *text) {
    char *shape = keep(calloc(strlen(text) + 1, 1));
    for (char *end = shape; *text != '\0';) {
        const size_t number = number_length(text);
        if (number > 0) {
            *end++ = '#';
        } else if (!isspace((unsigned char)*text)) {
            *end++ = *text;
        }
        text += larger(number, 1);
    }
    return shape;
}

static const char *dump_named_by(const char *line) {
    if (!string_starts_with(line, DUMP_COMMENT)) {
        return shop_core();
    }
    char *words = keep(strdup(line + strlen(DUMP_COMMENT)));
    *strstr(words, " -->") = '\0';
    const char *fixture = strsep(&words, " ");
    if (strcmp(fixture, "sample") == 0) {
        return sample_path(words);
    }
    const char *jdk = strsep(&words, " ");
    return make_dump(fixture, jdk, words != NULL ? words : "").core;
}

/* In a folder of the test's own, since a sample may write a file. */
static const char *answer_to(const char *dump, const char *command) {
    const char *script = "cd \"$0\" && exec \"$INQUEST\" \"$1\" -c \"$2\" 2>&1";
    const struct outcome outcome = RUN("sh", "-c", script, scratch_path(""), dump, command);
    ck_assert_msg(outcome.status == 0 || (outcome.status == 3 && strcmp(dump, shop_core()) != 0),
                  "%s: status %d\n%.2000s", command, outcome.status, outcome.output);
    return outcome.output;
}

/* Leaves `*rest` after the block's closing fence. */
static void check_block(const char *page, const char *line_before, char **rest) {
    const char *answer = NULL;
    for (const char *line; (line = strsep(rest, "\n")) != NULL && strcmp(line, FENCE) != 0;) {
        ck_assert_msg(!string_starts_with(line, "> !"), "%s: write the prompt of \"%s\" as \"%s\"",
                      page, line, PROMPT);
        if (strcmp(line, OPENING) == 0) {
            answer = answer_to(shop_core(), "!crash");
        } else if (string_starts_with(line, PROMPT)) {
            answer = answer_to(dump_named_by(line_before), line + strlen(PROMPT));
        } else if (answer != NULL && strcmp(shape_of(line), "...") != 0) {
            ck_assert_msg(strstr(shape_of(answer), shape_of(line)) != NULL,
                          "%s has the line\n%s\nwhich is not in:\n%.3000s", page, line, answer);
        }
    }
}

static glob_t pages;

START_TEST(samples_are_what_the_program_prints) {
    const char *page = pages.gl_pathv[_i];
    char *rest = read_file(page, NULL);
    const char *line_before = "";
    for (const char *line; (line = strsep(&rest, "\n")) != NULL; line_before = line) {
        if (string_starts_with(line, FENCE)) {
            check_block(page, line_before, &rest);
        }
    }
}

START_TEST(shapes_ignore_only_numbers_and_spacing) {
    ck_assert_str_eq(shape_of("  11.9 MiB  in 20,000 byte[]  !object 0xfc4e"),
                     "#MiBin#byte[]!object#");
    ck_assert_str_ne(shape_of("1 KiB"), shape_of("1 MiB"));
}

SUITE(doc_samples) {
    glob("{README,docs/*}.md", GLOB_BRACE, NULL, &pages);
    tcase_add_loop_test(tests, samples_are_what_the_program_prints, 0, (int)pages.gl_pathc);
    tcase_add_test(tests, shapes_ignore_only_numbers_and_spacing);
}
