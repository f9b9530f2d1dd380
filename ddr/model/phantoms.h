/* Until 8u351, a collection enqueued a PhantomReference but did not clear it (JDK-8071507). There
 * the referent lives as long as the reference does, like the target of any other field. */
#ifndef DDR_MODEL_PHANTOMS_H
#define DDR_MODEL_PHANTOMS_H

#include "ddr/model/vm.h"

/* Whether the dump is of such a JDK. For sources, as soon as their objects can be read. */
bool vm_keeps_phantom_referents(struct vm *vm);

/* What `referent_strength` has to be in such a dump. */
enum strength strength_with_kept_phantoms(const struct java_class *type);

#endif
