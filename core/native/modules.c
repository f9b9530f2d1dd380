#include "core/base/limits.h"
#include "core/native/image.h"

bool read_program_headers(struct cursor file, struct program_headers *headers) {
    Elf64_Ehdr header;
    struct cursor table = file;
    if (!elf_take(&file, ELF_T_EHDR, &header, sizeof(header)) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        header.e_phnum > LIMIT_MODULE_SEGMENTS) {
        return false;
    }
    cursor_take(&table, header.e_phoff);
    Elf64_Phdr segment;
    while (headers->count < header.e_phnum &&
           elf_take(&table, ELF_T_PHDR, &segment, sizeof(segment))) {
        VECTOR_PUSH(headers, segment);
    }
    if (table.overrun || find_program_header(headers, PT_LOAD) == NULL) {
        VECTOR_FREE(headers);
        return false;
    }
    return true;
}

const Elf64_Phdr *find_program_header(const struct program_headers *headers, uint32_t type) {
    for (size_t index = 0; index < headers->count; index++) {
        if (headers->items[index].p_type == type) {
            return &headers->items[index];
        }
    }
    return NULL;
}

void images_open(struct process *process, struct notes *notes) {
    (void)notes;
    process->images = allocate(1, sizeof(*process->images));
    for (size_t index = 0; index < process->mappings.count; index++) {
        const struct file_mapping *mapping = &process->mappings.items[index];
        const uint64_t size = memory_extent(&process->memory, mapping->start, 1 << 16);
        const struct cursor file = {.bytes = memory_view(&process->memory, mapping->start, size),
                                    .size = size};
        struct image image = {.process = process,
                              .module = {.path = mapping->path,
                                         .name = basename(mapping->path),
                                         .start = mapping->start}};
        if (mapping->file_offset != 0 || !read_program_headers(file, &image.headers)) {
            continue;
        }
        image.bias = mapping->start - find_program_header(&image.headers, PT_LOAD)->p_vaddr;
        for (size_t part = 0; part < image.headers.count; part++) {
            const Elf64_Phdr *header = &image.headers.items[part];
            image.module.end =
                larger(image.module.end, image.bias + header->p_vaddr + header->p_memsz);
            if (header->p_type == PT_DYNAMIC) {
                image.dynamic = image.bias + header->p_vaddr;
            }
        }
        VECTOR_PUSH(process->images, image);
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

const struct module *module_named(struct process *process, const char *name) {
    for (size_t index = 0; index < process->images->count; index++) {
        const struct module *module = &process->images->items[index].module;
        if (strcmp(module->name, name) == 0) {
            return module;
        }
    }
    return NULL;
}

static int compare_with_image(const void *key, const void *item) {
    const uint64_t address = *(const uint64_t *)key;
    const struct module *module = item;
    return address < module->start ? -1 : address >= module->end;
}

const struct module *module_at(struct process *process, uint64_t address) {
    const struct image_set *images = process->images;
    return images->count == 0 ? NULL
                              : bsearch(&address, images->items, images->count,
                                        sizeof(*images->items), compare_with_image);
}
