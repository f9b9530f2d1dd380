#include "core/native/last_words.h"

#include <libiberty/demangle.h>

#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/native/modules.h"

#define WORD sizeof(uint64_t)

/* The unwinder's header begins with its maker's mark. The last byte is 1 in an exception that
 * std::rethrow_exception made, which only points at the first one's object. */
#define MARK_OF_GCC UINT64_C(0x474e5543432b2b)
#define MARK_OF_CLANG UINT64_C(0x434c4e47432b2b)

/* In bytes from that header, by the Itanium C++ ABI. */
enum {
    TYPE_BEFORE = 80,
    HANDLER_COUNT_BEFORE = 40,
    OBJECT_AFTER = 32,
    DEEPEST_BASE_CLASS = 16,
};

static const char *line_at(const struct memory *memory, uint64_t address, struct arena *arena) {
    const char *text = NULL;
    return succeeded(memory_string(memory, address, &text)) && *text != '\0'
               ? arena_copy(arena, text, smaller(strcspn(text, "\n"), LIMIT_REASON_BYTES))
               : NULL;
}

/* 0 where it cannot be read, which leads nowhere in turn. */
static uint64_t word_at(const struct memory *memory, uint64_t address) {
    uint64_t word = 0;
    return memory_peek(memory, address, WORD, &word) ? word : 0;
}

/* glibc keeps it for debuggers, after a 32-bit size. Before 2.34 its file was libc-2.NN.so. */
const char *glibc_abort_message(struct process *process, struct arena *arena) {
    for (size_t index = 0; index < module_count(process); index++) {
        const struct module *module = module_numbered(process, index);
        uint64_t address = 0;
        if ((strcmp(module->name, "libc.so.6") == 0 ||
             string_starts_with(module->name, "libc-2.")) &&
            succeeded(module_exported_symbol(process, module, "__abort_msg", &address))) {
            return line_at(&process->memory, word_at(&process->memory, address) + sizeof(uint32_t),
                           arena);
        }
    }
    return NULL;
}

/* A type_info is a vtable, a mangled name and, for a class with one base, that one's type_info. */
static const char *type_name(const struct memory *memory, uint64_t type, struct arena *arena) {
    const char *name = line_at(memory, word_at(memory, type + WORD), arena);
    if (name == NULL) {
        return NULL;
    }
    /* GCC puts a star before the name of a type that is private to its file. */
    char *demangled = cplus_demangle_v3(name + (*name == '*'), DMGL_TYPES);
    name = demangled != NULL ? arena_string(arena, demangled) : name;
    free(demangled);
    return name;
}

static bool stores_message(const struct memory *memory, uint64_t type, struct arena *arena) {
    for (uint32_t depth = 0; depth < DEEPEST_BASE_CLASS; depth++) {
        const char *name = line_at(memory, word_at(memory, type + WORD), arena);
        if (name != NULL &&
            (strcmp(name, "St13runtime_error") == 0 || strcmp(name, "St11logic_error") == 0)) {
            return true;
        }
        type = word_at(memory, type + 2 * WORD);
    }
    return false;
}

/* One that was caught and done with earlier has no handler left. */
static bool is_being_handled(const struct memory *memory, uint64_t header) {
    const uint64_t maker = word_at(memory, header) >> 8;
    return (maker == MARK_OF_GCC || maker == MARK_OF_CLANG) &&
           (uint32_t)word_at(memory, header - HANDLER_COUNT_BEFORE) != 0;
}

static struct cxx_exception read_exception(const struct memory *memory, uint64_t header,
                                           struct arena *arena) {
    const bool is_rethrown = word_at(memory, header) == (MARK_OF_GCC << 8 | 1);
    const uint64_t object =
        is_rethrown ? word_at(memory, header - TYPE_BEFORE) : header + OBJECT_AFTER;
    const uint64_t type = word_at(memory, object - OBJECT_AFTER - TYPE_BEFORE);
    return (struct cxx_exception){type_name(memory, type, arena),
                                  stores_message(memory, type, arena)
                                      ? line_at(memory, word_at(memory, object + WORD), arena)
                                      : NULL};
}

struct cxx_exception cxx_exception_on_stack(const struct process *process, uint64_t low,
                                            uint64_t high, struct arena *arena) {
    const struct memory *memory = &process->memory;
    /* From the outside in: the frames that threw hold it, and deeper ones may hold leftovers. */
    for (uint64_t slot = smaller(high, low + LIMIT_REPORTER_STACK_BYTES); slot >= low + WORD;
         slot -= WORD) {
        const uint64_t word = word_at(memory, slot - WORD);
        const uint64_t headers[] = {word, word - OBJECT_AFTER, word + TYPE_BEFORE};
        for (size_t index = 0; index < COUNT_OF(headers); index++) {
            if (is_being_handled(memory, headers[index])) {
                return read_exception(memory, headers[index], arena);
            }
        }
    }
    return (struct cxx_exception){0};
}
