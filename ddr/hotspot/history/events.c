/* The ring buffers that hs_err prints as "events", as events.hpp defines them.
 *
 * vmStructs does not describe them, and libjvm may be stripped, so they are found by their shape:
 * a variable of libjvm points at each log, and each record's text points at itself. */
#include <math.h>

#include "core/base/address_map.h"
#include "core/base/limits.h"
#include "ddr/hotspot/flags.h"
#include "ddr/hotspot/history/history.h"

enum {
    WORD = 8,
    /* A log: a vtable, the next log, a Mutex, a title, perhaps a short name, and then its ring. */
    LOG_NEXT = 8,
    LOG_MOST_BYTES = 512,
    RING_INDEX = 4,
    RING_COUNT = 8,
    RING_RECORDS = 16,
    /* A record: its time, its thread, a pointer to its text, and the text. */
    RECORD_THREAD = 8,
    RECORD_POINTER = 16,
    RECORD_TEXT = 24,
    RECORD_MOST_BYTES = 8192,
};

struct ring {
    const char *title;
    uint64_t length;
    uint64_t next_index;
    uint64_t count;
    uint64_t records;
    uint64_t record_bytes;
};

struct events {
    struct event_history history;
    struct arena arena;
};

struct search {
    const struct memory *memory;
    const struct module *jvm;
    struct address_map seen;
    struct events *events;
    struct notes *notes;
};

static uint64_t peek(const struct search *search, uint64_t address, size_t width) {
    uint64_t value = 0;
    return memory_peek(search->memory, address, width, &value) ? value : 0;
}

static bool is_in_jvm(const struct search *search, uint64_t address) {
    return address >= search->jvm->start && address < search->jvm->end;
}

static bool is_record(const struct search *search, uint64_t address) {
    return address != 0 && peek(search, address + RECORD_POINTER, WORD) == address + RECORD_TEXT;
}

static bool read_ring(const struct search *search, uint64_t address, struct ring *ring) {
    const uint64_t last = peek(search, address - WORD, WORD);
    if (!is_in_jvm(search, last)) {
        return false;
    }
    const uint64_t before = peek(search, address - WORD - WORD, WORD);
    *ring = (struct ring){.length = peek(search, address, sizeof(int32_t)),
                          .next_index = peek(search, address + RING_INDEX, sizeof(int32_t)),
                          .count = peek(search, address + RING_COUNT, sizeof(int32_t)),
                          .records = peek(search, address + RING_RECORDS, WORD),
                          .record_bytes = RECORD_TEXT};
    if (ring->length > LIMIT_LOG_EVENTS || ring->next_index >= ring->length ||
        ring->count > ring->length || !is_record(search, ring->records)) {
        return false;
    }
    while (ring->record_bytes < RECORD_MOST_BYTES &&
           !is_record(search, ring->records + ring->record_bytes)) {
        ring->record_bytes += WORD;
    }
    return succeeded(
        memory_string(search->memory, is_in_jvm(search, before) ? before : last, &ring->title));
}

static bool read_log(const struct search *search, uint64_t log, struct ring *ring) {
    const bool has_vtable = is_in_jvm(search, peek(search, log, WORD));
    for (uint64_t offset = LOG_NEXT + WORD; has_vtable && offset < LOG_MOST_BYTES; offset += WORD) {
        if (read_ring(search, log + offset, ring)) {
            return true;
        }
    }
    return false;
}

static bool add_event(struct search *search, const struct ring *ring, uint64_t record) {
    const uint64_t time = peek(search, record, WORD);
    struct vm_event event = {.log = ring->title,
                             .thread = peek(search, record + RECORD_THREAD, WORD)};
    memcpy(&event.seconds, &time, sizeof(event.seconds));
    const char *text = NULL;
    if (!is_record(search, record) || !isfinite(event.seconds) || event.seconds < 0 ||
        event.seconds > LIMIT_UPTIME_SECONDS ||
        !succeeded(memory_string(search->memory, record + RECORD_TEXT, &text))) {
        return false;
    }
    size_t length = strnlen(text, ring->record_bytes - RECORD_TEXT);
    while (length > 0 && text[length - 1] == '\n') {
        length--;
    }
    event.text = arena_copy(&search->events->arena, text, length);
    VECTOR_PUSH(&search->events->history.events, event);
    return true;
}

