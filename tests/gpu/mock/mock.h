/* A mock of the amdgpu driver, preloaded under the real HIP and ROCr. It answers /dev/kfd's
 * ioctls, drains the queues, and runs kernels/probe.hip as compiled for the host. The GPU's own
 * machine code is loaded, and never executed.
 *
 * The folder $MOCK_GPU holds the machine's state, which tests/gpu/rig.py makes and changes:
 *
 *   dev/, sys/      take the place of the driver's files
 *   FILE.errno      makes opening FILE fail with that number; FILE.hang, block
 *   behaviour/ID    what kernels do on that GPU: "fault", "hang", or "wrong KERNEL"
 *   resets          grows by a byte at each reset, which every process then sees; "e" is ECC
 *   emulator        makes a descriptor on /dev/kfd read as a memfd, as under AMD's emulator
 *   dev/dxg         makes it WSL2, where only ROCr can reach the driver's files
 *
 * $MOCK_BEHAVIOUR is the same for one process alone. The kernels `wild_store` and `trap` always
 * fault, and `spin` hangs. A kernel of any name can stand in for a library's: it does what the
 * eight bytes of its first argument say, which is "do:pass", "do:fault" or "do:hang". */
#ifndef OUTLAST_TESTS_MOCK_H
#define OUTLAST_TESTS_MOCK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* files.c. Paths are within $MOCK_GPU. */
bool files_is_device(int descriptor);
int files_open_device(const char *path);
void files_read(char *text, size_t size, const char *path);
long files_size(const char *path);
void files_list_queue(uint32_t queue, uint32_t gpu);

/* queues.c */
uint64_t queues_clock(void);
uint32_t queues_start(bool compute, uint32_t gpu, void *ring, size_t size, void *read, void *write);
void queues_stop(uint32_t number);

/* dispatch.c. The GPU on which a kernel has faulted, or 0. */
extern volatile uint32_t dispatch_faulted_gpu;
void dispatch_packet(const void *packet, uint32_t gpu);

/* kernels.cc. Returns false for a kernel that is not the probe's. */
bool kernels_run(const char *name, unsigned blocks, const void *arguments);

#ifdef __cplusplus
}
#endif

#endif
