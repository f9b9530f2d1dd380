/* Portable heap dumps and javacores: real ones from other projects, and small ones written here for
 * what those do not hold. */
#include "ddr/model/heap.h"
#include "ddr/target.h"
#include "tests/support/dumps.h"
#include "tests/support/scribble.h"

#define JAVA_6 "20100112.141124.11580"
#define JAVA_8 "20160404.083909.9480"

static const char *phd_sample(const char *stamp) {
    return sample_path(format("phd/heapdump.%s.phd", stamp));
}

static const char *javacore_sample(const char *stamp) {
    return sample_path(format("javacore/javacore.%s.txt", stamp));
}

static const struct {
    const char *stamp;
    size_t classes, objects, object_arrays, primitive_arrays, references;
} heaps[] = {
    {JAVA_6 ".0002", 411, 2720, 555, 1583, 6537},
    {JAVA_8 ".0002", 917, 33647, 1073, 20618, 83554},
    {"20100209.165721.4484", 341, 2479, 209, 1701, 4905},
};

struct census {
    struct vm *vm;
    size_t mirrors;
    size_t by_kind[CLASS_PRIMITIVE_ARRAY + 1];
    size_t references;
};

/* We add the edges to a class and a superclass, which the file gives apart from its references. */
static struct error *count_reference(void *context, const struct java_reference *reference) {
    const char *label = reference->label != NULL ? reference->label : "";
    ((struct census *)context)->references +=
        strcmp(label, "<class>") != 0 && strcmp(label, "<super>") != 0;
    return NULL;
}

static struct error *count_batch(void *context, const struct heap_batch *batch) {
    struct census *census = context;
    for (size_t index = 0; index < batch->entry_count; index++) {
        struct java_object object;
        TRY(vm_object_at(census->vm, batch->entries[index].address, &object));
        TRY(vm_each_reference(census->vm, &object, count_reference, census));
        if (vm_class_of_mirror(census->vm, object.address) != NULL) {
            census->mirrors++;
        } else {
            census->by_kind[object.type->kind]++;
        }
    }
    return NULL;
}

START_TEST(the_counts_are_those_of_openj9s_own_reader) {
    struct target *target = NULL;
    struct notes notes = {0};
    const struct span_list *spans = NULL;
    assert_ok(target_open(phd_sample(heaps[_i].stamp), &(struct target_options){0}, &target));
    struct census census = {.vm = target->vm};
    assert_ok(target->vm->operations->heap->spans(target->vm, &notes, &spans));
    for (size_t span = 0; span < spans->count; span++) {
        assert_ok(target->vm->operations->heap->walk(target->vm, span, WALK_OBJECTS, count_batch,
                                                     &census, &notes));
    }
    ck_assert(!notes.partial);
    ck_assert_uint_eq(census.mirrors, heaps[_i].classes);
    ck_assert_uint_eq(census.by_kind[CLASS_INSTANCE], heaps[_i].objects);
    ck_assert_uint_eq(census.by_kind[CLASS_OBJECT_ARRAY], heaps[_i].object_arrays);
    ck_assert_uint_eq(census.by_kind[CLASS_PRIMITIVE_ARRAY], heaps[_i].primitive_arrays);
    ck_assert_uint_eq(census.references, heaps[_i].references);
    notes_free(&notes);
    target_close(target);
}
END_TEST

START_TEST(dominators_are_those_of_eclipse_mat) {
    static const char *const tree[][2] = {{"R", "ABCDEHIK"}, {"C", "FG"}, {"D", "L"}, {"G", "J"}};
    const char *phd = phd_sample(JAVA_6 ".0002");
    json_t *retained = only_record(ask(phd, "!objects *DominatorTestData$R | !retained"));
    ck_assert_int_eq(number_of(retained, "objects"), 13);
    ck_assert_int_eq(number_of(retained, "bytes"), 256);
    for (size_t index = 0; index < COUNT_OF(tree); index++) {
        json_t *children =
            ask(phd, "!objects *DominatorTestData$%s | !dominators | !sort class", tree[index][0]);
        char letters[16] = "";
        for (size_t child = 0; child < json_array_size(children) && child < 15; child++) {
            letters[child] = strrchr(text_of(json_array_get(children, child), "class"), '$')[1];
        }
        ck_assert_str_eq(letters, tree[index][1]);
    }
}
END_TEST

