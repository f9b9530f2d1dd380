#include "ddr/hotspot/threads/monitors.h"

#include "core/dump/list_guard.h"

struct monitor_layout {
    struct vm_field object;
    struct vm_field owner;
    struct vm_field waiters;
    struct vm_field next;
    struct vm_field in_use; /* either one list of those in use, */
    struct vm_field head;
    struct vm_field blocks; /* or a list of arrays of all there are */
    int64_t block_length;
    int64_t stride;
};

static const struct layout_row rows[] = {
    REQUIRED_FIELD(struct monitor_layout, object, "ObjectMonitor::_object"),
    REQUIRED_FIELD(struct monitor_layout, owner, "ObjectMonitor::_owner"),
    REQUIRED_FIELD(struct monitor_layout, waiters, "ObjectMonitor::_waiters"),
    REQUIRED_FIELD(struct monitor_layout, next, "ObjectMonitor::_next_om|ObjectMonitor::FreeNext"),
    OPTIONAL_FIELD(struct monitor_layout, in_use, "ObjectSynchronizer::_in_use_list"),
    OPTIONAL_FIELD(struct monitor_layout, head, "MonitorList::_head"),
    OPTIONAL_FIELD(struct monitor_layout, blocks,
                   "ObjectSynchronizer::gBlockList|ObjectSynchronizer::g_block_list"),
    OPTIONAL_CONSTANT(struct monitor_layout, block_length, "ObjectSynchronizer::_BLOCKSIZE"),
    REQUIRED_SIZE(struct monitor_layout, stride, "PaddedObjectMonitor|ObjectMonitor"),
};

static void read_monitor(const struct hotspot *hotspot, const struct monitor_layout *layout,
                         struct reader *reader, uint64_t address, struct monitors *monitors) {
    const uint64_t slot = address + layout->object.offset;
    struct monitor monitor = {.address = address};
    monitor.object = monitors->hold_objects ? hotspot_resolve(hotspot, reader_word(reader, slot))
                                            : hotspot_read_handle(hotspot, reader, slot);
    monitor.owner = reader_word(reader, address + layout->owner.offset);
    monitor.has_waiters = reader_field(reader, address, layout->waiters) != 0;
    if (reader->error == NULL && monitor.object != 0) {
        VECTOR_PUSH(&monitors->list, monitor);
    }
}

static void read_blocks(const struct hotspot *hotspot, const struct monitor_layout *layout,
                        struct reader *reader, struct monitors *monitors) {
    struct list_guard guard = {0};
    for (uint64_t block = reader_field(reader, 0, layout->blocks);
         list_continues(&guard, reader, block); block = reader_field(reader, block, layout->next)) {
        /* The first of a block only links it to the next. */
        for (int64_t index = 1; index < layout->block_length && reader->error == NULL; index++) {
            read_monitor(hotspot, layout, reader,
                         block + (uint64_t)index * (uint64_t)layout->stride, monitors);
        }
    }
}

static struct error *read_monitors(void *owner, void *product, struct notes *notes) {
    const struct hotspot *hotspot = owner;
    struct monitors *monitors = product;
    struct monitor_layout layout;
    TRY(LAYOUT_BIND(&hotspot->layout, rows, &layout));
    struct reader reader = hotspot_reader(hotspot);
    monitors->hold_objects = vm_field_exists(layout.blocks);
    if (monitors->hold_objects) {
        if (layout.stride <= 0 || layout.block_length > LIMIT_MONITOR_BLOCK) {
            return error_create(ERROR_DAMAGED, "the VM's description of monitors makes no sense");
        }
        read_blocks(hotspot, &layout, &reader, monitors);
    } else {
        struct list_guard guard = {0};
        for (uint64_t address = reader_field(&reader, layout.in_use.offset, layout.head);
             list_continues(&guard, &reader, address);
             address = reader_field(&reader, address, layout.next)) {
            read_monitor(hotspot, &layout, &reader, address, monitors);
        }
    }
    for (size_t index = 0; index < monitors->list.count; index++) {
        const struct monitor *monitor = &monitors->list.items[index];
        address_map_put(&monitors->by_address, monitor->address, monitor);
        /* One that was deflated stays in the list for a while, behind its successor. */
        if (address_map_get(&monitors->by_object, monitor->object) == NULL) {
            address_map_put(&monitors->by_object, monitor->object, monitor);
        }
    }
    return notes_absorb(notes, reader.error, "some monitors are missing");
}

static void release_monitors(void *product) {
    struct monitors *monitors = product;
    VECTOR_FREE(&monitors->list);
    address_map_free(&monitors->by_address);
    address_map_free(&monitors->by_object);
}

struct error *hotspot_monitors(struct hotspot *hotspot, struct notes *notes,
                               const struct monitors **monitors) {
    static const struct lazy_recipe recipe = {sizeof(struct monitors), read_monitors,
                                              release_monitors};
    return lazy_get(&hotspot->vm.lazies, &recipe, hotspot, notes, monitors);
}
