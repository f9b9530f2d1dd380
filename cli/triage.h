/* --triage: grouping many dumps by crash signature. An argument that holds JSON Lines, from an
 * earlier `--json --triage` or `--json -c '!crash'`, is merged in as if its dumps had been read. */
#ifndef CLI_TRIAGE_H
#define CLI_TRIAGE_H

#include "cli/session.h"

void triage_run(struct session *session);

#endif