/* The thread that had the event has a second entry in the first of these, and one only in the
 * others. */
static const struct {
    const char *stamp;
    size_t threads;
    const char *name;
} javacores[] = {
    {JAVA_6 ".0003", 5, "SIGQUIT Thread"},
    {"20130429.083110.14261.0002", 21, "Attach API wait loop"},
    {JAVA_8 ".0003", 19, "file lock watchdog"},
    {"20230830.134339.30220.0001", 36, "thread name with \" quotation"},
};

START_TEST(a_javacore_reads_the_same_with_either_line_ending) {
    const char *path = scratch_path("javacore");
    const char *outputs[2];
    for (int crlf = 0; crlf < 2; crlf++) {
        run_shell("sed 's/\\r$//; %s' '%s' >'%s'", crlf ? "s/$/\\r/; 1s/^/\\xef\\xbb\\xbf/" : "",
                  javacore_sample(javacores[_i].stamp), path);
        const struct outcome outcome = INQUEST(path, "--json", "-c", "!crash", "-c", "!threads",
                                               "-c", "!stack all", "-c", "!monitors");
        assert_status(outcome, 0);
        json_t *threads = records_of_type(outcome.records, "thread");
        ck_assert_uint_eq(json_array_size(threads), javacores[_i].threads);
        require_record(threads, "name", javacores[_i].name);
        ck_assert_str_eq(text_of(require_record(outcome.records, "type", "crash"), "kind"), "none");
        outputs[crlf] = outcome.output;
    }
    ck_assert(strcmp(outputs[0], outputs[1]) == 0);
}
END_TEST

START_TEST(a_javacore_has_stacks_and_locks) {
    const char *javacore = javacore_sample(JAVA_8 ".0003");
    json_t *frames = ask(javacore, "!stack main");
    ck_assert_int_eq(
        number_of(require_record(frames, "method", "java.io.FileInputStream.read"), "line"), 272);
    ck_assert_str_eq(text_of(require_record(frames, "method", "handleRead"), "kind"), "native");
    const struct outcome locks = INQUEST(javacore, "-c", "!monitors");
    assert_contains(locks.output, "java.io.BufferedInputStream  !object 0xffb044b0");
    assert_contains(locks.output, "\"file lock watchdog\"");
}
END_TEST

/* The heap dump gives a class's loader only as its first reference; the javacore lists them. */
START_TEST(the_two_from_one_process_are_read_together) {
    const char *stamp = _i == 0 ? JAVA_6 : JAVA_8;
    const char *phd = phd_sample(format("%s.0002", stamp));
    const char *javacore = javacore_sample(format("%s.0003", stamp));
    const struct outcome together =
        INQUEST(javacore, phd, "--json", "-c", "!threads", "-c", "!reach");
    assert_status(together, 0);
    ck_assert_uint_eq(json_array_size(records_of_type(together.records, "status")), 2);
    assert_contains(together.output, "roots are inferred");
    const char *line = "!classforname * | !where class ~ [a-z]* | !where loader != null | !sort "
                       "class | !select class loader";
    json_t *listed = ask(javacore, "%s", line);
    ck_assert_uint_gt(json_array_size(listed), 10);
    ck_assert(json_equal(ask(phd, "%s", line), listed));
}
END_TEST

START_TEST(two_processes_are_kept_apart) {
    const char *renamed = scratch_path("heap");
    run_shell("cp '%s' '%s'", phd_sample(JAVA_8 ".0002"), renamed);
    assert_status(INQUEST(renamed, "--with", javacore_sample(JAVA_8 ".0003"), "-c", "!threads"), 0);
    const char *other = javacore_sample("20230830.134339.30220.0001");
    const struct outcome refused = INQUEST(renamed, "--with", other, "-c", "!threads");
    ck_assert_int_ne(refused.status, 0);
    assert_contains(refused.errors, "not from one process");
    assert_contains(INQUEST(renamed, other, "-c", "!threads").errors, "has no threads");
}
END_TEST

