/* !stack and !jitstack. */
#include "cli/commands/threads/each_stack.h"
#include "cli/render/waits.h"
#include "ddr/analysis/threads/frame_locks.h"
#include "ddr/analysis/threads/target_threads.h"
#include "ddr/model/native_frames.h"

static struct error *emit_frame(struct call *call, const struct java_thread *thread,
                                struct stack *stack, size_t index, const struct frame_lock *locks,
                                size_t lock_count) {
    struct frame *frame = &stack->frames.items[index];
    struct value values[FRAME_COLUMN_COUNT];
    struct arena arena = {0};
    if (call->process != NULL) {
        frame_add_source_line(call->process, frame);
    }
    frame_values(thread, stack, index, values);
    struct value *literals =
        lock_count > 0 ? arena_allocate(&arena, lock_count, sizeof(*literals)) : NULL;
    for (size_t lock = 0; lock < lock_count; lock++) {
        literals[lock] = class_literal_value(call->vm, &arena, locks[lock].object);
    }
    /* Where a dump has no monitors by frame, an empty list would claim that it holds none. */
    if (lock_count > 0 || !frame_is_java(frame) ||
        call->vm->operations->threads->each_monitor != NULL) {
        frame_values_set_locks(&arena, locks, literals, lock_count, values);
    }
    struct error *error = call_emit(call, &frame_schema, values);
    arena_free(&arena);
    return error;
}

static struct error *emit_frames(struct call *call, const struct java_thread *thread,
                                 struct stack *stack) {
    const bool java_only = call_has_option(call, "--java");
    struct frame_lock_list locks = {0};
    struct error *error = target_frame_locks(call->target, thread, stack, call->notes, &locks);
    size_t end = 0;
    for (size_t index = 0; index < stack->frames.count && error == NULL; index++) {
        const size_t first = end;
        while (end < locks.count && locks.items[end].frame == index) {
            end++;
        }
        if (!java_only || frame_is_java(&stack->frames.items[index])) {
            error = emit_frame(call, thread, stack, index, end > first ? &locks.items[first] : NULL,
                               end - first);
        }
    }
    VECTOR_FREE(&locks);
    return error;
}

static struct error *run_stack(struct call *call) {
    return call_each_stack(call, emit_frames);
}

COMMAND(stack, .name = "stack", .aliases = "!bt", .group = GROUP_THREADS, .arguments = "[THREAD]",
        .most_arguments = 1, .options = OPTIONS({"--java", NULL, "only the Java frames"}),
        .summary = "A thread's C and Java frames, innermost first",
        .details = "THREAD is a name, an OS id, an address or \"all\"; with none, the thread that "
                   "crashed. A trap frame marks where a signal arrived: the frame after it is the "
                   "one that was interrupted. Text folds recursion; records have every frame.",
        .example = "!stack checkout", .input = INPUT_THREADS, .yields = YIELDS(&frame_schema),
        .run = run_stack);

enum {
    JIT_THREAD,
    JIT_SP,
    JIT_PC,
    JIT_FP,
    JIT_WORDS
};

/* DDR has commas between the words, and spaces will do as well. */
static size_t split_words(struct call *call, const char *words[JIT_WORDS]) {
    size_t count = 0;
    for (size_t index = 0; index < call->argument_count; index++) {
        char *rest = arena_string(call->arena, call->arguments[index]);
        const bool whole = index == 0 && call->argument_count > JIT_PC;
        for (char *word; (word = strsep(&rest, whole ? "" : ",")) != NULL;) {
            if (*word != '\0' && count++ < JIT_WORDS) {
                words[count - 1] = word;
            }
        }
    }
    return count;
}

static struct error *walk_from(struct call *call, const struct java_thread *thread,
                               const struct registers *registers) {
    struct stack stack = {0};
    struct error *error =
        call->vm->operations->threads->stack_from(call->vm, thread, registers, call->notes, &stack);
    if (error == NULL && stack.stop_reason != NULL) {
        notes_gap(call->notes, "the stack stops early: %s", stack.stop_reason);
    }
    if (error == NULL) {
        error = emit_frames(call, thread, &stack);
    }
    stack_free(&stack);
    return error;
}

static struct error *run_jitstack(struct call *call) {
    const char *words[JIT_WORDS];
    const size_t count = split_words(call, words);
    if (count == 1) {
        return call_each_stack(call, emit_frames);
    }
    if (count != JIT_FP && count != JIT_WORDS) {
        return error_create(ERROR_USAGE, "say where to start: !jitstack THREAD,SP,PC[,FP]");
    }
    const struct thread_operations *operations = call->vm->operations->threads;
    if (operations == NULL || operations->stack_from == NULL) {
        return vm_lacks(call->vm, "stack memory");
    }
    const struct processor *processor = call->process->processor;
    const uint32_t numbers[] = {
        [JIT_SP] = processor->sp, [JIT_PC] = processor->pc, [JIT_FP] = processor->fp};
    struct registers registers = {0};
    for (size_t index = JIT_SP; index < count; index++) {
        uint64_t value;
        TRY(call_parse_address(words[index], &value));
        registers_set(&registers, numbers[index], value, 0);
    }
    struct thread_list threads = {0};
    struct error *error =
        target_find_threads(call->target, words[JIT_THREAD], call->notes, &threads);
    if (error == NULL && (threads.count != 1 || threads.items[0]->is_virtual)) {
        error = error_create(ERROR_USAGE, "\"%s\" is not one platform thread: give its OS id",
                             words[JIT_THREAD]);
    }
    if (error == NULL) {
        error = walk_from(call, threads.items[0], &registers);
    }
    VECTOR_FREE(&threads);
    return error;
}

COMMAND(jitstack, .name = "jitstack", .group = GROUP_THREADS, .arguments = "THREAD[,SP,PC[,FP]]",
        .fewest_arguments = 1, .most_arguments = JIT_WORDS,
        .summary = "Walks a thread's stack from a given stack pointer and pc",
        .details = "For a stack whose own walk stops early: !stackslots shows the words beyond, "
                   "where the word above a return address is its frame's SP. An interpreted frame "
                   "needs its FP as well. With only a thread it is !stack.",
        .example = "!jitstack main", .needs = NEEDS_VM, .yields = YIELDS(&frame_schema),
        .run = run_jitstack);
