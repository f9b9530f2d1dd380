/* A busy VM, stopped by gdb inside its own transitions, against the invariant of fixtures/busy. */
#include <string.h>

#include "tests/support/dumps.h"

struct instant {
    const char *jdk;
    const char *collector;
    const char *flags;
    const char *where;    /* for fixtures/stop_in.sh */
    const char *function; /* that some thread must then be in */
};

/* Only one thread runs, since the others would be stopped at random places: that is for the soak.
 * An interpreted frame makes every freeze and thaw a slow one. */
#define TRAVELLER                                                                                  \
    "-Dactive=traveller-1 -Djdk.virtualThreadScheduler.parallelism=1 "                             \
    "-XX:CompileCommand=exclude,Traveller::third"
#define RELOADER "-Dactive=reloader"
#define WORKER "-Dactive=worker-0"
#define COLLECTOR "-Dactive=collector"

static struct dump dump_at(const struct instant *instant) {
    const struct dump dump = make_dump(
        "busy", instant->jdk,
        format("-XX:+Use%sGC -XX:ActiveProcessorCount=2 -XX:-UseDynamicNumberOfGCThreads %s "
               "--stop-in '%s'",
               instant->collector, instant->flags, instant->where));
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
    {"21", "G1", TRAVELLER, "FreezeBase::finish_freeze", "FreezeBase::finish_freeze"},
    /* Both have them. */
    {"21", "Serial", TRAVELLER, "FreezeBase::finish_freeze,StackWatermarkSet::after_unwind",
     "after_unwind"},
    /* The chunk has let go of frames that the stack does not have yet. */
    {"21", "Parallel", TRAVELLER, "ThawBase::finish_thaw", "ThawBase::finish_thaw"},
    /* The compiled frame is gone, and the interpreted ones are empty. */
    {"8", "Serial", RELOADER, "Deoptimization::unpack_frames", "being deoptimised"},
    {"25", "G1", RELOADER, "Deoptimization::cleanup_deopt_info", "being deoptimised"},
    /* A TLAB has been claimed, and its thread does not record it yet. */
    {"17", "Serial", WORKER, "DefNewGeneration::collect[(];ThreadLocalAllocBuffer::fill",
     "Buffer::fill"},
    {"21", "Parallel", WORKER, "PSScavenge::invoke;ThreadLocalAllocBuffer::fill", "Buffer::fill"},
    /* Some regions have been freed, and with them the originals that told of their copies. */
    {"17", "G1", WORKER " -XX:ParallelGCThreads=1 -Xmn8m",
     "G1CollectedHeap::pre_evacuate_collection_set;G1CollectedHeap::free_region[(]"
     ";FreeCSetClosure::do_heap_region",
     "FreeCSetClosure::do_heap_region"},
    /* A block of the code cache is taken, and has no blob yet. With no unloading, code has roots.
     */
    {"17", "Serial", RELOADER " -XX:-ClassUnloading", "nmethod::nmethod[(]", "nmethod::nmethod"},
};

START_TEST(a_thread_in_a_transition_keeps_its_frames_and_objects) {
    ck_assert_str_eq(verdict_on(dump_at(&healthy[_i]), healthy[_i].jdk), "right\n");
}
END_TEST

/* The first thaw after a freeze takes the innermost frames. */
START_TEST(frames_that_are_being_thawed_are_still_shown) {
    const struct dump dump = dump_at(&(struct instant){
        newest_jdk, "Serial", TRAVELLER, "FreezeBase::finish_freeze;ThawBase::finish_thaw",
        "ThawBase::finish_thaw"});
    const struct outcome stack = INQUEST(dump.core, "-c", "!stack traveller-1");
    assert_status(stack, 0);
    assert_contains(stack.output, "ThawBase::finish_thaw");
    assert_contains(stack.output, "Continuation.yield0");
}
END_TEST

static const struct instant before_moving[] = {
    {"17", "Parallel", COLLECTOR, "PSParallelCompact::summary_phase",
     "PSParallelCompact::summary_phase"},
};

START_TEST(a_full_collection_that_has_only_marked_gives_whole_answers) {
    ck_assert_str_eq(verdict_on(dump_at(&before_moving[_i]), before_moving[_i].jdk), "right\n");
}
END_TEST

/* The roots then lead to where their objects will be, and no object has moved or shows it. */
static const struct instant moving[] = {
    {"8", "Parallel", COLLECTOR, "PSParallelCompact::compact[(]", "PSParallelCompact::compact"},
    {"21", "Parallel", COLLECTOR, "PSParallelCompact::compact[(]", "PSParallelCompact::compact"},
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

START_TEST(a_virtual_thread_that_poses_as_its_carrier_is_still_mounted) {
    const struct dump dump =
        make_dump("posing", "21", "--add-opens=java.base/java.lang=ALL-UNNAMED --snapshot");
    const struct outcome stack = INQUEST(dump.core, "-c", "!stack waker");
    assert_status(stack, 0);
    assert_contains(stack.output, "Main$Scheduler.execute");
    assert_contains(stack.output, "Main.wake");
    assert_contains(stack.output, "parking to wait for java.util.concurrent.Semaphore");
}
END_TEST

SUITE(instants) {
    tcase_add_test(tests, frames_that_are_being_thawed_are_still_shown);
    tcase_add_test(tests, a_virtual_thread_that_poses_as_its_carrier_is_still_mounted);
    ADD_FOR_EACH(tests, a_thread_in_a_transition_keeps_its_frames_and_objects, healthy);
    ADD_FOR_EACH(tests, a_full_collection_that_has_only_marked_gives_whole_answers, before_moving);
    ADD_FOR_EACH(tests, a_compaction_makes_every_answer_about_objects_partial, moving);
}