START_TEST(a_cut_heap_dump_is_not_taken_for_another_process) {
    const char *cut = scratch_path("heap");
    write_file(cut, read_file(phd_sample(JAVA_8 ".0002"), NULL), 300000);
    const struct outcome paired =
        INQUEST(cut, "--with", javacore_sample(JAVA_8 ".0003"), "-c", "!threads");
    assert_contains(paired.errors, "which is cut off or damaged");
    assert_lacks(paired.errors, "are not from one process");
    const struct outcome alone = INQUEST(cut, "-c", "!histo");
    assert_status(alone, 3);
    assert_contains(alone.errors, "objects whose classes are missing are left out");
    assert_lacks(alone.errors, "more warnings");
}
END_TEST

START_TEST(a_fault_is_shown_without_the_dump_writers_frames) {
    const char *javacore = sample_path("javacore/openj9-21-gpf.txt");
    json_t *verdict = only_record(ask(javacore, "!crash"));
    json_t *frames = json_object_get(verdict, "frames");
    ck_assert_str_eq(text_of(json_array_get(frames, 0), "method"), "inner");
    require_record(frames, "method", "Nat.go");
    ck_assert_str_eq(text_of(verdict, "signature"), "memory_fault in inner");
    require_record(ask(javacore, "!stack"), "method", "JavaCoreDumpWriter::writeThreadSection");

    json_t *trap = only_record(ask(javacore, "!trapframe"));
    ck_assert_str_eq(text_of(trap, "description"), "store to null + 0x10");
    ck_assert_uint_eq(address_of(trap, "pc"), 0x7fa7eecc2206);
    ck_assert_uint_eq(address_of(json_object_get(trap, "registers"), "rsi"), 0x16d230);
    assert_contains(INQUEST(javacore, "-c", "!trapframe IProfiler").errors, "only for the thread");
}
END_TEST

START_TEST(running_out_of_memory_is_shown_at_the_allocation) {
    const char *javacore = sample_path("javacore/openj9-21-oom.txt");
    json_t *frames = json_object_get(only_record(ask(javacore, "!crash")), "frames");
    ck_assert_str_eq(text_of(only_record(frames), "method"), "Fill.main");
    assert_contains(INQUEST(javacore, "-c", "!trapframe").errors, "has no registers");
}
END_TEST

/* The figures are jdmpview's, on the system core of the same event. */
START_TEST(an_object_takes_at_least_16_bytes) {
    json_t *histogram = ask(sample_path("phd/openj9-21-oom.phd"), "!histo");
    ck_assert_int_eq(number_of(require_record(histogram, "class", "Fill$Empty"), "bytes"), 16000);
    ck_assert_int_eq(number_of(require_record(histogram, "class", "java.lang.Object"), "bytes"),
                     1056);
}
END_TEST

START_TEST(a_real_deadlock_cannot_end) {
    const char *javacore = sample_path("javacore/openj9-21-deadlock.txt");
    ck_assert(!boolean_of(only_record(ask(javacore, "!deadlock")), "can_end"));
    ck_assert_str_eq(text_of(only_record(ask(javacore, "!threads main")), "state"),
                     "TIMED_WAITING");
    require_record(ask(javacore, "!stack left"), "method", "Dead$$Lambda/0x00000000545afdd0.run");
    ck_assert_uint_eq(json_array_size(ask(javacore, "!vthreads")), 0);
}
END_TEST

/* Version 6, 32-bit. A Node in a static, two that hold each other, and a byte[] behind those. */
static const char small_phd[] =
    "\0\x12portable heap dump"
    "\0\0\0\x06"
    "\0\0\0\x04"
    "\x01\x04\0\x02J9\x02\x02"
    /* 0x100: class Node, of 16 bytes, with a static at 0x110 */
    "\x06\0\x40"
    "\0\0\0\x10"
    "\0\0\0\0"
    "\0\x04Node"
    "\0\0\0\x01\x04"
    /* 0x110: a medium object; 0x120 and 0x130: short ones of the same class */
    "\x40\x04\0\0\x01\0"
    "\x88\x04\x04"
    "\x90\x04\xfc\x04"
    /* 0x140: byte[5], of 24 bytes */
    "\x30\x04\x05\0\0\0\x06"
    "\x03";

static const char *small_phd_file(size_t missing_bytes) {
    write_file(scratch_path("heap"), small_phd, sizeof(small_phd) - 1 - missing_bytes);
    return scratch_path("heap");
}

