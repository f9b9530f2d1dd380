/* A compiled frame that is being replaced by interpreted ones. The stack then holds neither, or
 * empty skeletons of the new frames; the thread's vframeArray has what they are to be filled with.
 */
#include "core/base/limits.h"
#include "ddr/hotspot/frames/walk.h"

enum {
    WORD = sizeof(uint64_t),
    /* A vframeArrayElement has its monitors, its locals and its operands after its Method. */
    LOCALS_AFTER_METHOD = 2 * WORD,
    OPERANDS_AFTER_METHOD = 3 * WORD,
    VALUE_AFTER_TYPE = WORD, /* in a StackValue */
    FRAME_PC = WORD,         /* in a frame, after its sp */
    FRAME_SEARCH_WORDS = 10,
    FIXED_AND_MONITOR_WORDS = 256,
    INLINED_MOST = 1024,
};

struct array_layout {
    struct vm_field head, original, caller, count, method, bytecode_index, length, values;
    int64_t array_bytes, element_bytes;
};

#define FIELD(...) REQUIRED_FIELD(struct array_layout, __VA_ARGS__)

static struct error *bind_layout(void *owner, void *product, struct notes *notes) {
    static const struct layout_row rows[] = {
        FIELD(head, "JavaThread::_vframe_array_head"),
        FIELD(original, "vframeArray::_original"),
        FIELD(caller, "vframeArray::_caller"),
        FIELD(count, "vframeArray::_frames"),
        FIELD(method, "vframeArrayElement::_method"),
        FIELD(bytecode_index, "vframeArrayElement::_bci"),
        FIELD(length, "GrowableArrayBase::_len|GenericGrowableArray::_len"),
        FIELD(values, "GrowableArray<int>::_data"),
        REQUIRED_SIZE(struct array_layout, array_bytes, "vframeArray"),
        REQUIRED_SIZE(struct array_layout, element_bytes, "vframeArrayElement"),
    };
    (void)notes;
    return LAYOUT_BIND(&((struct hotspot *)owner)->layout, rows, product);
}

/* Appends the address of each value in a StackValueCollection. */
static void list_values(const struct array_layout *layout, struct reader *reader,
                        uint64_t collection, struct address_list *words) {
    const uint64_t list = reader_word(reader, collection);
    const uint64_t length = smaller(reader_field(reader, list, layout->length), UINT16_MAX);
    const uint64_t values = reader_field(reader, list, layout->values);
    for (uint64_t index = 0; index < length && reader->error == NULL; index++) {
        VECTOR_PUSH(words, reader_word(reader, values + WORD * index) + VALUE_AFTER_TYPE);
    }
}

/* An element lets go of its values once they are in its frame on the stack, whose sp it has. */
static void list_filled_frame(struct walk *walk, struct reader *reader, uint64_t sp,
                              const struct hotspot_method *method, struct address_list *words) {
    const uint64_t reach = WORD * ((uint64_t)method->max_stack + FIXED_AND_MONITOR_WORDS);
    struct interpreter_state state;
    for (uint64_t fp = sp; fp < sp + reach; fp += WORD) {
        if (succeeded(read_interpreter_state(walk->hotspot, sp, fp, &state)) &&
            state.method == method) {
            for (uint64_t word = sp; word <= state.locals; word += WORD) {
                VECTOR_PUSH(words, word);
            }
            return;
        }
    }
    reader_fail(reader, error_at(ERROR_DAMAGED, sp, "its new frame is not on the stack"));
}

static struct error *add_element(struct walk *walk, const struct code_blob *blob,
                                 const struct array_layout *layout, uint64_t element) {
    struct reader reader = hotspot_reader(walk->hotspot);
    const uint64_t slot = element + layout->method.offset;
    const int32_t index = (int32_t)reader_field(&reader, element, layout->bytecode_index);
    const struct hotspot_method *method = NULL;
    reader_fail(&reader, hotspot_method(walk->hotspot, reader_word(&reader, slot), &method));
    struct address_list words = {0};
    const uint64_t locals = reader_word(&reader, slot + LOCALS_AFTER_METHOD);
    const uint64_t operands = reader_word(&reader, slot + OPERANDS_AFTER_METHOD);
    if (locals != 0 && operands != 0) {
        list_values(layout, &reader, locals, &words);
        list_values(layout, &reader, operands, &words);
    } else if (reader.error == NULL) {
        list_filled_frame(walk, &reader, reader_word(&reader, element), method, &words);
    }
    if (reader.error == NULL) {
        struct physical_frame *physical = walk_begin_frame(walk, PHYSICAL_STUB, blob);
        physical->is_rebuilt = true;
        physical->strays = arena_copy(&walk->stack->arena, words.items, words.count * WORD);
        physical->stray_count = words.count;
        walk_add_frameless_method(walk, physical, method, index < 0 ? 0 : index)->remark =
            "being deoptimised";
    }
    VECTOR_FREE(&words);
    return reader.error;
}

