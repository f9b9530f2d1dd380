/* The event that made OpenJ9 write a javacore, as a verdict and as a trap frame. */
#include <string.h>
#include <strings.h>

#include "core/native/modules.h"
#include "ddr/model/crash.h"
#include "ddr/openj9/javacore.h"

static bool fact_number(const struct javacore *javacore, const char *name, uint64_t *number) {
    const char *value = javacore_fact(javacore, name);
    *number = value != NULL ? strtoull(value, NULL, 16) : 0;
    return value != NULL;
}

/* The VM prints the siginfo's address even where the kernel gave none. */
static struct signal_info read_signal(const struct javacore *javacore) {
    uint64_t number = 0;
    uint64_t code = 0;
    struct signal_info signal = {0};
    fact_number(javacore, "Signal_Number", &number);
    signal.number = number <= SIGNAL_LAST ? (int32_t)number : 0;
    signal.code = fact_number(javacore, "Signal_Code", &code) ? (int32_t)code : SIGNAL_CODE_UNKNOWN;
    signal.has_address = fact_number(javacore, "InaccessibleAddress", &signal.address) &&
                         signal.code != SIGNAL_CODE_KERNEL && !signal_was_sent(&signal);
    if (signal_was_sent(&signal) && fact_number(javacore, "Sending_Process", &number)) {
        signal.sender = (uint32_t)number;
    }
    return signal;
}

/* A "gpf" is any fault. Windows has exception codes, and only Linux numbers SIGBUS as we do. */
static void read_fault(const struct javacore *javacore, struct verdict *verdict) {
    static const struct {
        const char *fact;
        uint64_t code;
        const char *kind;
        int32_t signal;
    } faults[] = {
        {"Signal_Number", SIGNAL_SEGV, "memory_fault", SIGNAL_SEGV},
        {"Signal_Number", SIGNAL_BUS, "memory_fault", SIGNAL_BUS},
        {"Signal_Number", 10, "memory_fault", SIGNAL_BUS},
        {"Signal_Number", SIGNAL_ILL, "illegal_instruction", SIGNAL_ILL},
        {"Signal_Number", SIGNAL_FPE, "arithmetic", SIGNAL_FPE},
        {"ExceptionCode", 0xc0000005, "memory_fault", 0},
        {"ExceptionCode", 0xc000001d, "illegal_instruction", 0},
        {"ExceptionCode", 0xc0000094, "arithmetic", 0},
        {"ExceptionCode", 0xc00000fd, "stack_overflow", 0},
    };
    static const char *const pc_names[] = {"RIP", "EIP", "PC", "NIP", "IAR", "ExceptionAddress"};
    verdict->kind = "vm_error";
    for (size_t index = 0; index < COUNT_OF(faults); index++) {
        uint64_t code = 0;
        if (fact_number(javacore, faults[index].fact, &code) && code == faults[index].code) {
            verdict->kind = faults[index].kind;
            verdict->signal = signal_name(faults[index].signal);
        }
    }
    const struct signal_info signal = read_signal(javacore);
    verdict->has_fault_address = signal.has_address;
    verdict->fault_address = signal.address;
    verdict->sender = signal.sender;
    for (size_t index = 0; index < COUNT_OF(pc_names) && !verdict->has_pc; index++) {
        verdict->has_pc = fact_number(javacore, pc_names[index], &verdict->pc);
    }
}

static void read_event(const struct javacore *javacore, const char *event,
                       struct verdict *verdict) {
    if (strstr(event, "Event \"gpf\"") != NULL) {
        read_fault(javacore, verdict);
    } else if (strstr(event, "Event \"abort\"") != NULL) {
        verdict->kind = "abort";
        verdict->signal = signal_name(SIGNAL_ABRT);
    } else if (strstr(event, "Event \"traceassert\"") != NULL) {
        verdict->kind = "vm_error";
    } else {
        /* After any other event the VM goes on, unless it has no memory to go on with. */
        verdict->kind = strstr(event, "OutOfMemory") != NULL ? "out_of_memory" : "none";
    }
}

/* The thread's C frames begin with those that wrote the javacore, of which the last lies in the
 * VM's dump library. Between those and a fault lie signal handlers; below an OutOfMemoryError
 * lies only the VM's code that threw it. */
