#include "ddr/hotspot/hotspot.h"

#include "core/base/limits.h"
#include "ddr/hotspot/facts.h"
#include "ddr/hotspot/fatal_error.h"
#include "ddr/hotspot/flags.h"
#include "ddr/hotspot/gc/collector.h"
#include "ddr/hotspot/history/history.h"
#include "ddr/hotspot/metadata/archives.h"
#include "ddr/hotspot/metadata/interfaces.h"
#include "ddr/hotspot/objects.h"
#include "ddr/hotspot/operations.h"
#include "ddr/hotspot/roots/roots.h"
#include "ddr/hotspot/threads/threads.h"
#include "ddr/model/java_text.h"

static const struct {
    const char *name;
    const char *flag;
} collectors[] = {
    [COLLECTOR_UNKNOWN] = {"unknown", ""},
    [COLLECTOR_SERIAL] = {"Serial", "UseSerialGC"},
    [COLLECTOR_PARALLEL] = {"Parallel", "UseParallelGC"},
    [COLLECTOR_G1] = {"G1", "UseG1GC"},
    [COLLECTOR_CMS] = {"CMS", "UseConcMarkSweepGC"},
    [COLLECTOR_SHENANDOAH] = {"Shenandoah", "UseShenandoahGC"},
    [COLLECTOR_EPSILON] = {"Epsilon", "UseEpsilonGC"},
    [COLLECTOR_Z] = {"ZGC", "UseZGC"},
};

const char *collector_name(enum collector collector) {
    return collectors[collector].name;
}

static enum collector find_collector(struct hotspot *hotspot) {
    for (size_t index = 0; index < COUNT_OF(collectors); index++) {
        if (hotspot_flag(hotspot, collectors[index].flag, 0) != 0) {
            return (enum collector)index;
        }
    }
    /* A VM that still has ParNew sets no flag when it falls back to the serial heap. */
    return hotspot_flag(hotspot, "UseParNewGC", -1) >= 0 ? COLLECTOR_SERIAL : COLLECTOR_UNKNOWN;
}

static struct error *read_release(struct hotspot *hotspot, struct notes *notes) {
    const struct layout *layout = &hotspot->layout;
    struct reader reader = hotspot_reader(hotspot);
    /* JDK 8's VM calls itself version 25, so the JDK's own number comes first. */
    const struct layout_field *version = layout_field(layout, "JDK_Version::_current");
    hotspot->release =
        (uint32_t)(version != NULL
                       ? reader_named(&reader, layout, version->offset, "JDK_Version::_major")
                       : reader_named(&reader, layout, 0,
                                      "Abstract_VM_Version::_vm_major_version"));
    TRY(reader.error);
    return hotspot_features_of(hotspot->release, notes, &hotspot->features);
}

static void read_reference_format(struct hotspot *hotspot, struct reader *reader) {
    struct object_format *format = &hotspot->format;
    format->reference_bytes = hotspot_flag(hotspot, "UseCompressedOops", 0) != 0 ? 4 : 8;
    if (format->reference_bytes == 4) {
        format->reference_base = reader_named(
            reader, &hotspot->layout, 0,
            "CompressedOops::_base|CompressedOops::_narrow_oop._base|Universe::_narrow_oop._base");
        format->reference_shift =
            (uint32_t)reader_named(reader, &hotspot->layout, 0,
                                   "CompressedOops::_shift|CompressedOops::_narrow_oop._shift|"
                                   "Universe::_narrow_oop._shift");
    }
}

static void read_class_format(struct hotspot *hotspot, struct reader *reader) {
    struct object_format *format = &hotspot->format;
    format->class_bytes = hotspot_flag(hotspot, "UseCompressedClassPointers", 1) != 0 ? 4 : 8;
    if (format->class_bytes == 4) {
        format->class_base = reader_named(
            reader, &hotspot->layout, 0,
            "CompressedKlassPointers::_base|CompressedKlassPointers::_narrow_klass._base|"
            "Universe::_narrow_klass._base");
        format->class_shift = (uint32_t)reader_named(
            reader, &hotspot->layout, 0,
            "CompressedKlassPointers::_shift|CompressedKlassPointers::_narrow_klass._shift|"
            "Universe::_narrow_klass._shift");
    }
    if (hotspot_flag(hotspot, "UseCompactObjectHeaders", 0) != 0) {
        const struct layout_constant *shift =
            layout_constant(&hotspot->layout, "markWord::klass_shift");
        format->class_bytes = 0;
        format->class_mark_shift = shift != NULL ? (uint32_t)shift->value : UINT32_MAX;
    }
    format->length_offset = (uint32_t)sizeof(uint64_t) + format->class_bytes;
}

