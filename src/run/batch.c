#include "run/batch.h"

#include "base/memory.h"

#include <string.h>

static const size_t NOWHERE = SIZE_MAX;

Batch *batch_like(const Batch *model)
{
    Batch *batch = memory_zeroed(sizeof *batch);
    batch->recipe = model->recipe;
    batch->gpus = model->gpus;
    batch->most_tasks = model->most_tasks;
    batch->lane = model->lane;
    batch->trial = model->trial;
    batch->replay = model->replay;
    batch->listing = model->listing;
    batch->splittable = model->splittable;
    batch->exclusive = model->exclusive;
    batch->alone = model->alone;
    batch->expendable = model->expendable;
    batch->kept = model->kept;
    return batch;
}

void batch_add(Batch *batch, const char *node, const Result *earlier)
{
    Task task = {.node = memory_copy(node)};
    if (earlier && earlier->attempts > 0) {
        Record record = result_record(earlier, node);
        result_load(&task.result, &record);
        task.result.failure = earlier->failure;
    }
    arrput(batch->tasks, task);
    batch->recipe->tasks++;
}

size_t batch_remaining(const Batch *batch)
{
    return arrlenu(batch->tasks) - batch->next;
}

Task *batch_current(const Batch *batch)
{
    return &batch->tasks[batch->next];
}

void batch_stamp(const Batch *batch, Record *record)
{
    record->arm = batch->trial ? batch->recipe->arm : NULL;
    record->trial = batch->trial;
    static const char *const events[] = {"replay-start", "replay-attempt", "replay-abandon",
                                         "replay-result"};
    for (size_t i = 0; batch->replay && i < COUNT_OF(events); i++)
        if (record_is(record, strchr(events[i], '-') + 1))
            record->event = events[i];
}

bool batch_is_spoilt(const Batch *batch)
{
    return batch->trial > 0 && batch->next > 0;
}

static Task *take_current(Batch *batch)
{
    batch->born_after = 0;
    batch->solitary = false;
    return &batch->tasks[batch->next++];
}

void batch_advance(Batch *batch)
{
    Task *task = take_current(batch);
    batch->recipe->tasks--;
    free(task->node);
    result_free(&task->result);
}

Batch *batch_split_current(Batch *batch)
{
    Batch *part = batch_like(batch);
    part->home = batch->home;
    part->born_after = batch->born_after;
    part->solitary = batch->solitary;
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
        batch->lane = batch->home = NULL;
}

Batch *batch_split_retry(Batch *batch)
{
    Batch *part = batch_split_current(batch);
    part->apart = true;
    part->recipe->retries_apart++;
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
        if (aliases[i] != collected[i]) /* as planned before its secret was known */
            shput(positions, (char *)collected[i], i);
    for (size_t i = 0; i < arrlenu(aliases); i++)
        shput(positions, (char *)aliases[i], i);

    size_t uncollected = 0;
    for (size_t i = batch->next; i < arrlenu(batch->tasks); i++) {
        const Position *found = shgetp_null(positions, batch->tasks[i].node);
        batch->tasks[i].position = found ? found->value : NOWHERE;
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
        if (batch->tasks[i].position == NOWHERE)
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
    batch->recipe->retries_apart -= batch->apart;
    arrfree(batch->tasks);
    free(batch);
}

void batch_free_recipe(Recipe *recipe)
{
    child_free_command(&recipe->command);
    free(recipe->suite);
    free(recipe->variant);
    free(recipe->arm);
    free(recipe->deferred);
    free(recipe);
}
