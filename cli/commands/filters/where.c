#include <fnmatch.h>
#include <math.h>
#include <strings.h>

#include "cli/options.h"
#include "cli/query/field.h"
#include "ddr/model/hierarchy.h"
#include "ddr/model/lookup.h"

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
    bool has_unit; /* the number is a size, such as 10M */
    bool is_address;
    long double number;
    float as_float; /* 0.1 is one number beside a float, and another beside a double */
    double as_double;
    uint64_t address;
};

struct condition {
    struct call *call;
    struct field field;
    uint32_t holds;
    struct operand operand;
    bool saw_record;
    bool warned;
    bool settled_address;
    const struct java_class *abstract_class; /* that the operand names, until a record has it */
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
    operand.as_float = strtof(digits, NULL);
    operand.as_double = strtod(digits, NULL);
    operand.is_address = parse_address(word, &operand.address);
    uint64_t size = 0;
    if (!operand.is_number && parse_size(word, &size)) {
        operand.is_number = operand.has_unit = true;
        operand.number = (long double)size;
        operand.as_float = (float)size;
        operand.as_double = (double)size;
    }
    return operand;
}

static uint32_t relate_numbers(long double left, long double right) {
    return left < right ? HOLDS_IF_LESS : left > right ? HOLDS_IF_GREATER : HOLDS_IF_EQUAL;
}

static bool asks_order(const struct condition *condition) {
    return condition->holds != 0 && condition->holds != HOLDS_IF_EQUAL &&
           condition->holds != HOLDS_IF_DIFFERENT;
}

/* Objects of many classes may come down one pipe, so this is no error. */
static uint32_t note_mismatch(struct condition *condition) {
    const struct operand *operand = &condition->operand;
    if (!condition->warned && !operand->is_null) {
        notes_warn(condition->call->notes,
                   operand->is_number ? "records whose %s is no number cannot be compared with %s"
                                      : "records whose %s is a number cannot be compared with %s",
                   condition->field.name, operand->word);
        condition->warned = true;
    }
    return HOLDS_IF_UNLIKE;
}

/* Only null itself equals null: the text "null" is found with ~. */
static bool names_null(const struct operand *operand) {
    return strcmp(operand->word, "null") == 0;
}

static uint32_t relate_text(struct condition *condition, const struct value *value) {
    const struct operand *operand = &condition->operand;
    text_clear(&condition->spelling);
    value_append(&condition->spelling, value);
    const int order = strcmp(text_string(&condition->spelling), operand->word);
    long double number = 0;
    if (order == 0 && condition->spelling.length == strlen(operand->word)) {
        return names_null(operand) && !asks_order(condition) ? HOLDS_IF_UNLIKE : HOLDS_IF_EQUAL;
    }
    if (value_is_reference(value) && !asks_order(condition)) {
        return operand->is_address && operand->address == value->java.bits ? HOLDS_IF_EQUAL
                                                                           : HOLDS_IF_UNLIKE;
    }
    if (operand->is_number && value_as_number(value, &number)) {
        return relate_numbers(number, operand->number);
    }
    if (operand->is_number && asks_order(condition)) {
        return note_mismatch(condition);
    }
    return order < 0 ? HOLDS_IF_LESS : HOLDS_IF_GREATER;
}

static uint32_t relate_java_number(struct condition *condition, const struct typed_value *value) {
    const struct operand *operand = &condition->operand;
    const long double number = typed_value_number(value);
    if (operand->is_number && !isnan(number)) {
        return relate_numbers(number, value->type == 'F'   ? operand->as_float
                                      : value->type == 'D' ? operand->as_double
                                                           : operand->number);
    }
    if (isnan(number) && strcmp(operand->word, "NaN") == 0) {
        return HOLDS_IF_EQUAL;
    }
    /* A column such as the `value` of !statics holds all types, so a word is no mistake there. */
    const bool is_mistake = !operand->is_number && condition->field.column == NULL;
    return is_mistake || asks_order(condition) ? note_mismatch(condition) : HOLDS_IF_UNLIKE;
}

