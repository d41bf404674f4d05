--- Gets core dumps after a launch, within the policy's budget. Each try is a small rerun of one
--- crashing test, so it has the health checks, deadlines and journal of any run.
local HelperRunner = require "outlast.util.helper_runner"
local Results = require "outlast.store.results"
local cases = require "outlast.query.cases"
local command = require "outlast.util.command"
local core_dumps = require "outlast.store.core_dumps"
local deadlines = require "outlast.model.deadlines"
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local mask = require "outlast.core.mask"
local paths = require "outlast.util.paths"
local rerun = require "outlast.engine.rerun"
local run = require "outlast.engine"
local say = require "outlast.util.say"
local states = require "outlast.model.states"
local stops = require "outlast.model.stops"
local system = require "outlast.core.system"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"
local words = require "outlast.util.words"

local cores = {}

--- Writing a GPU dump can delay the exit of a crashed process by minutes.
local DUMP_SECONDS, BACKTRACE_SECONDS = 600, 120

--- A smaller dump would not even contain the stacks.
local MIN_BYTES = 1 << 20

--- core_pattern must be a plain name. Only then is a dump written to the working directory.
---@return string?
local function host_problem()
  local _, pattern = failure.catch(file.read, "/proc/sys/kernel/core_pattern")
  pattern = words.trim(pattern or "")
  if system.host().cores_forbidden then
    return "the hard limit on core dumps is 0: raise it, as with `docker run --ulimit core=-1`"
  elseif pattern == "" or pattern:find "^[|@]" or pattern:find "/" then
    local advice = "the host's core_pattern is %s, so no dump would go to the run folder: "
      .. "on the host, run `sysctl kernel.core_pattern=core`"
    return advice:format(words.quote(pattern))
  end
  return nil
end

---@param folder outlast.Folder
---@param policy outlast.Policy
---@param index outlast.CoreIndex
---@return integer bytes
---@return string? obstacle
local function available_bytes(folder, policy, index)
  local budget, min_free = policy.cores.max_bytes or math.huge, policy.cores.min_free or 0
  for _, try in ipairs(index.tried) do
    for _, dump in ipairs(try.dumps) do
      budget = budget - (file.facts(folder:file(dump.file)) or { stored = 0 }).stored
    end
  end
  for _, rule in pairs(policy.stop) do
    min_free = math.max(min_free, type(rule) == "table" and rule.floor or 0)
  end
  local free = (file.free_bytes(folder.path) or 0) - min_free
  local why = budget < MIN_BYTES and "cores.max_bytes is used up"
    or free < MIN_BYTES and ("the disk must keep %s free"):format(words.bytes(min_free))
  local bytes = math.floor(math.min(budget, free, system.host().core_limit or math.huge))
  return bytes, host_problem() or why or nil
end

