--- `outlast diff`.
local failure = require "outlast.failure"
local json = require "outlast.core.json"
local outlast = require "outlast"
local sources = require "outlast.cli.sources"
local tables = require "outlast.tables"

local DESCRIPTION = [[
Lists the tests that are newly failing or missed, failing differently, flaky, fixed, added or gone.
Exits 1 if any is a regression. Known and flaky tests are never regressions.]]

---@param names string[]
---@param arguments table
---@param other? outlast.Merged whose files JUnit's dotted names may stand for
---@return outlast.Merged
local function read_side(names, arguments, other)
  return outlast.read(names, {
    by_order = arguments.by_order or #names == 1, -- alone, a source needs no dates
    policy = arguments.policy,
    suites = other and other:suites(),
  })
end

---@param merged outlast.Merged
---@param field string
---@param value any
---@return boolean
local function any_source(merged, field, value)
  return tables.any(merged.sources, function(source)
    return source[field] == value
  end)
end

---@param arguments table
---@return integer status
local function diff(arguments)
  local old_names = tables.join({ arguments.OLD }, arguments.old)
  local new_names = tables.join({ arguments.NEW }, arguments.new)
  local old = read_side(old_names, arguments)
  local guessed = any_source(old, "kind", "junit") and not any_source(old, "is_pipe", true)
  local new = read_side(new_names, arguments, not guessed and old or nil)
  old = guessed and read_side(old_names, arguments, new) or old
  local changes = outlast.diff(old, new)
  if changes.added[1] and changes.gone[1] and #changes.gone == old:tally().total then
    local warning = "the two sides share no ID, such as %s or %s: were their roots the same?"
    table.insert(new.warnings, warning:format(changes.gone[1].node, changes.added[1].node))
  end
  sources.warn(old)
  sources.warn(new)
  io.stdout:write(
    arguments.format == "json" and json.encode(changes, true)
      or require("outlast.report.changes")[arguments.format](changes, old:name(), new:name())
  )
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
  command:option("--format", "md fits a GitHub comment.", "text"):choices { "text", "md", "json" }
  sources.add_flags(command)
  return { diff = diff }
end
