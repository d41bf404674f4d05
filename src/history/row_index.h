/* From an ID to its row, by 96 bits of its hash alone. A history looks up 27 million IDs, and this
 * index fits in the processor's cache where the IDs themselves do not. A zeroed RowIndex is empty.
 */
#ifndef OUTLAST_HISTORY_ROW_INDEX_H
#define OUTLAST_HISTORY_ROW_INDEX_H

#include <stddef.h>
#include <stdint.h>

typedef struct RowKey {
    uint64_t high;
    uint32_t low; /* it also chooses the slot */
} RowKey;

typedef struct RowSlot {
    uint64_t high;
    uint32_t low, row; /* from 1, or 0 if the slot is free */
} RowSlot;

typedef struct RowIndex {
    RowSlot *slots; /* open addressing, at most five eighths full */
    size_t slot_count, count;
} RowIndex;

RowKey row_index_key(const char *id, size_t length);

/* Starts the load that row_index_find waits for. */
void row_index_prefetch(const RowIndex *index, RowKey key);

/* -1 if there is none. */
ptrdiff_t row_index_find(const RowIndex *index, RowKey key);

/* The key must not be there yet. */
void row_index_add(RowIndex *index, RowKey key, size_t row);

void row_index_free(RowIndex *index);

#endif
