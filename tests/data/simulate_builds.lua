-- Runs the real search for a first bad build on made-up builds, beside git bisect's way.
--   outlast script simulate_builds.lua RATE SEARCHES INSTALL_SECONDS
-- A trial takes one second. It prints JSON, with the means of each way.
local find_build = require "outlast.features.bisect.find_build"
local json = require "outlast.core.json"

local BUILDS, MOST_REPEATS = 64, 40
local rate, searches, install_seconds =
  table.unpack(require("outlast.util.tables").map({ ... }, tonumber))
math.randomseed(1)

local function search(culprit)
  local tester = { builds = {}, trials = 0, installs = 0 }
  for index = 1, BUILDS do
    tester.builds[index] = { failures = 0, trials = 0 }
  end
  function tester:try(index)
    local build = self.builds[index]
    self.installs = self.installs + (self.installed == index and 0 or 1)
    self.installed, self.trials, build.trials = index, self.trials + 1, build.trials + 1
    build.failures = build.failures + (index >= culprit and math.random() < rate and 1 or 0)
  end
  function tester:costs()
    return install_seconds, 1, self.installed
  end
  local found = find_build(tester, { trials = 50, confidence = 0.99 })
  return found.verdict == "found" and found.last, tester.trials, tester.installs
end

-- It is told that the ends are good and bad. Its `trials` are those until a build's first failure,
-- and without that saving it would take `repeats` for each install.
local function halve(culprit, repeats)
  local good, bad, trials, installs = 1, BUILDS, 0, 0
  while bad - good > 1 do
    local middle, has_failed, count = (good + bad) // 2, false, 0
    while not has_failed and count < repeats do
      has_failed, count = middle >= culprit and math.random() < rate, count + 1
    end
    good, bad = has_failed and good or middle, has_failed and middle or bad
    trials, installs = trials + count, installs + 1
  end
  return bad, trials, installs
end

local function means(count, way, ...)
  local sums = { right = 0, trials = 0, installs = 0 }
  for _ = 1, count do
    local culprit = math.random(2, BUILDS)
    local found, trials, installs = way(culprit, ...)
    sums.right = sums.right + (found == culprit and 1 or 0)
    sums.trials, sums.installs = sums.trials + trials, sums.installs + installs
  end
  return {
    right = sums.right / count,
    trials = sums.trials / count,
    installs = sums.installs / count,
  }
end

local found = { outlast = means(searches, search), git = {} }
for repeats = 1, MOST_REPEATS do
  found.git[repeats] = means(2 * searches, halve, repeats)
end
print(json.encode(found))
