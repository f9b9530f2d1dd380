/* The fields are those of Tomcat's WebappClassLoaderBase.java and Jetty's WebAppClassLoader.java.
 */
#include "ddr/analysis/objects/webapps.h"

#include "ddr/analysis/waits/probe.h"

#define JETTY_LOADER "org.eclipse.jetty.*.WebAppClassLoader"

/* As Tomcat's ContextName: ROOT is "/", and "a#b" is "/a/b". */
static const char *context_by_folder(const struct probe *probe, uint64_t loader,
                                     struct arena *arena) {
    struct address_list urls = {0};
    char *context = NULL;
    probe_items(probe, loader, "localRepositories", &urls);
    for (size_t index = 0; index < urls.count && context == NULL; index++) {
        const char *path = probe_text(probe, urls.items[index], "{path}", arena);
        const char *end = path != NULL ? strstr(path, "/WEB-INF/") : NULL;
        const char *start = end != NULL ? memrchr(path, '/', (size_t)(end - path)) : NULL;
        context = start != NULL ? arena_copy(arena, start, (size_t)(end - start)) : NULL;
    }
    VECTOR_FREE(&urls);
    for (char *mark; context != NULL && (mark = strstr(context, "%23")) != NULL;) {
        *mark = '/';
        memmove(mark + 1, mark + strlen("%23"), strlen(mark + strlen("%23")) + 1);
    }
    return context != NULL && strcmp(context, "/ROOT") == 0 ? "/" : context;
}

static bool read_webapp(const struct probe *probe, uint64_t loader, struct arena *arena,
                        struct webapp *webapp) {
    const bool of_tomcat = probe_fits(probe, loader, "org.apache.catalina.*.WebappClassLoaderBase");
    if (!of_tomcat && !probe_fits(probe, loader, JETTY_LOADER)) {
        return false;
    }
    const char *state = probe_text(probe, loader, "{state|_context._state}", arena);
    /* Jetty restarts a context with a new loader. */
    const uint64_t current =
        of_tomcat ? 0 : probe_reference(probe, loader, "_context._classLoader");
    const bool is_replaced = current != loader && probe_fits(probe, current, JETTY_LOADER);
    *webapp = (struct webapp){
        .context =
            probe_text(probe, loader, "{resources.context.path|_context._contextPath}", arena),
        /* Jetty 9 numbers its states. */
        .is_stopped =
            is_replaced || (state != NULL && pattern_matches("STOPPED|DESTROY*|0", state)),
    };
    if (webapp->context == NULL && of_tomcat) {
        webapp->context = context_by_folder(probe, loader, arena);
        webapp->is_named_by_folder = webapp->context != NULL;
    } else if (webapp->context != NULL && webapp->context[0] == '\0') {
        webapp->context = "/";
    }
    return state != NULL;
}

/* What cannot be read leaves the loader a plain one. */
bool webapp_of_loader(struct vm *vm, uint64_t loader, struct arena *arena, struct webapp *webapp) {
    struct notes notes = {0};
    const bool found = read_webapp(&(struct probe){vm, &notes}, loader, arena, webapp);
    notes_free(&notes);
    return found;
}

void webapp_append_label(struct vm *vm, uint64_t loader, struct text *text) {
    struct arena arena = {0};
    struct webapp webapp;
    if (webapp_of_loader(vm, loader, &arena, &webapp)) {
        text_append(text, webapp.is_stopped ? " of the stopped webapp" : " of the webapp");
        if (webapp.context != NULL) {
            text_format(text, " %s\"%s\"", webapp.is_named_by_folder ? "in folder " : "",
                        webapp.context);
        }
    }
    arena_free(&arena);
}
