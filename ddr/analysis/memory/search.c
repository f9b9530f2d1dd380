#include "ddr/analysis/memory/search.h"

#include "core/base/bytes.h"
#include "core/base/progress.h"
#include "ddr/model/native_memory.h"

enum {
    STRIDE_BYTES = 1 << 24, /* between two looks for Ctrl-C */
    SURROUNDING_CHARACTERS = 40,
};

static bool can_search(const struct segment *segment, struct notes *notes) {
    if (segment->state == SEGMENT_CUT_OFF) {
        notes_gap(notes, "what is cut off the core could not be searched");
    }
    return segment->state == SEGMENT_PRESENT;
}

struct error *search_for_word(const struct memory *memory, uint64_t word, size_t width,
                              place_visitor *visit, void *context, struct notes *notes) {
    for (size_t index = 0; index < memory->segments.count; index++) {
        const struct segment *segment = &memory->segments.items[index];
        const uint64_t size = can_search(segment, notes) ? segment->end - segment->start : 0;
        for (uint64_t offset = 0; offset + width <= size; offset += width) {
            if (load_little(segment->bytes + offset, width) == word) {
                TRY(visit(context, segment->start + offset));
            }
            TRY(offset % STRIDE_BYTES == 0 ? progress_check() : NULL);
        }
    }
    return NULL;
}

struct text_search {
    const struct memory *memory;
    struct text needles[2]; /* in UTF-8, and in UTF-16 */
    struct owned_range_list vm_ranges;
    struct text surroundings;
    match_visitor *visit;
    void *context;
};

static void append_unit(struct text *wide, uint32_t unit) {
    const uint8_t bytes[] = {(uint8_t)unit, (uint8_t)(unit >> 8)};
    text_append_bytes(wide, bytes, sizeof(bytes));
}

static void append_as_utf16(struct text *wide, const char *text) {
    for (const uint8_t *next = (const uint8_t *)text; *next != 0;) {
        const int following = (*next >= 0xc0) + (*next >= 0xe0) + (*next >= 0xf0);
        uint32_t point = *next++ & (following > 0 ? 0x3fU >> following : 0xff);
        for (int count = 0; count < following && (*next & 0xc0) == 0x80; count++) {
            point = point << 6 | (*next++ & 0x3fU);
        }
        if (point > UINT16_MAX) {
            append_unit(wide, 0xd800 + ((point - 0x10000) >> 10));
            point = 0xdc00 + (point & 0x3ff);
        }
        append_unit(wide, point);
    }
}

/* 0 unless printable ASCII of this width lies there. */
static char printable_at(const struct memory *memory, uint64_t address, size_t width) {
    uint64_t unit = 0;
    return (char)(memory_peek(memory, address, width, &unit) && unit >= ' ' && unit <= '~' ? unit
                                                                                           : 0);
}

static void append_printable(struct text_search *search, uint64_t start, uint64_t end,
                             size_t width) {
    for (; start < end && printable_at(search->memory, start, width) != 0; start += width) {
        text_format(&search->surroundings, "%c", printable_at(search->memory, start, width));
    }
}

static struct error *report_match(struct text_search *search, uint64_t address, bool is_wide) {
    const size_t width = is_wide ? 2 : 1;
    const uint64_t reach = SURROUNDING_CHARACTERS * width;
    const uint64_t end = address + search->needles[is_wide].length;
    uint64_t start = address;
    for (size_t index = 0; index < search->vm_ranges.count; index++) {
        const struct owned_range *owned = &search->vm_ranges.items[index];
        if (owned->owner == OWNER_JAVA_HEAP && range_holds(owned->range, address)) {
            return NULL;
        }
    }
    while (address - start < reach && printable_at(search->memory, start - width, width) != 0) {
        start -= width;
    }
    text_clear(&search->surroundings);
    append_printable(search, start, address, width);
    text_append(&search->surroundings, text_string(&search->needles[0]));
    append_printable(search, end, end + reach, width);
    return search->visit(search->context, &(struct text_match){address, is_wide,
                                                               text_string(&search->surroundings)});
}

/* The first match that begins in [start, end), or `end`. It may run on into the next mapping. */
static uint64_t find_needle(const struct text_search *search, bool is_wide, uint64_t start,
                            uint64_t end) {
    const struct text *needle = &search->needles[is_wide];
    const uint64_t size = memory_extent(search->memory, start, end - start + needle->length - 1);
    const uint8_t *bytes = memory_view(search->memory, start, size);
    const uint8_t *found =
        bytes != NULL ? memmem(bytes, size, needle->bytes, needle->length) : NULL;
    return found != NULL ? start + (uint64_t)(found - bytes) : end;
}

static struct error *search_stretch(struct text_search *search, uint64_t start, uint64_t end) {
    uint64_t next[2] = {find_needle(search, false, start, end),
                        find_needle(search, true, start, end)};
    while (smaller(next[0], next[1]) < end) {
        const bool is_wide = next[1] < next[0];
        TRY(report_match(search, next[is_wide], is_wide));
        next[is_wide] = find_needle(search, is_wide, next[is_wide] + 1, end);
    }
    return progress_check();
}

static struct error *search_segments(struct text_search *search, struct notes *notes) {
    for (size_t index = 0; index < search->memory->segments.count; index++) {
        const struct segment *segment = &search->memory->segments.items[index];
        const uint64_t size = can_search(segment, notes) ? segment->end - segment->start : 0;
        for (uint64_t offset = 0; offset < size; offset += STRIDE_BYTES) {
            TRY(search_stretch(search, segment->start + offset,
                               segment->start + smaller(size, offset + STRIDE_BYTES)));
        }
    }
    return NULL;
}

static struct error *find_vm_ranges(struct vm *vm, struct owned_range_list *ranges) {
    const struct class_list *classes = NULL;
    struct notes of_other_owners = {0};
    if (vm_native_memory(vm)->ranges == NULL) {
        return vm_lacks(vm, "record of where the Java heap lies");
    }
    TRY(vm_classes(vm, NULL, &classes));
    struct error *error = vm_native_memory(vm)->ranges(vm, &of_other_owners, ranges);
    notes_free(&of_other_owners);
    return error;
}

struct error *search_for_text(struct target *target, const char *text, bool without_java_heap,
                              match_visitor *visit, void *context, struct notes *notes) {
    struct text_search search = {.visit = visit, .context = context};
    TRY(target_memory(target, &search.memory));
    if (*text == '\0') {
        return error_create(ERROR_USAGE, "the text to find is empty");
    }
    text_append(&search.needles[0], text);
    append_as_utf16(&search.needles[1], text);
    struct error *error = without_java_heap && target->vm != NULL
                              ? find_vm_ranges(target->vm, &search.vm_ranges)
                              : NULL;
    error = error != NULL ? error : search_segments(&search, notes);
    text_free(&search.needles[0]);
    text_free(&search.needles[1]);
    text_free(&search.surroundings);
    VECTOR_FREE(&search.vm_ranges);
    return error;
}
