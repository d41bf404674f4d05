#include "run/device.h"

#include "base/buffer.h"
#include "base/memory.h"

#include <string.h>

static const char ROCR[] = "ROCR_VISIBLE_DEVICES";

/* HIP's list, under either of its names, indexes the GPUs that remain after ROCr's filter. */
char **device_pin(Device *const *chosen)
{
    char **names = arrlenu(chosen) > 0 ? chosen[0]->pin : NULL, **variables = NULL;
    bool has_rocr = false;
    for (size_t i = 0; i < arrlenu(names); i++)
        has_rocr = has_rocr || strcmp(names[i], ROCR) == 0;
    for (size_t i = 0; i < arrlenu(names); i++) {
        Buffer variable = {0};
        buffer_add_text(&variable, names[i]);
        for (size_t j = 0; j < arrlenu(chosen); j++) {
            buffer_add_text(&variable, j ? "," : "=");
            if (has_rocr && strcmp(names[i], ROCR) != 0)
                buffer_format(&variable, "%zu", j);
            else
                buffer_add_text(&variable, chosen[j]->token);
        }
        arrput(variables, variable.data);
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
    memory_free_strings(device->pin);
    arrfree(device->workers);
    free(device->pci);
    free(device);
}
