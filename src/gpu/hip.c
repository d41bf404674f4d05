#include "gpu/hip.h"

#include "base/buffer.h"
#include "base/memory.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

enum { OUT_OF_MEMORY = 2, NO_DEVICE = 100, INVALID_DEVICE = 101 };

bool hip_check(const Hip *hip, int status, const char *call, Error *error)
{
    if (status == 0)
        return true;
    const char *name = hip->hipGetErrorName(status), *text = hip->hipGetErrorString(status);
    if (strcmp(name, text) == 0) /* as in HIP 5.2 */
        error_set(error, "%s failed with %s (%d)", call, name, status);
    else
        error_set(error, "%s failed with %s (%d): %s", call, name, status, text);
    bool sees_none = status == NO_DEVICE || status == INVALID_DEVICE;
    error->number = status == OUT_OF_MEMORY ? ENOMEM : sees_none ? ENODEV : 0;
    return false;
}

bool hip_find_symbol(void *library, const char *name, void *slot, Error *error)
{
    void *symbol = dlsym(library, name);
    memcpy(slot, &symbol, sizeof symbol);
    return symbol || error_set(error, "%s", dlerror());
}

static bool find_symbols(Hip *hip, Error *error)
{
#define FIND(name) hip_find_symbol(hip->library, #name, &hip->name, error)
    return FIND(hipGetErrorName) && FIND(hipGetErrorString) && FIND(hipRuntimeGetVersion) &&
           FIND(hipGetDeviceCount) && FIND(hipDeviceGetPCIBusId) && FIND(hipMalloc) &&
           FIND(hipFree) && FIND(hipMemcpy) && FIND(hipModuleLoadData) &&
           FIND(hipModuleGetFunction) && FIND(hipModuleLaunchKernel) && FIND(hipDeviceSynchronize);
#undef FIND
}

/* A wheel from pytorch.org keeps its libraries under names with no version, while HIP opens comgr
 * by its soname. The loader knows a library by its soname too, once that is loaded. */
static void load_renamed_comgr(const char *hip_path)
{
    const char *name = basename(hip_path);
    if (name == hip_path || strcmp(name, "libamdhip64.so") != 0)
        return;
    Buffer path = {0};
    buffer_format(&path, "%.*slibamd_comgr.so", (int)(name - hip_path), hip_path);
    dlopen(path.data, RTLD_NOW);
    buffer_free(&path);
}

bool hip_load(Hip *hip, char *const *libraries, Error *error)
{
    error_set(error,
              "there is no libamdhip64 in the tests' Python, on the loader's path or in ROCm");
    for (char *const *name = libraries; *name && !hip->library; name++) {
        load_renamed_comgr(*name);
        hip->library = dlopen(*name, RTLD_NOW);
        /* The error of a library that exists but lacks a dependency is more useful than "not
         * found". */
        const char *why = hip->library ? NULL : dlerror();
        bool absent = why && strstr(why, *name) == why && strstr(why, strerror(ENOENT));
        if (why && (!absent || !libraries[1]))
            return error_set(error, "%s", why);
    }
    struct link_map *loaded;
    if (!hip->library || dlinfo(hip->library, RTLD_DI_LINKMAP, &loaded) != 0)
        return false;
    hip->path = loaded->l_name;
    return find_symbols(hip, error);
}

bool hip_describe(const Hip *hip, int index, HipDevice *device, Error *error)
{
    /* The plain name fills the old layout in every release. The buffer leaves room to grow. */
    int (*get)(void *properties, int device);
    bool recent = hip_find_symbol(hip->library, "hipGetDevicePropertiesR0600", &get, error);
    _Alignas(16) char properties[8192] = {0};
    if (!(recent || hip_find_symbol(hip->library, "hipGetDeviceProperties", &get, error)) ||
        !hip_check(hip, get(properties, index), "hipGetDeviceProperties", error))
        return false;
    snprintf(device->name, sizeof device->name, "%.255s", properties);
    snprintf(device->target, sizeof device->target, "%.255s",
             properties + (recent ? HIP_R0600_TARGET_OFFSET : HIP_OLD_TARGET_OFFSET));
    memcpy(&device->memory, properties + (recent ? HIP_R0600_MEMORY_OFFSET : HIP_OLD_MEMORY_OFFSET),
           sizeof device->memory);
    return HIP_CALL(hip, error, hipDeviceGetPCIBusId, device->pci, sizeof device->pci, index);
}
