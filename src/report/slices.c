#include "report/slices.h"

#include <math.h>

Lane *slices_find_lane(Lanes *lanes, const Record *attempt, bool *is_new)
{
    Buffer key = {0};
    buffer_add_text(&key, attempt->gpu ? attempt->gpu : "");
    buffer_add_text(&key, " ");
    buffer_add_text(&key, attempt->source ? attempt->source : "");
    size_t position = memory_position(&lanes->positions, key.data);
    buffer_free(&key);
    *is_new = position == arrlenu(lanes->all);
    if (*is_new)
        arrput(lanes->all,
               ((Lane){.source = memory_copy(attempt->source), .gpu = memory_copy(attempt->gpu)}));
    return &lanes->all[position];
}

static size_t slice_of(const Lane *lane, double time)
{
    double slice = (time - lane->began) / lane->length * SLICES_COUNT;
    return (size_t)fmax(0, fmin(slice, SLICES_COUNT - 1));
}

void slices_add(Lane *lane, const Record *attempt)
{
    size_t last = slice_of(lane, attempt->time);
    for (size_t slice = slice_of(lane, attempt->time - attempt->duration); slice <= last; slice++)
        lane->attempts[slice]++;
}

void slices_free(Lanes *lanes)
{
    for (size_t i = 0; i < arrlenu(lanes->all); i++) {
        free(lanes->all[i].source);
        free(lanes->all[i].gpu);
    }
    arrfree(lanes->all);
    shfree(lanes->positions);
}
