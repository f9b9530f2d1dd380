#include "ddr/analysis/crash/verdict.h"

#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/native/last_words.h"
#include "core/native/modules.h"
#include "ddr/analysis/crash/background.h"
#include "ddr/analysis/crash/crash_site.h"
#include "ddr/analysis/crash/memory_causes.h"
#include "ddr/analysis/crash/recorded_verdict.h"
#include "ddr/analysis/crash/traps.h"
#include "ddr/analysis/native/block_misuse.h"
#include "ddr/analysis/threads/target_threads.h"

struct inquiry {
    struct target *target;
    struct process *process;
    const struct crash_operations *crash;
    struct arena *arena;
    struct verdict *verdict;
    const struct native_thread *native;
    const struct trap_frame_list *frames;
    struct trap_frame frame; /* the principal one */
    struct trap trap;
    struct stack stack;
    struct text message;
    struct text signature;
};

static bool is_snapshot(const struct process *process) {
    const int32_t number = process->threads.items[0].signal.number;
    return number == 0 || number == SIGNAL_STOP;
}

static uint64_t reporting_thread(const struct target *target) {
    const struct crash_operations *crash = target_crash_operations(target);
    return target->vm != NULL && crash->reporting_thread != NULL
               ? crash->reporting_thread(target->vm)
               : 0;
}

/* The thread that ended the process is usually the one that crashed, but a watchdog ends a crash
 * report that hangs, and gcore may be run while one is written. */
struct error *target_crashed_thread(struct target *target, struct notes *notes,
                                    const struct java_thread **thread) {
    const struct process *process = target->process;
    const struct thread_list *threads = NULL;
    *thread = NULL;
    if (process->threads.count == 0) {
        return error_create(process->cut_off_bytes > 0 ? ERROR_CUT_OFF : ERROR_DAMAGED,
                            "the core's record of its threads and its signal is %s",
                            process->cut_off_bytes > 0 ? "cut off" : "missing");
    }
    TRY(target_threads(target, false, notes, &threads));
    const uint64_t reporter = reporting_thread(target);
    for (size_t index = 0; index < threads->count; index++) {
        const struct java_thread *candidate = threads->items[index];
        if (reporter != 0 && candidate->address == reporter &&
            process_thread(process, candidate->tid) != NULL) {
            *thread = candidate;
            break;
        }
        if (!is_snapshot(process) && candidate->tid == process->threads.items[0].tid) {
            *thread = candidate;
        }
    }
    return *thread != NULL || is_snapshot(process)
               ? NULL
               : error_create(ERROR_DAMAGED, "the thread that took the signal cannot be found");
}

static void set_signal(struct inquiry *inquiry, const char *kind,
                       const struct signal_info *signal) {
    struct verdict *verdict = inquiry->verdict;
    verdict->kind = kind;
    verdict->signal = signal->number != SIGNAL_STOP ? signal_name(signal->number) : NULL;
    verdict->signal_code = verdict->signal != NULL ? signal_code_name(signal) : NULL;
    verdict->has_fault_address = signal->has_address;
    verdict->fault_address = signal->address;
    verdict->sender = signal_was_sent(signal) ? signal->sender : 0;
    text_append(&inquiry->signature, kind);
}

static struct crash_site set_site(struct inquiry *inquiry, size_t index) {
    const struct crash_site site = crash_site_at(inquiry->process, &inquiry->stack, index);
    inquiry->verdict->top_frame = site.top != NULL ? index : 0;
    if (site.top != NULL && !inquiry->verdict->has_pc) {
        inquiry->verdict->has_pc = true;
        inquiry->verdict->pc = site.top->pc;
    }
    return site;
}

static size_t index_of(const struct inquiry *inquiry, const struct registers *registers) {
    const struct processor *processor = inquiry->process->processor;
    return stack_find_frame(&inquiry->stack, registers->values[processor->pc],
                            registers->values[processor->sp]);
}

