/* Reading a file or a pipe from start to end, in pieces, so that its size does not matter. */
#ifndef OUTLAST_BASE_INPUT_H
#define OUTLAST_BASE_INPUT_H

#include "base/bounds.h"
#include "base/buffer.h"
#include "base/error.h"

#include <stdio.h>
#include <sys/types.h>

typedef enum InputMode {
    INPUT_EXACT,    /* the bytes as they are */
    INPUT_UNPACKED, /* decompressed from gzip, zstd, xz or bzip2, to any size */
    INPUT_AS_SAVED, /* also decoded from UTF-16, and without a byte order mark */
} InputMode;

typedef struct Input {
    const char *name; /* borrowed */
    InputMode mode;
    struct archive *archive;
    struct Gzip *gzip;
    FILE *file; /* only from input_open_at */
    Buffer
        ahead; /* read and not yet taken; after input_open, a few kilobytes to detect the format */
    size_t lines_taken;
    size_t unpacked; /* bytes given so far */
    char newline;    /* CR if a saved file's first lines end with CR and no LF */
    bool is_pipe;    /* or anything else that cannot be read twice */
    bool ended;      /* nothing follows `ahead` */
    bool transcoded; /* it is UTF-8 now, whatever encoding it declares */
} Input;

/* Some consecutive lines. A zeroed Lines is empty. */
typedef struct Lines {
    Buffer text;
    size_t *ends;  /* an array: where in `text` each line ends, after its newline if it has one */
    size_t number; /* of the first, from 1 */
} Lines;

/* One line of a Lines, with a NUL in place of its newline. */
typedef struct Line {
    char *text;
    size_t length;
    size_t number;
    bool whole; /* it had a newline */
} Line;

/* Call input_close whether or not this succeeds. */
bool input_open(Input *input, const char *path, InputMode mode, Error *error);

/* The same with INPUT_EXACT, for a regular file, after `offset` bytes that have that many lines. */
bool input_open_at(Input *input, const char *path, off_t offset, size_t lines, Error *error);

/* Replaces `out` with the next piece: `least` bytes or more, unless the input ends first. */
bool input_bytes(Input *input, size_t least, Buffer *out, Error *error);

/* Replaces `out` with all that is left. Refuses more than BOUNDS_WHOLE. */
bool input_whole(Input *input, Buffer *out, Error *error);

/* Whether it was compressed, or in UTF-16. */
bool input_is_converted(const Input *input);

/* Replaces `lines` with the next few hundred lines, or with none at the end. */
bool input_lines(Input *input, Lines *lines, Error *error);

/* Takes one of `lines`. Each can be taken once. */
Line input_line(Lines *lines, size_t index);

bool input_is_blank(const Line *line);

void input_free_lines(Lines *lines);
void input_close(Input *input);

#endif
