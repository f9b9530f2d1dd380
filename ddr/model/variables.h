/* What a local slot is called and what it holds, for the sources that read frames. */
#ifndef DDR_MODEL_VARIABLES_H
#define DDR_MODEL_VARIABLES_H

#include "ddr/model/dataflow.h"

struct variable {
    const char *name;      /* null where the class has none */
    const char *signature; /* likewise, though an argument has its method's */
    size_t signature_length;
    char type; /* one of ZBCSIJFDL; 0 if nothing says */
    bool dead; /* the collector ignores it */
};

/* `signature` is the method's. `named`, its table's row for the slot, and `contents` may be null.
 */
struct variable variable_in_slot(const char *signature, bool is_static,
                                 const struct method_variable *named,
                                 const struct slot_contents *contents, uint32_t slot);

/* Of a primitive that was widened to fill a slot: its own bits. */
struct java_value primitive_value(char type, uint64_t bits);

#endif
