/* The debug records of compiled code: which methods are running at a pc, and where their values
 * lie. Everything returned belongs to the vm. */
#ifndef DDR_HOTSPOT_FRAMES_SCOPES_H
#define DDR_HOTSPOT_FRAMES_SCOPES_H

#include "ddr/hotspot/frames/oop_maps.h"

/* One method's activation, inlined or not. The offsets lead into the blob's scopes; 0 is none. */
struct scope {
    const struct hotspot_method *method;
    int32_t bytecode_index; /* or -1 */
    int32_t line;           /* or -1 */
    uint32_t locals_offset;
    uint32_t operands_offset;
    uint32_t monitors_offset;
};

struct code_site {
    const struct code_blob *blob;
    bool exact;                 /* the record is for this very pc, not just the nearest */
    const struct scope *scopes; /* innermost first; the last is the blob's own method */
    uint32_t scope_count;       /* 0 if no record is near */
    uint32_t objects_offset;
};

MUST_USE struct error *hotspot_code_site(struct hotspot *hotspot, const struct code_blob *blob,
                                         uint64_t pc, const struct code_site **site);

enum scope_value_kind {
    SCOPE_NOTHING, /* the compiler did not keep it */
    SCOPE_STORED,  /* at `place` */
    SCOPE_CONSTANT,
    SCOPE_OBJECT,    /* never allocated: its children are its fields or elements */
    SCOPE_OBJECT_ID, /* the SCOPE_OBJECT or SCOPE_MERGE with the same `bits` */
    /* One of several. Its children: a selector, the reference if that is -1, the candidates. */
    SCOPE_MERGE,
    SCOPE_MONITOR, /* its lock is at `place`, and its child is the object */
};

enum stored_type {
    STORED_32_BITS, /* an int or a float */
    STORED_LONG,
    STORED_DOUBLE,
    STORED_FLOAT_AS_DOUBLE,
    STORED_REFERENCE,
    STORED_NARROW_REFERENCE,
};

/* Values form trees, and lie in an array with each one's children straight after it. A long or a
 * double takes two values, of which the second has the bits. */
struct scope_value {
    enum scope_value_kind kind;
    enum stored_type type;
    struct place place;
    uint64_t bits;   /* a constant, with a reference as it is stored; or an object's id */
    uint64_t mirror; /* of an object's class, as it is stored */
    bool eliminated; /* of a monitor */
    uint32_t child_count;
    uint32_t span; /* how far it is to the next value that is not its descendant */
};

struct scope_values {
    const struct scope_value *first;
    uint32_t count; /* of trees */
    uint32_t span;
};

/* The list at one of the offsets above. */
MUST_USE struct error *hotspot_scope_values(struct hotspot *hotspot, const struct code_blob *blob,
                                            uint32_t offset, struct scope_values *values);
MUST_USE struct error *hotspot_scope_monitors(struct hotspot *hotspot, const struct code_blob *blob,
                                              uint32_t offset, struct scope_values *monitors);

#endif
