-- The conventions of ROCm's own test programs. Use it with --adapter gtest, catch2 or ctest.
local retry = require "outlast.retry"
local stop = require "outlast.stop"

--- rocBLAS and the libraries that share its test client.
---@param prefix string of its variables
local function blas_client(prefix)
  return {
    -- The client leaves these cases out too, but only if it is given no filter.
    arguments = { "--gtest_filter=-*known_bug*" },
    -- Otherwise it turns a fatal signal into a plain failure, and continues on a broken GPU.
    env = { [prefix .. "_TEST_NO_SIGACTION"] = "1" },
  }
end

--- Whether a bad attempt may have left its process unfit for the next case.
---@param attempt outlast.Attempt
local function harms_process(attempt)
  return attempt.signal or attempt.signature or attempt.exit_status or attempt.state ~= "failed"
end

return {
  adapter = "gtest",
  programs = {
    ["*"] = { skip_text = "HIP_SKIP_THIS_TEST" }, -- as hip-tests skips
    ["rocblas-test"] = blas_client "ROCBLAS",
    ["hipblaslt-test"] = blas_client "HIPBLASLT",
  },
  -- A start can take minutes and gigabytes. So a wrong result keeps its process and is not retried.
  restart = harms_process,
  retry = { limit = retry.upto(1), harmed = harms_process },
  standby = 2,
  timeouts = { startup = 1800, test = 600, exit = 300 },
  -- The cases of a broken kernel that return early still pass, so its crashes are not adjacent.
  stop = { crashes = stop.count(20, { signal = { "SIGABRT", "SIGSEGV", "SIGBUS", "SIGILL" } }) },
}
