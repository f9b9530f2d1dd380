/* Where a virtual thread's frames are, when they are partly on its carrier's stack and partly in
 * stack chunks.
 *
 * Freezing copies frames to a chunk, and thawing copies them back. Neither harms the originals, so
 * at every instant one whole set exists, and the walk takes that one: the stack's until a freeze
 * has moved the chunk's top, and the chunk's until a thaw has returned. */
#include "core/base/limits.h"
#include "ddr/hotspot/frames/walk.h"
#include "ddr/hotspot/gc/collector.h"
#include "ddr/hotspot/gc/z_references.h"
#include "ddr/hotspot/threads/thread_layout.h"

#define CONTINUATION_CLASS "jdk.internal.vm.Continuation"

enum {
    WORD = sizeof(uint64_t),
    /* A ContinuationEntry has its Continuation after its parent, and in some builds a vtable. */
    ENTRY_SEARCH_WORDS = 3,
    /* The stubs that thaw push a returning method's result, and align the stack. */
    PUSHED_BY_STUB_BYTES = 6 * WORD,
    /* What is reserved for a thaw beyond the chunk's maxThawingSize. */
    THAW_SPARE_WORDS = 4,
    /* From the JavaThread to the top frame's address, in the C++ object that does a slow thaw. */
    THAW_OBJECT_WORDS = 10,
    THAW_TOP_WORDS = 4,
    X86_RAX = 0,
    X86_RBX = 3,
};

static bool is_intrinsic(const struct code_blob *blob, const char *name) {
    return blob != NULL && blob->kind == BLOB_NATIVE_WRAPPER && blob->method != NULL &&
           strcmp(blob->method->name, name) == 0 &&
           strcmp(blob->method->holder->name, CONTINUATION_CLASS) == 0;
}

bool enters_continuation(const struct code_blob *blob) {
    return is_intrinsic(blob, "enterSpecial");
}

static struct error *find_entering_code(void *owner, void *product, struct notes *notes) {
    (void)notes;
    struct hotspot *hotspot = owner;
    const struct code_blob **found = product;
    const struct java_class *type = vm_class_named(&hotspot->vm, CONTINUATION_CLASS);
    struct address_list methods = {0};
    struct error *error = type != NULL ? hotspot_class_methods(hotspot, type, &methods) : NULL;
    for (size_t index = 0; index < methods.count; index++) {
        const struct hotspot_method *method = hotspot_method_at(hotspot, methods.items[index]);
        const struct code_blob *blob =
            method != NULL ? hotspot_blob_at(hotspot, method->compiled) : NULL;
        *found = enters_continuation(blob) ? blob : *found;
    }
    VECTOR_FREE(&methods);
    if (error == NULL && *found == NULL) {
        return error_create(ERROR_DAMAGED, "the code that enters a continuation cannot be found");
    }
    return error;
}

/* The ContinuationEntry, which is the body of enterSpecial's frame. */
struct entry {
    const struct code_blob *blob;
    uint64_t address;
    uint64_t tail; /* its continuation's newest chunk, or 0 */
};

static bool read_tail(const struct walk *walk, uint64_t slot, uint64_t *tail) {
    struct hotspot *hotspot = walk->hotspot;
    const uint64_t colour = hotspot_thread_colour(hotspot, walk->thread->java.address, slot);
    uint64_t stored;
    struct java_object continuation;
    struct java_value value;
    if (!memory_peek(hotspot->memory, slot, WORD, &stored) ||
        !succeeded(vm_object_at(&hotspot->vm, hotspot_resolve_coloured(hotspot, stored, colour),
                                &continuation)) ||
        !class_extends(continuation.type, CONTINUATION_CLASS) ||
        !succeeded(vm_read_named(&hotspot->vm, &continuation, "tail", &value))) {
        return false;
    }
    *tail = value.bits;
    return true;
}

static bool read_entry(const struct walk *walk, uint64_t address, struct entry *entry) {
    struct hotspot *hotspot = walk->hotspot;
    const uint64_t return_slot = address + entry->blob->frame_bytes - WORD;
    uint64_t pc;
    if (address < walk_sp(walk) - 2 * WORD || address >= walk->thread->java.stack_high ||
        !memory_peek(hotspot->memory, return_slot, WORD, &pc) ||
        hotspot_blob_at(hotspot, process_code_address(hotspot->process, pc)) == NULL) {
        return false;
    }
    entry->address = address;
    for (uint64_t word = 1; word < ENTRY_SEARCH_WORDS; word++) {
        if (read_tail(walk, address + WORD * word, &entry->tail)) {
            return true;
        }
    }
    return false;
}

/* Few VMs export JavaThread::_cont_entry. Other members point at frames that can look the same, but
 * those lie inside the continuation. */
