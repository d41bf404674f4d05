/* The AMD GPUs that the kernel's compute driver, KFD, lists in sysfs. Nothing here opens a device
 * or waits for one, so the supervisor may call it. */
#ifndef OUTLAST_GPU_TOPOLOGY_H
#define OUTLAST_GPU_TOPOLOGY_H

#include <stdbool.h>

#define TOPOLOGY_KFD "/sys/class/kfd/kfd"

/* WSL2 has no KFD, and reaches Windows's driver through this. */
#define TOPOLOGY_WSL "/dev/dxg"

typedef struct Gpu {
    int node;              /* KFD's number for it, in which CPUs count too */
    int id;                /* KFD's checksum of its location; the same after a driver reload */
    int access_errno;      /* why ROCr skips it, as in a container; or 0 */
    char architecture[16]; /* "gfx942" */
    char pci[16];          /* "0000:83:00.0"; a partition's number replaces the function */
    char uuid[24];         /* "GPU-" and 16 digits, or empty; partitions may share one */
    char render[32];       /* "/dev/dri/renderD128" */
    int revision;          /* of the silicon, which is 0 for A0 */
    int wavefront, lds_bytes, compute_units;
    unsigned long long memory; /* bytes; 0 if it has none of its own */
} Gpu;

/* In ROCr's order. If `access_errno` is set, only `node` is always known. The caller frees the
 * array. */
Gpu *topology_read(void);

/* A number that changes when a GPU is added or removed. Its cost does not depend on their
 * number. */
long long topology_stamp(void);

/* Whether two PCI addresses are on one card. */
bool topology_same_card(const char *pci, const char *other);

/* Whether GPUs can only be reached, and listed, through WSL2's device. */
bool topology_is_wsl(void);

/* Whether the PCI bus has an AMD GPU that no driver has taken. */
bool topology_has_driverless(void);

#endif
