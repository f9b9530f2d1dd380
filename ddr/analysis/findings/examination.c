#include "ddr/analysis/findings/examination.h"

#include "core/base/progress.h"

struct error *carry_on(struct examination *examination, struct error *error, const char *subject) {
    examination->findings->has_blind_spots |= error != NULL;
    if (error != NULL && error->kind == ERROR_UNSUPPORTED) {
        notes_warn(examination->notes, "not examined: %s, since %s", subject, error->message);
        error_free(error);
        return progress_check();
    }
    TRY(notes_absorb(examination->notes, error, "not examined: %s", subject));
    return progress_check();
}

const char *keep_text(struct examination *examination, struct text *text) {
    const char *kept = arena_string(examination->arena, text_string(text));
    text_free(text);
    return kept;
}

struct finding *add_finding(struct examination *examination, enum cause cause, const char *format,
                            ...) {
    struct finding *finding = arena_allocate(examination->arena, 1, sizeof(*finding));
    struct text text = {0};
    TEXT_APPEND_ARGUMENTS(&text, format);
    finding->cause = cause;
    finding->summary = finding->headline = keep_text(examination, &text);
    VECTOR_PUSH(&examination->findings->list, finding);
    return finding;
}

void explain(struct examination *examination, struct finding *finding, const char *format, ...) {
    struct text text = {0};
    text_format(&text, "%s ", finding->summary);
    TEXT_APPEND_ARGUMENTS(&text, format);
    finding->summary = keep_text(examination, &text);
}

static void add_once(struct examination *examination, struct sentence_list *list,
                     struct text *text) {
    const char *sentence = keep_text(examination, text);
    for (size_t index = 0; index < list->count; index++) {
        if (strcmp(list->items[index], sentence) == 0) {
            return;
        }
    }
    VECTOR_PUSH(list, sentence);
}

void cite(struct examination *examination, struct finding *finding, const char *format, ...) {
    struct text text = {0};
    TEXT_APPEND_ARGUMENTS(&text, format);
    add_once(examination, &finding->evidence, &text);
}

void suggest(struct examination *examination, struct finding *finding, const char *format, ...) {
    struct text text = {0};
    TEXT_APPEND_ARGUMENTS(&text, format);
    add_once(examination, &finding->next, &text);
}

void add_sound(struct examination *examination, const char *format, ...) {
    struct text text = {0};
    TEXT_APPEND_ARGUMENTS(&text, format);
    add_once(examination, &examination->findings->sound, &text);
}

size_t count_findings(const struct examination *examination, enum cause cause) {
    size_t count = 0;
    for (size_t index = 0; index < examination->findings->list.count; index++) {
        count += examination->findings->list.items[index]->cause == cause;
    }
    return count;
}

const char *size_words(struct examination *examination, uint64_t bytes) {
    struct text text = {0};
    text_append_size(&text, bytes);
    return keep_text(examination, &text);
}

const char *count_words(struct examination *examination, uint64_t count, const char *noun) {
    struct text text = {0};
    text_append_count(&text, (int64_t)count);
    text_format(&text, " %s%s", noun, count == 1 ? "" : noun[strlen(noun) - 1] == 's' ? "es" : "s");
    return keep_text(examination, &text);
}
