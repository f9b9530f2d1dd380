/* Finding the object around an address, by a walk from a known start not far below it. */
#include "core/base/address_map.h"
#include "ddr/hotspot/gc/walk.h"
#include "ddr/hotspot/gc/z_heap.h"
#include "ddr/hotspot/objects.h"

enum {
    CARD_BYTES = 16 << 10,
    /* Farther than this from any known start, one is found by validation. */
    LONGEST_WALK_BYTES = 4 << 20,
    FIRST_GUESS_BYTES = 256 << 10,
    GUESS_CHAIN = 8,
};

/* What earlier walks passed: for a card, the first object that starts in it. */
struct known_starts {
    struct address_map by_card;
    struct arena arena;
};

static struct error *know_nothing(void *owner, void *product, struct notes *notes) {
    (void)owner, (void)product, (void)notes;
    return NULL;
}

static void forget_starts(void *product) {
    struct known_starts *known = product;
    address_map_free(&known->by_card);
    arena_free(&known->arena);
}

static void remember_start(struct known_starts *known, uint64_t address) {
    if (address_map_get(&known->by_card, address / CARD_BYTES) == NULL) {
        address_map_put(&known->by_card, address / CARD_BYTES,
                        arena_copy(&known->arena, &address, sizeof(address)));
    }
}

/* An object's start at or below `address`, from which a walk will come to it. */
static uint64_t start_below(const struct heap_map *map, const struct known_starts *known,
                            const struct heap_run *run, uint64_t address) {
    const uint64_t floor = address - smaller(address - run->start, LONGEST_WALK_BYTES);
    for (uint64_t card = address / CARD_BYTES; card > floor / CARD_BYTES; card--) {
        const uint64_t *start = address_map_get(&known->by_card, card);
        if (start != NULL && *start <= address) {
            return *start;
        }
    }
    if (floor == run->start || address >= run->end) {
        return run->start;
    }
    /* Each window ends where the one before began, and the first well below the address, so that a
     * false start has time to break. */
    uint64_t until = address - FIRST_GUESS_BYTES / 2;
    for (uint64_t reach = FIRST_GUESS_BYTES; reach < address - run->start; reach *= 2) {
        const uint64_t guess = find_object_chain(map, run, address - reach, until, GUESS_CHAIN);
        if (guess < until) {
            return guess;
        }
        until = address - reach;
    }
    return run->start;
}

/* The start of the object around `address`, or 0. */
static uint64_t walk_up_to(const struct heap_map *map, struct known_starts *known,
                           const struct heap_run *run, uint64_t address) {
    struct heap_run part = run_from(*run, start_below(map, known, run, address));
    part.end = smaller(part.end, address + 1);
    struct heap_entry entries[WALK_BATCH];
    struct heap_entry last = {.address = part.start};
    struct walk walk;
    walk_start(&walk, map, &part);
    walk.visits_originals = true;
    while (!walk_is_done(&walk)) {
        const size_t count = walk_next(&walk, entries);
        for (size_t number = 0; number < count; number++) {
            if (entries[number].address / CARD_BYTES != last.address / CARD_BYTES) {
                remember_start(known, entries[number].address);
            }
            last = entries[number];
        }
    }
    return address - last.address < last.bytes ? last.address : 0;
}

bool hotspot_heap_may_hold(const struct hotspot *hotspot, uint64_t address) {
    if (hotspot->collector == COLLECTOR_Z) {
        const struct z_heap *heap = z_heap_of(hotspot);
        return heap == NULL || (address - heap->base <= heap->offset_mask &&
                                z_page_at(heap, address - heap->base) != 0);
    }
    struct collected_heap heap;
    return !succeeded(hotspot_collected_heap(hotspot, &heap)) ||
           (address >= heap.low && address < heap.high);
}

struct error *hotspot_object_containing(struct hotspot *hotspot, uint64_t address,
                                        struct java_object *object) {
    static const struct lazy_recipe recipe = {sizeof(struct known_starts), know_nothing,
                                              forget_starts};
    const struct heap_map *map = NULL;
    struct known_starts *known = NULL;
    TRY(hotspot_heap_map(hotspot, NULL, &map));
    TRY(lazy_get(&hotspot->vm.lazies, &recipe, hotspot, NULL, &known));
    const struct heap_run *run = run_around(map, address);
    const uint64_t start = run != NULL ? walk_up_to(map, known, run, address) : 0;
    if (start == 0) {
        return error_at(ERROR_NOT_FOUND, address, ADDRESS_FORMAT " lies in no object", address);
    }
    return hotspot_object_at(&hotspot->vm, start, object);
}
