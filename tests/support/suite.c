#include "tests/support/suite.h"

#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/text.h"
#include "core/base/vector.h"

static VECTOR(void *) kept_blocks;

void *keep(void *block) {
    VECTOR_PUSH(&kept_blocks, block);
    return block;
}

const char *format(const char *format, ...) {
    struct text text = {0};
    TEXT_APPEND_ARGUMENTS(&text, format);
    return keep(text_release(&text));
}

bool jvm_is_chosen(int row, int count) {
    return getenv("INQUEST_FEWER_JVMS") == NULL || row % 4 == 0 || row == count - 1;
}

void add_for_rows(TCase *tests, const TTest *test, int count, bool are_jvms) {
    for (int row = 0; row < count; row++) {
        if (!are_jvms || jvm_is_chosen(row, count)) {
            tcase_add_loop_test(tests, test, row, row + 1);
        }
    }
}

/* Check has no skipped state, so a skip travels as a failure that tests/main.c recognises. */
void skip_test(const char *format, ...) {
    struct text reason = {0};
    TEXT_APPEND_ARGUMENTS(&reason, format);
    const char *prefix = getenv("CI") != NULL ? "CI may not skip" : "skipped";
    ck_abort_msg("%s: %s", prefix, (char *)keep(text_release(&reason)));
    abort();
}

void skip_without_gpu(const char *reason) {
    ck_abort_msg("skipped: %s", reason);
    abort();
}

void skip_without_openj9(const char *reason) {
    ck_abort_msg("skipped: %s", reason);
    abort();
}

void begin_test(void) {
    setenv("INQUEST_DUMP_USER", format("%d", getpid()), 1);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    remove(path);
    return 0;
}

void end_test(void) {
    nftw(scratch_path(""), remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

const char *scratch_path(const char *name) {
    const char *folder = format("%s/test-%d", getenv("INQUEST_SCRATCH"), getpid());
    mkdir(folder, 0700);
    return format("%s/%s", folder, name);
}

char *read_file(const char *path, size_t *size) {
    FILE *file = fopen(path, "rb");
    ck_assert_msg(file != NULL, "cannot read %s", path);
    struct text content = {0};
    char buffer[65536];
    for (size_t count; (count = fread(buffer, 1, sizeof(buffer), file)) > 0;) {
        text_append_bytes(&content, buffer, count);
    }
    fclose(file);
    if (size != NULL) {
        *size = content.length;
    }
    return keep(text_release(&content));
}

void write_file(const char *path, const void *bytes, size_t size) {
    FILE *file = fopen(path, "wb");
    ck_assert_msg(file != NULL, "cannot write %s", path);
    ck_assert_uint_eq(fwrite(bytes, 1, size, file), size);
    ck_assert_int_eq(fclose(file), 0);
}

/* SplitMix64, by Steele, Lea and Flood. */
uint64_t next_random(uint64_t *state) {
    uint64_t mixed = (*state += UINT64_C(0x9e3779b97f4a7c15));
    mixed = (mixed ^ (mixed >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    mixed = (mixed ^ (mixed >> 27)) * UINT64_C(0x94d049bb133111eb);
    return mixed ^ (mixed >> 31);
}
