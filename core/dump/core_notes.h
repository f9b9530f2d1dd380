/* The notes of an ELF core: threads, signals, the command line and mapped files. */
#ifndef CORE_DUMP_CORE_NOTES_H
#define CORE_DUMP_CORE_NOTES_H

#include "core/base/bytes.h"
#include "core/dump/process.h"

/* Adds to the process what one PT_NOTE segment holds. A damaged note is a gap. */
void core_notes_read(struct process *process, struct cursor segment, struct notes *notes);

#endif
