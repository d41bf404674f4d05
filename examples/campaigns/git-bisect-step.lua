-- Marks a commit as bad if a flaky test's failure rate is above PERCENT, and as good if below.
--   git bisect run outlast script git-bisect-step.lua TEST PERCENT [BUILD_COMMAND...]
-- Export PYTHON if the tests' interpreter is not the python3 on PATH.
local outlast = require "outlast"

local GOOD, BAD, SKIP, ABORT = 0, 1, 125, 255

local function judge(test, percent, ...)
  local limit = assert(tonumber(percent), "usage: git-bisect-step.lua TEST PERCENT [BUILD...]")
  if ... and not outlast.command { show = true, always = true, ... }.ok then
    return SKIP
  end
  local git = outlast.command { "git", "rev-parse", "--git-dir", "HEAD", always = true }
  local folder, commit = assert(git.ok and git.output, git.problem):match "([^\n]+)\n(%x+)\n$"

  -- Run more trials only while PERCENT is within the rate's confidence interval.
  for _, trials in ipairs { 12, 36, 108 } do
    local out = ("%s/outlast/%s-%d-%d"):format(folder, commit, os.time(), trials)
    local result =
      outlast.experiment { targets = test, trials = trials, python = os.getenv "PYTHON", out = out }
    local rate = result.arms[1]
    print(("%.10s: %d of %d trials failed"):format(commit, rate.failures, rate.trials))
    if rate.trials == 0 then
      return SKIP
    elseif rate.low > limit or rate.high < limit then
      return rate.low > limit and BAD or GOOD
    end
  end
  return SKIP
end

-- git would treat an error's exit status as a bad commit, but the cause may be a faulty GPU.
local ok, verdict = pcall(judge, ...)
if not ok then
  io.stderr:write(tostring(verdict), "\n")
end
return ok and verdict or ABORT
