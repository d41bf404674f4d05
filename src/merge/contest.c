#include "merge/contest.h"

#include "journal/aliases.h"

#include <string.h>

/* An entry, with all that can be worked out before a lock is taken. */
typedef struct Contender {
    const Entry *entry;
    Key key;
    Claim claim;
    const Origin *origin;
    bool may_have_secret; /* in its ID */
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

/* A verdict says nothing of another architecture, nor of another program's case of the same name.
 * So each such variant of a node has a winner of its own. 0 is for sources that name neither. */
static uint32_t variant_of(const Contest *contest, const Origin *origin)
{
    const char *architecture = contest->across_architectures ? NULL : origin->architecture;
    return architecture || origin->program
               ? origin_hash(origin->program, origin_hash(architecture, 0))
               : 0;
}

/* The node itself, or one of its rivals. A new rival has no origin yet. */
static Node *holder_for(const Contest *contest, Node *node, const Origin *origin)
{
    if (!node->origin || node->origin == origin)
        return node;
    uint32_t variant = variant_of(contest, origin);
    if (variant_of(contest, node->origin) == variant)
        return node;
    for (size_t i = 0; i < arrlenu(node->rivals); i++)
        if (variant_of(contest, node->rivals[i]->origin) == variant)
            return node->rivals[i];
    arrput(node->rivals, memory_zeroed(sizeof(Node)));
    return arrlast(node->rivals);
}

/* Only an ID that the table lacks is searched for secrets. If it may have one, nothing is done. */
static void contend(Contest *contest, uint64_t bit, Contender *contender, Census *census)
{
    Nodes *nodes = &contest->table->nodes;
    Node *node = nodes_find(nodes, &contender->key);
    bool is_new = !node;
    const char *id = contender->entry->result->node;
    contender->may_have_secret =
        contender->may_have_secret && is_new && aliases_may_change(&(Aliases){0}, id, strlen(id));
    if (contender->may_have_secret)
        return;
    node = is_new ? nodes_add(nodes, &contender->key) : node;
    Node *holder = holder_for(contest, node, contender->origin);
    if (!holder->origin || rule_beats(&contender->claim, &holder->claim, contest->precedence))
        crown(holder, contender);
    earlier_note(&node->earlier, contender->entry->result, contender->origin);
    earlier_add_all(&node->earlier, contender->entry->earlier);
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

static void contend_hidden(Contest *contest, uint64_t bit, Contender contender, Census *census)
{
    Aliases aliases = {.keeps_paths = true};
    contender.key = nodes_key(aliases_of(&aliases, contender.entry->result->node));
    contender.may_have_secret = false;
    pthread_mutex_t *lock = &contest->shard_locks[nodes_shard_of(&contender.key)];
    pthread_mutex_lock(lock);
    contend(contest, bit, &contender, census);
    pthread_mutex_unlock(lock);
    aliases_free(&aliases);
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
            .may_have_secret = entrant->source->kind != SOURCE_JOURNAL,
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
    for (size_t i = 0; i < count; i++)
        if (heats.contenders[i].may_have_secret)
            contend_hidden(contest, entrant->bit, heats.contenders[i], &census);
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
            entries[count] = (Entry){&results[count], position++, node->output, node->earlier};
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
        if (test != own && test->claim.is_verdict && own->earlier)
            earlier_forget(own->earlier, test->claim.time); /* a merge in steps has dropped those */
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
    }
}

/* The best is 0, and a result with no verdict comes before that. */
static int badness(const Node *node)
{
    State state = node->result.state;
    bool is_bad = record_state_is_failure(state) || state == STATE_MISSED;
    return !node->claim.is_verdict ? -1 : is_bad ? 2 : state != STATE_SKIPPED;
}

/* Of the array `holders`, the worst of those that no verdict without a variant has replaced. */
static Node *choose_variant(const Contest *contest, Node *const *holders, Node *latest)
{
    const Node *general = NULL;
    for (size_t i = 0; i < arrlenu(holders); i++)
        general = variant_of(contest, holders[i]->origin) == 0 ? holders[i] : general;
    Node *chosen = latest;
    for (size_t i = 0; i < arrlenu(holders); i++) {
        Node *each = holders[i];
        if (general && !rule_beats(&each->claim, &general->claim, contest->precedence))
            continue;
        bool is_later = rule_beats(&each->claim, &chosen->claim, contest->precedence);
        if (badness(each) > badness(chosen) || (badness(each) == badness(chosen) && is_later))
            chosen = each;
    }
    return chosen;
}

static void take_verdict(Node *node, Node *from)
{
    Node held = *node;
    node->result = from->result;
    node->output = from->output;
    node->log = from->log;
    node->origin = from->origin;
    node->claim = from->claim;
    *from = held;
}

/* Returns whether the latest verdict lost. */
static bool settle_rivals(const Contest *contest, Node *node)
{
    Node **holders = node->rivals;
    node->rivals = NULL;
    arrput(holders, node);
    Node *latest = node;
    for (size_t i = 0; i < arrlenu(holders); i++)
        latest = rule_beats(&holders[i]->claim, &latest->claim, contest->precedence) ? holders[i]
                                                                                     : latest;
    Node *chosen = choose_variant(contest, holders, latest);
    if (chosen != node)
        take_verdict(node, chosen);
    for (size_t i = 0; holders[i] != node; i++) {
        result_free(&holders[i]->result);
        free(holders[i]->output);
        free(holders[i]->log);
        free(holders[i]);
    }
    bool is_latest = chosen == latest;
    arrfree(holders);
    return !is_latest;
}

long contest_conclude(Contest *contest)
{
    long kept = 0;
    for (size_t number = 0; number < arrlenu(contest->table->suites); number++) {
        const Suite *suite = &contest->table->suites[number];
        for (size_t i = 0; i < arrlenu(suite->nodes); i++) {
            nodes_look_ahead(suite->nodes, i);
            kept += suite->nodes[i]->rivals && settle_rivals(contest, suite->nodes[i]);
        }
        settle_own_result(contest, suite);
        for (size_t i = 0; i < arrlenu(suite->nodes); i++) {
            Node *node = suite->nodes[i];
            if (node->earlier)
                earlier_apply(node->earlier, &node->result, node->origin);
        }
    }
    return kept;
}

void contest_close(Contest *contest)
{
    for (size_t i = 0; i < NODES_SHARDS; i++)
        pthread_mutex_destroy(&contest->shard_locks[i]);
    pthread_mutex_destroy(&contest->origin_lock);
}
