#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/native/image.h"

const Elf64_Phdr *find_program_header(const struct program_headers *headers, uint32_t type) {
    for (size_t index = 0; index < headers->count; index++) {
        if (headers->items[index].p_type == type) {
            return &headers->items[index];
        }
    }
    return NULL;
}

void image_measure(struct image *image) {
    const Elf64_Phdr *first = find_program_header(&image->headers, PT_LOAD);
    image->module.start = image->bias + first->p_vaddr - first->p_offset;
    image->module.end = image->module.start;
    for (size_t index = 0; index < image->headers.count; index++) {
        const Elf64_Phdr *header = &image->headers.items[index];
        const uint64_t address = image->bias + header->p_vaddr;
        if (header->p_type == PT_LOAD) {
            image->module.end =
                larger(image->module.end, align_up(address + header->p_memsz, SMALLEST_PAGE));
        } else if (header->p_type == PT_DYNAMIC) {
            image->dynamic = address;
        }
    }
}

bool image_load_fits(const struct image *image, const Elf64_Phdr *load) {
    if (image->process->mappings.count == 0 || load->p_filesz == 0) {
        return true;
    }
    const uint64_t last = load->p_filesz - 1;
    const uint64_t address = image->bias + load->p_vaddr + last;
    const struct file_mapping *mapping = process_mapping(image->process, address);
    return mapping != NULL &&
           mapping->file_offset + (address - mapping->start) == load->p_offset + last;
}

struct cursor image_bytes(const struct image *image, uint64_t address, uint64_t size) {
    const struct memory *memory = &image->process->memory;
    const uint64_t extent = memory_extent(memory, address, size);
    return (struct cursor){.bytes = memory_view(memory, address, extent), .size = extent};
}

const char *spell_build_id(struct process *process, const uint8_t *bytes, size_t size) {
    struct text digits = {0};
    for (size_t index = 0; index < smaller(size, LIMIT_BUILD_ID_BYTES); index++) {
        text_format(&digits, "%02x", bytes[index]);
    }
    const char *build_id = arena_string(&process->arena, text_string(&digits));
    text_free(&digits);
    return build_id;
}

const char *find_build_id(struct process *process, struct cursor notes) {
    struct elf_note note;
    while (elf_take_note(&notes, &note)) {
        if (note.type == NT_GNU_BUILD_ID && elf_note_is_from(&note, "GNU") &&
            note.content.size > 1) {
            return spell_build_id(process, note.content.bytes, note.content.size);
        }
    }
    return NULL;
}

static void read_build_id(struct image *image) {
    for (size_t index = 0; index < image->headers.count; index++) {
        const Elf64_Phdr *header = &image->headers.items[index];
        if (header->p_type == PT_NOTE && image->module.build_id == NULL) {
            const uint64_t size = smaller(header->p_filesz, SMALLEST_PAGE);
            image->module.build_id = find_build_id(
                image->process, image_bytes(image, image->bias + header->p_vaddr, size));
        }
    }
}

static bool is_read_only_load(const Elf64_Phdr *header) {
    return header->p_type == PT_LOAD && (header->p_flags & PF_W) == 0;
}

static bool lacks_load(const struct image *image, const Elf64_Phdr *header) {
    return is_read_only_load(header) &&
           memory_view(&image->process->memory, image->bias + header->p_vaddr, header->p_filesz) ==
               NULL;
}

static bool needs_file(const struct image *image) {
    for (size_t index = 0; index < image->headers.count; index++) {
        if (lacks_load(image, &image->headers.items[index])) {
            return true;
        }
    }
    return image->headers.count == 0;
}

static void add_patch(const struct image *image, const struct image_file *file,
                      const Elf64_Phdr *load, struct memory *patches) {
    const uint64_t offset = load->p_offset & ~(uint64_t)(SMALLEST_PAGE - 1);
    const uint64_t end =
        smaller(align_up(load->p_offset + load->p_filesz, SMALLEST_PAGE), file->bytes.size);
    const uint64_t start = image->bias + load->p_vaddr - (load->p_offset - offset);
    if (offset < end) {
        memory_add(patches, (struct segment){.start = start,
                                             .end = start + (end - offset),
                                             .bytes = file->bytes.bytes + offset,
                                             .path = image->module.path,
                                             .permissions = load->p_flags & (PF_R | PF_X)});
    }
}

