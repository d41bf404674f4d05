#include "bind/guard.h"

#include "base/background.h"
#include "base/clock.h"
#include "proc/tree.h"

#include <stdatomic.h>
#include <unistd.h>

enum { INSTRUCTIONS_PER_CHECK = 10000 };

/* The watchdog counts its own sleeps, so that time under Ctrl-Z does not count against a hook. */
static const double SLEEP_SECONDS = 0.05;
static const double FORCED_EXIT_SECONDS = 2;

static struct {
    pthread_mutex_t mutex;
    bool watching;
    char *folder;     /* of the run in progress, or NULL */
    const char *name; /* of the call in progress, or NULL */
    double limit, spent;
    atomic_bool timed_out;
} guard = {.mutex = PTHREAD_MUTEX_INITIALIZER};

static _Noreturn void force_exit(void)
{
    char *arguments[] = {(char *)guard.name, guard.folder};
    lua_State *L = guard_install(interpreter_new());
    int status = interpreter_run(L, "outlast.engine.stuck_hook", guard.folder ? 2 : 1, arguments);
    tree_sweep(NULL);
    _exit(status);
}

static void *watch(void *unused)
{
    for (;;) {
        clock_sleep(SLEEP_SECONDS);
        pthread_mutex_lock(&guard.mutex);
        guard.spent += SLEEP_SECONDS;
        guard.timed_out = guard.name && guard.spent > guard.limit + SLEEP_SECONDS;
        if (guard.timed_out && guard.spent > guard.limit + FORCED_EXIT_SECONDS)
            force_exit(); /* with the mutex held, so the call cannot return and write meanwhile */
        pthread_mutex_unlock(&guard.mutex);
    }
    return unused;
}

static void check_deadline(lua_State *L, lua_Debug *activation)
{
    (void)activation;
    if (!guard.timed_out)
        return;
    /* From now on check at every instruction, or a pcall in the loop would catch the error. */
    lua_sethook(L, check_deadline, LUA_MASKCOUNT, 1);
    luaL_where(L, 0);
    lua_pushliteral(L, "still running at its deadline (timeouts.hook)");
    lua_concat(L, 2);
    lua_error(L);
}

static void set_call(const char *name, double limit)
{
    pthread_mutex_lock(&guard.mutex);
    pthread_t thread;
    guard.watching = guard.watching || background_start(&thread, watch, NULL);
    guard.name = name;
    guard.limit = limit;
    guard.spent = 0;
    guard.timed_out = false;
    pthread_mutex_unlock(&guard.mutex);
}

/* Leaves the error as it is, and keeps the traceback in an upvalue. */
static int keep_traceback(lua_State *L)
{
    luaL_traceback(L, L, NULL, 1);
    lua_replace(L, lua_upvalueindex(1));
    return 1;
}

static int call(lua_State *L)
{
    const char *name = luaL_checkstring(L, 1);
    double limit = luaL_checknumber(L, 2);
    luaL_checktype(L, 3, LUA_TFUNCTION);
    if (guard.name)
        return luaL_error(L, "a policy's code cannot load or run a policy");

    lua_pushliteral(L, "");
    lua_pushcclosure(L, keep_traceback, 1);
    lua_replace(L, 2);
    set_call(name, limit);
    lua_sethook(L, check_deadline, LUA_MASKCOUNT, INSTRUCTIONS_PER_CHECK);
    bool ok = lua_pcall(L, lua_gettop(L) - 3, LUA_MULTRET, 2) == LUA_OK;
    lua_sethook(L, NULL, 0, 0);
    set_call(NULL, 0);

    if (!ok)
        lua_getupvalue(L, 2, 1);
    lua_pushboolean(L, ok);
    lua_replace(L, 2);
    return lua_gettop(L) - 1;
}

static int set_folder(lua_State *L)
{
    const char *folder = luaL_optstring(L, 1, NULL);
    pthread_mutex_lock(&guard.mutex);
    memory_assign(&guard.folder, folder);
    pthread_mutex_unlock(&guard.mutex);
    return 0;
}

static int open_guard(lua_State *L)
{
    static const luaL_Reg functions[] = {{"call", call}, {"set_folder", set_folder}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}

lua_State *guard_install(lua_State *L)
{
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
    lua_pushcfunction(L, open_guard);
    lua_setfield(L, -2, "outlast.core.guard");
    lua_pop(L, 1);
    return L;
}
