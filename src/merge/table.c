#include "merge/table.h"

#include "base/secrets.h"
#include "journal/reader.h"

#include <string.h>

enum { LOG_LIMIT = 256 << 10 }; /* for a node, over all its attempts */

static Suite *ensure_suite(Table *table, const char *path)
{
    size_t position = memory_position(&table->suite_positions, path);
    if (position == arrlenu(table->suites))
        arrput(table->suites, ((Suite){.path = table->suite_positions[position].key}));
    return &table->suites[position];
}

void table_add_to_suite(Table *table, Node *node)
{
    char *separator = strstr(node->id, "::");
    if (separator)
        *separator = '\0'; /* for a moment, the ID is its suite's path */
    Suite *suite = ensure_suite(table, node->id);
    if (separator)
        *separator = ':';
    arrput(suite->nodes, node);
}

static Node *ensure_node(Table *table, const char *id)
{
    Node *likely[] = {table->latest, table->latest ? table->latest->next_planned : NULL};
    for (size_t i = 0; i < COUNT_OF(likely); i++)
        if (likely[i] && strcmp(likely[i]->id, id) == 0)
            return table->latest = likely[i];
    Key key = nodes_key(id);
    Node *node = nodes_find(&table->nodes, &key);
    if (!node) {
        node = nodes_add(&table->nodes, &key);
        table_add_to_suite(table, node);
    }
    return table->latest = node;
}

/* Until a file is collected it stands for its tests, so that a partial run never looks complete. */
static void add_survey(Table *table, const Record *survey)
{
    const Origin **builds = origin_of_survey(&table->origins, survey);
    for (size_t i = 0; i < arrlenu(survey->suites); i++) {
        if (!table_suite(table, survey->suites[i]))
            ensure_node(table, survey->suites[i]);
        ensure_suite(table, survey->suites[i])->build = builds[i];
    }
    table->build = arrlast(builds);
    arrfree(builds);
    for (size_t i = 0; i < arrlenu(survey->stale); i++) {
        const Suite *suite = table_suite(table, survey->stale[i]);
        for (size_t j = 0; suite && j < arrlenu(suite->nodes); j++)
            suite->nodes[j]->result.predates_change = suite->nodes[j]->result.attempts > 0;
    }
}

static void add_plan(Table *table, const Record *plan)
{
    const Suite *suite = ensure_suite(table, plan->suite);
    const Origin *build = suite->build;
    for (size_t i = 0; i < arrlenu(suite->nodes); i++) {
        Node *node = suite->nodes[i];
        node->planned = false;
        node->dropped = strcmp(node->id, plan->suite) == 0;
    }
    for (size_t i = 0; i < arrlenu(plan->nodes); i++) {
        Node *before = table->latest, *node = ensure_node(table, plan->nodes[i]);
        if (before)
            before->next_planned = node;
        node->build = build;
        node->planned = true;
        node->dropped = false;
    }
}

static void add_start(Table *table, const Record *start)
{
    Node *node = ensure_node(table, start->node);
    if (node->next_planned)
        nodes_prefetch(node->next_planned);
    node->open_since = start->time;
    memory_assign(&node->open_gpu, start->gpu);
    WorkerId worker = record_worker_id(start);
    node->open_launch = worker.launch;
    node->open_serial = worker.serial;
}

static void add_abandon(Table *table, const Record *abandon)
{
    Node *node = ensure_node(table, abandon->node);
    node->open_since = 0;
    node->suspect = node->suspect || abandon->suspect;
    table->history.bystanders += record_has_reason(abandon, "bystander");
}

void table_add_log(Node *node, const char *title, const char *text)
{
    Buffer log = {0};
    if (node->log)
        buffer_format(&log, "%s\n--- %s ---\n", node->log, title);
    buffer_add_text(&log, text ? text : "");
    if (text && (!node->log || log.length <= LOG_LIMIT))
        memory_assign(&node->log, log.data);
    buffer_free(&log);
}

static void add_attempt(Table *table, const Record *attempt)
{
    Node *node = ensure_node(table, attempt->node);
    bool is_first = node->result.attempts == 0;
    if (is_first || attempt->state != STATE_PASSED)
        node->exposed = (is_first || node->exposed) && arrlenu(attempt->beside) > 0;
    result_add_attempt(&node->result, attempt);
    node->open_since = 0;
    memory_assign(&node->open_gpu, NULL);
    node->suspect = false;
    node->unsettled = !attempt->retry;
    node->origin = node->build ? node->build : table->build;
    if (record_state_is_failure(attempt->state))
        memory_assign(&node->output, attempt->output);
}

