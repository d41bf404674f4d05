--- The health checks at the two ends of a launch: before anything is collected, and after a stop.
local container = require "outlast.run.container"
local core = require "outlast.core.gpu"
local failure = require "outlast.failure"
local gpus = require "outlast.report.gpus"
local stopping = require "outlast.run.stopping"
local tables = require "outlast.tables"

local gates = {}

---@param launch outlast.Launch
local function announce(launch)
  local found, record = launch.settings.machine, launch.record
  local notices = {}
  if found.absence and launch.policy.gpu ~= "none" then
    notices[1] = found.absence .. ": running on the CPU"
  elseif found.gpus[1] then
    notices = tables.join({ "using " .. gpus.summary(record) }, gpus.caveats(record))
  end
  notices[#notices + 1] = found.notice
  notices[#notices + 1] = container.warning(launch.folder)
  for _, notice in ipairs(notices) do
    launch.progress:say(notice)
  end
end

--- Examines every GPU. Returns the diagnoses of those that failed.
---@param launch outlast.Launch
---@return outlast.Diagnosis[]
function gates.open(launch)
  announce(launch)
  local failed, ward = {}, launch.ward
  launch.progress:begin "checking health"
  launch.errands:start(function()
    for _, diagnosis in ipairs(ward.examiner:admit_all()) do
      if diagnosis.stages[1] then
        ward:record(diagnosis, "start")
      end
      failed[#failed + 1] = diagnosis.healthy == false and diagnosis or nil
    end
  end)
  launch:supervise(0)
  return failed
end

--- Whether the GPU that was at a PCI address is gone, or failed in a way that is its own fault.
---@param launch outlast.Launch
---@param failed outlast.Diagnosis[]
---@param pci string
---@return boolean
function gates.is_lost(launch, failed, pci)
  for _, diagnosis in ipairs(failed) do
    local patient = diagnosis.gpu and launch.ward:split(diagnosis.gpu)[1]
    if patient and patient.gpu.pci == pci then
      return not gpus.is_about_software(diagnosis)
    end
  end
  for _, gpu in ipairs(core.topology()) do
    if gpu.pci == pci or gpu.barred == "EPERM" then -- of which nothing is known
      return false
    end
  end
  return true
end

--- Fails with the evidence.
---@param launch outlast.Launch
---@param failed outlast.Diagnosis[]
function gates.refuse(launch, failed)
  local text, sick, sound = { "nothing was run: a health check failed" }, {}, {}
  for _, diagnosis in ipairs(failed) do
    text = tables.join(text, gpus.explanation(diagnosis))
    sick[diagnosis.gpu or ""] = true
  end
  for _, gpu in ipairs(launch.settings.machine.gpus) do
    sound[#sound + 1] = not sick[gpu.name] and gpu.name or nil
  end
  if sound[1] then
    text[#text + 1] = "To use only the others: --gpus " .. table.concat(sound, ",")
  elseif not launch.settings.machine.absence then
    text[#text + 1] = "To run on the CPU instead: --no-gpu"
  end
  error(failure.new(table.concat(text, "\n"), failure.status.gpu))
end

--- Says whether the stop has left the GPUs fit for a resume.
---@param launch outlast.Launch
function gates.after_stop(launch)
  local ward = launch.ward
  if not ward:can_check() then
    return
  end
  launch.progress:begin "checking health"
  launch.errands:start(ward.check_all, ward, ward.patients, "checks", "stop")
  launch:supervise(0)
  if not launch.supervisor:interruption() then
    launch.stop.healthy = not ward:any "sick"
    stopping.save(launch.folder, launch.stop)
  end
end

return gates
