#include "gpu/topology.h"

#include "base/memory.h"
#include "base/procfs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#define NODES TOPOLOGY_KFD "/topology/nodes"
#define PCI_DEVICES "/sys/bus/pci/devices"

enum { VENDOR_AMD = 0x1002, CLASS_DISPLAY = 0x03, CLASS_ACCELERATOR = 0x12 };

/* Each line is a key and a decimal number. Kernels differ in their keys: an absent one is 0. */
static unsigned long long property(const Buffer *properties, const char *key)
{
    size_t length = strlen(key);
    for (const char *line = buffer_text(properties); line; line = strchr(line, '\n')) {
        line += *line == '\n';
        if (strncmp(line, key, length) == 0 && line[length] == ' ')
            return strtoull(line + length, NULL, 10);
    }
    return 0;
}

static void describe(Gpu *gpu, const Buffer *properties)
{
    /* The minor version and the step are hexadecimal in the name: 90010 is gfx90a. */
    unsigned version = (unsigned)property(properties, "gfx_target_version");
    snprintf(gpu->architecture, sizeof gpu->architecture, "gfx%u%x%x", version / 10000,
             version / 100 % 100, version % 100);
    unsigned location = (unsigned)property(properties, "location_id");
    snprintf(gpu->pci, sizeof gpu->pci, "%04x:%02x:%02x.%x",
             (unsigned)property(properties, "domain") & 0xfffff, location >> 8 & 0xff,
             location >> 3 & 0x1f, location & 7);
    if (property(properties, "unique_id"))
        snprintf(gpu->uuid, sizeof gpu->uuid, "GPU-%016llx", property(properties, "unique_id"));
    snprintf(gpu->render, sizeof gpu->render, "/dev/dri/renderD%u",
             (unsigned)property(properties, "drm_render_minor"));
    gpu->revision = (int)(property(properties, "capability") >> 22 & 0xf);
    gpu->wavefront = (int)property(properties, "wave_front_size");
    gpu->lds_bytes = (int)property(properties, "lds_size_in_kb") * 1024;
    unsigned long long per_unit = property(properties, "simd_per_cu");
    gpu->compute_units = per_unit ? (int)(property(properties, "simd_count") / per_unit) : 0;
}

/* On these two errors ROCr skips the GPU and renumbers the rest. On any other, such as EACCES, ROCr
 * fails. */
static int access_errno_of(const char *render)
{
    return access(render, R_OK | W_OK) != 0 && (errno == ENOENT || errno == EPERM) ? errno : 0;
}

Gpu *topology_read(void)
{
    Gpu *gpus = NULL;
    Buffer properties = {0};
    int *nodes = procfs_entries(NODES);
    for (size_t i = 0; i < arrlenu(nodes); i++) {
        Gpu gpu = {.node = nodes[i], .id = (int)procfs_number(NODES "/%d/gpu_id", nodes[i])};
        if (!procfs_text(&properties, NODES "/%d/properties", nodes[i])) {
            gpu.access_errno = errno == EPERM ? EPERM : 0; /* by the device cgroup */
        } else if (gpu.id != 0) {
            describe(&gpu, &properties);
            gpu.access_errno = access_errno_of(gpu.render);
            if (procfs_text(&properties, NODES "/%d/mem_banks/0/properties", nodes[i]))
                gpu.memory = property(&properties, "size_in_bytes");
        }
        if (gpu.access_errno || gpu.render[0])
            arrput(gpus, gpu);
    }
    arrfree(nodes);
    buffer_free(&properties);
    return gpus;
}

/* KFD counts its own changes. udev or a container can add and remove device nodes without KFD. */
long long topology_stamp(void)
{
    struct stat nodes = {0};
    int folder = open("/dev/dri", O_PATH | O_CLOEXEC);
    if (folder >= 0) {
        fstat(folder, &nodes);
        close(folder);
    }
    return procfs_number(TOPOLOGY_KFD "/topology/generation_id") +
           nodes.st_mtim.tv_sec * 1000000000LL + nodes.st_mtim.tv_nsec;
}

bool topology_is_wsl(void)
{
    return access(TOPOLOGY_WSL, F_OK) == 0 && access("/dev/kfd", F_OK) != 0;
}

bool topology_same_card(const char *pci, const char *other)
{
    return strncasecmp(pci, other, strcspn(pci, ".")) == 0;
}

bool topology_has_driverless(void)
{
    DIR *devices = opendir(PCI_DEVICES);
    if (!devices)
        return false;
    Buffer driver = {0};
    bool found = false;
    for (struct dirent *entry; !found && (entry = readdir(devices));) {
        if (procfs_number(PCI_DEVICES "/%s/vendor", entry->d_name) != VENDOR_AMD)
            continue;
        long long class = procfs_number(PCI_DEVICES "/%s/class", entry->d_name) >> 16;
        procfs_link(&driver, PCI_DEVICES "/%s/driver", entry->d_name);
        found = (class == CLASS_DISPLAY || class == CLASS_ACCELERATOR) && driver.length == 0;
    }
    buffer_free(&driver);
    closedir(devices);
    return found;
}
