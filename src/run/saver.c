#include "run/saver.h"

#include "base/background.h"
#include "base/bounds.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/secrets.h"

#include <libgen.h>
#include <string.h>
#include <sys/queue.h>

enum { MAX_THREADS = 16, MAX_BYTES = 32 << 20, MAX_JOBS = 256 };

typedef struct Job {
    TAILQ_ENTRY(Job) link;
    SaveMode mode;
    char *path, *purpose;
    Buffer bytes;
    bool begun;
    Error failure;
} Job;

typedef TAILQ_HEAD(Jobs, Job) Jobs;

struct Saver {
    pthread_t threads[MAX_THREADS];
    size_t thread_count;

    pthread_mutex_t lock; /* protects the fields below */
    pthread_cond_t to_do, done;
    Jobs jobs, failed;
    size_t job_count, bytes;
    bool closing;
};

static bool make_parent(const char *path, Error *error)
{
    char *copy = memory_copy(path);
    bool ok = file_make_folder(dirname(copy), error);
    free(copy);
    return ok;
}

static bool add_lines(const char *path, const Buffer *lines, Error *error)
{
    Buffer old = {0}, added = {0};
    if (file_read(path, BOUNDS_WHOLE, &old, error) && old.length > 0 &&
        old.data[old.length - 1] != '\n')
        buffer_add_text(&added, "\n");
    buffer_add(&added, lines->data, lines->length);
    bool ok =
        make_parent(path, error) && file_append(path, added.data, added.length, FILE_SYNCED, error);
    buffer_free(&old);
    buffer_free(&added);
    return ok;
}

static bool perform(Job *job)
{
    const char *bytes = buffer_text(&job->bytes);
    size_t length = job->bytes.length;
    switch (job->mode) {
    case SAVE_OVERWRITE:
        return file_overwrite(job->path, bytes, length, &job->failure);
    case SAVE_REPLACE:
        return file_replace(job->path, bytes, length, FILE_SYNCED, &job->failure);
    case SAVE_APPEND:
        return file_append(job->path, bytes, length, FILE_CACHED, &job->failure);
    case SAVE_ADD_LINES:
        return add_lines(job->path, &job->bytes, &job->failure);
    case SAVE_HIDE:
        return secrets_hide_file(job->path, &job->failure);
    }
    return false;
}

static void free_job(Job *job)
{
    buffer_free(&job->bytes);
    free(job->path);
    free(job->purpose);
    free(job);
}

static Job *first_for_path(const Saver *saver, const char *path)
{
    Job *job = TAILQ_FIRST(&saver->jobs);
    while (job && strcmp(job->path, path) != 0)
        job = TAILQ_NEXT(job, link);
    return job;
}

static Job *failure_of(const Saver *saver, const char *purpose)
{
    Job *job = TAILQ_FIRST(&saver->failed);
    while (job && strcmp(job->purpose, purpose) != 0)
        job = TAILQ_NEXT(job, link);
    return job;
}

static Job *next_job(const Saver *saver)
{
    Job *job = TAILQ_FIRST(&saver->jobs);
    while (job && (job->begun || first_for_path(saver, job->path) != job))
        job = TAILQ_NEXT(job, link);
    return job;
}

static void finish(Saver *saver, Job *job, bool ok)
{
    TAILQ_REMOVE(&saver->jobs, job, link);
    saver->job_count--;
    saver->bytes -= job->bytes.length;
    buffer_free(&job->bytes);
    if (ok || failure_of(saver, job->purpose))
        free_job(job);
    else
        TAILQ_INSERT_TAIL(&saver->failed, job, link);
    pthread_cond_broadcast(&saver->done);
}

static void *work(void *context)
{
    Saver *saver = context;
    pthread_mutex_lock(&saver->lock);
    while (!saver->closing) {
        Job *job = next_job(saver);
        if (!job) {
            pthread_cond_wait(&saver->to_do, &saver->lock);
            continue;
        }
        job->begun = true;
        pthread_mutex_unlock(&saver->lock);
        bool ok = perform(job);
        pthread_mutex_lock(&saver->lock);
        finish(saver, job, ok);
    }
    pthread_mutex_unlock(&saver->lock);
    return NULL;
}

