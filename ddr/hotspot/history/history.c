/* The VM's uptime, the method being compiled, the frames of backtraces, and the table of
 * operations. */
#include "ddr/hotspot/history/history.h"

#include "ddr/hotspot/flags.h"
#include "ddr/hotspot/metadata/methods.h"
#include "ddr/hotspot/threads/threads.h"
#include "ddr/model/backtrace.h"

#define NANOSECONDS 1e9
#define TIER_OF_C2 4
#define LONGEST_TICK 0.25
#define FUTEX_WAIT_BITSET_PRIVATE 0x89
#define DWARF_RSI 4
#define DWARF_R10 10

int64_t hotspot_timer_value(const struct hotspot *hotspot, const char *symbol) {
    const struct module *jvm = module_named(hotspot->process, "libjvm.so");
    uint64_t word = 0;
    return jvm != NULL && module_private_symbol(jvm, symbol, &word) &&
                   memory_peek(hotspot->memory, word, sizeof(word), &word)
               ? (int64_t)word
               : 0;
}

/* When the crash reporter began. 0 if unknown. */
static double reporting_time(const struct hotspot *hotspot, int64_t origin) {
    const int64_t began = hotspot_timer_value(hotspot, "_ZN7VMError21_reporting_start_timeE");
    return origin > 0 && began > origin ? (double)(began - origin) / NANOSECONDS : 0;
}

static double last_event_time(struct vm *vm) {
    const struct event_history *history = NULL;
    return succeeded(hotspot_events(vm, NULL, &history)) && history->events.count > 0
               ? history->events.items[history->events.count - 1].seconds
               : 0;
}

/* The System.nanoTime at which a thread's wait in futex(2) times out, or 0. The system call's
 * arguments are still in their registers: the operation is the second, and the time the fourth. */
static int64_t futex_deadline(const struct hotspot *hotspot, uint32_t tid) {
    const struct native_thread *thread = process_thread(hotspot->process, tid);
    const bool is_x86 = hotspot->process->processor->architecture == ARCHITECTURE_X86_64;
    uint64_t seconds = 0;
    uint64_t nanoseconds = 0;
    if (thread == NULL ||
        (uint32_t)thread->registers.values[is_x86 ? DWARF_RSI : 1] != FUTEX_WAIT_BITSET_PRIVATE) {
        return 0;
    }
    const uint64_t time = thread->registers.values[is_x86 ? DWARF_R10 : 3];
    return memory_peek(hotspot->memory, time, 8, &seconds) &&
                   memory_peek(hotspot->memory, time + 8, 8, &nanoseconds) &&
                   seconds < UINT32_MAX && nanoseconds < (uint64_t)NANOSECONDS
               ? (int64_t)(seconds * (uint64_t)NANOSECONDS + nanoseconds)
               : 0;
}

/* The thread that deflates monitors wakes four times a second (monitorDeflationThread.cpp), so the
 * start of its last wait is nearly the time of the dump. 0 if unknown. */
static double last_deflation_wait(struct vm *vm, int64_t origin) {
    const struct thread_list *threads = NULL;
    const double interval = (double)hotspot_flag(hotspot_of(vm), "AsyncDeflationInterval", 0) / 1e3;
    if (origin <= 0 || interval <= 0 || interval > LONGEST_TICK ||
        !succeeded(hotspot_platform_threads(vm, NULL, &threads))) {
        return 0;
    }
    for (size_t index = 0; index < threads->count; index++) {
        const char *name = threads->items[index]->name;
        if (name != NULL && strcmp(name, "Monitor Deflation Thread") == 0) {
            const int64_t deadline = futex_deadline(hotspot_of(vm), threads->items[index]->tid);
            return deadline > origin ? (double)(deadline - origin) / NANOSECONDS - interval : 0;
        }
    }
    return 0;
}

/* Until JDK 24 a thread copies the clock into a counter 20 times a second. */
static struct vm_lifetime lifetime(struct vm *vm) {
    const int64_t frequency = hotspot_counter(vm, "sun.os.hrt.frequency");
    const int64_t ticks = hotspot_counter(vm, "sun.os.hrt.ticks");
    const int64_t origin = hotspot_timer_value(hotspot_of(vm), "_ZL18initial_time_count");
    const double clock = ticks > 0 && frequency > 0 ? (double)ticks / (double)frequency
                                                    : reporting_time(hotspot_of(vm), origin);
    const double last_event = last_event_time(vm);
    return (struct vm_lifetime){.started = hotspot_counter(vm, "sun.rt.createVmBeginTime"),
                                .uptime = clock > last_event ? clock : last_event,
                                .is_exact = clock > 0,
                                .last_tick = ticks > 0 ? 0 : last_deflation_wait(vm, origin),
                                .timer_origin = origin};
}

