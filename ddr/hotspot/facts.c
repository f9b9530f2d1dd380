#include "ddr/hotspot/facts.h"

#include "core/base/limits.h"
#include "ddr/hotspot/flags.h"

static void append_static_string(struct hotspot *hotspot, struct reader *reader, const char *name,
                                 struct text *text) {
    const uint64_t address = reader_named(reader, &hotspot->layout, 0, name);
    text_append(text, address != 0 ? reader_string(reader, address) : "");
}

static void tell_version(struct hotspot *hotspot, struct reader *reader, struct text *text) {
    append_static_string(hotspot, reader, "Abstract_VM_Version::_s_vm_release", text);
}

static void tell_release(struct hotspot *hotspot, struct reader *reader, struct text *text) {
    (void)reader;
    text_format(text, "%" PRIu32, hotspot->release);
}

static void tell_build(struct hotspot *hotspot, struct reader *reader, struct text *text) {
    append_static_string(hotspot, reader, "Abstract_VM_Version::_s_internal_vm_info_string", text);
}

static void tell_command(struct hotspot *hotspot, struct reader *reader, struct text *text) {
    append_static_string(hotspot, reader, "Arguments::_java_command", text);
}

static void tell_arguments(struct hotspot *hotspot, struct reader *reader, struct text *text) {
    const uint64_t array = reader_named(reader, &hotspot->layout, 0, "Arguments::_jvm_args_array");
    const uint64_t count = reader_named(reader, &hotspot->layout, 0, "Arguments::_num_jvm_args");
    for (uint64_t index = 0; index < count && reader->error == NULL; index++) {
        const uint64_t argument = reader_word(reader, array + index * sizeof(uint64_t));
        text_format(text, "%s%s", index > 0 ? " " : "", reader_string(reader, argument));
        if (text->length > LIMIT_STRING_UNITS) {
            reader_fail(reader, error_at(ERROR_DAMAGED, array, "the arguments have no end"));
        }
    }
}

static void tell_collector(struct hotspot *hotspot, struct reader *reader, struct text *text) {
    (void)reader;
    text_append(text, collector_name(hotspot->collector));
}

static void tell_heap_limit(struct hotspot *hotspot, struct reader *reader, struct text *text) {
    const int64_t bytes = hotspot_flag(hotspot, "MaxHeapSize", -1);
    if (bytes < 0) {
        reader_fail(reader, vm_lacks(&hotspot->vm, "heap limit"));
    }
    text_append_size(text, (uint64_t)bytes);
}

static void tell_references(struct hotspot *hotspot, struct reader *reader, struct text *text) {
    const struct object_format *format = &hotspot->format;
    (void)reader;
    if (format->reference_bytes == sizeof(uint64_t)) {
        text_append(text, "64 bits");
    } else {
        text_format(text, "compressed, base " ADDRESS_FORMAT ", shift %" PRIu32,
                    format->reference_base, format->reference_shift);
    }
}

static void tell_headers(struct hotspot *hotspot, struct reader *reader, struct text *text) {
    const struct object_format *format = &hotspot->format;
    (void)reader;
    text_format(text, "%" PRIu32 " bytes%s, aligned to %" PRIu32, format->length_offset,
                format->class_bytes == 0 ? " (compact)" : "", format->alignment);
}

static const struct {
    const char *name;
    void (*tell)(struct hotspot *hotspot, struct reader *reader, struct text *text);
} facts[] = {
    {"jdk", tell_release},
    {"version", tell_version},
    {"build", tell_build},
    {"java_command", tell_command},
    {"vm_arguments", tell_arguments},
    {"collector", tell_collector},
    {"heap_limit", tell_heap_limit},
    {"references", tell_references},
    {"object_headers", tell_headers},
};

struct error *hotspot_each_fact(struct vm *vm, fact_visitor *visit, void *context) {
    struct hotspot *hotspot = hotspot_of(vm);
    if (hotspot->salvaged) {
        return visit(context, "version", hotspot->build.version);
    }
    struct error *error = NULL;
    for (size_t index = 0; index < COUNT_OF(facts) && error == NULL; index++) {
        struct reader reader = hotspot_reader(hotspot);
        struct text text = {0};
        facts[index].tell(hotspot, &reader, &text);
        error =
            visit(context, facts[index].name, succeeded(reader.error) ? text_string(&text) : NULL);
        text_free(&text);
    }
    return error;
}
