/* Types flow forward from the method's entry until nothing changes. A slot has one of the types
 * IFJDL, or is the upper half of a J or a D, a return address, or dead. Where paths meet with
 * different types it dies, so each slot changes at most once at each meeting point. */
#include "ddr/model/dataflow.h"

#include <string.h>

#include "core/base/address_map.h"
#include "core/base/limits.h"

enum {
    TYPE_DEAD = 0,
    TYPE_UPPER_HALF = '2',
    TYPE_RETURN_ADDRESS = 'R',
};

struct types {
    uint32_t depth; /* of the operand stack */
    bool queued;
    char slots[]; /* the locals, then the operands */
};

struct flow {
    const struct analysed_method *method;
    struct reader *reader;
    uint32_t width;         /* locals and operands together */
    bool *meets;            /* by bytecode index: paths may meet here */
    struct types **at;      /* likewise; null where no path has led yet */
    VECTOR(uint32_t) queue; /* the indexes whose types have changed */
    VECTOR(struct java_instruction) subroutine_calls;
    struct types *now;
    struct types *scratch;
    uint64_t work;
    struct arena arena;
};

static bool require(struct flow *flow, bool condition) {
    if (!condition && flow->reader->error == NULL) {
        reader_fail(flow->reader,
                    error_at(ERROR_DAMAGED, flow->method->address,
                             "the bytecodes of %s make no sense", flow->method->full_name));
    }
    return condition && flow->reader->error == NULL;
}

static bool spend(struct flow *flow, uint64_t work) {
    flow->work += work;
    if (flow->work > LIMIT_DATAFLOW_WORK && flow->reader->error == NULL) {
        reader_fail(flow->reader, error_create(ERROR_LIMIT, "%s is too intricate to analyse",
                                               flow->method->full_name));
    }
    return flow->reader->error == NULL;
}

static size_t types_bytes(const struct flow *flow) {
    return sizeof(struct types) + flow->width;
}

static void merge(struct flow *flow, const struct types *from, int64_t index) {
    if (!require(flow, index >= 0 && index < flow->method->code_size) ||
        !spend(flow, flow->width + 1)) {
        return;
    }
    struct types *into = flow->at[index];
    bool changed = into == NULL;
    if (into == NULL) {
        into = flow->at[index] = arena_copy(&flow->arena, from, types_bytes(flow));
        into->queued = false;
    }
    if (!require(flow, into->depth == from->depth)) {
        return;
    }
    for (uint32_t slot = 0; slot < flow->method->max_locals + from->depth; slot++) {
        if (into->slots[slot] != from->slots[slot] && into->slots[slot] != TYPE_DEAD) {
            into->slots[slot] = TYPE_DEAD;
            changed = true;
        }
    }
    if (changed && !into->queued) {
        into->queued = true;
        VECTOR_PUSH(&flow->queue, (uint32_t)index);
    }
}

static uint32_t slots_of(char type) {
    return type == TYPE_DEAD ? 0 : type == 'J' || type == 'D' ? 2 : 1;
}

static char *operands_of(const struct flow *flow) {
    return flow->now->slots + flow->method->max_locals;
}

static void pop(struct flow *flow, uint32_t count) {
    flow->now->depth -= require(flow, count <= flow->now->depth) ? count : 0;
}

static void push(struct flow *flow, char type) {
    const char halves[] = {type, TYPE_UPPER_HALF};
    const uint32_t count = slots_of(type);
    if (require(flow, flow->method->max_locals + flow->now->depth + count <= flow->width)) {
        memcpy(operands_of(flow) + flow->now->depth, halves, count);
        flow->now->depth += count;
    }
}

static void set_local(struct flow *flow, uint64_t slot, char type) {
    const char halves[] = {type, TYPE_UPPER_HALF};
    char *locals = flow->now->slots;
    if (require(flow, slot + slots_of(type) <= flow->method->max_locals)) {
        if (slot > 0 && slots_of(locals[slot - 1]) == 2) {
            locals[slot - 1] = TYPE_DEAD;
        }
        memcpy(locals + slot, halves, slots_of(type));
    }
}

