/* What a note keeps of its cause, wherever it is passed on. */
#include "core/base/notes.h"

#include "core/base/limits.h"
#include "tests/support/suite.h"

START_TEST(a_note_keeps_its_severity_kind_and_address) {
    struct notes inner = {0};
    struct notes outer = {0};
    notes_warn(&inner, "sizes are estimates");
    assert_ok(notes_absorb(&inner, error_at(ERROR_CUT_OFF, 0x7f00, "gone"), "thread %d", 3));
    notes_merge_under(&outer, "a.core", &inner);
    ck_assert(outer.partial);
    ck_assert_uint_eq(outer.messages.count, 2);
    ck_assert_int_eq(outer.messages.items[0].severity, NOTE_WARNING);
    ck_assert_int_eq(outer.messages.items[0].kind, ERROR_NONE);
    const struct note gap = outer.messages.items[1];
    ck_assert_int_eq(gap.severity, NOTE_GAP);
    ck_assert_int_eq(gap.kind, ERROR_CUT_OFF);
    ck_assert_uint_eq(gap.address, 0x7f00);
    ck_assert_str_eq(gap.message, "a.core: thread 3: gone");
    notes_free(&inner);
    notes_free(&outer);
}

START_TEST(a_gap_that_is_left_out_still_makes_a_merged_answer_partial) {
    struct notes full = {0};
    struct notes merged = {0};
    for (size_t index = 0; index < LIMIT_NOTES + 5; index++) {
        notes_warn(&full, "warning %zu", index);
    }
    ck_assert(!full.partial);
    notes_gap(&full, "one too many");
    notes_merge(&merged, &full);
    ck_assert_uint_eq(merged.messages.count, LIMIT_NOTES + 1);
    ck_assert(merged.partial);
    notes_free(&full);
    notes_free(&merged);
}

SUITE(notes) {
    tcase_add_test(tests, a_note_keeps_its_severity_kind_and_address);
    tcase_add_test(tests, a_gap_that_is_left_out_still_makes_a_merged_answer_partial);
}
