/* Finding the modules. The core's list of mapped files serves where there is one. Without it (qemu
 * writes none, the kernel drops one that is too large, and gcore's is the first thing cut off) the
 * dynamic loader's own list does, and then any ELF header at the start of a segment. */
#include "core/base/limits.h"
#include "core/native/elf_headers.h"
#include "core/native/image.h"

#define DELETED_SUFFIX " (deleted)"

/* Offsets in <link.h>'s r_debug and link_map. */
enum {
    DEBUG_MAP = 8,
    DEBUG_LOADER_BASE = 32,
    DEBUG_BYTES = 40,
    LINK_BIAS = 0,
    LINK_NAME = 8,
    LINK_DYNAMIC = 16,
    LINK_NEXT = 24,
    LINK_PREVIOUS = 32,
    LOADER_MOST_BYTES = 2 << 20,
};

/* A library that was replaced under the running process, as an upgrade does, keeps its name. */
static void name_image(struct image *image, const char *path) {
    size_t length = strlen(path);
    const size_t suffix = strlen(DELETED_SUFFIX);
    if (length > suffix && strcmp(path + length - suffix, DELETED_SUFFIX) == 0) {
        length -= suffix;
    }
    image->module.path = arena_copy(&image->process->arena, path, length);
    image->module.name = basename(image->module.path);
}

/* Whether the program headers, read at `address`, say that they themselves are loaded there. */
static bool headers_lie_at(const struct image *image, uint64_t start, uint64_t file_offset,
                           uint64_t address) {
    const Elf64_Phdr *first = find_program_header(&image->headers, PT_LOAD);
    const uint64_t bias = start - (first->p_vaddr - first->p_offset);
    for (size_t index = 0; index < image->headers.count; index++) {
        const Elf64_Phdr *load = &image->headers.items[index];
        const uint64_t within = file_offset - load->p_offset;
        if (load->p_type == PT_LOAD && within < load->p_filesz &&
            bias + load->p_vaddr + within == address) {
            return true;
        }
    }
    return false;
}

/* A tool that edits a library, as patchelf does, may move its program headers to a new segment at
 * the end. Only they say where that is loaded, so each segment that follows is tried. */
static bool read_moved_headers(struct image *image, uint64_t start, const Elf64_Ehdr *header) {
    const struct memory *memory = &image->process->memory;
    const struct segment *segment = memory_segment(memory, start);
    const struct segment *end = memory->segments.items + memory->segments.count;
    for (size_t tried = 0; tried < LIMIT_MODULE_SEGMENTS && segment < end; tried++, segment++) {
        const struct file_mapping *mapping = process_mapping(image->process, segment->start);
        const uint64_t address = mapping != NULL
                                     ? mapping->start + (header->e_phoff - mapping->file_offset)
                                     : segment->start + header->e_phoff % SMALLEST_PAGE;
        const struct cursor table =
            image_bytes(image, address, header->e_phnum * sizeof(Elf64_Phdr));
        if (read_program_header_table(table, header->e_phnum, &image->headers) &&
            headers_lie_at(image, start, header->e_phoff, address)) {
            return true;
        }
        VECTOR_FREE(&image->headers);
    }
    return false;
}

static bool has_moved_headers(const struct image *image, uint64_t start, Elf64_Ehdr *header) {
    return read_elf_header(image_bytes(image, start, sizeof(*header)), header) &&
           header->e_phoff >
               SMALLEST_PAGE - smaller(header->e_phnum * sizeof(Elf64_Phdr), SMALLEST_PAGE);
}

static bool read_headers_at(struct image *image, uint64_t start) {
    Elf64_Ehdr header;
    if (!(has_moved_headers(image, start, &header)
              ? read_moved_headers(image, start, &header)
              : read_program_headers(image_bytes(image, start, SMALLEST_PAGE), &image->headers))) {
        return false;
    }
    const Elf64_Phdr *first = find_program_header(&image->headers, PT_LOAD);
    image->bias = start - (first->p_vaddr - first->p_offset);
    image_measure(image);
    return true;
}

/* An ELF file that was merely mapped, and not loaded, has its last segment elsewhere. */
static bool was_loaded(const struct image *image) {
    size_t last = image->headers.count - 1;
    while (image->headers.items[last].p_type != PT_LOAD) {
        last--;
    }
    return image_load_fits(image, &image->headers.items[last]);
}

/* For a file whose program headers the dump lacks: its extent, and whether it seems to hold code.
 */
static bool measure_by_mappings(struct image *image, size_t first) {
    const struct process *process = image->process;
    const struct file_mapping *mappings = process->mappings.items;
    bool is_code = strstr(basename(mappings[first].path), ".so") != NULL;
    image->bias = image->module.start = mappings[first].start;
    for (size_t index = first;
         index < smaller(process->mappings.count, first + LIMIT_MODULE_SEGMENTS) &&
         strcmp(mappings[index].path, mappings[first].path) == 0;
         index++) {
        const struct segment *segment = memory_segment(&process->memory, mappings[index].start);
        is_code = is_code || (segment != NULL && (segment->permissions & SEGMENT_EXECUTABLE) != 0);
        image->module.end = mappings[index].end;
    }
    return is_code;
}

