#include "merge/trials.h"

#include "base/text.h"
#include "journal/reader.h"

#include <ctype.h>
#include <string.h>

bool trials_was_rerun(const Record *outcome)
{
    return !record_state_is_failure(outcome->state) && (outcome->flaky || outcome->reruns > 0);
}

bool trials_has_failed(const Record *outcome)
{
    return record_state_is_failure(outcome->state) || record_has_reason(outcome, "host-lost") ||
           trials_was_rerun(outcome);
}

static void add_kind_in(const char *message, State state, Buffer *out)
{
    const char *status = text_after(message, "the process exited with status ");
    size_t length = 0;
    while (isalnum((unsigned char)message[length]) || message[length] == '_' ||
           (length > 0 && message[length] == '.'))
        length++;
    if (status && *status && !status[strspn(status, "0123456789")])
        buffer_format(out, "exited with status %s", status);
    else if (length > 0 && !isdigit((unsigned char)*message) && message[length] == ':')
        buffer_add(out, message, length);
    else if (text_after(message, "assert "))
        buffer_add_text(out, "AssertionError");
    else if (state != STATE_NONE)
        buffer_add_text(out, record_state_name(state));
}

void trials_kind(const Record *outcome, Buffer *out)
{
    const char *const known[] = {
        trials_was_rerun(outcome) ? "passed when rerun" : NULL,
        outcome->signature,
        outcome->reason,
        outcome->state == STATE_TIMEDOUT ? "timedout" : NULL,
        outcome->signal,
        arrlenu(outcome->signals) > 0 ? outcome->signals[0] : NULL,
    };
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (known[i]) {
            buffer_add_text(out, known[i]);
            return;
        }
    }
    add_kind_in(outcome->message ? outcome->message : "", outcome->state, out);
}

static void clear_outcome(Outcome *outcome)
{
    free(outcome->line);
    free(outcome->node);
    free(outcome->label);
    *outcome = (Outcome){0};
}

static char *line_of(const Record *record)
{
    Buffer line = {0};
    record_write(record, &line);
    char *copy = memory_copy(buffer_text(&line));
    buffer_free(&line);
    return copy;
}

/* A result never replaces its own attempt, which says more. */
static void set_outcome(Outcome *outcome, const Record *record)
{
    bool is_attempt = record_is(record, "attempt"), has_failed = trials_has_failed(record);
    if (!is_attempt && outcome->is_attempt && strcmp(outcome->node, record->node) == 0)
        return;
    Buffer kind = {0};
    trials_kind(record, &kind);
    clear_outcome(outcome);
    *outcome = (Outcome){
        .line = line_of(record),
        .node = memory_copy(record->node),
        .label = memory_copy(has_failed ? buffer_text(&kind) : record->reason),
        .state = record->state,
        .is_attempt = is_attempt,
        .has_failed = has_failed,
        .ended_process =
            record->phase || record->exit_status.present || record->state == STATE_TIMEDOUT,
    };
    buffer_free(&kind);
}

Trial *trials_get(Trials *trials, const char *arm, const char *node, long number)
{
    Buffer key = {0};
    buffer_format(&key, "%ld %zu %s%s", number, strlen(arm), arm, node);
    size_t position = memory_position(&trials->positions, key.data);
    buffer_free(&key);
    if (position >= arrlenu(trials->all))
        arrput(trials->all,
               ((Trial){.arm = memory_copy(arm), .node = memory_copy(node), .number = number}));
    return &trials->all[position];
}

void trials_set_subject(Trials *trials, const char *search, const char *node)
{
    if (memory_position(&trials->searches, search) == arrlenu(trials->subjects))
        arrput(trials->subjects, memory_copy(node));
}

static const char *subject_of(Trials *trials, const Record *record)
{
    if (!trials->searches)
        return record->node;
    const char *slash = strchr(record->arm, '/');
    char *search = memory_check(strndup(record->arm, slash ? (size_t)(slash - record->arm) : 0));
    const Position *found = shgetp_null(trials->searches, search);
    free(search);
    return found ? trials->subjects[found->value] : record->node;
}

void trials_add(Trials *trials, const Record *record)
{
    if (record->trial <= 0 || !record->event || !record->node || !record->arm)
        return;
    const char *node = subject_of(trials, record);
    Trial *trial = trials_get(trials, record->arm, node, record->trial);
    Record own = *record;
    trial->is_replay = text_after(record->event, "replay-");
    own.event += trial->is_replay ? strlen("replay-") : 0;
    own.traceback = own.log = NULL;
    memory_assign(&trial->start, NULL);
    if (record_is(&own, "start")) {
        trial->start = line_of(&own);
        clear_outcome(&trial->outcome); /* it had been missed */
    } else if (record_is(&own, "abandon")) {
        trial->suspect = trial->suspect || own.suspect;
    } else {
        set_outcome(strcmp(own.node, node) == 0 ? &trial->outcome : &trial->reached, &own);
    }
    if (own.quarantined || record_has_reason(&own, "host-lost"))
        memory_position(&trials->quarantined, own.node);
}

bool trials_read(Trials *trials, Input *journal, bool hidden, Error *error)
{
    Reader reader = {.input = journal, .hides = hidden};
    const Record *record = NULL;
    bool ok;
    while ((ok = reader_next(&reader, &record, error)) && record)
        trials_add(trials, record);
    reader_free(&reader);
    return ok;
}

void trials_reset(Trial *trial)
{
    clear_outcome(&trial->outcome);
    clear_outcome(&trial->reached);
}

bool trials_is_over(const Trial *trial)
{
    if (trial->outcome.line)
        return trial->outcome.state != STATE_MISSED || trial->outcome.has_failed;
    return trial->reached.ended_process;
}

void trials_free(Trials *trials)
{
    for (size_t i = 0; i < arrlenu(trials->all); i++) {
        trials_reset(&trials->all[i]);
        free(trials->all[i].arm);
        free(trials->all[i].node);
        free(trials->all[i].start);
    }
    arrfree(trials->all);
    shfree(trials->positions);
    shfree(trials->quarantined);
    shfree(trials->searches);
    memory_free_strings(trials->subjects);
    *trials = (Trials){0};
}
