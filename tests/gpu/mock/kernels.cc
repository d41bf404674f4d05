// kernels/probe.hip, compiled for the host. A block's threads take turns from barrier to barrier.
#include "mock.h"

#include <csetjmp>
#include <cstring>
#include <ucontext.h>

namespace
{

struct {
    unsigned x;
} blockIdx, threadIdx;

void barrier();

unsigned atomicAdd(unsigned *counter, unsigned amount)
{
    return (*counter += amount) - amount;
}

} // namespace

#define __global__ __attribute__((visibility("hidden")))
#define __shared__ static
#define __syncthreads barrier
#include "probe.hip"

namespace
{

struct Arguments {
    const unsigned *in;
    unsigned *out;
    unsigned count;
} given;

// Fibres are made once, and switched with _longjmp: swapcontext makes a system call each time.
jmp_buf scheduler, fibres[BLOCK];
char stacks[BLOCK][16 << 10];
bool made, finished;

void barrier()
{
    if (_setjmp(fibres[threadIdx.x]) == 0)
        _longjmp(scheduler, 1);
}

void reduce_for_ever()
{
    for (;;) {
        reduction(given.in, given.out, given.count);
        finished = true;
        barrier();
    }
}

void take_turn()
{
    if (_setjmp(scheduler) != 0)
        return;
    if (made)
        _longjmp(fibres[threadIdx.x], 1);
    ucontext_t fibre;
    getcontext(&fibre);
    fibre.uc_stack.ss_sp = stacks[threadIdx.x];
    fibre.uc_stack.ss_size = sizeof stacks[0];
    fibre.uc_link = nullptr;
    makecontext(&fibre, reduce_for_ever, 0);
    setcontext(&fibre);
}

// Every thread meets the same barriers, so they all finish in the same round.
void reduce_block()
{
    for (finished = false; !finished; made = true)
        for (threadIdx.x = 0; threadIdx.x < BLOCK; threadIdx.x++)
            take_turn();
}

template <typename Word, void kernel(const Word *, Word *, unsigned)> void run_block()
{
    for (threadIdx.x = 0; threadIdx.x < BLOCK; threadIdx.x++)
        kernel(reinterpret_cast<const Word *>(given.in), reinterpret_cast<Word *>(given.out),
               given.count);
}

const struct {
    const char *symbol;
    void (*run_block)();
} kernels[] = {
    {"vector_add.kd", run_block<float, vector_add>},
    {"reduction.kd", reduce_block},
    {"atomics.kd", run_block<unsigned, atomics>},
    {"memory_pattern.kd", run_block<unsigned, memory_pattern>},
};

} // namespace

bool kernels_run(const char *name, unsigned blocks, const void *arguments)
{
    memcpy(&given, arguments, sizeof given);
    for (const auto &kernel : kernels) {
        if (strcmp(kernel.symbol, name) != 0)
            continue;
        for (blockIdx.x = 0; blockIdx.x < blocks; blockIdx.x++)
            kernel.run_block();
        return true;
    }
    return false;
}
