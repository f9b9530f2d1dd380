#include "cli/render/frames.h"

#include "core/base/text.h"
#include "ddr/analysis/threads/frame_locks.h"

enum frame_column {
    THREAD,
    INDEX,
    KIND,
    METHOD,
    FILE_NAME,
    LINE,
    APPROXIMATE,
    REMARK,
    NATIVE_METHOD,
    SIGNATURE,
    BYTECODE_INDEX,
    METHOD_ADDRESS,
    MODULE,
    OFFSET,
    PC,
    SP,
    FP,
    TID,
    STATE,
    STOP_REASON,
    LOCKS,
};

enum {
    LOCK_HOW,
    LOCK_ADDRESS,
    LOCK_CLASS,
    LOCK_LITERAL,
    LOCK_MEMBER_COUNT
};

static const struct column columns[FRAME_COLUMN_COUNT] = {
    [THREAD] = {"thread", "the thread's name", NULL, 0},
    [INDEX] = {"frame", "its number, from 0 for the innermost", NULL, 0},
    [KIND] = {"kind", "native, trap, stub, interpreted, compiled or inlined", NULL, 0},
    [METHOD] = {"method", "pkg.Class.name, a C symbol, a stub's name or a signal's", NULL, 0},
    [FILE_NAME] = {"file", "the source file", NULL, 0},
    [LINE] = {"line", "the source line", NULL, 0},
    [APPROXIMATE] = {"approximate", "whether the frame or its line is a best guess", NULL, 0},
    [REMARK] = {"remark", "such as \"deoptimised\"", NULL, 0},
    [NATIVE_METHOD] = {"native_method", "whether it is a Java method declared native", NULL, 0},
    [SIGNATURE] = {"signature", "of a Java method", NULL, 0},
    [BYTECODE_INDEX] = {"bytecode_index", "where a Java method stands", NULL, 0},
    [METHOD_ADDRESS] = {"method_address", "the VM's Method", "!method", 0},
    [MODULE] = {"module", "the library of a C frame", NULL, 0},
    [OFFSET] = {"offset", "of the pc from the symbol, or with none from the library", NULL, 0},
    [PC] = {"pc", "the program counter", "!disasm", 0},
    [SP] = {"sp", "the stack pointer", NULL, 0},
    [FP] = {"fp", "the frame pointer's register", NULL, 0},
    [TID] = {"tid", "the thread's id in the operating system", NULL, 0},
    [STATE] = {"state", "the thread's state", NULL, 0},
    [STOP_REASON] = {"stop_reason", "on the last frame of a walk that ended early: why", NULL, 0},
    [LOCKS] =
        {"locks",
         "in !stack, what it has locked or waits for: each with how, address, class and literal",
         NULL, 0},
};

static struct value optional_number(int32_t number) {
    return number != FRAME_UNKNOWN ? number_value(number) : unknown_value();
}

void frame_values(const struct java_thread *thread, const struct stack *stack, size_t index,
                  struct value values[FRAME_COLUMN_COUNT]) {
    const struct frame *frame = &stack->frames.items[index];
    const bool has_offset = frame->module != NULL || frame->offset != 0;
    values[THREAD] = text_value(thread->name);
    values[INDEX] = count_value(index);
    values[KIND] = text_value(frame_kind_name(frame->kind));
    values[METHOD] = text_value(frame->method);
    values[FILE_NAME] = text_value(frame->file);
    values[LINE] = optional_number(frame->line);
    values[APPROXIMATE] = boolean_value(frame->approximate);
    values[REMARK] = text_value(frame->remark);
    values[NATIVE_METHOD] = boolean_value(frame->is_native_method);
    values[SIGNATURE] = text_value(frame->signature);
    values[BYTECODE_INDEX] = optional_number(frame->bytecode_index);
    values[METHOD_ADDRESS] = pointer_value(frame->method_address);
    values[MODULE] = text_value(frame->module);
    values[OFFSET] = has_offset ? count_value(frame->offset) : unknown_value();
    /* A call through a null pointer has a pc of 0. */
    values[PC] = frame->kind == FRAME_NATIVE && frame->sp != 0 ? address_value(frame->pc)
                                                               : pointer_value(frame->pc);
    values[SP] = pointer_value(frame->sp);
    values[FP] = pointer_value(frame->fp);
    values[TID] = thread->tid != 0 ? count_value(thread->tid) : unknown_value();
    values[STATE] = text_value(thread->state);
    values[STOP_REASON] = text_value(index + 1 == stack->frames.count ? stack->stop_reason : NULL);
    values[LOCKS] = unknown_value();
}

