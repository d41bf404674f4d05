--- `outlast probe`: checks the GPUs outside any run.
local HelperRunner = require "outlast.util.helper_runner"
local Prober = require "outlast.gpu.prober"
local flags = require "outlast.policy.flags"
local inventory = require "outlast.gpu.inventory"
local machine = require "outlast.gpu.machine"
local tables = require "outlast.util.tables"

local probe = {}

--- `stage`, `message` and `advice` are those of the first GPU that failed.
---@class outlast.ProbeVerdict: outlast.Hardware, outlast.CheckResult
---@field gpus table[] each GPU's description and check result
---@field unreachable string[]

---@param options outlast.Options
---@return outlast.ProbeVerdict
function probe.run(options)
  local stack, found = machine.load {
    policies = options.policy or {},
    flags = flags.combine({}, options),
    required = true,
  }
  local checks = HelperRunner.run_task(stack.policy.timeouts, function(helpers)
    machine.attach(found.gpus, helpers.supervisor)
    return Prober.new(helpers, found, stack.policy):check_at_start()
  end)

  local verdict = tables.overlay(machine.describe(found, stack), { healthy = true })
  verdict.unreachable = inventory.unreachable()
  verdict.policies = tables.map(stack.sources, function(source)
    return { name = source.name, detected = source.detected }
  end)
  for index, check in ipairs(checks) do
    local facts, gpu = check.facts, verdict.gpus[index]
    if gpu then
      gpu = tables.overlay(gpu, check, { name = facts.name, target = facts.target })
      gpu.starved = check.hit_shortage
      gpu.facts, gpu.keeper, gpu.hung, gpu.hit_shortage = nil, nil, nil, nil
      verdict.gpus[index] = gpu
    end
    if verdict.healthy and not check.healthy then
      for _, field in ipairs { "healthy", "stage", "message", "advice", "printed" } do
        verdict[field] = check[field]
      end
    end
  end
  return verdict
end

return probe
