#include "history/row_index.h"

#include "base/memory.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { FIRST_SLOTS = 64 };

RowKey row_index_key(const char *id, size_t length)
{
    XXH128_hash_t hash = XXH3_128bits(id, length);
    return (RowKey){hash.high64, (uint32_t)hash.low64};
}

/* The key's slot, or the free slot where it would go. */
static RowSlot *slot_for(const RowIndex *index, RowKey key)
{
    for (size_t at = key.low;; at++) {
        RowSlot *slot = &index->slots[at & (index->slot_count - 1)];
        if (slot->row == 0 || (slot->high == key.high && slot->low == key.low))
            return slot;
    }
}

void row_index_prefetch(const RowIndex *index, RowKey key)
{
    if (index->slots)
        __builtin_prefetch(&index->slots[key.low & (index->slot_count - 1)]);
}

ptrdiff_t row_index_find(const RowIndex *index, RowKey key)
{
    return index->slots ? (ptrdiff_t)slot_for(index, key)->row - 1 : -1;
}

void row_index_add(RowIndex *index, RowKey key, size_t row)
{
    if (8 * ++index->count > 5 * index->slot_count) {
        RowIndex old = *index;
        index->slot_count = old.slots ? 2 * old.slot_count : FIRST_SLOTS;
        index->slots = memory_zeroed(index->slot_count * sizeof(RowSlot));
        for (size_t i = 0; old.slots && i < old.slot_count; i++)
            if (old.slots[i].row > 0)
                *slot_for(index, (RowKey){old.slots[i].high, old.slots[i].low}) = old.slots[i];
        free(old.slots);
    }
    *slot_for(index, key) = (RowSlot){key.high, key.low, (uint32_t)row + 1};
}

void row_index_free(RowIndex *index)
{
    free(index->slots);
    *index = (RowIndex){0};
}
