/* !whatis, !findptr and !findtext: finding one's way about the dead process's memory. */
#include "cli/query/command.h"
#include "cli/render/page.h"
#include "ddr/analysis/memory/describe.h"
#include "ddr/analysis/memory/search.h"
#include "ddr/analysis/threads/local_paths.h"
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
        if (error != NULL && target_takes_for_path(call->target, call->arguments[index])) {
            struct java_value value = {0};
            error_free(error);
            error = target_lookup_value(call->target, call->arguments[index], call->notes, &value);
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

static struct error *emit_place(void *context, uint64_t address) {
    return emit_description(context, &place_schema, address);
}

static struct error *run_findptr(struct call *call) {
    const struct memory *memory = NULL;
    uint64_t word = 0;
    TRY(target_memory(call->target, &memory));
    TRY(call_parse_pointer(call, call->arguments[0], &word));
    const size_t width = call_has_option(call, "--narrow") ? sizeof(uint32_t) : sizeof(uint64_t);
    return search_for_word(memory, word, width, emit_place, call, call->notes);
}

static const struct column match_columns[] = {
    {"address", "where the text begins", "!hexdump", 0},
    {"encoding", "UTF-8 or UTF-16", NULL, 0},
    {"text", "it, and the printable characters around it", NULL, 0},
    {"description", "what that place is", NULL, 0},
};

static void page_match(struct page *page, const struct record *record, void *state) {
    page_description(page, record, state);
    page_print(page, "    \"");
    page_value(page, record_value(record, "text"));
    page_print(page, "\"");
    page_style(page, STYLE_FAINT);
    page_print(page, strcmp(record_text(record, "encoding"), "UTF-16") == 0 ? " in UTF-16" : "");
    page_end_line(page);
}

static const struct text_layout match_layout = {.add = page_match};
static const struct schema match_schema = SCHEMA("match", match_columns, &match_layout);

static struct error *emit_match(void *context, const struct text_match *match) {
    struct call *call = context;
    struct text description = {0};
    describe_word_fully(call->target, match->address, &description);
    const struct value values[] = {
        address_value(match->address), text_value(match->is_wide ? "UTF-16" : "UTF-8"),
        text_value(match->surroundings),
        counted_text_value(text_string(&description), description.length)};
    struct error *error = call_emit(call, &match_schema, values);
    text_free(&description);
    return error;
}

static struct error *run_findtext(struct call *call) {
    return search_for_text(call->target, call->arguments[0], call_has_option(call, "--native"),
                           emit_match, call, call->notes);
}

COMMAND(
    whatis, .name = "whatis", .aliases = "whatis", .group = GROUP_MEMORY, .arguments = "WORD...",
    .fewest_arguments = 1, .most_arguments = ANY_NUMBER, .summary = "Say what a word points at",
    .details = "An object or a place in one, a class, a method, a bytecode, generated code, a "
               "thread or its stack, a symbol, or at least a mapping. A WORD is hexadecimal, "
               "a symbol such as environ or libc.so.6:malloc+0x10, or a path whose value is meant.",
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

COMMAND(findtext, .name = "findtext", .group = GROUP_MEMORY, .arguments = "TEXT",
        .fewest_arguments = 1, .most_arguments = 1,
        .options = OPTIONS({"--native", NULL, "leave out the Java heap"}),
        .summary = "Find every place in memory that holds a text",
        .details = "It finds UTF-8 and UTF-16, and letter case counts. Freed blocks and dead "
                   "objects are searched too.",
        .example = "!findtext java.home --native | !head 3", .needs = NEEDS_NOTHING,
        .yields = YIELDS(&match_schema), .records_shown = 50, .run = run_findtext);