--- For each cause of a crash that has not been tried, the test that is easiest to crash again.
---@param results outlast.Results
---@param index outlast.CoreIndex
---@return { signature: string, cause_id: string, case: outlast.Case }[]
local function candidates(results, index)
  local seen, found = {}, {}
  for _, try in ipairs(index.tried) do
    seen[try.cause_id or try.signature] = true
  end
  local crashed = cases.of_verdicts(results, function(result)
    return result.signals[1] and not states.is_quarantined(result)
  end)
  for _, group in ipairs(cases.group(results, crashed)) do
    local case = group.cases[1]
    local signature = case.result.signature or case.result.signals[1]
    local leaves_no_dump = signature == "SIGKILL" or signature == "SIGTERM"
    if not (seen[group.id] or seen[signature] or leaves_no_dump) then
      found[#found + 1] = { signature = signature, cause_id = group.id, case = case }
    end
  end
  return found
end

--- The test runs in a folder with a link to each entry of the run's directory. So it finds its
--- files, and its dumps cannot replace the user's files.
---@param results outlast.Results
---@param launch outlast.Context
---@param case outlast.Case
---@param try_path string the try's folder
---@param bytes integer for each dump
---@return outlast.Outcome
local function crash_again(results, launch, case, try_path, bytes)
  local deadline = deadlines.of_test(results:last "launch" --[[@as table]], case.result.node)
  local env = {
    HSA_DISABLE_COREDUMP_ON_EXCEPTION = false,
    HSA_COREDUMP_PATTERN = try_path:gsub("%%", "%%%%") .. "/work/gpucore.%p",
  }
  file.make_folder(try_path .. "/work")
  for _, name in ipairs(file.list(results.run.directory)) do
    file.make_link(paths.absolute(name, results.run.directory), try_path .. "/work/" .. name)
  end
  return run.start({
    out = try_path .. "/run",
    env = tables.overlay(launch.options.env or {}, env),
    jobs = 1,
    start = "cold",
    batch_mode = "file",
    retry_attempts = 0,
    per_test_timeout = deadline and deadline + DUMP_SECONDS,
    is_nested = true,
    dumps = { directory = try_path .. "/work", bytes = bytes },
    has_next = function()
      return true
    end,
  }, {
    request = "cores",
    inherit = function()
      return rerun.inheritance(results, cases.nodes(case))
    end,
  })
end

---@param results outlast.Results
---@param launch outlast.Context
---@param node string
---@param dump outlast.Dump
---@return string?
local function backtrace_of(results, launch, node, dump)
  local survey = results:last "survey" or {}
  local program = results.run.adapter and paths.absolute(test_ids.suite_of(node), survey.root)
  local search = (os.getenv "PATH" or "") .. ":/opt/rocm/bin"
  local debugger = paths.program("rocgdb", search, "/")
    or dump.of == "CPU" and paths.program("gdb", search, "/")
  if not debugger then
    return nil
  end
  program = program or survey.executable or results:last("launch").python.path
  local arguments = { debugger, "-nx", "-batch", "-ex", "thread apply all backtrace 200" }
  local checked =
    { words = tables.join(arguments, { program, dump.path }), env = { DEBUGINFOD_URLS = false } }
  return HelperRunner.run_task(launch.policy.timeouts, function(helpers)
    return command.run(helpers, checked, { timeout = BACKTRACE_SECONDS }).output
  end)
end

--- Moves the dumps that fit the budget out of the working directory, and masks their secrets.
---@param results outlast.Results
---@param launch outlast.Context
---@param try outlast.CoreTry
---@param max_bytes integer
local function keep_dumps(results, launch, try, max_bytes)
  local folder = results.folder
  for _, dump in ipairs(core_dumps.within(folder:file(try.folder .. "/work"), 0, true)) do
    local kept = { file = try.folder .. "/" .. dump.name, of = dump.of, bytes = dump.size }
    if dump.stored <= max_bytes and os.rename(dump.path, folder:file(kept.file)) then
      max_bytes, dump.path = max_bytes - dump.stored, folder:path_of(kept.file)
      kept.cut = core_dumps.lacks_segments(dump) or nil
      try.dumps[#try.dumps + 1] = kept
      mask.hide_in_file(dump.path)
      local backtrace = backtrace_of(results, launch, try.node, dump)
      if backtrace then
        kept.backtrace = kept.file .. ".backtrace.txt"
        file.write(folder:file(kept.backtrace), mask.hide(backtrace))
      end
    end
  end
end

--- Runs the test again, keeps its dumps, and fills in `try`.
---@param results outlast.Results
---@param launch outlast.Context
---@param case outlast.Case
---@param try outlast.CoreTry
---@param max_bytes integer
local function make_try(results, launch, case, try, max_bytes)
  local try_path = results.folder:path_of(try.folder)
  local _ <close> = failure.finally(file.remove, try_path .. "/work")
  -- The limit is for each dump, and a GPU test can leave two. A file needs a little extra space.
  local limit = (max_bytes - max_bytes // 64) // (results:last("launch").gpus[1] and 2 or 1)
  local outcome = crash_again(results, launch, case, try_path, limit)
  keep_dumps(results, launch, try, max_bytes)
  local why = outcome.bad > 0 and "it left no dump in its working directory"
    or "it did not crash again"
  try.problem = not try.dumps[1] and why or nil
  if outcome.status > failure.status.stopped or stops.is_final(outcome.stop) then
    try.problem = try.problem and "its rerun was stopped or interrupted"
    error(failure.new(outcome.stop and outcome.stop.reason or "interrupted", outcome.status))
  end
end

---@param try outlast.CoreTry
---@param name string the run folder's
local function print_try(try, name)
  for _, dump in ipairs(try.dumps) do
    local format = "kept a %s core of %s%s: %s/%s%s"
    local cut = dump.cut and ", truncated by the budget" or ""
    local traced = dump.backtrace and ", with its backtrace beside it" or ""
    say(format, dump.of, words.bytes(dump.bytes), cut, name, dump.file, traced)
  end
  if try.problem then
    say("no core of %s: %s", try.signature, try.problem)
  end
end

--- Each cause is tried only once, whatever the result, because a try may crash the host.
---@param launch outlast.Context
---@return boolean changed
local function capture_all(launch)
  local folder, policy = launch.folder, launch.policy
  local results = Results.restore(folder, true)
  local index, changed = core_dumps.read_index(folder), false
  for _, candidate in ipairs(candidates(results, index)) do
    local kept = tables.map(index.tried, function(try)
      return try.dumps[1]
    end)
    if #kept >= policy.cores.keep then
      break
    end
    changed = true
    local max_bytes, obstacle = available_bytes(folder, policy, index)
    index.obstacle = obstacle
    if index.obstacle then
      say("no core of %s can be kept: %s", candidate.signature, index.obstacle)
      core_dumps.write_index(folder, index)
      break
    end
    local try = {
      signature = candidate.signature,
      cause_id = candidate.cause_id,
      node = candidate.case.result.node,
      folder = ("cores/%d-%s"):format(#index.tried + 1, words.slug(candidate.signature)),
      dumps = {},
      problem = "its rerun did not finish",
    }
    table.insert(index.tried, try)
    core_dumps.write_index(folder, index)
    say("to get a core of %s, running %s again", try.signature, try.node)
    local problem = failure.catch(make_try, results, launch, candidate.case, try, max_bytes)
    try.problem = try.problem and problem and problem.message or try.problem
    core_dumps.write_index(folder, index)
    print_try(try, folder.name)
    if problem then
      error(problem)
    end
  end
  return changed
end

---@param launch outlast.Context
---@param outcome outlast.Outcome
---@return boolean changed
function cores.after_launch(launch, outcome)
  local stop = outcome.stop
  local is_safe = not (stop and (stops.is_final(stop) or stop.healthy == false))
  local is_wanted = launch.is_last and is_safe and not launch.results().kind.trial_mode
  return is_wanted and failure.within("cannot get more core dumps", capture_all, launch) or false
end

return cores
