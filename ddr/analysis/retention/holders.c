#include "ddr/analysis/retention/holders.h"

#include <string.h>

#include "ddr/analysis/retention/root_path.h"
#include "ddr/analysis/retention/sole_way.h"

enum {
    /* Of many objects, so many have a say in which holder is cut next. */
    VOTERS = 32
};

struct error *holder_search_open(struct traced_heap *heap, struct holder_search *search) {
    *search = (struct holder_search){.cut.heap = heap,
                                     .is_thread_local_entry = traced_heap_subclasses(
                                         heap, "java.lang.ThreadLocal$ThreadLocalMap$Entry")};
    TRY(cut_allow_edges(&search->cut));
    TRY(SCRATCH_SET(heap, search->live_threads));
    TRY(SCRATCH_SET(heap, search->survivors));
    TRY(SCRATCH_SET(heap, search->earlier_survivors));
    const bool *is_thread = traced_heap_subclasses(heap, "java.lang.Thread");
    size_t root_count = 0;
    const struct root *roots = object_graph_roots(heap->graph, &root_count);
    for (size_t index = 0; index < root_count; index++) {
        const uint32_t node = heap->rows->edges[index];
        if (roots[index].kind == ROOT_THREAD && is_thread[node_class(heap, node)->index]) {
            bitmap_set(search->live_threads, node);
        }
    }
    TRY(all_best_paths(heap, PATHS_LASTING, &search->uncut));
    TRY(path_search_open(&search->cut, PATHS_LASTING, &search->paths));
    memcpy(search->cut.edges, search->paths.last_resorts,
           bitmap_words(heap->rows->edge_count) * sizeof(uint64_t));
    return NULL;
}

static bool is_on_a_stack(const struct root *root) {
    return root->thread != NULL && root->kind != ROOT_THREAD;
}

static struct holder root_holder(struct traced_heap *heap, uint32_t node) {
    const struct root *root = root_of_node(heap, node);
    return (struct holder){HOLDER_ROOT, GRAPH_ROOT, node,
                           .thread = is_on_a_stack(root) ? root->thread : NULL};
}

/* HOLDER_FIELD for a step that is no place to start looking. */
static struct error *classify_step(const struct holder_search *search, struct holder *step) {
    struct traced_heap *heap = search->cut.heap;
    const struct java_class *mirrored = node_mirrored(heap, step->from);
    step->kind = search->is_thread_local_entry[node_class(heap, step->from)->index]
                     ? HOLDER_THREAD_LOCAL
                 : bitmap_test(search->live_threads, step->from) ? HOLDER_THREAD
                                                                 : HOLDER_FIELD;
    if (mirrored != NULL) {
        struct java_reference reference;
        TRY(find_reference(heap, step->from, step->to, &reference));
        const bool is_static = reference.field != NULL && field_is_static(reference.field);
        step->kind = is_static || mirrored->permanent ? HOLDER_CLASS : HOLDER_FIELD;
    }
    return NULL;
}

static struct error *choose_holder(const struct holder_search *search, const uint32_t *previous,
                                   uint32_t node, enum holder_choice choice,
                                   struct holder *holder) {
    for (; previous[node] != GRAPH_ROOT; node = previous[node]) {
        *holder = (struct holder){.from = previous[node], .to = node};
        TRY(classify_step(search, holder));
        if (holder->kind != HOLDER_FIELD || choice == HOLDERS_NEAREST) {
            return NULL;
        }
    }
    *holder = root_holder(search->cut.heap, node);
    return NULL;
}

/* By name, since leaked loaders each have their own copy of a class. */
static bool are_namesakes(const struct traced_heap *heap, uint32_t left, uint32_t right) {
    return strcmp(node_class(heap, left)->name, node_class(heap, right)->name) == 0;
}

static bool are_one_holder(const struct traced_heap *heap, const struct holder *left,
                           const struct holder *right) {
    if (left->kind != right->kind || left->thread != right->thread) {
        return false;
    }
    if (left->kind == HOLDER_THREAD_LOCAL) {
        return are_namesakes(heap, left->to, right->to);
    }
    return left->thread != NULL ||
           (left->to == right->to && (left->kind == HOLDER_THREAD || left->from == right->from));
}

/* False if it was cut already. */
static bool cut_edge(struct holder_search *search, uint64_t edge) {
    const bool is_new = bitmap_claim(search->cut.edges, edge);
    if (is_new) {
        VECTOR_PUSH(search->noted_cuts, edge);
    }
    return is_new;
}

