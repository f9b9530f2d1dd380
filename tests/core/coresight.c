/* Arm snapshots: real ones against Arm DS-5 and OpenCSD's lister, and a small one encoded here. */
#include <sys/stat.h>

#include "core/coresight/decoder.h"
#include "tests/support/dumps.h"
#include "tests/support/scribble.h"

static const char *sample(const char *name) {
    return sample_path(format("coresight/%s", name));
}

static json_t *instructions_of(const char *snapshot, const char *line, int status) {
    const struct outcome outcome = INQUEST(snapshot, "--json", "-c", line);
    assert_status(outcome, status);
    return records_of_type(outcome.records, "instruction");
}

static const size_t etm3_counts[] = {7205, 7471, 1947};

START_TEST(etm3_equals_ds5_in_every_address_and_cycle_count) {
    json_t *records = ask(sample("TC2"), "!etm 0x%x", 0x10 + _i);
    json_t *instructions = records_of_type(records, "instruction");
    json_t *events = records_of_type(records, "trace_event");
    char *listing = read_file(sample(format("TC2/ds5-dumps/etmv3_0x%x.txt", 0x10 + _i)), NULL);
    size_t count = 0;
    size_t event = 0;
    for (const char *line; (line = strsep(&listing, "\n")) != NULL;) {
        uint64_t address = 0;
        long long cycles = 0;
        if (sscanf(line, "Instruction %*u S:%" SCNx64 " %*x %lld", &address, &cycles) == 2) {
            json_t *instruction = json_array_get(instructions, count++);
            if (address_of(instruction, "address") != address ||
                number_of(instruction, "cycles") != cycles ||
                boolean_of(instruction, "executed") != (strstr(line, "\tfail") == NULL)) {
                ck_abort_msg("%s is not %s", json_dumps(instruction, 0), line);
            }
        } else if (sscanf(line, "Cycle Count %lld", &cycles) == 1) {
            while (strcmp(text_of(json_array_get(events, event), "kind"), "gap") != 0) {
                event++;
            }
            ck_assert_int_eq(number_of(json_array_get(events, event++), "cycles"), cycles);
        }
    }
    ck_assert_uint_eq(count, etm3_counts[_i]);
    ck_assert_uint_eq(json_array_size(instructions), count);
}
END_TEST

/* DS-5 stopped its listing at ten thousand. */
START_TEST(ptm_with_a_return_stack_equals_ds5) {
    const char *snapshot = sample("tc2-ptm-rstk-t32");
    json_t *instructions = instructions_of(snapshot, "!etm | !head 10100", 0);
    char *listing = read_file(format("%s/ds-5_trace_dump/a15_rs.txt", snapshot), NULL);
    size_t count = 0;
    for (const char *line; (line = strsep(&listing, "\n")) != NULL;) {
        uint64_t address = 0;
        unsigned opcode = 0;
        if (sscanf(line, "S:%" SCNx64 "\t%x", &address, &opcode) == 2 &&
            address_of(json_array_get(instructions, count++), "address") != address) {
            ck_abort_msg("instruction %zu is not %s", count, line);
        }
    }
    ck_assert_uint_eq(count, 10000);
}
END_TEST

/* DS-5 also lists branches whose code it lacks: those without an address, and the first of each
 * stretch with one. We show such a stretch as missing memory. */
START_TEST(cycle_accurate_ptm_equals_ds5_where_there_is_memory) {
    json_t *instructions = instructions_of(sample("TC2"), "!etm 0x13", 3);
    char *listing = read_file(sample("TC2/ds5-dumps/ptmv1_0x13.txt"), NULL);
    size_t count = 0;
    for (const char *line; (line = strsep(&listing, "\n")) != NULL;) {
        uint64_t address = 0;
        unsigned opcode = 0;
        long long cycles = 0;
        if (sscanf(line, "Instruction %*u S:%" SCNx64 " %x %lld", &address, &opcode, &cycles) ==
                3 &&
            address >= 0xc0008000 && address < 0xc0058000) {
            json_t *instruction = json_array_get(instructions, count++);
            if (address_of(instruction, "address") != address ||
                json_integer_value(json_object_get(instruction, "cycles")) != cycles) {
                ck_abort_msg("%s is not %s", json_dumps(instruction, 0), line);
            }
        }
    }
    ck_assert_uint_eq(count, 9548);
    ck_assert_uint_eq(json_array_size(instructions), count);
}
END_TEST

