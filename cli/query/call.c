/* A running command's view of its words, and of the objects that they and its pipe name. */
#include <ctype.h>
#include <errno.h>

#include "cli/query/pipeline.h"
#include "ddr/analysis/memory/symbol_address.h"
#include "ddr/analysis/threads/local_paths.h"
#include "ddr/model/lookup.h"

const char *const *call_option(const struct call *call, const char *name, size_t occurrence) {
    const struct stage_words *words = call->stage->words;
    for (size_t index = 0; index < words->options.count; index++) {
        const struct option_use *use = &words->options.items[index];
        if (strcmp(use->option->name, name) == 0 && occurrence-- == 0) {
            return use->words;
        }
    }
    return NULL;
}

bool call_has_option(const struct call *call, const char *name) {
    return call_option(call, name, 0) != NULL;
}

struct error *call_count_option(const struct call *call, const char *name, uint64_t *count) {
    const char *const *words = call_option(call, name, 0);
    return words != NULL ? error_context(call_parse_count(words[0], count), "%s", name) : NULL;
}

struct error *call_parse_address(const char *word, uint64_t *address) {
    return parse_address(word, address)
               ? NULL
               : error_create(ERROR_USAGE, "%s is not an address: write it in hexadecimal", word);
}

static bool points_into_dump(struct call *call, uint64_t address) {
    const struct memory *memory = NULL;
    struct java_object object;
    if (call->target != NULL && succeeded(target_memory(call->target, &memory))) {
        return memory_segment(memory, address) != NULL;
    }
    return call->vm != NULL && succeeded(vm_object_at(call->vm, address, &object));
}

struct error *call_parse_pointer(struct call *call, const char *word, uint64_t *address) {
    uint64_t decimal = 0;
    if (!parse_decimal_address(word, &decimal)) {
        return call->process != NULL && may_be_symbol(word)
                   ? symbol_address(call->process, word, call->notes, address)
                   : call_parse_address(word, address);
    }
    const bool is_hexadecimal = parse_address(word, address);
    const bool hexadecimal_fits = is_hexadecimal && points_into_dump(call, *address);
    const bool decimal_fits = points_into_dump(call, decimal);
    if (!is_hexadecimal || (decimal_fits && !hexadecimal_fits)) {
        notes_warn(call->notes, "%s is read as a decimal number, " ADDRESS_FORMAT, word, decimal);
        *address = decimal;
    } else if (decimal_fits || !hexadecimal_fits) {
        notes_warn(call->notes, "%s is read as hexadecimal; as a decimal it is " ADDRESS_FORMAT,
                   word, decimal);
    }
    return NULL;
}

struct error *call_parse_count(const char *word, uint64_t *count) {
    const bool hexadecimal = word[0] == '0' && tolower((unsigned char)word[1]) == 'x';
    char *end = NULL;
    errno = 0;
    const uint64_t value = strtoull(word, &end, hexadecimal ? 16 : 10);
    if (!isdigit((unsigned char)word[0]) || *end != '\0' || errno != 0) {
        return error_create(ERROR_USAGE, "%s is not a count: write a whole number, 0 or more",
                            word);
    }
    *count = value;
    return NULL;
}

struct object_feed {
    struct call *call;
    object_visitor *visit;
    void *context;
    bool saw_records;
    bool saw_object_column;
};

static struct error *feed_object(void *context, const struct record *record) {
    struct object_feed *feed = context;
    const uint64_t address = record_object(record);
    feed->saw_records = true;
    feed->saw_object_column |= schema_object_column(record->schema) < record->schema->column_count;
    if (address == 0) {
        return NULL;
    }
    struct java_object object;
    struct error *error = vm_object_at(feed->call->vm, address, &object);
    return error != NULL ? notes_absorb(feed->call->notes, error, "a piped object was left out")
                         : feed->visit(feed->context, &object);
}

struct error *call_each_piped_object(struct call *call, object_visitor *visit, void *context) {
    struct object_feed feed = {.call = call, .visit = visit, .context = context};
    if (call_is_piped(call)) {
        TRY(target_vm(call->target, &call->vm));
    }
    TRY(call_each_record(call, feed_object, &feed));
    if (feed.saw_records && !feed.saw_object_column) {
        return error_create(ERROR_USAGE, "!%s takes objects, and the records piped to it name none",
                            call->stage->words->command->name);
    }
    return NULL;
}

struct error *call_each_object(struct call *call, object_visitor *visit, void *context) {
    TRY(target_vm(call->target, &call->vm));
    for (size_t index = 0; index < call->argument_count; index++) {
        struct java_object object;
        TRY(target_lookup_object(call->target, call->arguments[index], call->notes, &object));
        TRY(visit(context, &object));
    }
    return call_each_piped_object(call, visit, context);
}
