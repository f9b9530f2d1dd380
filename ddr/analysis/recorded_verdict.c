#include "ddr/analysis/recorded_verdict.h"

struct error *recorded_verdict(struct target *target, struct arena *arena, struct notes *notes,
                               struct verdict *verdict) {
    struct vm *vm = NULL;
    TRY(target_vm(target, &vm));
    return vm->operations->recorded_verdict != NULL
               ? vm->operations->recorded_verdict(vm, arena, notes, verdict)
               : vm_lacks(vm, "record of why it was written");
}

const char *recorded_signature(struct arena *arena, const char *kind, const char *place) {
    return place != NULL ? arena_format(arena, "%s in %s", kind, place) : kind;
}
