/* A Lua state, and the table of the C modules that it can require. */
#ifndef OUTLAST_BIND_INTERPRETER_H
#define OUTLAST_BIND_INTERPRETER_H

#include "bind/bind.h"

/* A state with the standard libraries and outlast's modules, except the guard: see guard.h. */
lua_State *interpreter_new(void);

/* Calls the function that `module` returns with a list of `arguments`, and then closes the state.
 * Returns the function's result as an exit status. */
int interpreter_run(lua_State *L, const char *module, int count, char *const *arguments);

#endif
