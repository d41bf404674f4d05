--- The table of features: all that the other layers know of them. model/features.lua has the
--- fields. Each module is loaded when it is first needed, so that a quick command stays quick.
local features = require "outlast.model.features"

local experiment = {}

function experiment.kind(run)
  local function load()
    return require "outlast.features.experiment.mode"
  end
  return run.experiment
    and { name = "experiment", title = "an experiment", trial_mode = load, design = run.experiment }
end

local bisect = {}

function bisect.kind(run)
  local function load()
    return require "outlast.features.bisect.mode"
  end
  local subject = type(run.bisect) == "table" and run.bisect.node
  return subject
    and { name = "bisect", title = "a bisection", trial_mode = load, subject = subject }
end

local slurm = {}

function slurm.kind(run)
  return (run.request == "plan" or run.request == "shard") and { name = "run", is_part = true }
end

function slurm.observer(launch)
  return launch.results().run.request == "plan"
    and require("outlast.features.slurm.jobs").plan_observer
end

local pytorch = {}

function pytorch.observer(launch)
  local log = not launch.options.collect_only and launch.results().run.log
  return log and require("outlast.features.pytorch.log_writer").open(launch, log)
end

local bundle = {}

function bundle.after_launch(launch, made)
  if made.stop and launch.policy.bundle.at_stop then
    require("outlast.features.bundle").at_stop(launch, made)
  end
end

local cores = {}

function cores.after_launch(launch, made)
  return (launch.policy.cores.keep or 0) > 0 and require "outlast.features.cores"(launch, made)
end

-- The bundle comes before the cores, since crashing a test again may take the host down.
features.all = { experiment, bisect, slurm, pytorch, bundle, cores }
