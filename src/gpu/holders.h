/* Who is using the GPUs. */
#ifndef OUTLAST_GPU_HOLDERS_H
#define OUTLAST_GPU_HOLDERS_H

#include "base/buffer.h"
#include "gpu/topology.h"

#include <sys/types.h>

/* Adds a phrase for each process that KFD shows with a queue or memory on the GPU, joined by
 * `separator`, and returns how many there are. One that has only opened /dev/kfd does not count:
 * monitors do that, and so does every user of another GPU. Nor do the descendants of `ours`, unless
 * that is 0. In a container those cannot be told apart from other processes, so then no process
 * counts. */
int holders_of_gpu(const Gpu *gpu, pid_t ours, const char *separator, Buffer *out);

/* Adds a line for each descriptor on /dev/kfd or below /dev/dri, in the processes that we may see.
 */
void holders_of_devices(Buffer *out);

#endif
