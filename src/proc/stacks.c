#include "proc/stacks.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/procfs.h"
#include "base/text.h"
#include "proc/python.h"
#include "proc/signals.h"
#include "proc/tree.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Parents come first, so the ranks come before any pools of compilers that they have started. */
enum { MAX_DEBUGGED = 9, NATIVE_BYTES = 12 << 10, ENVIRONMENT_BYTES = 1 << 20 };

/* Its position in `stat`, counted from the state. */
enum { EXIT_STATUS_FIELD = 49 };

static void flush(int out, Buffer *text)
{
    file_write_all(out, text->data, text->length);
    buffer_clear(text);
}

/* Reading the memory of a process that is stuck in the kernel would block. */
static bool can_be_read(const Thread *leader)
{
    pid_t *one = NULL;
    arrput(one, leader->process);
    Thread *threads = thread_list(one);
    bool is_stuck = false;
    for (size_t i = 0; i < arrlenu(threads); i++)
        is_stuck = is_stuck || threads[i].state == 'D';
    arrfree(threads);
    arrfree(one);
    return !is_stuck && leader->state != 'Z';
}

static void add_unnoticed_death(const Thread *leader, Buffer *out)
{
    Buffer stat = {0};
    procfs_text(&stat, "/proc/%d/stat", leader->process);
    const char *name_end = strrchr(buffer_text(&stat), ')');
    int status = name_end ? (int)procfs_field(name_end + strlen(") "), EXIT_STATUS_FIELD) : 0;
    if (WIFSIGNALED(status) && signals_is_fault(WTERMSIG(status)))
        buffer_format(out, "process %d died of %s\n", leader->process,
                      signals_name(WTERMSIG(status)));
    buffer_free(&stat);
}

/* As torchrun and the MPI launchers give it. */
static void add_rank(pid_t pid, Buffer *out)
{
    static const char *const names[] = {"RANK=", "OMPI_COMM_WORLD_RANK=", "PMI_RANK="};
    Buffer path = {0}, variables = {0};
    Error ignored;
    buffer_format(&path, "/proc/%d/environ", pid);
    file_read(path.data, ENVIRONMENT_BYTES, &variables, &ignored);
    for (size_t at = 0; at < variables.length; at += strlen(variables.data + at) + 1) {
        for (size_t i = 0; i < COUNT_OF(names); i++) {
            const char *rank = text_after(variables.data + at, names[i]);
            if (rank)
                buffer_format(out, "process %d is rank %ld\n", pid, strtol(rank, NULL, 10));
        }
    }
    buffer_free(&path);
    buffer_free(&variables);
}

static void add_python(const Thread *leader, Buffer *out)
{
    Buffer stacks = {0};
    if (python_add_stacks(leader->process, &stacks)) {
        buffer_add_text(out, "\n");
        add_rank(leader->process, out);
        buffer_format(out, "Python stacks of process %d (%s):\n%s", leader->process, leader->name,
                      buffer_text(&stacks));
    }
    buffer_free(&stacks);
}

/* gdb comes first, since rocgdb would also attach to a GPU that may be hung. */
static bool find_debugger(const char *search, Buffer *path)
{
    static const char *const names[] = {"gdb", "rocgdb"};
    for (size_t i = 0; search && i < COUNT_OF(names); i++) {
        for (const char *at = search; *at; at += strspn(at, ":")) {
            int length = (int)strcspn(at, ":");
            buffer_clear(path);
            buffer_format(path, "%.*s/%s", length, at, names[i]);
            if (*at == '/' && access(path->data, X_OK) == 0)
                return true;
            at += length;
        }
    }
    return false;
}

/* It prints no argument, since that may be a secret, and to save time it reads no separate debug
 * file. Returns what it prints, or NULL. The keeper reaps it. */
static FILE *start_debugger(char *debugger, pid_t pid)
{
    char number[16];
    snprintf(number, sizeof number, "%d", pid);
    char *arguments[] = {debugger,
                         "-nx",
                         "-batch",
                         "-iex",
                         "set print frame-arguments none",
                         "-iex",
                         "set debug-file-directory",
                         "-iex",
                         "set auto-load off",
                         "-p",
                         number,
                         "-ex",
                         "thread apply all -ascending -c backtrace 40",
                         NULL};
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return NULL;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK); /* to none */
    pid_t started;
    posix_spawn(&started, debugger, &actions, &attributes, arguments, (char *[]){"LC_ALL=C", NULL});
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    return fdopen(ends[0], "r");
}

static void add_native(FILE *printed, const Thread *leader, Buffer *out)
{
    char *line = NULL;
    size_t room = 0;
    buffer_format(out, "\nNative stacks of process %d (%s):\n", leader->process, leader->name);
    while (printed && getline(&line, &room, printed) > 0)
        if (out->length < NATIVE_BYTES &&
            (*line == '#' || text_after(line, "Thread ") || text_after(line, "ptrace: ")))
            buffer_add_text(out, line);
    if (printed)
        fclose(printed);
    free(line);
}

static bool is_outlast(pid_t pid)
{
    Buffer its = {0}, ours = {0};
    procfs_link(&its, "/proc/%d/exe", pid);
    procfs_link(&ours, "/proc/self/exe");
    bool is_same = strcmp(buffer_text(&its), buffer_text(&ours)) == 0;
    buffer_free(&its);
    buffer_free(&ours);
    return is_same;
}

void stacks_write(int out, pid_t command, const char *search)
{
    pid_t *pids = tree_descendants(getpid(), NULL);
    Thread *readable = NULL, leader;
    Buffer text = {0}, debugger = {0};
    for (size_t i = 0; i < arrlenu(pids); i++) {
        if (!thread_read(&leader, pids[i], pids[i]))
            continue;
        if (leader.state == 'Z')
            add_unnoticed_death(&leader, &text);
        if (can_be_read(&leader) && !is_outlast(pids[i]))
            arrput(readable, leader);
    }
    flush(out, &text);
    for (size_t i = 0; i < arrlenu(readable); i++, flush(out, &text))
        if (readable[i].process != command)
            add_python(&readable[i], &text);
    size_t debugged = find_debugger(search, &debugger) ? arrlenu(readable) : 0;
    FILE *printed[MAX_DEBUGGED];
    for (size_t i = 0; i < debugged && i < MAX_DEBUGGED; i++)
        printed[i] = start_debugger(debugger.data, readable[i].process);
    for (size_t i = 0; i < debugged && i < MAX_DEBUGGED; i++, flush(out, &text))
        add_native(printed[i], &readable[i], &text);
    buffer_free(&text);
    buffer_free(&debugger);
    arrfree(readable);
    arrfree(pids);
}
