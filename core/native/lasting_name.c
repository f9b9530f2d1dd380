/* A library that unpacks itself from a jar has another name in every run. */
#include <ctype.h>

#include "core/base/text.h"
#include "core/native/image.h"

#define HEX_DIGITS "0123456789abcdefABCDEF"

enum {
    UUID_LENGTH = 36,
    RANDOM_FEWEST_DIGITS = 6, /* versions have fewer, and File.createTempFile nearly always more */
    RANDOM_FEWEST_HEX_DIGITS = 16,
};

static bool starts_with_uuid(const char *text) {
    static const size_t groups[] = {8, 4, 4, 4};
    for (size_t index = 0; index < COUNT_OF(groups); index++) {
        if (strspn(text, HEX_DIGITS) != groups[index] || text[groups[index]] != '-') {
            return false;
        }
        text += groups[index] + 1;
    }
    return strspn(text, HEX_DIGITS) >= 12;
}

/* The length of the random part that begins at `next`, or 0. One in hexadecimal counts only as a
 * word of its own, since a name may end in such letters. */
static size_t random_length(const char *name, const char *next) {
    const size_t digits = strspn(next, "0123456789");
    const size_t hex_digits = strspn(next, HEX_DIGITS);
    if (starts_with_uuid(next)) {
        return UUID_LENGTH;
    }
    if (hex_digits >= RANDOM_FEWEST_HEX_DIGITS &&
        (next == name || !isalnum((unsigned char)next[-1]))) {
        return hex_digits;
    }
    return digits >= RANDOM_FEWEST_DIGITS ? digits : 0;
}

static const char *without_random_parts(struct arena *arena, const char *name) {
    struct text kept = {0};
    for (const char *next = name; *next != '\0';) {
        const size_t random = random_length(name, next);
        /* The hyphen before a random part is the random number's sign, or only sets it off. */
        const bool leads_random = *next == '-' && random_length(name, next + 1) > 0;
        text_append_bytes(&kept, next, random == 0 && !leads_random);
        next += larger(random, 1);
    }
    const char *result = arena_string(arena, text_string(&kept));
    text_free(&kept);
    return result;
}

static struct error *choose_name(void *owner, void *product, struct notes *notes) {
    (void)notes;
    struct image *image = owner;
    const char *name = image->module.name;
    struct dynamic_symbols table;
    /* libz.so.1.2.13 keeps its name, which says more than its soname. */
    if (succeeded(image_dynamic_symbols(image, &table)) && table.soname != NULL &&
        *basename(table.soname) != '\0') {
        const char *soname = basename(table.soname);
        const size_t length = strlen(soname);
        name = string_starts_with(name, soname) && name[length] == '.' ? name : soname;
    }
    *(const char **)product = without_random_parts(&image->process->arena, name);
    return NULL;
}

const char *module_lasting_name(const struct module *module) {
    static const struct lazy_recipe recipe = {sizeof(const char *), choose_name, NULL};
    struct image *image = image_of(module);
    return *(const char **)lazy_infallible(&image->lazies, &recipe, image);
}
