/* HPROF files from other projects, against the figures that came with them. */
#include "ddr/hprof/reader.h"
#include "ddr/target.h"
#include "tests/support/dumps.h"

static const char *sample(const char *name) {
    return sample_path(format("hprof/%s", name));
}

static const struct {
    const char *name;
    size_t classes, instances, object_arrays, primitive_arrays, roots;
} samples[] = {
    {"small_heap.bin", 443, 1348, 477, 383, 491},
    {"hprof-64.bin", 474, 4149, 748, 2891, 453},
    {"hprof-32.bin", 361, 1293, 423, 849, 862},
    {"sun_jdk5_64bit.hprof", 411, 1036, 454, 1963, 465},
    {"sun_jdk6_18_x32.hprof", 1260, 8518, 2399, 3933, 1473},
    {"sun_jdk6_30_x64_compressedOops.hprof", 376, 1453, 434, 2088, 471},
    {"java_pid1884.0001.hprof.gz", 560, 7900, 1199, 2282, 545},
    {"leak_service_binder.hprof.gz", 3645, 25183, 1980, 13610, 11424},
    {"leak_service_binder.converted.hprof.gz", 3645, 25183, 1980, 13610, 11424},
};

struct census {
    struct vm *vm;
    const struct class_list *classes;
    size_t mirrors;
    size_t by_kind[CLASS_PRIMITIVE_ARRAY + 1];
};

static struct error *count_batch(void *context, const struct heap_batch *batch) {
    struct census *census = context;
    for (size_t index = 0; index < batch->entry_count; index++) {
        const struct heap_entry *entry = &batch->entries[index];
        if (vm_class_of_mirror(census->vm, entry->address) != NULL) {
            census->mirrors++;
        } else {
            census->by_kind[census->classes->items[entry->class_index]->kind]++;
        }
    }
    return NULL;
}

START_TEST(every_record_is_found) {
    struct target *target = NULL;
    struct notes notes = {0};
    const struct span_list *spans = NULL;
    assert_ok(target_open(sample(samples[_i].name), &(struct target_options){0}, &target));
    struct census census = {.vm = target->vm};
    assert_ok(vm_classes(target->vm, &notes, &census.classes));
    assert_ok(target->vm->operations->heap->spans(target->vm, &notes, &spans));
    for (size_t span = 0; span < spans->count; span++) {
        assert_ok(target->vm->operations->heap->walk(target->vm, span, WALK_OBJECTS, count_batch,
                                                     &census, &notes));
    }
    ck_assert(!notes.partial);
    ck_assert_uint_eq(census.mirrors, samples[_i].classes);
    ck_assert_uint_eq(census.by_kind[CLASS_INSTANCE], samples[_i].instances);
    ck_assert_uint_eq(census.by_kind[CLASS_OBJECT_ARRAY], samples[_i].object_arrays);
    ck_assert_uint_eq(census.by_kind[CLASS_PRIMITIVE_ARRAY], samples[_i].primitive_arrays);
    ck_assert_uint_eq(((const struct hprof *)target->vm)->index->roots.count, samples[_i].roots);
    notes_free(&notes);
    target_close(target);
}
END_TEST

START_TEST(eclipse_mat_retains_the_same) {
    json_t *retained = only_record(
        ask(sample("sun_jdk5_64bit.hprof"), "!objects *DominatorTestData$R | !retained"));
    ck_assert_int_eq(number_of(retained, "objects"), 13);
    ck_assert_int_eq(number_of(retained, "bytes"), 376);
}
END_TEST

START_TEST(jmap_counts_the_same_strings) {
    json_t *strings = require_record(ask(sample("sun_jdk6_30_x64_compressedOops.hprof"), "!histo"),
                                     "class", "java.lang.String");
    ck_assert_int_eq(number_of(strings, "count"), 876);
    ck_assert_int_eq(number_of(strings, "bytes"), 28032);
}
END_TEST

