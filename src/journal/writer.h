/* Appending to a journal, with no wait for the disk.
 *
 * One thread hands the records to the kernel at once, in their order, so that they survive this
 * process. Another syncs them within a second, so that they survive the machine. A caller that
 * depends on either thread asks for its position. Secrets are hidden in each record: see hide.h. */
#ifndef OUTLAST_JOURNAL_WRITER_H
#define OUTLAST_JOURNAL_WRITER_H

#include "base/file.h"

#include <sys/types.h>

typedef struct Writer Writer;

/* Opens a journal that exists, and cuts it to `whole_size` (a Reader's) to drop a torn line.
 * Returns NULL on failure. */
Writer *writer_open(const char *path, off_t whole_size, Error *error);

/* Queues whole lines, which will be written together or not at all. It waits only while megabytes
 * are queued. Fails past BOUNDS_LINE, and as writer_check does. */
bool writer_append(Writer *writer, const Buffer *lines, Error *error);

/* Fails if a write or a sync has failed. No later record is written then, so the journal has no
 * gap. */
bool writer_check(Writer *writer, Error *error);

/* Clears such a failure, and drops the unwritten records, so that writing can be tried again. */
void writer_recover(Writer *writer);

/* Where the last record that was appended ends. */
off_t writer_position(Writer *writer);

/* Whether the records up to `position` have that durability. If not, they get priority, and
 * writer_descriptor becomes readable on progress. */
bool writer_has_reached(Writer *writer, off_t position, Durability durability);

/* A descriptor to poll. writer_clear_event resets it. */
int writer_descriptor(const Writer *writer);
void writer_clear_event(Writer *writer);

/* Waits until all that was appended can be read back. */
bool writer_flush(Writer *writer, Error *error);

/* Writes and syncs what is left, and frees the writer even if that fails. */
bool writer_close(Writer *writer, Error *error);

#endif
