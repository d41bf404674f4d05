/* Keeps the pool filled: starts the standbys that demand.h asks for, as far as headroom.h allows,
 * and discards the standbys that are no longer useful. */
#ifndef OUTLAST_RUN_REFILL_H
#define OUTLAST_RUN_REFILL_H

#include "run/run.h"

/* Starts and discards standbys, if anything has changed or some time has passed. */
void refill_pool(Run *run);

#endif
