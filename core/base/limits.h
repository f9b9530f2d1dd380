/* Every bound on what a dump or a user can make us do. Each lies well above real use, and is
 * there so that damaged input ends in an error instead of a hang or a huge allocation. */
#ifndef CORE_BASE_LIMITS_H
#define CORE_BASE_LIMITS_H

#include <stdint.h>

/* The dead process. */
#define LIMIT_UNPACKED_BYTES (UINT64_C(1) << 44)
#define LIMIT_SEGMENTS (UINT32_C(1) << 24)
#define LIMIT_THREADS (UINT32_C(1) << 20)
#define LIMIT_MODULES (UINT32_C(1) << 16)
#define LIMIT_MODULE_SEGMENTS 256
#define LIMIT_SYSROOT_FILES 500000 /* looked at in a search by build id */
#define LIMIT_DYNAMIC_ENTRIES 4096
#define LIMIT_BUILD_ID_BYTES 64
#define LIMIT_CALL_FRAME_BYTES (UINT32_C(1) << 30) /* the .eh_frame of one module */
#define LIMIT_GUESSED_FRAME_BYTES (UINT32_C(1) << 20)
#define LIMIT_TRAP_SEARCH_BYTES (UINT32_C(1) << 18)    /* of a stack that cannot be unwound */
#define LIMIT_REPORTER_STACK_BYTES (UINT32_C(1) << 14) /* searched for its message */
#define LIMIT_REASON_BYTES 400                         /* of a dying message that are shown */
#define LIMIT_FUNCTION_BYTES (UINT32_C(1) << 20)       /* decoded to find an instruction's start */
#define LIMIT_TRAP_FRAMES 256                          /* nested in one thread */
#define LIMIT_SYMBOLS (UINT32_C(1) << 24)              /* in one module */
#define LIMIT_C_STRING_BYTES (UINT32_C(1) << 16)

/* The VM. */
#define LIMIT_LAYOUT_ENTRIES (UINT32_C(1) << 16)
#define LIMIT_LAYOUT_FILE_BYTES (UINT32_C(1) << 24)
#define LIMIT_CLASSES (UINT32_C(1) << 24)
#define LIMIT_CLASS_DEPTH 1024
#define LIMIT_CODE_HEAPS 8
#define LIMIT_CODE_STUBS (UINT32_C(1) << 16)
#define LIMIT_INLINING_DEPTH 1024
#define LIMIT_NESTED_SIGNALS 4096
#define LIMIT_FRAME_BYTES (UINT32_C(1) << 24) /* of one frame, whose words are looked at */
#define LIMIT_FIELD_BYTES (UINT32_C(1) << 21) /* of the list of one class's fields */
#define LIMIT_THREAD_NAME_UNITS 4096
#define LIMIT_DATAFLOW_WORK (UINT32_C(1) << 28) /* slots compared in analysing one method */
#define LIMIT_MONITOR_BLOCK 4096                /* monitors that are allocated together */
#define LIMIT_FRAMES (UINT32_C(1) << 22)        /* in one stack */
#define LIMIT_LIST_LINKS (UINT32_C(1) << 26)    /* steps along one of the VM's own linked lists */
#define LIMIT_OBJECTS (UINT64_C(0xfffffff0))    /* node ids are 32 bits wide */
#define LIMIT_STRING_UNITS (UINT32_C(1) << 24)  /* characters of one Java string that are shown */
#define LIMIT_HEAP_REGIONS (UINT32_C(1) << 24)
#define LIMIT_COLLECTION_LINKS (UINT32_C(1) << 28) /* followed in one Java collection */
#define LIMIT_COLLECTION_WRAPPERS 1024
#define LIMIT_LOG_EVENTS (UINT32_C(1) << 20) /* in one event log: the VM's own bound */
#define LIMIT_UPTIME_SECONDS 4e9
#define LIMIT_VARIABLES (UINT32_C(1) << 20)  /* in the environment */
#define LIMIT_THROWABLES (UINT32_C(1) << 12) /* causes and suppressed ones printed with one */

/* Arm trace snapshots. */
#define LIMIT_INI_BYTES (UINT32_C(1) << 18)
#define LIMIT_SNAPSHOT_DEVICES 1024
#define LIMIT_TRACE_BYTES (UINT32_C(1) << 31)
#define LIMIT_STRAIGHT_CODE_BYTES (UINT32_C(1) << 16) /* between two branches */
#define LIMIT_TRACED_CALLS (UINT32_C(1) << 26)

/* Ourselves. */
#define LIMIT_CACHE_BYTES (UINT64_C(16) << 30) /* of all saved indexes together */
#define LIMIT_TREE_ROWS (UINT32_C(1) << 20)    /* of a tree that is merged by class */
#define LIMIT_TREE_DEPTH 256
#define LIMIT_WORKERS 1024
#define LIMIT_LINE_BYTES (UINT32_C(1) << 24) /* of one command, or one line of saved results */
#define LIMIT_PAIRED_DUMPS 64 /* each is compared with every other; more are each taken alone */
#define LIMIT_STAGES 256      /* in one pipe */
#define LIMIT_NOTES 40        /* warnings on one answer */
#define LIMIT_REDUCED_EDGES UINT64_C(0xfffffff0) /* once trees and chains are folded */

#endif