/* Only a CompilerThread has `_env`. In any other thread that word is something else, so it is
 * believed only if it points into the thread's own stack, where a ciEnv lives. */
static bool compiling(struct vm *vm, const struct java_thread *thread, struct arena *arena,
                      struct compilation *compilation) {
    struct hotspot *hotspot = hotspot_of(vm);
    const struct layout *layout = &hotspot->layout;
    struct reader reader = hotspot_reader(hotspot);
    const uint64_t environment =
        reader_named(&reader, layout, thread->address, "CompilerThread::_env");
    const uint64_t task = reader_named(&reader, layout, environment, "ciEnv::_task");
    const uint64_t address = reader_named(&reader, layout, task, "CompileTask::_method");
    const uint64_t tier = reader_named(&reader, layout, task, "CompileTask::_comp_level");
    const struct hotspot_method *method = NULL;
    if (!succeeded(reader.error) || environment < thread->stack_low ||
        environment >= thread->stack_high ||
        !succeeded(hotspot_frame_method(hotspot, address, &method))) {
        return false;
    }
    /* The name of a hidden class ends with an address, which the next run will not have. */
    const char *owner = method->holder->name;
    const int lasting = (int)strcspn(owner, "/");
    const char *rest = owner[lasting] != '\0' ? "*" : "";
    *compilation = (struct compilation){
        .method = arena_format(arena, "%.*s.%s", lasting, owner, method->name),
        .compiler = tier == TIER_OF_C2 ? "C2" : "C1",
        .exclusion = arena_format(arena, "-XX:CompileCommand=exclude,%.*s%s::%s", lasting, owner,
                                  rest, method->name)};
    return true;
}

/* vmStructs leaves out ConstantPool::_version, which follows `_length` (constantPool.hpp). */
static uint16_t class_version(const struct hotspot *hotspot, struct reader *reader,
                              const struct hotspot_method *method) {
    const struct layout_field *length = layout_field(&hotspot->layout, "ConstantPool::_length");
    return (uint16_t)reader_unsigned(reader, method->constants + length->offset + sizeof(int32_t),
                                     sizeof(int32_t));
}

/* Leaves `*method` null if the class has been redefined since the frame was stored. */
static struct error *find_method(struct hotspot *hotspot, const struct java_class *owner,
                                 struct backtrace_place place,
                                 const struct hotspot_method **method) {
    struct address_list methods = {0};
    struct reader reader = hotspot_reader(hotspot);
    reader_fail(&reader, hotspot_class_methods(hotspot, owner, &methods));
    for (size_t index = 0; index < methods.count && reader.error == NULL; index++) {
        const uint64_t constant =
            reader_named(&reader, &hotspot->layout, methods.items[index], "Method::_constMethod");
        if (reader_named(&reader, &hotspot->layout, constant, "ConstMethod::_method_idnum") ==
            place.method_number) {
            reader_fail(&reader, hotspot_frame_method(hotspot, methods.items[index], method));
            break;
        }
    }
    VECTOR_FREE(&methods);
    if (reader.error == NULL && *method != NULL &&
        class_version(hotspot, &reader, *method) != place.class_version) {
        *method = NULL;
    }
    return reader.error;
}

static struct error *name_frame(struct vm *vm, const struct thrown_frame *thrown,
                                struct arena *arena, struct notes *notes, struct frame *frame) {
    struct hotspot *hotspot = hotspot_of(vm);
    const struct backtrace_place place = backtrace_place_of(thrown);
    const struct hotspot_method *method = NULL;
    TRY(find_method(hotspot, thrown->owner, place, &method));
    if (method != NULL) {
        frame->method = method->full_name;
        frame->file = method->source_file;
        frame->line = method_line_at(method, place.bytecode_index);
        frame->is_native_method = method_is_native(method);
        return NULL;
    }
    notes_warn(notes, "frames in classes that were redefined after the throw have no lines");
    struct reader reader = hotspot_reader(hotspot);
    if (place.name != 0) {
        frame->method = arena_format(arena, "%s.%s", thrown->owner->name,
                                     hotspot_read_symbol(hotspot, &reader, place.name, arena));
    }
    return reader.error;
}

const struct history_operations hotspot_history_operations = {
    .events = hotspot_events,
    .collections = hotspot_collections,
    .each_counter = hotspot_each_counter,
    .lifetime = lifetime,
    .compiling = compiling,
    .backtrace = backtrace_read,
    .name_frame = name_frame,
};

const struct history_operations hotspot_salvaged_history_operations = {
    .backtrace = backtrace_read,
    .name_frame = name_frame,
};
