/* The parts of finding roots, one file each. A kind that cannot be found is a gap in the notes;
 * only the visitor's errors, and cancellation, are returned. */
#ifndef DDR_HOTSPOT_ROOTS_FINDING_H
#define DDR_HOTSPOT_ROOTS_FINDING_H

#include "ddr/hotspot/frames/code.h"
#include "ddr/model/roots.h"

struct root_search {
    struct hotspot *hotspot;
    struct notes *notes;
    root_visitor *visit;
    void *context;
    uint64_t colour;    /* of the place being searched: see ddr/hotspot/gc/z_references.h */
    struct error *stop; /* what the visitor returned: after that it is called no more */
};

/* Hands on the root, unless its object is null. */
void root_found(struct root_search *search, struct root root);

/* The same for the full-width reference at `location`, which replaces the root's object. */
void root_found_at(struct root_search *search, struct reader *reader, uint64_t location,
                   struct root root);

/* Ends a part of the search: `error`, if any, becomes a gap that says `what` is missing. */
MUST_USE struct error *root_search_settle(struct root_search *search, struct error *error,
                                          const char *what);

/* Every handle in a JNIHandleBlock, in those that follow it, and in the local frames under it. */
void find_handle_block_roots(struct root_search *search, struct reader *reader, uint64_t block,
                             struct root root);

/* The constants of an nmethod. Unlike those below, it returns its failure. */
MUST_USE struct error *find_code_roots(struct root_search *search, const struct code_blob *blob,
                                       struct root root);

MUST_USE struct error *find_thread_roots(struct root_search *search);
MUST_USE struct error *find_storage_roots(struct root_search *search);
MUST_USE struct error *find_loader_roots(struct root_search *search);

MUST_USE struct error *find_loader_holdings(struct hotspot *hotspot, holding_visitor *visit,
                                            void *context, struct notes *notes);
MUST_USE struct error *find_chunk_holdings(struct hotspot *hotspot, holding_visitor *visit,
                                           void *context, struct notes *notes);

/* The same for these Continuation objects alone, with no walk of the heap. */
MUST_USE struct error *find_continuation_holdings(struct hotspot *hotspot,
                                                  const struct address_list *continuations,
                                                  holding_visitor *visit, void *context,
                                                  struct notes *notes);

#endif
