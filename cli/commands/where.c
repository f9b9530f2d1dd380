#include <fnmatch.h>
#include <math.h>
#include <strings.h>

#include "cli/field.h"
#include "cli/options.h"
#include "ddr/analysis/lookup.h"

enum {
    HOLDS_IF_LESS = 1,
    HOLDS_IF_EQUAL = 2,
    HOLDS_IF_GREATER = 4,
    HOLDS_IF_UNLIKE = 8, /* different, and neither less nor greater */
    HOLDS_IF_DIFFERENT = HOLDS_IF_LESS | HOLDS_IF_GREATER | HOLDS_IF_UNLIKE,
};

static const struct comparison {
    const char *sign;
    uint32_t holds; /* 0 for a glob */
} comparisons[] = {
    {"==", HOLDS_IF_EQUAL},
    {"!=", HOLDS_IF_DIFFERENT},
    {"<", HOLDS_IF_LESS},
    {"<=", HOLDS_IF_LESS | HOLDS_IF_EQUAL},
    {">", HOLDS_IF_GREATER},
    {">=", HOLDS_IF_GREATER | HOLDS_IF_EQUAL},
    {"~", 0},
};

/* The third word, read once in each way that a field may need. */
struct operand {
    const char *word;
    bool is_null;
    bool is_number;
    bool is_address;
    bool is_size;
    long double number;
    uint64_t address;
    uint64_t size;
};

struct condition {
    struct call *call;
    struct field field;
    uint32_t holds;
    struct operand operand;
    struct text spelling;
};

static struct operand read_operand(struct arena *arena, const char *word) {
    struct operand operand = {.word = word, .is_null = strcasecmp(word, "null") == 0};
    /* Numbers are printed with commas, and so they get pasted with them. */
    char *digits = arena_string(arena, word);
    size_t length = 0;
    for (const char *at = word; *at != '\0'; at++) {
        digits[length] = *at;
        length += *at != ',' || strspn(at + 1, "0123456789") != 3;
    }
    digits[length] = '\0';
    char *end = NULL;
    operand.number = strtold(digits, &end);
    operand.is_number = length > 0 && *end == '\0' && !isnan(operand.number);
    operand.is_address = parse_address(word, &operand.address);
    operand.is_size = parse_size(word, &operand.size);
    return operand;
}

static uint32_t relate_numbers(long double left, long double right) {
    return left < right ? HOLDS_IF_LESS : left > right ? HOLDS_IF_GREATER : HOLDS_IF_EQUAL;
}

static uint32_t relate_text(const struct condition *condition, const struct value *value) {
    const struct operand *operand = &condition->operand;
    const bool asks_equality =
        condition->holds == HOLDS_IF_EQUAL || condition->holds == HOLDS_IF_DIFFERENT;
    const int order = strcmp(value->text, operand->word);
    long double number = 0;
    if (order == 0 && value->length == strlen(operand->word)) {
        return HOLDS_IF_EQUAL;
    }
    if (value->object != 0 && asks_equality) {
        return operand->is_address && operand->address == value->object ? HOLDS_IF_EQUAL
                                                                        : HOLDS_IF_UNLIKE;
    }
    if (operand->is_number) {
        return value_as_number(value, &number) ? relate_numbers(number, operand->number)
                                               : HOLDS_IF_UNLIKE;
    }
    return order < 0 ? HOLDS_IF_LESS : HOLDS_IF_GREATER;
}

