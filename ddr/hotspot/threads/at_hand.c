#include "ddr/hotspot/threads/at_hand.h"

#include "core/arch/trap_frame.h"

enum {
    WORD = sizeof(uint64_t),
    C_FRAMES_MOST_BYTES = 4096,
};

void hotspot_words_at_hand(struct hotspot *hotspot, const struct hotspot_thread *thread,
                           struct address_list *words) {
    struct process *process = hotspot->process;
    const struct native_thread *native = process_thread(process, thread->java.tid);
    struct trap_frame trap;
    if (native == NULL || !succeeded(trap_frame_principal(process, native, &trap))) {
        return;
    }
    for (uint64_t known = trap.registers.known; known != 0; known &= known - 1) {
        VECTOR_PUSH(words, trap.registers.values[__builtin_ctzll(known)]);
    }
    const uint64_t sp = align_up(trap.registers.values[process->processor->sp], WORD);
    /* A compiler's thread has only C frames. */
    const bool has_java_frames = thread->anchor.sp != 0 || thread->activity == ACTIVITY_JAVA;
    const uint64_t end = has_java_frames ? thread->anchor.sp : thread->java.stack_high;
    const uint64_t bytes = end > sp ? smaller(end - sp, C_FRAMES_MOST_BYTES) : 0;
    uint64_t word;
    for (uint64_t offset = 0;
         offset < bytes && memory_peek(&process->memory, sp + offset, WORD, &word);
         offset += WORD) {
        VECTOR_PUSH(words, word);
    }
}