void frame_values_set_locks(struct arena *arena, const struct frame_lock *locks,
                            const struct value *literals, size_t count,
                            struct value values[FRAME_COLUMN_COUNT]) {
    static const char *const names[LOCK_MEMBER_COUNT] = {"how", "address", "class", "literal"};
    struct value *maps = count > 0 ? arena_allocate(arena, count, sizeof(*maps)) : NULL;
    for (size_t index = 0; index < count; index++) {
        const struct value members[LOCK_MEMBER_COUNT] = {
            text_value(locks[index].how), address_value(locks[index].object),
            text_value(locks[index].class_name), literals[index]};
        maps[index] =
            map_value(names, arena_copy(arena, members, sizeof(members)), COUNT_OF(members));
    }
    values[LOCKS] = list_value(maps, count);
}

struct value frame_map_value(struct arena *arena, const struct java_thread *thread,
                             const struct stack *stack, size_t index) {
    struct value *values = arena_allocate(arena, FRAME_COLUMN_COUNT, sizeof(*values));
    static const char *names[FRAME_COLUMN_COUNT];
    for (size_t column = 0; column < FRAME_COLUMN_COUNT && names[column] == NULL; column++) {
        names[column] = columns[column].name;
    }
    frame_values(thread, stack, index, values);
    return map_value(names, values, FRAME_COLUMN_COUNT);
}

enum {
    KIND_COLUMN = 8,
    NAME_COLUMN = 21,
    COMMAND_COLUMN = 92,
    /* Recursion is folded if a cycle of at most this many frames comes this often in a row. */
    LONGEST_CYCLE = 64,
    FEWEST_ROUNDS = 4,
    FEWEST_FOLDED = 6,
};

/* A frame that waits to be printed, since what follows it may repeat it. */
struct line {
    int64_t number;
    const char *kind;
    const char *place;  /* "shop.Till.ring (Till.java:12)" */
    const char *remark; /* or null */
    bool is_trap;
    const char *opener;
    uint64_t address;
    const char *stop_reason;
    struct value locks;
};

struct listing {
    VECTOR(struct line) lines;
    struct arena arena;
    struct text scratch;
    struct text thread;
};

static bool is_known(const struct value *value) {
    return value->kind != VALUE_UNKNOWN;
}

static void append_place(struct text *text, const struct value *values) {
    text_append(text, is_known(&values[METHOD])   ? values[METHOD].text
                      : is_known(&values[MODULE]) ? values[MODULE].text
                                                  : "??");
    if (is_known(&values[OFFSET])) {
        text_format(text, "+0x%" PRIx64, (uint64_t)values[OFFSET].number);
    }
    if (values[NATIVE_METHOD].boolean) {
        text_append(text, " (native method)");
    } else if (is_known(&values[FILE_NAME])) {
        const char *slash = strrchr(values[FILE_NAME].text, '/');
        text_append(text, " (");
        text_append(text, slash != NULL ? slash + 1 : values[FILE_NAME].text);
        if (is_known(&values[LINE])) {
            text_format(text, ":%" PRId64, values[LINE].number);
        }
        text_append(text, ")");
    }
    if (is_known(&values[METHOD]) && is_known(&values[MODULE])) {
        text_append(text, " in ");
        text_append(text, values[MODULE].text);
    }
}

static const char *keep_text(struct listing *listing, const struct value *value) {
    return is_known(value) ? arena_string(&listing->arena, value->text) : NULL;
}

