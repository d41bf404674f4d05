#include "merge/reduce.h"

#include "journal/aliases.h"

#include <string.h>

/* An entry, with all that can be computed before a lock is taken. */
typedef struct Candidate {
    const Entry *entry;
    Key key;
    Rank rank;
    const Origin *origin;
    bool may_have_secret; /* in its ID */
} Candidate;

void reduce_open(Reducer *reducer, Table *table, Precedence precedence)
{
    *reducer = (Reducer){.table = table, .precedence = precedence};
    table->nodes.is_merge = true;
    for (size_t i = 0; i < NODES_SHARDS; i++)
        pthread_mutex_init(&reducer->shard_locks[i], NULL);
    pthread_mutex_init(&reducer->origin_lock, NULL);
}

/* A result that has been merged before keeps the source that it had then. */
static const Origin *find_origin(Reducer *reducer, const Source *source, const Record *result)
{
    Origin wanted = origin_of(result);
    wanted.source = wanted.source ? wanted.source : source->name;
    wanted.runner = source->kind == SOURCE_RUN_TESTS ? "run_tests.py" : wanted.runner;
    pthread_mutex_lock(&reducer->origin_lock);
    const Origin *kept = origin_keep(&reducer->table->origins, &wanted);
    pthread_mutex_unlock(&reducer->origin_lock);
    return kept;
}

/* Whether the bit is new. */
static bool mark(uint64_t *bits, uint64_t bit)
{
    bool is_new = !(*bits & bit);
    *bits |= bit;
    return is_new;
}

static void note_presence(Presence *presence, uint64_t bit, const Record *result,
                          SourceCounts *counts)
{
    counts->planned += mark(&presence->planned, bit);
    if (result->state != STATE_MISSED)
        counts->completed += mark(&presence->completed, bit);
    if (!record_is_missed_as(result, "pending"))
        counts->settled += mark(&presence->settled, bit);
}

static void set_winner(Node *node, const Candidate *winner)
{
    const Record *result = winner->entry->result;
    result_load(&node->result, result);
    if (result->output) /* a path that means nothing outside its source */
        memory_assign(&node->result.details->output, NULL);
    nodes_set_output(node, winner->entry->output);
    nodes_set_log(node, result->log);
    nodes_set_failed_on(node, winner->entry->failed_on);
    node->origin = winner->origin;
    nodes_standing(node)->rank = winner->rank;
}

/* A verdict says nothing about another architecture, or about another program's case of the same
 * name. So each such variant of a node has its own winner. 0 is for sources that name neither. */
static uint32_t variant_of(const Reducer *reducer, const Origin *origin)
{
    const char *architecture = reducer->across_architectures ? NULL : origin->architecture;
    return architecture || origin->program
               ? origin_hash(origin->program, origin_hash(architecture, 0))
               : 0;
}

/* The node itself, or one of its variants. A new variant has no origin yet. */
static Node *variant_node_for(const Reducer *reducer, Node *node, const Origin *origin)
{
    if (!node->origin || node->origin == origin)
        return node;
    uint32_t variant = variant_of(reducer, origin);
    if (variant_of(reducer, node->origin) == variant)
        return node;
    NodeExtra *extra = nodes_edit(node);
    for (size_t i = 0; i < arrlenu(extra->variants); i++)
        if (variant_of(reducer, extra->variants[i]->origin) == variant)
            return extra->variants[i];
    Standing *standing = memory_zeroed(sizeof(Standing) + sizeof(Node));
    arrput(extra->variants, (Node *)(standing + 1));
    return arrlast(extra->variants);
}

/* Only a new ID is searched for secrets. If it may have a secret, the candidate is marked and is
 * not added. */
static void add_candidate(Reducer *reducer, uint64_t bit, Candidate *candidate,
                          SourceCounts *counts)
{
    Nodes *nodes = &reducer->table->nodes;
    Node *node = nodes_find(nodes, &candidate->key);
    bool is_new = !node;
    const char *id = candidate->entry->result->node;
    candidate->may_have_secret =
        candidate->may_have_secret && is_new && aliases_may_change(&(Aliases){0}, id, strlen(id));
    if (candidate->may_have_secret)
        return;
    node = is_new ? nodes_add(nodes, &candidate->key) : node;
    Node *target = variant_node_for(reducer, node, candidate->origin);
    if (!target->origin ||
        rule_replaces(&candidate->rank, &nodes_standing(target)->rank, reducer->precedence))
        set_winner(target, candidate);
    nodes_note_result(node, candidate->entry->result, candidate->origin);
    if (candidate->entry->earlier)
        earlier_add_all(&nodes_edit(node)->earlier, candidate->entry->earlier);
    if (is_new || candidate->rank.place < node->first_seen)
        node->first_seen = candidate->rank.place;
    if (node->group != reducer->group)
        nodes_standing(node)->presence = (Presence){0};
    node->group = reducer->group;
    note_presence(&nodes_standing(node)->presence, bit, candidate->entry->result, counts);
}

