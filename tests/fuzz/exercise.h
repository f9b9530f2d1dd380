/* What the fuzz targets share. Each is one file in targets/, and becomes a program of its own. */
#ifndef TESTS_FUZZ_EXERCISE_H
#define TESTS_FUZZ_EXERCISE_H

#include "ddr/target.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* An empty target over libFuzzer's own buffer, where reading one byte too far is caught. */
struct target *fuzz_target(const uint8_t *bytes, size_t size);

/* Unless `opening` failed, runs the lines, which end with null. Frees the error and the target. */
void fuzz_run(struct target *target, struct error *opening, const char *const *lines);

#define LINES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Writes a file in the current folder, which run.sh makes an empty one. */
void fuzz_write(const char *name, const uint8_t *bytes, size_t size);

#endif