/* 0 if the operand cannot be read as this kind of value. */
static uint32_t relate(const struct condition *condition, const struct value *value) {
    const struct operand *operand = &condition->operand;
    const struct column *column = condition->field.column;
    long double number = 0;
    if (value->kind == VALUE_TEXT) {
        return relate_text(condition, value);
    }
    if (value->kind == VALUE_UNKNOWN || operand->is_null) {
        return value->kind == VALUE_UNKNOWN && operand->is_null ? HOLDS_IF_EQUAL : HOLDS_IF_UNLIKE;
    }
    if (value->kind == VALUE_BOOLEAN) {
        const bool is_true = strcasecmp(operand->word, "true") == 0;
        return is_true || strcasecmp(operand->word, "false") == 0
                   ? relate_numbers(value->boolean, is_true)
                   : 0;
    }
    if (!value_as_number(value, &number)) {
        return HOLDS_IF_UNLIKE;
    }
    if (value->kind == VALUE_ADDRESS) {
        return operand->is_address ? relate_numbers(number, (long double)operand->address) : 0;
    }
    if (operand->is_number) {
        return relate_numbers(number, operand->number);
    }
    const bool is_size = column != NULL && (column->flags & COLUMN_SIZE) != 0;
    return is_size && operand->is_size ? relate_numbers(number, (long double)operand->size) : 0;
}

static struct error *test_one(struct condition *condition, const struct value *value, bool *met) {
    const char *word = condition->operand.word;
    if (condition->holds == 0) {
        text_clear(&condition->spelling);
        value_append(&condition->spelling, value);
        *met = value->kind != VALUE_UNKNOWN &&
               fnmatch(word, text_string(&condition->spelling), 0) == 0;
        return NULL;
    }
    const uint32_t relation = relate(condition, value);
    *met = (relation & condition->holds) != 0;
    const char *kind = value->kind == VALUE_BOOLEAN   ? "true or false"
                       : value->kind == VALUE_ADDRESS ? "an address"
                                                      : "a number";
    return relation != 0 ? NULL
                         : error_create(ERROR_USAGE, "%s is %s, and cannot be compared with %s",
                                        condition->field.name, kind, word);
}

/* A list passes if any item does; for !=, if every item does. */
static struct error *test(struct condition *condition, const struct value *value, bool *met) {
    if (value->kind != VALUE_LIST && value->kind != VALUE_MAP) {
        return test_one(condition, value, met);
    }
    const bool undecided = condition->holds == HOLDS_IF_DIFFERENT;
    *met = undecided;
    for (size_t index = 0; index < value->count && *met == undecided; index++) {
        TRY(test(condition, &value->items[index], met));
    }
    return NULL;
}

static struct error *filter_record(void *context, const struct record *record) {
    struct condition *condition = context;
    struct value value;
    bool met = false;
    TRY(field_read(&condition->field, condition->call, record, &value, &met));
    if (met) {
        TRY(test(condition, &value, &met));
    }
    return met ? call_emit(condition->call, record->schema, record->values) : NULL;
}

static struct error *run_where(struct call *call) {
    size_t index = 0;
    while (strcmp(comparisons[index].sign, call->arguments[1]) != 0) {
        if (++index == COUNT_OF(comparisons)) {
            return error_create(ERROR_USAGE, "%s is not one of == != < <= > >= ~",
                                call->arguments[1]);
        }
    }
    struct condition condition = {
        .call = call,
        .field.name = call->arguments[0],
        .holds = comparisons[index].holds,
        .operand = read_operand(call->arena, call->arguments[2]),
    };
    struct error *error = call_each_record(call, filter_record, &condition);
    text_free(&condition.spelling);
    return field_finish(&condition.field, error);
}

COMMAND(where, .name = "where", .group = GROUP_FILTERS, .arguments = "FIELD OP VALUE",
        .fewest_arguments = 3, .most_arguments = 3, .takes_operators = true,
        .summary = "Keep the records whose field meets a condition",
        .details = "OP is ==, !=, <, <=, >, >= or ~, which matches a glob. FIELD is a field of the "
                   "record, or else a Java field of its object: total, customer.name, "
                   "receipt.length, or this for the object itself. A leading dot picks the Java "
                   "field where both exist. Numbers compare as numbers, and a size may be written "
                   "like 10M. A list passes if any item does. A record without the field never "
                   "passes.",
        .example = "!objects shop.Order | !where total > 100 | !retained", .input = INPUT_RECORDS,
        .run = run_where);
