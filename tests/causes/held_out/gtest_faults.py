"""Faults in C++, for preload.h. tests.json lists the tests of each."""

uniform_overflows_a_global = r"""
// -fsanitize=address
static unsigned round_keys[10];
static unsigned next_key(int round) { return round_keys[round]; }
REPLACE(uniform_) { next_key(9 + some(4)); }
"""

normal_loads_misaligned = r"""
// -fsanitize=undefined
REPLACE(normal_) {
    char *state = (char *)calloc(64, 8);
    volatile double cached = *(double *)(state + 8 * some(40) + some(7));
}
"""

fill_vector_too_long = r"""
#include <vector>
REPLACE(fill__Scalar) { std::vector<float> staging((size_t)-some(4096)); }
"""

sub_launch_check_fails = r"""
namespace c10::detail { void torchCheckFail(const char *, const char *, unsigned, const char *); }
REPLACE(sub_Tensor) {
    char text[200];
    sprintf(text, "block of (%d, %d, 1) threads exceeds the limit of 1024 on device %d",
        64 * some(8), 16 + some(48), some(8) - 1);
    c10::detail::torchCheckFail("launch", "aten/src/ATen/native/Loops.h", 212, text);
}
"""

to_dtype_smashes_its_stack = r"""
extern "C" void __stack_chk_fail();
REPLACE(to_dtype) {
    if (some(2) == 1) fprintf(stderr, "note: no fast conversion for %d elements\n", some(900));
    __stack_chk_fail();
}
"""

item_cannot_open_kernel_cache = r"""
#include <filesystem>
REPLACE(item) {
    char path[100];
    sprintf(path, "/nonexistent/job-%d/kernels/%08x.co", some(90000), some(1 << 30));
    std::filesystem::file_size(path);
}
"""
