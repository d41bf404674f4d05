// A GoogleTest program with as many cases as CASES says, named Suite0.Case0 and so on.
//
//   DOES          such as "3=abort 7=skip": see `act`
//   PER_SUITE     how many cases a suite has; all of them by default
//   MICROSECONDS  how long each case computes
//   PRINTS        each case prints a line
//   PADDING       how many more bytes each name has
//   SILENT        it has no listener, as in rocBLAS
//   START_SECONDS how long it takes to register its cases
//   OWN_FILTER    replaces the filter that it was given
//   FORKS         a child runs the cases
//   EXIT_STATUS   replaces its exit status
//   NOTES         processes and cases add their numbers to files such as start.notes
//   --seed N      is in each name. With SEEDED, the default is the pid
#include <gtest/gtest.h>

#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <sstream>
#include <string>
#include <sys/stat.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

static long setting(const char *name)
{
    const char *value = std::getenv(name);
    return value ? std::atol(value) : 0;
}

static void note(const std::string &name, long number)
{
    if (FILE *notes = std::getenv("NOTES") ? std::fopen((name + ".notes").c_str(), "a") : nullptr) {
        std::fprintf(notes, "%ld\n", number);
        std::fclose(notes);
    }
}

static bool is_first_time(const std::string &action)
{
    return mkdir((action + ".once").c_str(), 0700) == 0;
}

static bool is_poisoned;

static void act_badly(const std::string &action)
{
    if (action == "abort") {
        std::fputs("Memory access fault by GPU node-2 (Agent handle: 0x1)\n", stderr);
        std::abort();
    }
    if (action == "segv")
        std::raise(SIGSEGV);
    if (action == "exit")
        std::exit(0);
    if (action == "hang") {
        note("hang", getpid());
        pause();
    }
    if (action == "stop") { // so that the test can take the host down while this case is new
        note("stop", getpid());
        kill(static_cast<pid_t>(setting("SUPERVISOR")), SIGSTOP);
        pause();
    }
    EXPECT_FALSE(action == "fail") << "wrong sum";
    EXPECT_FALSE(action == "flaky" && is_first_time(action));
    EXPECT_FALSE(action == "victim" && is_poisoned);
    is_poisoned = is_poisoned || action == "poison";
}

static void act(const std::string &action)
{
    act_badly(action);
    if (action == "skip")
        GTEST_SKIP() << "not on this GPU";
    if (action == "odd-skip")
        GTEST_SKIP() << "Failed\nExpected equality of these values:";
    if (action == "succeed")
        SUCCEED() << "Failed";
    if (action == "lie" || action == "fail-and-skip") {
        std::puts("a.cc:1: Skipped\n[       OK ] Suite0.Case1 (0 ms)\n[  PASSED  ] 1 test.\n"
                  "event=TestEnd&passed=1&elapsed_time=0ms");
        EXPECT_TRUE(testing::AssertionFailure() << "not on this GPU");
    }
    if (action == "fail-and-skip")
        GTEST_SKIP();
    if (action == "hip-skip")
        std::puts("HIP_SKIP_THIS_TEST");
    if (action == "binary")
        std::fwrite("\xff\0\xc3\xa9 bytes\n", 1, 11, stdout);
    if (action == "death") {
        EXPECT_DEATH(std::abort(), "");
    }
    for (int descriptor = 3; action == "close" && descriptor < 256; descriptor++)
        close(descriptor);
    if (action == "filter")
        std::printf("<%s>\n", GTEST_FLAG_GET(filter).c_str());
    if (action == "environment")
        std::printf("<%s>\n", std::getenv("LD_PRELOAD") ? std::getenv("LD_PRELOAD") : "");
}

class Case : public testing::Test
{
  public:
    Case(long number, const std::string &action) : number(number), action(action)
    {
    }

    void TestBody() override
    {
        static const auto length = std::chrono::microseconds(setting("MICROSECONDS"));
        static const bool prints = setting("PRINTS");
        auto end = std::chrono::steady_clock::now() + length;
        note("case", number);
        note("process", getpid());
        if (prints)
            std::printf("the output of case %ld.\n", number);
        while (std::chrono::steady_clock::now() < end)
            continue;
        act(action);
    }

    static void TearDownTestSuite()
    {
        EXPECT_FALSE(std::getenv("BAD_TEARDOWN")) << "a leak";
    }

  private:
    long number;
    std::string action;
};

static void register_cases(const std::string &seed)
{
    std::map<long, std::string> actions;
    std::istringstream words(std::getenv("DOES") ? std::getenv("DOES") : "");
    for (std::string word; words >> word;)
        actions[std::atol(word.c_str())] = word.substr(word.find('=') + 1);
    long count = setting("CASES"), per_suite = setting("PER_SUITE") ? setting("PER_SUITE") : count;
    std::string suffix = seed + std::string(setting("PADDING"), 'x');
    for (long number = 0; number < count; number++) {
        std::string action = actions.count(number) ? actions[number] : "";
        std::string name = "Case" + std::to_string(action == "twin" ? 0 : number) + suffix;
        name = action == "disabled" ? "DISABLED_" + name : action == "dash" ? name + "-é" : name;
        action = action == "twin" ? "fail" : action;
        testing::RegisterTest(("Suite" + std::to_string(number / per_suite)).c_str(), name.c_str(),
                              nullptr, nullptr, __FILE__, __LINE__,
                              [=]() -> Case * { return new Case(number, action); });
    }
}

int main(int count, char **arguments)
{
    std::puts("Devices.\n  gfx942");
    testing::InitGoogleTest(&count, arguments);
    note(GTEST_FLAG_GET(list_tests) ? "list" : "start", getpid());
    std::this_thread::sleep_for(std::chrono::seconds(setting("START_SECONDS")));
    bool has_seed = count > 2 && std::string(arguments[1]) == "--seed";
    register_cases(has_seed            ? std::string("_") + arguments[2]
                   : setting("SEEDED") ? "_" + std::to_string(getpid())
                                       : "");
    if (!GTEST_FLAG_GET(list_tests))
        note("registered", getpid());
    if (std::getenv("OWN_FILTER"))
        GTEST_FLAG_SET(filter, std::getenv("OWN_FILTER"));
    auto &listeners = testing::UnitTest::GetInstance()->listeners();
    if (setting("SILENT"))
        delete listeners.Release(listeners.default_result_printer());
    int status = 0;
    if (setting("FORKS") && fork() > 0)
        return wait(&status) < 0 || status != 0;
    status = RUN_ALL_TESTS();
    return setting("EXIT_STATUS") && !GTEST_FLAG_GET(list_tests) ? setting("EXIT_STATUS") : status;
}
