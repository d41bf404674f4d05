#include "merge/junit_modules.h"

#include "base/memory.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

typedef struct Module {
    char *dotted;
    const char *path;
} Module;

/* Each find_ function adds a path to `out` and returns how much of `dotted` it stands for, or adds
 * nothing and returns 0. */

static bool ends_with(const char *text, size_t length, const char *suffix)
{
    size_t size = strlen(suffix);
    return length >= size && memcmp(text + length - size, suffix, size) == 0;
}

static void add_replacing(Buffer *out, const char *text, size_t length, char old, const char *new)
{
    for (size_t i = 0; i < length; i++)
        buffer_add(out, text[i] == old ? new : text + i, text[i] == old ? strlen(new) : 1);
}

static void add_dotted(Buffer *out, const char *path)
{
    size_t length = strlen(path);
    add_replacing(out, path, length - (ends_with(path, length, ".py") ? 3 : 0), '/', ".");
    buffer_add(out, "", 0);
}

void junit_modules_add(Modules *modules, const char *path)
{
    Buffer dotted = {0};
    add_dotted(&dotted, path);
    arrput(modules->all, ((Module){dotted.data, path}));
}

static int compare(const void *left, const void *right)
{
    return strcmp(((const Module *)left)->dotted, ((const Module *)right)->dotted);
}

/* Whether the ID is a method whose name ends with a bracket that closes nothing, after other
 * text. */
static bool is_unbalanced(const char *id)
{
    const char *bracket = strchr(id, '[');
    size_t length = bracket ? strlen(bracket) : 0;
    if (length < 2 || bracket[length - 1] != ']' || bracket[length - 2] == ']')
        return false;
    long depth = 0;
    for (size_t i = 0; i + 1 < length && depth >= 0; i++)
        depth += (bracket[i] == '[') - (bracket[i] == ']');
    const char *first = strstr(id, "::");
    const char *second = first ? strstr(first + 2, "::") : NULL;
    return depth == 0 && second && second < bracket;
}

void junit_modules_add_id(Modules *modules, const char *id)
{
    if (is_unbalanced(id))
        arrput(modules->unbalanced, id);
}

