#include "gpu/probe.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/json.h"
#include "base/memory.h"
#include "gpu/compile.h"
#include "gpu/compute.h"
#include "gpu/holders.h"
#include "proc/child.h"
#include "proc/limits.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static const double RETRY_SECONDS = 0.1;

/* KFD forgets a process some time after its death. */
static const double KFD_CLEANUP_SECONDS = 2;

typedef struct Probe {
    int gpu_id;
    double reset_timeout;
    pid_t ours;
    char **libraries;
    Gpu *gpus; /* an array */
    const Gpu *gpu;
    Hip hip;
    HipDevice device;
    Compilation compilation;
    Buffer code;
    void *module;
    Buffer message; /* the current stage's message, if it succeeds */
} Probe;

static Json begin_line(Buffer *line, const char *key, const char *value)
{
    Json json = json_open(line, false);
    yajl_gen_map_open(json.generator);
    json_text(&json, key);
    json_text(&json, value);
    return json;
}

static void send_line(Buffer *line, Json *json)
{
    yajl_gen_map_close(json->generator);
    json_close(json);
    buffer_add_text(line, "\n");
    file_write_all(CHILD_CHANNEL, line->data, line->length);
    buffer_free(line);
}

static void send_fact(const char *key, const char *value)
{
    Buffer line = {0};
    Json json = begin_line(&line, key, value);
    send_line(&line, &json);
}

/* KFD answers EINVAL for as long as any GPU of the host is being reset. */
static bool can_open(const char *path, double reset_timeout, Error *error)
{
    double deadline = clock_steady() + reset_timeout;
    int descriptor;
    while ((descriptor = open(path, O_RDWR | O_CLOEXEC)) < 0) {
        error_system(error, "open", path);
        if (error->number != EINVAL || clock_steady() >= deadline)
            return false;
        clock_sleep(RETRY_SECONDS);
    }
    close(descriptor);
    return true;
}

static bool check_device(Probe *probe, Error *error)
{
    const char *driver = probe->gpu_id < 0 ? TOPOLOGY_WSL : "/dev/kfd";
    if (!can_open(driver, probe->reset_timeout, error))
        return false;
    buffer_add_text(&probe->message, driver);
    probe->gpus = topology_read();
    for (size_t i = 0; i < arrlenu(probe->gpus); i++)
        if (probe->gpus[i].id == probe->gpu_id && probe->gpus[i].render[0])
            probe->gpu = &probe->gpus[i];
    if (!probe->gpu)
        return true; /* the next stage reports that */
    buffer_format(&probe->message, ", %s", probe->gpu->render);
    return can_open(probe->gpu->render, probe->reset_timeout, error);
}

static bool check_topology(Probe *probe, Error *error)
{
    const Gpu *gpu = probe->gpu;
    if (gpu) {
        buffer_format(&probe->message, "node %d: %d compute units, wavefronts of %d, %d KiB of LDS",
                      gpu->node, gpu->compute_units, gpu->wavefront, gpu->lds_bytes / 1024);
        return true;
    }
    if (probe->gpu_id != 0)
        return error_set(error, "KFD no longer lists the GPU");
    if (arrlenu(probe->gpus) == 0)
        return error_set(error, "KFD lists no GPU");
    errno = probe->gpus[0].access_errno;
    return error_system(error, "reach", "any of the GPUs that KFD lists");
}

static bool check_holders(Probe *probe, Error *error)
{
    double deadline = clock_steady() + fmin(probe->reset_timeout, KFD_CLEANUP_SECONDS);
    while (holders_of_gpu(probe->gpu, probe->ours, "; ", &probe->message) > 0) {
        if (clock_steady() >= deadline)
            return error_set(error, "it is in use by %s", probe->message.data);
        buffer_clear(&probe->message);
        clock_sleep(RETRY_SECONDS);
    }
    buffer_add_text(&probe->message, "no other process is using it");
    return true;
}

static bool check_library(Probe *probe, Error *error)
{
    if (!hip_load(&probe->hip, probe->libraries, error))
        return false;
    send_fact("hip_library", probe->hip.path);
    buffer_add_text(&probe->message, probe->hip.path);
    return true;
}