/* The candidates of each shard, as lists that are linked by position. */
typedef struct ShardLists {
    Candidate candidates[ENTRIES_BATCH];
    int next[ENTRIES_BATCH];
    int first[NODES_SHARDS];
} ShardLists;

enum { END = -1 };

static void add_shard_list(Reducer *reducer, uint64_t bit, ShardLists *lists, size_t shard,
                           SourceCounts *counts)
{
    const Nodes *nodes = &reducer->table->nodes;
    for (int i = lists->first[shard]; i != END; i = lists->next[i])
        nodes_prefetch_slot(nodes, &lists->candidates[i].key);
    for (int i = lists->first[shard]; i != END; i = lists->next[i])
        nodes_prefetch_node(nodes, &lists->candidates[i].key);
    for (int i = lists->first[shard]; i != END; i = lists->next[i])
        add_candidate(reducer, bit, &lists->candidates[i], counts);
    lists->first[shard] = END;
    pthread_mutex_unlock(&reducer->shard_locks[shard]);
}

static void add_masked_candidate(Reducer *reducer, uint64_t bit, Candidate candidate,
                                 SourceCounts *counts)
{
    Aliases aliases = {.keeps_paths = true};
    candidate.key = nodes_key(aliases_of(&aliases, candidate.entry->result->node));
    candidate.may_have_secret = false;
    pthread_mutex_t *lock = &reducer->shard_locks[nodes_shard_of(&candidate.key)];
    pthread_mutex_lock(lock);
    add_candidate(reducer, bit, &candidate, counts);
    pthread_mutex_unlock(lock);
    aliases_free(&aliases);
}

void reduce_add(Reducer *reducer, const ReduceInput *input, const Entry *entries, size_t count)
{
    ShardLists lists;
    SourceCounts counts = {0};
    const Origin *origin = NULL;
    for (size_t shard = 0; shard < NODES_SHARDS; shard++)
        lists.first[shard] = END;
    for (size_t i = 0; i < count; i++) {
        const Record *result = entries[i].result;
        if (i == 0 || !origin_is_shared(result, entries[i - 1].result))
            origin = find_origin(reducer, input->source, result);
        Place place = rule_place(input->source->number, entries[i].position);
        lists.candidates[i] = (Candidate){
            .entry = &entries[i],
            .key = nodes_key(result->node),
            .rank = {result->time, place, rule_is_verdict(result),
                     input->source->kind == SOURCE_JOURNAL},
            .origin = origin,
            .may_have_secret = input->source->kind != SOURCE_JOURNAL,
        };
        size_t shard = nodes_shard_of(&lists.candidates[i].key);
        lists.next[i] = lists.first[shard];
        lists.first[shard] = (int)i;
        source_count(&counts, result);
    }
    /* First the shards that are free, so that a thread seldom has to sleep. */
    for (size_t shard = 0; shard < NODES_SHARDS; shard++)
        if (lists.first[shard] != END && pthread_mutex_trylock(&reducer->shard_locks[shard]) == 0)
            add_shard_list(reducer, input->bit, &lists, shard, &counts);
    for (size_t shard = 0; shard < NODES_SHARDS; shard++)
        if (lists.first[shard] != END && pthread_mutex_lock(&reducer->shard_locks[shard]) == 0)
            add_shard_list(reducer, input->bit, &lists, shard, &counts);
    for (size_t i = 0; i < count; i++)
        if (lists.candidates[i].may_have_secret)
            add_masked_candidate(reducer, input->bit, lists.candidates[i], &counts);
    source_add_counts(input->source, &counts);
}

static void resolve_file_result(const Reducer *reducer, const Suite *suite)
{
    Key key = nodes_key(suite->path);
    Node *own = nodes_find(&reducer->table->nodes, &key);
    if (!own)
        return;
    own->dropped = false;
    for (size_t i = 0; i < arrlenu(suite->nodes) && !own->dropped; i++) {
        const Node *test = suite->nodes[i];
        own->dropped =
            test != own && rule_outdates(&nodes_standing(test)->rank, &nodes_standing(own)->rank,
                                         reducer->precedence);
        if (test != own && nodes_standing(test)->rank.is_verdict && nodes_extra(own)->earlier)
            earlier_forget(own->extra->earlier,
                           nodes_standing(test)->rank.time); /* as a merge in steps would */
    }
}

/* Sorting these follows no pointer, and so waits for no memory. */
typedef struct Placed {
    Place first_seen;
    Node *node;
} Placed;

static int compare_first_seen(const void *left, const void *right)
{
    Place one = ((const Placed *)left)->first_seen, other = ((const Placed *)right)->first_seen;
    return (one > other) - (one < other);
}

