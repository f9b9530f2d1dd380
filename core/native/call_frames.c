#include "core/native/call_frames.h"

#include <dwarf.h>

#include "core/base/address_map.h"
#include "core/base/limits.h"

#define EXPRESSION_DEPTH 16

struct call_frames {
    uint8_t *file;
    Elf *elf;
    Dwarf_CFI *rules;
    struct address_map cache; /* thousands of threads rest at the same few addresses */
};

struct small_file {
    Elf64_Ehdr header;
    Elf64_Phdr index;
};

static const Elf64_Phdr *load_holding(const struct image *image, uint64_t address) {
    for (size_t index = 0; index < image->headers.count; index++) {
        const Elf64_Phdr *header = &image->headers.items[index];
        if (header->p_type == PT_LOAD && address - header->p_vaddr < header->p_filesz) {
            return header;
        }
    }
    return NULL;
}

/* Where .eh_frame begins in the file's addresses, if its index says so in the usual encoding. */
static bool find_eh_frame(const struct image *image, const Elf64_Phdr *index, uint64_t *address) {
    const size_t width = sizeof(uint32_t);
    const uint8_t *bytes =
        memory_view(&image->process->memory, image->bias + index->p_vaddr, 2 * width);
    if (bytes == NULL || bytes[1] != (DW_EH_PE_pcrel | DW_EH_PE_sdata4)) {
        return false;
    }
    *address = index->p_vaddr + width + (uint64_t)sign_extend(load_u32(bytes + width), width);
    return true;
}

/* libdw reads the rules only from an ELF file, so one is made that holds nothing else. Nothing
 * gives the size of .eh_frame: it ends before its segment does. */
static size_t make_small_file(const struct image *image, uint8_t **file) {
    const Elf64_Phdr *index = find_program_header(&image->headers, PT_GNU_EH_FRAME);
    uint64_t frames = 0;
    if (index == NULL || !find_eh_frame(image, index, &frames)) {
        return 0;
    }
    const Elf64_Phdr *load = load_holding(image, larger(frames, index->p_vaddr));
    const uint64_t start = smaller(frames, index->p_vaddr) & ~(uint64_t)(sizeof(uint64_t) - 1);
    const uint64_t size = load != NULL ? load->p_vaddr + load->p_filesz - start : 0;
    const struct cursor header = image_bytes(image, image->module.start, sizeof(Elf64_Ehdr));
    if (size == 0 || size > LIMIT_CALL_FRAME_BYTES || header.size < sizeof(Elf64_Ehdr)) {
        return 0;
    }
    struct small_file start_of_file = {.index = *index};
    memcpy(&start_of_file.header, header.bytes, header.size);
    start_of_file.header.e_phoff = offsetof(struct small_file, index);
    start_of_file.header.e_phnum = 1;
    start_of_file.header.e_shoff = start_of_file.header.e_shnum = 0;
    start_of_file.index.p_offset = sizeof(start_of_file) + (index->p_vaddr - start);
    *file = allocate(1, sizeof(start_of_file) + size);
    memcpy(*file, &start_of_file, sizeof(start_of_file));
    return succeeded(memory_read(&image->process->memory, image->bias + start,
                                 *file + sizeof(start_of_file), size))
               ? sizeof(start_of_file) + size
               : 0;
}

static struct error *open_call_frames(void *owner, void *product, struct notes *notes) {
    (void)notes;
    struct call_frames *frames = product;
    const size_t size = make_small_file(owner, &frames->file);
    frames->elf = size > 0 ? elf_memory((char *)frames->file, size) : NULL;
    /* A static executable has no index, so there only its file's section headers find the rules. */
    Elf *elf = frames->elf != NULL ? frames->elf : image_file(owner)->elf;
    frames->rules = elf != NULL ? dwarf_getcfi_elf(elf) : NULL;
    return NULL;
}

