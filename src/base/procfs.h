/* Reading the small files of /proc and /sys, which may disappear at any time. Each function takes
 * its path as a format. */
#ifndef OUTLAST_BASE_PROCFS_H
#define OUTLAST_BASE_PROCFS_H

#include "base/buffer.h"

#include <stdbool.h>

#define PROCFS_PATH(index) __attribute__((format(printf, index, (index) + 1)))

/* Replaces `out` with the file's text, without its last newline. On failure, sets errno. */
bool procfs_text(Buffer *out, const char *format, ...) PROCFS_PATH(2);

/* The number that the file begins with, or 0. */
long long procfs_number(const char *format, ...) PROCFS_PATH(1);

/* The number at `position`, from 0, among fields with a space between each. 0 if there is none. */
unsigned long long procfs_field(const char *fields, int position);

/* Replaces `out` with a link's target. It is empty on failure. */
void procfs_link(Buffer *out, const char *format, ...) PROCFS_PATH(2);

/* A folder's entries that are numbers, in order. The caller frees the array. */
int *procfs_entries(const char *format, ...) PROCFS_PATH(1);

/* How many CPUs this process may run on. */
long procfs_cpus(void);

#endif