/* `outer` is the first of the thread's signal frames that the death happened inside of. */
static void mention_handler(struct inquiry *inquiry, size_t outer) {
    if (outer >= inquiry->frames->count) {
        return;
    }
    const struct trap_frame *frame = &inquiry->frames->items[outer];
    const struct crash_site site =
        crash_site_at(inquiry->process, &inquiry->stack, index_of(inquiry, &frame->registers));
    text_append(&inquiry->message, ", inside a signal handler");
    if (frame->signal.number != 0) {
        text_format(&inquiry->message, " for %s", signal_name(frame->signal.number));
    }
    if (site.top != NULL) {
        text_append(&inquiry->message, " that interrupted ");
        frame_append_place(site.java != NULL ? site.java : site.top, &inquiry->message);
    }
}

/* The VM's crash reporter has faults of its own and survives them: those are no news. */
static struct error *mention_second_fault(struct inquiry *inquiry, size_t principal) {
    struct trap_frame second = {.signal = inquiry->native->signal,
                                .registers = inquiry->native->registers};
    if (principal > 0) {
        second = inquiry->frames->items[principal - 1];
    }
    struct trap trap;
    TRY(trap_classify(inquiry->target, inquiry->verdict->thread, &second, &trap));
    const struct crash_site site =
        crash_site_at(inquiry->process, &inquiry->stack, index_of(inquiry, &second.registers));
    if (trap.kind > TRAP_INTERRUPT && site.top != NULL &&
        (second.address == 0 || site.foreign == site.top)) {
        text_append(&inquiry->message, "; its signal handler then failed too, with a ");
        trap_describe(inquiry->process, &second, &trap, &inquiry->message);
        text_append(&inquiry->message, " in ");
        frame_append_place(site.top, &inquiry->message);
    }
    return NULL;
}

static struct error *mention_nesting(struct inquiry *inquiry) {
    size_t principal = 0;
    while (principal < inquiry->frames->count &&
           inquiry->frames->items[principal].address != inquiry->frame.address) {
        principal++;
    }
    if (principal == inquiry->frames->count) {
        mention_handler(inquiry, 0);
        return NULL;
    }
    mention_handler(inquiry, principal + 1);
    return mention_second_fault(inquiry, principal);
}

static bool is_collecting(const struct inquiry *inquiry) {
    struct vm *vm = inquiry->target->vm;
    return vm != NULL &&
           (!inquiry->verdict->thread->is_java || inquiry->crash->any_thread_collects) &&
           inquiry->crash->is_collecting != NULL && inquiry->crash->is_collecting(vm);
}

static const char *kind_of_trap(enum trap_kind kind) {
    if (kind == TRAP_STACK_BANG) {
        return trap_kind_name(TRAP_STACK_OVERFLOW);
    }
    return trap_kind_name(kind > TRAP_ILLEGAL_INSTRUCTION ? TRAP_WILD_ACCESS : kind);
}

static void advise_on_fault(struct inquiry *inquiry, const struct crash_site *site) {
    struct verdict *verdict = inquiry->verdict;
    if (inquiry->trap.kind == TRAP_NULL_CHECK || inquiry->trap.kind == TRAP_SAFEPOINT_POLL) {
        verdict->advice = "The VM expects this fault and survives it. Either a debugger stopped "
                          "here, or native code has replaced the VM's signal handler.";
    } else if (inquiry->stack.stop_reason != NULL && site->java == NULL &&
               inquiry->process->cut_off_bytes == 0) {
        verdict->advice =
            "If the stack is smashed, !trapframe set pc=... sp=... walks it from a guess.";
    } else if (inquiry->trap.kind == TRAP_WILD_ACCESS && site->top != NULL &&
               frame_is_java(site->top)) {
        verdict->advice = "Java code faults only through Unsafe or foreign memory, on a damaged "
                          "heap (!verify), or by a bug in the compiler.";
    }
}

