/* !structure: any of the VM's own structures, by the name that its tables give it. */
#include "cli/commands/memory/structure.h"

#include "cli/query/command.h"
#include "cli/render/page.h"
#include "ddr/analysis/threads/target_threads.h"
#include "ddr/model/lookup.h"
#include "ddr/model/structures.h"

static const struct column columns[] = {
    {"structure", "the structure or base class that declares the field", NULL, 0},
    {"offset", "where the field lies in it; unknown for a static", NULL, 0},
    {"address", "where the field lies", NULL, 0},
    {"field_type", "its C++ type", NULL, 0},
    {"name", "its name", NULL, 0},
    {"value", "a number, a pointer or a string; for an embedded structure, its address", NULL, 0},
    {"opener", "the command that opens what it points at", NULL, 0},
};

static void page_member(struct page *page, const struct record *record, void *state) {
    const char **latest = state;
    const char *structure = record_value(record, "structure")->text;
    const struct value *offset = record_value(record, "offset");
    const struct value *value = record_value(record, "value");
    const struct value *opener = record_value(record, "opener");
    if (*latest == NULL || strcmp(*latest, structure) != 0) {
        free((void *)*latest);
        *latest = copy_string(structure);
        page_style(page, STYLE_HEADING);
        page_print(page, "Fields of %s", structure);
        page_end_line(page);
    }
    page_style(page, STYLE_FAINT);
    if (offset->kind == VALUE_NUMBER) {
        page_print(page, "  +0x%" PRIx64, (uint64_t)offset->number);
    } else {
        page_print(page, "  static");
    }
    page_pad(page, 10);
    page_value(page, record_value(record, "field_type"));
    page_style(page, STYLE_PLAIN);
    page_print(page, " %s = ", record_value(record, "name")->text);
    if (opener->kind == VALUE_TEXT) {
        page_pointer(page, opener->text, value->address);
    } else if (value->kind == VALUE_UNKNOWN) {
        page_print(page, "(cannot be read)");
    } else {
        page_value(page, value);
    }
    page_end_line(page);
}

static void finish_members(struct page *page, void *state) {
    (void)page;
    free(*(char **)state);
}

static const struct text_layout layout = {sizeof(char *), page_member, finish_members};
static const struct schema schema = SCHEMA("member", columns, &layout);

static const struct column name_columns[] = {
    {"structure", "its name", NULL, 0},
    {"bytes", "its size", NULL, COLUMN_SIZE},
    {"base", "its base class", NULL, 0},
};

static const struct schema name_schema = SCHEMA("structure", name_columns, NULL);

bool structure_is_known(struct target *target, const char *name) {
    const struct structure_operations *structures = vm_structures(target->vm);
    return structures != NULL && structures->find(target->vm, name, &(struct structure){0});
}

static struct value member_value(const struct structure_member *member) {
    switch (member->form) {
    case MEMBER_NUMBER:
        return number_value((int64_t)member->bits);
    case MEMBER_ADDRESS:
        return address_value(member->bits);
    case MEMBER_TEXT:
        return text_value(member->text);
    default:
        return unknown_value();
    }
}

static struct error *emit_member(void *context, const struct structure_member *member) {
    const struct value values[] = {
        text_value(member->owner),
        member->is_static ? unknown_value() : count_value(member->offset),
        address_value(member->address),
        text_value(member->type),
        text_value(member->name),
        member_value(member),
        text_value(member->opener),
    };
    return call_emit(context, &schema, values);
}

/* For the structure of a thread, "main" is that thread and not the C function. */
static struct error *parse_base(struct call *call, const struct structure *structure,
                                uint64_t *base) {
    const char *word = call->arguments[1];
    struct thread_list threads = {0};
    const bool is_thread =
        (strcmp(structure->name, "J9VMThread") == 0 ||
         strcmp(structure->name, "JavaThread") == 0) &&
        !parse_address(word, base) &&
        succeeded(target_find_threads(call->target, word, call->notes, &threads));
    *base = is_thread && threads.count == 1 ? threads.items[0]->address : 0;
    VECTOR_FREE(&threads);
    return *base != 0 ? NULL : call_parse_pointer(call, word, base);
}

static struct error *emit_members(struct call *call, const struct structure *structure) {
    struct member_query query = {.structure = structure,
                                 .statics = call->argument_count == 1,
                                 .visit = emit_member,
                                 .context = call,
                                 .arena = call->arena,
                                 .notes = call->notes};
    if (!query.statics) {
        TRY(parse_base(call, structure, &query.base));
        if (memory_view(&call->process->memory, query.base, 1) == NULL) {
            return memory_explain(&call->process->memory, query.base, 1);
        }
    }
    TRY(vm_structures(call->vm)->each_member(call->vm, &query));
    if (query.statics) {
        notes_warn(call->notes, "with no address, only the statics of %s are shown",
                   structure->name);
    }
    return NULL;
}

static const char *wanted_name(const struct call *call) {
    return call->argument_count > 0 ? call->arguments[0] : "*";
}

static struct error *emit_name(void *context, const struct structure *structure) {
    const struct value values[] = {text_value(structure->name), count_value(structure->bytes),
                                   text_value(structure->base)};
    return name_matches(wanted_name(context), structure->name)
               ? call_emit(context, &name_schema, values)
               : NULL;
}

static struct error *run(struct call *call) {
    TRY(target_vm(call->target, &call->vm));
    const struct structure_operations *structures = vm_structures(call->vm);
    if (structures == NULL) {
        return vm_lacks(call->vm, "VM structures");
    }
    const char *name = wanted_name(call);
    struct structure structure;
    if (structures->find(call->vm, name, &structure)) {
        return emit_members(call, &structure);
    }
    if (strchr(name, '*') != NULL) {
        return structures->each_structure(call->vm, emit_name, call);
    }
    return error_create(ERROR_NOT_FOUND, "this VM has no structure %s; !structure lists them",
                        name);
}

COMMAND(structure, .name = "structure", .group = GROUP_MEMORY, .arguments = "[NAME [ADDRESS]]",
        .most_arguments = 2, .summary = "Show one of the VM's own structures",
        .details = "!Name ADDRESS is short for it, as in !JavaThread 0x7f3c18019c40. With no "
                   "address it shows the structure's statics. With no name, or one that holds *, "
                   "it lists the structures that this VM describes.",
        .example = "!structure Universe", .needs = NEEDS_PROCESS,
        .yields = YIELDS(&schema, &name_schema), .records_shown = 400, .run = run);
