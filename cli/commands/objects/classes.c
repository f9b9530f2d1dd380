/* !class, !classforname and !classshape. */
#include "cli/query/command.h"
#include "cli/render/java_values.h"
#include "ddr/model/lookup.h"
#include "ddr/model/structures.h"

typedef struct error *class_emitter(struct call *call, const struct java_class *type);

static struct error *each_named_class(struct call *call, class_emitter *emit) {
    struct class_list classes = {0};
    struct error *error = lookup_classes(call->vm, call->arguments[0], call->notes, &classes);
    for (size_t index = 0; index < classes.count && error == NULL; index++) {
        error = emit(call, classes.items[index]);
    }
    VECTOR_FREE(&classes);
    return error;
}

static const struct column class_columns[] = {
    {"address", "the VM's structure for the class", "!class", 0},
    {"class", "its name", NULL, 0},
    {"mirror", "its Class object", "!object", COLUMN_OBJECT | COLUMN_JSON_ONLY},
    {"loader", "its loader; unknown for the boot loader", "!object", 0},
    {"loader_class", "that loader's class", NULL, COLUMN_JSON_ONLY},
    {"super", "its superclass", NULL, COLUMN_JSON_ONLY},
    {"super_address", "that class's address", "!class", COLUMN_JSON_ONLY},
    {"state", "how far it has been initialized", NULL, COLUMN_JSON_ONLY},
    {"instance_bytes", "the size of an instance", NULL, COLUMN_SIZE | COLUMN_JSON_ONLY},
    {"fields", "how many instance fields it declares", NULL, COLUMN_JSON_ONLY},
    {"statics", "how many statics it declares", NULL, COLUMN_JSON_ONLY},
    {"structure", "the command that opens the VM's structure", NULL, COLUMN_JSON_ONLY},
};

/* A line of the form "label  text  !opener 0x...", left out if neither is known. */
static void page_detail(struct page *page, const char *label, const struct value *text,
                        const char *opener, const struct value *address) {
    const bool has_text = text != NULL && text->kind != VALUE_UNKNOWN;
    const bool has_address = opener != NULL && address->kind == VALUE_ADDRESS;
    if (has_text || has_address) {
        page_print(page, "  %s", label);
        page_pad(page, 18);
        if (has_text) {
            page_value(page, text);
            page_print(page, has_address ? "  " : "");
        }
        if (has_address) {
            page_pointer(page, opener, address->address);
        }
        page_end_line(page);
    }
}

static void page_class(struct page *page, const struct record *record, void *state) {
    const struct value *address = record_value(record, "address");
    const struct value *structure = record_value(record, "structure");
    const struct value *loader = record_value(record, "loader");
    const struct value boot = text_value("the boot loader");
    (void)state;
    page_style(page, STYLE_HEADING);
    page_value(page, record_value(record, "class"));
    page_end_line(page);
    page_detail(page, "structure", NULL, structure->kind == VALUE_TEXT ? structure->text : NULL,
                address);
    page_detail(page, "Class object", NULL, "!object", record_value(record, "mirror"));
    page_detail(page, "superclass", record_value(record, "super"), "!class",
                record_value(record, "super_address"));
    page_detail(page, "loader",
                loader->kind == VALUE_ADDRESS ? record_value(record, "loader_class") : &boot,
                "!object", loader);
    page_detail(page, "state", record_value(record, "state"), NULL, NULL);
    page_detail(page, "instance bytes", record_value(record, "instance_bytes"), NULL, NULL);
    page_detail(page, "fields", record_value(record, "fields"), "!classshape", address);
    page_detail(page, "statics", record_value(record, "statics"), "!statics", address);
}

static const struct text_layout class_layout = {0, page_class, NULL};
static const struct schema class_schema = SCHEMA("classinfo", class_columns, &class_layout);
static const struct schema list_schema = SCHEMA("classinfo", class_columns, NULL);

static struct error *emit_class_as(struct call *call, const struct java_class *type,
                                   const struct schema *schema) {
    const struct structure_operations *structures = vm_structures(call->vm);
    struct java_object loader = {0};
    const bool has_loader =
        type->loader != 0 && succeeded(vm_object_at(call->vm, type->loader, &loader));
    const bool has_fields = call->vm->operations->read_field != NULL;
    uint32_t statics = 0;
    for (uint32_t index = 0; index < type->field_count; index++) {
        statics += field_is_static(&type->fields[index]);
    }
    const struct value values[] = {
        pointer_value(type->address),
        text_value(type->name),
        pointer_value(type->mirror),
        pointer_value(type->loader),
        text_value(has_loader ? loader.type->name : NULL),
        text_value(type->super != NULL ? type->super->name : NULL),
        pointer_value(type->super != NULL ? type->super->address : 0),
        text_value(type->state),
        type->kind == CLASS_INSTANCE && type->instance_bytes > 0 ? count_value(type->instance_bytes)
                                                                 : unknown_value(),
        has_fields ? count_value(type->field_count - statics) : unknown_value(),
        has_fields ? count_value(statics) : unknown_value(),
        text_value(structures != NULL ? structures->class_opener(type) : NULL),
    };
    return call_emit(call, schema, values);
}

