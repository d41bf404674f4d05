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
