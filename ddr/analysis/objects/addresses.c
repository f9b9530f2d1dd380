/* The fields are those of InetAddress.java, Inet6Address.java and InetSocketAddress.java. */
#include "ddr/analysis/objects/addresses.h"

enum {
    IPV6_BYTES = 16
};

static void append_name(struct object_reader *reader, struct java_object holder, const char *field,
                        struct text *text) {
    struct arena arena = {0};
    const char *name = object_read_text(reader, holder, field, &arena);
    text_append(text, name != NULL ? name : "");
    arena_free(&arena);
}

static void append_version_6(struct object_reader *reader, struct java_object holder,
                             struct text *text) {
    const struct java_object array = object_read_object(reader, holder, "ipaddress");
    uint8_t bytes[IPV6_BYTES] = {0};
    object_reader_fail(reader,
                       array.length == IPV6_BYTES && array.type->element_type == 'B'
                           ? vm_read_primitives(reader->vm, &array, 0, IPV6_BYTES, bytes)
                           : error_at(ERROR_DAMAGED, holder.address, "it holds no IPv6 address"));
    for (size_t index = 0; index < IPV6_BYTES; index += 2) {
        text_format(text, "%s%x", index > 0 ? ":" : "", bytes[index] << 8 | bytes[index + 1]);
    }
    const struct java_object interface = object_read_object(reader, holder, "scope_ifname");
    if (interface.type != NULL) {
        text_append(text, "%");
        append_name(reader, interface, "name", text);
    } else if (object_read_number(reader, holder, "scope_id_set") != 0) {
        text_format(text, "%%%" PRId64, object_read_number(reader, holder, "scope_id"));
    }
}

static void append_address(struct object_reader *reader, struct java_object address, bool brackets,
                           struct text *text) {
    const struct java_object holder = object_read_object(reader, address, "holder");
    append_name(reader, holder, "hostName", text);
    if (object_has_field(address, "holder6")) {
        text_append(text, brackets ? "/[" : "/");
        append_version_6(reader, object_read_object(reader, address, "holder6"), text);
        text_append(text, brackets ? "]" : "");
        return;
    }
    const uint32_t number = (uint32_t)object_read_number(reader, holder, "address");
    text_format(text, "/%u.%u.%u.%u", number >> 24, number >> 16 & 0xff, number >> 8 & 0xff,
                number & 0xff);
}

void inet_address_append(struct object_reader *reader, struct java_object address,
                         struct text *text) {
    append_address(reader, address, false, text);
}

void inet_endpoint_append(struct object_reader *reader, struct java_object address, uint16_t port,
                          struct text *text) {
    append_address(reader, address, true, text);
    text_format(text, ":%u", port);
}

void inet_socket_address_append(struct object_reader *reader, struct java_object address,
                                struct text *text) {
    const struct java_object holder = object_read_object(reader, address, "holder");
    const struct java_object resolved = object_read_object(reader, holder, "addr");
    const uint16_t port = (uint16_t)object_read_number(reader, holder, "port");
    if (resolved.type != NULL) {
        inet_endpoint_append(reader, resolved, port, text);
    } else {
        append_name(reader, holder, "hostname", text);
        text_format(text, "/<unresolved>:%u", port);
    }
}
