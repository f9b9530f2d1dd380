/* Runs one source's bytes through OpenCSD. */
#ifndef CORE_CORESIGHT_DECODER_H
#define CORE_CORESIGHT_DECODER_H

#include <opencsd/c_api/opencsd_c_api.h>

#include "core/coresight/trace.h"

/* Bytes that OpenCSD gives up on come as an OCSD_GEN_TRC_ELEM_NO_SYNC for a bad packet. */
typedef struct error *element_visitor(void *context, uint64_t offset,
                                      const ocsd_generic_trace_elem *element);

MUST_USE struct error *decode_elements(const struct trace_source *source,
                                       const struct memory *memory, element_visitor *visit,
                                       void *context, struct notes *notes);

#endif
