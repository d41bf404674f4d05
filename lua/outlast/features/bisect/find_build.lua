--- Searches for the first build in which a test fails. docs/builds.md describes the method.
local stats = require "outlast.core.stats"
local tables = require "outlast.util.tables"

--- NEAR is a share of all the builds.
local SHORT_LIST, NEAR = 64, 1 / 8

--- If this many are passed over before any can be tried, the install command is probably wrong.
local MOST_BLOCKED = 16

--- What is known of one build.
---@class outlast.BuildState: outlast.Sample
---@field passed_over? string why it cannot be tried
---@field obstacle? "install"|"test"|"cause" the kind of that reason

--- What the search needs. A simulation has the same.
---@class outlast.BuildTester
---@field builds outlast.BuildState[] from the oldest
---@field try fun(self: table, index: integer) installs the build if needed, and runs a trial
---@field costs fun(self: table): number, number, integer? seconds for an install and for a trial,
--- and the build that is installed

--- Builds are positions in the list.
---@class outlast.BuildAnswer
---@field verdict "found"|"range"|"not-a-regression"|"not-reproduced"|"blocked"
---@field first? integer the first bad build is from this one
---@field last? integer to this one
---@field confidence? number

---@param build outlast.BuildState
---@return boolean
local function has_failed(build)
  return build.failures > 0
end

--- The newest build that may still show the failure. Until any build has been tried fully, the
--- steps back double, so that a long stretch of bad installs costs few.
---@param builds outlast.BuildState[]
---@param trials integer
---@return integer?
---@return boolean has_tried_any
local function next_to_reproduce(builds, trials)
  local clean, newest, passed_over = 0, nil, 0
  for index, build in ipairs(builds) do
    clean = build.trials >= trials and index or clean
    newest = not build.passed_over and index or newest
    passed_over = passed_over + (build.passed_over and 1 or 0)
  end
  if clean > 0 then
    return newest and newest > clean and newest or nil, true
  end
  local index, step = #builds, 1
  while index > 1 and builds[index].passed_over do
    index, step = math.max(index - step, 1), 2 * step
  end
  return not builds[index].passed_over and index or passed_over < MOST_BLOCKED and newest or nil,
    false
end

--- In a long list, a test that is missing or fails in another way in two builds that are near each
--- other is taken to do so between them too. That can only widen a range. Installs fail more at
--- random, so each is tried.
---@param builds outlast.BuildState[]
---@return outlast.BuildState[]
local function with_stretches(builds)
  local filled, last = tables.join(builds), nil
  for index, build in ipairs(#builds > SHORT_LIST and builds or {}) do
    local is_same = last and build.passed_over and build.passed_over == builds[last].passed_over
    local is_stretch = is_same and build.obstacle ~= "install" and index - last <= #builds * NEAR
    for between = is_stretch and last + 1 or index, index - 1 do
      filled[between] = { failures = 0, trials = 0, passed_over = build.passed_over }
    end
    last = (build.passed_over or build.trials > 0) and index or last
  end
  return filled
end

---@param builds outlast.BuildState[]
---@param belief outlast.Belief
---@return outlast.BuildAnswer
local function answer_of(builds, belief)
  local first, last = belief.first, belief.oldest_failed
  local all_fail_otherwise = first == 1
  for index = first, last - 1 do
    all_fail_otherwise = all_fail_otherwise and builds[index].obstacle == "cause"
  end
  first = all_fail_otherwise and last or first
  local verdict = last == 1 and "not-a-regression" or first == last and "found" or "range"
  return { verdict = verdict, first = first, last = last, confidence = belief.confidence }
end

---@param tester outlast.BuildTester
---@param wanted { trials: integer, confidence: number }
---@return outlast.BuildAnswer
return function(tester, wanted)
  local builds = tester.builds
  while not tables.any(builds, has_failed) do
    local index, has_tried_any = next_to_reproduce(builds, wanted.trials)
    if not index then
      return { verdict = has_tried_any and "not-reproduced" or "blocked" }
    end
    tester:try(index)
  end
  while builds[1].trials == 0 and not builds[1].passed_over do
    tester:try(1)
  end
  while true do
    local known = with_stretches(builds)
    local belief = stats.first_bad(known, tester:costs())
    if belief.confidence >= wanted.confidence then
      return answer_of(known, belief)
    end
    tester:try(belief.next)
  end
end
