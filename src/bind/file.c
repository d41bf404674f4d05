#include "base/file.h"

#include "base/lock.h"
#include "bind/bind.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <unistd.h>

static int read_file(lua_State *L)
{
    const char *path = luaL_checkstring(L, 1);
    Buffer *contents = bind_buffer(L);
    Error error;
    if (!file_read(path, BOUNDS_WHOLE, contents, &error))
        return bind_fail(L, &error);
    return bind_return(L, contents);
}

static int read_part(lua_State *L)
{
    const char *path = luaL_checkstring(L, 1);
    off_t offset = luaL_checkinteger(L, 2);
    size_t length = (size_t)luaL_checkinteger(L, 3);
    Buffer *contents = bind_buffer(L);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got =
        descriptor < 0 ? -1 : pread(descriptor, buffer_reserve(contents, length), length, offset);
    Error error;
    bool ok = got >= 0 || error_system(&error, "read", path);
    file_close(&descriptor);
    if (!ok)
        return bind_fail(L, &error);
    lua_pushlstring(L, contents->data, (size_t)got);
    buffer_free(contents);
    return (size_t)got == length;
}

static int read_saved(lua_State *L)
{
    const char *path = luaL_checkstring(L, 1);
    Buffer *contents = bind_buffer(L);
    Input input;
    Error error;
    bool ok =
        input_open(&input, path, INPUT_AS_SAVED, &error) && input_whole(&input, contents, &error);
    bool is_as_stored = ok && !input_is_converted(&input);
    input_close(&input);
    if (!ok)
        return bind_fail(L, &error);
    bind_return(L, contents);
    lua_pushboolean(L, is_as_stored);
    return 2;
}

static int write_file(lua_State *L)
{
    const char *path = luaL_checkstring(L, 1);
    size_t length;
    const char *bytes = luaL_checklstring(L, 2, &length);
    Error error;
    Durability durability = lua_toboolean(L, 3) ? FILE_CACHED : FILE_SYNCED;
    return file_replace(path, bytes, length, durability, &error) ? 0 : bind_fail(L, &error);
}

static int write_with(lua_State *L,
                      bool (*write_bytes)(const char *, const char *, size_t, Error *))
{
    const char *path = luaL_checkstring(L, 1);
    size_t length;
    const char *bytes = luaL_checklstring(L, 2, &length);
    Error error;
    return write_bytes(path, bytes, length, &error) ? 0 : bind_fail(L, &error);
}

static int write_private(lua_State *L)
{
    return write_with(L, file_replace_private);
}

static int overwrite(lua_State *L)
{
    return write_with(L, file_overwrite);
}

static int rename_path(lua_State *L)
{
    const char *from = luaL_checkstring(L, 1), *to = luaL_checkstring(L, 2);
    Error error;
    if (rename(from, to) != 0 && !error_system(&error, "write", to))
        return bind_fail(L, &error);
    file_sync_name(to);
    return 0;
}

static int claim_folder(lua_State *L)
{
    const char *path = luaL_checkstring(L, 1);
    Error error;
    bool made = mkdir(path, (mode_t)luaL_optinteger(L, 2, ACCESSPERMS)) == 0;
    if (!made && errno != EEXIST && !error_system(&error, "create", path))
        return bind_fail(L, &error);
    lua_pushboolean(L, made);
    return 1;
}

/* Some file systems have no permissions. */
static int set_mode(lua_State *L)
{
    lua_pushboolean(L, chmod(luaL_checkstring(L, 1), (mode_t)luaL_checkinteger(L, 2)) == 0);
    return 1;
}

static int stored_bytes(lua_State *L)
{
    lua_pushinteger(L, file_stored_bytes(luaL_checkstring(L, 1)));
    return 1;
}

static int append(lua_State *L)
{
    const char *path = luaL_checkstring(L, 1);
    size_t length;
    const char *bytes = luaL_checklstring(L, 2, &length);
    Error error;
    Durability durability = lua_toboolean(L, 3) ? FILE_CACHED : FILE_SYNCED;
    return file_append(path, bytes, length, durability, &error) ? 0 : bind_fail(L, &error);
}

