/* Reading a tar file, compressed or not, member by member. No name in it is ever used as a path. */
#ifndef OUTLAST_ARCHIVE_UNPACKER_H
#define OUTLAST_ARCHIVE_UNPACKER_H

#include "base/digest.h"
#include "base/input.h"

#include <sys/types.h>

/* A zeroed Unpacker is closed. */
typedef struct Unpacker {
    struct archive *archive;
    char *path;
    Input input;
    Buffer piece;    /* the last that libarchive was given */
    size_t data_end; /* in the unpacked stream, after the last byte so far that is not zero */
} Unpacker;

typedef enum MemberKind { MEMBER_NONE, MEMBER_FILE, MEMBER_FOLDER, MEMBER_OTHER } MemberKind;

typedef struct Member {
    MemberKind kind;  /* MEMBER_NONE after the last member */
    const char *name; /* valid until the next member */
    off_t size;
} Member;

/* Each of these fails with the error number EBADMSG where the file is damaged. */

/* Also fails if the file is not a tar file. Call unpacker_close either way. */
bool unpacker_open(Unpacker *unpacker, const char *path, Error *error);

/* Also fails if anything but padding follows the last member. */
bool unpacker_next(Unpacker *unpacker, Member *member, Error *error);

/* Reads the member that came last, and writes it to `descriptor` unless that is -1. */
bool unpacker_read(Unpacker *unpacker, int descriptor, Digest *digest, Error *error);

void unpacker_close(Unpacker *unpacker);

#endif
