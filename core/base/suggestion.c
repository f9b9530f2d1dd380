#include "core/base/suggestion.h"

#include <ctype.h>
#include <string.h>

enum {
    LONGEST_WORD = 255,
    MOST_EDITS = 3,
};

static bool same_letter(char left, char right) {
    return tolower((unsigned char)left) == tolower((unsigned char)right);
}

/* Insertions, deletions, replacements and swaps of neighbours, keeping three rows of the table. */
static size_t edit_distance(const char *left, const char *right) {
    const size_t width = strlen(right);
    size_t rows[3][LONGEST_WORD + 1] = {0};
    for (size_t column = 0; column <= width; column++) {
        rows[0][column] = column;
    }
    size_t row = 1;
    for (; left[row - 1] != '\0'; row++) {
        size_t *current = rows[row % 3];
        const size_t *above = rows[(row - 1) % 3];
        current[0] = row;
        for (size_t column = 1; column <= width; column++) {
            const size_t replaced =
                above[column - 1] + !same_letter(left[row - 1], right[column - 1]);
            current[column] = smaller(replaced, smaller(above[column], current[column - 1]) + 1);
            if (row > 1 && column > 1 && same_letter(left[row - 1], right[column - 2]) &&
                same_letter(left[row - 2], right[column - 1])) {
                current[column] = smaller(current[column], rows[(row - 2) % 3][column - 2] + 1);
            }
        }
    }
    return rows[(row - 1) % 3][width];
}

void suggestion_offer(struct suggestion *suggestion, const char *name) {
    const size_t typed_length = strlen(suggestion->typed);
    const size_t length = strlen(name);
    const size_t allowed = smaller(1 + typed_length / 5, MOST_EDITS);
    if (length > LONGEST_WORD || length > typed_length + allowed ||
        typed_length > length + allowed) {
        return;
    }
    const size_t distance = edit_distance(suggestion->typed, name);
    if (distance <= allowed && (suggestion->best == NULL || distance < suggestion->distance)) {
        suggestion->best = name;
        suggestion->distance = distance;
    }
}
