#include "ddr/hotspot/metadata/method_lookup.h"

#include <string.h>

#include "core/base/progress.h"
#include "ddr/model/lookup.h"

struct method_search {
    struct hotspot *hotspot;
    struct notes *notes;
    const char *class_pattern;
    const char *name_pattern;
    const char *signature_pattern;
    VECTOR(const struct hotspot_method *) found;
    struct arena arena;
};

static const char *with_dots(struct arena *arena, const char *text) {
    char *copy = arena_string(arena, text);
    for (char *slash = strchr(copy, '/'); slash != NULL; slash = strchr(slash, '/')) {
        *slash = '.';
    }
    return copy;
}

static void split_pattern(struct method_search *search, const char *pattern) {
    const size_t length = strcspn(pattern, "(");
    char *name = arena_copy(&search->arena, pattern, length);
    char *dot = strrchr(name, '.');
    search->class_pattern = dot != NULL ? name : "*";
    search->name_pattern = dot != NULL ? dot + 1 : name;
    /* The result may be left out. */
    search->signature_pattern = arena_format(&search->arena, "%s*", pattern + length);
    if (dot != NULL) {
        *dot = '\0';
    }
}

static int compare_methods(const void *left_item, const void *right_item) {
    const struct hotspot_method *left = *(const struct hotspot_method *const *)left_item;
    const struct hotspot_method *right = *(const struct hotspot_method *const *)right_item;
    int order = strcmp(left->holder->name, right->holder->name);
    order = order != 0 ? order : compare_unsigned(left->holder->index, right->holder->index);
    order = order != 0 ? order : strcmp(left->name, right->name);
    return order != 0 ? order : strcmp(left->signature, right->signature);
}

static struct error *search_class(struct method_search *search, const struct java_class *type) {
    struct address_list addresses = {0};
    struct error *error = hotspot_class_methods(search->hotspot, type, &addresses);
    for (size_t index = 0; index < addresses.count && error == NULL; index++) {
        const struct hotspot_method *method = NULL;
        error = hotspot_method(search->hotspot, addresses.items[index], &method);
        if (error == NULL && name_matches(search->name_pattern, method->name) &&
            name_matches(search->signature_pattern, with_dots(&search->arena, method->signature))) {
            VECTOR_PUSH(&search->found, method);
        }
    }
    VECTOR_FREE(&addresses);
    TRY(notes_absorb(search->notes, error, "methods of %s are missing", type->name));
    return progress_check();
}

static struct error *search_methods(struct method_search *search, const char *pattern) {
    split_pattern(search, pattern);
    struct class_list classes = {0};
    struct error *error =
        lookup_classes(&search->hotspot->vm, search->class_pattern, search->notes, &classes);
    for (size_t index = 0; index < classes.count && error == NULL; index++) {
        error = search_class(search, classes.items[index]);
    }
    VECTOR_FREE(&classes);
    VECTOR_SORT(&search->found, compare_methods);
    if (error == NULL && search->found.count == 0) {
        return error_create(ERROR_NOT_FOUND,
                            "there is no method %s: !methodforname %s.* lists them", pattern,
                            search->class_pattern);
    }
    return error;
}

struct error *hotspot_each_method_named(struct hotspot *hotspot, const char *pattern,
                                        method_visitor *visit, void *context, struct notes *notes) {
    /* A name such as "add" is also a number. */
    uint64_t address = 0;
    if (parse_address(pattern, &address) && (strpbrk(pattern, "0123456789") == pattern ||
                                             hotspot_method_at(hotspot, address) != NULL)) {
        const struct hotspot_method *method = NULL;
        TRY(hotspot_method(hotspot, address, &method));
        return visit(context, method);
    }
    struct method_search search = {.hotspot = hotspot, .notes = notes};
    struct error *error = search_methods(&search, pattern);
    for (size_t index = 0; index < search.found.count && error == NULL; index++) {
        error = visit(context, search.found.items[index]);
    }
    VECTOR_FREE(&search.found);
    arena_free(&search.arena);
    return error;
}
