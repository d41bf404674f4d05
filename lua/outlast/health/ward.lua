--- The state of a launch's GPUs, and checking them. A run on the CPU has one patient with no GPU,
--- for which only the policy's checks run.
local Examiner = require "outlast.gpu.examiner"
local core = require "outlast.core.gpu"
local imports = require "outlast.health.imports"
local inventory = require "outlast.gpu.inventory"
local lines = require "outlast.report.lines"
local lose = require "outlast.health.loss"
local machine = require "outlast.gpu.machine"
local stages = require "outlast.gpu.stages"
local stopping = require "outlast.run.stopping"
local system = require "outlast.core.system"
local tables = require "outlast.tables"

---@class outlast.Patient
---@field gpu? outlast.Gpu
---@field name? string the GPU's
---@field device outlast.Device
---@field holds integer checks that are under way or waiting
---@field checking? boolean
---@field checked? { time: number, depth: outlast.Depth } when the last check began
---@field complaint? outlast.Complaint
---@field sick? boolean
---@field lost_at? number when it last fell sick
---@field answered? boolean a test has answered for that
---@field node? string the test that has, or is being heard
---@field importing table<string, true> files whose start went wrong on it since it was last well
---@field failed table<string, true> and tests that failed
---@field streak integer of those, how many since one passed
---@field longest_streak integer that calls for no probe
---@field has_ended? boolean it has passed the check after the last test, and run none since
---@field recoveries integer

---@class outlast.Ward
---@field patients outlast.Patient[]
---@field examiner outlast.Examiner
---@field inquiries integer losses that are still being looked into
---@field losses integer
---@field recovering integer recoveries that are under way or waiting
---@field strikes table<string, integer?> see outlast.health.imports
---@field closing? boolean every test has run, so a loss stops nothing
---@field private named table<string, outlast.Patient?>
---@field private stamp? integer the topology's, when that was last read
---@field private vanished outlast.Patient[] as of then
---@field private disturbed_at number when a GPU last came or went, or a reset was seen to be over
---@field private reset_at? number when one was last heard of, until then
---@field private launch outlast.Launch
local Ward = {}
Ward.__index = Ward

local FIRST_LONGEST_STREAK = 2

--- These say too little to count as a good check.
local PARTIAL = tables.set { "look", "holders" }

