// The GoogleTest program of tests/planted. The file PROGRAM.plan beside it has a line for each
// case: its suite, its name, its body below, and the kernel that the body may launch.
#include <csignal>
#include <cstdlib>
#include <dlfcn.h>
#include <fcntl.h>
#include <filesystem>
#include <fstream>
#include <gtest/gtest.h>
#include <map>
#include <random>
#include <set>
#include <stdexcept>
#include <string>
#include <sys/file.h>
#include <unistd.h>

// Exported, so that a crash's stack names it.
void release_descriptor()
{
    raise(SIGSEGV);
}

namespace
{

using Text = const std::string &;

std::set<std::string> culprits_run;

std::string variable(const char *name)
{
    const char *value = getenv(name);
    return value ? value : "";
}

// All processes share the count of draws. The first is true, so that the run has the fault.
bool chance(Text name, unsigned percent)
{
    std::string path = variable("PLANTED") + "/" + name + ".draws";
    int draws = open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND, 0644);
    flock(draws, LOCK_EX);
    off_t number = lseek(draws, 0, SEEK_END);
    if (write(draws, ".", 1) != 1)
        throw std::runtime_error("cannot write " + path);
    close(draws);
    std::string text = variable("PLANTED_SEED") + " " + name + " " + std::to_string(number);
    std::seed_seq seed(text.begin(), text.end());
    return number == 0 || std::mt19937(seed)() % 100 < percent;
}

template <typename... Arguments> void hip(const char *name, Arguments... arguments)
{
    static void *library = dlopen(variable("TESTED_HIP").c_str(), RTLD_NOW);
    int status = reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name))(arguments...);
    if (status != 0)
        throw std::runtime_error(name + (" gave " + std::to_string(status)));
}

void launch(Text kernel, Text does = "pass")
{
    static void *module;
    if (!module) {
        int count;
        hip("hipGetDeviceCount", &count);
        hip("hipModuleLoad", &module, (variable("PLANTED") + "/kernels.code").c_str());
    }
    void *function;
    hip("hipModuleGetFunction", &function, module, kernel.c_str());
    std::string order = "do:" + does;
    void *arguments[] = {order.data()};
    hip("hipModuleLaunchKernel", function, 1, 1, 1, 256, 1, 1, 0, nullptr, arguments, nullptr);
}

// Launches the kernel between innocent ones, and only then waits.
void compute(Text kernel, bool faults)
{
    launch("attn_fwd");
    launch(kernel, faults ? "fault" : "pass");
    launch("triton_red_fused__softmax_sum_1");
    hip("hipDeviceSynchronize");
}

const std::map<std::string, void (*)(Text kernel)> bodies = {
    {"pass", [](Text) {}},
    {"culprit",
     [](Text) {
         culprits_run.insert(testing::UnitTest::GetInstance()->current_test_info()->name());
     }},
    {"kernel", [](Text kernel) { compute(kernel, true); }},
    {"kernel_after_one", [](Text kernel) { compute(kernel, culprits_run.size() == 1); }},
    {"after_one", [](Text) { ASSERT_TRUE(culprits_run.empty()) << "the handle is in use"; }},
    {"after_two",
     [](Text) {
         if (culprits_run.size() == 2)
             throw std::runtime_error("the plan cache is full");
     }},
    {"random", [](Text) { ASSERT_FALSE(chance("gtest", 50)) << "the sum is not deterministic"; }},
    {"cured",
     [](Text) { ASSERT_EQ(variable("GPU_MAX_HW_QUEUES"), "1") << "events came out of order"; }},
    {"skips",
     [](Text) {
         if (variable("HSA_XNACK") == "1")
             GTEST_SKIP() << "not supported with XNACK";
         FAIL() << "the prefetch was lost";
     }},
    {"crash", [](Text) { release_descriptor(); }},
    {"bfloat16", [](Text) { FAIL() << "no solution was found for the problem"; }},
};

struct Case : testing::Test {
    Case(Text body, Text kernel) : body(body), kernel(kernel)
    {
    }

    void TestBody() override
    {
        bodies.at(body)(kernel);
    }

    std::string body, kernel;
};

} // namespace

int main(int count, char **arguments)
{
    testing::InitGoogleTest(&count, arguments);
    std::ifstream plan(std::filesystem::read_symlink("/proc/self/exe").string() + ".plan");
    for (std::string suite, name, body, kernel; plan >> suite >> name >> body >> kernel;)
        testing::RegisterTest(suite.c_str(), name.c_str(), nullptr, nullptr, __FILE__, __LINE__,
                              [=]() -> Case * { return new Case(body, kernel); });
    return RUN_ALL_TESTS();
}
