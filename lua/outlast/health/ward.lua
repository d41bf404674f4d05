--- The state of a launch's GPUs: checking them, taking a sick one out of use, and bringing it back.
--- A run on the CPU has one patient with no GPU, for which only the policy's checks run.
local Examiner = require "outlast.gpu.examiner"
local environment = require "outlast.run.environment"
local inventory = require "outlast.gpu.inventory"
local lines = require "outlast.report.lines"
local machine = require "outlast.gpu.machine"
local stopping = require "outlast.run.stopping"
local system = require "outlast.core.system"
local tables = require "outlast.tables"

local EVIDENCE_SECONDS = 60

---@class outlast.Patient
---@field gpu? outlast.Gpu
---@field name? string the GPU's
---@field device outlast.Device
---@field holds integer checks that are under way or waiting
---@field checking? boolean
---@field checked? { time: number, depth: outlast.Depth } when the last check began
---@field due? { time: number, cause: string } the kernel log calls for a check
---@field sick? boolean
---@field lost_at? number when it last fell sick
---@field answered? boolean a test has answered for that
---@field node? string the last test that was doubted on it
---@field recoveries integer

---@class outlast.Ward
---@field patients outlast.Patient[]
---@field examiner outlast.Examiner
---@field inquiries integer losses that are still being looked into
---@field renumbered_at? number when a GPU last came or went
---@field private launch outlast.Launch
---@field private recovering integer
---@field private losses integer
local Ward = {}
Ward.__index = Ward

