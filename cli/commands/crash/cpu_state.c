#include "cli/commands/crash/cpu_state.h"

#include <assert.h>
#include <strings.h>

#include "core/base/text.h"
#include "ddr/analysis/memory/symbol_address.h"
#include "ddr/analysis/threads/local_paths.h"
#include "ddr/analysis/threads/target_threads.h"
#include "ddr/model/crash.h"
#include "ddr/model/lookup.h"

static struct error *recorded_state(struct call *call, const struct java_thread *thread,
                                    struct cpu_state *state) {
    struct recorded_trap trap = {0};
    TRY(target_crash_operations(call->target)->recorded_trap(call->target->vm, call->notes, &trap));
    *state = (struct cpu_state){
        .name = thread->name, .processor = trap.processor, .frame = trap.frame, .thread = thread};
    return thread == trap.thread
               ? NULL
               : error_create(ERROR_NOT_FOUND,
                              "this dump has registers only for the thread that faulted");
}

struct error *cpu_state_of_thread(struct call *call, const struct java_thread *thread,
                                  struct cpu_state *state) {
    if (target_crash_operations(call->target)->recorded_trap != NULL) {
        return recorded_state(call, thread, state);
    }
    struct process *process = NULL;
    TRY(target_process(call->target, &process));
    const struct java_thread *running = thread->carrier != NULL ? thread->carrier : thread;
    *state = (struct cpu_state){.name = thread->name,
                                .processor = process->processor,
                                .thread = running,
                                .native = process_thread(process, running->tid)};
    if (state->native == NULL) {
        return error_create(ERROR_NOT_FOUND, "the core has no registers for the thread \"%s\"%s",
                            thread->name != NULL ? thread->name : "",
                            thread->is_virtual ? ", a virtual one that is not mounted" : "");
    }
    return trap_frame_principal(process, state->native, &state->frame);
}

struct error *cpu_state_named(struct call *call, const char *word, struct cpu_state *state) {
    if (call->target->snapshot != NULL) {
        struct target_cpu cpu;
        TRY(target_cpu(call->target, word, &cpu));
        *state = (struct cpu_state){.name = cpu.name,
                                    .processor = cpu.processor,
                                    .frame.registers = cpu.registers,
                                    .thumb = cpu.thumb};
        return NULL;
    }
    struct process *process = NULL;
    TRY(target_process(call->target, &process));
    struct thread_list threads = {0};
    struct error *error = target_find_threads(call->target, word, call->notes, &threads);
    if (error == NULL) {
        error = threads.count == 1
                    ? cpu_state_of_thread(call, threads.items[0], state)
                    : error_create(ERROR_USAGE, "\"%s\" names %zu threads: give the id of one",
                                   word, threads.count);
    }
    VECTOR_FREE(&threads);
    return error;
}

uint32_t register_named(const struct processor *processor, const char *name) {
    static const char *const roles[] = {"pc", "sp", "fp", "latch"};
    const uint32_t numbers[] = {processor->pc, processor->sp, processor->fp, processor->latch};
    for (size_t index = 0; index < COUNT_OF(roles); index++) {
        if (strcasecmp(name, roles[index]) == 0) {
            return numbers[index];
        }
    }
    for (uint32_t number = 0; number < processor->register_count; number++) {
        if (strcasecmp(name, processor->register_names[number]) == 0) {
            return number;
        }
    }
    return NO_REGISTER;
}

struct error *call_parse_place(struct call *call, const char *word, uint64_t *address) {
    const bool is_path = target_takes_for_path(call->target, word);
    const bool is_symbol = !is_path && call->process != NULL && may_be_symbol(word) &&
                           register_named(call->process->processor, word) == NO_REGISTER;
    if (is_symbol || parse_address(word, address) || parse_decimal_address(word, address)) {
        return call_parse_pointer(call, word, address);
    }
    if (is_path) {
        struct java_object object;
        TRY(target_lookup_object(call->target, word, call->notes, &object));
        *address = object.address;
        return NULL;
    }
    struct cpu_state state = {0};
    TRY(cpu_state_named(call, NULL, &state));
    assert(state.processor != NULL);
    const uint32_t number = register_named(state.processor, word + (word[0] == '$'));
    if (number == NO_REGISTER || !registers_know(&state.frame.registers, number)) {
        return error_create(
            ERROR_USAGE,
            "\"%s\" is not a hexadecimal address, a known register or the path of an object", word);
    }
    *address = state.frame.registers.values[number];
    return NULL;
}