struct range_count {
    size_t ranges;
    size_t instructions;
};

static struct error *count_range(void *context, uint64_t offset,
                                 const ocsd_generic_trace_elem *element) {
    struct range_count *count = context;
    (void)offset;
    if (element->elem_type == OCSD_GEN_TRC_ELEM_INSTR_RANGE) {
        count->ranges++;
        count->instructions += element->num_instr_range;
    }
    return NULL;
}

START_TEST(etm4_has_the_ranges_that_the_lister_finds) {
    const char *folder = sample(_i == 0 ? "juno_r1_1" : "a57_single_step");
    struct notes notes = {0};
    struct snapshot *snapshot = NULL;
    struct range_count count = {0};
    assert_ok(snapshot_open(folder, &notes, &snapshot));
    for (size_t index = 0; index < snapshot->sources.count; index++) {
        assert_ok(decode_elements(&snapshot->sources.items[index], &snapshot->memory, count_range,
                                  &count, &notes));
    }
    snapshot_close(snapshot);
    notes_free(&notes);
    ck_assert_uint_eq(count.ranges, _i == 0 ? 6733 : 1);
    ck_assert_uint_eq(json_array_size(instructions_of(folder, "!etm", _i == 0 ? 3 : 0)),
                      count.instructions);
}
END_TEST

/* In DS-5's listing the call at 0xc0025e12 and what it runs take 44 cycles. */
START_TEST(a_call_has_its_cycles) {
    json_t *calls = ask(sample("TC2"), "!etm cpu_0 --calls | !where address == 0xc0025e12");
    ck_assert_uint_eq(address_of(json_array_get(calls, 0), "target"), 0xc0024ea8);
    ck_assert_int_eq(number_of(json_array_get(calls, 0), "cycles"), 44);
    ck_assert_int_eq(number_of(json_array_get(calls, 0), "instructions"), 9);
    assert_contains(INQUEST(sample("TC2"), "-c", "!etm 16 --packets").output, "70 8f 3c");
}
END_TEST

/* The cores stopped in A32, and the kernel is Thumb. */
START_TEST(code_is_disassembled_as_the_trace_ran_it) {
    json_t *traced = ask(sample("TC2"), "!etm 0x10 | !where address == 0xc0024ea8");
    const char *text = text_of(json_array_get(traced, 0), "text");
    require_record(ask(sample("TC2"), "!disasm 0xc0024ea8 --count 1"), "text", text);
    ck_assert_ptr_null(
        find_record(ask(sample("TC2"), "!disasm 0xc0024ea8 --count 1 --arm"), "text", text));
    assert_contains(INQUEST(sample("TC2"), "-c", "!disasm 0xc0008008").errors, "taken for A32");
    const struct outcome chosen = INQUEST(sample("TC2"), "-c", "!disasm 0xc0008008 --thumb");
    assert_contains(chosen.output, "0xc000800c              mrs sb, apsr");
    assert_lacks(chosen.errors, "taken for");
}
END_TEST

static void put(const char *name, const char *text) {
    write_file(scratch_path(format("board/%s", name)), text, strlen(text));
}

static const char core_ini[] = "[device]\nname=cpu\nclass=core\ntype=Cortex-A53\n\n"
                               "[regs]\nX0(size:64)=0x2A\nPC(size:64)=0x1008\nCPSR=0x3C5\n"
                               "[dump]\naddress=0x1000\nfile=";

