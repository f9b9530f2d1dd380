/* !memory and !maps: whose the process's memory is. */
#include "ddr/analysis/native/footprint.h"
#include "cli/query/command.h"
#include "cli/render/paragraph.h"
#include "core/dump/residency.h"
#include "core/malloc/native_heap.h"

enum {
    RESERVED_END = 32, /* the columns at which the text's sizes end */
    TOUCHED_END = 44,
    MEANING_COLUMN = 47,
    PARTS_SHOWN = 3,
    PART_NAME_WIDTH = 18,
    SMALLEST_PART_SHOWN = 1 << 20,
    FINDING_INDENT = 2,
};

static const struct column memory_columns[] = {
    {"owner", "java_heap, metaspace, malloc_used and so on; no two overlap", NULL, 0},
    {"reserved", "its address space", NULL, COLUMN_SIZE},
    {"touched", "how much of that took up memory or swap, the page cache aside", NULL, COLUMN_SIZE},
    {"exact", "false if touched is only a lower bound", NULL, 0},
    {"meaning", "what it holds", NULL, COLUMN_JSON_ONLY},
    {"parts", "its largest arenas, stacks or mappings, each with `name`, `reserved` and `touched`",
     NULL, COLUMN_JSON_ONLY},
    {"finding", "what looks wrong here, and the remedy; or null", NULL, COLUMN_JSON_ONLY},
    {"next", "the command that shows more about that", NULL, COLUMN_JSON_ONLY},
};

struct memory_page {
    size_t rows;
    int64_t reserved;
    int64_t touched;
    bool is_exact;
    VECTOR(const char *) findings; /* each followed by its command */
    struct arena arena;
};

static void page_size_ending_at(struct page *page, size_t column, const struct value *size) {
    struct text text = {0};
    if (size->kind == VALUE_NUMBER) {
        text_append_size(&text, (uint64_t)size->number);
    } else {
        text_append(&text, size->kind == VALUE_TEXT ? size->text : "-");
    }
    page_pad(page, column - smaller(text.length, column));
    page_print(page, "%s", text_string(&text));
    text_free(&text);
}

static void page_amount(struct page *page, struct value reserved, struct value touched) {
    page_size_ending_at(page, RESERVED_END, &reserved);
    page_size_ending_at(page, TOUCHED_END, &touched);
}

static void page_parts(struct page *page, const struct value *parts) {
    for (size_t index = 0; parts->kind == VALUE_LIST && index < smaller(parts->count, PARTS_SHOWN);
         index++) {
        const struct value *members = parts->items[index].items;
        if (members[2].number >= SMALLEST_PART_SHOWN) {
            page_style(page, STYLE_FAINT);
            page_print(page, "  %.*s", PART_NAME_WIDTH, members[0].text);
            page_amount(page, members[1], members[2]);
            page_end_line(page);
        }
    }
}

static void page_owner(struct page *page, const struct record *record, void *state) {
    struct memory_page *sums = state;
    const struct value *reserved = record_value(record, "reserved");
    const struct value *touched = record_value(record, "touched");
    if (sums->rows++ == 0) {
        sums->is_exact = record_value(record, "exact")->boolean;
        page_style(page, STYLE_HEADING);
        page_print(page, "owner");
        page_amount(page, text_value("reserved"),
                    text_value(sums->is_exact ? "touched" : "touched >="));
        page_end_line(page);
    }
    sums->reserved += reserved->kind == VALUE_NUMBER ? reserved->number : 0;
    sums->touched += touched->kind == VALUE_NUMBER ? touched->number : 0;
    page_print(page, "%s", record_text(record, "owner"));
    page_amount(page, *reserved, *touched);
    page_pad(page, MEANING_COLUMN);
    page_style(page, STYLE_FAINT);
    page_print(page, "%s", record_text(record, "meaning"));
    page_end_line(page);
    page_parts(page, record_value(record, "parts"));
    if (record_text(record, "finding") != NULL) {
        VECTOR_PUSH(&sums->findings, arena_string(&sums->arena, record_text(record, "finding")));
        VECTOR_PUSH(&sums->findings, arena_string(&sums->arena, record_text(record, "next")));
    }
}

