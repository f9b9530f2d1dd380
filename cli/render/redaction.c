#include "cli/render/redaction.h"

#include "cli/render/harmless.h"
#include "ddr/analysis/threads/target_threads.h"

#define PLACEHOLDER "(redacted)"

/* Linux maps nothing below this, so such an address is null and a field's offset. */
#define NEAR_NULL 65536

struct error *redaction_begin(struct redaction *redaction, struct target *target) {
    *redaction = (struct redaction){.target = target};
    target->aliases = &redaction->aliases;
    /* What keeps us from the threads is reported by the commands that want them. */
    struct notes notes = {0};
    struct error *error = NULL;
    for (int pass = 0; pass < 2 && error == NULL; pass++) {
        const struct thread_list *threads = NULL;
        error = target_threads(target, pass == 1, &notes, &threads);
        for (size_t index = 0; error == NULL && index < threads->count; index++) {
            const struct java_thread *thread = threads->items[index];
            address_map_put(&redaction->threads_by_name, (uintptr_t)thread->name, thread);
        }
    }
    error = notes_absorb(&notes, error, "the threads");
    notes_free(&notes);
    return error;
}

void redaction_end(struct redaction *redaction) {
    redaction->target->aliases = NULL;
    aliases_free(&redaction->aliases);
    address_map_free(&redaction->threads_by_name);
    arena_free(&redaction->arena);
}

/* A map keeps its shape, since layouts find members by their places. */
static struct value withhold(struct arena *arena, const struct value *value) {
    if (value->kind == VALUE_MAP) {
        struct value *items = arena_allocate(arena, value->count + 1, sizeof(*items));
        const char **names = arena_allocate(arena, value->count + 1, sizeof(*names));
        for (size_t index = 0; index < value->count; index++) {
            items[index] = withhold(arena, &value->items[index]);
            names[index] = PLACEHOLDER;
        }
        return map_value(names, items, value->count);
    }
    return value->kind == VALUE_TEXT   ? text_value(PLACEHOLDER)
           : value->kind == VALUE_LIST ? list_value(NULL, 0)
                                       : unknown_value();
}

static bool is_real_address(const struct redaction *redaction, uint64_t address) {
    const struct process *process = redaction->target->process;
    return address < NEAR_NULL || process == NULL ||
           memory_segment(&process->memory, address) != NULL;
}

/* Null if the text has none of them. */
static const char *phrases_in(struct arena *arena, const char *text, const char *const *phrases) {
    const char *found = NULL;
    for (; text != NULL && *phrases != NULL; phrases++) {
        if (strstr(text, *phrases) != NULL) {
            found = found != NULL ? arena_format(arena, "%s, %s", found, *phrases) : *phrases;
        }
    }
    return found;
}

static struct value disclose_text(struct redaction *redaction, const struct allowance *allowance,
                                  const struct value *value) {
    const char *text = value->text;
    switch (allowance->disclosure) {
    case SHOW:
    case SHOW_PATH:
        return *value;
    case SHOW_THREAD: {
        const struct java_thread *thread =
            address_map_get(&redaction->threads_by_name, (uintptr_t)text);
        return text_value(thread != NULL ? alias_of_thread(&redaction->aliases, thread)
                                         : PLACEHOLDER);
    }
    case SHOW_FILE_NAME:
        return text_value(strrchr(text, '/') != NULL ? strrchr(text, '/') + 1 : text);
    case SHOW_MNEMONIC:
        return text_value(arena_format(&redaction->arena, "%.*s%s", (int)strcspn(text, " "), text,
                                       strchr(text, ' ') != NULL ? " ..." : ""));
    case SHOW_PHRASES:
        return text_value(phrases_in(&redaction->arena, text, allowance->phrases));
    case SHOW_NOTHING:
        return unknown_value();
    default:
        return text_value(PLACEHOLDER);
    }
}

static const struct allowance *find_allowance(const struct allowance *allowances,
                                              const char *name) {
    while (allowances->name != NULL && strcmp(allowances->name, name) != 0) {
        allowances++;
    }
    return allowances->name != NULL ? allowances : NULL;
}

/* `allowance` is null for a private value. */
static struct value disclose(struct redaction *redaction, const struct allowance *allowance,
                             const struct value *value) {
    if (allowance == NULL) {
        return withhold(&redaction->arena, value);
    }
    if (value->kind == VALUE_TEXT) {
        return disclose_text(redaction, allowance, value);
    }
    if (value->kind == VALUE_LIST || (value->kind == VALUE_MAP && allowance->members != NULL)) {
        struct value *items = arena_allocate(&redaction->arena, value->count + 1, sizeof(*items));
        for (size_t index = 0; index < value->count; index++) {
            items[index] = disclose(redaction,
                                    value->kind == VALUE_MAP
                                        ? find_allowance(allowance->members, value->names[index])
                                        : allowance,
                                    &value->items[index]);
        }
        struct value copy = *value;
        copy.items = items;
        return copy;
    }
    const bool harmless =
        value->kind == VALUE_BOOLEAN || value->kind == VALUE_NUMBER || value->kind == VALUE_REAL ||
        (value->kind == VALUE_ADDRESS && is_real_address(redaction, value->address));
    return harmless && allowance->disclosure == SHOW ? *value : withhold(&redaction->arena, value);
}

static struct value retell(struct arena *arena, const struct allowance *allowance,
                           const struct record *record, const struct record *redacted) {
    struct text text = {0};
    allowance->retell(redacted,
                      phrases_in(arena, record_text(record, allowance->name), allowance->phrases),
                      &text);
    const struct value value = text_value(arena_string(arena, text_string(&text)));
    text_free(&text);
    return value;
}

bool redact_record(struct redaction *redaction, const struct record *record, struct record *copy) {
    const struct schema *schema = record->schema;
    const struct allowance *allowances = allowances_of(record);
    if (allowances == NULL) {
        return false;
    }
    arena_free(&redaction->arena);
    struct value *values = arena_allocate(&redaction->arena, schema->column_count, sizeof(*values));
    *copy = (struct record){schema, values};
    for (size_t index = 0; index < schema->column_count; index++) {
        values[index] = disclose(redaction, find_allowance(allowances, schema->columns[index].name),
                                 &record->values[index]);
    }
    for (size_t index = 0; index < schema->column_count; index++) {
        const struct allowance *allowance = find_allowance(allowances, schema->columns[index].name);
        if (allowance != NULL && allowance->disclosure == SHOW_RETOLD) {
            values[index] = retell(&redaction->arena, allowance, record, copy);
        }
    }
    return true;
}

void redact_notes(const struct notes *notes, struct notes *redacted) {
    const char *const *topics = (const char *const[]){
        "gave no answer", "no suspect",  "cut off",       "damaged",         "salvaged",
        "not dumped",     "estimated",   "another build", "--sysroot",       "stops early",
        "upper bound",    "lower bound", "inferred",      "does not record", NULL};
    struct arena arena = {0};
    struct text all = {0};
    for (size_t index = 0; index < notes->messages.count; index++) {
        text_format(&all, "%s\n", notes->messages.items[index].message);
    }
    if (notes->messages.count > 0) {
        const char *found = phrases_in(&arena, text_string(&all), topics);
        (notes->partial ? notes_gap : notes_warn)(
            redacted, "%zu %s redacted%s%s.", notes->messages.count,
            notes->messages.count == 1 ? "warning is" : "warnings are",
            found != NULL ? ", with the words: " : "", found != NULL ? found : "");
    }
    text_free(&all);
    arena_free(&arena);
}
