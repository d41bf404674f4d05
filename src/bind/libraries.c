/* The libraries that are linked in, for --version. */
#include "bind/bind.h"

#include <archive.h>
#include <bzlib.h>
#include <csv.h>
#include <expat.h>
#include <gnu/libc-version.h>
#include <lzma.h>
#include <nettle/version.h>
#include <utf8proc.h>
#include <xxhash.h>
#include <yajl/yajl_version.h>
#include <zlib.h>
#include <zstd.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#define TEXT(number) #number
#define DOTTED(major, minor) TEXT(major) "." TEXT(minor)
#define RELEASE(major, minor, patch) DOTTED(major, minor) "." TEXT(patch)

int bind_open_libraries(lua_State *L)
{
    lua_newtable(L);
    bind_set_text(L, "Lua", LUA_VERSION_MAJOR "." LUA_VERSION_MINOR "." LUA_VERSION_RELEASE);
    bind_set_text(L, "PCRE2", DOTTED(PCRE2_MAJOR, PCRE2_MINOR));
    bind_set_text(L, "bzip2", BZ2_bzlibVersion());
    bind_set_text(L, "expat", RELEASE(XML_MAJOR_VERSION, XML_MINOR_VERSION, XML_MICRO_VERSION));
    bind_set_text(L, "glibc", gnu_get_libc_version());
    bind_set_text(L, "libarchive", ARCHIVE_VERSION_ONLY_STRING);
    bind_set_text(L, "libcsv", RELEASE(CSV_MAJOR, CSV_MINOR, CSV_RELEASE));
    bind_set_text(L, "liblzma", lzma_version_string());
    bind_set_text(L, "nettle", DOTTED(NETTLE_VERSION_MAJOR, NETTLE_VERSION_MINOR));
    bind_set_text(L, "stb_ds", ""); /* it has its version only in a comment */
    bind_set_text(L, "utf8proc", utf8proc_version());
    bind_set_text(L, "xxHash", RELEASE(XXH_VERSION_MAJOR, XXH_VERSION_MINOR, XXH_VERSION_RELEASE));
    bind_set_text(L, "yajl", RELEASE(YAJL_MAJOR, YAJL_MINOR, YAJL_MICRO));
    bind_set_text(L, "zlib", zlibVersion());
    bind_set_text(L, "zstd", ZSTD_versionString());
    return 1;
}
