/* glibc's malloc as read from a core, against its own figures from just before the death. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/malloc/native_heap.h"
#include "tests/support/block_dumps.h"
#include "tests/support/patched_core.h"

struct walked {
    struct dump_file *file;
    struct process *process;
    const struct native_heap *heap;
    struct notes notes;
};

static struct walked walk(const char *core) {
    struct walked walked = {0};
    struct notes opening = {0};
    assert_ok(dump_file_open(core, &opening, &walked.file));
    assert_ok(process_open(walked.file, &(struct file_search){0}, &opening, &walked.process));
    assert_ok(process_native_heap(walked.process, &walked.notes, &walked.heap));
    notes_free(&opening);
    return walked;
}

static void finish(struct walked *walked) {
    notes_free(&walked->notes);
    process_close(walked->process);
    dump_file_close(walked->file);
}

static struct block planted_block(const struct walked *walked, struct dump dump, const char *key) {
    const uint64_t address = (uint64_t)planted_number(dump, key);
    struct block block;
    ck_assert(native_heap_find(walked->heap, address, &block));
    return block;
}

static void assert_within_a_percent(uint64_t found, long long truth) {
    ck_assert_msg(llabs((long long)found - truth) <= truth / 100, "%llu, not %lld",
                  (unsigned long long)found, truth);
}

START_TEST(totals_are_those_of_mallinfo) {
    const struct dump dump = leaking_dump(_i);
    struct walked walked = walk(dump.core);
    const struct native_heap *heap = walked.heap;
    ck_assert_str_eq(heap->allocator, "glibc");
    ck_assert_msg(walked.notes.messages.count == 0, "%s", walked.notes.messages.items[0].message);
    ck_assert_uint_eq(heap->damage.count, 0);
    ck_assert_uint_ge(heap->arenas.count, 2);

    const struct malloc_arena totals = native_heap_totals(heap);
    assert_within_a_percent(totals.bytes - heap->mapped_bytes, planted_number(dump, "arena.bytes"));
    assert_within_a_percent(totals.used_bytes - heap->mapped_bytes + totals.cached_bytes,
                            planted_number(dump, "arena.used"));
    assert_within_a_percent(totals.free_bytes, planted_number(dump, "arena.free"));
    ck_assert_uint_eq(heap->mapped_blocks, planted_number(dump, "mapped.blocks"));
    ck_assert_uint_eq(heap->mapped_bytes, planted_number(dump, "mapped.bytes"));

    const struct block aligned = planted_block(&walked, dump, "aligned");
    ck_assert_uint_eq(aligned.address, planted_number(dump, "aligned"));
    ck_assert_uint_eq(aligned.bytes, planted_number(dump, "aligned.bytes"));
    const bool has_tcache = strcmp(block_configurations[_i].jdk, "8-el7") != 0;
    ck_assert_int_eq(planted_block(&walked, dump, "small.first").state,
                     has_tcache ? BLOCK_CACHED : BLOCK_FAST);
    ck_assert(block_is_free(planted_block(&walked, dump, "small.last").state));
    finish(&walked);
}
END_TEST

START_TEST(a_write_to_a_cached_block_is_found) {
    const struct dump dump = leaking_dump(1);
    const uint64_t freed = (uint64_t)planted_number(dump, "small.first");
    const char *copy = copy_core(dump.core);
    patch_word(copy, freed, 0x4141414141414141);
    struct walked walked = walk(copy);
    ck_assert(walked.notes.partial);
    ck_assert_uint_eq(walked.heap->damage.count, 1);
    ck_assert_uint_eq(walked.heap->damage.items[0].culprit, freed);
    ck_assert(!walked.heap->damage.items[0].is_overrun);
    finish(&walked);
}
END_TEST

static const char *const tunables[] = {"",
                                       "glibc.malloc.mmap_max=1000:glibc.malloc.tcache_count=0"};

START_TEST(arenas_in_pieces_are_read_whole) {
    const char *program = scratch_path("arenas");
    const char *core = scratch_path("core");
    const struct outcome dumped =
        run_shell("cc -D_GNU_SOURCE -pthread -o '%s' fixtures/arenas/arenas.c && ulimit -s 256 && "
                  "GLIBC_TUNABLES=%s gdb -nx -batch -iex 'set auto-solib-add off' -iex 'set "
                  "debuginfod enabled off' "
                  "-ex 'run awkward' -ex 'gcore %s' -ex kill '%s'",
                  program, tunables[_i], core, program);
    assert_contains(dumped.output, "truth ");
    long long bytes = 0;
    long long free_bytes = 0;
    long long mapped = 0;
    sscanf(strstr(dumped.output, "truth "), "truth %lld %lld %lld", &bytes, &free_bytes, &mapped);

    struct walked walked = walk(core);
    ck_assert_msg(walked.notes.messages.count == 0, "%s", walked.notes.messages.items[0].message);
    size_t pieces[2] = {0};
    for (size_t index = 0; index < walked.heap->regions.count; index++) {
        const uint32_t arena = walked.heap->regions.items[index].arena;
        pieces[arena == 1] += arena != NO_ARENA;
    }
    ck_assert_uint_ge(pieces[0], 2);
    ck_assert_uint_ge(pieces[1], 2);
    const struct malloc_arena totals = native_heap_totals(walked.heap);
    ck_assert_int_eq(totals.bytes, bytes + mapped);
    ck_assert_int_eq(totals.free_bytes, free_bytes);
    ck_assert_int_eq(totals.cached_bytes > 0, _i == 0);
    finish(&walked);
}
END_TEST

START_TEST(a_bystander_halfway_through_malloc_is_no_damage) {
    const struct outcome stepped = run_shell(
        "cc -g -O1 -pthread -Wl,-z,now -o '%1$s/bystander' fixtures/arenas/bystander.c && "
        "cp fixtures/arenas/bystander.gdb '%1$s' && cd '%1$s' && ulimit -s 256 && "
        "MALLOC_ARENA_MAX=1 gdb -nx -batch -iex 'set auto-solib-add off' -iex 'set debuginfod "
        "enabled off' -ex 'set $stride = 9' -x bystander.gdb bystander >&2 && ls \"$PWD\"/core.*",
        scratch_path(""));
    assert_status(stepped, 0);
    size_t unfinished = 0;
    char *rest = keep(strdup(stepped.output));
    for (const char *core; (core = strsep(&rest, "\n")) != NULL && *core != '\0';) {
        struct walked walked = walk(core);
        ck_assert_int_eq(walked.process->threads.items[0].signal.number, SIGNAL_ABRT);
        for (size_t index = 0; index < walked.heap->damage.count; index++) {
            const struct malloc_damage *damage = &walked.heap->damage.items[index];
            ck_assert_msg(damage->may_be_transient, "%s: %s", core, damage->problem);
            unfinished++;
        }
        finish(&walked);
    }
    ck_assert_uint_gt(unfinished, 0);
}
END_TEST

SUITE(malloc) {
    tcase_add_test(tests, a_bystander_halfway_through_malloc_is_no_damage);
    ADD_FOR_EACH(tests, arenas_in_pieces_are_read_whole, tunables);
    ADD_FOR_EACH(tests, totals_are_those_of_mallinfo, block_configurations);
    tcase_add_test(tests, a_write_to_a_cached_block_is_found);
}
