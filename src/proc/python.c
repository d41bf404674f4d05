#include "proc/python.h"

#include "base/file.h"
#include "base/memory.h"
#include "proc/symbols.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>
#include <utf8proc.h>

/* The process runs on while it is read, so any pointer can be stale, and every loop has a limit. */
enum { MAX_THREADS = 100, MAX_FRAMES = 100, MAX_CHARACTERS = 500, MAX_TABLE = 1 << 20 };

/* Where CPython's structures have the members that are needed. */
typedef enum Member {
    RUNTIME_INTERPRETER,
    INTERPRETER_THREAD,
    THREAD_NEXT,
    THREAD_ID,
    THREAD_FRAME,
    FRAME_PREVIOUS,
    FRAME_CODE,
    FRAME_POSITION,
    FRAME_OWNER,
    CODE_FILE,
    CODE_NAME,
    CODE_FIRST_LINE,
    CODE_LINES,
    CODE_INSTRUCTIONS,
    STRING_HEADER,
    MEMBERS,
} Member;

/* By offsetof, from each version's headers. From 3.13 on, the runtime begins with a table of such
 * offsets for debuggers, and a row has the places in that table. */
enum { FIRST_MINOR = 9, FIRST_WITH_TABLE = 13, TABLE_FREE_THREADED = 16 };
static const unsigned short OFFSETS[][MEMBERS] = {
    {32, 8, 8, 176, 24, 24, 32, 104, 0, 104, 112, 40, 120, 0, 48},
    {32, 8, 8, 176, 24, 24, 32, 96, 0, 104, 112, 40, 120, 0, 48},
    {40, 16, 8, 152, 56, 48, 32, 56, 69, 112, 120, 72, 136, 184, 48},
    {40, 72, 8, 136, 56, 8, 0, 56, 70, 112, 120, 68, 136, 192, 40},
    {40, 72, 168, 192, 184, 232, 240, 248, 264, 280, 288, 312, 304, 344, 560},
    {40, 72, 192, 216, 208, 256, 264, 272, 288, 320, 328, 352, 344, 384, 640},
};

/* These are the same in all of those versions. */
enum { OBJECT_SIZE = 16, BYTES_DATA = 32, STRING_STATE = 32, FIRST_OWNER_IN_C = 3 };

typedef struct Python {
    int memory, minor;
    uint64_t offsets[MEMBERS];
} Python;

static bool read_bytes(const Python *python, uint64_t address, void *to, size_t size)
{
    return address < INT64_MAX && pread(python->memory, to, size, (off_t)address) == (ssize_t)size;
}

/* 0 if it cannot be read. */
static uint64_t read_word(const Python *python, uint64_t address)
{
    uint64_t word;
    return read_bytes(python, address, &word, sizeof word) ? word : 0;
}

static uint64_t member(const Python *python, uint64_t object, Member which)
{
    return object ? read_word(python, object + python->offsets[which]) : 0;
}

static void add_string(const Python *python, uint64_t string, Buffer *out)
{
    uint64_t length = read_word(python, string + OBJECT_SIZE);
    uint64_t state = read_word(python, string + STRING_STATE);
    size_t width = state >> 2 & 7;
    bool is_ascii = state >> 6 & 1;
    uint64_t data = string + python->offsets[STRING_HEADER] +
                    (is_ascii             ? 0
                     : python->minor < 12 ? 24
                                          : 16);
    unsigned char bytes[MAX_CHARACTERS * sizeof(int32_t)];
    length = length < MAX_CHARACTERS ? length : MAX_CHARACTERS;
    if (width > sizeof(int32_t) || !read_bytes(python, data, bytes, length * width))
        return;
    for (size_t i = 0; width > 0 && i < length; i++) {
        int32_t point = 0;
        memcpy(&point, bytes + i * width, width);
        utf8proc_uint8_t encoded[4];
        buffer_add(out, encoded, (size_t)utf8proc_encode_char(point < ' ' ? '?' : point, encoded));
    }
}

/* Up to 3.10, the table has pairs: a length in bytes, and a change of line. */
static long lines_in_pairs(const Buffer *table, long position, bool change_comes_first)
{
    enum { NO_LINE = -128 };
    long lines = 0, end = 0;
    for (size_t at = 0; at + 1 < table->length; at += 2) {
        int change = (unsigned char)table->data[at + 1];
        change -= change > INT8_MAX ? 256 : 0;
        end += (unsigned char)table->data[at];
        if (change_comes_first ? change != NO_LINE : end <= position)
            lines += change;
        if (end > position)
            break;
    }
    return lines;
}

static long read_signed(const unsigned char *at, const unsigned char *end)
{
    unsigned long value = 0;
    for (int shift = 0; at < end && shift < 32; shift += 6) {
        value |= (unsigned long)(*at & 63) << shift;
        if (!(*at++ & 64))
            break;
    }
    return value & 1 ? -(long)(value >> 1) : (long)(value >> 1);
}

/* Later, only the first byte of an entry has its top bit set. It has a form, and a length in
 * instructions. */
