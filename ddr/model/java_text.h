/* Java's names and values as text, in UTF-8. Nothing is escaped here: that is for the renderers. */
#ifndef DDR_MODEL_JAVA_TEXT_H
#define DDR_MODEL_JAVA_TEXT_H

#include "ddr/model/vm.h"

/* As String.valueOf since JDK 19: the shortest digits that read back. */
void java_append_primitive(struct text *text, struct java_value value);

/* The number in a float or a double. */
double java_real(struct java_value value);

/* The same, rounded to the digits that are shown of it: 0.1 for 0.1f, and not 0.100000001. */
long double java_real_as_shown(struct java_value value);

/* A lone surrogate becomes U+FFFD. */
void java_append_utf16(struct text *text, const uint16_t *units, size_t count);

/* Decodes the "modified UTF-8" in which class files and VMs keep names. */
void java_append_modified_utf8(struct text *text, const uint8_t *bytes, size_t length);

/* The same, as a string in `arena`. */
const char *java_decode_name(struct arena *arena, const uint8_t *bytes, size_t length);

/* Appends at most `most_units` characters of a String, a StringBuilder or a StringBuffer. Unless
 * `length` is null, it receives how many there are in all. */
MUST_USE struct error *java_append_string(struct vm *vm, const struct java_object *string,
                                          uint32_t most_units, struct text *text, uint32_t *length);

bool java_is_string(const struct java_object *object);

/* How an object refers to another: a field's name, "[3]", or a label. */
void java_append_via(struct text *text, const struct java_reference *reference);

/* The name that Class.getName() gives for a VM's internal one: "java/lang/String", "[Lx/Y;", and
 * "x/Y$$Lambda+0x1234" for a hidden class. */
const char *java_class_name(struct arena *arena, const char *internal_name);

/* "int" for 'I' and so on; null for a letter that is no primitive's. */
const char *java_primitive_name(char type);

/* A field signature or an array class's name as source code spells it: "java.lang.String[]". */
void java_append_type(struct text *text, const char *signature);

#endif