---@param launch outlast.Launch
---@return outlast.Ward
function Ward.new(launch)
  local found, patients, named = launch.settings.machine, {}, {}
  machine.attach(found.gpus, launch.supervisor)
  for index = 1, math.max(#found.gpus, 1) do
    local gpu = found.gpus[index]
    local device = gpu and gpu.device or launch.supervisor:device {}
    patients[index] = {
      gpu = gpu,
      name = gpu and gpu.name,
      device = device,
      holds = 0,
      recoveries = 0,
      importing = {},
      failed = {},
      streak = 0,
      longest_streak = FIRST_LONGEST_STREAK,
    }
    named[gpu and gpu.name or ""] = patients[index]
  end
  return setmetatable({
    launch = launch,
    patients = patients,
    named = named,
    vanished = {},
    examiner = Examiner.new(launch.errands, found, launch.policy),
    inquiries = 0,
    recovering = 0,
    losses = 0,
    disturbed_at = 0,
    strikes = imports.strikes_in(launch.results),
  }, Ward)
end

--- Whether there is a GPU to probe, or else a check to run.
---@return boolean
function Ward:can_check()
  local commands = self.launch.settings.machine.commands
  return not commands.cpu or next(commands.cpu.checks) ~= nil
end

---@param signature? string
---@return outlast.GpuTrouble?
function Ward:trouble_of(signature)
  local definition = self.launch.policy.signatures[signature]
  return type(definition) == "table" and definition.gpu or nil
end

--- Whether any patient has a field set.
---@param field string
---@param patients? outlast.Patient[] all, unless given
---@return boolean
function Ward:any(field, patients)
  return tables.any(patients or self.patients, function(patient)
    return patient[field]
  end)
end

---@return integer # the GPUs that have not been lost
function Ward:count_usable()
  local count = 0
  for _, patient in ipairs(self.patients) do
    count = count + (patient.sick and 0 or 1)
  end
  return count
end

--- The patients that a record's `gpu` names.
---@param names? string
---@return outlast.Patient[]
function Ward:on(names)
  local patients = {}
  for name in (names or ""):gmatch "%d+" do
    patients[#patients + 1] = self.named[name]
  end
  return names and patients or self.patients
end

--- The rest.
---@param names? string
---@return outlast.Patient[]
function Ward:besides(names)
  local is_named, others = tables.set(self:on(names)), {}
  for _, patient in ipairs(self.patients) do
    others[#others + 1] = not is_named[patient] and patient or nil
  end
  return others
end

--- Tells the supervisor how the patients stand. Tests on the CPU are left to finish.
function Ward:update()
  for _, patient in ipairs(self.patients) do
    local urgent = patient.complaint and patient.complaint.urgent
    local held = patient.sick or patient.holds > 0 or urgent or self.recovering > 0
    local state = patient.sick and patient.gpu and "retired" or held and "held" or "ready"
    self.launch.supervisor:set_state(patient.device, state)
  end
end

--- Reads the topology again. ROCr renumbers the GPUs when one goes or comes back, so pins follow.
function Ward:call_roll()
  local tokens, vanished = {}, {}
  self.stamp, self.vanished = core.stamp(), vanished
  for _, gpu in ipairs(self.patients[1].gpu and inventory.reachable() or {}) do
    tokens[gpu.id] = gpu.token
  end
  for _, patient in ipairs(self.patients) do
    local gpu = patient.gpu
    if gpu and not tokens[gpu.id] then
      vanished[#vanished + 1] = patient
    elseif gpu and tokens[gpu.id] ~= gpu.token then
      gpu.token, self.disturbed_at = tokens[gpu.id], system.steady()
      self.launch.supervisor:set_token(patient.device, gpu.token)
      self.launch.supervisor:recall()
    end
  end
end

--- The GPUs that are in use, and no longer listed. It is asked after every test, so it reads the
--- topology only if that has changed.
---@return outlast.Patient[]
function Ward:find_vanished()
  if self.patients[1].gpu and core.stamp() ~= self.stamp then
    self:call_roll()
  end
  local vanished = {}
  for _, patient in ipairs(self.vanished) do
    vanished[#vanished + 1] = not patient.sick and patient or nil
  end
  return vanished
end

--- A reset of any GPU locks /dev/kfd for the whole host, until a check finds it open again.
function Ward:note_reset()
  self.reset_at = system.steady()
  self.launch.supervisor:discard_standbys()
end

--- Has each worker on a GPU replaced, after the test that it is in. One that is still starting has
--- its collection doubted instead.
function Ward:recall_workers()
  if self.patients[1].gpu then
    self.launch.supervisor:recall_started()
  end
end

--- Whether a process that started at some time may have looked for its GPU in vain. Its tests would
--- then be skipped, or not even collected, with no sign of anything wrong.
---@param born number
---@return boolean
function Ward:has_disturbed(born)
  return self.patients[1].gpu ~= nil and (self.reset_at ~= nil or self.disturbed_at >= born)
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
      repeated = diagnosis.repeated,
      stage = diagnosis.stage,
      message = diagnosis.message,
      advice = diagnosis.advice,
      printed = diagnosis.printed,
    }
  end
end

--- Within a task. A check can be a bystander too: of another GPU's reset, when it is made again, or
--- of others that fill this GPU's memory, when it says nothing.
---@param patient outlast.Patient
---@param depth outlast.Depth
---@param complaint? outlast.Complaint that it has had from the kernel
---@return outlast.Diagnosis
function Ward:examine(patient, depth, complaint)
  local launch = self.launch
  local keeps_workers = launch.policy.restart or next(launch.linked)
  self.examiner.has_own_users = launch.jobs > #self.patients or keeps_workers ~= nil
  self:find_vanished()
  local began, token = system.steady(), patient.gpu and patient.gpu.token
  local diagnosis = self.examiner:examine(patient.gpu, depth, function()
    return complaint or patient.complaint or patient.sick
  end)
  if diagnosis.starved then
    diagnosis.healthy = nil
    stopping.stop(self.launch, { rule = "error", action = "stop", reason = diagnosis.message })
  elseif diagnosis.healthy == false and patient.gpu and not diagnosis.keeper then
    self:call_roll()
    local signature = self.examiner:classify(diagnosis.message)
    local kind = self:trouble_of(signature)
    local shared = self.examiner.has_own_users or launch.policy.health.waive.holders
    if kind == "reset" or kind == "absent" or patient.gpu.token ~= token then
      diagnosis = self.examiner:examine(patient.gpu, depth)
    elseif signature == "out-of-memory" and shared then
      diagnosis.healthy = nil
    end
  end
  if diagnosis.healthy and not PARTIAL[depth] then
    patient.importing, patient.failed, patient.streak = {}, {}, 0
  end
  if diagnosis.healthy and self.reset_at and self.reset_at <= began then
    self.reset_at, self.disturbed_at = nil, system.steady()
    self.launch.supervisor:discard_standbys()
  end
  return diagnosis
end

---@private
---@param patient outlast.Patient
---@param diagnosis outlast.Diagnosis
---@param occasion string
function Ward:condemn(patient, diagnosis, occasion)
  local message, launch = lines.diagnosis(diagnosis), self.launch
  local was_wrong_before = next(patient.failed) ~= nil and message:find "wrong result" ~= nil
  launch:announce { event = "incident", reason = "health", gpu = patient.name, message = message }
  lose(launch, { patient }, {
    reason = "health",
    message = message,
    keeper = diagnosis.keeper,
    blameless = stages.is_inconclusive(diagnosis),
    is_old = occasion == "failures" or was_wrong_before,
  })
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
  local covered = last
    and last.time >= asked
    and (last.depth == depth or last.depth == "checks" and depth ~= "holders")
  if not patient.sick and not covered then
    patient.checking, patient.checked = true, { time = system.steady(), depth = depth }
    local complaint = patient.complaint
    patient.complaint = depth ~= "checks" and complaint or nil
    local diagnosis = self:examine(patient, depth, complaint)
    patient.checking, patient.has_ended = false, occasion == "end" and diagnosis.healthy
    if not PARTIAL[depth] or not diagnosis.healthy then
      self:record(diagnosis, occasion, cause)
    end
    if diagnosis.healthy == false and not patient.sick then
      self:condemn(patient, diagnosis, occasion)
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

--- The same, in a task of its own.
---@param patients outlast.Patient[]
---@param depth outlast.Depth
---@param occasion string
---@param cause? string
function Ward:order(patients, depth, occasion, cause)
  self.launch.errands:start(self.check_all, self, patients, depth, occasion, cause)
end

return Ward
