/* The text layout of `!etm`, for all of its records. */
#ifndef CLI_RENDER_TRACE_H
#define CLI_RENDER_TRACE_H

#include "cli/render/page.h"

extern const struct text_layout trace_layout;

#endif