static void add_line(struct listing *listing, const struct value *values) {
    const bool opens_method =
        is_known(&values[METHOD_ADDRESS]) && strcmp(values[KIND].text, "compiled") != 0;
    const struct value *address = &values[opens_method ? METHOD_ADDRESS : PC];
    struct line line = {
        .number = values[INDEX].number,
        .kind = keep_text(listing, &values[KIND]),
        .remark = keep_text(listing, &values[REMARK]),
        .is_trap = strcmp(values[KIND].text, "trap") == 0,
        .opener = opens_method ? "!method" : "!disasm",
        .address = is_known(address) ? address->address : 0,
        .stop_reason = keep_text(listing, &values[STOP_REASON]),
        .locks = values[LOCKS].kind == VALUE_LIST && values[LOCKS].count > 0
                     ? value_copy(&listing->arena, &values[LOCKS])
                     : list_value(NULL, 0),
    };
    if (values[APPROXIMATE].boolean) {
        line.remark = line.remark != NULL
                          ? arena_format(&listing->arena, "approximate, %s", line.remark)
                          : "approximate";
    }
    text_clear(&listing->scratch);
    append_place(&listing->scratch, values);
    line.place = arena_string(&listing->arena, text_string(&listing->scratch));
    VECTOR_PUSH(&listing->lines, line);
}

static void page_locks(struct page *page, const struct value *locks) {
    for (size_t index = 0; index < locks->count; index++) {
        const struct value *lock = locks->items[index].items;
        page_pad(page, NAME_COLUMN);
        page_print(page, "- %s ", lock[LOCK_HOW].text);
        page_value(page, &lock[is_known(&lock[LOCK_LITERAL]) ? LOCK_LITERAL : LOCK_CLASS]);
        page_print(page, " ");
        page_pad(page, COMMAND_COLUMN);
        page_pointer(page, "!object", lock[LOCK_ADDRESS].address);
        page_end_line(page);
    }
}

/* Recursion that locks one object at every level is still folded. */
static bool lock_alike(const struct line *left, const struct line *right) {
    bool alike = left->locks.count == right->locks.count;
    for (size_t index = 0; alike && index < left->locks.count; index++) {
        alike = left->locks.items[index].items[LOCK_ADDRESS].address ==
                right->locks.items[index].items[LOCK_ADDRESS].address;
    }
    return alike;
}

static void page_line(struct page *page, const struct line *line) {
    page_style(page, line->is_trap ? STYLE_ALARM : STYLE_FAINT);
    page_print(page, "  #%" PRId64, line->number);
    page_pad(page, KIND_COLUMN);
    page_print(page, "%s", line->kind);
    page_pad(page, NAME_COLUMN);
    page_style(page, line->is_trap ? STYLE_ALARM : STYLE_PLAIN);
    page_print(page, "%s", line->place);
    if (line->remark != NULL) {
        page_print(page, line->is_trap ? " %s" : " [%s]", line->remark);
    }
    if (line->address != 0 && !line->is_trap) {
        page_print(page, " ");
        page_pad(page, COMMAND_COLUMN);
        page_pointer(page, line->opener, line->address);
    }
    page_end_line(page);
    page_locks(page, &line->locks);
    if (line->stop_reason != NULL) {
        page_style(page, STYLE_ALARM);
        page_print(page, "  The walk stops here: %s.", line->stop_reason);
        page_end_line(page);
    }
}

/* How many lines from `first + cycle` on repeat the `cycle` before them, in whole rounds. A method
 * that was compiled on the way down is still the same recursion, so kinds are not compared. */
static size_t count_repeats(const struct listing *listing, size_t first, size_t cycle) {
    const struct line *lines = listing->lines.items;
    size_t end = first + cycle;
    while (end < listing->lines.count && lines[end].stop_reason == NULL &&
           (lines[end].remark == NULL) == (lines[end - cycle].remark == NULL) &&
           lock_alike(&lines[end], &lines[end - cycle]) &&
           strcmp(lines[end].place, lines[end - cycle].place) == 0) {
        end++;
    }
    const size_t repeats = ((end - first) / cycle - 1) * cycle;
    return repeats >= (FEWEST_ROUNDS - 1) * cycle && repeats >= FEWEST_FOLDED ? repeats : 0;
}

