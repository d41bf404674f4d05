/* A thread for each queue, which does what the GPU's command processor or a copy engine would. */
#include "mock.h"

#include <dlfcn.h>
#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { MAX_QUEUES = 64, PACKET_BYTES = 64, SHORTEST_PAUSE = 20, LONGEST_PAUSE = 5000 };

typedef struct Queue {
    char *ring;
    size_t size;
    _Atomic uint64_t *read, *write; /* in packets for compute, and in bytes for a copy engine */
    pthread_t thread;
    uint32_t gpu;
    bool compute;
    atomic_bool stopping;
} Queue;

static Queue queues[MAX_QUEUES];
static atomic_uint started;

uint64_t queues_clock(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* Addresses and 64-bit numbers in packets may be unaligned. */
static void *address_at(const void *place)
{
    void *address;
    memcpy(&address, place, sizeof address);
    return address;
}

/* The header is written last, so a packet can be counted before it is there. */
static bool take_compute_packet(Queue *queue)
{
    hsa_barrier_and_packet_t *packet =
        (void *)(queue->ring + *queue->read * PACKET_BYTES % queue->size);
    int type = __atomic_load_n(&packet->header, __ATOMIC_ACQUIRE) & 0xff;
    if (type == HSA_PACKET_TYPE_INVALID)
        return false;
    uint64_t began = queues_clock();
    for (size_t i = 0; type == HSA_PACKET_TYPE_BARRIER_AND && i < 5; i++) {
        const amd_signal_t *awaited = address_at(&packet->dep_signal[i]);
        if (awaited && awaited->value != 0)
            return false;
    }
    if (type == HSA_PACKET_TYPE_KERNEL_DISPATCH)
        dispatch_packet(packet, queue->gpu);

    amd_signal_t *done = address_at(&packet->completion_signal);
    packet->header = HSA_PACKET_TYPE_INVALID;
    ++*queue->read;
    if (done) {
        done->start_ts = began;
        done->end_ts = queues_clock();
        __atomic_fetch_sub(&done->value, 1, __ATOMIC_SEQ_CST);
    }
    return true;
}

enum { NOP, COPY, FENCE = 5, TRAP, POLL = 8, ATOMIC = 10, FILL, TIMESTAMP = 13, FLUSH = 17 };

/* Returns the command's length in words, or 0 if it has to wait. */
static size_t run_copy_command(const uint32_t *words)
{
    uint32_t *target = address_at(&words[1]);
    switch (words[0] & 0xff) {
    case NOP:
        return 1 + (words[0] >> 16 & 0x3fff);
    case COPY:
        memcpy(address_at(&words[5]), address_at(&words[3]), (words[1] & 0x3fffffff) + 1);
        return 7;
    case FENCE:
        __atomic_store_n(target, words[3], __ATOMIC_SEQ_CST);
        return 4;
    case TRAP:
        return 2;
    case POLL: /* without the top bit it polls a register, which the mock ignores */
        return words[0] >> 31 && (*(volatile uint32_t *)target & words[4]) != words[3] ? 0 : 6;
    case ATOMIC:
        __atomic_fetch_add((uint64_t *)target, (uintptr_t)address_at(&words[3]), __ATOMIC_SEQ_CST);
        return 8;
    case FILL:
        for (size_t i = 0; i <= words[4] / sizeof *target; i++)
            target[i] = words[3];
        return 5;
    case TIMESTAMP:
        *(uint64_t *)target = queues_clock();
        return 3;
    case FLUSH:
        return 5;
    default:
        fprintf(stderr, "mock GPU: unknown copy command %#x\n", words[0]);
        abort();
    }
}

static bool take_copy_command(Queue *queue)
{
    size_t words = run_copy_command((void *)(queue->ring + *queue->read % queue->size));
    *queue->read += words * sizeof(uint32_t);
    return words > 0;
}

static void *drain(void *context)
{
    Queue *queue = context;
    for (unsigned pause_length = SHORTEST_PAUSE; !queue->stopping;) {
        if (*queue->read < *queue->write &&
            (queue->compute ? take_compute_packet(queue) : take_copy_command(queue))) {
            pause_length = SHORTEST_PAUSE;
        } else {
            usleep(pause_length);
            pause_length += pause_length < LONGEST_PAUSE ? pause_length / 8 : 0;
        }
    }
    return NULL;
}

uint32_t queues_start(bool compute, uint32_t gpu, void *ring, size_t size, void *read, void *write)
{
    uint32_t number = started++;
    if (number >= MAX_QUEUES)
        abort();
    Queue *queue = &queues[number];
    *queue = (Queue){
        .compute = compute, .gpu = gpu, .ring = ring, .size = size, .read = read, .write = write};
    pthread_create(&queue->thread, NULL, drain, queue);
    return number;
}

void queues_stop(uint32_t number)
{
    queues[number].stopping = true;
    if (!dispatch_faulted_gpu) /* or its thread may never end */
        pthread_join(queues[number].thread, NULL);
}

/* HIP spins while it waits for a GPU. This GPU is a thread that needs the same cores, so ROCr gets
 * the hint to sleep instead. */
hsa_signal_value_t hsa_signal_wait_scacquire(hsa_signal_t signal, hsa_signal_condition_t condition,
                                             hsa_signal_value_t compare_value,
                                             uint64_t timeout_hint,
                                             hsa_wait_state_t wait_state_hint)
{
    (void)wait_state_hint;
    static __typeof__(&hsa_signal_wait_scacquire) _Atomic wait;
    if (!wait)
        wait = dlsym(dlopen("libhsa-runtime64.so.1", RTLD_NOW | RTLD_NOLOAD), __func__);
    return wait(signal, condition, compare_value, timeout_hint, HSA_WAIT_STATE_BLOCKED);
}
