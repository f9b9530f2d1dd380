#include "ddr/analysis/memory/describe.h"

extern const struct describer *const __start_inquest_describers[];
extern const struct describer *const __stop_inquest_describers[];

static bool ask_rank(const struct describing *describing, enum describer_rank rank, uint64_t word,
                     struct description *description) {
    for (const struct describer *const *entry = __start_inquest_describers;
         entry < __stop_inquest_describers; entry++) {
        if ((*entry)->rank == rank && (*entry)->describe(describing, word, description)) {
            return true;
        }
    }
    return false;
}

bool target_describe(struct target *target, uint64_t word, bool may_search,
                     struct description *description) {
    struct describing describing = {.target = target, .may_search = may_search};
    const struct class_list *classes = NULL;
    if (target->vm != NULL && succeeded(vm_classes(target->vm, NULL, &classes))) {
        describing.vm = target->vm;
    }
    error_free(target_memory(target, &describing.memory));
    for (enum describer_rank rank = 0; rank < RANK_COUNT && word != 0; rank++) {
        if (ask_rank(&describing, rank, word, description)) {
            return true;
        }
    }
    return false;
}

void description_append(const struct description *description, struct text *text) {
    text_append_bytes(text, text_string(&description->text), description->text.length);
    if (description->opener != NULL) {
        text_format(text, "  %s " ADDRESS_FORMAT, description->opener, description->opened);
    }
    if (description->doubt != NULL) {
        text_format(text, ", %s", description->doubt);
    }
}

static bool append_word(struct target *target, uint64_t word, bool may_search, struct text *text) {
    struct description description = {0};
    const bool known = target_describe(target, word, may_search, &description);
    if (known) {
        description_append(&description, text);
    }
    text_free(&description.text);
    return known;
}

bool describe_word(struct target *target, uint64_t word, struct text *text) {
    return append_word(target, word, false, text);
}

bool describe_word_fully(struct target *target, uint64_t word, struct text *text) {
    return append_word(target, word, true, text);
}
