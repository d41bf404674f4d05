--- `outlast pytorch`: the command line of PyTorch's runner run_tests.py, turned into a run with the
--- `pytorch` policy, whose folder is next to its log.
local Folder = require "outlast.store.folder"
local Results = require "outlast.store.results"
local environment = require "outlast.util.environment"
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local inventory = require "outlast.gpu.inventory"
local lists = require "outlast.store.lists"
local log_format = require "outlast.features.pytorch.log_format"
local mask = require "outlast.core.mask"
local matching = require "outlast.engine.plan.matching"
local outcome = require "outlast.query.outcome"
local paths = require "outlast.util.paths"
local rerun = require "outlast.engine.rerun"
local run = require "outlast.engine"
local say = require "outlast.util.say"
local sources = require "outlast.query.sources"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"
local words = require "outlast.util.words"

local DEFAULT_FILES = { "inductor/test_torchinductor.py" }

--- The files that PyTorch's CI runs with `run_test.py --inductor`.
local INDUCTOR_VARIABLE = "PYTORCH_TEST_WITH_INDUCTOR"
local WRAPPED_FILES = { "test_modules.py", "test_ops.py", "test_ops_gradients.py", "test_torch.py" }

--- The files of ROCm's nightly check of Triton.
local TRITON_NIGHTLY = {
  "inductor/test_torchinductor.py",
  "inductor/test_flex_attention.py",
  "inductor/test_max_autotune.py",
  "inductor/test_aot_inductor.py",
  "inductor/test_flex_decoding.py",
  "inductor/test_torchinductor_codegen_dynamic_shapes.py",
  "inductor/test_torchinductor_opinfo.py",
}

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

--- For a folder, the policy selects only the files that the checkout registers.
---@param options outlast.PytorchOptions
---@return outlast.Options
local function full_suite(options)
  local names = tables.join(
    options.input_files or {},
    options.include_inductor_all_tests and { "inductor" } or {},
    options.include_triton_nightly_inductor_tests and TRITON_NIGHTLY or {}
  )
  local chosen = { targets = {}, log = { mode = "full_suite" }, regex = options.regex }
  if options.include_inductor_wrapped_tests and names[1] then
    failure.raise(
      "--include-inductor-wrapped-tests sets PYTORCH_TEST_WITH_INDUCTOR=1 for every file, and so "
        .. "cannot be used with -i or another --include flag"
    )
  elseif options.include_inductor_wrapped_tests then
    names = WRAPPED_FILES
    chosen.env = tables.overlay({ [INDUCTOR_VARIABLE] = "1" }, options.env or {})
  end
  local folder = options.pytorch_path .. "/test"
  for index, name in ipairs(names[1] and names or DEFAULT_FILES) do
    local path = paths.absolute(name, folder)
    if not file.kind(test_ids.suite_of(path)) then
      failure.raise("there is no %s: file names are relative to the checkout's `test` folder", path)
    end
    chosen.targets[index] = paths.relative(path, options.pytorch_path)
  end
  return chosen
end

---@param options outlast.PytorchOptions
---@return outlast.Options
local function from_csv(options)
  local name, ids, others = options.csv_file --[[@as string]], {}, {}
  for _, entry in ipairs(lists.read(name)) do
    local reading = entry:find "%]$" and entry or table.remove(matching.readings(entry))
    table.insert(reading:find "%.py::" and ids or others, reading)
  end
  if others[1] then
    local advice = "%s must list whole IDs, such as test/test_a.py::TestA::test_b, and not: %s"
    failure.raise(advice, name, words.line(words.some(others, 5), 300))
  elseif not ids[1] then
    error(failure.new(name .. " lists no tests", failure.status.no_tests))
  end
  return { targets = ids, log = { mode = "csv", csv = name } }
end

