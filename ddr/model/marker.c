#include "ddr/model/marker.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "core/base/bitmap.h"
#include "core/base/large.h"
#include "core/base/progress.h"
#include "core/base/workers.h"

enum {
    OFFERED_AT_ONCE = 2048,
    STACK_PLACES = 2 * BLOCK_PLACES,
    THIN_BATCH = SCAN_BATCH / 4,
    WORTH_SHARING = 2 * SCAN_BATCH,
    REPORTED_OBJECTS = 1 << 16,
};

static const char purpose[] = "the marks";

/* One run. Its queue has the blocks in which objects wait, each at most once. */
struct marking {
    struct marker *marker;
    mark_follower *follow;
    void *context;
    uint64_t *waiting;      /* by place: marked, not yet followed, and on no stack */
    atomic_bool *is_queued; /* by block */
    atomic_bool wanted;     /* a worker is idle */
    atomic_bool offered;    /* the queue is not empty */
    pthread_mutex_t lock;   /* for all below */
    pthread_cond_t changed;
    uint32_t *queue; /* a ring */
    uint64_t block_count;
    uint64_t taken;
    uint64_t added;
    uint32_t busy;
    struct error *failure;
};

struct mark_stack {
    struct marking *marking;
    uint32_t worker;
    size_t depth;
    uint64_t unreported;
    uint64_t places[STACK_PLACES];
};

struct error *marker_open(const struct span_list *spans, struct marker *marker) {
    *marker = (struct marker){0};
    TRY(place_map_create(spans, &marker->places));
    return LARGE_ALLOCATE(marker->marks, bitmap_words(marker->places.place_count), purpose);
}

void marker_close(struct marker *marker) {
    place_map_free(&marker->places);
    large_free(marker->marks);
}

/* Moves the oldest `count` places to the bitmap. A bit is set before its block is looked at, and a
 * taker goes the other way round, so no object is left waiting in a block that is not queued. */
static void spill(struct mark_stack *stack, size_t count) {
    struct marking *marking = stack->marking;
    uint64_t *waiting = marking->waiting;
    size_t blocks = 0;
    for (size_t index = 0; index < count; index++) {
        const uint64_t place = stack->places[index];
        atomic_bool *is_queued = &marking->is_queued[place / BLOCK_PLACES];
        __builtin_prefetch(&waiting[stack->places[smaller(index + 16, count - 1)] / 64], 1);
        __atomic_fetch_or(&waiting[place / 64], UINT64_C(1) << (place % 64), __ATOMIC_SEQ_CST);
        if (!atomic_load(is_queued) && !atomic_exchange(is_queued, true)) {
            stack->places[blocks++] = place / BLOCK_PLACES;
        }
    }
    pthread_mutex_lock(&marking->lock);
    for (size_t index = 0; index < blocks; index++) {
        marking->queue[marking->added++ % marking->block_count] = (uint32_t)stack->places[index];
    }
    atomic_store_explicit(&marking->offered, marking->taken < marking->added, memory_order_relaxed);
    atomic_store_explicit(&marking->wanted, false, memory_order_relaxed);
    pthread_cond_broadcast(&marking->changed);
    pthread_mutex_unlock(&marking->lock);
    stack->depth -= count;
    memmove(stack->places, stack->places + count, stack->depth * sizeof(*stack->places));
}

/* The unmarked are picked out with no branch first, so that the bitmap's loads overlap. */
static inline void push_unmarked(struct mark_stack *stack, const uint64_t *addresses,
                                 size_t count) {
    const struct place_map map = stack->marking->marker->places;
    uint64_t *marks = stack->marking->marker->marks;
    uint64_t *top = stack->places + stack->depth;
    size_t unmarked = 0;
    for (size_t index = 0; index < count; index++) {
        top[index] = place_of_address(&map, addresses[index]);
        __builtin_prefetch(&marks[top[index] / 64]);
    }
    for (size_t index = 0; index < count; index++) {
        const uint64_t place = top[index];
        top[unmarked] = place;
        unmarked += ~(__atomic_load_n(&marks[place / 64], __ATOMIC_RELAXED) >> (place % 64)) & 1;
    }
    size_t claimed = 0;
    for (size_t index = 0; index < unmarked; index++) {
        const uint64_t place = top[index];
        const uint64_t bit = UINT64_C(1) << (place % 64);
        top[claimed] = place;
        claimed += (__atomic_fetch_or(&marks[place / 64], bit, __ATOMIC_RELAXED) & bit) == 0;
    }
    stack->depth += claimed;
}

CLONED_FOR_NEWER_PROCESSORS
void marker_offer(struct mark_stack *stack, const uint64_t *addresses, size_t count) {
    for (size_t done = 0; done < count; done += OFFERED_AT_ONCE) {
        if (stack->depth > STACK_PLACES - OFFERED_AT_ONCE) {
            spill(stack, stack->depth / 2);
        }
        push_unmarked(stack, addresses + done, smaller(count - done, OFFERED_AT_ONCE));
    }
}

