/* How large objects are, and where an array keeps its elements.
 *
 * An array's header is followed by its length. Where that is 0, the array is empty or an arraylet:
 * the real length comes next, and then references to the leaves that hold the elements. */
#include "ddr/j9core/objects.h"

enum {
    WORD_BYTES = 8,
    LENGTH_BYTES = 4,
    FORWARDING_TAGS =
        7, /* the low bits of a forwarding pointer, which are no part of the address */
};

#define CLASS_EYE_CATCHER UINT64_C(0x99669966)

static bool has_compressed_references(const struct j9 *j9, struct reader *reader) {
    if (blob_constant(&j9->blob, "MIXED_REFERENCE_MODE") == NULL) {
        return j9_constant(j9, reader, "J9VM_GC_COMPRESSED_POINTERS") != 0;
    }
    return j9_flagged(j9, reader,
                      j9_read(j9, reader, j9->java_vm, "J9JavaVM.extendedRuntimeFlags2"),
                      "J9_EXTENDED_RUNTIME2_COMPRESS_OBJECT_REFERENCES");
}

static void read_array_format(struct j9 *j9, struct reader *reader) {
    struct j9_format *format = &j9->format;
    const uint64_t model =
        j9_read(j9, reader, j9->extensions, "MM_GCExtensions.indexableObjectModel");
    format->contiguous_header =
        j9_read(j9, reader, j9->java_vm, "J9JavaVM.contiguousIndexableHeaderSize");
    format->discontiguous_header =
        j9_read(j9, reader, j9->java_vm, "J9JavaVM.discontiguousIndexableHeaderSize");
    format->leaf_bytes = j9_read(j9, reader, j9->java_vm, "J9JavaVM.arrayletLeafSize");
    format->largest_spine =
        j9_read(j9, reader, model, "GC_ArrayletObjectModel._largestDesirableArraySpineSize");
    format->off_heap = j9_read_optional(j9, reader, j9->extensions,
                                        "MM_GCExtensions.isVirtualLargeObjectHeapEnabled") != 0;
    format->has_hybrid_arraylets =
        j9_read_optional(j9, reader, model, "GC_ArrayletObjectModel._enableDoubleMapping") == 0;
}

static bool is_power_of_two_within(uint64_t number, uint64_t least, uint64_t most) {
    return number >= least && number <= most && __builtin_popcountll(number) == 1;
}

static bool is_possible(const struct j9_format *format) {
    return format->reference_shift <= 8 && is_power_of_two_within(format->alignment, 8, 256) &&
           is_power_of_two_within(format->least_bytes, 16, 256) &&
           format->contiguous_header >= format->reference_bytes + LENGTH_BYTES &&
           format->contiguous_header <= format->discontiguous_header &&
           format->discontiguous_header <= 32 &&
           (format->largest_spine == UINT64_MAX ||
            (is_power_of_two_within(format->leaf_bytes, 512, UINT32_MAX) &&
             format->largest_spine >= 512));
}

struct error *j9_read_format(struct j9 *j9) {
    struct j9_format *format = &j9->format;
    struct reader reader = j9_reader(j9);
    format->reference_bytes = has_compressed_references(j9, &reader) ? 4 : 8;
    if (format->reference_bytes == 4) {
        format->reference_shift =
            (uint32_t)j9_read(j9, &reader, j9->java_vm, "J9JavaVM.compressedPointersShift");
    }
    const uint64_t omr_vm = j9_read(j9, &reader, j9->java_vm, "J9JavaVM.omrVM");
    format->alignment = j9_read(j9, &reader, omr_vm, "OMR_VM._objectAlignmentInBytes");
    format->least_bytes = j9_constant(j9, &reader, "J9_GC_MINIMUM_OBJECT_SIZE");
    format->class_mask = ~(j9_constant(j9, &reader, "J9_REQUIRED_CLASS_ALIGNMENT") - 1);
    format->moved_flag = j9_constant(j9, &reader, "OBJECT_HEADER_HAS_BEEN_MOVED_IN_CLASS");
    format->hole_flag = j9_constant(j9, &reader, "J9_GC_OBJ_HEAP_HOLE");
    format->forwarded_flag = j9_constant(j9, &reader, "OMR_FORWARDED_TAG");
    read_array_format(j9, &reader);
    TRY(reader.error);
    j9->vm.reference_bytes = format->reference_bytes;
    return is_possible(format)
               ? NULL
               : error_create(ERROR_DAMAGED, "the VM's settings for object headers are impossible");
}

bool j9_is_class(const struct j9 *j9, uint64_t address) {
    uint64_t first_word = 0;
    return (address & ~j9->format.class_mask) == 0 &&
           memory_peek(j9->memory, address, sizeof(first_word), &first_word) &&
           first_word == CLASS_EYE_CATCHER;
}

uint64_t j9_follow_forwarding(const struct j9 *j9, uint64_t address) {
    const struct j9_format *format = &j9->format;
    uint64_t word = 0;
    const bool is_forwarded =
        memory_peek(j9->memory, address, sizeof(word), &word) &&
        (word & (format->forwarded_flag | format->hole_flag)) == format->forwarded_flag;
    return is_forwarded ? word & ~(uint64_t)FORWARDING_TAGS : address;
}

