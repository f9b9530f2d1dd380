/* A module with all that the files of this folder know about it. Others use modules.h. */
#ifndef CORE_NATIVE_IMAGE_H
#define CORE_NATIVE_IMAGE_H

#include <elfutils/libdw.h>

#include "core/dump/elf_bytes.h"
#include "core/native/modules.h"

#define SMALLEST_PAGE 4096

struct program_headers VECTOR_OF(Elf64_Phdr);

struct image {
    struct module module; /* first, so that a module leads to its image */
    struct process *process;
    uint64_t bias;                  /* an address in the process less the same in the file */
    uint64_t dynamic;               /* the address of its dynamic section, or 0 */
    struct program_headers headers; /* none if neither the dump nor a file has them */
    struct lazy_set lazies;         /* whose owner is the image */
};

struct image_set VECTOR_OF(struct image); /* ascending */

/* Finds the modules, and completes the process's memory from their files. */
void images_open(struct process *process, struct notes *notes);
void images_close(struct image_set *images);

static inline struct image *image_of(const struct module *module) {
    return (struct image *)module;
}

/* Reads the program headers of the ELF file that begins at the cursor. False if it is none. */
bool read_program_headers(struct cursor file, struct program_headers *headers);

/* The first of that type, or null. */
const Elf64_Phdr *find_program_header(const struct program_headers *headers, uint32_t type);

/* Adds every module that the core gives a sign of, in no order. */
void images_discover(struct process *process, struct image_set *images);

/* Whether the address is the image's, which within the dynamic loader's extent not all are. */
bool image_holds(const struct image *image, uint64_t address);

/* Sets the image's extent from its headers and bias. */
void image_measure(struct image *image);

/* Whether the core's list of mapped files, if it has one, agrees with this segment of the image. */
bool image_load_fits(const struct image *image, const Elf64_Phdr *load);

/* What of a range of the process's memory lies in one piece from its start. */
struct cursor image_bytes(const struct image *image, uint64_t address, uint64_t size);

/* Each gives it in hexadecimal, in the process's arena; the second null if the notes hold none. */
const char *spell_build_id(struct process *process, const uint8_t *bytes, size_t size);
const char *find_build_id(struct process *process, struct cursor notes);

/* Null unless it is a regular file in ELF. A path that comes from a dump may name anything. */
Elf *open_elf_file(const char *path);

/* Moves `section`, null at first, to the next one that holds instructions. */
bool next_code_section(Elf *elf, Elf_Scn **section, GElf_Shdr *header);

typedef bool file_test(void *context, const char *path);

/* Offers each place on this machine where the crashed one's `path` may be, until one is accepted.
 */
bool search_for_file(const struct file_search *search, const char *path, file_test *accept,
                     void *context);

/* The same for the files under the sysroot that have the image's build id, whatever their names. */
bool search_sysroot_by_build_id(const struct image *image, file_test *accept, void *context);

struct image_file {
    enum file_state state;
    bool is_compared; /* the dump has something of the module to compare it with */
    bool is_doubted;  /* it was turned down as a likely rebuild, which the dump cannot prove */
    const char *path;
    Elf *elf; /* null unless it may be used; so are the next two empty */
    struct cursor bytes;
    struct program_headers headers;
};

const struct image_file *image_file(struct image *image);

/* An error unless debuginfod can be asked. */
MUST_USE struct error *debuginfod_check(void);

enum fetched_file {
    FETCH_MODULE,
    FETCH_DEBUG_FILE,
};

/* The file's path in debuginfod's cache, to free. Null unless the user asked and a server has it.
 */
char *debuginfod_fetch(const struct image *image, enum fetched_file kind);

/* The separate file of debug information, or null. */
Elf *image_debug_file(struct image *image);

/* The DWARF of the module's file, or else of its debug file, whichever has .debug_line, or
 * .debug_frame. Null if neither has. */
Dwarf *image_line_dwarf(struct image *image);
Dwarf *image_frame_dwarf(struct image *image);

/* The dynamic symbol table, as it lay in memory. */
struct dynamic_symbols {
    struct cursor symbols;
    const char *names;
    uint64_t names_size;
    const char *soname; /* or null */
};

MUST_USE struct error *image_dynamic_symbols(const struct image *image,
                                             struct dynamic_symbols *table);

/* Null if the offset is outside the table. */
const char *dynamic_symbol_name(const struct dynamic_symbols *table, uint64_t offset);

#endif
