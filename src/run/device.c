#include "run/device.h"

#include "base/buffer.h"
#include "base/memory.h"

/* ROCr's list picks the GPUs, and HIP's indexes what that leaves. Both are set, since some
 * frameworks count devices from HIP's list alone. */
char **device_pin(Device *const *chosen)
{
    Buffer rocr = {0}, hip = {0};
    for (size_t i = 0; i < arrlenu(chosen) && chosen[i]->token; i++) {
        buffer_format(&rocr, "%s%s", i ? "," : "ROCR_VISIBLE_DEVICES=", chosen[i]->token);
        buffer_format(&hip, "%s%zu", i ? "," : "HIP_VISIBLE_DEVICES=", i);
    }
    char **variables = NULL;
    if (rocr.data) {
        arrput(variables, rocr.data);
        arrput(variables, hip.data);
    }
    return variables;
}

char *device_names(Device *const *chosen)
{
    Buffer names = {0};
    for (size_t i = 0; i < arrlenu(chosen) && chosen[i]->name; i++)
        buffer_format(&names, "%s%s", i ? "," : "", chosen[i]->name);
    return names.data;
}

bool device_is_among(const Device *device, Device *const *chosen)
{
    for (size_t i = 0; i < arrlenu(chosen); i++)
        if (chosen[i] == device)
            return true;
    return false;
}

size_t device_count_shared(Device *const *some, Device *const *others)
{
    size_t count = 0;
    for (size_t i = 0; i < arrlenu(some); i++)
        count += device_is_among(some[i], others);
    return count;
}

void device_free(Device *device)
{
    free(device->name);
    free(device->token);
    free(device->pci);
    free(device);
}
