#include "tests/fuzz/exercise.h"

#include <stdio.h>

#include "cli/query/pipeline.h"
#include "core/base/workers.h"

enum {
    MOST_RECORDS = 500 /* of one line */
};

struct target *fuzz_target(const uint8_t *bytes, size_t size) {
    static char path[] = "input";
    static struct dump_file file;
    file = (struct dump_file){.path = path, .bytes = bytes, .size = size};
    workers_set_count(1);
    struct target *target = allocate(1, sizeof(*target));
    *target = (struct target){.path = path, .file = &file, .options.engine = ENGINE_CPU};
    return target;
}

/* Spells every value, so that one that points at freed memory is caught too. */
static struct error *read_record(void *context, const struct record *record) {
    size_t *count = context;
    struct text text = {0};
    for (size_t index = 0; index < record->schema->column_count; index++) {
        value_append(&text, &record->values[index]);
    }
    text_free(&text);
    return ++*count < MOST_RECORDS ? NULL : error_create(ERROR_ENOUGH, "enough");
}

void fuzz_run(struct target *target, struct error *opening, const char *const *lines) {
    for (; opening == NULL && *lines != NULL; lines++) {
        struct notes notes = {0};
        size_t count = 0;
        error_free(pipeline_run_text(target, *lines, &notes, read_record, &count));
        notes_free(&notes);
    }
    error_free(opening);
    target->file = NULL;
    target_close(target);
}

void fuzz_write(const char *name, const uint8_t *bytes, size_t size) {
    FILE *file = fopen(name, "we");
    if (file == NULL || fwrite(bytes, 1, size, file) != size || fclose(file) != 0) {
        perror(name);
        abort();
    }
}
