/* The child in which OpenJ9 dumps itself first makes every mapping writable, so that the kernel
 * leaves none out of the core. */
#ifndef DDR_J9CORE_PERMISSIONS_H
#define DDR_J9CORE_PERMISSIONS_H

#include "ddr/j9core/j9.h"

/* Takes that right away again from the process's segments. Any other core is left as it is. */
void j9_restore_permissions(struct j9 *j9);

#endif
