#include "merge/nodes.h"

#include "base/memory.h"

#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

/* A slot is 0, or the low bits of a hash above a position in the shard's nodes, from 1. */
enum { FIRST_SLOTS = 16, CACHE_LINE = 64, POSITION_BITS = 32 };

Key nodes_key(const char *id)
{
    size_t length = strlen(id);
    return (Key){id, length, XXH3_64bits(id, length)};
}

size_t nodes_shard_of(const Key *key)
{
    return (key->hash >> 48) % NODES_SHARDS; /* the low bits choose the slot */
}

static uint64_t *slot_at(const Shard *shard, uint64_t position)
{
    return &shard->slots[position & (shard->slot_count - 1)];
}

/* NULL if the slot is for another hash. */
static Node *node_in(const Shard *shard, uint64_t slot, const Key *key)
{
    return slot >> POSITION_BITS == (uint32_t)key->hash ? shard->nodes[(uint32_t)slot - 1] : NULL;
}

Node *nodes_find(const Nodes *nodes, const Key *key)
{
    const Shard *shard = &nodes->shards[nodes_shard_of(key)];
    for (uint64_t at = key->hash; shard->slots && *slot_at(shard, at); at++) {
        Node *node = node_in(shard, *slot_at(shard, at), key);
        if (node && strcmp(node->id, key->id) == 0)
            return node;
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
    for (uint64_t at = key->hash; shard->slots && *slot_at(shard, at); at++) {
        const Node *node = node_in(shard, *slot_at(shard, at), key);
        if (!node)
            continue;
        const char *end = node->id + key->length + CACHE_LINE;
        for (const char *line = (const char *)nodes_standing(node); line < end; line += CACHE_LINE)
            __builtin_prefetch(line, true);
        return;
    }
}

static void place(Shard *shard, uint64_t slot)
{
    uint64_t at = slot >> POSITION_BITS;
    while (*slot_at(shard, at))
        at++;
    *slot_at(shard, at) = slot;
}

static void grow(Shard *shard)
{
    Shard old = *shard;
    shard->slot_count = old.slots ? 2 * old.slot_count : FIRST_SLOTS;
    shard->slots = memory_zeroed(shard->slot_count * sizeof *shard->slots);
    for (size_t i = 0; old.slots && i < old.slot_count; i++)
        if (old.slots[i])
            place(shard, old.slots[i]);
    free(old.slots);
}

Node *nodes_add(Nodes *nodes, const Key *key)
{
    Shard *shard = &nodes->shards[nodes_shard_of(key)];
    if (4 * arrlenu(shard->nodes) >= 3 * shard->slot_count)
        grow(shard);
    size_t before = nodes->is_merge ? sizeof(Standing) : 0;
    char *memory = arena_take(&nodes->arena, before + sizeof(Node) + key->length + 1);
    Node *node = (Node *)(memory + before);
    memcpy(node->id, key->id, key->length);
    arrput(shard->nodes, node);
    place(shard, key->hash << POSITION_BITS | arrlenu(shard->nodes));
    return node;
}

NodeExtra *nodes_edit(Node *node)
{
    if (!node->extra)
        node->extra = memory_zeroed(sizeof *node->extra);
    return node->extra;
}

void nodes_set_output(Node *node, const char *output)
{
    if (output || node->extra)
        memory_assign(&nodes_edit(node)->output, output);
}

void nodes_set_log(Node *node, const char *log)
{
    if (log || node->extra)
        memory_assign(&nodes_edit(node)->log, log);
}

void nodes_set_failed_on(Node *node, const char *gpu)
{
    if (gpu || node->extra)
        nodes_edit(node)->failed_on = memory_intern(gpu);
}

void nodes_note_result(Node *node, const Record *result, const Origin *origin)
{
    if (result->state == STATE_PASSED && !result->failed_at && result->failed_earlier == 0)
        return; /* as for most results */
    Earlier *earlier = nodes_extra(node)->earlier;
    earlier_note(&earlier, result, origin);
    if (earlier)
        nodes_edit(node)->earlier = earlier;
}

void nodes_clear(Node *node)
{
    result_free(&node->result);
    if (!node->extra)
        return;
    free(node->extra->output);
    free(node->extra->log);
    earlier_free(node->extra->earlier);
    free(node->extra);
    node->extra = NULL;
}

void nodes_free(Nodes *nodes)
{
    for (Shard *shard = nodes->shards; shard < nodes->shards + NODES_SHARDS; shard++) {
        for (size_t i = 0; i < arrlenu(shard->nodes); i++) {
            nodes_prefetch_ahead(shard->nodes, i);
            nodes_clear(shard->nodes[i]);
        }
        arrfree(shard->nodes);
        free(shard->slots);
    }
    arena_free(&nodes->arena);
    *nodes = (Nodes){0};
}
