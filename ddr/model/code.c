#include "ddr/model/code.h"

#include <string.h>

#include "core/base/progress.h"
#include "ddr/model/lookup.h"

struct method_search {
    struct vm *vm;
    struct notes *notes;
    const char *class_pattern;
    const char *name_pattern;
    const char *signature_pattern;
    VECTOR(struct java_method) found;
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
    const struct java_method *left = left_item;
    const struct java_method *right = right_item;
    int order = strcmp(left->holder->name, right->holder->name);
    order = order != 0 ? order : compare_unsigned(left->holder->index, right->holder->index);
    order = order != 0 ? order : strcmp(left->name, right->name);
    return order != 0 ? order : strcmp(left->signature, right->signature);
}

static struct error *search_class(struct method_search *search, const struct java_class *type) {
    struct address_list addresses = {0};
    const struct code_operations *code = search->vm->operations->code;
    struct error *error = code->class_methods(search->vm, type, &addresses);
    for (size_t index = 0; index < addresses.count && error == NULL; index++) {
        struct java_method method;
        error = code->method_at(search->vm, addresses.items[index], &method);
        if (error == NULL && name_matches(search->name_pattern, method.name) &&
            name_matches(search->signature_pattern, with_dots(&search->arena, method.signature))) {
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
        lookup_classes(search->vm, search->class_pattern, search->notes, &classes);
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

struct error *vm_each_method_named(struct vm *vm, const char *pattern, method_visitor *visit,
                                   void *context, struct notes *notes) {
    const struct code_operations *code = vm->operations->code;
    if (code == NULL) {
        return vm_lacks(vm, "methods");
    }
    /* A name such as "add" is also a number. */
    uint64_t address = 0;
    struct java_method method;
    if (parse_address(pattern, &address) && (strpbrk(pattern, "0123456789") == pattern ||
                                             succeeded(code->method_at(vm, address, &method)))) {
        TRY(code->method_at(vm, address, &method));
        return visit(context, &method);
    }
    struct method_search search = {.vm = vm, .notes = notes};
    struct error *error = search_methods(&search, pattern);
    for (size_t index = 0; index < search.found.count && error == NULL; index++) {
        error = visit(context, &search.found.items[index]);
    }
    VECTOR_FREE(&search.found);
    arena_free(&search.arena);
    return error;
}

bool vm_locate_code(struct vm *vm, uint64_t address, struct generated_code *code) {
    return vm != NULL && vm->operations->code != NULL && vm->operations->code->locate != NULL &&
           vm->operations->code->locate(vm, address, code);
}
