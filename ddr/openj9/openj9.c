/* Offers what a portable heap dump and a javacore have, each alone or the two together. */
#include "ddr/openj9/openj9.h"
#include "ddr/model/crash.h"

#include <stdio.h>

#include "ddr/model/roots.h"
#include "ddr/openj9/source.h"

static struct error *build_phd(void *owner, void *product, struct notes *notes) {
    struct openj9 *source = owner;
    TRY(phd_read(source->phd_file, notes, product));
    source->phd = product;
    source->vm.reference_bytes = source->phd->sizes.reference;
    for (size_t index = 0; index < source->phd->classes.count; index++) {
        struct java_class *type = (struct java_class *)source->phd->classes.items[index];
        type->permanent = vm_loader_is_built_in(&source->vm, type->loader);
    }
    return NULL;
}

static void release_phd(void *product) {
    phd_release(product);
}

struct error *openj9_need_phd(struct openj9 *source, struct notes *notes) {
    static const struct lazy_recipe recipe = {sizeof(struct phd), build_phd, release_phd};
    return lazy_get(&source->vm.lazies, &recipe, source, notes, &source->phd);
}

static const struct javacore *use_javacore(struct vm *vm, struct notes *notes) {
    const struct openj9 *source = (const struct openj9 *)vm;
    if (notes != NULL) {
        notes_merge(notes, &source->javacore_notes);
    }
    return source->javacore;
}

static struct error *get_classes(struct vm *vm, struct notes *notes,
                                 const struct class_list **classes) {
    struct openj9 *source = (struct openj9 *)vm;
    if (source->phd_file == NULL) {
        *classes = &use_javacore(vm, notes)->classes;
        return NULL;
    }
    TRY(openj9_need_phd(source, notes));
    *classes = &source->phd->classes;
    return NULL;
}

static struct error *each_fact(struct vm *vm, fact_visitor *visit, void *context) {
    const struct openj9 *source = (const struct openj9 *)vm;
    for (size_t index = 0; source->javacore != NULL && index < source->javacore->facts.count;
         index++) {
        const struct javacore_fact *fact = &source->javacore->facts.items[index];
        TRY(visit(context, fact->name, fact->value));
    }
    if (source->phd_file == NULL) {
        return NULL;
    }
    struct phd_header header = {0};
    TRY(phd_read_header(source->phd_file, &header));
    struct text text = {0};
    text_format(&text, "version %u, %u-bit, from ", header.version, 8 * header.word_bytes);
    text_format(&text, "%.*s", header.vm_version != NULL ? (int)header.vm_version_length : 13,
                header.vm_version != NULL ? (const char *)header.vm_version : "an unnamed VM");
    struct error *error = visit(context, "heap dump", text_string(&text));
    text_free(&text);
    return error;
}

static struct error *platform_threads(struct vm *vm, struct notes *notes,
                                      const struct thread_list **threads) {
    *threads = &use_javacore(vm, notes)->threads;
    return NULL;
}

/* Those that the file has are among the others. The VM loads this class for the first one. */
static struct error *virtual_threads(struct vm *vm, struct notes *notes,
                                     const struct thread_list **threads) {
    static const struct thread_list none = {0};
    const struct javacore *javacore = use_javacore(vm, notes);
    for (size_t index = 0; index < javacore->classes.count && !javacore->lists_unmounted_threads;
         index++) {
        if (strcmp(javacore->classes.items[index]->name,
                   "java.lang.VirtualThread$VThreadContinuation") == 0) {
            notes_gap(notes, "the program made virtual threads, and this javacore leaves out those "
                             "that are not mounted: -XX:+ShowUnmountedThreadStacks adds them");
        }
    }
    *threads = &none;
    return NULL;
}

