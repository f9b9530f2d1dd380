/* Finding the VM in a core. It starts from the J9RAS structure of runtime/oti/j9nonbuilder.h, whose
 * first 32 bytes are the same in every version. */
#include "ddr/j9core/system_core.h"

#include "core/native/modules.h"
#include "ddr/j9core/dump_event.h"
#include "ddr/j9core/objects.h"
#include "ddr/j9core/operations.h"
#include "ddr/j9core/permissions.h"

enum {
    /* With compressed references the VM keeps its J9RAS low in memory, so that a reader finds it
     * early in the core. These bounds keep the search from delaying every other core. */
    SEARCHED_IN_A_SEGMENT = 16 << 20,
    SEARCHED_IN_ALL = 256 << 20,
    RAS_BLOB_OFFSET = 24,
    TESTED_RELEASE = 21,
};

static const char eye_catcher[] = "J9VMRAS\0\x55\xaa\x55\xaa\x55\xaa\x55\xaa";

static uint64_t search_for_ras(const struct memory *memory) {
    uint64_t budget = SEARCHED_IN_ALL;
    for (size_t index = 0; index < memory->segments.count && budget > 0; index++) {
        const struct segment *segment = &memory->segments.items[index];
        if (segment->state != SEGMENT_PRESENT || (segment->permissions & SEGMENT_WRITABLE) == 0) {
            continue;
        }
        const uint64_t size =
            smaller(segment->end - segment->start, smaller(budget, SEARCHED_IN_A_SEGMENT));
        const uint8_t *found = memmem(segment->bytes, size, eye_catcher, sizeof(eye_catcher) - 1);
        if (found != NULL) {
            return segment->start + (uint64_t)(found - segment->bytes);
        }
        budget -= size;
    }
    return 0;
}

bool is_openj9_process(const struct process *process) {
    for (size_t index = 0; index < process->mappings.count; index++) {
        const char *path = process->mappings.items[index].path;
        if (path != NULL && strstr(path, "/libj9vm") != NULL) {
            return true;
        }
    }
    return search_for_ras(&process->memory) != 0;
}

/* The VM wipes its static J9RAS if it moves it to low memory. */
static uint64_t find_ras(struct process *process) {
    const struct module *library = module_named(process, "libj9vm29.so");
    uint64_t address = 0;
    if (library != NULL &&
        succeeded(module_exported_symbol(process, library, "_j9ras_", &address))) {
        const uint8_t *bytes = memory_view(&process->memory, address, sizeof(eye_catcher));
        if (bytes != NULL && memcmp(bytes, eye_catcher, sizeof(eye_catcher) - 1) == 0) {
            return address;
        }
    }
    return search_for_ras(&process->memory);
}

static struct error *read_blob(struct j9 *j9) {
    j9->ras = find_ras(j9->process);
    if (j9->ras == 0) {
        return error_create(j9->process->cut_off_bytes != 0 ? ERROR_CUT_OFF : ERROR_DAMAGED,
                            "its J9RAS structure is not found");
    }
    uint64_t blob = 0;
    TRY(memory_read_unsigned(j9->memory, j9->ras + RAS_BLOB_OFFSET, sizeof(blob), &blob));
    return blob != 0 ? blob_read(j9->memory, blob, &j9->blob)
                     : error_create(ERROR_UNSUPPORTED, "the VM had not loaded its DDR blob, "
                                                       "j9ddr.dat");
}

/* The VM raises one of these numbers when it changes an algorithm in a way that no structure
 * reveals (runtime/ddr/algorithm_versions.c). */
static const struct blob_constant algorithms[] = {
    {"VM_MAJOR_VERSION", 2},
    {"VM_MINOR_VERSION", 90},
    {"VM_LINE_NUMBER_TABLE_VERSION", 1},
    {"VM_LOCAL_VARIABLE_TABLE_VERSION", 1},
    {"VM_HASHTABLE_VERSION", 1},
    {"ALG_VM_J9CLASS_VERSION", 1},
    {"ALG_VM_BYTECODE_VERSION", 1},
    {"ALG_ROM_HELP_VERSION", 1},
    {"ALG_GC_ARRAYLET_OBJECT_MODEL_VERSION", 2},
    {"ALG_GC_OBJECT_HEAP_ITERATOR_ADDRESS_ORDERED_LIST_VERSION", 1},
    {"ALG_GC_SCAVENGER_FORWARDED_HEADER_VERSION", 1},
    {"J9_OBJECT_FIELD_OFFSET_ITERATOR_VERSION", 1},
};

