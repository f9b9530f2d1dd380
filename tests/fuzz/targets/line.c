/* Lines are only parsed: one that ran could start a shell or write a file. */
#include "cli/query/line.h"

#include "tests/fuzz/exercise.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    struct text typed = {0};
    struct line line = {0};
    text_append_bytes(&typed, bytes, size);
    error_free(line_parse(text_string(&typed), NULL, &line));
    line_free(&line);

    /* Any word that we quote for the user to type back has to come back as that word. */
    struct text quoted = {0};
    text_append(&quoted, "!where name == ");
    line_append_word(&quoted, text_string(&typed));
    line = (struct line){0};
    const char *text = arena_format(&line.arena, "!threads | %s", text_string(&quoted));
    if (!succeeded(line_parse(text, NULL, &line)) || line.stages.count != 2 ||
        line.shell_command != NULL || line.output_path != NULL ||
        strcmp(line.stages.items[1].arguments.items[2], text_string(&typed)) != 0) {
        abort();
    }
    line_free(&line);
    text_free(&quoted);
    text_free(&typed);
    return 0;
}
