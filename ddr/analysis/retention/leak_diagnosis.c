/* Puts a leak suspect into words: what accumulates, how much, and what holds it. */
#include <string.h>

#include "ddr/analysis/objects/collections.h"
#include "ddr/analysis/retention/leaks.h"
#include "ddr/analysis/retention/root_path.h"
#include "ddr/model/lookup.h"

enum {
    ITEMS_SAMPLED = 1000,
    PATH_STEPS_EXAMINED = 200,
    FIELDS_FOLLOWED = 4,
    THREADS_NAMED = 3,
    /* An object with more references than this is a container, and not a thread's own task. */
    TASK_REFERENCES = 32,
};

struct writer {
    struct traced_heap *heap;
    const struct suspect *suspect;
    const struct dominator_tree *tree;
    const uint32_t *previous;
    struct diagnosis *diagnosis;
    struct text text;
    struct error *error; /* the first; the words are then thrown away */
};

static void keep_error(struct writer *writer, struct error *error) {
    if (writer->error == NULL) {
        writer->error = error;
    } else {
        error_free(error);
    }
}

/* For a detail that not every dump has. Only Ctrl-C and a lack of memory stop the work. */
static void do_without(struct writer *writer, struct error *error) {
    struct notes unsaid = {0};
    keep_error(writer, notes_absorb(&unsaid, error, "a detail"));
    notes_free(&unsaid);
}

/* The field by which `holder` refers to `node`, or null if it is none. */
static const struct java_field *field_between(struct writer *writer, uint32_t holder,
                                              uint32_t node) {
    struct java_reference reference;
    keep_error(writer, find_reference(writer->heap, holder, node, &reference));
    return reference.field;
}

static void say(struct writer *writer, const char *words) {
    text_append(&writer->text, words);
}

static void say_count(struct writer *writer, uint64_t count, const char *words) {
    text_append_count(&writer->text, (int64_t)count);
    say(writer, words);
}

static void say_share(struct writer *writer) {
    const uint64_t retained = writer->suspect->retained;
    text_append_size(&writer->text, retained);
    text_format(&writer->text, ", %.0f%% of the reachable heap",
                100.0 * (double)retained / (double)writer->tree->retained[GRAPH_ROOT]);
}

struct item_sample {
    struct traced_heap *heap;
    const struct java_class *types[ITEMS_SAMPLED];
    size_t count;
};

static struct error *sample_item(void *context, const struct collection_item *item) {
    struct item_sample *sample = context;
    const uint32_t node = object_graph_node(sample->heap->graph, item->value.bits);
    sample->types[sample->count++] = node != GRAPH_NO_NODE ? node_class(sample->heap, node) : NULL;
    return sample->count < ITEMS_SAMPLED ? NULL : error_create(ERROR_ENOUGH, "a sample");
}

/* By name, since leaked loaders each have their own copy of a class. */
static size_t count_namesakes(const struct item_sample *sample, const struct java_class *type) {
    size_t count = 0;
    for (size_t index = 0; type != NULL && index < sample->count; index++) {
        count +=
            sample->types[index] != NULL && strcmp(sample->types[index]->name, type->name) == 0;
    }
    return count;
}

/* The collection whose table or link the suspect is, or else the suspect. A collection does not
 * dominate those while a thread that works on it has them in its locals. */
static uint32_t collection_of(const struct writer *writer) {
    const uint32_t suspect = writer->suspect->node;
    for (uint32_t node = suspect; node != GRAPH_ROOT; node = writer->previous[node]) {
        const struct java_class *type = node_class(writer->heap, node);
        if (collection_kind_of(type) != COLLECTION_NONE) {
            return node;
        }
        if (type->kind != CLASS_OBJECT_ARRAY && !is_collection_link(type)) {
            break;
        }
    }
    return suspect;
}

/* Walking millions of links takes long. So a collection's own count is taken where the suspect
 * retains exactly as many; one that was changed without a lock may be wrong about itself. */
static struct error *count_items(const struct writer *writer, const struct java_object *collection,
                                 uint64_t *count) {
    static const char *const count_fields[] = {"size", "baseCount"};
    const struct traced_heap *heap = writer->heap;
    *count = 0;
    for (size_t index = 0; index < heap->classes->count; index++) {
        const struct java_class *type = heap->classes->items[index];
        const uint64_t objects = writer->suspect->contents[index].objects;
        if (objects > 0 && is_collection_link(type) && type->referent_strength == STRENGTH_STRONG) {
            *count += objects;
        }
    }
    for (size_t index = 0; index < COUNT_OF(count_fields) && *count > ITEMS_SAMPLED; index++) {
        const struct java_field *field =
            class_instance_field(collection->type, count_fields[index]);
        struct java_value recorded = {0};
        TRY(field != NULL ? vm_read_field(heap->vm, collection, field, &recorded) : NULL);
        if (recorded.bits == *count) {
            return NULL;
        }
    }
    return collection_size(heap->vm, collection, count);
}