static struct error *read_format(struct hotspot *hotspot) {
    struct object_format *format = &hotspot->format;
    struct reader reader = hotspot_reader(hotspot);
    read_reference_format(hotspot, &reader);
    read_class_format(hotspot, &reader);
    TRY(reader.error);
    hotspot->vm.reference_bytes = format->reference_bytes;
    format->alignment = (uint32_t)hotspot_flag(hotspot, "ObjectAlignmentInBytes", 8);
    if (format->reference_shift > 8 || format->class_shift > 16 || format->class_mark_shift > 63 ||
        format->alignment < 8 || format->alignment > 256 ||
        __builtin_popcount(format->alignment) != 1) {
        return error_create(ERROR_DAMAGED, "the VM's settings for object headers are impossible");
    }
    return NULL;
}

static const struct layout_row basic_rows[] = {
    REQUIRED_FIELD(struct hotspot, symbol_length, "Symbol::_length"),
    REQUIRED_FIELD(struct hotspot, symbol_body, "Symbol::_body"),
};

/* A program may load libjvm and never create a VM, or give it options that it rejects. One that
 * died of a fatal error while starting is still read, for what it had to say. */
static bool never_started(const struct hotspot *hotspot) {
    struct reader reader = hotspot_reader(hotspot);
    const uint64_t heap = reader_named(&reader, &hotspot->layout, 0, "Universe::_collectedHeap");
    const uint64_t loaders =
        reader_named(&reader, &hotspot->layout, 0, "ClassLoaderDataGraph::_head");
    const struct layout_field *reporter = layout_field(&hotspot->layout, "VMError::_thread");
    const bool died = reporter != NULL && reader_word(&reader, reporter->offset) != 0;
    return succeeded(reader.error) && heap == 0 && loaders == 0 && !died;
}

static struct error *read_vm(struct hotspot *hotspot, const struct module *library,
                             struct notes *notes) {
    TRY(layout_read(hotspot->process, library, &hotspot->layout));
    if (never_started(hotspot)) {
        return error_create(ERROR_NOT_FOUND,
                            "this process had loaded libjvm.so, but no VM had started in it");
    }
    TRY(read_release(hotspot, notes));
    TRY(hotspot_read_flags(hotspot));
    hotspot->collector = find_collector(hotspot);
    if (hotspot->collector == COLLECTOR_Z) {
        hotspot->vm.unseen_garbage =
            "under ZGC only objects that some reference leads to are seen, as with jcmd";
    }
    return read_format(hotspot);
}

static void close_vm(struct vm *vm) {
    struct hotspot *hotspot = hotspot_of(vm);
    VECTOR_FREE(&hotspot->build.symbols);
    layout_free(&hotspot->layout);
    free(hotspot);
}

static struct error *list_classes(struct vm *vm, struct notes *notes,
                                  const struct class_list **list) {
    const struct hotspot_classes *classes = NULL;
    TRY(hotspot_classes(hotspot_of(vm), notes, &classes));
    *list = &classes->list;
    return NULL;
}

#define COMMON_OPERATIONS                                                                          \
    .close = close_vm, .each_fact = hotspot_each_fact, .classes = list_classes,                    \
    .object_at = hotspot_object_at, .read_field = hotspot_read_field,                              \
    .read_static = hotspot_read_static, .read_element = hotspot_read_element,                      \
    .read_primitives = hotspot_read_primitives, .read_fields = hotspot_read_field_values,          \
    .read_references = hotspot_read_references, .class_of_mirror = hotspot_class_of_mirror,        \
    .each_reference = hotspot_each_reference, .hierarchy = &hotspot_hierarchy_operations,          \
    .heap = &hotspot_heap_operations, .each_flag = hotspot_each_flag,                              \
    .code = &hotspot_code_operations, .crash = &hotspot_crash_operations,                          \
    .structures = &hotspot_structure_operations, .addresses = &hotspot_address_operations

static const struct vm_operations whole_operations = {
    .source_name = "a HotSpot core",
    .roots = &hotspot_root_operations,
    .threads = &hotspot_thread_operations,
    .native_memory = &hotspot_native_memory_operations,
    .history = &hotspot_history_operations,
    COMMON_OPERATIONS,
};

static const struct vm_operations salvage_operations = {
    .source_name = "a salvaged HotSpot core",
    .history = &hotspot_salvaged_history_operations,
    COMMON_OPERATIONS,
};

static struct error *load_vm(struct hotspot *hotspot, const struct module *library,
                             const char *layout_path) {
    TRY(layout_load(layout_path, hotspot->process, library, &hotspot->layout, &hotspot->build));
    hotspot->release = hotspot->build.release;
    return hotspot_features_of(hotspot->release, NULL, &hotspot->features);
}

static struct error *open_vm(struct process *process, const struct module *library,
                             const char *layout_path, struct notes *notes, struct vm **vm) {
    struct hotspot *hotspot = allocate(1, sizeof(*hotspot));
    *hotspot = (struct hotspot){
        .vm.operations = layout_path != NULL ? &salvage_operations : &whole_operations,
        .process = process,
        .memory = &process->memory,
        .salvaged = layout_path != NULL,
    };
    struct error *error = layout_path != NULL ? load_vm(hotspot, library, layout_path)
                                              : read_vm(hotspot, library, notes);
    hotspot_complete_archives(hotspot, notes);
    if (error == NULL) {
        error = LAYOUT_BIND(&hotspot->layout, basic_rows, hotspot);
    }
    if (error != NULL) {
        vm_close(&hotspot->vm);
        return error;
    }
    *vm = &hotspot->vm;
    return NULL;
}

