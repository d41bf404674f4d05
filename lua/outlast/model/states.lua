--- The states of results, the reasons for `missed`, and the names of signals.
local journal = require "outlast.core.journal"
local system = require "outlast.core.system"
local tables = require "outlast.util.tables"

local states = {}

states.all = journal.states

--- Why a test is missed.
states.reasons = {
  "pending", "deferred", "excluded", "quarantined", "not-collected", "host-lost", "no-worker",
  "no-gpu",
}

--- The signals that can end a process.
states.signals = tables.keys(system.fatal_signals)

---@param name? string
---@return integer?
function states.signal_number(name)
  return system.fatal_signals[name] or math.tointeger(tonumber((name or ""):match "^SIG(%d+)$"))
end

states.is_failure, states.is_bad = journal.is_failure, journal.is_bad
states.is_quarantined = journal.is_quarantined

---@return outlast.Tally
function states.empty_tally()
  local tally = {}
  for _, count in ipairs(tables.join(states.all, { "total", "flaky", "bad", "pending" })) do
    tally[count] = 0
  end
  return tally
end

--- Only the total and the count of each state.
---@param tally outlast.Tally
---@return table<string, integer>
function states.counts(tally)
  local counts = { total = tally.total }
  for _, state in ipairs(states.all) do
    counts[state] = tally[state]
  end
  return counts
end

local FAILURE_FIELDS = {
  "signal", "exit_status", "signature", "message", "cause_id", "cause", "cause_name", "kernel",
  "rank", "known", "link",
}

--- The fields that say how an attempt, a result or an incident failed.
---@param record table
---@return table
function states.failure_fields(record)
  local fields = {}
  for _, name in ipairs(FAILURE_FIELDS) do
    fields[name] = record[name]
  end
  return fields
end

--- Counts a result for a test that was pending.
---@param tally outlast.Tally
---@param result outlast.Result
function states.complete(tally, result)
  tally.missed, tally.pending = tally.missed - 1, tally.pending - 1
  tally[result.state] = tally[result.state] + 1
  tally.bad = tally.bad - (states.is_bad(result) and 0 or 1)
  tally.flaky = tally.flaky + (result.flaky and 1 or 0)
end

return states
