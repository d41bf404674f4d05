/* Runs a kernel's dispatch, correctly or with the fault that is set for the GPU. */
#include "mock.h"

#include <elf.h>
#include <hsa/hsa.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PAGE = 4096, FAULT_DELAY_MICROSECONDS = 200000 };

volatile uint32_t dispatch_faulted_gpu;

/* A kernel's descriptor lies within its loaded code object, whose symbols name it "NAME.kd". */
static const char *name_of(const char *descriptor)
{
    const char *image = descriptor - (uintptr_t)descriptor % PAGE;
    while (memcmp(image, ELFMAG, SELFMAG) != 0)
        image -= PAGE;
    const Elf64_Phdr *segment = (const void *)(image + ((const Elf64_Ehdr *)image)->e_phoff);
    while (segment->p_type != PT_DYNAMIC)
        segment++;
    Elf64_Addr tables[DT_SYMTAB + 1] = {0};
    for (const Elf64_Dyn *entry = (const void *)(image + segment->p_vaddr); entry->d_tag; entry++)
        if (entry->d_tag <= DT_SYMTAB)
            tables[entry->d_tag] = entry->d_un.d_ptr;
    const Elf64_Sym *symbol = (const void *)(image + tables[DT_SYMTAB]);
    while (image + symbol->st_value != descriptor)
        symbol++;
    return image + tables[DT_STRTAB] + symbol->st_name;
}

/* ROCr's own kernels fill and copy. Their arguments are the bounds of their phases, in order. */
static void run_rocr_kernel(char *const *bounds, uint32_t threads)
{
    uint32_t fill[2]; /* a value, and the number of threads */
    memcpy(fill, &bounds[3], sizeof fill);
    if (fill[1] == threads) {
        for (char *word = bounds[0]; word < bounds[2]; word += sizeof fill[0])
            memcpy(word, &fill[0], sizeof fill[0]);
    } else {
        bool aligned = ((uintptr_t)bounds[0] - (uintptr_t)bounds[1]) % 4 == 0;
        memcpy(bounds[1], bounds[0], (size_t)(bounds[aligned ? 8 : 4] - bounds[0]));
    }
}

/* HIP 7 makes small copies with a kernel of its own. */
static void run_hip_copy(const void *arguments)
{
    struct {
        const void *from;
        void *to;
        size_t size;
    } copy;
    memcpy(&copy, arguments, sizeof copy);
    memcpy(copy.to, copy.from, copy.size);
}

/* Whether a kernel's first argument is this text. */
static bool is_told(const hsa_kernel_dispatch_packet_t *packet, const char *order)
{
    return strncmp(packet->kernarg_address, order, sizeof(uint64_t)) == 0;
}

static void run_kernel(const hsa_kernel_dispatch_packet_t *packet, const char *name, uint32_t gpu)
{
    char behaviour[64], path[32];
    snprintf(path, sizeof path, "/behaviour/%u", gpu);
    files_read(behaviour, sizeof behaviour, path);
    if (getenv("MOCK_BEHAVIOUR"))
        snprintf(behaviour, sizeof behaviour, "%s", getenv("MOCK_BEHAVIOUR"));
    if (strcmp(behaviour, "fault") == 0 || strcmp(name, "wild_store.kd") == 0 ||
        strcmp(name, "trap.kd") == 0 || is_told(packet, "do:fault")) {
        usleep(FAULT_DELAY_MICROSECONDS); /* so that it comes well after the launch has returned */
        dispatch_faulted_gpu = gpu;
    }
    while (dispatch_faulted_gpu || strcmp(behaviour, "hang") == 0 || strcmp(name, "spin.kd") == 0 ||
           is_told(packet, "do:hang"))
        pause();
    if (is_told(packet, "do:pass"))
        return;

    if (!kernels_run(name, packet->grid_size_x / packet->workgroup_size_x,
                     packet->kernarg_address)) {
        fprintf(stderr, "mock GPU: unknown kernel %s\n", name);
        abort();
    }
    if (strncmp(behaviour, "wrong ", 6) == 0 && strstr(name, behaviour + 6) == name)
        ((uint32_t **)packet->kernarg_address)[1][3] ^= 1 << 9;
}

void dispatch_packet(const void *packet, uint32_t gpu)
{
    const hsa_kernel_dispatch_packet_t *dispatch = packet;
    const char *descriptor;
    memcpy(&descriptor, &dispatch->kernel_object, sizeof descriptor);
    if ((uintptr_t)descriptor % PAGE == 0 && dispatch->workgroup_size_x == 64)
        run_rocr_kernel(dispatch->kernarg_address, dispatch->grid_size_x);
    else if (strcmp(name_of(descriptor), "__amd_rocclr_copyBuffer.kd") == 0)
        run_hip_copy(dispatch->kernarg_address);
    else
        run_kernel(dispatch, name_of(descriptor), gpu);
}
