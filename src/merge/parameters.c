#include "merge/parameters.h"

#include <string.h>
#include <sys/param.h>

/* A file can have a million tests, and a run thousands of causes. */
enum { MAX_WORDS = 32, MAX_SIBLINGS = 400, REACH = 2000, LARGE_PRIME = 1000003 };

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

/* NULL if the node is a file. */
static const Suite *suite_of(Table *table, const Node *node)
{
    const char *separator = strstr(node->id, "::");
    char *path = separator ? memory_check(strndup(node->id, (size_t)(separator - node->id))) : NULL;
    const Suite *suite = path ? table_suite(table, path) : NULL;
    free(path);
    return suite;
}

/* The one word of `node` that `other` has another word for. NULL if they differ in more, or if that
 * word is all that names the test. */
static const char *changed_word(const Node *node, const Node *other)
{
    const char *id = node->id, *name = name_of(node);
    size_t same = 0;
    while (id[same] && id[same] == other->id[same])
        same++;
    while (same > 0 && !strchr(SEPARATORS, id[same - 1]))
        same--;
    const char *word = id + same, *rest = word + strcspn(word, SEPARATORS);
    const char *others = other->id + same;
    if (word < name || rest == word || strcmp(rest, others + strcspn(others, SEPARATORS)) != 0)
        return NULL;
    const char *start =
        strncmp(name, "test_", strlen("test_")) == 0 ? name + strlen("test_") : name;
    bool is_case = strchr(name, '.') == word - 1; /* as in GoogleTest's Suite.Case */
    return (word == start || is_case) && !*rest ? NULL : word;
}

Neighbour *parameters_neighbours(Table *table, const Node *node)
{
    const Suite *suite = suite_of(table, node);
    size_t count = suite ? arrlenu(suite->nodes) : 0, own = 0;
    while (own < count && suite->nodes[own] != node)
        own++;
    Neighbour *found = NULL;
    for (size_t i = own > REACH ? own - REACH : 0; i < MIN(count, own + REACH); i++) {
        const Node *other = suite->nodes[i];
        bool is_clean = other->result.state == STATE_PASSED && !other->result.flaky && i != own;
        const char *word = is_clean ? changed_word(node, other) : NULL;
        if (word)
            arrput(found, ((Neighbour){other, word, strcspn(word, SEPARATORS)}));
    }
    return found;
}

char **parameters_shared(Table *table, Node *const *nodes)
{
    char **shared = NULL;
    if (arrlenu(nodes) < 2 || !strstr(nodes[0]->id, "::"))
        return NULL;
    const Suite *suite = suite_of(table, nodes[0]);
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
    return shared;
}
