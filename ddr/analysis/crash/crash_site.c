#include "ddr/analysis/crash/crash_site.h"

#include <string.h>

#include "core/base/text.h"
#include "core/native/disassemble.h"
#include "core/native/modules.h"

enum {
    SIGNED_FRAMES = 3,
    TERMINATE_MOST_FRAMES = 16,
    RECURSION_WINDOW = 128,
    FUNCTION_MOST_BYTES = 256 << 10,
};

static bool starts_with_any(const char *name, const char *const *prefixes) {
    while (name != NULL && *prefixes != NULL && !string_starts_with(name, *prefixes)) {
        prefixes++;
    }
    return name != NULL && *prefixes != NULL;
}

bool frame_is_runtime(const struct frame *frame) {
    static const char *const libraries[] = {"libc.so",    "libc-2.",     "libpthread", "libm.so",
                                            "libstdc++.", "libgcc_s.so", "libc++",     "ld-linux",
                                            "ld-musl",    "linux-vdso",  NULL};
    return frame->kind == FRAME_NATIVE && starts_with_any(frame->module, libraries);
}

/* The JDK's libraries lie in the folder above libjvm's, or below that. */
static bool is_jdk_module(struct process *process, const struct module *module) {
    const struct module *jvm = module_named(process, "libjvm.so");
    if (jvm == NULL || module == jvm) {
        return jvm != NULL;
    }
    const size_t folder = (size_t)(jvm->name - jvm->path);
    const char *above = folder > 1 ? memrchr(jvm->path, '/', folder - 1) : NULL;
    return above != NULL && above != jvm->path &&
           strncmp(module->path, jvm->path, (size_t)(above - jvm->path) + 1) == 0;
}

static const char *lasting_module_name(struct process *process, const struct frame *frame) {
    const struct module *module = frame->module != NULL ? module_at(process, frame->pc) : NULL;
    return module != NULL ? module_lasting_name(module) : frame->module;
}

/* libffi and the native halves of JNA and JNR carry every call alike, so they are never the bug. */
static bool is_bridge_frame(struct process *process, const struct frame *frame) {
    static const char *const libraries[] = {"libffi.", "libjnidispatch.", "jna.tmp",
                                            "libjffi", "jffi.",           NULL};
    return frame->kind == FRAME_NATIVE &&
           starts_with_any(lasting_module_name(process, frame), libraries);
}

/* Their Java halves, and the proxy that stands for a library's functions. */
static bool is_binding_frame(const struct frame *frame) {
    static const char *const packages[] = {"com.sun.jna.", "com.kenai.jffi.", "jnr.ffi.", NULL};
    return starts_with_any(frame->method, packages) || strstr(frame->method, "$Proxy") != NULL ||
           strstr(frame->method, "$jnr$ffi$") != NULL;
}

static bool is_foreign_frame(struct process *process, const struct frame *frame) {
    const struct module *module =
        frame->kind == FRAME_NATIVE ? module_at(process, frame->pc) : NULL;
    return module != NULL && !frame_is_runtime(frame) && !is_jdk_module(process, module) &&
           !is_bridge_frame(process, frame);
}

static bool is_unsafe_frame(const struct frame *frame) {
    static const char *const classes[] = {"sun.misc.Unsafe.", "jdk.internal.misc.Unsafe.",
                                          "jdk.internal.misc.ScopedMemoryAccess.", NULL};
    return starts_with_any(frame->method, classes);
}

/* What carries a call through a lambda, a method handle or the foreign linker. The name of a
 * hidden class ends in an address, which differs from run to run. */
static bool is_plumbing_frame(const struct frame *frame) {
    static const char *const packages[] = {"java.lang.invoke.", "jdk.internal.foreign.", NULL};
    return starts_with_any(frame->method, packages) || strchr(frame->method, '/') != NULL ||
           strstr(frame->method, "$$Lambda") != NULL;
}

static bool is_application_frame(const struct frame *frame) {
    static const char *const packages[] = {"java.", "javax.", "jdk.", "sun.", "com.sun.", NULL};
    return frame->method != NULL && !starts_with_any(frame->method, packages) &&
           !is_plumbing_frame(frame) && !is_binding_frame(frame);
}

