#include "bind/hooks.h"

static const char SUPERVISOR[] = "outlast.Supervisor";

static Supervisor *check_supervisor(lua_State *L)
{
    Supervisor **supervisor = luaL_checkudata(L, 1, SUPERVISOR);
    luaL_argcheck(L, *supervisor, 1, "the supervisor is closed");
    return *supervisor;
}

/* These read a field of the table at `index`, and leave it on the stack. */
static double number_field(lua_State *L, int index, const char *name)
{
    if (lua_getfield(L, index, name) != LUA_TNUMBER)
        luaL_error(L, "'%s' must be a number", name);
    return lua_tonumber(L, -1);
}

static const char *text_field(lua_State *L, int index, const char *name)
{
    if (lua_getfield(L, index, name) != LUA_TSTRING)
        luaL_error(L, "'%s' must be a string", name);
    return lua_tostring(L, -1);
}

static bool flag_field(lua_State *L, int index, const char *name)
{
    lua_getfield(L, index, name);
    return lua_toboolean(L, -1);
}

static int table_field(lua_State *L, int index, const char *name)
{
    if (lua_getfield(L, index, name) != LUA_TTABLE)
        luaL_error(L, "'%s' must be a table", name);
    return lua_gettop(L);
}

static void copy_strings(lua_State *L, int list, char ***strings)
{
    for (lua_Integer i = 1; lua_geti(L, list, i) != LUA_TNIL; i++, lua_pop(L, 1))
        arrput(*strings, memory_copy(luaL_checkstring(L, -1)));
}

static int recipe(lua_State *L)
{
    Recipe *made = supervisor_new_recipe(check_supervisor(L));
    lua_getfield(L, 2, "suite");
    made->suite = memory_copy(lua_tostring(L, -1));
    made->command.directory = memory_copy(text_field(L, 2, "directory"));
    copy_strings(L, table_field(L, 2, "command"), &made->command.arguments);
    copy_strings(L, table_field(L, 2, "environment"), &made->command.environment);
    luaL_argcheck(L, arrlenu(made->command.arguments) > 0, 2, "the command is empty");
    lua_pushlightuserdata(L, made);
    return 1;
}

static int add(lua_State *L)
{
    Supervisor *supervisor = check_supervisor(L);
    luaL_argcheck(L, lua_getfield(L, 2, "recipe") == LUA_TLIGHTUSERDATA, 2, "it has no recipe");
    Batch model = {.recipe = lua_touserdata(L, -1)};
    model.splittable = flag_field(L, 2, "splittable");
    model.alone = flag_field(L, 2, "alone");
    model.expendable = flag_field(L, 2, "expendable");
    model.listing = !flag_field(L, 2, "nodes");
    Table *earlier = flag_field(L, 2, "earlier") ? bind_check_results(L, -1) : NULL;

    Batch *batch = batch_like(&model);
    supervisor_add(supervisor, batch);
    if (batch->listing)
        return 0;
    int nodes = table_field(L, 2, "nodes");
    for (lua_Integer i = 1; lua_geti(L, nodes, i) != LUA_TNIL; i++, lua_pop(L, 1)) {
        const char *id = luaL_checkstring(L, -1);
        const Node *node = earlier ? table_node(earlier, id) : NULL;
        batch_add(batch, id, node ? &node->result : NULL);
    }
    return 0;
}

static int run(lua_State *L)
{
    LuaHooks lua = {.L = L, .supervisor = check_supervisor(L), .functions = 3, .failure = 4};
    size_t jobs = (size_t)luaL_checkinteger(L, 2);
    luaL_checktype(L, lua.functions, LUA_TTABLE);
    lua_settop(L, lua.functions);
    lua_pushnil(L);

    Error error;
    bool ok = supervisor_run(lua.supervisor, jobs, hooks_of(&lua), &error);
    hooks_free(&lua);
    if (!lua_isnil(L, lua.failure))
        return lua_error(L);
    return ok ? 0 : bind_fail(L, &error);
}

static int defer(lua_State *L)
{
    supervisor_defer(check_supervisor(L), luaL_checkstring(L, 2), luaL_checkstring(L, 3));
    return 0;
}

static int stop(lua_State *L)
{
    supervisor_stop(check_supervisor(L));
    return 0;
}

static int interruption(lua_State *L)
{
    int number = supervisor_interruption(check_supervisor(L));
    lua_pushinteger(L, number);
    return number != 0;
}

static int close_supervisor(lua_State *L)
{
    Supervisor **supervisor = luaL_checkudata(L, 1, SUPERVISOR);
    if (*supervisor)
        supervisor_close(*supervisor);
    *supervisor = NULL;
    return 0;
}

static Settings read_settings(lua_State *L)
{
    Settings settings = {.folder = text_field(L, 1, "folder")};
    lua_getfield(L, 1, "journal");
    settings.journal = bind_check_writer(L, -1);
    settings.launch = (long)number_field(L, 1, "launch");
    settings.start_attempts = (long)number_field(L, 1, "start_attempts");

    int timeouts = table_field(L, 1, "timeouts");
    settings.timeouts.startup = number_field(L, timeouts, "startup");
    settings.timeouts.test = number_field(L, timeouts, "test");
    settings.timeouts.file = number_field(L, timeouts, "file");
    settings.timeouts.exit = number_field(L, timeouts, "exit");
    settings.patience.terminate = number_field(L, timeouts, "terminate");
    settings.patience.kill = number_field(L, timeouts, "kill");

    int output = table_field(L, 1, "output");
    settings.output.head = (size_t)number_field(L, output, "head");
    settings.output.tail = (size_t)number_field(L, output, "tail");
    lua_settop(L, 1);
    return settings;
}

static int open_supervisor(lua_State *L)
{
    static const luaL_Reg methods[] = {
        {"recipe", recipe}, {"add", add},   {"run", run},
        {"defer", defer},   {"stop", stop}, {"interruption", interruption},
        {NULL, NULL},
    };
    luaL_checktype(L, 1, LUA_TTABLE);
    Settings settings = read_settings(L);
    Supervisor **supervisor =
        bind_new(L, SUPERVISOR, sizeof(Supervisor *), methods, close_supervisor);
    lua_pushvalue(L, 1);
    lua_setiuservalue(L, -2, 1); /* keeps what the settings borrow alive */
    Error error;
    *supervisor = supervisor_open(&settings, &error);
    return *supervisor ? 1 : bind_fail(L, &error);
}

int bind_open_supervisor(lua_State *L)
{
    static const luaL_Reg functions[] = {{"open", open_supervisor}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
