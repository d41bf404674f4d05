/* Fills many columns of a grid at once, each from one journal or one file of JSON Lines. Such a
 * source needs no merge, which would cost more than reading it. */
#ifndef OUTLAST_HISTORY_COLUMNS_H
#define OUTLAST_HISTORY_COLUMNS_H

#include "history/grid.h"

typedef struct ColumnSource {
    Source *source; /* its number counts the sources of all columns. It must not be a pipe */
    size_t column;
    bool is_read; /* otherwise it needs a merge: it is of another kind, or has a node twice */
} ColumnSource;

/* `sources` is an array. Fails with the error of the first source that has an error. */
bool columns_read(Grid *grid, ColumnSource *sources, Error *error);

#endif
