/* A layout saved from a whole core, for cut-off cores of the same build. Users keep these files, so
 * every later release has to read every version of the format; docs/cores.md describes it. */
#ifndef DDR_HOTSPOT_LAYOUT_LAYOUT_FILE_H
#define DDR_HOTSPOT_LAYOUT_LAYOUT_FILE_H

#include "ddr/hotspot/layout/layout.h"

/* What a cut takes with the tables and is the same in every run of a build. */
struct build_facts {
    const char *version;
    uint32_t release;
    VECTOR(const char *) symbols; /* the VM's well-known names, which injected fields go by */
};

/* `library` is libjvm in `process`. */
MUST_USE struct error *layout_save(const char *path, const struct layout *layout,
                                   const struct build_facts *facts, const struct process *process,
                                   const struct module *library);

/* Fills the zeroed `layout` and `facts`, with all strings in the layout's arena and the statics
 * moved to where `library` lies. An error if the file is of another build. */
MUST_USE struct error *layout_load(const char *path, const struct process *process,
                                   const struct module *library, struct layout *layout,
                                   struct build_facts *facts);

#endif
