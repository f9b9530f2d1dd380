#include "core/coresight/decoder.h"

#include <string.h>

#include "core/base/limits.h"
#include "core/base/progress.h"

enum {
    BLOCK_BYTES = 1 << 12,
    /* Each block of a DSTREAM capture ends in 8 bytes of the probe's own. */
    DSTREAM_BLOCK_BYTES = 512,
    DSTREAM_TRACE_BYTES = 504,
};

struct decoding {
    const struct trace_source *source;
    enum trace_protocol protocol; /* that OpenCSD is asked for */
    const struct memory *memory;  /* null when only packets are wanted */
    element_visitor *visit_element;
    packet_visitor *visit_packet;
    void *context;
    struct error *error;
    uint64_t bytes_walked; /* of code, since the last element */
};

union configuration {
    ocsd_etmv3_cfg etm3;
    ocsd_ptm_cfg ptm;
    ocsd_etmv4_cfg etm4;
    ocsd_ete_cfg ete;
};

static const struct {
    const char *decoder;
    ocsd_trace_protocol_t packets;
} protocols[] = {
    [PROTOCOL_ETM3] = {OCSD_BUILTIN_DCD_ETMV3, OCSD_PROTOCOL_ETMV3},
    [PROTOCOL_PTM] = {OCSD_BUILTIN_DCD_PTM, OCSD_PROTOCOL_PTM},
    [PROTOCOL_ETM4] = {OCSD_BUILTIN_DCD_ETMV4I, OCSD_PROTOCOL_ETMV4I},
    [PROTOCOL_ETE] = {OCSD_BUILTIN_DCD_ETE, OCSD_PROTOCOL_ETE},
};

static const struct buffer_layout {
    uint32_t unit; /* OpenCSD takes whole multiples of this */
    uint32_t block_bytes;
    uint32_t trace_bytes; /* at the start of each block */
    uint32_t deformatter_flags;
} buffer_layouts[] = {
    [BUFFER_UNFRAMED] = {1, BLOCK_BYTES, BLOCK_BYTES, OCSD_DFRMTR_FRAME_MEM_ALIGN},
    [BUFFER_FRAMES] = {OCSD_DFRMTR_FRAME_SIZE, BLOCK_BYTES, BLOCK_BYTES,
                       OCSD_DFRMTR_FRAME_MEM_ALIGN},
    [BUFFER_DSTREAM] = {4, DSTREAM_BLOCK_BYTES, DSTREAM_TRACE_BYTES,
                        OCSD_DFRMTR_HAS_FSYNCS | OCSD_DFRMTR_HAS_HSYNCS},
};

/* OpenCSD counts only the bytes of trace, and wants no gaps; users see offsets in the file. */
static uint64_t file_offset(const struct trace_source *source, uint64_t index) {
    const struct buffer_layout *layout = &buffer_layouts[source->format];
    return index / layout->trace_bytes * layout->block_bytes + index % layout->trace_bytes;
}

struct wanted_register {
    const char *name;
    uint32_t *value;
    bool required;
};

static struct error *read_registers(const struct ini_file *device,
                                    const struct wanted_register *registers, size_t count) {
    for (size_t index = 0; index < count; index++) {
        const char *unused = NULL;
        uint64_t value = 0;
        if (registers[index].required) {
            TRY(ini_require(device, "regs", registers[index].name, &unused));
        }
        TRY(ini_number(device, ini_entry(device, "regs", registers[index].name), &value));
        *registers[index].value = (uint32_t)value;
    }
    return NULL;
}

static struct error *configure_etm4(const struct trace_source *source, ocsd_etmv4_cfg *etm4) {
    const struct wanted_register registers[] = {
        {"TRCCONFIGR", &etm4->reg_configr, true}, {"TRCIDR0", &etm4->reg_idr0, true},
        {"TRCIDR1", &etm4->reg_idr1, true},       {"TRCIDR2", &etm4->reg_idr2, true},
        {"TRCIDR8", &etm4->reg_idr8, false},      {"TRCIDR9", &etm4->reg_idr9, false},
        {"TRCIDR10", &etm4->reg_idr10, false},    {"TRCIDR11", &etm4->reg_idr11, false},
        {"TRCIDR12", &etm4->reg_idr12, false},    {"TRCIDR13", &etm4->reg_idr13, false},
    };
    return read_registers(&source->device, registers, COUNT_OF(registers));
}

static struct error *configure_ete(const struct trace_source *source, ocsd_ete_cfg *ete) {
    const struct wanted_register registers[] = {
        {"TRCCONFIGR", &ete->reg_configr, true}, {"TRCDEVARCH", &ete->reg_devarch, true},
        {"TRCIDR0", &ete->reg_idr0, true},       {"TRCIDR1", &ete->reg_idr1, true},
        {"TRCIDR2", &ete->reg_idr2, true},       {"TRCIDR8", &ete->reg_idr8, false},
    };
    return read_registers(&source->device, registers, COUNT_OF(registers));
}

