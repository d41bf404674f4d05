#include "run/agent.h"

#include "base/bounds.h"
#include "base/memory.h"

#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

enum { STACKS_LIMIT = 256 << 10, ROOM_KEPT = 64 << 10 };

/* Stacks come in many small writes. A pause this long means that all of them have arrived. */
static const double STACKS_PAUSE = 0.1;

static void send_command(const Worker *worker, const char *command)
{
    send(worker->child.channel, command, strlen(command), MSG_NOSIGNAL);
}

void agent_grant(Worker *worker)
{
    const Task *task = batch_current(worker->batch);
    char command[64];
    if (batch_remaining(worker->batch) > 1)
        snprintf(command, sizeof command, "{\"run\":%zu,\"next\":%zu}\n", task->position,
                 task[1].position);
    else
        snprintf(command, sizeof command, "{\"run\":%zu}\n", task->position);
    send_command(worker, command);
}

void agent_take_phase(Worker *worker)
{
    enum { INHERITED = 4 };
    static const char *const phases[INHERITED] = {NULL, "setup", "call", "teardown"};
    unsigned char mark = *worker->child.mark;
    worker->span.phase = phases[mark % INHERITED];
    worker->span.inherited = worker->span.inherited || mark & INHERITED;
}

void agent_wake(Worker *worker)
{
    send_command(worker, "{\"wake\":1}\n");
}

void agent_release(Worker *worker)
{
    shutdown(worker->child.channel, SHUT_WR);
}

bool agent_take_messages(Worker *worker, bool (*handle)(Worker *, const Record *))
{
    Buffer *inbox = &worker->inbox;
    size_t searched = inbox->length, taken = 0;
    bool ok = true;
    child_read(&worker->child.channel, inbox);
    while (ok && worker->termination == TERMINATION_NONE && searched < inbox->length) {
        char *newline = memchr(inbox->data + searched, '\n', inbox->length - searched);
        if (!newline)
            break;
        *newline = '\0';
        searched = (size_t)(newline - inbox->data) + 1;
        Error ignored;
        ok = parser_read(&worker->parser, inbox->data + taken, searched - 1 - taken, &ignored) &&
             handle(worker, &worker->parser.record);
        taken = searched;
    }
    ok = ok && inbox->length - taken <= BOUNDS_WHOLE;
    buffer_drop(inbox, ok && worker->termination == TERMINATION_NONE ? taken : inbox->length);
    /* A list of tests can be megabytes, and each standby would keep two buffers of that size. */
    if (taken > ROOM_KEPT && inbox->length == 0) {
        buffer_free(inbox);
        parser_free(&worker->parser);
        worker->parser = (Parser){0};
    }
    return ok;
}

void agent_take_output(Worker *worker)
{
    Buffer printed = {0};
    child_read(&worker->child.output, &printed);
    capture_add(&worker->span.capture, printed.data, printed.length);
    buffer_free(&printed);
}

void agent_take_stacks(Worker *worker)
{
    Buffer more = {0};
    child_read(&worker->child.stacks, &more);
    if (more.length > 0 && worker->stacks.length < STACKS_LIMIT) {
        buffer_add(&worker->stacks, more.data, more.length);
        if (worker->child.stage == STAGE_STACKS)
            worker->child.deadline = worker->run->now + STACKS_PAUSE;
    }
    buffer_free(&more);
}
