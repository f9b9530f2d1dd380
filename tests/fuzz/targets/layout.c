#include "ddr/hotspot/layout/layout_file.h"
#include "tests/fuzz/exercise.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    const struct process process = {.processor = processor_for(ARCHITECTURE_X86_64)};
    const struct module library = {.path = "/libjvm.so", .name = "libjvm.so", .build_id = "00"};
    struct layout layout = {0};
    struct build_facts facts = {0};
    fuzz_write("layout", bytes, size);
    error_free(layout_load("layout", &process, &library, &layout, &facts));
    layout_free(&layout);
    VECTOR_FREE(&facts.symbols);
    return 0;
}
