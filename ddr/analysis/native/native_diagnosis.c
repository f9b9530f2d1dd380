/* Puts a group of blocks into words: how much, whose, and what to do. */
#include "core/native/modules.h"
#include "ddr/analysis/native/native_groups.h"
#include "ddr/analysis/retention/path_search.h"
#include "ddr/analysis/retention/root_path.h"

enum {
    TEXT_SHOWN = 48
};

struct writer {
    const struct native_search *search;
    const struct native_group *group;
    struct native_suspect *suspect;
    struct text text;
    struct text scratch;
};

static void say(struct writer *writer, const char *words) {
    text_append(&writer->text, words);
}

static void say_counted(struct writer *writer, uint64_t count, const char *noun) {
    text_append_count(&writer->text, (int64_t)count);
    text_format(&writer->text, " %s%s", noun, count == 1 ? "" : "s");
}

/* "7.5 MiB in 150 blocks" */
static void say_amount(struct writer *writer) {
    text_append_size(&writer->text, writer->group->bytes);
    say(writer, " in ");
    say_counted(writer, writer->group->blocks, writer->suspect->is_mapping ? "mapping" : "block");
}

/* Moves the scratch text into the heap's arena. */
static const char *keep_scratch(struct writer *writer) {
    const char *kept = arena_string(&writer->search->heap->arena, text_string(&writer->scratch));
    text_clear(&writer->scratch);
    return kept;
}

/* A static of the class that points into the group's only block; or null. */
static const struct java_field *only_static(const struct writer *writer,
                                            const struct java_class *type) {
    const struct address_range memory = node_memory(writer->search->graph, writer->group->node);
    for (uint32_t index = 0; writer->group->blocks == 1 && index < type->field_count; index++) {
        const struct java_field *field = &type->fields[index];
        struct java_value value;
        if (field_is_static(field) && field_type(field) == 'J' &&
            succeeded(vm_read_static(writer->search->heap->vm, field, &value)) &&
            range_holds(memory, value.bits)) {
            return field;
        }
    }
    return NULL;
}

/* True if the subject is singular. */
static bool say_instances(struct writer *writer, uint32_t node, uint64_t count,
                          const char *quality) {
    const struct traced_heap *heap = writer->search->heap;
    const struct java_class *mirrored = node_mirrored(heap, node);
    if (mirrored != NULL) {
        const struct java_field *field = only_static(writer, mirrored);
        if (field != NULL) {
            text_format(&writer->text, "The static %s.%s", mirrored->name, field->name);
        } else {
            text_format(&writer->text, "The statics of %s", mirrored->name);
        }
        return field != NULL;
    }
    if (count == 1) {
        text_format(&writer->text, "One %s", quality);
    } else {
        text_append_count(&writer->text, (int64_t)count);
        text_format(&writer->text, " %sinstances of ", quality);
    }
    class_append_name(node_class(heap, node), &writer->text);
    return count == 1;
}

static struct error *say_origin(struct writer *writer, uint32_t object) {
    const struct native_search *search = writer->search;
    const uint32_t origin = origin_of(search, object);
    return via_append_text(search->heap, search->previous[origin], origin, &writer->text);
}

/* Each owner has a helper or two, such as its cleaner. Many more are what keeps the memory in use.
 */
static struct error *say_users(struct writer *writer) {
    const struct native_group *group = writer->group;
    if (group->users <= 2 * group->owners ||
        writer->search->previous[group->user] == GRAPH_NO_NODE) {
        return NULL;
    }
    say(writer, " ");
    say_instances(writer, group->user, group->users, "");
    say(writer, " point into that memory; one is kept by ");
    TRY(say_origin(writer, group->user));
    say(writer, ".");
    return NULL;
}

static void say_mapped_file(struct writer *writer) {
    const struct java_mapping *mapping = node_mapping(writer->search->graph, writer->group->node);
    if (mapping != NULL && mapping->path != NULL) {
        text_format(&writer->text,
                    " %s %s: mapped files take address space, but the kernel can drop their pages.",
                    writer->group->blocks == 1 ? "The file is" : "The largest is of",
                    mapping->path);
    } else if (mapping != NULL) {
        say(writer, " The kernel merges anonymous mappings, so that size is an upper bound.");
    }
}

static struct error *say_java(struct writer *writer) {
    const struct native_search *search = writer->search;
    const struct native_group *group = writer->group;
    struct native_suspect *suspect = writer->suspect;
    const uint32_t owner = search->graph->owners[group->node];
    const bool is_garbage = suspect->held == HELD_GARBAGE;
    suspect->class_name = node_class(search->heap, owner)->name;
    suspect->object = node_address(search->heap, owner);
    const bool is_one =
        say_instances(writer, owner, group->owners, is_garbage ? "unreachable " : "");
    text_format(&writer->text, "%s hold%s ", is_garbage ? " still" : "", is_one ? "s" : "");
    say_amount(writer);
    if (is_garbage) {
        say(writer, ". A cleaner or finalizer, if there is one, frees that only after a collection "
                    "has found the garbage, which a heap with room to spare puts off: close them "
                    "explicitly. If there is none, the memory is lost.");
    } else if (search->previous[owner] != GRAPH_NO_NODE) {
        if (node_mirrored(search->heap, owner) == NULL) {
            say(writer, group->likeness == LIKE_ORIGIN
                            ? ", kept by "
                            : ". They are kept in many ways; the one shown by ");
            TRY(say_origin(writer, owner));
        }
        say(writer, ".");
        TRY(say_users(writer));
        TRY(path_append_text(search->heap, search->previous, owner, &writer->scratch));
        suspect->path = keep_scratch(writer);
    }
    say_mapped_file(writer);
    return NULL;
}

