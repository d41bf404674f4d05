#include "merge/nodes.h"

#include "base/memory.h"

#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { FIRST_SLOTS = 16, CACHE_LINE = 64 };

typedef struct Slot {
    uint64_t hash;
    Node *node;
} Slot;

Key nodes_key(const char *id)
{
    size_t length = strlen(id);
    return (Key){id, length, XXH3_64bits(id, length)};
}

size_t nodes_shard_of(const Key *key)
{
    return (key->hash >> 48) % NODES_SHARDS; /* the low bits choose the slot */
}

static Slot *slot_at(const Shard *shard, uint64_t position)
{
    return &shard->slots[position & (shard->slot_count - 1)];
}

Node *nodes_find(const Nodes *nodes, const Key *key)
{
    const Shard *shard = &nodes->shards[nodes_shard_of(key)];
    for (uint64_t at = key->hash; shard->slots && slot_at(shard, at)->node; at++) {
        const Slot *slot = slot_at(shard, at);
        if (slot->hash == key->hash && strcmp(slot->node->id, key->id) == 0)
            return slot->node;
    }
    return NULL;
}

void nodes_prefetch_slot(const Nodes *nodes, const Key *key)
{
    const Shard *shard = &nodes->shards[nodes_shard_of(key)];
    if (shard->slots)
        __builtin_prefetch(slot_at(shard, key->hash));
}

void nodes_prefetch_node(const Nodes *nodes, const Key *key)
{
    const Shard *shard = &nodes->shards[nodes_shard_of(key)];
    for (uint64_t at = key->hash; shard->slots && slot_at(shard, at)->node; at++) {
        const Slot *slot = slot_at(shard, at);
        if (slot->hash != key->hash)
            continue;
        size_t end = sizeof(Node) + key->length + CACHE_LINE;
        for (size_t offset = offsetof(Node, rank); offset < end; offset += CACHE_LINE)
            __builtin_prefetch((const char *)slot->node + offset, true);
        return;
    }
}

static void place(Shard *shard, Slot slot)
{
    uint64_t at = slot.hash;
    while (slot_at(shard, at)->node)
        at++;
    *slot_at(shard, at) = slot;
}

static void grow(Shard *shard)
{
    Shard old = *shard;
    shard->slot_count = old.slots ? 2 * old.slot_count : FIRST_SLOTS;
    shard->slots = memory_zeroed(shard->slot_count * sizeof(Slot));
    for (size_t i = 0; old.slots && i < old.slot_count; i++)
        if (old.slots[i].node)
            place(shard, old.slots[i]);
    free(old.slots);
}

Node *nodes_add(Nodes *nodes, const Key *key)
{
    Shard *shard = &nodes->shards[nodes_shard_of(key)];
    if (2 * arrlenu(shard->nodes) >= shard->slot_count)
        grow(shard);
    Node *node = arena_take(&nodes->arena, sizeof(Node) + key->length + 1);
    memcpy(node->id, key->id, key->length);
    place(shard, (Slot){key->hash, node});
    arrput(shard->nodes, node);
    return node;
}

void nodes_free(Nodes *nodes)
{
    for (Shard *shard = nodes->shards; shard < nodes->shards + NODES_SHARDS; shard++) {
        for (size_t i = 0; i < arrlenu(shard->nodes); i++) {
            nodes_prefetch_ahead(shard->nodes, i);
            result_free(&shard->nodes[i]->result);
            free(shard->nodes[i]->output);
            free(shard->nodes[i]->log);
            free(shard->nodes[i]->open_gpu);
            earlier_free(shard->nodes[i]->earlier);
        }
        arrfree(shard->nodes);
        free(shard->slots);
    }
    arena_free(&nodes->arena);
    *nodes = (Nodes){0};
}
