/* A Throwable's frames: StackTraceElements once the program has asked for them, and until then the
 * VM's backtrace. Both are spelled as StackTraceElement.java spells them. */
#include <xxhash.h>

#include "core/base/limits.h"
#include "ddr/analysis/history/throwables.h"
#include "ddr/model/history.h"

enum {
    LINE_NATIVE = -2,
    FORMAT_BUILT_IN_LOADER = 1,
    FORMAT_JDK_MODULE = 2,
};

/* What precedes the class. Each is null where it is not shown. */
struct origin {
    const char *loader;
    const char *module;
    const char *version;
};

static bool is_given(const char *text) {
    return text != NULL && *text != '\0';
}

static void append_frame(struct text *text, struct origin origin, const struct frame *frame) {
    if (is_given(origin.loader)) {
        text_format(text, "%s/", origin.loader);
    }
    if (is_given(origin.module)) {
        text_format(text, "%s%s%s", origin.module, is_given(origin.version) ? "@" : "",
                    is_given(origin.version) ? origin.version : "");
    }
    text_format(text, "%s%s(", is_given(origin.loader) || is_given(origin.module) ? "/" : "",
                frame->method);
    if (frame->is_native_method) {
        text_append(text, "Native Method)");
    } else if (frame->file != NULL && frame->line >= 0) {
        text_format(text, "%s:%" PRId32 ")", frame->file, frame->line);
    } else if (frame->file == NULL && frame->bytecode_index >= 0) {
        text_format(text, "bytecode %" PRId32 ")", frame->bytecode_index);
    } else {
        text_format(text, "%s)", frame->file != NULL ? frame->file : "Unknown Source");
    }
}

void trace_element_append(struct object_reader *reader, struct java_object element,
                          struct text *text) {
    struct arena arena = {0};
    struct origin origin = {0};
    if (object_has_field(element, "format")) {
        const int64_t format = object_read_number(reader, element, "format");
        origin.module = object_read_text(reader, element, "moduleName", &arena);
        if ((format & FORMAT_BUILT_IN_LOADER) == 0) {
            origin.loader = object_read_text(reader, element, "classLoaderName", &arena);
        }
        if ((format & FORMAT_JDK_MODULE) == 0) {
            origin.version = object_read_text(reader, element, "moduleVersion", &arena);
        }
    } else if (object_has_field(element, "includeModuleVersion")) { /* OpenJ9's own class */
        origin.module = object_read_text(reader, element, "moduleName", &arena);
        if (object_read_number(reader, element, "includeClassLoaderName") != 0) {
            origin.loader = object_read_text(reader, element, "classLoaderName", &arena);
        }
        if (object_read_number(reader, element, "includeModuleVersion") != 0) {
            origin.version = object_read_text(reader, element, "moduleVersion", &arena);
        }
    }
    const char *owner = object_read_text(reader, element, "declaringClass", &arena);
    const char *method = object_read_text(reader, element, "methodName", &arena);
    struct frame frame = {.method = arena_format(&arena, "%s.%s", owner != NULL ? owner : "?",
                                                 method != NULL ? method : "?"),
                          .file = object_read_text(reader, element, "fileName", &arena),
                          .line = (int32_t)object_read_number(reader, element, "lineNumber"),
                          .bytecode_index = FRAME_UNKNOWN};
    frame.is_native_method = frame.line == LINE_NATIVE;
    append_frame(text, origin, &frame);
    arena_free(&arena);
}

/* JDK 8 has no modules, and an HPROF file does not say which a class is in. */
static struct origin origin_of(struct vm *vm, const struct java_class *type, struct arena *arena) {
    struct object_reader reader = {.vm = vm};
    struct java_object mirror = {0};
    struct origin origin = {0};
    reader.error = vm_object_at(vm, type->mirror, &mirror);
    const struct java_object module = object_read_object(&reader, mirror, "module");
    const struct java_object loader = object_read_object(&reader, mirror, "classLoader");
    origin.module = object_read_text(&reader, module, "name", arena);
    if (loader.type != NULL &&
        !class_extends(loader.type, "jdk.internal.loader.BuiltinClassLoader")) {
        origin.loader = object_read_text(&reader, loader, "name", arena);
    }
    if (origin.module != NULL && !string_starts_with(origin.module, "java.") &&
        !string_starts_with(origin.module, "jdk.")) {
        const struct java_object descriptor = object_read_object(&reader, module, "descriptor");
        origin.version = object_read_text(
            &reader, object_read_object(&reader, descriptor, "version"), "version", arena);
    }
    error_free(reader.error);
    return origin;
}