/* VisualVM gives the Class objects of classes no size, and packs fields more tightly than this
 * JDK did, which makes one object 8 bytes smaller. */
START_TEST(visualvm_has_the_same_sizes_but_for_class_objects) {
    const char *heap = sample("small_heap.bin");
    const struct outcome outcome =
        INQUEST(heap, "--object-model", "packing=tight", "--json", "-c", "!histo");
    json_t *rows = records_of_type(outcome.records, "class");
    json_t *mirrors = require_record(rows, "class", "java.lang.Class");
    long long bytes = (number_of(mirrors, "count") - 443) *
                      number_of(only_record(ask(heap, "!class java.lang.Class")), "instance_bytes");
    for (size_t index = 0; index < json_array_size(rows); index++) {
        json_t *row = json_array_get(rows, index);
        bytes += row != mirrors ? number_of(row, "bytes") : 0;
    }
    ck_assert_int_eq(bytes, 140120);
    json_t *largest = json_array_get(ask(heap, "!dominators"), 0);
    ck_assert_int_eq(number_of(largest, "retained") - number_of(largest, "bytes"), 66544);
    json_t *next = json_array_get(ask(heap, "!dominators %s", text_of(largest, "address")), 0);
    ck_assert_int_eq(number_of(next, "retained"), 25080);
}
END_TEST

/* hprof-slurp takes references to be as wide as ids. The addresses in hprof-64.bin show that they
 * were compressed, so its Strings had 24 bytes, and have hprof-slurp's 32 only in that model. */
START_TEST(hprof_slurp_has_the_same_sizes_in_its_model) {
    static const struct {
        const char *file;
        const char *model;
        const char *class_name;
        const char *row;
    } rows[] = {
        {"hprof-32", "32bit", "[C", "char[]"},
        {"hprof-32", "32bit", "[B", "byte[]"},
        {"hprof-32", "32bit", "java.lang.String", "java.lang.String"},
        {"hprof-64", "compressed", "[C", "char[]"},
        {"hprof-64", "header=16,array=16,reference=8", "java.lang.String", "java.lang.String"},
        {"hprof-64", "header=16,array=16,reference=8", "[Ljava.lang.Object;", "java.lang.Object[]"},
    };
    for (size_t index = 0; index < COUNT_OF(rows); index++) {
        const struct outcome outcome = INQUEST(sample(format("%s.bin", rows[index].file)), "--json",
                                               "--object-model", rows[index].model, "-c", "!histo");
        json_t *row = require_record(outcome.records, "class", rows[index].class_name);
        const char *theirs = run_shell("grep -F -m1 '| %s ' '%s' | tr -s ' '", rows[index].row,
                                       sample(format("%s-result.txt", rows[index].file)))
                                 .output;
        assert_contains(theirs, format("| %.2fKiB | %lld |", (double)number_of(row, "bytes") / 1024,
                                       number_of(row, "count")));
    }
}
END_TEST

START_TEST(collections_have_the_sizes_that_eclipse_mat_finds) {
    static const long long sizes[] = {60, 45, 23, 53};
    json_t *values =
        ask(sample("sun_jdk6_18_x32.hprof"), "!print 0x241957d0 0x24166668 0x2416f090 0x24120b38");
    for (size_t index = 0; index < COUNT_OF(sizes); index++) {
        ck_assert_int_eq(number_of(json_array_get(values, index), "size"), sizes[index]);
    }
}
END_TEST

START_TEST(stacks_have_locals) {
    json_t *locals = ask(sample("java_pid1884.0001.hprof.gz"),
                         "!locals main | !where method ~ *.CreateSampleDump.main | !where value ~ "
                         "*$DominatorTestData@*");
    ck_assert_uint_eq(json_array_size(locals), 1);
}
END_TEST

static const char *const android_files[] = {"leak_service_binder.hprof.gz",
                                            "leak_service_binder.converted.hprof.gz"};

