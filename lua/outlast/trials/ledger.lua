--- The trials of an experiment or a bisection, or a run's replays, as their records add up. The
--- table of nodes leaves those records out.
local tables = require "outlast.tables"
local vocabulary = require "outlast.vocabulary"

--- One process that ran one test under one arm, in a bisection after some others.
---@class outlast.Trial
---@field arm string
---@field node string
---@field trial integer its number
---@field outcome? outlast.Attempt|outlast.Result
---@field reached? outlast.Attempt|outlast.Result the last of the others that has ended
---@field open? table the `start` of an attempt that has no end
---@field suspect? boolean it is to run alone

---@class outlast.Ledger
---@field trials outlast.Trial[]
---@field quarantined table<string, true?> by node
---@field private by_subject table<string, outlast.Trial?>
---@field private victim? string in a bisection, the test that every trial is about
local Ledger = {}
Ledger.__index = Ledger

---@param victim? string
---@return outlast.Ledger
function Ledger.new(victim)
  return setmetatable({ trials = {}, quarantined = {}, by_subject = {}, victim = victim }, Ledger)
end

---@param history outlast.History
---@return outlast.Ledger
function Ledger.read(history)
  local self = Ledger.new(history.run.bisect and history.run.bisect.node)
  for record in history:records() do
    self:add(record)
  end
  return self
end

--- A trial that has no record yet is as if it had not begun.
---@param arm string
---@param node string
---@param number integer
---@return outlast.Trial
function Ledger:get(arm, node, number)
  local blank = { arm = arm, node = node, trial = number }
  local subject = vocabulary.subject_of(blank)
  if not self.by_subject[subject] then
    self.by_subject[subject], self.trials[#self.trials + 1] = blank, blank
  end
  return self.by_subject[subject] --[[@as outlast.Trial]]
end

---@param record table any
function Ledger:add(record)
  if not (record.trial and record.node and record.arm) then
    return
  end
  record = tables.overlay(record, { event = record.event:gsub("^replay%-", "") })
  local trial = self:get(record.arm, self.victim or record.node, record.trial)
  trial.open = record.event == "start" and record or nil
  if record.event == "start" then
    trial.outcome = nil -- it had been missed
  elseif record.event == "abandon" then
    trial.suspect = trial.suspect or record.suspect
  else
    local field = record.node == trial.node and "outcome" or "reached"
    local last = trial[field] or {}
    if record.event == "attempt" or last.event ~= "attempt" or last.node ~= record.node then
      trial[field] = record -- but never the result in place of its attempt, which says more
    end
  end
  if record.quarantined or record.reason == "host-lost" then
    self.quarantined[record.node] = true
  end
end

--- Whether it ended well only because a plugin ran it again, as a `flaky` marker has it.
---@param outcome table
---@return boolean
function Ledger.was_rerun(outcome)
  return not vocabulary.is_failure(outcome) and (outcome.flaky or (outcome.reruns or 0) > 0)
end

--- Taking the host down is a verdict, and the worst.
---@param outcome? table
---@return boolean
function Ledger.has_failed(outcome)
  return outcome ~= nil
    and (
      vocabulary.is_failure(outcome)
      or outcome.reason == "host-lost"
      or Ledger.was_rerun(outcome)
    )
end

--- A failure with no signature is known by its signal, or else by its exception.
---@param outcome table
---@return string
function Ledger.kind_of(outcome)
  return Ledger.was_rerun(outcome) and "passed when rerun"
    or outcome.signature
    or outcome.reason
    or outcome.state == "timedout" and outcome.state
    or outcome.signal
    or (outcome.signals or {})[1]
    or (outcome.message or ""):match "^the process (exited with status %d+)$"
    or (outcome.message or ""):match "^([%a_][%w_.]*):"
    or (outcome.message or ""):find "^assert " and "AssertionError"
    or outcome.state
end

--- Whether a trial is never to be run again: it has a verdict, or its process died on the way. One
--- that only the end of its launch cut off is run afresh.
---@param trial outlast.Trial
---@return boolean
function Ledger.is_over(trial)
  if trial.outcome then
    return trial.outcome.state ~= "missed" or Ledger.has_failed(trial.outcome)
  end
  local reached = trial.reached or {}
  return (reached.signal or reached.exit_status) ~= nil or reached.state == "timedout"
end

---@return outlast.LooseEnd[]
function Ledger:loose_ends()
  local loose = {}
  for _, trial in ipairs(self.trials) do
    local open = trial.open or {}
    loose[#loose + 1] = (trial.open or trial.suspect and not Ledger.is_over(trial))
        and {
          node = open.node or trial.node,
          arm = trial.arm,
          trial = trial.trial,
          open_since = open.time,
          open_launch = math.tointeger(tonumber((open.worker or ""):match "^%d+")) or 0,
          open_serial = math.tointeger(tonumber((open.worker or ""):match "%.(%d+)")) or 0,
          gpu = open.gpu,
          suspect = trial.suspect or false,
          unsettled = false,
        }
      or nil
  end
  return loose
end

--- Of the trials that have an outcome.
---@return outlast.Tally
function Ledger:tally()
  local tally = vocabulary.empty_tally()
  for _, trial in ipairs(self.trials) do
    local outcome = trial.outcome
    if outcome then
      tally.total, tally[outcome.state] = tally.total + 1, tally[outcome.state] + 1
      tally.bad = tally.bad
        + (
          vocabulary.is_bad(outcome --[[@as outlast.Result]]) and 1 or 0
        )
    end
  end
  return tally
end

return Ledger
