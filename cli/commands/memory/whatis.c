/* !whatis, !findptr and !maps: finding one's way about the dead process's memory. */
#include "cli/query/command.h"
#include "cli/render/page.h"
#include "core/base/bytes.h"
#include "core/base/progress.h"
#include "ddr/analysis/memory/describe.h"
#include "ddr/model/lookup.h"

static const struct column whatis_columns[] = {
    {"address", "the word", NULL, 0},
    {"description", "what it points at", NULL, 0},
};

static void page_description(struct page *page, const struct record *record, void *state) {
    (void)state;
    page_value(page, record_value(record, "address"));
    page_print(page, ": ");
    page_value(page, record_value(record, "description"));
    page_end_line(page);
}

static const struct text_layout description_layout = {0, page_description, NULL};
static const struct schema whatis_schema = SCHEMA("whatis", whatis_columns, &description_layout);

static struct error *emit_description(struct call *call, const struct schema *schema,
                                      uint64_t word) {
    struct text text = {0};
    if (!describe_word_fully(call->target, word, &text)) {
        text_append(&text, word == 0 ? "null" : "points at nothing that this dump holds");
    }
    const struct value values[] = {address_value(word),
                                   counted_text_value(text_string(&text), text.length)};
    struct error *error = call_emit(call, schema, values);
    text_free(&text);
    return error;
}

static struct error *run_whatis(struct call *call) {
    for (size_t index = 0; index < call->argument_count; index++) {
        uint64_t word = 0;
        struct error *error = call_parse_pointer(call, call->arguments[index], &word);
        if (error != NULL && call->vm != NULL && strchr(call->arguments[index], '.') != NULL) {
            struct java_value value = {0};
            error_free(error);
            error = lookup_value(call->vm, call->arguments[index], call->notes, &value);
            word = value.bits;
        }
        TRY(error);
        TRY(emit_description(call, &whatis_schema, word));
    }
    return NULL;
}

static const struct column place_columns[] = {
    {"address", "where the word lies", NULL, 0},
    {"description", "what that place is", NULL, 0},
};

static const struct schema place_schema = SCHEMA("place", place_columns, &description_layout);

static struct error *search_segment(struct call *call, const struct segment *segment, uint64_t word,
                                    size_t width) {
    const uint64_t size = segment->end - segment->start;
    for (uint64_t offset = 0; offset + width <= size; offset += width) {
        if (load_little(segment->bytes + offset, width) == word) {
            TRY(emit_description(call, &place_schema, segment->start + offset));
        }
        TRY(offset % (1 << 26) == 0 ? progress_check() : NULL);
    }
    return NULL;
}

static struct error *run_findptr(struct call *call) {
    const struct memory *memory = NULL;
    uint64_t word = 0;
    TRY(target_memory(call->target, &memory));
    TRY(call_parse_pointer(call, call->arguments[0], &word));
    const size_t width = call_has_option(call, "--narrow") ? sizeof(uint32_t) : sizeof(uint64_t);
    for (size_t index = 0; index < memory->segments.count; index++) {
        const struct segment *segment = &memory->segments.items[index];
        if (segment->state == SEGMENT_PRESENT) {
            TRY(search_segment(call, segment, word, width));
        } else if (segment->state == SEGMENT_CUT_OFF) {
            notes_gap(call->notes, "what is cut off the core could not be searched");
        }
    }
    return NULL;
}

static const struct column mapping_columns[] = {
    {"start", "its first address", NULL, 0},
    {"end", "the address after its last", NULL, 0},
    {"bytes", "its size", NULL, COLUMN_SIZE},
    {"permissions", "r, w and x", NULL, 0},
    {"state", "present, not dumped, cut off or file missing", NULL, 0},
    {"path", "the file that is mapped there", NULL, 0},
};

static const struct schema mapping_schema = SCHEMA("mapping", mapping_columns, NULL);

static struct error *run_maps(struct call *call) {
    static const char *const states[] = {
        [SEGMENT_PRESENT] = "present",
        [SEGMENT_NOT_DUMPED] = "not dumped",
        [SEGMENT_CUT_OFF] = "cut off",
        [SEGMENT_FILE_MISSING] = "file missing",
    };
    static const char *const permissions[] = {"---", "--x", "-w-", "-wx",
                                              "r--", "r-x", "rw-", "rwx"};
    const struct memory *memory = NULL;
    uint64_t wanted = 0;
    TRY(target_memory(call->target, &memory));
    TRY(call->argument_count > 0 ? call_parse_pointer(call, call->arguments[0], &wanted) : NULL);
    if (call->argument_count > 0 && memory_segment(memory, wanted) == NULL) {
        return memory_explain(memory, wanted, 1);
    }
    for (size_t index = 0; index < memory->segments.count; index++) {
        const struct segment *segment = &memory->segments.items[index];
        const struct value values[] = {
            address_value(segment->start),
            address_value(segment->end),
            count_value(segment->end - segment->start),
            text_value(permissions[segment->permissions % COUNT_OF(permissions)]),
            text_value(states[segment->state]),
            text_value(segment->path),
        };
        if (call->argument_count == 0 || segment == memory_segment(memory, wanted)) {
            TRY(call_emit(call, &mapping_schema, values));
        }
    }
    return NULL;
}

COMMAND(
    whatis, .name = "whatis", .aliases = "whatis", .group = GROUP_MEMORY, .arguments = "WORD...",
    .fewest_arguments = 1, .most_arguments = ANY_NUMBER, .summary = "Say what a word points at",
    .details = "An object or a place in one, a class, a method, a bytecode, generated code, a "
               "thread or its stack, a symbol, or at least a mapping. A WORD is hexadecimal, or "
               "a path whose value is meant.",
    .example = "!whatis shop.Cache.entries", .needs = NEEDS_NOTHING,
    .yields = YIELDS(&whatis_schema), .run = run_whatis);

COMMAND(findptr, .name = "findptr", .aliases = "findptr", .group = GROUP_MEMORY,
        .arguments = "WORD", .fewest_arguments = 1, .most_arguments = 1,
        .options = OPTIONS({"--narrow", NULL,
                            "search for 32 bits, such as a compressed reference"}),
        .summary = "Find every aligned place in memory that holds a word",
        .details = "For the objects that refer to an object, !referrers is exact.",
        .example = "!findptr 0xcafebabe", .needs = NEEDS_NOTHING, .yields = YIELDS(&place_schema),
        .records_shown = 100, .run = run_findptr);

COMMAND(maps, .name = "maps", .aliases = "info mmap", .group = GROUP_MEMORY,
        .arguments = "[ADDRESS]", .most_arguments = 1,
        .summary = "List the process's mappings, and whether the dump holds them",
        .example = "!maps | !where state == present | !head 5", .needs = NEEDS_NOTHING,
        .yields = YIELDS(&mapping_schema), .records_shown = 500, .run = run_maps);