static void add_log(struct search *search, const struct ring *ring) {
    if (address_map_get(&search->seen, ring->records) != NULL) {
        return;
    }
    address_map_put(&search->seen, ring->records, search);
    const bool is_full = ring->count == ring->length;
    VECTOR_PUSH(&search->events->history.logs, (struct event_log){ring->title, is_full});
    for (uint64_t number = 0; number < ring->count; number++) {
        const uint64_t index = ((is_full ? ring->next_index : 0) + number) % ring->length;
        if (!add_event(search, ring, ring->records + index * ring->record_bytes)) {
            notes_gap(search->notes, "the log \"%s\" has damaged records", ring->title);
        }
    }
}

/* Logs are chained, newest first. Only the head of the chain is sure to be in a variable. */
static void add_chain(struct search *search, uint64_t log) {
    struct ring ring;
    while (log != 0 && address_map_get(&search->seen, log) == NULL &&
           read_log(search, log, &ring)) {
        address_map_put(&search->seen, log, search);
        add_log(search, &ring);
        log = peek(search, log + LOG_NEXT, WORD);
    }
}

static void search_variables(struct search *search) {
    const struct memory *memory = search->memory;
    for (size_t index = memory_first_after(memory, search->jvm->start);
         index < memory->segments.count && memory->segments.items[index].start < search->jvm->end;
         index++) {
        const struct segment *segment = &memory->segments.items[index];
        if ((segment->permissions & SEGMENT_WRITABLE) == 0 || segment->state != SEGMENT_PRESENT) {
            continue;
        }
        const uint64_t size = smaller(segment->end, search->jvm->end) - segment->start;
        for (uint64_t offset = 0; offset + WORD <= size; offset += WORD) {
            const uint64_t word = load_u64(segment->bytes + offset);
            if (word % WORD == 0 && !is_in_jvm(search, word)) {
                add_chain(search, word);
            }
        }
    }
}

static int compare_events(const void *left, const void *right) {
    const struct vm_event *first = left;
    const struct vm_event *second = right;
    const int order = (first->seconds > second->seconds) - (first->seconds < second->seconds);
    return order != 0 ? order : strcmp(first->log, second->log);
}

/* Every release has these, so one that is not found has been damaged. */
static void note_lost_logs(const struct event_history *history, struct notes *notes) {
    static const char *const titles[] = {"Events", "Internal exceptions", "Deoptimization events",
                                         "GC Heap "};
    for (size_t title = 0; title < COUNT_OF(titles); title++) {
        bool found = false;
        for (size_t index = 0; index < history->logs.count; index++) {
            found = found || string_starts_with(history->logs.items[index].title, titles[title]);
        }
        if (!found) {
            notes_gap(notes, "the log whose title begins \"%s\" cannot be found", titles[title]);
        }
    }
}

static struct error *build_events(void *owner, void *product, struct notes *notes) {
    struct hotspot *hotspot = owner;
    struct events *events = product;
    if (hotspot_flag(hotspot, "LogEvents", 1) == 0) {
        return error_create(ERROR_UNSUPPORTED,
                            "this VM kept no events: it ran with -XX:-LogEvents");
    }
    struct search search = {.memory = hotspot->memory,
                            .jvm = module_named(hotspot->process, "libjvm.so"),
                            .events = events,
                            .notes = notes};
    search_variables(&search);
    address_map_free(&search.seen);
    if (events->history.logs.count == 0) {
        return error_create(ERROR_NOT_FOUND, "the VM's event logs cannot be found in this core");
    }
    note_lost_logs(&events->history, notes);
    VECTOR_SORT(&events->history.events, compare_events);
    return NULL;
}

static void release_events(void *product) {
    struct events *events = product;
    VECTOR_FREE(&events->history.events);
    VECTOR_FREE(&events->history.logs);
    arena_free(&events->arena);
}

struct error *hotspot_events(struct vm *vm, struct notes *notes,
                             const struct event_history **history) {
    static const struct lazy_recipe recipe = {sizeof(struct events), build_events, release_events};
    const struct events *events = NULL;
    TRY(lazy_get(&vm->lazies, &recipe, vm, notes, &events));
    *history = &events->history;
    return NULL;
}
