#include "merge/merge.h"

#include "base/facts.h"
#include "merge/json_lines.h"
#include "merge/junit.h"
#include "merge/run_tests.h"

#include <sys/param.h>

/* Up to CONTEST_WAVE sources, and the threads that share them. */
typedef struct Wave {
    Contest *contest;
    const Modules *modules; /* NULL while JUnit is put off */
    Entrant entrants[CONTEST_WAVE];
    pthread_mutex_t lock; /* over the fields below, and each source's `is_open` */
    pthread_cond_t opened;
    size_t count, unclaimed, opening, turn;
} Wave;

/* In these kinds attempts add up to results, so each source is read into a table of its own. */
static void read_whole(const Wave *wave, const Entrant *entrant)
{
    Source *source = entrant->source;
    Table *own = memory_zeroed(sizeof *own);
    Error error;
    bool ok = source->kind == SOURCE_JOURNAL ? table_read_journal(own, &source->input, true, &error)
              : source->kind == SOURCE_JUNIT ? junit_read(own, source, wave->modules, &error)
                                             : run_tests_read(own, source, &error);
    if (ok)
        contest_enter_table(wave->contest, entrant, own);
    else
        source_refuse(source, 0, &error);
    source->history = own->history;
    own->history = (History){0};
    input_close(&source->input);
    table_free(own);
    free(own);
}

static void begin(Wave *wave, const Entrant *entrant)
{
    Source *source = entrant->source;
    Error error;
    bool ok = source->input.archive || source_open(source, &error);
    pthread_mutex_lock(&wave->lock);
    source->is_open = ok && source->kind == SOURCE_JSON_LINES;
    wave->opening--;
    pthread_cond_broadcast(&wave->opened);
    pthread_mutex_unlock(&wave->lock);
    if (!ok) {
        source_refuse(source, 0, &error);
        input_close(&source->input);
    } else if (source->kind == SOURCE_JSON_LINES) {
        json_lines_read(wave->contest, entrant);
    } else if (source->kind != SOURCE_JUNIT || wave->modules) {
        read_whole(wave, entrant);
    } else if (!source->input.is_pipe) {
        input_close(&source->input); /* there can be thousands */
    }
}

/* A source of its own if any is left, and otherwise one to help with, or NULL. The last goes first:
 * it is likely to win, and a record that loses costs less than one that is replaced. */
static const Entrant *find_work(Wave *wave, bool *is_own)
{
    *is_own = wave->unclaimed > 0;
    if (*is_own) {
        wave->opening++;
        return &wave->entrants[--wave->unclaimed];
    }
    for (;; pthread_cond_wait(&wave->opened, &wave->lock)) {
        for (size_t i = 0; i < wave->count; i++) {
            const Entrant *entrant = &wave->entrants[wave->turn++ % wave->count];
            if (entrant->source->is_open)
                return entrant;
        }
        if (wave->opening == 0)
            return NULL;
    }
}

static void *work(void *context)
{
    Wave *wave = context;
    bool is_own;
    pthread_mutex_lock(&wave->lock);
    for (const Entrant *entrant; (entrant = find_work(wave, &is_own));) {
        pthread_mutex_unlock(&wave->lock);
        if (is_own)
            begin(wave, entrant);
        else
            json_lines_read(wave->contest, entrant);
        pthread_mutex_lock(&wave->lock);
        entrant->source->is_open = false;
    }
    pthread_mutex_unlock(&wave->lock);
    return NULL;
}

/* This thread works too, so it does not matter if no other can be started. */
static void read_wave(Contest *contest, Source *const *sources, size_t count,
                      const Modules *modules)
{
    Wave wave = {
        .contest = contest,
        .modules = modules,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .opened = PTHREAD_COND_INITIALIZER,
        .count = count,
        .unclaimed = count,
    };
    for (size_t i = 0; i < count; i++)
        wave.entrants[i] = (Entrant){sources[i], UINT64_C(1) << i};
    contest->wave++;
    pthread_t *threads = NULL;
    pthread_t thread;
    for (long i = facts_cpus(); i > 1 && pthread_create(&thread, NULL, work, &wave) == 0; i--)
        arrput(threads, thread);
    work(&wave);
    for (size_t i = 0; i < arrlenu(threads); i++)
        pthread_join(threads[i], NULL);
    arrfree(threads);
}

static void read_all(Contest *contest, Source *const *sources, const Modules *modules)
{
    for (size_t first = 0; first < arrlenu(sources); first += CONTEST_WAVE) {
        size_t left = arrlenu(sources) - first;
        read_wave(contest, sources + first, MIN(left, CONTEST_WAVE), modules);
    }
    contest_arrange(contest);
}

/* JUnit goes last, so that the other sources can say which files its dotted names mean. */
static void read_junit(const Merge *merge, Contest *contest)
{
    Source **sources = NULL;
    for (size_t i = 0; i < arrlenu(merge->sources); i++)
        if (merge->sources[i]->kind == SOURCE_JUNIT)
            arrput(sources, merge->sources[i]);
    if (!sources)
        return;
    Modules modules = {0};
    for (size_t i = 0; i < arrlenu(merge->known_suites); i++)
        modules_add(&modules, merge->known_suites[i]);
    for (size_t i = 0; i < arrlenu(contest->table->suites); i++) {
        const Suite *suite = &contest->table->suites[i];
        modules_add(&modules, suite->path);
        for (size_t j = 0; j < arrlenu(suite->nodes); j++)
            modules_add_id(&modules, suite->nodes[j]->id);
    }
    modules_sort(&modules);
    read_all(contest, sources, &modules);
    modules_free(&modules);
    arrfree(sources);
}

bool merge_read(Merge *merge, Table *table, Error *error)
{
    Contest contest;
    contest_open(&contest, table, merge->precedence);
    contest.across_architectures = merge->across_architectures;
    read_all(&contest, merge->sources, NULL);
    read_junit(merge, &contest);
    merge->kept = contest_conclude(&contest);
    contest_close(&contest);
    bool any_foreign = false;
    for (size_t i = 0; i < arrlenu(merge->sources); i++) {
        if (merge->sources[i]->problem)
            return error_set(error, "%s", merge->sources[i]->problem);
        any_foreign = any_foreign || merge->sources[i]->kind != SOURCE_JOURNAL;
    }
    if (any_foreign) /* only now, since most of their records lose */
        table_hide_secrets(table);
    return true;
}

void merge_free(Merge *merge)
{
    for (size_t i = 0; i < arrlenu(merge->sources); i++)
        source_free(merge->sources[i]);
    arrfree(merge->sources);
    memory_free_strings(merge->known_suites);
    *merge = (Merge){0};
}