CLONED_FOR_NEWER_PROCESSORS
static struct error *follow_batch(struct mark_stack *stack) {
    const struct marking *marking = stack->marking;
    const struct place_map map = marking->marker->places;
    const size_t taken = smaller(stack->depth, SCAN_BATCH);
    struct heap_location objects[SCAN_BATCH];
    size_t count = 0;
    stack->depth -= taken;
    stack->unreported += taken;
    for (size_t index = 0; index < taken; index++) {
        const uint64_t place = stack->places[stack->depth + index];
        if (place >= GRANULE_PLACES) {
            objects[count++] = place_location(&map, place);
        }
    }
    return marking->follow(marking->context, stack->worker, stack, objects, count);
}

/* Goes on with thin batches only if no other work is to be had: along a list, each of them waits
 * for its cache misses alone. */
static struct error *follow_stack(struct mark_stack *stack) {
    const atomic_bool *offered = &stack->marking->offered;
    while (stack->depth >= THIN_BATCH ||
           (stack->depth > 0 && !atomic_load_explicit(offered, memory_order_relaxed))) {
        if (stack->depth >= WORTH_SHARING &&
            atomic_load_explicit(&stack->marking->wanted, memory_order_relaxed)) {
            spill(stack, stack->depth / 2);
        }
        TRY(follow_batch(stack));
        if (stack->unreported >= REPORTED_OBJECTS) {
            progress_advance(stack->unreported);
            stack->unreported = 0;
            TRY(progress_check());
        }
    }
    return NULL;
}

static void take_block(struct mark_stack *stack, uint64_t block) {
    uint64_t *waiting = stack->marking->waiting;
    atomic_store(&stack->marking->is_queued[block], false);
    for (uint64_t word = block * BLOCK_PLACES / 64; word < (block + 1) * BLOCK_PLACES / 64;
         word++) {
        if (__atomic_load_n(&waiting[word], __ATOMIC_SEQ_CST) != 0) {
            uint64_t bits = __atomic_exchange_n(&waiting[word], 0, __ATOMIC_SEQ_CST);
            for (; bits != 0; bits &= bits - 1) {
                stack->places[stack->depth++] = word * 64 + (uint64_t)__builtin_ctzll(bits);
            }
        }
    }
}

/* With the lock held, which it lets go of meanwhile. Takes blocks enough for a batch. */
static void top_up(struct mark_stack *stack) {
    struct marking *marking = stack->marking;
    while (marking->taken < marking->added && stack->depth < SCAN_BATCH) {
        const uint32_t block = marking->queue[marking->taken++ % marking->block_count];
        atomic_store_explicit(&marking->offered, marking->taken < marking->added,
                              memory_order_relaxed);
        pthread_mutex_unlock(&marking->lock);
        take_block(stack, block);
        pthread_mutex_lock(&marking->lock);
    }
}

/* Likewise. Returns with an empty stack, or after a failure. */
static void work_on_queue(struct mark_stack *stack) {
    struct marking *marking = stack->marking;
    struct error *error = NULL;
    marking->busy++;
    do {
        top_up(stack);
        pthread_mutex_unlock(&marking->lock);
        error = follow_stack(stack);
        pthread_mutex_lock(&marking->lock);
    } while (error == NULL && marking->failure == NULL && stack->depth > 0);
    marking->busy--;
    if (marking->failure == NULL) {
        marking->failure = error;
    } else {
        error_free(error);
    }
}

static struct mark_stack *create_stack(struct marking *marking, uint32_t worker) {
    struct mark_stack *stack = allocate(1, sizeof(*stack));
    stack->marking = marking;
    stack->worker = worker;
    return stack;
}

static void mark_until_done(void *context, uint32_t worker) {
    struct marking *marking = context;
    struct mark_stack *stack = create_stack(marking, worker);
    pthread_mutex_lock(&marking->lock);
    while (marking->failure == NULL && (marking->taken < marking->added || marking->busy > 0)) {
        if (marking->taken < marking->added) {
            work_on_queue(stack);
        } else {
            atomic_store_explicit(&marking->wanted, true, memory_order_relaxed);
            pthread_cond_wait(&marking->changed, &marking->lock);
        }
    }
    pthread_cond_broadcast(&marking->changed);
    pthread_mutex_unlock(&marking->lock);
    free(stack);
}

static struct error *mark_from(struct marking *marking, const struct address_list *seeds) {
    TRY(LARGE_ALLOCATE(marking->waiting, marking->block_count * BLOCK_PLACES / 64, purpose));
    TRY(LARGE_ALLOCATE(marking->is_queued, marking->block_count, purpose));
    TRY(LARGE_ALLOCATE(marking->queue, marking->block_count, purpose));
    struct mark_stack *stack = create_stack(marking, 0);
    marker_offer(stack, seeds->items, seeds->count);
    spill(stack, stack->depth);
    free(stack);
    workers_run(mark_until_done, marking);
    return marking->failure;
}

struct error *marker_run(struct marker *marker, const struct address_list *seeds,
                         mark_follower *follow, void *context) {
    struct marking marking = {
        .marker = marker,
        .follow = follow,
        .context = context,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .block_count = marker->places.place_count / BLOCK_PLACES,
    };
    struct error *error = mark_from(&marking, seeds);
    large_free(marking.waiting);
    large_free(marking.is_queued);
    large_free(marking.queue);
    return error;
}
