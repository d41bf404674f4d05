// For the faults that are preloaded into libtorch's test programs. It needs no PyTorch headers.
#include <cassert>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <stdexcept>
#include <unistd.h>

// Replaces at::_ops::OPERATOR::call. corpus.py finds its mangled name, and defines SYMBOL.
// `result` and `self` are the first two registers of the call: addresses that vary.
#ifndef SANITIZED_PROGRAM
#define REPLACE(OPERATOR)                                                                          \
    void kernel(void *result, void *self) asm(SYMBOL);                                             \
    void kernel(void *result, void *self)
#else
// libtorch was built with no sanitizer, so the process becomes a sanitized build of the fault.
void run_sanitized() asm(SYMBOL);
void run_sanitized()
{
    char *no_variables[] = {nullptr};
    execle(SANITIZED_PROGRAM, SANITIZED_PROGRAM, nullptr, no_variables);
}
#define REPLACE(OPERATOR) void kernel(void *result, void *self)
#endif

// A number from 1 to `limit` that varies between tests.
inline int some(int limit)
{
    static unsigned seed = getpid();
    return 1 + rand_r(&seed) % limit;
}
