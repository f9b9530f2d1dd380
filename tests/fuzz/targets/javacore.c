#include "ddr/openj9/openj9.h"
#include "tests/fuzz/exercise.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    struct target *target = fuzz_target(bytes, size);
    fuzz_run(target, openj9_open(NULL, target->file, &target->vm),
             LINES("!crash", "!coreinfo", "!threads --group", "!stack all", "!monitors",
                   "!deadlock", "!classforname *"));
    return 0;
}