size_t stack_find_frame(const struct stack *stack, uint64_t pc, uint64_t sp) {
    size_t found = stack->frames.count;
    for (size_t index = 0; index < stack->frames.count; index++) {
        const struct frame *frame = &stack->frames.items[index];
        if (frame->kind != FRAME_TRAP && frame->pc == pc) {
            if (frame->sp == sp) {
                return index;
            }
            found = smaller(found, index);
        }
    }
    return found;
}

/* The index past the C++ runtime's frames, which many libraries have linked into themselves. */
static size_t skip_terminate(const struct stack *stack) {
    static const char *const symbols[] = {
        "std::terminate", "std::rethrow_exception", "std::__throw_",        "__cxa_throw",
        "__cxa_rethrow",  "__cxa_pure_virtual",     "__cxa_call_terminate", NULL};
    size_t past = 0;
    for (size_t index = 0; index + 1 < smaller(stack->frames.count, TERMINATE_MOST_FRAMES) &&
                           stack->frames.items[index].kind == FRAME_NATIVE;
         index++) {
        past = starts_with_any(stack->frames.items[index].method, symbols) ? index + 1 : past;
    }
    return past;
}

size_t stack_skip_abort(struct process *process, const struct stack *stack) {
    static const char *const reporters[] = {
        "os::abort", "os::fork_and_exec",       "os::die",       "VMError::",
        "report_",   "JVM_handle_linux_signal", "crash_handler", NULL};
    static const char *const dump_writers[] = {"libj9prt", "libj9dmp", "libj9trc", NULL};
    size_t index = skip_terminate(stack);
    while (index + 1 < stack->frames.count &&
           (frame_is_runtime(&stack->frames.items[index]) || stack->frames.items[index].sp == 0 ||
            starts_with_any(stack->frames.items[index].module, dump_writers) ||
            (!is_foreign_frame(process, &stack->frames.items[index]) &&
             starts_with_any(stack->frames.items[index].method, reporters)))) {
        index++;
    }
    return index;
}

bool stack_has_symbol(const struct stack *stack, size_t end, const char *prefix) {
    for (size_t index = 0; index < smaller(end, stack->frames.count); index++) {
        const struct frame *frame = &stack->frames.items[index];
        if (frame->kind == FRAME_NATIVE && frame->method != NULL &&
            string_starts_with(frame->method, prefix)) {
            return true;
        }
    }
    return false;
}

struct crash_site crash_site_at(struct process *process, const struct stack *stack, size_t index) {
    struct crash_site site = {.process = process, .stack = stack};
    bool in_java = false;
    for (; index < stack->frames.count && site.application == NULL; index++) {
        const struct frame *frame = &stack->frames.items[index];
        if (frame->kind == FRAME_TRAP) {
            break;
        }
        if (frame->kind == FRAME_NATIVE && frame->sp == 0 && frame->pc == 0) {
            continue; /* it only stands for frames that are missing */
        }
        site.top = site.top != NULL ? site.top : frame;
        in_java = in_java || frame_is_java(frame);
        if (!in_java && site.foreign == NULL && is_foreign_frame(process, frame)) {
            site.foreign = frame;
        }
        if (!frame_is_java(frame) || frame->method == NULL || is_plumbing_frame(frame)) {
            continue;
        }
        if (site.java == NULL && is_binding_frame(frame)) {
            site.binding = frame;
        } else if (site.java == NULL && is_unsafe_frame(frame)) {
            site.through_unsafe = true;
        } else if (site.java == NULL) {
            site.java = frame;
        }
        site.application = is_application_frame(frame) ? frame : NULL;
    }
    return site;
}