/* A cut can spare the tables and still take the variables that lead to the classes. */
static struct error *open_unaided(struct process *process, const struct module *library,
                                  struct notes *notes, struct vm **vm) {
    TRY(open_vm(process, library, NULL, notes, vm));
    const struct class_list *classes = NULL;
    struct error *error = process->cut_off_bytes != 0 ? vm_classes(*vm, NULL, &classes) : NULL;
    if (error != NULL) {
        vm_close(*vm);
        *vm = NULL;
    }
    return error;
}

struct error *hotspot_open(struct process *process, const char *layout_path, struct notes *notes,
                           struct vm **vm) {
    const struct module *library = module_named(process, "libjvm.so");
    if (library == NULL && process->cut_off_bytes != 0 && process->threads.count == 0) {
        return error_create(ERROR_CUT_OFF, "the cut took the core's list of libraries, and no "
                                           "libjvm.so is found in what is left");
    }
    if (library == NULL) {
        return error_create(ERROR_NOT_FOUND, "this process had no HotSpot VM (libjvm.so) in it");
    }
    struct error *error = open_unaided(process, library, notes, vm);
    if (error == NULL) {
        if (layout_path != NULL) {
            notes_warn(notes, "--layout is not used, since this core has its own");
        }
        return NULL;
    }
    if (layout_path != NULL) {
        error_free(error);
        return open_vm(process, library, layout_path, notes, vm);
    }
    if (process->cut_off_bytes != 0) {
        error_free(error);
        return error_create(ERROR_CUT_OFF,
                            "the cut took the VM's own variables; to salvage the heap, run !layout "
                            "save FILE on a whole core of the same JDK build, and give --layout "
                            "FILE here");
    }
    return error;
}

static void read_build(const struct hotspot *hotspot, struct reader *reader, struct arena *arena,
                       struct build_facts *build) {
    const struct layout *layout = &hotspot->layout;
    const struct layout_field *symbols =
        layout_field(layout, "Symbol::_vm_symbols[0]|vmSymbols::_symbols[0]");
    const struct layout_constant *limit = layout_constant(layout, "vmSymbols::SID_LIMIT");
    const uint64_t count = symbols != NULL && limit != NULL
                               ? smaller((uint64_t)limit->value, LIMIT_LAYOUT_ENTRIES)
                               : 0;
    build->release = hotspot->release;
    build->version = reader_string(
        reader, reader_named(reader, layout, 0, "Abstract_VM_Version::_s_vm_release"));
    for (uint64_t index = 0; index < count; index++) {
        const uint64_t symbol = reader_word(reader, symbols->offset + index * sizeof(uint64_t));
        VECTOR_PUSH(&build->symbols,
                    symbol != 0 ? hotspot_read_symbol(hotspot, reader, symbol, arena) : "");
    }
}

struct error *hotspot_save_layout(struct hotspot *hotspot, const char *path) {
    if (hotspot->salvaged) {
        return vm_lacks(&hotspot->vm, "layout of its own");
    }
    struct reader reader = hotspot_reader(hotspot);
    struct arena arena = {0};
    struct build_facts build = {0};
    read_build(hotspot, &reader, &arena, &build);
    if (reader.error == NULL) {
        reader.error = layout_save(path, &hotspot->layout, &build, hotspot->process,
                                   module_named(hotspot->process, "libjvm.so"));
    }
    VECTOR_FREE(&build.symbols);
    arena_free(&arena);
    return reader.error;
}

struct hotspot *hotspot_of(struct vm *vm) {
    return vm != NULL && vm->operations->close == close_vm ? (struct hotspot *)vm : NULL;
}

uint64_t hotspot_read_handle(const struct hotspot *hotspot, struct reader *reader,
                             uint64_t address) {
    const uint64_t slot = reader_word(reader, address);
    return slot != 0 ? hotspot_resolve(hotspot, reader_word(reader, slot)) : 0;
}

uint64_t hotspot_read_object_field(const struct hotspot *hotspot, struct reader *reader,
                                   uint64_t base, const struct layout_field *field) {
    return field->type != NULL && strcmp(field->type, "OopHandle") == 0
               ? hotspot_read_handle(hotspot, reader, base + field->offset)
               : hotspot_resolve(hotspot, reader_word(reader, base + field->offset));
}

const char *hotspot_read_symbol(const struct hotspot *hotspot, struct reader *reader,
                                uint64_t address, struct arena *arena) {
    const size_t length = (uint16_t)reader_field(reader, address, hotspot->symbol_length);
    const uint8_t *bytes =
        length != 0 ? reader_view(reader, address + hotspot->symbol_body.offset, length) : NULL;
    return bytes != NULL ? java_decode_name(arena, bytes, length) : "";
}
