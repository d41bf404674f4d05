#include "merge/junit_programs.h"

#include <string.h>

static bool is_program(const Table *table, const Suite *suite)
{
    const char *extension = strrchr(suite->path, '.');
    bool is_from_run = !table->nodes.is_merge;
    for (size_t i = 0; !is_from_run && i < arrlenu(suite->nodes); i++)
        is_from_run = suite->nodes[i]->origin && suite->nodes[i]->origin->architecture;
    return is_from_run && !(extension && strcmp(extension, ".py") == 0);
}

/* Returns whether it is new. */
static bool add_id(Programs *programs, const char *id)
{
    Key key = nodes_key(id);
    return !nodes_find(&programs->cases, &key) && nodes_add(&programs->cases, &key);
}

void junit_programs_add(Programs *programs, const Table *table)
{
    for (const Suite *suite = table->suites; table->suites && suite <= &arrlast(table->suites);
         suite++) {
        if (!is_program(table, suite))
            continue;
        if (add_id(programs, suite->path))
            arrput(programs->paths, suite->path);
        for (size_t i = 0; i < arrlenu(suite->nodes); i++)
            add_id(programs, suite->nodes[i]->id);
    }
}

bool junit_programs_has(const Programs *programs, const char *id)
{
    Key key = nodes_key(id);
    return nodes_find(&programs->cases, &key) != NULL;
}

const char *junit_programs_find(const Programs *programs, const char *file_name, const char *name)
{
    const char *best = NULL;
    int best_score = 0;
    Buffer id = {0};
    for (size_t i = 0; i < arrlenu(programs->paths); i++) {
        const char *path = programs->paths[i], *slash = strrchr(path, '/');
        buffer_clear(&id);
        buffer_add_text(&id, path);
        buffer_add_text(&id, "::");
        buffer_add_text(&id, name ? name : "");
        int score = 2 * (strcmp(slash ? slash + 1 : path, file_name) == 0) +
                    (name && junit_programs_has(programs, id.data));
        best = score > best_score ? path : score == best_score ? NULL : best;
        best_score = score > best_score ? score : best_score;
    }
    buffer_free(&id);
    return best;
}

void junit_programs_free(Programs *programs)
{
    arrfree(programs->paths);
    nodes_free(&programs->cases);
}
