#include "journal/predecessors.h"

#include "journal/reader.h"

void predecessors_want(Predecessors *found, const char *node)
{
    if (memory_position(&found->wanted, node) == arrlenu(found->attempts))
        arrput(found->attempts, (FailedAttempt){0});
}

static void note_attempt(FailedAttempt *failed, const Record *attempt, size_t process, size_t count)
{
    if (attempt->number == 1) /* any earlier attempts no longer count */
        memory_assign(&failed->attempt, NULL);
    bool says_more = failed->count == 0 && count > 0 && record_state_is_failure(attempt->state);
    if (attempt->state != STATE_PASSED && (!failed->attempt || says_more)) {
        memory_assign(&failed->attempt, attempt->line);
        failed->process = process;
        failed->count = count;
    }
}

static void add_attempt(Predecessors *found, const Record *attempt)
{
    size_t process = processes_find(&found->processes, attempt);
    const Position *wanted = shgetp_null(found->wanted, attempt->node);
    if (wanted)
        note_attempt(&found->attempts[wanted->value], attempt, process,
                     arrlenu(found->processes.steps[process]));
    processes_add(&found->processes, process, attempt, NULL);
}

bool predecessors_read(Predecessors *found, Input *journal, Error *error)
{
    Reader reader = {.input = journal};
    const Record *record = NULL;
    bool ok = true;
    while (found->wanted && (ok = reader_next(&reader, &record, error)) && record)
        if (record_is(record, "attempt") && record->node && record->worker)
            add_attempt(found, record);
    reader_free(&reader);
    return ok;
}

void predecessors_free(Predecessors *found)
{
    for (size_t i = 0; i < arrlenu(found->attempts); i++)
        free(found->attempts[i].attempt);
    arrfree(found->attempts);
    processes_free(&found->processes);
    shfree(found->wanted);
    *found = (Predecessors){0};
}
