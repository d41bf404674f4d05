--- `outlast diff`.
local failure = require "outlast.util.failure"
local flags = require "outlast.cli.flags"
local outlast = require "outlast"
local sources = require "outlast.cli.sources"
local specs = require "outlast.api.specs"
local tables = require "outlast.util.tables"

local DESCRIPTION = [[
Lists the tests that are newly failing, missed or skipped, failing differently, flaky, fixed, added
or gone, and new incidents. Exits 1 if any is a regression.]]

---@param arguments table
---@return integer status
local function diff(arguments)
  local old = tables.join({ flags.take(arguments, "OLD") }, flags.take(arguments, "old"))
  local new = tables.join({ flags.take(arguments, "NEW") }, flags.take(arguments, "new"))
  local changes, text = outlast.diff(old, new, arguments)
  io.stdout:write(text)
  return changes.regressions > 0 and failure.status.bad or failure.status.ok
end

---@param parser table
---@return outlast.Handlers
return function(parser)
  local command = parser:command("diff"):summary "Say what changed between two sets of results."
  command:description(DESCRIPTION)
  command:epilog "Example:\n   outlast diff baseline.jsonl.gz runs/tonight --new runs/again"
  command:argument("OLD", sources.HELP):argname "OLD"
  command:argument("NEW", "The same."):argname "NEW"
  command:option("--old", "Merge this into OLD. Repeatable."):argname("SOURCE"):count "*"
  command:option("--new", "Merge this into NEW. Repeatable."):argname("SOURCE"):count "*"
  flags.add(command, tables.join(specs.comparing, specs.reading))
  return { diff = diff }
end
