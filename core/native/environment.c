#include "core/native/environment.h"

#include <elf.h>

#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/native/modules.h"

#define WORD UINT64_C(8)

/* The kernel's bound on one string, MAX_ARG_STRLEN, is above memory_string's. */
#define LONGEST_VARIABLE (UINT64_C(1) << 24)

/* An executable that uses `environ` has a copy of its own, which the C library then uses too. */
static bool find_environ(struct process *process, uint64_t *address) {
    const struct module *program = module_at(process, process->entry_point);
    if (program != NULL &&
        succeeded(module_exported_symbol(process, program, "__environ", address))) {
        return true;
    }
    for (size_t index = 0; index < module_count(process); index++) {
        const struct module *module = module_numbered(process, index);
        if ((string_starts_with(module->name, "libc.") ||
             string_starts_with(module->name, "libc-") ||
             string_starts_with(module->name, "ld-musl")) &&
            succeeded(module_exported_symbol(process, module, "__environ", address))) {
            return true;
        }
    }
    return false;
}

/* The first stack has argc, the arguments, the environment and the auxiliary vector, and above them
 * the strings. The vector points at the last of those, the program's name. */
static struct error *find_first_environment(const struct process *process, uint64_t *array) {
    enum {
        MOST_AUXILIARY_KEY = 63
    };
    struct reader reader = {.memory = &process->memory};
    uint64_t place = process->program_name & ~(WORD - 1);
    do {
        place -= WORD;
    } while (reader.error == NULL && (reader_word(&reader, place) != process->program_name ||
                                      reader_word(&reader, place - WORD) != AT_EXECFN));
    place -= WORD;
    while (reader_word(&reader, place) - 1 < MOST_AUXILIARY_KEY) {
        place -= 2 * WORD;
    }
    while (reader.error == NULL && reader_word(&reader, place) - 1 >= LIMIT_VARIABLES) {
        place -= WORD;
    }
    *array = place + WORD * (reader_word(&reader, place) + 2);
    return error_context(reader.error, "the environment cannot be found");
}

static struct error *visit_variable(const struct memory *memory, uint64_t address,
                                    variable_visitor *visit, void *context, struct notes *notes) {
    const uint64_t extent = memory_extent(memory, address, LONGEST_VARIABLE);
    const char *bytes = extent > 0 ? (const char *)memory_view(memory, address, extent) : NULL;
    if (bytes == NULL || strnlen(bytes, extent) == extent) {
        notes_gap(notes, "the variable at " ADDRESS_FORMAT " cannot be read", address);
        return NULL;
    }
    char *name = copy_string(bytes);
    char *value = name;
    strsep(&value, "=");
    struct error *error = visit(context, name, value);
    free(name);
    return error;
}

struct error *process_each_variable(struct process *process, variable_visitor *visit, void *context,
                                    struct notes *notes) {
    struct reader reader = {.memory = &process->memory};
    uint64_t array = 0;
    if (!find_environ(process, &array) || !memory_peek(&process->memory, array, WORD, &array)) {
        TRY(find_first_environment(process, &array));
        notes_warn(notes, "the C library's `environ` cannot be read, so this is the environment "
                          "that the process started with");
    }
    for (uint64_t index = 0; array != 0 && index < LIMIT_VARIABLES; index++) {
        const uint64_t variable = reader_word(&reader, array + WORD * index);
        if (variable == 0) {
            break;
        }
        TRY(visit_variable(&process->memory, variable, visit, context, notes));
    }
    return notes_absorb(notes, reader.error, "the environment stops early");
}
