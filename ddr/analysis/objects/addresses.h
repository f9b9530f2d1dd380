/* Network addresses in words. No name is looked up. */
#ifndef DDR_ANALYSIS_OBJECTS_ADDRESSES_H
#define DDR_ANALYSIS_OBJECTS_ADDRESSES_H

#include "ddr/model/object_reader.h"

/* An InetAddress as its toString: "db/192.0.2.7", or "/192.0.2.7" if it has no name. */
void inet_address_append(struct object_reader *reader, struct java_object address,
                         struct text *text);

/* An InetAddress and a port: "db/192.0.2.7:5432", "/[2001:db8:0:0:0:0:0:9]:443". */
void inet_endpoint_append(struct object_reader *reader, struct java_object address, uint16_t port,
                          struct text *text);

/* An InetSocketAddress, likewise. */
void inet_socket_address_append(struct object_reader *reader, struct java_object address,
                                struct text *text);

#endif
