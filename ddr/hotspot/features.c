#include "ddr/hotspot/features.h"

enum {
    OLDEST_RELEASE = 8,
    NEWEST_RELEASE = 27,
};

struct error *hotspot_features_of(uint32_t release, struct notes *notes,
                                  struct hotspot_features *features) {
    if (release < OLDEST_RELEASE) {
        return error_create(ERROR_UNSUPPORTED,
                            "this VM calls itself JDK %" PRIu32
                            ", and the oldest that is read is %d",
                            release, OLDEST_RELEASE);
    }
    if (release > NEWEST_RELEASE) {
        notes_warn(notes,
                   "JDK %" PRIu32 " is newer than any that inquest knows (%d): it is read through "
                   "its own tables, which do not reveal every change",
                   release, NEWEST_RELEASE);
    }
    *features = (struct hotspot_features){
        .frames_hold_mirror = release >= 9,
        .stub_links_have_index = release < 9,
        .tlab_filler_is_array = release < 12,
        .g1_has_two_bitmaps = release < 20,
        .unsigned5_skips_zero = release >= 20,
        .fields_in_declared_order = release >= 25,
    };
    return NULL;
}
