#include "gpu/compile.h"

#include "base/digest.h"
#include "base/embedded.h"
#include "base/file.h"
#include "base/memory.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

static const char SOURCE[] = "kernels/probe.hip";
enum { CODE_LIMIT = 16 << 20 };

typedef struct Hiprtc {
    const char *(*hiprtcGetErrorString)(int status);
    int (*hiprtcCreateProgram)(void **program, const char *source, const char *name,
                               int header_count, const char **headers, const char **header_names);
    int (*hiprtcCompileProgram)(void *program, int count, const char **options);
    int (*hiprtcGetProgramLogSize)(void *program, size_t *size);
    int (*hiprtcGetProgramLog)(void *program, char *log);
    int (*hiprtcGetCodeSize)(void *program, size_t *size);
    int (*hiprtcGetCode)(void *program, char *code);
} Hiprtc;

/* HIP 5 has hiprtc inside it. Later it is a library beside HIP's, with the major version in its
 * name, except in PyTorch's wheels. */
static void *open_hiprtc(const Compilation *compilation)
{
    const char *beside = compilation->hip->path;
    int folder_length = (int)(basename(beside) - beside);
    Buffer path = {0};
    buffer_format(&path, "%.*slibhiprtc.so.%d", folder_length, beside,
                  compilation->version / 10000000);
    void *library = dlopen(path.data, RTLD_NOW);
    if (!library && dlsym(compilation->hip->library, "hiprtcCreateProgram"))
        library = compilation->hip->library;
    *strrchr(path.data, '.') = '\0';
    library = library ? library : dlopen(path.data, RTLD_NOW);
    buffer_free(&path);
    return library;
}

static bool load_hiprtc(const Compilation *compilation, Hiprtc *rtc, Error *error)
{
    void *library = open_hiprtc(compilation);
    if (!library) {
        error_set(error, "cannot load hiprtc: %s", dlerror());
        return false;
    }
#define FIND(name) hip_find_symbol(library, #name, &rtc->name, error)
    return FIND(hiprtcGetErrorString) && FIND(hiprtcCreateProgram) && FIND(hiprtcCompileProgram) &&
           FIND(hiprtcGetProgramLogSize) && FIND(hiprtcGetProgramLog) && FIND(hiprtcGetCodeSize) &&
           FIND(hiprtcGetCode);
#undef FIND
}

/* Adds the program's log or its code to `out`. */
static int fetch(void *program, int (*measure)(void *, size_t *), int (*get)(void *, char *),
                 Buffer *out)
{
    size_t size = 0;
    int status = measure(program, &size);
    char *bytes = memory_zeroed(size + 1);
    if (status == 0 && size > 0)
        status = get(program, bytes);
    buffer_add(out, bytes, size);
    free(bytes);
    return status;
}

static bool run_hiprtc(const Hiprtc *rtc, const char *target, Buffer *code, Error *error)
{
    Buffer option = {0}, log = {0};
    buffer_format(&option, "--offload-arch=%s", target);
    const char *options[] = {option.data, "-O3"};
    void *program = NULL;
    int status = rtc->hiprtcCreateProgram(&program, embedded_find(SOURCE), "probe.hip", 0, 0, 0);
    if (status == 0)
        status = rtc->hiprtcCompileProgram(program, COUNT_OF(options), options);
    if (status == 0)
        status = fetch(program, rtc->hiprtcGetCodeSize, rtc->hiprtcGetCode, code);
    if (status != 0) {
        if (program)
            fetch(program, rtc->hiprtcGetProgramLogSize, rtc->hiprtcGetProgramLog, &log);
        fputs(buffer_text(&log), stderr);
        error_set(error, "hiprtc failed for %s with %s", target, rtc->hiprtcGetErrorString(status));
    }
    buffer_free(&log);
    buffer_free(&option);
    return status == 0;
}

/* The name is a hash of everything that the code depends on. */
static Buffer cached_path(const Compilation *compilation)
{
    Buffer path = {0};
    buffer_format(&path, "%s\n%d\n%s\n%s", compilation->hip->path, compilation->version,
                  compilation->target, embedded_find(SOURCE));
    Digest digest = digest_of(path.data, path.length);
    buffer_clear(&path);
    buffer_format(&path, "%s/probe-%.16s", compilation->cache, digest.text);
    return path;
}

/* The file is the code's digest and then the code. Damaged code would look like a faulty GPU. */
bool compile_load_cached(const Compilation *compilation, Buffer *code)
{
    Buffer path = cached_path(compilation), file = {0};
    Error absent;
    bool valid = file_read(path.data, CODE_LIMIT, &file, &absent) && file.length > DIGEST_LENGTH;
    if (valid) {
        Digest digest = digest_of(file.data + DIGEST_LENGTH, file.length - DIGEST_LENGTH);
        valid = memcmp(digest.text, file.data, DIGEST_LENGTH) == 0;
    }
    if (valid)
        buffer_add(code, file.data + DIGEST_LENGTH, file.length - DIGEST_LENGTH);
    buffer_free(&file);
    buffer_free(&path);
    return valid;
}

static void save_in_cache(const Compilation *compilation, const Buffer *code)
{
    Buffer path = cached_path(compilation), file = {0};
    Digest digest = digest_of(code->data, code->length);
    buffer_add_text(&file, digest.text);
    buffer_add(&file, code->data, code->length);
    Error ignored;
    if (file_make_folder(compilation->cache, &ignored))
        file_replace(path.data, file.data, file.length, FILE_CACHED, &ignored);
    buffer_free(&file);
    buffer_free(&path);
}

bool compile_and_cache(const Compilation *compilation, Buffer *code, Error *error)
{
    Hiprtc rtc;
    if (!load_hiprtc(compilation, &rtc, error) ||
        !run_hiprtc(&rtc, compilation->target, code, error))
        return false;
    save_in_cache(compilation, code);
    return true;
}
