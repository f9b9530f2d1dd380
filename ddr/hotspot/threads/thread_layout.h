/* The members of a JavaThread, for the files that read threads, their roots and their locks. */
#ifndef DDR_HOTSPOT_THREADS_THREAD_LAYOUT_H
#define DDR_HOTSPOT_THREADS_THREAD_LAYOUT_H

#include "ddr/hotspot/threads/threads.h"

struct thread_layout {
    struct vm_field first; /* either a linked list, */
    struct vm_field next;
    struct vm_field list; /* or an array */
    struct vm_field list_length;
    struct vm_field list_threads;

    const struct layout_field *object;
    struct vm_field virtual_thread;
    struct vm_field state;
    int64_t in_java;
    int64_t in_native;
    int64_t in_vm;
    int64_t blocked;
    struct vm_field anchor;
    struct vm_field anchor_sp;
    struct vm_field anchor_pc;
    struct vm_field anchor_fp;
    struct vm_field os_thread;
    struct vm_field os_id;
    struct vm_field stack_base;
    struct vm_field stack_size;
    struct vm_field name; /* of a NamedThread */
    int64_t size;

    struct vm_field buffer;
    struct vm_field buffer_start;
    struct vm_field buffer_top;
    struct vm_field buffer_end;
    struct vm_field buffer_wanted;

    struct vm_field pending_monitor;
    struct vm_field waiting_monitor;
    struct vm_field monitor_owner_id;
    struct vm_field lock_stack;
    struct vm_field lock_stack_top;
    struct vm_field lock_stack_base;
};

/* It belongs to the vm. */
MUST_USE struct error *hotspot_thread_layout(struct hotspot *hotspot,
                                             const struct thread_layout **layout);

/* Appends the objects on a JavaThread's lock stack, where the VM has such stacks. */
void hotspot_read_lock_stack(const struct hotspot *hotspot, const struct thread_layout *layout,
                             struct reader *reader, uint64_t thread, struct address_list *objects);

#endif
