#include "ddr/hprof/hprof.h"

#include "tests/fuzz/exercise.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    struct target *target = fuzz_target(bytes, size);
    fuzz_run(target,
             is_hprof_file(target->file)
                 ? hprof_open(target->file, NULL, &target->opening_notes, &target->vm)
                 : error_create(ERROR_FORMAT, "another kind of file"),
             LINES("!crash", "!coreinfo", "!stack all", "!locals all", "!roots", "!statics *",
                   "!objects * | !object", "!objects * | !print", "!objects * | !refs",
                   "!histo --live", "!dominators"));
    return 0;
}
