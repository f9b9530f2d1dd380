#include "cli/commands/threads/each_stack.h"

#include <xxhash.h>

#include "core/base/address_map.h"
#include "ddr/analysis/threads/target_threads.h"

/* The ways in which a record can name a thread, the most exact first. */
enum thread_key {
    KEY_JAVA_ID,
    KEY_OS_ID,
    KEY_NAME,
    KEY_OBJECT,
    KEY_COUNT
};

struct same_key {
    const struct java_thread *thread;
    struct same_key *next;
};

struct thread_feed {
    struct address_map keys[KEY_COUNT];
    struct address_map taken;
    struct thread_list *threads;
    struct arena arena;
    size_t records;
};

static uint64_t name_key(const char *name) {
    return name != NULL ? XXH3_64bits(name, strlen(name)) : 0;
}

static void index_thread(struct thread_feed *feed, const struct java_thread *thread) {
    const uint64_t keys[KEY_COUNT] = {thread->id, thread->tid, name_key(thread->name),
                                      thread->object};
    for (enum thread_key key = 0; key < KEY_COUNT; key++) {
        const struct same_key link = {thread, address_map_get(&feed->keys[key], keys[key])};
        if (keys[key] != 0) {
            address_map_put(&feed->keys[key], keys[key],
                            arena_copy(&feed->arena, &link, sizeof(link)));
        }
    }
}

static bool take_threads(struct thread_feed *feed, enum thread_key key, uint64_t value) {
    const struct same_key *first = address_map_get(&feed->keys[key], value);
    if (first == NULL || address_map_get(&feed->taken, (uintptr_t)first) != NULL) {
        return first != NULL;
    }
    address_map_put(&feed->taken, (uintptr_t)first, first);
    for (const struct same_key *link = first; link != NULL; link = link->next) {
        if (address_map_get(&feed->taken, (uintptr_t)link->thread) == NULL) {
            address_map_put(&feed->taken, (uintptr_t)link->thread, link);
            VECTOR_PUSH(feed->threads, link->thread);
        }
    }
    return true;
}

static bool take_by_number(struct thread_feed *feed, enum thread_key key,
                           const struct value *number) {
    return number->kind == VALUE_NUMBER && take_threads(feed, key, (uint64_t)number->number);
}

static struct error *feed_threads(void *context, const struct record *record) {
    struct thread_feed *feed = context;
    const struct value *names = record_value(record, "threads");
    const char *name =
        record_text(record, strcmp(record->schema->type, "thread") == 0 ? "name" : "thread");
    feed->records++;
    for (size_t index = 0; names->kind == VALUE_LIST && index < names->count; index++) {
        if (names->items[index].kind == VALUE_TEXT) {
            take_threads(feed, KEY_NAME, name_key(names->items[index].text));
        }
    }
    if (!take_by_number(feed, KEY_JAVA_ID, record_value(record, "id")) &&
        !take_by_number(feed, KEY_OS_ID, record_value(record, "tid")) &&
        !take_threads(feed, KEY_NAME, name_key(name))) {
        take_threads(feed, KEY_OBJECT, record_object(record));
    }
    return NULL;
}

static struct error *take_piped_threads(struct call *call, struct thread_list *threads) {
    const struct thread_list *all = NULL;
    TRY(target_threads(call->target, true, call->notes, &all));
    struct thread_feed feed = {.threads = threads};
    for (size_t index = all->count; index-- > 0;) {
        index_thread(&feed, all->items[index]);
    }
    struct error *error = call_each_record(call, feed_threads, &feed);
    if (error == NULL && feed.records > 0 && threads->count == 0) {
        error = error_create(ERROR_USAGE, "the records in the pipe name no live thread");
    }
    for (enum thread_key key = 0; key < KEY_COUNT; key++) {
        address_map_free(&feed.keys[key]);
    }
    address_map_free(&feed.taken);
    arena_free(&feed.arena);
    return error;
}

struct error *call_threads(struct call *call, const char *otherwise, struct thread_list *threads) {
    const char *word = call->arguments[0];
    if (!call_is_piped(call)) {
        return target_find_threads(call->target, word != NULL ? word : otherwise, call->notes,
                                   threads);
    }
    return word == NULL ? take_piped_threads(call, threads)
                        : error_create(ERROR_USAGE, "name the threads or pipe them in, not both");
}

struct error *call_each_stack(struct call *call, stack_visitor *visit) {
    struct thread_list threads = {0};
    struct error *error = call_threads(call, NULL, &threads);
    for (size_t index = 0; index < threads.count && error == NULL; index++) {
        struct stack stack = {0};
        error = target_stack(call->target, threads.items[index], call->notes, &stack);
        if (error == NULL) {
            error = visit(call, threads.items[index], &stack);
        }
        stack_free(&stack);
    }
    VECTOR_FREE(&threads);
    return error;
}