/* Cuts the holder's edges out of `node`, and says whether there were any. */
static bool cut_row(struct holder_search *search, const struct holder *holder, uint32_t node) {
    const struct traced_heap *heap = search->cut.heap;
    const uint64_t start = graph_row_start(heap->rows, node);
    bool any = false;
    for (uint64_t edge = start; edge < start + graph_degree(heap->rows, node); edge++) {
        const uint32_t target = heap->rows->edges[edge];
        if (holder->kind == HOLDER_THREAD_LOCAL ? are_namesakes(heap, target, holder->to)
                                                : target == holder->to) {
            cut_edge(search, edge);
            any = true;
        }
    }
    return any;
}

/* Names each kind of root that it cuts, and of a thread's frames the one that was on the path. */
static void cut_roots(struct holder_search *search, const struct holder *holder,
                      struct text *name) {
    struct traced_heap *heap = search->cut.heap;
    const struct root *first = root_of_node(heap, holder->to);
    size_t root_count = 0;
    const struct root *roots = object_graph_roots(heap->graph, &root_count);
    const struct root *named = first;
    root_append_text(heap, first, name);
    text_append(name, holder->thread != NULL ? ", with the rest of that stack" : "");
    for (size_t index = 0; index < root_count; index++) {
        const struct root *root = &roots[index];
        const bool in_its_frames = is_on_a_stack(root) && root->thread == holder->thread;
        if ((in_its_frames || heap->rows->edges[index] == holder->to) && cut_edge(search, index) &&
            !in_its_frames && root != first &&
            (root->kind != named->kind || root->thread != named->thread)) {
            text_append(name, " and ");
            root_append_text(heap, root, name);
            named = root;
        }
    }
}

struct field_naming {
    const struct traced_heap *heap;
    const struct holder *holder;
    struct text *name;
    bool is_static;
};

/* Several fields of one object may refer to the same, and all are cut. */
static struct error *name_field(void *context, const struct java_reference *reference) {
    struct field_naming *naming = context;
    if (reference->target != node_address(naming->heap, naming->holder->to) ||
        reference->strength != STRENGTH_STRONG) {
        return NULL;
    }
    text_append(naming->name, naming->name->length > 0 ? " and " : "");
    naming->is_static = reference->field != NULL && field_is_static(reference->field);
    text_append(naming->name, reference->field != NULL && !naming->is_static ? "field " : "");
    reference_append_text(reference, naming->name);
    return reference->field == NULL ? error_create(ERROR_ENOUGH, "one element will do") : NULL;
}

static struct error *name_fields(struct traced_heap *heap, const struct holder *holder,
                                 struct text *name) {
    struct field_naming naming = {heap, holder, name, false};
    TRY(notes_absorb(heap->notes,
                     error_unless_enough(object_graph_each_reference(heap->graph, holder->from,
                                                                     name_field, &naming)),
                     "a holder cannot be named"));
    if (!naming.is_static) {
        text_append(name, name->length > 0 ? " of " : "");
        node_append_name(heap, holder->from, name);
    }
    return NULL;
}

static void cut_thread_locals(struct holder_search *search, const struct holder *holder,
                              struct text *name) {
    const struct traced_heap *heap = search->cut.heap;
    for (uint32_t node = 1; node < heap->rows->node_count; node++) {
        if (search->is_thread_local_entry[graph_shape(heap->rows, node)->class_index]) {
            cut_row(search, holder, node);
        }
    }
    text_append(name, "the ThreadLocal values of class ");
    class_append_name(node_class(heap, holder->to), name);
    uint32_t thread = holder->from;
    while (thread != GRAPH_ROOT && !bitmap_test(search->live_threads, thread)) {
        thread = search->previous[thread];
    }
    if (thread != GRAPH_ROOT) {
        text_append(name, ", as in ");
        root_append_text(heap, root_of_node(search->cut.heap, thread), name);
    }
}

static void cut_other_threads(struct holder_search *search, const struct holder *holder,
                              struct text *name) {
    uint64_t others = 0;
    FOR_EACH_NODE(thread, search->cut.heap, search->live_threads) {
        others += thread != holder->from && cut_row(search, holder, thread);
    }
    if (others > 0) {
        text_format(name, " and %" PRIu64 " other thread%s", others, others > 1 ? "s" : "");
    }
}

