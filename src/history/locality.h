/* Whether failures keep to one architecture, host or GPU, more than they would by chance. */
#ifndef OUTLAST_HISTORY_LOCALITY_H
#define OUTLAST_HISTORY_LOCALITY_H

#include "history/series.h"

typedef struct Locality {
    Scope scope;
    uint32_t number; /* 0 if they keep to none */
} Locality;

/* The points are in the order of their columns. Those of several tests can share a column. */
Locality locality_find(const Point *points, size_t count);

#endif