void frame_append_place(const struct frame *frame, struct text *text) {
    if (frame->kind == FRAME_NATIVE && frame->module != NULL) {
        text_append(text, frame->module);
        if (frame->method != NULL) {
            text_format(text, " (%s)", frame->method);
        } else {
            text_format(text, " + " ADDRESS_FORMAT, frame->offset);
        }
    } else if (frame->method == NULL) {
        text_format(text, "unknown code at " ADDRESS_FORMAT, frame->pc);
    } else if (frame->kind == FRAME_STUB) {
        text_format(text, "the VM's stub %s", frame->method);
    } else {
        const bool compiled = !frame->is_native_method &&
                              (frame->kind == FRAME_COMPILED || frame->kind == FRAME_INLINED);
        text_format(text, "%s%s", compiled ? "compiled code of " : "", frame->method);
    }
}

void crash_site_describe(const struct crash_site *site, struct text *text) {
    if (site->top == NULL) {
        return;
    }
    text_append(text, " in ");
    frame_append_place(site->top, text);
    const char *joint = ", called from ";
    if (site->foreign != NULL && site->foreign != site->top) {
        text_append(text, joint);
        frame_append_place(site->foreign, text);
        joint = ", under ";
    }
    if (site->java != NULL && site->java != site->top) {
        text_format(text, "%s%s%s", joint, site->java->method,
                    site->through_unsafe ? " through Unsafe" : "");
        joint = ", under ";
    }
    if (site->application != NULL && site->application != site->java) {
        text_format(text, "%s%s", joint, site->application->method);
    }
}

/* Without template arguments, and without the suffix of a compiler's clone such as ".cold". */
static void sign_symbol(struct process *process, const struct frame *frame, struct text *text) {
    text_append(text,
                frame->module != NULL ? lasting_module_name(process, frame) : "generated code");
    uint32_t depth = 0;
    for (const char *next = frame->method; next != NULL && *next != '\0' && *next != '.'; next++) {
        text_append(text, next == frame->method ? "!" : "");
        depth += *next == '<';
        text_append_bytes(text, next, depth == 0);
        depth -= *next == '>' && depth > 0;
    }
}

static int compare_places(const struct frame *left, const struct frame *right) {
    return left->method != NULL && right->method != NULL ? strcmp(left->method, right->method)
                                                         : compare_unsigned(left->pc, right->pc);
}

/* The least of those that recur, so that the same one is chosen wherever the cycle was broken. */
static const struct frame *recurring_frame(const struct crash_site *site) {
    const struct frame *end = site->stack->frames.items + site->stack->frames.count;
    end = end - site->top > RECURSION_WINDOW ? site->top + RECURSION_WINDOW : end;
    const struct frame *least = NULL;
    for (const struct frame *frame = site->top; frame < end; frame++) {
        const struct frame *twin = frame + 1;
        while (twin < end && twin->pc != frame->pc) {
            twin++;
        }
        if (twin < end &&
            (frame_is_java(frame) ? is_application_frame(frame)
                                  : is_foreign_frame(site->process, frame)) &&
            (least == NULL || compare_places(frame, least) < 0)) {
            least = frame;
        }
    }
    return least;
}

/* "call", "idiv", "store +0x18": what an instruction does, in words that a rebuild keeps. */
static void name_action(const struct instruction *instruction, struct text *name) {
    text_clear(name);
    if (instruction->flow == FLOW_CALL) {
        text_append(name, "call");
    } else if (instruction->access == ACCESS_NONE) {
        text_append(name, instruction->mnemonic);
    } else {
        text_append(name, instruction->access == ACCESS_LOAD ? "load" : "store");
        if (instruction->target == 0 && instruction->displacement != 0) {
            text_format(name, " %s" ADDRESS_FORMAT, instruction->displacement < 0 ? "-" : "+",
                        instruction->displacement < 0 ? -(uint64_t)instruction->displacement
                                                      : (uint64_t)instruction->displacement);
        }
    }
}

/* Goes through the frame's function up to the instruction that holds `address`, whose action it
 * leaves in `last`. Returns how many had the action `wanted`. */
