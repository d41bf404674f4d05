/* Calling a policy's code under a deadline. A Lua loop is stopped by an error from a count hook.
 * Code that is stuck inside one C call, such as os.execute, cannot be stopped. In that case a
 * watchdog thread records the stop from a new Lua state, then kills every worker and exits. */
#ifndef OUTLAST_BIND_GUARD_H
#define OUTLAST_BIND_GUARD_H

#include "bind/interpreter.h"

/* Adds `outlast.core.guard` to a state, and returns the state. The guard starts an interpreter
 * itself, so it is not in the interpreter's table of modules. */
lua_State *guard_install(lua_State *L);

#endif
