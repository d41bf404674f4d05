#include "run/agent.h"

#include "base/bounds.h"
#include "base/memory.h"
#include "cause/children.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>

enum { STACKS_LIMIT = 256 << 10, ROOM_KEPT = 64 << 10, PIECE_BYTES = 64 << 10 };

static const char RUN_NEXT[] = "{\"event\":\"run\"}\n";

/* Stacks come in many small writes. A pause this long means that all of them have arrived. */
static const double STACKS_PAUSE = 0.1;

/* Each piece is made only when the last has gone, since a list can have 100 MB. */
static void add_piece_of_list(Worker *worker)
{
    const Task *tasks = batch_current(worker->batch);
    worker->listed =
        MIN(worker->listed, batch_remaining(worker->batch)); /* it may have been split */
    Record piece = {.event = "cases"};
    for (size_t bytes = 0; worker->sent < worker->listed && bytes < PIECE_BYTES; worker->sent++) {
        arrput(piece.nodes, tasks[worker->sent].node);
        bytes += strlen(tasks[worker->sent].node);
    }
    worker->is_sending = worker->sent < worker->listed;
    record_write(&piece, &worker->outbox);
    buffer_add_text(&worker->outbox, worker->is_sending ? "" : RUN_NEXT);
    arrfree(piece.nodes);
}

void agent_send_more(Worker *worker)
{
    Buffer *outbox = &worker->outbox;
    while (outbox->length > 0 || worker->is_sending) {
        if (outbox->length == 0)
            add_piece_of_list(worker);
        ssize_t sent = send(worker->child.channel, outbox->data, outbox->length, MSG_NOSIGNAL);
        if (sent < 0 && errno == EAGAIN)
            return;
        worker->is_sending = worker->is_sending && sent >= 0;
        buffer_drop(outbox, sent < 0 ? outbox->length : (size_t)sent);
    }
}

static void send_command(Worker *worker, const char *command)
{
    buffer_add_text(&worker->outbox, command);
    agent_send_more(worker);
}

void agent_greet(Worker *worker)
{
    bool lists = worker->batch && worker->batch->listing;
    if (worker->spec->takes_lists)
        send_command(worker, lists ? "{\"event\":\"list\"}\n" : "{\"event\":\"prepare\"}\n");
}

static void grant_by_position(Worker *worker)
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

void agent_grant(Worker *worker)
{
    if (!worker->spec->takes_lists) {
        grant_by_position(worker);
    } else if (worker->sent > 0) {
        send_command(worker, RUN_NEXT);
    } else {
        worker->is_sending = true;
        agent_send_more(worker);
    }
}

void agent_take_phase(Worker *worker)
{
    static const char *const phases[PHASE_COUNT] = {NULL, "setup", "call", "teardown"};
    unsigned char mark = worker->child.mark->phase;
    worker->span.phase = phases[mark % PHASE_COUNT];
    worker->span.inherited = worker->span.inherited || mark & MARK_INHERITED;
}

void agent_wake(Worker *worker)
{
    send_command(worker, "{\"wake\":1}\n");
}

void agent_release(Worker *worker)
{
    worker->is_sending = false;
    buffer_clear(&worker->outbox);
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
    Buffer *kept =
        worker->termination == TERMINATION_NONE ? &worker->span.children : &worker->stacks;
    /* How the children end after our own SIGTERM says nothing about the test. */
    if (more.length > 0 && kept->length < STACKS_LIMIT &&
        sigismember(&worker->child.sent, SIGTERM) != 1) {
        buffer_add(kept, more.data, more.length);
        worker->has_own_stacks |= worker->child.stage == STAGE_STACKS;
        if (worker->child.stage == STAGE_STACKS)
            worker->child.deadline = worker->run->now + STACKS_PAUSE;
    }
    buffer_free(&more);
}

void agent_note_stacks(Worker *worker)
{
    Buffer text = {0};
    if (!worker->has_own_stacks)
        buffer_add_text(&text,
                        "No stacks were received: the process blocks signals, or is stuck in "
                        "the kernel.\n");
    buffer_add(&text, worker->stacks.data, worker->stacks.length);
    capture_note(&worker->span.capture, CHILDREN_STACKS_NOTE, text.data);
    buffer_free(&text);
}
