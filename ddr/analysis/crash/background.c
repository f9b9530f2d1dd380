#include "ddr/analysis/crash/background.h"

#include "ddr/analysis/history/heap_trend.h"
#include "ddr/model/history.h"

void mention_heap_trend(struct vm *vm, const char *reason, struct arena *arena,
                        struct verdict *verdict, struct text *message) {
    static const char *const clauses[] = {
        [TREND_UNKNOWN] = "",
        [TREND_CREPT] = "; the heap crept up",
        [TREND_SPIKED] = "; the heap spiked",
        [TREND_REQUEST] = "; demand spiked with one large allocation",
    };
    struct heap_trend trend;
    if (vm == NULL || (!string_starts_with(reason, "Java heap space") &&
                       !string_starts_with(reason, "GC overhead limit"))) {
        return;
    }
    struct error *error = vm_heap_trend(vm, arena, NULL, &trend);
    if (error != NULL) {
        trend = (struct heap_trend){
            TREND_UNKNOWN,
            arena_format(arena, "How the heap filled is unknown: %s.", error->message)};
        error_free(error);
    }
    text_append(message, clauses[trend.kind]);
    verdict->advice = arena_format(
        arena, "%s %s", trend.summary,
        trend.kind == TREND_REQUEST
            ? "!locals shows what was asked for, and !leaks what else is in the heap."
            : "The last allocation is seldom the culprit: !leaks shows what fills the heap, and "
              "!events gc the collections.");
}

void mention_compilation(struct vm *vm, struct arena *arena, struct verdict *verdict,
                         struct text *message, struct text *signature) {
    struct compilation compilation;
    /* A signal from outside reaches any thread. */
    if (vm == NULL || strcmp(verdict->kind, "signal") == 0 || vm_history(vm)->compiling == NULL ||
        !vm_history(vm)->compiling(vm, verdict->thread, arena, &compilation)) {
        return;
    }
    text_format(message, ", while %s compiled %s", compilation.compiler, compilation.method);
    text_format(signature, " compiling %s", compilation.method);
    verdict->advice = arena_format(
        arena,
        "To keep the compiler away from this method, run with '%s'. A compiler also fails on a "
        "heap that something else has damaged: !verify checks.",
        compilation.exclusion);
}
