--- The few core dumps that a policy budgets for: which crashes to have again, until it is spent.
local Results = require "outlast.results"
local cases = require "outlast.cases"
local core_index = require "outlast.cores.index"
local failure = require "outlast.failure"
local make_try = require "outlast.cores.try"
local room_for = require "outlast.cores.room"
local say = require "outlast.say"
local vocabulary = require "outlast.vocabulary"
local words = require "outlast.words"

--- For each way of crashing that has not been tried, the test that is easiest to crash again.
---@param results outlast.Results
---@param index outlast.CoreIndex
---@return { signature: string, case: outlast.Case }[]
local function candidates(results, index)
  local seen, found = {}, {}
  for _, try in ipairs(index.tried) do
    seen[try.signature] = true
  end
  local crashed = cases.of_verdicts(results, function(result)
    return result.signals[1] and not vocabulary.is_quarantined(result)
  end)
  for _, group in ipairs(cases.group(results, crashed)) do
    local case = group.cases[1]
    local signature = case.result.signature or case.result.signals[1]
    local is_dumpless = signature == "SIGKILL" or signature == "SIGTERM"
    found[#found + 1] = not (seen[signature] or is_dumpless)
        and { signature = signature, case = case }
      or nil
    seen[signature] = true
  end
  return found
end

---@param try outlast.CoreTry
---@param name string the run folder's
local function tell(try, name)
  for _, dump in ipairs(try.dumps) do
    local format = "kept a %s core of %s%s: %s/%s%s"
    local cut = dump.cut and ", cut short by the budget" or ""
    local traced = dump.backtrace and ", with its backtrace beside it" or ""
    say(format, dump.of, words.bytes(dump.bytes), cut, name, dump.file, traced)
  end
  if try.problem then
    say("no core of %s: %s", try.signature, try.problem)
  end
end

--- After a launch. A signature is tried once, whatever comes of it: the try may take the host down.
---@param folder outlast.Folder
---@param settings outlast.Settings
---@return boolean changed
return function(folder, settings)
  local results, policy = Results.restore(folder, true), settings.stack.policy
  local index, changed = core_index.read(folder), false
  for _, candidate in ipairs(candidates(results, index)) do
    local kept = 0
    for _, try in ipairs(index.tried) do
      kept = kept + (try.dumps[1] and 1 or 0)
    end
    if kept >= policy.cores.keep then
      break
    end
    changed = true
    local room, obstacle = room_for(folder, policy, index)
    index.obstacle = obstacle
    if index.obstacle then
      say("no core of %s can be kept: %s", candidate.signature, index.obstacle)
      core_index.write(folder, index)
      break
    end
    local try = {
      signature = candidate.signature,
      node = candidate.case.result.node,
      folder = ("cores/%d-%s"):format(#index.tried + 1, words.slug(candidate.signature)),
      dumps = {},
      problem = "its rerun never ended",
    }
    table.insert(index.tried, try)
    core_index.write(folder, index)
    say("for a core of %s, running %s again", try.signature, try.node)
    local problem = failure.catch(make_try, results, settings, candidate.case, try, room)
    try.problem = try.problem and problem and problem.message or try.problem
    core_index.write(folder, index)
    tell(try, folder.name)
    if problem then
      error(problem)
    end
  end
  return changed
end