/* The array has a copy of the caller's `frame`. That ends with its frame pointer and its unextended
 * sp, which is where the compiled frame ended unless an adapter lay between them. */
static struct error *move_to_caller(struct walk *walk, const struct array_layout *layout,
                                    uint64_t array) {
    const uint64_t frame = array + layout->caller.offset;
    const uint64_t frame_bytes = layout->caller.offset - layout->original.offset;
    struct reader reader = hotspot_reader(walk->hotspot);
    struct caller caller = {.sp = reader_word(&reader, frame),
                            .pc = reader_word(&reader, frame + FRAME_PC)};
    for (uint64_t word = smaller(frame_bytes / WORD, FRAME_SEARCH_WORDS); word-- > 2;) {
        caller.unextended_sp = reader_word(&reader, frame + WORD * word);
        caller.link_slot = frame + WORD * (word - 1);
        if (caller.unextended_sp - caller.sp < LIMIT_FRAME_BYTES) {
            caller.fp = reader_word(&reader, caller.link_slot);
            walk_move(walk, &caller, ARRIVAL_FROM_JAVA);
            return reader.error;
        }
    }
    reader_fail(&reader, error_at(ERROR_DAMAGED, frame, "its caller is not recorded"));
    return reader.error;
}

static struct error *step_array(struct walk *walk, const struct code_blob *blob,
                                const struct array_layout *layout, uint64_t array) {
    struct reader reader = hotspot_reader(walk->hotspot);
    const uint64_t count = reader_field(&reader, array, layout->count);
    TRY(reader.error);
    if (count == 0 || count > INLINED_MOST) {
        return error_at(ERROR_DAMAGED, array, "it claims %" PRIu64 " frames", count);
    }
    /* A result or an exception on its way to the frame is among the registers saved here. */
    walk_add_stub(walk, PHYSICAL_STUB, blob, NULL)->words.end = walk_sp(walk) + blob->frame_bytes;
    /* The type ends with the first element, which is the innermost frame. */
    const uint64_t first = array + (uint64_t)(layout->array_bytes - layout->element_bytes);
    for (uint64_t index = 0; index < count; index++) {
        TRY(add_element(walk, blob, layout, first + index * (uint64_t)layout->element_bytes));
    }
    TRY(move_to_caller(walk, layout, array));
    /* The VM's record passes over a return barrier. */
    return enters_continuation(hotspot_blob_at(walk->hotspot, walk_pc(walk)))
               ? step_return_barrier(walk)
               : NULL;
}

bool is_deoptimisation_stub(const struct code_blob *blob) {
    return blob->kind == BLOB_STUB &&
           (strcasestr(blob->name, "deopt") != NULL || strcasestr(blob->name, "uncommon") != NULL);
}

struct error *step_in_deoptimisation(struct walk *walk, const struct code_blob *blob,
                                     bool *stepped) {
    static const struct lazy_recipe recipe = {sizeof(struct array_layout), bind_layout, NULL};
    const struct array_layout *layout;
    *stepped = false;
    if (!is_deoptimisation_stub(blob)) {
        return NULL;
    }
    TRY(lazy_get(&walk->hotspot->vm.lazies, &recipe, walk->hotspot, NULL, &layout));
    struct reader reader = hotspot_reader(walk->hotspot);
    const uint64_t array = reader_field(&reader, walk->thread->java.address, layout->head);
    *stepped = array != 0;
    return *stepped ? error_context(step_array(walk, blob, layout, array),
                                    "the frame that was being deoptimised")
                    : reader.error;
}
