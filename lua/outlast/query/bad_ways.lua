--- Every way in which a test failed. Its result has only the first failure of its last bad attempt.
--- An earlier attempt, a later subtest or its teardown may have failed in another way, and a known
--- issue must not hide that.
local causes = require "outlast.core.causes"
local labels = require "outlast.query.labels"
local tables = require "outlast.util.tables"

local bad_ways = {}

--- A result or an attempt, with the cause of one of its failures.
---@class outlast.BadWay: outlast.Result
---@field issue? outlast.Issue that it matches

--- Returns a function that gives the ways of a bad or flaky result: its own first, and then one for
--- each other cause.
---@param rules outlast.CauseRule[]
---@param find_issue fun(attempt: table, output: fun(): string): outlast.Issue?
---@return fun(result: outlast.Result, output: string?, attempts: table?, run: table?): table
function bad_ways.finder(rules, find_issue)
  local compiled = causes.compile(rules)
  return function(result, output, attempts, run_events)
    local ways, seen = {}, {}
    -- Causes are found again, since the policy may have other `causes` than the run had.
    local function add(bad, text)
      local way = tables.omit(bad, { "cause_name" })
      way = tables.overlay(way, causes.find(way, text, compiled))
      if not seen[way.cause_id] then
        way.issue = labels.issue_of(find_issue, way, text)
        ways[#ways + 1], seen[way.cause_id] = way, true
      end
    end
    add(result, output or "")
    for _, attempt in ipairs(attempts or {}) do
      local text = run_events and run_events:output(attempt) or ""
      local tracebacks = labels.tracebacks(text)
      local plain = { node = attempt.node, state = attempt.state, signature = attempt.signature }
      add(attempt, text)
      for index = 2, #tracebacks do
        add(plain, tracebacks[index])
      end
      if tracebacks[1] and (attempt.phase and attempt.signal or attempt.exit_status) then
        local ending = { signal = attempt.signal, exit_status = attempt.exit_status }
        add(tables.overlay(plain, ending), (labels.split("\n" .. text)))
      end
    end
    return ways
  end
end

--- The issue of a test's own failure, if each of its ways has an issue.
---@param ways outlast.BadWay[]
---@return outlast.Issue?
function bad_ways.issue_of(ways)
  local is_new = tables.any(ways, function(way)
    return not way.issue
  end)
  return not is_new and ways[1].issue or nil
end

return bad_ways
