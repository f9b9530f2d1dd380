/* The web application that a class loader of Tomcat or Jetty belongs to. */
#ifndef DDR_ANALYSIS_OBJECTS_WEBAPPS_H
#define DDR_ANALYSIS_OBJECTS_WEBAPPS_H

#include "ddr/model/vm.h"

struct webapp {
    const char *context; /* "/shop", or null */
    /* Tomcat's loader forgets its context when it stops. The name then comes from the folder of its
     * classes, after which Tomcat names a context unless it is told otherwise. */
    bool is_named_by_folder;
    bool is_stopped; /* so whatever still holds the loader is a leak */
};

/* False unless a webapp's loader lies at this address. The name is in `arena`. */
bool webapp_of_loader(struct vm *vm, uint64_t loader, struct arena *arena, struct webapp *webapp);

/* ` of the stopped webapp "/shop"`; and nothing for any other loader. */
void webapp_append_label(struct vm *vm, uint64_t loader, struct text *text);

#endif
