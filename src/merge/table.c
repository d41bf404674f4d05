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

/* A long plan continues in further pieces. */
static void add_plan(Table *table, const Record *plan)
{
    const Suite *suite = ensure_suite(table, plan->suite);
    const Origin *build = suite->build;
    for (size_t i = 0; plan->piece <= 1 && i < arrlenu(suite->nodes); i++) {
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

static void open_attempt(Table *table, Node *node, const Record *record, bool has_started)
{
    if (!node->open) {
        arrput(table->open, (OpenAttempt){0});
        node->open = (uint32_t)arrlenu(table->open);
    }
    table->open[node->open - 1] = (OpenAttempt){node, record->time, record_worker_id(record),
                                                memory_intern(record->gpu), has_started};
}

static void close_attempt(Table *table, Node *node)
{
    if (!node->open)
        return;
    size_t position = node->open - 1;
    arrlast(table->open).node->open = node->open;
    arrdelswap(table->open, position);
    node->open = 0;
}

static void add_start(Table *table, const Record *start)
{
    Node *node = ensure_node(table, start->node);
    if (node->next_planned)
        nodes_prefetch(node->next_planned);
    open_attempt(table, node, start, true);
}

static void add_grant(Table *table, const Record *grant)
{
    Node *latest = table->latest;
    for (size_t i = 0; i < arrlenu(grant->nodes); i++)
        open_attempt(table, ensure_node(table, grant->nodes[i]), grant, false);
    table->latest = latest;
}

static void add_withdrawal(Table *table, const Record *withdrawal)
{
    WorkerId worker = record_worker_id(withdrawal);
    for (size_t i = arrlenu(table->open); i-- > 0;) {
        const OpenAttempt *open = &table->open[i];
        if (!open->has_started && open->worker.launch == worker.launch &&
            open->worker.serial == worker.serial)
            close_attempt(table, open->node);
    }
}

static void add_abandon(Table *table, const Record *abandon)
{
    Node *node = ensure_node(table, abandon->node);
    close_attempt(table, node);
    node->suspect = node->suspect || abandon->suspect;
    table->history.bystanders += record_has_reason(abandon, "bystander");
}

void table_add_log(Node *node, const char *title, const char *text)
{
    Buffer log = {0};
    const char *before = nodes_extra(node)->log;
    if (before)
        buffer_format(&log, "%s\n--- %s ---\n", before, title);
    buffer_add_text(&log, text ? text : "");
    if (text && (!before || log.length <= LOG_LIMIT))
        nodes_set_log(node, log.data);
    buffer_free(&log);
}

static void add_attempt(Table *table, const Record *attempt)
{
    Node *node = ensure_node(table, attempt->node);
    bool is_first = node->result.attempts == 0;
    if (is_first || attempt->state != STATE_PASSED)
        node->exposed = (is_first || node->exposed) && arrlenu(attempt->beside) > 0;
    result_add_attempt(&node->result, attempt);
    close_attempt(table, node);
    node->suspect = false;
    node->unsettled = !attempt->retry;
    node->origin = node->build ? node->build : table->build;
    if (record_state_is_failure(attempt->state)) {
        nodes_set_output(node, attempt->output);
        nodes_set_failed_on(node, attempt->gpu);
    }
}

static void add_result(Table *table, const Record *result)
{
    Node *node = ensure_node(table, result->node);
    /* In earlier releases, only the attempt says how its process ended. */
    const Details *attempt = result_details(&node->result);
    bool takes_ending =
        node->result.time == result->time && !result->signal && !result->exit_status.present;
    const char *signal = takes_ending ? attempt->signal : NULL;
    Optional exit_status = takes_ending ? attempt->exit_status : (Optional){0};
    result_load(&node->result, result);
    if (signal || exit_status.present) {
        result_edit(&node->result)->signal = signal;
        result_edit(&node->result)->exit_status = exit_status;
    }
    close_attempt(table, node);
    node->unsettled = false;
    Origin given = origin_of(result);
    if (given.source)
        node->origin = origin_keep(&table->origins, &given);
    else if (!result->predates_change)
        node->origin = node->build ? node->build : table->build;
    nodes_note_result(node, result, NULL);
    if (result->output || given.source) /* a merged result's attempts may be another source's */
        nodes_set_output(node, result->output);
    if (result->log)
        nodes_set_log(node, result->log);
}

static void add_label(Table *table, const Record *label)
{
    Details *details = result_edit(&ensure_node(table, label->node)->result);
    memory_assign(&details->known, label->known);
    memory_assign(&details->link, label->link);
}

/* In a merged run, whose attempts come from several sources. */
static void add_output(Table *table, const Record *output)
{
    nodes_set_output(ensure_node(table, output->node), output->output);
}

static const struct {
    const char *event;
    void (*add)(Table *, const Record *); /* or NULL */
    bool kept;                            /* in History.events */
} handlers[] = {
    {.event = "start", .add = add_start},
    {.event = "attempt", .add = add_attempt},
    {.event = "result", .add = add_result},
    {.event = "abandon", .add = add_abandon},
    {.event = "plan", .add = add_plan},
    {.event = "survey", .add = add_survey, .kept = true},
    {.event = "label", .add = add_label},
    {.event = "output", .add = add_output},
    {.event = "grant", .add = add_grant},
    {.event = "withdraw", .add = add_withdrawal},
    {.event = "counts"},
};

static void add(Table *table, const Record *record, bool adds_nodes)
{
    /* A node has many trials, several at once, and none of them is its verdict. */
    bool is_trial = record->trial > 0, kept = !is_trial;
    for (size_t i = 0; !is_trial && i < COUNT_OF(handlers); i++) {
        if (record_is(record, handlers[i].event)) {
            if (handlers[i].add && adds_nodes)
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

void table_add(Table *table, const Record *record)
{
    add(table, record, true);
}

void table_add_history(Table *table, const Record *record)
{
    add(table, record, false);
}

void table_add_replaced(Node *node, const Record *result)
{
    static const Origin unknown = {0};
    nodes_note_result(node, result, &unknown);
}

void table_add_foreign(Table *table, const Record *attempt)
{
    Node *node = ensure_node(table, attempt->node);
    if (attempt->number == 1) {
        Record replaced = result_record(&node->result, node->id);
        table_add_replaced(node, &replaced);
        result_free(&node->result);
        nodes_set_log(node, NULL);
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
            const Details *details = result_details(&nodes[i]->result);
            secrets_hide_text(details->message);
            if (details->cause) {
                secrets_hide_text((char *)details->cause->line);
                secrets_hide_text((char *)details->cause->name);
                secrets_hide_text((char *)details->cause->kernel);
            }
            secrets_hide_text(nodes_extra(nodes[i])->log);
        }
    }
}

bool table_read_journal(Table *table, Input *input, bool hidden, Error *error)
{
    Reader reader = {.input = input, .hides = hidden, .at = table->history.end};
    const Record *record = NULL;
    bool ok;
    while ((ok = reader_next(&reader, &record, error)) && record)
        table_add(table, record);
    table->history.end = reader.at;
    reader_free(&reader);
    return ok;
}

bool table_follow_journal(Table *table, const char *path, bool hidden, Error *error)
{
    Input input;
    const Bookmark *end = &table->history.end;
    bool ok = input_open_at(&input, path, end->size, end->lines, error) &&
              table_read_journal(table, &input, hidden, error);
    input_close(&input);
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

size_t table_source_of(const Table *table, const Node *node)
{
    return table->nodes.is_merge ? rule_source_of(nodes_standing(node)->rank.place) : 0;
}

Record table_result(const Node *node)
{
    Record result = result_record(&node->result, node->id);
    if (node->origin && node->origin->source)
        origin_stamp(node->origin, &result);
    return result;
}

void table_write_result(const Node *node, Buffer *out)
{
    Record result = table_result(node);
    char **failed_at = earlier_to_strings(nodes_extra(node)->earlier);
    result.failed_at = (const char **)failed_at;
    record_write(&result, out);
    memory_free_strings(failed_at);
}

void table_free(Table *table)
{
    nodes_free(&table->nodes);
    for (size_t i = 0; i < arrlenu(table->suites); i++)
        arrfree(table->suites[i].nodes);
    arrfree(table->suites);
    arrfree(table->open);
    shfree(table->suite_positions);
    origin_free_all(&table->origins);
    memory_free_strings(table->history.events);
    *table = (Table){0};
}
