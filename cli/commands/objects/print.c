/* !print. */
#include "cli/query/command.h"
#include "cli/render/java_values.h"
#include "ddr/analysis/history/throwables.h"
#include "ddr/analysis/objects/collections.h"
#include "ddr/analysis/objects/contents.h"
#include "ddr/analysis/objects/plain_values.h"
#include "ddr/analysis/threads/local_paths.h"

enum {
    ITEMS_IN_CONTENTS = 100
};

static const struct column value_columns[] = {
    {"value", "a primitive, a String's text, null, or Class@0xADDRESS", NULL, 0},
    {"address", "the object", "!object", COLUMN_OBJECT},
    {"class", "its class, or the primitive's type", NULL, 0},
    {"size", "how many items a collection or an array holds", NULL, 0},
    {"contents",
     "what a box, enum, builder, buffer, address, date, array or collection holds; 100 items at "
     "most",
     NULL, 0},
    {"text", "the start of a char array, or of a byte array that reads as text", NULL, 0},
    {"trace", "for a Throwable, the lines of printStackTrace", NULL, 0},
};

static void page_trace(struct page *page, const struct value *lines) {
    for (size_t index = 0; index < lines->count; index++) {
        const char *line = lines->items[index].text;
        const size_t tabs = strspn(line, "\t");
        page_pad(page, 2 + 4 * tabs);
        page_print(page, "%s", line + tabs);
        page_end_line(page);
    }
}

static void page_printed(struct page *page, const struct record *record, void *state) {
    const struct value *size = record_value(record, "size");
    const struct value *contents = record_value(record, "contents");
    (void)state;
    page_java_value(page, java_columns_of(record, "value", "address", "class"), SIZE_MAX);
    if (size->kind == VALUE_NUMBER) {
        page_print(page, "  ");
        page_value(page, size);
        page_print(page, size->number == 1 ? " item" : " items");
    }
    page_end_line(page);
    if (record_value(record, "trace")->kind == VALUE_LIST) {
        page_trace(page, record_value(record, "trace"));
    } else if (record_text(record, "text") != NULL) {
        page_print(page, "  \"");
        page_value(page, record_value(record, "text"));
        page_print(page, "\"");
        page_end_line(page);
    } else if (contents->kind == VALUE_TEXT) {
        page_print(page, "  ");
        page_value(page, contents);
        page_end_line(page);
    }
}

static const struct text_layout value_layout = {0, page_printed, NULL};
static const struct schema value_schema = SCHEMA("value", value_columns, &value_layout);

static const struct column item_columns[] = {
    {"index", "its place among the items", NULL, 0},
    {"key", "a map's key", NULL, 0},
    {"value", "the item, or a map's value", NULL, 0},
    {"address", "that object", "!object", COLUMN_OBJECT},
    {"class", "its class, or the primitive's type", NULL, 0},
    {"key_address", "the key's object", "!object", COLUMN_JSON_ONLY},
};

static const struct schema item_schema = SCHEMA("item", item_columns, NULL);

struct printing {
    struct call *call;
    bool is_map;
    uint64_t index;
    struct text buffer;
    struct text key_buffer;
    struct text contents;
    struct text text;
    struct arena trace;
};

/* A box, an enum constant, a builder and the like are given as what they hold. */
static struct error *read_item(struct call *call, struct java_value value, struct text *buffer,
                               struct java_columns *item) {
    TRY(java_columns_read(call->vm, value, buffer, call->notes, item));
    if (!value_is_java(&item->value, TYPED_OBJECT) ||
        collection_kind_of(item->value.java.object_class) != COLLECTION_NONE) {
        return NULL;
    }
    if (typed_value_is_wrapper(&item->value.java)) {
        struct typed_value content;
        struct error *error =
            typed_value_unwrap(call->vm, &item->value.java, buffer, call->notes, &content);
        if (error == NULL) {
            item->value = java_value(content);
        }
        return notes_absorb(call->notes, error, "the contents of " ADDRESS_FORMAT, value.bits);
    }
    struct java_object object = {0};
    bool known = false;
    text_clear(buffer);
    TRY(vm_object_at(call->vm, value.bits, &object));
    TRY(contents_append(call->target, &object, 0, buffer, call->notes, &known));
    if (known) {
        item->value = counted_text_value(text_string(buffer), buffer->length);
    }
    return NULL;
}

static struct error *emit_item(void *context, const struct collection_item *item) {
    struct printing *printing = context;
    struct java_columns key = {0};
    struct java_columns value = {0};
    if (printing->is_map || item->is_entry) {
        TRY(read_item(printing->call, item->key, &printing->key_buffer, &key));
    }
    TRY(read_item(printing->call, item->value, &printing->buffer, &value));
    const struct value values[] = {
        count_value(printing->index++),
        key.value,
        value.value,
        value.object,
        value.type,
        key.object,
    };
    return call_emit(printing->call, &item_schema, values);
}

static struct error *emit_items(struct printing *printing, const struct java_object *object) {
    struct vm *vm = printing->call->vm;
    const enum collection_kind kind = collection_kind_of(object->type);
    printing->is_map = kind == COLLECTION_MAP;
    printing->index = 0;
    if (kind != COLLECTION_NONE) {
        return collection_each_item(vm, object, emit_item, printing);
    }
    if (object->type->kind == CLASS_INSTANCE) {
        return error_create(ERROR_NOT_FOUND,
                            "%s is no array, nor a collection that inquest can read; !object shows "
                            "its fields",
                            object->type->name);
    }
    for (uint32_t index = 0; index < object->length; index++) {
        struct collection_item item = {0};
        TRY(vm_read_element(vm, object, index, &item.value));
        TRY(emit_item(printing, &item));
    }
    return NULL;
}

