#include "run/batch.h"

#include "base/memory.h"

Batch *batch_like(const Batch *model)
{
    Batch *batch = memory_zeroed(sizeof *batch);
    batch->recipe = model->recipe;
    batch->listing = model->listing;
    batch->splittable = model->splittable;
    batch->alone = model->alone;
    batch->expendable = model->expendable;
    return batch;
}

void batch_add(Batch *batch, const char *node, const Result *earlier)
{
    Task task = {.node = memory_copy(node)};
    if (earlier && earlier->attempts > 0) {
        Record record = result_record(earlier, node);
        result_load(&task.result, &record);
    }
    arrput(batch->tasks, task);
}

size_t batch_remaining(const Batch *batch)
{
    return arrlenu(batch->tasks) - batch->next;
}

Task *batch_current(const Batch *batch)
{
    return &batch->tasks[batch->next];
}

void batch_advance(Batch *batch)
{
    Task *task = &batch->tasks[batch->next++];
    free(task->node);
    result_free(&task->result);
}

Batch *batch_split_retry(Batch *batch)
{
    Batch *part = batch_like(batch);
    part->apart = true;
    part->recipe->retries_apart++;
    arrput(part->tasks, batch->tasks[batch->next++]);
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

Batch *batch_split_uncollected(Batch *batch, const char **collected)
{
    Position *positions = NULL;
    for (size_t i = 0; i < arrlenu(collected); i++)
        shput(positions, (char *)collected[i], i);

    Batch *part = batch_like(batch);
    size_t kept = batch->next;
    for (size_t i = batch->next; i < arrlenu(batch->tasks); i++) {
        Task task = batch->tasks[i];
        const Position *found = shgetp_null(positions, task.node);
        if (found) {
            task.position = found->value;
            batch->tasks[kept++] = task;
        } else {
            arrput(part->tasks, task);
        }
    }
    arrsetlen(batch->tasks, kept);
    shfree(positions);
    return part;
}

void batch_free(Batch *batch)
{
    while (batch_remaining(batch) > 0)
        batch_advance(batch);
    batch->recipe->retries_apart -= batch->apart;
    arrfree(batch->tasks);
    free(batch);
}

void batch_free_recipe(Recipe *recipe)
{
    memory_free_strings(recipe->command.arguments);
    memory_free_strings(recipe->command.environment);
    free(recipe->command.directory);
    free(recipe->suite);
    free(recipe->deferred);
    free(recipe);
}
