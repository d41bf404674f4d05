#include "bind/bind.h"
#include "gpu/kernel_log.h"
#include "gpu/topology.h"

#include <string.h>

static void push_gpu(lua_State *L, const Gpu *gpu)
{
    lua_newtable(L);
    bind_set_integer(L, "id", gpu->id);
    bind_set_text(L, "denied", gpu->access_errno ? strerrorname_np(gpu->access_errno) : NULL);
    bind_set_text(L, "architecture", gpu->architecture);
    bind_set_text(L, "pci", gpu->pci);
    bind_set_text(L, "uuid", gpu->uuid[0] ? gpu->uuid : NULL);
    bind_set_text(L, "render", gpu->render);
    bind_set_integer(L, "revision", gpu->revision);
    bind_set_integer(L, "memory", (lua_Integer)gpu->memory);
}

static int topology(lua_State *L)
{
    Buffer *copy = bind_buffer(L);
    Gpu *gpus = topology_read();
    buffer_add(copy, gpus, arrlenu(gpus) * sizeof *gpus);
    arrfree(gpus);
    lua_newtable(L);
    for (size_t i = 0; i < copy->length / sizeof(Gpu); i++) {
        push_gpu(L, (const Gpu *)copy->data + i);
        bind_append(L);
    }
    return 1;
}

static int stamp(lua_State *L)
{
    lua_pushinteger(L, topology_stamp());
    return 1;
}

static int is_wsl(lua_State *L)
{
    lua_pushboolean(L, topology_is_wsl());
    return 1;
}

static int same_card(lua_State *L)
{
    lua_pushboolean(L, topology_same_card(luaL_checkstring(L, 1), luaL_checkstring(L, 2)));
    return 1;
}

static int has_driverless(lua_State *L)
{
    lua_pushboolean(L, topology_has_driverless());
    return 1;
}

static int kernel_log_problem(lua_State *L)
{
    KernelLog log;
    Error error;
    bool readable = kernel_log_open(&log, KERNEL_LOG_NOW, &error);
    kernel_log_close(&log);
    lua_pushstring(L, readable ? NULL : error.text);
    return 1;
}

int bind_open_gpu(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"topology", topology},
        {"stamp", stamp},
        {"is_wsl", is_wsl},
        {"same_card", same_card},
        {"has_driverless", has_driverless},
        {"kernel_log_problem", kernel_log_problem},
        {NULL, NULL},
    };
    luaL_newlib(L, functions);
    return 1;
}
