#include "tests/support/scribble.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/text.h"
#include "core/base/vector.h"

enum {
    MOST_SECONDS = 90,
    MOST_KIBIBYTES = 2 << 20, /* resident, with room for a sanitizer's own */
};

struct victim {
    const struct scribbling *scribbling;
    const char *dump;
    const char *script;
    uint8_t *bytes;
    uint64_t size;
    uint64_t random;
    uint32_t runs;
};

static const char *either(const char *given, const char *otherwise) {
    return given != NULL ? given : otherwise;
}

/* By the first word of a command's arguments, so that a new kind of argument fails the test. */
static const char *words_for(const struct scribbling *scribbling, const char *arguments) {
    const char *class_name = either(scribbling->class_name, "java.lang.String");
    const char *object = either(scribbling->object, "java.lang.String.class");
    const char *address = either(scribbling->address, object);
    const char *const words[][2] = {
        {"CLASS", class_name},
        {"OBJ", object},
        {"PATH", object},
        {"ADDRESS", address},
        {"WORD", address},
        {"METHOD", format("%s.*", class_name)},
        {"THREAD", "all"},
        {"FILE", "written"},
        {"save", "save written"},
        {"NAME", ""},
        {"COMMAND", ""},
        {"KIND", ""},
        {"ID", ""},
        {"TEXT", ""},
        {"PATTERN", ""},
        {"LOG", ""},
        {"QUERY", "'SELECT count(*) FROM objects'"},
    };
    arguments += strspn(arguments, "[");
    for (size_t index = 0; index < COUNT_OF(words); index++) {
        if (strncmp(arguments, words[index][0], strlen(words[index][0])) == 0) {
            return words[index][1];
        }
    }
    ck_assert_msg(arguments[0] == '\0', "teach words_for what to give for %s", arguments);
    return "";
}

static void add_lines(const struct scribbling *scribbling, json_t *command, struct text *script) {
    const char *name = text_of(command, "name");
    const char *input = json_string_value(json_object_get(command, "input"));
    /* Filters never see the dump. */
    if (strcmp(name, "quit") == 0 || (input != NULL && strcmp(input, "records") == 0)) {
        return;
    }
    const char *arguments = either(json_string_value(json_object_get(command, "arguments")), "");
    const char *words = words_for(scribbling, arguments);
    text_format(script, "!%s %s\n", name, words);
    if (arguments[0] == '[' && words[0] != '\0') {
        text_format(script, "!%s\n", name);
    }
    const char *option = NULL;
    json_t *meaning = NULL;
    json_object_foreach(json_object_get(command, "options"), option, meaning) {
        if (strchr(option, ' ') == NULL) {
            text_format(script, "!%s %s %s\n", name, words, option);
        }
    }
}

static const char *write_script(const struct scribbling *scribbling) {
    json_t *commands = records_of_type(INQUEST("--json", "--help", "all").records, "command");
    ck_assert_uint_gt(json_array_size(commands), 30);
    struct text script = {0};
    for (size_t index = 0; index < json_array_size(commands); index++) {
        add_lines(scribbling, json_array_get(commands, index), &script);
    }
    const char *path = scratch_path("every-command");
    write_file(path, script.bytes, script.length);
    text_free(&script);
    return path;
}

static void run_commands(struct victim *victim, const char *damage) {
    const char *options = format("--no-cache %s %s", victim->runs++ % 2 == 0 ? "" : "--json",
                                 either(victim->scribbling->options, ""));
    const struct outcome outcome =
        run_shell("cd '%s' && command time -q -f %%M -o peak timeout -s KILL %d \"$INQUEST\" '%s' "
                  "%s -f '%s' 2>&1 >/dev/null | tail -c 6000",
                  scratch_path(""), MOST_SECONDS, victim->dump, options, victim->script);
    const long peak = atol(read_file(scratch_path("peak"), NULL));
    if (outcome.status <= 3 && peak <= MOST_KIBIBYTES + (long)(victim->size >> 10)) {
        return;
    }
    const char *kept = run_shell("cd \"$(mktemp -d)\" && cp -r --sparse=always '%s' '%s' . && "
                                 "printf %%s \"$PWD\"",
                                 victim->dump, victim->script)
                           .output;
    ck_abort_msg("status %d (137 is a hang) and %ld KiB after %s. To repeat it:\n"
                 "cd %s && inquest damaged %s -f every-command\n%.3000s",
                 outcome.status, peak, damage, kept, options, outcome.output);
}

