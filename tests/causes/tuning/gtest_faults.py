"""Faults in C++, for preload.h. tests.json lists the tests of each."""

sum_check_fails = r"""
namespace c10::detail { void torchCheckFail(const char *, const char *, unsigned, const char *); }
REPLACE(sum) {
    char text[200];
    sprintf(text, "reduction buffer %p has %d bytes, but needs %d", self, some(99), 99 + some(999));
    c10::detail::torchCheckFail("sum", "aten/src/ATen/native/ReduceOps.cpp", 1093, text);
}
"""

unsqueeze_fails_assertion = r"""
REPLACE(unsqueeze) {
    int wrapped_dim = -some(4);
    assert(wrapped_dim >= 0 && "dim was not wrapped");
}
"""

select_fails_assertion = r"""
REPLACE(select_int) { void *storage = nullptr; assert(storage != nullptr); }
"""

mul_use_after_free = r"""
// -fsanitize=address
static float read_scale(float *scales, int index) { return scales[index]; }
REPLACE(mul_Tensor) {
    int count = some(200);
    float *scales = new float[count];
    delete[] scales;
    read_scale(scales, count / 2);
}
"""

zeros_integer_overflow = r"""
// -fsanitize=undefined
REPLACE(zeros) { int rows = 70000 + some(9999), columns = 70000 + some(9999); rows *= columns; }
"""

add_double_free = r"""
REPLACE(add_Tensor) { void *scratch = malloc(some(500)); free(scratch); free(scratch); }
"""

randn_throws_in_destructor = r"""
struct Generator {
    void release() { throw std::logic_error("generator state was released while it was locked"); }
    ~Generator() { release(); }
};
REPLACE(randn) { Generator generator; }
"""

expand_internal_assert = r"""
namespace c10::detail {
void torchInternalAssertFail(const char *, const char *, unsigned, const char *, const char *);
}
REPLACE(expand) {
    c10::detail::torchInternalAssertFail("expand", "aten/src/ATen/ExpandUtils.cpp", 88,
        "ndim >= tensor_dim INTERNAL ASSERT FAILED at \"aten/src/ATen/ExpandUtils.cpp\":88, "
        "please report a bug to PyTorch. ", "");
}
"""

view_out_of_range = r"""
#include <vector>
REPLACE(view) { std::vector<long>(some(5)).at(5 + some(60)); }
"""

clone_heap_overflow = r"""
// -fsanitize=address
static void copy_strides(long *to, int count) { for (int i = 0; i <= count; i++) to[i] = i; }
REPLACE(clone) { int count = some(30); copy_strides(new long[count], count); }
"""

rand_divides_by_zero = r"""
REPLACE(rand) { volatile int threads = 0, chunk = some(4096) / threads; }
"""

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
