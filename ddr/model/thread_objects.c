#include "ddr/model/thread_objects.h"

#include <string.h>

#include "core/base/limits.h"
#include "ddr/model/java_text.h"

static const char thread_class[] = "java.lang.Thread";

/* A platform thread's status is made of JVMTI's thread state bits. */
enum {
    STATUS_ALIVE = 0x1,
    STATUS_TERMINATED = 0x2,
    STATUS_RUNNABLE = 0x4,
    STATUS_WAITING = 0x10,
    STATUS_TIMED_WAITING = 0x20,
    STATUS_BLOCKED = 0x400,
};

static const char *platform_state(uint64_t status) {
    static const struct {
        uint64_t bit;
        const char *state;
    } states[] = {
        {STATUS_RUNNABLE, "RUNNABLE"},     {STATUS_BLOCKED, "BLOCKED"},
        {STATUS_WAITING, "WAITING"},       {STATUS_TIMED_WAITING, "TIMED_WAITING"},
        {STATUS_TERMINATED, "TERMINATED"}, {STATUS_ALIVE, "RUNNABLE"},
    };
    for (size_t index = 0; index < COUNT_OF(states); index++) {
        if ((status & states[index].bit) != 0) {
            return states[index].state;
        }
    }
    return "NEW";
}

static bool static_bits(struct vm *vm, const struct java_class *type, const char *name,
                        uint64_t *bits) {
    const struct java_field *field = class_static_field(type, name);
    struct java_value value = {0};
    const bool found = field != NULL && succeeded(vm_read_static(vm, field, &value));
    *bits = value.bits;
    return found;
}

/* The numbers change from release to release, but the class has a constant for each. The states
 * that are not listed are on the way to or from a carrier. */
static const char *virtual_state(struct vm *vm, const struct java_class *type, uint64_t number,
                                 const struct java_thread *carrier) {
    static const struct {
        const char *constant;
        const char *state;
    } states[] = {
        {"PARKED", "WAITING"},
        {"TIMED_PARKED", "TIMED_WAITING"},
        {"TERMINATED", "TERMINATED"},
        {"NEW", "NEW"},
        {"BLOCKED", "BLOCKED"},
        {"WAIT", "WAITING"},
        {"TIMED_WAIT", "TIMED_WAITING"},
        {"PINNED", "WAITING"},
        {"TIMED_PINNED", "TIMED_WAITING"},
    };
    uint64_t constant = 0;
    if (static_bits(vm, type, "SUSPENDED", &constant)) {
        number &= ~constant;
    }
    for (size_t index = 0; index < COUNT_OF(states); index++) {
        if (static_bits(vm, type, states[index].constant, &constant) && constant == number) {
            return states[index].state;
        }
    }
    return carrier != NULL && carrier->state != NULL ? carrier->state : "RUNNABLE";
}

/* Early updates of JDK 8 keep the name in a char[]. */
static struct error *append_name(struct vm *vm, const struct java_object *name, struct text *text) {
    uint32_t length = name->length;
    if (name->type->element_type != 'C') {
        TRY(java_append_string(vm, name, LIMIT_THREAD_NAME_UNITS, text, &length));
    } else {
        uint16_t units[LIMIT_THREAD_NAME_UNITS];
        const uint32_t count = (uint32_t)smaller(length, COUNT_OF(units));
        TRY(vm_read_primitives(vm, name, 0, count, units));
        java_append_utf16(text, units, count);
    }
    if (length > LIMIT_THREAD_NAME_UNITS) {
        text_format(text, "... (%" PRIu32 " characters)", length);
    }
    return NULL;
}

struct error *thread_read_name(struct vm *vm, const struct java_object *object, struct arena *arena,
                               struct java_thread *thread) {
    struct java_object name;
    TRY(vm_follow(vm, object, "name", &name));
    if (name.address == 0) {
        return NULL;
    }
    struct text text = {0};
    struct error *error = append_name(vm, &name, &text);
    if (error == NULL) {
        thread->name = text.length == 0 && thread->is_virtual
                           ? arena_format(arena, "VirtualThread[#%" PRIu64 "]", thread->id)
                           : arena_string(arena, text_string(&text));
    }
    text_free(&text);
    return error;
}

static struct error *read_platform_state(struct vm *vm, const struct java_object *object,
                                         struct java_thread *thread) {
    /* Since virtual threads came, what only platform threads need lies in an object of its own. */
    struct java_object holder = *object;
    if (class_instance_field(object->type, "holder") != NULL) {
        TRY(vm_follow(vm, object, "holder", &holder));
    }
    if (holder.address == 0) {
        thread->state = "NEW";
        return NULL;
    }
    struct java_value value;
    TRY(vm_read_named(vm, &holder, "threadStatus", &value));
    thread->state = platform_state(value.bits);
    /* OpenJ9 leaves the status as it last was, and only clears the link to its own structure. */
    if (class_instance_field(object->type, "started") != NULL &&
        class_instance_field(object->type, "eetop") != NULL) {
        struct java_value link;
        TRY(vm_read_named(vm, object, "started", &value));
        TRY(vm_read_named(vm, object, "eetop", &link));
        thread->state = value.bits != 0 && link.bits == 0 ? "TERMINATED" : thread->state;
    }
    TRY(vm_read_named(vm, &holder, "daemon", &value));
    thread->is_daemon = value.bits != 0;
    return NULL;
}

struct error *thread_read_object(struct vm *vm, struct arena *arena, struct java_thread *thread) {
    struct java_object object;
    TRY(vm_object_at(vm, thread->object, &object));
    const struct java_class *type = object.type;
    /* Seen as a plain Thread, since a subclass may have a `name` or a `holder` of its own. */
    while (strcmp(object.type->name, thread_class) != 0 && object.type->super != NULL) {
        object.type = object.type->super;
    }
    if (strcmp(object.type->name, thread_class) != 0) {
        return error_at(ERROR_DAMAGED, thread->object, ADDRESS_FORMAT " is a %s, not a Thread",
                        thread->object, type->name);
    }
    struct java_value value;
    TRY(vm_read_named(vm, &object, "tid", &value));
    thread->id = value.bits;
    thread->is_virtual = strcmp(type->name, "java.lang.VirtualThread") == 0;
    TRY(thread_read_name(vm, &object, arena, thread));
    if (!thread->is_virtual) {
        return read_platform_state(vm, &object, thread);
    }
    object.type = type;
    TRY(vm_read_named(vm, &object, "state", &value));
    thread->state = virtual_state(vm, type, value.bits, thread->carrier);
    thread->is_daemon = true;
    return NULL;
}

const struct java_class *virtual_thread_class(struct vm *vm) {
    /* The VM always loads the class, but it is initialised only on first use. */
    const struct java_class *type = vm_class_named(vm, "java.lang.VirtualThread");
    uint64_t scope = 0;
    return type != NULL && static_bits(vm, type, "VTHREAD_SCOPE", &scope) && scope == 0 ? NULL
                                                                                        : type;
}
