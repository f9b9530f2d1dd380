/* Linux's signals, by the numbers that x86-64 and AArch64 share, whatever the host's are. */
#ifndef CORE_DUMP_SIGNALS_H
#define CORE_DUMP_SIGNALS_H

#include "core/base/common.h"

enum {
    SIGNAL_ILL = 4,
    SIGNAL_TRAP = 5,
    SIGNAL_ABRT = 6,
    SIGNAL_BUS = 7,
    SIGNAL_FPE = 8,
    SIGNAL_SEGV = 11,
    SIGNAL_STOP = 19,
    SIGNAL_LAST = 64,
};

enum {
    SIGNAL_CODE_KERNEL = 128,
    SIGNAL_CODE_UNKNOWN = INT32_MIN, /* ours: the core has the signal's number and no more */
};

struct signal_info {
    int32_t number; /* 0: none */
    int32_t code;
    bool has_address; /* only a fault has one */
    uint64_t address;
    uint32_t sender; /* process id, if it was sent; 0 from another namespace */
    uint32_t sender_user;
};

/* From the start of a kernel's siginfo_t, of which SIGNAL_INFO_BYTES are needed. Bytes that
 * cannot be one give signal 0. */
#define SIGNAL_INFO_BYTES 24
struct signal_info signal_info_decode(const uint8_t *bytes);

/* "SIGSEGV"; null for 0 and for what is no signal. */
const char *signal_name(int32_t number);

/* "SEGV_MAPERR", or null. */
const char *signal_code_name(const struct signal_info *signal);

/* Whether an instruction can raise it. */
bool signal_is_fault(int32_t number);

/* Whether a process sent it, rather than the kernel raising it. */
static inline bool signal_was_sent(const struct signal_info *signal) {
    return signal->code <= 0 && signal->code != SIGNAL_CODE_UNKNOWN;
}

#endif