static long lines_in_entries(const Buffer *table, long position)
{
    enum { FIRST_ONE_LINE = 10, NO_COLUMNS = 13, LONG_FORM = 14 };
    const unsigned char *at = (const unsigned char *)buffer_text(table), *end = at + table->length;
    long lines = 0;
    for (long reached = 0; at < end && reached <= position; at++) {
        int form = *at >> 3 & 15;
        if (!(*at & 128))
            continue;
        reached += 2L * ((*at & 7) + 1);
        if (form == NO_COLUMNS || form == LONG_FORM)
            lines += read_signed(at + 1, end);
        else if (form >= FIRST_ONE_LINE && form < NO_COLUMNS)
            lines += form - FIRST_ONE_LINE;
    }
    return lines;
}

static long line_of(const Python *python, uint64_t frame, uint64_t code)
{
    uint64_t lines = member(python, code, CODE_LINES),
             size = read_word(python, lines + OBJECT_SIZE);
    Buffer table = {0};
    if (size < MAX_TABLE &&
        read_bytes(python, lines + BYTES_DATA, buffer_reserve(&table, size), size))
        buffer_cut(&table, size);
    uint64_t position = member(python, frame, FRAME_POSITION);
    uint64_t instructions = code + python->offsets[CODE_INSTRUCTIONS];
    long line = (int32_t)member(python, code, CODE_FIRST_LINE);
    line += python->minor == 9    ? lines_in_pairs(&table, (int32_t)position, false)
            : python->minor == 10 ? lines_in_pairs(&table, 2L * (int32_t)position, true)
                                  : lines_in_entries(&table, (long)(position - instructions));
    buffer_free(&table);
    return line;
}

static void add_frames(const Python *python, uint64_t thread, Buffer *out)
{
    uint64_t frame = member(python, thread, THREAD_FRAME);
    if (python->minor == 11 || python->minor == 12) /* that was a frame of C, which points to it */
        frame = read_word(python, frame + (python->minor == 11 ? sizeof frame : 0));
    for (int count = 0; frame && count < MAX_FRAMES; count++) {
        uint64_t code = member(python, frame, FRAME_CODE) & ~UINT64_C(3); /* a tag, in 3.14 */
        if (python->minor < 11 || (uint8_t)member(python, frame, FRAME_OWNER) < FIRST_OWNER_IN_C) {
            buffer_add_text(out, "  File \"");
            add_string(python, member(python, code, CODE_FILE), out);
            buffer_format(out, "\", line %ld in ", line_of(python, frame, code));
            add_string(python, member(python, code, CODE_NAME), out);
            buffer_add_text(out, "\n");
        }
        frame = member(python, frame, FRAME_PREVIOUS);
    }
}

static void add_threads(const Python *python, uint64_t runtime, Buffer *out)
{
    uint64_t interpreter = member(python, runtime, RUNTIME_INTERPRETER);
    uint64_t thread = member(python, interpreter, INTERPRETER_THREAD);
    for (int count = 0; thread && count < MAX_THREADS; count++) {
        buffer_format(out, "%sThread 0x%016" PRIx64 " (most recent call first):\n",
                      count > 0 ? "\n" : "", member(python, thread, THREAD_ID));
        add_frames(python, thread, out);
        thread = member(python, thread, THREAD_NEXT);
    }
}

static bool choose_offsets(Python *python, uint64_t runtime)
{
    size_t row = (size_t)python->minor - FIRST_MINOR;
    bool has_table = python->minor >= FIRST_WITH_TABLE;
    if (row >= COUNT_OF(OFFSETS) || (has_table && read_word(python, runtime + TABLE_FREE_THREADED)))
        return false;
    for (Member which = 0; which < MEMBERS; which++)
        python->offsets[which] =
            has_table ? read_word(python, runtime + OFFSETS[row][which]) : OFFSETS[row][which];
    return true;
}

bool python_add_stacks(pid_t pid, Buffer *out)
{
    /* 3.11 is the first to export its version. The last two are new in 3.10 and in 3.9. */
    enum { RUNTIME, VERSION, SINCE_10, SINCE_9, SYMBOLS };
    static const char *const names[SYMBOLS] = {"_PyRuntime", "Py_Version", "Py_NewRef",
                                               "PyFrame_GetBack"};
    uint64_t found[SYMBOLS];
    if (!symbols_find(pid, "libpython", names, SYMBOLS, found))
        return false;
    Buffer path = {0};
    buffer_format(&path, "/proc/%d/mem", pid);
    Python python = {.memory = open(path.data, O_RDONLY | O_CLOEXEC)};
    if (python.memory < 0)
        buffer_format(out, "Its memory cannot be read: %s\n", strerror(errno));
    python.minor = found[VERSION]    ? (uint8_t)(read_word(&python, found[VERSION]) >> 16)
                   : found[SINCE_10] ? 10
                   : found[SINCE_9]  ? 9
                                     : 0;
    if (python.memory >= 0 && choose_offsets(&python, found[RUNTIME]))
        add_threads(&python, found[RUNTIME], out);
    else if (python.memory >= 0)
        buffer_add_text(out, "outlast cannot read this build of Python.\n");
    file_close(&python.memory);
    buffer_free(&path);
    return true;
}
