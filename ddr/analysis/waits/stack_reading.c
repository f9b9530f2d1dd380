/* Matching one thread's frames against the rows of libraries.c. */
#include <xxhash.h>

#include "ddr/analysis/threads/locks.h"
#include "ddr/analysis/waits/survey.h"
#include "ddr/model/lookup.h"

enum {
    INNERMOST_FRAMES = 24 /* among which a wait rule has to fit */
};

static const char read_write_lock[] = "java.util.concurrent.locks.ReentrantReadWriteLock$*";
static const char reentrant_lock[] = "java.util.concurrent.locks.ReentrantLock$*";

struct reading {
    struct survey *survey;
    const struct probe *probe;
    struct wait *wait;
    const struct stack *stack;
    VECTOR(size_t) java; /* the numbers of its Java frames */
    uint64_t blocker;    /* what it is parked on, or waits on; or 0 */
    struct address_list found;
};

/* The rows whose `method` fits a name. Most names fit none, and all recur in many stacks. */
struct method_rules {
    uint64_t waits;
    uint32_t works;
    uint32_t pools;
    bool is_of_the_platform;
    bool is_of_the_program;
};

static bool is_of_the_program(const char *method) {
    return !pattern_matches(platform_methods, method) && !pattern_matches(library_methods, method);
}

static const struct method_rules *rules_of(struct survey *survey, const char *method) {
    const uint64_t key = XXH3_64bits(method, strlen(method));
    struct method_rules *rules = address_map_get(&survey->methods, key);
    if (rules != NULL) {
        return rules;
    }
    rules = arena_allocate(&survey->arena, 1, sizeof(*rules));
    for (size_t row = 0; wait_rules[row].method != NULL; row++) {
        rules->waits |= (uint64_t)pattern_matches(wait_rules[row].method, method) << row;
    }
    for (size_t row = 0; work_rules[row].method != NULL; row++) {
        rules->works |= (uint32_t)pattern_matches(work_rules[row].method, method) << row;
    }
    for (size_t row = 0; thread_pool_rules[row].method != NULL; row++) {
        rules->pools |= (uint32_t)pattern_matches(thread_pool_rules[row].method, method) << row;
    }
    rules->is_of_the_platform = pattern_matches(platform_methods, method);
    rules->is_of_the_program = is_of_the_program(method);
    address_map_put(&survey->methods, key, rules);
    return rules;
}

static const struct frame *frame_at(const struct reading *reading, size_t depth) {
    return &reading->stack->frames.items[reading->java.items[depth]];
}

static bool is_calling(const struct reading *reading, const char *pattern) {
    for (size_t depth = 0; depth < smaller(reading->java.count, INNERMOST_FRAMES); depth++) {
        const char *method = frame_at(reading, depth)->method;
        if (pattern_matches(pattern, method)) {
            return true;
        }
        if (!rules_of(reading->survey, method)->is_of_the_platform) {
            break;
        }
    }
    return false;
}

/* Leaves all that fit in `found`. */
static uint64_t find_local(struct reading *reading, size_t depth, const char *class_name) {
    reading->found.count = 0;
    probe_locals(reading->probe, reading->stack, reading->java.items[depth], class_name,
                 &reading->found);
    /* A variable that has been passed on is often dead, but lives on in the class's next method. */
    for (size_t inner = depth;
         reading->found.count == 0 && inner > 0 && depth - inner < INNERMOST_FRAMES &&
         frame_at(reading, inner - 1)->owner == frame_at(reading, depth)->owner &&
         frame_at(reading, depth)->owner != NULL;
         inner--) {
        probe_locals(reading->probe, reading->stack, reading->java.items[inner - 1], class_name,
                     &reading->found);
    }
    return reading->found.count > 0 ? reading->found.items[0] : 0;
}

static void apply_work_rule(struct reading *reading, size_t depth, const struct work_rule *rule) {
    struct wait *wait = reading->wait;
    if (rule->kind == WORK_TASK) {
        find_local(reading, depth, rule->subject);
        for (size_t index = 0; index < reading->found.count; index++) {
            VECTOR_PUSH(&reading->survey->running_tasks,
                        (struct running_task){reading->found.items[index], wait->thread});
        }
        return;
    }
    const char **text = rule->kind == WORK_REQUEST ? &wait->request
                        : rule->kind == WORK_SQL   ? &wait->sql
                                                   : &wait->url;
    if (*text != NULL) {
        return;
    }
    const uint64_t subject = find_local(reading, depth, rule->subject);
    *text = probe_text(reading->probe, subject, rule->template, &reading->survey->arena);
    if (rule->kind == WORK_REQUEST && *text != NULL) {
        wait->request_age =
            age_of_stamp(reading->probe, &reading->survey->lifetime, subject, &request_stamps);
    }
}