/* Where the C library fails, the cause is often an earlier write into malloc's own data. */
static void advise_on_malloc(struct inquiry *inquiry) {
    struct text advice = {0};
    if (append_malloc_damage(inquiry->process, &advice)) {
        inquiry->verdict->advice = arena_string(inquiry->arena, text_string(&advice));
    }
    text_free(&advice);
}

static void mention_misused_block(struct inquiry *inquiry) {
    const struct module *module = module_at(inquiry->process, inquiry->trap.pc);
    struct block block;
    uint64_t address = 0;
    if (module != NULL && module_is_glibc(module)) {
        advise_on_malloc(inquiry);
    } else if (find_use_after_free(inquiry->process, &inquiry->frame, &inquiry->trap, &block,
                                   &address)) {
        text_append(&inquiry->message, "; probably a use after free: the pointer was read from ");
        block_append_place(block, address, &inquiry->message);
    }
}

static struct error *judge_fault(struct inquiry *inquiry) {
    struct verdict *verdict = inquiry->verdict;
    const struct trap *trap = &inquiry->trap;
    set_signal(inquiry, kind_of_trap(trap->kind), &inquiry->frame.signal);
    verdict->has_pc = true;
    verdict->pc = trap->pc;
    verdict->instruction =
        trap->decoded ? arena_string(inquiry->arena, trap->instruction.text) : NULL;
    const size_t index = index_of(inquiry, &inquiry->frame.registers);
    struct crash_site site = set_site(inquiry, index);
    if (trap->kind == TRAP_WILD_JUMP) {
        site = crash_site_at(inquiry->process, &inquiry->stack, index + 1);
    }
    trap_describe(inquiry->process, &inquiry->frame, trap, &inquiry->message);
    advise_on_fault(inquiry, &site);
    explain_closed_buffer(inquiry->target, verdict, inquiry->arena, &inquiry->message);
    crash_site_describe(&site, &inquiry->message);
    if (is_collecting(inquiry) && site.foreign == NULL) {
        /* Which of the collector's functions meets the damage is a matter of chance. */
        text_append(&inquiry->message, ", in a GC thread during a garbage collection");
        text_append(&inquiry->signature, " in a garbage collection");
        verdict->advice = "The collector is seldom to blame: look for a reference that native "
                          "code or Unsafe damaged earlier, with !verify.";
    } else {
        crash_site_sign(&site, trap->kind == TRAP_STACK_OVERFLOW || trap->kind == TRAP_STACK_BANG,
                        &inquiry->signature);
    }
    mention_misused_block(inquiry);
    return mention_nesting(inquiry);
}

static void judge_signal(struct inquiry *inquiry, const struct trap_frame *frame) {
    const struct trap trap = {.kind = TRAP_INTERRUPT};
    set_signal(inquiry, "signal", &frame->signal);
    const struct crash_site site = set_site(inquiry, index_of(inquiry, &frame->registers));
    trap_describe(inquiry->process, frame, &trap, &inquiry->message);
    text_format(&inquiry->signature, " %s", inquiry->verdict->signal);
    if (signal_was_sent(&frame->signal) && frame->signal.sender == inquiry->process->pid) {
        crash_site_describe(&site, &inquiry->message);
        crash_site_sign(&site, false, &inquiry->signature);
    } else if (inquiry->target->vm != NULL && inquiry->native->tid == inquiry->process->pid &&
               !inquiry->verdict->thread->is_java) {
        inquiry->verdict->advice =
            "The launcher's first thread received it, and runs no Java. "
            "!stack main, !threads --group and !deadlock show what was going on.";
    } else {
        inquiry->verdict->advice = "This thread only happened to receive it. "
                                   "!threads --group and !deadlock show what was going on.";
    }
}