START_TEST(a_cycle_that_nothing_holds_gets_one_root) {
    const char *path = small_phd_file(0);
    json_t *nodes = require_record(ask(path, "!histo --live"), "class", "Node");
    ck_assert_int_eq(number_of(nodes, "count"), 3);
    ck_assert_int_eq(number_of(nodes, "bytes"), 48);
    ck_assert_uint_eq(json_array_size(ask(path, "!roots | !where kind == inferred")), 1);
    ck_assert_int_eq(number_of(only_record(ask(path, "!retained 0x120")), "bytes"), 16 + 16 + 24);
    assert_contains(INQUEST(path, "-c", "!statics Node").errors, "has no values of statics");

    const struct outcome cut = INQUEST(small_phd_file(3), "-c", "!histo");
    assert_status(cut, 3);
    assert_contains(cut.errors,
                    format("cut off in the record at offset %zu", sizeof(small_phd) - 9));
}
END_TEST

#define THREAD(name, id, state)                                                                    \
    "3XMTHREADINFO      \"" name "\" J9VMThread:0x00" id "00, omrthread_t:0x1, "                   \
    "java/lang/Thread:0xE0" id "00, state:" state ", prio=5\n"                                     \
    "3XMTHREADINFO1            (native thread ID:0x" id ", native priority:0x5)\n"

/* In the VM's forms, for what no real sample holds. */
static const char *javacore_of(const char *event, const char *ending) {
    const char *text = format(
        "0SECTION       TITLE subcomponent dump routine\n"
        "1TISIGINFO     Dump Event %s received\n"
        "1XHEXCPCODE    Signal_Number: 0000000B\n"
        "1XHEXCPCODE    InaccessibleAddress: 0000000000000018\n"
        "1XHEXCPMODULE  Module: /opt/libcodec.so\n"
        "2XHREGISTER      RIP: 00007F0534ECD600\n"
        "1XMCURTHDINFO  Current thread\n" THREAD(
            "main", "A1",
            "R") "4XESTACKTRACE                at shop/Codec.encode(Native Method)\n"
                 "4XESTACKTRACE                at shop/Till.ring(Till.java:12(Compiled Code))\n"
                 "1XMTHDINFO     Thread Details\n" THREAD(
                     "left", "B2",
                     "B") "3XMTHREADBLOCK     Blocked on: java/lang/Object@0xE1000010 Owned by: "
                          "\"right\" "
                          "(J9VMThread:0x00C300, java/lang/Thread:0xE0C300)\n" THREAD(
                              "right", "C3",
                              "P") "3XMTHREADBLOCK     Parked on: "
                                   "java/util/concurrent/locks/ReentrantLock$NonfairSync@"
                                   "0xE1000020 Owned by: \"left\" (J9VMThread:0x00B200, "
                                   "java/lang/Thread:0xE0B200)\n%s",
        event, ending);
    write_file(scratch_path("javacore"), text, strlen(text));
    return scratch_path("javacore");
}

#define END_OF_DUMP "NULL           ---------------------- END OF DUMP --------------------\n"

static json_t *verdict_on(const char *event) {
    return require_record(ask(javacore_of(event, END_OF_DUMP), "!crash"), "type", "crash");
}

START_TEST(the_event_is_the_verdict) {
    json_t *fault = verdict_on("\"gpf\" (00002000)");
    ck_assert_str_eq(text_of(fault, "kind"), "memory_fault");
    ck_assert_str_eq(text_of(fault, "signal"), "SIGSEGV");
    ck_assert_str_eq(text_of(fault, "thread"), "main");
    ck_assert_uint_eq(address_of(fault, "fault_address"), 0x18);
    ck_assert_uint_eq(address_of(fault, "pc"), 0x7f0534ecd600);
    assert_contains(text_of(fault, "message"), "libcodec.so, called from shop.Codec.encode");
    ck_assert_str_eq(text_of(verdict_on("\"abort\" (00020000)"), "kind"), "abort");
    json_t *exhausted = verdict_on(
        "\"systhrow\" (00040000) Detail \"java/lang/OutOfMemoryError\" \"Java heap space\"");
    ck_assert_str_eq(text_of(exhausted, "kind"), "out_of_memory");
    assert_contains(text_of(exhausted, "message"), "Java heap space");
}
END_TEST

