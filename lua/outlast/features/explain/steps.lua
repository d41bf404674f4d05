--- Takes the steps for one cause, and keeps track of which were not taken, and why.
local TrialRunner = require "outlast.engine.trials.runner"
local command = require "outlast.features.explain.command"
local compiler = require "outlast.features.explain.compiler"
local json = require "outlast.core.json"
local kernel = require "outlast.features.explain.kernel"
local policy_explain = require "outlast.policy.explain"
local reproduce = require "outlast.features.explain.reproduce"
local settings = require "outlast.features.explain.settings"
local tables = require "outlast.util.tables"

local steps = {}

--- In order. A step can have several parts. A part returns why it could not be tried, if so.
---@type { step: string, take: (fun(search: outlast.CauseSearch): string?), is_first: boolean? }[]
local PARTS = {
  { step = "reproduce", take = reproduce.alone, is_first = true },
  { step = "culprits", take = reproduce.after_others, is_first = true },
  { step = "kernel", take = kernel.find },
  { step = "sample", take = command.find_sample },
  { step = "command", take = command.find },
  { step = "rate", take = reproduce.rate },
  { step = "race", take = kernel.check_race },
  { step = "compiler", take = compiler },
  { step = "settings", take = settings.find },
  { step = "variables", take = command.shorten },
}

--- A policy that leaves out a step leaves out these parts with it.
local PART_OF = { race = "kernel", variables = "command" }

--- What is known so far.
---@param search outlast.CauseSearch
---@param next_part integer
---@param why string the later parts were not tried
---@return outlast.ExplainedCause
local function snapshot(search, next_part, why)
  local found = tables.overlay(search.found, { cost = search:cost() })
  local left_out = tables.set(search.target.left_out or {})
  found.not_tried = json.object(tables.overlay(found.not_tried))
  for index, part in ipairs(PARTS) do
    local is_needed = part.step ~= "culprits" or not found.reproduces
    if left_out[PART_OF[part.step] or part.step] then
      found.not_tried[part.step] = is_needed and not PART_OF[part.step] and "policy" or nil
    elseif is_needed and (index >= next_part or search.claims[part.step]) then
      found.not_tried[part.step] = why
    end
  end
  found.not_tried.reproduce = not found.reproduces and found.not_tried.reproduce or nil
  found.gpu = search.failure and search.host.runner:describe_gpus(search.failure.gpu)
  found.kernel = found.kernel or search.host.trusts_kernels and search.target.kernel or nil
  found.owner = found.kernel and policy_explain.owner_of(search.host.policy.explain, found.kernel)
  return found
end

---@param search outlast.CauseSearch
---@param save fun(found: outlast.ExplainedCause, is_last: boolean?)
---@param position { next: integer }
---@return outlast.Finding
local function take_parts(search, save, position)
  local left_out = tables.set(search.target.left_out or {})
  for index, part in ipairs(PARTS) do
    local reproduces = search.found.reproduces
    if not part.is_first and (not reproduces or reproduces == "no") then
      search.found.reproduces = "no"
      return { verdict = "not-reproduced" }
    elseif not left_out[PART_OF[part.step] or part.step] then
      search.step = part.step
      search.found.not_tried[part.step] = part.take(search)
    end
    position.next = index + 1
    save(snapshot(search, position.next, "unfinished"))
  end
  search.step = "control"
  search:confirm_claims()
  return { verdict = "fault-stopped" }
end

--- `save` gets what is known after each step, and at the end.
---@param search outlast.CauseSearch
---@param save fun(found: outlast.ExplainedCause, is_last: boolean?)
function steps.take(search, save)
  local position = { next = 1 }
  local ending, why = TrialRunner.catch_end(take_parts, search, save, position)
  if ending then
    search.found.blocked, why = ending.message, ending.reason or ending.verdict
  end
  ---@cast why string
  save(snapshot(search, position.next, why), why ~= "unfinished")
end

return steps