static void close_call_frames(void *product) {
    struct call_frames *frames = product;
    for (size_t index = 0; index < frames->cache.capacity; index++) {
        free((void *)frames->cache.slots[index].value);
    }
    address_map_free(&frames->cache);
    dwarf_cfi_end(frames->rules);
    elf_end(frames->elf);
    free(frames->file);
}

Dwarf_Frame *call_frame_at(struct image *image, uint64_t address) {
    static const struct lazy_recipe recipe = {sizeof(struct call_frames), open_call_frames,
                                              close_call_frames};
    struct call_frames *frames = lazy_infallible(&image->lazies, &recipe, image);
    Dwarf_Frame *frame = address_map_get(&frames->cache, address);
    if (frame != NULL) {
        return frame;
    }
    if (dwarf_cfi_addrframe(frames->rules, address - image->bias, &frame) != 0 &&
        dwarf_cfi_addrframe(dwarf_getcfi(image_frame_dwarf(image)), address - image->bias,
                            &frame) != 0) {
        return NULL;
    }
    address_map_put(&frames->cache, address, frame);
    return frame;
}

/* The operations that push a value. False for any other, or a register that is not known. */
static bool operand_of(const struct frame_state *state, const Dwarf_Op *step, uint64_t *value) {
    uint64_t number = step->number;
    uint64_t offset = 0;
    if (step->atom >= DW_OP_lit0 && step->atom <= DW_OP_lit31) {
        *value = (uint64_t)step->atom - DW_OP_lit0;
        return true;
    }
    if (step->atom == DW_OP_call_frame_cfa ||
        (step->atom >= DW_OP_const1u && step->atom <= DW_OP_consts)) {
        *value = step->atom == DW_OP_call_frame_cfa ? state->frame_address : step->number;
        return true;
    }
    if (step->atom >= DW_OP_breg0 && step->atom <= DW_OP_breg31) {
        number = (uint64_t)step->atom - DW_OP_breg0;
        offset = step->number;
    } else if (step->atom == DW_OP_bregx) {
        offset = step->number2;
    } else if (step->atom != DW_OP_regx) {
        return false;
    }
    if (number >= REGISTERS_MOST || !registers_know(state->registers, (uint32_t)number)) {
        return false;
    }
    *value = state->registers->values[number] + offset;
    return true;
}

/* Those that linkers and compilers use for the PLT and for realigned stacks. */
static bool combine(uint8_t operation, uint64_t *left, uint64_t right) {
    switch (operation) {
    case DW_OP_plus:
        *left += right;
        return true;
    case DW_OP_minus:
        *left -= right;
        return true;
    case DW_OP_mul:
        *left *= right;
        return true;
    case DW_OP_and:
        *left &= right;
        return true;
    case DW_OP_shl:
        *left = right < 64 ? *left << right : 0;
        return true;
    case DW_OP_ge:
        *left = (int64_t)*left >= (int64_t)right;
        return true;
    default:
        return false;
    }
}

struct error *call_frame_evaluate(const struct frame_state *state, const Dwarf_Op *steps,
                                  size_t count, uint64_t *result) {
    uint64_t stack[EXPRESSION_DEPTH];
    size_t depth = 0;
    bool understood = true;
    for (const Dwarf_Op *step = steps; understood && step < steps + count; step++) {
        if (depth < EXPRESSION_DEPTH && operand_of(state, step, &stack[depth])) {
            depth++;
        } else if (depth > 0 && step->atom == DW_OP_plus_uconst) {
            stack[depth - 1] += step->number;
        } else if (depth > 0 && step->atom == DW_OP_deref) {
            TRY(memory_read_unsigned(state->memory, stack[depth - 1], sizeof(uint64_t),
                                     &stack[depth - 1]));
        } else if (depth > 1 && combine(step->atom, &stack[depth - 2], stack[depth - 1])) {
            depth--;
        } else {
            understood = step->atom == DW_OP_stack_value;
        }
    }
    if (!understood || depth == 0) {
        return error_create(ERROR_UNSUPPORTED, "the frame's unwinding rules need a register that "
                                               "is not known, or cannot be understood");
    }
    *result = stack[depth - 1];
    return NULL;
}