static void apply_pool_rule(struct reading *reading, size_t depth,
                            const struct thread_pool_rule *rule) {
    struct wait *wait = reading->wait;
    const uint64_t subject =
        rule->subject != NULL ? find_local(reading, depth, rule->subject) : wait->thread->object;
    const uint64_t object =
        probe_reference(reading->probe, subject, rule->pool != NULL ? rule->pool : "");
    struct pool_state *state = pool_set_get(&reading->survey->pools, reading->probe, object);
    if (state != NULL && wait->pool == NULL) {
        state->rule = rule;
        wait->pool = &state->pool;
        VECTOR_PUSH(&state->pool.threads, wait->thread);
    }
}

static void read_work(struct reading *reading, bool pools_only) {
    for (size_t depth = 0; depth < reading->java.count; depth++) {
        const struct method_rules *rules =
            rules_of(reading->survey, frame_at(reading, depth)->method);
        for (uint32_t rows = pools_only ? 0 : rules->works; rows != 0; rows &= rows - 1) {
            apply_work_rule(reading, depth, &work_rules[__builtin_ctz(rows)]);
        }
        if (rules->pools != 0) {
            apply_pool_rule(reading, depth, &thread_pool_rules[__builtin_ctz(rules->pools)]);
        }
    }
}

static void set_object(struct reading *reading, uint64_t address) {
    struct wait *wait = reading->wait;
    struct java_object object;
    wait->object = address;
    wait->class_name = probe_object(reading->probe, address, &object) ? object.type->name
                       : wait->lock != NULL && wait->lock->object == address
                           ? lock_class_name(reading->probe->vm, wait->lock)
                           : NULL;
}

/* Compiled code drops a variable after its last use, but another frame of the rule may have it. */
static uint64_t find_subject(struct reading *reading, size_t row) {
    const char *class_name = wait_rules[row].subject;
    if (class_name == NULL) {
        return 0;
    }
    if (reading->probe->vm->operations->read_field == NULL ||
        probe_fits(reading->probe, reading->blocker, class_name)) {
        return reading->blocker;
    }
    uint64_t subject = 0;
    const size_t count = smaller(reading->java.count, INNERMOST_FRAMES);
    for (size_t depth = 0; depth < count && subject == 0; depth++) {
        if ((rules_of(reading->survey, frame_at(reading, depth)->method)->waits >> row & 1) != 0) {
            subject = find_local(reading, depth, class_name);
        }
    }
    return subject;
}

/* Only the JDK's own frames may lie between a frame of the JDK and the wait that it explains. */
static size_t first_fitting_row(const struct reading *reading) {
    size_t best = SIZE_MAX;
    bool left_platform = false;
    for (size_t depth = 0; depth < smaller(reading->java.count, INNERMOST_FRAMES); depth++) {
        const char *method = frame_at(reading, depth)->method;
        const bool of_platform = rules_of(reading->survey, method)->is_of_the_platform;
        left_platform |= !of_platform;
        for (uint64_t rows = rules_of(reading->survey, method)->waits; rows != 0;
             rows &= rows - 1) {
            const size_t row = (size_t)__builtin_ctzll(rows);
            const struct wait_rule *rule = &wait_rules[row];
            const bool fits =
                rule->callee != NULL
                    ? depth > 0 &&
                          pattern_matches(rule->callee, frame_at(reading, depth - 1)->method)
                    : !left_platform || !of_platform || rule->idleness == ALWAYS_IDLE;
            best = fits ? smaller(best, row) : best;
        }
    }
    return best;
}

/* A socket's time limit is not in the thread's state. The JDK polls before a read that has one. */
static enum time_limit limit_of_native_wait(const struct reading *reading,
                                            const struct wait_rule *rule) {
    int64_t timeout = 0;
    if (rule->timeout != NULL &&
        probe_number(reading->probe, reading->wait->object, rule->timeout, &timeout)) {
        return timeout != 0 ? LIMIT_IS_SET : LIMIT_IS_ABSENT;
    }
    if (is_calling(reading, "sun.nio.ch.*.timed*")) {
        return LIMIT_IS_SET;
    }
    return rule->kind == WAIT_FILE || is_calling(reading, "sun.nio.ch.SocketDispatcher.*|"
                                                          "sun.nio.ch.NioSocketImpl.implWrite|"
                                                          "java.net.SocketOutputStream.*")
               ? LIMIT_IS_ABSENT
               : LIMIT_IS_UNKNOWN;
}

/* The standard streams have no path. A write to one blocks when nothing reads the pipe. */
static void name_standard_stream(const struct reading *reading) {
    static const char *const words[] = {"a read from standard input", "a write to standard output",
                                        "a write to standard error"};
    struct wait *wait = reading->wait;
    int64_t number = -1;
    if (probe_number(reading->probe, wait->object, "fd.fd", &number) && number >= 0 &&
        number < (int64_t)COUNT_OF(words)) {
        wait->on = words[number];
        wait->is_idle = number == 0;
    }
}

