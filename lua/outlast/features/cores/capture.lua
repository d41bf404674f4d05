--- One try for a core dump: a small rerun of one crashing test, which so has the health gates, the
--- deadlines and the journal of any run.
local HelperRunner = require "outlast.util.helper_runner"
local cases = require "outlast.query.cases"
local command = require "outlast.util.command"
local core_dumps = require "outlast.store.core_dumps"
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local mask = require "outlast.core.mask"
local paths = require "outlast.util.paths"
local rerun = require "outlast.engine.rerun"
local run = require "outlast.engine"
local stops = require "outlast.model.stops"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"

--- A GPU's dump can hold the dying process up for minutes.
local DUMP_SECONDS, BACKTRACE_SECONDS = 600, 120

--- A folder of links to all that is in another. Tests that run in it find their files, and their
--- dumps replace nothing of the user's.
---@param original string
---@param path string
local function mirror(original, path)
  file.make_folder(path)
  for _, name in ipairs(file.list(original)) do
    file.make_link(paths.absolute(name, original), path .. "/" .. name)
  end
end

---@param results outlast.Results
---@param launch outlast.Context
---@param case outlast.Case
---@param place string the try's folder
---@param bytes integer for each dump
---@return outlast.Outcome
local function crash_again(results, launch, case, place, bytes)
  local deadline = launch.policy.timeouts.test
  local env = {
    HSA_DISABLE_COREDUMP_ON_EXCEPTION = false,
    HSA_COREDUMP_PATTERN = place:gsub("%%", "%%%%") .. "/work/gpucore.%p",
  }
  mirror(results.run.directory, place .. "/work")
  return run.start({
    out = place .. "/run",
    env = tables.overlay(launch.options.env or {}, env),
    jobs = 1,
    start = "cold",
    batch_mode = "file",
    retry_attempts = 0,
    per_test_timeout = deadline and deadline + DUMP_SECONDS,
    is_nested = true,
    dumps = { directory = place .. "/work", bytes = bytes },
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
  local checked = {
    words = {
      debugger or "",
      "-nx",
      "-batch",
      "-ex",
      "thread apply all backtrace 200",
      program or survey.executable or results:last("launch").python.path,
      dump.path,
    },
    env = { DEBUGINFOD_URLS = false },
  }
  local printed = debugger
    and HelperRunner.run_task(launch.policy.timeouts, function(helpers)
      return command.run(helpers, checked, { timeout = BACKTRACE_SECONDS }).output
    end)
  return printed or nil
end

--- Moves the dumps that fit out of the mirror, with their secrets hidden.
---@param results outlast.Results
---@param launch outlast.Context
---@param try outlast.CoreTry
---@param room integer
local function keep_dumps(results, launch, try, room)
  local folder = results.folder
  for _, dump in ipairs(core_dumps.within(folder:file(try.folder .. "/work"), 0, true)) do
    local kept = { file = try.folder .. "/" .. dump.name, of = dump.of, bytes = dump.size }
    if dump.stored <= room and os.rename(dump.path, folder:file(kept.file)) then
      room, dump.path = room - dump.stored, folder:path_of(kept.file)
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

--- Fills in `try`.
---@param results outlast.Results
---@param launch outlast.Context
---@param case outlast.Case
---@param try outlast.CoreTry
---@param room integer
return function(results, launch, case, try, room)
  local place = results.folder:path_of(try.folder)
  local _ <close> = failure.finally(file.remove, place .. "/work")
  -- The limit is for each dump, and a GPU's comes beside the CPU's. A file takes a little more.
  local limit = (room - room // 64) // (results:last("launch").gpus[1] and 2 or 1)
  local made = crash_again(results, launch, case, place, limit)
  keep_dumps(results, launch, try, room)
  try.problem = not try.dumps[1]
      and (made.bad > 0 and "it left no dump in its working directory" or "it did not crash again")
    or nil
  if made.status > failure.status.stopped or stops.is_final(made.stop) then
    try.problem = try.problem and "its rerun was cut short"
    error(failure.new(made.stop and made.stop.reason or "interrupted", made.status))
  end
end