static int make_folder(lua_State *L)
{
    Error error;
    return file_make_folder(luaL_checkstring(L, 1), &error) ? 0 : bind_fail(L, &error);
}

static int remove_path(lua_State *L)
{
    Error error;
    return file_remove(luaL_checkstring(L, 1), &error) ? 0 : bind_fail(L, &error);
}

static int kind(lua_State *L)
{
    struct stat status;
    if (stat(luaL_checkstring(L, 1), &status) != 0)
        return 0;
    lua_pushstring(L, S_ISDIR(status.st_mode) ? "folder" : "file");
    return 1;
}

static const char *kind_of(mode_t mode)
{
    const char *other = S_ISLNK(mode) ? "link" : "special";
    return S_ISREG(mode) ? "file" : S_ISDIR(mode) ? "folder" : other;
}

static int facts(lua_State *L)
{
    struct stat status;
    if (lstat(luaL_checkstring(L, 1), &status) != 0)
        return 0;
    lua_newtable(L);
    bind_set_text(L, "kind", kind_of(status.st_mode));
    bind_set_integer(L, "size", status.st_size);
    bind_set_integer(L, "stored", (lua_Integer)status.st_blocks * S_BLKSIZE);
    bind_set_integer(L, "mode", status.st_mode & ALLPERMS);
    bind_set_integer(L, "time", status.st_mtime);
    return 1;
}

static int matches(lua_State *L)
{
    lua_pushboolean(L, fnmatch(luaL_checkstring(L, 1), luaL_checkstring(L, 2), FNM_PERIOD) == 0);
    return 1;
}

static int make_link(lua_State *L)
{
    const char *path = luaL_checkstring(L, 2);
    Error error;
    bool ok = symlink(luaL_checkstring(L, 1), path) == 0 || error_system(&error, "create", path);
    return ok ? 0 : bind_fail(L, &error);
}

static int close_stream(lua_State *L)
{
    const luaL_Stream *stream = lua_touserdata(L, 1);
    return luaL_fileresult(L, fclose(stream->f) == 0, NULL);
}

/* The file has no name, so nothing is left of it however this process ends. */
static int scratch(lua_State *L)
{
    const char *folder = getenv("TMPDIR");
    Buffer *path = bind_buffer(L);
    buffer_format(path, "%s/outlast-XXXXXX", folder && *folder ? folder : "/tmp");
    luaL_Stream *stream = memset(lua_newuserdatauv(L, sizeof *stream, 0), 0, sizeof *stream);
    luaL_setmetatable(L, LUA_FILEHANDLE);
    int descriptor = mkostemp(path->data, O_CLOEXEC);
    if (descriptor < 0) {
        Error error;
        error_system(&error, "create", "a scratch file in TMPDIR, or else /tmp");
        return bind_fail(L, &error);
    }
    unlink(path->data);
    *stream = (luaL_Stream){.f = memory_check(fdopen(descriptor, "w+")), .closef = close_stream};
    lua_pushfstring(L, "/proc/self/fd/%d", descriptor);
    return 2;
}

static int real_path(lua_State *L)
{
    char resolved[PATH_MAX];
    lua_pushstring(L, realpath(luaL_checkstring(L, 1), resolved));
    return 1;
}

static int is_executable(lua_State *L)
{
    lua_pushboolean(L, access(luaL_checkstring(L, 1), X_OK) == 0);
    return 1;
}

static int is_writable(lua_State *L)
{
    lua_pushboolean(L, access(luaL_checkstring(L, 1), W_OK) == 0);
    return 1;
}

