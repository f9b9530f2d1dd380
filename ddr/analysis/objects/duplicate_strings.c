#include "ddr/analysis/objects/duplicate_strings.h"

#include <xxhash.h>

#include "core/base/limits.h"
#include "core/base/progress.h"
#include "ddr/model/java_text.h"

struct string_table {
    struct traced_heap *heap;
    const struct java_class *string_class;
    const uint64_t *live;
    struct duplicate_string *slots;
    uint64_t capacity;
    uint64_t *counted_arrays;
    struct text text;
};

static bool is_live_string(const struct string_table *table, uint32_t node) {
    return node_class(table->heap, node) == table->string_class && bitmap_test(table->live, node);
}

/* Strings may share an array: the JVM deduplicates them, and so does `new String(other)`. */
static uint64_t own_array_bytes(struct string_table *table, uint32_t node) {
    const uint32_t *edges = node_edges(table->heap, node);
    for (uint32_t edge = 0; edge < graph_degree(table->heap->rows, node); edge++) {
        if (node_class(table->heap, edges[edge])->kind == CLASS_PRIMITIVE_ARRAY &&
            bitmap_claim(table->counted_arrays, edges[edge])) {
            return node_bytes(table->heap, edges[edge]);
        }
    }
    return 0;
}

static struct error *add_string(struct string_table *table, uint32_t node) {
    struct traced_heap *heap = table->heap;
    struct java_object string;
    uint32_t length = 0;
    text_clear(&table->text);
    TRY(vm_object_at(heap->vm, node_address(heap, node), &string));
    TRY(java_append_string(heap->vm, &string, LIMIT_STRING_UNITS, &table->text, &length));
    if (length > LIMIT_STRING_UNITS) {
        notes_warn(heap->notes, "very long strings are compared by their lengths and beginnings");
    }
    const XXH128_hash_t hash =
        XXH3_128bits_withSeed(text_string(&table->text), table->text.length, length);
    const struct duplicate_string wanted = {hash.low64, (uint32_t)hash.high64, node, 1, 0};
    struct duplicate_string *slot = &table->slots[wanted.digest % table->capacity];
    while (slot->count != 0 && (slot->digest != wanted.digest || slot->check != wanted.check)) {
        slot = slot + 1 < table->slots + table->capacity ? slot + 1 : table->slots;
    }
    const uint64_t bytes = string.bytes + own_array_bytes(table, node);
    if (slot->count == 0) {
        *slot = wanted;
    } else {
        slot->count++;
        slot->wasted += bytes;
    }
    return NULL;
}

static struct error *add_strings(struct string_table *table) {
    struct traced_heap *heap = table->heap;
    uint64_t unreadable = 0;
    for (uint32_t node = 1; node < heap->rows->node_count; node++) {
        if (node % (1 << 16) == 0) {
            progress_advance(1 << 16);
            TRY(progress_check());
        }
        unreadable += is_live_string(table, node) && !succeeded(add_string(table, node));
    }
    if (unreadable > 0) {
        notes_gap(heap->notes, "the text of %" PRIu64 " strings cannot be read", unreadable);
    }
    return NULL;
}

static int compare_duplicates(const void *left_item, const void *right_item) {
    const struct duplicate_string *left = left_item;
    const struct duplicate_string *right = right_item;
    const int order = compare_unsigned(right->wasted, left->wasted);
    return order != 0 ? order : compare_unsigned(left->first, right->first);
}

struct error *find_duplicate_strings(struct traced_heap *heap,
                                     const struct duplicate_string **duplicates, size_t *count) {
    struct string_table table = {.heap = heap,
                                 .string_class = vm_class_named(heap->vm, "java.lang.String")};
    TRY(target_live_nodes(heap->target, heap->notes, &table.live));
    for (uint32_t node = 1; node < heap->rows->node_count; node++) {
        table.capacity += is_live_string(&table, node);
    }
    table.capacity += table.capacity / 3 + 1;
    TRY(SCRATCH_ARRAY(heap, table.slots, table.capacity, "the table of strings"));
    TRY(SCRATCH_SET(heap, table.counted_arrays));
    progress_begin("comparing strings", heap->rows->node_count);
    struct error *error = add_strings(&table);
    progress_end();
    text_free(&table.text);
    TRY(error);
    *duplicates = table.slots;
    *count = 0;
    for (uint64_t slot = 0; slot < table.capacity; slot++) {
        if (table.slots[slot].count > 1) {
            table.slots[(*count)++] = table.slots[slot];
        }
    }
    qsort(table.slots, *count, sizeof(*table.slots), compare_duplicates);
    return NULL;
}
