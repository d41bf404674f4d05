/* Appending to a journal.
 *
 * A record is with the kernel when writer_append returns, so it survives this process. A thread
 * syncs it to the disk within a second, so it soon survives the machine, and nobody waits. */
#ifndef OUTLAST_JOURNAL_WRITER_H
#define OUTLAST_JOURNAL_WRITER_H

#include "base/buffer.h"
#include "base/error.h"

#include <sys/types.h>

typedef struct Writer Writer;

/* Opens a journal that exists, and cuts it to `whole_size` (a Reader's) to drop a torn line.
 * Returns NULL on failure. */
Writer *writer_open(const char *path, off_t whole_size, Error *error);

/* Appends all of `lines` or, on a full disk or past BOUNDS_LINE, none of them. */
bool writer_append(Writer *writer, const Buffer *lines, Error *error);

/* Waits until all that was appended is on the disk. */
bool writer_sync(Writer *writer, Error *error);

/* Syncs what is left, and frees the writer even if that fails. */
bool writer_close(Writer *writer, Error *error);

#endif
