/* The numbers of the HPROF format, which the reader and the writer share. All is big-endian.
 *
 * A file is a header (a name with a NUL, the width of an id, a time) and then records: a tag, a
 * time, a length and a body. The bodies of heap records are runs of items, each with a tag and no
 * length, so one damaged item hides the rest of its record. */
#ifndef DDR_HPROF_FORMAT_H
#define DDR_HPROF_FORMAT_H

#include "core/dump/dump_file.h"

#define HPROF_NAME "JAVA PROFILE 1.0."

enum {
    HPROF_HEADER_BYTES = 31,
    HPROF_RECORD_HEADER_BYTES = 9,
};

enum record_tag {
    RECORD_STRING = 0x01,
    RECORD_LOAD_CLASS = 0x02,
    RECORD_FRAME = 0x04,
    RECORD_TRACE = 0x05,
    RECORD_HEAP = 0x0c,
    RECORD_LAST_PLAIN = 0x0e, /* every tag up to this one is defined */
    RECORD_HEAP_SEGMENT = 0x1c,
    RECORD_HEAP_END = 0x2c,
};

enum item_tag {
    ITEM_ROOT_JNI_GLOBAL = 0x01,   /* object, handle */
    ITEM_ROOT_JNI_LOCAL = 0x02,    /* object, thread serial, frame */
    ITEM_ROOT_FRAME = 0x03,        /* object, thread serial, frame */
    ITEM_ROOT_NATIVE_STACK = 0x04, /* object, thread serial */
    ITEM_ROOT_CLASS = 0x05,        /* object */
    ITEM_ROOT_THREAD_BLOCK = 0x06, /* object, thread serial */
    ITEM_ROOT_MONITOR = 0x07,      /* object */
    ITEM_ROOT_THREAD = 0x08,       /* object, thread serial, trace serial */
    ITEM_CLASS = 0x20,
    ITEM_INSTANCE = 0x21,        /* object, trace serial, class, byte count, values */
    ITEM_OBJECT_ARRAY = 0x22,    /* object, trace serial, length, class, elements */
    ITEM_PRIMITIVE_ARRAY = 0x23, /* object, trace serial, length, type, elements */
    ITEM_ROOT_UNKNOWN = 0xff,    /* object */
    /* Only in Android's version, 1.0.3. hprof-conv drops them, or makes unknown roots of them. */
    ITEM_ROOT_INTERNED = 0x89,          /* object */
    ITEM_ROOT_FINALIZING = 0x8a,        /* object */
    ITEM_ROOT_DEBUGGER = 0x8b,          /* object */
    ITEM_ROOT_REFERENCE_CLEANUP = 0x8c, /* object */
    ITEM_ROOT_VM_INTERNAL = 0x8d,       /* object */
    ITEM_ROOT_JNI_MONITOR = 0x8e,       /* object, thread serial, frame */
    ITEM_UNREACHABLE = 0x90,            /* object, which is no root */
    ITEM_HEAP_NAME = 0xfe, /* heap number, string: the heap of the record's later objects */
};

/* The format cannot say how a file differs from the heap, so !heapdump says it in a first record
 * that other readers pass over: a string that starts with HPROF_MARK, and has any of the rest. */
#define HPROF_MARK "written by inquest"
#define HPROF_MARK_REDACTED ", redacted"
#define HPROF_MARK_INCOMPLETE ", incomplete"
#define HPROF_MARK_ROOTLESS ", without its roots"
#define HPROF_MARK_ANDROID ", from Android"

struct hprof_marks {
    bool present;
    bool redacted;
    bool incomplete;
    bool rootless;
    bool android; /* and then a class's instance size is the VM's, not that of the values */
};

bool is_hprof_file(const struct dump_file *file);

/* All false for a file that !heapdump did not write, HPROF or not. */
struct hprof_marks hprof_read_marks(const struct dump_file *file);

/* A class that the boot loader has on Android, and nowhere else. */
#define HPROF_ANDROID_CLASS "dalvik.system.VMRuntime"

/* The line number of a native method's frame. */
#define HPROF_LINE_NATIVE (-3)

/* A type's code is its place in this string. */
#define HPROF_TYPES "..L.ZCFDBSIJ"

/* One of ZBCSIJFD, L for a reference, or 0 if the code stands for nothing. */
static inline char hprof_type(uint64_t code) {
    return (char)(code < sizeof(HPROF_TYPES) && HPROF_TYPES[code] != '.' ? HPROF_TYPES[code] : 0);
}

#endif
