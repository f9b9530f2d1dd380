/* Reading the VM's structures by name, and its containers: OMR's util/pool/pool.c and
 * util/hashtable/hashtable.c define those. */
#include "ddr/j9core/j9.h"
#include "ddr/model/java_text.h"

static uint64_t lacks(struct reader *reader, const char *name) {
    if (reader->error == NULL) {
        reader->error =
            error_create(ERROR_UNSUPPORTED, "this OpenJ9's DDR blob does not describe %s", name);
    }
    return 0;
}

uint64_t j9_read_stored(struct reader *reader, uint64_t address, struct storage storage) {
    if (storage.width == 0) {
        return reader->error == NULL ? address : 0;
    }
    const uint64_t bits = reader_unsigned(reader, address, storage.width);
    if (storage.form == STORED_RELATIVE) {
        return bits != 0 ? address + (uint64_t)sign_extend(bits, storage.width) : 0;
    }
    return storage.form == STORED_SIGNED ? (uint64_t)sign_extend(bits, storage.width) : bits;
}

uint64_t j9_read(const struct j9 *j9, struct reader *reader, uint64_t base, const char *field) {
    const struct blob_field *found = blob_field(&j9->blob, field);
    if (found == NULL) {
        return lacks(reader, field);
    }
    const struct storage storage = blob_storage(&j9->blob, found->type, j9->format.reference_bytes);
    return storage.form != STORED_UNKNOWN ? j9_read_stored(reader, base + found->offset, storage)
                                          : lacks(reader, found->type);
}

uint64_t j9_read_optional(const struct j9 *j9, struct reader *reader, uint64_t base,
                          const char *field) {
    return blob_field(&j9->blob, field) != NULL ? j9_read(j9, reader, base, field) : 0;
}

uint64_t j9_offset(const struct j9 *j9, struct reader *reader, const char *field) {
    const struct blob_field *found = blob_field(&j9->blob, field);
    return found != NULL ? found->offset : lacks(reader, field);
}

uint64_t j9_size(const struct j9 *j9, struct reader *reader, const char *structure) {
    const struct blob_structure *found = blob_structure(&j9->blob, structure);
    return found != NULL && found->bytes != 0 ? found->bytes : lacks(reader, structure);
}

uint64_t j9_constant(const struct j9 *j9, struct reader *reader, const char *name) {
    const struct blob_constant *found = blob_constant(&j9->blob, name);
    return found != NULL ? found->value : lacks(reader, name);
}

const char *j9_read_utf8(struct reader *reader, uint64_t address, struct arena *arena) {
    const size_t length = reader_unsigned(reader, address, sizeof(uint16_t));
    const uint8_t *bytes =
        length != 0 ? reader_view(reader, address + sizeof(uint16_t), length) : NULL;
    return bytes != NULL ? java_decode_name(arena, bytes, length) : "";
}

void j9_list_vm_threads(const struct j9 *j9, struct reader *reader, struct address_list *threads) {
    const uint64_t first = j9_read(j9, reader, j9->java_vm, "J9JavaVM.mainThread");
    struct list_guard guard = {0};
    uint64_t thread = first;
    while (list_continues(&guard, reader, thread)) {
        if (j9_read(j9, reader, thread, "J9VMThread.javaVM") != j9->java_vm) {
            reader_fail(reader, error_at(ERROR_DAMAGED, thread,
                                         "the list of threads leads to " ADDRESS_FORMAT
                                         ", which is no J9VMThread",
                                         thread));
            return;
        }
        VECTOR_PUSH(threads, thread);
        thread = j9_read(j9, reader, thread, "J9VMThread.linkNext");
        thread = thread != first ? thread : 0;
    }
}

void j9_list_segments(const struct j9 *j9, struct reader *reader, uint64_t list,
                      struct address_list *segments) {
    struct list_guard guard = {0};
    for (uint64_t segment = j9_read(j9, reader, list, "J9MemorySegmentList.nextSegment");
         list_continues(&guard, reader, segment);
         segment = j9_read(j9, reader, segment, "J9MemorySegment.nextSegment")) {
        VECTOR_PUSH(segments, segment);
    }
}

void j9_list_pool(const struct j9 *j9, struct reader *reader, uint64_t pool,
                  struct address_list *elements) {
    if (pool == 0) {
        return;
    }
    const uint64_t element_bytes = j9_read(j9, reader, pool, "J9Pool.elementSize");
    const uint64_t capacity = j9_read(j9, reader, pool, "J9Pool.elementsPerPuddle");
    const uint64_t list = j9_read(j9, reader, pool, "J9Pool.puddleList");
    const uint64_t header_bytes = j9_size(j9, reader, "J9PoolPuddle");
    struct list_guard guard = {0};
    for (uint64_t puddle = j9_read(j9, reader, list, "J9PoolPuddleList.nextPuddle");
         list_continues(&guard, reader, puddle);
         puddle = j9_read(j9, reader, puddle, "J9PoolPuddle.nextPuddle")) {
        if (capacity + elements->count > LIMIT_LIST_LINKS || capacity > LIMIT_LIST_LINKS) {
            reader_fail(reader, error_at(ERROR_DAMAGED, pool,
                                         "the J9Pool at " ADDRESS_FORMAT " has no end", pool));
            return;
        }
        const uint64_t first = j9_read(j9, reader, puddle, "J9PoolPuddle.firstElementAddress");
        const uint8_t *free_bits =
            reader_view(reader, puddle + header_bytes, align_up(capacity + 1, 32) / 8);
        for (uint64_t slot = 0; free_bits != NULL && slot < capacity; slot++) {
            if ((load_u32(free_bits + slot / 32 * 4) >> (31 - slot % 32) & 1) == 0) {
                VECTOR_PUSH(elements, first + slot * element_bytes);
            }
        }
    }
}

/* A small table of pointers keeps them in its array of buckets, and has no pool of nodes. */
static void list_buckets(const struct j9 *j9, struct reader *reader, uint64_t table,
                         struct address_list *entries) {
    const uint64_t buckets = j9_read(j9, reader, table, "J9HashTable.nodes");
    const uint64_t count =
        smaller(j9_read(j9, reader, table, "J9HashTable.tableSize"), LIMIT_LIST_LINKS);
    for (uint64_t index = 0; index < count && reader->error == NULL; index++) {
        if (reader_word(reader, buckets + index * sizeof(uint64_t)) != 0) {
            VECTOR_PUSH(entries, buckets + index * sizeof(uint64_t));
        }
    }
}

void j9_list_hash_table(const struct j9 *j9, struct reader *reader, uint64_t table,
                        struct address_list *entries) {
    if (table == 0) {
        return;
    }
    const uint64_t list_nodes = j9_read(j9, reader, table, "J9HashTable.listNodePool");
    if (list_nodes == 0) {
        list_buckets(j9, reader, table, entries);
        return;
    }
    j9_list_pool(j9, reader, list_nodes, entries);
    const size_t first_in_tree = entries->count;
    j9_list_pool(j9, reader, j9_read(j9, reader, table, "J9HashTable.treeNodePool"), entries);
    for (size_t index = first_in_tree; index < entries->count; index++) {
        entries->items[index] += j9_size(j9, reader, "J9AVLTreeNode");
    }
}