static bool apply_wait_rule(struct reading *reading, bool is_parked) {
    const size_t row = first_fitting_row(reading);
    if (row == SIZE_MAX) {
        return false;
    }
    const struct wait_rule *rule = &wait_rules[row];
    struct wait *wait = reading->wait;
    set_object(reading, find_subject(reading, row));
    const char *told =
        probe_text(reading->probe, wait->object, rule->template, &reading->survey->arena);
    wait->kind = rule->kind;
    wait->on = told != NULL ? told : rule->words;
    wait->is_idle = rule->idleness == ALWAYS_IDLE || (rule->idleness == IDLE_UNLESS_WORKING &&
                                                      wait->request == NULL && wait->pool == NULL);
    if (rule->kind == WAIT_FILE && told == NULL) {
        name_standard_stream(reading);
    }
    if (!is_parked && wait->limit == LIMIT_IS_UNKNOWN) {
        wait->limit = limit_of_native_wait(reading, rule);
    }
    return true;
}

static const char *lock_object_words(const struct reading *reading) {
    const struct wait *wait = reading->wait;
    const struct java_class *type = vm_class_of_mirror(reading->probe->vm, wait->object);
    return arena_format(&reading->survey->arena, type != NULL ? "class %s" : "a %s",
                        type != NULL               ? type->name
                        : wait->class_name != NULL ? wait->class_name
                                                   : "Java object");
}

static void set_kind(struct reading *reading, enum wait_kind kind, const char *words) {
    reading->wait->kind = kind;
    reading->wait->on = words;
}

static bool is_of_class(const struct wait *wait, const char *pattern) {
    return wait->class_name != NULL && name_matches(pattern, wait->class_name);
}

/* Latches and semaphores are synchronizers too, but have no owners, and are left to the rules. */
static bool read_blocking_lock(struct reading *reading) {
    struct wait *wait = reading->wait;
    const struct lock *lock = wait->lock;
    struct arena *arena = &reading->survey->arena;
    if (lock == NULL || wait->must_retake) {
        return false;
    }
    set_object(reading, lock->object);
    if (lock->is_monitor || lock->is_initialisation) {
        set_kind(reading, lock->is_monitor ? WAIT_MONITOR : WAIT_INITIALISATION,
                 arena_format(arena, "the %s of %s",
                              lock->is_monitor ? "monitor" : "initialisation",
                              lock_object_words(reading)));
        wait->limit = LIMIT_IS_ABSENT;
    } else if (is_of_class(wait, read_write_lock)) {
        const bool reads = is_calling(reading, "*.ReentrantReadWriteLock$ReadLock.*");
        set_kind(reading, reads ? WAIT_READ_LOCK : WAIT_WRITE_LOCK,
                 reads ? "the read lock of a ReentrantReadWriteLock"
                       : "the write lock of a ReentrantReadWriteLock");
    } else if (is_of_class(wait, reentrant_lock)) {
        set_kind(reading, WAIT_LOCK, "a ReentrantLock");
    } else if (lock->owner != NULL) {
        set_kind(reading, WAIT_LOCK, lock_object_words(reading));
    } else {
        return false;
    }
    return true;
}

static void read_unexplained_wait(struct reading *reading) {
    struct wait *wait = reading->wait;
    struct arena *arena = &reading->survey->arena;
    set_object(reading, reading->blocker);
    if (is_calling(reading, "java.lang.Object.wait*")) {
        set_kind(reading, WAIT_NOTIFICATION,
                 wait->object != 0
                     ? arena_format(arena, "a notify on %s", lock_object_words(reading))
                     : "a notify on an object that is not known");
    } else if (is_calling(reading, "java.util.concurrent.locks.*$ConditionObject.await*")) {
        set_kind(reading, WAIT_CONDITION, "a signal on a Condition");
    } else if (is_calling(reading, "java.util.concurrent.locks.Reentrant*Lock.*")) {
        set_kind(reading, WAIT_LOCK, "a lock whose owner is not known");
    } else {
        set_kind(reading, WAIT_PARK,
                 wait->object != 0
                     ? arena_format(arena, "an unpark, parked on %s", lock_object_words(reading))
                     : "an unpark");
    }
}

static bool is_in_state(const struct wait *wait, const char *state) {
    return wait->thread->state != NULL && strcmp(wait->thread->state, state) == 0;
}

