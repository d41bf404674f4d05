#include "archive/unpacker.h"

#include "base/file.h"
#include "base/memory.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>

enum { PIECE_SIZE = 64 << 10, MAX_PADDING = 64 << 20 };

static const char TRAILING_DATA[] = "other data follows its end";

static bool report_cause(const Unpacker *unpacker, const char *cause, Error *error)
{
    error_set(error, "%s is damaged or cut short: %s", unpacker->path, cause);
    error->number = EBADMSG;
    return false;
}

static bool report(const Unpacker *unpacker, Error *error)
{
    const char *cause = archive_error_string(unpacker->archive);
    return report_cause(unpacker, cause ? cause : "it ends too soon", error);
}

static const char *cause_in(const Input *input)
{
    const char *cause = archive_error_string(input->archive);
    return cause ? cause : TRAILING_DATA;
}

static la_ssize_t read_piece(struct archive *archive, void *context, const void **bytes)
{
    Unpacker *unpacker = context;
    Buffer *piece = &unpacker->piece;
    Error ignored;
    if (!input_bytes(&unpacker->input, PIECE_SIZE, piece, &ignored)) {
        archive_set_error(archive, EBADMSG, "%s", cause_in(&unpacker->input));
        return ARCHIVE_FATAL;
    }
    size_t end = piece->length;
    while (end > 0 && piece->data[end - 1] == '\0')
        end--;
    if (end > 0)
        unpacker->data_end = unpacker->input.unpacked - piece->length + end;
    *bytes = piece->data;
    return (la_ssize_t)piece->length;
}

bool unpacker_open(Unpacker *unpacker, const char *path, Error *error)
{
    *unpacker = (Unpacker){.archive = memory_check(archive_read_new()), .path = memory_copy(path)};
    if (!input_open(&unpacker->input, unpacker->path, INPUT_UNPACKED, error))
        return unpacker->input.gzip && report_cause(unpacker, cause_in(&unpacker->input), error);
    archive_read_support_format_tar(unpacker->archive);
    if (archive_read_open(unpacker->archive, unpacker, NULL, read_piece, NULL) == ARCHIVE_OK)
        return true;
    report(unpacker, error);
    if (archive_errno(unpacker->archive) > 0)
        error->number = archive_errno(unpacker->archive);
    return false;
}

/* libarchive stops at the tar's end mark, and so would ignore a second archive. */
static bool check_end(Unpacker *unpacker, Error *error)
{
    size_t end = (size_t)archive_filter_bytes(unpacker->archive, 0);
    while (unpacker->data_end <= end && unpacker->input.unpacked <= end + MAX_PADDING) {
        const void *bytes;
        la_ssize_t length = read_piece(unpacker->archive, unpacker, &bytes);
        if (length <= 0)
            return length == 0 || report(unpacker, error);
    }
    return report_cause(unpacker, TRAILING_DATA, error);
}

bool unpacker_next(Unpacker *unpacker, Member *member, Error *error)
{
    struct archive_entry *entry;
    int status = archive_read_next_header(unpacker->archive, &entry);
    *member = (Member){0};
    /* libarchive warns about a name that the locale cannot represent, and then gives its bytes. */
    if (status != ARCHIVE_OK && status != ARCHIVE_WARN)
        return status == ARCHIVE_EOF ? check_end(unpacker, error) : report(unpacker, error);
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
            return error_system(error, "write to TMPDIR while unpacking", unpacker->path);
    }
    digest_end(digest);
    return true;
}

void unpacker_close(Unpacker *unpacker)
{
    archive_read_free(unpacker->archive);
    input_close(&unpacker->input);
    buffer_free(&unpacker->piece);
    free(unpacker->path);
    *unpacker = (Unpacker){0};
}
