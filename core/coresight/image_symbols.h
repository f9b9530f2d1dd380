/* The function symbols of the ELF file that a board was running: a vmlinux, or its firmware. */
#ifndef CORE_CORESIGHT_IMAGE_SYMBOLS_H
#define CORE_CORESIGHT_IMAGE_SYMBOLS_H

#include "core/base/arena.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/base/vector.h"

struct image_symbol {
    uint64_t address;
    uint64_t end;
    const char *name;
    bool is_function; /* and not only a label in assembly code */
};

/* `struct image_symbols symbols = {0}` has none. */
struct image_symbols {
    VECTOR(struct image_symbol) list; /* ascending */
    bool is_arm;
    struct arena arena;
};

/* They are to be freed also after a failure. */
MUST_USE struct error *image_symbols_read(const char *path, struct image_symbols *symbols);
void image_symbols_free(struct image_symbols *symbols);

/* Sets `text` to "name" or "name+0x1c" and returns it; or null if no symbol covers the address. */
const char *image_symbol_at(const struct image_symbols *symbols, uint64_t address,
                            struct text *text);

#endif
