/* The GPUs that workers are placed on. A run on the CPU has one device, with no name. */
#ifndef OUTLAST_RUN_DEVICE_H
#define OUTLAST_RUN_DEVICE_H

#include "run/health.h"

#include <stdbool.h>
#include <stddef.h>

typedef enum DeviceState {
    DEVICE_READY,
    DEVICE_HELD,    /* during a health check: no test starts on it */
    DEVICE_RETIRED, /* its work goes to the other devices */
} DeviceState;

typedef struct Worker Worker;

/* The strings are owned. */
typedef struct Device {
    char *name;  /* as in records */
    char *token; /* its index among the GPUs that ROCr can reach */
    char **pin;  /* an array: the names of the variables that pin a process to it */
    char *pci;
    Health health;
    DeviceState state; /* follows from the health of all devices */
    Worker **workers;  /* an array: the workers pinned to it, standbys too */
} Device;

/* The variables that let a process see only the devices in the array `chosen`. Free the result with
 * memory_free_strings. The process's environment must have no other variable that filters GPUs. */
char **device_pin(Device *const *chosen);

/* The devices' names, separated by commas, for the caller to free. NULL on the CPU. */
char *device_names(Device *const *chosen);

bool device_is_among(const Device *device, Device *const *chosen);

/* How many devices are in both arrays. */
size_t device_count_shared(Device *const *some, Device *const *others);

void device_free(Device *device);

#endif
