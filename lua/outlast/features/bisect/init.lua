--- Starts a bisection: finds a test's failure in a run, and the tests that ran before it.
local Results = require "outlast.store.results"
local causes = require "outlast.core.causes"
local failure = require "outlast.util.failure"
local outcome = require "outlast.query.outcome"
local phrases = require "outlast.text.phrases"
local request = require "outlast.engine.request"
local rerun = require "outlast.engine.rerun"
local run = require "outlast.engine"
local say = require "outlast.util.say"
local states = require "outlast.model.states"
local tables = require "outlast.util.tables"
local trials = require "outlast.core.trials"

local DEFAULT_TRIALS = 20

---@class outlast.BisectOptions: outlast.Options
---@field node string
---@field trials? integer how many times to try to reproduce the failure

--- The tests that ran before are the run's `only` list, which ends with the test itself.
---@class outlast.BisectTarget
---@field node string
---@field trials integer
---@field cause string how it failed in its run
---@field signature string the kind of that failure
---@field cause_id? string

---@class outlast.BisectOutcome: outlast.Outcome, outlast.BisectFinding

---@param path string
---@param options outlast.BisectOptions
---@return outlast.Outcome
return function(path, options)
  local results = Results.open_restored(path)
  run.expect_settings(results)
  local result = results:expect(options.node, path)
  local node = result.node
  local occasion = results:bad_attempts({ node })[node]
  if not (occasion and states.is_failure(occasion.attempt)) then
    local format = "%s did not fail in %s (%s), so there is nothing to bisect."
    local message = format:format(node, path, result.reason or result.state)
    say("%s", message)
    local finding = { kind = "bisect", verdict = "never-failed", message = message, culprits = {} }
    return tables.overlay(outcome.of_nothing(failure.status.bad), finding)
  end
  local bad, before = occasion.attempt, occasion.before
  local target = {
    node = node,
    trials = options.trials or DEFAULT_TRIALS,
    cause = phrases.cause(bad),
    signature = trials.kind_of(bad),
    cause_id = bad.cause_id or causes.find(bad, results:output(bad)).cause_id,
  }
  local identity = { bisect = results.run.time, node = node, trials = target.trials }
  -- One job by default: the run never had two copies of a test at once, and they may interfere.
  return run.start(tables.overlay({ jobs = 1 }, options), {
    request = request.digest({}, identity),
    inherit = function()
      return rerun.inheritance(results, tables.join(before, { node }))
    end,
    complete = function(_, first)
      first.bisect = target
    end,
  })
end