static const char *small_snapshot(void) {
    static const uint32_t code[] = {
        0xd503201f, 0x94000003, 0xd503201f, 0x140003fd, /* start: nop, bl leaf, nop, b 0x2000 */
        0xd503201f, 0xd65f03c0,                         /* leaf: nop, ret */
    };
#define SYNC 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0x80, 0x01, 0x00
#define START 0x04, 0x85, 0x00, 0x08, 0, 0, 0, 0, 0, 0, 0x11 /* trace on, at 0x1000 in AArch64 */
    static const uint8_t trace[] = {
        SYNC, START, 0xf7, 0xf7,    /* the call and the return are taken */
        0x9a, 0x02,  0x08, 0,    0, /* to 0x1008 */
        0xf7, 0xf7,                 /* the branch out of the image, and one out there */
        0x00, 0x05,                 /* overflow */
        SYNC, START, 0x06, 0x1c,    /* an IRQ, */
        0x9a, 0x01,  0x08, 0,    0, /* before 0x1004 */
    };
    mkdir(scratch_path("board"), 0700);
    write_file(scratch_path("board/code"), code, sizeof(code));
    write_file(scratch_path("board/trace"), trace, sizeof(trace));
    put("snapshot.ini", "[snapshot]\nversion=1.0\n[device_list]\na=core.ini\nb=etm.ini\n"
                        "[trace]\nmetadata=trace.ini\n");
    put("core.ini", format("%scode\n", core_ini));
    put("etm.ini", "[device]\nname=etm\nclass=trace_source\ntype=ETM4\n[regs]\n"
                   "TRCCONFIGR(0x004)=1\nTRCTRACEIDR(id:0x10)=0x20\nTRCIDR0=0x08000CA1\n"
                   "TRCIDR1=0x4100F403\nTRCIDR2=0x488\n");
    put("trace.ini",
        "[trace_buffers]\nbuffers=one\n[one]\nname=ETB\nfile=trace\n"
        "format=source_data\n[source_buffers]\netm=ETB\n[core_trace_sources]\ncpu=etm\n");
    return scratch_path("board");
}

static const char *story(const char *snapshot, const char *line) {
    const struct outcome outcome = INQUEST(snapshot, "--json", "-c", line);
    const char *text = "";
    for (size_t index = 0; index + 1 < json_array_size(outcome.records); index++) {
        json_t *record = json_array_get(outcome.records, index);
        const bool is_event = strcmp(text_of(record, "type"), "trace_event") == 0;
        text = format("%s%s; ", text, text_of(record, is_event ? "kind" : "text"));
    }
    return format("%s%d", text, outcome.status);
}

#define WHOLE_STORY                                                                                \
    "nop; bl #0x1010; nop; ret; nop; b #0x2000; missing_memory; overflow; nop; exception; 3"

START_TEST(missing_memory_overflows_and_exceptions_stand_where_they_happened) {
    const char *snapshot = small_snapshot();
    ck_assert_str_eq(story(snapshot, "!etm"), WHOLE_STORY);
    ck_assert_str_eq(story(snapshot, "!etm 0x20 --last 1"), "nop; exception; 0");
    assert_contains(INQUEST(snapshot, "-c", "!etm").output, "exception 14: IRQ, before 0x1004");
    assert_contains(INQUEST(snapshot, "-c", "!etm --packets").output, "I_OVERFLOW");
    assert_contains(INQUEST(snapshot, "-c", "!etm 7").errors, "no trace 7: it has 0x20 (etm)");
}
END_TEST

