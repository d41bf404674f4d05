#include "bind/hooks.h"

#include "base/clock.h"

#include <math.h>

static const char SUPERVISOR[] = "outlast.Supervisor";

enum { HELPER_KEPT = 16 << 10 };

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

static char *copy_field(lua_State *L, int index, const char *name)
{
    lua_getfield(L, index, name);
    return memory_copy(lua_tostring(L, -1));
}

static void read_command(lua_State *L, int index, Command *command)
{
    command->directory = memory_copy(text_field(L, index, "directory"));
    copy_strings(L, table_field(L, index, "command"), &command->arguments);
    copy_strings(L, table_field(L, index, "environment"), &command->environment);
    luaL_argcheck(L, arrlenu(command->arguments) > 0, index, "the command is empty");
}

static int spec(lua_State *L)
{
    WorkerSpec *made = supervisor_new_spec(check_supervisor(L));
    made->suite = copy_field(L, 2, "suite");
    made->variant = copy_field(L, 2, "variant");
    made->arm = copy_field(L, 2, "arm");
    made->takes_lists = bind_flag_field(L, 2, "takes_lists");
    made->trace.is_on = bind_flag_field(L, 2, "trace_above");
    made->trace.kept_level = made->trace.is_on ? (int)luaL_checkinteger(L, -1) : 0;
    read_command(L, 2, &made->command);
    lua_pushlightuserdata(L, made);
    return 1;
}

static int device(lua_State *L)
{
    Device *made = supervisor_new_device(check_supervisor(L));
    made->name = copy_field(L, 2, "name");
    made->token = copy_field(L, 2, "token");
    made->pci = copy_field(L, 2, "pci");
    if (made->token)
        copy_strings(L, table_field(L, 2, "pin"), &made->pin);
    lua_pushlightuserdata(L, made);
    return 1;
}

static Device *check_device(lua_State *L, int index)
{
    luaL_checktype(L, index, LUA_TLIGHTUSERDATA);
    return lua_touserdata(L, index);
}

static int health_event(lua_State *L)
{
    Device *subject = check_device(L, 2);
    HealthEvent event = luaL_checkoption(L, 3, NULL, health_event_names);
    supervisor_health_event(check_supervisor(L), subject, event);
    lua_pushstring(L, health_names[subject->health]);
    return 1;
}

static int set_token(lua_State *L)
{
    check_supervisor(L);
    memory_assign(&check_device(L, 2)->token, luaL_checkstring(L, 3));
    return 0;
}

static int set_timeout(lua_State *L)
{
    supervisor_set_timeout(check_supervisor(L), luaL_checkstring(L, 2), luaL_checknumber(L, 3));
    return 0;
}

static int add_helper(lua_State *L)
{
    Helper *helper = supervisor_new_helper(check_supervisor(L));
    helper->cancelled = true; /* in case Lua raises an error below */
    read_command(L, 2, &helper->command);
    helper->timeout = number_field(L, 2, "timeout");
    helper->alone = bind_flag_field(L, 2, "alone");
    helper->essential = bind_flag_field(L, 2, "essential");
    helper->background = bind_flag_field(L, 2, "background");
    helper->repeatable = bind_flag_field(L, 2, "repeatable");
    helper->shown = bind_flag_field(L, 2, "shown");
    helper->kept = bind_flag_field(L, 2, "kept") ? (size_t)luaL_checkinteger(L, -1) : HELPER_KEPT;
    if (bind_flag_field(L, 2, "device"))
        arrput(helper->devices, check_device(L, -1));
    helper->cancelled = false;
    lua_pushinteger(L, helper->number);
    return 1;
}

static int resolve(lua_State *L)
{
    static const char *const names[] = {[RESOLUTION_NONE] = "none",
                                        [RESOLUTION_COUNTS] = "counts",
                                        [RESOLUTION_QUARANTINE] = "quarantine",
                                        [RESOLUTION_RERUN] = "rerun",
                                        [RESOLUTION_RERUN_NO_STANDBYS] = "rerun-no-standbys",
                                        [RESOLUTION_RERUN_ALONE] = "rerun-alone",
                                        [RESOLUTION_RERUN_ALONE_LAST] = "rerun-alone-last",
                                        NULL};
    supervisor_resolve(check_supervisor(L), luaL_checkstring(L, 2),
                       luaL_checkoption(L, 3, NULL, names));
    return 0;
}

static int drain(lua_State *L)
{
    supervisor_drain(check_supervisor(L));
    return 0;
}

static int drain_started(lua_State *L)
{
    supervisor_drain_started(check_supervisor(L));
    return 0;
}

static int open_pool(lua_State *L)
{
    supervisor_open_pool(check_supervisor(L), luaL_checknumber(L, 2));
    return 0;
}

