--- The commands that run tests.
local Campaign = require "outlast.store.campaign"
local Folder = require "outlast.store.folder"
local console = require "outlast.core.console"
local failure = require "outlast.util.failure"
local flags = require "outlast.cli.flags"
local outlast = require "outlast"
local specs = require "outlast.api.specs"
local tables = require "outlast.util.tables"

---@type outlast.Commands
local commands = {}

--- Prints what a run of trials found.
---@param outcome outlast.Outcome|outlast.BisectOutcome
---@param format? outlast.Format of the report
---@return integer status
local function print_trial_results(outcome, format)
  console.flush()
  local has_report = outcome.kind == "explain"
    or outcome.kind == "audit"
    or outcome.kind == "experiment" and outcome.completed > 0
  if has_report and outcome.folder then
    io.stdout:write(outlast.report(outcome, { format = format }))
  elseif outcome.kind == "explain" and format == "json" then
    io.stdout:write '{"format": 1, "causes": []}\n'
  elseif outcome.kind == "bisect" then
    for _, node in ipairs(outcome.candidates or outcome.culprits or {}) do
      io.stdout:write(node, "\n")
    end
  end
  return outcome.status
end

function commands.run(command)
  command:description "Runs tests in worker processes, and journals every attempt."
  command:usage "Usage: outlast run TARGET... [--out RUN] [flags] [-- PYTEST_ARGS]"
  command:epilog [[
The value in brackets after a flag's help is its default, from the default policy.

Examples:
   outlast run test/inductor --out runs/first --jobs 4 --per-test-timeout 120
   outlast run test/test_ops.py --select failing.txt --retry-attempts 0 -- -m "not slow"
   outlast run test --out runs/nightly --resume]]
  command:argument("targets", "Test files, folders or pytest IDs."):args("*"):argname "TARGET"
  flags.add(command, tables.join(specs.output "RUN", { specs.adapter }))
  command:group("What", flags.add(command, specs.what))
  flags.add_policy(command)
  return function(arguments)
    return outlast.run(arguments).status
  end
end

function commands.resume(command)
  command:description [[
Continues a run where it was stopped, interrupted or killed, with its frozen settings and policies.
Flags change the settings from now on. No test with a verdict runs again.]]
  command:usage "Usage: outlast resume RUN [flags]"
  command:argument("folder", "The run folder."):argname "RUN"
  command:group("What", flags.add(command, tables.join(specs.excluding, { specs.durations })))
  flags.add(command, { specs.budget, specs.include_wedges })
  for _, option in ipairs { flags.add(command, specs.selecting) } do
    option:hidden(true):action(function()
      failure.raise "a resume cannot select other tests: use --exclude or --defer, or a new run"
    end)
  end
  flags.add_policy(command)
  return function(arguments)
    arguments.select = nil -- it is refused above, but argparse still sets it to an empty list
    return print_trial_results(outlast.resume(flags.take(arguments, "folder"), arguments))
  end
end

function commands.rerun(command)
  command:description [[
Runs some of a run's tests again into a new folder, with the run's frozen settings and policies.
Flags override the settings. Quarantined tests do not run. A merge or a campaign has the settings
of its latest run.]]
  command:usage "Usage: outlast rerun RUN --only WHICH [--out RUN2] [flags]"
  command:epilog [[
Examples:
   outlast rerun runs/first --only SIGABRT --out runs/aborts --env HIP_FORCE_DEV_KERNARG=1
   outlast rerun runs/first --only missed --out runs/rest --until-settled --batch-mode shard
   outlast rerun runs/merged --only bad --out runs/third]]
  command:argument("folder", "A run, a merge, a campaign or an unpacked bundle."):argname "RUN"
  flags.add(command, { specs.only }):count(1)
  flags.add(command, tables.join(specs.output "RUN2", { specs.until_settled, specs.directory }))
  command:group("What", flags.add(command, specs.what))
  flags.add_policy(command)
  return function(arguments)
    return outlast.rerun(flags.take(arguments, "folder"), arguments).status
  end
end