static bool check_init(Probe *probe, Error *error)
{
    const Hip *hip = &probe->hip;
    int version, count;
    if (!HIP_CALL(hip, error, hipRuntimeGetVersion, &version))
        return false;
    probe->compilation.version = version;
    buffer_format(&probe->message, "HIP %d.%d.%d", version / 10000000, version / 100000 % 100,
                  version % 100000);
    send_fact("hip_version", probe->message.data + strlen("HIP "));

    if (!HIP_CALL(hip, error, hipGetDeviceCount, &count) ||
        !hip_describe(hip, 0, &probe->device, error))
        return false;
    if (probe->gpu && !topology_same_card(probe->gpu->pci, probe->device.pci))
        return error_set(error, "HIP selected a different GPU, at %s", probe->device.pci);
    send_fact("name", probe->device.name);
    send_fact("target", probe->device.target);
    buffer_format(&probe->message, " sees %s as %s", probe->device.name, probe->device.target);
    return true;
}

/* For hosts with no KFD. The `gpus` fact has a line for each GPU. */
static bool list_gpus(Probe *probe, Error *error)
{
    int count = 0;
    bool ok = HIP_CALL(&probe->hip, error, hipGetDeviceCount, &count);
    for (int i = 0; ok && i < count; i++) {
        HipDevice device;
        ok = hip_describe(&probe->hip, i, &device, error);
        if (ok)
            buffer_format(&probe->message, "%s %s %zu\n", device.pci, device.target, device.memory);
    }
    send_fact("gpus", buffer_text(&probe->message));
    return ok;
}

static bool check_compile(Probe *probe, Error *error)
{
    bool cached = compile_load_cached(&probe->compilation, &probe->code);
    buffer_add_text(&probe->message, cached ? "from the cache" : "by hiprtc");
    return cached || compile_and_cache(&probe->compilation, &probe->code, error);
}

static bool check_load(Probe *probe, Error *error)
{
    return HIP_CALL(&probe->hip, error, hipModuleLoadData, &probe->module, probe->code.data);
}

/* Each stage has a `check` or a `compute`. The Lua prober knows the dependencies between
 * stages. */
typedef struct Stage {
    const char *name;
    bool (*check)(Probe *, Error *);
    ComputeCheck *compute;
} Stage;

static const Stage stages[] = {
    {.name = "device", .check = check_device},
    {.name = "topology", .check = check_topology},
    {.name = "holders", .check = check_holders},
    {.name = "library", .check = check_library},
    {.name = "list", .check = list_gpus},
    {.name = "init", .check = check_init},
    {.name = "copy", .compute = compute_copy},
    {.name = "compile", .check = check_compile},
    {.name = "load", .check = check_load},
    {.name = "vector-add", .compute = compute_vector_add},
    {.name = "reduction", .compute = compute_reduction},
    {.name = "atomics", .compute = compute_atomics},
    {.name = "memory", .compute = compute_memory},
};

static bool run_stage(Probe *probe, const Stage *stage)
{
    send_fact("stage", stage->name);
    buffer_clear(&probe->message);
    double began = clock_steady();
    Error error;
    bool ok = stage->check ? stage->check(probe, &error)
                           : stage->compute(&probe->hip, probe->module, &error);

    Buffer line = {0};
    Json json = begin_line(&line, "message", ok ? buffer_text(&probe->message) : error.text);
    json_text(&json, "seconds");
    json_number(&json, clock_steady() - began);
    json_text(&json, "ok");
    yajl_gen_bool(json.generator, ok);
    if (!ok && error.number) {
        json_text(&json, "errno");
        json_text(&json, strerrorname_np(error.number));
    }
    send_line(&line, &json);
    return ok;
}

int probe_main(int count, char **arguments)
{
    limits_raise(); /* HIP opens a device node for each GPU */
    if (count < 5)
        return EXIT_FAILURE;
    prctl(PR_SET_NAME, "outlast-probe");
    Probe probe = {
        .gpu_id = (int)strtol(arguments[0], NULL, 10),
        .reset_timeout = strtod(arguments[1], NULL),
        .ours = (pid_t)strtol(arguments[2], NULL, 10),
        .libraries = arguments + 5,
        .compilation = {.hip = &probe.hip, .target = probe.device.target, .cache = arguments[3]},
    };
    bool ok = true;
    for (char *wanted = arguments[4], *name; ok && (name = strsep(&wanted, ","));)
        for (size_t i = 0; i < COUNT_OF(stages); i++)
            if (strcmp(stages[i].name, name) == 0)
                ok = run_stage(&probe, &stages[i]);
    arrfree(probe.gpus);
    buffer_free(&probe.code);
    buffer_free(&probe.message);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
