#include "cli/render/harmless.h"

#include "ddr/model/java_text.h"

#define PHRASES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define AS(column, how)                                                                            \
    { .name = (column), .disclosure = (how) }
#define PLAIN(column) AS(column, SHOW)
#define NESTED(column, allowances)                                                                 \
    { .name = (column), .disclosure = SHOW_MEMBERS, .members = (allowances) }
#define END                                                                                        \
    { .name = NULL }

static const struct allowance frame_lock[] = {PLAIN("how"), PLAIN("address"), PLAIN("class"),
                                              PLAIN("literal"), END};

static const struct allowance frame[] = {
    AS("thread", SHOW_THREAD),
    PLAIN("frame"),
    PLAIN("kind"),
    PLAIN("method"),
    AS("file", SHOW_FILE_NAME),
    PLAIN("line"),
    PLAIN("approximate"),
    {"remark", SHOW_PHRASES,
     .phrases = PHRASES("deoptimised", "redefined since", "being entered", "in its prologue",
                        "in its epilogue", "no debug record", "C frames that could not be walked")},
    PLAIN("native_method"),
    PLAIN("signature"),
    PLAIN("bytecode_index"),
    PLAIN("method_address"),
    AS("module", SHOW_FILE_NAME),
    PLAIN("offset"),
    PLAIN("pc"),
    PLAIN("sp"),
    PLAIN("fp"),
    PLAIN("tid"),
    PLAIN("state"),
    NESTED("locks", frame_lock),
    END,
};

static void retell_verdict(const struct record *redacted, const char *phrases, struct text *text) {
    const char *kind = record_text(redacted, "kind");
    if (strcmp(kind, "none") == 0) {
        text_append(text, "no crash is recorded");
    } else if (phrases != NULL) {
        text_format(text, "%s; the redacted message has the words: %s", kind, phrases);
    } else {
        text_format(text, "%s; the message is redacted", kind);
    }
}

/* The message and the signature quote exceptions, assertions and the VM's last words. */
static const struct allowance crash[] = {
    PLAIN("kind"),
    PLAIN("signal"),
    PLAIN("fault_address"),
    PLAIN("pc"),
    AS("thread", SHOW_THREAD),
    PLAIN("tid"),
    {"message", SHOW_RETOLD, .retell = retell_verdict,
     .phrases = PHRASES("Java heap space", "Metaspace", "Compressed class space",
                        "GC overhead limit exceeded", "Requested array size exceeds VM limit",
                        "out of native memory", "uncaught C++ exception", "sent from outside",
                        "during a garbage collection", "inside a signal handler", "use after free",
                        "in a mapped buffer that was closed", "in a direct buffer that was freed",
                        "whose arena was closed")},
    PLAIN("signal_code"),
    PLAIN("sender"),
    AS("instruction", SHOW_MNEMONIC),
    NESTED("frames", frame),
    PLAIN("more_frames"),
    AS("advice", SHOW_NOTHING),
    END,
};

static const struct allowance trap_frame[] = {
    PLAIN("trap"), PLAIN("fault_address"),           PLAIN("pc"),
    PLAIN("sp"),   AS("instruction", SHOW_MNEMONIC), END,
};

static const struct allowance deadlock_step[] = {
    AS("thread", SHOW_THREAD),
    PLAIN("state"),
    PLAIN("how"),
    PLAIN("kind"),
    PLAIN("address"),
    PLAIN("class"),
    PLAIN("literal"),
    AS("owner", SHOW_THREAD),
    PLAIN("wait"),
    PLAIN("role"),
    AS("holders", SHOW_THREAD),
    PLAIN("timed"),
    AS("work", SHOW_NOTHING),
    NESTED("frames", frame),
    END,
};

static const struct allowance deadlock[] = {
    PLAIN("kind"),
    AS("threads", SHOW_THREAD),
    NESTED("steps", deadlock_step),
    AS("behind", SHOW_THREAD),
    PLAIN("can_end"),
    AS("pool", SHOW_NOTHING),
    PLAIN("backlog"),
    END,
};

static const struct allowance safepoint[] = {PLAIN("operation"), AS("threads", SHOW_THREAD),
                                             AS("behind", SHOW_THREAD), END};

static const struct allowance thread_group[] = {
    PLAIN("count"), PLAIN("state"), AS("threads", SHOW_THREAD), NESTED("frames", frame), END,
};

static void append_class(struct text *text, const char *name) {
    if (name[0] == '[') {
        java_append_type(text, name);
    } else {
        text_append(text, name);
    }
}

static void retell_suspect(const struct record *redacted, const char *phrases, struct text *text) {
    const int64_t instances = record_value(redacted, "instances")->number;
    const struct value *items = record_value(redacted, "items");
    const char *item_class = record_text(redacted, "accumulates");
    text_append_count(text, instances);
    text_append(text, instances == 1 ? " instance of " : " instances of ");
    append_class(text, record_text(redacted, "class"));
    text_append(text, instances == 1 ? " retains " : " retain ");
    text_append_size(text, (uint64_t)record_value(redacted, "retained")->number);
    text_format(text, ", %.0f%% of the reachable heap.", record_value(redacted, "percent")->real);
    if (instances == 1 && items->kind == VALUE_NUMBER && item_class != NULL) {
        text_append(text, " It holds ");
        text_append_count(text, items->number);
        text_append(text, " items, mostly of class ");
        append_class(text, item_class);
        text_append(text, ".");
    }
    if (phrases != NULL) {
        text_format(text, " Its full diagnosis mentions %s.", phrases);
    }
}

