-- For `outlast pytorch`: the pytorch policy, with the files and the variables of run_tests.py.
local scripts = require("outlast.core.system").embedded "policies/pytorch"

local MOST_GPUS = 8 -- as in the pytorch policy

---@param host outlast.Host
return function(host)
  return {
    extends = "pytorch",
    facts = {
      pytorch = function(python, targets)
        local script = scripts["unshadow.py"] .. scripts["look_around.py"]
        local gpus = "--gpus=" .. math.min(host.gpus, MOST_GPUS)
        return { python, "-c", script, "--keep-all", gpus, table.unpack(targets) }
      end,
    },
    -- With this variable, profiles contain no kernels.
    env = { HSA_TOOLS_DISABLE_REGISTER = host.gpus > 0 and "1" or nil },
  }
end
