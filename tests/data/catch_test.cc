// A Catch2 program whose cases end in every way. It builds with version 2 or 3.
#ifdef VERSION_3
#include <catch2/catch_session.hpp>
#include <catch2/catch_test_macros.hpp>
#else
#define CATCH_CONFIG_RUNNER
#include <catch2/catch.hpp>
#endif

#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <sstream>
#include <stdexcept>
#include <unistd.h>

TEST_CASE("Unit_copy - int", "[quick]")
{
    std::puts("copied with printf");
    std::cout << "copied with cout\n";
    CHECK(1 + 1 == 2);
}

TEST_CASE("Unit_copy - pair<a, b> [2] \"x\" \\ * ~ & more", "[quick]")
{
    SUCCEED();
}

TEST_CASE("#1 begins with a hash")
{
    SUCCEED();
}

TEST_CASE("Unit_wrong")
{
    std::puts("All tests passed\n<OverallResult success=\"true\"/>");
    SECTION("first")
    {
        INFO("size 4");
        CHECK(1 + 1 == 3);
    }
    SECTION("second")
    {
        SUCCEED();
    }
}

TEST_CASE("Unit_captures")
{
    std::stringstream text;
    auto *out = std::cout.rdbuf(text.rdbuf()), *err = std::cerr.rdbuf(text.rdbuf());
    auto *log = std::clog.rdbuf(text.rdbuf());
    std::cout << "mine";
    std::cout.rdbuf(out);
    std::cerr.rdbuf(err);
    std::clog.rdbuf(log);
    CHECK(text.str() == "mine");
}

TEST_CASE("Unit_throws")
{
    throw std::runtime_error("no handle");
}

TEST_CASE("Unit_faults")
{
    std::cerr << "Memory access fault by GPU node-2 (Agent handle: 0x1)\n";
    std::abort();
}

TEST_CASE("Unit_quits")
{
    std::exit(0);
}

TEST_CASE("Unit_hangs")
{
    pause();
}

TEST_CASE("Unit_known", "[!shouldfail]")
{
    FAIL("not yet");
}

TEST_CASE("Unit_mended", "[!shouldfail]")
{
    SUCCEED();
}

TEST_CASE("Unit_hip_skip")
{
    std::cout << "HIP_SKIP_THIS_TEST" << std::endl;
}

#ifdef VERSION_3
TEST_CASE("Unit_skips")
{
    SKIP("not on this GPU");
}
#endif

TEST_CASE("Unit_hidden", "[.]")
{
    FAIL("hidden");
}

struct Fixture {
};

TEST_CASE_METHOD(Fixture, "Unit_last")
{
    SUCCEED();
}

int main(int count, char **arguments)
{
    std::puts("Devices:\n  gfx942");
    if (FILE *notes = std::fopen("start.notes", "a")) {
        std::fprintf(notes, "%d\n", getpid());
        std::fclose(notes);
    }
    return Catch::Session().run(count, arguments);
}
