#include "ddr/model/lookup.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <strings.h>

#include "core/base/suggestion.h"
#include "ddr/model/hierarchy.h"
#include "ddr/model/java_text.h"

static const char *after_prefix(const char *word) {
    return strncasecmp(word, "0x", 2) == 0 ? word + 2 : word;
}

/* Returns what follows the address at the start of `word`, or null if none stands there. */
static const char *take_address(const char *word, uint64_t *address) {
    const char *digits = after_prefix(word);
    const size_t length = strspn(digits, "0123456789abcdefABCDEF");
    if (length == 0 || length - strspn(digits, "0") > 2 * sizeof(*address) ||
        tolower((unsigned char)digits[length]) == 'x') {
        return NULL;
    }
    *address = strtoull(digits, NULL, 16);
    return digits + length;
}

bool parse_address(const char *word, uint64_t *address) {
    const char *rest = take_address(word, address);
    return rest != NULL && *rest == '\0';
}

static const char *take_decimal(const char *word, uint64_t *address) {
    const size_t length = strspn(word, "0123456789");
    errno = 0;
    *address = strtoull(word, NULL, 10);
    return length > 1 && word[0] != '0' && errno == 0 && strchr(".[", word[length]) != NULL
               ? word + length
               : NULL;
}

bool parse_decimal_address(const char *word, uint64_t *address) {
    const char *rest = take_decimal(word, address);
    return rest != NULL && *rest == '\0';
}

static int fold(char letter) {
    return letter == '/' ? '.' : letter;
}

bool name_matches(const char *pattern, const char *name) {
    const char *after_star = NULL;
    const char *retry = NULL;
    while (*name != '\0') {
        if (*pattern == '*') {
            after_star = ++pattern;
            retry = name;
        } else if (fold(*pattern) == fold(*name)) {
            pattern++;
            name++;
        } else if (after_star != NULL) {
            pattern = after_star;
            name = ++retry;
        } else {
            return false;
        }
    }
    return pattern[strspn(pattern, "*")] == '\0';
}

/* Turns "byte[]" into "[B" and "shop.Order[][]" into "[[Lshop.Order;". */
static void append_vm_spelling(struct text *text, const char *pattern) {
    size_t length = strlen(pattern);
    for (; length > 2 && strncmp(pattern + length - 2, "[]", 2) == 0; length -= 2) {
        text_append(text, "[");
    }
    if (text->length == 0) {
        text_append(text, pattern);
        return;
    }
    for (const char *type = "ZBCSIJFD"; *type != '\0'; type++) {
        const char *name = java_primitive_name(*type);
        if (strlen(name) == length && strncmp(name, pattern, length) == 0) {
            text_append_bytes(text, type, 1);
            return;
        }
    }
    text_format(text, "L%.*s;", (int)length, pattern);
}

/* A dormant class counts only where no loaded one does: then its archived instances are meant. */
static void append_matches(const struct class_list *classes, const char *pattern,
                           struct class_list *found) {
    const size_t before = found->count;
    struct text spelling = {0};
    append_vm_spelling(&spelling, pattern);
    for (int dormant = 0; dormant <= 1 && found->count == before; dormant++) {
        for (size_t index = 0; index < classes->count; index++) {
            const struct java_class *type = classes->items[index];
            if (type->dormant == dormant && name_matches(text_string(&spelling), type->name)) {
                VECTOR_PUSH(found, type);
            }
        }
    }
    text_free(&spelling);
}

static const char *last_part(const char *name) {
    const char *part = name;
    for (; *name != '\0'; name++) {
        part = strchr("./$", *name) != NULL && name[1] != '\0' ? name + 1 : part;
    }
    return part;
}

static const char *suggest_class(const struct class_list *classes, const char *pattern) {
    struct suggestion whole = {.typed = pattern};
    const char *same_ending = NULL;
    for (size_t index = 0; index < classes->count; index++) {
        const struct java_class *type = classes->items[index];
        if (!type->dormant) {
            suggestion_offer(&whole, type->name);
            if (same_ending == NULL && strcasecmp(last_part(type->name), last_part(pattern)) == 0) {
                same_ending = type->name;
            }
        }
    }
    return whole.best != NULL ? whole.best : same_ending;
}

static struct error *no_such_class(const struct class_list *classes, const char *pattern) {
    const char *suggestion = suggest_class(classes, pattern);
    return suggestion != NULL
               ? error_create(ERROR_NOT_FOUND, "no loaded class is called %s; did you mean %s?",
                              pattern, suggestion)
               : error_create(ERROR_NOT_FOUND,
                              "no loaded class is called %s; !classforname *WORD* searches",
                              pattern);
}

static const struct java_class *class_at(const struct class_list *classes, uint64_t address) {
    for (size_t index = 0; index < classes->count && address != 0; index++) {
        const struct java_class *type = classes->items[index];
        if (type->address == address || type->mirror == address) {
            return type;
        }
    }
    return NULL;
}