START_TEST(calls_take_their_names_from_an_elf_file) {
    const char *snapshot = small_snapshot();
    const char *image = scratch_path("image");
    const struct outcome linked =
        run_shell("cc -x assembler -nostdlib -static -Wl,-Ttext=0x1000,-e0 -o '%s' - <<<'"
                  "start: .skip 16; leaf: .skip 8'",
                  image);
    assert_status(linked, 0);
    const struct outcome outcome =
        INQUEST(snapshot, "--json", "-c", format("!etm --calls --elf %s", image), "-c",
                format("!etm --elf %s", image));
    json_t *call = only_record(records_of_type(outcome.records, "call"));
    ck_assert_str_eq(text_of(call, "symbol"), "leaf");
    ck_assert_int_eq(number_of(call, "instructions"), 2);
    ck_assert(json_is_null(json_object_get(call, "cycles")));
    ck_assert_str_eq(text_of(require_record(outcome.records, "text", "ret"), "symbol"), "leaf+0x4");
    assert_lacks(outcome.output, "has no symbol");
    run_shell("cc -x assembler -nostdlib -static -Wl,-Ttext=0x9000,-e0 -o '%s' - <<<'far: .skip 8'",
              image);
    assert_contains(INQUEST(snapshot, "-c", format("!etm --elf %s", image)).errors,
                    "has no symbol at any of these addresses");
#ifdef __x86_64__
    assert_contains(outcome.output, "is not an Arm program");
#endif
    assert_contains(INQUEST(snapshot, "-c", "!etm --elf Makefile").errors, "not an ELF file");
}
END_TEST

START_TEST(registers_memory_and_code_can_be_read) {
    small_snapshot();
    const char *snapshot = scratch_path("board/snapshot.ini");
    json_t *frame = require_record(ask(snapshot, "!trapframe"), "type", "trapframe");
    ck_assert_uint_eq(address_of(frame, "pc"), 0x1008);
    ck_assert_uint_eq(address_of(json_object_get(frame, "registers"), "x0"), 42);
    require_record(ask(snapshot, "!disasm 0x1010 --count 2"), "text", "ret");
    assert_contains(INQUEST(snapshot, "-c", "!hexdump 0x1000 4").output, "1f2003d5");
    assert_contains(INQUEST(snapshot, "-c", "!histo").errors, "has no Java state");
}
END_TEST

START_TEST(ini_files_read_the_same_however_they_were_saved) {
    const char *snapshot = small_snapshot();
    run_shell("sed -i 's/^\\[.*/\\U&/; s/^[a-z]*=/  \\U& /; s/$/\\r\\n\\r/; 1s/^/\\xef\\xbb\\xbf/' "
              "'%s'/*.ini",
              snapshot);
    assert_contains(read_file(scratch_path("board/core.ini"), NULL), "\r\n  CLASS= core\r\n");
    ck_assert_str_eq(story(snapshot, "!etm"), WHOLE_STORY);
    put("core.ini", "[device]\nname=cpu\nclass=core\n[regs]\nPC=0x10zz\n");
    assert_contains(INQUEST(snapshot, "-c", "!etm").errors, "core.ini, line 5");
}
END_TEST

START_TEST(images_may_share_a_heading_and_have_quoted_names) {
    const char *snapshot = small_snapshot();
    put("more data", "ABCD");
    put("core.ini", format("%scode\n[dump]\nfile=\"more data\"\naddress=0x5000\n", core_ini));
    assert_contains(INQUEST(snapshot, "-c", "!hexdump 0x5000 4").output, "41424344");
    ck_assert_str_eq(story(snapshot, "!etm"), WHOLE_STORY);
}
END_TEST

START_TEST(ini_files_name_nothing_outside_the_folder) {
    const char *snapshot = small_snapshot();
    write_file(scratch_path("secret"), "secret", 6);
    run_shell("cd '%s' && ln -s ../secret link && ln -s .. up && mkfifo pipe", snapshot);
    const char *const names[] = {"../secret", scratch_path("secret"), "link", "up/secret", "pipe"};
    for (size_t index = 0; index < COUNT_OF(names); index++) {
        put("core.ini", format("%s%s\n", core_ini, names[index]));
        const struct outcome outcome = INQUEST(snapshot, "-c", "!hexdump 0x1000 6");
        assert_status(outcome, 1);
        assert_lacks(outcome.output, "secret");
        assert_contains(outcome.errors, index < 4 ? "outside the snapshot" : "not a plain file");
    }
}
END_TEST