static struct error *read_stack(struct vm *vm, const struct java_thread *thread,
                                struct notes *notes, struct stack *stack) {
    const struct javacore_thread *own = (const struct javacore_thread *)thread;
    use_javacore(vm, notes);
    for (size_t index = 0; index < own->native_frames.count; index++) {
        VECTOR_PUSH(&stack->frames, own->native_frames.items[index]);
    }
    for (size_t index = 0; index < own->java_frames.count; index++) {
        VECTOR_PUSH(&stack->frames, own->java_frames.items[index]);
    }
    if (own->native_frames.count > 0 && own->java_frames.count > 0) {
        notes_warn(notes, "a javacore lists a thread's C frames apart from its Java frames: all "
                          "are shown above those, though some lie among or below them");
    }
    stack->stop_reason = own->stop_reason;
    return NULL;
}

static struct error *get_locks(struct vm *vm, bool unwanted_too, struct notes *notes,
                               const struct lock_list **locks) {
    (void)unwanted_too;
    *locks = &use_javacore(vm, notes)->locks;
    return NULL;
}

static struct error *read_verdict(struct vm *vm, struct arena *arena, struct notes *notes,
                                  struct verdict *verdict) {
    javacore_verdict(use_javacore(vm, notes), arena, verdict);
    return NULL;
}

static struct error *read_trap(struct vm *vm, struct notes *notes, struct recorded_trap *trap) {
    return javacore_trap(use_javacore(vm, notes), trap);
}

/* Whether the heap dump has this object of the javacore's at the same address. A collection between
 * the two dumps may have moved it. */
static bool is_in_heap(struct openj9 *source, uint64_t address) {
    const struct javacore_object *named =
        address_map_get(&source->javacore->objects_by_address, address);
    struct java_object object;
    if (named == NULL || !succeeded(vm_object_at(&source->vm, address, &object))) {
        return false;
    }
    return named->class_name != NULL ? strcmp(named->class_name, object.type->name) == 0
                                     : class_extends(object.type, "java.lang.Thread") ||
                                           class_extends(object.type, "java.lang.ClassLoader");
}

static struct error *each_javacore_root(struct openj9 *source, root_visitor *visit, void *context) {
    const struct javacore *javacore = source->javacore;
    for (size_t index = 0; index < javacore->threads.count; index++) {
        const struct java_thread *thread = javacore->threads.items[index];
        if (is_in_heap(source, thread->object)) {
            TRY(visit(
                context,
                &(struct root){.object = thread->object, .kind = ROOT_THREAD, .thread = thread}));
        }
    }
    for (size_t index = 0; index < javacore->locks.count; index++) {
        const struct lock *lock = &javacore->locks.items[index];
        if (lock->is_monitor && is_in_heap(source, lock->object)) {
            TRY(visit(context, &(struct root){.object = lock->object,
                                              .kind = ROOT_MONITOR,
                                              .thread = lock->owner}));
        }
    }
    return NULL;
}

static struct error *each_root(struct vm *vm, root_visitor *visit, void *context,
                               struct notes *notes) {
    struct openj9 *source = (struct openj9 *)vm;
    const struct class_list *classes = NULL;
    TRY(get_classes(vm, notes, &classes));
    notes_warn(notes, "a portable heap dump has no field names, so weak and phantom references "
                      "count as strong; classes of the built-in loaders are taken for roots");
    for (size_t index = 0; index < classes->count; index++) {
        const struct java_class *type = classes->items[index];
        if (type->permanent && type->mirror != 0) {
            TRY(visit(
                context,
                &(struct root){.object = type->mirror, .kind = ROOT_CLASS, .detail = type->name}));
        }
    }
    return source->javacore != NULL ? each_javacore_root(source, visit, context) : NULL;
}

/* The VM names its files KIND.DATE.TIME.PID.SEQUENCE.EXTENSION. 0 for any other name. */
static uint32_t pid_in_name(const char *path) {
    unsigned pid = 0;
    for (const char *dot = path; dot != NULL && (dot = strchr(dot, '.')) != NULL; dot++) {
        int end = 0;
        char digits[10];
        if (sscanf(dot, ".%*8[0-9].%*6[0-9].%9[0-9].%n", digits, &end) == 1 && end > 17 &&
            strpbrk(dot, "/\\") == NULL) {
            pid = (unsigned)strtoul(digits, NULL, 10);
            break;
        }
    }
    return pid;
}

