#include "history/cover.h"

#include "merge/plan.h"

#include <ctype.h>
#include <string.h>

/* A few names can have a word in common by chance. */
enum { LEAST_FOR_TARGET = 2, LEAST_FOR_PATTERN = 4, LONGEST_PATTERN = 200 };

/* A way to name a test, and perhaps others: a target or, within a parent, a pattern. The lengths
 * and offsets are in the test's ID. */
typedef struct Name {
    size_t target, from, to; /* `to` is 0 if it has no pattern */
    bool is_start, is_end;   /* the pattern has no `*` there */
} Name;

/* The tests that a name has. */
typedef struct Named {
    long group;
    size_t count;
    bool has_others;
} Named;

typedef struct Cover {
    bool is_loose;
    Name *names; /* an array: those of one test */
    Position *keys;
    Named *named; /* an array, by the position in `keys` */
    Buffer key;
} Cover;

static void add_pattern(Cover *cover, const char *id, Name name)
{
    size_t length = name.to - name.from;
    if (length <= LONGEST_PATTERN && !memchr(id + name.from, '*', length))
        arrput(cover->names, name);
}

/* The beginnings and ends of the last part of the ID, and the words within it. Each has its
 * separators, so this gives every pattern of that form that matches the test. */
static void add_patterns(Cover *cover, const char *id)
{
    size_t parent = (size_t)plan_parent(id), first = parent + strlen("::"), end = strlen(id);
    for (size_t at = first, previous = 0; at < end; at++) {
        if (!ispunct((unsigned char)id[at]) && id[at] != ' ')
            continue;
        add_pattern(cover, id, (Name){parent, first, at + 1, .is_start = true});
        add_pattern(cover, id, (Name){parent, at, end, .is_end = true});
        if (previous)
            add_pattern(cover, id, (Name){.target = parent, .from = previous, .to = at + 1});
        previous = at;
    }
}

/* Targets come first, from the test itself to its file. A file has no names. */
static void list_names(Cover *cover, const char *id)
{
    memory_empty(cover->names);
    const char *file_end = strstr(id, "::");
    for (ptrdiff_t length = (ptrdiff_t)strlen(id); file_end && length >= file_end - id;
         length = plan_widen(id, (size_t)length))
        arrput(cover->names, (Name){.target = (size_t)length});
    if (file_end && cover->is_loose)
        add_patterns(cover, id);
}

static void write_pattern(Buffer *out, const char *id, Name name)
{
    buffer_add_text(out, name.is_start ? "" : "*");
    buffer_add(out, id + name.from, name.to - name.from);
    buffer_add_text(out, name.is_end ? "" : "*");
}

static const char *key_of(Cover *cover, const char *id, Name name)
{
    buffer_clear(&cover->key);
    buffer_add_text(&cover->key, name.to ? "pattern " : "target ");
    buffer_add(&cover->key, id, name.target);
    if (name.to) {
        buffer_add_text(&cover->key, "::");
        write_pattern(&cover->key, id, name);
    }
    return buffer_text(&cover->key);
}

static void add_member(Cover *cover, const Member *member)
{
    Position *seen = NULL; /* a name can have one word twice */
    list_names(cover, member->node->id);
    for (size_t i = 0; i < arrlenu(cover->names); i++) {
        const char *key = key_of(cover, member->node->id, cover->names[i]);
        size_t before = shlenu(seen), position = memory_position(&cover->keys, key);
        if (position >= arrlenu(cover->named))
            arrput(cover->named, (Named){.group = member->group});
        Named *named = &cover->named[position];
        named->count += memory_position(&seen, key) == before;
        named->has_others = named->has_others || named->group != member->group;
    }
    shfree(seen);
}

static Named *find_named(Cover *cover, const char *id, Name name)
{
    const Position *found = shgetp_null(cover->keys, key_of(cover, id, name));
    return found ? &cover->named[found->value] : NULL;
}

/* A test that was only ever missed may pass. */
static bool has_never_run(const Grid *grid, size_t row)
{
    bool is_held_back = false;
    for (size_t column = 0; column < grid->column_count; column++) {
        CellOutcome outcome = grid_cell(grid, row, column).outcome;
        if (grid_has_run(outcome))
            return false;
        is_held_back = is_held_back || (outcome != OUTCOME_ABSENT && outcome != OUTCOME_MISSED);
    }
    return is_held_back;
}

static void add_other(Cover *cover, const char *id)
{
    const char *file_end = strstr(id, "::");
    if (!file_end || !find_named(cover, id, (Name){.target = (size_t)(file_end - id)}))
        return;
    list_names(cover, id);
    for (size_t i = 0; i < arrlenu(cover->names); i++) {
        Named *named = find_named(cover, id, cover->names[i]);
        if (named)
            named->has_others = true;
    }
}

/* Of two patterns with the same tests, the longer is the less likely to match a new test. */
static void choose_name(Cover *cover, Member *member)
{
    const char *id = member->node->id;
    Name best = {.target = strlen(id)};
    size_t most = 0;
    list_names(cover, id);
    for (size_t i = 0; i < arrlenu(cover->names); i++) {
        Name name = cover->names[i];
        const Named *named = find_named(cover, id, name);
        size_t least = name.to ? LEAST_FOR_PATTERN : LEAST_FOR_TARGET;
        if (!named || named->has_others || named->count < least)
            continue;
        bool wins_tie = !name.to || (best.to && name.to - name.from > best.to - best.from);
        if (named->count > most || (named->count == most && wins_tie)) {
            best = name;
            most = named->count;
        }
    }
    member->target_length = best.target;
    if (best.to) {
        buffer_clear(&cover->key);
        write_pattern(&cover->key, id, best);
        member->pattern = memory_copy(buffer_text(&cover->key));
    }
}

void cover_find(const Grid *grid, Member *members, bool is_loose)
{
    Cover cover = {.is_loose = is_loose};
    memory_new_map(&cover.keys);
    bool *is_member = memory_zeroed(arrlenu(grid->rows) + 1);
    for (size_t i = 0; i < arrlenu(members); i++) {
        add_member(&cover, &members[i]);
        is_member[grid_row_of(members[i].node)] = true;
    }
    for (size_t row = 0; members && row < arrlenu(grid->rows); row++)
        if (!is_member[row] && !(is_loose && has_never_run(grid, row)))
            add_other(&cover, grid->rows[row]->id);
    for (size_t i = 0; i < arrlenu(members); i++)
        choose_name(&cover, &members[i]);
    free(is_member);
    arrfree(cover.names);
    arrfree(cover.named);
    shfree(cover.keys);
    buffer_free(&cover.key);
}