static uint64_t round_size(const struct j9_format *format, uint64_t bytes) {
    return larger(align_up(bytes, format->alignment), format->least_bytes);
}

/* A hash code goes into the padding if there is any. Otherwise the object grows by a word. */
uint64_t j9_instance_bytes(const struct j9 *j9, struct reader *reader, uint64_t address,
                           bool moved) {
    const uint64_t fields = j9_read(j9, reader, address, "J9Class.totalInstanceSize");
    const uint64_t bytes = j9->format.reference_bytes + smaller(fields, UINT32_MAX);
    const bool grown = moved && j9_read(j9, reader, address, "J9Class.backfillOffset") == bytes;
    return round_size(&j9->format, bytes + (grown ? WORD_BYTES : 0));
}

static bool lies_off_heap(const struct j9_format *format, uint64_t data_bytes) {
    return format->off_heap && align_up(data_bytes, WORD_BYTES) > format->largest_spine -
                                                                      format->alignment -
                                                                      format->contiguous_header;
}

static uint64_t arraylet_spine_bytes(const struct j9_format *format, uint64_t data_bytes) {
    const uint64_t leaves = (data_bytes + format->leaf_bytes - 1) / format->leaf_bytes;
    const uint64_t padding = format->reference_bytes == 4 ? format->alignment - 4 : 0;
    return format->discontiguous_header + padding + leaves * format->reference_bytes;
}

/* `end` is where the last element or leaf reference ends, and `rounded_end` the same with the
 * elements rounded up to a word. */
static void set_extent(const struct j9_format *format, uint64_t end, uint64_t rounded_end,
                       bool moved, struct array_size *size) {
    size->hash_offset = align_up(end, 4);
    const bool grown = moved && size->hash_offset == rounded_end;
    size->extent = round_size(format, rounded_end + (grown ? WORD_BYTES : 0));
    size->bytes = round_size(format, rounded_end);
}

static void size_arraylet(const struct j9_format *format, uint64_t data_bytes, bool moved,
                          struct array_size *size) {
    const uint64_t rounded = align_up(data_bytes, WORD_BYTES);
    const uint64_t spine = arraylet_spine_bytes(format, rounded);
    const uint64_t rest = rounded % format->leaf_bytes;
    if (rest > 0 && format->has_hybrid_arraylets &&
        round_size(format, spine + rest) + format->alignment <= format->largest_spine) {
        set_extent(format, spine + data_bytes % format->leaf_bytes, spine + rest, moved, size);
        size->bytes += rounded - rest;
    } else {
        set_extent(format, spine, spine, moved, size);
        size->bytes += align_up(rounded, format->leaf_bytes);
    }
}

CLONED_FOR_NEWER_PROCESSORS
struct array_size j9_array_size(const struct j9_format *format, const uint8_t *header,
                                uint32_t element_shift, bool moved) {
    const uint32_t contiguous = load_u32(header + format->reference_bytes);
    struct array_size size = {
        .length = contiguous != 0 ? contiguous
                                  : load_u32(header + format->reference_bytes + LENGTH_BYTES)};
    const uint64_t data_bytes = (uint64_t)size.length << element_shift;
    const uint64_t rounded = align_up(data_bytes, WORD_BYTES);
    const uint64_t start = format->contiguous_header;
    if (size.length > INT32_MAX) {
        return size;
    }
    if (contiguous != 0 && !lies_off_heap(format, data_bytes)) {
        set_extent(format, start + data_bytes, start + rounded, moved, &size);
    } else if (contiguous != 0) {
        set_extent(format, start, start, moved, &size);
        size.bytes += rounded;
    } else if (size.length == 0) {
        set_extent(format, format->discontiguous_header, format->discontiguous_header, moved,
                   &size);
    } else if (format->largest_spine != UINT64_MAX) {
        size_arraylet(format, data_bytes, moved, &size);
    }
    return size;
}

struct address_range j9_array_piece(const struct j9 *j9, struct reader *reader,
                                    const struct java_object *array, uint32_t index) {
    const struct j9_format *format = &j9->format;
    const uint32_t shift = j9_class_of(array->type)->element_shift;
    const uint64_t data_bytes = (uint64_t)array->length << shift;
    const uint64_t offset = (uint64_t)index << shift;
    uint64_t start = array->address + format->contiguous_header;
    if (format->largest_spine == UINT64_MAX ||
        reader_unsigned(reader, array->address + format->reference_bytes, LENGTH_BYTES) != 0) {
        /* The header of an off-heap array ends with the address of its elements. */
        start = lies_off_heap(format, data_bytes) ? reader_word(reader, start - WORD_BYTES) : start;
        return (struct address_range){start + offset, start + data_bytes};
    }
    const uint64_t leaf = offset / format->leaf_bytes;
    start = reader_unsigned(reader,
                            array->address + format->discontiguous_header +
                                leaf * format->reference_bytes,
                            format->reference_bytes)
            << format->reference_shift;
    return (struct address_range){
        start + offset % format->leaf_bytes,
        start + smaller(format->leaf_bytes, data_bytes - leaf * format->leaf_bytes)};
}
