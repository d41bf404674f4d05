#include "bind/bind.h"
#include "journal/predecessors.h"
#include "journal/quiet.h"
#include "journal/reader.h"

#include <string.h>

static const char WRITER[] = "outlast.Journal";

Writer *bind_check_writer(lua_State *L, int index)
{
    Writer **writer = luaL_checkudata(L, index, WRITER);
    luaL_argcheck(L, *writer, index, "the journal is closed");
    return *writer;
}

static int append(lua_State *L)
{
    Writer *writer = bind_check_writer(L, 1);
    luaL_argexpected(L, lua_istable(L, 2) || lua_isstring(L, 2), 2, "table or string");
    Buffer *line = bind_buffer(L);
    lua_toclose(L, -1);
    if (lua_istable(L, 2)) {
        bind_encode(L, 2, line, false);
        buffer_add_text(line, "\n");
    } else {
        buffer_add_text(line, lua_tostring(L, 2));
    }
    Error error;
    return writer_append(writer, line, &error) ? 0 : bind_fail(L, &error);
}

static int flush(lua_State *L)
{
    Error error;
    return writer_flush(bind_check_writer(L, 1), &error) ? 0 : bind_fail(L, &error);
}

static int size(lua_State *L)
{
    lua_pushinteger(L, writer_position(bind_check_writer(L, 1)));
    return 1;
}

static int recover(lua_State *L)
{
    writer_recover(bind_check_writer(L, 1));
    return 0;
}

static int close_writer(lua_State *L)
{
    Writer **slot = luaL_checkudata(L, 1, WRITER);
    Writer *writer = *slot;
    *slot = NULL;
    Error error;
    return !writer || writer_close(writer, &error) ? 0 : bind_fail(L, &error);
}

static int open_writer(lua_State *L)
{
    static const luaL_Reg methods[] = {
        {"append", append}, {"flush", flush}, {"size", size}, {"recover", recover}, {NULL, NULL}};
    const char *path = luaL_checkstring(L, 1);
    off_t whole_size = luaL_checkinteger(L, 2);
    Writer **writer = bind_new(L, WRITER, sizeof(Writer *), methods, close_writer);
    Error error;
    *writer = writer_open(path, whole_size, &error);
    return *writer ? 1 : bind_fail(L, &error);
}

typedef struct Reading {
    Input input;
    Reader reader;
    bool is_brief, wants_failures; /* see journal/quiet.h */
    Quiet quiet;
    const Record *waiting; /* to be returned after the totals of the records before it */
} Reading;

/* A record for the rules' totals alone, with the results that were left out. */
static bool push_left_out(lua_State *L, Quiet *quiet)
{
    if (quiet->time == 0)
        return false;
    lua_newtable(L);
    bind_set_text(L, "event", "good-results");
    bind_set_number(L, "time", quiet->time);
    for (State state = STATE_PASSED; state < STATE_COUNT; state++)
        bind_set_integer(L, record_state_name(state), quiet->counts[state]);
    *quiet = (Quiet){.gpus = quiet->gpus};
    return true;
}

/* Upvalues: the Reading, and the only node to return or nil. */
static int next_record(lua_State *L)
{
    Reading *reading = lua_touserdata(L, lua_upvalueindex(1));
    const char *node = lua_tostring(L, lua_upvalueindex(2));
    const Record *record = reading->waiting;
    reading->waiting = NULL;
    if (record) {
        bind_push_record(L, record);
        return 1;
    }
    Error error;
    while (reading->reader.input) {
        if (!reader_next(&reading->reader, &record, &error))
            return bind_fail(L, &error);
        if (record && reading->is_brief && quiet_absorbs(&reading->quiet, record))
            continue;
        if (push_left_out(L, &reading->quiet)) {
            reading->waiting = record;
            return 1;
        }
        if (!record)
            break;
        if (reading->wants_failures &&
            !(record_is(record, "attempt") && record_state_is_failure(record->state)))
            continue;
        if (!node || (record->node && strcmp(record->node, node) == 0)) {
            bind_push_record(L, record);
            return 1;
        }
    }
    return 0;
}

static int close_reading(lua_State *L)
{
    Reading *reading = lua_touserdata(L, 1);
    reader_free(&reading->reader);
    quiet_free(&reading->quiet);
    input_close(&reading->input);
    return 0;
}

