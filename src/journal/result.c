#include "journal/result.h"

#include "base/memory.h"

#include <limits.h>
#include <string.h>
#include <sys/param.h>

Details *result_edit(Result *result)
{
    if (!result->details)
        result->details = memory_zeroed(sizeof *result->details);
    return result->details;
}

void result_add_signal(Result *result, const char *name)
{
    Details *details = result_edit(result);
    for (size_t i = 0; i < arrlenu(details->signals); i++)
        if (strcmp(details->signals[i], name) == 0)
            return;
    arrput(details->signals, memory_copy(name));
}

static void copy_cause(Result *result, const Record *record)
{
    if (!result->details && !record->signature && !record->message && !record->known &&
        !record->link)
        return;
    Details *details = result_edit(result);
    memory_assign(&details->signature, record->signature);
    memory_assign(&details->message, record->message);
    memory_assign(&details->known, record->known);
    memory_assign(&details->link, record->link);
}

void result_add_attempt(Result *result, const Record *attempt)
{
    bool bad = record_state_is_failure(attempt->state);
    /* Only a bad attempt is ever followed by another. */
    bool after_bad = result->attempts > 0;
    bool recovers = attempt->state == STATE_PASSED && !attempt->inherited;
    result->failure = bad ? attempt->state : result->failure;
    State state = result->failure != STATE_NONE && !recovers ? result->failure : attempt->state;
    result->attempts++;
    result->state = attempt->retry ? STATE_NONE : state;
    result->flaky = !record_state_is_failure(state) && (after_bad || attempt->reruns > 0);
    result->order_dependent = result->predates_change = false;
    result->quarantined = attempt->quarantined;
    result->time = attempt->time;
    result->duration = attempt->duration;
    result->gpu = memory_intern(attempt->gpu);
    if (result->details)
        memory_assign(&result->details->reason, NULL);
    if (attempt->signal)
        result_add_signal(result, attempt->signal);
    if (bad || !after_bad)
        copy_cause(result, attempt);
}

void result_load(Result *result, const Record *record)
{
    /* A test that waits for its retry is missed, and its record does not say how it failed. */
    bool is_waiting = record->state == STATE_MISSED && record->attempts > 0;
    State failure = is_waiting ? result->failure : STATE_NONE;
    result_free(result);
    *result = (Result){
        .state = record->state,
        .failure = record_state_is_failure(record->state) ? record->state : failure,
        .flaky = record->flaky,
        .order_dependent = record->order_dependent,
        .predates_change = record->predates_change,
        .failed_earlier = (int)MIN(record->failed_earlier, INT_MAX),
        .quarantined = record->quarantined,
        .attempts = (int)record->attempts,
        .time = record->time,
        .duration = record->duration,
        .gpu = memory_intern(record->gpu),
    };
    result->details = NULL; /* for the analyzer, which loses track of a struct with bit-fields */
    copy_cause(result, record);
    if (record->reason || record->output) {
        result_edit(result)->reason = memory_copy(record->reason);
        result_edit(result)->output = memory_copy(record->output);
    }
    for (size_t i = 0; i < arrlenu(record->signals); i++)
        result_add_signal(result, record->signals[i]);
}

Record result_record(const Result *result, const char *node)
{
    bool pending = result->state == STATE_NONE;
    const Details *details = result_details(result);
    return (Record){
        .event = "result",
        .node = node,
        .state = pending ? STATE_MISSED : result->state,
        .reason = pending ? "pending" : details->reason,
        .time = result->time,
        .duration = result->duration,
        .attempts = result->attempts,
        .flaky = result->flaky,
        .order_dependent = result->order_dependent,
        .predates_change = result->predates_change,
        .failed_earlier = result->failed_earlier,
        .signals = (const char **)details->signals,
        .signature = details->signature,
        .message = details->message,
        .known = details->known,
        .link = details->link,
        .quarantined = result->quarantined,
        .gpu = result->gpu,
        .output = details->output,
    };
}

void result_free(Result *result)
{
    Details *details = result->details;
    if (details) {
        memory_free_strings(details->signals);
        free(details->reason);
        free(details->signature);
        free(details->message);
        free(details->known);
        free(details->link);
        free(details->output);
        free(details);
    }
    *result = (Result){0};
}
