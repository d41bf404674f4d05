/* /dev/kfd's ioctls, and the few libdrm calls that ROCr uses. A GPU's memory is the process's
 * own. */
#include "mock.h"

#include <linux/kfd_ioctl.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* ROCr passes addresses as integers. */
#define POINTER(address) ((void *)(uintptr_t)(address)) /* NOLINT(performance-no-int-to-ptr) */

enum { MAX_NODES = 16, PAGE = 4096, WAIT_MICROSECONDS = 1000 };

static atomic_uint events, handles;
static uint32_t fault_event, reset_event, gpu_in_use;
static long resets_at_start;

static void get_version(struct kfd_ioctl_get_version_args *version)
{
    *version = (struct kfd_ioctl_get_version_args){.major_version = 1, .minor_version = 11};
    resets_at_start = files_size("/resets");
}

static void get_apertures(struct kfd_ioctl_get_process_apertures_new_args *request)
{
    struct kfd_process_device_apertures *apertures =
        POINTER(request->kfd_process_device_apertures_ptr);
    uint32_t count = 0;
    for (int node = 0; node < MAX_NODES; node++) {
        char path[64], id[16];
        snprintf(path, sizeof path, "/sys/class/kfd/kfd/topology/nodes/%d/gpu_id", node);
        files_read(id, sizeof id, path);
        uint32_t gpu = (uint32_t)strtoul(id, NULL, 10);
        if (gpu && apertures && count < request->num_of_nodes)
            apertures[count++] = (struct kfd_process_device_apertures){
                .lds_base = 1ULL << 48,
                .lds_limit = 1ULL << 48 | UINT32_MAX,
                .scratch_base = 2ULL << 48,
                .scratch_limit = 2ULL << 48 | UINT32_MAX,
                .gpuvm_base = 1 << 16,
                .gpuvm_limit = (1ULL << 47) - 1,
                .gpu_id = gpu,
            };
    }
    request->num_of_nodes = count;
}

static void get_clocks(struct kfd_ioctl_get_clock_counters_args *clocks)
{
    clocks->gpu_clock_counter = clocks->cpu_clock_counter = queues_clock();
    clocks->system_clock_counter = clocks->cpu_clock_counter;
    clocks->system_clock_freq = 1000000000;
}

/* ROCr has reserved the addresses already. */
static void allocate(struct kfd_ioctl_alloc_memory_of_gpu_args *memory)
{
    memory->handle = ++handles;
    if (!(memory->flags & KFD_IOC_ALLOC_MEM_FLAGS_USERPTR)) {
        mprotect(POINTER(memory->va_addr), memory->size, PROT_READ | PROT_WRITE);
        memory->mmap_offset = memory->handle * PAGE;
    }
}

static void map(struct kfd_ioctl_map_memory_to_gpu_args *mapping)
{
    mapping->n_success = mapping->n_devices;
}

static void create_event(struct kfd_ioctl_create_event_args *event)
{
    event->event_id = event->event_slot_index = event->event_trigger_data = ++events;
    event->event_page_offset = PAGE;
    if (event->event_type == KFD_IOC_EVENT_MEMORY)
        fault_event = event->event_id;
    if (event->event_type == KFD_IOC_EVENT_HW_EXCEPTION)
        reset_event = event->event_id;
}

static uint32_t cause_of_last_reset(void)
{
    char resets[256];
    files_read(resets, sizeof resets, "/resets");
    return resets[strlen(resets) - 1] == 'e' ? KFD_HW_EXCEPTION_ECC : KFD_HW_EXCEPTION_GPU_HANG;
}

/* Only faults and resets are signalled. ROCr checks its signals again after any timeout. */
static void wait_events(struct kfd_ioctl_wait_events_args *wait)
{
    usleep(WAIT_MICROSECONDS);
    wait->wait_result = KFD_IOC_WAIT_RESULT_TIMEOUT;
    struct kfd_event_data *awaited = POINTER(wait->events_ptr);
    for (uint32_t i = 0; i < wait->num_events; i++) {
        if (awaited[i].event_id == fault_event && dispatch_faulted_gpu)
            awaited[i].memory_exception_data = (struct kfd_hsa_memory_exception_data){
                .failure.NotPresent = 1, .va = 0xbad000, .gpu_id = dispatch_faulted_gpu};
        else if (awaited[i].event_id == reset_event && gpu_in_use &&
                 files_size("/resets") > resets_at_start)
            awaited[i].hw_exception_data = (struct kfd_hsa_hw_exception_data){
                .reset_cause = cause_of_last_reset(), .memory_lost = 1, .gpu_id = gpu_in_use};
        else
            continue;
        wait->wait_result = KFD_IOC_WAIT_RESULT_COMPLETE;
    }
}

