/* The client is loaded only when asked for: it brings curl and TLS, which would slow every start.
 */
#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <unistd.h>

#include "core/native/image.h"

static void *load_client(void) {
    return dlopen("libdebuginfod.so.1", RTLD_NOW | RTLD_NODELETE);
}

struct error *debuginfod_check(void) {
    const char *servers = getenv(DEBUGINFOD_URLS_ENV_VAR);
    if (servers == NULL || *servers == '\0') {
        return error_create(ERROR_USAGE, "--debuginfod needs servers in " DEBUGINFOD_URLS_ENV_VAR);
    }
    void *library = load_client();
    if (library == NULL) {
        return error_create(ERROR_SYSTEM, "--debuginfod needs libdebuginfod: %s", dlerror());
    }
    dlclose(library);
    return NULL;
}

char *debuginfod_fetch(const struct image *image, enum fetched_file kind) {
    const char *build_id = image->module.build_id;
    void *library = image->process->search.debuginfod && build_id != NULL ? load_client() : NULL;
    if (library == NULL) {
        return NULL;
    }
    __typeof__(debuginfod_begin) *begin = dlsym(library, "debuginfod_begin");
    __typeof__(debuginfod_end) *end = dlsym(library, "debuginfod_end");
    __typeof__(debuginfod_find_debuginfo) *find = dlsym(
        library, kind == FETCH_MODULE ? "debuginfod_find_executable" : "debuginfod_find_debuginfo");
    debuginfod_client *client = begin();
    char *path = NULL;
    const int descriptor = client != NULL ? find(client, (const uint8_t *)build_id, 0, &path) : -1;
    if (descriptor >= 0) {
        close(descriptor);
    }
    end(client);
    dlclose(library);
    return descriptor >= 0 ? path : NULL;
}
