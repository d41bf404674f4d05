--- Which tests run_tests.py's options ask for, as options of `run`.
local Folder = require "outlast.store.folder"
local Results = require "outlast.store.results"
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local lists = require "outlast.store.lists"
local matching = require "outlast.engine.plan.matching"
local paths = require "outlast.util.paths"
local rerun = require "outlast.engine.rerun"
local say = require "outlast.util.say"
local sources = require "outlast.query.sources"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"
local words = require "outlast.util.words"

local DEFAULT = { "inductor/test_torchinductor.py" }

--- Those that PyTorch's CI runs with `run_test.py --inductor`.
local WRAPPING = "PYTORCH_TEST_WITH_INDUCTOR"
local WRAPPED = { "test_modules.py", "test_ops.py", "test_ops_gradients.py", "test_torch.py" }

--- Those of ROCm's nightly check of Triton.
local TRITON_NIGHTLY = {
  "inductor/test_torchinductor.py",
  "inductor/test_flex_attention.py",
  "inductor/test_max_autotune.py",
  "inductor/test_aot_inductor.py",
  "inductor/test_flex_decoding.py",
  "inductor/test_torchinductor_codegen_dynamic_shapes.py",
  "inductor/test_torchinductor_opinfo.py",
}

--- The policy keeps a folder to the files that the checkout registers.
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
        .. "cannot go with -i or another --include flag"
    )
  elseif options.include_inductor_wrapped_tests then
    names = WRAPPED
    chosen.env = tables.overlay({ [WRAPPING] = "1" }, options.env or {})
  end
  local folder = options.pytorch_path .. "/test"
  for index, name in ipairs(names[1] and names or DEFAULT) do
    local path = paths.absolute(name, folder)
    if not file.kind(test_ids.suite_of(path)) then
      failure.raise("there is no %s: files are named from the checkout's `test` folder", path)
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

--- If outlast wrote the log, its quarantined tests stay so, and wrapped ones are wrapped again.
---@param options outlast.PytorchOptions
---@return outlast.Options
local function from_log(options)
  local name, ids = options.rerun_failed --[[@as string]], {}
  local merged, beside = sources.read(name, { by_order = true }), Folder.at(name .. ".run")
  for result in merged:each "failures" do
    local is_timeout = result.state == "timedout"
    local is_wanted = result.state == "failed" or is_timeout and options.rerun_include_timeouts
    ids[#ids + 1] = is_wanted and result.node or nil
  end
  local tally = merged:tally()
  local others = tally.bad - tally.failed - tally.timedout
  merged:close()
  if tally.total == 0 then
    error(failure.new(name .. " has no test's result", failure.status.no_tests))
  elseif others > 0 then
    local warning = "warning: this leaves out %s with an error or no verdict; see `outlast rerun`"
    say(warning, words.count(others, "test"))
  end
  if not ids[1] and tally.timedout > 0 then
    say("--rerun-include-timeouts would run %s again", words.count(tally.timedout, "test"))
  end
  local earlier = beside:holds_run() and Results.open(beside.name)
  local mode = earlier and (earlier.run.log or {}).mode or "full_suite"
  local flags = earlier and earlier:last("launch").flags or { env = {} }
  return {
    targets = ids,
    env = tables.overlay({ [WRAPPING] = flags.env[WRAPPING] }, options.env or {}),
    log = { mode = mode, rerun_of = name },
    quarantined = earlier and rerun.inheritance(earlier, ids).quarantined or nil,
  }
end

--- As there, a list of IDs gets a process for each.
---@param options outlast.PytorchOptions
---@return outlast.Options
return function(options)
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
