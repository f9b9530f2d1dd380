/* The GC roots of a global collection that unloads classes, as runtime/gc_base/RootScanner.cpp and
 * runtime/gc_glue_java/MarkingDelegate.cpp find them. Interned strings, monitors, weak JNI
 * references and JVMTI tags hold nothing. */
#include "ddr/j9core/holdings.h"
#include "ddr/j9core/objects.h"
#include "ddr/j9core/operations.h"
#include "ddr/j9core/stack_roots.h"

struct root_search {
    struct j9 *j9;
    struct notes *notes;
    root_visitor *visit;
    void *context;
    struct reader reader;
    struct error *stop; /* what the visitor returned: after that it is called no more */
};

static uint64_t read(struct root_search *search, uint64_t base, const char *field) {
    return j9_read(search->j9, &search->reader, base, field);
}

static void found(struct root_search *search, struct root root) {
    if (root.object != 0 && search->stop == NULL) {
        search->stop = search->visit(search->context, &root);
    }
}

static void found_at(struct root_search *search, uint64_t location, struct root root) {
    root.location = location;
    root.object = j9_resolve(search->j9, reader_word(&search->reader, location));
    found(search, root);
}

static void found_in_field(struct root_search *search, uint64_t base, const char *field,
                           struct root root) {
    found_at(search, base + j9_offset(search->j9, &search->reader, field), root);
}

static void found_in_pool(struct root_search *search, uint64_t pool, struct root root) {
    struct address_list slots = {0};
    j9_list_pool(search->j9, &search->reader, pool, &slots);
    for (size_t index = 0; index < slots.count; index++) {
        found_at(search, slots.items[index], root);
    }
    VECTOR_FREE(&slots);
}

/* Ends a part of the search: a failed read becomes a gap that says `what` is missing. */
static void settle(struct root_search *search, const char *what) {
    struct error *error =
        notes_absorb(search->notes, search->reader.error, "roots are missing (%s)", what);
    search->reader.error = NULL;
    if (search->stop == NULL) {
        search->stop = error;
    } else {
        error_free(error);
    }
}

static const struct {
    const char *field;
    const char *detail;
} thread_slots[] = {
    {"J9VMThread.threadObject", "Thread object"},
    {"J9VMThread.carrierThreadObject", "Thread object"},
    {"J9VMThread.currentException", "pending exception"},
    {"J9VMThread.jitException", "exception in compiled code"},
    {"J9VMThread.stopThrowable", "asynchronous exception"},
    {"J9VMThread.outOfMemoryError", "preallocated OutOfMemoryError"},
    {"J9VMThread.blockingEnterObject", "the object that it waits for"},
    {"J9VMThread.forceEarlyReturnObjectSlot", "forced return value"},
    {"J9VMThread.javaLangThreadLocalCache", "ThreadLocal cache"},
    {"J9VMThread.scopedValueCache", "scoped value cache"},
};

static void find_monitor_roots(struct root_search *search, uint64_t record, struct root root) {
    root.kind = ROOT_MONITOR;
    root.detail = "locked";
    struct list_guard guard = {0};
    for (; list_continues(&guard, &search->reader, record);
         record = read(search, record, "J9MonitorEnterRecord.next")) {
        found_in_field(search, record, "J9MonitorEnterRecord.object", root);
    }
}

static void find_roots_of_thread(struct root_search *search, uint64_t thread, struct root root) {
    for (size_t row = 0; row < COUNT_OF(thread_slots); row++) {
        root.detail = thread_slots[row].detail;
        if (blob_field(&search->j9->blob, thread_slots[row].field) != NULL) {
            found_in_field(search, thread, thread_slots[row].field, root);
        }
    }
    const uint64_t own = read(search, thread, "J9VMThread.omrVMThread");
    root.detail = "saved across an allocation";
    found_in_field(search, own, "OMR_VMThread._savedObject1", root);
    found_in_field(search, own, "OMR_VMThread._savedObject2", root);
    find_monitor_roots(search, read(search, thread, "J9VMThread.monitorEnterRecords"), root);
    find_monitor_roots(search, read(search, thread, "J9VMThread.jniMonitorEnterRecords"), root);
    root.kind = ROOT_JNI_LOCAL;
    root.detail = "JNI local reference";
    struct list_guard guard = {0};
    for (uint64_t frame = read(search, thread, "J9VMThread.jniLocalReferences");
         list_continues(&guard, &search->reader, frame);
         frame = read(search, frame, "J9JNIReferenceFrame.previous")) {
        found_in_pool(search, read(search, frame, "J9JNIReferenceFrame.references"), root);
    }
}

