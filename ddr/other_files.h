/* Files that people take for a dump, or that have one inside in a form that we do not read. */
#ifndef DDR_OTHER_FILES_H
#define DDR_OTHER_FILES_H

#include "core/dump/dump_file.h"

/* For a file that no source recognises: an error that says what it is, and what to do instead. */
MUST_USE struct error *explain_other_file(const struct dump_file *file);

#endif
