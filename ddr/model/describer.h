/* Saying what a machine word points at. Registers, stack slots, disassembly and `!whatis` all ask
 * the same describers, in the order of their ranks, until one knows the word.
 *
 * A describer registers itself with DESCRIBER, from a source or from an analysis. */
#ifndef DDR_MODEL_DESCRIBER_H
#define DDR_MODEL_DESCRIBER_H

#include "core/dump/process.h"
#include "ddr/model/vm.h"

enum description_kind {
    DESCRIBES_OBJECT,
    DESCRIBES_CLASS,
    DESCRIBES_METHOD,
    DESCRIBES_BYTECODE,
    DESCRIBES_CODE,
    DESCRIBES_THREAD,
    DESCRIBES_STACK,
    DESCRIBES_SYMBOL,
    DESCRIBES_BLOCK, /* of malloc's, used or free */
    DESCRIBES_MAPPING,
};

struct description {
    enum description_kind kind;
    uint64_t base;      /* where the thing begins */
    uint64_t offset;    /* how far into it the word points */
    struct text text;   /* "field total of shop.Order" */
    const char *opener; /* the command that shows more, "!object"; or null */
    uint64_t opened;    /* its argument */
    const char *doubt;  /* "if it is a compressed reference", or null */
};

struct target;

struct describing {
    struct target *target;       /* for describers outside the sources */
    struct vm *vm;               /* null unless its classes can be read */
    const struct memory *memory; /* null if the dump holds none */
    bool may_search; /* the whole heap, where nothing less finds the object around an address */
};

/* The most specific answer wins. Describers of one rank know no word in common. */
enum describer_rank {
    RANK_OBJECT,
    RANK_OBJECT_PART,
    RANK_METADATA,
    RANK_GENERATED_CODE,
    RANK_THREAD,
    RANK_SYMBOL,
    RANK_SEARCHED_METADATA, /* costs a search, so the quick describers come first */
    RANK_BLOCK,
    RANK_COMPRESSED,
    RANK_MAPPING,
    RANK_COUNT
};

struct describer {
    enum describer_rank rank;
    /* Safe on any word but 0. False leaves the zeroed `description` as it was. */
    bool (*describe)(const struct describing *describing, uint64_t word,
                     struct description *description);
};

/* The linker gathers the entries, so a new describer needs no entry anywhere else. */
#define DESCRIBER(rank, function)                                                                  \
    static const struct describer function##_describer = {rank, function};                         \
    static const struct describer *const function##_entry                                          \
        __attribute__((used, section("inquest_describers"))) = &function##_describer

#endif
