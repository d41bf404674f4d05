"""Faults in C++, for preload.h. tests.json lists the tests of each."""

equal_use_after_free = r"""
// -fsanitize=address
static bool same_sizes(long *sizes, int last) { return sizes[0] == sizes[last]; }
REPLACE(equal) {
    int count = some(40);
    long *sizes = (long *)calloc(count, sizeof(long));
    free(sizes);
    same_sizes(sizes, count - 1);
}
"""

randint_shifts_too_far = r"""
// -fsanitize=undefined
REPLACE(randint_low) { int bits = 32 + some(90), range = 1; range <<= bits; }
"""

ones_check_fails = r"""
namespace c10::detail { void torchCheckFail(const char *, const char *, unsigned, const char *); }
REPLACE(ones) {
    char text[200];
    const char *sizes[] = {"[]", "[7]", "[2, 3]", "[4, 1, 16]", "[2, 3, 5, 7]"};
    sprintf(text, "setStorage: sizes %s, storage offset %d are out of bounds for storage of size"
        " %d", sizes[some(5) - 1], some(64), some(4096));
    c10::detail::torchCheckFail("checkInBounds", "aten/src/ATen/native/Resize.h", 123, text);
}
"""

resize_calls_pure_virtual = r"""
struct Allocator {
    Allocator() { reserve(); }
    void reserve() { allocate(); }
    virtual void allocate() = 0;
};
struct Pool : Allocator { void allocate() override {} };
REPLACE(resize_) { Pool pool; }
"""

empty_like_exits = r"""
REPLACE(empty_like) {
    printf("Query device success: there are %d devices\n", some(8));
    fflush(stdout);
    fprintf(stderr, "error: 'hipErrorInvalidDevicePointer'(17) at /build/w%d/clients/memory.cpp:88"
        "\n", some(40));
    exit(1);
}
"""

allclose_cannot_start_thread = r"""
#include <system_error>
REPLACE(allclose) {
    char text[100];
    sprintf(text, "cannot start worker %d of pool %p", some(64), self);
    throw std::system_error(EAGAIN, std::generic_category(), text);
}
"""
