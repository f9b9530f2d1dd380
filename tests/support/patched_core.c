#include "tests/support/patched_core.h"

#include <fcntl.h>
#include <unistd.h>

#include "core/base/bytes.h"
#include "core/dump/process.h"
#include "tests/support/run.h"

const char *copy_core(const char *core) {
    const char *copy = scratch_path("patched core");
    const struct outcome copied = RUN("cp", "--sparse=always", "--no-preserve=mode", core, copy);
    assert_status(copied, 0);
    return copy;
}

uint64_t patch_word(const char *copy, uint64_t address, uint64_t word) {
    struct notes notes = {0};
    struct dump_file *file;
    struct process *process;
    assert_ok(dump_file_open(copy, &notes, &file));
    assert_ok(process_open(file, &(struct file_search){0}, &notes, &process));
    const uint8_t *bytes = memory_view(&process->memory, address, sizeof(word));
    ck_assert_ptr_nonnull(bytes);
    const uint64_t before = load_u64(bytes);
    const off_t offset = bytes - file->bytes;
    process_close(process);
    dump_file_close(file);
    notes_free(&notes);

    const int descriptor = open(copy, O_WRONLY);
    const uint64_t stored = htole64(word);
    ck_assert_int_eq(pwrite(descriptor, &stored, sizeof(stored), offset), sizeof(stored));
    close(descriptor);
    return before;
}
