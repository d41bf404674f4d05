/* The state of a large run, without parsing its tests' records. A launch journals its `counts`
 * every second, so only the records after the last of those matter. */
#ifndef OUTLAST_MERGE_SKIM_H
#define OUTLAST_MERGE_SKIM_H

#include "merge/table.h"

/* `table` gets the journal's history, and the nodes that have records after its last `counts`. That
 * record is added to `counts`. If it stays empty, the table is of no use, and the journal must be
 * read whole: it has no such record, or more than plain attempts have followed it. */
bool skim_journal(Table *table, const char *path, Buffer *counts, Error *error);

#endif
