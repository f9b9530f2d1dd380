#include "ddr/analysis/crash/recorded_verdict.h"

#include "core/coresight/snapshot.h"

static void describe_snapshot(const struct snapshot *snapshot, struct arena *arena,
                              struct verdict *verdict) {
    verdict->kind = verdict->signature = "none";
    verdict->message = arena_format(arena,
                                    "A snapshot of a stopped Arm board, with %zu core(s) and %zu "
                                    "trace(s): !etm --last 20 shows what led to the stop.",
                                    snapshot->cores.count, snapshot->sources.count);
    if (snapshot->cores.count > 0) {
        const struct snapshot_core *core = &snapshot->cores.items[0];
        verdict->has_pc = registers_know(&core->registers, core->processor->pc);
        verdict->pc = core->registers.values[core->processor->pc];
    }
}

struct error *recorded_verdict(struct target *target, struct arena *arena, struct notes *notes,
                               struct verdict *verdict) {
    if (target->snapshot != NULL) {
        describe_snapshot(target->snapshot, arena, verdict);
        return NULL;
    }
    struct vm *vm = NULL;
    TRY(target_vm(target, &vm));
    const struct crash_operations *crash = target_crash_operations(target);
    return crash->recorded_verdict != NULL ? crash->recorded_verdict(vm, arena, notes, verdict)
                                           : vm_lacks(vm, "record of why it was written");
}
