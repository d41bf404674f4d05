--- The few core dumps that a policy budgets for: which crashes to have again, until it is spent.
local Results = require "outlast.store.results"
local cases = require "outlast.query.cases"
local core_dumps = require "outlast.store.core_dumps"
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local make_try = require "outlast.features.cores.capture"
local say = require "outlast.util.say"
local states = require "outlast.model.states"
local stops = require "outlast.model.stops"
local system = require "outlast.core.system"
local words = require "outlast.util.words"

--- With less room than this, a dump would not have even the stacks.
local MIN_BYTES = 1 << 20

--- Only a plain name puts a dump into the working directory, where it can be kept to a budget.
---@return string?
local function obstacle_of_host()
  local _, pattern = failure.catch(file.read, "/proc/sys/kernel/core_pattern")
  pattern = words.trim(pattern or "")
  if system.host().cores_forbidden then
    return "the hard limit on core dumps is 0: raise it, as with `docker run --ulimit core=-1`"
  elseif pattern == "" or pattern:find "^[|@]" or pattern:find "/" then
    local advice = "the host's core_pattern is %s, so no dump would land in the run folder: "
      .. "on the host, `sysctl kernel.core_pattern=core`"
    return advice:format(words.quote(pattern))
  end
  return nil
end

---@param folder outlast.Folder
---@param policy outlast.Policy
---@param index outlast.CoreIndex
---@return integer bytes
---@return string? obstacle
local function room_for(folder, policy, index)
  local budget, floor = policy.cores.max_bytes or math.huge, policy.cores.min_free or 0
  for _, try in ipairs(index.tried) do
    for _, dump in ipairs(try.dumps) do
      budget = budget - (file.facts(folder:file(dump.file)) or { stored = 0 }).stored
    end
  end
  for _, rule in pairs(policy.stop) do
    floor = math.max(floor, type(rule) == "table" and rule.floor or 0)
  end
  local spare = (file.free_bytes(folder.path) or 0) - floor
  local why = budget < MIN_BYTES and "cores.max_bytes is used up"
    or spare < MIN_BYTES and ("the disk must keep %s free"):format(words.bytes(floor))
  local bytes = math.floor(math.min(budget, spare, system.host().core_limit or math.huge))
  return bytes, obstacle_of_host() or why or nil
end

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
    return result.signals[1] and not states.is_quarantined(result)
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
---@param launch outlast.Context
---@return boolean changed
local function capture_all(launch)
  local folder, policy = launch.folder, launch.policy
  local results = Results.restore(folder, true)
  local index, changed = core_dumps.read_index(folder), false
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
      core_dumps.write_index(folder, index)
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
    core_dumps.write_index(folder, index)
    say("for a core of %s, running %s again", try.signature, try.node)
    local problem = failure.catch(make_try, results, launch, candidate.case, try, room)
    try.problem = try.problem and problem and problem.message or try.problem
    core_dumps.write_index(folder, index)
    tell(try, folder.name)
    if problem then
      error(problem)
    end
  end
  return changed
end

---@param launch outlast.Context
---@param made outlast.Outcome
---@return boolean changed
return function(launch, made)
  local is_safe = not (made.stop and (stops.is_final(made.stop) or made.stop.healthy == false))
  local is_wanted = launch.is_last and is_safe and not launch.results().kind.trial_mode
  return is_wanted and failure.within("no more cores", capture_all, launch) or false
end
