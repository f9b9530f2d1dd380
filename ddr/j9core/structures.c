/* Decoding any structure that the DDR blob describes, as ddr/model/structures.h presents it. */
#include <strings.h>

#include "ddr/j9core/j9.h"
#include "ddr/j9core/operations.h"
#include "ddr/model/java_text.h"

static struct structure structure_of(const struct blob_structure *own) {
    return (struct structure){.name = own->name, .base = own->base_name, .bytes = own->bytes};
}

static bool find(struct vm *vm, const char *name, struct structure *structure) {
    const struct blob *blob = &j9_of(vm)->blob;
    const struct blob_structure *found = blob_structure(blob, name);
    for (uint32_t index = 0; index < blob->structure_count && found == NULL; index++) {
        found =
            strcasecmp(blob->structures[index].name, name) == 0 ? &blob->structures[index] : NULL;
    }
    if (found != NULL) {
        *structure = structure_of(found);
    }
    return found != NULL;
}

static struct error *each_structure(struct vm *vm, structure_visitor *visit, void *context) {
    const struct blob *blob = &j9_of(vm)->blob;
    for (uint32_t index = 0; index < blob->structure_count; index++) {
        const struct structure structure = structure_of(&blob->structures[index]);
        TRY(visit(context, &structure));
    }
    return NULL;
}

struct member_reading {
    const struct j9 *j9;
    struct arena *arena;
    struct reader reader;
    struct structure_member member;
};

static void set_address(struct structure_member *member, uint64_t address, const char *opener) {
    member->form = MEMBER_ADDRESS;
    member->bits = address;
    member->opener = address != 0 ? opener : NULL;
}

static void set_text(struct structure_member *member, const char *text) {
    member->form = MEMBER_TEXT;
    member->text = text;
}

static const char *opener_of(const struct member_reading *reading, const char *type,
                             const char *otherwise) {
    const struct blob_structure *structure = blob_structure(&reading->j9->blob, type);
    return structure != NULL ? arena_format(reading->arena, "!%s", structure->name) : otherwise;
}

/* `type` is "J9Class*", "J9SRP(J9UTF8)" or "J9SRP". */
static void show_pointer(struct member_reading *reading, const char *type, uint64_t target) {
    const char *parenthesis = strchr(type, '(');
    const char *start = parenthesis != NULL ? parenthesis + 1 : type;
    const char *pointed = arena_copy(reading->arena, start, larger(strlen(start), 1) - 1);
    if (target != 0 && strcmp(pointed, "J9UTF8") == 0) {
        set_text(&reading->member, j9_read_utf8(&reading->reader, target, reading->arena));
    } else if (strcmp(pointed, "J9Object") == 0) {
        set_address(&reading->member, target, "!object");
    } else {
        set_address(&reading->member, target, opener_of(reading, pointed, "!whatis"));
    }
}

static void show_real(struct member_reading *reading, struct storage storage, uint64_t bits) {
    struct text text = {0};
    java_append_primitive(&text, (struct java_value){storage.width == 8 ? 'D' : 'F', bits, bits});
    set_text(&reading->member, arena_string(reading->arena, text_string(&text)));
    text_free(&text);
}

static void read_value(struct member_reading *reading) {
    const struct j9 *j9 = reading->j9;
    struct structure_member *member = &reading->member;
    const char *type = blob_plain_type(member->type);
    const struct storage storage = blob_storage(&j9->blob, type, j9->format.reference_bytes);
    const uint64_t bits = j9_read_stored(&reading->reader, member->address, storage);
    if (storage.form == STORED_POINTER || storage.form == STORED_RELATIVE) {
        show_pointer(reading, type, bits);
    } else if (storage.width == 0) {
        set_address(member, bits, opener_of(reading, type, "!hexdump"));
    } else if (storage.form == STORED_REAL) {
        show_real(reading, storage, bits);
    } else if (storage.form == STORED_UNSIGNED && bits >> 40 != 0) {
        set_address(member, bits, memory_segment(j9->memory, bits) != NULL ? "!whatis" : NULL);
    } else {
        member->form = MEMBER_NUMBER;
        member->bits = bits;
    }
}

static struct error *visit_field(const struct j9 *j9, const struct member_query *query,
                                 const char *owner, const struct blob_field *field) {
    const struct structure_member unread = {
        .owner = owner,
        .name = field->name,
        .type = field->type,
        .offset = field->offset,
        .address = query->base + field->offset,
    };
    struct member_reading reading = {j9, query->arena, j9_reader(j9), unread};
    read_value(&reading);
    const bool readable = reading.reader.error == NULL;
    TRY(notes_absorb(query->notes, reading.reader.error, "%s.%s", owner, field->name));
    return query->visit(query->context, readable ? &reading.member : &unread);
}

static int compare_fields(const void *left, const void *right) {
    const struct blob_field *first = left;
    const struct blob_field *second = right;
    return first->offset != second->offset ? compare_unsigned(first->offset, second->offset)
                                           : strcmp(first->name, second->name);
}

static struct error *visit_fields(const struct j9 *j9, const struct member_query *query,
                                  const struct blob_structure *owner) {
    struct blob_field *fields =
        arena_copy(query->arena, owner->fields, owner->field_count * sizeof(*fields));
    qsort(fields, owner->field_count, sizeof(*fields), compare_fields);
    for (uint32_t index = 0; index < owner->field_count; index++) {
        TRY(visit_field(j9, query, owner->name, &fields[index]));
    }
    return NULL;
}

/* The blob has no static variables. Its constants stand in their place. */
static struct error *visit_constants(const struct member_query *query,
                                     const struct blob_structure *owner) {
    for (uint32_t index = 0; index < owner->constant_count; index++) {
        const struct structure_member member = {.owner = owner->name,
                                                .name = owner->constants[index].name,
                                                .type = "constant",
                                                .is_static = true,
                                                .form = MEMBER_NUMBER,
                                                .bits = owner->constants[index].value};
        TRY(query->visit(query->context, &member));
    }
    return NULL;
}

static struct error *each_member(struct vm *vm, const struct member_query *query) {
    const struct j9 *j9 = j9_of(vm);
    const struct blob_structure *chain[LIMIT_CLASS_DEPTH];
    size_t depth = 0;
    const struct blob_structure *owner = blob_structure(&j9->blob, query->structure->name);
    for (; owner != NULL && depth < COUNT_OF(chain); depth++) {
        chain[depth] = owner;
        owner = owner->base_name != NULL ? blob_structure(&j9->blob, owner->base_name) : NULL;
    }
    while (depth-- > 0) {
        TRY(query->statics ? visit_constants(query, chain[depth])
                           : visit_fields(j9, query, chain[depth]));
    }
    return NULL;
}

static const char *class_opener(const struct java_class *type) {
    return type->kind == CLASS_INSTANCE ? "!J9Class" : "!J9ArrayClass";
}

static const char *thread_opener(const struct java_thread *thread) {
    (void)thread;
    return "!J9VMThread";
}

static uint64_t thread_bytes(struct vm *vm) {
    const struct blob_structure *thread = blob_structure(&j9_of(vm)->blob, "J9VMThread");
    return thread != NULL ? thread->bytes : 0;
}

const struct structure_operations j9_structure_operations = {
    .find = find,
    .each_structure = each_structure,
    .each_member = each_member,
    .class_opener = class_opener,
    .thread_opener = thread_opener,
    .thread_bytes = thread_bytes,
};
