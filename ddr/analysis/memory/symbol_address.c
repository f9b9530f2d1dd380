#include "ddr/analysis/memory/symbol_address.h"

#include <ctype.h>

#include "core/native/symbol_lookup.h"
#include "ddr/model/lookup.h"

bool may_be_symbol(const char *word) {
    uint64_t number = 0;
    return (isalpha((unsigned char)word[0]) || word[0] == '_') && !parse_address(word, &number) &&
           (strchr(word, ':') != NULL || strpbrk(word, ".[") == NULL);
}

/* `library` is null for any. */
static struct error *find_symbol(struct process *process, const char *library, const char *name,
                                 struct notes *notes, struct address_list *found) {
    const struct module *home = NULL;
    for (size_t index = 0; index < module_count(process); index++) {
        const struct module *module = module_numbered(process, index);
        const size_t before = found->count;
        if (library == NULL || strcmp(module->name, library) == 0) {
            module_find_symbols(module, name, found);
        }
        if (found->count > before && home != NULL && strcmp(home->name, module->name) != 0) {
            return error_create(ERROR_USAGE, "both %s and %s have a %s: write %s:%s", home->name,
                                module->name, name, home->name, name);
        }
        home = found->count > before ? module : home;
    }
    if (home == NULL) {
        return error_create(ERROR_USAGE,
                            "%s is not an address in hexadecimal, nor a known symbol of %s", name,
                            library != NULL ? library : "any library");
    }
    address_list_sort_distinct(found);
    module_warn_if_unproven(home, notes);
    if (found->count > 1) {
        notes_warn(notes, "%s has %zu symbols called %s, and the first is taken", home->name,
                   found->count, name);
    }
    return NULL;
}

struct error *symbol_address(struct process *process, const char *word, struct notes *notes,
                             uint64_t *address) {
    char *copy = copy_string(word);
    char *colon = strchr(copy, ':');
    char *plus = strrchr(copy, '+');
    const bool has_library = colon != NULL && colon[1] != ':';
    uint64_t offset = 0;
    struct address_list found = {0};
    if (has_library) {
        *colon = '\0';
    }
    if (plus != NULL && parse_address(plus + 1, &offset)) {
        *plus = '\0';
    }
    struct error *error = find_symbol(process, has_library ? copy : NULL,
                                      has_library ? colon + 1 : copy, notes, &found);
    *address = found.count > 0 ? found.items[0] + offset : 0;
    VECTOR_FREE(&found);
    free(copy);
    return error;
}