---@param launch outlast.Launch
---@return outlast.Ward
function Ward.new(launch)
  local found, patients = launch.settings.machine, {}
  machine.attach(found.gpus, launch.supervisor)
  for index = 1, math.max(#found.gpus, 1) do
    local gpu = found.gpus[index]
    local device = gpu and gpu.device or launch.supervisor:device {}
    patients[index] =
      { gpu = gpu, name = gpu and gpu.name, device = device, holds = 0, recoveries = 0 }
  end
  return setmetatable({
    launch = launch,
    patients = patients,
    examiner = Examiner.new(launch.errands, found, launch.policy),
    inquiries = 0,
    recovering = 0,
    losses = 0,
  }, Ward)
end

--- The patients that a record's `gpu` names, and the rest.
---@param names? string
---@return outlast.Patient[] named
---@return outlast.Patient[] others
function Ward:split(names)
  local named, others = {}, {}
  for _, patient in ipairs(self.patients) do
    local is_named = not names or ("," .. names .. ","):find("," .. patient.name .. ",", 1, true)
    table.insert(is_named and named or others, patient)
  end
  return named, others
end

--- Tells the supervisor how the patients stand. Tests on the CPU are left to finish.
function Ward:update()
  for _, patient in ipairs(self.patients) do
    local held = patient.sick or patient.holds > 0 or patient.due or self.recovering > 0
    local state = patient.sick and patient.gpu and "retired" or held and "held" or "ready"
    self.launch.supervisor:set_state(patient.device, state)
  end
end

--- Reads the topology again. ROCr renumbers the GPUs when one goes or comes back, so pins follow.
---@return outlast.Patient[] vanished those that are in use, and no longer listed
function Ward:call_roll()
  local tokens, vanished = {}, {}
  for _, gpu in ipairs(self.patients[1].gpu and inventory.reachable() or {}) do
    tokens[gpu.id] = gpu.token
  end
  for _, patient in ipairs(self.patients) do
    local gpu = patient.gpu
    if gpu and not tokens[gpu.id] then
      vanished[#vanished + 1] = not patient.sick and patient or nil
    elseif gpu and tokens[gpu.id] ~= gpu.token then
      gpu.token, self.renumbered_at = tokens[gpu.id], system.now()
      self.launch.supervisor:set_token(patient.device, gpu.token)
      self.launch.supervisor:recall()
    end
  end
  return vanished
end

--- Journals a diagnosis, unless it was interrupted.
---@param diagnosis outlast.Diagnosis
---@param occasion string
---@param cause? string
function Ward:record(diagnosis, occasion, cause)
  local seconds = 0
  for _, step in ipairs(diagnosis.stages) do
    seconds = seconds + (step.seconds or 0)
  end
  if diagnosis.healthy ~= nil then
    self.launch:append {
      event = "health",
      occasion = occasion,
      cause = cause,
      gpu = diagnosis.gpu,
      healthy = diagnosis.healthy,
      duration = seconds,
      stage = diagnosis.stage,
      message = diagnosis.message,
      advice = diagnosis.advice,
      printed = diagnosis.printed,
    }
  end
end

--- The probe can be a bystander too: of another GPU's reset, or of tests that fill this one's memory.
---@private
---@param patient outlast.Patient
---@param depth outlast.Depth
---@return outlast.Diagnosis
function Ward:examine(patient, depth)
  self:call_roll()
  local token = patient.gpu and patient.gpu.token
  local diagnosis = self.examiner:examine(patient.gpu, depth)
  if diagnosis.healthy == false and patient.gpu and not diagnosis.keeper then
    self:call_roll()
    local kind = self.launch.triage:kind_of(diagnosis.message)
    if kind == "reset" or kind == "absent" or patient.gpu.token ~= token then
      diagnosis = self.examiner:examine(patient.gpu, depth)
    elseif diagnosis.errno == "ENOMEM" and self.launch.jobs > #self.patients then
      diagnosis.healthy = nil
    end
  end
  return diagnosis
end

--- Within a task: checks a patient, unless a check that began since will do. No test starts on it
--- meanwhile, except during a mere look.
---@param patient outlast.Patient
---@param depth outlast.Depth
---@param occasion string
---@param cause? string
function Ward:check(patient, depth, occasion, cause)
  local asked, weight = system.steady(), depth == "look" and 0 or 1
  patient.holds = patient.holds + weight
  self:update()
  self.launch.errands:wait(function()
    return patient.sick or not patient.checking and self.recovering == 0
  end)
  local last = patient.checked
  local covered = last and last.time >= asked and (last.depth == "checks" or last.depth == depth)
  if not patient.sick and not covered then
    patient.checking, patient.checked = true, { time = system.steady(), depth = depth }
    patient.due = depth ~= "checks" and patient.due or nil
    local diagnosis = self:examine(patient, depth)
    patient.checking = false
    if depth ~= "look" or not diagnosis.healthy then
      self:record(diagnosis, occasion, cause)
    end
    if diagnosis.healthy == false and not patient.sick then
      local message = lines.diagnosis(diagnosis)
      self.launch:announce {
        event = "incident",
        reason = "health",
        gpu = patient.name,
        message = message,
      }
      self:lose({ patient }, { reason = "health", message = message, keeper = diagnosis.keeper })
    end
  end
  patient.holds = patient.holds - weight
  self:update()
end

--- Within a task: checks several at once.
---@param patients outlast.Patient[]
---@param depth outlast.Depth
---@param occasion string
---@param cause? string
function Ward:check_all(patients, depth, occasion, cause)
  self.launch.errands:each(patients, function(patient)
    self:check(patient, depth, occasion, cause)
  end)
end

---@private
---@param folder string within the run folder
---@param keeper? integer
function Ward:save_evidence(folder, keeper)
  local launch = self.launch
  local outcome = launch.errands:run {
    command = { system.itself, "--evidence", launch.folder:file(folder), tostring(keeper or 0) },
    environment = environment.listed(system.environment(), "/"),
    directory = "/",
    timeout = EVIDENCE_SECONDS,
    essential = true,
  }
  local mishap = launch.errands.mishap(outcome, EVIDENCE_SECONDS)
  if mishap then
    launch.progress:say(
      ("the evidence is incomplete: saving it %s"):format(mishap),
      { outcome.output }
    )
  end
end

--- Within a task. A reset reaches every GPU's tests, so the command waits for those in progress.
---@private
---@param patient outlast.Patient
function Ward:recover(patient)
  local launch = self.launch
  local command = launch.settings.machine.commands[patient.gpu or "cpu"].recover
  if
    not command
    or patient.recoveries >= launch.policy.health.recoveries
    or launch:is_cut_short()
  then
    return
  end
  patient.recoveries, self.recovering = patient.recoveries + 1, self.recovering + 1
  self:update()
  launch.supervisor:recall()
  launch.progress:say(
    ("recovering GPU %s, once the tests in progress have ended"):format(patient.name)
  )
  launch.errands:wait(function()
    return not self:any "checking"
  end)
  patient.checking = true
  local timeout = launch.policy.timeouts.recover
  local outcome, mishap = self.examiner:run { command = command, timeout = timeout, alone = true }
  local diagnosis = self:examine(patient, "checks")
  self:record(diagnosis, "recovery")
  local message = mishap and "its recovery command " .. mishap or nil
  local recovery =
    { event = "recovery", gpu = patient.name, healthy = diagnosis.healthy, message = message }
  launch:append(
    tables.overlay(recovery, { printed = outcome.output ~= "" and outcome.output or nil })
  )
  launch.progress:say(lines.gpu_event(recovery, launch.folder.name))
  patient.checking, patient.sick, self.recovering =
    false, not diagnosis.healthy, self.recovering - 1
  self:check_all(select(2, self:split(patient.name)), "probe", "recovery")
  self:update()
end

---@param field string
---@return boolean
function Ward:any(field)
  for _, patient in ipairs(self.patients) do
    if patient[field] then
      return true
    end
  end
  return false
end

---@private
---@param loss { reason: string, message: string }
---@param node? string
function Ward:stop_if_none_left(loss, node)
  for _, patient in ipairs(self.patients) do
    if not patient.sick or self.recovering > 0 then
      return
    end
  end
  local on_gpu = self.patients[1].gpu
  stopping.stop(self.launch, {
    rule = loss.reason == "health" and on_gpu and "no-gpu-left" or loss.reason,
    action = "stop",
    reason = on_gpu and loss.message .. "; no GPU is left" or loss.message,
    node = node,
  })
end

--- Takes patients out of use, saves the evidence, sees whether the other GPUs are well, and then
--- recovers them or, with none left, stops the run.
---@param patients outlast.Patient[]
---@param loss { reason: "wedge"|"health", message: string, keeper: integer? }
function Ward:lose(patients, loss)
  local launch, newly = self.launch, {}
  self.losses, self.inquiries = self.losses + 1, self.inquiries + 1
  local evidence = ("evidence/%d.%d"):format(launch.record.number, self.losses)
  for _, patient in ipairs(patients) do
    if not patient.sick then
      patient.sick, patient.lost_at, patient.answered = true, system.now(), false
      newly[#newly + 1] = patient
    end
    local lost = { event = "lost", gpu = patient.name, evidence = evidence }
    launch:append(tables.overlay(lost, { reason = loss.reason, message = loss.message }))
    launch.progress:say(lines.gpu_event(lost, launch.folder.name))
  end
  self:update()
  launch.errands:start(function()
    self:save_evidence(evidence, loss.keeper)
    self:check_all(newly[1] and self.patients or {}, "probe", "other-gpu")
    self.inquiries = self.inquiries - 1
    for _, patient in ipairs(newly) do
      self:recover(patient)
    end
    if self.inquiries == 0 then
      self:stop_if_none_left(loss, patients[1].node)
    end
  end)
end

return Ward