/* False, and nothing said, unless the suspect is a collection that can be read, or part of one. */
static bool say_items(struct writer *writer) {
    struct traced_heap *heap = writer->heap;
    const uint32_t collection = collection_of(writer);
    struct diagnosis *diagnosis = writer->diagnosis;
    struct item_sample sample = {.heap = heap};
    struct java_object object;
    struct error *error = vm_object_at(heap->vm, node_address(heap, collection), &object);
    error =
        error != NULL
            ? error
            : error_unless_enough(collection_each_item(heap->vm, &object, sample_item, &sample));
    error = error != NULL ? error : count_items(writer, &object, &diagnosis->items);
    if (error != NULL) {
        /* The caller then counts the objects under it, which needs no reading. */
        do_without(writer, error);
        diagnosis->items = 0;
        return false;
    }
    const bool is_map = collection_kind_of(object.type) == COLLECTION_MAP;
    const bool one = diagnosis->items == 1;
    if (collection == writer->suspect->node) {
        say(writer, " It has ");
    } else {
        text_format(&writer->text, " %s belongs to a %s that has ",
                    writer->suspect->instances > 1 ? "The one shown" : "It", object.type->name);
    }
    say_count(writer, diagnosis->items,
              is_map ? (one ? " entry" : " entries")
              : one  ? " item"
                     : " items");
    for (size_t index = 0; index < sample.count && diagnosis->item_type == NULL; index++) {
        const size_t namesakes = count_namesakes(&sample, sample.types[index]);
        if (namesakes > sample.count / 2) {
            diagnosis->item_type = sample.types[index];
            say(writer, is_map ? ", with values" : ",");
            say(writer, namesakes < sample.count ? " mostly of class " : " of class ");
            class_append_name(diagnosis->item_type, &writer->text);
        }
    }
    say(writer, ".");
    return true;
}

static void say_single(struct writer *writer) {
    const struct suspect *suspect = writer->suspect;
    const bool is_mirror = node_mirrored(writer->heap, suspect->node) != NULL;
    say(writer, is_mirror ? "The statics of " : "One ");
    node_append_name(writer->heap, suspect->node, &writer->text);
    say(writer, is_mirror ? " retain " : " retains ");
    say_share(writer);
    say(writer, ".");
    if (say_items(writer) || suspect->piled.total.objects < 2) {
        return;
    }
    writer->diagnosis->item_type = suspect->piled.type;
    writer->diagnosis->items = suspect->piled.total.objects;
    say(writer, " Under it are ");
    say_count(writer, suspect->piled.total.objects, " instances of ");
    class_append_name(suspect->piled.type, &writer->text);
    say(writer, ".");
}

/* Follows the fields that keep most of what the sample retains. */
static void say_heavy_fields(struct writer *writer) {
    struct traced_heap *heap = writer->heap;
    uint32_t node = writer->suspect->node;
    size_t followed = 0;
    for (; followed < FIELDS_FOLLOWED; followed++) {
        const uint32_t next = heaviest_referent(heap, writer->tree, node);
        if (next == GRAPH_NO_NODE ||
            collection_kind_of(node_class(heap, node)) != COLLECTION_NONE ||
            writer->tree->retained[next] < writer->tree->retained[writer->suspect->node] / 2) {
            break;
        }
        const struct java_field *field = field_between(writer, node, next);
        if (field == NULL) {
            break;
        }
        say(writer, followed == 0 ? " Most of what the one shown retains is in its field " : ".");
        say(writer, field->name);
        node = next;
    }
    if (followed > 0) {
        say(writer, " (");
        class_append_name(node_class(heap, node), &writer->text);
        say(writer, ").");
    }
}

