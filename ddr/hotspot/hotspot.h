/* A HotSpot VM in a core: the state that the files of this folder share. */
#ifndef DDR_HOTSPOT_HOTSPOT_H
#define DDR_HOTSPOT_HOTSPOT_H

#include "core/base/bytes.h"
#include "ddr/hotspot/features.h"
#include "ddr/hotspot/layout/layout_file.h"
#include "ddr/model/vm.h"

enum collector {
    COLLECTOR_UNKNOWN,
    COLLECTOR_SERIAL,
    COLLECTOR_PARALLEL,
    COLLECTOR_G1,
    COLLECTOR_CMS,
    COLLECTOR_SHENANDOAH,
    COLLECTOR_EPSILON,
    COLLECTOR_Z,
};

/* How objects and references are encoded, settled once on opening. */
struct object_format {
    uint32_t reference_bytes; /* 4 if compressed, otherwise 8 */
    uint64_t reference_base;
    uint32_t reference_shift;
    /* 0 with compact headers, where the class is the mark's bits from `class_mark_shift` up. */
    uint32_t class_bytes;
    uint32_t class_mark_shift;
    uint64_t class_base;
    uint32_t class_shift;
    uint32_t length_offset; /* of an array */
    uint32_t alignment;
};

struct hotspot {
    struct vm vm; /* first: a lazy product's owner is both */
    struct process *process;
    const struct memory *memory;
    struct layout layout;
    uint32_t release; /* 8, 11, 17, ...: to show and to save. Decoding goes by `features` */
    struct hotspot_features features;
    enum collector collector;
    struct object_format format;
    /* The core has lost the VM's variables: see ddr/hotspot/salvage/salvage.h. The layout and
     * `build` then come from a file, and the format is known only once the classes have been read.
     */
    bool salvaged;
    struct build_facts build;
    struct vm_field symbol_length, symbol_body;
    const struct hotspot_classes *classes; /* null until hotspot_classes has succeeded */
    /* Null unless the collector leaves references stale or coloured. It turns one, as stored or as
     * expanded, into the address where its object now is. Set by hotspot_classes. */
    uint64_t (*heal)(const struct hotspot *hotspot, uint64_t reference);
    const void *heal_state;
};

/* ERROR_NOT_FOUND if the process has no HotSpot VM. `layout_path` may be null. */
MUST_USE struct error *hotspot_open(struct process *process, const char *layout_path,
                                    struct notes *notes, struct vm **vm);

/* Writes the file that hotspot_open takes as `layout_path`. */
MUST_USE struct error *hotspot_save_layout(struct hotspot *hotspot, const char *path);

/* Null if the vm, which may itself be null, came from another source. */
struct hotspot *hotspot_of(struct vm *vm);

/* "G1", "Parallel" and so on. */
const char *collector_name(enum collector collector);

static inline struct reader hotspot_reader(const struct hotspot *hotspot) {
    return (struct reader){.memory = hotspot->memory};
}

/* The object that a full-width reference means: one in a handle, a frame or a register. */
static inline uint64_t hotspot_resolve(const struct hotspot *hotspot, uint64_t reference) {
    return hotspot->heal != NULL && reference != 0 ? hotspot->heal(hotspot, reference) : reference;
}

/* The object that a reference stored in the heap means: `stored` is `reference_bytes` wide. */
static inline uint64_t hotspot_decode(const struct hotspot *hotspot, uint64_t stored) {
    const struct object_format *format = &hotspot->format;
    return stored == 0 ? 0
                       : hotspot_resolve(hotspot, format->reference_base +
                                                      (stored << format->reference_shift));
}

/* The object in the OopHandle at `address`, or 0. */
uint64_t hotspot_read_handle(const struct hotspot *hotspot, struct reader *reader,
                             uint64_t address);

/* The object in a field of the structure at `base`, which is a plain reference in older VMs and an
 * OopHandle in newer ones. */
uint64_t hotspot_read_object_field(const struct hotspot *hotspot, struct reader *reader,
                                   uint64_t base, const struct layout_field *field);

/* The text of the Symbol at `address`, copied into `arena`. "" if the reader has failed. */
const char *hotspot_read_symbol(const struct hotspot *hotspot, struct reader *reader,
                                uint64_t address, struct arena *arena);

#endif