static bool add_thread(Saver *saver)
{
    bool started = saver->thread_count < MAX_THREADS &&
                   background_start(&saver->threads[saver->thread_count], work, saver);
    saver->thread_count += started;
    return started;
}

Saver *saver_open(Error *error)
{
    Saver *saver = memory_zeroed(sizeof *saver);
    *saver = (Saver){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .to_do = PTHREAD_COND_INITIALIZER,
        .done = PTHREAD_COND_INITIALIZER,
    };
    TAILQ_INIT(&saver->jobs);
    TAILQ_INIT(&saver->failed);
    if (add_thread(saver))
        return saver;
    error_system(error, "start", "a thread");
    free(saver);
    return NULL;
}

/* Merges the bytes into the last job for that path, if that job has the same mode and has not
 * begun. */
static bool join_last(Saver *saver, SaveMode mode, const char *path, const Buffer *bytes)
{
    Job *job = TAILQ_LAST(&saver->jobs, Jobs);
    while (mode != SAVE_HIDE && job && strcmp(job->path, path) != 0)
        job = TAILQ_PREV(job, Jobs, link);
    if (mode == SAVE_HIDE || !job || job->begun || job->mode != mode)
        return false;
    if (mode == SAVE_OVERWRITE || mode == SAVE_REPLACE) {
        saver->bytes -= job->bytes.length;
        buffer_clear(&job->bytes);
    }
    buffer_add(&job->bytes, bytes->data, bytes->length);
    return true;
}

void saver_add(Saver *saver, SaveMode mode, const char *path, Buffer *bytes, const char *purpose)
{
    pthread_mutex_lock(&saver->lock);
    saver->bytes += bytes->length;
    if (join_last(saver, mode, path, bytes)) {
        buffer_free(bytes);
    } else {
        Job *job = memory_zeroed(sizeof *job);
        job->mode = mode;
        job->path = memory_copy(path);
        job->purpose = memory_copy(purpose);
        job->bytes = *bytes;
        *bytes = (Buffer){0};
        TAILQ_INSERT_TAIL(&saver->jobs, job, link);
        if (++saver->job_count > saver->thread_count)
            add_thread(saver);
        pthread_cond_signal(&saver->to_do);
    }
    pthread_mutex_unlock(&saver->lock);
}

bool saver_has(Saver *saver, const char *path)
{
    pthread_mutex_lock(&saver->lock);
    bool has = first_for_path(saver, path) != NULL;
    pthread_mutex_unlock(&saver->lock);
    return has;
}

bool saver_is_behind(Saver *saver)
{
    pthread_mutex_lock(&saver->lock);
    bool is_behind = saver->bytes > MAX_BYTES || saver->job_count > MAX_JOBS;
    pthread_mutex_unlock(&saver->lock);
    return is_behind;
}

bool saver_take_failure(Saver *saver, const char *purpose, Error *error)
{
    pthread_mutex_lock(&saver->lock);
    Job *job = failure_of(saver, purpose);
    if (job)
        TAILQ_REMOVE(&saver->failed, job, link);
    pthread_mutex_unlock(&saver->lock);
    if (!job)
        return false;
    *error = job->failure;
    free_job(job);
    return true;
}

void saver_drain(Saver *saver)
{
    pthread_mutex_lock(&saver->lock);
    while (saver->job_count > 0)
        pthread_cond_wait(&saver->done, &saver->lock);
    pthread_mutex_unlock(&saver->lock);
}

void saver_close(Saver *saver)
{
    if (!saver)
        return;
    saver_drain(saver);
    pthread_mutex_lock(&saver->lock);
    saver->closing = true;
    pthread_cond_broadcast(&saver->to_do);
    pthread_mutex_unlock(&saver->lock);
    for (size_t i = 0; i < saver->thread_count; i++)
        pthread_join(saver->threads[i], NULL);
    for (Job *job = TAILQ_FIRST(&saver->failed), *next; job; job = next) {
        next = TAILQ_NEXT(job, link);
        free_job(job);
    }
    free(saver);
}
