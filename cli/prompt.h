/* The interactive prompt: the verdict, and then lines from readline until the user leaves. */
#ifndef CLI_PROMPT_H
#define CLI_PROMPT_H

#include "cli/session.h"

void prompt_run(struct session *session);

#endif
