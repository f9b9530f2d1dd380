/* !statics. */
#include "cli/query/command.h"
#include "cli/render/java_values.h"
#include "ddr/model/addresses.h"
#include "ddr/model/hierarchy.h"
#include "ddr/model/lookup.h"

enum {
    STRING_BYTES_SHOWN = 200
};

static const struct column columns[] = {
    {"name", "the field's name", NULL, 0},
    {"signature", "its type, as a class file spells it", NULL, 0},
    {"address", "where its value lies", NULL, 0},
    {"raw", "the bits that lie there", NULL, 0},
    {"value", "the value that they mean", NULL, 0},
    {"object", "the object that it refers to", "!object", COLUMN_OBJECT},
    {"value_class", "that object's class, or the primitive's type", NULL, 0},
    {"class", "the class that declares it", NULL, 0},
    {"class_address", "that class's address", "!class", 0},
    CONSTANT_COLUMN,
};

static void page_static(struct page *page, const struct record *record, void *state) {
    uint64_t *latest_class = state;
    const uint64_t class_address = record_value(record, "class_address")->address;
    if (class_address != *latest_class) {
        page_style(page, STYLE_HEADING);
        page_print(page, "Statics of %s  ", record_value(record, "class")->text);
        page_pointer(page, "!class", class_address);
        page_end_line(page);
        *latest_class = class_address;
    }
    page_style(page, STYLE_FAINT);
    page_print(page, "  ");
    page_value(page, record_value(record, "address"));
    page_pad(page, 14);
    page_value(page, record_value(record, "raw"));
    page_pad(page, 33);
    page_value(page, record_value(record, "signature"));
    page_style(page, STYLE_PLAIN);
    page_print(page, " %s = ", record_value(record, "name")->text);
    page_java_value(page, java_columns_of(record, "value", "object", "value_class"),
                    STRING_BYTES_SHOWN);
    page_end_line(page);
}

static const struct text_layout layout = {sizeof(uint64_t), page_static, NULL};
static const struct schema schema = SCHEMA("static", columns, &layout);

static uint64_t static_address(struct vm *vm, const struct java_field *field) {
    const struct address_operations *addresses = vm->operations->addresses;
    if (addresses != NULL && addresses->static_address != NULL) {
        return addresses->static_address(vm, field);
    }
    const uint64_t mirror = field->owner->mirror;
    return field->offset != 0 && mirror != 0 ? mirror + field->offset : 0;
}

static struct error *emit_static(struct call *call, const struct java_field *field,
                                 struct text *buffer) {
    const struct java_class *owner = field->owner;
    struct java_value value = {0};
    struct java_columns shown = {0};
    struct error *error = vm_read_static(call->vm, field, &value);
    const bool readable = error == NULL;
    TRY(readable ? java_columns_read(call->vm, value, buffer, call->notes, &shown)
                 : notes_absorb(call->notes, error, "a static of %s cannot be read", owner->name));
    const struct value values[] = {
        text_value(field->name),
        text_value(field->signature),
        pointer_value(static_address(call->vm, field)),
        readable ? address_value(value.raw) : unknown_value(),
        shown.value,
        shown.object,
        shown.type,
        text_value(owner->name),
        address_value(owner->address),
        shown.constant,
    };
    return call_emit(call, &schema, values);
}

static struct error *emit_class(struct call *call, const struct java_class *type,
                                struct text *buffer, uint64_t *count) {
    const uint64_t before = *count;
    if (type->dormant) {
        return error_create(ERROR_NOT_FOUND, "%s has no statics: it was never loaded", type->name);
    }
    for (uint32_t index = 0; index < type->field_count; index++) {
        if (field_is_static(&type->fields[index])) {
            ++*count;
            TRY(emit_static(call, &type->fields[index], buffer));
        }
    }
    if (*count > before && type->state != NULL && strcmp(type->state, "initialized") != 0) {
        notes_warn(call->notes,
                   "%s is not initialized (its state is \"%s\"), so statics may still "
                   "hold their defaults",
                   type->name, type->state);
    }
    return NULL;
}

/* Appends the superclasses and interfaces of the classes, each once. */
static struct error *add_supertypes(struct call *call, struct class_list *classes) {
    const struct class_list *all = NULL;
    TRY(vm_classes(call->vm, call->notes, &all));
    struct class_list above = {0};
    struct error *error = NULL;
    bool *listed = arena_allocate(call->arena, all->count, sizeof(*listed));
    for (size_t index = 0; index < classes->count && error == NULL; index++) {
        const struct java_class *type = classes->items[index];
        listed[type->index] = true;
        for (const struct java_class *super = type->super; super != NULL; super = super->super) {
            VECTOR_PUSH(&above, super);
        }
        error = notes_absorb(call->notes, vm_class_interfaces(call->vm, type, &above),
                             "the constants of interfaces are left out");
    }
    for (size_t index = 0; index < above.count; index++) {
        if (!listed[above.items[index]->index]) {
            listed[above.items[index]->index] = true;
            VECTOR_PUSH(classes, above.items[index]);
        }
    }
    VECTOR_FREE(&above);
    return error;
}

static struct error *run(struct call *call) {
    if (call->vm->operations->read_static == NULL) {
        return vm_lacks(call->vm, "values of statics");
    }
    struct class_list classes = {0};
    struct text buffer = {0};
    uint64_t count = 0;
    struct error *error = lookup_classes(call->vm, call->arguments[0], call->notes, &classes);
    const bool inherited = call_has_option(call, "--inherited");
    if (error == NULL && inherited) {
        error = add_supertypes(call, &classes);
    }
    for (size_t index = 0; index < classes.count && error == NULL; index++) {
        error = emit_class(call, classes.items[index], &buffer, &count);
    }
    if (error == NULL && count == 0) {
        notes_warn(call->notes, "%s declares no statics%s", call->arguments[0],
                   inherited ? "" : "; --inherited shows those that it inherits");
    }
    text_free(&buffer);
    VECTOR_FREE(&classes);
    return error;
}

COMMAND(statics, .name = "statics", .aliases = "!j9statics", .group = GROUP_OBJECTS,
        .arguments = "CLASS", .fewest_arguments = 1, .most_arguments = 1,
        .options = OPTIONS({"--inherited", NULL, "also those of its superclasses and interfaces"}),
        .summary = "Show a class's static fields",
        .details = "A line has the static's address, its raw bits, its signature, its name and its "
                   "value. The raw bits of a reference are as stored, so they may be compressed.",
        .example = "!statics shop.Cache", .needs = NEEDS_VM, .yields = YIELDS(&schema),
        .records_shown = 500, .run = run);
