/* Writing a compressed tar file as a stream, in constant memory. The caller's thread reads and
 * masks, a second thread hashes, and a third compresses. The file's bytes depend only on what is
 * added. Until it is finished the file has another name, and packer_close removes it. A signal that
 * would end the process makes the next call fail instead, so that the file can be removed. */
#ifndef OUTLAST_ARCHIVE_PACKER_H
#define OUTLAST_ARCHIVE_PACKER_H

#include "archive/relay.h"
#include "base/buffer.h"
#include "base/digest.h"
#include "base/mask.h"

#include <stdatomic.h>
#include <sys/types.h>
#include <time.h>

typedef enum Compression { COMPRESSION_ZSTD, COMPRESSION_GZIP } Compression;

/* A zeroed Packer is closed. */
typedef struct Packer {
    struct archive *archive;
    int descriptor;
    char *path;
    Buffer draft;     /* the file's path until it is complete */
    bool is_nameless; /* the file has no path yet (O_TMPFILE) */
    time_t time;      /* of every member */
    int signal;       /* that interrupted it */
    char *text;       /* a piece as it was read */
    Relay relay;

    /* Written by the other threads: */
    Digest *digests; /* an array, of each member */
    Error failure;
    atomic_bool failed;

    /* Of the member that was begun last: */
    bool masked;  /* some secret was hidden in it */
    off_t absent; /* unreadable bytes, which were replaced by newlines */
} Packer;

/* Call packer_close whether or not this succeeds. */
bool packer_open(Packer *packer, const char *path, Compression compression, time_t time,
                 Error *error);

/* Begins a member, to which exactly `size` bytes must then be added. */
bool packer_begin(Packer *packer, const char *name, off_t size, bool executable, Error *error);

bool packer_add(Packer *packer, const char *bytes, size_t length, Error *error);

/* Adds a part of a file, and hides any secret that overlaps the part. `mask` is applied in addition
 * to the process's mask; if it is NULL, neither is applied. Unreadable bytes count as `absent`, and
 * are not a failure. */
bool packer_copy(Packer *packer, const char *path, off_t from, off_t length, const Mask *mask,
                 Error *error);

/* The digests of the members so far, which must be complete, in an array that the packer owns. Call
 * this only once. */
const Digest *packer_digests(Packer *packer);

/* Syncs the file, and gives it its final name. */
bool packer_finish(Packer *packer, Error *error);

void packer_close(Packer *packer);

#endif