/* Copies the top `count` slots to below the `skipped` ones under them. */
static void duplicate(struct flow *flow, uint32_t count, uint32_t skipped) {
    const uint32_t depth = flow->now->depth;
    if (require(flow, count + skipped <= depth &&
                          flow->method->max_locals + depth + count <= flow->width)) {
        char *place = operands_of(flow) + depth - count - skipped;
        memmove(place + count, place, count + skipped);
        memcpy(place, operands_of(flow) + depth, count);
        flow->now->depth += count;
    }
}

static bool is_call(const struct java_instruction *instruction) {
    return instruction->number >= OPCODE_INVOKEVIRTUAL &&
           instruction->number <= OPCODE_INVOKEDYNAMIC;
}

/* The receiver included. */
static uint32_t argument_slots(struct flow *flow, const struct java_instruction *call,
                               char *result) {
    const char *signature = flow->method->signature_used(flow->method, call);
    uint32_t count = call->opcode->pops;
    *result = TYPE_DEAD;
    if (!require(flow, signature[0] == '(')) {
        return 0;
    }
    const char *type = signature + 1;
    for (; *type != ')' && *type != '\0'; type = signature_skip_type(type)) {
        count += slots_of(stack_type_of(*type));
    }
    if (require(flow, *type == ')') && spend(flow, (uint64_t)(type - signature))) {
        *result = stack_type_of(type[1]);
    }
    return count;
}

static void store(struct flow *flow, const struct java_instruction *instruction) {
    pop(flow, instruction->opcode->pops);
    const bool returns = operands_of(flow)[flow->now->depth] == TYPE_RETURN_ADDRESS;
    set_local(flow, (uint64_t)instruction->operand,
              (char)(returns ? TYPE_RETURN_ADDRESS : instruction->opcode->type));
}

static void execute(struct flow *flow, const struct java_instruction *instruction) {
    const struct opcode *opcode = instruction->opcode;
    const uint32_t number = instruction->number;
    uint32_t pops = opcode->pops;
    char pushed = opcode->type;
    if (number >= OPCODE_ISTORE && number <= OPCODE_ASTORE_3) {
        store(flow, instruction);
        return;
    }
    if (number >= OPCODE_DUP && number <= OPCODE_DUP2_X2) {
        duplicate(flow, 1 + (number - OPCODE_DUP) / 3, (number - OPCODE_DUP) % 3);
    } else if (number == OPCODE_SWAP) {
        duplicate(flow, 1, 1);
        pops = 1;
    } else if (number >= OPCODE_LDC && number <= OPCODE_LDC2_W) {
        pushed = flow->method->constant_type(flow->method, instruction);
    } else if (opcode->form == FORM_FIELD) {
        const char type = stack_type_of(flow->method->signature_used(flow->method, instruction)[0]);
        const bool puts = number == OPCODE_PUTSTATIC || number == OPCODE_PUTFIELD;
        pops += puts ? slots_of(type) : 0;
        pushed = (char)(puts ? TYPE_DEAD : type);
    } else if (is_call(instruction)) {
        pops = argument_slots(flow, instruction, &pushed);
    } else if (number == OPCODE_MULTIANEWARRAY) {
        pops = (uint32_t)instruction->second;
    }
    pop(flow, pops);
    push(flow, pushed);
}

/* HotSpot's collector assumes that no other instruction throws, and we have to keep what it keeps.
 */
static bool may_throw(uint32_t number) {
    return (number >= OPCODE_LDC && number <= OPCODE_LDC2_W) ||
           (number >= OPCODE_IALOAD && number <= OPCODE_SALOAD) ||
           (number > OPCODE_ASTORE_3 && number <= OPCODE_SASTORE) || number == OPCODE_IDIV ||
           number == OPCODE_LDIV || number == OPCODE_IREM || number == OPCODE_LREM ||
           (number >= OPCODE_GETSTATIC && number <= OPCODE_MONITORENTER) ||
           number == OPCODE_MULTIANEWARRAY;
}

static void reach_handlers(struct flow *flow, uint32_t index) {
    const struct analysed_method *method = flow->method;
    for (uint32_t row = 0; row < method->handler_count && spend(flow, 1); row++) {
        const struct method_handler *handler = &method->handlers[row];
        if (index < handler->start || index >= handler->end) {
            continue;
        }
        memcpy(flow->scratch->slots, flow->now->slots, method->max_locals);
        flow->scratch->slots[method->max_locals] = 'L';
        flow->scratch->depth = 1;
        merge(flow, flow->scratch, handler->handler);
        if (handler->catch_type == 0) {
            return;
        }
    }
}

