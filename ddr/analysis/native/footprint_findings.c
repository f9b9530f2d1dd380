/* Each threshold lies above what a healthy VM shows. Even a small one has tens of megabytes free in
 * malloc once its compilers have run, and as much in use. */
#include "ddr/analysis/native/footprint_findings.h"

#include "core/base/progress.h"
#include "ddr/analysis/native/metaspace.h"

#define MIB (UINT64_C(1) << 20)
#define NOTABLE_BYTES (32 * MIB)
#define NOTABLE_MALLOC_BYTES (128 * MIB)

enum {
    NOTABLE_SHARE = 5, /* a fifth of all that is touched */
    FULL_PERCENT = 95,
};

static const char *size_in_words(struct arena *arena, uint64_t bytes) {
    struct text text = {0};
    text_append_size(&text, bytes);
    const char *words = arena_string(arena, text_string(&text));
    text_free(&text);
    return words;
}

static const char *count_in_words(struct arena *arena, uint64_t count) {
    struct text text = {0};
    text_append_count(&text, (int64_t)count);
    const char *words = arena_string(arena, text_string(&text));
    text_free(&text);
    return words;
}

static bool is_notable(const struct footprint *footprint, uint64_t bytes) {
    return bytes >= NOTABLE_BYTES && bytes >= footprint->total.touched / NOTABLE_SHARE;
}

static void judge_free_space(struct footprint *footprint) {
    struct footprint_row *row = &footprint->rows[FOOTPRINT_MALLOC_FREE];
    struct arena *words = &footprint->arena;
    if (footprint->arenas.count == 0 || !is_notable(footprint, row->amount.touched)) {
        return;
    }
    const struct arena_footprint *worst = footprint->arenas.items;
    for (size_t index = 1; index < footprint->arenas.count; index++) {
        const struct arena_footprint *arena = &footprint->arenas.items[index];
        worst = arena->free.touched > worst->free.touched ? arena : worst;
    }
    row->next = "!memory --arenas";
    row->finding = arena_format(
        words,
        "malloc is fragmented: it keeps %s that was freed, most of all in %s%s (%s in %s blocks). "
        "malloc_trim gives back the whole pages: run jcmd PID System.trim_native_heap, or set "
        "-XX:TrimNativeHeapInterval, where the JDK has them.%s",
        size_in_words(words, row->amount.touched), worst == footprint->arenas.items ? "the " : "",
        worst->name, size_in_words(words, worst->free.touched),
        count_in_words(words, worst->free_blocks),
        footprint->arenas.count > 2
            ? " MALLOC_ARENA_MAX=2 in the environment makes threads reuse each other's free blocks."
            : " MALLOC_ARENA_MAX would not help, with so few arenas.");
}

static void judge_used_space(struct footprint *footprint) {
    struct footprint_row *row = &footprint->rows[FOOTPRINT_MALLOC_USED];
    if (row->amount.touched >= NOTABLE_MALLOC_BYTES &&
        row->amount.touched > footprint->rows[FOOTPRINT_JAVA_HEAP].amount.touched) {
        row->next = "!leaks --native";
        row->finding = arena_format(&footprint->arena,
                                    "Blocks from malloc take %s, which is more than the Java heap.",
                                    size_in_words(&footprint->arena, row->amount.touched));
    }
}

static void judge_unexplained(struct footprint *footprint) {
    struct footprint_row *row = &footprint->rows[FOOTPRINT_UNEXPLAINED];
    if (is_notable(footprint, row->amount.touched)) {
        row->next = "!maps | !where owner == unexplained | !where touched > 0";
        row->finding =
            arena_format(&footprint->arena,
                         "%s lie in mappings with no known owner: usually a native "
                         "library has called mmap itself. !findptr finds who points there.",
                         size_in_words(&footprint->arena, row->amount.touched));
    }
}

static struct error *judge_metaspace(struct vm *vm, struct footprint *footprint) {
    struct footprint_row *row = &footprint->rows[FOOTPRINT_METASPACE];
    struct loader_kind_list kinds = {0};
    struct notes told_already = {0};
    struct error *error = metaspace_by_loader_class(vm, &told_already, &kinds);
    const struct loader_kind *leak = error == NULL ? metaspace_suspect(&kinds) : NULL;
    if (leak != NULL) {
        row->next = "!metaspace";
        row->finding = arena_format(
            &footprint->arena, "%s loaders of class %s hold %s of metaspace: they may be leaking.",
            count_in_words(&footprint->arena, leak->loaders), leak->type->name,
            size_in_words(&footprint->arena, leak->committed_bytes));
    }
    VECTOR_FREE(&kinds);
    notes_free(&told_already);
    return error;
}

/* One full heap of a segmented cache spills into the others, so only the sum tells. */
static struct error *judge_code_cache(struct vm *vm, struct footprint *footprint) {
    struct footprint_row *row = &footprint->rows[FOOTPRINT_CODE_CACHE];
    if (vm_native_memory(vm)->code_heaps == NULL ||
        row->amount.touched < row->amount.reserved / 2) {
        return NULL;
    }
    struct code_heap_list heaps = {0};
    struct notes unused = {0};
    uint64_t used = 0;
    uint64_t reserved = 0;
    struct error *error = vm_native_memory(vm)->code_heaps(vm, &unused, &heaps);
    for (size_t index = 0; index < heaps.count; index++) {
        used += heaps.items[index].used_bytes;
        reserved += heaps.items[index].reserved.end - heaps.items[index].reserved.start;
    }
    if (error == NULL && used > reserved / 100 * FULL_PERCENT) {
        row->next = "!codecache";
        row->finding = arena_format(&footprint->arena,
                                    "The code cache is nearly full, with %s of %s in use, which "
                                    "stops the compilers: raise -XX:ReservedCodeCacheSize.",
                                    size_in_words(&footprint->arena, used),
                                    size_in_words(&footprint->arena, reserved));
    }
    VECTOR_FREE(&heaps);
    notes_free(&unused);
    return error;
}

struct error *footprint_add_findings(struct target *target, struct footprint *footprint) {
    const struct class_list *classes = NULL;
    judge_free_space(footprint);
    judge_used_space(footprint);
    judge_unexplained(footprint);
    /* What keeps us from these two kept us from their ranges too, which is a gap already. */
    if (target->vm != NULL && succeeded(vm_classes(target->vm, NULL, &classes))) {
        error_free(judge_metaspace(target->vm, footprint));
        error_free(judge_code_cache(target->vm, footprint));
    }
    return progress_check();
}