static void find_thread_roots(struct root_search *search) {
    struct vm *vm = &search->j9->vm;
    struct address_map by_address = {0};
    const struct thread_list *known = NULL;
    if (vm->operations->threads != NULL &&
        succeeded(vm->operations->threads->platform_threads(vm, NULL, &known))) {
        for (size_t index = 0; index < known->count; index++) {
            address_map_put(&by_address, known->items[index]->address, known->items[index]);
        }
    }
    struct address_list threads = {0};
    j9_list_vm_threads(search->j9, &search->reader, &threads);
    settle(search, "threads");
    for (size_t index = 0; index < threads.count; index++) {
        const struct java_thread *thread = address_map_get(&by_address, threads.items[index]);
        find_roots_of_thread(search, threads.items[index],
                             (struct root){.kind = ROOT_THREAD, .thread = thread});
        settle(search, "what the VM holds for a thread");
    }
    VECTOR_FREE(&threads);
    address_map_free(&by_address);
}

/* The collector links objects through a hidden field that it does not trace. */
static uint64_t next_linked(struct root_search *search, uint64_t address, bool is_reference) {
    struct j9 *j9 = search->j9;
    struct java_object object = {0};
    reader_fail(&search->reader, j9_object_at(&j9->vm, address, &object));
    if (object.type == NULL) {
        return 0;
    }
    const struct java_field *link =
        is_reference ? class_instance_field(object.type, "gcLink") : NULL;
    const uint64_t offset = is_reference
                                ? (link != NULL ? link->offset : 0)
                                : read(search, object.type->address, "J9Class.finalizeLinkOffset");
    if (offset == 0) {
        reader_fail(&search->reader, error_at(ERROR_DAMAGED, address, "a %s is on the wrong list",
                                              object.type->name));
    }
    return j9_decode(
        j9, reader_unsigned(&search->reader, address + offset, j9->format.reference_bytes));
}

/* The finalize() of a MemberName only takes it off a list of the VM's. As roots, they would hold
 * every class that reflection or a method handle has touched, and hide who really keeps it. */
static bool is_member_name(struct root_search *search, uint64_t address) {
    struct java_object object;
    return succeeded(j9_object_at(&search->j9->vm, address, &object)) && object.type->loader == 0 &&
           strcmp(object.type->name, "java.lang.invoke.MemberName") == 0;
}

static void find_linked_roots(struct root_search *search, uint64_t base, const char *head,
                              bool are_references, struct root root) {
    struct list_guard guard = {0};
    for (root.object = j9_read_object(search->j9, &search->reader, base, head);
         list_continues(&guard, &search->reader, root.object);
         root.object = next_linked(search, root.object, are_references)) {
        if (!is_member_name(search, root.object)) {
            found(search, root);
        }
    }
}

