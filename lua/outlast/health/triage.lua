--- What calls for a health check in the course of a run, and for which.
local Hearings = require "outlast.health.hearings"
local imports = require "outlast.health.imports"
local lose = require "outlast.health.loss"
local system = require "outlast.core.system"
local tables = require "outlast.tables"
local vocabulary = require "outlast.vocabulary"

--- After this many in a row a collection on a sound GPU stands, however often others are reset.
local MOST_DOUBTS = 3

--- A suite can have thousands of ordinary failures, so each probe for a streak doubles the length
--- that calls for the next, up to this.
local LONGEST_STREAK = 64

---@class outlast.Triage
---@field private launch outlast.Launch
---@field private ward outlast.Ward
---@field private doubts table<string, integer?> of each file's collection, in a row
---@field private faulted table<string, outlast.GpuTrouble?> by node, of the tests that were retried
---@field private next_look number
local Triage = {}
Triage.__index = Triage

---@param launch outlast.Launch
---@return outlast.Triage
function Triage.new(launch)
  local next_look = system.steady() + (launch.policy.health.interval or math.huge)
  local self =
    { launch = launch, ward = launch.ward, doubts = {}, faulted = {}, next_look = next_look }
  return setmetatable(self, Triage)
end

--- The check that a failed attempt or an incident calls for, if any.
---@param record table
---@return outlast.Depth? depth
---@return string occasion
function Triage:indication(record)
  local ward, crashed = self.ward, record.signal or record.exit_status
  local occasion = ward:trouble_of(record.signature) and "fault"
    or (record.state == "timedout" or record.event == "incident" and not crashed) and "timeout"
    or ward:any("complaint", ward:on(record.gpu)) and "kernel-log"
  if occasion and ward:can_check() then
    return "checks", occasion
  end
  return crashed and record.gpu and "probe" or nil, crashed and "crash" or "other-gpu"
end

--- A file that finds no GPU may quietly collect less, or mark its tests to be skipped. So it is
--- collected again, after a check, if there is any sign of that. Falling short is believed the
--- second time.
---@private
---@param listing table with `suspect` if it fell short
---@param own outlast.Patient[]
---@param unsound boolean
---@param born number
---@return boolean
function Triage:doubts_collection(listing, own, unsound, born)
  local ward, suite = self.ward, listing.suite
  local doubts = self.doubts[suite] or 0
  local unrelated = listing.state == "error" and not ward:trouble_of(listing.signature)
  local short = listing.suspect and not unrelated and doubts == 0
  if not (unsound or short or ward:has_disturbed(born) and doubts < MOST_DOUBTS) then
    self.doubts[suite] = listing.suspect and doubts or nil
    return false
  end
  self.doubts[suite] = unsound and doubts or doubts + 1
  imports.note(own, suite)
  self.ward:order(own, "probe", "collection", suite)
  return true
end

--- A GPU can give wrong answers with no other sign, so tests that fail in a row call for a probe.
---@private
---@param patient outlast.Patient
---@param node string
function Triage:note_failure(patient, node)
  patient.streak = patient.streak + (patient.failed[node] and 0 or 1)
  patient.failed[node] = true
  if patient.gpu and patient.streak > patient.longest_streak then
    patient.longest_streak = math.min(2 * patient.streak, LONGEST_STREAK)
    self.ward:order({ patient }, "checks", "failures", node)
  end
end

---@private
---@param attempt outlast.Attempt
---@param own outlast.Patient[]
---@param born number
---@return boolean
function Triage:doubts_attempt(attempt, own, born)
  local ward = self.ward
  for _, patient in ipairs(own) do
    patient.has_ended, patient.streak = false, attempt.state == "passed" and 0 or patient.streak
  end
  if attempt.state == "passed" then
    return tables.any(own, function(patient)
      return patient.gpu and patient.complaint and patient.complaint.urgent
    end)
  elseif not vocabulary.is_failure(attempt) then
    return ward:has_disturbed(born)
  end
  local under_check = tables.any(own, function(patient)
    return patient.gpu and patient.holds > 0
  end)
  if under_check or self:indication(attempt) then
    return true
  end
  for _, patient in ipairs(own) do
    self:note_failure(patient, attempt.node)
  end
  return self.launch.hearings:may_have_met_others(attempt)
end

--- The supervisor's hook.
---@param record table an attempt, or a collection
---@param circumstances outlast.Circumstances
---@return boolean
function Triage:doubt(record, circumstances)
  local own, vanished = self.ward:on(record.gpu), self.ward:find_vanished()
  if vanished[1] then
    self.ward:order(vanished, "probe", "visibility")
  end
  local is_gone = tables.set(vanished)
  local unsound = tables.any(own, function(patient)
    return patient.gpu and (patient.sick or is_gone[patient])
  end)
  if record.event == "collected" then
    return self:doubts_collection(record, own, unsound, circumstances.born)
  end
  self:distrust_standbys(record)
  self.launch.hearings:note(record, circumstances.began)
  return unsound
    or Hearings.is_starved(record, circumstances)
    or self:doubts_attempt(record, own, circumstances.born)
end

--- What process a retry needs. A standby was on the GPU when it faulted, which may have harmed it
--- in ways that nothing shows, so the last word goes to one that was not. And standbys hold some
--- of the GPU's memory.
---@param attempt outlast.Attempt
---@return outlast.Freshness?
function Triage:freshness(attempt)
  if attempt.signature == "out-of-memory" then
    return "solitary"
  end
  local may_be_last = attempt.number >= self.launch.referee:assured_retries()
  local faulted = self.faulted[attempt.node] or self.ward:trouble_of(attempt.signature)
  self.faulted[attempt.node] = faulted
  return faulted and may_be_last and "new" or nil
end

--- A GPU that hangs is reset, or soon may be, and that reaches every process on the host. And every
--- trial is a last word, which a fault under another arm must not have touched.
---@private
---@param record table an attempt, an incident or a mishap
function Triage:distrust_standbys(record)
  local kind = self.ward:trouble_of(record.signature)
  if kind == "reset" or kind == "absent" or record.gpu and record.state == "timedout" then
    self.launch.supervisor:discard_standbys()
  elseif kind and record.trial and record.gpu then
    for _, patient in ipairs(self.ward:on(record.gpu)) do
      self.launch.supervisor:discard_standbys(patient.device)
    end
  end
end

--- Acts on an incident or a mishap of the supervisor's.
---@param incident table
function Triage:incident(incident)
  local own = self.ward:on(incident.gpu)
  local depth, occasion = self:indication(incident)
  self:distrust_standbys(incident)
  local at_start = incident.reason == "start" or incident.phase == "start"
  if incident.suite and at_start and (depth or incident.event == "incident") then
    imports.note(own, incident.suite)
  end
  if incident.reason == "wedge" then
    lose(self.launch, own, incident)
  elseif depth then
    self.ward:order(own, depth, occasion, incident.suite)
  end
end

--- Now and then, looks whether each GPU is still there.
function Triage:tick()
  if system.steady() < self.next_look then
    return
  end
  self.next_look = system.steady() + self.launch.policy.health.interval
  for _, patient in ipairs(self.ward.patients) do
    if patient.gpu and patient.holds == 0 and not patient.checking and not patient.sick then
      self.ward:order({ patient }, "look", "visibility")
    end
  end
end

return Triage
