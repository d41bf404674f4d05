--- Printing what an experiment or a bisection found.
local console = require "outlast.core.console"
local outlast = require "outlast"

---@param made outlast.Outcome|outlast.BisectOutcome
---@param format? outlast.Format of an experiment's report
---@return integer status
return function(made, format)
  console.flush()
  if made.kind == "experiment" and made.folder and made.completed > 0 then
    io.stdout:write(outlast.report(made, { format = format }))
  end
  for _, node in ipairs(made.kind == "bisect" and made.culprits or {}) do
    io.stdout:write(node, "\n")
  end
  return made.status
end
