/* Reading a file, and unpacking it if it is in gzip. libarchive does not check gzip's CRC, and
 * zlib's gzread ignores whatever follows the last stream. */
#ifndef OUTLAST_BASE_GZIP_H
#define OUTLAST_BASE_GZIP_H

#include <stdbool.h>
#include <sys/types.h>

typedef struct Gzip Gzip;

/* NULL on failure, with errno set. */
Gzip *gzip_open(const char *path);

/* Gives the next piece, which lasts until the next call. Returns its length, 0 at the end, or -1
 * and a `problem`. */
ssize_t gzip_read(Gzip *gzip, const void **piece, const char **problem);

/* After the first read. */
bool gzip_is_packed(const Gzip *gzip);

/* The bytes that have been read from the file, and the bytes that have been returned. */
size_t gzip_taken(const Gzip *gzip);
size_t gzip_given(const Gzip *gzip);

/* `gzip` can be NULL. */
void gzip_close(Gzip *gzip);

#endif
