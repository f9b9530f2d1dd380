#include "ddr/analysis/memory/describe.h"

#include "ddr/analysis/threads/target_threads.h"
#include "ddr/hotspot/frames/code.h"
#include "ddr/hotspot/gc/z_heap.h"
#include "ddr/hotspot/metadata/method_search.h"
#include "ddr/model/java_text.h"

enum {
    STRING_UNITS_SHOWN = 120
};

struct describing {
    struct target *target;
    struct vm *vm;           /* null unless its classes can be read */
    struct hotspot *hotspot; /* likewise */
    struct text *text;
    bool may_search; /* the whole heap, where nothing less finds the object around an address */
};

static void append_object(const struct describing *describing, const struct java_object *object) {
    struct text *text = describing->text;
    const struct java_class *mirrored = vm_class_of_mirror(describing->vm, object->address);
    struct text string = {0};
    uint32_t length = 0;
    text_append(text, object->type->name);
    if (mirrored != NULL) {
        text_format(text, " of %s", mirrored->name);
    } else if (object->type->kind != CLASS_INSTANCE) {
        text_format(text, " of length %" PRIu32, object->length);
    } else if (java_is_string(object) &&
               succeeded(java_append_string(describing->vm, object, STRING_UNITS_SHOWN, &string,
                                            &length))) {
        text_append(text, " \"");
        text_append_bytes(text, text_string(&string), string.length);
        text_append(text, length > STRING_UNITS_SHOWN ? "\"..." : "\"");
    }
    text_format(text, "  !object " ADDRESS_FORMAT, object->address);
    text_free(&string);
}

static bool is_in_heap(const struct describing *describing, uint64_t address) {
    return describing->hotspot == NULL || hotspot_heap_may_hold(describing->hotspot, address);
}

static bool describe_object(const struct describing *describing, uint64_t word) {
    struct java_object object = {0};
    if (describing->hotspot != NULL) {
        word = hotspot_resolve(describing->hotspot, word);
    }
    if (describing->vm == NULL || word == 0 || !is_in_heap(describing, word) ||
        !succeeded(vm_object_at(describing->vm, word, &object))) {
        return false;
    }
    append_object(describing, &object);
    return true;
}

static const struct java_field *field_at(const struct describing *describing,
                                         const struct java_class *type, bool statics,
                                         uint64_t offset) {
    for (; type != NULL; type = statics ? NULL : type->super) {
        for (uint32_t index = 0; index < type->field_count; index++) {
            const struct java_field *field = &type->fields[index];
            const uint32_t width = field_type(field) == 'L' ? describing->vm->reference_bytes
                                                            : primitive_bytes(field_type(field));
            if (field_is_static(field) == statics && offset - field->offset < width) {
                return field;
            }
        }
    }
    return NULL;
}

static bool describe_part(const struct describing *describing, uint64_t word) {
    struct java_object object = {0};
    if (describing->hotspot == NULL || !is_in_heap(describing, word)) {
        return false;
    }
    if (z_heap_of(describing->hotspot) != NULL && !describing->may_search) {
        text_format(describing->text, "in the Java heap  !whatis " ADDRESS_FORMAT, word);
        return true;
    }
    if (!succeeded(hotspot_object_containing(describing->hotspot, word, &object))) {
        return false;
    }
    const uint64_t offset = word - object.address;
    const struct java_field *field = field_at(describing, object.type, false, offset);
    const struct java_field *static_field =
        field_at(describing, vm_class_of_mirror(describing->vm, object.address), true, offset);
    const uint64_t index =
        (offset - object.type->instance_bytes) >> hotspot_class_of(object.type)->element_shift;
    if (static_field != NULL) {
        text_format(describing->text, "static %s.%s in ", static_field->owner->name,
                    static_field->name);
    } else if (field != NULL) {
        text_format(describing->text, "field %s of ", field->name);
    } else if (index < object.length) {
        text_format(describing->text, "element [%" PRIu64 "] of ", index);
    } else {
        text_format(describing->text, "%" PRIu64 " bytes into ", offset);
    }
    append_object(describing, &object);
    return true;
}

static bool describe_class(const struct describing *describing, uint64_t word) {
    const struct hotspot_class *type =
        describing->hotspot != NULL ? hotspot_class_at(describing->hotspot->classes, word) : NULL;
    if (type != NULL) {
        text_format(describing->text, "class %s  !class " ADDRESS_FORMAT, type->java.name, word);
    }
    return type != NULL;
}

