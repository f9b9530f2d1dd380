/* Where on its stack a thread died, and whose code that is. */
#ifndef DDR_ANALYSIS_CRASH_CRASH_SITE_H
#define DDR_ANALYSIS_CRASH_CRASH_SITE_H

#include "core/dump/process.h"
#include "ddr/model/threads.h"

/* Any of the frames may be null. */
struct crash_site {
    struct process *process;
    const struct stack *stack;
    const struct frame *top;     /* the code that failed */
    const struct frame *foreign; /* the first C frame from there that is not the JDK's or libc's */
    const struct frame *java;    /* the first Java frame, Unsafe and method handles apart */
    const struct frame *application; /* the first Java frame that is not the JDK's */
    const struct frame *binding;     /* the call into JNA or its like, if that led to `top` */
    bool through_unsafe;
};

/* Whether it is in the C or C++ library, or the loader. */
bool frame_is_runtime(const struct frame *frame);

/* The index of the frame that runs at this pc and sp, or the number of frames. */
size_t stack_find_frame(const struct stack *stack, uint64_t pc, uint64_t sp);

/* The index of the first frame past those that only carry out an abort. */
size_t stack_skip_abort(struct process *process, const struct stack *stack);

/* Whether a C frame's symbol begins so, among the frames before `end`. */
bool stack_has_symbol(const struct stack *stack, size_t end, const char *prefix);

/* It looks no further than a signal frame: a handler was not called by what it interrupted. */
struct crash_site crash_site_at(struct process *process, const struct stack *stack, size_t index);

/* Appends "libcodec.so (encode)" or "compiled code of shop.Codec.encode". */
void frame_append_place(const struct frame *frame, struct text *text);

/* Appends " in libcodec.so (encode), called from shop.Codec.encode", or as much as is known. */
void crash_site_describe(const struct crash_site *site, struct text *text);

/* Appends the part of a signature that says where. It names nothing that differs between runs, or
 * between JDKs where that can be helped. With `recursion`, the function that recurs stands for the
 * top, which is wherever the stack happened to end. */
void crash_site_sign(const struct crash_site *site, bool recursion, struct text *text);

#endif
