/* !metaspace, !codecache and !nmt: the memory that the VM keeps for itself. */
#include "cli/query/command.h"
#include "cli/render/page.h"
#include "core/native/modules.h"
#include "ddr/analysis/memory/describe.h"
#include "ddr/analysis/native/metaspace.h"

static const struct column metaspace_columns[] = {
    {"committed", "the metaspace that these loaders hold", NULL, COLUMN_SIZE},
    {"used", "how much of it their classes fill", NULL, COLUMN_SIZE},
    {"loaders", "how many there are, counting dead ones that are not yet unloaded", NULL, 0},
    {"classes", "how many classes they defined", NULL, 0},
    {"class", "the loaders' class", NULL, 0},
    {"largest", "the one that holds most; null for the boot loader", "!rootpath", COLUMN_OBJECT},
};

static const struct schema metaspace_schema = SCHEMA("metaspace", metaspace_columns, NULL);

static struct error *run_metaspace(struct call *call) {
    struct loader_kind_list kinds = {0};
    struct error *error = metaspace_by_loader_class(call->vm, call->notes, &kinds);
    for (size_t index = 0; index < kinds.count && error == NULL; index++) {
        const struct loader_kind *kind = &kinds.items[index];
        const struct value values[] = {
            count_value(kind->committed_bytes),
            count_value(kind->used_bytes),
            count_value(kind->loaders),
            count_value(kind->classes),
            text_value(kind->type != NULL ? kind->type->name : "the boot loader"),
            pointer_value(kind->largest),
        };
        error = call_emit(call, &metaspace_schema, values);
    }
    VECTOR_FREE(&kinds);
    return error;
}

static const struct column code_heap_columns[] = {
    {"name", "the code heap; a code cache that is not segmented has one", NULL, 0},
    {"reserved", "how large it may grow", NULL, COLUMN_SIZE},
    {"committed", "how large it has grown", NULL, COLUMN_SIZE},
    {"used", "the bytes of its blobs", NULL, COLUMN_SIZE},
    {"percent", "their share of what is reserved", NULL, COLUMN_PERCENT},
    {"largest_free", "the largest blob that would still fit", NULL, COLUMN_SIZE},
    {"blobs", "how many it holds", NULL, 0},
    {"methods", "those that are nmethods", NULL, 0},
    {"start", "its first address", NULL, COLUMN_JSON_ONLY},
};

static const struct schema code_heap_schema = SCHEMA("code_heap", code_heap_columns, NULL);

static struct error *run_codecache(struct call *call) {
    const struct native_memory_operations *operations = vm_native_memory(call->vm);
    struct code_heap_list heaps = {0};
    struct error *error = operations->code_heaps != NULL
                              ? operations->code_heaps(call->vm, call->notes, &heaps)
                              : vm_lacks(call->vm, "code cache");
    for (size_t index = 0; index < heaps.count && error == NULL; index++) {
        const struct code_heap_use *heap = &heaps.items[index];
        const uint64_t reserved = heap->reserved.end - heap->reserved.start;
        const struct value values[] = {
            text_value(heap->name),
            count_value(reserved),
            count_value(heap->committed_bytes),
            count_value(heap->used_bytes),
            real_value(100.0 * (double)heap->used_bytes / (double)larger(reserved, 1)),
            count_value(heap->largest_free_bytes),
            count_value(heap->blobs),
            count_value(heap->methods),
            address_value(heap->reserved.start),
        };
        error = call_emit(call, &code_heap_schema, values);
    }
    VECTOR_FREE(&heaps);
    return error;
}

static const struct column category_columns[] = {
    {"category", "as jcmd spells it", NULL, 0},
    {"reserved", "its mappings and its blocks from malloc", NULL, COLUMN_SIZE},
    {"committed", "the same, with only what is committed of the mappings", NULL, COLUMN_SIZE},
    {"malloc", "the part of both that is from malloc, the VM's arenas included", NULL, COLUMN_SIZE},
    {"blocks", "how many blocks it has from malloc", NULL, 0},
};

static const struct schema category_schema = SCHEMA("nmt", category_columns, NULL);

static int compare_categories(const void *left_item, const void *right_item) {
    const struct tracked_category *left = left_item;
    const struct tracked_category *right = right_item;
    const int order = compare_unsigned(right->committed_bytes, left->committed_bytes);
    return order != 0 ? order : strcmp(left->name, right->name);
}

static struct error *list_categories(struct call *call) {
    struct tracked_category_list categories = {0};
    struct error *error =
        vm_native_memory(call->vm)->tracked_categories(call->vm, call->notes, &categories);
    if (error == NULL) {
        VECTOR_SORT(&categories, compare_categories);
    }
    for (size_t index = 0; index < categories.count && error == NULL; index++) {
        const struct tracked_category *category = &categories.items[index];
        const struct value values[] = {
            text_value(category->name),
            count_value(category->reserved_bytes),
            count_value(category->committed_bytes),
            count_value(category->malloc_bytes),
            count_value(category->blocks),
        };
        error = call_emit(call, &category_schema, values);
    }
    VECTOR_FREE(&categories);
    return error;
}

