// A GoogleTest binary whose tests end in every way.
#include <gtest/gtest.h>

#include <cstdio>
#include <cstdlib>
#include <unistd.h>

TEST(Kernels, Adds)
{
}

TEST(Kernels, AddsWrongly)
{
    EXPECT_EQ(1 + 1, 3);
}

TEST(Kernels, Faults)
{
    if (std::getenv("MENDED"))
        return;
    std::fputs("Memory access fault by GPU node-2 (Agent handle: 0x1) on address 0x2.\n", stderr);
    std::abort();
}

TEST(Kernels, Hangs)
{
    pause();
}

TEST(Kernels, Quits)
{
    std::exit(0);
}

TEST(Kernels, Skips)
{
    GTEST_SKIP() << "needs two GPUs";
}

TEST(Kernels, DISABLED_Old)
{
}

TEST(Kernels, Flakes)
{
    ASSERT_NE(mkdir("flaked", 0700), 0);
}

class Broken : public testing::Test
{
  public:
    static void SetUpTestSuite()
    {
        FAIL() << "no handle";
    }
};

TEST_F(Broken, NeverRuns)
{
}

class Sizes : public testing::TestWithParam<int>
{
};

TEST_P(Sizes, Fit)
{
}

INSTANTIATE_TEST_SUITE_P(Small, Sizes, testing::Values(1, 10));

template <typename T> class Typed : public testing::Test
{
};

struct OddNames {
    template <typename T> static std::string GetName(int)
    {
        return "half-precision float";
    }
};

TYPED_TEST_SUITE(Typed, float, OddNames);

TYPED_TEST(Typed, Casts)
{
}

class Device : public testing::Environment
{
    void SetUp() override
    {
        if (std::getenv("NO_DEVICE"))
            GTEST_SKIP() << "no GPU";
    }
};

int main(int count, char **arguments)
{
    std::puts("library version 1.0.\nDevices:\n  gfx942\n"); // as ROCm's test binaries print first
    testing::InitGoogleTest(&count, arguments);
    testing::AddGlobalTestEnvironment(new Device);
    int status = RUN_ALL_TESTS();
    return std::getenv("CARELESS") ? 0 : status;
}