function commands.experiment(command)
  command:description [[
Runs tests many times under each of several configurations, called arms, and says which arms fail
more or less often than the first. Each trial has its own process. One arm measures flakiness.]]
  command:usage "Usage: outlast experiment [FILE.lua] [TARGET...|RUN] [--out DIR] [flags] [-- ARGS]"
  command:epilog [[
Examples:
   outlast experiment kernarg.lua --out runs/kernarg
   outlast experiment runs/first --only SIGABRT --sample 10 --vary HIP_FORCE_DEV_KERNARG=unset,1
   outlast experiment test/test_rng.py --trials 50
   outlast experiment test/test_rng.py::test_seed --good laptop.env --bad ci.env]]
  local help = "An experiment's file, and test files, folders or IDs, or a run."
  command:argument("targets", help):args("*"):argname "TARGET"
  flags.add(command, tables.join(specs.output "DIR", { specs.adapter }))
  command:option("--format", "The report's format (text)."):choices { "text", "md", "html", "json" }
  command:group("Arms", flags.add(command, specs.arms))
  local selecting = specs.for_trials(tables.join(specs.selecting, specs.excluding))
  command:group("What", flags.add(command, tables.join(specs.sampling, selecting)))
  flags.add_policy(command, specs.for_trials)
  return function(arguments)
    local targets = {}
    for _, word in ipairs(arguments.targets) do
      local has_results = Folder.at(word):has_run() or Campaign.is_at(word)
      local role = word:find "%.lua$" and "file" or has_results and "from"
      if role and arguments[role] then
        failure.raise("%s and %s cannot both be given: choose one", arguments[role], word)
      elseif role then
        arguments[role] = word
      else
        targets[#targets + 1] = word
      end
    end
    arguments.targets = targets
    local format = flags.take(arguments, "format")
    return print_trial_results(outlast.experiment(arguments), format)
  end
end

function commands.explain(command)
  command:description [[
For each cause in a run, the largest first, tries a quick test that has it. It finds out whether the
cause reproduces, the kernel and its owner, the compiler stage, the settings that help, and the
least command that fails in the same way. It needs no attention, and can be resumed.]]
  command:usage "Usage: outlast explain RUN [--only WHICH] [--node ID] [--out DIR] [flags]"
  command:epilog [[
Examples:
   outlast explain runs/first --out runs/why
   outlast explain runs/first --only memory-fault --budget 3600 --format md > bugs.md
   outlast bundle runs/first runs/why --out repro.tar.zst]]
  command:argument("folder", "A run, a merge, a campaign or an unpacked bundle."):argname "RUN"
  flags.add(command, tables.join(specs.explaining, specs.output "DIR"))
  command:option("--format", "The report's format (text)."):choices { "text", "md", "html", "json" }
  flags.add_policy(command, specs.for_trials)
  return function(arguments)
    local format = flags.take(arguments, "format")
    return print_trial_results(outlast.explain(flags.take(arguments, "folder"), arguments), format)
  end
end

function commands.bisect(command)
  command:description [[
For a test that failed in a run and passes alone: finds a minimal set of the tests that ran before
it in its process and make it fail, and prints their IDs. With --builds or --git: finds the first
build in which the test fails with the same cause, even if it fails at random, and prints it. Exits
1 if there is no such set or build.]]
  command:usage [=[
Usage: outlast bisect RUN --node ID [--out DIR] [flags]
       outlast bisect RUN --node ID --builds FILE --install COMMAND [flags]
       outlast bisect RUN --node ID --git GOOD..BAD [--install COMMAND] [flags]]=]
  command:epilog [[
Examples:
   outlast bisect runs/first --node test_a.py::test_b > culprits.txt
   outlast bisect runs/first --node test_a.py::test_b --git v2.6.0..HEAD
   outlast bisect runs/first --node test_a.py::test_b --builds nightlies.txt \
     --install 'pip install --pre "torch==$OUTLAST_BUILD"']]
  command:argument("folder", "The run in which the test failed."):argname "RUN"
  flags.add(command, specs.bisecting):count(1)
  flags.add(command, specs.output "DIR")
  flags.add_policy(command, specs.for_trials)
  return function(arguments)
    return print_trial_results(outlast.bisect(flags.take(arguments, "folder"), arguments))
  end
end

function commands.audit(command)
  command:description [[
Tries each exclusion and known issue of the policies, and each entry of the lists, on today's build.
Says which can be removed, which match no test, and which hide more tests than they name. With the
pytorch policy, it also tries the tests that skipIfRocm and skipIfRocmArch skip.]]
  command:usage "Usage: outlast audit TARGET... [--policy P] [--exclude FILE] [flags] [-- ARGS]"
  command:epilog [[
Examples:
   outlast audit test/inductor --policy pytorch --policy gfx1250.lua --out runs/audit
   outlast audit test --policy pytorch --exclude disabled-tests-condensed.json --no-lift
   outlast audit tests -- -k "not test_fft and not test_svd" --deselect tests/linalg_test.py]]
  command:argument("targets", "Test files or folders."):args("*"):argname "TARGET"
  flags.add(command, tables.join(specs.auditing, specs.output "DIR", { specs.adapter }))
  command:option("--format", "The report's format (text)."):choices { "text", "md", "html", "json" }
  flags.add_policy(command, specs.for_trials)
  return function(arguments)
    local format = flags.take(arguments, "format")
    return print_trial_results(outlast.audit(arguments), format)
  end
end

function commands.script(command)
  command:description [[
Runs a Lua script that has `require "outlast"`: probe, run, resume, rerun, explain, experiment,
bisect, audit, merge, report, diff, bundle, and commands with deadlines. If it is run again after an
interruption or a reboot, it skips the steps that are done and resumes the unfinished step.]]
  command:usage "Usage: outlast script [--steps FILE] [--fresh] FILE.lua [ARG...]"
  command:argument("path", "The script. It gets all the arguments that follow."):argname "FILE.lua"
  flags.add(command, {
    { "--steps FILE", "Where to record the steps that are done (outlast-NAME-HASH.steps)." },
    { "--fresh", "Forget the recorded steps. Finished run folders still count as done." },
  })
  return function(arguments)
    return require("outlast.api.script").run(arguments.path, arguments.arguments or {}, arguments)
  end
end

function commands.pytorch(command)
  command:description [[
Takes the command line of run_tests.py, and runs its tests with the `pytorch` policy. The log has
that tool's format, and the run folder is beside it, as LOG.run.]]
  command:usage "Usage: outlast pytorch [FILE.csv] --pytorch-path PATH [flags] [-- PYTEST_ARGS]"
  command:epilog [[
Examples:
   outlast pytorch --include-inductor-all-tests --pytorch-path /workspace/pytorch --log-file all.log
   outlast pytorch --rerun-failed all.log --pytorch-path /workspace/pytorch]]
  command:argument("csv_file", "IDs, in a column named test_name."):args("?"):argname "FILE.csv"
  flags.add(command, { specs.pytorch_path }):count(1)
  local files = command:option("-i --input-files", "Files below test/."):args("+"):argname "FILE"
  local selecting = tables.join(specs.pytorch_tests, specs.excluding)
  command:group("What", files, flags.add(command, selecting))
  command:group("The log", flags.add(command, tables.join(specs.pytorch_log, { specs.durations })))
  flags.add_policy(command)
  return function(arguments)
    return outlast.pytorch(arguments).status
  end
end

function commands.submit(command)
  local stages = { "plan", "shard", "merge" }
  command:description [[
Runs tests on Slurm, in a folder that the nodes share: one job collects and plans, an array runs
the shards, and a last job merges and reports. --num-gpus is for each task (1).]]
  command:usage "Usage: outlast submit TARGET... --shards N [--out DIR] [flags] [-- PYTEST_ARGS]"
  command:epilog [[
Examples:
   outlast submit test/inductor --policy pytorch --shards 16 --out /shared/first --time 4:00:00
   outlast status /shared/first --watch]]
  command:argument("targets", "Test files, folders or IDs."):args("*"):argname "TARGET"
  command:option("--as-job"):choices(stages):hidden(true)
  flags.add(command, tables.join(specs.output "DIR", { specs.adapter }))
  command:group("Slurm", flags.add(command, specs.submitting))
  command:group("What", flags.add(command, specs.for_cluster(specs.what)))
  flags.add_policy(command, specs.for_cluster)
  return function(arguments)
    if arguments.as_job then
      return require("outlast.features.slurm.jobs").run(arguments.out or ".", arguments.as_job)
    end
    local submission = outlast.submit(arguments)
    for _, stage in ipairs(stages) do
      local job = (submission.jobs or {})[stage]
      io.stdout:write(job and job .. "\n" or "")
    end
    return submission.status
  end
end

return commands