static void page_total(struct page *page, void *state) {
    struct memory_page *sums = state;
    if (sums->rows > 1) {
        page_style(page, STYLE_HEADING);
        page_print(page, "total");
        page_amount(page, number_value(sums->reserved), number_value(sums->touched));
        page_end_line(page);
    }
    for (size_t index = 0; index < sums->findings.count; index += 2) {
        page_end_line(page);
        page_print(page, "* ");
        page_paragraph(page, FINDING_INDENT, sums->findings.items[index]);
        page_pad(page, FINDING_INDENT);
        page_style(page, STYLE_COMMAND);
        page_print(page, "%s", sums->findings.items[index + 1]);
        page_end_line(page);
    }
    VECTOR_FREE(&sums->findings);
    arena_free(&sums->arena);
}

static const struct text_layout memory_layout = {sizeof(struct memory_page), page_owner,
                                                 page_total};
static const struct schema memory_schema = SCHEMA("memory", memory_columns, &memory_layout);

static struct value parts_value(struct arena *arena, const struct footprint_row *row) {
    static const char *const names[] = {"name", "reserved", "touched"};
    struct value *parts = arena_allocate(arena, row->parts.count + 1, sizeof(*parts));
    for (size_t index = 0; index < row->parts.count; index++) {
        const struct footprint_part *part = &row->parts.items[index];
        const struct value members[] = {text_value(part->name), count_value(part->amount.reserved),
                                        count_value(part->amount.touched)};
        parts[index] =
            map_value(names, arena_copy(arena, members, sizeof(members)), COUNT_OF(names));
    }
    return list_value(parts, row->parts.count);
}

static struct error *emit_owner(struct call *call, const struct footprint *footprint,
                                const struct footprint_row *row) {
    const struct value values[] = {
        text_value(row->owner),
        row->is_known ? count_value(row->amount.reserved) : unknown_value(),
        row->is_known ? count_value(row->amount.touched) : unknown_value(),
        boolean_value(footprint->is_exact),
        text_value(row->meaning),
        parts_value(call->arena, row),
        text_value(row->finding),
        text_value(row->next),
    };
    return call_emit(call, &memory_schema, values);
}

static const struct column arena_columns[] = {
    {"arena", "its name", NULL, 0},
    {"used", "the bytes of its blocks in use, headers included", NULL, COLUMN_SIZE},
    {"free", "those of its free blocks, threads' caches included", NULL, COLUMN_SIZE},
    {"free_touched", "how much of that still takes up memory", NULL, COLUMN_SIZE},
    {"free_blocks", "how many free blocks it has", NULL, 0},
    {"largest_free", "the largest of them, its top aside", NULL, COLUMN_SIZE},
    {"address", "its malloc_state", NULL, 0},
};

static const struct schema arena_schema = SCHEMA("arena", arena_columns, NULL);

static struct error *emit_arenas(struct call *call, const struct footprint *footprint) {
    const struct native_heap *heap = NULL;
    TRY(process_native_heap(call->process, NULL, &heap));
    TRY(native_heap_require_blocks(heap));
    for (size_t index = 0; index < footprint->arenas.count; index++) {
        const struct arena_footprint *arena = &footprint->arenas.items[index];
        const struct value values[] = {
            text_value(arena->name),           count_value(arena->used.reserved),
            count_value(arena->free.reserved), count_value(arena->free.touched),
            count_value(arena->free_blocks),   count_value(arena->largest_free_bytes),
            address_value(arena->address),
        };
        TRY(call_emit(call, &arena_schema, values));
    }
    return NULL;
}

static struct error *run_memory(struct call *call) {
    const struct footprint *footprint = NULL;
    TRY(target_footprint(call->target, call->notes, &footprint));
    if (call_has_option(call, "--arenas")) {
        return emit_arenas(call, footprint);
    }
    for (size_t index = 0; index < FOOTPRINT_ROWS; index++) {
        if (footprint->rows[index].owner != NULL) {
            TRY(emit_owner(call, footprint, &footprint->rows[index]));
        }
    }
    return NULL;
}

static const struct column mapping_columns[] = {
    {"start", "its first address", NULL, 0},
    {"end", "the address after its last", NULL, 0},
    {"bytes", "its size", NULL, COLUMN_SIZE},
    {"touched", "how much of it !memory counts as touched", NULL, COLUMN_SIZE},
    {"permissions", "r, w and x", NULL, 0},
    {"state", "present, not dumped, cut off or file missing", NULL, 0},
    {"owner", "as in !memory, but malloc for all that is malloc's", NULL, 0},
    {"part", "which thread's stack, which arena or which library it is", NULL, 0},
    {"path", "the file that is mapped there", NULL, 0},
};

