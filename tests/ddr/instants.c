/* A busy VM, stopped by gdb inside its own transitions, against the invariant of fixtures/busy. */
#include <string.h>

#include "tests/support/dumps.h"

struct instant {
    const char *jdk;
    const char *collector;
    const char *where;    /* for fixtures/stop_in.sh */
    const char *function; /* that some thread must then be in */
};

static struct dump dump_at(const struct instant *instant) {
    const struct dump dump =
        make_dump("busy", instant->jdk,
                  format("-XX:+Use%sGC -XX:ActiveProcessorCount=2 -XX:-UseDynamicNumberOfGCThreads "
                         "--stop-in '%s'",
                         instant->collector, instant->where));
    assert_contains(INQUEST(dump.core, "-c", "!stack all").output, instant->function);
    return dump;
}

/* The soak's judge checks live counts, every runner's stack, !verify and !deadlock. */
static const char *verdict_on(struct dump dump, const char *jdk) {
    const struct outcome judged =
        run_shell("tests/soak/judge.sh %s %s/output.txt \"$(fixtures/jdk.sh %s)/bin/java\"",
                  dump.core, dump.folder, jdk);
    assert_status(judged, 0);
    return judged.output;
}

static const struct instant healthy[] = {
    /* The anchor has left the frames, and the chunk does not have them yet. */
    {"21", "G1", "FreezeBase::finish_freeze", "FreezeBase::finish_freeze"},
    /* Both have them. */
    {"21", "Serial", "FreezeBase::finish_freeze,StackWatermarkSet::after_unwind", "after_unwind"},
    /* The chunk has let go of frames that the stack does not have yet. */
    {"21", "Parallel", "ThawBase::finish_thaw", "ThawBase::finish_thaw"},
    /* The compiled frame is gone, and the interpreted ones are empty. */
    {"8", "Serial", "Deoptimization::unpack_frames", "being deoptimised"},
    {"25", "G1", "Deoptimization::cleanup_deopt_info", "being deoptimised"},
    /* A TLAB has been claimed, and its thread does not record it yet. */
    {"17", "Serial", "DefNewGeneration::collect[(];ThreadLocalAllocBuffer::fill", "Buffer::fill"},
    {"21", "Parallel", "PSScavenge::invoke;ThreadLocalAllocBuffer::fill", "Buffer::fill"},
};

START_TEST(a_thread_in_a_transition_keeps_its_frames_and_objects) {
    ck_assert_str_eq(verdict_on(dump_at(&healthy[_i]), healthy[_i].jdk), "right\n");
}
END_TEST

static const struct instant before_moving[] = {
    {"17", "Parallel", "PSParallelCompact::summary_phase", "PSParallelCompact::summary_phase"},
};

START_TEST(a_full_collection_that_has_only_marked_gives_whole_answers) {
    ck_assert_str_eq(verdict_on(dump_at(&before_moving[_i]), before_moving[_i].jdk), "right\n");
}
END_TEST

/* The roots then lead to where their objects will be, and no object has moved or shows it. */
static const struct instant moving[] = {
    {"8", "Parallel", "PSParallelCompact::compact[(]", "PSParallelCompact::compact"},
    {"21", "Parallel", "PSParallelCompact::compact[(]", "PSParallelCompact::compact"},
};

START_TEST(a_compaction_makes_every_answer_about_objects_partial) {
    const struct dump dump = dump_at(&moving[_i]);
    const char *const lines[] = {"!histo", "!statics Main", "!threads"};
    for (size_t index = 0; index < COUNT_OF(lines); index++) {
        const struct outcome outcome = INQUEST(dump.core, "--no-cache", "-c", lines[index]);
        ck_assert_int_ne(outcome.status, 0);
        assert_contains(outcome.errors, "a full one, and was moving objects");
    }
}
END_TEST

SUITE(instants) {
    ADD_FOR_EACH(tests, a_thread_in_a_transition_keeps_its_frames_and_objects, healthy);
    ADD_FOR_EACH(tests, a_full_collection_that_has_only_marked_gives_whole_answers, before_moving);
    ADD_FOR_EACH(tests, a_compaction_makes_every_answer_about_objects_partial, moving);
}
