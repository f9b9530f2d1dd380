#include "ddr/hotspot/metadata/klass_search.h"

#include "core/dump/list_guard.h"

struct search_layout {
    struct vm_field first_loader, next_loader, loader_klasses, next_klass;
    struct vm_field object_klass, subclass, sibling, layout_helper, array_klass, higher_dimension;
};

static const struct layout_row rows[] = {
    REQUIRED_FIELD(struct search_layout, first_loader, "ClassLoaderDataGraph::_head"),
    REQUIRED_FIELD(struct search_layout, next_loader, "ClassLoaderData::_next"),
    OPTIONAL_FIELD(struct search_layout, loader_klasses, "ClassLoaderData::_klasses"),
    OPTIONAL_FIELD(struct search_layout, next_klass, "Klass::_next_link"),
    OPTIONAL_FIELD(struct search_layout, object_klass,
                   "vmClasses::_klasses[static_cast<int>(vmClassID::Object_klass_knum)]|"
                   "SystemDictionary::_well_known_klasses[SystemDictionary::Object_klass_knum]"),
    OPTIONAL_FIELD(struct search_layout, subclass, "Klass::_subklass"),
    OPTIONAL_FIELD(struct search_layout, sibling, "Klass::_next_sibling"),
    REQUIRED_FIELD(struct search_layout, layout_helper, "Klass::_layout_helper"),
    OPTIONAL_FIELD(struct search_layout, array_klass, "InstanceKlass::_array_klasses"),
    OPTIONAL_FIELD(struct search_layout, higher_dimension, "ArrayKlass::_higher_dimension"),
};

static void append_chain(struct reader *reader, uint64_t first, struct vm_field next,
                         struct address_list *list) {
    struct list_guard guard = {0};
    for (uint64_t member = first; list_continues(&guard, reader, member);
         member = reader_field(reader, member, next)) {
        if (list->count >= LIMIT_CLASSES) {
            reader_fail(reader, error_at(ERROR_DAMAGED, member, "the lists have no end"));
        }
        VECTOR_PUSH(list, member);
    }
}

static struct error *list_by_loader(const struct hotspot *hotspot,
                                    const struct search_layout *layout, struct notes *notes,
                                    struct klass_search *search) {
    for (size_t index = 0; index < search->loaders.count; index++) {
        struct reader reader = hotspot_reader(hotspot);
        const uint64_t loader = search->loaders.items[index];
        append_chain(&reader, reader_field(&reader, loader, layout->loader_klasses),
                     layout->next_klass, &search->listed);
        TRY(notes_absorb(notes, reader.error, "some classes of a loader are missing"));
    }
    return NULL;
}

static bool is_array(struct reader *reader, const struct search_layout *layout, uint64_t klass) {
    return (int32_t)reader_field(reader, klass, layout->layout_helper) < 0;
}

/* For when the loaders' lists are not exported, or are damaged: the tree below java.lang.Object
 * holds every instance class and the primitive arrays, and the other arrays hang from those. */
static struct error *list_by_hierarchy(const struct hotspot *hotspot,
                                       const struct search_layout *layout, struct notes *notes,
                                       struct address_list *list) {
    struct reader reader = hotspot_reader(hotspot);
    const size_t root = list->count;
    VECTOR_PUSH(list, reader_field(&reader, 0, layout->object_klass));
    TRY(reader.error);
    for (size_t index = root; index < list->count && reader.error == NULL; index++) {
        append_chain(&reader, reader_field(&reader, list->items[index], layout->subclass),
                     layout->sibling, list);
    }
    for (size_t index = root, count = list->count; index < count && reader.error == NULL; index++) {
        const uint64_t klass = list->items[index];
        const struct vm_field first =
            is_array(&reader, layout, klass) ? layout->higher_dimension : layout->array_klass;
        append_chain(&reader, reader_field(&reader, klass, first), layout->higher_dimension, list);
    }
    return notes_absorb(notes, reader.error, "some classes are missing");
}

/* A Klass begins with its C++ vtable pointer. An archive has its own copies of those vtables, in
 * the mapping that holds its classes, which tells archived classes from all others. */
static const struct segment *find_archive(const struct memory *memory,
                                          const struct address_list *listed,
                                          struct address_list *vtables) {
    const struct segment *archive = NULL;
    for (size_t index = 0; index < listed->count; index++) {
        const struct segment *segment = memory_segment(memory, listed->items[index]);
        uint64_t vtable = 0;
        if (memory_peek(memory, listed->items[index], sizeof(vtable), &vtable) &&
            vtable >= segment->start && vtable < segment->end &&
            (archive == NULL || archive == segment)) {
            archive = segment;
            VECTOR_PUSH(vtables, vtable);
        }
    }
    address_list_sort_distinct(vtables);
    return archive;
}

static void list_archived(const struct memory *memory, struct klass_search *search) {
    struct address_list vtables = {0};
    const struct segment *archive = find_archive(memory, &search->listed, &vtables);
    const uint64_t size = archive != NULL ? archive->end - archive->start : 0;
    for (uint64_t offset = 0; offset + sizeof(uint64_t) <= size; offset += sizeof(uint64_t)) {
        const uint64_t word = load_u64(archive->bytes + offset);
        if (word - vtables.items[0] <= vtables.items[vtables.count - 1] - vtables.items[0] &&
            address_list_contains(&vtables, word) &&
            !address_list_contains(&search->listed, archive->start + offset) &&
            search->archived.count < LIMIT_CLASSES) {
            VECTOR_PUSH(&search->archived, archive->start + offset);
        }
    }
    VECTOR_FREE(&vtables);
}

struct error *search_klasses(struct hotspot *hotspot, struct notes *notes,
                             struct klass_search *search) {
    struct search_layout layout;
    TRY(LAYOUT_BIND(&hotspot->layout, rows, &layout));
    struct reader reader = hotspot_reader(hotspot);
    const uint64_t first_loader = reader_field(&reader, 0, layout.first_loader);
    TRY(reader.error);
    append_chain(&reader, first_loader, layout.next_loader, &search->loaders);
    TRY(notes_absorb(notes, reader.error, "some class loaders are missing"));
    address_list_sort_distinct(&search->loaders);
    if (vm_field_exists(layout.loader_klasses)) {
        TRY(list_by_loader(hotspot, &layout, notes, search));
    }
    if (search->listed.count == 0 || notes->partial) {
        TRY(list_by_hierarchy(hotspot, &layout, notes, &search->listed));
    }
    address_list_sort_distinct(&search->listed);
    list_archived(hotspot->memory, search);
    return NULL;
}

void klass_search_free(struct klass_search *search) {
    VECTOR_FREE(&search->loaders);
    VECTOR_FREE(&search->listed);
    VECTOR_FREE(&search->archived);
}
