--- Chooses what an explanation is about: each cause, and a few of its tests.
local Results = require "outlast.store.results"
local failure = require "outlast.util.failure"
local frozen_copies = require "outlast.store.frozen_copies"
local merged_suites = require "outlast.engine.merged_suites"
local only = require "outlast.query.only"
local signatures = require "outlast.core.signatures"
local states = require "outlast.model.states"
local tables = require "outlast.util.tables"

local targets = {}

local MAX_CANDIDATES, MAX_NEIGHBOURS = 3, 5

---@class outlast.Candidate
---@field node string
---@field search string the name of the search in the arms of its trials
---@field seconds number how long it took in its run
---@field gpu? string on which it failed
---@field process? integer the position of its process in the plan's `processes`
---@field earlier? integer how many tests of that process ran before it

---@class outlast.ExplainTarget
---@field cause_id string
---@field tests integer
---@field message string
---@field name? string
---@field signature? string
---@field state string
---@field kernel? string that the run's output names
---@field parameters? string[]
---@field neighbours? string[] tests that passed, whose names differ in one word
---@field candidates outlast.Candidate[] the best first
---@field left_out? string[] the steps that the policy does not apply to it

--- The easiest tests. A second file comes before a second test of the first file, since it is more
--- likely to show that a cause is several faults.
---@param results outlast.ResultList by ease
---@return string[]
local function easiest(results)
  local ids = { results[1].node }
  for index, file in ipairs(results:groups "suite") do
    ids[#ids + 1] = index <= MAX_CANDIDATES and file.results:sorted("ease")[1].node or nil
  end
  return tables.unique(tables.join(ids, results:ids(MAX_CANDIDATES)))
end

--- A word that all of a cause's tests have counts only if a test passes with another in its place,
--- unless no test that passed is so near.
---@param results outlast.ResultList by ease
---@return string[]? parameters
---@return string[]? neighbours
local function contrast(results)
  local neighbours, shared = results:neighbours(), results:shared_words()
  local is_shared, parameters = tables.set(shared), {}
  local useful = tables.map(neighbours, function(neighbour)
    local is_index = results[1].node:match "/(%d+)$" == neighbour.word -- GoogleTest's, of a value
    local counts = not is_index and (#results == 1 or is_shared[neighbour.word])
    parameters[#parameters + 1] = counts and neighbour.word or nil
    return counts and neighbour.node
  end)
  parameters = parameters[1] and tables.unique(parameters) or shared
  return parameters[1] and parameters,
    useful[1] and table.move(useful, 1, MAX_NEIGHBOURS, 1, {}) or nil
end

---@param verdicts outlast.Merged
---@param results outlast.ResultList of one cause
---@param tests integer how many have that cause
---@return outlast.ExplainTarget
local function describe(verdicts, results, tests)
  results = results:sorted "ease"
  local first, candidates = results[1], {}
  for _, node in ipairs(easiest(results)) do
    local result = verdicts:get(node) --[[@as outlast.Result]]
    if #candidates < MAX_CANDIDATES then
      table.insert(candidates, { node = node, seconds = result.duration, gpu = result.gpu })
    end
  end
  local parameters, neighbours
  if #results > 1 or not (first.flaky or first.order_dependent) then
    parameters, neighbours = contrast(results)
  end
  return {
    cause_id = first.cause_id,
    tests = tests,
    message = signatures.normalise(first.cause),
    name = first.cause_name,
    signature = first.signature,
    state = first.flaky and "flaky" or first.state,
    kernel = first.kernel,
    parameters = parameters,
    neighbours = neighbours,
    candidates = candidates,
  }
end

--- A test that --node names is explained on its own, even if another has the same cause.
---@param origin outlast.Origin
---@param named string
---@param by_cause table<string, outlast.ResultList>
---@return outlast.ExplainTarget
local function of_node(origin, named, by_cause)
  local result = origin.verdicts:expect(named, origin.folder.name)
  if not (result.cause_id and (states.is_failure(result) or result.flaky)) then
    local problem = "%s did not fail in %s (%s), so there is nothing to explain"
    failure.raise(problem, result.node, origin.folder.name, result.reason or result.state)
  end
  local all = by_cause[result.cause_id]
  return describe(origin.verdicts, all:named(result.node), #all)
end

--- Reads each run's journal once. A merge keeps no order of its own, so it needs its runs' folders.
---@param origin outlast.Origin
---@param nodes string[]
---@return table<string, outlast.BadAttempt?>
local function bad_attempts(origin, nodes)
  if origin.results then
    return origin.results:bad_attempts(nodes)
  end
  local sources_of, by_run, found = merged_suites.source_finder(origin), {}, {}
  for _, node in ipairs(nodes) do
    local each = sources_of(node)[1] or {}
    by_run[each] = by_run[each] or {}
    table.insert(by_run[each], node)
  end
  for each, its_nodes in pairs(by_run) do
    local folder = frozen_copies.original_folder(each)
    if folder then
      local results = Results.open_restored(folder.path)
      found = tables.overlay(found, results:bad_attempts(its_nodes))
      results:close()
    end
  end
  return found
end

--- Notes where each cause's first test failed. Each process is listed only once.
---@param causes outlast.ExplainTarget[]
---@param attempts table<string, outlast.BadAttempt?>
---@return string[][] processes
local function add_processes(causes, attempts)
  local processes, positions = {}, {}
  for _, cause in ipairs(causes) do
    local first = cause.candidates[1]
    local bad = attempts[first.node]
    if bad then
      first.gpu, first.seconds = bad.attempt.gpu, bad.attempt.duration or first.seconds
    end
    if bad and bad.count > 0 then
      positions[bad.process] = positions[bad.process] or #processes + 1
      first.process, first.earlier = positions[bad.process], bad.count
      local listed = processes[first.process] or {}
      processes[first.process] =
        table.move(bad.process, #listed + 1, bad.count, #listed + 1, listed)
    end
  end
  return processes
end

---@param origin outlast.Origin
---@param options outlast.ExplainOptions
---@return outlast.ExplainTarget[] causes the largest first
---@return string[][] processes the tests of each, in order
function targets.choose(origin, options)
  local verdicts, by_cause, named = origin.verdicts, {}, tables.unique(options.node or {})
  for _, group in ipairs(verdicts:list("troubled"):groups "cause") do
    by_cause[group.results[1].cause_id or ""] = group.results
  end
  local causes = tables.map(named, function(node)
    return of_node(origin, node, by_cause)
  end)
  local chosen = (options.only or not named[1]) and only.select(verdicts, options.only)
  for _, group in ipairs(chosen and chosen:only("troubled"):groups "cause" or {}) do
    local all = by_cause[group.results[1].cause_id]
    causes[#causes + 1] = all and describe(verdicts, group.results, #all)
  end
  causes = tables.ranked(causes, function(cause)
    return -cause.tests
  end)

  local counts, firsts = {}, {}
  for index, cause in ipairs(causes) do
    firsts[index] = cause.candidates[1].node
    for _, candidate in ipairs(cause.candidates) do
      counts[cause.cause_id] = (counts[cause.cause_id] or 0) + 1
      candidate.search = ("%s-%d"):format(cause.cause_id, counts[cause.cause_id])
    end
  end
  return causes, add_processes(causes, bad_attempts(origin, firsts))
end

return targets