static void page_fold(struct page *page, const struct line *folded, size_t cycle, size_t repeats) {
    const struct value rounds = count_value(repeats / cycle);
    page_style(page, STYLE_HEADING);
    page_pad(page, KIND_COLUMN);
    page_print(page, "... #%" PRId64 " to #%" PRId64 " repeat ", folded[0].number,
               folded[repeats - 1].number);
    if (cycle == 1) {
        page_print(page, "the frame above, ");
    } else {
        page_print(page, "the %zu frames above, ", cycle);
    }
    page_value(page, &rounds);
    page_print(page, " more times");
    page_end_line(page);
}

static void flush_lines(struct page *page, struct listing *listing) {
    const size_t count = listing->lines.count;
    for (size_t first = 0; first < count;) {
        const size_t longest = smaller(LONGEST_CYCLE, (count - first) / FEWEST_ROUNDS);
        size_t cycle = 0;
        size_t repeats = 0;
        while (repeats == 0 && cycle < longest) {
            repeats = count_repeats(listing, first, ++cycle);
        }
        for (size_t shown = 0; shown < (repeats > 0 ? cycle : 1); shown++) {
            page_line(page, &listing->lines.items[first++]);
        }
        if (repeats > 0) {
            page_fold(page, &listing->lines.items[first], cycle, repeats);
            first += repeats;
        }
    }
    listing->lines.count = 0;
    arena_free(&listing->arena);
}

static void finish_listing(struct page *page, void *state) {
    struct listing *listing = state;
    flush_lines(page, listing);
    VECTOR_FREE(&listing->lines);
    text_free(&listing->scratch);
    text_free(&listing->thread);
}

void page_frames(struct page *page, const struct value *frames) {
    struct listing listing = {0};
    for (size_t index = 0; frames->kind == VALUE_LIST && index < frames->count; index++) {
        add_line(&listing, frames->items[index].items);
    }
    finish_listing(page, &listing);
}

bool is_new_thread(const struct record *record, struct text *shown) {
    const struct value *name = record_value(record, "thread");
    const struct value *tid = record_value(record, "tid");
    const int64_t id = is_known(tid) ? tid->number : 0;
    const size_t length = is_known(name) ? name->length : 0;
    if (shown->length == sizeof(id) + length && memcmp(shown->bytes, &id, sizeof(id)) == 0 &&
        (length == 0 || memcmp(shown->bytes + sizeof(id), name->text, length) == 0)) {
        return false;
    }
    text_clear(shown);
    text_append_bytes(shown, &id, sizeof(id));
    text_append_bytes(shown, length > 0 ? name->text : "", length);
    return true;
}

void page_thread_heading(struct page *page, const struct record *record, bool follows) {
    const struct value *name = record_value(record, "thread");
    const struct value *tid = record_value(record, "tid");
    const struct value *state = record_value(record, "state");
    if (follows) {
        page_end_line(page);
    }
    page_style(page, STYLE_HEADING);
    page_print(page, "Thread");
    if (is_known(name)) {
        page_print(page, " \"%s\"", name->text);
    }
    page_style(page, STYLE_PLAIN);
    if (is_known(tid)) {
        page_print(page, "%s tid %" PRId64, is_known(name) ? "," : "", tid->number);
    }
    if (is_known(state)) {
        page_print(page, ", %s", state->text);
    }
    page_end_line(page);
}

static void add_frame(struct page *page, const struct record *record, void *state) {
    struct listing *listing = state;
    const bool follows = listing->thread.length > 0;
    /* Virtual threads have no tid, and often no name either. */
    if (is_new_thread(record, &listing->thread) ||
        (!is_known(&record->values[TID]) && record->values[INDEX].number == 0)) {
        flush_lines(page, listing);
        page_thread_heading(page, record, follows);
    }
    add_line(listing, record->values);
}

static const struct text_layout layout = {sizeof(struct listing), add_frame, finish_listing};
const struct schema frame_schema = SCHEMA("frame", columns, &layout);
