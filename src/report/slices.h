/* For the HTML report's timeline: how many attempts ran in each slice of a run's time. */
#ifndef OUTLAST_REPORT_SLICES_H
#define OUTLAST_REPORT_SLICES_H

#include "base/memory.h"
#include "journal/record.h"

enum { SLICES_COUNT = 500 };

/* The attempts of one source on one set of GPUs. */
typedef struct Lane {
    char *source, *gpu; /* or NULL */
    double began, length;
    long attempts[SLICES_COUNT];
} Lane;

/* A zeroed Lanes has none. */
typedef struct Lanes {
    Lane *all; /* an array */
    Position *positions;
} Lanes;

/* Valid until the next call. A new lane has no `length`, and the caller may set its times. */
Lane *slices_find_lane(Lanes *lanes, const Record *attempt, bool *is_new);

void slices_add(Lane *lane, const Record *attempt);

void slices_free(Lanes *lanes);

#endif