static int records(lua_State *L)
{
    const char *path = luaL_checkstring(L, 1);
    enum { ALL, BRIEF, BAD_ATTEMPTS };
    static const char *const choices[] = {"all", "brief", "bad-attempts", NULL};
    int choice = luaL_checkoption(L, 4, "all", choices);
    bool hides = lua_toboolean(L, 3), is_brief = choice == BRIEF;
    lua_settop(L, 2);
    Reading *reading = bind_new(L, "outlast.JournalReader", sizeof *reading, NULL, close_reading);
    lua_pushvalue(L, 1);
    lua_setiuservalue(L, 3, 1); /* the input borrows the path */
    Error error;
    reading->is_brief = is_brief;
    reading->wants_failures = choice == BAD_ATTEMPTS;
    if (!(is_brief ? input_open_at(&reading->input, path, 0, 0, &error)
                   : input_open(&reading->input, path, INPUT_AS_SAVED, &error)))
        return bind_fail(L, &error);
    reading->reader = (Reader){.input = &reading->input, .hides = hides};
    lua_pushvalue(L, 3);
    lua_pushvalue(L, 2);
    lua_pushcclosure(L, next_record, 2);
    lua_pushnil(L);
    lua_pushnil(L);
    lua_pushvalue(L, 3); /* for the loop to close */
    return 4;
}

static int close_predecessors(lua_State *L)
{
    predecessors_free(lua_touserdata(L, 1));
    return 0;
}

/* The table at `lists` has the list of each process that has been pushed. */
static void push_process(lua_State *L, const Predecessors *found, size_t process, int lists)
{
    if (lua_geti(L, lists, (lua_Integer)process) != LUA_TNIL)
        return;
    lua_pop(L, 1);
    lua_newtable(L);
    for (size_t i = 0; i < arrlenu(found->processes.steps[process]); i++) {
        lua_pushstring(L, found->processes.steps[process][i].node);
        bind_append(L);
    }
    lua_pushvalue(L, -1);
    lua_seti(L, lists, (lua_Integer)process);
}

static void push_failed_attempt(lua_State *L, const Predecessors *found,
                                const FailedAttempt *failed, int lists)
{
    lua_newtable(L);
    bind_set_text(L, "line", failed->attempt);
    lua_pushinteger(L, (lua_Integer)failed->count);
    lua_setfield(L, -2, "count");
    push_process(L, found, failed->process, lists);
    lua_setfield(L, -2, "process");
}

static int predecessors(lua_State *L)
{
    const char *path = luaL_checkstring(L, 1);
    luaL_checktype(L, 2, LUA_TTABLE);
    Predecessors *found =
        bind_new(L, "outlast.Predecessors", sizeof *found, NULL, close_predecessors);
    lua_toclose(L, -1);
    for (lua_Integer i = 1; lua_geti(L, 2, i) != LUA_TNIL; i++, lua_pop(L, 1))
        predecessors_want(found, luaL_checkstring(L, -1));
    Error error;
    Input input;
    bool ok =
        input_open(&input, path, INPUT_EXACT, &error) && predecessors_read(found, &input, &error);
    input_close(&input);
    if (!ok)
        return bind_fail(L, &error);
    lua_newtable(L);
    int lists = lua_gettop(L);
    lua_newtable(L);
    for (size_t i = 0; i < arrlenu(found->attempts); i++) {
        if (found->attempts[i].attempt) {
            push_failed_attempt(L, found, &found->attempts[i], lists);
            lua_setfield(L, -2, found->wanted[i].key);
        }
    }
    return 1;
}

static State state_field(lua_State *L)
{
    const char *name = bind_optional_text(L, 1, "state");
    return name ? record_state_named(name) : STATE_NONE;
}

static int is_failure(lua_State *L)
{
    lua_pushboolean(L, record_state_is_failure(state_field(L)));
    return 1;
}

static int is_bad(lua_State *L)
{
    lua_pushboolean(L, record_state_is_bad(state_field(L), bind_optional_text(L, 1, "reason")));
    return 1;
}

static int is_quarantined(lua_State *L)
{
    bool is_marked = bind_flag_field(L, 1, "quarantined");
    lua_pushboolean(L, record_is_quarantined(is_marked, bind_optional_text(L, 1, "reason")));
    return 1;
}

int bind_open_journal(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"open", open_writer},
        {"records", records},
        {"predecessors", predecessors},
        {"is_failure", is_failure},
        {"is_bad", is_bad},
        {"is_quarantined", is_quarantined},
        {NULL, NULL},
    };
    luaL_newlib(L, functions);
    bind_set_integer(L, "format", RECORD_FORMAT);
    bind_set_integer(L, "longest_id", BOUNDS_ID);
    lua_newtable(L);
    for (State state = STATE_PASSED; state < STATE_COUNT; state++) {
        lua_pushstring(L, record_state_name(state));
        bind_append(L);
    }
    lua_setfield(L, -2, "states");
    return 1;
}
