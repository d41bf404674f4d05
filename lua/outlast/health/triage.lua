--- What calls for a health check in the course of a run, and for which.
local lose = require "outlast.health.loss"
local system = require "outlast.core.system"
local tables = require "outlast.tables"
local vocabulary = require "outlast.vocabulary"

---@class outlast.Triage
---@field private launch outlast.Launch
---@field private ward outlast.Ward
---@field private doubted table<string, outlast.Patient[]?> where each suite's collection fell short
---@field private next_look number
local Triage = {}
Triage.__index = Triage

---@param launch outlast.Launch
---@return outlast.Triage
function Triage.new(launch)
  local next_look = system.steady() + (launch.policy.health.interval or math.huge)
  local self = { launch = launch, ward = launch.ward, doubted = {}, next_look = next_look }
  return setmetatable(self, Triage)
end

--- Checks patients in a task of its own.
---@private
---@param patients outlast.Patient[]
---@param depth outlast.Depth
---@param occasion string
---@param cause? string
function Triage:order(patients, depth, occasion, cause)
  self.launch.errands:start(self.ward.check_all, self.ward, patients, depth, occasion, cause)
end

--- The check that a failed attempt or an incident calls for, if any.
---@param record table
---@return outlast.Depth? depth
---@return string occasion
function Triage:indication(record)
  local ward, crashed = self.ward, record.signal or record.exit_status
  local occasion = ward:trouble_of(record.signature) and "fault"
    or (record.state == "timedout" or record.event == "incident" and not crashed) and "timeout"
    or ward:any("complaint", (ward:split(record.gpu))) and "kernel-log"
  if occasion and ward:can_check() then
    return "checks", occasion
  end
  return crashed and record.gpu and "probe" or nil, crashed and "crash" or "other-gpu"
end

--- A file that finds no GPU may quietly collect nothing. So a collection that falls short is made
--- once more, after a check, and only believed if that check went well.
---@private
---@param listing outlast.Listing
---@param own outlast.Patient[]
---@return boolean
function Triage:doubts_collection(listing, own)
  local ward, before = self.ward, self.doubted[listing.suite]
  local unrelated = listing.state == "error" and not ward:trouble_of(listing.signature)
  if not ward:any("sick", own) and (unrelated or before and not ward:any("sick", before)) then
    return false
  end
  self.doubted[listing.suite] = own
  self:order(own, "probe", "collection", listing.suite)
  return true
end

--- The supervisor's hook.
---@param record table an attempt, or a collection that fell short
---@return boolean
function Triage:doubt(record)
  local ward = self.ward
  local own, vanished = ward:split(record.gpu), ward:call_roll()
  if vanished[1] then
    self:order(vanished, "probe", "visibility")
  end
  if record.event == "collected" then
    return self:doubts_collection(record, own)
  elseif record.state == "passed" then
    return false
  end
  self.launch.hearings:note(record)
  local failed, is_gone = vocabulary.is_failure(record), tables.set(vanished)
  local unsound = tables.any(own, function(patient)
    return patient.gpu and (patient.sick or is_gone[patient] or failed and patient.holds > 0)
  end)
  return unsound
    or ward.renumbered_at >= record.time - record.duration
    or failed and self:indication(record) ~= nil
end

--- Acts on an incident of the supervisor's.
---@param incident table
function Triage:incident(incident)
  local own = self.ward:split(incident.gpu)
  local depth, occasion = self:indication(incident)
  if incident.reason == "wedge" then
    lose(self.launch, own, incident)
  elseif depth then
    self:order(own, depth, occasion, incident.suite)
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
      self:order({ patient }, "look", "visibility")
    end
  end
end

return Triage
