#include "ddr/hprof/hprof.h"

#include <stdio.h>
#include <time.h>

#include "ddr/hprof/android.h"
#include "ddr/hprof/reader.h"
#include "ddr/model/backtrace.h"

static void note_marks(struct hprof_marks marks, struct notes *notes) {
    if (marks.redacted) {
        notes_warn(notes, "this heap dump is redacted: every primitive reads as zero, so strings, "
                          "thread states and the counts that collections keep mean nothing");
    }
    if (marks.incomplete) {
        notes_gap(notes, "this heap dump was written from one that was cut off or damaged, and "
                         "lacks what that one did");
    }
}

static struct error *get_classes(struct vm *vm, struct notes *notes,
                                 const struct class_list **classes) {
    struct hprof *hprof = (struct hprof *)vm;
    TRY(hprof_need_classes(hprof, notes));
    *classes = &hprof->classes->list;
    return NULL;
}

static struct error *each_fact(struct vm *vm, fact_visitor *visit, void *context) {
    struct hprof *hprof = (struct hprof *)vm;
    char text[96];
    snprintf(text, sizeof(text), "HPROF 1.0.%c, with %u-byte ids",
             hprof->file->bytes[strlen(HPROF_NAME)], hprof->id_bytes);
    TRY(visit(context, "format", text));
    const time_t seconds =
        (time_t)(load_big(hprof->file->bytes + HPROF_HEADER_BYTES - 8, 8) / 1000);
    struct tm parts;
    if (gmtime_r(&seconds, &parts) != NULL &&
        strftime(text, sizeof(text), "%Y-%m-%d %H:%M:%S UTC", &parts) > 0) {
        TRY(visit(context, "written", text));
    }
    TRY(hprof_need_classes(hprof, NULL));
    if (hprof->index->incomplete) {
        TRY(visit(context, "damage", "it is cut off or damaged: !verify says where"));
    }
    if (hprof->id_shift != 0) {
        TRY(visit(context, "addresses", "not recorded: each is 8 times the object's id"));
    }
    TRY(hprof->android ? android_each_fact(hprof, visit, context) : NULL);
    return visit(context, "object model", hprof->classes->model_origin);
}

/* HotSpot's id for a string is the address of its Symbol, which is what a backtrace holds. */
static struct error *name_frame(struct vm *vm, const struct thrown_frame *thrown,
                                struct arena *arena, struct notes *notes, struct frame *frame) {
    const struct backtrace_place place = backtrace_place_of(thrown);
    const char *name = place.name != 0 ? hprof_string((struct hprof *)vm, place.name, arena) : NULL;
    frame->method = name != NULL ? arena_format(arena, "%s.%s", thrown->owner->name, name) : NULL;
    frame->bytecode_index = place.bytecode_index;
    notes_warn(notes,
               "an HPROF file does not record the %s of a stack trace that the program never "
               "asked for; a core does",
               name != NULL ? "lines" : "methods or lines");
    return NULL;
}

static const struct history_operations history_operations = {.backtrace = backtrace_read,
                                                             .name_frame = name_frame};

static void close_hprof(struct vm *vm) {
    free(vm);
}

struct error *hprof_open(const struct dump_file *file, const char *object_model,
                         struct notes *notes, struct vm **vm) {
    struct object_model wanted = {0};
    if (object_model != NULL) {
        TRY(object_model_parse(object_model, &wanted));
    }
    struct cursor header = {file->bytes, file->size, strlen(HPROF_NAME), false};
    const uint8_t *version = cursor_take(&header, 2);
    const uint64_t id_bytes = cursor_big(&header, 4);
    if (cursor_take(&header, 8) == NULL) {
        return error_at(ERROR_FORMAT, file->size,
                        "%s is cut off in its HPROF header, at offset %" PRIu64, file->path,
                        file->size);
    }
    if (version[0] < '1' || version[0] > '3' || version[1] != '\0') {
        return error_create(ERROR_UNSUPPORTED,
                            "%s is not HPROF 1.0.1, 1.0.2 or 1.0.3, by its version at offset 13",
                            file->path);
    }
    if (id_bytes != 4 && id_bytes != 8) {
        return error_at(ERROR_FORMAT, 19,
                        "%s is damaged: at offset 19, ids have %" PRIu64 " bytes and not 4 or 8",
                        file->path, id_bytes);
    }
    struct hprof *hprof = allocate(1, sizeof(*hprof));
    hprof->file = file;
    hprof->marks = hprof_read_marks(file);
    note_marks(hprof->marks, notes);
    hprof->id_bytes = (uint32_t)id_bytes;
    hprof->android = version[0] == '3' || hprof->marks.android;
    hprof->wanted_model = wanted;
    hprof->operations = (struct vm_operations){
        .source_name = "an HPROF heap dump",
        .layout_caveat = "an HPROF file has no offsets, sizes or declared types of references: "
                         "the first two follow the object model that !coreinfo shows",
        .close = close_hprof,
        .each_fact = each_fact,
        .classes = get_classes,
        .history = hprof->android ? NULL : &history_operations};
    hprof_offer_objects(hprof);
    hprof_offer_heap(hprof);
    hprof_offer_threads(hprof);
    hprof->vm.operations = &hprof->operations;
    *vm = &hprof->vm;
    return NULL;
}
