/* The library that the agent preloads into a GoogleTest or Catch2 program. It replaces the few
 * functions of libc through which the framework takes its cases and writes its report. In any other
 * process, such as a wrapper script, each only calls the original. */
#include "native/preload/crash.h"
#include "native/preload/objects.h"
#include "native/preload/relay.h"
#include "native/preload/streams.h"

#include <dlfcn.h>
#include <errno.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved */

#define EXPORTED __attribute__((visibility("default")))

/* The function that this one replaces. */
#define ORIGINAL(name)                                                                             \
    ({                                                                                             \
        static __typeof__(name) *original;                                                         \
        original ? original : (original = dlsym(RTLD_NEXT, #name));                                \
    })

enum { LONGEST_TAG = 64 << 10 };

/* Nothing can listen on port 0, so no other connection has this address. */
static char STREAM_ADDRESS[] = "127.0.0.1:0";

static const char EVENT[] = "event=";

static struct {
    int descriptor;
    ino_t inode; /* a descriptor's number can be used again */
    void (*take)(Text report);
} report = {.descriptor = -1};

static bool has_cases;

static ino_t inode_of(int descriptor)
{
    struct stat facts;
    return fstat(descriptor, &facts) == 0 ? facts.st_ino : 0;
}

static void divert(int descriptor, void (*take)(Text))
{
    report.take = take;
    report.inode = inode_of(descriptor);
    report.descriptor = descriptor;
}

/* The text between the first `before` and the next `end`. Its start is NULL if there is none. */
static Text find_between(Text text, const char *before, char end)
{
    const char *start = memmem(text.start, text.length, before, strlen(before));
    if (!start)
        return (Text){0};
    start += strlen(before);
    size_t rest = (size_t)(text.start + text.length - start);
    const char *stop = memchr(start, end, rest);
    return (Text){start, stop ? (size_t)(stop - start) : rest};
}

static size_t decoded_length(Text encoded)
{
    size_t length = encoded.length;
    for (size_t i = 0; i < encoded.length; i++)
        length -= encoded.start[i] == '%' ? 2 : 0;
    return length;
}

static void take_gtest_event(Text event)
{
    objects_take_back_filter();
    Text suite = find_between(event, "event=TestCaseStart&name=", '\n');
    Text name = find_between(event, "event=TestStart&name=", '\n');
    Text file = find_between(event, "event=TestPartResult&file=", '&');
    Text line = find_between(event, "&line=", '&');
    if (suite.start) {
        relay_begin_suite(event, suite);
    } else if (name.start) {
        relay_begin_case(event, name);
    } else if (file.start && line.start) {
        PartType type = objects_part_type(decoded_length(file), (int)strtol(line.start, NULL, 10),
                                          decoded_length(find_between(event, "&message=", '\n')));
        if (type == PART_FAILURE || type == PART_UNKNOWN)
            relay_note_failure();
        relay_report(event, type);
    } else {
        relay_report(event, PART_UNKNOWN);
    }
}

/* `xml` ends with a whole tag, unless it is a part of a long text. */
static void take_catch2_tag(Text xml)
{
    Text name = find_between(xml, "<TestCase name=\"", '"');
    if (find_between(xml, "<OverallResult success=\"false\"", '>').start)
        relay_note_failure();
    if (name.start) {
        streams_begin_case();
        relay_begin_case(xml, name);
    } else {
        relay_report(xml, PART_UNKNOWN);
    }
}

/* Catch2 writes a case's tag before that case starts: at once in version 2, and a few bytes at a
 * time in version 3. A ">" in an attribute is not escaped. */
static void take_catch2_xml(Text xml)
{
    static char held[LONGEST_TAG];
    static size_t length;
    static bool in_tag, in_quotes;
    for (const char *at = xml.start; at < xml.start + xml.length; at++) {
        held[length++] = *at;
        in_quotes = in_tag && in_quotes != (*at == '"');
        bool ends_tag = in_tag && !in_quotes && *at == '>';
        in_tag = !ends_tag && (in_tag || *at == '<');
        if (ends_tag || length == (in_tag ? sizeof held : sizeof held / 2)) {
            take_catch2_tag((Text){held, length});
            length = 0;
        }
    }
}

static void give_gtest_its_cases(const Link *link)
{
    has_cases = true;
    bool is_found = objects_find_filter();
    relay_await_cases(is_found ? FRAME_READY : FRAME_TOO_LATE);
    Text flag = relay_map(link->filter);
    size_t before = strlen(LINK_FILTER_FLAG);
    if (!is_found || flag.length <= before)
        return;
    ((char *)flag.start)[flag.length - 1] = '\0'; /* in place of the newline */
    objects_lend_filter((Text){flag.start + before, flag.length - before - 1});
}

/* GoogleTest reads the first variable as the program loads, and the second just before it applies
 * its filter. A sanitizer calls this before dlsym works, so the original is not used. */
EXPORTED char *getenv(const char *name)
{
    static bool has_asked;
    const Link *link = strncmp(name, "GTEST_S", 7) == 0 ? relay_link(LINK_GTEST) : NULL;
    if (link && strcmp(name, "GTEST_STREAM_RESULT_TO") == 0) {
        if (!has_asked)
            relay_open();
        has_asked = true;
        return STREAM_ADDRESS;
    }
    if (link && strcmp(name, "GTEST_SHARD_STATUS_FILE") == 0 && report.take && !has_cases)
        give_gtest_its_cases(link);
    size_t length = strlen(name);
    for (char **entry = environ; entry && *entry && length > 0; entry++)
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            return *entry + length + 1;
    return NULL;
}

EXPORTED int connect(int descriptor, __CONST_SOCKADDR_ARG address, socklen_t length)
{
    const struct sockaddr_in *internet = address.__sockaddr_in__;
    if (report.take || !relay_is_open() || !relay_link(LINK_GTEST) || length != sizeof *internet ||
        internet->sin_family != AF_INET || internet->sin_port != 0)
        return ORIGINAL(connect)(descriptor, address, length);
    divert(descriptor, take_gtest_event);
    return 0;
}

static FILE *open_stream(FILE *(*original)(const char *, const char *), const char *path,
                         const char *mode)
{
    const Link *link = path && strncmp(path, "/proc/", 6) == 0 ? relay_link(LINK_CATCH2) : NULL;
    if (link && !has_cases && strcmp(path, link->filter) == 0) {
        has_cases = true;
        relay_open();
        relay_await_cases(FRAME_READY);
    }
    FILE *stream = original(path, mode);
    if (link && stream && has_cases && strcmp(path, link->report) == 0)
        divert(fileno(stream), take_catch2_xml);
    return stream;
}

EXPORTED int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    struct sigaction wanted = action ? *action : (struct sigaction){0};
    wanted.sa_handler = crash_handler_to_set(number, wanted.sa_handler);
    int status = ORIGINAL(sigaction)(number, action ? &wanted : NULL, old);
    if (status == 0 && old)
        old->sa_handler = crash_handler_to_show(old->sa_handler);
    return status;
}

EXPORTED Handler signal(int number, Handler handler)
{
    return crash_handler_to_show(ORIGINAL(signal)(number, crash_handler_to_set(number, handler)));
}

EXPORTED FILE *fopen(const char *path, const char *mode)
{
    return open_stream(ORIGINAL(fopen), path, mode);
}

EXPORTED FILE *fopen64(const char *path, const char *mode)
{
    return open_stream(ORIGINAL(fopen64), path, mode);
}

static bool is_diverted(int descriptor)
{
    return descriptor >= 0 && descriptor == report.descriptor &&
           inode_of(descriptor) == report.inode;
}

/* What a test's forked child reports is dropped. */
static ssize_t take(const void *bytes, size_t length)
{
    int saved = errno;
    if (relay_is_open() && length > 0)
        report.take((Text){bytes, length});
    errno = saved;
    return (ssize_t)length;
}

EXPORTED ssize_t write(int descriptor, const void *bytes, size_t length)
{
    /* GoogleTest does not notice that a test has closed its socket. */
    bool is_event = descriptor == report.descriptor && report.take == take_gtest_event &&
                    length > strlen(EVENT) && memcmp(bytes, EVENT, strlen(EVENT)) == 0;
    return is_event || is_diverted(descriptor) ? take(bytes, length)
                                               : ORIGINAL(write)(descriptor, bytes, length);
}

EXPORTED ssize_t writev(int descriptor, const struct iovec *parts, int count)
{
    if (!is_diverted(descriptor))
        return ORIGINAL(writev)(descriptor, parts, count);
    ssize_t total = 0;
    for (int i = 0; i < count; i++)
        total += take(parts[i].iov_base, parts[i].iov_len);
    return total;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
