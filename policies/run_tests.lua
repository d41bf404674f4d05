-- For `outlast pytorch`: the pytorch policy, with the files and the variables of run_tests.py.
local scripts = require("outlast.core.system").embedded "policies/pytorch"

---@param host outlast.Host
return function(host)
  return {
    extends = "pytorch",
    facts = {
      pytorch = function(python, targets)
        local script, gpus = scripts["unshadow.py"] .. scripts["look_around.py"], math.min(host.gpus, 8)
        return { python, "-c", script, "--keep-all", "--gpus=" .. gpus, table.unpack(targets) }
      end,
    },
    -- With this, a profile has no kernels in it.
    env = { HSA_TOOLS_DISABLE_REGISTER = host.gpus > 0 and "1" or nil },
  }
end