static bool is_object_or_class(struct vm *vm, const struct class_list *classes, uint64_t address) {
    struct java_object object;
    return succeeded(vm_object_at(vm, address, &object)) || class_at(classes, address) != NULL;
}

/* As take_address, but digits are a decimal number if only that is an object or a class. */
static const char *take_java_address(struct vm *vm, const struct class_list *classes,
                                     const char *word, struct notes *notes, uint64_t *address) {
    const char *rest = take_address(word, address);
    uint64_t decimal = 0;
    const char *after_decimal = take_decimal(word, &decimal);
    if (after_decimal == NULL || (rest != NULL && is_object_or_class(vm, classes, *address)) ||
        !is_object_or_class(vm, classes, decimal)) {
        return rest;
    }
    notes_warn(notes, "%" PRIu64 " is read as a decimal number, " ADDRESS_FORMAT, decimal, decimal);
    *address = decimal;
    return after_decimal;
}

struct error *lookup_classes(struct vm *vm, const char *pattern, struct notes *notes,
                             struct class_list *found) {
    const struct class_list *classes = NULL;
    TRY(vm_classes(vm, notes, &classes));
    const size_t before = found->count;
    append_matches(classes, pattern, found);
    uint64_t address = 0;
    const char *rest =
        found->count == before ? take_java_address(vm, classes, pattern, notes, &address) : NULL;
    if (rest != NULL && *rest == '\0') {
        const struct java_class *type = class_at(classes, address);
        if (type != NULL) {
            VECTOR_PUSH(found, type);
        } else if (isdigit((unsigned char)pattern[0])) {
            return error_at(ERROR_NOT_FOUND, address,
                            "there is no class at " ADDRESS_FORMAT "; !whatis says what is there",
                            address);
        }
    }
    return found->count > before ? NULL : no_such_class(classes, pattern);
}

static struct error *no_such_field(const struct java_class *type, const char *name,
                                   bool is_static) {
    const char *class_name = type->name;
    struct suggestion suggestion = {.typed = name};
    for (; type != NULL; type = type->super) {
        for (uint32_t index = 0; index < type->field_count; index++) {
            if (field_is_static(&type->fields[index]) == is_static) {
                suggestion_offer(&suggestion, type->fields[index].name);
            }
        }
    }
    const char *kind = is_static ? "static" : "field";
    return suggestion.best != NULL
               ? error_create(ERROR_NOT_FOUND, "%s has no %s %s; did you mean %s?", class_name,
                              kind, name, suggestion.best)
               : error_create(ERROR_NOT_FOUND, "%s has no %s %s; %s lists those that it has",
                              class_name, kind, name, is_static ? "!statics" : "!classshape");
}

static struct error *read_static(struct vm *vm, const struct java_class *type, const char *name,
                                 struct java_value *value) {
    if (strcmp(name, "class") == 0 && type->mirror != 0) {
        *value = (struct java_value){'L', type->mirror, type->mirror};
        return NULL;
    }
    const struct java_field *field = NULL;
    TRY(vm_static_field(vm, type, name, &field));
    if (field != NULL) {
        return vm_read_static(vm, field, value);
    }
    if (vm->operations->read_static == NULL) {
        return vm_lacks(vm, "values of statics");
    }
    struct error *absence = no_such_field(type, name, true);
    if (vm->operations->hierarchy != NULL) {
        return absence;
    }
    struct error *error = error_create(ERROR_NOT_FOUND,
                                       "%s. For an interface's constant name the interface, since "
                                       "%s does not record what classes implement",
                                       absence->message, vm->operations->source_name);
    error_free(absence);
    return error;
}

static struct error *step_to_field(struct vm *vm, const struct java_object *object,
                                   const char *name, struct java_value *value) {
    if (object->type->kind != CLASS_INSTANCE && strcmp(name, "length") == 0) {
        *value = (struct java_value){'I', object->length, object->length};
        return NULL;
    }
    if (class_instance_field(object->type, name) != NULL || vm->operations->read_field == NULL) {
        return vm_read_named(vm, object, name, value);
    }
    const struct java_class *mirrored = vm_class_of_mirror(vm, object->address);
    return mirrored != NULL ? read_static(vm, mirrored, name, value)
                            : no_such_field(object->type, name, false);
}

static struct error *step_to_element(struct vm *vm, const struct java_object *array,
                                     const char *step, struct java_value *value) {
    char *end = NULL;
    const uint64_t index = strtoull(step + 1, &end, 10);
    if (!isdigit((unsigned char)step[1]) || strcmp(end, "]") != 0 || index > INT32_MAX) {
        return error_create(ERROR_USAGE, "%s is no array index: write it like [3]", step);
    }
    return vm_read_element(vm, array, (uint32_t)index, value);
}