static struct error *emit_class(struct call *call, const struct java_class *type) {
    return emit_class_as(call, type, &class_schema);
}

static struct error *emit_listed(struct call *call, const struct java_class *type) {
    if (type->dormant) {
        return error_create(ERROR_NOT_FOUND,
                            "no loaded class is called %s, though the VM knows of %s",
                            call->arguments[0], type->name);
    }
    return emit_class_as(call, type, &list_schema);
}

static const struct column shape_columns[] = {
    {"offset", "where the field lies in an instance", NULL, 0},
    {"signature", "its type, as a class file spells it", NULL, 0},
    {"name", "its name", NULL, 0},
    {"declared_in", "the class that declares it", NULL, 0},
    {"injected", "whether the VM added it", NULL, 0},
    {"class", "the class whose instances these are", NULL, 0},
    {"instance_bytes", "the size of one", NULL, COLUMN_SIZE},
};

static void page_shape_field(struct page *page, const struct record *record, void *state) {
    int64_t *next_offset = state;
    const char *class_name = record_value(record, "class")->text;
    const char *declared_in = record_value(record, "declared_in")->text;
    const int64_t offset = record_value(record, "offset")->number;
    if (*next_offset == 0 || offset < *next_offset) {
        page_style(page, STYLE_HEADING);
        page_print(page, "%s: %" PRId64 " bytes an instance", class_name,
                   record_value(record, "instance_bytes")->number);
        page_end_line(page);
    }
    *next_offset = offset + 1;
    page_print(page, "  +%" PRId64, offset);
    page_pad(page, 8);
    page_java_type(page, record_value(record, "signature")->text);
    page_print(page, " %s", record_value(record, "name")->text);
    page_style(page, STYLE_FAINT);
    if (strcmp(declared_in, class_name) != 0) {
        page_print(page, "  (%s)", declared_in);
    }
    page_print(page, record_value(record, "injected")->boolean ? "  added by the VM" : "");
    page_end_line(page);
}

static const struct text_layout shape_layout = {sizeof(int64_t), page_shape_field, NULL};
static const struct schema shape_schema = SCHEMA("field", shape_columns, &shape_layout);

static struct error *emit_shape(struct call *call, const struct java_class *type) {
    if (call->vm->operations->read_field == NULL) {
        return vm_lacks(call->vm, "field names");
    }
    struct field_list fields = {0};
    struct error *error = NULL;
    class_instance_fields(type, &fields);
    if (fields.count == 0) {
        notes_warn(call->notes, "%s has no instance fields, and takes %" PRIu32 " bytes%s",
                   type->name, type->instance_bytes,
                   type->kind == CLASS_INSTANCE ? "" : " before its elements");
    }
    for (size_t index = 0; index < fields.count && error == NULL; index++) {
        const struct java_field *field = fields.items[index];
        const struct value values[] = {
            count_value(field->offset),        text_value(field->signature),
            text_value(field->name),           text_value(field->owner->name),
            boolean_value(field->injected),    text_value(type->name),
            count_value(type->instance_bytes),
        };
        error = call_emit(call, &shape_schema, values);
    }
    VECTOR_FREE(&fields);
    return error;
}

static struct error *run_class(struct call *call) {
    return each_named_class(call, emit_class);
}

static struct error *run_classforname(struct call *call) {
    return each_named_class(call, emit_listed);
}

static struct error *run_classshape(struct call *call) {
    if (call->vm->operations->layout_caveat != NULL) {
        notes_warn(call->notes, "%s", call->vm->operations->layout_caveat);
    }
    return each_named_class(call, emit_shape);
}

#define TAKES_ONE_CLASS                                                                            \
    .group = GROUP_OBJECTS, .arguments = "CLASS", .fewest_arguments = 1, .most_arguments = 1,      \
    .needs = NEEDS_VM

COMMAND(class, .name = "class", .aliases = "!j9class", TAKES_ONE_CLASS,
        .summary = "Describe a class", .example = "!class shop.Order",
        .yields = YIELDS(&class_schema), .records_shown = 50, .run = run_class);

COMMAND(classforname, .name = "classforname", TAKES_ONE_CLASS,
        .summary = "Find loaded classes by name", .example = "!classforname shop.*",
        .yields = YIELDS(&list_schema), .records_shown = 200, .run = run_classforname);

COMMAND(classshape, .name = "classshape", .aliases = "!j9classshape", TAKES_ONE_CLASS,
        .summary = "Show how a class's instances are laid out", .example = "!classshape shop.Order",
        .yields = YIELDS(&shape_schema), .records_shown = 500, .run = run_classshape);
