/* HIP 5, 6 or 7, loaded at run time: the few calls that the probe makes, declared by hand so that
 * building needs no ROCm. Only the probe's own process loads HIP, and it never unloads it. */
#ifndef OUTLAST_GPU_HIP_H
#define OUTLAST_GPU_HIP_H

#include "base/error.h"

#include <stddef.h>

enum { HIP_TO_DEVICE = 1, HIP_TO_HOST = 2 };

/* Where hipDeviceProp_t has totalGlobalMem and gcnArchName, before HIP 6 and since. It begins with
 * the name in both. */
enum { HIP_OLD_MEMORY_OFFSET = 256, HIP_R0600_MEMORY_OFFSET = 288 };
enum { HIP_OLD_TARGET_OFFSET = 396, HIP_R0600_TARGET_OFFSET = 1160 };

/* Each call returns HIP's status, for hip_check. */
typedef struct Hip {
    void *library;
    const char *path;

    const char *(*hipGetErrorName)(int status);
    const char *(*hipGetErrorString)(int status);
    int (*hipRuntimeGetVersion)(int *version);
    int (*hipGetDeviceCount)(int *count);
    int (*hipDeviceGetPCIBusId)(char *text, int size, int device);
    int (*hipMalloc)(void **memory, size_t size);
    int (*hipFree)(void *memory);
    int (*hipMemcpy)(void *to, const void *from, size_t size, int direction);
    int (*hipModuleLoadData)(void **module, const void *code);
    int (*hipModuleGetFunction)(void **function, void *module, const char *name);
    int (*hipModuleLaunchKernel)(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                                 unsigned block_x, unsigned block_y, unsigned block_z,
                                 unsigned shared_bytes, void *stream, void **arguments,
                                 void **extra);
    int (*hipDeviceSynchronize)(void);
} Hip;

/* Calls one of those functions, and sets `error` if it fails. */
#define HIP_CALL(hip, error, name, ...) hip_check(hip, (hip)->name(__VA_ARGS__), #name, error)

bool hip_check(const Hip *hip, int status, const char *call, Error *error);

/* Loads the first of `libraries` that can be loaded. The list ends with NULL. */
bool hip_load(Hip *hip, char *const *libraries, Error *error);

/* Sets the function pointer at `slot`. */
bool hip_find_symbol(void *library, const char *name, void *slot, Error *error);

typedef struct HipDevice {
    char name[256];
    char target[256]; /* "gfx942:sramecc+:xnack-", as HSA_OVERRIDE_GFX_VERSION may have made it */
    char pci[32];
    size_t memory; /* bytes */
} HipDevice;

bool hip_describe(const Hip *hip, int index, HipDevice *device, Error *error);

#endif
