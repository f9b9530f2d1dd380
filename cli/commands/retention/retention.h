/* What the commands about retention share. */
#ifndef CLI_COMMANDS_RETENTION_RETENTION_H
#define CLI_COMMANDS_RETENTION_RETENTION_H

#include "cli/query/command.h"
#include "cli/render/page.h"
#include "ddr/analysis/retention/holders.h"

typedef struct error *heap_question(struct call *call, struct traced_heap *heap);

/* Opens the heap, asks, and closes it. The arguments have to be objects if `takes_objects`, and are
 * then checked first, so that a slip of the finger does not cost the building of the graph. */
MUST_USE struct error *ask_heap(struct call *call, bool takes_objects, heap_question *ask);

#define NATIVE_OPTION                                                                              \
    { "--native", NULL, "count the blocks and mappings that an object owns as part of it" }

/* With NATIVE_OPTION, makes the heap's sizes include native memory. */
MUST_USE struct error *apply_native_option(struct call *call, struct traced_heap *heap);

struct node_choice {
    struct traced_heap *heap;
    uint64_t *nodes; /* a bitmap in the heap's scratch */
    uint64_t count;
};

/* The objects that are named or piped in, each once. */
MUST_USE struct error *choose_nodes(struct call *call, struct traced_heap *heap,
                                    struct node_choice *choice);

/* The best paths to the chosen nodes that the options --strong and --exclude allow. */
MUST_USE struct error *choose_paths(struct call *call, const struct node_choice *choice,
                                    const uint32_t **previous);

/* A list in the heap's arena, of maps with `holder` and `path`. */
struct value holders_value(struct traced_heap *heap, const struct holders *holders);

/* To one decimal place. */
struct value percent_value(uint64_t part, uint64_t whole);

/* A counted_text_value of the whole text. */
struct value whole_text_value(const struct text *text);

/* The record's size and share, aligned in 18 columns. */
void page_size_and_share(struct page *page, const struct record *record, const char *size_column);

#endif