static void say_library(struct writer *writer) {
    const struct native_graph *graph = writer->search->graph;
    const uint64_t address = graph->variables.items[graph->owners[writer->group->node]].address;
    struct native_location location;
    if (!native_symbol(graph->process, address, &location)) {
        return;
    }
    const char *library = module_lasting_name(location.module);
    if (writer->group->likeness == LIKE_LIBRARY) {
        text_format(&writer->scratch, "the variables of %s", library);
    } else if (location.symbol != NULL) {
        text_format(&writer->scratch, "the variable %s of %s", location.symbol, library);
    } else {
        text_format(&writer->scratch, "the variable at %s+" ADDRESS_FORMAT, library,
                    location.offset);
    }
    writer->suspect->path = keep_scratch(writer);
    say(writer, "Native code holds ");
    say_amount(writer);
    text_format(&writer->text, ", reached from %s.", writer->suspect->path);
}

static void say_sizes(struct writer *writer) {
    const struct native_group *group = writer->group;
    /* malloc adds a remainder that is too small to be a block. */
    const bool is_one_size = group->largest - group->smallest <= BLOCK_ALIGNMENT;
    say(writer, " of ");
    text_append_count(&writer->text, (int64_t)group->smallest);
    if (!is_one_size) {
        say(writer, " to ");
        text_append_count(&writer->text, (int64_t)group->largest);
    }
    say(writer, " bytes");
}

static void say_contents(struct writer *writer) {
    const struct native_graph *graph = writer->search->graph;
    const struct native_group *group = writer->group;
    char text[TEXT_SHOWN + 1];
    if (group->likeness == LIKE_VTABLE) {
        block_vtable(graph, group->node, &writer->scratch);
        writer->suspect->class_name = keep_scratch(writer);
        text_format(&writer->text, " The vtable is that of the C++ class %s.",
                    writer->suspect->class_name);
        return;
    }
    if (block_text(graph, group->node, text, sizeof(text))) {
        text_append(&writer->scratch, text);
        writer->suspect->contents = keep_scratch(writer);
        text_format(&writer->text, " %s \"%s\".",
                    group->likeness == LIKE_TEXT && group->owners > 1 ? "They begin with text like"
                                                                      : "The one shown begins with",
                    text);
    }
}

static void say_lost(struct writer *writer) {
    const struct native_group *group = writer->group;
    say(writer, "Nothing points at ");
    say_counted(writer, group->owners, "block");
    say_sizes(writer);
    if (group->blocks > group->owners) {
        say(writer, group->owners == 1 ? ", which leads to " : ", which lead to ");
        text_append_count(&writer->text, (int64_t)(group->blocks - group->owners));
        say(writer, " more");
    }
    say(writer, ": ");
    text_append_size(&writer->text, group->bytes);
    say(writer, ", lost unless an address is kept in another form.");
    say_contents(writer);
}

struct error *describe_native_group(const struct native_search *search,
                                    const struct native_group *group,
                                    struct native_suspect *suspect) {
    struct writer writer = {.search = search, .group = group, .suspect = suspect};
    *suspect =
        (struct native_suspect){.held = node_held(search->graph, group->node),
                                .bytes = group->bytes,
                                .blocks = group->blocks,
                                .owners = group->owners,
                                .is_mapping = node_mapping(search->graph, group->node) != NULL,
                                .example = node_memory(search->graph, group->node).start};
    struct error *error = NULL;
    if (group->likeness <= LIKE_CLASS) {
        error = say_java(&writer);
    } else if (group->likeness <= LIKE_LIBRARY) {
        say_library(&writer);
    } else if (group->likeness == LIKE_UNSURE) {
        say_amount(&writer);
        say(&writer,
            " are reached only from C stacks, registers and thread-local variables, or by "
            "pointers into their middle. Such words are often stale, so these may be lost.");
        say_contents(&writer);
    } else {
        say_lost(&writer);
    }
    suspect->summary = arena_string(&search->heap->arena, text_string(&writer.text));
    text_free(&writer.text);
    text_free(&writer.scratch);
    return error;
}

void native_totals_append(const struct native_totals *totals, struct text *text) {
    static const struct {
        enum held held;
        const char *words;
    } parts[] = {{HELD_JAVA, "of malloc's memory, Java holds "},
                 {HELD_NATIVE, ", the VM and other native code "},
                 {HELD_GARBAGE, ", garbage "},
                 {HELD_NOTHING, " and nothing "}};
    for (size_t index = 0; index < COUNT_OF(parts); index++) {
        text_append(text, parts[index].words);
        text_append_size(text, totals->used[parts[index].held].bytes);
    }
    text_append(text, "; ");
    text_append_size(text, totals->free.bytes);
    text_append(text, " is free");
}