static struct error *check_support(const struct j9 *j9) {
    struct reader reader = j9_reader(j9);
    const char *platform = reader_string(&reader, j9_read(j9, &reader, j9->ras, "J9RAS.osarch"));
    TRY(reader.error);
    if (strcmp(platform, "amd64") != 0) {
        return error_create(ERROR_UNSUPPORTED, "it ran on %.16s, and OpenJ9 is read only on x86-64",
                            platform);
    }
    for (size_t index = 0; index < COUNT_OF(algorithms); index++) {
        const struct blob_constant *own = blob_constant(&j9->blob, algorithms[index].name);
        if (own == NULL || own->value != algorithms[index].value) {
            return error_create(ERROR_UNSUPPORTED,
                                "this version of OpenJ9 has %s %" PRIu64 ", and only %" PRIu64
                                " is read, as in OpenJ9 0.59",
                                algorithms[index].name, own != NULL ? own->value : 0,
                                algorithms[index].value);
        }
    }
    const struct blob_constant *values =
        blob_constant(&j9->blob, "J9VM_OPT_VALHALLA_FLATTENABLE_VALUE_TYPES");
    return values != NULL && values->value != 0
               ? error_create(ERROR_UNSUPPORTED, "it was built with Valhalla's flattened values")
               : NULL;
}

static const struct {
    const char *name;
    const char *constant;
} policies[] = {
    [POLICY_UNKNOWN] = {"unknown", "J9_GC_POLICY_ILLEGAL"},
    [POLICY_GENCON] = {"gencon", "J9_GC_POLICY_GENCON"},
    [POLICY_OPTTHRUPUT] = {"optthruput", "J9_GC_POLICY_OPTTHRUPUT"},
    [POLICY_OPTAVGPAUSE] = {"optavgpause", "J9_GC_POLICY_OPTAVGPAUSE"},
    [POLICY_BALANCED] = {"balanced", "J9_GC_POLICY_BALANCED"},
    [POLICY_METRONOME] = {"metronome", "J9_GC_POLICY_METRONOME"},
    [POLICY_NOGC] = {"nogc", "J9_GC_POLICY_NOGC"},
};

const char *j9_policy_name(enum j9_policy policy) {
    return policies[policy].name;
}

static enum j9_policy find_policy(const struct j9 *j9, struct reader *reader) {
    const uint64_t omr_vm = j9_read(j9, reader, j9->java_vm, "J9JavaVM.omrVM");
    const uint64_t number = j9_read(j9, reader, omr_vm, "OMR_VM.gcPolicy");
    for (size_t index = 0; index < COUNT_OF(policies); index++) {
        const struct blob_constant *constant = blob_constant(&j9->blob, policies[index].constant);
        if (constant != NULL && constant->value == number) {
            return (enum j9_policy)index;
        }
    }
    return POLICY_UNKNOWN;
}

/* A thread can rest in these GC states while another has exclusive access for any purpose. */
static bool is_resting_state(const struct j9 *j9, uint64_t state) {
    static const char *const names[] = {
        "OMRVMSTATE_GC_DISPATCHER_IDLE", "OMRVMSTATE_GC_CONCURRENT_MARK_TRACE",
        "OMRVMSTATE_GC_ALLOCATE_OBJECT", "OMRVMSTATE_GC_ALLOCATE_INDEXABLE_OBJECT"};
    for (size_t index = 0; index < COUNT_OF(names); index++) {
        const struct blob_constant *resting = blob_constant(&j9->blob, names[index]);
        if (resting != NULL && resting->value == state) {
            return true;
        }
    }
    return false;
}

/* Each thread's vmState says what it is doing. Mutators that help a concurrent mark are in a GC
 * state too, but then nobody has exclusive access. */
static enum j9_collection find_collection(const struct j9 *j9) {
    struct reader reader = j9_reader(j9);
    struct address_list threads = {0};
    enum j9_collection collection = COLLECTION_NONE;
    const uint64_t access = j9_read(j9, &reader, j9->java_vm, "J9JavaVM.exclusiveAccessState");
    if (access != 0) {
        /* Between its tasks, the balanced policy's main thread is in no GC state. */
        if (access == j9_constant(j9, &reader, "J9_XACCESS_EXCLUSIVE") &&
            j9_read(j9, &reader, j9->extensions, "MM_GCExtensions.gcExclusiveAccessThreadId") !=
                0) {
            collection = COLLECTION_RUNNING;
        }
        j9_list_vm_threads(j9, &reader, &threads);
    }
    error_free(reader.error);
    reader.error = NULL;
    for (size_t index = 0; index < threads.count && collection != COLLECTION_COMPACTING; index++) {
        const uint64_t own = j9_read(j9, &reader, threads.items[index], "J9VMThread.omrVMThread");
        const uint64_t state = j9_read(j9, &reader, own, "OMR_VMThread.vmState");
        const uint64_t major = state & j9_constant(j9, &reader, "J9VMSTATE_MAJOR");
        if (state != 0 && major == j9_constant(j9, &reader, "J9VMSTATE_GC") &&
            !is_resting_state(j9, state)) {
            const struct blob_constant *compact = blob_constant(&j9->blob, "OMRVMSTATE_GC_COMPACT");
            collection = compact != NULL && compact->value == state ? COLLECTION_COMPACTING
                                                                    : COLLECTION_RUNNING;
        }
    }
    error_free(reader.error);
    VECTOR_FREE(&threads);
    return collection;
}

