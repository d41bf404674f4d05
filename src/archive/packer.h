/* Writing a compressed tar file as a stream, in constant memory.
 *
 * The caller's thread reads and masks, while one other hashes and one compresses.
 *
 * Its bytes depend only on what is added. Until it is finished it has another name, and closing it
 * removes it. A signal that would end the process fails the next call instead, so that it can. */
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
    Buffer draft;     /* the path that it has until it is whole */
    bool is_nameless; /* it has not even that */
    time_t time;      /* of every member */
    int signal;       /* that interrupted it */
    char *text;       /* a piece as it was read */
    Relay relay;

    /* The other threads': */
    Digest *digests; /* an array, of each member */
    Error failure;
    atomic_bool failed;

    /* Of the member that was begun last: */
    bool masked;  /* some secret was hidden in it */
    off_t absent; /* bytes that could not be read, and for which newlines stand */
} Packer;

/* Call packer_close whether or not this succeeds. */
bool packer_open(Packer *packer, const char *path, Compression compression, time_t time,
                 Error *error);

/* Begins a member, to which exactly `size` bytes must then be added. */
bool packer_begin(Packer *packer, const char *name, off_t size, bool executable, Error *error);

bool packer_add(Packer *packer, const char *bytes, size_t length, Error *error);

/* Adds a part of a file, with any secret hidden that reaches into it. `mask` is applied on top
 * of the process's own; if it is NULL, neither is. What cannot be read is `absent`, and is no
 * failure. */
bool packer_copy(Packer *packer, const char *path, off_t from, off_t length, const Mask *mask,
                 Error *error);

/* Of the members so far, which must be complete: an array that the packer owns. Ask only once. */
const Digest *packer_digests(Packer *packer);

/* Gives it its name, with all of it on the disk. */
bool packer_finish(Packer *packer, Error *error);

void packer_close(Packer *packer);

#endif