static int close_pool(lua_State *L)
{
    supervisor_close_pool(check_supervisor(L));
    return 0;
}

static int discard_standbys(lua_State *L)
{
    supervisor_discard_standbys(check_supervisor(L), lua_touserdata(L, 2));
    return 0;
}

static int await_helpers(lua_State *L)
{
    supervisor_await_helpers(check_supervisor(L), luaL_checknumber(L, 2));
    return 0;
}

static int timesheet(lua_State *L)
{
    Timesheet sheet = supervisor_timesheet(check_supervisor(L));
    lua_newtable(L);
    for (TimeCategory category = 0; category < TIME_COUNT; category++)
        bind_set_number(L, timesheet_names[category], clock_round(sheet.seconds[category]));
    bind_set_integer(L, "processes", sheet.processes);
    return 1;
}

static int add_in_batches(Supervisor *supervisor, const Batch *model, Node *const *nodes)
{
    Batch *batch = NULL;
    for (size_t i = 0; i < arrlenu(nodes); i++) {
        if (!batch || batch_remaining(batch) == model->max_tasks) {
            batch = batch_like(model);
            arrsetcap(batch->tasks,
                      model->max_tasks < arrlenu(nodes) ? model->max_tasks : arrlenu(nodes));
            supervisor_add(supervisor, batch);
        }
        batch_add(batch, nodes[i]->id, &nodes[i]->result);
    }
    return 0;
}

