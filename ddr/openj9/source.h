/* What the files of the OpenJ9 source share. */
#ifndef DDR_OPENJ9_SOURCE_H
#define DDR_OPENJ9_SOURCE_H

#include "ddr/openj9/javacore.h"
#include "ddr/openj9/phd.h"

struct openj9 {
    struct vm vm;
    struct vm_operations operations;
    const struct dump_file *phd_file; /* or null */
    struct phd *phd;                  /* null until it has been read */
    struct javacore *javacore;        /* or null */
    struct notes javacore_notes;      /* for every answer that comes from it */
};

/* Reads the portable heap dump on first use, and sets `phd`. */
MUST_USE struct error *openj9_need_phd(struct openj9 *source, struct notes *notes);

#endif
