#include "ddr/model/roots.h"

const char *root_kind_name(enum root_kind kind) {
    static const char *const names[] = {
        [ROOT_FRAME] = "frame",         [ROOT_THREAD] = "thread",
        [ROOT_JNI_LOCAL] = "jni_local", [ROOT_JNI_GLOBAL] = "jni_global",
        [ROOT_MONITOR] = "monitor",     [ROOT_CLASS] = "class",
        [ROOT_LOADER] = "loader",       [ROOT_VM] = "vm",
        [ROOT_CODE] = "code",           [ROOT_INFERRED] = "inferred",
        [ROOT_UNKNOWN] = "unknown",     [ROOT_FINALIZER] = "finalizer",
    };
    return names[kind];
}
