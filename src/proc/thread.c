#include "proc/thread.h"

#include "base/memory.h"
#include "base/procfs.h"

#include <stdio.h>
#include <string.h>

/* Positions in `stat`, counted from the state. */
enum { PARENT_FIELD = 1, USER_TICKS_FIELD = 11 };

bool thread_read(Thread *thread, pid_t process, pid_t id)
{
    Buffer stat = {0};
    procfs_text(&stat, "/proc/%d/task/%d/stat", process, id);
    /* "ID (NAME) STATE PARENT ...", where NAME may hold anything. */
    const char *name = strchr(buffer_text(&stat), '(');
    const char *name_end = strrchr(buffer_text(&stat), ')');
    bool found = name && name_end && strlen(name_end) > strlen(") S ");
    if (found) {
        const char *fields = name_end + strlen(") ");
        *thread = (Thread){.process = process, .id = id, .state = fields[0]};
        thread->parent = (pid_t)procfs_field(fields, PARENT_FIELD);
        thread->user_ticks = procfs_field(fields, USER_TICKS_FIELD);
        snprintf(thread->name, sizeof thread->name, "%.*s", (int)(name_end - name - 1), name + 1);
    }
    buffer_free(&stat);
    return found;
}

Thread *thread_list(const pid_t *processes)
{
    Thread *threads = NULL;
    for (size_t i = 0; i < arrlenu(processes); i++) {
        pid_t *ids = procfs_entries("/proc/%d/task", processes[i]);
        Thread thread;
        for (size_t j = 0; j < arrlenu(ids); j++)
            if (thread_read(&thread, processes[i], ids[j]))
                arrput(threads, thread);
        arrfree(ids);
    }
    return threads;
}

void thread_describe(const Thread *thread, Buffer *out)
{
    buffer_format(out, "%s (pid %d", thread->name, thread->process);
    if (thread->id != thread->process)
        buffer_format(out, ", thread %d", thread->id);
    buffer_format(out, ") in state %c", thread->state);
    Buffer place = {0};
    procfs_text(&place, "/proc/%d/task/%d/wchan", thread->process, thread->id);
    if (place.length > 0 && strcmp(place.data, "0") != 0)
        buffer_format(out, " at %s", place.data);
    buffer_free(&place);
}

/* A thread that waits for a slow disk is often in state D too, but it runs between the waits. */
static double stuck_since(const Thread *before, const Thread *thread, double now)
{
    for (size_t i = 0; i < arrlenu(before); i++)
        if (before[i].id == thread->id && before[i].user_ticks == thread->user_ticks)
            return before[i].stuck_since;
    return now;
}

const Thread *thread_track_stuck(Thread **stuck, const pid_t *processes, double now)
{
    Thread *threads = thread_list(processes);
    Thread *found = NULL;
    size_t oldest = 0;
    for (size_t i = 0; i < arrlenu(threads); i++) {
        if (threads[i].state != 'D')
            continue;
        threads[i].stuck_since = stuck_since(*stuck, &threads[i], now);
        arrput(found, threads[i]);
        if (threads[i].stuck_since < found[oldest].stuck_since)
            oldest = arrlenu(found) - 1;
    }
    arrfree(threads);
    arrfree(*stuck);
    *stuck = found;
    return found ? &found[oldest] : NULL;
}