static void say_group(struct writer *writer) {
    const struct suspect *suspect = writer->suspect;
    if (suspect->type == writer->heap->mirror_class) {
        say_count(writer, suspect->instances, " classes and their statics");
    } else {
        say_count(writer, suspect->instances, " instances of ");
        class_append_name(suspect->type, &writer->text);
    }
    say(writer, " together retain ");
    say_share(writer);
    say(writer, ", on average ");
    text_append_size(&writer->text, suspect->retained / suspect->instances);
    say(writer, " each.");
    if (is_collection_link(suspect->type) && say_items(writer)) {
        return;
    }
    writer->diagnosis->item_type = suspect->type;
    writer->diagnosis->items = suspect->instances;
    if (suspect->contents[suspect->type->index].bytes < suspect->retained / 2) {
        say_heavy_fields(writer);
    }
}

/* The last static on the way to the suspect, or else its root: where a person starts to look. */
static void say_origin(struct writer *writer, const struct path *path) {
    const struct suspect *suspect = writer->suspect;
    size_t step = path->count - 1;
    for (; step > 0; step--) {
        const uint32_t node = path->items[step].node;
        const uint32_t holder = writer->previous[node];
        const struct java_field *field = node_mirrored(writer->heap, holder) != NULL
                                             ? field_between(writer, holder, node)
                                             : NULL;
        if (field != NULL && field_is_static(field)) {
            break;
        }
    }
    const uint32_t node = path->items[step].node;
    const bool is_direct = step + 1 == path->count;
    if (suspect->instances == 1) {
        say(writer, is_direct ? " It is held by " : " It is reached from ");
    } else if (suspect->percent_alike >= 99) {
        say(writer, " They are reached from ");
    } else if (suspect->percent_alike >= 10) {
        text_format(&writer->text, " Like %" PRIu32 "%% of them, the one shown is reached from ",
                    suspect->percent_alike);
    } else {
        say(writer, " They are held in many ways; the one shown is reached from ");
    }
    if (step == 0 && !is_direct && node_mirrored(writer->heap, node) != NULL) {
        node_append_name(writer->heap, node, &writer->text);
    } else {
        keep_error(writer,
                   via_append_text(writer->heap, writer->previous[node], node, &writer->text));
    }
    say(writer, ".");
}

static void say_holder_names(struct writer *writer) {
    const struct holders *holders = &writer->suspect->holders;
    for (size_t index = 0; index < holders->count; index++) {
        say(writer, index == 0 ? "" : index + 1 < holders->count ? "; by " : "; and by ");
        say(writer, holders->items[index].name);
    }
    say(writer, ".");
}

/* Every claim here has been tested by a trace. */
static void say_holders(struct writer *writer) {
    const struct suspect *suspect = writer->suspect;
    const struct holders *holders = &suspect->holders;
    const bool one = suspect->instances == 1;
    say(writer, suspect->has_many_holders
                    ? " Many ways lead to it, but in the end it is held only by "
                : one ? " It is held by "
                      : " They are held by ");
    say_holder_names(writer);
    if (holders->freed == 0) {
        say(writer, one ? " Clearing all of these would not free it"
                        : " Clearing all of these would free none");
        say(writer, ": !rootpath --exclude shows the other holders.");
        return;
    }
    say(writer, holders->count == 1   ? " Clearing that would free "
                : holders->count == 2 ? " Clearing both would free "
                                      : " Clearing all of these would free ");
    if (holders->freed < suspect->instances) {
        say_count(writer, holders->freed, " of the ");
        say_count(writer, suspect->instances, "; the rest are held in other ways.");
    } else {
        say(writer, one ? "it." : "them.");
    }
}

static bool is_named_holder(const struct writer *writer, const struct java_thread *thread) {
    const struct holders *holders = &writer->suspect->holders;
    bool named = false;
    for (size_t index = 0; index < holders->count; index++) {
        named |= holders->items[index].thread == thread;
    }
    return named;
}

static bool is_or_refers_to(const struct traced_heap *heap, uint32_t node, uint32_t target) {
    const uint32_t degree = graph_degree(heap->rows, node);
    bool refers = node == target;
    for (uint32_t edge = 0; edge < degree && degree <= TASK_REFERENCES; edge++) {
        refers |= node_edges(heap, node)[edge] == target;
    }
    return refers && (node == target || node_class(heap, node) != heap->mirror_class);
}

