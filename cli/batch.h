/* Running the commands of -c, -f and standard input on each dump in turn. */
#ifndef CLI_BATCH_H
#define CLI_BATCH_H

#include "cli/session.h"

void batch_run(struct session *session);

#endif
