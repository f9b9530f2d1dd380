#include "cli/suggestion.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

enum {
    LONGEST_WORD = 63
};

static bool same_letter(char left, char right) {
    return tolower((unsigned char)left) == tolower((unsigned char)right);
}

/* Insertions, deletions, changes, and swaps of neighbours. */
static size_t edit_distance(const char *left, size_t rows, const char *right, size_t columns) {
    size_t costs[LONGEST_WORD + 1][LONGEST_WORD + 1];
    for (size_t row = 0; row <= rows; row++) {
        for (size_t column = 0; column <= columns; column++) {
            size_t cost = row + column;
            if (row > 0 && column > 0) {
                cost = costs[row - 1][column - 1] + !same_letter(left[row - 1], right[column - 1]);
                cost = smaller(cost, 1 + smaller(costs[row - 1][column], costs[row][column - 1]));
            }
            if (row > 1 && column > 1 && same_letter(left[row - 1], right[column - 2]) &&
                same_letter(left[row - 2], right[column - 1])) {
                cost = smaller(cost, 1 + costs[row - 2][column - 2]);
            }
            costs[row][column] = cost;
        }
    }
    return costs[rows][columns];
}

void suggestion_consider(struct suggestion *suggestion, const char *candidate) {
    const char *typed = suggestion->typed + strspn(suggestion->typed, "!-");
    const char *word = candidate + strspn(candidate, "!-");
    const size_t typed_length = strlen(typed);
    const size_t word_length = strlen(word);
    if (typed_length == 0 || typed_length > LONGEST_WORD || word_length > LONGEST_WORD) {
        return;
    }
    size_t distance = edit_distance(typed, typed_length, word, word_length);
    /* "dom" for "dominators", and "histogram" for "histo". */
    const size_t shared = smaller(typed_length, word_length);
    const size_t tolerated = typed_length <= 4 ? 1 : 2;
    if (shared >= 3 && strncasecmp(typed, word, shared) == 0) {
        distance = smaller(distance, tolerated);
    }
    if (distance <= tolerated && (suggestion->best == NULL || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}
