/* Any bytes as a source are either rejected or merged, and a second copy adds no node. */
#include "base/file.h"
#include "merge/merge.h"
#include "merge/query.h"

#include <assert.h>
#include <stdio.h>
#include <sys/mman.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* How many results there are, or -1 if the source is refused. */
static ptrdiff_t merge_copies(const char *path, size_t copies)
{
    Merge merge = {0};
    Table table = {0};
    Error error;
    Node **nodes = NULL;
    for (size_t i = 0; i < copies; i++)
        arrput(merge.sources, source_new("fuzz", path, i));
    bool ok = merge_read(&merge, &table, &error);
    for (size_t i = 0; i < arrlenu(table.suites); i++)
        query_filter(table.suites[i].nodes, KIND_ANY, &nodes);
    for (GroupKey key = 0; query_keys[key]; key++)
        query_free_groups(query_groups(nodes, key));
    ptrdiff_t count = ok ? arrlen(nodes) : -1;
    arrfree(nodes);
    table_free(&table);
    merge_free(&merge);
    return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int descriptor = memfd_create("source", 0);
    bool written = file_write_all(descriptor, (const char *)data, size);
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    ptrdiff_t once = merge_copies(path, 1);
    ptrdiff_t twice = merge_copies(path, 2);
    assert(written && once == twice);
    file_close(&descriptor);
    return 0;
}
