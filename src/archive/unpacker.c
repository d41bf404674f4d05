#include "archive/unpacker.h"

#include "base/file.h"
#include "base/memory.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>

enum { PIECE_SIZE = 64 << 10 };

static bool report(const Unpacker *unpacker, Error *error)
{
    const char *cause = archive_error_string(unpacker->archive);
    error_set(error, "%s is damaged or cut short: %s", unpacker->path,
              cause ? cause : "it ends too soon");
    error->number = EBADMSG;
    return false;
}

bool unpacker_open(Unpacker *unpacker, const char *path, Error *error)
{
    *unpacker = (Unpacker){.archive = memory_check(archive_read_new()), .path = memory_copy(path)};
    archive_read_support_filter_gzip(unpacker->archive);
    archive_read_support_filter_zstd(unpacker->archive);
    archive_read_support_filter_xz(unpacker->archive);
    archive_read_support_filter_bzip2(unpacker->archive);
    archive_read_support_format_tar(unpacker->archive);
    if (archive_read_open_filename(unpacker->archive, path, PIECE_SIZE) == ARCHIVE_OK)
        return true;
    report(unpacker, error);
    if (archive_errno(unpacker->archive) > 0)
        error->number = archive_errno(unpacker->archive);
    return false;
}

bool unpacker_next(Unpacker *unpacker, Member *member, Error *error)
{
    struct archive_entry *entry;
    int status = archive_read_next_header(unpacker->archive, &entry);
    *member = (Member){0};
    /* It warns of a name that the locale cannot spell, and then gives its bytes. */
    if (status != ARCHIVE_OK && status != ARCHIVE_WARN)
        return status == ARCHIVE_EOF || report(unpacker, error);
    mode_t type = archive_entry_hardlink(entry) ? AE_IFLNK : archive_entry_filetype(entry);
    const char *name = archive_entry_pathname(entry);
    member->kind = type == AE_IFREG ? MEMBER_FILE : type == AE_IFDIR ? MEMBER_FOLDER : MEMBER_OTHER;
    member->name = name ? name : "";
    member->size = archive_entry_size(entry);
    return true;
}

bool unpacker_read(Unpacker *unpacker, int descriptor, Digest *digest, Error *error)
{
    char piece[PIECE_SIZE];
    digest_begin(digest);
    for (la_ssize_t got; (got = archive_read_data(unpacker->archive, piece, sizeof piece)) != 0;) {
        if (got < 0)
            return report(unpacker, error);
        digest_add(digest, piece, (size_t)got);
        if (descriptor >= 0 && !file_write_all(descriptor, piece, (size_t)got))
            return error_system(error, "unpack into TMPDIR a part of", unpacker->path);
    }
    digest_end(digest);
    return true;
}

void unpacker_close(Unpacker *unpacker)
{
    archive_read_free(unpacker->archive);
    free(unpacker->path);
    *unpacker = (Unpacker){0};
}
