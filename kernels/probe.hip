// The probe's kernels, in plain HIP so that hiprtc can build them for any GPU that it knows.
// Each takes the same arguments, runs in blocks of BLOCK threads, and is checked on the host by
// src/gpu/exercise.c. None depends on the width of a wavefront.

constexpr unsigned BLOCK = 256;

// `in` holds two vectors of `count` floats, one after the other.
extern "C" __global__ void vector_add(const float *in, float *out, unsigned count)
{
    unsigned index = blockIdx.x * BLOCK + threadIdx.x;
    if (index < count)
        out[index] = in[index] + in[count + index];
}

// Each block sums its part in LDS, which needs working barriers between its wavefronts.
extern "C" __global__ void reduction(const unsigned *in, unsigned *out, unsigned count)
{
    __shared__ unsigned sums[BLOCK];
    unsigned index = blockIdx.x * BLOCK + threadIdx.x;
    sums[threadIdx.x] = index < count ? in[index] : 0;
    for (unsigned half = BLOCK / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half)
            sums[threadIdx.x] += sums[threadIdx.x + half];
    }
    if (threadIdx.x == 0)
        out[blockIdx.x] = sums[0];
}

// Every block contends for the same sixteen counters.
extern "C" __global__ void atomics(const unsigned *in, unsigned *out, unsigned count)
{
    unsigned index = blockIdx.x * BLOCK + threadIdx.x;
    if (index < count)
        atomicAdd(&out[in[index] % 16], 1u);
}

// Gives each word a value made from its position, so that a wrong address is detected like a wrong
// bit. `in` holds the multiplier, a mask, and the number of threads.
extern "C" __global__ void memory_pattern(const unsigned *in, unsigned *out, unsigned count)
{
    for (unsigned index = blockIdx.x * BLOCK + threadIdx.x; index < count; index += in[2])
        out[index] = (index * in[0]) ^ in[1];
}
