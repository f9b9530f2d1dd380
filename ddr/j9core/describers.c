/* The describers of words that point into OpenJ9's RAM and ROM classes. */
#include "ddr/j9core/methods.h"
#include "ddr/j9core/objects.h"
#include "ddr/model/describer.h"

static bool describe_class(const struct describing *describing, uint64_t word,
                           struct description *description) {
    const struct j9 *j9 = j9_of(describing->vm);
    const struct j9_class *type = j9 != NULL ? j9_class_at(j9->classes, word) : NULL;
    if (type == NULL) {
        return false;
    }
    *description = (struct description){
        .kind = DESCRIBES_CLASS, .base = word, .opener = "!class", .opened = word};
    text_format(&description->text, "class %s", type->java.name);
    return true;
}

DESCRIBER(RANK_METADATA, describe_class);

static bool describe_method(const struct describing *describing, uint64_t word,
                            struct description *description) {
    struct j9 *j9 = j9_of(describing->vm);
    const struct j9_method *method = j9 != NULL && word % 8 == 0 ? j9_method_at(j9, word) : NULL;
    if (method == NULL) {
        return false;
    }
    *description = (struct description){
        .kind = DESCRIBES_METHOD, .base = word, .opener = "!method", .opened = word};
    text_format(&description->text, "method %s%s", method->java.full_name, method->java.signature);
    return true;
}

DESCRIBER(RANK_METADATA, describe_method);

static bool describe_bytecode(const struct describing *describing, uint64_t word,
                              struct description *description) {
    struct j9 *j9 = j9_of(describing->vm);
    const struct j9_method *method = j9 != NULL ? j9_method_with_code_at(j9, word) : NULL;
    if (method == NULL) {
        return false;
    }
    *description = (struct description){.kind = DESCRIBES_BYTECODE,
                                        .base = method->code_address,
                                        .offset = word - method->code_address,
                                        .opener = "!bytecodes",
                                        .opened = method->java.address};
    const int32_t index = (int32_t)description->offset;
    text_format(&description->text, "bytecode %" PRId32 " of %s", index, method->java.full_name);
    if (j9_method_line_at(method, index) >= 0) {
        text_format(&description->text, ", line %" PRId32, j9_method_line_at(method, index));
    }
    return true;
}

DESCRIBER(RANK_SEARCHED_METADATA, describe_bytecode);

static bool describe_part_of_class(const struct j9_class *type, uint64_t word,
                                   struct description *description) {
    const struct java_field *field = NULL;
    for (uint32_t index = 0; index < type->java.field_count; index++) {
        field = type->static_addresses[index] == word ? &type->java.fields[index] : field;
    }
    if (field == NULL && word != type->rom_class) {
        return false;
    }
    *description = (struct description){.kind = DESCRIBES_CLASS,
                                        .base = word,
                                        .opener = field != NULL ? "!statics" : "!J9ROMClass",
                                        .opened = field != NULL ? type->java.address : word};
    if (field != NULL) {
        text_format(&description->text, "static %s.%s", type->java.name, field->name);
    } else {
        text_format(&description->text, "the ROM class of %s", type->java.name);
    }
    return true;
}

static bool describe_static_or_rom_class(const struct describing *describing, uint64_t word,
                                         struct description *description) {
    const struct j9 *j9 = j9_of(describing->vm);
    if (j9 == NULL || word % 8 != 0 || memory_segment(j9->memory, word) == NULL) {
        return false;
    }
    for (size_t index = 0; index < j9->classes->list.count; index++) {
        const struct java_class *type = j9->classes->list.items[index];
        if (type->kind == CLASS_INSTANCE &&
            describe_part_of_class(j9_class_of(type), word, description)) {
            return true;
        }
    }
    return false;
}

DESCRIBER(RANK_SEARCHED_METADATA, describe_static_or_rom_class);
