/* The frames of a virtual thread that lie in the heap, in jdk.internal.vm.StackChunk objects. */
#include "ddr/hotspot/frames/walk.h"
#include "ddr/hotspot/gc/z_references.h"

#define CHUNK_HAS_BITMAP 0x10

static uint64_t read_member(struct vm *vm, struct reader *reader, const struct java_object *chunk,
                            const char *name) {
    struct java_value value = {0};
    if (reader->error == NULL) {
        reader->error = vm_read_named(vm, chunk, name, &value);
    }
    return value.bits;
}

struct error *read_stack_chunk(struct hotspot *hotspot, uint64_t address,
                               struct stack_chunk *chunk) {
    struct vm *vm = &hotspot->vm;
    struct reader reader = hotspot_reader(hotspot);
    struct java_object object;
    TRY(vm_object_at(vm, address, &object));
    if (hotspot_class_of(object.type)->shape != SHAPE_STACK_CHUNK) {
        return error_at(ERROR_DAMAGED, address, "it is a %s", object.type->name);
    }
    chunk->start = object.address + object.type->instance_bytes;
    chunk->size = read_member(vm, &reader, &object, "size");
    chunk->top = read_member(vm, &reader, &object, "sp");
    chunk->pc = read_member(vm, &reader, &object, "pc");
    chunk->flags = read_member(vm, &reader, &object, "flags");
    chunk->bottom = class_instance_field(object.type, "bottom") != NULL
                        ? read_member(vm, &reader, &object, "bottom")
                        : chunk->size - read_member(vm, &reader, &object, "argsize");
    chunk->parent = read_member(vm, &reader, &object, "parent");
    TRY(reader.error);
    return chunk->bottom > chunk->size || chunk->top > chunk->size
               ? error_at(ERROR_DAMAGED, address, "its frames lie outside it")
               : NULL;
}

/* The first interpreted frame whose operands end at `sp` or above it. Only with `exactly` at it. */
static uint64_t find_interpreted_frame(struct walk *walk, uint64_t sp, uint64_t end, bool exactly) {
    const int32_t locals_slot = hotspot_convention(walk->hotspot)->locals_slot;
    for (uint64_t fp = slot_address(sp, 2 - locals_slot); fp < end; fp += 8) {
        struct interpreter_state state;
        if (succeeded(read_interpreter_state(walk->hotspot, sp, fp, &state)) &&
            state.bytecode_index >= 0 && state.operands_top >= sp && state.operands_top < fp) {
            return !exactly || state.operands_top == sp ? fp : 0;
        }
    }
    return 0;
}

/* An interpreted callee has its further locals between its return address and its arguments. */
static uint64_t interpreter_pc_below(struct walk *walk, const struct stack_chunk *chunk,
                                     uint64_t sp) {
    uint64_t word;
    for (; sp > chunk->start && memory_peek(walk->hotspot->memory, sp - 8, 8, &word); sp -= 8) {
        const struct code_blob *blob = hotspot_blob_at(walk->hotspot, word);
        if (blob != NULL && blob->kind == BLOB_INTERPRETER) {
            return word;
        }
    }
    return 0;
}

/* Just below a frame lie its pc and its frame pointer, as a callee would keep them. A freeze that
 * is adding frames overwrites those of the top one, and an interpreted callee has them further
 * down. */
static struct error *read_top_frame(struct walk *walk, const struct stack_chunk *chunk, uint64_t sp,
                                    struct caller *top) {
    const bool is_own_top = sp == 0;
    const uint64_t end = chunk->start + 8 * chunk->bottom;
    TRY(read_caller(walk, is_own_top ? chunk->start + 8 * chunk->top : sp, top));
    const struct code_blob *blob = hotspot_blob_at(walk->hotspot, top->pc);
    if (is_own_top && (blob == NULL || is_continuation_stub(blob))) {
        top->pc = chunk->pc;
        blob = hotspot_blob_at(walk->hotspot, top->pc);
    }
    expand_chunk_link(walk, top);
    struct interpreter_state state;
    if (!is_own_top) {
        const uint64_t fp = find_interpreted_frame(walk, sp, end, true);
        top->fp = fp != 0 ? fp : top->fp;
        top->pc = fp != 0 ? interpreter_pc_below(walk, chunk, sp) : top->pc;
    } else if (blob != NULL && blob->kind == BLOB_INTERPRETER &&
               !succeeded(read_interpreter_state(walk->hotspot, top->sp, top->fp, &state))) {
        top->fp = find_interpreted_frame(walk, top->sp, end, false);
    }
    return NULL;
}

bool chunk_top_frame(struct walk *walk, uint64_t address, struct caller *top) {
    struct stack_chunk chunk = {0};
    return address != 0 && succeeded(read_stack_chunk(walk->hotspot, address, &chunk)) &&
           chunk.top < chunk.bottom && succeeded(read_top_frame(walk, &chunk, 0, top));
}

/* Puts the walk at the chunk's top frame, or marks it done if the chunk is empty. */
static struct error *enter_chunk(struct walk *walk, struct chunk_top top, uint64_t *parent) {
    struct stack_chunk chunk = {0};
    TRY(read_stack_chunk(walk->hotspot, top.chunk, &chunk));
    *parent = chunk.parent;
    walk->done = top.sp == 0 && chunk.top >= chunk.bottom;
    if (walk->done) {
        return NULL;
    }
    walk->chunk = (struct chunk_bounds){
        .end = chunk.start + 8 * chunk.bottom,
        .narrow =
            (chunk.flags & CHUNK_HAS_BITMAP) != 0 && walk->hotspot->format.reference_bytes == 4,
        .colour = hotspot_chunk_colour(walk->hotspot, chunk.start + 8 * chunk.size),
    };
    struct caller first;
    TRY(read_top_frame(walk, &chunk, top.sp, &first));
    walk_move(walk, &first, ARRIVAL_FROM_JAVA);
    return NULL;
}

void expand_chunk_link(struct walk *walk, struct caller *caller) {
    const struct code_blob *blob = hotspot_blob_at(walk->hotspot, caller->pc);
    if (blob != NULL && blob->kind == BLOB_INTERPRETER) {
        caller->fp = slot_address(caller->link_slot, (int64_t)caller->fp);
    }
}

struct error *walk_chunks(struct walk *walk, struct chunk_top top, bool parents_too) {
    struct stack *stack = walk->stack;
    struct walk inner = *walk;
    /* A chain that has come back to where it was at its last power of two is a circle. */
    uint64_t marker = 0;
    for (uint64_t count = 1; top.chunk != 0 && stack->stop_reason == NULL; count++) {
        uint64_t parent = 0;
        struct error *error = top.chunk == marker
                                  ? error_at(ERROR_DAMAGED, marker, "it is its own ancestor")
                                  : enter_chunk(&inner, top, &parent);
        if (error != NULL) {
            stack->stop_reason =
                arena_format(&stack->arena, "the stack chunk at " ADDRESS_FORMAT ": %s", top.chunk,
                             error->message);
            error_free(error);
            break;
        }
        TRY(walk_run(&inner));
        marker = (count & (count - 1)) == 0 ? top.chunk : marker;
        top = (struct chunk_top){.chunk = parents_too ? parent : 0};
    }
    walk->callee = inner.callee;
    return NULL;
}