/* Returns the state of the file that it takes. */
static enum file_state complete_image(struct image *image, struct memory *patches) {
    const struct image_file *file = image_file(image);
    if (file->elf == NULL) {
        image->module.is_incomplete = true;
        memory_add(patches, (struct segment){.start = image->module.start,
                                             .end = image->module.end,
                                             .path = image->module.path,
                                             .state = SEGMENT_FILE_MISSING});
        return file->state;
    }
    if (image->headers.count == 0 && read_program_headers(file->bytes, &image->headers)) {
        image_measure(image);
    }
    for (size_t index = 0; index < file->headers.count; index++) {
        if (lacks_load(image, &file->headers.items[index])) {
            add_patch(image, file, &file->headers.items[index], patches);
        }
    }
    return file->state;
}

static int compare_images(const void *left, const void *right) {
    return compare_unsigned(((const struct module *)left)->start,
                            ((const struct module *)right)->start);
}

void images_open(struct process *process, struct notes *notes) {
    struct image_set *images = process->images = allocate(1, sizeof(*images));
    images_discover(process, images);
    VECTOR_SORT(images, compare_images);
    struct memory patches = {0};
    size_t unchecked = 0;
    const char *example = NULL;
    for (size_t index = 0; index < images->count; index++) {
        struct image *image = &images->items[index];
        read_build_id(image);
        if (needs_file(image) && complete_image(image, &patches) == FILE_UNCHECKED &&
            !image_file(image)->is_compared && unchecked++ == 0) {
            example = image->module.name;
        }
        if (image->module.is_incomplete && image_file(image)->is_doubted) {
            notes_warn(notes,
                       "%s has no build id and seems to have changed since the crash, so it is not "
                       "used: if it is the same build, give its folder as --sysroot",
                       image->module.path);
        }
    }
    if (patches.segments.count > 0) {
        memory_seal(&patches);
        memory_patch(&process->memory, &patches);
        memory_free(&patches);
    }
    for (size_t index = 0; index < images->count; index++) {
        read_build_id(&images->items[index]);
    }
    if (unchecked > 0) {
        notes_warn(notes,
                   "the code of %s%s is read from this machine's files, which are laid out alike: "
                   "too little is left in the core to prove them the same build",
                   example, unchecked > 1 ? " and other libraries" : "");
    }
}

void images_close(struct image_set *images) {
    if (images == NULL) {
        return;
    }
    for (size_t index = 0; index < images->count; index++) {
        lazy_set_free(&images->items[index].lazies);
        VECTOR_FREE(&images->items[index].headers);
    }
    VECTOR_FREE(images);
    free(images);
}

size_t module_count(const struct process *process) {
    return process->images->count;
}

const struct module *module_numbered(const struct process *process, size_t index) {
    return &process->images->items[index].module;
}

const struct module *module_named(struct process *process, const char *name) {
    for (size_t index = 0; index < process->images->count; index++) {
        const struct module *module = &process->images->items[index].module;
        if (strcmp(module->name, name) == 0) {
            return module;
        }
    }
    return NULL;
}

bool module_is_glibc(const struct module *module) {
    return string_starts_with(module->name, "libc.so.6") ||
           string_starts_with(module->name, "libc-2.");
}

/* The kernel leaves the gap between the dynamic loader's code and its data unmapped. In old
 * releases of glibc it is 2 MiB wide, and libraries and anonymous memory come to lie in it. */
bool image_holds(const struct image *image, uint64_t address) {
    const struct module *module = &image->module;
    if (address < module->start || address >= module->end) {
        return false;
    }
    bool holds = module->start != image->process->loader_base || image->headers.count == 0;
    for (size_t index = 0; index < image->headers.count && !holds; index++) {
        const Elf64_Phdr *header = &image->headers.items[index];
        const uint64_t start = image->bias + header->p_vaddr;
        holds = header->p_type == PT_LOAD && address >= start - start % SMALLEST_PAGE &&
                address < align_up(start + header->p_memsz, SMALLEST_PAGE);
    }
    return holds;
}

/* The last one that starts at or before the address, or null. */
static const struct image *image_before(const struct image_set *images, uint64_t address) {
    size_t low = 0;
    for (size_t high = images->count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (images->items[middle].module.start <= address) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low > 0 ? &images->items[low - 1] : NULL;
}

const struct module *module_at(struct process *process, uint64_t address) {
    const struct image *image = image_before(process->images, address);
    if (image != NULL && !image_holds(image, address)) {
        image = image_before(process->images, process->loader_base);
    }
    return image != NULL && image_holds(image, address) ? &image->module : NULL;
}
