/* Reads a journal's attempts. What ran before each stays in C, and Lua asks for it by position. */
#include "journal/processes.h"

#include "bind/bind.h"
#include "journal/reader.h"

static const char PROCESSES[] = "outlast.Processes";

enum { PATH = 1, HIDES, WANTED, TAKE, TABLE };

typedef struct Reading {
    Processes processes;
    Input input;
    Reader reader;
} Reading;

static int step(lua_State *L)
{
    const Processes *processes = luaL_checkudata(L, 1, PROCESSES);
    size_t process = (size_t)luaL_checkinteger(L, 2),
           position = (size_t)luaL_checkinteger(L, 3) - 1;
    lua_getiuservalue(L, 1, 1);
    luaL_argcheck(L, bind_check_results(L, -1)->suites, 1, "its results have been closed");
    luaL_argcheck(L, process < arrlenu(processes->steps), 2, "no such process");
    luaL_argcheck(L, position < arrlenu(processes->steps[process]), 3, "no such attempt");
    const Step *found = &processes->steps[process][position];
    lua_pushstring(L, found->node);
    lua_pushstring(L, found->output);
    lua_pushnumber(L, found->elapsed);
    return 3;
}

static int close_reading(lua_State *L)
{
    Reading *reading = lua_touserdata(L, 1);
    reader_free(&reading->reader);
    input_close(&reading->input);
    processes_free(&reading->processes);
    return 0;
}

static void take_record(lua_State *L, Processes *processes, const Record *record)
{
    bool is_attempt = record_is(record, "attempt"), is_incident = record_is(record, "incident");
    if (!is_attempt && !is_incident && !record_is(record, "start"))
        return;
    int top = lua_gettop(L);
    bool is_wanted =
        is_incident || lua_isnil(L, WANTED) || lua_getfield(L, WANTED, record->node) != LUA_TNIL;
    size_t process = is_wanted || is_attempt ? processes_find(processes, record) : 0;
    if (is_wanted) {
        lua_pushvalue(L, TAKE);
        bind_push_record(L, record);
        lua_pushinteger(L, (lua_Integer)process);
        lua_pushinteger(L, arrlen(processes->steps[process]));
        lua_call(L, 3, 0);
    }
    const Node *node = is_attempt ? table_node(lua_touserdata(L, TABLE), record->node) : NULL;
    if (is_attempt)
        processes_add(processes, process, record, node ? node->id : NULL);
    lua_settop(L, top);
}

static int read_processes(lua_State *L)
{
    static const luaL_Reg methods[] = {{"step", step}, {NULL, NULL}};
    const char *path = luaL_checkstring(L, PATH);
    bind_check_results(L, TABLE);
    lua_settop(L, TABLE);
    Reading *reading = bind_new(L, PROCESSES, sizeof *reading, methods, close_reading);
    lua_pushvalue(L, TABLE);
    lua_setiuservalue(L, -2, 1);
    reading->reader = (Reader){.input = &reading->input, .hides = lua_toboolean(L, HIDES)};
    const Record *record;
    Error error;
    bool ok = input_open_at(&reading->input, path, 0, 0, &error);
    while (ok && (ok = reader_next(&reading->reader, &record, &error)) && record)
        take_record(L, &reading->processes, record);
    input_close(&reading->input);
    return ok ? 1 : bind_fail(L, &error);
}

int bind_open_processes(lua_State *L)
{
    static const luaL_Reg functions[] = {{"read", read_processes}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
