"""Faults in C++, for preload.h. tests.json lists the tests of each."""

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