static bool find_entry(const struct walk *walk, struct entry *entry) {
    static const struct lazy_recipe recipe = {sizeof(const struct code_blob *), find_entering_code,
                                              NULL};
    struct hotspot *hotspot = walk->hotspot;
    const struct code_blob **blob;
    const struct thread_layout *layout;
    if (walk->thread == NULL || !walk->thread->java.is_java ||
        !succeeded(hotspot_thread_layout(hotspot, &layout)) ||
        !vm_field_exists(layout->virtual_thread) ||
        !succeeded(lazy_get(&hotspot->vm.lazies, &recipe, hotspot, NULL, &blob))) {
        return false;
    }
    entry->blob = *blob;
    const uint8_t *members =
        memory_view(hotspot->memory, walk->thread->java.address, (uint64_t)layout->size);
    entry->address = 0;
    for (int64_t offset = 0; members != NULL && offset + WORD <= layout->size; offset += WORD) {
        struct entry found = *entry;
        if (load_u64(members + offset) > entry->address &&
            read_entry(walk, load_u64(members + offset), &found)) {
            *entry = found;
        }
    }
    return entry->address != 0;
}

uint64_t continuation_entry_above(const struct walk *walk) {
    struct entry entry;
    return !walk->met_continuation && find_entry(walk, &entry) ? entry.address : 0;
}

/* Adds the frames from `top` on, then stands the walk at enterSpecial's frame. */
static struct error *pass_through_chunks(struct walk *walk, const struct entry *entry,
                                         struct chunk_top top) {
    TRY(walk_chunks(walk, top, true));
    walk->done = walk->stack->stop_reason != NULL;
    walk_move(walk,
              &(struct caller){.pc = entry->blob->code.start,
                               .sp = entry->address,
                               .unextended_sp = entry->address,
                               .fp = entry->address + entry->blob->frame_bytes - 2 * WORD},
              ARRIVAL_BY_ANCHOR);
    return NULL;
}

struct error *step_return_barrier(struct walk *walk) {
    struct entry entry;
    if (!find_entry(walk, &entry)) {
        return error_at(ERROR_DAMAGED, walk_sp(walk), "its continuation's entry cannot be found");
    }
    return pass_through_chunks(walk, &entry, (struct chunk_top){.chunk = entry.tail});
}

bool is_continuation_stub(const struct code_blob *blob) {
    return blob->kind == BLOB_STUB && blob->frame_bytes == 0 &&
           strcasestr(blob->name, "continuation") != NULL;
}

/* Whether the frame at `pc` and `fp` is the top one in the continuation's chunk too. */
static bool is_frozen(struct walk *walk, const struct entry *entry, uint64_t pc, uint64_t fp) {
    struct caller top;
    if (!chunk_top_frame(walk, entry->tail, &top) || top.pc != pc) {
        return false;
    }
    const struct memory *memory = walk->hotspot->memory;
    const struct code_blob *blob = hotspot_blob_at(walk->hotspot, pc);
    uint64_t method = 0, frozen_method = 0;
    return blob != NULL &&
           (blob->kind != BLOB_INTERPRETER ||
            (memory_peek(memory, slot_address(fp, SLOT_METHOD), WORD, &method) &&
             memory_peek(memory, slot_address(top.fp, SLOT_METHOD), WORD, &frozen_method) &&
             method == frozen_method));
}

static bool has_yielded(struct walk *walk, const struct entry *entry) {
    const uint64_t fp = walk_register(walk, walk->process->processor->fp);
    struct caller caller;
    return walk_sp(walk) >= entry->address ||
           (fp - walk_sp(walk) <= WORD && succeeded(read_caller(walk, fp + 2 * WORD, &caller)) &&
            is_frozen(walk, entry, caller.pc, caller.fp));
}

/* The chunk whose frames end at `end` and take in `address`, or 0. */
static uint64_t chunk_around(struct walk *walk, uint64_t address, uint64_t end) {
    for (uint64_t start = address; address - start < LIMIT_FRAME_BYTES; start -= WORD) {
        struct stack_chunk chunk = {0};
        if (memory_view(walk->hotspot->memory, start, WORD) == NULL) {
            break;
        }
        if (succeeded(read_stack_chunk(walk->hotspot, start, &chunk)) &&
            chunk.start + WORD * chunk.bottom == end) {
            return start;
        }
    }
    return 0;
}

/* `members` are where the chunk's top frame lay, a count, in newer VMs one more word, and where the
 * chunk's frames end. */
static bool read_thaw_top(struct walk *walk, const uint8_t *members, struct chunk_top *top) {
    const uint64_t sp = load_u64(members);
    for (uint64_t word = 2; word < THAW_TOP_WORDS; word++) {
        const uint64_t end = load_u64(members + WORD * word);
        if (sp < end && end - sp < LIMIT_FRAME_BYTES && sp % WORD == 0 &&
            hotspot_heap_may_hold(walk->hotspot, sp)) {
            *top = (struct chunk_top){chunk_around(walk, sp, end), sp};
            if (top->chunk != 0) {
                return true;
            }
        }
    }
    return false;
}