static struct error *configure(const struct trace_source *source, union configuration *result) {
    const char *type = source->core != NULL ? source->core->type : "";
    const ocsd_core_profile_t profile = strncasecmp(type, "Cortex-M", 8) == 0   ? profile_CortexM
                                        : strncasecmp(type, "Cortex-R", 8) == 0 ? profile_CortexR
                                                                                : profile_CortexA;
    if (source->protocol == PROTOCOL_ETM4) {
        result->etm4 = (ocsd_etmv4_cfg){
            .reg_traceidr = source->id,
            .arch_ver = profile == profile_CortexM ? ARCH_V8 : ARCH_AA64,
            .core_prof = profile,
        };
        return configure_etm4(source, &result->etm4);
    }
    if (source->protocol == PROTOCOL_ETE) {
        result->ete =
            (ocsd_ete_cfg){.reg_traceidr = source->id, .arch_ver = ARCH_AA64, .core_prof = profile};
        return configure_ete(source, &result->ete);
    }
    uint32_t values[3];
    const struct wanted_register registers[] = {
        {"ETMIDR", &values[0], true}, {"ETMCR", &values[1], true}, {"ETMCCER", &values[2], true}};
    TRY(read_registers(&source->device, registers, COUNT_OF(registers)));
    if (source->protocol == PROTOCOL_PTM) {
        result->ptm = (ocsd_ptm_cfg){values[0], values[1], values[2], source->id, ARCH_V7, profile};
    } else {
        result->etm3 =
            (ocsd_etmv3_cfg){values[0], values[1], values[2], source->id, ARCH_V7, profile};
    }
    return NULL;
}

/* A damaged address can send the decoder through data in search of a branch. */
static uint32_t read_code(const void *context, const ocsd_vaddr_t address,
                          const ocsd_mem_space_acc_t space, const uint32_t size, uint8_t *buffer) {
    struct decoding *decoding = (struct decoding *)context;
    (void)space;
    const uint64_t extent = memory_extent(decoding->memory, address, size);
    decoding->bytes_walked += 4;
    if (extent == 0 || decoding->bytes_walked > LIMIT_STRAIGHT_CODE_BYTES) {
        return 0;
    }
    memcpy(buffer, memory_view(decoding->memory, address, extent), extent);
    return (uint32_t)extent;
}

static ocsd_datapath_resp_t take_element(const void *context, const ocsd_trc_index_t offset,
                                         const uint8_t id, const ocsd_generic_trace_elem *element) {
    struct decoding *decoding = (struct decoding *)context;
    (void)id;
    decoding->bytes_walked = 0;
    if (decoding->error == NULL) {
        decoding->error = decoding->visit_element(decoding->context,
                                                  file_offset(decoding->source, offset), element);
    }
    return OCSD_RESP_CONT;
}

static void take_packet(const void *context, const ocsd_datapath_op_t operation,
                        const ocsd_trc_index_t offset, const void *packet, const uint32_t size,
                        const uint8_t *bytes) {
    struct decoding *decoding = (struct decoding *)context;
    char text[512] = "";
    if (operation == OCSD_OP_DATA && decoding->error == NULL) {
        ocsd_pkt_str(protocols[decoding->protocol].packets, packet, text, sizeof(text));
        decoding->error = decoding->visit_packet(
            decoding->context,
            &(struct trace_packet){file_offset(decoding->source, offset), bytes, size, text});
    }
}

/* Both are null unless the program runs under LeakSanitizer. */
void __lsan_disable(void) __attribute__((weak));
void __lsan_enable(void) __attribute__((weak));

/* OpenCSD 1.3 never frees the 32 bytes that it allocates here, and gives us no way to. */
static ocsd_err_t ask_for_elements(dcd_tree_handle_t tree, struct decoding *decoding) {
    if (__lsan_disable != NULL) {
        __lsan_disable();
    }
    const ocsd_err_t failure = ocsd_dt_set_gen_elem_outfn(tree, take_element, decoding);
    if (__lsan_enable != NULL) {
        __lsan_enable();
    }
    return failure;
}

static ocsd_err_t connect_decoder(dcd_tree_handle_t tree, const union configuration *configuration,
                                  struct decoding *decoding) {
    const bool packets_only = decoding->memory == NULL;
    unsigned char id = 0;
    ocsd_err_t failure = ocsd_dt_create_decoder(tree, protocols[decoding->protocol].decoder,
                                                packets_only ? OCSD_CREATE_FLG_PACKET_PROC
                                                             : OCSD_CREATE_FLG_FULL_DECODER,
                                                configuration, &id);
    if (failure != OCSD_OK) {
        return failure;
    }
    if (packets_only) {
        return ocsd_dt_attach_packet_callback(tree, id, OCSD_C_API_CB_PKT_MON, (void *)take_packet,
                                              decoding);
    }
    failure = ask_for_elements(tree, decoding);
    return failure != OCSD_OK ? failure
                              : ocsd_dt_add_callback_mem_acc(
                                    tree, 0, UINT64_MAX, OCSD_MEM_SPACE_ANY, read_code, decoding);
}

