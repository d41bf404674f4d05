--- What calls for a health check in the course of a run, and what the outcome means for the test
--- that was there. These are the supervisor's hooks `doubt`, `hear` and `overhear`.
local blame = require "outlast.rules.blame"
local core = require "outlast.core.gpu"
local regex = require "outlast.core.regex"
local signatures = require "outlast.rules.signatures"
local system = require "outlast.core.system"
local tables = require "outlast.tables"
local vocabulary = require "outlast.vocabulary"

--- After a line of the kernel log, the test that caused it is likely to end and have a check anyway.
local KERNEL_GRACE_SECONDS = 2

local KERNEL_WARNING = 4
local ABOUT_GPUS = regex.compile [[amdgpu|kfd|\[drm\b]]
local GPU_ADDRESS = regex.compile [[(?<=amdgpu )[0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]\b]]

--- A doubted attempt that hung, or saw a reset.
---@class outlast.Victim
---@field began number
---@field ended number
---@field culprit? boolean it answered for a reset

---@class outlast.Triage
---@field excuses table<string, integer> by node
---@field private launch outlast.Launch
---@field private ward outlast.Ward
---@field private classify fun(failure: table, output: string): string?, string
---@field private victims table<string, outlast.Victim> by worker
---@field private resets table<string, number> when the kernel last logged one, by PCI address
---@field private doubted table<string, outlast.Patient[]> where each suite's collection fell short
---@field private next_look number
local Triage = {}
Triage.__index = Triage

---@param launch outlast.Launch
---@return outlast.Triage
function Triage.new(launch)
  return setmetatable({
    launch = launch,
    ward = launch.ward,
    classify = signatures.classifier(launch.policy.signatures),
    excuses = {},
    victims = {},
    resets = {},
    doubted = {},
    next_look = system.steady() + (launch.policy.health.interval or math.huge),
  }, Triage)
end

---@private
---@param signature? string
---@return outlast.GpuTrouble?
function Triage:kind(signature)
  local definition = self.launch.policy.signatures[signature]
  return type(definition) == "table" and definition.gpu or nil
end

--- What sort of GPU trouble a text tells of, if any.
---@param text string
---@return outlast.GpuTrouble?
function Triage:kind_of(text)
  return self:kind((self.classify({}, text)))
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

---@param patients outlast.Patient[]
---@param fits fun(patient: outlast.Patient): any
---@return boolean
local function any(patients, fits)
  for _, patient in ipairs(patients) do
    if fits(patient) then
      return true
    end
  end
  return false
end

---@param patient outlast.Patient
---@return boolean?
local function is_sick(patient)
  return patient.sick
end

--- The check that a failed attempt or an incident calls for, if any.
---@private
---@param record table
---@param patients outlast.Patient[]
---@return outlast.Depth? depth
---@return string occasion
function Triage:indication(record, patients)
  local crashed = record.signal or record.exit_status
  local occasion = self:kind(record.signature) and "fault"
    or (record.state == "timedout" or record.event == "incident" and not crashed) and "timeout"
    or any(patients, function(patient)
      return patient.due
    end) and "kernel-log"
  local has_checks = record.gpu or next(self.launch.settings.machine.commands.cpu.checks)
  if occasion and has_checks then
    return "checks", occasion
  end
  return crashed and record.gpu and "probe" or nil, "crash"
end

--- A file that finds no GPU may quietly collect nothing. So a collection that falls short is made
--- once more, after a check, and only believed if that check went well.
---@private
---@param listing outlast.Listing
---@param patients outlast.Patient[]
---@return boolean
function Triage:doubts_collection(listing, patients)
  local before = self.doubted[listing.suite]
  local unrelated = listing.state == "error" and not self:kind(listing.signature)
  if not any(patients, is_sick) and (unrelated or before and not any(before, is_sick)) then
    return false
  end
  self.doubted[listing.suite] = patients
  self:order(patients, "probe", "collection", listing.suite)
  return true
end

---@param record table an attempt, or a collection that fell short
---@return boolean
function Triage:doubt(record)
  local ward = self.ward
  local patients, vanished = ward:split(record.gpu), ward:call_roll()
  if vanished[1] then
    self:order(vanished, "probe", "visibility")
  end
  if record.event == "collected" then
    return self:doubts_collection(record, patients)
  elseif record.state == "passed" or not record.gpu and not vocabulary.is_failure(record) then
    return false
  end

  local began, failed = record.time - record.duration, vocabulary.is_failure(record)
  local kind, gone = self:kind(record.signature), tables.set(vanished)
  if kind == "reset" or record.state == "timedout" then
    self.victims[record.worker] = { began = began, ended = record.time }
  end
  for _, patient in ipairs(patients) do
    patient.node = record.node
  end
  return failed and self:indication(record, patients) ~= nil
    or (ward.renumbered_at or 0) >= began
    or record.gpu ~= nil
      and any(patients, function(patient)
        return patient.sick or gone[patient] or failed and patient.holds > 0
      end)
end

---@private
---@param case outlast.Case
---@param attempt outlast.Attempt
---@param began number
function Triage:add_resets(case, attempt, began)
  local patients = self.ward:split(attempt.gpu)
  for pci, time in pairs(self.resets) do
    local here = any(patients, function(patient)
      return core.same_card(pci, patient.gpu.pci)
    end)
    case.reset_here = case.reset_here or here and time >= began
    case.cause_elsewhere = case.cause_elsewhere or not here and time >= began
  end
  for worker, victim in pairs(self.victims) do
    local overlaps = victim.ended >= began and victim.began <= attempt.time
    if worker ~= attempt.worker and overlaps then
      case.fellow_victims = true
      case.cause_elsewhere = case.cause_elsewhere or victim.culprit
    end
  end
end

---@private
---@param attempt outlast.Attempt
---@param circumstances outlast.Circumstances
---@return outlast.Case
function Triage:make_case(attempt, circumstances)
  local ward, began = self.ward, attempt.time - attempt.duration
  local case = tables.overlay(circumstances, {
    state = attempt.state,
    kind = attempt.gpu and self:kind(attempt.signature),
    excuses = self.excuses[attempt.node] or 0,
    renumbered = (ward.renumbered_at or 0) >= began,
  })
  local own = tables.set((ward:split(attempt.gpu)))
  for _, patient in ipairs(attempt.gpu and ward.patients or {}) do
    local lost = (patient.lost_at or 0) >= began
    if own[patient] and (lost or patient.sick) then
      case.lost, case.explained = true, case.explained or patient.answered
    elseif lost then
      case.cause_elsewhere, case.lost_others = true, case.lost_others or not patient.answered
    end
  end
  if attempt.gpu then
    self:add_resets(case, attempt, began)
  end
  return case
end

--- Checks what needs checking, and then tells the supervisor what to make of the attempt.
---@param attempt outlast.Attempt
---@param circumstances outlast.Circumstances
function Triage:hear(attempt, circumstances)
  local launch, ward = self.launch, self.ward
  local patients, others = ward:split(attempt.gpu)
  local depth, occasion = self:indication(attempt, patients)
  local kind = attempt.gpu and self:kind(attempt.signature)
  if kind == "reset" then
    launch.supervisor:recall() -- one that started meanwhile may have found no GPU
  end
  launch.errands:start(function()
    ward:check_all(patients, depth or "probe", occasion, attempt.node)
    ward:check_all((kind == "reset" or kind == "absent") and others or {}, "probe", "other-gpu")
    launch.errands:wait(function()
      return ward.inquiries == 0
    end)

    local case = self:make_case(attempt, circumstances)
    local ruling = blame(case)
    local stands = ruling == "stands" or ruling == "quarantine"
    self.excuses[attempt.node] = case.excuses + (stands and 0 or 1)
    if self.victims[attempt.worker] then
      self.victims[attempt.worker].culprit = stands and (kind == "reset" or case.reset_here)
    end
    for _, patient in ipairs(ruling == "quarantine" and patients or {}) do
      patient.answered = true
    end
    launch.supervisor:rule(attempt.worker, ruling)
  end)
end

--- Acts on an incident of the supervisor's.
---@param incident table
function Triage:incident(incident)
  local patients = self.ward:split(incident.gpu)
  if incident.reason == "wedge" then
    self.ward:lose(patients, incident)
    return
  end
  local depth, occasion = self:indication(incident, patients)
  if depth then
    self:order(patients, depth, occasion, incident.suite)
  end
end

--- Lines that name a GPU go to its tests only, and chatter that is about none to nobody.
---@param text string
---@param level integer
---@return string? pci
function Triage:overhear(text, level)
  local signature = self.classify({}, text)
  if not (signature or level <= KERNEL_WARNING or ABOUT_GPUS:find(text)) then
    return nil
  end
  local first, last = GPU_ADDRESS:find(text)
  local pci = first and text:sub(first, last)
  if pci and self:kind(signature) == "reset" then
    self.resets[pci] = system.now()
  end
  for _, patient in ipairs(signature and self.ward.patients or {}) do
    if not patient.sick and (not pci or patient.gpu and core.same_card(pci, patient.gpu.pci)) then
      patient.due = patient.due or { time = system.steady() + KERNEL_GRACE_SECONDS, cause = text }
    end
  end
  self.ward:update()
  return pci or ""
end

---@param busy boolean there are workers
function Triage:tick(busy)
  local now = system.steady()
  local looking = busy and now >= self.next_look
  if looking then
    self.next_look = now + self.launch.policy.health.interval
  end
  for _, patient in ipairs(self.ward.patients) do
    local due, idle = patient.due, patient.holds == 0 and not patient.checking and not patient.sick
    if idle and due and (now >= due.time or not busy) then
      self:order({ patient }, "checks", "kernel-log", due.cause)
    elseif idle and looking and patient.gpu then
      self:order({ patient }, "look", "visibility")
    end
  end
end

return Triage
