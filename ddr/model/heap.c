#include "ddr/model/heap.h"

struct error *heap_spans(struct vm *vm, struct notes *notes, const struct span_list **spans) {
    const struct heap_operations *heap = vm->operations->heap;
    return heap != NULL ? heap->spans(vm, notes, spans) : vm_lacks(vm, "heap");
}

void heap_warn_of_unseen_garbage(const struct vm *vm, struct notes *notes) {
    if (vm->unseen_garbage != NULL) {
        notes_warn(notes, "%s", vm->unseen_garbage);
    }
}
