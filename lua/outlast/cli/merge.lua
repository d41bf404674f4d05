--- `outlast merge`.
local flags = require "outlast.cli.flags"
local outlast = require "outlast"
local sources = require "outlast.cli.sources"

local DESCRIPTION = [[
Merges sources by exact node ID into a run folder, with their attempts, output and provenance.
For each test the latest verdict wins, and `missed` never replaces one.]]

---@param arguments table
local function merge(arguments)
  outlast.merge(flags.take(arguments, "sources"), arguments)
end

---@param parser table
---@return outlast.Handlers
return function(parser)
  local command = parser:command("merge"):summary "Merge results into one run folder."
  command:description(DESCRIPTION)
  command:epilog "Example:\n   outlast merge runs/first runs/again nightly.xml.gz --out runs/all"
  sources.add(command)
  command:option("--out", "The folder, which must be new or empty."):argname("RUN"):count(1)
  return { merge = merge }
end
