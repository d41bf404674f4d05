#include "gpu/compute.h"

#include "base/memory.h"

#include <stdint.h>
#include <string.h>
#include <sys/param.h>

/* COUNT leaves the last block partly empty. The pattern is small, since other tests may be
 * running. */
enum { BLOCK = 256, BLOCKS = 64, COUNT = BLOCK * BLOCKS - 5, COUNTERS = 16 };
enum { PATTERN_WORDS = 2 << 20, COPY_BYTES = 512 << 10 };

/* Odd, with well-mixed bits: its multiples differ from each other in every position. */
static const uint32_t SCRAMBLE = 2654435761U;

/* One launch and its right answer. Both arrays are owned. */
typedef struct Problem {
    const char *kernel; /* NULL: the input is itself the answer */
    uint32_t count;
    uint32_t *input, *answer;
} Problem;

/* In pieces that HIP stages itself, since pinning our memory is subject to a limit of the user's.
 */
static bool copy(const Hip *hip, void *to, const void *from, size_t size, int direction,
                 Error *error)
{
    for (size_t done = 0; done < size; done += COPY_BYTES) {
        size_t piece = MIN(size - done, COPY_BYTES);
        if (!HIP_CALL(hip, error, hipMemcpy, (char *)to + done, (const char *)from + done, piece,
                      direction))
            return false;
    }
    return true;
}

static bool upload(const Hip *hip, void **memory, const uint32_t *words, size_t count, Error *error)
{
    return HIP_CALL(hip, error, hipMalloc, memory, count * sizeof *words) &&
           copy(hip, *memory, words, count * sizeof *words, HIP_TO_DEVICE, error);
}

static bool launch(const Hip *hip, void *module, const char *kernel, void **arguments, Error *error)
{
    void *function;
    return HIP_CALL(hip, error, hipModuleGetFunction, &function, module, kernel) &&
           HIP_CALL(hip, error, hipModuleLaunchKernel, function, BLOCKS, 1, 1, BLOCK, 1, 1, 0, NULL,
                    arguments, NULL) &&
           hip_check(hip, hip->hipDeviceSynchronize(), "hipDeviceSynchronize", error);
}

static bool compare(const uint32_t *got, const uint32_t *answer, Error *error)
{
    size_t wrong = 0, first = 0;
    for (size_t i = 0; i < arrlenu(answer); i++)
        if (got[i] != answer[i] && wrong++ == 0)
            first = i;
    return wrong == 0 ||
           error_set(error, "wrong result in %zu of %zu words: word %zu is 0x%08x, not 0x%08x",
                     wrong, arrlenu(answer), first, got[first], answer[first]);
}

/* Frees the problem. After a failure the device's memory is left alone: freeing it could hang. */
static bool solve(const Hip *hip, void *module, Problem problem, Error *error)
{
    size_t words = arrlenu(problem.answer);
    uint32_t *got = memory_zeroed(words * sizeof *got);
    void *in = NULL, *out = NULL;
    void *arguments[] = {&in, &out, &problem.count};
    bool ok = upload(hip, &in, problem.input, arrlenu(problem.input), error);
    if (ok && problem.kernel)
        ok = upload(hip, &out, got, words, error) &&
             launch(hip, module, problem.kernel, arguments, error);
    ok = ok && copy(hip, got, out ? out : in, words * sizeof *got, HIP_TO_HOST, error) &&
         compare(got, problem.answer, error) && HIP_CALL(hip, error, hipFree, in) &&
         HIP_CALL(hip, error, hipFree, out);
    free(got);
    arrfree(problem.input);
    arrfree(problem.answer);
    return ok;
}

static uint32_t *scrambled(size_t count, uint32_t mask)
{
    uint32_t *words = NULL;
    arrsetlen(words, count);
    for (uint32_t i = 0; i < count; i++)
        words[i] = (i * SCRAMBLE) ^ mask;
    return words;
}

static uint32_t *zeros(size_t count)
{
    uint32_t *words = NULL;
    memset(arraddnptr(words, count), 0, count * sizeof *words);
    return words;
}

static uint32_t bits_of(float number)
{
    uint32_t bits;
    memcpy(&bits, &number, sizeof bits);
    return bits;
}

bool compute_copy(const Hip *hip, void *module, Error *error)
{
    Problem problem = {.input = scrambled(COUNT, 0), .answer = scrambled(COUNT, 0)};
    return solve(hip, module, problem, error);
}

/* These sums are exact, so no rounding mode can explain a difference. */
bool compute_vector_add(const Hip *hip, void *module, Error *error)
{
    Problem problem = {"vector_add", COUNT, zeros((size_t)2 * COUNT), zeros(COUNT)};
    for (uint32_t i = 0; i < COUNT; i++) {
        float left = (float)i + 0.5F, right = (float)(i * SCRAMBLE >> 16) / 4;
        problem.input[i] = bits_of(left);
        problem.input[COUNT + i] = bits_of(right);
        problem.answer[i] = bits_of(left + right);
    }
    return solve(hip, module, problem, error);
}

bool compute_reduction(const Hip *hip, void *module, Error *error)
{
    Problem problem = {"reduction", COUNT, scrambled(COUNT, 0), zeros(BLOCKS)};
    for (uint32_t i = 0; i < COUNT; i++)
        problem.answer[i / BLOCK] += problem.input[i];
    return solve(hip, module, problem, error);
}

bool compute_atomics(const Hip *hip, void *module, Error *error)
{
    Problem problem = {"atomics", COUNT, scrambled(COUNT, 0), zeros(COUNTERS)};
    for (uint32_t i = 0; i < COUNT; i++)
        problem.answer[problem.input[i] % COUNTERS]++;
    return solve(hip, module, problem, error);
}

static bool write_pattern(const Hip *hip, void *module, uint32_t mask, Error *error)
{
    Problem problem = {"memory_pattern", PATTERN_WORDS, NULL, scrambled(PATTERN_WORDS, mask)};
    arrput(problem.input, SCRAMBLE);
    arrput(problem.input, mask);
    arrput(problem.input, BLOCK * BLOCKS);
    return solve(hip, module, problem, error);
}

/* A pattern and then its complement, so that each bit is tested as 0 and as 1. */
bool compute_memory(const Hip *hip, void *module, Error *error)
{
    return write_pattern(hip, module, 0, error) && write_pattern(hip, module, UINT32_MAX, error);
}
