#include "merge/merge.h"

#include "base/procfs.h"
#include "merge/json_lines.h"
#include "merge/json_report.h"
#include "merge/junit.h"
#include "merge/reduce.h"
#include "merge/run_tests.h"

#include <sys/param.h>

/* Up to REDUCE_GROUP sources, and the threads that share them. */
typedef struct SourceGroup {
    Reducer *reducer;
    const Modules *modules; /* NULL while JUnit is postponed */
    ReduceInput inputs[REDUCE_GROUP];
    pthread_mutex_t lock; /* protects the fields below, and each source's `is_open` */
    pthread_cond_t opened;
    size_t count, unclaimed, opening, turn;
} SourceGroup;

typedef struct Destination {
    Reducer *reducer;
    const ReduceInput *input;
} Destination;

static void reduce_entries(void *context, const Entry *entries, size_t count)
{
    const Destination *to = context;
    reduce_add(to->reducer, to->input, entries, count);
}

static bool read_table(Table *table, Source *source, const Modules *modules, Error *error)
{
    switch (source->kind) {
    case SOURCE_JOURNAL:
        return table_read_journal(table, &source->input, true, error);
    case SOURCE_JUNIT:
        return junit_read(table, source, modules, error);
    case SOURCE_JSON_REPORT:
        return json_report_read(table, source, error);
    case SOURCE_RUN_TESTS:
        return run_tests_read(table, source, error);
    default:
        return true;
    }
}

/* For these kinds, results are built from attempts, so each source is read into its own table. */
static void read_whole(const SourceGroup *group, const ReduceInput *input)
{
    Source *source = input->source;
    Table *own = memory_zeroed(sizeof *own);
    Error error;
    bool ok = read_table(own, source, group->modules, &error);
    if (ok || source->is_found)
        entries_of_table(own, reduce_entries, &(Destination){group->reducer, input});
    if (!ok)
        source_fail(source, 0, &error);
    source->history = own->history;
    own->history = (History){0};
    input_close(&source->input);
    table_free(own);
    free(own);
}

static void read_lines(const SourceGroup *group, const ReduceInput *input)
{
    json_lines_read(input->source, reduce_entries, &(Destination){group->reducer, input});
}

static void begin(SourceGroup *group, const ReduceInput *input)
{
    Source *source = input->source;
    Error error;
    bool ok = source->input.archive || source_open(source, &error);
    pthread_mutex_lock(&group->lock);
    source->is_open = ok && source->kind == SOURCE_JSON_LINES;
    group->opening--;
    pthread_cond_broadcast(&group->opened);
    pthread_mutex_unlock(&group->lock);
    if (!ok) {
        source_fail(source, 0, &error);
        input_close(&source->input);
    } else if (source->kind == SOURCE_JSON_LINES) {
        read_lines(group, input);
    } else if (source->kind != SOURCE_JUNIT || group->modules) {
        read_whole(group, input);
    } else if (!source->input.is_pipe) {
        input_close(&source->input); /* there can be thousands */
    }
}

/* Returns an unclaimed source if any is left, otherwise an open source to help with, or NULL. The
 * last source goes first: it is likely to win, and a record that loses costs less than a record
 * that is replaced. */
static const ReduceInput *find_work(SourceGroup *group, bool *is_own)
{
    *is_own = group->unclaimed > 0;
    if (*is_own) {
        group->opening++;
        return &group->inputs[--group->unclaimed];
    }
    for (;; pthread_cond_wait(&group->opened, &group->lock)) {
        for (size_t i = 0; i < group->count; i++) {
            const ReduceInput *input = &group->inputs[group->turn++ % group->count];
            if (input->source->is_open)
                return input;
        }
        if (group->opening == 0)
            return NULL;
    }
}

static void *work(void *context)
{
    SourceGroup *group = context;
    bool is_own;
    pthread_mutex_lock(&group->lock);
    for (const ReduceInput *input; (input = find_work(group, &is_own));) {
        pthread_mutex_unlock(&group->lock);
        if (is_own)
            begin(group, input);
        else
            read_lines(group, input);
        pthread_mutex_lock(&group->lock);
        input->source->is_open = false;
    }
    pthread_mutex_unlock(&group->lock);
    return NULL;
}

/* This thread works too, so it does not matter if no other can be started. */
static void read_group(Reducer *reducer, Source *const *sources, size_t count,
                       const Modules *modules)
{
    SourceGroup group = {
        .reducer = reducer,
        .modules = modules,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .opened = PTHREAD_COND_INITIALIZER,
        .count = count,
        .unclaimed = count,
    };
    for (size_t i = 0; i < count; i++)
        group.inputs[i] = (ReduceInput){sources[i], UINT64_C(1) << i};
    reducer->group++;
    pthread_t *threads = NULL;
    pthread_t thread;
    for (long i = procfs_cpus(); i > 1 && pthread_create(&thread, NULL, work, &group) == 0; i--)
        arrput(threads, thread);
    work(&group);
    for (size_t i = 0; i < arrlenu(threads); i++)
        pthread_join(threads[i], NULL);
    arrfree(threads);
}

static void read_all(Reducer *reducer, Source *const *sources, const Modules *modules)
{
    for (size_t first = 0; first < arrlenu(sources); first += REDUCE_GROUP) {
        size_t left = arrlenu(sources) - first;
        read_group(reducer, sources + first, MIN(left, REDUCE_GROUP), modules);
    }
    reduce_sort(reducer);
}

static void add_known(Modules *modules, const Table *table)
{
    for (size_t i = 0; i < arrlenu(table->suites); i++) {
        const Suite *suite = &table->suites[i];
        junit_modules_add(modules, suite->path);
        for (size_t j = 0; j < arrlenu(suite->nodes); j++)
            junit_modules_add_id(modules, suite->nodes[j]->id);
    }
    junit_programs_add(&modules->programs, table);
}

/* JUnit goes last, so that the other sources can say which files its dotted names mean. */
static void read_junit(const Merge *merge, Reducer *reducer)
{
    Source **sources = NULL;
    for (size_t i = 0; i < arrlenu(merge->sources); i++)
        if (merge->sources[i]->kind == SOURCE_JUNIT)
            arrput(sources, merge->sources[i]);
    if (!sources)
        return;
    Modules modules = {0};
    if (merge->other)
        add_known(&modules, merge->other);
    add_known(&modules, reducer->table);
    junit_modules_sort(&modules);
    read_all(reducer, sources, &modules);
    junit_modules_free(&modules);
    arrfree(sources);
}

bool merge_read(Merge *merge, Table *table, Error *error)
{
    Reducer reducer;
    reduce_open(&reducer, table, merge->precedence);
    reducer.across_architectures = merge->across_architectures;
    read_all(&reducer, merge->sources, NULL);
    read_junit(merge, &reducer);
    merge->kept = reduce_finish(&reducer);
    reduce_close(&reducer);
    bool any_foreign = false;
    for (size_t i = 0; i < arrlenu(merge->sources); i++) {
        if (merge->sources[i]->problem && !merge->sources[i]->is_found)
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
    *merge = (Merge){0};
}
