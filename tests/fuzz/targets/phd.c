#include "ddr/openj9/openj9.h"
#include "tests/fuzz/exercise.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    struct target *target = fuzz_target(bytes, size);
    fuzz_run(target,
             is_phd_file(target->file) ? openj9_open(target->file, NULL, &target->vm)
                                       : error_create(ERROR_FORMAT, "another kind of file"),
             LINES("!coreinfo", "!objects * | !refs", "!roots", "!dominators"));
    return 0;
}
