/* Finding a module's file on this machine. A file of the same name may be another build, whose
 * bytes and symbols would be silently wrong, so each candidate is compared with the dump. */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/native/image.h"

#define SAMPLED_PAGES 64

Elf *open_elf_file(const char *path) {
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0) {
        return NULL;
    }
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) {
        return NULL;
    }
    Elf *elf = elf_begin(descriptor, ELF_C_READ_MMAP, NULL);
    if (elf != NULL && (elf_kind(elf) != ELF_K_ELF || elf_cntl(elf, ELF_C_FDREAD) != 0)) {
        elf_end(elf);
        elf = NULL;
    }
    close(descriptor);
    return elf;
}

bool next_code_section(Elf *elf, Elf_Scn **section, GElf_Shdr *header) {
    while ((*section = elf_nextscn(elf, *section)) != NULL) {
        if (gelf_getshdr(*section, header) != NULL && header->sh_type == SHT_PROGBITS &&
            (header->sh_flags & SHF_EXECINSTR) != 0) {
            return true;
        }
    }
    return false;
}

static struct cursor content_of(const struct image_file *file, const Elf64_Phdr *header) {
    struct cursor cursor = file->bytes;
    cursor_take(&cursor, header->p_offset);
    const uint8_t *bytes = cursor_take(&cursor, header->p_filesz);
    return (struct cursor){.bytes = bytes, .size = bytes != NULL ? header->p_filesz : 0};
}

static enum file_state compare_build_ids(const struct image *image, const struct image_file *file) {
    for (size_t index = 0; index < file->headers.count; index++) {
        const Elf64_Phdr *header = &file->headers.items[index];
        const char *build_id = header->p_type == PT_NOTE
                                   ? find_build_id(image->process, content_of(file, header))
                                   : NULL;
        if (build_id != NULL && strcmp(build_id, image->module.build_id) == 0) {
            return FILE_SAME_BUILD;
        }
    }
    return FILE_OTHER_BUILD;
}

struct evidence {
    uint64_t agreeing;
    uint64_t differing;
};

/* The ELF header is passed over, because stripping a file changes it. */
static void compare_pages(const struct image *image, const struct image_file *file,
                          const Elf64_Phdr *load, struct evidence *pages) {
    const struct cursor content = content_of(file, load);
    const uint64_t stride = align_up(content.size / SAMPLED_PAGES + 1, SMALLEST_PAGE);
    for (uint64_t page = 0; page < content.size; page += stride) {
        const uint64_t offset = load->p_offset + page == 0 ? sizeof(Elf64_Ehdr) : page;
        const uint64_t end = larger(offset, smaller(page + SMALLEST_PAGE, content.size));
        const struct cursor dumped =
            image_bytes(image, image->bias + load->p_vaddr + offset, end - offset);
        if (dumped.size > 0) {
            const bool same = memcmp(dumped.bytes, content.bytes + offset, dumped.size) == 0;
            pages->agreeing += same;
            pages->differing += !same;
        }
    }
}

/* The dynamic section is writable, so even a core with no code has it; and it holds the sizes and
 * places of the code, the relocations and the symbols. The loader adds the bias to some. */
static void compare_dynamic(const struct image *image, const struct image_file *file,
                            const Elf64_Phdr *header, struct evidence *entries) {
    const uint64_t address = image->bias + header->p_vaddr;
    entries->differing += image->dynamic != 0 && image->dynamic != address;
    struct cursor stored = content_of(file, header);
    struct cursor dumped = image_bytes(image, address, stored.size);
    Elf64_Dyn before;
    Elf64_Dyn after;
    while (elf_take(&stored, ELF_T_DYN, &before, sizeof(before)) &&
           elf_take(&dumped, ELF_T_DYN, &after, sizeof(after))) {
        const uint64_t change = after.d_un.d_val - before.d_un.d_val;
        const bool same = before.d_tag == after.d_tag &&
                          (change == 0 || change == image->bias || before.d_tag == DT_DEBUG);
        entries->agreeing += same;
        entries->differing += !same;
    }
}

/* A rebuild can change one instruction and leave all else as it was, so only the whole of the code
 * proves a file that has no build id. */
static enum file_state compare_code(const struct image *image, const struct image_file *file) {
    uint64_t size = 0;
    uint64_t compared = 0;
    Elf_Scn *section = NULL;
    GElf_Shdr header;
    while (next_code_section(file->elf, &section, &header)) {
        const struct cursor stored = content_of(
            file, &(Elf64_Phdr){.p_offset = header.sh_offset, .p_filesz = header.sh_size});
        const struct cursor dumped = image_bytes(image, image->bias + header.sh_addr, stored.size);
        if (dumped.size > 0 && memcmp(dumped.bytes, stored.bytes, dumped.size) != 0) {
            return FILE_OTHER_BUILD;
        }
        size += header.sh_size;
        compared += dumped.size;
    }
    return size > 0 && compared == size ? FILE_SAME_BUILD : FILE_UNCHECKED;
}

