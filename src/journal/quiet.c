#include "journal/quiet.h"

static bool is_good_at_once(const Record *record)
{
    return !record_state_is_bad(record->state, NULL) && record->attempts + record->number == 1 &&
           !record->flaky && !record->revises && !record->trial && !record->signal &&
           !record->signature;
}

bool quiet_absorbs(Quiet *quiet, const Record *record)
{
    bool is_result = record_is(record, "result"), is_start = record_is(record, "start");
    bool has_state = is_result || record_is(record, "attempt");
    if (!has_state && !is_start) {
        if (record_is(record, "launch"))
            shfree(quiet->gpus);
        return record_is(record, "plan") || record_is(record, "grant");
    }
    if (has_state && !is_good_at_once(record)) {
        shfree(quiet->gpus);
        return false;
    }
    const char *gpu = record->gpu ? record->gpu : "";
    if (!quiet->gpus || shgeti(quiet->gpus, gpu) < 0) {
        if (is_result)
            memory_position(&quiet->gpus, gpu);
        return false;
    }
    quiet->counts[record->state] += is_result;
    quiet->time = record->time;
    return true;
}

void quiet_free(Quiet *quiet)
{
    shfree(quiet->gpus);
}