static bool describe_method(const struct describing *describing, uint64_t word) {
    const struct hotspot_method *method =
        describing->hotspot != NULL ? hotspot_method_at(describing->hotspot, word) : NULL;
    if (method != NULL) {
        text_format(describing->text, "method %s%s  !method " ADDRESS_FORMAT, method->full_name,
                    method->signature, word);
    }
    return method != NULL;
}

static bool describe_bytecode(const struct describing *describing, uint64_t word) {
    const struct hotspot_method *method =
        describing->hotspot != NULL ? hotspot_method_with_code_at(describing->hotspot, word) : NULL;
    if (method == NULL) {
        return false;
    }
    const int32_t index = (int32_t)(word - method->code_address);
    text_format(describing->text, "bytecode %" PRId32 " of %s", index, method->full_name);
    if (method_line_at(method, index) >= 0) {
        text_format(describing->text, ", line %" PRId32, method_line_at(method, index));
    }
    text_format(describing->text, "  !bytecodes " ADDRESS_FORMAT, method->address);
    return true;
}

static bool describe_code(const struct describing *describing, uint64_t word) {
    static const char *const kinds[] = {
        [BLOB_STUB] = "stub",
        [BLOB_INTERPRETER] = "the interpreter's",
        [BLOB_COMPILED] = "compiled",
        [BLOB_NATIVE_WRAPPER] = "the wrapper of native",
    };
    struct code_location location = {0};
    if (describing->hotspot == NULL || !hotspot_locate_code(describing->hotspot, word, &location)) {
        return false;
    }
    const struct code_blob *blob = location.blob;
    if (word < blob->code.start || word >= blob->code.end) {
        text_format(describing->text, "data of %s %s  !CodeBlob " ADDRESS_FORMAT, kinds[blob->kind],
                    location.name, blob->address);
        return true;
    }
    text_format(describing->text, "%s %s+0x%" PRIx64, kinds[blob->kind], location.name,
                word - location.start);
    if (location.method != NULL && location.method != blob->method) {
        text_format(describing->text, ", in inlined %s", location.method->full_name);
    }
    if (location.method != NULL && location.line >= 0) {
        text_format(describing->text, ", %sline %" PRId32, location.exact ? "" : "near ",
                    location.line);
    }
    text_format(describing->text, "  !disasm " ADDRESS_FORMAT, word);
    return true;
}

/* Threads by ascending address and by ascending stack, since every slot of every stack asks. */
struct thread_range {
    uint64_t start;
    uint64_t end;
    const struct java_thread *thread;
};

struct thread_ranges VECTOR_OF(struct thread_range);

static int compare_ranges(const void *left, const void *right) {
    return compare_unsigned(((const struct thread_range *)left)->start,
                            ((const struct thread_range *)right)->start);
}

static int locate_in_range(const void *word, const void *item) {
    const struct thread_range *range = item;
    return *(const uint64_t *)word < range->start ? -1 : *(const uint64_t *)word >= range->end;
}

static struct error *list_thread_ranges(void *owner, void *product, struct notes *notes) {
    struct target *target = owner;
    struct thread_ranges *ranges = product;
    const struct hotspot *hotspot = hotspot_of(target->vm);
    const struct layout_type *type =
        hotspot != NULL ? layout_type(&hotspot->layout, "JavaThread") : NULL;
    const struct thread_list *threads = NULL;
    if (!succeeded(target_threads(target, false, notes, &threads))) {
        return NULL;
    }
    for (size_t index = 0; index < threads->count; index++) {
        const struct java_thread *thread = threads->items[index];
        const uint64_t size = type != NULL && thread->is_java ? type->size : 1;
        if (thread->address != 0) {
            VECTOR_PUSH(ranges,
                        (struct thread_range){thread->address, thread->address + size, thread});
        }
        if (thread->stack_low < thread->stack_high) {
            VECTOR_PUSH(ranges,
                        (struct thread_range){thread->stack_low, thread->stack_high, thread});
        }
    }
    VECTOR_SORT(ranges, compare_ranges);
    return NULL;
}

static void release_thread_ranges(void *product) {
    VECTOR_FREE((struct thread_ranges *)product);
}

