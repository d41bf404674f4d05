#include "stats/design.h"

#include "base/buffer.h"
#include "base/digest.h"
#include "base/memory.h"

#include <string.h>

/* Something to shuffle. Sorting by `hash` gives the random order. */
typedef struct Item {
    char hash[DIGEST_LENGTH];
    size_t position;
} Item;

/* Adds the next item to an array, with the hash of `key`. Empties `key`. */
static void add_item(Item **items, Buffer *key)
{
    Item item = {.position = arrlenu(*items)};
    memcpy(item.hash, digest_of(key->data, key->length).text, sizeof item.hash);
    arrput(*items, item);
    buffer_clear(key);
}

static int compare_hashes(const void *one, const void *other)
{
    return memcmp(((const Item *)one)->hash, ((const Item *)other)->hash, DIGEST_LENGTH);
}

static int compare_positions(const void *one, const void *other)
{
    size_t first = *(const size_t *)one, second = *(const size_t *)other;
    return (first > second) - (first < second);
}

static void shuffle(Item *items)
{
    if (items)
        qsort(items, arrlenu(items), sizeof *items, compare_hashes);
}

size_t *design_sample(const Design *design, size_t most)
{
    Item *nodes = NULL;
    Buffer key = {0};
    for (size_t node = 0; node < arrlenu(design->nodes); node++) {
        buffer_format(&key, "%lld sample %s", design->seed, design->nodes[node]);
        add_item(&nodes, &key);
    }
    shuffle(nodes);
    size_t *drawn = NULL;
    for (size_t i = 0; i < arrlenu(nodes) && i < most; i++)
        arrput(drawn, nodes[i].position);
    if (drawn)
        qsort(drawn, arrlenu(drawn), sizeof *drawn, compare_positions);
    arrfree(nodes);
    buffer_free(&key);
    return drawn;
}

/* Adds a block to the array of its GPU, which is one of `by_gpu`. */
static void add_block(const Design *design, size_t node, size_t trial, Turn **by_gpu)
{
    Item *arms = NULL;
    Buffer key = {0};
    for (size_t arm = 0; arm < design->arms; arm++) {
        buffer_format(&key, "%lld %zu %zu %s", design->seed, trial + 1, arm + 1,
                      design->nodes[node]);
        add_item(&arms, &key);
    }
    shuffle(arms);
    size_t gpu = (node * design->trials + trial) % design->gpus;
    for (size_t i = 0; i < arrlenu(arms); i++)
        arrput(by_gpu[gpu], ((Turn){node, arms[i].position, trial, gpu}));
    arrfree(arms);
    buffer_free(&key);
}

static void add_round(const Design *design, size_t trial, Turn **by_gpu)
{
    Item *nodes = NULL;
    Buffer key = {0};
    for (size_t node = 0; node < arrlenu(design->nodes); node++) {
        buffer_format(&key, "%lld %zu %s", design->seed, trial + 1, design->nodes[node]);
        add_item(&nodes, &key);
    }
    shuffle(nodes);
    for (size_t i = 0; i < arrlenu(nodes); i++)
        add_block(design, nodes[i].position, trial, by_gpu);
    arrfree(nodes);
    buffer_free(&key);
}

Turn *design_turns(const Design *design)
{
    Turn **by_gpu = memory_zeroed(design->gpus * sizeof(Turn *)), *turns = NULL;
    for (size_t trial = 0; trial < design->trials; trial++)
        add_round(design, trial, by_gpu);
    size_t total = arrlenu(design->nodes) * design->arms * design->trials;
    for (size_t position = 0; arrlenu(turns) < total; position++)
        for (size_t gpu = 0; gpu < design->gpus; gpu++)
            if (position < arrlenu(by_gpu[gpu]))
                arrput(turns, by_gpu[gpu][position]);
    for (size_t gpu = 0; gpu < design->gpus; gpu++)
        arrfree(by_gpu[gpu]);
    free(by_gpu);
    return turns;
}
