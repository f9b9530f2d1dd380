/* The event that made OpenJ9 write a javacore, as a verdict. */
#include <string.h>

#include "core/dump/signals.h"
#include "ddr/model/crash.h"
#include "ddr/openj9/javacore.h"

static bool fact_number(const struct javacore *javacore, const char *name, uint64_t *number) {
    const char *value = javacore_fact(javacore, name);
    *number = value != NULL ? strtoull(value, NULL, 16) : 0;
    return value != NULL;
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
    verdict->has_fault_address =
        fact_number(javacore, "InaccessibleAddress", &verdict->fault_address);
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
    const char *symbol = javacore_fact(javacore, "Symbol");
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
