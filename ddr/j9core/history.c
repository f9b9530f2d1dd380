/* What OpenJ9 remembers of its past: when it started, and where its exceptions were thrown. A
 * Throwable's walkback is an array of pcs, which runtime/vm/exceptiondescribe.c decodes. */
#include "ddr/j9core/frames/jit_code.h"
#include "ddr/j9core/operations.h"

/* The VM notes the time just before it writes a system core, and clears it afterwards. */
static struct vm_lifetime lifetime(struct vm *vm) {
    const struct j9 *j9 = j9_of(vm);
    struct reader reader = j9_reader(j9);
    const uint64_t started = j9_read(j9, &reader, j9->ras, "J9RAS.startTimeMillis");
    const uint64_t dumped = j9_read(j9, &reader, j9->ras, "J9RAS.dumpTimeMillis");
    if (!succeeded(reader.error) || (started | dumped) > INT64_MAX) {
        return (struct vm_lifetime){0};
    }
    return (struct vm_lifetime){.started = (int64_t)started,
                                .uptime = dumped > started ? (double)(dumped - started) / 1000 : 0,
                                .is_exact = dumped > started};
}

struct walkback {
    struct j9 *j9;
    const struct java_class *thrown;
    uint64_t hidden_flag; /* of a method that stack traces leave out; 0 if they show all */
    struct thrown_frame_list *frames;
};

static void add_frame(const struct walkback *walkback, const struct j9_method *method,
                      int32_t bytecode_index) {
    const struct java_class *owner = method->java.holder;
    if (walkback->hidden_flag == 0 ||
        ((method->modifiers & walkback->hidden_flag) == 0 && strchr(owner->name, '/') == NULL)) {
        VECTOR_PUSH(walkback->frames,
                    (struct thrown_frame){owner, {method->java.address, (uint32_t)bytecode_index}});
    }
}

/* The VM has left out the frames that made the Throwable, except those that were inlined. */
static bool makes_throwable(const struct walkback *walkback, const struct java_method *method) {
    return (strcmp(method->name, "<init>") == 0 || strcmp(method->name, "fillInStackTrace") == 0) &&
           class_extends(walkback->thrown, method->holder->name);
}

static struct error *add_frames_at(const struct walkback *walkback, uint64_t pc, bool is_first) {
    struct j9 *j9 = walkback->j9;
    const struct j9_method *method = j9_method_around(j9, pc);
    if (method != NULL) {
        add_frame(walkback, method, pc >= method->rom_code ? (int32_t)(pc - method->rom_code) : 0);
        return NULL;
    }
    const struct jit_site *site = NULL;
    TRY(j9_jit_site(j9, pc - 1, &site));
    if (site == NULL) {
        return error_at(ERROR_NOT_FOUND, pc, "its stack trace has a method that is unloaded");
    }
    for (size_t index = 0; index < site->scope_count; index++) {
        const struct jit_scope *scope = &site->scopes[index];
        is_first = is_first && makes_throwable(walkback, &scope->method->java);
        if (!is_first) {
            add_frame(walkback, scope->method, scope->bytecode_index);
        }
    }
    return NULL;
}

static struct error *backtrace(struct vm *vm, const struct java_object *throwable,
                               struct thrown_frame_list *frames) {
    struct j9 *j9 = j9_of(vm);
    struct reader reader = j9_reader(j9);
    struct walkback walkback = {j9, throwable->type, 0, frames};
    if (!j9_flagged(j9, &reader, j9_read(j9, &reader, j9->java_vm, "J9JavaVM.runtimeFlags"),
                    "J9_RUNTIME_SHOW_HIDDEN_FRAMES")) {
        walkback.hidden_flag = j9_constant(j9, &reader, "J9AccMethodFrameIteratorSkip");
    }
    TRY(reader.error);
    struct java_object pcs;
    TRY(vm_follow(vm, throwable, "walkback", &pcs));
    if (pcs.type != NULL && pcs.type->element_type != 'J') {
        return error_at(ERROR_DAMAGED, pcs.address, "its stack trace is a %s", pcs.type->name);
    }
    for (uint32_t index = 0; index < smaller(pcs.length, LIMIT_FRAMES); index++) {
        struct java_value pc;
        TRY(vm_read_element(vm, &pcs, index, &pc));
        if (pc.bits == 0) {
            break;
        }
        TRY(add_frames_at(&walkback, pc.bits, index == 0));
    }
    return NULL;
}

static struct error *name_frame(struct vm *vm, const struct thrown_frame *thrown,
                                struct arena *arena, struct notes *notes, struct frame *frame) {
    (void)arena, (void)notes;
    const struct j9_method *method = NULL;
    TRY(j9_method(j9_of(vm), thrown->place[0], &method));
    frame->method = method->java.full_name;
    frame->file = method->java.source_file;
    frame->line = j9_method_line_at(method, (int32_t)thrown->place[1]);
    frame->is_native_method = (method->java.access & JAVA_ACCESS_NATIVE) != 0;
    return NULL;
}

const struct history_operations j9_history_operations = {
    .lifetime = lifetime,
    .backtrace = backtrace,
    .name_frame = name_frame,
};