/* A heap dump does not name its process, but its file name usually does, and the objects that the
 * javacore names should be in it. Two runs of one program can agree in all their addresses. */
static struct error *check_one_process(struct openj9 *source, const char *javacore_path) {
    const struct javacore *javacore = source->javacore;
    const uint32_t pid =
        javacore->pid != 0 ? javacore->pid : pid_in_name(javacore_fact(javacore, "file"));
    const uint32_t heap_pid = pid_in_name(source->phd_file->path);
    if (pid != 0 && heap_pid != 0 && pid != heap_pid) {
        return error_create(ERROR_USAGE, "%s is from process %u, but %s from process %u",
                            javacore_path, pid, source->phd_file->path, heap_pid);
    }
    struct notes heap_notes = {0};
    struct error *error = openj9_need_phd(source, &heap_notes);
    const bool heap_is_whole = !heap_notes.partial;
    notes_free(&heap_notes);
    TRY(error);
    size_t found = 0;
    for (size_t index = 0; index < javacore->objects.count; index++) {
        found += is_in_heap(source, javacore->objects.items[index]->address);
    }
    if (2 * found <= javacore->objects.count && (pid == 0 || heap_pid == 0)) {
        return error_create(ERROR_USAGE,
                            "%s and %s %s from one process: the heap dump%s has only %zu of "
                            "the %zu objects that the javacore names",
                            javacore_path, source->phd_file->path,
                            heap_is_whole ? "are not" : "cannot be shown to be",
                            heap_is_whole ? "" : ", which is cut off or damaged,", found,
                            javacore->objects.count);
    }
    if (found < javacore->objects.count) {
        notes_warn(&source->javacore_notes,
                   "%zu of the %zu objects that the javacore names are not at the same address in "
                   "the heap dump: %s",
                   javacore->objects.count - found, javacore->objects.count,
                   heap_is_whole ? "the two were written at different moments"
                                 : "it is cut off or damaged");
    }
    return NULL;
}

static void close_source(struct vm *vm) {
    struct openj9 *source = (struct openj9 *)vm;
    javacore_free(source->javacore);
    notes_free(&source->javacore_notes);
    free(source);
}

static struct error *open_parts(struct openj9 *source, const struct dump_file *javacore) {
    static const struct thread_operations threads = {.platform_threads = platform_threads,
                                                     .virtual_threads = virtual_threads,
                                                     .stack = read_stack,
                                                     .locks = get_locks};
    static const struct crash_operations crash = {.recorded_verdict = read_verdict,
                                                  .recorded_trap = read_trap};
    static const struct root_operations roots = {.each_root = each_root, .needs_inference = true};
    struct vm_operations *operations = &source->operations;
    if (javacore != NULL) {
        TRY(javacore_read(javacore, &source->javacore_notes, &source->javacore));
        operations->threads = &threads;
        operations->crash = &crash;
    }
    if (source->phd_file != NULL) {
        TRY(phd_read_header(source->phd_file, &(struct phd_header){0}));
        phd_offer(operations);
        operations->roots = &roots;
    }
    return javacore != NULL && source->phd_file != NULL ? check_one_process(source, javacore->path)
                                                        : NULL;
}

struct error *openj9_open(const struct dump_file *phd, const struct dump_file *javacore,
                          struct vm **vm) {
    struct openj9 *source = allocate(1, sizeof(*source));
    source->phd_file = phd;
    source->operations = (struct vm_operations){
        .source_name = phd == NULL        ? "a javacore"
                       : javacore == NULL ? "a portable heap dump"
                                          : "a portable heap dump with its javacore",
        .close = close_source,
        .each_fact = each_fact,
        .classes = get_classes,
    };
    source->vm.operations = &source->operations;
    struct error *error = open_parts(source, javacore);
    if (error != NULL) {
        vm_close(&source->vm);
        return error;
    }
    *vm = &source->vm;
    return NULL;
}
