#include "merge/parameters.h"

#include <string.h>

/* A file can have a million tests, and a run thousands of causes. */
enum { MAX_WORDS = 32, MAX_SIBLINGS = 400, LARGE_PRIME = 1000003 };

static const char SEPARATORS[] = "_-[](){},./:=' \"";

/* The test's own name, with its parameters. */
static const char *name_of(const Node *node)
{
    const char *name = strchr(node->id, '\0'), *separator = strstr(node->id, "::");
    const char *end = separator ? strchrnul(separator, '[') : NULL;
    for (; separator && separator < end; separator = strstr(name, "::"))
        name = separator + strlen("::");
    return name;
}

static bool has_word(const char *name, const char *word)
{
    size_t length = strlen(word);
    for (const char *at = name; (at = strstr(at, word)); at++)
        if ((at == name || strchr(SEPARATORS, at[-1])) && strchr(SEPARATORS, at[length]))
            return true;
    return false;
}

static bool is_in_all(Node *const *nodes, const char *word)
{
    for (size_t i = 0; i < arrlenu(nodes); i++)
        if (!has_word(name_of(nodes[i]), word))
            return false;
    return true;
}

/* Parameters repeat at fixed intervals, so a sample is taken in steps of a prime. */
static bool is_usual(const Suite *suite, const char *word)
{
    size_t count = suite ? arrlenu(suite->nodes) : 0;
    size_t sampled[2] = {0}, with_word[2] = {0}; /* by whether they passed */
    for (size_t i = 0; i < count && i < MAX_SIBLINGS; i++) {
        const Node *sibling = suite->nodes[i * LARGE_PRIME % count];
        bool has_passed = sibling->result.state == STATE_PASSED;
        sampled[has_passed]++;
        with_word[has_passed] += has_word(name_of(sibling), word);
    }
    return sampled[true] > 0 ? 2 * with_word[true] > sampled[true]
                             : with_word[false] == sampled[false];
}

char **parameters_shared(Table *table, Node *const *nodes)
{
    char **shared = NULL;
    const char *separator = arrlenu(nodes) > 1 ? strstr(nodes[0]->id, "::") : NULL;
    if (!separator)
        return NULL;
    char *path = memory_check(strndup(nodes[0]->id, (size_t)(separator - nodes[0]->id)));
    const Suite *suite = table_suite(table, path);
    Position *seen = NULL;
    memory_position(&seen, "test");
    const char *at = name_of(nodes[0]);
    for (int count = 0; count < MAX_WORDS && *(at += strspn(at, SEPARATORS)); count++) {
        char *word = memory_check(strndup(at, strcspn(at, SEPARATORS)));
        at += strlen(word);
        size_t known = shlenu(seen);
        if (memory_position(&seen, word) == known && is_in_all(nodes, word) &&
            !is_usual(suite, word))
            arrput(shared, word);
        else
            free(word);
    }
    shfree(seen);
    free(path);
    return shared;
}
