/* Records of one schema as aligned columns. The first rows are held back to set the widths and the
 * rest stream, so a table's memory does not grow with its length. */
#ifndef CLI_RENDER_TABLE_H
#define CLI_RENDER_TABLE_H

#include "cli/render/page.h"

struct table;

struct table *table_begin(struct page *page, const struct schema *schema);
void table_add(struct table *table, const struct record *record);

/* Prints what was held back, and releases the table. Null is ignored. */
void table_end(struct table *table);

#endif
