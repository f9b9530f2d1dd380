#include "ddr/hotspot/hotspot.h"
#include "tests/fuzz/exercise.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    struct target *target = fuzz_target(bytes, size);
    struct notes *notes = &target->opening_notes;
    target->options.search.sysroot = ".";
    struct error *error =
        is_elf_file(target->file)
            ? process_open(target->file, &target->options.search, notes, &target->process)
            : error_create(ERROR_FORMAT, "another kind of file");
    if (error == NULL) {
        target->vm_absence = hotspot_open(target->process, NULL, notes, &target->vm);
    }
    fuzz_run(
        target, error,
        LINES("!crash", "!coreinfo", "!trapframe", "!stack all", "!maps", "!memory", "!disasm"));
    return 0;
}
