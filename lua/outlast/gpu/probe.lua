--- Probing the GPUs outside any run.
local HelperRunner = require "outlast.util.helper_runner"
local Prober = require "outlast.gpu.prober"
local flags = require "outlast.policy.flags"
local inventory = require "outlast.gpu.inventory"
local machine = require "outlast.gpu.machine"
local tables = require "outlast.util.tables"

local probe = {}

--- `stage`, `message` and `advice` are those of the first GPU that failed.
---@class outlast.ProbeVerdict: outlast.Hardware, outlast.CheckResult
---@field gpus table[] each a GPU's description and its diagnosis
---@field unreachable string[]

---@param diagnosis outlast.CheckResult
---@return table
local function published(diagnosis)
  local fields =
    tables.overlay(diagnosis, { name = diagnosis.facts.name, target = diagnosis.facts.target })
  fields.facts, fields.keeper, fields.hung = nil, nil, nil
  return fields
end

---@param options outlast.Options
---@return outlast.ProbeVerdict
function probe.run(options)
  local stack, found = machine.settle {
    policies = options.policy or {},
    flags = flags.combine({}, options),
    required = true,
  }
  local diagnoses = HelperRunner.run_task(stack.policy.timeouts, function(helpers)
    machine.attach(found.gpus, helpers.supervisor)
    return Prober.new(helpers, found, stack.policy):admit_all()
  end)

  local verdict = tables.overlay(machine.describe(found, stack), { healthy = true, policies = {} })
  verdict.unreachable = inventory.unreachable()
  for index, source in ipairs(stack.sources) do
    verdict.policies[index] = { name = source.name, detected = source.detected }
  end
  for index, diagnosis in ipairs(diagnoses) do
    verdict.gpus[index] = verdict.gpus[index]
      and tables.overlay(verdict.gpus[index], published(diagnosis))
    if verdict.healthy and not diagnosis.healthy then
      for _, field in ipairs { "healthy", "stage", "message", "advice", "printed" } do
        verdict[field] = diagnosis[field]
      end
    end
  end
  return verdict
end

return probe
