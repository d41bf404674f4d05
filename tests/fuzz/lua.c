/* Fuzzes one of the parsers in targets.lua, which FUZZ_TARGET names. Each line of Lua that is
 * reached counts as coverage. Its samples are put into the corpus, the last argument, to begin
 * with. */
#include "bind/guard.h"

#include <sanitizer/common_interface_defs.h>
#include <stdlib.h>

int LLVMFuzzerInitialize(const int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

__attribute__((used, section("__libfuzzer_extra_counters"))) static uint8_t reached[1 << 16];

static lua_State *state;

static void note_line(lua_State *L, lua_Debug *place)
{
    lua_getinfo(L, "S", place);
    size_t function = place->srclen * 4099 + (size_t)place->lastlinedefined;
    reached[(function * 257 + (size_t)place->currentline) % sizeof reached]++;
}

static void expect_success(int status)
{
    if (status == LUA_OK)
        return;
    /* Standard error is closed, and the sanitizer's own report is not. */
    __sanitizer_report_error_summary(lua_tostring(state, -1));
    abort();
}

int LLVMFuzzerInitialize(const int *count, char ***arguments)
{
    state = guard_install(interpreter_new());
    expect_success(luaL_loadfile(state, "tests/fuzz/targets.lua"));
    lua_pushstring(state, getenv("FUZZ_TARGET"));
    int last = *count - 1;
    while (last > 0 && (*arguments)[last][0] == '-') /* a merge adds flags of its own */
        last--;
    lua_pushstring(state, (*arguments)[last]);
    expect_success(lua_pcall(state, 2, 1, 0));
    lua_sethook(state, note_line, LUA_MASKLINE, 0);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    lua_pushvalue(state, -1);
    lua_pushlstring(state, (const char *)data, size);
    expect_success(lua_pcall(state, 1, 0, 0));
    return 0;
}