static struct error *read_vm(struct j9 *j9, struct notes *notes) {
    TRY(read_blob(j9));
    TRY(check_support(j9));
    struct reader reader = j9_reader(j9);
    j9->java_vm = j9_read(j9, &reader, j9->ras, "J9RAS.vm");
    if (j9_read(j9, &reader, j9->java_vm, "J9JavaVM.j9ras") != j9->ras) {
        reader_fail(&reader, error_at(ERROR_DAMAGED, j9->ras, "its J9RAS leads to no J9JavaVM"));
    }
    j9->extensions = j9_read(j9, &reader, j9->java_vm, "J9JavaVM.gcExtensions");
    j9->release = j9_read(j9, &reader, j9->java_vm, "J9JavaVM.j2seVersion") >> 8 & 0xff;
    const uint64_t heap = j9_read(j9, &reader, j9->extensions, "MM_GCExtensions.heap");
    const uint64_t reserved = j9_read(j9, &reader, heap, "MM_HeapVirtualMemory._vmemHandle");
    j9->heap.start = j9_read(j9, &reader, reserved, "MM_MemoryHandle._memoryBase");
    j9->heap.end = j9_read(j9, &reader, reserved, "MM_MemoryHandle._memoryTop");
    j9->policy = find_policy(j9, &reader);
    j9->may_be_forwarded =
        j9_read_optional(j9, &reader, j9->extensions, "MM_GCExtensions.concurrentScavenger") != 0;
    TRY(reader.error);
    j9_restore_permissions(j9);
    TRY(j9_read_format(j9));
    j9->collection = find_collection(j9);
    j9->may_be_forwarded |= j9->collection == COLLECTION_RUNNING;
    if (j9->release != TESTED_RELEASE) {
        notes_warn(notes,
                   "this OpenJ9 runs Java %" PRIu32 ", and inquest was tested only with Java %d: "
                   "it is read through its own DDR blob, which does not reveal every change",
                   j9->release, TESTED_RELEASE);
    }
    return NULL;
}

static void close_vm(struct vm *vm) {
    struct j9 *j9 = j9_of(vm);
    blob_free(&j9->blob);
    free(j9);
}

static struct error *list_classes(struct vm *vm, struct notes *notes,
                                  const struct class_list **list) {
    const struct j9_classes *classes = NULL;
    TRY(j9_classes(j9_of(vm), notes, &classes));
    *list = &classes->list;
    return NULL;
}

static const struct vm_operations operations = {
    .source_name = "an OpenJ9 system core",
    .close = close_vm,
    .each_fact = j9_each_fact,
    .classes = list_classes,
    .object_at = j9_object_at,
    .read_field = j9_read_field,
    .read_static = j9_read_static,
    .read_element = j9_read_element,
    .read_primitives = j9_read_primitives,
    .read_references = j9_read_references,
    .class_of_mirror = j9_class_of_mirror,
    .each_reference = j9_each_reference,
    .heap = &j9_heap_operations,
    .roots = &j9_root_operations,
    .threads = &j9_thread_operations,
    .crash = &j9_crash_operations,
    .addresses = &j9_address_operations,
    .hierarchy = &j9_hierarchy_operations,
    .code = &j9_code_operations,
    .structures = &j9_structure_operations,
    .history = &j9_history_operations,
    .native_memory = &j9_native_memory_operations,
};

struct error *j9_open(struct process *process, struct notes *notes, struct vm **vm) {
    struct j9 *j9 = allocate(1, sizeof(*j9));
    *j9 = (struct j9){.vm.operations = &operations, .process = process, .memory = &process->memory};
    /* A J9MemTag comes first, and in Unsafe's blocks then the links of a J9UnsafeMemoryBlock. */
    j9->vm.malloc_header = (struct malloc_header){.mark = 0xb1234567, .most_bytes = 48};
    struct error *error = read_vm(j9, notes);
    if (error != NULL) {
        vm_close(&j9->vm);
        return error;
    }
    j9_undo_fork(j9, notes);
    *vm = &j9->vm;
    return NULL;
}

struct j9 *j9_of(struct vm *vm) {
    return vm != NULL && vm->operations == &operations ? (struct j9 *)vm : NULL;
}