/* VisualVM counts these arrays; Dalvik recorded 24 bytes for a String and 80 for a Thread. */
static void assert_android_heap(const char *heap) {
    json_t *rows = ask(heap, "!histo");
    ck_assert_int_eq(number_of(require_record(rows, "class", "[B"), "count"), 1398);
    ck_assert_int_eq(number_of(require_record(rows, "class", "java.lang.String"), "bytes"),
                     11584 * 24);
    ck_assert_int_eq(number_of(only_record(ask(heap, "!class java.lang.Thread")), "instance_bytes"),
                     80);
    json_t *threads = ask(heap, "!threads");
    ck_assert_uint_eq(json_array_size(threads), 12);
    require_record(threads, "name", "GC");
    ck_assert(json_is_null(json_object_get(require_record(threads, "name", "main"), "state")));
    assert_contains(INQUEST(heap, "-c", "!stack main").errors, "Android writes no stacks");
    assert_status(INQUEST(heap, "-c", "!verify", "-c", "!leaks"), 0);
}

START_TEST(an_android_dump_is_read_whole_and_survives_export) {
    const char *heap = sample(android_files[_i]);
    const char *export = scratch_path("export.hprof");
    assert_android_heap(heap);
    ask(heap, "!heapdump %s", export);
    assert_android_heap(export);
    json_t *live = ask(sample(android_files[0]), "!histo --live");
    ck_assert(json_equal(ask(heap, "!histo --live"), live));
    ck_assert(json_equal(ask(export, "!histo --live"), live));
}
END_TEST

START_TEST(a_raw_android_dump_names_its_heaps_and_roots) {
    const char *heap = sample(android_files[0]);
    assert_contains(INQUEST(heap, "-c", "!coreinfo").output, "objects in zygote");
    ck_assert_uint_eq(
        json_array_size(records_with(ask(heap, "!roots"), "detail", "interned string")), 7388);
}
END_TEST

static const struct {
    const char *file;
    const char *class_name;
} counted_collections[] = {
    {"leak_service_binder.hprof.gz", "java.util.HashMap"}, /* one has a null key */
    {"leak_service_binder.hprof.gz", "java.util.LinkedHashMap"},
    {"leak_service_binder.hprof.gz", "java.util.ArrayList"},
    {"sun_jdk6_18_x32.hprof", "java.util.LinkedHashMap"},
};

START_TEST(older_collections_have_as_many_items_as_they_say) {
    const char *heap = sample(counted_collections[_i].file);
    const char *name = counted_collections[_i].class_name;
    json_t *listed = ask(heap, "!objects %s | !print", name);
    json_t *recorded = ask(heap, "!objects %s | !select size", name);
    ck_assert_uint_gt(json_array_size(listed), 0);
    for (size_t index = 0; index < json_array_size(listed); index++) {
        ck_assert_int_eq(number_of(json_array_get(listed, index), "size"),
                         atoll(text_of(json_array_get(recorded, index), "size")));
    }
}
END_TEST

SUITE(hprof_samples) {
    ADD_FOR_EACH(tests, older_collections_have_as_many_items_as_they_say, counted_collections);
    ADD_FOR_EACH(tests, an_android_dump_is_read_whole_and_survives_export, android_files);
    tcase_add_test(tests, a_raw_android_dump_names_its_heaps_and_roots);
    ADD_FOR_EACH(tests, every_record_is_found, samples);
    tcase_add_test(tests, eclipse_mat_retains_the_same);
    tcase_add_test(tests, jmap_counts_the_same_strings);
    tcase_add_test(tests, visualvm_has_the_same_sizes_but_for_class_objects);
    tcase_add_test(tests, hprof_slurp_has_the_same_sizes_in_its_model);
    tcase_add_test(tests, collections_have_the_sizes_that_eclipse_mat_finds);
    tcase_add_test(tests, stacks_have_locals);
}
