/* The roots are those of a full collection. So the constants of compiled code are roots only while
 * a frame runs that code: otherwise the collector would throw the code away instead. */
#include "ddr/hotspot/roots/roots.h"

#include "ddr/hotspot/flags.h"
#include "ddr/hotspot/gc/z_references.h"
#include "ddr/hotspot/roots/code.h"
#include "ddr/hotspot/roots/finding.h"
#include "ddr/hotspot/threads/monitors.h"

void root_found(struct root_search *search, struct root root) {
    if (root.object != 0 && search->stop == NULL) {
        search->stop = search->visit(search->context, &root);
    }
}

void root_found_at(struct root_search *search, struct reader *reader, uint64_t location,
                   struct root root) {
    root.object =
        hotspot_resolve_coloured(search->hotspot, reader_word(reader, location), search->colour);
    root.location = location;
    root_found(search, root);
}

struct error *root_search_settle(struct root_search *search, struct error *error,
                                 const char *what) {
    if (search->stop == NULL) {
        return notes_absorb(search->notes, error, "roots are missing (%s)", what);
    }
    error_free(error);
    error = search->stop;
    search->stop = NULL;
    return error;
}

static struct error *find_monitor_roots(struct root_search *search) {
    const struct monitors *monitors = NULL;
    if (layout_field(&search->hotspot->layout, "ObjectSynchronizer::_in_use_list") != NULL) {
        return NULL; /* these monitors hold their objects weakly */
    }
    struct error *error = hotspot_monitors(search->hotspot, search->notes, &monitors);
    for (size_t index = 0; error == NULL && index < monitors->list.count; index++) {
        const struct monitor *monitor = &monitors->list.items[index];
        /* An idle one would be deflated before the collection began. */
        if (monitor->owner != 0 || monitor->has_waiters) {
            root_found(search, (struct root){.object = monitor->object,
                                             .kind = ROOT_MONITOR,
                                             .detail = "inflated monitor"});
        }
    }
    return root_search_settle(search, error, "monitors");
}

struct error *find_code_roots(struct root_search *search, const struct code_blob *blob,
                              struct root root) {
    const struct code_constants *constants = NULL;
    TRY(hotspot_code_constants(search->hotspot, blob, &constants));
    for (size_t index = 0; index < constants->count; index++) {
        root.object = constants->items[index].object;
        root.location = constants->items[index].location;
        root.conservative = constants->items[index].conservative;
        root_found(search, root);
    }
    return NULL;
}

static struct error *visit_blob(void *context, const struct code_blob *blob) {
    const struct root root = {.kind = ROOT_CODE, .detail = "constant in compiled code"};
    TRY(blob->lacks_for_roots != NULL ? layout_lacks(blob->lacks_for_roots) : NULL);
    return blob->in_use ? find_code_roots(context, blob, root) : NULL;
}

static struct error *find_idle_code_roots(struct root_search *search) {
    if (hotspot_flag(search->hotspot, "ClassUnloading", 1) != 0) {
        return NULL;
    }
    return root_search_settle(search,
                              hotspot_each_blob(search->hotspot, visit_blob, search, search->notes),
                              "compiled code");
}

/* The more telling kinds come first, for whoever names an object by its first root. */
static struct error *each_root(struct vm *vm, root_visitor *visit, void *context,
                               struct notes *notes) {
    struct root_search search = {hotspot_of(vm), notes, visit, context, 0, NULL};
    const struct class_list *classes = NULL;
    TRY(vm_classes(vm, notes, &classes));
    TRY(find_thread_roots(&search));
    TRY(find_monitor_roots(&search));
    TRY(find_loader_roots(&search));
    TRY(find_storage_roots(&search));
    return find_idle_code_roots(&search);
}

static struct error *each_holding(struct vm *vm, holding_visitor *visit, void *context,
                                  struct notes *notes) {
    TRY(find_loader_holdings(hotspot_of(vm), visit, context, notes));
    return find_chunk_holdings(hotspot_of(vm), visit, context, notes);
}

const struct root_operations hotspot_root_operations = {
    .each_root = each_root,
    .each_holding = each_holding,
};
