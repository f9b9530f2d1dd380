/* Reads InstanceKlass, of HotSpot's oops/instanceKlass.hpp. */
#include "ddr/hotspot/metadata/interfaces.h"

#include "core/base/limits.h"
#include "ddr/hotspot/metadata/classes.h"

enum {
    ACCESS_ABSTRACT = 0x0400,
    /* An Array<InstanceKlass*> begins with its length, and the pointers are aligned after that. */
    FIRST_INTERFACE = 8,
};

static enum class_form read_form(struct vm *vm, const struct java_class *type) {
    struct hotspot *hotspot = hotspot_of(vm);
    const struct layout_field *field =
        layout_field(&hotspot->layout, "InstanceKlass::_access_flags");
    uint64_t access = 0;
    /* The class file's flags are the low 16 bits, whatever width this JDK gives the field. */
    if (field == NULL ||
        !memory_peek(hotspot->memory, type->address + field->offset, sizeof(uint16_t), &access)) {
        return FORM_UNKNOWN;
    }
    return (access & JAVA_ACCESS_INTERFACE) != 0 ? FORM_INTERFACE
           : (access & ACCESS_ABSTRACT) != 0     ? FORM_ABSTRACT
                                                 : FORM_CONCRETE;
}

static struct error *read_interfaces(struct vm *vm, const struct java_class *type,
                                     struct class_list *interfaces) {
    struct hotspot *hotspot = hotspot_of(vm);
    const struct hotspot_classes *classes = NULL;
    TRY(hotspot_classes(hotspot, NULL, &classes));
    struct reader reader = hotspot_reader(hotspot);
    const uint64_t array = reader_named(&reader, &hotspot->layout, type->address,
                                        "InstanceKlass::_transitive_interfaces");
    const uint64_t count = array != 0 ? reader_unsigned(&reader, array, sizeof(uint32_t)) : 0;
    for (uint64_t index = 0; index < count && reader.error == NULL; index++) {
        const struct hotspot_class *interface = hotspot_class_at(
            classes, reader_word(&reader, array + FIRST_INTERFACE + index * sizeof(uint64_t)));
        if (interface != NULL && count <= LIMIT_CLASSES) {
            VECTOR_PUSH(interfaces, &interface->java);
        } else if (!type->dormant || count > LIMIT_CLASSES) {
            /* A class that is only in the CDS archive may implement one that is nowhere else. */
            reader_fail(&reader,
                        error_at(ERROR_DAMAGED, array,
                                 "the list of interfaces at " ADDRESS_FORMAT " is damaged", array));
        }
    }
    return reader.error;
}

const struct hierarchy_operations hotspot_hierarchy_operations = {read_form, read_interfaces};