static void create_queue(struct kfd_ioctl_create_queue_args *queue)
{
    gpu_in_use = queue->gpu_id;
    queue->queue_id =
        queues_start(queue->queue_type == KFD_IOC_QUEUE_TYPE_COMPUTE_AQL, queue->gpu_id,
                     POINTER(queue->ring_base_address), queue->ring_size,
                     POINTER(queue->read_pointer_address), POINTER(queue->write_pointer_address));
    queue->doorbell_offset = queue->queue_id * sizeof(uint64_t);
    files_list_queue(queue->queue_id, queue->gpu_id);
}

static void destroy_queue(struct kfd_ioctl_destroy_queue_args *queue)
{
    queues_stop(queue->queue_id);
}

static void set_xnack(struct kfd_ioctl_set_xnack_mode_args *mode)
{
    mode->xnack_enabled = mode->xnack_enabled > 0;
}

static void get_available(struct kfd_ioctl_get_available_memory_args *memory)
{
    memory->available = 8ULL << 30;
}

/* Requests are matched only by number, since their sizes differ between releases. */
#define ANSWER(request, function)                                                                  \
    case _IOC_NR(AMDKFD_IOC_##request):                                                            \
        function(argument);                                                                        \
        break

/* Any other request succeeds. */
int ioctl(int fd, unsigned long request, ...)
{
    va_list arguments;
    va_start(arguments, request);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    if (!files_is_device(fd))
        return (int)syscall(SYS_ioctl, fd, request, argument);
    switch (_IOC_TYPE(request) == AMDKFD_IOCTL_BASE ? _IOC_NR(request) : 0) {
        ANSWER(GET_VERSION, get_version);
        ANSWER(GET_PROCESS_APERTURES_NEW, get_apertures);
        ANSWER(GET_CLOCK_COUNTERS, get_clocks);
        ANSWER(ALLOC_MEMORY_OF_GPU, allocate);
        ANSWER(MAP_MEMORY_TO_GPU, map);
        ANSWER(CREATE_EVENT, create_event);
        ANSWER(WAIT_EVENTS, wait_events);
        ANSWER(CREATE_QUEUE, create_queue);
        ANSWER(DESTROY_QUEUE, destroy_queue);
        ANSWER(SET_XNACK_MODE, set_xnack);
        ANSWER(AVAILABLE_MEMORY, get_available);
    }
    return 0;
}

void *mmap(void *addr, size_t len, int prot, int flags, int fd, off_t offset)
{
    if (!files_is_device(fd))
        return POINTER(syscall(SYS_mmap, addr, len, prot, flags, fd, offset));
    flags = (flags & MAP_FIXED) | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    return POINTER(syscall(SYS_mmap, addr, len, PROT_READ | PROT_WRITE, flags, -1, 0));
}

/* libdrm. A device's handle is its descriptor. */

int drmOpenRender(int minor)
{
    char path[32];
    snprintf(path, sizeof path, "/dev/dri/renderD%d", minor);
    return files_open_device(path);
}

int drmClose(int fd)
{
    return close(fd);
}

int amdgpu_device_initialize(int fd, uint32_t *major, uint32_t *minor, void **device)
{
    *major = *minor = 3;
    *device = POINTER(fd);
    return 0;
}

int amdgpu_device_deinitialize(void *device)
{
    return !device;
}

/* A descriptor of its own, since ROCr then closes the first. */
int amdgpu_device_get_fd(void *device)
{
    return device ? files_open_device("/dev/kfd") : -1;
}

const char *amdgpu_get_marketing_name(void *device)
{
    return device ? "Mock GPU" : NULL;
}

int amdgpu_query_gpu_info(void *device, void *info)
{
    memset(info, 0, 64);
    return !device;
}