static void sort_by_first_seen(Node **nodes)
{
    Placed *placed = memory_resize(NULL, (arrlenu(nodes) + 1) * sizeof *placed);
    for (size_t i = 0; i < arrlenu(nodes); i++)
        placed[i] = (Placed){nodes[i]->first_seen, nodes[i]};
    qsort(placed, arrlenu(nodes), sizeof *placed, compare_first_seen);
    for (size_t i = 0; i < arrlenu(nodes); i++)
        nodes[i] = placed[i].node;
    free(placed);
}

static int compare_paths(const void *left, const void *right)
{
    return strcmp(((const Suite *)left)->path, ((const Suite *)right)->path);
}

void reduce_sort(Reducer *reducer)
{
    Table *table = reducer->table;
    for (size_t i = 0; i < arrlenu(table->suites); i++)
        memory_empty(table->suites[i].nodes);
    for (const Shard *shard = table->nodes.shards; shard < table->nodes.shards + NODES_SHARDS;
         shard++)
        for (size_t i = 0; i < arrlenu(shard->nodes); i++) {
            nodes_prefetch_ahead(shard->nodes, i);
            table_add_to_suite(table, shard->nodes[i]);
        }
    if (table->suites)
        qsort(table->suites, arrlenu(table->suites), sizeof(Suite), compare_paths);
    for (size_t i = 0; i < arrlenu(table->suites); i++) {
        Suite *suite = &table->suites[i];
        shgetp(table->suite_positions, suite->path)->value = i;
        sort_by_first_seen(suite->nodes);
    }
}

/* 0 is best and 2 is worst. A result with no verdict is -1. */
static int severity(const Node *node)
{
    State state = node->result.state;
    bool is_bad = record_state_is_failure(state) || state == STATE_MISSED;
    return !nodes_standing(node)->rank.is_verdict ? -1 : is_bad ? 2 : state != STATE_SKIPPED;
}

/* The worst of the array `variants`, ignoring those that a verdict without a variant has
 * replaced. */
static Node *choose_variant(const Reducer *reducer, Node *const *variants, Node *latest)
{
    const Node *general = NULL;
    for (size_t i = 0; i < arrlenu(variants); i++)
        general = variant_of(reducer, variants[i]->origin) == 0 ? variants[i] : general;
    Node *chosen = latest;
    for (size_t i = 0; i < arrlenu(variants); i++) {
        Node *each = variants[i];
        if (general && !rule_replaces(&nodes_standing(each)->rank, &nodes_standing(general)->rank,
                                      reducer->precedence))
            continue;
        bool is_later = rule_replaces(&nodes_standing(each)->rank, &nodes_standing(chosen)->rank,
                                      reducer->precedence);
        if (severity(each) > severity(chosen) || (severity(each) == severity(chosen) && is_later))
            chosen = each;
    }
    return chosen;
}

static void take_verdict(Node *node, Node *from)
{
    Result lost = node->result;
    node->result = from->result;
    from->result = lost;
    nodes_set_output(node, nodes_extra(from)->output);
    nodes_set_log(node, nodes_extra(from)->log);
    nodes_set_failed_on(node, nodes_extra(from)->failed_on);
    node->origin = from->origin;
    nodes_standing(node)->rank = nodes_standing(from)->rank;
}

/* Returns whether the latest verdict lost. */
static bool resolve_variants(const Reducer *reducer, Node *node)
{
    Node **variants = node->extra->variants;
    node->extra->variants = NULL;
    arrput(variants, node);
    Node *latest = node;
    for (size_t i = 0; i < arrlenu(variants); i++)
        latest = rule_replaces(&nodes_standing(variants[i])->rank, &nodes_standing(latest)->rank,
                               reducer->precedence)
                     ? variants[i]
                     : latest;
    Node *chosen = choose_variant(reducer, variants, latest);
    if (chosen != node)
        take_verdict(node, chosen);
    for (size_t i = 0; variants[i] != node; i++) {
        nodes_clear(variants[i]);
        free(nodes_standing(variants[i]));
    }
    bool is_latest = chosen == latest;
    arrfree(variants);
    return !is_latest;
}

long reduce_finish(Reducer *reducer)
{
    long kept = 0;
    for (size_t number = 0; number < arrlenu(reducer->table->suites); number++) {
        const Suite *suite = &reducer->table->suites[number];
        for (size_t i = 0; i < arrlenu(suite->nodes); i++) {
            nodes_prefetch_ahead(suite->nodes, i);
            kept += nodes_extra(suite->nodes[i])->variants &&
                    resolve_variants(reducer, suite->nodes[i]);
        }
        resolve_file_result(reducer, suite);
        for (size_t i = 0; i < arrlenu(suite->nodes); i++) {
            Node *node = suite->nodes[i];
            if (nodes_extra(node)->earlier)
                earlier_apply(node->extra->earlier, &node->result, node->origin);
        }
    }
    return kept;
}

void reduce_close(Reducer *reducer)
{
    for (size_t i = 0; i < NODES_SHARDS; i++)
        pthread_mutex_destroy(&reducer->shard_locks[i]);
    pthread_mutex_destroy(&reducer->origin_lock);
}