static const struct column site_columns[] = {
    {"category", "as jcmd spells it", NULL, 0},
    {"bytes", "what was allocated here with malloc, and not freed", NULL, COLUMN_SIZE},
    {"blocks", "in how many blocks", NULL, 0},
    {"frames", "the callers, innermost first", NULL, 0},
    {"pcs", "their return addresses", NULL, 0},
};

static void page_site(struct page *page, const struct record *record, void *state) {
    const struct value *frames = record_value(record, "frames");
    (void)state;
    page_style(page, STYLE_HEADING);
    page_size(page, (uint64_t)record_value(record, "bytes")->number);
    page_style(page, STYLE_PLAIN);
    page_print(page, " in ");
    page_value(page, record_value(record, "blocks"));
    page_print(page, " %s, for %s",
               record_value(record, "blocks")->number == 1 ? "block" : "blocks",
               record_text(record, "category"));
    page_end_line(page);
    for (size_t index = 0; index < frames->count; index++) {
        page_pad(page, 4);
        page_value(page, &frames->items[index]);
        page_end_line(page);
    }
}

static const struct text_layout site_layout = {.add = page_site};
static const struct schema site_schema = SCHEMA("nmt_site", site_columns, &site_layout);

static int compare_sites(const void *left_item, const void *right_item) {
    const struct tracked_site *left = left_item;
    const struct tracked_site *right = right_item;
    const int order = compare_unsigned(right->bytes, left->bytes);
    return order != 0 ? order : memcmp(left->frames, right->frames, sizeof(left->frames));
}

static const char *name_caller(struct call *call, uint64_t pc) {
    struct native_location location;
    struct description description = {0};
    if (native_symbol(call->process, pc, &location)) {
        return arena_format(call->arena, "%s+0x%" PRIx64,
                            location.symbol != NULL ? location.symbol : location.module->name,
                            location.offset);
    }
    const char *name =
        target_describe(call->target, pc, false, &description) && description.kind == DESCRIBES_CODE
            ? arena_string(call->arena, text_string(&description.text))
            : arena_format(call->arena, ADDRESS_FORMAT, pc);
    text_free(&description.text);
    return name;
}

static struct error *emit_site(struct call *call, const struct tracked_site *site) {
    struct value frames[TRACKED_SITE_FRAMES];
    struct value pcs[TRACKED_SITE_FRAMES];
    size_t count = 0;
    for (; count < TRACKED_SITE_FRAMES && site->frames[count] != 0; count++) {
        frames[count] = text_value(name_caller(call, site->frames[count]));
        pcs[count] = address_value(site->frames[count]);
    }
    const struct value values[] = {text_value(site->category), count_value(site->bytes),
                                   count_value(site->blocks), list_value(frames, count),
                                   list_value(pcs, count)};
    return call_emit(call, &site_schema, values);
}

static struct error *list_sites(struct call *call) {
    struct tracked_site_list sites = {0};
    struct error *error = vm_native_memory(call->vm)->tracked_sites(call->vm, call->notes, &sites);
    VECTOR_SORT(&sites, compare_sites);
    for (size_t index = 0; index < sites.count && error == NULL; index++) {
        error = emit_site(call, &sites.items[index]);
    }
    VECTOR_FREE(&sites);
    return error;
}

static struct error *run_nmt(struct call *call) {
    const struct native_memory_operations *operations = vm_native_memory(call->vm);
    if (call_has_option(call, "--sites")) {
        return operations->tracked_sites != NULL ? list_sites(call)
                                                 : vm_lacks(call->vm, "call sites of allocations");
    }
    return operations->tracked_categories != NULL ? list_categories(call)
                                                  : vm_lacks(call->vm, "Native Memory Tracking");
}

COMMAND(metaspace, .name = "metaspace", .group = GROUP_MEMORY, .arguments = "",
        .summary = "Show which kinds of class loader fill metaspace",
        .details = "It does not wait for the heap. !loaders has each loader's share, and says why "
                   "it is alive. Classes from a CDS archive take no metaspace.",
        .example = "!metaspace", .needs = NEEDS_VM, .yields = YIELDS(&metaspace_schema),
        .records_shown = 30, .run = run_metaspace);

COMMAND(codecache, .name = "codecache", .group = GROUP_MEMORY, .arguments = "",
        .summary = "Show how full the code cache is", .example = "!codecache", .needs = NEEDS_VM,
        .yields = YIELDS(&code_heap_schema), .run = run_codecache);

COMMAND(
    nmt, .name = "nmt", .group = GROUP_MEMORY, .arguments = "",
    .options = OPTIONS({"--sites", NULL,
                        "list the call sites of malloc, largest first; needs the detail level"}),
    .summary = "Show what Native Memory Tracking had counted, as jcmd VM.native_memory would",
    .details = "The VM has to have run with -XX:NativeMemoryTracking=summary or =detail. NMT "
               "does not see what native libraries allocate: !memory does, and needs no flag.",
    .example = "!nmt", .needs = NEEDS_VM, .yields = YIELDS(&category_schema, &site_schema),
    .records_shown = 40, .run = run_nmt);