static int add(lua_State *L)
{
    Supervisor *supervisor = check_supervisor(L);
    luaL_argcheck(L, lua_getfield(L, 2, "spec") == LUA_TLIGHTUSERDATA, 2,
                  "the batch has no worker spec");
    Batch model = {.spec = lua_touserdata(L, -1)};
    model.max_tasks = bind_flag_field(L, 2, "max_tests") ? (size_t)luaL_checkinteger(L, -1) : 0;
    model.required_device = bind_flag_field(L, 2, "required_device") ? check_device(L, -1) : NULL;
    model.trial = bind_flag_field(L, 2, "trial") ? (long)luaL_checkinteger(L, -1) : 0;
    model.replay = bind_flag_field(L, 2, "replay");
    model.splittable = bind_flag_field(L, 2, "splittable");
    model.alone = bind_flag_field(L, 2, "alone");
    model.careful = bind_flag_field(L, 2, "careful");
    model.best_effort = bind_flag_field(L, 2, "best_effort");
    model.kept = bind_flag_field(L, 2, "kept");
    model.listing = !bind_flag_field(L, 2, "nodes") && !bind_flag_field(L, 2, "tests");
    double gpus = bind_flag_field(L, 2, "gpus") ? luaL_checknumber(L, -1) : 1;
    batch_set_gpus(&model, isinf(gpus) ? BATCH_ALL_GPUS : (size_t)gpus);
    if (bind_flag_field(L, 2, "tests"))
        return add_in_batches(supervisor, &model, bind_check_list(L, -1));

    Batch *batch = batch_like(&model);
    supervisor_add(supervisor, batch);
    if (batch->listing)
        return 0;
    int nodes = table_field(L, 2, "nodes");
    for (lua_Integer i = 1; lua_geti(L, nodes, i) != LUA_TNIL; i++, lua_pop(L, 1))
        batch_add_copy(batch, luaL_checkstring(L, -1));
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

static Saver *check_saver(lua_State *L)
{
    Saver *saver = supervisor_saver(check_supervisor(L));
    luaL_argcheck(L, saver, 1, "the supervisor has no run folder");
    return saver;
}

static int save(lua_State *L)
{
    static const char *const modes[] = {
        [SAVE_OVERWRITE] = "overwrite", [SAVE_REPLACE] = "replace", [SAVE_APPEND] = "append",
        [SAVE_ADD_LINES] = "add-lines", [SAVE_HIDE] = "hide",       NULL};
    Saver *saver = check_saver(L);
    const char *purpose = luaL_checkstring(L, 2), *path = luaL_checkstring(L, 4);
    SaveMode mode = luaL_checkoption(L, 3, NULL, modes);
    size_t length;
    const char *text = luaL_optlstring(L, 5, "", &length);
    Buffer bytes = {0};
    buffer_add(&bytes, text, length);
    saver_add(saver, mode, path, &bytes, purpose);
    return 0;
}

static int await_saving(lua_State *L)
{
    saver_drain(check_saver(L));
    return 0;
}

static int saving_failure(lua_State *L)
{
    Error error;
    if (!saver_take_failure(check_saver(L), luaL_checkstring(L, 2), &error))
        return 0;
    bind_push_failure(L, &error);
    return 1;
}

static int free_bytes(lua_State *L)
{
    check_saver(L);
    long long bytes = supervisor_free_bytes(check_supervisor(L));
    lua_pushinteger(L, bytes);
    return bytes >= 0;
}

static int shortage(lua_State *L)
{
    const Shortage *known = supervisor_shortage(check_supervisor(L));
    lua_pushinteger(L, known->waits);
    lua_pushinteger(L, (lua_Integer)known->max_children - 1);
    return 2;
}

static int output(lua_State *L)
{
    const Capture *capture = supervisor_deciding_output(check_supervisor(L));
    if (!capture || capture_is_empty(capture))
        return 0;
    Buffer *text = bind_buffer(L);
    capture_whole(capture, text);
    return bind_return(L, text);
}

static int close_supervisor(lua_State *L)
{
    Supervisor **supervisor = luaL_checkudata(L, 1, SUPERVISOR);
    if (*supervisor)
        supervisor_close(*supervisor);
    *supervisor = NULL;
    return 0;
}

static Folder read_folder(lua_State *L, int index)
{
    return (Folder){
        .path = text_field(L, index, "path"),
        .held = text_field(L, index, "held"),
        .journal = text_field(L, index, "journal"),
    };
}

static int check_folder(lua_State *L)
{
    Folder folder = read_folder(L, 1);
    Error error;
    return folder_check(&folder, &error) ? 0 : bind_fail(L, &error);
}

static void read_run_settings(lua_State *L, Settings *settings)
{
    settings->folder = read_folder(L, table_field(L, 1, "folder"));
    lua_getfield(L, 1, "journal");
    settings->journal = bind_check_writer(L, -1);
    settings->outlived = text_field(L, 1, "outlived");
    settings->launch = (long)number_field(L, 1, "launch");
    settings->start_attempts = (long)number_field(L, 1, "start_attempts");
    settings->jobs = (size_t)number_field(L, 1, "jobs");
    settings->standby = (size_t)number_field(L, 1, "standby");
    int limits = table_field(L, 1, "output");
    settings->output.head = (size_t)number_field(L, limits, "head");
    settings->output.tail = (size_t)number_field(L, limits, "tail");
}

static double timeout_field(lua_State *L, int timeouts, const char *name)
{
    return bind_flag_field(L, timeouts, name) ? luaL_checknumber(L, -1) : INFINITY;
}

static Settings read_settings(lua_State *L)
{
    Settings settings = {0};
    int timeouts = table_field(L, 1, "timeouts");
    settings.timeouts.startup = timeout_field(L, timeouts, "startup");
    settings.timeouts.test = timeout_field(L, timeouts, "test");
    settings.timeouts.file = timeout_field(L, timeouts, "file");
    settings.timeouts.exit = timeout_field(L, timeouts, "exit");
    settings.timeouts.stuck = timeout_field(L, timeouts, "stuck");
    settings.grace.terminate = timeout_field(L, timeouts, "terminate");
    settings.grace.kill = timeout_field(L, timeouts, "kill");
    if (bind_flag_field(L, 1, "folder"))
        read_run_settings(L, &settings);
    lua_settop(L, 1);
    return settings;
}

static int open_supervisor(lua_State *L)
{
    static const luaL_Reg methods[] = {
        {"worker_spec", spec},
        {"device", device},
        {"health_event", health_event},
        {"set_token", set_token},
        {"set_timeout", set_timeout},
        {"add", add},
        {"start_helper", add_helper},
        {"run", run},
        {"resolve_attempt", resolve},
        {"drain", drain},
        {"drain_started", drain_started},
        {"open_pool", open_pool},
        {"close_pool", close_pool},
        {"discard_standbys", discard_standbys},
        {"await_helpers", await_helpers},
        {"timesheet", timesheet},
        {"defer", defer},
        {"stop", stop},
        {"interruption", interruption},
        {"save", save},
        {"await_saving", await_saving},
        {"saving_failure", saving_failure},
        {"free_bytes", free_bytes},
        {"shortage", shortage},
        {"output", output},
        {NULL, NULL},
    };
    luaL_checktype(L, 1, LUA_TTABLE);
    Settings settings = read_settings(L);
    Supervisor **supervisor =
        bind_new(L, SUPERVISOR, sizeof(Supervisor *), methods, close_supervisor);
    lua_pushvalue(L, 1);
    lua_setiuservalue(L, -2, 1); /* keeps alive what the settings borrow */
    Error error;
    *supervisor = supervisor_open(&settings, &error);
    return *supervisor ? 1 : bind_fail(L, &error);
}

int bind_open_supervisor(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"open", open_supervisor}, {"check_folder", check_folder}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
