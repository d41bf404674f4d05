#include "native/preload/streams.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <stddef.h>

/* std::ios::rdbuf(std::streambuf *) */
#define SET_BUFFER "_ZNSt9basic_iosIcSt11char_traitsIcEE5rdbufEPSt15basic_streambufIcS1_E"

typedef void *SetBuffer(void *stream, void *buffer);

/* In the order in which Catch2 redirects them. */
enum { COUT, CERR, CLOG, STREAM_COUNT };

static struct {
    void *streams[STREAM_COUNT]; /* NULL until the first case */
    void *before[STREAM_COUNT];  /* each one's buffer before its latest change */
    void *usual_log;             /* the buffer of std::clog when nothing redirects it */
    int in_order;                /* how many streams were changed in that order just now */
    int depth;                   /* of the redirections of std::clog. Catch2's is the outermost */
} state;

void streams_begin_case(void)
{
    static const char *const names[STREAM_COUNT] = {"_ZSt4cout", "_ZSt4cerr", "_ZSt4clog"};
    for (int i = 0; i < STREAM_COUNT && !state.streams[i]; i++) {
        char *stream = dlsym(RTLD_DEFAULT, names[i]);
        state.streams[i] = stream ? stream + sizeof(void *) : NULL; /* its std::ios */
    }
    state.in_order = state.depth = 0;
}

/* A library that was loaded with RTLD_LOCAL has a libstdc++ that only it can see. */
static SetBuffer *find_original(const void *caller)
{
    void *original = dlsym(RTLD_NEXT, SET_BUFFER);
    Dl_info library;
    if (!original && dladdr(caller, &library))
        original = dlsym(dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD), SET_BUFFER);
    return original;
}

/* Returns whether the change completes Catch2's redirection. */
static bool note_change(int stream, void *before, const void *buffer)
{
    state.before[stream] = before;
    state.in_order = stream == COUT || stream == state.in_order ? stream + 1 : 0;
    if (stream != CLOG)
        return false;
    state.usual_log = state.usual_log ? state.usual_log : before;
    state.depth += buffer == state.usual_log ? -1 : 1;
    return buffer != state.usual_log && state.depth == 1 && state.in_order == STREAM_COUNT;
}

__attribute__((visibility("default"))) SetBuffer set_buffer __asm__(SET_BUFFER);

void *set_buffer(void *stream, void *buffer)
{
    static SetBuffer *original;
    original = original ? original : find_original(__builtin_return_address(0));
    void *before = original(stream, buffer);
    for (int i = 0; i < STREAM_COUNT; i++)
        if (stream == state.streams[i] && note_change(i, before, buffer))
            for (int each = 0; each < STREAM_COUNT; each++)
                original(state.streams[each], state.before[each]);
    return before;
}