static void report_bad_bytes(struct decoding *decoding, uint32_t offset, struct notes *notes) {
    notes_gap(notes, "the trace in %s cannot be decoded near offset %" PRIu64,
              decoding->source->buffer_name, file_offset(decoding->source, offset));
    if (decoding->visit_element != NULL) {
        const ocsd_generic_trace_elem element = {.elem_type = OCSD_GEN_TRC_ELEM_NO_SYNC,
                                                 .unsync_eot_info = UNSYNC_BAD_PACKET};
        take_element(decoding, offset, 0, &element);
    }
}

static struct error *feed(dcd_tree_handle_t tree, struct decoding *decoding, struct notes *notes) {
    const struct trace_source *source = decoding->source;
    const struct buffer_layout *layout = &buffer_layouts[source->format];
    const uint32_t unit = layout->unit;
    const uint32_t size = (uint32_t)source->buffer->size / unit * unit;
    if (size < source->buffer->size) {
        notes_gap(notes, "%s ends in the middle of a frame, at offset %" PRIu64,
                  source->buffer_name, source->buffer->size);
    }
    uint32_t index = 0;
    for (uint64_t offset = 0; offset < size && decoding->error == NULL;
         offset = file_offset(source, index)) {
        TRY(progress_check());
        const uint64_t count =
            smaller(size - offset, layout->trace_bytes - index % layout->trace_bytes);
        uint32_t used = 0;
        const ocsd_datapath_resp_t response = ocsd_dt_process_data(
            tree, OCSD_OP_DATA, index, (uint32_t)count, source->buffer->bytes + offset, &used);
        if (!OCSD_DATA_RESP_IS_CONT(response) || used == 0) {
            report_bad_bytes(decoding, index + used, notes);
            ocsd_dt_process_data(tree, OCSD_OP_RESET, index, 0, NULL, NULL);
            used = (uint32_t)align_up(larger(used, 1), unit);
        }
        index += used;
    }
    ocsd_dt_process_data(tree, OCSD_OP_EOT, index, 0, NULL, NULL);
    return NULL;
}

/* OpenCSD 1.3's C interface hands out no packets of ETE. Its ETMv4 packet reader is the same code,
 * and goes by the version in TRCIDR1, which ETE keeps in TRCDEVARCH. */
static ocsd_etmv4_cfg ete_as_etm4(ocsd_ete_cfg ete) {
    const uint32_t major = ete.reg_devarch >> 12 & 0xf;
    const uint32_t minor = ete.reg_devarch >> 16 & 0xf;
    return (ocsd_etmv4_cfg){.reg_idr0 = ete.reg_idr0,
                            .reg_idr1 = (ete.reg_idr1 & ~0xff0U) | major << 8 | minor << 4,
                            .reg_idr2 = ete.reg_idr2,
                            .reg_idr8 = ete.reg_idr8,
                            .reg_configr = ete.reg_configr,
                            .reg_traceidr = ete.reg_traceidr,
                            .arch_ver = ete.arch_ver,
                            .core_prof = ete.core_prof};
}

static struct error *decode(struct decoding *decoding, struct notes *notes) {
    const struct trace_source *source = decoding->source;
    union configuration configuration;
    TRY(configure(source, &configuration));
    decoding->protocol = source->protocol;
    if (source->protocol == PROTOCOL_ETE && decoding->memory == NULL) {
        decoding->protocol = PROTOCOL_ETM4;
        configuration.etm4 = ete_as_etm4(configuration.ete);
    }
    if (source->buffer->size > LIMIT_TRACE_BYTES) {
        return error_create(ERROR_LIMIT, "%s has more than the %u bytes that a trace may",
                            source->buffer_name, LIMIT_TRACE_BYTES);
    }
    const dcd_tree_handle_t tree = ocsd_create_dcd_tree(
        source->format != BUFFER_UNFRAMED ? OCSD_TRC_SRC_FRAME_FORMATTED : OCSD_TRC_SRC_SINGLE,
        buffer_layouts[source->format].deformatter_flags);
    if (tree == C_API_INVALID_TREE_HANDLE) {
        return error_create(ERROR_SYSTEM, "OpenCSD cannot start a decoder");
    }
    const ocsd_err_t failure = connect_decoder(tree, &configuration, decoding);
    struct error *error = NULL;
    if (failure == OCSD_OK) {
        error = feed(tree, decoding, notes);
    } else {
        char reason[256] = "";
        ocsd_err_str(failure, reason, sizeof(reason));
        error = error_create(ERROR_UNSUPPORTED, "OpenCSD refuses the set-up in %s: %s",
                             source->device.name, reason);
    }
    ocsd_destroy_dcd_tree(tree);
    if (error == NULL) {
        return decoding->error;
    }
    error_free(decoding->error);
    return error;
}

struct error *decode_elements(const struct trace_source *source, const struct memory *memory,
                              element_visitor *visit, void *context, struct notes *notes) {
    struct decoding decoding = {
        .source = source, .memory = memory, .visit_element = visit, .context = context};
    return decode(&decoding, notes);
}

struct error *trace_each_packet(const struct trace_source *source, packet_visitor *visit,
                                void *context, struct notes *notes) {
    struct decoding decoding = {.source = source, .visit_packet = visit, .context = context};
    return decode(&decoding, notes);
}