static bool describe_thread(const struct describing *describing, uint64_t word) {
    static const struct lazy_recipe recipe = {sizeof(struct thread_ranges), list_thread_ranges,
                                              release_thread_ranges};
    struct target *target = describing->target;
    const struct thread_ranges *ranges = NULL;
    if (!succeeded(lazy_get(&target->lazies, &recipe, target, NULL, &ranges)) ||
        ranges->count == 0) {
        return false;
    }
    const struct thread_range *range =
        bsearch(&word, ranges->items, ranges->count, sizeof(*range), locate_in_range);
    if (range == NULL) {
        return false;
    }
    const struct java_thread *thread = range->thread;
    const bool in_stack = range->start != thread->address;
    if (in_stack) {
        text_append(describing->text, "in the stack of ");
    } else if (word != thread->address) {
        text_format(describing->text, "0x%" PRIx64 " bytes into ", word - thread->address);
    }
    if (thread->name != NULL) {
        text_format(describing->text, "thread \"%s\"", thread->name);
    } else {
        text_format(describing->text, "thread %" PRIu32, thread->tid);
    }
    if (!in_stack && describing->hotspot != NULL) {
        text_format(describing->text, "  !%s " ADDRESS_FORMAT,
                    thread->is_java ? "JavaThread" : "Thread", thread->address);
    }
    return true;
}

static bool describe_symbol(const struct describing *describing, uint64_t word) {
    struct process *process = describing->target->process;
    struct native_location location = {0};
    if (process == NULL || !native_locate(process, word, &location)) {
        return false;
    }
    if (location.symbol == NULL) {
        text_format(describing->text, "%s+0x%" PRIx64, location.module->name, location.offset);
    } else {
        text_format(describing->text, "%s+0x%" PRIx64 " in %s", location.symbol, location.offset,
                    location.module->name);
    }
    return true;
}

/* A register or a slot can hold a reference in its compressed form. */
static bool describe_compressed(const struct describing *describing, uint64_t word) {
    const struct hotspot *hotspot = describing->hotspot;
    if (hotspot == NULL || hotspot->format.reference_bytes != sizeof(uint32_t) ||
        word > UINT32_MAX || !describe_object(describing, hotspot_decode(hotspot, word))) {
        return false;
    }
    text_append(describing->text, ", if it is a compressed reference");
    return true;
}

static bool describe_mapping(const struct describing *describing, uint64_t word) {
    const struct memory *memory = NULL;
    const struct segment *segment =
        succeeded(target_memory(describing->target, &memory)) ? memory_segment(memory, word) : NULL;
    if (segment == NULL) {
        return false;
    }
    if (segment->path != NULL) {
        text_format(describing->text, "in a mapping of %s", segment->path);
    } else if (describing->hotspot != NULL && describing->hotspot->collector != COLLECTOR_Z &&
               is_in_heap(describing, word)) {
        text_append(describing->text, "in the Java heap, outside any object");
    } else {
        text_append(describing->text, segment->permissions == 0 ? "in memory that allows no access"
                                                                : "in anonymous memory");
    }
    if (segment->state == SEGMENT_PRESENT) {
        text_format(describing->text, "  !hexdump " ADDRESS_FORMAT, word);
    }
    return true;
}

static bool (*const describers[])(const struct describing *describing, uint64_t word) = {
    describe_object, describe_part,   describe_class,    describe_method,     describe_code,
    describe_thread, describe_symbol, describe_bytecode, describe_compressed, describe_mapping,
};

static bool describe(struct describing describing, uint64_t word) {
    const struct target *target = describing.target;
    const struct class_list *classes = NULL;
    if (target->vm != NULL && succeeded(vm_classes(target->vm, NULL, &classes))) {
        describing.vm = target->vm;
        describing.hotspot = hotspot_of(target->vm);
    }
    for (size_t index = 0; index < COUNT_OF(describers) && word != 0; index++) {
        if (describers[index](&describing, word)) {
            return true;
        }
    }
    return false;
}

bool describe_word(struct target *target, uint64_t word, struct text *description) {
    return describe((struct describing){.target = target, .text = description}, word);
}

bool describe_word_fully(struct target *target, uint64_t word, struct text *description) {
    return describe((struct describing){.target = target, .text = description, .may_search = true},
                    word);
}
