--- One try for a core dump: a small rerun of one crashing test, which so has the health gates, the
--- deadlines and the journal of any run.
local Errands = require "outlast.errands"
local cases = require "outlast.cases"
local command = require "outlast.command"
local failure = require "outlast.failure"
local file = require "outlast.core.file"
local mask = require "outlast.core.mask"
local paths = require "outlast.paths"
local recognise = require "outlast.cores.recognise"
local rerun = require "outlast.run.rerun"
local run = require "outlast.run"
local stopping = require "outlast.run.stopping"
local tables = require "outlast.tables"
local vocabulary = require "outlast.vocabulary"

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
---@param settings outlast.Settings
---@param case outlast.Case
---@param place string the try's folder
---@param bytes integer for each dump
---@return outlast.Outcome
local function crash_again(results, settings, case, place, bytes)
  local deadline = settings.stack.policy.timeouts.test
  local env = {
    HSA_DISABLE_COREDUMP_ON_EXCEPTION = false,
    HSA_COREDUMP_PATTERN = place:gsub("%%", "%%%%") .. "/work/gpucore.%p",
  }
  mirror(results.run.directory, place .. "/work")
  return run.start({
    out = place .. "/run",
    env = tables.overlay(settings.options.env or {}, env),
    jobs = 1,
    start = "cold",
    batch_mode = "file",
    retry_attempts = 0,
    per_test_timeout = deadline and deadline + DUMP_SECONDS,
    dumps = { directory = place .. "/work", bytes = bytes },
    goes_on = function()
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
---@param settings outlast.Settings
---@param node string
---@param dump outlast.Dump
---@return string?
local function backtrace_of(results, settings, node, dump)
  local survey = results:last "survey" or {}
  local program = results.run.adapter and paths.absolute(vocabulary.suite_of(node), survey.root)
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
    and Errands.conduct(settings.stack.policy.timeouts, function(errands)
      return command.run(errands, checked, { timeout = BACKTRACE_SECONDS }).output
    end)
  return printed or nil
end

--- Moves the dumps that fit out of the mirror, with their secrets hidden.
---@param results outlast.Results
---@param settings outlast.Settings
---@param try outlast.CoreTry
---@param room integer
local function keep_dumps(results, settings, try, room)
  local folder = results.folder
  for _, dump in ipairs(recognise.within(folder:file(try.folder .. "/work"), 0, true)) do
    local kept = { file = try.folder .. "/" .. dump.name, of = dump.of, bytes = dump.size }
    if dump.stored <= room and os.rename(dump.path, folder:file(kept.file)) then
      room, dump.path = room - dump.stored, folder:path_of(kept.file)
      kept.cut = recognise.lacks_segments(dump) or nil
      try.dumps[#try.dumps + 1] = kept
      mask.hide_in_file(dump.path)
      local backtrace = backtrace_of(results, settings, try.node, dump)
      if backtrace then
        kept.backtrace = kept.file .. ".backtrace.txt"
        file.write(folder:file(kept.backtrace), mask.hide(backtrace))
      end
    end
  end
end

--- Fills in `try`.
---@param results outlast.Results
---@param settings outlast.Settings
---@param case outlast.Case
---@param try outlast.CoreTry
---@param room integer
return function(results, settings, case, try, room)
  local place = results.folder:path_of(try.folder)
  local _ <close> = failure.finally(file.remove, place .. "/work")
  -- The limit is for each dump, and a GPU's comes beside the CPU's. A file takes a little more.
  local limit = (room - room // 64) // (settings.machine.gpus[1] and 2 or 1)
  local made = crash_again(results, settings, case, place, limit)
  keep_dumps(results, settings, try, room)
  try.problem = not try.dumps[1]
      and (made.bad > 0 and "it left no dump in its working directory" or "it did not crash again")
    or nil
  if made.status > failure.status.stopped or stopping.is_final(made.stop) then
    try.problem = try.problem and "its rerun was cut short"
    error(failure.new(made.stop and made.stop.reason or "interrupted", made.status))
  end
end
