#include "run/batch.h"

#include "base/memory.h"

#include <string.h>

static const size_t NOT_COLLECTED = SIZE_MAX;

Batch *batch_like(const Batch *model)
{
    Batch *batch = memory_zeroed(sizeof *batch);
    batch->spec = model->spec;
    batch->gpus = model->gpus;
    batch->max_tasks = model->max_tasks;
    batch->required_device = model->required_device;
    batch->trial = model->trial;
    batch->replay = model->replay;
    batch->listing = model->listing;
    batch->splittable = model->splittable;
    batch->exclusive = model->exclusive;
    batch->alone = model->alone;
    batch->careful = model->careful;
    batch->best_effort = model->best_effort;
    batch->kept = model->kept;
    return batch;
}

void batch_add(Batch *batch, const char *node, const Result *earlier)
{
    Task task = {.node = node};
    if (earlier && earlier->attempts > 0) {
        Record record = result_record(earlier, node);
        task.tries = memory_zeroed(sizeof *task.tries);
        result_load(&task.tries->result, &record);
        task.tries->result.failure = earlier->failure;
    }
    arrput(batch->tasks, task);
    batch->spec->tasks++;
}

void batch_add_copy(Batch *batch, const char *node)
{
    size_t position = memory_position(&batch->spec->names, node);
    batch_add(batch, batch->spec->names[position].key, NULL);
}

size_t batch_remaining(const Batch *batch)
{
    return arrlenu(batch->tasks) - batch->next;
}

Task *batch_current(const Batch *batch)
{
    return &batch->tasks[batch->next];
}

Tries *batch_tries(const Batch *batch)
{
    Task *task = batch_current(batch);
    if (!task->tries)
        task->tries = memory_zeroed(sizeof *task->tries);
    return task->tries;
}

void batch_label_record(const Batch *batch, Record *record)
{
    record->arm = batch->trial ? batch->spec->arm : NULL;
    record->trial = batch->trial;
    static const char *const events[] = {"replay-start", "replay-attempt", "replay-abandon",
                                         "replay-result"};
    for (size_t i = 0; batch->replay && i < COUNT_OF(events); i++)
        if (record_is(record, strchr(events[i], '-') + 1))
            record->event = events[i];
}

bool batch_is_partial_trial(const Batch *batch)
{
    return batch->trial > 0 && batch->next > 0;
}

static Task *take_current(Batch *batch)
{
    batch->started_after = 0;
    batch->no_standbys = false;
    return &batch->tasks[batch->next++];
}

void batch_advance(Batch *batch)
{
    Task *task = take_current(batch);
    batch->spec->tasks--;
    if (task->tries)
        result_free(&task->tries->result);
    free(task->tries);
}

Batch *batch_split_current(Batch *batch)
{
    Batch *part = batch_like(batch);
    part->last_device = batch->last_device;
    part->started_after = batch->started_after;
    part->no_standbys = batch->no_standbys;
    batch_move_current(batch, part);
    return part;
}

void batch_move_current(Batch *batch, Batch *other)
{
    arrput(other->tasks, *take_current(batch));
}

void batch_set_gpus(Batch *batch, size_t gpus)
{
    batch->gpus = gpus;
    batch->exclusive = gpus != 1 && !batch->listing;
    if (gpus != 1)
        batch->required_device = batch->last_device = NULL;
}

Batch *batch_split_retry(Batch *batch)
{
    Batch *part = batch_split_current(batch);
    part->split_retry = true;
    part->spec->split_retries++;
    return part;
}

Batch *batch_split_tail(Batch *batch, size_t count)
{
    Batch *part = batch_like(batch);
    size_t kept = arrlenu(batch->tasks) - count;
    for (size_t i = 0; i < count; i++)
        arrput(part->tasks, batch->tasks[kept + i]);
    arrsetlen(batch->tasks, kept);
    return part;
}

size_t batch_locate(Batch *batch, const char **collected, const char **aliases)
{
    Position *positions = NULL;
    for (size_t i = 0; i < arrlenu(collected); i++)
        if (aliases[i] != collected[i]) /* planned before its secret was known */
            shput(positions, (char *)collected[i], i);
    for (size_t i = 0; i < arrlenu(aliases); i++)
        shput(positions, (char *)aliases[i], i);

    size_t uncollected = 0;
    for (size_t i = batch->next; i < arrlenu(batch->tasks); i++) {
        const Position *found = shgetp_null(positions, (char *)batch->tasks[i].node);
        batch->tasks[i].position = found ? found->value : NOT_COLLECTED;
        uncollected += !found;
    }
    shfree(positions);
    return uncollected;
}

Batch *batch_split_uncollected(Batch *batch)
{
    Batch *part = batch_like(batch);
    size_t kept = batch->next;
    for (size_t i = batch->next; i < arrlenu(batch->tasks); i++) {
        if (batch->tasks[i].position == NOT_COLLECTED)
            arrput(part->tasks, batch->tasks[i]);
        else
            batch->tasks[kept++] = batch->tasks[i];
    }
    arrsetlen(batch->tasks, kept);
    return part;
}

void batch_free(Batch *batch)
{
    if (!batch)
        return;
    while (batch_remaining(batch) > 0)
        batch_advance(batch);
    batch->spec->split_retries -= batch->split_retry;
    arrfree(batch->tasks);
    free(batch);
}

void batch_free_spec(WorkerSpec *spec)
{
    child_free_command(&spec->command);
    free(spec->suite);
    free(spec->variant);
    free(spec->arm);
    free(spec->deferred);
    shfree(spec->names);
    free(spec);
}