static const char *spell_thrown(struct object_reader *reader, struct trace_cache *cache,
                                const struct thrown_frame *thrown) {
    const uint64_t key = XXH3_64bits(thrown, sizeof(*thrown));
    const char *spelling = address_map_get(&cache->frames, key);
    if (spelling != NULL || reader->error != NULL) {
        return spelling != NULL ? spelling : "";
    }
    struct frame frame = {.line = FRAME_UNKNOWN, .bytecode_index = FRAME_UNKNOWN};
    reader->error = reader->vm->operations->history->name_frame(reader->vm, thrown, cache->arena,
                                                                cache->notes, &frame);
    if (reader->error != NULL) {
        return "";
    }
    if (frame.method == NULL) {
        frame.method = arena_format(cache->arena, "%s.?", thrown->owner->name);
    }
    struct text text = {0};
    append_frame(&text, origin_of(reader->vm, thrown->owner, cache->arena), &frame);
    spelling = arena_string(cache->arena, text_string(&text));
    text_free(&text);
    address_map_put(&cache->frames, key, spelling);
    return spelling;
}

static const char *spell_element(struct object_reader *reader, struct trace_cache *cache,
                                 struct java_object element) {
    struct text text = {0};
    trace_element_append(reader, element, &text);
    const uint64_t key = XXH3_64bits(text_string(&text), text.length);
    const char *spelling = address_map_get(&cache->frames, key);
    if (spelling == NULL) {
        spelling = arena_string(cache->arena, text_string(&text));
        address_map_put(&cache->frames, key, spelling);
    }
    text_free(&text);
    return spelling;
}

/* Releases `frames`. */
static const struct stack_trace *intern_trace(struct trace_cache *cache, struct line_list *frames) {
    uint64_t fingerprint = 0;
    for (size_t index = 0; index < frames->count; index++) {
        fingerprint =
            XXH3_64bits_withSeed(frames->items[index], strlen(frames->items[index]), fingerprint);
    }
    struct stack_trace *trace = address_map_get(&cache->traces, fingerprint);
    if (trace == NULL) {
        trace = arena_allocate(cache->arena, 1, sizeof(*trace));
        *trace = (struct stack_trace){.count = frames->count, .fingerprint = fingerprint};
        if (frames->count > 0) {
            trace->frames = arena_copy(cache->arena, (const void *)frames->items,
                                       frames->count * sizeof(*frames->items));
        }
        address_map_put(&cache->traces, fingerprint, trace);
    }
    VECTOR_FREE(frames);
    return trace;
}

static void read_backtrace(struct object_reader *reader, struct trace_cache *cache,
                           struct java_object throwable, struct line_list *frames) {
    struct thrown_frame_list thrown = {0};
    object_reader_fail(reader, vm_history(reader->vm)->backtrace(reader->vm, &throwable, &thrown));
    for (size_t index = 0; index < thrown.count; index++) {
        VECTOR_PUSH(frames, spell_thrown(reader, cache, &thrown.items[index]));
    }
    VECTOR_FREE(&thrown);
}

/* An empty array that the program set is not the shared one, which means "not yet asked for".
 * OpenJ9 has null for that. */
static bool was_set(struct vm *vm, struct java_object elements) {
    if (elements.type == NULL || elements.length > 0) {
        return elements.type != NULL;
    }
    const struct java_class *type = vm_class_named(vm, "java.lang.Throwable");
    const struct java_field *field =
        type != NULL ? class_static_field(type, "UNASSIGNED_STACK") : NULL;
    struct java_value shared = {0};
    return field == NULL ||
           (succeeded(vm_read_static(vm, field, &shared)) && shared.bits != elements.address);
}

const struct stack_trace *throwable_trace(struct object_reader *reader, struct trace_cache *cache,
                                          struct java_object throwable) {
    struct line_list frames = {0};
    const struct java_object elements = object_read_object(reader, throwable, "stackTrace");
    if (was_set(reader->vm, elements)) {
        for (uint32_t index = 0;
             index < smaller(elements.length, LIMIT_FRAMES) && reader->error == NULL; index++) {
            VECTOR_PUSH(&frames,
                        spell_element(reader, cache, object_read_element(reader, elements, index)));
        }
    } else if (vm_history(reader->vm)->backtrace != NULL) {
        read_backtrace(reader, cache, throwable, &frames);
    } else {
        notes_gap(cache->notes, "in %s, a stack trace can be read only if the program asked for it",
                  reader->vm->operations->source_name);
        return NULL;
    }
    if (reader->error != NULL) {
        VECTOR_FREE(&frames);
        return NULL;
    }
    return intern_trace(cache, &frames);
}

void trace_cache_free(struct trace_cache *cache) {
    address_map_free(&cache->traces);
    address_map_free(&cache->frames);
}