/* A `jsr` has already passed its own types on to the instruction after it. That leaves those that
 * the subroutine changed: its callers are those of the nearest subroutine before the `ret`. */
static void return_from_subroutine(struct flow *flow, uint32_t index) {
    int64_t start = 0;
    for (size_t call = 0; call < flow->subroutine_calls.count; call++) {
        const int64_t target = flow->subroutine_calls.items[call].operand;
        start = target <= index && target > start ? target : start;
    }
    for (size_t call = 0; call < flow->subroutine_calls.count && spend(flow, 2); call++) {
        const struct java_instruction *jsr = &flow->subroutine_calls.items[call];
        const uint32_t next = jsr->index + jsr->length;
        if (jsr->operand != start || flow->at[next] == NULL) {
            continue;
        }
        memcpy(flow->scratch, flow->at[next], types_bytes(flow));
        for (uint32_t slot = 0; slot < flow->method->max_locals; slot++) {
            if (flow->now->slots[slot] != TYPE_DEAD) {
                flow->scratch->slots[slot] = flow->now->slots[slot];
            }
        }
        merge(flow, flow->scratch, next);
    }
}

static bool calls_subroutine(const struct java_instruction *instruction) {
    return instruction->number == OPCODE_JSR || instruction->number == OPCODE_JSR_W;
}

/* Returns whether the next instruction can follow. */
static bool branch(struct flow *flow, const struct java_instruction *instruction) {
    const uint32_t number = instruction->number;
    if (calls_subroutine(instruction)) {
        merge(flow, flow->now, instruction->index + instruction->length);
        push(flow, TYPE_RETURN_ADDRESS);
    } else if (number == OPCODE_RET) {
        return_from_subroutine(flow, instruction->index);
    }
    if (instruction->opcode->form >= FORM_BRANCH) {
        merge(flow, flow->now, instruction->operand);
    }
    for (uint32_t position = 0; position < instruction->case_count; position++) {
        merge(flow, flow->now, instruction_case(instruction, position).target);
    }
    return instruction_falls_through(instruction);
}

static void follow_from(struct flow *flow, uint32_t index) {
    flow->at[index]->queued = false;
    memcpy(flow->now, flow->at[index], types_bytes(flow));
    struct java_instruction instruction;
    while (spend(flow, 8) && flow->method->decode(flow->method, index, &instruction)) {
        if (may_throw(instruction.number)) {
            reach_handlers(flow, index);
        }
        execute(flow, &instruction);
        if (!branch(flow, &instruction)) {
            return;
        }
        index += instruction.length;
        if (flow->meets[index]) {
            merge(flow, flow->now, index);
            return;
        }
    }
}

static void mark_meeting(struct flow *flow, int64_t index) {
    if (require(flow, index >= 0 && index < flow->method->code_size)) {
        flow->meets[index] = true;
    }
}

static void find_meetings(struct flow *flow) {
    const struct analysed_method *method = flow->method;
    struct java_instruction instruction;
    for (uint32_t index = 0;
         index < method->code_size && method->decode(method, index, &instruction);
         index += instruction.length) {
        if (instruction.opcode->form >= FORM_BRANCH) {
            mark_meeting(flow, instruction.operand);
        }
        for (uint32_t position = 0; position < instruction.case_count; position++) {
            mark_meeting(flow, instruction_case(&instruction, position).target);
        }
        if (calls_subroutine(&instruction)) {
            VECTOR_PUSH(&flow->subroutine_calls, instruction);
        }
    }
    for (uint32_t row = 0; row < method->handler_count; row++) {
        mark_meeting(flow, method->handlers[row].handler);
    }
}

static void enter_method(struct flow *flow) {
    uint32_t slot = 0;
    if (!flow->method->is_static) {
        set_local(flow, slot++, 'L');
    }
    const char *signature = flow->method->signature;
    for (const char *type = signature + (signature[0] == '(' ? 1 : 0);
         *type != ')' && *type != '\0'; type = signature_skip_type(type)) {
        set_local(flow, slot, stack_type_of(*type));
        slot += slots_of(stack_type_of(*type));
    }
    merge(flow, flow->now, 0);
}