/* Numbers in a reason are sizes and addresses, which differ from run to run. */
static void sign_reason(struct text *signature, const char *reason) {
    text_append(signature, " (");
    while (*reason != '\0') {
        const size_t words = strcspn(reason, "0123456789");
        text_append_bytes(signature, reason, words);
        reason += words;
        text_append(signature, *reason != '\0' ? "N" : "");
        reason +=
            strspn(reason, string_starts_with(reason, "0x") ? "x0123456789abcdef" : "0123456789");
    }
    text_append(signature, ")");
}

static void judge_java_memory(struct inquiry *inquiry, const char *reason) {
    set_signal(inquiry, "out_of_memory", &inquiry->native->signal);
    const size_t top = stack_skip_abort(inquiry->process, &inquiry->stack);
    struct crash_site site = crash_site_at(inquiry->process, &inquiry->stack, top);
    site = set_site(inquiry,
                    site.java != NULL ? (size_t)(site.java - inquiry->stack.frames.items) : top);
    text_format(&inquiry->message, "OutOfMemoryError (%s)%s", reason,
                inquiry->native->signal.number != 0 ? ", with -XX:+CrashOnOutOfMemoryError," : "");
    crash_site_describe(&site, &inquiry->message);
    sign_reason(&inquiry->signature, reason);
    if (site.application != NULL) {
        text_format(&inquiry->signature, " in %s", site.application->method);
    }
    inquiry->verdict->advice = advise_on_java_memory(inquiry->target, reason, inquiry->arena);
    mention_heap_trend(inquiry->target->vm, reason, inquiry->arena, inquiry->verdict,
                       &inquiry->message);
}

static void judge_vm_error(struct inquiry *inquiry, const struct fatal_error *fatal) {
    const bool memory = fatal->kind == FATAL_NATIVE_MEMORY;
    set_signal(inquiry, memory ? "out_of_memory" : "vm_error", &inquiry->native->signal);
    const struct crash_site site =
        set_site(inquiry, stack_skip_abort(inquiry->process, &inquiry->stack));
    text_append(&inquiry->message,
                memory ? "the VM ran out of native memory" : "the VM stopped on an internal error");
    if (fatal->reason != NULL) {
        text_format(&inquiry->message, " (%s)", fatal->reason);
        sign_reason(&inquiry->signature, fatal->reason);
    }
    crash_site_describe(&site, &inquiry->message);
    crash_site_sign(&site, false, &inquiry->signature);
}

/* An exception's text is data, which would split one bug; its type is not. */
static void mention_exception(struct inquiry *inquiry, size_t top) {
    const struct frame *frames = inquiry->stack.frames.items;
    const struct cxx_exception exception =
        cxx_exception_on_stack(inquiry->process, frames[0].sp, frames[top].sp, inquiry->arena);
    if (exception.type == NULL) {
        text_append(&inquiry->message, stack_has_symbol(&inquiry->stack, top, "__cxa_throw")
                                           ? " on an uncaught C++ exception"
                                           : " through std::terminate");
        return;
    }
    text_format(&inquiry->message, " on an uncaught C++ exception, %s", exception.type);
    if (exception.what != NULL) {
        text_format(&inquiry->message, " (\"%s\")", exception.what);
    }
    text_append(&inquiry->message, ",");
    text_format(&inquiry->signature, " (%s)", exception.type);
}

static void mention_last_words(struct inquiry *inquiry, size_t top) {
    const struct stack *stack = &inquiry->stack;
    const char *words = stack_has_symbol(stack, top, "__cxa_pure_virtual")
                            ? "pure virtual method called"
                            : glibc_abort_message(inquiry->process, inquiry->arena);
    if (words != NULL) {
        /* An assertion's text begins with the program's name and the path of the source. */
        const char *assertion = strstr(words, "Assertion `");
        text_format(&inquiry->message, " on \"%s\"", words);
        sign_reason(&inquiry->signature, assertion != NULL ? assertion : words);
        advise_on_malloc(inquiry);
    } else if (stack_has_symbol(stack, top, "std::terminate") ||
               stack_has_symbol(stack, top, "__cxa_throw")) {
        mention_exception(inquiry, top);
    }
}