static const struct schema mapping_schema = SCHEMA("mapping", mapping_columns, NULL);

/* Without a process, only the piece's range and segment count. */
static struct error *emit_mapping(struct call *call, const struct owned_piece *piece) {
    static const char *const states[] = {
        [SEGMENT_PRESENT] = "present",
        [SEGMENT_NOT_DUMPED] = "not dumped",
        [SEGMENT_CUT_OFF] = "cut off",
        [SEGMENT_FILE_MISSING] = "file missing",
    };
    static const char *const permissions[] = {"---", "--x", "-w-", "-wx",
                                              "r--", "r-x", "rw-", "rwx"};
    const struct segment *segment = piece->segment;
    struct value touched = unknown_value();
    if (call->process != NULL && segment->state != SEGMENT_CUT_OFF) {
        touched = count_value(
            piece->is_borrowed ? 0
                               : residency_touched(process_residency(call->process), piece->range));
    }
    const struct value values[] = {
        address_value(piece->range.start),
        address_value(piece->range.end),
        count_value(piece->range.end - piece->range.start),
        touched,
        text_value(permissions[segment->permissions % COUNT_OF(permissions)]),
        text_value(states[segment->state]),
        text_value(call->process != NULL ? memory_owner_name(piece->owner) : NULL),
        text_value(piece->part),
        text_value(segment->path),
    };
    return call_emit(call, &mapping_schema, values);
}

/* The mappings themselves are all there, whatever kept us from an owner. */
static struct error *find_owners(struct call *call, const struct owner_map **map) {
    struct notes notes = {0};
    struct error *error = target_owner_map(call->target, &notes, map);
    if (notes.partial) {
        notes_warn(call->notes, "some owners may be missing, and !memory says why");
    }
    notes_free(&notes);
    warn_if_touched_is_lower_bound(call->process, call->notes);
    return error;
}

static struct error *run_maps(struct call *call) {
    const struct memory *memory = NULL;
    const struct owner_map *map = NULL;
    uint64_t wanted = 0;
    TRY(target_memory(call->target, &memory));
    TRY(call->argument_count > 0 ? call_parse_pointer(call, call->arguments[0], &wanted) : NULL);
    if (call->argument_count > 0 && memory_segment(memory, wanted) == NULL) {
        return memory_explain(memory, wanted, 1);
    }
    TRY(call->process != NULL ? find_owners(call, &map) : NULL);
    for (size_t index = 0; index < (map != NULL ? map->pieces.count : memory->segments.count);
         index++) {
        const struct segment *segment = map != NULL ? NULL : &memory->segments.items[index];
        const struct owned_piece piece =
            map != NULL
                ? map->pieces.items[index]
                : (struct owned_piece){.range = {segment->start, segment->end}, .segment = segment};
        if (call->argument_count == 0 || range_holds(piece.range, wanted)) {
            TRY(emit_mapping(call, &piece));
        }
    }
    return NULL;
}

COMMAND(memory, .name = "memory", .group = GROUP_MEMORY, .arguments = "",
        .options = OPTIONS({"--arenas", NULL, "list malloc's arenas, and what is free in each"}),
        .summary = "Show whose the process's memory is, reserved and touched",
        .details =
            "The rows add up to the whole process, and what is touched to about its RssAnon. "
            "It needs no NMT and no symbols. In a core that was copied or packed, touched "
            "is a lower bound, and the answer says so.",
        .example = "!memory", .needs = NEEDS_PROCESS,
        .yields = YIELDS(&memory_schema, &arena_schema), .run = run_memory);

COMMAND(maps, .name = "maps", .aliases = "info mmap", .group = GROUP_MEMORY,
        .arguments = "[ADDRESS]", .most_arguments = 1,
        .summary = "List the process's mappings, their owners, and whether the dump holds them",
        .details = "The kernel merges neighbouring mappings: one that has several owners is listed "
                   "in as many pieces.",
        .example = "!maps | !where owner == thread_stacks | !head 5", .needs = NEEDS_NOTHING,
        .yields = YIELDS(&mapping_schema), .records_shown = 500, .run = run_maps);
