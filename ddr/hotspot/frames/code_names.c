/* Naming what lies at a code address: interpreter codelets, stubs and compiled methods. */
#include "core/base/limits.h"
#include "ddr/hotspot/frames/scopes.h"

struct named_code {
    struct address_range range;
    const char *name;
};

struct named_code_list VECTOR_OF(struct named_code);

static int compare_named(const void *left, const void *right) {
    return compare_unsigned(((const struct named_code *)left)->range.start,
                            ((const struct named_code *)right)->range.start);
}

static void release_list(void *product) {
    VECTOR_FREE((struct named_code_list *)product);
}

struct codelet_layout {
    struct vm_field queue, buffer, begin, end, size, description;
};

static struct error *build_codelets(void *owner, void *product, struct notes *notes) {
    (void)notes;
    static const struct layout_row rows[] = {
        REQUIRED_FIELD(struct codelet_layout, queue, "AbstractInterpreter::_code"),
        REQUIRED_FIELD(struct codelet_layout, buffer, "StubQueue::_stub_buffer"),
        REQUIRED_FIELD(struct codelet_layout, begin, "StubQueue::_queue_begin"),
        REQUIRED_FIELD(struct codelet_layout, end, "StubQueue::_queue_end"),
        REQUIRED_FIELD(struct codelet_layout, size, "InterpreterCodelet::_size"),
        REQUIRED_FIELD(struct codelet_layout, description, "InterpreterCodelet::_description"),
    };
    const struct hotspot *hotspot = owner;
    struct named_code_list *codelets = product;
    struct codelet_layout layout;
    TRY(LAYOUT_BIND(&hotspot->layout, rows, &layout));
    struct reader reader = hotspot_reader(hotspot);
    const uint64_t queue = reader_field(&reader, 0, layout.queue);
    const uint64_t buffer = reader_field(&reader, queue, layout.buffer);
    const uint64_t end = buffer + reader_field(&reader, queue, layout.end);
    uint64_t codelet = buffer + reader_field(&reader, queue, layout.begin);
    while (codelet < end && codelets->count < LIMIT_CODE_STUBS && reader.error == NULL) {
        const uint64_t next = codelet + (uint32_t)reader_field(&reader, codelet, layout.size);
        const char *name =
            reader_string(&reader, reader_field(&reader, codelet, layout.description));
        VECTOR_PUSH(codelets, (struct named_code){{codelet, next}, name});
        codelet = next > codelet ? next : end;
    }
    return reader.error;
}

/* The VM lists its stubs, but exports neither the list nor the layout of its links. A link starts
 * with the next one, a group and a name; the code's bounds follow, in JDK 8 after a number. */
enum {
    STUB_NAME_OFFSET = 16,
    STUB_BOUNDS_OFFSET = 24,
    STUB_SEARCH_BYTES = 1 << 20,
};

static bool read_stub(struct hotspot *hotspot, uint64_t link, struct named_code *stub) {
    const uint64_t bounds = STUB_BOUNDS_OFFSET + (hotspot->features.stub_links_have_index ? 8 : 0);
    const uint8_t *bytes = memory_view(hotspot->memory, link, bounds + 16);
    if (bytes == NULL) {
        return false;
    }
    stub->range = (struct address_range){load_u64(bytes + bounds), load_u64(bytes + bounds + 8)};
    return hotspot_blob_at(hotspot, stub->range.start) != NULL &&
           succeeded(
               memory_string(hotspot->memory, load_u64(bytes + STUB_NAME_OFFSET), &stub->name));
}

/* Takes the word at `head` for the list. It is, if that has the call stub where we know it lies. */
static bool read_stubs(struct hotspot *hotspot, uint64_t head, uint64_t in_call_stub,
                       struct named_code_list *stubs) {
    bool confirmed = false;
    struct named_code stub;
    stubs->count = 0;
    for (uint64_t link = head; stubs->count < LIMIT_CODE_STUBS &&
                               memory_peek(hotspot->memory, link, 8, &link) &&
                               read_stub(hotspot, link, &stub);) {
        confirmed |= range_holds(stub.range, in_call_stub) && strcmp(stub.name, "call_stub") == 0;
        VECTOR_PUSH(stubs, stub);
    }
    return confirmed;
}

static struct error *build_stubs(void *owner, void *product, struct notes *notes) {
    (void)notes;
    struct hotspot *hotspot = owner;
    struct named_code_list *stubs = product;
    const struct layout_field *neighbour =
        layout_field(&hotspot->layout, "StubRoutines::_call_stub_return_address");
    uint64_t in_call_stub;
    if (neighbour == NULL || !memory_peek(hotspot->memory, neighbour->offset, 8, &in_call_stub)) {
        return NULL;
    }
    /* The linker puts the list's head close to this other variable of the stubs. */
    for (uint64_t distance = 8; distance < STUB_SEARCH_BYTES; distance += 8) {
        if (read_stubs(hotspot, neighbour->offset + distance, in_call_stub, stubs) ||
            read_stubs(hotspot, neighbour->offset - distance, in_call_stub, stubs)) {
            VECTOR_SORT(stubs, compare_named);
            return NULL;
        }
    }
    stubs->count = 0;
    return NULL;
}

static void name_from_list(struct hotspot *hotspot, const struct lazy_recipe *recipe,
                           uint64_t address, struct code_location *location) {
    const struct named_code_list *list;
    if (!succeeded(lazy_get(&hotspot->vm.lazies, recipe, hotspot, NULL, &list))) {
        return;
    }
    size_t low = 0;
    for (size_t high = list->count; low < high;) {
        const size_t middle = (low + high) / 2;
        low = list->items[middle].range.start <= address ? middle + 1 : low;
        high = list->items[middle].range.start <= address ? high : middle;
    }
    if (low > 0 && range_holds(list->items[low - 1].range, address)) {
        location->name = list->items[low - 1].name;
        location->start = list->items[low - 1].range.start;
    }
}

static void name_compiled(struct hotspot *hotspot, uint64_t address,
                          struct code_location *location) {
    const struct code_blob *blob = location->blob;
    const struct code_site *site;
    if (blob->method == NULL) {
        return;
    }
    location->name = blob->method->full_name;
    location->method = blob->method;
    if (blob->kind == BLOB_COMPILED && range_holds(blob->code, address) &&
        succeeded(hotspot_code_site(hotspot, blob, address, &site)) && site->scope_count > 0) {
        location->method = site->scopes[0].method;
        location->bytecode_index = site->scopes[0].bytecode_index;
        location->line = site->scopes[0].line;
        location->exact = site->exact;
    }
}

bool hotspot_locate_code(struct hotspot *hotspot, uint64_t address,
                         struct code_location *location) {
    static const struct lazy_recipe codelets = {sizeof(struct named_code_list), build_codelets,
                                                release_list};
    static const struct lazy_recipe stubs = {sizeof(struct named_code_list), build_stubs,
                                             release_list};
    const struct code_blob *blob = hotspot_blob_at(hotspot, address);
    if (blob == NULL) {
        return false;
    }
    *location = (struct code_location){
        .blob = blob,
        .name = blob->name,
        .start = address >= blob->code.start ? blob->code.start : blob->address,
        .bytecode_index = -1,
        .line = -1,
    };
    if (blob->kind == BLOB_INTERPRETER) {
        name_from_list(hotspot, &codelets, address, location);
    } else if (blob->kind != BLOB_STUB) {
        name_compiled(hotspot, address, location);
    } else if (blob->frame_bytes == 0) {
        name_from_list(hotspot, &stubs, address, location);
    }
    return true;
}
