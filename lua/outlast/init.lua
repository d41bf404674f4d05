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

--- Runs some of a run's tests again, with its settings, into a new folder.
---@param path string its folder
---@param options outlast.RerunOptions
---@return integer status the exit status
function outlast.rerun(path, options)
  return require "outlast.run.rerun"(path, options)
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

--- Merges sources in memory.
---@param sources string[] run folders and files
---@param options? outlast.MergeOptions
---@return outlast.Merged
function outlast.read(sources, options)
  return require("outlast.merge").read(sources, options)
end

--- The same, and writes the merge as a run folder.
---@param sources string[]
---@param options outlast.MergeOptions|{ out: string }
---@return outlast.Merged
function outlast.merge(sources, options)
  local merged = outlast.read(sources, options)
  require "outlast.merge.save"(merged, options.out)
  return merged
end

---@param merged outlast.Merged
---@param format? "text"|"md"|"html"|"json"|"junit"
---@return string
function outlast.report(merged, format)
  return require("outlast.report.formats")[format or "text"](merged)
end

--- Writes the Markdown report into a file, between outlast's markers.
---@param merged outlast.Merged
---@param path string
function outlast.update(merged, path)
  require "outlast.report.update"(merged, path)
end

---@param old outlast.Merged
---@param new outlast.Merged
---@return outlast.Diff
function outlast.diff(old, new)
  return require("outlast.diff").of(old, new)
end

return outlast