static const struct {
    const char *sample; /* null for the small one */
    const char *file;
    uint32_t scribbles;
} victims[] = {{NULL, "trace", 3},
               {NULL, "core.ini", 1},
               {NULL, "trace.ini", 1},
               {"TC2", "cstrace.bin", 100},
               {"juno_r1_1", "cstrace.bin", 100}};

START_TEST(no_damage_makes_it_crash) {
    const bool real = victims[_i].sample != NULL;
    scribble_and_run(
        &(struct scribbling){.dump = real ? sample(victims[_i].sample) : small_snapshot(),
                             .file = victims[_i].file,
                             .address = "0x1000",
                             .seed = 1,
                             .scribbled_copies = real ? 2 : 6,
                             .scribbles = victims[_i].scribbles,
                             .cut_copies = real ? 1 : 3});
}
END_TEST

/* The figures are those of OpenCSD's trc_pkt_lister. */
START_TEST(ete_has_the_instructions_and_packets_that_the_lister_finds) {
    json_t *records = ask(sample("001-ack_test"), "!etm");
    json_t *instructions = records_of_type(records, "instruction");
    ck_assert_uint_eq(json_array_size(instructions), 90654);
    ck_assert_uint_eq(address_of(json_array_get(instructions, 0), "address"), 0xa10c8);
    ck_assert_uint_eq(json_array_size(records_with(records, "kind", "exception")), 196);
    ck_assert_uint_eq(json_array_size(ask(sample("001-ack_test"), "!etm --packets")), 10215);
}
END_TEST

/* The lister finds the same packets, and the first bad one 13,708 bytes into the trace, which is
 * after 27 blocks with their 8 bytes of the probe's. */
START_TEST(a_dstream_capture_has_the_packets_that_the_lister_finds) {
    const char *snapshot = sample("a55-test-tpiu");
    ck_assert_uint_eq(json_array_size(ask(snapshot, "!etm --packets")), 34005);
    json_t *bad = ask(snapshot, "!etm --packets | !where text ~ I_RESERVED*");
    ck_assert_int_eq(number_of(json_array_get(bad, 0), "offset"), 13708 + 27 * 8);
    const struct outcome outcome = INQUEST(snapshot, "-c", "!etm");
    assert_status(outcome, 3);
    assert_contains(outcome.output, "code that the snapshot does not hold, at 0xdfdee8b8");
}
END_TEST

SUITE(coresight) {
    tcase_add_test(tests, ete_has_the_instructions_and_packets_that_the_lister_finds);
    tcase_add_test(tests, a_dstream_capture_has_the_packets_that_the_lister_finds);
    ADD_FOR_EACH(tests, etm3_equals_ds5_in_every_address_and_cycle_count, etm3_counts);
    tcase_add_test(tests, ptm_with_a_return_stack_equals_ds5);
    tcase_add_test(tests, cycle_accurate_ptm_equals_ds5_where_there_is_memory);
    tcase_add_loop_test(tests, etm4_has_the_ranges_that_the_lister_finds, 0, 2);
    tcase_add_test(tests, a_call_has_its_cycles);
    tcase_add_test(tests, code_is_disassembled_as_the_trace_ran_it);
    tcase_add_test(tests, missing_memory_overflows_and_exceptions_stand_where_they_happened);
    tcase_add_test(tests, calls_take_their_names_from_an_elf_file);
    tcase_add_test(tests, registers_memory_and_code_can_be_read);
    tcase_add_test(tests, ini_files_read_the_same_however_they_were_saved);
    tcase_add_test(tests, images_may_share_a_heading_and_have_quoted_names);
    tcase_add_test(tests, ini_files_name_nothing_outside_the_folder);
    ADD_FOR_EACH(tests, no_damage_makes_it_crash, victims);
}
