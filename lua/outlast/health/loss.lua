--- What follows when a GPU is found sick or wedged: it is taken out of use, the evidence is saved,
--- the others are checked, and then it is recovered or, with none left, the run stops.
local imports = require "outlast.health.imports"
local lines = require "outlast.report.lines"
local save_evidence = require "outlast.health.evidence"
local stopping = require "outlast.run.stopping"
local system = require "outlast.core.system"
local tables = require "outlast.tables"

---@class outlast.Loss
---@field reason "wedge"|"health"
---@field message string
---@field keeper? integer of whatever outlived SIGKILL
---@field is_old? boolean it went bad before the tests that are on it now
---@field blameless? boolean the check could not be made, which is no test's doing

---@param launch outlast.Launch
---@param event table a `lost` or `recovery` record
local function announce(launch, event)
  launch:append(event)
  launch.progress:say(lines.gpu_event(event, launch.folder.name))
end

--- Runs the recovery command, and returns whether the GPU is then healthy.
---@param launch outlast.Launch
---@param patient outlast.Patient
---@param command string[]
---@return boolean?
local function reset(launch, patient, command)
  local ward, timeout = launch.ward, launch.policy.timeouts.recover
  local outcome, mishap = ward.examiner:run { command = command, timeout = timeout, alone = true }
  local diagnosis = ward:examine(patient, "checks")
  ward:record(diagnosis, "recovery")
  if outcome.cancelled then
    launch.progress:say(("the recovery of GPU %s was interrupted"):format(patient.name))
  elseif diagnosis.healthy ~= nil then
    announce(launch, {
      event = "recovery",
      gpu = patient.name,
      healthy = diagnosis.healthy,
      message = mishap and ward.examiner:explain("its recovery command " .. mishap, outcome),
      printed = outcome.output ~= "" and outcome.output or nil,
    })
  end
  return diagnosis.healthy
end

--- A reset reaches every GPU, so tests and checks that are in progress on any of them end first.
---@param launch outlast.Launch
---@param patient outlast.Patient
local function recover(launch, patient)
  local ward = launch.ward
  local command = launch.settings.machine.commands[patient.gpu or "cpu"].recover
  local allowed = patient.recoveries < launch.policy.health.recoveries
  if not command or not allowed or launch:is_cut_short() then
    return
  end
  launch.progress:say(("recovering GPU %s, once no test is in progress"):format(patient.name))
  patient.recoveries, ward.recovering = patient.recoveries + 1, ward.recovering + 1
  ward:update()
  launch.supervisor:recall()
  launch.errands:wait(function()
    return not ward:any "checking"
  end)
  patient.checking = true
  patient.sick = not reset(launch, patient, command)
  patient.checking, ward.recovering = false, ward.recovering - 1
  ward:check_all(ward:besides(patient.name), "probe", "recovery")
  ward:update()
end

---@param launch outlast.Launch
---@param loss outlast.Loss
---@param node? string
local function stop_if_none_left(launch, loss, node)
  local ward = launch.ward
  local any_left = tables.any(ward.patients, function(patient)
    return not patient.sick
  end)
  if any_left or ward.closing or ward.recovering > 0 or ward.inquiries > 0 then
    return
  end
  local on_gpu = ward.patients[1].gpu
  stopping.stop(launch, {
    rule = loss.reason == "health" and on_gpu and "no-gpu-left" or loss.reason,
    action = "stop",
    reason = on_gpu and loss.message .. "; no GPU is left" or loss.message,
    node = node,
  })
end

---@param launch outlast.Launch
---@param patient outlast.Patient
---@param loss outlast.Loss
---@return table # the `lost` record
local function describe(launch, patient, loss)
  local is_news = not patient.sick and not loss.blameless
  local lost = {
    event = "lost",
    reason = loss.reason,
    message = loss.message,
    gpu = patient.name,
    pci = patient.gpu and patient.gpu.pci,
    importing = is_news and imports.suspects(launch, patient) or nil,
    failed = is_news and patient.gpu and next(patient.failed) and tables.keys(patient.failed)
      or nil,
  }
  patient.importing, patient.failed, patient.streak = {}, {}, 0
  return lost
end

---@param launch outlast.Launch
---@param patients outlast.Patient[]
---@param loss outlast.Loss
return function(launch, patients, loss)
  local ward, newly = launch.ward, {}
  ward.losses, ward.inquiries = ward.losses + 1, ward.inquiries + 1
  local evidence = ("evidence/%d.%d"):format(launch.record.number, ward.losses)
  for _, patient in ipairs(patients) do
    local lost = describe(launch, patient, loss)
    if not patient.sick then
      patient.sick, patient.lost_at = true, system.steady()
      patient.answered = loss.blameless or loss.is_old
      newly[#newly + 1] = patient
    end
    announce(launch, tables.overlay(lost, { evidence = evidence }))
    imports.strike(launch, lost.importing or {})
  end
  ward:update()
  launch.supervisor:discard_standbys()

  launch.errands:start(function()
    local complaint = save_evidence(launch.errands, launch.folder:path_of(evidence), loss.keeper)
    if complaint then
      launch.progress:say(complaint)
    end
    ward:check_all(newly[1] and ward.patients or {}, "probe", "other-gpu")
    ward.inquiries = ward.inquiries - 1
    for _, patient in ipairs(newly) do
      recover(launch, patient)
    end
    stop_if_none_left(launch, loss, patients[1].node)
  end)
end