/* 0 if the operand cannot be read as this kind of value. */
static uint32_t relate(struct condition *condition, const struct value *value) {
    const struct operand *operand = &condition->operand;
    long double number = 0;
    if (value_is_java(value, TYPED_NULL)) {
        return names_null(operand) ? HOLDS_IF_EQUAL : HOLDS_IF_UNLIKE;
    }
    if (value_is_java(value, TYPED_NUMBER)) {
        return relate_java_number(condition, &value->java);
    }
    if (value->kind == VALUE_TEXT || value->kind == VALUE_JAVA) {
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
    const struct column *column = condition->field.column;
    const bool is_size = column != NULL && (column->flags & COLUMN_SIZE) != 0;
    return operand->is_number && (is_size || !operand->has_unit)
               ? relate_numbers(number, operand->number)
               : 0;
}

static struct error *test_one(struct condition *condition, const struct value *value, bool *met) {
    const char *word = condition->operand.word;
    if (condition->holds == 0) {
        text_clear(&condition->spelling);
        value_append(&condition->spelling, value);
        *met = value->kind != VALUE_UNKNOWN && !value_is_java(value, TYPED_NULL) &&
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

/* A box or an enum constant is ordered by its content, and equals both that and its address. */
static struct error *test_field(struct condition *condition, const struct value *value, bool *met) {
    struct value both[] = {*value, unknown_value()};
    TRY(field_unwrap(&condition->field, condition->call, value, &both[1]));
    if (both[1].kind == VALUE_UNKNOWN) {
        return test(condition, value, met);
    }
    const struct value list = list_value(both, COUNT_OF(both));
    return test(condition, asks_order(condition) ? &both[1] : &list, met);
}

/* Records spell a class one way, and it may be typed in several: byte[], shop/Order. */
static void respell_class(struct condition *condition) {
    struct call *call = condition->call;
    struct operand *operand = &condition->operand;
    const struct column *column = condition->field.column;
    if (column == NULL || strcmp(column->name, "class") != 0 || call->vm == NULL ||
        condition->holds == 0 || asks_order(condition) || operand->is_null) {
        return;
    }
    if (strchr(operand->word, '*') != NULL) {
        notes_warn(call->notes, "* is a wildcard only after ~");
        return;
    }
    struct class_list found = {0};
    struct error *error = lookup_classes(call->vm, operand->word, call->notes, &found);
    if (error != NULL) {
        notes_warn(call->notes, "%s", error->message);
    } else {
        operand->word = found.items[0]->name;
        if (vm_class_why_no_instances(call->vm, found.items[0]) != NULL) {
            condition->abstract_class = found.items[0];
        }
    }
    error_free(error);
    VECTOR_FREE(&found);
}

/* Digits beside an address may be decimal. Beside a box or a String they are its content. */
static struct error *settle_address(struct condition *condition, const struct value *value) {
    struct operand *operand = &condition->operand;
    uint64_t decimal = 0;
    if (condition->settled_address || condition->holds == 0 ||
        !parse_decimal_address(operand->word, &decimal)) {
        condition->settled_address = true;
        return NULL;
    }
    if (value->kind != VALUE_ADDRESS &&
        (!value_is_java(value, TYPED_OBJECT) || asks_order(condition) ||
         typed_value_is_wrapper(&value->java))) {
        return NULL;
    }
    condition->settled_address = operand->is_address = true;
    return call_parse_pointer(condition->call, operand->word, &operand->address);
}

static struct error *filter_record(void *context, const struct record *record) {
    struct condition *condition = context;
    struct value value;
    bool met = false;
    TRY(field_read(&condition->field, condition->call, record, &value, &met));
    if (met) {
        if (!condition->saw_record) {
            condition->saw_record = true;
            respell_class(condition);
        }
        TRY(settle_address(condition, &value));
        TRY(test_field(condition, &value, &met));
        if (met == (condition->holds == HOLDS_IF_EQUAL)) {
            condition->abstract_class = NULL;
        }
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
    if (error == NULL && condition.abstract_class != NULL) {
        const char *name = condition.abstract_class->name;
        notes_warn(call->notes,
                   "%s is %s, so it is no object's class: !objects %s lists its instances", name,
                   vm_class_why_no_instances(call->vm, condition.abstract_class), name);
    }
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
                   "like 10M. == null holds for null alone, and ~ null for the text \"null\". A "
                   "box such as Long or AtomicLong compares as its number, and an enum constant as "
                   "its name. A list passes if any item does. A record without the field never "
                   "passes.",
        .example = "!objects shop.Order | !where total > 100 | !retained", .input = INPUT_RECORDS,
        .run = run_where);
