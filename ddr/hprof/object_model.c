#include "ddr/hprof/object_model.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "core/base/allocate.h"

static const struct {
    const char *name;
    uint32_t id_bytes;
    struct object_model model;
} layouts[] = {
    {"compressed", 8, {.header = 12, .array = 16, .reference = 4}},
    /* A heap of 32 GiB or more, or ZGC, since JDK 15. */
    {NULL, 8, {.header = 12, .array = 16, .reference = 8}},
    {"uncompressed", 8, {.header = 16, .array = 24, .reference = 8}},
    {"compact", 8, {.header = 8, .array = 12, .reference = 4}},
    {NULL, 8, {.header = 8, .array = 12, .reference = 8}},
    {NULL, 8, {.header = 16, .array = 24, .reference = 4}},
    /* Since JDK 23, elements need not start on a word. */
    {NULL, 8, {.header = 16, .array = 20, .reference = 4}},
    {NULL, 8, {.header = 16, .array = 20, .reference = 8}},
    {"32bit", 4, {.header = 8, .array = 12, .reference = 4}},
};

static bool parse_name(const char *word, struct object_model *model) {
    for (size_t index = 0; index < COUNT_OF(layouts); index++) {
        if (layouts[index].name != NULL && strcasecmp(word, layouts[index].name) == 0) {
            model->header = layouts[index].model.header;
            model->reference = layouts[index].model.reference;
            return true;
        }
    }
    const bool tight = strcasecmp(word, "packing=tight") == 0;
    if (tight || strcasecmp(word, "packing=class") == 0) {
        model->packing = tight ? PACKING_TIGHT : PACKING_BY_CLASS;
        return true;
    }
    return false;
}

static bool parse_size(const char *word, struct object_model *model) {
    const struct {
        const char *key;
        uint32_t *size;
        uint32_t most;
        bool power_of_two;
    } keys[] = {
        {"header=", &model->header, 64, false},
        {"array=", &model->array, 64, false},
        {"reference=", &model->reference, 8, true},
        {"align=", &model->alignment, 256, true},
    };
    for (size_t index = 0; index < COUNT_OF(keys); index++) {
        const size_t length = strlen(keys[index].key);
        if (strncasecmp(word, keys[index].key, length) == 0) {
            char *end = NULL;
            const uint64_t size = strtoull(word + length, &end, 10);
            *keys[index].size = (uint32_t)size;
            return *end == '\0' && size >= 4 && size <= keys[index].most && size % 4 == 0 &&
                   (!keys[index].power_of_two || (size & (size - 1)) == 0);
        }
    }
    return false;
}

struct error *object_model_parse(const char *words, struct object_model *model) {
    char *copy = copy_string(words);
    char *rest = NULL;
    struct error *error = NULL;
    for (char *word = strtok_r(copy, ", ", &rest); word != NULL && error == NULL;
         word = strtok_r(NULL, ", ", &rest)) {
        if (!parse_name(word, model) && !parse_size(word, model)) {
            error = error_create(ERROR_USAGE,
                                 "--object-model: cannot use \"%s\": give, between commas, any of "
                                 "compressed, uncompressed, compact, 32bit, header=BYTES, "
                                 "array=BYTES, reference=4|8, align=BYTES, packing=tight|class",
                                 word);
        }
    }
    free(copy);
    return error;
}

void object_model_append(struct text *text, const struct object_model *model) {
    text_format(text, "header=%u,array=%u,reference=%u,align=%u,packing=%s", model->header,
                model->array, model->reference, model->alignment,
                model->packing == PACKING_TIGHT ? "tight" : "class");
}

static uint32_t either(uint32_t wanted, uint32_t otherwise) {
    return wanted != 0 ? wanted : otherwise;
}

size_t object_model_candidates(uint32_t id_bytes, uint32_t alignment,
                               const struct object_model *wanted,
                               struct object_model candidates[OBJECT_MODEL_CANDIDATES]) {
    size_t count = 0;
    for (size_t index = 0; index < COUNT_OF(layouts); index++) {
        if (layouts[index].id_bytes != id_bytes) {
            continue;
        }
        const struct object_model *known = &layouts[index].model;
        const uint32_t header = either(wanted->header, known->header);
        const uint32_t array = header == known->header ? known->array : header + 4;
        for (uint32_t packing = PACKING_TIGHT; packing <= PACKING_BY_CLASS; packing++) {
            candidates[count++] = (struct object_model){
                .header = header,
                .array = either(wanted->array, array),
                .reference = either(wanted->reference, known->reference),
                .alignment = either(wanted->alignment, alignment),
                .packing = either(wanted->packing, packing),
            };
        }
    }
    return count;
}

struct field_space field_space_begin(const struct object_model *model,
                                     const struct field_space *inherited) {
    if (inherited == NULL) {
        return (struct field_space){.used = model->header};
    }
    return model->packing == PACKING_TIGHT
               ? *inherited
               : (struct field_space){.used = align_up(inherited->used, model->reference)};
}

uint64_t field_space_take(struct field_space *space, uint32_t bytes) {
    const uint32_t order = (uint32_t)__builtin_ctz(bytes);
    for (uint32_t found = order; found < COUNT_OF(space->holes); found++) {
        const uint64_t offset = space->holes[found];
        if (offset != 0) {
            space->holes[found] = 0;
            for (uint32_t rest = order; rest < found; rest++) {
                space->holes[rest] = offset + (UINT64_C(1) << rest);
            }
            return offset;
        }
    }
    while (space->used % bytes != 0) {
        const int hole = __builtin_ctzll(space->used);
        space->holes[hole] = space->used;
        space->used += UINT64_C(1) << hole;
    }
    space->used += bytes;
    return space->used - bytes;
}
