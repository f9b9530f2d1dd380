#include "core/arch/processor.h"

const struct processor *processor_for(enum architecture architecture) {
    static const struct processor *const processors[] = {
        [ARCHITECTURE_X86_64] = &x86_64_processor,
        [ARCHITECTURE_AARCH64] = &aarch64_processor,
        [ARCHITECTURE_ARM] = &arm_processor,
    };
    return processors[architecture];
}
