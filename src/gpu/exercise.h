/* Real work for the first device that HIP sees, with every word of the answer checked on the host.
 * A device count or an allocation proves little: both can succeed on a GPU that runs nothing. */
#ifndef OUTLAST_GPU_EXERCISE_H
#define OUTLAST_GPU_EXERCISE_H

#include "gpu/hip.h"

/* `module` is kernels/probe.hip, loaded. */
typedef bool Exercise(const Hip *hip, void *module, Error *error);

/* Copies to the device and back. It needs no module. */
Exercise exercise_copy;

Exercise exercise_vector_add, exercise_reduction, exercise_atomics, exercise_memory;

#endif