/* An object with a finalize() survives until that has run, though nothing refers to it. */
static void find_finalizer_roots(struct root_search *search) {
    const struct j9 *j9 = search->j9;
    const uint64_t manager = read(search, j9->extensions, "MM_GCExtensions.finalizeListManager");
    struct root root = {.kind = ROOT_VM, .detail = "queued for finalize()"};
    find_linked_roots(search, manager, "GC_FinalizeListManager._systemFinalizableObjects", false,
                      root);
    find_linked_roots(search, manager, "GC_FinalizeListManager._defaultFinalizableObjects", false,
                      root);
    root.detail = "cleared, and not yet on its ReferenceQueue";
    find_linked_roots(search, manager, "GC_FinalizeListManager._referenceObjects", true, root);
    settle(search, "the finalizer's queue");

    root = (struct root){.kind = ROOT_FINALIZER, .detail = "its finalize() has yet to run"};
    struct list_guard guard = {0};
    for (uint64_t list = read(search, j9->extensions, "MM_GCExtensions.unfinalizedObjectLists");
         list_continues(&guard, &search->reader, list);
         list = read(search, list, "MM_UnfinalizedObjectList._nextList")) {
        find_linked_roots(search, list, "MM_UnfinalizedObjectList._head", false, root);
    }
    /* Each thread gathers its newest ones in a list of its own. */
    struct address_list threads = {0};
    j9_list_vm_threads(j9, &search->reader, &threads);
    for (size_t index = 0; index < threads.count; index++) {
        const uint64_t environment = read(search, threads.items[index], "J9VMThread.gcExtensions");
        const uint64_t delegate = read(search, environment, "MM_EnvironmentBase._delegate");
        const uint64_t own = read(search, delegate, "MM_EnvironmentDelegate._gcEnv");
        const uint64_t buffer = read(search, own, "GC_Environment._unfinalizedObjectBuffer");
        find_linked_roots(search, buffer, "MM_UnfinalizedObjectBuffer._head", false, root);
    }
    VECTOR_FREE(&threads);
    settle(search, "objects with a finalize()");
}

static struct error *add_loader_root(void *context, uint64_t holder, uint64_t target,
                                     const char *label) {
    (void)holder, (void)label;
    found(context, (struct root){
                       .object = target, .kind = ROOT_LOADER, .detail = "held for a class loader"});
    return NULL;
}

static void find_class_roots(struct root_search *search) {
    const struct j9_classes *classes = search->j9->classes;
    for (size_t index = 0; index < classes->list.count; index++) {
        const struct java_class *type = classes->list.items[index];
        found(search, (struct root){.object = type->permanent ? type->mirror : 0,
                                    .kind = ROOT_CLASS,
                                    .detail = type->name});
    }
    for (size_t index = 0; index < classes->primitive_mirrors.count; index++) {
        found(search, (struct root){.object = classes->primitive_mirrors.items[index],
                                    .kind = ROOT_VM,
                                    .detail = "the class of a primitive type"});
    }
    reader_fail(&search->reader, j9_each_loader_holding(search->j9, true, add_loader_root, search));
    settle(search, "class loaders");
}

static struct error *each_root(struct vm *vm, root_visitor *visit, void *context,
                               struct notes *notes) {
    struct j9 *j9 = j9_of(vm);
    const struct j9_classes *classes = NULL;
    TRY(j9_classes(j9, notes, &classes));
    TRY(j9_each_stack_root(j9, visit, context, notes));
    struct root_search search = {j9, notes, visit, context, j9_reader(j9), NULL};
    find_thread_roots(&search);
    found_in_pool(&search, read(&search, j9->java_vm, "J9JavaVM.jniGlobalReferences"),
                  (struct root){.kind = ROOT_JNI_GLOBAL, .detail = "JNI Global"});
    settle(&search, "JNI global references");
    find_class_roots(&search);
    find_finalizer_roots(&search);
    return search.stop;
}

static struct error *each_holding(struct vm *vm, holding_visitor *visit, void *context,
                                  struct notes *notes) {
    struct j9 *j9 = j9_of(vm);
    const struct j9_classes *classes = NULL;
    TRY(j9_classes(j9, notes, &classes));
    for (size_t index = 0; index < classes->list.count; index++) {
        const struct java_class *type = classes->list.items[index];
        TRY(notes_absorb(notes, j9_each_class_holding(j9, j9_class_of(type), visit, context),
                         "the constants of %s are missing", type->name));
    }
    TRY(notes_absorb(notes, j9_each_loader_holding(j9, false, visit, context),
                     "what class loaders hold is missing"));
    return j9_each_continuation_holding(j9, visit, context, notes);
}

const struct root_operations j9_root_operations = {.each_root = each_root,
                                                   .each_holding = each_holding};
