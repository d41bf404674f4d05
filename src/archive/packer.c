#include "archive/packer.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/secrets.h"
#include "proc/signals.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <unistd.h>

enum { PIECE_SIZE = 512 << 10, WINDOW_SIZE = PIECE_SIZE + 2 * MASK_REACH };

static bool report(const Packer *packer, Error *error)
{
    int number = archive_errno(packer->archive);
    error_set(error, "cannot write %s: %s", packer->path,
              number > 0 ? strerror(number) : archive_error_string(packer->archive));
    error->number = MAX(number, 0);
    return false;
}

static int set_compression(struct archive *archive, Compression compression)
{
    if (compression == COMPRESSION_ZSTD)
        return archive_write_add_filter_zstd(archive);
    archive_write_add_filter_gzip(archive);
    return archive_write_set_filter_option(archive, "gzip", "timestamp", NULL);
}

static void hash_piece(void *context, const Piece *piece)
{
    Packer *packer = context;
    if (piece->header)
        digest_begin(arraddnptr(packer->digests, 1));
    digest_add(&arrlast(packer->digests), piece->bytes, piece->length);
}

static void write_piece(void *context, const Piece *piece)
{
    Packer *packer = context;
    if (packer->failed)
        return;
    bool ok = piece->header ? archive_write_header(packer->archive, piece->header) == ARCHIVE_OK
                            : archive_write_data(packer->archive, piece->bytes, piece->length) ==
                                  (la_ssize_t)piece->length;
    packer->failed = !(ok || report(packer, &packer->failure));
}

/* Fails if the packer was interrupted, or an earlier piece could not be written. */
static bool check(Packer *packer, Error *error)
{
    packer->signal = packer->signal ? packer->signal : signals_take();
    if (packer->signal)
        return error_set(error, "interrupted, so %s was not written", packer->path);
    if (!packer->failed)
        return true;
    *error = packer->failure;
    return false;
}

/* The file has no name until it is complete, so a kill leaves nothing. NFS has no unnamed files.
 * There, the file's lock tells the next bundle whether the file was abandoned. */
static bool open_draft(Packer *packer)
{
    char *copy = memory_copy(packer->path);
    packer->descriptor = open(dirname(copy), O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666);
    free(copy);
    packer->is_nameless = packer->descriptor >= 0;
    if (!packer->is_nameless)
        packer->descriptor =
            open(packer->draft.data, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (packer->descriptor >= 0)
        flock(packer->descriptor, LOCK_EX | LOCK_NB);
    return packer->descriptor >= 0;
}

static bool publish(const Packer *packer)
{
    char held[32];
    snprintf(held, sizeof held, "/proc/self/fd/%d", packer->descriptor);
    if (fdatasync(packer->descriptor) != 0 ||
        (packer->is_nameless &&
         linkat(AT_FDCWD, held, AT_FDCWD, packer->draft.data, AT_SYMLINK_FOLLOW) != 0) ||
        rename(packer->draft.data, packer->path) != 0)
        return false;
    file_sync_name(packer->path);
    return true;
}

bool packer_open(Packer *packer, const char *path, Compression compression, time_t time,
                 Error *error)
{
    if (signals_watch(error) < 0)
        return false;
    *packer = (Packer){
        .archive = memory_check(archive_write_new()),
        .path = memory_copy(path),
        .time = time,
        .text = memory_resize(NULL, WINDOW_SIZE),
    };
    buffer_format(&packer->draft, "%s.%d.part", path, getpid());
    if (!open_draft(packer))
        return error_system(error, "write", path);
    /* GNU's format allows any name and any size, and does not depend on the locale. */
    archive_write_set_format_gnutar(packer->archive);
    archive_write_set_bytes_in_last_block(packer->archive, 1);
    if (set_compression(packer->archive, compression) != ARCHIVE_OK ||
        archive_write_open_fd(packer->archive, packer->descriptor) != ARCHIVE_OK)
        return report(packer, error);
    Receive *const receivers[] = {hash_piece, write_piece};
    return relay_open(&packer->relay, WINDOW_SIZE, receivers, packer, error);
}

bool packer_begin(Packer *packer, const char *name, off_t size, bool executable, Error *error)
{
    struct archive_entry *entry = memory_check(archive_entry_new());
    archive_entry_set_pathname(entry, name);
    archive_entry_set_mode(entry, AE_IFREG | (executable ? 0755 : 0644));
    archive_entry_set_size(entry, size);
    archive_entry_set_mtime(entry, packer->time, 0);
    relay_claim(&packer->relay)->header = entry;
    relay_send(&packer->relay);
    packer->masked = false;
    packer->absent = 0;
    return check(packer, error);
}

bool packer_add(Packer *packer, const char *bytes, size_t length, Error *error)
{
    for (size_t done = 0; done < length; done += PIECE_SIZE) {
        Piece *piece = relay_claim(&packer->relay);
        piece->length = MIN(length - done, PIECE_SIZE);
        memcpy(piece->room, bytes + done, piece->length);
        relay_send(&packer->relay);
    }
    return check(packer, error);
}

/* The piece is read with what lies on either side of it, where a secret may begin or end. */
static bool copy_piece(Packer *packer, int file, off_t from, size_t length, const Mask *mask,
                       Error *error)
{
    size_t before = (size_t)MIN(from, MASK_REACH), after = before + length;
    ssize_t got = pread(file, packer->text, after + MASK_REACH, from - (off_t)before);
    size_t known = got > 0 ? (size_t)got : 0;
    if (known < after) {
        memset(packer->text + known, '\n', after - known);
        packer->absent += (off_t)MIN(after - known, length);
        known = after;
    }
    Piece *piece = relay_claim(&packer->relay);
    memcpy(piece->room, packer->text, known);
    if (mask && !(mask_apply(secrets_mask(), packer->text, piece->room, known, error) &&
                  mask_apply(mask, packer->text, piece->room, known, error)))
        return false;
    piece->bytes += before;
    piece->length = length;
    packer->masked = packer->masked || memcmp(packer->text + before, piece->bytes, length) != 0;
    relay_send(&packer->relay);
    return check(packer, error);
}

bool packer_copy(Packer *packer, const char *path, off_t from, off_t length, const Mask *mask,
                 Error *error)
{
    int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    bool ok = true;
    for (off_t done = 0; ok && done < length; done += PIECE_SIZE)
        ok = copy_piece(packer, file, from + done, (size_t)MIN(length - done, PIECE_SIZE), mask,
                        error);
    file_close(&file);
    return ok;
}

const Digest *packer_digests(Packer *packer)
{
    relay_drain(&packer->relay);
    for (size_t i = 0; i < arrlenu(packer->digests); i++)
        digest_end(&packer->digests[i]);
    return packer->digests;
}

bool packer_finish(Packer *packer, Error *error)
{
    relay_drain(&packer->relay);
    if (!check(packer, error))
        return false;
    if (archive_write_close(packer->archive) != ARCHIVE_OK)
        return report(packer, error);
    return publish(packer) || error_system(error, "write", packer->path);
}

void packer_close(Packer *packer)
{
    if (!packer->archive)
        return;
    relay_close(&packer->relay);
    /* Closed first, or libarchive would pad an unfinished member out to its size. */
    file_close(&packer->descriptor);
    unlink(packer->draft.data);
    archive_write_free(packer->archive);
    buffer_free(&packer->draft);
    free(packer->path);
    free(packer->text);
    arrfree(packer->digests);
    signals_release();
    *packer = (Packer){0};
}
