#include "run/run.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/secrets.h"
#include "merge/plan.h"

#include <string.h>

static const char OUTPUT[] = "output"; /* as a purpose for the saver */

static void break_run(Run *run)
{
    run->broken = true;
    run->stopping = true;
}

void run_journal_with_next(Run *run, const Record *record)
{
    record_write(record, &run->lines);
}

bool run_journal(Run *run, const Record *record)
{
    if (run->broken || !run->settings.journal)
        return false;
    run_journal_with_next(run, record);
    if (!writer_append(run->settings.journal, &run->lines, &run->error))
        break_run(run);
    buffer_clear(&run->lines);
    return !run->broken;
}

void run_check_disk(Run *run)
{
    if (!run->broken && run->saver &&
        (!folder_last_check(run->watch, &run->error) ||
         !writer_check(run->settings.journal, &run->error) ||
         saver_take_failure(run->saver, OUTPUT, &run->error)))
        break_run(run);
}

void run_journal_and_notify(Run *run, const Record *record)
{
    if (run_journal(run, record))
        run->hooks.recorded(run->hooks.context, record);
}

void run_classify(Run *run, Record *failure, const Capture *capture)
{
    Buffer output = {0};
    capture_whole(capture, &output);
    run->hooks.classify(run->hooks.context, failure, &output,
                        output.length - capture->notes.length);
    buffer_free(&output);
}

void run_requeue(Run *run, Batch *batch)
{
    Batch *behind = TAILQ_FIRST(&run->queue);
    while (behind && behind->urgent && !batch->urgent)
        behind = TAILQ_NEXT(behind, link);
    if (behind)
        TAILQ_INSERT_BEFORE(behind, batch, link);
    else
        TAILQ_INSERT_TAIL(&run->queue, batch, link);
}

static bool can_join(const Batch *queued, const Batch *batch, size_t gpus)
{
    return queued->spec == batch->spec && queued->gpus == gpus && queued->alone == batch->alone &&
           !queued->listing && !queued->trial &&
           (queued->max_tasks == 0 || batch_remaining(queued) < queued->max_tasks);
}

void run_postpone(Run *run, Batch *batch, size_t gpus)
{
    enum { MAX_SEARCHED = 256 };
    Batch *queued = TAILQ_LAST(&run->queue, Queue);
    for (int searched = 1; queued && !can_join(queued, batch, gpus); searched++)
        queued = searched < MAX_SEARCHED ? TAILQ_PREV(queued, Queue, link) : NULL;
    if (!queued) {
        queued = batch_like(batch);
        batch_set_gpus(queued, gpus);
        TAILQ_INSERT_TAIL(&run->queue, queued, link);
    }
    batch_move_current(batch, queued);
}

void run_miss(Run *run, Batch *batch, const char *reason, const char *message)
{
    for (; batch_remaining(batch) > 0; batch_advance(batch)) {
        Result *so_far = &batch_tries(batch)->result;
        bool keeps_failure = so_far->failure != STATE_NONE && strcmp(reason, "not-collected") == 0;
        so_far->state = keeps_failure ? so_far->failure : STATE_MISSED;
        Record result = result_record(so_far, batch_current(batch)->node);
        batch_label_record(batch, &result);
        result.reason = keeps_failure ? NULL : reason;
        if (!keeps_failure) {
            result.message = message;
            result.time = clock_wall();
        }
        run_journal_and_notify(run, &result);
    }
    batch_free(batch);
}

void run_save(Run *run, Capture *capture, const char *name, bool final)
{
    if (run->broken || !capture->unsaved)
        return;
    Buffer path = {0}, text = {0};
    buffer_format(&path, "%s/%s", run->settings.folder.held, name);
    if (final || !(saver_has(run->saver, path.data) || saver_is_behind(run->saver))) {
        capture->unsaved = false;
        capture->has_file = true;
        capture_whole(capture, &text);
        saver_add(run->saver, SAVE_OVERWRITE, path.data, &text, OUTPUT);
    }
    buffer_free(&path);
}

void run_append_output(Run *run, const char *name, Buffer *bytes)
{
    Buffer path = {0};
    if (!run->broken && bytes->length > 0) {
        buffer_format(&path, "%s/%s", run->settings.folder.held, name);
        saver_add(run->saver, SAVE_APPEND, path.data, bytes, OUTPUT);
    }
    buffer_free(bytes);
    buffer_free(&path);
}

bool run_has_quarantined(const Run *run, const Batch *batch)
{
    for (size_t i = 0; i < arrlenu(run->quarantined) && batch_remaining(batch) > 0; i++)
        if (strcmp(run->quarantined[i], batch_current(batch)->node) == 0)
            return true;
    return false;
}

bool run_has_given_up(const Run *run, const WorkerSpec *spec)
{
    return spec->failed_starts >= run->settings.start_attempts;
}

double run_test_timeout(Run *run, const char *node)
{
    if (!run->targets)
        return run->settings.timeouts.test;
    char *target = memory_copy(node);
    const Position *found = NULL;
    for (ptrdiff_t length = (ptrdiff_t)strlen(node); !found && length >= 0;
         length = plan_widen(node, (size_t)length)) {
        target[length] = '\0';
        found = shgetp_null(run->targets, target);
    }
    free(target);
    return found ? run->timeouts[found->value] : run->settings.timeouts.test;
}
