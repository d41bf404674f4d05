--- The table of features, which is all that the other layers know about them. model/features.lua
--- has the fields. Each module is loaded on first use, so that short commands start quickly.
local features = require "outlast.model.features"

local experiment, bisect, explain, audit = {}, {}, {}, {}
local slurm, pytorch, bundle, cores = {}, {}, {}, {}

function experiment.kind(run)
  local function load()
    return require "outlast.features.experiment.mode"
  end
  return run.experiment
    and { name = "experiment", title = "an experiment", trial_mode = load, design = run.experiment }
end

function bisect.kind(run)
  local function load()
    return run.bisect.builds and require "outlast.features.bisect.builds_mode"
      or require "outlast.features.bisect.tests_mode"
  end
  local subject = type(run.bisect) == "table" and run.bisect.node
  return subject
    and { name = "bisect", title = "a bisection", trial_mode = load, subjects = { [""] = subject } }
end

function explain.kind(run)
  if type(run.explain) ~= "table" then
    return nil
  end
  local kind = { name = "explain", title = "an explanation", subjects = {} }
  for _, cause in ipairs(run.explain.causes or {}) do
    for _, candidate in ipairs(cause.candidates or {}) do
      kind.subjects[candidate.search or ""] = candidate.node
    end
  end
  function kind.trial_mode()
    return require "outlast.features.explain.mode"
  end
  kind.variables, kind.takes = run.explain.variables, { budget = true }
  return kind
end

function audit.kind(run)
  if type(run.audit) ~= "table" then
    return nil
  end
  local kind = { name = "audit", title = "an audit", takes = { include_wedges = true } }
  function kind.trial_mode()
    return require "outlast.features.audit.mode"
  end
  kind.marks = run.audit.marks
  return kind
end

function slurm.kind(run)
  return (run.request == "plan" or run.request == "shard") and { name = "run", is_part = true }
end

function slurm.observer(launch)
  return launch.results().run.request == "plan"
    and require("outlast.features.slurm.jobs").plan_observer
end

function pytorch.observer(launch)
  local log = not launch.options.collect_only and launch.results().run.log
  return log and require("outlast.features.pytorch.log_writer").open(launch, log)
end

function bundle.after_launch(launch, outcome)
  if outcome.stop and launch.policy.bundle.at_stop then
    require("outlast.features.bundle").at_stop(launch, outcome)
  end
end

function cores.after_launch(launch, outcome)
  return (launch.policy.cores.keep or 0) > 0
    and require("outlast.features.cores").after_launch(launch, outcome)
end

-- The bundle comes before the cores, because crashing a test again may crash the host.
features.all = { experiment, bisect, explain, audit, slurm, pytorch, bundle, cores }
