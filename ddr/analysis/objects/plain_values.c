#include "ddr/analysis/objects/plain_values.h"

#include <time.h>

#include "ddr/analysis/history/throwables.h"
#include "ddr/analysis/objects/addresses.h"
#include "ddr/model/java_text.h"

#define NANOSECONDS INT64_C(1000000000)

enum {
    TEXT_UNITS_SHOWN = 4096,
    TEXT_UNITS_READ = 1 << 16,
};

typedef void value_appender(struct object_reader *reader, struct java_object object,
                            struct text *text);

static void append_string(struct object_reader *reader, struct java_object object, const char *name,
                          struct text *text) {
    struct arena arena = {0};
    const char *string = object_read_text(reader, object, name, &arena);
    text_append(text, string != NULL ? string : "null");
    arena_free(&arena);
}

static void append_day(struct text *text, int64_t year, int64_t month, int64_t day) {
    text_format(text, "%s%04" PRId64 "-%02" PRId64 "-%02" PRId64,
                year < 0 ? "-" : (year > 9999 ? "+" : ""), year < 0 ? -year : year, month, day);
}

/* In groups of three digits, and only those that are needed. */
static void append_fraction(struct text *text, int64_t nanoseconds) {
    int digits = 9;
    for (; nanoseconds != 0 && nanoseconds % 1000 == 0; digits -= 3) {
        nanoseconds /= 1000;
    }
    if (nanoseconds != 0) {
        text_format(text, ".%0*" PRId64, digits, nanoseconds);
    }
}

static void append_epoch(struct text *text, time_t seconds, int64_t nanoseconds) {
    struct tm parts;
    if (gmtime_r(&seconds, &parts) == NULL) {
        text_format(text, "%" PRId64 " seconds after 1970", (int64_t)seconds);
        return;
    }
    append_day(text, parts.tm_year + INT64_C(1900), parts.tm_mon + 1, parts.tm_mday);
    text_format(text, "T%02d:%02d:%02d", parts.tm_hour, parts.tm_min, parts.tm_sec);
    append_fraction(text, nanoseconds);
    text_append(text, "Z");
}

static void append_milliseconds(struct text *text, int64_t milliseconds, int64_t more_nanoseconds) {
    const int64_t rest = (milliseconds % 1000 + 1000) % 1000;
    append_epoch(text, milliseconds / 1000 - (milliseconds % 1000 < 0),
                 rest * (NANOSECONDS / 1000) + more_nanoseconds);
}

static void append_instant(struct object_reader *reader, struct java_object object,
                           struct text *text) {
    append_epoch(text, object_read_number(reader, object, "seconds"),
                 object_read_number(reader, object, "nanos"));
}

static void refuse_unsettled(struct object_reader *reader) {
    object_reader_fail(reader, error_create(ERROR_NOT_FOUND, "its time is not worked out yet"));
}

static void append_date(struct object_reader *reader, struct java_object object,
                        struct text *text) {
    /* Setters change the calendar's fields, and the time follows when it is next asked for. */
    const struct java_object calendar = object_read_object(reader, object, "cdate");
    if (calendar.type != NULL && object_read_number(reader, calendar, "normalized") == 0) {
        refuse_unsettled(reader);
    }
    append_milliseconds(text, object_read_number(reader, object, "fastTime"),
                        class_extends(object.type, "java.sql.Timestamp")
                            ? object_read_number(reader, object, "nanos")
                            : 0);
}

static void append_calendar(struct object_reader *reader, struct java_object object,
                            struct text *text) {
    if (object_read_number(reader, object, "isTimeSet") == 0) {
        refuse_unsettled(reader);
    }
    append_milliseconds(text, object_read_number(reader, object, "time"), 0);
}

static void append_local_date(struct object_reader *reader, struct java_object object,
                              struct text *text) {
    append_day(text, (int32_t)object_read_number(reader, object, "year"),
               object_read_number(reader, object, "month"),
               object_read_number(reader, object, "day"));
}

static void append_local_time(struct object_reader *reader, struct java_object object,
                              struct text *text) {
    const int64_t second = object_read_number(reader, object, "second");
    const int64_t nanoseconds = object_read_number(reader, object, "nano");
    text_format(text, "%02" PRId64 ":%02" PRId64, object_read_number(reader, object, "hour"),
                object_read_number(reader, object, "minute"));
    if (second != 0 || nanoseconds != 0) {
        text_format(text, ":%02" PRId64, second);
        append_fraction(text, nanoseconds);
    }
}

static void append_local_date_time(struct object_reader *reader, struct java_object object,
                                   struct text *text) {
    append_local_date(reader, object_read_object(reader, object, "date"), text);
    text_append(text, "T");
    append_local_time(reader, object_read_object(reader, object, "time"), text);
}

static void append_zoned(struct object_reader *reader, struct java_object object,
                         struct text *text) {
    const struct java_object offset = object_read_object(reader, object, "offset");
    const struct java_object zone =
        object_has_field(object, "zone") ? object_read_object(reader, object, "zone") : offset;
    append_local_date_time(reader, object_read_object(reader, object, "dateTime"), text);
    append_string(reader, offset, "id", text);
    if (zone.address != offset.address) {
        text_append(text, "[");
        append_string(reader, zone, "id", text);
        text_append(text, "]");
    }
}

