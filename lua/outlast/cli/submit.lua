--- `outlast submit`.
local flags = require "outlast.cli.flags"
local outlast = require "outlast"
local specs = require "outlast.api.specs"
local tables = require "outlast.util.tables"

local DESCRIPTION = [[
Runs tests on Slurm, in a folder that the nodes share: one job collects and plans, an array runs
the shards, and a last job merges and reports. --num-gpus is for each task (1).]]

local EXAMPLES = [[
Examples:
   outlast submit test/inductor --policy pytorch --shards 16 --out /shared/first --time 4:00:00
   outlast status /shared/first --watch]]

---@param arguments table
---@return integer status
local function submit(arguments)
  if arguments.as_job then
    return require("outlast.features.slurm.jobs").run(arguments.out or ".", arguments.as_job)
  end
  local made = outlast.submit(arguments)
  for _, stage in ipairs { "plan", "shard", "merge" } do
    io.stdout:write((made.jobs or {})[stage] and made.jobs[stage] .. "\n" or "")
  end
  return made.status
end

---@param parser table
---@return outlast.Handlers
return function(parser)
  local command = parser:command("submit"):summary "Run tests on a Slurm cluster."
  command:description(DESCRIPTION):epilog(EXAMPLES)
  command:usage "Usage: outlast submit TARGET... --shards N [--out DIR] [flags] [-- PYTEST_ARGS]"
  command:argument("targets", "Test files, folders or IDs."):args("*"):argname "TARGET"
  command:option("--as-job"):choices({ "plan", "shard", "merge" }):hidden(true)
  flags.add(command, tables.join(specs.starting, { specs.adapter }))
  command:group("Slurm", flags.add(command, specs.submitting))
  local what = tables.join(specs.selecting, specs.holding, specs.ordering)
  command:group("What", flags.add(command, specs.for_cluster(what)))
  flags.add_policy(command, specs.for_cluster)
  return { submit = submit }
end