/* A javacore has one state for waits with and without a time limit. */
static enum time_limit limit_of_parking(const struct reading *reading) {
    if (is_in_state(reading->wait, "TIMED_WAITING") ||
        is_calling(reading, "*.LockSupport.parkNanos|*.LockSupport.parkUntil|*.Thread.sleep*")) {
        return LIMIT_IS_SET;
    }
    const bool has_timed_states = reading->probe->vm->operations->read_field != NULL;
    return is_in_state(reading->wait, "WAITING") &&
                   (has_timed_states || is_calling(reading, "*.LockSupport.park"))
               ? LIMIT_IS_ABSENT
               : LIMIT_IS_UNKNOWN;
}

/* Some sources do not link a virtual thread with its carrier, but its own field does. */
static bool lacks_carrier(const struct reading *reading) {
    const struct java_thread *thread = reading->wait->thread;
    return thread->is_virtual && thread->carrier == NULL &&
           is_in_state(reading->wait, "RUNNABLE") &&
           probe_fits(reading->probe, thread->object, "java.lang.VirtualThread") &&
           probe_reference(reading->probe, thread->object, "carrierThread") == 0;
}

static void read_wait(struct reading *reading) {
    struct wait *wait = reading->wait;
    const bool is_parked = is_in_state(wait, "WAITING") || is_in_state(wait, "TIMED_WAITING");
    const bool is_native = reading->java.count > 0 && frame_at(reading, 0)->is_native_method;
    wait->limit = is_parked ? limit_of_parking(reading) : LIMIT_IS_UNKNOWN;
    if (read_blocking_lock(reading)) {
        return;
    }
    if (lacks_carrier(reading)) {
        set_kind(reading, WAIT_CARRIER, "a carrier thread");
        set_object(reading, probe_reference(reading->probe, wait->thread->object, "scheduler"));
        wait->limit = LIMIT_IS_ABSENT;
    } else if (is_in_state(wait, "BLOCKED")) {
        set_kind(reading, WAIT_MONITOR, "a monitor that is not known");
        wait->limit = LIMIT_IS_ABSENT;
    } else if (reading->java.count == 0) {
        wait->is_idle = reading->stack->stop_reason == NULL && !is_parked;
        set_kind(reading, wait->is_idle ? WAIT_VM : WAIT_UNKNOWN,
                 wait->is_idle ? "nothing in Java" : "something that its stack does not tell");
    } else if ((is_parked || is_native) && apply_wait_rule(reading, is_parked)) {
        return;
    } else if (is_parked) {
        read_unexplained_wait(reading);
    } else {
        set_kind(reading, is_native ? WAIT_NATIVE : WAIT_RUNNING,
                 arena_format(&reading->survey->arena,
                              is_native ? "the native method %s" : "nothing: it runs %s",
                              frame_at(reading, 0)->method));
    }
}

static const char *place_of(const struct reading *reading) {
    for (size_t depth = 0; depth < reading->java.count; depth++) {
        const struct frame *frame = frame_at(reading, depth);
        if (rules_of(reading->survey, frame->method)->is_of_the_program) {
            return frame->file != NULL && frame->line != FRAME_UNKNOWN
                       ? arena_format(&reading->survey->arena, "%s (%s:%" PRId32 ")", frame->method,
                                      frame->file, frame->line)
                       : arena_string(&reading->survey->arena, frame->method);
        }
    }
    return NULL;
}

void read_wait_from_stack(struct survey *survey, struct wait *wait, const struct stack *stack) {
    struct reading reading = {
        .survey = survey, .probe = &survey->probe, .wait = wait, .stack = stack};
    for (size_t index = 0; index < stack->frames.count; index++) {
        const struct frame *frame = &stack->frames.items[index];
        if (frame_is_java(frame) && frame->method != NULL) {
            VECTOR_PUSH(&reading.java, index);
        }
    }
    const struct java_thread *thread = wait->thread;
    const bool carries = thread->mounted != NULL ||
                         (reading.java.count > 0 && name_matches("jdk.internal.vm.Continuation.run",
                                                                 frame_at(&reading, 0)->method));
    read_work(&reading, carries);
    if (carries) {
        set_kind(&reading, WAIT_MOUNTED, "the virtual thread that it carries");
    } else {
        reading.blocker =
            probe_reference(reading.probe, thread_parking_object(thread), "parkBlocker");
        if (wait->lock != NULL && (wait->lock->is_monitor || reading.blocker == 0)) {
            reading.blocker = wait->lock->object;
        }
        read_wait(&reading);
        wait->place = place_of(&reading);
    }
    VECTOR_FREE(&reading.java);
    VECTOR_FREE(&reading.found);
}

size_t first_telling_frame(const struct stack *stack) {
    size_t called = 0;
    for (size_t index = 0; index < stack->frames.count; index++) {
        const struct frame *frame = &stack->frames.items[index];
        if (frame_is_java(frame) && frame->method != NULL && is_of_the_program(frame->method)) {
            return called;
        }
        called = frame_is_java(frame) ? index : called;
    }
    return 0;
}
