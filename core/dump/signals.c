#include "core/dump/signals.h"

#include "core/base/bytes.h"

/* Offsets in siginfo_t. */
enum {
    INFO_ERRNO = 4,
    INFO_CODE = 8,
    INFO_DETAIL = 16,
};

static const char *const names[] = {
    NULL,        "SIGHUP",  "SIGINT",    "SIGQUIT", "SIGILL",   "SIGTRAP", "SIGABRT", "SIGBUS",
    "SIGFPE",    "SIGKILL", "SIGUSR1",   "SIGSEGV", "SIGUSR2",  "SIGPIPE", "SIGALRM", "SIGTERM",
    "SIGSTKFLT", "SIGCHLD", "SIGCONT",   "SIGSTOP", "SIGTSTP",  "SIGTTIN", "SIGTTOU", "SIGURG",
    "SIGXCPU",   "SIGXFSZ", "SIGVTALRM", "SIGPROF", "SIGWINCH", "SIGIO",   "SIGPWR",  "SIGSYS"};

static const struct {
    int32_t number; /* 0: any signal */
    int32_t code;
    const char *name;
} codes[] = {
    {0, 0, "SI_USER"},
    {0, -1, "SI_QUEUE"},
    {0, -2, "SI_TIMER"},
    {0, -6, "SI_TKILL"},
    {0, SIGNAL_CODE_KERNEL, "SI_KERNEL"},
    {SIGNAL_SEGV, 1, "SEGV_MAPERR"},
    {SIGNAL_SEGV, 2, "SEGV_ACCERR"},
    {SIGNAL_SEGV, 4, "SEGV_PKUERR"},
    {SIGNAL_BUS, 1, "BUS_ADRALN"},
    {SIGNAL_BUS, 2, "BUS_ADRERR"},
    {SIGNAL_BUS, 3, "BUS_OBJERR"},
    {SIGNAL_BUS, 4, "BUS_MCEERR_AR"},
    {SIGNAL_FPE, 1, "FPE_INTDIV"},
    {SIGNAL_FPE, 2, "FPE_INTOVF"},
    {SIGNAL_FPE, 3, "FPE_FLTDIV"},
    {SIGNAL_FPE, 7, "FPE_FLTINV"},
    {SIGNAL_ILL, 1, "ILL_ILLOPC"},
    {SIGNAL_ILL, 2, "ILL_ILLOPN"},
    {SIGNAL_ILL, 5, "ILL_PRVOPC"},
    {SIGNAL_TRAP, 1, "TRAP_BRKPT"},
};

/* A code above zero means that the kernel raised the signal. Otherwise the sender's process id
 * lies where a fault's address would. */
struct signal_info signal_info_decode(const uint8_t *bytes) {
    struct signal_info signal = {.number = (int32_t)load_u32(bytes),
                                 .code = (int32_t)load_u32(bytes + INFO_CODE)};
    if (signal.number <= 0 || signal.number > SIGNAL_LAST || load_u32(bytes + INFO_ERRNO) != 0 ||
        signal.code > SIGNAL_CODE_KERNEL || signal.code < -SIGNAL_CODE_KERNEL) {
        return (struct signal_info){.code = SIGNAL_CODE_UNKNOWN};
    }
    if (signal.code <= 0) {
        signal.sender = load_u32(bytes + INFO_DETAIL);
        signal.sender_user = load_u32(bytes + INFO_DETAIL + sizeof(uint32_t));
    } else if (signal_is_fault(signal.number) && signal.code != SIGNAL_CODE_KERNEL) {
        signal.has_address = true;
        signal.address = load_u64(bytes + INFO_DETAIL);
    }
    return signal;
}

const char *signal_name(int32_t number) {
    if (number < 0 || number > SIGNAL_LAST) {
        return NULL;
    }
    return (size_t)number < COUNT_OF(names) ? names[number] : "SIGRT";
}

const char *signal_code_name(const struct signal_info *signal) {
    for (size_t index = 0; index < COUNT_OF(codes); index++) {
        if (codes[index].code == signal->code &&
            (codes[index].number == 0 || codes[index].number == signal->number)) {
            return codes[index].name;
        }
    }
    return NULL;
}

bool signal_is_fault(int32_t number) {
    return number == SIGNAL_SEGV || number == SIGNAL_BUS || number == SIGNAL_FPE ||
           number == SIGNAL_ILL || number == SIGNAL_TRAP;
}
