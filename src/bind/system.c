#include "base/clock.h"
#include "base/embedded.h"
#include "base/procfs.h"
#include "bind/bind.h"
#include "proc/child.h"
#include "proc/signals.h"

#include <limits.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

static int now(lua_State *L)
{
    lua_pushnumber(L, clock_wall());
    return 1;
}

static int steady(lua_State *L)
{
    lua_pushnumber(L, clock_steady());
    return 1;
}

static int trim_memory(lua_State *L)
{
    lua_gc(L, LUA_GCCOLLECT);
    memory_trim();
    return 0;
}

static int sleep_for(lua_State *L)
{
    clock_sleep(luaL_checknumber(L, 1));
    return 0;
}

static int process_id(lua_State *L)
{
    lua_pushinteger(L, getpid());
    return 1;
}

static int directory(lua_State *L)
{
    char path[PATH_MAX];
    if (!getcwd(path, sizeof path)) {
        Error error;
        error_system(&error, "find", "the working directory");
        return bind_fail(L, &error);
    }
    lua_pushstring(L, path);
    return 1;
}

static int environment(lua_State *L)
{
    lua_newtable(L);
    for (char **variable = environ; *variable; variable++) {
        const char *equals = strchr(*variable, '=');
        if (equals) {
            lua_pushlstring(L, *variable, (size_t)(equals - *variable));
            lua_pushstring(L, equals + 1);
            lua_rawset(L, -3);
        }
    }
    return 1;
}

static int host(lua_State *L)
{
    struct utsname names;
    uname(&names);
    struct rlimit cores;
    getrlimit(RLIMIT_CORE, &cores);

    lua_newtable(L);
    bind_set_text(L, "name", names.nodename);
    bind_set_text(L, "kernel", names.release);
    bind_set_text(L, "machine", names.machine);
    bind_set_integer(L, "cpus", procfs_cpus());
    bind_set_integer(L, "memory", sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
    bind_set_flag(L, "cores_forbidden", cores.rlim_max == 0);
    if (cores.rlim_max <= LUA_MAXINTEGER)
        bind_set_integer(L, "core_limit", (lua_Integer)cores.rlim_max);
    return 1;
}

static int embedded(lua_State *L)
{
    size_t length;
    const char *folder = luaL_checklstring(L, 1, &length);
    lua_newtable(L);
    for (const Embedded *file = embedded_files; file->name; file++)
        if (strncmp(file->name, folder, length) == 0 && file->name[length] == '/')
            bind_set_text(L, file->name + length + 1, file->text);
    return 1;
}

int bind_open_system(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"now", now},
        {"steady", steady},
        {"sleep", sleep_for},
        {"trim_memory", trim_memory},
        {"process_id", process_id},
        {"directory", directory},
        {"environment", environment},
        {"host", host},
        {"embedded", embedded},
        {NULL, NULL},
    };
    luaL_newlib(L, functions);
    bind_set_text(L, "itself", CHILD_SELF);
    lua_newtable(L);
    for (int number = 1; number <= SIGSYS; number++)
        if ((number < SIGCHLD || number > SIGURG) && number != SIGWINCH) /* those end no process */
            bind_set_integer(L, signals_name(number), number);
    lua_setfield(L, -2, "fatal_signals");
    return 1;
}
