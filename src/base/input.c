#include "base/input.h"

#include "base/gzip.h"
#include "base/memory.h"
#include "base/text.h"

#include <archive.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PIECE_SIZE = 48 << 10, /* a piece and its parsed form fit in a core's own cache */
    HEAD_SIZE = 8 << 10,
};

static bool is_gzip(const Input *input)
{
    return input->gzip && gzip_is_packed(input->gzip);
}

static bool report_archive(const Input *input, Error *error)
{
    const char *cause = archive_error_string(input->archive);
    return error_set(error, "cannot read %s: %s", input->name, cause ? cause : "it is cut short");
}

/* Without this limit, a few kilobytes could take hours to decompress. */
static bool check_growth(const Input *input, Error *error)
{
    size_t taken = input->gzip ? gzip_taken(input->gzip) : 0;
    return input->mode == INPUT_UNPACKED || !input_is_converted(input) ||
           input->unpacked / BOUNDS_GROWTH <= taken ||
           error_set(error,
                     "%s unpacks to over %d MiB and %d times its size: if that is expected, unpack "
                     "it first",
                     input->name, BOUNDS_WHOLE >> 20, BOUNDS_GROWTH);
}

/* libarchive silently stops at the first bytes that do not begin another stream. */
static bool check_end(const Input *input, Error *error)
{
    if (!input->gzip || archive_filter_count(input->archive) < 2)
        return true;
    const void *piece;
    const char *problem;
    bool is_all = gzip_read(input->gzip, &piece, &problem) == 0 &&
                  (size_t)archive_filter_bytes(input->archive, -1) == gzip_given(input->gzip);
    return is_all || error_set(error, "cannot read %s: other data follows its compressed stream",
                               input->name);
}

static bool read_from_file(Input *input, Error *error)
{
    Buffer *ahead = &input->ahead;
    size_t length = fread(buffer_reserve(ahead, PIECE_SIZE), 1, PIECE_SIZE, input->file);
    ahead->length += length;
    ahead->data[ahead->length] = '\0';
    input->unpacked += length;
    input->ended = length < PIECE_SIZE;
    return !ferror(input->file) || error_system(error, "read", input->name);
}

static bool read_piece(Input *input, Error *error)
{
    if (input->file)
        return read_from_file(input, error);
    const void *bytes;
    size_t length;
    la_int64_t offset;
    int status = archive_read_data_block(input->archive, &bytes, &length, &offset);
    input->ended = status != ARCHIVE_OK;
    if (input->ended)
        return status == ARCHIVE_EOF ? check_end(input, error) : report_archive(input, error);
    buffer_add(&input->ahead, bytes, length);
    input->unpacked += length;
    return input->unpacked <= BOUNDS_WHOLE || check_growth(input, error);
}

static bool read_ahead(Input *input, size_t wanted, Error *error)
{
    while (!input->ended && input->ahead.length < wanted)
        if (!read_piece(input, error))
            return false;
    return true;
}

static bool read_rest(Input *input, const char *advice, Error *error)
{
    return read_ahead(input, BOUNDS_WHOLE + 1, error) &&
           (input->ahead.length <= BOUNDS_WHOLE ||
            error_set(error, "%s is larger than the limit of %d MiB%s", input->name,
                      BOUNDS_WHOLE >> 20, advice));
}

static bool begins_with(const Input *input, const char *mark)
{
    return strncmp(buffer_text(&input->ahead), mark, strlen(mark)) == 0;
}

/* PowerShell's `>` writes UTF-16. */
static bool decode_utf16(Input *input, Error *error)
{
    if (!read_rest(input, " for UTF-16: save it as UTF-8", error))
        return false;
    Buffer encoded = input->ahead;
    input->ahead = (Buffer){0};
    input->transcoded = true;
    Error cause;
    bool ok = text_decode(&input->ahead, encoded.data, encoded.length, "UTF-16", &cause);
    buffer_free(&encoded);
    return ok || error_set(error, "%s: %s", input->name, cause.text);
}

static bool normalise_encoding(Input *input, Error *error)
{
    if (begins_with(input, TEXT_MARK))
        buffer_drop(&input->ahead, strlen(TEXT_MARK));
    bool is_utf16 = begins_with(input, "\xFF\xFE") || begins_with(input, "\xFE\xFF");
    if (is_utf16 && !decode_utf16(input, error))
        return false;
    const char *head = buffer_text(&input->ahead);
    const char *carriage_return = strchr(head, '\r');
    if (carriage_return && carriage_return[1] && !strchr(head, '\n'))
        input->newline = '\r';
    return true;
}

static la_ssize_t read_gzip(struct archive *archive, void *context, const void **bytes)
{
    const char *problem;
    ssize_t length = gzip_read(context, bytes, &problem);
    if (length >= 0)
        return length;
    archive_set_error(archive, EIO, "%s", problem);
    return ARCHIVE_FATAL;
}

