/* Merging sources into one table, on every core. Memory is proportional to the number of nodes. */
#ifndef OUTLAST_MERGE_MERGE_H
#define OUTLAST_MERGE_MERGE_H

#include "merge/source.h"

/* A zeroed Merge has no sources. It owns all that it points to. */
typedef struct Merge {
    Source **sources; /* an array, in the order of their numbers */
    Precedence precedence;
    bool across_architectures;
    long kept;          /* set by merge_read: see reduce_finish */
    const Table *other; /* borrowed, or NULL: more IDs that JUnit's names may stand for */
} Merge;

/* Fills an empty table. Fails with the error of the first source that has an error. */
bool merge_read(Merge *merge, Table *table, Error *error);

void merge_free(Merge *merge);

#endif
