#include "base/memory.h"
#include "bind/bind.h"
#include "proc/child.h"
#include "proc/foreground.h"
#include "proc/signals.h"

#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static int send_line(lua_State *L)
{
    dprintf(CHILD_CHANNEL, "%s\n", luaL_checkstring(L, 1));
    return 0;
}

static int receive_line(lua_State *L)
{
    Buffer *line = bind_buffer(L);
    for (char byte; read(CHILD_CHANNEL, &byte, 1) == 1; buffer_add(line, &byte, 1))
        if (byte == '\n')
            return bind_return(L, line);
    return 0;
}

static int mark(lua_State *L)
{
    static const char *const phases[] = {"", "setup", "call", "teardown", NULL};
    char phase = (char)luaL_checkoption(L, 1, NULL, phases);
    return luaL_fileresult(L, pwrite(CHILD_MARK, &phase, 1, 0) == 1, NULL);
}

static int run(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TTABLE);
    size_t kept = (size_t)luaL_checkinteger(L, 2), count = lua_rawlen(L, 1);
    Foreground command = {
        .shown = lua_toboolean(L, 3),
        .core_bytes = (long)luaL_optinteger(L, 4, 0),
        .output.limits = {.head = kept, .tail = kept},
    };
    command.arguments = (char **)lua_newuserdatauv(L, (count + 1) * sizeof(char *), 0);
    for (size_t i = 0; i <= count; i++) {
        lua_rawgeti(L, 1, (lua_Integer)i + 1);
        command.arguments[i] = i < count ? (char *)luaL_checkstring(L, -1) : NULL;
        lua_pop(L, 1);
    }
    Buffer *output = bind_buffer(L);
    Error error;
    if (!foreground_run(&command, &error))
        return bind_fail(L, &error);
    excerpt_text(&command.output, output);
    excerpt_clear(&command.output);

    lua_newtable(L);
    bind_return(L, output);
    lua_setfield(L, -2, "output");
    if (WIFEXITED(command.status)) {
        bind_set_integer(L, "status", WEXITSTATUS(command.status));
    } else {
        bind_set_text(L, "signal", signals_name(WTERMSIG(command.status)));
        bind_set_integer(L, "signal_number", WTERMSIG(command.status));
    }
    return 1;
}

static int die(lua_State *L)
{
    foreground_die((int)luaL_checkinteger(L, 1));
}

int bind_open_agent(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"send", send_line}, {"receive", receive_line}, {"mark", mark}, {"run", run}, {"die", die},
        {NULL, NULL},
    };
    luaL_newlib(L, functions);
    return 1;
}