static void describe_slots(struct flow *flow, uint32_t index, struct arena *arena,
                           struct slot_contents *contents) {
    const struct types *types = flow->at[index];
    struct java_instruction instruction;
    if (!require(flow, types != NULL) || !flow->method->decode(flow->method, index, &instruction)) {
        return;
    }
    const uint32_t local_count = flow->method->max_locals;
    uint8_t *kinds = arena_allocate(arena, local_count + types->depth + 1, 1);
    char *letters = arena_allocate(arena, local_count + types->depth + 1, 1);
    for (uint32_t slot = 0; slot < local_count + types->depth; slot++) {
        const char type = types->slots[slot];
        kinds[slot] = type == 'L'         ? CONTENT_REFERENCE
                      : type == TYPE_DEAD ? CONTENT_DEAD
                                          : CONTENT_PRIMITIVE;
        letters[slot] = (char)(type == TYPE_UPPER_HALF || type == TYPE_RETURN_ADDRESS ? 0 : type);
    }
    char result = 0;
    *contents = (struct slot_contents){
        .locals = kinds,
        .local_types = letters,
        .local_count = local_count,
        .operands = kinds + local_count,
        .operand_count = types->depth,
        .is_call = is_call(&instruction),
        .argument_count = is_call(&instruction) ? argument_slots(flow, &instruction, &result) : 0,
    };
    if (contents->is_call) {
        contents->callee_signature =
            arena_string(arena, flow->method->signature_used(flow->method, &instruction));
        contents->has_receiver = instruction.opcode->pops != 0;
    }
    require(flow, contents->argument_count <= contents->operand_count);
}

void dataflow_analyse(const struct analysed_method *method, uint32_t index, struct arena *arena,
                      struct slot_contents *contents) {
    struct flow flow = {.method = method, .reader = method->reader};
    /* A spare slot, which `swap` and an exception's handler may need. */
    flow.width = method->max_locals + method->max_stack + 1;
    flow.meets = arena_allocate(&flow.arena, method->code_size + 1, sizeof(*flow.meets));
    flow.at = arena_allocate(&flow.arena, method->code_size + 1, sizeof(*flow.at));
    flow.now = arena_allocate(&flow.arena, 1, types_bytes(&flow) + 1);
    flow.scratch = arena_allocate(&flow.arena, 1, types_bytes(&flow));
    find_meetings(&flow);
    mark_meeting(&flow, 0);
    mark_meeting(&flow, index);
    enter_method(&flow);
    while (flow.queue.count > 0 && spend(&flow, flow.width)) {
        follow_from(&flow, flow.queue.items[--flow.queue.count]);
    }
    if (flow.reader->error == NULL) {
        describe_slots(&flow, index, arena, contents);
    }
    VECTOR_FREE(&flow.queue);
    VECTOR_FREE(&flow.subroutine_calls);
    arena_free(&flow.arena);
}

struct answer {
    struct slot_contents contents;
    const char *failure; /* kept too, since a deep recursion asks again for every frame */
};

struct answers {
    struct address_map by_place;
    struct arena arena;
};

static void release_answers(void *product) {
    struct answers *answers = product;
    address_map_free(&answers->by_place);
    arena_free(&answers->arena);
}

struct error *dataflow_remembered(struct vm *vm, slot_analyser *analyse, uint64_t method,
                                  uint32_t index, const struct slot_contents **contents) {
    static const struct lazy_recipe recipe = {sizeof(struct answers), NULL, release_answers};
    struct answers *answers = NULL;
    TRY(lazy_get(&vm->lazies, &recipe, vm, NULL, &answers));
    if (index > UINT16_MAX) {
        return error_at(ERROR_DAMAGED, method, "%" PRIu32 " is no bytecode index", index);
    }
    const uint64_t place = method << 16 | index;
    struct answer *answer = address_map_get(&answers->by_place, place);
    if (answer == NULL) {
        answer = arena_allocate(&answers->arena, 1, sizeof(*answer));
        struct error *error = analyse(vm, method, index, &answers->arena, &answer->contents);
        answer->failure = error != NULL ? arena_string(&answers->arena, error->message) : NULL;
        error_free(error);
        address_map_put(&answers->by_place, place, answer);
    }
    *contents = &answer->contents;
    return answer->failure != NULL ? error_at(ERROR_DAMAGED, method, "%s", answer->failure) : NULL;
}
