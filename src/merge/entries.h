/* A source's results, as its reader hands them on: to a merge, or to a grid. */
#ifndef OUTLAST_MERGE_ENTRIES_H
#define OUTLAST_MERGE_ENTRIES_H

#include "merge/table.h"

enum { ENTRIES_BATCH = 320 }; /* entries at a time, so that each lock covers many */

/* It borrows all that it points to. */
typedef struct Entry {
    const Record *result;
    size_t position; /* within its source */
    size_t source;   /* from a merge's table: see table_source_of */
    /* As in a Node. */
    const char *output, *failed_on;
    const Earlier *earlier;
} Entry;

/* Takes up to ENTRIES_BATCH entries. */
typedef void EntrySink(void *context, const Entry *entries, size_t count);

/* Gives `take` every result of a table, suite by suite. */
void entries_of_table(const Table *table, EntrySink *take, void *context);

#endif