static struct error *append_elements(struct printing *printing, const struct java_object *array) {
    const uint32_t shown = (uint32_t)smaller(array->length, ITEMS_IN_CONTENTS);
    text_append(&printing->contents, "[");
    for (uint32_t index = 0; index < shown; index++) {
        struct java_value element = {0};
        TRY(vm_read_element(printing->call->vm, array, index, &element));
        struct java_columns item = {0};
        TRY(read_item(printing->call, element, &printing->key_buffer, &item));
        text_append(&printing->contents, index > 0 ? ", " : "");
        const struct value spelling =
            item.value.kind != VALUE_UNKNOWN ? item.value : text_value("?");
        value_append(&printing->contents, &spelling);
    }
    if (shown < array->length) {
        text_format(&printing->contents, ", and %" PRIu32 " more", array->length - shown);
    }
    text_append(&printing->contents, "]");
    return NULL;
}

static struct error *read_contents(struct printing *printing, const struct java_object *object,
                                   struct value *size, struct value *contents) {
    struct call *call = printing->call;
    text_clear(&printing->contents);
    if (object->type->kind != CLASS_INSTANCE) {
        *size = count_value(object->length);
        TRY(append_elements(printing, object));
        TRY(array_append_text(call->vm, object, &printing->text));
    } else {
        bool known = false;
        TRY(contents_append(call->target, object, ITEMS_IN_CONTENTS, &printing->contents,
                            call->notes, &known));
        if (!known) {
            return NULL;
        }
    }
    *contents = counted_text_value(text_string(&printing->contents), printing->contents.length);
    if (collection_kind_of(object->type) != COLLECTION_NONE) {
        uint64_t count = 0;
        TRY(collection_size(call->vm, object, &count));
        *size = count_value(count);
    }
    return NULL;
}

static struct error *read_trace(struct printing *printing, const struct java_object *object,
                                struct value *trace) {
    struct call *call = printing->call;
    if (!class_extends(object->type, "java.lang.Throwable")) {
        return NULL;
    }
    struct line_list lines = {0};
    arena_free(&printing->trace);
    struct error *error = throwable_print(call->vm, object, &printing->trace, call->notes, &lines);
    struct value *items = arena_allocate(&printing->trace, lines.count + 1, sizeof(*items));
    for (size_t index = 0; index < lines.count; index++) {
        items[index] = text_value(lines.items[index]);
    }
    *trace = list_value(items, lines.count);
    VECTOR_FREE(&lines);
    return error;
}

static struct error *print_value(struct printing *printing, struct java_value value) {
    struct call *call = printing->call;
    struct value size = unknown_value();
    struct value contents = unknown_value();
    struct value trace = unknown_value();
    text_clear(&printing->text);
    if (value.type == 'L' && value.bits != 0) {
        struct java_object object = {0};
        TRY(vm_object_at(call->vm, value.bits, &object));
        if (call_has_option(call, "--items")) {
            return emit_items(printing, &object);
        }
        TRY(notes_absorb(call->notes, read_contents(printing, &object, &size, &contents),
                         "the contents cannot be read"));
        TRY(read_trace(printing, &object, &trace));
    }
    struct java_columns shown = {0};
    TRY(java_columns_read(call->vm, value, &printing->buffer, call->notes, &shown));
    const struct value text =
        printing->text.length > 0
            ? counted_text_value(text_string(&printing->text), printing->text.length)
            : unknown_value();
    const struct value values[] = {shown.value, shown.object, shown.type, size,
                                   contents,    text,         trace};
    return call_emit(call, &value_schema, values);
}

static struct error *print_object(void *context, const struct java_object *object) {
    return print_value(context, (struct java_value){.type = 'L', .bits = object->address});
}

static struct error *print_all(struct printing *printing) {
    struct call *call = printing->call;
    for (size_t index = 0; index < call->argument_count; index++) {
        struct java_value value = {0};
        TRY(target_lookup_value(call->target, call->arguments[index], call->notes, &value));
        TRY(print_value(printing, value));
    }
    return call_each_piped_object(call, print_object, printing);
}

static struct error *run(struct call *call) {
    struct printing printing = {.call = call};
    struct error *error = print_all(&printing);
    text_free(&printing.buffer);
    text_free(&printing.key_buffer);
    text_free(&printing.contents);
    text_free(&printing.text);
    arena_free(&printing.trace);
    return error;
}

COMMAND(print, .name = "print", .group = GROUP_OBJECTS, .arguments = "PATH...",
        .fewest_arguments = 1, .most_arguments = ANY_NUMBER,
        .options = OPTIONS({"--items", NULL,
                            "give every item of a collection or an array as a record of its own"}),
        .summary = "Show a value: a collection's items, a date, an address, a stack trace",
        .details = "A PATH begins at a static or an address and goes on by fields and indexes, as "
                   "in shop.Cache.entries.table[3].value. Name.class is a Class object, and "
                   ".length an array's length.",
        .example = "!print shop.Cache.entries.size", .needs = NEEDS_VM, .input = INPUT_OBJECTS,
        .yields = YIELDS(&value_schema, &item_schema), .records_shown = 200, .run = run);