static bool measure_mapped_file(struct image *image, size_t first) {
    const uint64_t start = image->process->mappings.items[first].start;
    if (read_headers_at(image, start)) {
        return was_loaded(image);
    }
    Elf64_Ehdr header;
    const bool lacks_headers = memory_view(&image->process->memory, start, SELFMAG) == NULL ||
                               has_moved_headers(image, start, &header);
    return lacks_headers && measure_by_mappings(image, first);
}

static void add_image(struct image_set *images, struct image *image, bool wanted) {
    if (wanted && images->count < LIMIT_MODULES && image->module.start < image->module.end) {
        VECTOR_PUSH(images, *image);
    } else {
        VECTOR_FREE(&image->headers);
    }
}

static void add_mapped_files(struct process *process, struct image_set *images) {
    for (size_t index = 0; index < process->mappings.count; index++) {
        const struct file_mapping *mapping = &process->mappings.items[index];
        if (mapping->file_offset != 0 ||
            (images->count > 0 && image_holds(&images->items[images->count - 1], mapping->start))) {
            continue;
        }
        struct image image = {.process = process};
        const bool is_module = measure_mapped_file(&image, index);
        if (is_module) {
            name_image(&image, mapping->path);
        }
        add_image(images, &image, is_module);
    }
}

/* The loader's r_debug lies in its own data and records its own address, so it can be found with
 * no symbol and no file. Returns the head of its list, or 0. */
static uint64_t find_link_map(const struct process *process) {
    const uint64_t base = process->loader_base;
    for (uint64_t offset = 0; base != 0 && offset < LOADER_MOST_BYTES; offset += sizeof(base)) {
        const uint8_t *debug = memory_view(&process->memory, base + offset, DEBUG_BYTES);
        uint64_t previous = 0;
        if (debug != NULL && load_u64(debug + DEBUG_LOADER_BASE) == base &&
            (load_u32(debug) == 1 || load_u32(debug) == 2) &&
            memory_peek(&process->memory, load_u64(debug + DEBUG_MAP) + LINK_PREVIOUS,
                        sizeof(previous), &previous) &&
            previous == 0) {
            return load_u64(debug + DEBUG_MAP);
        }
    }
    return 0;
}

static void add_link(struct process *process, const uint8_t *link, struct image_set *images) {
    const uint64_t bias = load_u64(link + LINK_BIAS);
    struct image image = {.process = process, .bias = bias, .module.start = bias};
    image.dynamic = load_u64(link + LINK_DYNAMIC);
    const struct segment *data = memory_segment(&process->memory, image.dynamic);
    if (bias == 0 || data == NULL) {
        return;
    }
    if (!read_headers_at(&image, bias)) {
        image.module.end = data->end;
    }
    /* The executable comes first and has no name here; the loader's own lies in the executable. */
    const char *path = "";
    if (!succeeded(memory_string(&process->memory, load_u64(link + LINK_NAME), &path))) {
        path = bias == process->loader_base ? "ld.so" : "";
    }
    if (*path == '\0' &&
        !succeeded(memory_string(&process->memory, process->program_name, &path))) {
        path = "(program)";
    }
    name_image(&image, path);
    add_image(images, &image, true);
}

static void add_linked(struct process *process, struct image_set *images) {
    uint64_t previous = 0;
    uint64_t address = find_link_map(process);
    for (uint32_t count = 0; address != 0 && count < LIMIT_MODULES; count++) {
        const uint8_t *link =
            memory_view(&process->memory, address, LINK_PREVIOUS + sizeof(address));
        if (link == NULL || load_u64(link + LINK_PREVIOUS) != previous) {
            return;
        }
        add_link(process, link, images);
        previous = address;
        address = load_u64(link + LINK_NEXT);
    }
}

static bool is_known(const struct image_set *images, uint64_t address) {
    for (size_t index = 0; index < images->count; index++) {
        if (image_holds(&images->items[index], address)) {
            return true;
        }
    }
    return false;
}

/* Beside a list of mapped files, this adds only the vDSO, which has no file. */
static void add_by_headers(struct process *process, struct image_set *images) {
    const uint8_t needed = process->mappings.count > 0 ? SEGMENT_EXECUTABLE : SEGMENT_READABLE;
    for (size_t index = 0; index < process->memory.segments.count; index++) {
        const struct segment *segment = &process->memory.segments.items[index];
        struct image image = {.process = process, .module.name = "a library"};
        if (segment->path != NULL ||
            (segment->permissions & (needed | SEGMENT_WRITABLE)) != needed ||
            !read_headers_at(&image, segment->start)) {
            continue;
        }
        const bool is_new = !is_known(images, segment->start);
        struct dynamic_symbols table;
        if (is_new) {
            const bool named =
                succeeded(image_dynamic_symbols(&image, &table)) && table.soname != NULL;
            name_image(&image, named ? table.soname : "(unnamed)");
        }
        add_image(images, &image, is_new);
    }
}

void images_discover(struct process *process, struct image_set *images) {
    if (process->mappings.count > 0) {
        add_mapped_files(process, images);
    } else {
        add_linked(process, images);
    }
    add_by_headers(process, images);
}