static struct error *cut_and_name(struct holder_search *search, struct holder *holder,
                                  uint32_t example) {
    struct traced_heap *heap = search->cut.heap;
    struct text text = {0};
    struct error *error = NULL;
    if (holder->kind == HOLDER_ROOT) {
        cut_roots(search, holder, &text);
    } else if (holder->kind == HOLDER_THREAD_LOCAL) {
        cut_thread_locals(search, holder, &text);
    } else {
        cut_row(search, holder, holder->from);
        error = name_fields(heap, holder, &text);
    }
    if (holder->kind == HOLDER_THREAD) {
        cut_other_threads(search, holder, &text);
    }
    holder->name = arena_string(&heap->arena, text_string(&text));
    text_clear(&text);
    error = error != NULL ? error : path_append_text(heap, search->previous, example, &text);
    holder->path = arena_string(&heap->arena, text_string(&text));
    text_free(&text);
    return error;
}

/* A question on its way to an answer. */
struct inquiry {
    struct holder_question question;
    struct address_list cuts; /* the edges of its holders so far */
    uint64_t held;
    uint64_t left;
    size_t useful;
    bool is_answered;
    bool in_round; /* its cuts are those of the current trace */
    size_t first_voter;
    size_t voter_count;
};

static void restore_edges(struct holder_search *search, const struct address_list *cuts,
                          size_t first) {
    for (size_t index = first; index < cuts->count; index++) {
        bitmap_clear(search->cut.edges, cuts->items[index]);
    }
}

/* Finds what survives the cuts of `first`. Where many objects may need their paths next, the search
 * for those would cover the heap, so it serves as the trace. */
static struct error *trace(struct holder_search *search, const struct inquiry *first) {
    struct traced_heap *heap = search->cut.heap;
    const size_t set_bytes = bitmap_words(heap->rows->node_count) * sizeof(uint64_t);
    uint64_t *survivors = search->earlier_survivors;
    search->earlier_survivors = search->survivors;
    search->survivors = survivors;
    search->traces++;
    search->previous = NULL;
    if (first->cuts.count == 0) {
        search->previous = search->uncut->previous;
        memcpy(survivors, search->uncut->firmly_held, set_bytes);
    } else if (first->left >= VOTERS) {
        TRY(path_search_run(&search->paths, NULL));
        search->previous = search->paths.finder.previous;
        memcpy(survivors, search->paths.finder.reached, set_bytes);
    } else {
        struct engine *engine = NULL;
        const struct trace_request request = {.cut_edges = search->cut.edges};
        TRY(target_engine(heap->target, heap->notes, &engine));
        TRY(engine_trace(engine, &request, survivors, heap->notes));
    }
    return NULL;
}

/* Takes in what the trace has left of its objects, and decides whether to cut more. */
static void judge_trace(const struct holder_search *search, struct inquiry *inquiry) {
    struct holders *holders = inquiry->question.holders;
    inquiry->left = 0;
    for (uint64_t word = 0; word < bitmap_words(search->cut.heap->rows->node_count); word++) {
        inquiry->left += (uint64_t)__builtin_popcountll(inquiry->question.objects[word] &
                                                        search->survivors[word]);
    }
    inquiry->held = holders->count == 0 ? inquiry->left : inquiry->held;
    inquiry->is_answered = inquiry->left == 0 || holders->count == MOST_HOLDERS;
    if (inquiry->held - inquiry->left > holders->freed) {
        holders->freed = inquiry->held - inquiry->left;
        inquiry->useful = holders->count;
    } else if (holders->freed > inquiry->left) {
        /* The few that remain are probably in use, as a server's current webapp loader is. */
        inquiry->is_answered = true;
    }
    if (inquiry->is_answered && inquiry->useful > 0) {
        holders->count = inquiry->useful;
    }
}

/* Appends an even sample of its survivors. */
static void choose_voters(const struct holder_search *search, struct inquiry *inquiry,
                          struct node_list *voters) {
    inquiry->first_voter = voters->count;
    sample_nodes(search->cut.heap, inquiry->question.objects, search->survivors,
                 inquiry->left / VOTERS + 1, voters);
    inquiry->voter_count = voters->count - inquiry->first_voter;
}

/* Adds the holder that most of its voters have. The search's own cut is left as it was. */
static struct error *add_commonest(struct holder_search *search, struct inquiry *inquiry,
                                   const uint32_t *voters) {
    struct holder votes[VOTERS] = {0};
    for (size_t voter = 0; voter < inquiry->voter_count; voter++) {
        TRY(choose_holder(search, search->previous, voters[voter], inquiry->question.choice,
                          &votes[voter]));
    }
    size_t winner = 0;
    for (size_t voter = 0, most = 0; voter < inquiry->voter_count; voter++) {
        size_t alike = 0;
        for (size_t other = 0; other < inquiry->voter_count; other++) {
            alike += are_one_holder(search->cut.heap, &votes[voter], &votes[other]);
        }
        winner = alike > most ? voter : winner;
        most = larger(most, alike);
    }
    struct holders *holders = inquiry->question.holders;
    struct holder *holder = &holders->items[holders->count++];
    const size_t cuts_before = inquiry->cuts.count;
    *holder = votes[winner];
    search->noted_cuts = &inquiry->cuts;
    struct error *error = cut_and_name(search, holder, voters[winner]);
    search->noted_cuts = NULL;
    restore_edges(search, &inquiry->cuts, cuts_before);
    return error;
}

