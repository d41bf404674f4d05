#include "run/place.h"

#include "base/memory.h"

/* A file that is only listed with several devices computes nothing, so it adds no load. */
static size_t weight_of(const Worker *worker)
{
    if (!worker_takes_job(worker))
        return 0;
    return worker->batch->exclusive ? worker->run->jobs : worker->batch->gpus == 1;
}

static size_t load_of(const Device *device)
{
    size_t load = 0;
    for (size_t i = 0; i < arrlenu(device->workers); i++)
        load += weight_of(device->workers[i]);
    return load;
}

static bool has_room(const Run *run, const Device *device)
{
    return load_of(device) * arrlenu(run->devices) < run->jobs;
}

/* A device is closed as soon as an attempt on it is pending, before any hook is told. */
static bool is_open(const Device *device)
{
    for (size_t i = 0; i < arrlenu(device->workers); i++)
        if (device->workers[i]->pending)
            return false;
    return device->state == DEVICE_READY;
}

static bool has_free_slot(const Run *run, const Device *device)
{
    return is_open(device) && has_room(run, device);
}

static bool can_take(const Run *run, const Device *device, const Batch *batch)
{
    if (batch->exclusive)
        return is_open(device) && load_of(device) == 0;
    return batch->gpus == 1 ? has_free_slot(run, device) : is_open(device);
}

static size_t count_able_to_take(const Run *run, Device *const *devices, const Batch *batch)
{
    size_t count = 0;
    for (size_t i = 0; i < arrlenu(devices); i++)
        count += can_take(run, devices[i], batch);
    return count;
}

bool place_is_open(Device *const *devices)
{
    for (size_t i = 0; i < arrlenu(devices); i++)
        if (!is_open(devices[i]))
            return false;
    return true;
}

bool place_has_room(const Run *run, Device *const *devices)
{
    for (size_t i = 0; i < arrlenu(devices); i++)
        if (!has_room(run, devices[i]))
            return false;
    return true;
}

static const Device *required_device_of(const Batch *batch)
{
    return batch->required_device && batch->required_device->state != DEVICE_RETIRED
               ? batch->required_device
               : NULL;
}

bool place_has_required_device(const Batch *batch, Device *const *devices)
{
    return !required_device_of(batch) || device_is_among(batch->required_device, devices);
}

bool place_is_required_device_busy(const Run *run, const Batch *batch)
{
    return required_device_of(batch) && !has_free_slot(run, batch->required_device);
}

/* A batch stays on its device if it can, so that a retry or a streak of failures is about one
 * GPU. */
static const Device *preferred(const Batch *batch)
{
    return required_device_of(batch) ? batch->required_device : batch->last_device;
}

bool place_suits(const Run *run, const Batch *batch, Device *const *devices)
{
    size_t count = arrlenu(devices);
    if (count != place_count_needed(run, batch) || count_able_to_take(run, devices, batch) < count)
        return false;
    const Device *wanted = preferred(batch);
    return !wanted || devices[0] == wanted ||
           (!required_device_of(batch) && !has_free_slot(run, wanted));
}

bool place_has_free_slot(const Run *run)
{
    for (size_t i = 0; i < arrlenu(run->devices); i++)
        if (has_free_slot(run, run->devices[i]))
            return true;
    return false;
}

static size_t count_in_state(const Run *run, DeviceState state)
{
    size_t count = 0;
    for (size_t i = 0; i < arrlenu(run->devices); i++)
        count += run->devices[i]->state == state;
    return count;
}

bool place_is_any_held(const Run *run)
{
    return count_in_state(run, DEVICE_HELD) > 0;
}

size_t place_count_held_idle(const Run *run)
{
    size_t count = 0;
    for (size_t i = 0; i < arrlenu(run->devices); i++)
        count += run->devices[i]->state == DEVICE_HELD && load_of(run->devices[i]) == 0;
    return count;
}

size_t place_count_usable(const Run *run)
{
    return arrlenu(run->devices) - count_in_state(run, DEVICE_RETIRED);
}

size_t place_count_needed(const Run *run, const Batch *batch)
{
    size_t usable = place_count_usable(run);
    /* A file is listed with the devices that exist, so that its tests count even if they cannot
     * run. */
    bool takes_usable = batch->gpus == BATCH_ALL_GPUS || (batch->listing && batch->gpus > usable);
    return takes_usable ? usable : batch->gpus;
}

static Device *best_free_device(const Run *run, const Batch *batch, Device *const *taken)
{
    Device *best = NULL;
    for (size_t i = 0; i < arrlenu(run->devices); i++) {
        Device *device = run->devices[i];
        if (!can_take(run, device, batch) || device_is_among(device, taken))
            continue;
        if (device == preferred(batch))
            return device;
        if (!best || load_of(device) < load_of(best))
            best = device;
    }
    return best;
}

bool place_can_take(const Run *run, const Batch *batch)
{
    return count_able_to_take(run, run->devices, batch) >= place_count_needed(run, batch);
}

Device **place_batch(const Run *run, const Batch *batch)
{
    if (!place_can_take(run, batch))
        return NULL;
    size_t needed = place_count_needed(run, batch);
    Device **chosen = NULL;
    while (arrlenu(chosen) < needed) {
        Device *best = best_free_device(run, batch, chosen);
        arrput(chosen, best);
    }
    return chosen;
}
