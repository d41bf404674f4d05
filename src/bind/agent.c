#include "base/memory.h"
#include "bind/bind.h"
#include "native/cases.h"
#include "native/channel.h"
#include "proc/signals.h"

#include <sys/wait.h>

static const char PROGRAM[] = "outlast.Program";

enum { REVISED_BYTES = 8 << 20 }; /* from each end of a case's output */

static int send_line(lua_State *L)
{
    channel_send_line(luaL_checkstring(L, 1));
    channel_flush();
    return 0;
}

static int receive_line(lua_State *L)
{
    Cases *cases = luaL_testudata(L, 1, PROGRAM);
    Buffer *line = bind_buffer(L);
    return (cases ? cases_receive(cases, line) : channel_receive(line)) ? bind_return(L, line) : 0;
}

static int mark(lua_State *L)
{
    static const char *const phases[] = {"", "setup", "call", "teardown", NULL};
    channel_mark()->phase = (unsigned char)luaL_checkoption(L, 1, NULL, phases);
    return 0;
}

/* The list stays on the stack, so its strings last. NULL if the field is nil. */
static char **borrow_strings(lua_State *L, int table, const char *name)
{
    if (lua_getfield(L, table, name) == LUA_TNIL)
        return NULL;
    int list = lua_gettop(L);
    size_t count = lua_rawlen(L, list);
    char **strings = (char **)lua_newuserdatauv(L, (count + 1) * sizeof(char *), 0);
    for (size_t i = 0; i <= count; i++, lua_pop(L, 1)) {
        luaL_argcheck(L, lua_rawgeti(L, list, (lua_Integer)i + 1) == LUA_TSTRING || i == count,
                      table, "a list of strings is expected");
        strings[i] = (char *)lua_tostring(L, -1);
    }
    return strings;
}

static double number_field(lua_State *L, const char *name)
{
    lua_getfield(L, 1, name);
    return lua_tonumber(L, -1);
}

/* The function is the field `watch` of the argument of `run`. */
static void watch(void *context, const Buffer *printed)
{
    lua_State *L = context;
    lua_getfield(L, 1, "watch");
    lua_pushlstring(L, printed->data, printed->length);
    lua_call(L, 1, 0);
}

static int run(lua_State *L)
{
    size_t kept = (size_t)number_field(L, "kept");
    Foreground command = {
        .arguments = borrow_strings(L, 1, "command"),
        .environment = borrow_strings(L, 1, "environment"),
        .directory = bind_optional_text(L, 1, "directory"),
        .joins_errors = bind_flag_field(L, 1, "shown"),
        .core_bytes = (long)number_field(L, "core_bytes"),
        .late_seconds = number_field(L, "late_seconds"),
        .watch = bind_flag_field(L, 1, "watch") ? watch : NULL,
        .context = L,
    };
    luaL_argcheck(L, command.arguments && command.arguments[0], 1, "the command is empty");
    Buffer *output = bind_buffer(L);
    Excerpt excerpt = {.limits = {.head = kept, .tail = kept}};
    Error error;
    if (!foreground_run(&command, command.joins_errors, &excerpt, &error))
        return bind_fail(L, &error);
    excerpt_text(&excerpt, output);
    excerpt_clear(&excerpt);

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

static Cases *check_cases(lua_State *L)
{
    return luaL_checkudata(L, 1, PROGRAM);
}

static void append_case(void *context, const char *name)
{
    lua_pushstring(context, name);
    bind_append(context);
}

static int list(lua_State *L)
{
    Error error;
    Program *program = &check_cases(L)->program;
    lua_newtable(L);
    return program_list(program, append_case, L, &error) ? 1 : bind_fail(L, &error);
}

static int prepare(lua_State *L)
{
    Error error;
    return cases_prepare(check_cases(L), &error) ? 0 : bind_fail(L, &error);
}

/* The function is the field `revise` of the second argument of `run_cases`. */
static void revise(void *context, Verdict *verdict, const Buffer *output)
{
    lua_State *L = context;
    lua_getfield(L, 2, "revise");
    lua_pushstring(L, record_state_name(verdict->state));
    lua_pushlstring(L, buffer_text(output), output->length);
    lua_call(L, 2, 2);
    if (lua_isstring(L, -2))
        report_add(verdict, record_state_named(lua_tostring(L, -2)), luaL_optstring(L, -1, ""),
                   NULL);
    lua_pop(L, 2);
}

static int run_cases(lua_State *L)
{
    Cases *cases = check_cases(L);
    lua_getfield(L, 2, "timeout");
    cases->timeout_seconds = lua_tonumber(L, -1);
    cases->ends_worker = bind_flag_field(L, 2, "ends_worker");
    if (lua_getfield(L, 2, "revise") != LUA_TNIL) {
        cases->revise = revise;
        cases->context = L;
        cases->program.output.limits = (ExcerptLimits){REVISED_BYTES, REVISED_BYTES};
    }
    char **names = borrow_strings(L, 2, "cases");
    luaL_argcheck(L, names, 2, "it has no cases");
    cases_run(cases, (const char *const *)names, lua_rawlen(L, -2));
    return 0;
}

static int finish(lua_State *L)
{
    cases_finish(check_cases(L));
    return 0;
}

static int close_program(lua_State *L)
{
    cases_free(check_cases(L));
    return 0;
}

static void copy_strings(char *const *strings, char ***copy)
{
    for (; strings && *strings; strings++)
        arrput(*copy, memory_copy(*strings));
}

static int new_program(lua_State *L)
{
    static const luaL_Reg methods[] = {
        {"list", list}, {"prepare", prepare}, {"run", run_cases}, {"finish", finish}, {NULL, NULL}};
    static const char *const names[] = {"gtest", "catch2", "catch2-v2", NULL};
    static const Framework *const frameworks[] = {&gtest_framework, &catch2_framework,
                                                  &catch2_v2_framework};
    lua_settop(L, 1);
    Cases *cases = bind_new(L, PROGRAM, sizeof *cases, methods, close_program);
    Program *program = &cases->program;
    lua_getfield(L, 1, "framework");
    program->framework = frameworks[luaL_checkoption(L, -1, NULL, names)];
    copy_strings(borrow_strings(L, 1, "command"), &program->arguments);
    copy_strings(borrow_strings(L, 1, "environment"), &program->environment);
    luaL_argcheck(L, program->arguments, 1, "the command is empty");
    program->directory = memory_copy(bind_optional_text(L, 1, "directory"));
    program->core_bytes = (long)number_field(L, "core_bytes");
    cases->runs_disabled = bind_flag_field(L, 1, "runs_disabled");
    cases->start_seconds = number_field(L, "start_seconds");
    lua_settop(L, 2);
    return 1;
}

int bind_open_agent(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"send", send_line}, {"receive", receive_line}, {"mark", mark}, {"run", run},
        {"die", die},        {"program", new_program},  {NULL, NULL},
    };
    luaL_newlib(L, functions);
    return 1;
}