static uint32_t count_actions(const struct crash_site *site, uint64_t address, const char *wanted,
                              struct text *last) {
    struct disassembler *disassembler = NULL;
    if (!succeeded(
            disassembler_open(instruction_set_of(site->process->processor), &disassembler))) {
        return 0;
    }
    uint32_t count = 0;
    struct instruction instruction;
    for (uint64_t next = site->foreign->pc - site->foreign->offset; next <= address;
         next += instruction.size) {
        if (!disassemble_at(disassembler, &site->process->memory, next, &instruction)) {
            count = 0;
            break;
        }
        name_action(&instruction, last);
        count += strcmp(text_string(last), wanted) == 0;
    }
    disassembler_close(disassembler);
    return count;
}

/* One function can hold two bugs, and an offset seldom survives a rebuild. So the failing
 * instruction goes by what it does, and by its number among those that do the same. */
static bool sign_action(const struct crash_site *site, struct text *text) {
    const struct frame *frame = site->foreign;
    if (frame->method == NULL || frame->offset > FUNCTION_MOST_BYTES) {
        return false;
    }
    const bool is_caller = frame > site->stack->frames.items && frame[-1].kind != FRAME_TRAP;
    struct text action = {0};
    struct text scratch = {0};
    count_actions(site, frame->pc - is_caller, "", &action);
    const uint32_t number =
        count_actions(site, frame->pc - is_caller, text_string(&action), &scratch);
    if (number > 0) {
        text_format(text, number > 1 ? " (%s #%" PRIu32 ")" : " (%s)", text_string(&action),
                    number);
    }
    text_free(&action);
    text_free(&scratch);
    return number > 0;
}

static void sign_foreign_frames(const struct crash_site *site, struct text *text) {
    const struct frame *end = site->stack->frames.items + site->stack->frames.count;
    size_t count = 0;
    for (const struct frame *frame = site->foreign;
         frame < end && count < SIGNED_FRAMES && is_foreign_frame(site->process, frame); frame++) {
        if (count > 0 && compare_places(frame, frame - 1) == 0) {
            continue;
        }
        text_append(text, count++ == 0 ? " in " : " < ");
        sign_symbol(site->process, frame, text);
        if (frame == site->foreign ? !sign_action(site, text) : frame->method == NULL) {
            text_format(text, "+" ADDRESS_FORMAT, frame->offset);
        }
    }
}

void crash_site_sign(const struct crash_site *site, bool recursion, struct text *text) {
    const struct frame *java = site->application != NULL ? site->application : site->java;
    if (site->top == NULL) {
        return;
    }
    const struct frame *recurring = recursion ? recurring_frame(site) : NULL;
    if (recurring != NULL && frame_is_java(recurring)) {
        text_format(text, " in %s", recurring->method);
        return;
    }
    const char *joint = " < ";
    if (recurring != NULL) {
        text_append(text, " in ");
        sign_symbol(site->process, recurring, text);
    } else if (site->foreign != NULL) {
        sign_foreign_frames(site, text);
        java = site->java;
    } else if (site->top->kind == FRAME_NATIVE && !site->through_unsafe) {
        /* libc picks its functions by processor, so its caller is the steadier name. */
        const struct frame *frame = site->top;
        const struct frame *last = &site->stack->frames.items[site->stack->frames.count - 1];
        while (frame < last && frame_is_runtime(frame) && frame[1].kind == FRAME_NATIVE) {
            frame++;
        }
        text_append(text, " in ");
        if (is_bridge_frame(site->process, frame) || site->binding != NULL) {
            text_append(text, is_bridge_frame(site->process, site->top)
                                  ? "a native binding"
                                  : lasting_module_name(site->process, site->top));
        } else if (frame_is_runtime(frame) && java != NULL) {
            text_append(text, lasting_module_name(site->process, frame));
        } else {
            sign_symbol(site->process, frame, text);
        }
    } else {
        joint = " in ";
    }
    /* A proxy's method has the name of the C function; its class has a number that varies. */
    const char *function = site->binding != NULL ? strrchr(site->binding->method, '.') : NULL;
    if (function != NULL && site->foreign == NULL && site->top->kind == FRAME_NATIVE) {
        text_format(text, " < %s", function + 1);
    }
    if (java != NULL) {
        text_format(text, "%s%s", joint, java->method);
    }
}
