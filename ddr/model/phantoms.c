#include "ddr/model/phantoms.h"

#include <stdlib.h>
#include <string.h>

#include "ddr/model/java_text.h"

#define JDK_8_PREFIX "1.8.0_"

enum {
    FIRST_UPDATE_CLEARING = 351,
    VERSION_UNITS = 32,
};

/* Only JDK 8 and older have this class, and they load it while starting. */
static struct error *read_version(struct vm *vm, struct text *text) {
    const struct java_class *type = vm_class_named(vm, "sun.misc.Version");
    for (uint32_t index = 0; type != NULL && index < type->field_count; index++) {
        if (strcmp(type->fields[index].name, "java_version") == 0 &&
            field_is_static(&type->fields[index])) {
            struct java_value value;
            struct java_object string;
            TRY(vm_read_static(vm, &type->fields[index], &value));
            TRY(vm_object_at(vm, value.bits, &string));
            return java_append_string(vm, &string, VERSION_UNITS, text, NULL);
        }
    }
    return NULL;
}

static bool is_early_version(const char *version) {
    if (strncmp(version, JDK_8_PREFIX, strlen(JDK_8_PREFIX)) == 0) {
        return strtol(version + strlen(JDK_8_PREFIX), NULL, 10) < FIRST_UPDATE_CLEARING;
    }
    /* "1.8.0-internal" is a build with no update's number, which is taken for a recent one. */
    return strncmp(version, "1.", 2) == 0 && strcmp(version, "1.8.0") <= 0;
}

bool vm_keeps_phantom_referents(struct vm *vm) {
    struct text version = {0};
    const bool keeps =
        succeeded(read_version(vm, &version)) && is_early_version(text_string(&version));
    text_free(&version);
    return keeps;
}

enum strength strength_with_kept_phantoms(const struct java_class *type) {
    const enum strength strength = class_referent_strength(type);
    /* The collector always cleared a Cleaner. */
    return strength == STRENGTH_PHANTOM && !class_extends(type, "sun.misc.Cleaner")
               ? STRENGTH_STRONG
               : strength;
}
