/* The supervisor's hooks, implemented by a table of Lua functions. An error in a hook never unwinds
 * through the supervisor: it stops the run, and is kept for the caller to raise afterwards. */
#ifndef OUTLAST_BIND_HOOKS_H
#define OUTLAST_BIND_HOOKS_H

#include "bind/bind.h"
#include "run/supervisor.h"

typedef struct LuaHooks {
    lua_State *L;
    Supervisor *supervisor;
    int functions; /* the stack index of the table */
    int failure;   /* the stack index that receives the first error; nil until then */
    Result labels; /* classify's last answer */
    char *pci;     /* on_kernel_log's last answer */
    char *no_gpu;  /* need's last answer */
} LuaHooks;

Hooks hooks_of(LuaHooks *lua);
void hooks_free(LuaHooks *lua);

#endif
