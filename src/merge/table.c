#include "merge/table.h"

#include "journal/reader.h"

#include <string.h>

/* Notes that `name` is at `position`, and returns the map's own lasting copy of the name. */
static const char *index_name(Position **map, const char *name, size_t position)
{
    if (!*map)
        sh_new_arena(*map);
    shput(*map, name, position);
    return (*map)[shlenu(*map) - 1].key;
}

static const Position *look_up(Position *map, const char *name)
{
    return map ? shgetp_null(map, name) : NULL;
}

static Suite *ensure_suite(Table *table, const char *path)
{
    const Position *known = look_up(table->suite_positions, path);
    if (known)
        return &table->suites[known->value];
    Suite suite = {.path = index_name(&table->suite_positions, path, arrlenu(table->suites))};
    arrput(table->suites, suite);
    return &arrlast(table->suites);
}

static Node *ensure_node(Table *table, const char *id)
{
    const Position *known = look_up(table->node_positions, id);
    if (known)
        return &table->nodes[known->value];

    const char *separator = strstr(id, "::");
    char *path = memory_check(strndup(id, separator ? (size_t)(separator - id) : strlen(id)));
    Suite *suite = ensure_suite(table, path);
    free(path);

    size_t position = arrlenu(table->nodes);
    arrput(suite->nodes, position);
    arrput(table->nodes, ((Node){.id = index_name(&table->node_positions, id, position)}));
    return &arrlast(table->nodes);
}

/* Until it is collected a file stands for its tests, so that a run cut short never looks whole. */
static void add_survey(Table *table, const Record *survey)
{
    for (size_t i = 0; i < arrlenu(survey->suites); i++)
        if (!look_up(table->suite_positions, survey->suites[i]))
            ensure_node(table, survey->suites[i]);
}

static void add_plan(Table *table, const Record *plan)
{
    const Suite *suite = ensure_suite(table, plan->suite);
    for (size_t i = 0; i < arrlenu(suite->nodes); i++) {
        Node *node = &table->nodes[suite->nodes[i]];
        node->planned = false;
        node->dropped = strcmp(node->id, plan->suite) == 0;
    }
    for (size_t i = 0; i < arrlenu(plan->nodes); i++) {
        Node *node = ensure_node(table, plan->nodes[i]);
        node->planned = true;
        node->dropped = false;
    }
}

static void add_start(Table *table, const Record *start)
{
    Node *node = ensure_node(table, start->node);
    node->open_since = start->time;
    memory_assign(&node->open_gpu, start->gpu);
    node->open_launch = start->worker ? strtol(start->worker, NULL, 10) : 0; /* LAUNCH.SERIAL */
}

static void add_abandon(Table *table, const Record *abandon)
{
    Node *node = ensure_node(table, abandon->node);
    node->open_since = 0;
    node->suspect = node->suspect || abandon->suspect;
    if (abandon->reason && strcmp(abandon->reason, "left-open") == 0)
        node->left_open++;
    table->bystanders += abandon->reason && strcmp(abandon->reason, "bystander") == 0;
}

static void add_attempt(Table *table, const Record *attempt)
{
    Node *node = ensure_node(table, attempt->node);
    result_add_attempt(&node->result, attempt);
    node->open_since = 0;
    memory_assign(&node->open_gpu, NULL);
    node->left_open = 0;
    node->suspect = false;
    node->unsettled = !attempt->retry;
}

static void add_result(Table *table, const Record *result)
{
    Node *node = ensure_node(table, result->node);
    result_load(&node->result, result);
    node->open_since = 0;
    node->unsettled = false;
}

static const struct {
    const char *event;
    void (*add)(Table *, const Record *);
    bool kept; /* in Table.events */
} handlers[] = {
    {.event = "start", .add = add_start},   {.event = "attempt", .add = add_attempt},
    {.event = "result", .add = add_result}, {.event = "abandon", .add = add_abandon},
    {.event = "plan", .add = add_plan},     {.event = "survey", .add = add_survey, .kept = true},
};

static void add_record(Table *table, const Record *record)
{
    bool kept = true;
    for (size_t i = 0; i < COUNT_OF(handlers); i++) {
        if (record_is(record, handlers[i].event)) {
            handlers[i].add(table, record);
            kept = handlers[i].kept;
            break;
        }
    }
    if (kept)
        arrput(table->events, memory_copy(record->line));

    if (record_is(record, "run") || record_is(record, "launch")) {
        table->last_time = record->time;
    } else if (record->time > table->last_time) {
        table->elapsed += record->time - table->last_time;
        table->last_time = record->time;
    }
}

bool table_read_journal(Table *table, const char *path, Error *error)
{
    Reader reader;
    const Record *record = NULL;
    bool ok = reader_open(&reader, path, error);
    while (ok && (ok = reader_next(&reader, &record, error)) && record)
        add_record(table, record);
    table->whole_size = reader.whole_size;
    reader_close(&reader);
    return ok;
}

const Node *table_node(Table *table, const char *id)
{
    const Position *known = look_up(table->node_positions, id);
    return known && !table->nodes[known->value].dropped ? &table->nodes[known->value] : NULL;
}

const Suite *table_suite(Table *table, const char *path)
{
    const Position *known = look_up(table->suite_positions, path);
    return known ? &table->suites[known->value] : NULL;
}

void table_free(Table *table)
{
    for (size_t i = 0; i < arrlenu(table->nodes); i++) {
        result_free(&table->nodes[i].result);
        free(table->nodes[i].open_gpu);
    }
    for (size_t i = 0; i < arrlenu(table->suites); i++)
        arrfree(table->suites[i].nodes);
    arrfree(table->nodes);
    arrfree(table->suites);
    shfree(table->node_positions);
    shfree(table->suite_positions);
    memory_free_strings(table->events);
    *table = (Table){0};
}
