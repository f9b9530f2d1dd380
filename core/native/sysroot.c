/* The libraries under --sysroot by build id, for those that ran under another name: many unpack
 * themselves from a jar into a temporary file. */
#include <elfutils/libdwelf.h>
#include <fts.h>

#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/native/image.h"

struct library {
    const char *build_id;
    const char *path;
};

struct library_list VECTOR_OF(struct library);

/* A separate debug file has the library's build id too. */
static bool holds_code(Elf *elf) {
    Elf_Scn *section = NULL;
    GElf_Shdr header;
    return next_code_section(elf, &section, &header);
}

static void add_library(struct process *process, const char *path, struct library_list *libraries) {
    Elf *elf = open_elf_file(path);
    const void *bytes = NULL;
    const ssize_t size = elf != NULL && holds_code(elf) ? dwelf_elf_gnu_build_id(elf, &bytes) : 0;
    if (size > 0) {
        VECTOR_PUSH(libraries, (struct library){spell_build_id(process, bytes, (size_t)size),
                                                arena_string(&process->arena, path)});
    }
    elf_end(elf);
}

static struct error *list_libraries(void *owner, void *product, struct notes *notes) {
    (void)notes;
    struct process *process = owner;
    char *const roots[] = {(char *)process->search.sysroot, NULL};
    FTS *tree =
        fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT | FTS_XDEV, NULL);
    if (tree == NULL) {
        return NULL;
    }
    const FTSENT *entry = NULL;
    for (uint32_t count = 0; count < LIMIT_SYSROOT_FILES && (entry = fts_read(tree)) != NULL;
         count++) {
        if (entry->fts_level == 1 || strstr(entry->fts_name, ".so") != NULL) {
            add_library(process, entry->fts_path, product);
        }
    }
    fts_close(tree);
    return NULL;
}

static void release_libraries(void *product) {
    VECTOR_FREE((struct library_list *)product);
}

bool search_sysroot_by_build_id(const struct image *image, file_test *accept, void *context) {
    static const struct lazy_recipe recipe = {sizeof(struct library_list), list_libraries,
                                              release_libraries};
    struct process *process = image->process;
    const struct module *module = &image->module;
    /* The vDSO is in every core and in no file. */
    if (process->search.sysroot == NULL || module->build_id == NULL ||
        string_starts_with(module->name, "linux-vdso")) {
        return false;
    }
    const struct library_list *libraries = lazy_infallible(&process->lazies, &recipe, process);
    for (size_t index = 0; index < libraries->count; index++) {
        if (strcmp(libraries->items[index].build_id, module->build_id) == 0 &&
            accept(context, libraries->items[index].path)) {
            return true;
        }
    }
    return false;
}
