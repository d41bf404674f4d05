#include "merge/contest.h"

#include <string.h>

/* An entry, with all that can be worked out before a lock is taken. */
typedef struct Contender {
    const Entry *entry;
    Key key;
    Claim claim;
    const Origin *origin;
} Contender;

void contest_open(Contest *contest, Table *table, Precedence precedence)
{
    *contest = (Contest){.table = table, .precedence = precedence};
    for (size_t i = 0; i < NODES_SHARDS; i++)
        pthread_mutex_init(&contest->shard_locks[i], NULL);
    pthread_mutex_init(&contest->origin_lock, NULL);
}

/* A result that has been merged before keeps the source that it had then. */
static const Origin *find_origin(Contest *contest, const Source *source, const Record *result)
{
    Origin wanted = origin_of(result);
    wanted.source = wanted.source ? wanted.source : source->name;
    wanted.runner = source->kind == SOURCE_RUN_TESTS ? "run_tests.py" : wanted.runner;
    pthread_mutex_lock(&contest->origin_lock);
    const Origin *kept = origin_keep(&contest->table->origins, &wanted);
    pthread_mutex_unlock(&contest->origin_lock);
    return kept;
}

/* Whether the bit is new. */
static bool mark(uint64_t *bits, uint64_t bit)
{
    bool is_new = !(*bits & bit);
    *bits |= bit;
    return is_new;
}

static void note_presence(Presence *presence, uint64_t bit, const Record *result, Census *census)
{
    census->planned += mark(&presence->planned, bit);
    if (result->state != STATE_MISSED)
        census->completed += mark(&presence->completed, bit);
    if (!record_is_missed_as(result, "pending"))
        census->settled += mark(&presence->settled, bit);
}

static void crown(Node *node, const Contender *winner)
{
    Record result = *winner->entry->result;
    result.output = NULL; /* a path that means nothing outside its source */
    result_load(&node->result, &result);
    memory_assign(&node->output, winner->entry->output);
    memory_assign(&node->log, result.log);
    node->origin = winner->origin;
    node->claim = winner->claim;
}

static void contend(Contest *contest, uint64_t bit, const Contender *contender, Census *census)
{
    Nodes *nodes = &contest->table->nodes;
    Node *node = nodes_find(nodes, &contender->key);
    bool is_new = !node;
    node = is_new ? nodes_add(nodes, &contender->key) : node;
    if (is_new || rule_beats(&contender->claim, &node->claim, contest->precedence))
        crown(node, contender);
    if (is_new || contender->claim.place < node->first_seen)
        node->first_seen = contender->claim.place;
    if (node->presence.wave != contest->wave)
        node->presence = (Presence){.wave = contest->wave};
    note_presence(&node->presence, bit, contender->entry->result, census);
}

/* The contenders of each shard, as lists that are linked by position. */
typedef struct Heats {
    Contender contenders[CONTEST_BATCH];
    int next[CONTEST_BATCH];
    int first[NODES_SHARDS];
} Heats;

enum { END = -1 };

static void run_heat(Contest *contest, uint64_t bit, Heats *heats, size_t shard, Census *census)
{
    const Nodes *nodes = &contest->table->nodes;
    for (int i = heats->first[shard]; i != END; i = heats->next[i])
        nodes_prefetch_slot(nodes, &heats->contenders[i].key);
    for (int i = heats->first[shard]; i != END; i = heats->next[i])
        nodes_prefetch_node(nodes, &heats->contenders[i].key);
    for (int i = heats->first[shard]; i != END; i = heats->next[i])
        contend(contest, bit, &heats->contenders[i], census);
    heats->first[shard] = END;
    pthread_mutex_unlock(&contest->shard_locks[shard]);
}

