#include "base/gzip.h"

#include "base/memory.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <zlib.h>

enum { PIECE_SIZE = 48 << 10, GZIP_ONLY = 16 + MAX_WBITS };

struct Gzip {
    FILE *file;
    z_stream stream;
    bool is_packed, in_stream;
    size_t taken, given;
    unsigned char packed[PIECE_SIZE], piece[PIECE_SIZE];
};

Gzip *gzip_open(const char *path)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return NULL;
    Gzip *gzip = memory_zeroed(sizeof *gzip);
    gzip->file = file;
    return gzip;
}

/* Returns whether there is any input. */
static bool refill(Gzip *gzip)
{
    if (gzip->stream.avail_in > 0)
        return true;
    size_t length = fread(gzip->packed, 1, sizeof gzip->packed, gzip->file);
    if (gzip->taken == 0 && length >= 2 && memcmp(gzip->packed, "\x1f\x8b", 2) == 0)
        gzip->is_packed = inflateInit2(&gzip->stream, GZIP_ONLY) == Z_OK;
    gzip->stream.next_in = gzip->packed;
    gzip->stream.avail_in = (uInt)length;
    gzip->taken += length;
    return length > 0;
}

/* Fills the piece, and returns what went wrong, if anything did. */
static const char *unpack(Gzip *gzip)
{
    z_stream *stream = &gzip->stream;
    while (stream->avail_out > 0 && (refill(gzip) || gzip->in_stream)) {
        if (!gzip->in_stream && *stream->next_in != 0x1f)
            return "other data follows its compressed stream";
        int status = inflate(stream, Z_NO_FLUSH);
        gzip->in_stream = status != Z_STREAM_END;
        if (status == Z_STREAM_END)
            inflateReset(stream);
        else if (status != Z_OK)
            return stream->msg ? stream->msg : "unexpected end of file";
    }
    return NULL;
}

ssize_t gzip_read(Gzip *gzip, const void **piece, const char **problem)
{
    z_stream *stream = &gzip->stream;
    refill(gzip);
    size_t length = stream->avail_in;
    *problem = NULL;
    *piece = gzip->is_packed ? gzip->piece : gzip->packed;
    if (gzip->is_packed) {
        stream->next_out = gzip->piece;
        stream->avail_out = sizeof gzip->piece;
        *problem = unpack(gzip);
        length = sizeof gzip->piece - stream->avail_out;
    } else {
        stream->avail_in = 0;
    }
    *problem = ferror(gzip->file) ? strerror(errno) : *problem;
    gzip->given += length;
    return *problem ? -1 : (ssize_t)length;
}

bool gzip_is_packed(const Gzip *gzip)
{
    return gzip->is_packed;
}

size_t gzip_taken(const Gzip *gzip)
{
    return gzip->taken;
}

size_t gzip_given(const Gzip *gzip)
{
    return gzip->given;
}

void gzip_close(Gzip *gzip)
{
    if (!gzip)
        return;
    if (gzip->is_packed)
        inflateEnd(&gzip->stream);
    fclose(gzip->file);
    free(gzip);
}