static int compare_ids(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

bool junit_modules_has_added_bracket(const Modules *modules, const char *id)
{
    const char **known = modules->unbalanced;
    return is_unbalanced(id) &&
           !(known && bsearch(&id, known, arrlenu(known), sizeof id, compare_ids));
}

void junit_modules_sort(Modules *modules)
{
    if (modules->unbalanced)
        qsort(modules->unbalanced, arrlenu(modules->unbalanced), sizeof(char *), compare_ids);
    if (modules->all)
        qsort(modules->all, arrlenu(modules->all), sizeof(Module), compare);
}

static size_t find_known(const Modules *modules, const char *dotted, Buffer *out)
{
    Module wanted = {.dotted = memory_copy(dotted)};
    const Module *found = NULL;
    for (char *end = strchr(wanted.dotted, '\0'); modules->all && end && !found;) {
        *end = '\0';
        found = bsearch(&wanted, modules->all, arrlenu(modules->all), sizeof wanted, compare);
        end = memrchr(wanted.dotted, '.', (size_t)(end - wanted.dotted));
    }
    free(wanted.dotted);
    buffer_add_text(out, found ? found->path : "");
    return found ? strlen(found->dotted) : 0;
}

static bool is_on_disk(const char *folder, const char *path, mode_t type)
{
    Buffer whole = {0};
    buffer_format(&whole, "%s/%s", folder, path);
    struct stat status;
    bool found = stat(whole.data, &status) == 0 && (status.st_mode & S_IFMT) == type;
    buffer_free(&whole);
    return found;
}

/* `out` holds the folders so far, which stand for `dotted` up to `from`. */
static size_t find_on_disk(const char *folder, const char *dotted, size_t from, Buffer *out)
{
    size_t base = out->length;
    for (size_t end = from + 1; dotted[end - 1] && end - from <= NAME_MAX; end++) {
        if (dotted[end] != '.' && dotted[end] != '\0')
            continue;
        buffer_add(out, dotted + from, end - from);
        size_t named = out->length;
        if (dotted[from] != '.' && dotted[end] && is_on_disk(folder, out->data, S_IFDIR)) {
            buffer_add_text(out, "/");
            size_t deeper = find_on_disk(folder, dotted, end + 1, out);
            if (deeper > 0)
                return deeper;
            buffer_cut(out, named);
        }
        buffer_add_text(out, ".py");
        if (is_on_disk(folder, out->data, S_IFREG))
            return end;
        buffer_cut(out, named);
        if (memchr(dotted + from, '.', end - from) && is_on_disk(folder, out->data, S_IFREG))
            return end; /* a doctest, or a plugin's kind of file, keeps its extension */
        buffer_cut(out, base);
    }
    return 0;
}

static size_t start_of_part(const char *dotted, size_t end)
{
    const char *dot = memrchr(dotted, '.', end);
    return dot ? (size_t)(dot + 1 - dotted) : 0;
}

static bool is_named_like_a_test_file(const char *dotted, size_t end)
{
    return strncmp(dotted + start_of_part(dotted, end), "test_", 5) == 0 ||
           ends_with(dotted, end, "_test");
}

static size_t find_by_convention(const char *dotted, Buffer *out)
{
    size_t end = strlen(dotted);
    size_t start;
    while ((start = start_of_part(dotted, end)) > 0 &&
           isupper((unsigned char)dotted[start + strspn(dotted + start, "_")]))
        end = start - 1;
    if (start > 0 && !is_named_like_a_test_file(dotted, end) && dotted[end] == '\0' &&
        is_named_like_a_test_file(dotted, start - 1))
        end = start - 1; /* a unittest class need not have a capital */
    add_replacing(out, dotted, end, '.', "/");
    buffer_add_text(out, ".py");
    return end;
}

static size_t find_in_attribute(const char *file, const char *dotted, Buffer *out)
{
    Buffer own = {0};
    add_dotted(&own, file);
    size_t length = own.length;
    bool ok = length > 0 && strncmp(dotted, own.data, length) == 0 &&
              (dotted[length] == '.' || dotted[length] == '\0');
    buffer_free(&own);
    buffer_add_text(out, ok ? file : "");
    return ok ? length : 0;
}

/* PyTorch rewrites its reports to have a bare class, and a file from which "test/" was cut if it
 * was there. Even a function's module becomes a class, and its folder a file. */
static void restore_dotted(const Modules *modules, const CaseName *name, Buffer *dotted)
{
    static const char cut[] = "test.";
    buffer_add_text(dotted, cut);
    add_dotted(dotted, name->file);
    buffer_format(dotted, ".%s", name->classname);

    Buffer path = {0};
    bool was_cut = find_known(modules, dotted->data, &path) > 0;
    if (!was_cut && !find_known(modules, dotted->data + strlen(cut), &path))
        was_cut =
            !name->from_unittest && strncmp(name->file, "test/", 5) != 0 &&
            strncmp(name->file, "tests/", 6) != 0 &&
            (!is_on_disk(".", name->file, S_IFREG) || is_on_disk("../test", name->file, S_IFREG));
    buffer_drop(dotted, was_cut ? 0 : strlen(cut));
    buffer_free(&path);
}

void junit_modules_resolve(const Modules *modules, const CaseName *name, Buffer *out)
{
    Buffer path = {0};
    Buffer restored = {0};
    const char *dotted = name->classname;
    size_t taken = name->file ? find_in_attribute(name->file, dotted, &path) : 0;
    if (!taken && name->file && !name->from_pytest && !strchr(dotted, '.') &&
        ends_with(name->file, strlen(name->file), ".py")) {
        restore_dotted(modules, name, &restored);
        dotted = restored.data;
    }
    taken = taken ? taken : find_known(modules, dotted, &path);
    taken = taken ? taken : find_on_disk(".", dotted, 0, &path);
    taken = taken ? taken : find_on_disk(name->folder, dotted, 0, &path);
    taken = taken ? taken : find_by_convention(dotted, &path);
    buffer_add_text(out, buffer_text(&path));
    add_replacing(out, dotted + taken, strlen(dotted + taken), '.', "::");
    buffer_free(&restored);
    buffer_free(&path);
}

void junit_modules_free(Modules *modules)
{
    for (size_t i = 0; i < arrlenu(modules->all); i++)
        free(modules->all[i].dotted);
    arrfree(modules->all);
    arrfree(modules->unbalanced);
    junit_programs_free(&modules->programs);
}
