#include "bind/interpreter.h"

#include "base/console.h"
#include "base/embedded.h"

#include <lualib.h>
#include <string.h>
#include <sys/random.h>
#include <sysexits.h>

static const luaL_Reg modules[] = {
    {"outlast.core.agent", bind_open_agent},
    {"outlast.core.archive", bind_open_archive},
    {"outlast.core.causes", bind_open_causes},
    {"outlast.core.console", bind_open_console},
    {"outlast.core.csv", bind_open_csv},
    {"outlast.core.file", bind_open_file},
    {"outlast.core.gpu", bind_open_gpu},
    {"outlast.core.grid", bind_open_grid},
    {"outlast.core.journal", bind_open_journal},
    {"outlast.core.json", bind_open_json},
    {"outlast.core.libraries", bind_open_libraries},
    {"outlast.core.mask", bind_open_mask},
    {"outlast.core.merge", bind_open_merge},
    {"outlast.core.plan", bind_open_plan},
    {"outlast.core.processes", bind_open_processes},
    {"outlast.core.regex", bind_open_regex},
    {"outlast.core.report", bind_open_report},
    {"outlast.core.results", bind_open_results},
    {"outlast.core.selection", bind_open_selection},
    {"outlast.core.signatures", bind_open_signatures},
    {"outlast.core.stats", bind_open_stats},
    {"outlast.core.supervisor", bind_open_supervisor},
    {"outlast.core.system", bind_open_system},
    {"outlast.core.text", bind_open_text},
    {"outlast.core.trials", bind_open_trials},
    {NULL, NULL},
};

/* A searcher for `require`. Chunks are named by their paths, so tracebacks point at real files. */
static int search_embedded(lua_State *L)
{
    static const char *const patterns[] = {"@lua/%s.lua", "@lua/%s/init.lua"};
    const char *path = luaL_gsub(L, luaL_checkstring(L, 1), ".", "/");
    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        const char *chunk_name = lua_pushfstring(L, patterns[i], path);
        const char *text = embedded_find(chunk_name + 1);
        if (text)
            return luaL_loadbuffer(L, text, strlen(text), chunk_name) == LUA_OK ? 1 : lua_error(L);
    }
    lua_pushliteral(L, "no such module is built into outlast");
    return 1;
}

/* Lua's own seed is the time and an address, which two processes can share. */
static void seed_random_numbers(lua_State *L)
{
    lua_Integer seed;
    if (getrandom(&seed, sizeof seed, 0) != sizeof seed)
        return;
    lua_getglobal(L, "math");
    lua_getfield(L, -1, "randomseed");
    lua_pushinteger(L, seed);
    lua_call(L, 1, 0);
    lua_pop(L, 1);
}

/* Modules come from the binary, never from the working directory or LUA_PATH. A script's folder is
 * searched after the binary, so no file there can replace a built-in module. */
lua_State *interpreter_new(void)
{
    lua_State *L = memory_check(luaL_newstate());
    luaL_openlibs(L);
    seed_random_numbers(L);
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
    luaL_setfuncs(L, modules, 0);
    lua_getglobal(L, "package");
    bind_set_text(L, "path", "");
    bind_set_text(L, "cpath", "");
    lua_getfield(L, -1, "searchers");
    lua_rawgeti(L, -1, 2);
    lua_rawseti(L, -2, 3); /* the third and fourth would load C libraries */
    lua_pushcfunction(L, search_embedded);
    lua_rawseti(L, -2, 2);
    lua_pushnil(L);
    lua_rawseti(L, -2, 4);
    lua_pop(L, 3);
    return L;
}

static int call_module(lua_State *L)
{
    lua_getglobal(L, "require");
    lua_pushvalue(L, 1);
    lua_call(L, 1, 1);
    lua_pushvalue(L, 2);
    lua_call(L, 1, 1);
    return 1;
}

static int add_traceback(lua_State *L)
{
    luaL_traceback(L, L, luaL_tolstring(L, 1, NULL), 1);
    return 1;
}

int interpreter_run(lua_State *L, const char *module, int count, char *const *arguments)
{
    lua_pushcfunction(L, add_traceback);
    lua_pushcfunction(L, call_module);
    lua_pushstring(L, module);
    lua_newtable(L);
    for (int i = 0; i < count; i++) {
        lua_pushstring(L, arguments[i]);
        bind_append(L);
    }
    bool ok = lua_pcall(L, 2, 1, 1) == LUA_OK;
    int status = ok ? (int)lua_tointeger(L, -1) : EX_SOFTWARE;
    if (!ok) {
        const char *text = lua_pushfstring(L, "outlast: internal error: %s\n", lua_tostring(L, -1));
        console_write(text, strlen(text));
    }
    console_flush();
    bind_leave_results();
    lua_close(L);
    return status;
}
