/* Every command on real cores that have been scribbled over and cut. SCRIBBLE_SEED picks other
 * damage, for hunting outside CI. */
#include <stdlib.h>

#include "core/dump/process.h"
#include "tests/support/dumps.h"
#include "tests/support/scribble.h"

struct range_list VECTOR_OF(struct file_range);

static void add_range(const struct process *process, uint64_t address, uint64_t size,
                      struct range_list *ranges) {
    size = memory_extent(&process->memory, address, size);
    const uint8_t *bytes = size != 0 ? memory_view(&process->memory, address, size) : NULL;
    const uint64_t start = (uintptr_t)bytes - (uintptr_t)process->file->bytes;
    if (bytes != NULL && start < process->file->size) {
        VECTOR_PUSH(ranges, (struct file_range){start, start + size});
    }
}

/* Around the addresses in one field of some of a command's records. */
static void add_answers(const struct process *process, json_t *records, const char *field,
                        uint64_t size, struct range_list *ranges) {
    const size_t count = json_array_size(records);
    for (size_t index = 0; index < count; index += count / 40 + 1) {
        const char *address =
            json_string_value(json_object_get(json_array_get(records, index), field));
        if (address != NULL) {
            add_range(process, strtoull(address, NULL, 16), size, ranges);
        }
    }
}

/* Nearly all of a core is never read, so the damage is aimed at what the answers come from. */
static struct range_list telling_ranges(const char *core) {
    struct notes notes = {0};
    struct dump_file *file = NULL;
    struct process *process = NULL;
    struct range_list ranges = {0};
    assert_ok(dump_file_open(core, &notes, &file));
    assert_ok(process_open(file, &(struct file_search){0}, &notes, &process));
    for (size_t index = 0; index < process->memory.segments.count; index++) {
        const struct segment *segment = &process->memory.segments.items[index];
        if ((segment->permissions & SEGMENT_WRITABLE) != 0) {
            add_range(process, segment->start, segment->end - segment->start, &ranges);
        }
    }
    json_t *frames = INQUEST(core, "--json", "-c", "!stack all").records;
    add_answers(process, frames, "sp", 256, &ranges);
    add_answers(process, frames, "pc", 2048, &ranges);
    add_answers(process, ask(core, "!threads"), "address", 2048, &ranges);
    add_answers(process, ask(core, "!threads"), "object", 128, &ranges);
    add_answers(process, ask(core, "!classforname *"), "address", 512, &ranges);
    add_answers(process, ask(core, "!methodforname Main.*"), "address", 256, &ranges);
    add_answers(process, ask(core, "!objects java.util.*"), "address", 64, &ranges);
    process_close(process);
    dump_file_close(file);
    notes_free(&notes);
    return ranges;
}

static const struct configuration configurations[] = {
    {"17", "-XX:+UseG1GC"},
    {"25", "-XX:+UseZGC"},
    {"25", "-XX:+UseSerialGC -XX:+UseCompactObjectHeaders"},
    {"8", "-XX:+UseConcMarkSweepGC"},
    {"21", "-XX:+UseShenandoahGC"},
    {"openj9", "-Xgcpolicy:gencon"},
    {"openj9", "-Xgcpolicy:balanced -XXgc:disableVirtualLargeObjectHeap"},
};

START_TEST(no_damage_crashes_or_hangs_a_command) {
    const bool has_jcmd = strcmp(configurations[_i].jdk, "openj9") != 0;
    const struct dump dump =
        make_dump("roots", configurations[_i].jdk,
                  format("%s%s", configurations[_i].flags, has_jcmd ? " --threads" : ""));
    const char *seed = getenv("SCRIBBLE_SEED");
    struct range_list ranges = telling_ranges(dump.core);
    scribble_and_run(&(struct scribbling){
        .dump = dump.core,
        .class_name = "java.util.HashMap",
        .object = "Main.KEPT",
        .address = text_of(json_array_get(ask(dump.core, "!trapframe"), 0), "sp"),
        .seed = (seed != NULL ? strtoull(seed, NULL, 10) : 0) * COUNT_OF(configurations) + _i + 1,
        .scribbled_copies = seed != NULL ? 12 : 2,
        .scribbles = 60 << (_i % 3 * 2),
        .cut_copies = _i % 5 == 0 ? 3 : 0,
        .ranges = ranges.items,
        .range_count = ranges.count,
    });
    VECTOR_FREE(&ranges);
}
END_TEST

/* The JIT's metadata of a method begins near a pointer to it. */
START_TEST(no_damage_to_openj9_frames_crashes_or_hangs_a_command) {
    const char *core =
        make_dump("stacks", "openj9",
                  "-Xjit:limit={Hot*},count=50,optLevel=hot,disableAsyncCompilation -- 3")
            .core;
    struct notes notes = {0};
    struct dump_file *file = NULL;
    struct process *process = NULL;
    struct range_list ranges = {0};
    assert_ok(dump_file_open(core, &notes, &file));
    assert_ok(process_open(file, &(struct file_search){0}, &notes, &process));
    json_t *frames =
        INQUEST(core, "--json", "-c", "!stack all --java | !where thread != recursive").records;
    add_answers(process, frames, "sp", 128, &ranges);
    add_answers(process, ask(core, "!threads"), "address", 2048, &ranges);
    json_t *compiled = records_with(frames, "kind", "compiled");
    for (size_t index = 0; index < json_array_size(compiled); index += 3) {
        const char *method = text_of(json_array_get(compiled, index), "method_address");
        add_answers(process, ask(core, "!findptr %s", method), "address", 512, &ranges);
    }
    const char *seed = getenv("SCRIBBLE_SEED");
    scribble_and_run(&(struct scribbling){.dump = core,
                                          .seed = seed != NULL ? strtoull(seed, NULL, 10) : 1,
                                          .scribbled_copies = seed != NULL ? 12 : 3,
                                          .scribbles = 80,
                                          .ranges = ranges.items,
                                          .range_count = ranges.count});
    VECTOR_FREE(&ranges);
    process_close(process);
    dump_file_close(file);
    notes_free(&notes);
}
END_TEST

SUITE(scribbled_cores) {
    tcase_add_test(tests, no_damage_to_openj9_frames_crashes_or_hangs_a_command);
    ADD_FOR_EACH(tests, no_damage_crashes_or_hangs_a_command, configurations);
}
