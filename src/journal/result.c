#include "journal/result.h"

#include "base/memory.h"

#include <string.h>

void result_add_signal(Result *result, const char *name)
{
    for (size_t i = 0; i < arrlenu(result->signals); i++)
        if (strcmp(result->signals[i], name) == 0)
            return;
    arrput(result->signals, memory_copy(name));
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
    memory_assign(&result->reason, NULL);
    memory_assign(&result->gpu, attempt->gpu);
    if (attempt->signal)
        result_add_signal(result, attempt->signal);
    if (bad || !after_bad) {
        memory_assign(&result->signature, attempt->signature);
        memory_assign(&result->message, attempt->message);
        memory_assign(&result->known, attempt->known);
        memory_assign(&result->link, attempt->link);
    }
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
        .failed_earlier = record->failed_earlier,
        .quarantined = record->quarantined,
        .attempts = record->attempts,
        .time = record->time,
        .duration = record->duration,
        .reason = memory_copy(record->reason),
        .signature = memory_copy(record->signature),
        .message = memory_copy(record->message),
        .known = memory_copy(record->known),
        .link = memory_copy(record->link),
        .gpu = memory_copy(record->gpu),
        .output = memory_copy(record->output),
    };
    for (size_t i = 0; i < arrlenu(record->signals); i++)
        result_add_signal(result, record->signals[i]);
}

Record result_record(const Result *result, const char *node)
{
    bool pending = result->state == STATE_NONE;
    return (Record){
        .event = "result",
        .node = node,
        .state = pending ? STATE_MISSED : result->state,
        .reason = pending ? "pending" : result->reason,
        .time = result->time,
        .duration = result->duration,
        .attempts = result->attempts,
        .flaky = result->flaky,
        .order_dependent = result->order_dependent,
        .predates_change = result->predates_change,
        .failed_earlier = result->failed_earlier,
        .signals = (const char **)result->signals,
        .signature = result->signature,
        .message = result->message,
        .known = result->known,
        .link = result->link,
        .quarantined = result->quarantined,
        .gpu = result->gpu,
        .output = result->output,
    };
}

void result_free(Result *result)
{
    memory_free_strings(result->signals);
    free(result->reason);
    free(result->signature);
    free(result->message);
    free(result->known);
    free(result->link);
    free(result->gpu);
    free(result->output);
    *result = (Result){0};
}