static void append_duration(struct object_reader *reader, struct java_object object,
                            struct text *text) {
    const int64_t stored = object_read_number(reader, object, "seconds");
    uint32_t fraction = (uint32_t)object_read_number(reader, object, "nanos");
    const char *sign = stored < 0 ? "-" : "";
    uint64_t seconds = stored < 0 ? -(uint64_t)stored : (uint64_t)stored;
    if (stored < 0 && fraction > 0) {
        seconds--;
        fraction = (uint32_t)NANOSECONDS - fraction;
    }
    text_append(text, "PT");
    if (seconds >= 3600) {
        text_format(text, "%s%" PRIu64 "H", sign, seconds / 3600);
    }
    if (seconds % 3600 >= 60) {
        text_format(text, "%s%" PRIu64 "M", sign, seconds % 3600 / 60);
    }
    if (seconds % 60 == 0 && fraction == 0 && seconds != 0) {
        return;
    }
    text_format(text, "%s%" PRIu64, sign, seconds % 60);
    int digits = 9;
    for (; fraction != 0 && fraction % 10 == 0; digits--) {
        fraction /= 10;
    }
    if (fraction != 0) {
        text_format(text, ".%0*" PRIu32, digits, fraction);
    }
    text_append(text, "S");
}

static void append_uuid(struct object_reader *reader, struct java_object object,
                        struct text *text) {
    const uint64_t high = (uint64_t)object_read_number(reader, object, "mostSigBits");
    const uint64_t low = (uint64_t)object_read_number(reader, object, "leastSigBits");
    text_format(text, "%08" PRIx64 "-%04" PRIx64 "-%04" PRIx64 "-%04" PRIx64 "-%012" PRIx64,
                high >> 32, high >> 16 & 0xffff, high & 0xffff, low >> 48, low << 16 >> 16);
}

static const struct {
    const char *class_name;
    value_appender *append;
} appenders[] = {
    {"java.net.InetAddress", inet_address_append},
    {"java.net.InetSocketAddress", inet_socket_address_append},
    {"java.util.Date", append_date},
    {"java.util.Calendar", append_calendar},
    {"java.time.Instant", append_instant},
    {"java.time.LocalDate", append_local_date},
    {"java.time.LocalTime", append_local_time},
    {"java.time.LocalDateTime", append_local_date_time},
    {"java.time.OffsetDateTime", append_zoned},
    {"java.time.ZonedDateTime", append_zoned},
    {"java.time.Duration", append_duration},
    {"java.util.UUID", append_uuid},
    {"java.lang.StackTraceElement", trace_element_append},
    {"java.lang.Throwable", throwable_append_title},
};

struct error *plain_value_append(struct vm *vm, const struct java_object *object, struct text *text,
                                 bool *known) {
    struct object_reader reader = {.vm = vm};
    struct text value = {0};
    for (size_t index = 0; index < COUNT_OF(appenders); index++) {
        if (class_extends(object->type, appenders[index].class_name)) {
            appenders[index].append(&reader, *object, &value);
            break;
        }
    }
    *known = reader.error == NULL && value.length > 0;
    text_append(text, *known ? text_string(&value) : "");
    text_free(&value);
    /* Other libraries, as Android's, have other fields: the object is then like any other. */
    if (reader.error != NULL && reader.error->kind == ERROR_NOT_FOUND) {
        error_free(reader.error);
        return NULL;
    }
    return reader.error;
}

/* Nine in ten of the bytes are printable ASCII, or parts of UTF-8 sequences. */
static bool reads_as_text(const uint8_t *bytes, size_t count) {
    size_t others = 0;
    for (size_t index = 0; index < count; index++) {
        const uint8_t byte = bytes[index];
        const size_t following =
            byte < 0xc2 || byte > 0xf4 ? 0 : 1U + (byte >= 0xe0) + (byte >= 0xf0);
        size_t found = 0;
        while (found < following && index + found + 1 < count &&
               (bytes[index + found + 1] & 0xc0) == 0x80) {
            found++;
        }
        if (following > 0 && found == following) {
            index += found;
        } else if (byte > '~' || (byte < ' ' && byte != '\t' && byte != '\r' && byte != '\n')) {
            others++;
        }
    }
    return others * 10 <= count;
}

struct error *array_append_text(struct vm *vm, const struct java_object *array, struct text *text) {
    const char type = array->type->element_type;
    if (array->type->kind != CLASS_PRIMITIVE_ARRAY || (type != 'B' && type != 'C') ||
        array->length == 0) {
        return NULL;
    }
    uint32_t count = (uint32_t)smaller(array->length, TEXT_UNITS_READ);
    uint16_t *units = allocate(count, sizeof(*units));
    const uint8_t *bytes = (const uint8_t *)units;
    struct error *error = vm_read_primitives(vm, array, 0, count, units);
    while (count > 0 && (type == 'B' ? bytes[count - 1] : units[count - 1]) == 0) {
        count--;
    }
    const uint32_t shown = (uint32_t)smaller(count, TEXT_UNITS_SHOWN);
    if (error == NULL && shown > 0 && (type == 'C' || reads_as_text(bytes, shown))) {
        if (type == 'C') {
            java_append_utf16(text, units, shown);
        } else {
            text_append_bytes(text, bytes, shown);
        }
        text_append(text, shown < count || array->length > TEXT_UNITS_READ ? "..." : "");
    }
    free(units);
    return error;
}
