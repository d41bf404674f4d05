#include "native/preload/relay.h"

#include "native/preload/crash.h"
#include "proc/mark.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Above the numbers that tests choose for themselves. */
enum { FIRST_DESCRIPTOR = 700 };

static struct {
    Link link;
    pid_t pid; /* 0 until it is open */
    int output, answers, wake;
    Mark *mark;

    Text names;
    size_t current;      /* where in `names` the line of the current case begins */
    Text suite;          /* a copy of the current suite's name; NULL before any */
    bool has_permission; /* the current case has taken credit, and its suite is being set up */
    bool must_wait;      /* even if there is credit */
} relay;

static _Noreturn void give_up(const char *what)
{
    fprintf(stderr, "outlast: cannot %s: %s\n", what, strerror(errno));
    _exit(EXIT_FAILURE);
}

const Link *relay_link(LinkFramework framework)
{
    const char *path = relay.link.preload[0] ? NULL : secure_getenv(LINK_VARIABLE);
    int descriptor = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (descriptor >= 0) {
        (void)!read(descriptor, &relay.link, sizeof relay.link);
        close(descriptor);
    }
    return relay.link.preload[0] && relay.link.framework == framework ? &relay.link : NULL;
}

static int open_high(const char *path, int flags)
{
    int low = open(path, flags | O_CLOEXEC);
    if (low < 0)
        give_up("reach its agent");
    int high = fcntl(low, F_DUPFD_CLOEXEC, FIRST_DESCRIPTOR);
    if (high >= 0)
        close(low);
    return high >= 0 ? high : low;
}

static void restore_environment(void)
{
    unsetenv(LINK_VARIABLE);
    char *preload = secure_getenv("LD_PRELOAD");
    char *ours = preload ? strstr(preload, relay.link.preload) : NULL;
    if (!ours)
        return;
    const char *rest = ours + strlen(relay.link.preload);
    memmove(ours - (ours > preload), rest, strlen(rest) + 1);
    if (!*preload)
        unsetenv("LD_PRELOAD");
}

void relay_open(void)
{
    relay.pid = getpid();
    relay.must_wait = true;
    relay.output = open_high(relay.link.output, O_WRONLY);
    relay.answers = open_high(relay.link.answers, O_RDONLY);
    relay.wake = open_high(relay.link.wake, O_WRONLY);
    int mark = open_high(relay.link.mark, O_RDWR);
    relay.mark = mmap(NULL, sizeof(Mark), PROT_READ | PROT_WRITE, MAP_SHARED, mark, 0);
    if (relay.mark == MAP_FAILED)
        give_up("share memory with its agent");
    close(mark);
    restore_environment();
    crash_watch();
}

bool relay_is_open(void)
{
    return relay.pid == getpid();
}

Text relay_map(const char *path)
{
    int descriptor = open_high(path, O_RDONLY);
    size_t size = (size_t)lseek(descriptor, 0, SEEK_END);
    void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, descriptor, 0);
    close(descriptor);
    return start == MAP_FAILED ? (Text){"", 0} : (Text){start, size};
}

/* Not through write(), which this library replaces. */
static void write_whole(int descriptor, const void *bytes, size_t length)
{
    if (TEMP_FAILURE_RETRY(syscall(SYS_write, descriptor, bytes, length)) != (long)length)
        give_up("write to its agent");
}

static void send_frames(FrameKind kind, Text report, PartType part)
{
    fflush(stdout);
    do {
        size_t length = MIN(report.length, FRAME_MAX_LENGTH);
        Frame frame = {.time = link_time(), .length = (uint16_t)length, .part = (uint8_t)part};
        frame.kind = (uint8_t)(length == report.length ? kind : FRAME_REPORT);
        memcpy(frame.marker, relay.link.marker, sizeof frame.marker);
        char bytes[PIPE_BUF];
        memcpy(bytes, &frame, sizeof frame);
        memcpy(bytes + sizeof frame, report.start, length);
        write_whole(relay.output, bytes, sizeof frame + length);
        report = (Text){report.start + length, report.length - length};
    } while (report.length > 0);
}

static void ask(FrameKind kind, Text report)
{
    Answer answer;
    send_frames(kind, report, PART_UNKNOWN);
    write_whole(relay.wake, "", 1);
    if (TEMP_FAILURE_RETRY(read(relay.answers, &answer, sizeof answer)) != sizeof answer)
        give_up("read from its agent");
    relay.current = answer;
}

void relay_await_cases(FrameKind kind)
{
    relay.pid = getpid(); /* main() may have forked, to run its cases in the child */
    ask(kind, (Text){"", 0});
    relay.names = relay_map(relay.link.names);
    fflush(stdout);
    setvbuf(stdout, NULL, _IOLBF, 0); /* so that a crash loses no whole line */
}

void relay_report(Text report, PartType part)
{
    send_frames(FRAME_REPORT, report, part);
}

void relay_note_failure(void)
{
    relay.must_wait = true;
}

/* If `names` has `name` and then `end` at `*at`, moves past both. */
static bool skip(size_t *at, Text name, char end)
{
    const Text *names = &relay.names;
    if (*at + name.length >= names->length || names->start[*at + name.length] != end ||
        memcmp(names->start + *at, name.start, name.length) != 0)
        return false;
    *at += name.length + 1;
    return true;
}

static size_t next_line(void)
{
    size_t at = relay.current;
    while (at < relay.names.length && relay.names.start[at++] != '\n')
        continue;
    return at;
}

static bool take_credit(void)
{
    unsigned credit = relay.must_wait ? 0 : relay.mark->credit;
    while (credit > 0 && !atomic_compare_exchange_weak(&relay.mark->credit, &credit, credit - 1))
        continue;
    return credit > 0;
}

void relay_begin_suite(Text report, Text name)
{
    free((char *)relay.suite.start);
    relay.suite = (Text){strndup(name.start, name.length), name.length};
    size_t line = next_line(), at = line;
    relay.has_permission = skip(&at, name, '.') && take_credit();
    relay.must_wait = !relay.has_permission; /* the agent then checks the case's name too */
    if (relay.has_permission) {
        relay.current = line;
        send_frames(FRAME_CONTINUES, report, PART_UNKNOWN);
    } else {
        ask(FRAME_WAITS, report);
    }
}

void relay_begin_case(Text report, Text name)
{
    size_t line = relay.has_permission ? relay.current : next_line(), at = line;
    bool is_expected = (!relay.suite.start || skip(&at, relay.suite, '.')) && skip(&at, name, '\n');
    if (is_expected && (relay.has_permission || take_credit())) {
        relay.current = line;
        send_frames(FRAME_CONTINUES, report, PART_UNKNOWN);
    } else {
        ask(FRAME_WAITS, report);
        relay.must_wait = false;
    }
    relay.has_permission = false;
}
