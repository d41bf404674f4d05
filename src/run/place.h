/* Choosing devices for a worker. Each device takes an equal share of the run's jobs, and its share
 * does not grow when another is retired. Tests that need several devices use them exclusively. */
#ifndef OUTLAST_RUN_PLACE_H
#define OUTLAST_RUN_PLACE_H

#include "run/worker.h"

/* Whether a test may start on each of the array `devices` now. */
bool place_is_open(Device *const *devices);

/* Whether each of the array `devices` can take one more active worker. */
bool place_has_room(const Run *run, Device *const *devices);

/* Whether the batch could start on the array `devices` now, and has no better place. */
bool place_suits(const Run *run, const Batch *batch, Device *const *devices);

/* Whether the array `devices` includes the batch's required device, if it has any. */
bool place_has_required_device(const Batch *batch, Device *const *devices);

/* Whether the batch has a required device that cannot take it now. */
bool place_is_required_device_busy(const Run *run, const Batch *batch);

/* Whether any device is open and has room. */
bool place_has_free_slot(const Run *run);

bool place_is_any_held(const Run *run);

/* The devices that are held, with no worker on them. */
size_t place_count_held_idle(const Run *run);

/* The devices that are not retired. */
size_t place_count_usable(const Run *run);

/* How many devices the batch takes. That can be more than are usable. */
size_t place_count_needed(const Run *run, const Batch *batch);

/* Whether there are devices for the batch now. */
bool place_can_take(const Run *run, const Batch *batch);

/* The devices to run the batch on, as an array for the caller to free, or NULL if it has to wait.
 */
Device **place_batch(const Run *run, const Batch *batch);

#endif
