/* What differs in the heap dumps of Android's Dalvik and ART, raw or through hprof-conv. */
#ifndef DDR_HPROF_ANDROID_H
#define DDR_HPROF_ANDROID_H

#include "ddr/hprof/reader.h"

/* Whether a RECORD_LOAD_CLASS, read as far as the class's id, shows that the dump is Android's. */
bool android_is_runtime_class(const struct hprof *hprof, const struct hprof_catalog *catalog,
                              struct cursor load);

/* Steps over what follows the tag and one id. False if the tag is none of Android's own. */
bool android_skip_item(uint8_t tag, struct cursor *cursor);

/* What holds a root of one of Android's own kinds; null for any other tag. */
const char *android_root_detail(uint8_t tag);

/* Replaces the model's sizes of instances and Class objects with those that the file records. */
void android_take_sizes(struct hprof_classes *classes);

/* Fills in the name, the id and whether it is a daemon. The state is not in the Java heap. */
MUST_USE struct error *android_read_thread(struct vm *vm, struct arena *arena,
                                           struct java_thread *thread);

/* How many objects each of the heaps has. It reads every heap record. */
MUST_USE struct error *android_each_fact(const struct hprof *hprof, fact_visitor *visit,
                                         void *context);

#endif
