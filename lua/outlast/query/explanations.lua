--- Reads what an explanation has found, and joins that to the causes of a run.
local Folder = require "outlast.store.folder"
local Results = require "outlast.store.results"
local environment = require "outlast.util.environment"
local explain_steps = require "outlast.model.explain_steps"
local failure = require "outlast.util.failure"
local json = require "outlast.core.json"
local say = require "outlast.util.say"
local setups = require "outlast.store.setups"
local system_facts = require "outlast.query.system_facts"
local tables = require "outlast.util.tables"

local explanations = {}

--- docs/explain.md describes the fields.
---@class outlast.ExplainedCause
---@field cause_id? string this field and the next seven come from the run
---@field tests? integer
---@field message? string
---@field name? string
---@field signature? string
---@field state? string
---@field parameters? string[]
---@field neighbours? string[]
---@field node string
---@field reproduces? "alone"|"after-others"|"no"|"not-tried"
---@field failures? integer
---@field trials? integer
---@field otherwise? { trials: integer, cause: string }
---@field left_by_earlier? boolean
---@field gpu? string
---@field unavailable? integer
---@field culprits? string[]
---@field kernel? string
---@field owner? string
---@field suspects? string[]
---@field other_kernel? { node: string, kernel: string }
---@field failed_call? string
---@field library_call? string
---@field hidden_by_serialising? boolean
---@field backend? string
---@field subsystem? string
---@field sample? integer
---@field helps? string[]
---@field settings? table<string, string>
---@field command? string
---@field cost? integer
---@field evidence outlast.Evidence[]
---@field not_tried table<string, string?>
---@field blocked? string
---@field quarantined? boolean

---@class outlast.Explanation
---@field format integer
---@field state outlast.RunState
---@field run string
---@field causes outlast.ExplainedCause[]
---@field system outlast.SystemFacts
---@field variables table<string, string>
---@field changes? string[]

--- The last that was journaled of each cause, by its position.
---@param results outlast.RunEvents
---@return table<integer, outlast.ExplainedCause?>
function explanations.saved(results)
  local saved = {}
  for _, record in ipairs(results:all "explained") do
    saved[record.position] = record.found
  end
  return saved
end

--- Whether any step was not tried for this reason.
---@param cause outlast.ExplainedCause
---@param reason string
---@return boolean
function explanations.has_reason(cause, reason)
  return tables.any(explain_steps.all, function(step)
    return (cause.not_tried or {})[step] == reason
  end)
end

---@param target outlast.ExplainTarget
---@return outlast.ExplainedCause
local function not_begun(target)
  local not_tried, left_out = {}, tables.set(target.left_out or {})
  for _, step in ipairs(explain_steps.all) do
    not_tried[step] = left_out[step] and "policy" or "unfinished"
  end
  return { node = target.candidates[1].node, cost = 0, evidence = {}, not_tried = not_tried }
end

---@param results outlast.Results
---@return outlast.Explanation
function explanations.of(results)
  local plan = results.run.explain --[[@as outlast.ExplainPlan]]
  local saved = explanations.saved(results)
  local quarantined, causes, pending = results:read_trials():quarantined(), {}, 0
  for position, target in ipairs(plan.causes) do
    local own = tables.omit(target, { "candidates", "left_out", "kernel" })
    local cause =
      tables.overlay({ reproduces = "not-tried" }, own, saved[position] or not_begun(target))
    cause.not_tried = next(cause.not_tried) and cause.not_tried or nil
    if cause.tests == 1 and (cause.culprits or cause.failures ~= cause.trials) then
      cause.parameters, cause.neighbours = nil, nil -- its name is not why it failed
    end
    cause.quarantined = quarantined[cause.node]
    pending = pending + (explanations.has_reason(cause, "unfinished") and 1 or 0)
    causes[position] = cause
  end
  local setup = setups.find(setups.of(results)) --[[@as outlast.LaunchSetup]]
  return {
    format = 1,
    state = results:state_with(pending),
    run = plan.run,
    causes = causes,
    system = system_facts(setup, results:all "health"),
    variables = environment.to_export(tables.overlay(plan.variables, setup.environment)),
    changes = (results:last "explaining" or {}).changes,
  }
end

--- The folder of the run that an explanation is about. Nil if `name` is no explanation.
---@param name string
---@return string?
function explanations.run_of(name)
  local first = Folder.at(name):first_record() or {}
  return type(first.explain) == "table" and tostring(first.rerun_of) or nil
end

--- Takes the explanations out of a list of sources.
---@param names string[]
---@return string[] others
---@return outlast.Explanation[]
function explanations.split(names)
  local others, found = {}, {}
  for _, name in ipairs(names) do
    if explanations.run_of(name) then
      table.insert(found, explanations.of(Results.open(name)))
    else
      table.insert(others, name)
    end
  end
  if found[1] and not others[1] then
    failure.raise("an explanation has no verdicts: give its run too, which is %s", found[1].run)
  end
  return others, found
end

--- What the explanations say of the causes in these results, by `cause_id`. A finding counts only
--- if its test has that cause here, since two faults can have one ID. A later one wins.
---@param all outlast.Explanation[]
---@param results outlast.ResultTable
---@return table<string, outlast.ExplainedCause?>
function explanations.by_cause(all, results)
  local found = json.object {}
  for _, explanation in ipairs(all) do
    local own = {}
    for _, cause in ipairs(explanation.causes) do
      local is_here = (results:get(cause.node) or {}).cause_id == cause.cause_id
      own[cause.cause_id] = own[cause.cause_id] or is_here and cause or nil
    end
    if not next(own) then
      say("warning: the explanation of %s is about none of these failures", explanation.run)
    end
    for id, cause in pairs(own) do
      found[id] = cause.reproduces == "not-tried" and found[id] or cause
    end
  end
  return found
end

return explanations
