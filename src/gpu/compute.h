/* Real work for the first device that HIP sees, with every word of the answer checked on the host.
 * A device count or an allocation proves little: both can succeed on a GPU that runs nothing. */
#ifndef OUTLAST_GPU_COMPUTE_H
#define OUTLAST_GPU_COMPUTE_H

#include "gpu/hip.h"

/* `module` is kernels/probe.hip, loaded. */
typedef bool ComputeCheck(const Hip *hip, void *module, Error *error);

/* Copies to the device and back. It needs no module. */
ComputeCheck compute_copy;

ComputeCheck compute_vector_add, compute_reduction, compute_atomics, compute_memory;

#endif