static void add_result(Table *table, const Record *result)
{
    Node *node = ensure_node(table, result->node);
    result_load(&node->result, result);
    node->open_since = 0;
    node->unsettled = false;
    Origin given = origin_of(result);
    if (given.source)
        node->origin = origin_keep(&table->origins, &given);
    else if (!result->predates_change)
        node->origin = node->build ? node->build : table->build;
    earlier_note(&node->earlier, result, NULL);
    if (result->output || given.source) /* a merged result's attempts may be another source's */
        memory_assign(&node->output, result->output);
    if (result->log)
        memory_assign(&node->log, result->log);
}

/* In a merged run, whose attempts come from several sources. */
static void add_output(Table *table, const Record *output)
{
    memory_assign(&ensure_node(table, output->node)->output, output->output);
}

static const struct {
    const char *event;
    void (*add)(Table *, const Record *);
    bool kept; /* in History.events */
} handlers[] = {
    {.event = "start", .add = add_start},   {.event = "attempt", .add = add_attempt},
    {.event = "result", .add = add_result}, {.event = "abandon", .add = add_abandon},
    {.event = "plan", .add = add_plan},     {.event = "survey", .add = add_survey, .kept = true},
    {.event = "output", .add = add_output},
};

void table_add(Table *table, const Record *record)
{
    /* A node has many trials, several at once, and none of them is its verdict. */
    bool is_trial = record->trial > 0, kept = !is_trial;
    for (size_t i = 0; !is_trial && i < COUNT_OF(handlers); i++) {
        if (record_is(record, handlers[i].event)) {
            handlers[i].add(table, record);
            kept = handlers[i].kept;
            break;
        }
    }
    History *history = &table->history;
    if (kept)
        arrput(history->events, memory_copy(record->line));

    if (record_is(record, "run") || record_is(record, "launch") || record_is(record, "clock")) {
        history->last_time = record->time;
    } else if (record->time > history->last_time) {
        history->elapsed += record->time - history->last_time;
        history->last_time = record->time;
    }
}

void table_add_replaced(Node *node, const Record *result)
{
    static const Origin unknown = {0};
    earlier_note(&node->earlier, result, &unknown);
}

void table_add_foreign(Table *table, const Record *attempt)
{
    Node *node = ensure_node(table, attempt->node);
    if (attempt->number == 1) {
        Record replaced = result_record(&node->result, node->id);
        table_add_replaced(node, &replaced);
        result_free(&node->result);
        memory_assign(&node->log, NULL);
    }
    add_attempt(table, attempt);
    if (attempt->program)
        node->origin = origin_keep(&table->origins, &(Origin){.program = attempt->program});
    table_add_log(node, "next attempt", attempt->log);
}

void table_hide_secrets(Table *table)
{
    for (size_t suite = 0; suite < arrlenu(table->suites); suite++) {
        Node **nodes = table->suites[suite].nodes;
        for (size_t i = 0; i < arrlenu(nodes); i++) {
            nodes_prefetch_ahead(nodes, i);
            secrets_hide_text(nodes[i]->result.message);
            secrets_hide_text(nodes[i]->log);
        }
    }
}

bool table_read_journal(Table *table, Input *input, bool hidden, Error *error)
{
    Reader reader = {.input = input, .hides = hidden};
    const Record *record = NULL;
    bool ok;
    while ((ok = reader_next(&reader, &record, error)) && record)
        table_add(table, record);
    table->history.whole_size = reader.whole_size;
    reader_free(&reader);
    return ok;
}

Node *table_node(const Table *table, const char *id)
{
    Key key = nodes_key(id);
    Node *node = nodes_find(&table->nodes, &key);
    return node && !node->dropped ? node : NULL;
}

const Suite *table_suite(Table *table, const char *path)
{
    const Position *known = table->suites ? shgetp_null(table->suite_positions, path) : NULL;
    return known ? &table->suites[known->value] : NULL;
}

Record table_result(const Node *node)
{
    Record result = result_record(&node->result, node->id);
    if (node->origin && node->origin->source)
        origin_stamp(node->origin, &result);
    return result;
}

void table_free(Table *table)
{
    nodes_free(&table->nodes);
    for (size_t i = 0; i < arrlenu(table->suites); i++)
        arrfree(table->suites[i].nodes);
    arrfree(table->suites);
    shfree(table->suite_positions);
    origin_free_all(&table->origins);
    memory_free_strings(table->history.events);
    *table = (Table){0};
}
