/* Finds out which allocator the process used, and has it walked. */
#include "core/base/large.h"
#include "core/base/text.h"
#include "core/malloc/allocator.h"
#include "core/native/modules.h"

/* A few hundredths of a second. */
#define QUICK_STEPS (UINT64_C(1) << 21)

static const struct allocator *const allocators[] = {
    &glibc_allocator,
    &(const struct allocator){"jemalloc", {"libjemalloc"}, "mallctl", NULL},
    &(const struct allocator){"tcmalloc", {"libtcmalloc"}, "tc_malloc", NULL},
    &(const struct allocator){"mimalloc", {"libmimalloc"}, "mi_malloc", NULL},
    &(const struct allocator){"musl", {"ld-musl-", "libc.musl-"}, "__dls3", NULL},
};

static bool is_part_of(struct process *process, const struct module *module,
                       const struct allocator *allocator) {
    for (size_t index = 0; index < COUNT_OF(allocator->libraries); index++) {
        const char *prefix = allocator->libraries[index];
        if (prefix != NULL && string_starts_with(module->name, prefix)) {
            return true;
        }
    }
    uint64_t address = 0;
    return allocator->function != NULL &&
           succeeded(module_exported_symbol(process, module, allocator->function, &address));
}

static bool is_loaded(struct process *process, const struct allocator *allocator) {
    for (size_t index = 0; index < module_count(process); index++) {
        if (is_part_of(process, module_numbered(process, index), allocator)) {
            return true;
        }
    }
    return false;
}

/* A chunk that is being split has no header yet for its rest, so the walk skips that. */
static void note_unread(const struct native_heap *heap, bool interrupted, struct notes *notes) {
    uint64_t unread = 0;
    for (size_t index = 0; index < heap->arenas.count; index++) {
        const struct malloc_arena *arena = &heap->arenas.items[index];
        unread += arena->was_interrupted == interrupted ? arena->unread_bytes : 0;
    }
    struct text size = {0};
    text_append_size(&size, unread);
    if (unread > 0) {
        notes_gap(notes,
                  "%s of malloc's heap could not be read%s, and count as neither used nor free",
                  text_string(&size), interrupted ? " while a thread was changing it" : "");
    }
    text_free(&size);
}

static void note_damage(const struct native_heap *heap, struct notes *notes) {
    const struct malloc_damage *lasting = NULL;
    for (size_t index = heap->damage.count; index > 0; index--) {
        if (!heap->damage.items[index - 1].may_be_transient) {
            lasting = &heap->damage.items[index - 1];
        }
    }
    if (lasting != NULL) {
        notes_gap(notes, "malloc's heap is damaged at " ADDRESS_FORMAT " (see !verify)",
                  lasting->address);
    }
    note_unread(heap, false, notes);
    note_unread(heap, true, notes);
}

static struct error *build(struct heap_builder *builder) {
    struct native_heap *heap = builder->heap;
    const char *other = NULL;
    for (size_t index = 0; index < COUNT_OF(allocators); index++) {
        const struct allocator *allocator = allocators[index];
        if (allocator->walk != NULL && !heap->is_walked) {
            TRY(allocator->walk(builder));
            heap->allocator = allocator->name;
        } else if (other == NULL && is_loaded(builder->process, allocator)) {
            other = allocator->name;
        }
    }
    if (!heap->is_walked) {
        heap->allocator = other != NULL ? other : "unknown";
        return NULL;
    }
    heap->also_loaded = other;
    if (other != NULL) {
        notes_warn(builder->notes, "%s is loaded too: only %s's blocks are read", other,
                   heap->allocator);
    }
    note_damage(heap, builder->notes);
    return NULL;
}

static struct error *build_whole(void *owner, void *product, struct notes *notes) {
    return build(&(struct heap_builder){
        .process = owner, .heap = product, .notes = notes, .steps_left = UINT64_MAX});
}

static struct error *build_quickly(void *owner, void *product, struct notes *notes) {
    return build(&(struct heap_builder){
        .process = owner, .heap = product, .notes = notes, .steps_left = QUICK_STEPS});
}

static void release_heap(void *product) {
    struct native_heap *heap = product;
    VECTOR_FREE(&heap->arenas);
    VECTOR_FREE(&heap->regions);
    VECTOR_FREE(&heap->damage);
    VECTOR_FREE(&heap->runs);
    large_free(heap->entries);
    large_free(heap->cells);
    arena_free(&heap->texts);
}

static const struct lazy_recipe whole = {sizeof(struct native_heap), build_whole, release_heap};
static const struct lazy_recipe quick = {sizeof(struct native_heap), build_quickly, release_heap};

struct error *process_native_heap(struct process *process, struct notes *notes,
                                  const struct native_heap **heap) {
    const bool is_done = lazy_peek(&process->lazies, &quick) != NULL;
    return lazy_get(&process->lazies, is_done ? &quick : &whole, process, notes, heap);
}

const struct native_heap *process_native_heap_if_quick(struct process *process) {
    const struct native_heap *heap = lazy_peek(&process->lazies, &whole);
    return heap != NULL || succeeded(lazy_get(&process->lazies, &quick, process, NULL, &heap))
               ? heap
               : NULL;
}

struct error *native_heap_require_blocks(const struct native_heap *heap) {
    if (heap->is_walked) {
        return NULL;
    }
    if (strcmp(heap->allocator, "unknown") == 0) {
        return error_create(ERROR_UNSUPPORTED,
                            "no arena of glibc's malloc was found: the process used an unknown "
                            "allocator, or the core lacks the C library's data");
    }
    return error_create(ERROR_UNSUPPORTED,
                        "the process allocated with %s, whose blocks cannot be read: only "
                        "glibc's can",
                        heap->allocator);
}

struct malloc_arena native_heap_totals(const struct native_heap *heap) {
    struct malloc_arena sum = {.bytes = heap->mapped_bytes, .used_bytes = heap->mapped_bytes};
    for (size_t index = 0; index < heap->arenas.count; index++) {
        const struct malloc_arena *arena = &heap->arenas.items[index];
        sum.bytes += arena->bytes;
        sum.used_bytes += arena->used_bytes;
        sum.free_bytes += arena->free_bytes;
        sum.cached_bytes += arena->cached_bytes;
        sum.unread_bytes += arena->unread_bytes;
        sum.top_bytes += arena->top_bytes;
        sum.free_blocks += arena->free_blocks;
    }
    return sum;
}

static int compare_with_region(const void *key, const void *item) {
    const uint64_t address = *(const uint64_t *)key;
    const struct malloc_region *region = item;
    return address < region->start ? -1 : address >= region->reserved_end;
}

const struct malloc_region *native_heap_region(const struct native_heap *heap, uint64_t address) {
    return heap->regions.count == 0 ? NULL
                                    : bsearch(&address, heap->regions.items, heap->regions.count,
                                              sizeof(*heap->regions.items), compare_with_region);
}
