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

static const char *keep_text(char **at, const char *text)
{
    const char *kept = text ? *at : NULL;
    if (text)
        *at = stpcpy(*at, text) + 1;
    return kept;
}

KeptCause *result_keep_cause(const Record *record)
{
    if (!record->cause_id)
        return NULL;
    const char *texts[] = {record->cause_id, record->cause, record->cause_name, record->kernel};
    size_t size = sizeof(KeptCause);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        size += texts[i] ? strlen(texts[i]) + 1 : 0;
    KeptCause *cause = memory_resize(NULL, size);
    char *at = cause->texts;
    cause->id = keep_text(&at, record->cause_id);
    cause->line = keep_text(&at, record->cause);
    cause->name = keep_text(&at, record->cause_name);
    cause->kernel = keep_text(&at, record->kernel);
    cause->rank = record->rank;
    return cause;
}

void result_set_cause(Result *result, const Record *record)
{
    KeptCause *cause = result_keep_cause(record);
    if (cause || result->details) {
        free(result_details(result)->cause);
        result_edit(result)->cause = cause;
    }
}

void result_set_failure(Result *result, const Record *record)
{
    result_set_cause(result, record);
    if (!result->details && !record->signature && !record->message && !record->known &&
        !record->link && !record->signal && !record->exit_status.present)
        return;
    Details *details = result_edit(result);
    details->signal = memory_intern(record->signal);
    details->exit_status = record->exit_status;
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
        result_set_failure(result, attempt);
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
    result_set_failure(result, record);
    if (record->reason || record->output) {
        result_edit(result)->reason = memory_copy(record->reason);
        result_edit(result)->output = memory_copy(record->output);
    }
    for (size_t i = 0; i < arrlenu(record->signals); i++)
        result_add_signal(result, record->signals[i]);
}

void result_stamp_failure(const Result *result, Record *record)
{
    static const KeptCause none;
    const Details *details = result_details(result);
    const KeptCause *cause = details->cause ? details->cause : &none;
    record->signal = details->signal;
    record->exit_status = details->exit_status;
    record->signature = details->signature;
    record->message = details->message;
    record->cause_id = cause->id;
    record->cause = cause->line;
    record->cause_name = cause->name;
    record->kernel = cause->kernel;
    record->rank = cause->rank;
    record->known = details->known;
    record->link = details->link;
}

Record result_record(const Result *result, const char *node)
{
    bool pending = result->state == STATE_NONE;
    const Details *details = result_details(result);
    Record record = {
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
        .quarantined = result->quarantined,
        .gpu = result->gpu,
        .output = details->output,
    };
    if (result->details)
        result_stamp_failure(result, &record);
    return record;
}

void result_free(Result *result)
{
    Details *details = result->details;
    if (details) {
        memory_free_strings(details->signals);
        free(details->reason);
        free(details->signature);
        free(details->message);
        free(details->cause);
        free(details->known);
        free(details->link);
        free(details->output);
        free(details);
    }
    *result = (Result){0};
}