static size_t find_top_frame(const struct javacore_thread *thread, const struct verdict *verdict) {
    size_t top = 0;
    for (size_t index = 0; index < thread->native_frames.count; index++) {
        const struct frame *frame = &thread->native_frames.items[index];
        if (verdict->has_pc && frame->pc == verdict->pc) {
            return index;
        }
        top = frame->module != NULL && strstr(frame->module, "j9dmp") != NULL ? index + 1 : top;
    }
    return strcmp(verdict->kind, "out_of_memory") == 0 && thread->java_frames.count > 0
               ? thread->native_frames.count
               : top;
}

/* The heading names only an exported symbol, and the stack others too. */
static const char *find_symbol(const struct javacore *javacore, const struct verdict *verdict,
                               struct arena *arena) {
    const struct javacore_thread *thread = javacore->current;
    const char *symbol = javacore_fact(javacore, "Symbol");
    if (symbol != NULL) {
        return demangled_name(arena, symbol);
    }
    const struct frame *top = thread != NULL && verdict->top_frame < thread->native_frames.count
                                  ? &thread->native_frames.items[verdict->top_frame]
                                  : NULL;
    return top != NULL && verdict->has_pc && top->pc == verdict->pc ? top->method : NULL;
}

void javacore_verdict(const struct javacore *javacore, struct arena *arena,
                      struct verdict *verdict) {
    const char *event = javacore->event != NULL ? javacore->event : "no event that it names";
    read_event(javacore, event, verdict);
    if (strcmp(verdict->kind, "none") == 0) {
        verdict->message = arena_format(arena, "A javacore of a running VM: %s.", event);
        verdict->signature = verdict->kind;
        return;
    }
    const struct javacore_thread *current = javacore->current;
    const char *method = current != NULL && current->java_frames.count > 0
                             ? current->java_frames.items[0].method
                             : NULL;
    verdict->top_frame = current != NULL ? find_top_frame(current, verdict) : 0;
    const char *symbol = find_symbol(javacore, verdict, arena);
    const char *module = javacore_fact(javacore, "Module");
    struct text message = {0};
    text_append(&message, event);
    if (module != NULL) {
        text_format(&message, ", in %s%s%s", symbol != NULL ? symbol : "",
                    symbol != NULL ? " of " : "", module);
    }
    if (method != NULL) {
        text_format(&message, module != NULL ? ", called from %s" : ", in %s", method);
    }
    verdict->thread = current != NULL ? &current->thread : NULL;
    verdict->message = arena_format(arena, "%s.", text_string(&message));
    verdict->signature = recorded_signature(arena, verdict->kind, symbol != NULL ? symbol : method);
    text_free(&message);
}

static const struct processor *find_processor(const char *name) {
    return strcmp(name, "amd64") == 0     ? &x86_64_processor
           : strcmp(name, "aarch64") == 0 ? &aarch64_processor
                                          : NULL;
}

/* Of the vector registers the VM prints only the low half, so those are left out. */
struct error *javacore_trap(const struct javacore *javacore, struct recorded_trap *trap) {
    const char *architecture = javacore_fact(javacore, "processor");
    const struct processor *processor = architecture != NULL ? find_processor(architecture) : NULL;
    if (javacore->event == NULL || strstr(javacore->event, "Event \"gpf\"") == NULL) {
        return error_create(ERROR_NOT_FOUND,
                            "this javacore has no registers: only one written at a fault has");
    }
    if (processor == NULL || javacore_fact(javacore, "Signal_Number") == NULL) {
        return error_create(ERROR_UNSUPPORTED,
                            "a javacore's registers are read only for a signal on x86-64 or "
                            "AArch64: !coreinfo lists them as they were written");
    }
    trap->processor = processor;
    trap->thread = javacore->current != NULL ? &javacore->current->thread : NULL;
    trap->frame.signal = read_signal(javacore);
    for (size_t index = 0; index < javacore->facts.count; index++) {
        const struct javacore_fact *fact = &javacore->facts.items[index];
        for (uint32_t number = 0; number < processor->register_count; number++) {
            if (strcasecmp(fact->name, processor->register_names[number]) == 0) {
                registers_set(&trap->frame.registers, number, strtoull(fact->value, NULL, 16), 0);
            }
        }
    }
    uint64_t exception = 0;
    uint64_t error_code = 0;
    if (fact_number(javacore, "TRAPNO", &exception) && fact_number(javacore, "ERR", &error_code)) {
        x86_64_set_exception(&trap->frame, exception, error_code);
    }
    return NULL;
}