--- If outlast wrote the log, its quarantine and PYTORCH_TEST_WITH_INDUCTOR still apply.
---@param options outlast.PytorchOptions
---@return outlast.Options
local function from_log(options)
  local name, ids = options.rerun_failed --[[@as string]], {}
  local merged, folder = sources.read(name, { by_order = true }), Folder.at(name .. ".run")
  for result in merged:each "failures" do
    local is_timeout = result.state == "timedout"
    local is_wanted = result.state == "failed" or is_timeout and options.rerun_include_timeouts
    ids[#ids + 1] = is_wanted and result.node or nil
  end
  local tally = merged:tally()
  local others = tally.bad - tally.failed - tally.timedout
  merged:close()
  if tally.total == 0 then
    error(failure.new(name .. " has no test results", failure.status.no_tests))
  elseif others > 0 then
    local warning = "warning: this leaves out %s with an error or no verdict; see `outlast rerun`"
    say(warning, words.count(others, "test"))
  end
  if not ids[1] and tally.timedout > 0 then
    say("--rerun-include-timeouts would run %s again", words.count(tally.timedout, "test"))
  end
  local earlier = folder:has_run() and Results.open(folder.name)
  local mode = earlier and (earlier.run.log or {}).mode or "full_suite"
  local flags = earlier and earlier:last("launch").flags or { env = {} }
  return {
    targets = ids,
    env = tables.overlay({ [INDUCTOR_VARIABLE] = flags.env[INDUCTOR_VARIABLE] }, options.env or {}),
    log = { mode = mode, rerun_of = name },
    quarantined = earlier and rerun.inheritance(earlier, ids).quarantined or nil,
  }
end

--- The chosen tests, as options of `run`. As in run_tests.py, each listed ID gets its own process.
---@param options outlast.PytorchOptions
---@return outlast.Options
local function choose_tests(options)
  local is_full = options.all_tests
    or (options.input_files or {})[1]
    or options.include_inductor_all_tests
    or options.include_inductor_wrapped_tests
    or options.include_triton_nightly_inductor_tests
  if #tables.keys { full = is_full, csv = options.csv_file, log = options.rerun_failed } ~= 1 then
    failure.raise "give just one of: a CSV file, --all-tests, --rerun-failed LOG"
  elseif is_full then
    return full_suite(options)
  elseif options.regex then
    say "warning: --regex applies only with --all-tests, and is ignored"
  end
  local listed = options.csv_file and from_csv(options) or from_log(options)
  for _, suite in ipairs(test_ids.suites_of(listed.targets)) do
    if not file.kind(paths.absolute(suite, options.pytorch_path)) then
      local advice = "%s lists tests of %s, which is not in %s"
      failure.raise(advice, options.csv_file or options.rerun_failed, suite, options.pytorch_path)
    end
  end
  return tables.overlay(listed, { exact = true, batch_mode = "test" })
end

--- The run folder if there is no --log-file. The log is named after the folder.
---@param options outlast.PytorchOptions
---@return outlast.Folder
local function fresh_folder(options)
  local stamp = os.date "%Y%m%d_%H%M%S"
  local stem = options.rerun_failed and options.rerun_failed:match("[^/]*$"):gsub("%.%w+$", "")
  return Folder.fresh((stem and stem .. ".rerun_" or "test_results_") .. stamp, ".log.run")
end

--- run_tests.py overwrites its log, and scripts rely on getting a new log. Here the old log and its
--- run folder are kept, as LOG.1, LOG.2 and so on.
---@param log string
---@param folder outlast.Folder
local function rotate_log(log, folder)
  local facts, suffixes = file.facts(log) or {}, {}
  if folder.name == log .. ".run" and folder:has_run() then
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
      failure.raise("cannot rename the earlier %s: %s", log .. suffix, cause)
    end
  end
  if suffixes[1] then
    say("starting a new log: the earlier %s is now %s.%d", log, log, number)
  end
end

--- run_tests.py uses one GPU by default. With --no-gpu, --num-gpus gives the number of jobs.
---@param options outlast.PytorchOptions
---@return outlast.Options
local function with_gpu_defaults(options)
  local result = tables.overlay(options)
  if options.no_gpu then
    result.jobs, result.num_gpus = options.jobs or options.num_gpus, nil
  elseif not (options.num_gpus or options.gpus) then
    result.num_gpus = inventory.find(environment.for_workers(options.env or {}), {}).gpus[1] and 1
  end
  return result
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
    failure.raise("cannot write the log %s: choose another --log-file", path)
  end
end

---@param given outlast.PytorchOptions
---@return outlast.Outcome
return function(given)
  local checkout = paths.absolute(given.pytorch_path)
  if file.kind(checkout .. "/test") ~= "folder" then
    failure.raise("--pytorch-path %s is not a checkout: no `test` folder", given.pytorch_path)
  elseif given.resume and not (given.log_file or given.out) then
    failure.raise "--resume needs the --log-file of the run to continue"
  end
  local chosen = choose_tests(tables.overlay(given, { pytorch_path = checkout }))
  local options = tables.overlay(with_gpu_defaults(given), chosen, {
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
  local function prepare_log()
    if options.log then
      expect_writable(log.path)
      rotate_log(name, Folder.at(options.out))
    end
  end

  if given.collect_only then
    options.log, options.resume = nil, given.out and given.resume
  elseif given.resume and Folder.at(options.out):has_run() then
    options.policy = given.policy -- the run has frozen `run_tests`
  elseif given.resume and file.kind(name) then
    say("there is no run folder %s to resume, and a log alone cannot be resumed", options.out)
  end
  if chosen.targets[1] then
    local function complete(_, first)
      first.log = options.log
    end
    return run.start(options, { before_create = prepare_log, complete = complete })
  end
  say("%s has no failed tests to run again", given.rerun_failed)
  prepare_log()
  if options.log then
    local text = log_format.opening(log, checkout) .. "No failed tests to re-run.\n"
    file.append(log.path, mask.hide(text))
  end
  return outcome.of_nothing(failure.status.ok)
end