START_TEST(a_javacore_shows_its_deadlock_even_when_cut_off) {
    const struct outcome outcome = INQUEST(javacore_of("\"user\" (00004000)", "4XESTACK"), "--json",
                                           "-c", "!deadlock", "-c", "!stack main");
    assert_status(outcome, 3);
    assert_contains(outcome.output, "the javacore is cut off at offset");
    json_t *cycle = json_object_get(require_record(outcome.records, "type", "deadlock"), "threads");
    ck_assert_uint_eq(json_array_size(cycle), 2);
    json_t *frame = require_record(outcome.records, "method", "shop.Till.ring");
    ck_assert_str_eq(text_of(frame, "kind"), "compiled");
    ck_assert_int_eq(number_of(frame, "line"), 12);
}
END_TEST

/* A javacore has the state P for both kinds of park, so only the frames tell them apart. */
START_TEST(a_javacore_says_whether_its_deadlock_can_time_out) {
    const char *park = format("4XESTACKTRACE                at java/util/concurrent/locks/"
                              "LockSupport.%s(LockSupport.java:1)\n" END_OF_DUMP,
                              _i == 0 ? "park" : "parkNanos");
    json_t *cycle = only_record(ask(javacore_of("\"user\" (00004000)", park), "!deadlock"));
    ck_assert(boolean_of(cycle, "can_end") == (_i == 1));
}
END_TEST

static struct outcome ask_with_ending(const char *ending, const char *line) {
    return INQUEST(javacore_of("\"user\" (00004000)", format("%s" END_OF_DUMP, ending)), "--json",
                   "-c", line);
}

START_TEST(a_javacore_may_be_saved_as_utf16) {
    const char *plain =
        javacore_of("\"gpf\" (00002000)", THREAD("Bäcker 𝒳", "D4", "R") END_OF_DUMP);
    const char *wide = scratch_path("wide");
    run_shell("{ printf '\\xff\\xfe'; sed 's/$/\\r/' '%s' | iconv -f utf-8 -t utf-16le; } >'%s'",
              plain, wide);
    require_record(ask(wide, "!threads"), "name", "Bäcker 𝒳");
    ck_assert(json_equal(ask(wide, "!stack all"), ask(plain, "!stack all")));
}
END_TEST

START_TEST(an_unmounted_thread_keeps_its_own_frames) {
    static const char unmounted[] =
        "1XMVTHDINFO    Unmounted Threads\n"
        "3XMVTHDINFO        \"fetch\" J9VMContinuation:0x7F00D400, java/lang/Thread:0xE0D400\n"
        "3XMVTHDINFO1             Type: Virtual\n"
        "4XESTACKTRACE                at shop/Stock.fetch(Stock.java:31)\n";
    assert_lacks(ask_with_ending(unmounted, "!stack right").output, "Stock.fetch");
    require_record(ask_with_ending(unmounted, "!stack fetch").records, "method",
                   "shop.Stock.fetch");
    json_t *threads = ask_with_ending(unmounted, "!threads").records;
    ck_assert(boolean_of(require_record(threads, "name", "fetch"), "virtual"));
}
END_TEST

#define MADE_VIRTUAL_THREADS "3CLTEXTCLASS   java/lang/VirtualThread$VThreadContinuation(0x7ED00)\n"

START_TEST(omitted_virtual_threads_are_not_counted_as_none) {
    const struct outcome omitted = ask_with_ending(MADE_VIRTUAL_THREADS, "!vthreads");
    assert_status(omitted, 3);
    assert_contains(omitted.output, "leaves out those that are not mounted");
    assert_status(
        ask_with_ending("1XMVTHDINFO    Unmounted Threads\n" MADE_VIRTUAL_THREADS, "!vthreads"), 0);
}
END_TEST

static const struct {
    const char *line;
    int status;
} failures[] = {
    {"4XESTACKERR    Java callstack truncated at 100000 methods", 3},
    {"4XESTACKTRACE  at (Missing Method)", 3},
    {"1INTERNAL      Unable to walk in-flight data on call stack", 3},
    {"1INTERNAL      Unable to walk threads. Some or all threads may have been omitted.", 3},
    {"1LKALLOCERR    Insufficient stack space for thread monitor walk", 3},
    {"2XMWLKTHDERR   unable to count threads(3, -2)", 0},
    {"1TIPREPINFO    Exclusive VM access not taken: data may not be consistent", 0},
};

