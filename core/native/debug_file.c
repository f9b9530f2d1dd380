/* Finding a module's separate debug information, in the places where distributions put it. */
#include <elfutils/libdwelf.h>
#include <zlib.h>

#include "core/base/text.h"
#include "core/native/image.h"

#define DEBUG_FOLDER "/usr/lib/debug"

struct debug_search {
    struct image *image;
    GElf_Word checksum; /* that the module's file expects */
    Elf *found;
};

static bool belongs_to_module(const struct debug_search *search, Elf *elf) {
    const char *wanted = search->image->module.build_id;
    if (wanted == NULL) {
        size_t size = 0;
        const char *bytes = elf_rawfile(elf, &size);
        return crc32_z(0, (const uint8_t *)bytes, size) == search->checksum;
    }
    const void *bytes = NULL;
    const ssize_t size = dwelf_elf_gnu_build_id(elf, &bytes);
    return size > 0 &&
           strcmp(spell_build_id(search->image->process, bytes, (size_t)size), wanted) == 0;
}

PRINTF_LIKE(2, 3) static void try_path(struct debug_search *search, const char *format, ...) {
    if (search->found != NULL) {
        return;
    }
    struct text path = {0};
    TEXT_APPEND_ARGUMENTS(&path, format);
    Elf *elf = open_elf_file(text_string(&path));
    text_free(&path);
    if (elf != NULL && belongs_to_module(search, elf)) {
        search->found = elf;
    } else {
        elf_end(elf);
    }
}

static void try_debug_link(struct debug_search *search, const char *root) {
    const struct image_file *file = image_file(search->image);
    const char *name =
        file->elf != NULL ? dwelf_elf_gnu_debuglink(file->elf, &search->checksum) : NULL;
    if (name == NULL) {
        return;
    }
    const struct module *module = &search->image->module;
    const int here = (int)(basename(file->path) - file->path);
    try_path(search, "%.*s%s", here, file->path, name);
    try_path(search, "%.*s.debug/%s", here, file->path, name);
    try_path(search, "%s" DEBUG_FOLDER "%.*s%s", root, (int)(module->name - module->path),
             module->path, name);
}

static struct error *find_debug_file(void *owner, void *product, struct notes *notes) {
    (void)notes;
    struct debug_search search = {.image = owner};
    const struct file_search *places = &search.image->process->search;
    const char *root = places->sysroot != NULL ? places->sysroot : "";
    const char *build_id = search.image->module.build_id;
    if (build_id != NULL) {
        try_path(&search, "%s" DEBUG_FOLDER "/.build-id/%.2s/%s.debug", root, build_id,
                 build_id + 2);
        try_path(&search, DEBUG_FOLDER "/.build-id/%.2s/%s.debug", build_id, build_id + 2);
    }
    try_debug_link(&search, root);
    char *fetched = search.found == NULL ? debuginfod_fetch(search.image, FETCH_DEBUG_FILE) : NULL;
    if (fetched != NULL) {
        try_path(&search, "%s", fetched);
        free(fetched);
    }
    *(Elf **)product = search.found;
    return NULL;
}

static void release_debug_file(void *product) {
    elf_end(*(Elf **)product);
}

Elf *image_debug_file(struct image *image) {
    static const struct lazy_recipe recipe = {sizeof(Elf *), find_debug_file, release_debug_file};
    return *(Elf **)lazy_infallible(&image->lazies, &recipe, image);
}

/* Asked first, because opening a file's DWARF unpacks all of its compressed sections. */
static bool has_debug_section(Elf *elf, const char *wanted) {
    size_t names = 0;
    if (elf == NULL || elf_getshdrstrndx(elf, &names) != 0) {
        return false;
    }
    Elf_Scn *section = NULL;
    GElf_Shdr header;
    while ((section = elf_nextscn(elf, section)) != NULL &&
           gelf_getshdr(section, &header) != NULL) {
        const char *name = elf_strptr(elf, names, header.sh_name);
        if (name != NULL && header.sh_type != SHT_NOBITS &&
            (string_starts_with(name, ".debug_") || string_starts_with(name, ".zdebug_")) &&
            strcmp(strchr(name, '_') + 1, wanted) == 0) {
            return true;
        }
    }
    return false;
}

static struct error *open_module_dwarf(void *owner, void *product, struct notes *notes) {
    (void)notes;
    *(Dwarf **)product = dwarf_begin_elf(image_file(owner)->elf, DWARF_C_READ, NULL);
    return NULL;
}

static struct error *open_separate_dwarf(void *owner, void *product, struct notes *notes) {
    (void)notes;
    *(Dwarf **)product = dwarf_begin_elf(image_debug_file(owner), DWARF_C_READ, NULL);
    return NULL;
}

static void close_dwarf(void *product) {
    dwarf_end(*(Dwarf **)product);
}

static Dwarf *dwarf_with(struct image *image, const char *section) {
    static const struct lazy_recipe own = {sizeof(Dwarf *), open_module_dwarf, close_dwarf};
    static const struct lazy_recipe separate = {sizeof(Dwarf *), open_separate_dwarf, close_dwarf};
    if (has_debug_section(image_file(image)->elf, section)) {
        return *(Dwarf **)lazy_infallible(&image->lazies, &own, image);
    }
    return has_debug_section(image_debug_file(image), section)
               ? *(Dwarf **)lazy_infallible(&image->lazies, &separate, image)
               : NULL;
}

static struct error *find_lines(void *owner, void *product, struct notes *notes) {
    (void)notes;
    *(Dwarf **)product = dwarf_with(owner, "line");
    return NULL;
}

static struct error *find_frames(void *owner, void *product, struct notes *notes) {
    (void)notes;
    *(Dwarf **)product = dwarf_with(owner, "frame");
    return NULL;
}

Dwarf *image_line_dwarf(struct image *image) {
    static const struct lazy_recipe recipe = {sizeof(Dwarf *), find_lines, NULL};
    return *(Dwarf **)lazy_infallible(&image->lazies, &recipe, image);
}

Dwarf *image_frame_dwarf(struct image *image) {
    static const struct lazy_recipe recipe = {sizeof(Dwarf *), find_frames, NULL};
    return *(Dwarf **)lazy_infallible(&image->lazies, &recipe, image);
}
