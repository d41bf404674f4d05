--- `outlast run`, `resume` and `rerun`.
local answer = require "outlast.cli.answer"
local failure = require "outlast.util.failure"
local flags = require "outlast.cli.flags"
local outlast = require "outlast"
local specs = require "outlast.api.specs"
local tables = require "outlast.util.tables"

local RUN_EXAMPLES = [[
What is in brackets after a flag's help is its default, by the default policy.

Examples:
   outlast run test/inductor --out runs/first --jobs 4 --per-test-timeout 120
   outlast run test/test_ops.py --select failing.txt --retry-attempts 0 -- -m "not slow"
   outlast run test --out runs/nightly --resume]]

local RESUME = [[
Continues a run where it was stopped, interrupted or killed, with the settings and policies
that it froze. Flags change those from now on. No test with a verdict runs again.]]

local RERUN = [[
Runs some of a run's tests again into a new folder, with the settings and policies that the run
froze. Flags override those. Quarantined tests are held back.]]

local RERUN_EXAMPLES = [[
Examples:
   outlast rerun runs/first --only SIGABRT --out runs/aborts --env HIP_FORCE_DEV_KERNARG=1
   outlast rerun runs/first --only missed --out runs/rest --until-settled --batch-mode shard]]

---@param parser table
local function add_rerun(parser)
  local rerun = parser:command("rerun"):summary("Run some tests again."):description(RERUN)
  rerun:usage "Usage: outlast rerun RUN --only WHICH [--out RUN2] [flags]"
  rerun:epilog(RERUN_EXAMPLES)
  rerun:argument("folder", "The run folder."):argname "RUN"
  flags.add(rerun, { specs.only }):count(1)
  rerun
    :option("--out", "The new folder, which must be new or empty (outlast-DATE-TIME).")
    :argname "RUN2"
  rerun:flag("--resume", "Continue RUN2 if it exists; otherwise start it.")
  flags.add(rerun, { specs.until_settled })
  rerun:group("What", flags.add(rerun, tables.join(specs.selecting, specs.holding, specs.ordering)))
  flags.add_policy(rerun)
end

---@param parser table
---@return outlast.Handlers
return function(parser)
  local run = parser:command("run"):summary "Run tests."
  run:description "Runs tests in worker processes, and journals every attempt."
  run:usage "Usage: outlast run TARGET... [--out RUN] [flags] [-- PYTEST_ARGS]"
  run:epilog(RUN_EXAMPLES)
  run:argument("targets", "Test files, folders or IDs, as for pytest."):args("*"):argname "TARGET"
  run
    :option("--out", "The run folder, which must be new or empty (outlast-DATE-TIME).")
    :argname "RUN"
  run:flag("--resume", "Continue RUN if it exists; otherwise start it.")
  flags.add(run, { specs.adapter })
  run:group("What", flags.add(run, tables.join(specs.selecting, specs.holding, specs.ordering)))
  flags.add_policy(run)

  local resume = parser:command("resume"):summary("Continue a run."):description(RESUME)
  resume:usage "Usage: outlast resume RUN [flags]"
  resume:argument("folder", "The run folder."):argname "RUN"
  resume:group("What", flags.add(resume, tables.join(specs.holding, specs.ordering)))
  for _, option in ipairs { flags.add(resume, specs.selecting) } do
    option:hidden(true):action(function()
      failure.raise "a resume cannot select other tests: use --exclude or --defer, or a new run"
    end)
  end
  flags.add_policy(resume)
  add_rerun(parser)

  return {
    run = function(arguments)
      return outlast.run(arguments).status
    end,
    rerun = function(arguments)
      return outlast.rerun(flags.take(arguments, "folder"), arguments).status
    end,
    resume = function(arguments)
      arguments.select = nil -- refused above, but argparse makes a list of it all the same
      return answer(outlast.resume(flags.take(arguments, "folder"), arguments))
    end,
  }
end