static int is_named(const struct dirent *entry)
{
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

static int list(lua_State *L)
{
    const char *path = luaL_checkstring(L, 1);
    struct dirent **entries;
    int count = scandir(path, &entries, is_named, alphasort);
    if (count < 0) {
        Error error;
        error_system(&error, "list", path);
        return bind_fail(L, &error);
    }
    lua_createtable(L, count, 0);
    for (int i = 0; i < count; i++) {
        lua_pushstring(L, entries[i]->d_name);
        bind_append(L);
    }
    lua_newtable(L);
    for (int i = 0; i < count; i++) {
        unsigned char type = entries[i]->d_type;
        bind_set_text(L, entries[i]->d_name, type == DT_UNKNOWN ? NULL : kind_of(DTTOIF(type)));
        free(entries[i]);
    }
    free(entries);
    return 2;
}

static int free_bytes(lua_State *L)
{
    struct statvfs status;
    if (statvfs(luaL_checkstring(L, 1), &status) != 0)
        return 0;
    lua_pushinteger(L, (lua_Integer)status.f_bavail * (lua_Integer)status.f_frsize);
    return 1;
}

static int mount(lua_State *L)
{
    const char *path = luaL_checkstring(L, 1);
    struct statx status = {0};
    struct statfs system;
    if (statx(AT_FDCWD, path, 0, STATX_MNT_ID, &status) != 0 || statfs(path, &system) != 0)
        return 0;
    /* Before Linux 5.8 there is no mount ID, so only the device is compared. */
    lua_pushfstring(L, "%d:%d:%I", (int)status.stx_dev_major, (int)status.stx_dev_minor,
                    (lua_Integer)status.stx_mnt_id);
    lua_pushboolean(L, system.f_type == TMPFS_MAGIC);
    return 2;
}

static const char HELD[] = "outlast.Held";

static int close_held(lua_State *L)
{
    int *descriptor = luaL_checkudata(L, 1, HELD);
    if (*descriptor >= 0)
        error_name_descriptor(*descriptor, NULL);
    file_close(descriptor);
    return 0;
}

static int held_path(lua_State *L)
{
    int descriptor = *(int *)luaL_checkudata(L, 1, HELD);
    if (lua_isstring(L, 2))
        error_name_descriptor(descriptor, lua_tostring(L, 2));
    lua_pushfstring(L, "/proc/self/fd/%d", descriptor);
    return 1;
}

static int *push_held(lua_State *L)
{
    static const luaL_Reg methods[] = {{"path", held_path}, {NULL, NULL}};
    return bind_new(L, HELD, sizeof(int), methods, close_held);
}

static int hold(lua_State *L)
{
    const char *path = luaL_checkstring(L, 1);
    int *descriptor = push_held(L);
    Error error;
    *descriptor = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return *descriptor >= 0 || error_system(&error, "open", path) ? 1 : bind_fail(L, &error);
}

static int lock(lua_State *L)
{
    static const char *const modes[] = {[LOCK_CREATING] = "creating",
                                        [LOCK_EXISTING] = "existing",
                                        [LOCK_PRIVATE] = "private",
                                        [LOCK_SHARING] = "sharing",
                                        NULL};
    const char *path = luaL_checkstring(L, 1);
    LockMode mode = luaL_checkoption(L, 2, "creating", modes);
    int *descriptor = push_held(L);
    Error error;
    *descriptor = lock_take(path, mode, &error);
    return *descriptor >= 0 ? 1 : bind_fail(L, &error);
}

static int is_locked(lua_State *L)
{
    lua_pushboolean(L, lock_is_taken(luaL_checkstring(L, 1)));
    return 1;
}

int bind_open_file(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"read", read_file},
        {"read_part", read_part},
        {"read_saved", read_saved},
        {"write", write_file},
        {"write_private", write_private},
        {"overwrite", overwrite},
        {"append", append},
        {"rename", rename_path},
        {"claim_folder", claim_folder},
        {"set_mode", set_mode},
        {"stored_bytes", stored_bytes},
        {"make_folder", make_folder},
        {"remove", remove_path},
        {"kind", kind},
        {"facts", facts},
        {"matches", matches},
        {"make_link", make_link},
        {"scratch", scratch},
        {"real_path", real_path},
        {"is_executable", is_executable},
        {"is_writable", is_writable},
        {"list", list},
        {"free_bytes", free_bytes},
        {"mount", mount},
        {"hold", hold},
        {"lock", lock},
        {"is_locked", is_locked},
        {NULL, NULL},
    };
    luaL_newlib(L, functions);
    return 1;
}