/* The text is the program's and may hold data, so the place of the call signs for it. */
static void mention_jni_error(struct inquiry *inquiry, const char *text) {
    text_append(&inquiry->message, " on a fatal JNI error");
    if (text != NULL) {
        text_format(&inquiry->message, " (\"%s\")", text);
    } else {
        inquiry->verdict->advice = "The error's text has been overwritten in the core. The VM "
                                   "printed it on its standard output.";
    }
    text_append(&inquiry->signature, " (fatal JNI error)");
}

static void judge_abort(struct inquiry *inquiry, const struct fatal_error *fatal) {
    set_signal(inquiry, "abort", &inquiry->native->signal);
    const size_t top = stack_skip_abort(inquiry->process, &inquiry->stack);
    const struct crash_site site = set_site(inquiry, top);
    text_append(&inquiry->message, "abort()");
    if (fatal->kind == FATAL_JNI || stack_has_symbol(&inquiry->stack, top + 1, "jni_FatalError")) {
        mention_jni_error(inquiry, fatal->reason);
    } else {
        mention_last_words(inquiry, top);
    }
    crash_site_describe(&site, &inquiry->message);
    mention_handler(inquiry, 0);
    crash_site_sign(&site, false, &inquiry->signature);
    /* The frame that was called is shown too: abort itself, free, or __assert_fail. */
    inquiry->verdict->top_frame -= inquiry->verdict->top_frame > 0;
}

static bool called_abort(const struct inquiry *inquiry) {
    const struct signal_info *signal = &inquiry->native->signal;
    if (signal->number != SIGNAL_ABRT) {
        return false;
    }
    if (signal->code != SIGNAL_CODE_UNKNOWN) {
        return signal_was_sent(signal) && signal->sender == inquiry->process->pid;
    }
    return stack_has_symbol(&inquiry->stack, inquiry->stack.frames.count, "abort");
}

/* With no record of the error to read, the reporter's thread or its frames still tell of one. */
static bool vm_was_reporting(const struct inquiry *inquiry) {
    const char *reporter = inquiry->crash->reporter_symbol;
    return reporting_thread(inquiry->target) != 0 ||
           (reporter != NULL &&
            stack_has_symbol(&inquiry->stack, inquiry->stack.frames.count, reporter));
}

static struct error *judge(struct inquiry *inquiry) {
    const struct trap_frame in_core = {.signal = inquiry->native->signal,
                                       .registers = inquiry->native->registers};
    /* The VM's record comes first: a fault beside it is one that its reporter ran into. */
    const struct fatal_error fatal =
        inquiry->crash->fatal_error != NULL
            ? inquiry->crash->fatal_error(inquiry->target->vm, inquiry->process, inquiry->native,
                                          inquiry->arena)
            : (struct fatal_error){0};
    const bool faulted = signal_is_fault(inquiry->frame.signal.number);
    if (fatal.kind == FATAL_JAVA_MEMORY) {
        judge_java_memory(inquiry, fatal.reason);
    } else if (fatal.kind == FATAL_INTERNAL || fatal.kind == FATAL_NATIVE_MEMORY ||
               (!faulted && vm_was_reporting(inquiry))) {
        judge_vm_error(inquiry, &fatal);
    } else if (inquiry->trap.kind > TRAP_INTERRUPT) {
        return judge_fault(inquiry);
    } else if (faulted) {
        judge_signal(inquiry, &inquiry->frame);
    } else if (called_abort(inquiry)) {
        judge_abort(inquiry, &fatal);
    } else {
        judge_signal(inquiry, &in_core);
    }
    return NULL;
}

