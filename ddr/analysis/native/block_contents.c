/* What a block with no owner says about itself: its C++ class, or the text that it begins with.
 * Vtables and type_info are laid out as in the Itanium C++ ABI. */
#include <libiberty/demangle.h>

#include "core/base/bytes.h"
#include "core/native/modules.h"
#include "ddr/analysis/native/native_groups.h"

enum {
    SHORTEST_TEXT = 4,
    LONGEST_CLASS_NAME = 1000,
};

static size_t printable_length(const uint8_t *bytes, size_t size) {
    size_t length = 0;
    while (length < size && bytes[length] >= ' ' && bytes[length] <= '~') {
        length++;
    }
    return length;
}

bool block_text(const struct native_graph *graph, uint32_t node, char *text, size_t size) {
    const struct address_range block = node_memory(graph, node);
    /* The second place is for a block with the header of NMT, or with two words of its own. */
    for (uint64_t start = block.start;
         start <= block.start + TRACKING_HEADER_BYTES && start < block.end;
         start += TRACKING_HEADER_BYTES) {
        const size_t room = smaller(size - 1, block.end - start);
        const uint8_t *bytes = memory_view(&graph->process->memory, start, room);
        const size_t length = bytes != NULL ? printable_length(bytes, room) : 0;
        /* The six bytes of a pointer are sometimes all printable. */
        if (length >= SHORTEST_TEXT &&
            (length != 6 || room < sizeof(uint64_t) ||
             memory_segment(&graph->process->memory, load_u64(bytes)) == NULL)) {
            memcpy(text, bytes, length);
            text[length] = '\0';
            return true;
        }
    }
    return false;
}

/* The word before a vtable's functions points at a type_info, whose second word is the name. */
static bool append_type_name(struct process *process, uint64_t vtable, struct text *name) {
    struct reader reader = {.memory = &process->memory};
    const uint64_t type_info = reader_word(&reader, vtable - sizeof(uint64_t));
    const uint64_t spelling = reader_word(&reader, type_info + sizeof(uint64_t));
    const char *mangled = reader_string(&reader, spelling);
    if (!succeeded(reader.error) || module_at(process, spelling) == NULL ||
        strlen(mangled) > LONGEST_CLASS_NAME) {
        return false;
    }
    char *demangled = cplus_demangle_v3(mangled + (*mangled == '*'), DMGL_TYPES);
    if (demangled != NULL) {
        text_append(name, demangled);
    }
    const bool is_named = demangled != NULL;
    free(demangled);
    return is_named;
}

static void append_class_name(struct process *process, uint64_t vtable, struct text *name) {
    static const char prefix[] = "vtable for ";
    struct native_location location;
    if (append_type_name(process, vtable, name) || !native_symbol(process, vtable, &location)) {
        return;
    }
    if (location.symbol != NULL && string_starts_with(location.symbol, prefix)) {
        text_append(name, location.symbol + strlen(prefix));
    } else {
        text_format(name, "%s+" ADDRESS_FORMAT, location.module->name,
                    vtable - location.module->start);
    }
}

uint64_t block_vtable(const struct native_graph *graph, uint32_t node, struct text *name) {
    struct process *process = graph->process;
    uint64_t vtable = 0;
    uint64_t offset_to_top = 0;
    uint64_t function = 0;
    if (!memory_peek(&process->memory, node_memory(graph, node).start, sizeof(vtable), &vtable) ||
        module_at(process, vtable) == NULL ||
        !memory_peek(&process->memory, vtable - 2 * sizeof(vtable), sizeof(vtable),
                     &offset_to_top) ||
        !memory_peek(&process->memory, vtable, sizeof(vtable), &function) || offset_to_top != 0 ||
        module_at(process, function) == NULL) {
        return 0;
    }
    if (name != NULL) {
        append_class_name(process, vtable, name);
    }
    return vtable;
}