static uint64_t choose_offset(struct victim *victim) {
    const struct scribbling *scribbling = victim->scribbling;
    const struct file_range range =
        scribbling->range_count > 0
            ? scribbling->ranges[next_random(&victim->random) % scribbling->range_count]
            : (struct file_range){0, victim->size};
    uint64_t offset = 0;
    for (uint32_t attempt = 0; attempt == 0 || (attempt < 1000 && victim->bytes[offset] == 0);
         attempt++) {
        offset =
            (range.start + next_random(&victim->random) % (range.end - range.start)) % victim->size;
    }
    return offset;
}

struct scribble {
    uint64_t offset;
    size_t length;
    uint8_t original[8];
};

/* A flipped bit, or a few bytes of zeros, ones, noise, or what lies elsewhere in the file. The
 * last makes links that are plausible and wrong, and so cycles. */
static struct scribble scribble_once(struct victim *victim) {
    const uint64_t choice = next_random(&victim->random);
    const size_t width = (size_t)1 << (choice % 4);
    struct scribble scribble = {.offset = choose_offset(victim) / width * width};
    scribble.length = smaller(width, victim->size - scribble.offset);
    uint8_t *place = victim->bytes + scribble.offset;
    memcpy(scribble.original, place, scribble.length);
    uint64_t value = next_random(&victim->random);
    const uint64_t kind = (choice >> 8) % 6;
    if (kind == 0) {
        place[value % scribble.length] ^= (uint8_t)(1 << ((choice >> 16) % 8));
    } else if (kind <= 3) {
        value = kind == 1 ? 0 : kind == 2 ? UINT64_MAX : value;
        memcpy(place, &value, scribble.length);
    } else {
        const uint64_t near = scribble.offset - smaller(scribble.offset, width * (value % 32));
        const uint64_t source = kind == 4 ? near : choose_offset(victim) / width * width;
        memmove(place, victim->bytes + source, smaller(scribble.length, victim->size - source));
    }
    return scribble;
}

static void run_scribbled(struct victim *victim, uint32_t number) {
    VECTOR(struct scribble) scribbles = {0};
    while (scribbles.count < victim->scribbling->scribbles) {
        VECTOR_PUSH(&scribbles, scribble_once(victim));
    }
    run_commands(victim, format("scribbling on copy %u", number));
    while (scribbles.count > 0) {
        const struct scribble *last = &scribbles.items[--scribbles.count];
        memcpy(victim->bytes + last->offset, last->original, last->length);
    }
    VECTOR_FREE(&scribbles);
}

void scribble_and_run(const struct scribbling *scribbling) {
    struct victim victim = {.scribbling = scribbling,
                            .dump = scratch_path("damaged"),
                            .script = write_script(scribbling),
                            .random = scribbling->seed};
    const struct outcome copied =
        run_shell("rm -rf '%2$s' && cp -rL --sparse=always '%1$s' '%2$s' && chmod -R u+w '%2$s'",
                  scribbling->dump, victim.dump);
    assert_status(copied, 0);
    const char *path =
        scribbling->file != NULL ? format("%s/%s", victim.dump, scribbling->file) : victim.dump;
    const int descriptor = open(path, O_RDWR | O_CLOEXEC);
    struct stat status;
    ck_assert(descriptor >= 0 && fstat(descriptor, &status) == 0);
    victim.size = (uint64_t)status.st_size;
    victim.bytes = mmap(NULL, victim.size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    ck_assert(victim.bytes != MAP_FAILED);
    for (uint32_t number = 0; number < scribbling->scribbled_copies; number++) {
        run_scribbled(&victim, number);
    }
    munmap(victim.bytes, victim.size);
    /* One cut in each of as many equal parts, from the last part to the first. */
    for (uint64_t part = scribbling->cut_copies; part-- > 0;) {
        const uint64_t length = (part * victim.size + next_random(&victim.random) % victim.size) /
                                scribbling->cut_copies;
        ck_assert_int_eq(ftruncate(descriptor, (off_t)length), 0);
        run_commands(&victim, format("a cut at %" PRIu64, length));
    }
    close(descriptor);
}