static struct error *gather(struct inquiry *inquiry, struct notes *notes) {
    const struct java_thread *thread = inquiry->verdict->thread;
    inquiry->native = process_thread(inquiry->process, thread->tid);
    TRY(trap_frames_of(inquiry->process, inquiry->native, &inquiry->frames));
    TRY(trap_frame_principal(inquiry->process, inquiry->native, &inquiry->frame));
    TRY(trap_classify(inquiry->target, thread, &inquiry->frame, &inquiry->trap));
    trap_note_doubts(&inquiry->frame, notes);
    return notes_absorb(notes, target_stack(inquiry->target, thread, notes, &inquiry->stack),
                        "the stack of the thread that crashed");
}

/* The function's name, and so the signature, would be different with the file. */
static void warn_of_absent_file(const struct inquiry *inquiry, struct notes *notes) {
    const struct frame *frame =
        crash_site_at(inquiry->process, &inquiry->stack, inquiry->verdict->top_frame).foreign;
    if (frame == NULL || frame->method != NULL) {
        return;
    }
    const struct module *module = module_at(inquiry->process, frame->pc);
    const char *found = NULL;
    const enum file_state state = module_file_state(module, &found);
    if (state == FILE_ABSENT || state == FILE_OTHER_BUILD) {
        notes_warn(notes, "%s is %s, so the function that failed has no name: give --sysroot",
                   module->path, state == FILE_ABSENT ? "not here" : "another build here");
    }
}

static void mention_circumstances(struct inquiry *inquiry, struct notes *notes) {
    const struct java_thread *thread = inquiry->verdict->thread;
    const uint64_t sp = inquiry->native->registers.values[inquiry->process->processor->sp];
    const struct segment *stack = memory_segment(&inquiry->process->memory, sp);
    mention_compilation(inquiry->target->vm, inquiry->arena, inquiry->verdict, &inquiry->message,
                        &inquiry->signature);
    if (thread->mounted != NULL) {
        text_append(&inquiry->message, ", in the virtual thread ");
        thread_append_label(&inquiry->message, thread->mounted);
    }
    if (stack != NULL && stack->state == SEGMENT_CUT_OFF && called_abort(inquiry)) {
        text_append(&inquiry->message,
                    "; what led to it, perhaps a fault, was cut off with the stack");
        text_clear(&inquiry->signature);
        text_append(&inquiry->signature, "abort whose cause is cut off");
        notes_gap(notes, "the stack of the thread that died is cut off");
        inquiry->verdict->advice = "A JVM aborts after any crash: its hs_err file tells which.";
    }
}

struct error *target_verdict(struct target *target, struct arena *arena, struct notes *notes,
                             struct verdict *verdict) {
    if (target->process == NULL) {
        return recorded_verdict(target, arena, notes, verdict);
    }
    TRY(target_crashed_thread(target, notes, &verdict->thread));
    if (verdict->thread == NULL) {
        verdict->kind = verdict->signature = "none";
        const struct crash_operations *crash = target_crash_operations(target);
        const char *occasion = crash->occasion != NULL ? crash->occasion(target->vm, arena) : NULL;
        verdict->message =
            occasion != NULL
                ? arena_format(arena, "no crash: the VM wrote this core on %s", occasion)
                : "no crash: this is a snapshot of a running process";
        verdict->advice = "!threads --group and !deadlock show what it was doing.";
        return NULL;
    }
    struct inquiry inquiry = {.target = target,
                              .process = target->process,
                              .crash = target_crash_operations(target),
                              .arena = arena,
                              .verdict = verdict};
    struct error *error = gather(&inquiry, notes);
    error = error != NULL ? error : judge(&inquiry);
    if (error == NULL) {
        mention_circumstances(&inquiry, notes);
        warn_of_absent_file(&inquiry, notes);
    }
    verdict->message = arena_string(arena, text_string(&inquiry.message));
    verdict->signature = arena_string(arena, text_string(&inquiry.signature));
    text_free(&inquiry.message);
    text_free(&inquiry.signature);
    stack_free(&inquiry.stack);
    return error;
}