static int open_unpacked(Input *input)
{
    input->gzip = gzip_open(input->name);
    if (!input->gzip) {
        archive_set_error(input->archive, errno, "%s", strerror(errno));
        return ARCHIVE_FATAL;
    }
    archive_read_support_filter_zstd(input->archive);
    archive_read_support_filter_xz(input->archive);
    archive_read_support_filter_bzip2(input->archive);
    return archive_read_open(input->archive, input->gzip, NULL, read_gzip, NULL);
}

bool input_open(Input *input, const char *path, InputMode mode, Error *error)
{
    *input = (Input){
        .name = path, .mode = mode, .archive = memory_check(archive_read_new()), .newline = '\n'};
    struct stat facts;
    if (stat(path, &facts) != 0 || access(path, R_OK) != 0)
        return error_system(error, "read", path);
    input->is_pipe = !S_ISREG(facts.st_mode);
    archive_read_support_format_raw(input->archive);
    archive_read_support_format_empty(input->archive);
    int status = mode != INPUT_EXACT ? open_unpacked(input)
                                     : archive_read_open_filename(input->archive, path, PIECE_SIZE);
    struct archive_entry *entry;
    if (status == ARCHIVE_OK)
        status = archive_read_next_header(input->archive, &entry);
    input->ended = status == ARCHIVE_EOF;
    if (status != ARCHIVE_OK && !input->ended)
        return report_archive(input, error);
    if (input->ended ? !check_end(input, error) : !read_ahead(input, HEAD_SIZE, error))
        return false;
    return mode != INPUT_AS_SAVED || normalise_encoding(input, error);
}

bool input_open_at(Input *input, const char *path, off_t offset, size_t lines, Error *error)
{
    *input =
        (Input){.name = path, .file = fopen(path, "re"), .lines_taken = lines, .newline = '\n'};
    return (input->file && (offset == 0 || fseeko(input->file, offset, SEEK_SET) == 0)) ||
           error_system(error, "read", path);
}

/* Replaces `out` with the first `length` bytes ahead, by copying only the rest. */
static void take(Input *input, size_t length, Buffer *out)
{
    Buffer taken = input->ahead;
    input->ahead = *out;
    buffer_clear(&input->ahead);
    buffer_add(&input->ahead, buffer_text(&taken) + length, taken.length - length);
    buffer_cut(&taken, length);
    *out = taken;
}

bool input_bytes(Input *input, size_t least, Buffer *out, Error *error)
{
    bool ok = read_ahead(input, least, error);
    take(input, input->ahead.length, out);
    return ok;
}

bool input_whole(Input *input, Buffer *out, Error *error)
{
    return read_rest(input, "", error) && input_bytes(input, 0, out, error);
}

bool input_is_converted(const Input *input)
{
    return input->transcoded || archive_filter_count(input->archive) > 1 || is_gzip(input);
}

/* Notes the newlines from `from` on. */
static void find_ends(Input *input, size_t from, size_t **ends)
{
    Buffer *text = &input->ahead;
    const char *start = buffer_text(text);
    for (const char *end; (end = memchr(start + from, input->newline, text->length - from));) {
        from = (size_t)(end + 1 - start);
        text->data[from - 1] = '\n';
        arrput(*ends, from);
    }
}

bool input_lines(Input *input, Lines *lines, Error *error)
{
    memory_empty(lines->ends);
    lines->number = input->lines_taken + 1;
    find_ends(input, 0, &lines->ends);
    while (arrlenu(lines->ends) == 0 && !input->ended) {
        size_t searched = input->ahead.length;
        if (searched > BOUNDS_LINE)
            return error_set(error, "%s:%zu: the line is longer than %d MiB", input->name,
                             lines->number, BOUNDS_LINE >> 20);
        if (!read_piece(input, error))
            return false;
        find_ends(input, searched, &lines->ends);
    }
    if (arrlenu(lines->ends) == 0 && input->ahead.length > 0)
        arrput(lines->ends, input->ahead.length);
    take(input, arrlenu(lines->ends) > 0 ? arrlast(lines->ends) : 0, &lines->text);
    input->lines_taken += arrlenu(lines->ends);
    return true;
}

Line input_line(Lines *lines, size_t index)
{
    size_t start = index > 0 ? lines->ends[index - 1] : 0;
    Line line = {
        .text = lines->text.data + start,
        .length = lines->ends[index] - start,
        .number = lines->number + index,
    };
    line.whole = line.text[line.length - 1] == '\n';
    line.length -= line.whole;
    line.text[line.length] = '\0';
    return line;
}

bool input_is_blank(const Line *line)
{
    return line->text[0] <= ' ' && strspn(line->text, " \t\r") == line->length;
}

void input_free_lines(Lines *lines)
{
    buffer_free(&lines->text);
    arrfree(lines->ends);
}

void input_close(Input *input)
{
    archive_read_free(input->archive);
    gzip_close(input->gzip);
    if (input->file)
        fclose(input->file);
    buffer_free(&input->ahead);
    *input = (Input){0};
}