static struct error *take_step(struct vm *vm, const char *step, struct java_value *value) {
    struct java_object object = {0};
    if (value->type != 'L' || value->bits == 0) {
        return error_create(ERROR_NOT_FOUND, "what comes before %s is %s", step,
                            value->type == 'L' ? "null" : "a primitive");
    }
    TRY(vm_object_at(vm, value->bits, &object));
    return step[0] == '[' ? step_to_element(vm, &object, step, value)
                          : step_to_field(vm, &object, step + (step[0] == '.'), value);
}

struct error *lookup_from(struct vm *vm, struct java_value start, const char *steps,
                          struct java_value *value) {
    struct text step = {0};
    struct error *error = NULL;
    *value = start;
    for (; *steps != '\0' && error == NULL; steps += step.length) {
        text_clear(&step);
        text_append_bytes(&step, steps, 1 + strcspn(steps + 1, ".["));
        error = take_step(vm, text_string(&step), value);
    }
    text_free(&step);
    return error;
}

/* Finds the longest start of `path` that names classes, and returns what follows its dot. */
static const char *take_class(const struct class_list *classes, const char *path,
                              struct class_list *found) {
    char *prefix = copy_string(path);
    char *dot = NULL;
    while (found->count == 0 && (dot = strrchr(prefix, '.')) != NULL) {
        *dot = '\0';
        append_matches(classes, prefix, found);
    }
    const char *rest = found->count != 0 ? path + strlen(prefix) + 1 : NULL;
    free(prefix);
    return rest;
}

static struct error *follow_from_class(struct vm *vm, const struct class_list *found,
                                       const char *steps, struct java_value *value) {
    if (found->count > 1) {
        return error_create(ERROR_NOT_FOUND,
                            "%zu classes go by that name; begin with the address of one, which "
                            "!classforname lists, as in " ADDRESS_FORMAT ".%s",
                            found->count, found->items[0]->address, steps);
    }
    struct text name = {0};
    text_append_bytes(&name, steps, strcspn(steps, ".["));
    struct error *error = read_static(vm, found->items[0], text_string(&name), value);
    steps += name.length;
    text_free(&name);
    return error != NULL ? error : lookup_from(vm, *value, steps, value);
}

static struct error *no_such_path(const struct class_list *classes, const char *path) {
    struct class_list whole = {0};
    append_matches(classes, path, &whole);
    const bool is_class = whole.count != 0;
    VECTOR_FREE(&whole);
    if (is_class || strchr(path, '.') == NULL) {
        return error_create(ERROR_NOT_FOUND,
                            "%s is %s: give an address, or a path from a static such as "
                            "shop.Cache.entries",
                            path, is_class ? "a class, not an object" : "no object");
    }
    /* By custom, the class is the first part that begins with a capital. */
    char *name = copy_string(path);
    char *part = name;
    while (!isupper((unsigned char)*part) && strpbrk(part, "./") != strrchr(name, '.')) {
        char *next = strpbrk(part, "./");
        if (next == NULL) {
            break;
        }
        part = next + 1;
    }
    part[strcspn(part, ".")] = '\0';
    struct error *error = no_such_class(classes, name);
    free(name);
    return error;
}

struct error *lookup_value(struct vm *vm, const char *path, struct notes *notes,
                           struct java_value *value) {
    const struct class_list *classes = NULL;
    struct class_list found = {0};
    TRY(vm_classes(vm, notes, &classes));
    /* A package can look like an address, as "de" does, but no name begins with a digit. */
    const char *steps = isdigit((unsigned char)path[0]) ? NULL : take_class(classes, path, &found);
    if (steps == NULL) {
        uint64_t address = 0;
        const char *printed = strrchr(path, '@'); /* as we print objects: Class@0xADDRESS */
        steps =
            take_java_address(vm, classes, printed != NULL ? printed + 1 : path, notes, &address);
        if (steps == NULL || strchr(".[", *steps) == NULL ||
            (address >> 16 == 0 && !isdigit((unsigned char)path[0]))) {
            return no_such_path(classes, path);
        }
        const struct java_class *type = *steps == '.' ? class_at(classes, address) : NULL;
        if (type == NULL || type->mirror == address) {
            return lookup_from(vm, (struct java_value){'L', address, address}, steps, value);
        }
        VECTOR_PUSH(&found, type);
        steps++;
    }
    struct error *error = follow_from_class(vm, &found, steps, value);
    VECTOR_FREE(&found);
    return error;
}

struct error *lookup_object(struct vm *vm, const char *path, struct notes *notes,
                            struct java_object *object) {
    struct java_value value = {0};
    TRY(lookup_value(vm, path, notes, &value));
    return lookup_end_at_object(vm, path, value, object);
}

struct error *lookup_end_at_object(struct vm *vm, const char *path, struct java_value value,
                                   struct java_object *object) {
    if (value.type != 'L' || value.bits == 0) {
        return error_create(ERROR_NOT_FOUND, "%s is %s, not an object", path,
                            value.type == 'L' ? "null" : "a primitive");
    }
    return vm_object_at(vm, value.bits, object);
}
