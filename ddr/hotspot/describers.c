/* The describers of words that point into HotSpot's metaspace and code cache. */
#include "ddr/hotspot/frames/code.h"
#include "ddr/hotspot/metadata/method_search.h"
#include "ddr/model/describer.h"

static bool describe_class(const struct describing *describing, uint64_t word,
                           struct description *description) {
    const struct hotspot *hotspot = hotspot_of(describing->vm);
    const struct hotspot_class *type =
        hotspot != NULL ? hotspot_class_at(hotspot->classes, word) : NULL;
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
    struct hotspot *hotspot = hotspot_of(describing->vm);
    const struct hotspot_method *method = hotspot != NULL ? hotspot_method_at(hotspot, word) : NULL;
    if (method == NULL) {
        return false;
    }
    *description = (struct description){
        .kind = DESCRIBES_METHOD, .base = word, .opener = "!method", .opened = word};
    text_format(&description->text, "method %s%s", method->full_name, method->signature);
    return true;
}

DESCRIBER(RANK_METADATA, describe_method);

static bool describe_bytecode(const struct describing *describing, uint64_t word,
                              struct description *description) {
    struct hotspot *hotspot = hotspot_of(describing->vm);
    const struct hotspot_method *method =
        hotspot != NULL ? hotspot_method_with_code_at(hotspot, word) : NULL;
    if (method == NULL) {
        return false;
    }
    *description = (struct description){.kind = DESCRIBES_BYTECODE,
                                        .base = method->code_address,
                                        .offset = word - method->code_address,
                                        .opener = "!bytecodes",
                                        .opened = method->address};
    const int32_t index = (int32_t)description->offset;
    text_format(&description->text, "bytecode %" PRId32 " of %s", index, method->full_name);
    if (method_line_at(method, index) >= 0) {
        text_format(&description->text, ", line %" PRId32, method_line_at(method, index));
    }
    return true;
}

DESCRIBER(RANK_SEARCHED_METADATA, describe_bytecode);

static bool describe_code(const struct describing *describing, uint64_t word,
                          struct description *description) {
    static const char *const kinds[] = {
        [BLOB_STUB] = "stub",
        [BLOB_INTERPRETER] = "the interpreter's",
        [BLOB_COMPILED] = "compiled",
        [BLOB_NATIVE_WRAPPER] = "the wrapper of native",
    };
    struct hotspot *hotspot = hotspot_of(describing->vm);
    struct code_location location = {0};
    if (hotspot == NULL || !hotspot_locate_code(hotspot, word, &location)) {
        return false;
    }
    const struct code_blob *blob = location.blob;
    struct text *text = &description->text;
    if (!range_holds(blob->code, word)) {
        *description = (struct description){.kind = DESCRIBES_CODE,
                                            .base = blob->address,
                                            .offset = word - blob->address,
                                            .opener = "!CodeBlob",
                                            .opened = blob->address};
        text_format(text, "data of %s %s", kinds[blob->kind], location.name);
        return true;
    }
    *description = (struct description){.kind = DESCRIBES_CODE,
                                        .base = location.start,
                                        .offset = word - location.start,
                                        .opener = "!disasm",
                                        .opened = word};
    text_format(text, "%s %s+0x%" PRIx64, kinds[blob->kind], location.name, description->offset);
    if (location.method != NULL && location.method != blob->method) {
        text_format(text, ", in inlined %s", location.method->full_name);
    }
    if (location.method != NULL && location.line >= 0) {
        text_format(text, ", %sline %" PRId32, location.exact ? "" : "near ", location.line);
    }
    return true;
}

DESCRIBER(RANK_GENERATED_CODE, describe_code);
