/* The input is a snapshot's files, one after another, with a line of "%%" between them. */
#include "core/coresight/snapshot.h"

#include <string.h>

#include "tests/fuzz/exercise.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    static const char *const names[] = {"snapshot.ini", "core.ini", "etm.ini",
                                        "trace.ini",    "code",     "trace"};
    struct target *target = fuzz_target(bytes, size);
    const uint8_t *end = bytes + size;
    for (size_t index = 0; index < COUNT_OF(names); index++) {
        const uint8_t *next = memmem(bytes, (size_t)(end - bytes), "%%\n", 3);
        fuzz_write(names[index], bytes, (size_t)((next != NULL ? next : end) - bytes));
        bytes = next != NULL ? next + 3 : end;
    }
    target->vm_absence = error_create(ERROR_UNSUPPORTED, "no Java state");
    fuzz_run(target, snapshot_open(".", &target->opening_notes, &target->snapshot),
             LINES("!crash", "!trapframe", "!disasm", "!hexdump 0x1000", "!etm", "!etm --calls",
                   "!etm --packets --last 3"));
    return 0;
}