/* A slow thaw keeps a C++ object on the stack, which begins with the JavaThread. */
static bool find_slow_thaw(struct walk *walk, struct chunk_top *top) {
    const uint64_t low = walk->os_thread->registers.values[walk->process->processor->sp];
    const uint64_t words = smaller(walk_sp(walk) - low, LIMIT_FRAME_BYTES) / WORD;
    const uint8_t *stack =
        memory_view(walk->hotspot->memory, walk_sp(walk) - WORD * words, WORD * words);
    for (uint64_t object = words; stack != NULL && object-- > 0;) {
        if (load_u64(stack + WORD * object) != walk->thread->java.address) {
            continue;
        }
        for (uint64_t word = object + 2;
             word < object + THAW_OBJECT_WORDS && word + THAW_TOP_WORDS <= words; word++) {
            if (read_thaw_top(walk, stack + WORD * word, top)) {
                return true;
            }
        }
    }
    return false;
}

/* Where the chunk's top was when the thaw began. A chunk that is thawed the fast way is filled to
 * its end with compiled frames, so the room that the stub has reserved gives their size. */
static struct chunk_top top_before_thaw(struct walk *walk, const struct entry *entry,
                                        uint64_t reserved_bytes) {
    struct chunk_top top;
    struct stack_chunk chunk = {0};
    if (find_slow_thaw(walk, &top)) {
        return top;
    }
    top = (struct chunk_top){.chunk = entry->tail};
    const uint64_t words = reserved_bytes / WORD - THAW_SPARE_WORDS;
    if (succeeded(read_stack_chunk(walk->hotspot, entry->tail, &chunk)) && chunk.flags == 0 &&
        words <= chunk.size && chunk.size - words < chunk.top) {
        top.sp = chunk.start + WORD * (chunk.size - words);
    }
    return top;
}

/* The stub has the top of the frames that have been thawed in a register, and before that their
 * size. Gives 0 unless they are complete. */
static uint64_t thawed_top(const struct walk *walk, const struct entry *entry, bool has_reserved) {
    const uint64_t sp = walk_sp(walk);
    const uint64_t result = walk_register(walk, has_reserved ? X86_RAX : X86_RBX);
    const bool trusted = !has_reserved || walk->arrival == ARRIVAL_INTERRUPTED;
    if (trusted && result >= sp && result < entry->address) {
        return result;
    }
    /* On its way to an exception's handler, the stub stands just below them. */
    return !has_reserved && entry->address - sp > PUSHED_BY_STUB_BYTES ? sp + 2 * WORD : 0;
}

static struct error *step_thaw(struct walk *walk, const struct entry *entry,
                               struct physical_frame *stub) {
    if (walk->process->processor->architecture != ARCHITECTURE_X86_64) {
        return error_create(ERROR_UNSUPPORTED, "its virtual thread was being thawed");
    }
    const uint64_t size = walk_register(walk, X86_RBX);
    const uint64_t room = entry->address - walk_sp(walk);
    const bool has_reserved = room > PUSHED_BY_STUB_BYTES && room - size <= PUSHED_BY_STUB_BYTES;
    const uint64_t thawed = thawed_top(walk, entry, has_reserved);
    stub->words.end = walk_sp(walk) + smaller(room, PUSHED_BY_STUB_BYTES);
    if (thawed != 0) {
        struct caller top;
        TRY(read_caller(walk, thawed, &top));
        walk_move(walk, &top, ARRIVAL_FROM_JAVA);
        return NULL;
    }
    const bool is_copying = has_reserved && walk->arrival == ARRIVAL_FROM_C;
    return pass_through_chunks(walk, entry,
                               is_copying ? top_before_thaw(walk, entry, size)
                                          : (struct chunk_top){.chunk = entry->tail});
}

static bool is_preemption_stub(const struct walk *walk) {
    struct code_location code;
    return hotspot_locate_code(walk->hotspot, walk_pc(walk), &code) &&
           strcasestr(code.name, "preempt") != NULL;
}

struct error *step_in_continuation_switch(struct walk *walk, const struct code_blob *blob,
                                          bool *stepped) {
    const bool yields = is_intrinsic(blob, "doYield");
    const bool in_stub = is_continuation_stub(blob);
    struct entry entry;
    *stepped = false;
    if (!(yields || in_stub || walk->is_freezing) || !find_entry(walk, &entry)) {
        return NULL;
    }
    if (in_stub && !is_preemption_stub(walk)) {
        *stepped = true;
        return step_thaw(walk, &entry, walk_add_stub(walk, PHYSICAL_STUB, blob, NULL));
    }
    const uint64_t fp = walk_register(walk, walk->process->processor->fp);
    *stepped = in_stub ||
               (yields ? has_yielded(walk, &entry) : is_frozen(walk, &entry, walk_pc(walk), fp));
    if (*stepped) {
        return pass_through_chunks(walk, &entry, (struct chunk_top){.chunk = entry.tail});
    }
    if (walk->arrival == ARRIVAL_FROM_C) {
        /* This is where the anchor was, before the freeze moved it. */
        walk->unextended_sp = yields ? fp : walk->unextended_sp;
        walk->arrival = ARRIVAL_BY_ANCHOR;
    }
    return NULL;
}
