#include "merge/causes.h"

#include "base/background.h"
#include "base/bounds.h"
#include "base/file.h"
#include "base/secrets.h"
#include "base/text.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum { NODES_AT_A_TIME = 64, RECENT = 4096 };

typedef struct Work {
    const Table *table;
    Node *const *nodes;
    char *const *folders;
    const CauseRule *rules;
    atomic_size_t next;
} Work;

static bool may_have_secret(const Buffer *text)
{
    return text->length > 0 && mask_may_hide(secrets_mask(), text->data, text->length);
}

void causes_find_one(Node *node, Buffer *output, const CauseRule *rules, Cause *scratch)
{
    Record result = result_record(&node->result, node->id);
    if (!result.message && !result.signals && output->length == 0 && result.flaky)
        return; /* nothing is known of its failure */
    cause_find(scratch, &result, view_of_buffer(output), rules);
    /* Nearly all output was masked as it was saved, so only what is quoted is looked at again. */
    if (may_have_secret(&scratch->line) || may_have_secret(&scratch->kernel) ||
        may_have_secret(&scratch->name)) {
        secrets_hide(output->data, output->length);
        cause_find(scratch, &result, view_of_buffer(output), rules);
    }
    cause_stamp(scratch, &result);
    result_set_cause(&node->result, &result);
}

/* A journal is untrusted, so it may name only a plain file in its own `output` folder. */
static void read_output(const char *folder, const char *name, Buffer *path, Buffer *out)
{
    const char *own = text_after(name, "output/");
    if (!folder || !own || *own == '.' || strchr(own, '/'))
        return;
    buffer_clear(path);
    buffer_add_text(path, folder);
    buffer_add_text(path, "/");
    buffer_add_text(path, name);
    int descriptor = open(path->data, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat facts;
    if (descriptor >= 0 && fstat(descriptor, &facts) == 0 && S_ISREG(facts.st_mode)) {
        size_t size = MIN((size_t)facts.st_size, BOUNDS_WHOLE);
        ssize_t got = read(descriptor, buffer_reserve(out, size), size);
        buffer_cut(out, got > 0 ? (size_t)got : 0);
    }
    file_close(&descriptor);
}

/* Without output or rules, the cause follows from these alone. */
static bool are_alike(const Result *one, const Result *other)
{
    const Details *first = result_details(one), *second = result_details(other);
    return one->state == other->state && first->message && second->message &&
           strcmp(first->message, second->message) == 0 &&
           !first->signature == !second->signature &&
           (!first->signature || strcmp(first->signature, second->signature) == 0) &&
           first->signal == second->signal && !first->exit_status.present &&
           !second->exit_status.present && arrlenu(first->signals) == arrlenu(second->signals) &&
           (!first->signals || strcmp(arrlast(first->signals), arrlast(second->signals)) == 0);
}

/* Thousands of results can have one message. `recent` has the last node for each hash of one. */
static void find_or_copy(Node *node, Buffer *output, const Work *work, Cause *scratch,
                         const Node **recent)
{
    const Details *details = result_details(&node->result);
    if (output->length > 0 || work->rules || details->cause || !details->message) {
        causes_find_one(node, output, work->rules, scratch);
        return;
    }
    const Node **alike = &recent[(nodes_key(details->message).hash + node->result.state) % RECENT];
    if (*alike && are_alike(&(*alike)->result, &node->result)) {
        Record known = result_record(&(*alike)->result, "");
        result_set_cause(&node->result, &known);
    } else {
        causes_find_one(node, output, NULL, scratch);
        *alike = node;
    }
}

static void *find_some(void *context)
{
    Work *work = context;
    const Node *recent[RECENT] = {0};
    Buffer path = {0}, output = {0};
    Cause scratch = {0};
    size_t count = arrlenu(work->nodes);
    for (size_t first; (first = atomic_fetch_add(&work->next, NODES_AT_A_TIME)) < count;) {
        for (size_t i = first; i < MIN(first + NODES_AT_A_TIME, count); i++) {
            nodes_prefetch_ahead(work->nodes, i);
            Node *node = work->nodes[i];
            size_t source = table_source_of(work->table, node);
            const NodeExtra *extra = nodes_extra(node);
            buffer_clear(&output);
            if (extra->log)
                buffer_add_text(&output, extra->log);
            else if (source < arrlenu(work->folders))
                read_output(work->folders[source], extra->output, &path, &output);
            find_or_copy(node, &output, work, &scratch, recent);
        }
    }
    cause_free(&scratch);
    buffer_free(&path);
    buffer_free(&output);
    view_leave_thread();
    return NULL;
}

void causes_find_all(const Table *table, Node *const *nodes, char *const *folders,
                     const CauseRule *rules)
{
    Work work = {.table = table, .nodes = nodes, .folders = folders, .rules = rules};
    background_share(find_some, &work, arrlenu(nodes) / NODES_AT_A_TIME);
}