/* One trace and one search for paths, which serve all that are in the round. */
static struct error *run_round(struct holder_search *search, struct inquiry *inquiries,
                               const struct inquiry *end, struct node_list *voters) {
    TRY(trace(search, inquiries));
    for (struct inquiry *inquiry = inquiries; inquiry < end; inquiry++) {
        if (inquiry->in_round) {
            judge_trace(search, inquiry);
            inquiry->in_round = !inquiry->is_answered;
        }
        if (inquiry->in_round) {
            choose_voters(search, inquiry, voters);
        }
    }
    if (voters->count == 0) {
        return NULL;
    }
    if (search->previous == NULL) {
        TRY(path_search_run(&search->paths, voters));
        search->previous = search->paths.finder.previous;
    }
    for (struct inquiry *inquiry = inquiries; inquiry < end; inquiry++) {
        if (inquiry->in_round) {
            TRY(add_commonest(search, inquiry, voters->items + inquiry->first_voter));
        }
    }
    return NULL;
}

static bool have_same_cuts(const struct address_list *left, const struct address_list *right) {
    return left->count == right->count &&
           (left->count == 0 ||
            memcmp(left->items, right->items, left->count * sizeof(*left->items)) == 0);
}

/* Answers the inquiry if its cuts, which are in place, have closed the only way to its objects. */
static struct error *answer_by_dominance(const struct holder_search *search,
                                         struct inquiry *inquiry) {
    struct holders *holders = inquiry->question.holders;
    if (holders->count > 0 && inquiry->question.dominator != GRAPH_ROOT) {
        TRY(cut_closes_sole_way(&search->cut, search->uncut->firmly_held,
                                holders->items[holders->count - 1].to, inquiry->question.dominator,
                                &inquiry->is_answered));
        holders->freed = inquiry->is_answered ? inquiry->held : holders->freed;
    }
    return NULL;
}

/* Takes the first a step further, and with it those of the others that have cut the same. */
static struct error *advance(struct holder_search *search, struct inquiry *first,
                             const struct inquiry *end) {
    for (struct inquiry *inquiry = first; inquiry < end; inquiry++) {
        inquiry->in_round = !inquiry->is_answered && have_same_cuts(&inquiry->cuts, &first->cuts);
    }
    for (size_t index = 0; index < first->cuts.count; index++) {
        bitmap_set(search->cut.edges, first->cuts.items[index]);
    }
    struct node_list voters = {0};
    struct error *error = answer_by_dominance(search, first);
    if (error == NULL && !first->is_answered) {
        error = run_round(search, first, end, &voters);
    }
    VECTOR_FREE(&voters);
    restore_edges(search, &first->cuts, 0);
    return error;
}

struct error *find_holders_together(struct holder_search *search,
                                    const struct holder_question *questions, size_t count) {
    struct inquiry *inquiries = allocate(count, sizeof(*inquiries));
    for (size_t index = 0; index < count; index++) {
        inquiries[index].question = questions[index];
        *questions[index].holders = (struct holders){0};
    }
    struct error *error = NULL;
    for (size_t index = 0; index < count; index++) {
        while (error == NULL && !inquiries[index].is_answered) {
            error = advance(search, &inquiries[index], inquiries + count);
        }
        VECTOR_FREE(&inquiries[index].cuts);
    }
    free(inquiries);
    return error;
}

struct error *find_holders(struct holder_search *search, const uint64_t *objects,
                           enum holder_choice choice, struct holders *holders) {
    return find_holders_together(
        search, &(struct holder_question){objects, holders, choice, GRAPH_ROOT}, 1);
}

struct error *holders_also_fit(struct holder_search *search, const struct holders *holders,
                               const uint32_t *previous, uint32_t node, bool *fit) {
    *fit = holders->freed > 0 && bitmap_test(search->earlier_survivors, node) &&
           !bitmap_test(search->survivors, node);
    if (*fit) {
        struct holder first;
        TRY(choose_holder(search, previous, node, HOLDERS_OUTER, &first));
        *fit = are_one_holder(search->cut.heap, &first, &holders->items[0]);
    }
    return NULL;
}
