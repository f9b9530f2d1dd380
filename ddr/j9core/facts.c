/* What !coreinfo says about the VM. */
#include "ddr/j9core/j9.h"
#include "ddr/j9core/operations.h"

static void append_property(const struct j9 *j9, struct reader *reader, const char *name,
                            struct text *text) {
    struct address_list properties = {0};
    j9_list_pool(j9, reader, j9_read(j9, reader, j9->java_vm, "J9JavaVM.systemProperties"),
                 &properties);
    for (size_t index = 0; index < properties.count && text->length == 0; index++) {
        const uint64_t property = properties.items[index];
        const uint64_t key = j9_read(j9, reader, property, "J9VMSystemProperty.name");
        if (strcmp(reader_string(reader, key), name) == 0) {
            const uint64_t value = j9_read(j9, reader, property, "J9VMSystemProperty.value");
            text_append(text, reader_string(reader, value));
        }
    }
    VECTOR_FREE(&properties);
    if (text->length == 0) {
        reader_fail(reader, vm_lacks(&j9->vm, name));
    }
}

static void tell_release(const struct j9 *j9, struct reader *reader, struct text *text) {
    (void)reader;
    text_format(text, "%" PRIu32, j9->release);
}

static void tell_version(const struct j9 *j9, struct reader *reader, struct text *text) {
    struct text version = {0};
    append_property(j9, reader, "java.vm.version", &version);
    text_format(text, "OpenJ9 %s", text_string(&version));
    text_free(&version);
}

static void tell_build(const struct j9 *j9, struct reader *reader, struct text *text) {
    text_append(text, reader_string(reader, j9_read(j9, reader, j9->ras, "J9RAS.serviceLevel")));
}

static void tell_command(const struct j9 *j9, struct reader *reader, struct text *text) {
    append_property(j9, reader, "sun.java.command", text);
}

static void tell_arguments(const struct j9 *j9, struct reader *reader, struct text *text) {
    const uint64_t all = j9_read(j9, reader, j9->java_vm, "J9JavaVM.vmArgsArray");
    const uint64_t actual = j9_read(j9, reader, all, "J9VMInitArgs.actualVMArgs");
    const uint64_t count = j9_read(j9, reader, actual, "JavaVMInitArgs.nOptions");
    const uint64_t options = j9_read(j9, reader, actual, "JavaVMInitArgs.options");
    const uint64_t option_bytes = j9_size(j9, reader, "JavaVMOption");
    for (uint64_t index = 0; index < count && reader->error == NULL; index++) {
        const uint64_t option =
            j9_read(j9, reader, options + index * option_bytes, "JavaVMOption.optionString");
        text_format(text, "%s%s", index > 0 ? " " : "", reader_string(reader, option));
        if (text->length > LIMIT_STRING_UNITS) {
            reader_fail(reader, error_at(ERROR_DAMAGED, options, "the arguments have no end"));
        }
    }
}

static void tell_collector(const struct j9 *j9, struct reader *reader, struct text *text) {
    (void)reader;
    text_append(text, j9_policy_name(j9->policy));
}

static void tell_heap_limit(const struct j9 *j9, struct reader *reader, struct text *text) {
    text_append_size(text, j9_read(j9, reader, j9->extensions, "MM_GCExtensions.memoryMax"));
}

static void tell_references(const struct j9 *j9, struct reader *reader, struct text *text) {
    (void)reader;
    if (j9->format.reference_bytes == sizeof(uint64_t)) {
        text_append(text, "64 bits");
    } else {
        text_format(text, "compressed, shift %" PRIu32, j9->format.reference_shift);
    }
}

static void tell_headers(const struct j9 *j9, struct reader *reader, struct text *text) {
    (void)reader;
    text_format(text, "%" PRIu32 " bytes, aligned to %" PRIu64, j9->format.reference_bytes,
                j9->format.alignment);
}

static const struct {
    const char *name;
    void (*tell)(const struct j9 *j9, struct reader *reader, struct text *text);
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

struct error *j9_each_fact(struct vm *vm, fact_visitor *visit, void *context) {
    const struct j9 *j9 = j9_of(vm);
    struct error *error = NULL;
    for (size_t index = 0; index < COUNT_OF(facts) && error == NULL; index++) {
        struct reader reader = j9_reader(j9);
        struct text text = {0};
        facts[index].tell(j9, &reader, &text);
        error =
            visit(context, facts[index].name, succeeded(reader.error) ? text_string(&text) : NULL);
        text_free(&text);
    }
    return error;
}
