--- The Lua API. The command line is a thin layer on it.
local outlast = {}

outlast.version = require "outlast.version"

--- Starts a run or, with `resume = true`, continues it if it exists.
---@param options outlast.Options
---@return integer status the exit status
function outlast.run(options)
  return require("outlast.run").start(options)
end

--- Continues a run.
---@param path string its folder
---@param options? outlast.Options
---@return integer status the exit status
function outlast.resume(path, options)
  return require("outlast.run").resume(path, options or {})
end

--- Says whether the GPUs can compute.
---@param options? outlast.Options
---@return outlast.ProbeVerdict
function outlast.probe(options)
  return require("outlast.gpu").probe(options or {})
end

--- Reads a run, finished or not.
---@param path string its folder
---@return outlast.Results
function outlast.open(path)
  return require("outlast.results").open(path)
end

return outlast