static const struct allowance class_share[] = {PLAIN("name"), PLAIN("count"), PLAIN("bytes"), END};
static const struct allowance holder[] = {AS("holder", SHOW_PATH), AS("path", SHOW_PATH), END};

static const struct allowance suspect[] = {
    PLAIN("class"),
    PLAIN("retained"),
    PLAIN("percent"),
    PLAIN("instances"),
    PLAIN("address"),
    PLAIN("accumulates"),
    PLAIN("items"),
    {"summary", SHOW_RETOLD, .retell = retell_suspect,
     .phrases = PHRASES("soft references", "class loaders", "ThreadLocal", "finalizer")},
    AS("path", SHOW_PATH),
    NESTED("contents", class_share),
    NESTED("holders", holder),
    PLAIN("freed"),
    END,
};

static void retell_native_suspect(const struct record *redacted, const char *phrases,
                                  struct text *text) {
    const char *class_name = record_text(redacted, "class");
    const char *held = record_text(redacted, "held");
    text_append_size(text, (uint64_t)record_value(redacted, "native_bytes")->number);
    text_append(text, " in ");
    text_append_count(text, record_value(redacted, "blocks")->number);
    text_format(text, " %s, held by %s",
                record_value(redacted, "mapped")->boolean ? "mappings" : "blocks",
                strcmp(held, "java") == 0     ? "Java"
                : strcmp(held, "native") == 0 ? "native code"
                                              : held);
    if (class_name != NULL) {
        text_append(text, ", of class ");
        append_class(text, class_name);
    }
    text_append(text, ".");
    if (phrases != NULL) {
        text_format(text, " Its full diagnosis mentions %s.", phrases);
    }
}

/* The contents of blocks are private, and the summary quotes them and the names of files. */
static const struct allowance native_suspect[] = {
    PLAIN("class"),
    PLAIN("native_bytes"),
    PLAIN("blocks"),
    PLAIN("held"),
    AS("path", SHOW_PATH),
    PLAIN("instances"),
    PLAIN("address"),
    PLAIN("block"),
    PLAIN("mapped"),
    {"summary", SHOW_RETOLD, .retell = retell_native_suspect,
     .phrases = PHRASES("C stacks", "mapped files", "the C++ class")},
    END,
};

static const struct allowance dominator[] = {
    PLAIN("address"),      PLAIN("class"),
    PLAIN("objects"),      PLAIN("retained"),
    PLAIN("bytes"),        PLAIN("percent"),
    PLAIN("depth"),        PLAIN("chain"),
    AS("name", SHOW_PATH), AS("description", SHOW_PATH),
    AS("via", SHOW_PATH),  END,
};

static const struct allowance class_total[] = {
    PLAIN("bound"), PLAIN("count"),   PLAIN("bytes"),  PLAIN("percent"),
    PLAIN("class"), PLAIN("address"), PLAIN("loader"), END,
};

/* Its parts are named after threads. */
static const struct allowance memory[] = {
    PLAIN("owner"),   PLAIN("reserved"), PLAIN("touched"), PLAIN("exact"),
    PLAIN("meaning"), PLAIN("finding"),  PLAIN("next"),    END,
};

static void retell_finding(const struct record *redacted, const char *phrases, struct text *text) {
    (void)phrases;
    text_append(text, record_text(redacted, "headline"));
}

/* The summary and the evidence quote requests, SQL, peers and the names of threads. */
static const struct allowance finding[] = {
    PLAIN("kind"),
    PLAIN("cause"),
    PLAIN("headline"),
    {"summary", SHOW_RETOLD, .retell = retell_finding, .phrases = (const char *const[]){NULL}},
    AS("path", SHOW_PATH),
    PLAIN("next"),
    PLAIN("address"),
    PLAIN("bytes"),
    END,
};

static const struct allowance thread_wait[] = {
    AS("thread", SHOW_THREAD),  PLAIN("kind"), PLAIN("class"), PLAIN("timed"), PLAIN("waiters"),
    AS("holders", SHOW_THREAD), END,
};

/* Its frames name class loaders. */
static const struct allowance exception[] = {PLAIN("count"), PLAIN("class"), END};

static const struct allowance fact[] = {PLAIN("name"), PLAIN("value"), END};

static const struct {
    const char *type;
    const struct allowance *allowances;
} harmless_types[] = {
    {"crash", crash},         {"trapframe", trap_frame}, {"frame", frame},
    {"deadlock", deadlock},   {"safepoint", safepoint},  {"thread_group", thread_group},
    {"suspect", suspect},     {"dominator", dominator},  {"dominator_group", dominator},
    {"remainder", dominator}, {"class", class_total},    {"native_suspect", native_suspect},
    {"memory", memory},       {"finding", finding},      {"wait", thread_wait},
    {"exception", exception},
};

/* Command lines and flags often hold passwords, and paths the names of customers. */
static const char *const harmless_facts[] = {
    "size",  "processor", "threads",    "kind",       "jdk",           "version",
    "build", "collector", "heap_limit", "references", "object_headers"};

const struct allowance *allowances_of(const struct record *record) {
    const char *type = record->schema->type;
    for (size_t index = 0; index < COUNT_OF(harmless_types); index++) {
        if (strcmp(type, harmless_types[index].type) == 0) {
            return harmless_types[index].allowances;
        }
    }
    for (size_t index = 0; index < COUNT_OF(harmless_facts) && strcmp(type, "fact") == 0; index++) {
        if (strcmp(record_text(record, "name"), harmless_facts[index]) == 0) {
            return fact;
        }
    }
    return NULL;
}