START_TEST(what_the_vm_failed_to_write_is_said) {
    const struct outcome outcome =
        ask_with_ending(format("%s\n", failures[_i].line), "!stack right");
    assert_status(outcome, failures[_i].status);
    assert_contains(outcome.output, failures[_i].line + 15);
}
END_TEST

START_TEST(a_c_frame_may_be_only_an_address) {
    json_t *frames =
        ask_with_ending("4XENATIVESTACK  0x00007F0534ECD6A0\n", "!stack right").records;
    ck_assert_uint_eq(address_of(require_record(frames, "kind", "native"), "pc"), 0x7f0534ecd6a0);
}
END_TEST

/* The core of a C program that holds only the VM's eye-catcher. */
START_TEST(a_system_core_is_named_and_gets_the_native_commands) {
    const struct outcome made = run_shell(
        "cd '%s' && cc -x c -o j9 - <<<'#include <stdlib.h>\n"
        "struct { char name[8]; unsigned words[2]; } ras = {\"J9VMRAS\", {0xaa55aa55, 0xaa55aa55}};"
        "int main(void) { ras.name[7] = 0; abort(); }' && gdb -nx -batch -iex 'set auto-solib-add "
        "off' -iex 'set debuginfod enabled off' -ex run -ex 'gcore core' ./j9",
        scratch_path(""));
    assert_status(made, 0);
    const struct outcome outcome =
        INQUEST(scratch_path("core"), "--json", "-c", "!crash", "-c", "!histo");
    ck_assert_str_eq(text_of(require_record(outcome.records, "type", "crash"), "kind"), "abort");
    assert_contains(text_of(require_record(outcome.records, "command", "!histo"), "error"),
                    "an OpenJ9 system core, whose Java state is not read");
}
END_TEST

START_TEST(no_damage_makes_it_crash) {
    const char *dump = _i == 0   ? small_phd_file(0)
                       : _i == 1 ? javacore_of("\"gpf\" (00002000)", END_OF_DUMP)
                       : _i == 2 ? phd_sample(JAVA_6 ".0002")
                                 : javacore_sample(JAVA_8 ".0003");
    scribble_and_run(&(struct scribbling){.dump = dump,
                                          .object = _i == 0 ? "0x120" : NULL,
                                          .seed = 1,
                                          .scribbled_copies = 6,
                                          .scribbles = _i == 3   ? 400
                                                       : _i == 1 ? 12
                                                                 : 2,
                                          .cut_copies = 3});
}
END_TEST

SUITE(openj9) {
    ADD_FOR_EACH(tests, the_counts_are_those_of_openj9s_own_reader, heaps);
    tcase_add_test(tests, dominators_are_those_of_eclipse_mat);
    ADD_FOR_EACH(tests, a_javacore_reads_the_same_with_either_line_ending, javacores);
    tcase_add_test(tests, a_javacore_has_stacks_and_locks);
    tcase_add_loop_test(tests, the_two_from_one_process_are_read_together, 0, 2);
    tcase_add_test(tests, two_processes_are_kept_apart);
    tcase_add_test(tests, a_cut_heap_dump_is_not_taken_for_another_process);
    tcase_add_test(tests, a_fault_is_shown_without_the_dump_writers_frames);
    tcase_add_test(tests, running_out_of_memory_is_shown_at_the_allocation);
    tcase_add_test(tests, an_object_takes_at_least_16_bytes);
    tcase_add_test(tests, a_real_deadlock_cannot_end);
    tcase_add_test(tests, omitted_virtual_threads_are_not_counted_as_none);
    tcase_add_test(tests, a_cycle_that_nothing_holds_gets_one_root);
    tcase_add_test(tests, the_event_is_the_verdict);
    tcase_add_test(tests, a_javacore_shows_its_deadlock_even_when_cut_off);
    tcase_add_loop_test(tests, a_javacore_says_whether_its_deadlock_can_time_out, 0, 2);
    tcase_add_test(tests, a_javacore_may_be_saved_as_utf16);
    tcase_add_test(tests, an_unmounted_thread_keeps_its_own_frames);
    ADD_FOR_EACH(tests, what_the_vm_failed_to_write_is_said, failures);
    tcase_add_test(tests, a_c_frame_may_be_only_an_address);
    tcase_add_test(tests, a_system_core_is_named_and_gets_the_native_commands);
    tcase_add_loop_test(tests, no_damage_makes_it_crash, 0, 4);
}