static enum file_state compare_with_dump(const struct image *image, struct image_file *file) {
    if (image->module.build_id != NULL) {
        return compare_build_ids(image, file);
    }
    struct evidence pages = {0};
    struct evidence entries = {0};
    for (size_t index = 0; index < file->headers.count; index++) {
        const Elf64_Phdr *header = &file->headers.items[index];
        if (header->p_type == PT_DYNAMIC) {
            compare_dynamic(image, file, header, &entries);
        } else if (header->p_type == PT_LOAD && !image_load_fits(image, header)) {
            return FILE_OTHER_BUILD;
        } else if (header->p_type == PT_LOAD && (header->p_flags & PF_W) == 0) {
            compare_pages(image, file, header, &pages);
        }
    }
    /* A few pages of many may differ: installers write their prefix into a library's strings. */
    if (entries.differing > 0 || pages.differing > pages.agreeing / 16) {
        return FILE_OTHER_BUILD;
    }
    file->is_compared = entries.agreeing + pages.agreeing > 0;
    return file->is_compared || image->process->mappings.count > 0 ? compare_code(image, file)
                                                                   : FILE_OTHER_BUILD;
}

static bool is_newer(const char *path, const char *other) {
    struct stat first;
    struct stat second;
    if (stat(path, &first) != 0 || stat(other, &second) != 0 || !S_ISREG(second.st_mode)) {
        return false;
    }
    return first.st_mtim.tv_sec != second.st_mtim.tv_sec
               ? first.st_mtim.tv_sec > second.st_mtim.tv_sec
               : first.st_mtim.tv_nsec > second.st_mtim.tv_nsec;
}

/* Copying and stripping leave the same signs, so they do not count against a file that the user
 * has pointed to. */
static bool seems_rebuilt(const struct image *image, const struct image_file *file) {
    const struct cursor header = image_bytes(image, image->module.start, sizeof(Elf64_Ehdr));
    return is_newer(file->path, image->process->file->path) ||
           (header.size > 0 && memcmp(header.bytes, file->bytes.bytes, header.size) != 0);
}

static void release_file(void *product) {
    struct image_file *file = product;
    elf_end(file->elf);
    VECTOR_FREE(&file->headers);
    file->elf = NULL;
    file->bytes = (struct cursor){0};
}

static bool try_in_folder(const char *folder, const char *rest, file_test *accept, void *context) {
    if (folder == NULL) {
        return false;
    }
    struct text path = {0};
    text_format(&path, "%s%s%s", folder, *rest != '/' ? "/" : "", rest);
    const bool accepted = accept(context, text_string(&path));
    text_free(&path);
    return accepted;
}

bool search_for_file(const struct file_search *search, const char *path, file_test *accept,
                     void *context) {
    /* Where the JDK's home ended in the path is not known, so every tail of it is tried. */
    for (const char *tail = strchr(path, '/'); tail != NULL; tail = strchr(tail + 1, '/')) {
        if (try_in_folder(search->jdk, tail, accept, context)) {
            return true;
        }
    }
    const char *name = strrchr(path, '/');
    return try_in_folder(search->sysroot, path, accept, context) ||
           (name != NULL &&
            (try_in_folder(search->sysroot, name, accept, context) || accept(context, path)));
}

struct image_search {
    struct image *image;
    struct image_file *file;
};

static bool try_file(void *context, const char *path) {
    const struct image_search *search = context;
    struct image_file *file = search->file;
    file->elf = open_elf_file(path);
    if (file->elf == NULL) {
        return false;
    }
    file->bytes.bytes = (const uint8_t *)elf_rawfile(file->elf, &file->bytes.size);
    file->state = read_program_headers(file->bytes, &file->headers)
                      ? compare_with_dump(search->image, file)
                      : FILE_OTHER_BUILD;
    file->path = arena_string(&search->image->process->arena, path);
    /* Every other place that is tried was named by the user. */
    file->is_doubted = file->state == FILE_UNCHECKED && path == search->image->module.path &&
                       seems_rebuilt(search->image, file);
    file->state = file->is_doubted ? FILE_OTHER_BUILD : file->state;
    if (file->state == FILE_OTHER_BUILD) {
        release_file(file);
    }
    return file->elf != NULL;
}

static struct error *find_file(void *owner, void *product, struct notes *notes) {
    (void)notes;
    struct image_search search = {owner, product};
    const struct image *image = owner;
    search.file->state = FILE_ABSENT;
    if (!search_for_file(&image->process->search, image->module.path, try_file, &search) &&
        !search_sysroot_by_build_id(image, try_file, &search)) {
        char *fetched = debuginfod_fetch(image, FETCH_MODULE);
        if (fetched != NULL) {
            try_file(&search, fetched);
        }
        free(fetched);
    }
    return NULL;
}

const struct image_file *image_file(struct image *image) {
    static const struct lazy_recipe recipe = {sizeof(struct image_file), find_file, release_file};
    return lazy_infallible(&image->lazies, &recipe, image);
}

enum file_state module_file_state(const struct module *module, const char **path) {
    const struct image_file *file = image_file(image_of(module));
    *path = file->path;
    return file->state;
}

bool module_warn_if_unproven(const struct module *module, struct notes *notes) {
    const bool unproven = image_file(image_of(module))->state == FILE_UNCHECKED;
    if (unproven) {
        notes_warn(notes,
                   "the core has no build id of %s, and lacks its code: its names, lines and "
                   "instructions are those of a file that may be another build",
                   module->name);
    }
    return unproven;
}