void contest_enter(Contest *contest, const Entrant *entrant, const Entry *entries, size_t count)
{
    Heats heats;
    Census census = {0};
    const Origin *origin = NULL;
    for (size_t shard = 0; shard < NODES_SHARDS; shard++)
        heats.first[shard] = END;
    for (size_t i = 0; i < count; i++) {
        const Record *result = entries[i].result;
        if (i == 0 || !origin_is_shared(result, entries[i - 1].result))
            origin = find_origin(contest, entrant->source, result);
        Place place = rule_place(entrant->source->number, entries[i].position);
        heats.contenders[i] = (Contender){
            .entry = &entries[i],
            .key = nodes_key(result->node),
            .claim = {result->time, place, rule_is_verdict(result),
                      entrant->source->kind == SOURCE_JOURNAL},
            .origin = origin,
        };
        size_t shard = nodes_shard_of(&heats.contenders[i].key);
        heats.next[i] = heats.first[shard];
        heats.first[shard] = (int)i;
        source_count(&census, result);
    }
    /* First the shards that are free, so that a thread seldom has to sleep. */
    for (size_t shard = 0; shard < NODES_SHARDS; shard++)
        if (heats.first[shard] != END && pthread_mutex_trylock(&contest->shard_locks[shard]) == 0)
            run_heat(contest, entrant->bit, &heats, shard, &census);
    for (size_t shard = 0; shard < NODES_SHARDS; shard++)
        if (heats.first[shard] != END && pthread_mutex_lock(&contest->shard_locks[shard]) == 0)
            run_heat(contest, entrant->bit, &heats, shard, &census);
    source_add_census(entrant->source, &census);
}

void contest_enter_table(Contest *contest, const Entrant *entrant, const Table *table)
{
    Record *results = memory_resize(NULL, CONTEST_BATCH * sizeof *results);
    Entry entries[CONTEST_BATCH];
    size_t count = 0;
    size_t position = 0;
    for (size_t number = 0; number < arrlenu(table->suites); number++) {
        const Suite *suite = &table->suites[number];
        for (size_t i = 0; i < arrlenu(suite->nodes); i++) {
            const Node *node = suite->nodes[i];
            if (node->dropped)
                continue;
            results[count] = result_record(&node->result, node->id);
            if (node->origin)
                origin_stamp(node->origin, &results[count]);
            results[count].log = node->log;
            entries[count] = (Entry){&results[count], position++, node->output};
            if (++count == CONTEST_BATCH) {
                contest_enter(contest, entrant, entries, count);
                count = 0;
            }
        }
    }
    contest_enter(contest, entrant, entries, count);
    free(results);
}

static void settle_own_result(const Contest *contest, const Suite *suite)
{
    Key key = nodes_key(suite->path);
    Node *own = nodes_find(&contest->table->nodes, &key);
    if (!own)
        return;
    own->dropped = false;
    for (size_t i = 0; i < arrlenu(suite->nodes) && !own->dropped; i++) {
        const Node *test = suite->nodes[i];
        own->dropped = test != own && rule_outdates(&test->claim, &own->claim, contest->precedence);
    }
}

static int compare_first_seen(const void *left, const void *right)
{
    Place one = (*(Node *const *)left)->first_seen;
    Place other = (*(Node *const *)right)->first_seen;
    return (one > other) - (one < other);
}

static int compare_paths(const void *left, const void *right)
{
    return strcmp(((const Suite *)left)->path, ((const Suite *)right)->path);
}

void contest_arrange(Contest *contest)
{
    Table *table = contest->table;
    for (size_t i = 0; i < arrlenu(table->suites); i++)
        memory_empty(table->suites[i].nodes);
    for (const Shard *shard = table->nodes.shards; shard < table->nodes.shards + NODES_SHARDS;
         shard++)
        for (size_t i = 0; i < arrlenu(shard->nodes); i++) {
            nodes_look_ahead(shard->nodes, i);
            table_enlist(table, shard->nodes[i]);
        }
    if (table->suites)
        qsort(table->suites, arrlenu(table->suites), sizeof(Suite), compare_paths);
    for (size_t i = 0; i < arrlenu(table->suites); i++) {
        Suite *suite = &table->suites[i];
        shgetp(table->suite_positions, suite->path)->value = i;
        for (size_t j = 0; j < arrlenu(suite->nodes); j++)
            __builtin_prefetch(&suite->nodes[j]->first_seen);
        qsort(suite->nodes, arrlenu(suite->nodes), sizeof(Node *), compare_first_seen);
        settle_own_result(contest, suite);
    }
}

void contest_close(Contest *contest)
{
    for (size_t i = 0; i < NODES_SHARDS; i++)
        pthread_mutex_destroy(&contest->shard_locks[i]);
    pthread_mutex_destroy(&contest->origin_lock);
}
