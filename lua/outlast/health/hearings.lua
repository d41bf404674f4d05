--- Hearing a doubted attempt: checking the GPUs, gathering the facts, and having them ruled on.
local blame = require "outlast.rules.blame"
local core = require "outlast.core.gpu"
local system = require "outlast.core.system"
local tables = require "outlast.tables"
local vocabulary = require "outlast.vocabulary"

--- An attempt that hung, or saw a reset.
---@class outlast.Victim
---@field began number
---@field ended number
---@field culprit? boolean it answered for a reset

---@class outlast.Hearings
---@field excuses table<string, integer?> by node, or by trial
---@field private launch outlast.Launch
---@field private victims table<string, outlast.Victim?> by worker
---@field private ended table<string, number?> when each worker's last attempt did
local Hearings = {}
Hearings.__index = Hearings

---@param launch outlast.Launch
---@return outlast.Hearings
function Hearings.new(launch)
  return setmetatable({ launch = launch, excuses = {}, victims = {}, ended = {} }, Hearings)
end

--- Whether standbys may have held the memory that an attempt lacked.
---@param attempt outlast.Attempt
---@param circumstances outlast.Circumstances
---@return boolean
function Hearings.is_starved(attempt, circumstances)
  return attempt.signature == "out-of-memory" and circumstances.standbys
end

--- Whether a process that arrived after the launch began may have held that memory.
---@param attempt outlast.Attempt
---@return boolean
function Hearings:may_have_met_others(attempt)
  local is_shared = self.launch.policy.health.waive.holders
  return attempt.signature == "out-of-memory" and attempt.gpu ~= nil and not is_shared
end

--- Notes an attempt as soon as it ends, since it bears on others that are heard before it.
---@param attempt outlast.Attempt
---@param began number
function Hearings:note(attempt, began)
  local ward = self.launch.ward
  local saw_reset = ward:trouble_of(attempt.signature) == "reset"
  if saw_reset then
    ward:note_reset()
  end
  self.ended[attempt.worker] = attempt.gpu and system.steady()
  if attempt.gpu and (saw_reset or attempt.state == "timedout") then
    self.victims[attempt.worker] = { began = began, ended = system.steady() }
  end
end

---@private
---@param case outlast.Charge
---@param own outlast.Patient[]
---@param began number
function Hearings:add_losses(case, own, began)
  local is_own = tables.set(own)
  for _, patient in ipairs(self.launch.ward.patients) do
    local lost = (patient.lost_at or 0) >= began
    if is_own[patient] and (lost or patient.sick) then
      case.lost, case.explained = true, case.explained or patient.answered
    elseif lost then
      case.cause_elsewhere, case.lost_others = true, true
    end
  end
end

---@private
---@param case outlast.Charge
---@param own outlast.Patient[]
---@param began number
function Hearings:add_resets(case, own, began)
  case.evicted = self.launch.listener.evicted_at >= case.born
  for pci, time in pairs(self.launch.listener.resets) do
    local here = tables.any(own, function(patient)
      return core.same_card(pci, patient.gpu.pci)
    end)
    case.reset_here = case.reset_here or here and time >= began
    case.cause_elsewhere = case.cause_elsewhere or not here and time >= began
  end
end

---@private
---@param attempt outlast.Attempt
---@param circumstances outlast.Circumstances
---@return outlast.Charge
function Hearings:make_case(attempt, circumstances)
  local ward, began = self.launch.ward, circumstances.began
  local excuses = self.excuses[vocabulary.subject_of(attempt)] or 0
  local case = tables.overlay(circumstances, { state = attempt.state, excuses = excuses })
  case.starved = Hearings.is_starved(attempt, circumstances)
  if not attempt.gpu then
    return case
  end
  case.kind, case.disturbed = ward:trouble_of(attempt.signature), ward:has_disturbed(case.born)
  local own = ward:on(attempt.gpu)
  self:add_losses(case, own, began)
  self:add_resets(case, own, began)
  local ended = self.ended[attempt.worker] or system.steady()
  for worker, victim in pairs(self.victims) do
    if worker ~= attempt.worker and victim.ended >= began and victim.began <= ended then
      case.fellow_victims, case.cause_elsewhere = true, case.cause_elsewhere or victim.culprit
      case.caused_by_other = case.caused_by_other or victim.culprit
    end
  end
  return case
end

---@private
---@param attempt outlast.Attempt
---@param circumstances outlast.Circumstances
function Hearings:rule(attempt, circumstances)
  local case = self:make_case(attempt, circumstances)
  if self.launch.supervisor:interruption() and not (case.lost or case.wedged) then
    return -- the check may not have been made, so the test runs again on resume
  end
  local ruling, victim = blame(case), self.victims[attempt.worker]
  local stands = ruling == "stands" or ruling == "quarantine"
  local subject = vocabulary.subject_of(attempt)
  self.excuses[subject] = not stands and case.excuses + 1 or self.excuses[subject]
  if victim then
    victim.culprit = stands and (case.kind == "reset" or case.reset_here)
  end
  for _, patient in ipairs(self.launch.ward:on(attempt.gpu)) do
    patient.answered = patient.answered or ruling == "quarantine"
    patient.node = ruling == "quarantine" and attempt.node or nil
  end
  self.launch.supervisor:rule(attempt.worker, ruling)
end

--- The supervisor's hook.
---@param attempt outlast.Attempt
---@param circumstances outlast.Circumstances
function Hearings:hear(attempt, circumstances)
  local launch, ward = self.launch, self.launch.ward
  local own, others = ward:on(attempt.gpu), ward:besides(attempt.gpu)
  local depth, occasion = launch.triage:indication(attempt)
  local kind = attempt.gpu and ward:trouble_of(attempt.signature)
  for _, patient in ipairs(own) do
    patient.node = attempt.node
  end
  local is_starved = Hearings.is_starved(attempt, circumstances)
  local looks_around = not is_starved and self:may_have_met_others(attempt)
  local needs_check = depth or not (is_starved or looks_around)
  launch.errands:start(function()
    ward:check_all(looks_around and own or {}, "holders", "out-of-memory", attempt.node)
    ward:check_all(needs_check and own or {}, depth or "probe", occasion, attempt.node)
    ward:check_all((kind == "reset" or kind == "absent") and others or {}, "probe", "other-gpu")
    launch.errands:wait(function()
      return ward.inquiries == 0
    end)
    self:rule(attempt, circumstances)
  end)
end

return Hearings