/* Whoever fills a queue has it, or its owner, in a local. */
static void say_threads(struct writer *writer, const struct root *named) {
    const struct java_thread *users[THREADS_NAMED + 1] = {named != NULL ? named->thread : NULL};
    size_t user_count = 1;
    size_t root_count = 0;
    const struct root *roots = object_graph_roots(writer->heap->graph, &root_count);
    for (size_t index = 0; index < root_count && user_count < COUNT_OF(users); index++) {
        bool is_new = roots[index].kind == ROOT_FRAME && roots[index].thread != NULL &&
                      !is_named_holder(writer, roots[index].thread);
        for (size_t user = 0; user < user_count; user++) {
            is_new &= users[user] != roots[index].thread;
        }
        if (is_new && is_or_refers_to(writer->heap, writer->heap->rows->edges[index],
                                      writer->suspect->node)) {
            say(writer, user_count == 1 ? " It is in use by " : "; and by ");
            root_append_text(writer->heap, &roots[index], &writer->text);
            users[user_count++] = roots[index].thread;
        }
    }
    say(writer, user_count > 1 ? "." : "");
}

static bool passes_through(const struct writer *writer, uint32_t node, const char *class_name) {
    for (size_t step = 0; step < PATH_STEPS_EXAMINED && node != GRAPH_ROOT; step++) {
        if (class_extends(node_class(writer->heap, node), class_name)) {
            return true;
        }
        node = writer->previous[node];
    }
    return false;
}

/* Every object with a finalize() is on the Finalizer's list from its birth. Only the queue tells
 * whether the finalizer thread is behind. */
static void say_finalizers(struct writer *writer) {
    struct java_value length = {0};
    struct error *error =
        lookup_value(writer->heap->vm, "java.lang.ref.Finalizer.queue.queueLength",
                     writer->heap->notes, &length);
    if (error != NULL) {
        do_without(writer, error);
        say(writer,
            " The path goes through a finalizer; the dump does not show how many are queued.");
    } else if (length.bits > 0) {
        say(writer, " The path goes through a finalizer, and the queue for finalize() holds ");
        say_count(writer, length.bits, ": it may not be keeping up.");
    } else {
        say(writer, " The path goes through a finalizer, but nothing is queued for finalize().");
    }
}

static void say_advice(struct writer *writer, uint32_t end) {
    if (passes_through(writer, end, "java.lang.ThreadLocal$ThreadLocalMap")) {
        say(writer, " The path goes through a ThreadLocal, whose value stays for as long as its "
                    "thread lives unless remove() is called.");
    }
    if (passes_through(writer, end, "java.lang.ref.Finalizer")) {
        say_finalizers(writer);
    }
    if (writer->suspect->soft_bytes > 0) {
        say(writer, " But ");
        text_append_size(&writer->text, writer->suspect->soft_bytes);
        say(writer,
            " of it is held only by soft references, which are cleared before memory runs out.");
    }
}

struct error *diagnose_suspect(struct traced_heap *heap, const struct suspect *suspect,
                               struct diagnosis *diagnosis) {
    const struct ranked_paths *paths = NULL;
    *diagnosis = (struct diagnosis){0};
    TRY(all_best_paths(heap, PATHS_LASTING, &paths));
    struct writer writer = {
        .heap = heap, .suspect = suspect, .previous = paths->previous, .diagnosis = diagnosis};
    TRY(traced_heap_dominators(heap, &writer.tree));
    struct path path = {0};
    path_find(heap, writer.previous, suspect->node, PATH_STEPS_EXAMINED, &path);
    (suspect->instances > 1 ? say_group : say_single)(&writer);
    /* A pinned loader costs far more than its heap: its classes and their code are outside it. */
    const bool pins_loaders =
        suspect->loaders > 1 && !class_extends(suspect->type, "java.lang.ClassLoader");
    if (pins_loaders) {
        say(&writer, " That pins ");
        say_count(&writer, suspect->loaders, " class loaders, such as a ");
        class_append_name(node_class(heap, suspect->loader), &writer.text);
        say(&writer, ", with all their classes.");
    }
    if (suspect->holders.count > 0) {
        say_holders(&writer);
    } else if (suspect->type != heap->mirror_class || path.count > 1) {
        say_origin(&writer, &path);
    }
    if (suspect->instances == 1) {
        say_threads(&writer, root_of_node(heap, path.items[0].node));
    }
    const uint32_t end = pins_loaders ? suspect->loader : suspect->node;
    if (writer.error == NULL) {
        say_advice(&writer, end);
    }
    diagnosis->summary = arena_string(&heap->arena, text_string(&writer.text));
    text_clear(&writer.text);
    keep_error(&writer, writer.error == NULL
                            ? path_append_text(heap, writer.previous, end, &writer.text)
                            : NULL);
    diagnosis->path = arena_string(&heap->arena, text_string(&writer.text));
    text_free(&writer.text);
    VECTOR_FREE(&path);
    return writer.error;
}
