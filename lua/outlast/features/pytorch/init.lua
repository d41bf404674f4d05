--- `outlast pytorch`: the command line of PyTorch's runner run_tests.py, turned into a run with the
--- `pytorch` policy, whose folder is beside its log.
local Folder = require "outlast.store.folder"
local choose_tests = require "outlast.features.pytorch.tests"
local environment = require "outlast.util.environment"
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local inventory = require "outlast.gpu.inventory"
local log_format = require "outlast.features.pytorch.log_format"
local mask = require "outlast.core.mask"
local outcome = require "outlast.query.outcome"
local paths = require "outlast.util.paths"
local run = require "outlast.engine"
local say = require "outlast.util.say"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

---@class outlast.PytorchOptions: outlast.Options
---@field log? outlast.LogRecord from the other options
---@field pytorch_path string
---@field csv_file? string
---@field all_tests? boolean
---@field input_files? string[]
---@field include_inductor_all_tests? boolean
---@field include_inductor_wrapped_tests? boolean
---@field include_triton_nightly_inductor_tests? boolean
---@field rerun_failed? string
---@field rerun_include_timeouts? boolean
---@field reruns? integer
---@field log_file? string
---@field no_checkpoint? boolean

--- The run folder for a log that has not been named. The log goes by its name.
---@param options outlast.PytorchOptions
---@return outlast.Folder
local function fresh_folder(options)
  local stamp = os.date "%Y%m%d_%H%M%S"
  local stem = options.rerun_failed and options.rerun_failed:match("[^/]*$"):gsub("%.%w+$", "")
  return Folder.fresh((stem and stem .. ".rerun_" or "test_results_") .. stamp, ".log.run")
end

--- run_tests.py writes over its log, and scripts rely on being able to start afresh. Here the old
--- one is kept, as LOG.1, and so on.
---@param log string
---@param folder outlast.Folder
local function make_room(log, folder)
  local facts, suffixes = file.facts(log) or {}, {}
  if folder.name == log .. ".run" and folder:holds_run() then
    folder:take_lock()
    folder:release_lock()
    suffixes[1] = ".run"
  elseif file.kind(folder.path) then
    folder:expect_unused()
  end
  suffixes[#suffixes + 1] = facts.kind == "file" and facts.size > 0 and "" or nil
  suffixes[#suffixes + 1] = file.kind(log .. ".checkpoint") and ".checkpoint" or nil
  local number = 1
  while file.kind(("%s.%d"):format(log, number)) or file.kind(("%s.%d.run"):format(log, number)) do
    number = number + 1
  end
  for _, suffix in ipairs(suffixes) do
    local kept = ("%s.%d%s"):format(log, number, suffix)
    local renamed, cause = os.rename(log .. suffix, kept)
    if not renamed then
      failure.raise("cannot move the earlier %s aside: %s", log .. suffix, cause)
    end
  end
  if suffixes[1] then
    say("starting afresh: what was called %s is now %s.%d", log, log, number)
  end
end

--- run_tests.py uses one GPU unless it is told otherwise. With none, its workers are just jobs.
---@param options outlast.PytorchOptions
---@return outlast.Options
local function placed(options)
  local place = tables.overlay(options)
  if options.no_gpu then
    place.jobs, place.num_gpus = options.jobs or options.num_gpus, nil
  elseif not (options.num_gpus or options.gpus) then
    place.num_gpus = inventory.take(environment.for_workers(options.env or {}), {}).gpus[1] and 1
  end
  return place
end

---@param nodes string[]
local function print_counts(nodes)
  local classes = {}
  for _, node in ipairs(nodes) do
    local class = node:match("^[^[]*"):match "::(.*)::"
    classes[class or ""] = (classes[class or ""] or 0) + 1
  end
  classes[""] = nil
  io.stdout:write(("Total tests: %d\n"):format(#nodes))
  for class, count in tables.sorted(classes) do
    io.stdout:write(("  %s: %d\n"):format(words.line(class), count))
  end
end

--- Fails now, and not once the tests are running.
---@param path string
local function expect_writable(path)
  file.make_folder(paths.parent(path))
  if file.kind(path) == "folder" then
    failure.raise("--log-file names a folder, %s", path)
  elseif not file.is_writable(file.kind(path) and path or paths.parent(path)) then
    failure.raise("cannot write the log %s: give --log-file another place", path)
  end
end

---@param given outlast.PytorchOptions
---@return outlast.Outcome
return function(given)
  local checkout = paths.absolute(given.pytorch_path)
  if file.kind(checkout .. "/test") ~= "folder" then
    failure.raise("--pytorch-path %s is no checkout: it has no `test` folder", given.pytorch_path)
  elseif given.resume and not (given.log_file or given.out) then
    failure.raise "--resume needs the --log-file of the run to continue"
  end
  local chosen = choose_tests(tables.overlay(given, { pytorch_path = checkout }))
  local options = tables.overlay(placed(given), chosen, {
    directory = checkout,
    policy = tables.join({ "run_tests" }, given.policy or {}),
    retry_attempts = given.reruns,
    take_collected = print_counts,
  })
  local fresh <close> = not given.log_file and fresh_folder(given)
  local name = fresh and fresh.name:match "^(.*)%.run$" or given.log_file --[[@as string]]
  local log = chosen.log --[[@as outlast.LogRecord]]
  options.regex = chosen.regex
  options.out = given.out or not given.collect_only and name .. ".run" or nil
  log.path, log.checkpoint = paths.absolute(name), not given.no_checkpoint
  log.beside = options.out == name .. ".run"
  local function clear()
    if options.log then
      expect_writable(log.path)
      make_room(name, Folder.at(options.out))
    end
  end

  if given.collect_only then
    options.log, options.resume = nil, given.out and given.resume
  elseif given.resume and Folder.at(options.out):holds_run() then
    options.policy = given.policy -- the run has frozen `run_tests`
  elseif given.resume and file.kind(name) then
    say("there is no run folder %s to resume, and a log is not enough", options.out)
  end
  if chosen.targets[1] then
    local function complete(_, first)
      first.log = options.log
    end
    return run.start(options, { make_room = clear, complete = complete })
  end
  say("%s has no failed tests to run again", given.rerun_failed)
  clear()
  if options.log then
    local text = log_format.opening(log, checkout) .. "No failed tests to re-run.\n"
    file.append(log.path, mask.hide(text))
  end
  return outcome.of_nothing(failure.status.ok)
end
