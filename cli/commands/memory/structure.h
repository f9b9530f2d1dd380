/* `!Name ADDRESS` stands for `!structure Name ADDRESS` wherever the VM has such a structure. */
#ifndef CLI_COMMANDS_MEMORY_STRUCTURE_H
#define CLI_COMMANDS_MEMORY_STRUCTURE_H

#include "ddr/target.h"

/* Letter case is ignored. */
bool structure_is_known(struct target *target, const char *name);

#endif
