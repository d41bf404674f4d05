#include "journal/processes.h"

#include <string.h>

size_t processes_find(Processes *processes, const Record *record)
{
    Buffer key = {0};
    buffer_add_text(&key, record->worker ? record->worker : "");
    buffer_add_text(&key, " ");
    buffer_add_text(&key, record->source ? record->source : "");
    size_t process = memory_position(&processes->workers, key.data);
    buffer_free(&key);
    if (process == arrlenu(processes->steps))
        arrput(processes->steps, NULL);
    return process;
}

static const char *keep(Processes *processes, const char *text)
{
    size_t size = text ? strlen(text) + 1 : 0;
    return text ? memcpy(arena_take(&processes->texts, size), text, size) : NULL;
}

void processes_add(Processes *processes, size_t process, const Record *attempt, const char *node)
{
    Step **steps = &processes->steps[process];
    Step last = *steps ? arrlast(*steps) : (Step){0};
    bool is_shared = last.output && attempt->output && strcmp(last.output, attempt->output) == 0;
    Step step = {
        .node = node ? node : keep(processes, attempt->node),
        .output = is_shared ? last.output : keep(processes, attempt->output),
        .elapsed = last.elapsed + attempt->duration,
    };
    arrput(*steps, step);
}

void processes_free(Processes *processes)
{
    for (size_t i = 0; i < arrlenu(processes->steps); i++)
        arrfree(processes->steps[i]);
    arrfree(processes->steps);
    shfree(processes->workers);
    arena_free(&processes->texts);
}
