--- The health checks between a launch's steps: before anything, after collection, and at the end.
local container = require "outlast.run.container"
local failure = require "outlast.failure"
local gpus = require "outlast.report.gpus"
local inventory = require "outlast.gpu.inventory"
local save_evidence = require "outlast.health.evidence"
local stages = require "outlast.gpu.stages"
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
  notices = tables.join(notices, found.notices or {})
  local options = launch.settings.options
  local is_kept = options.out or not options.collect_only
  notices[#notices + 1] = is_kept and container.warning(launch.folder) or nil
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

--- Whether the GPU that was at a PCI address is gone, or has failed the probe itself.
---@param launch outlast.Launch
---@param failed outlast.Diagnosis[]
---@param pci string
---@param same_place boolean it was used from this very host or container
---@return boolean
function gates.is_lost(launch, failed, pci, same_place)
  for _, diagnosis in ipairs(failed) do
    local patient = diagnosis.gpu and launch.ward:on(diagnosis.gpu)[1]
    if patient and patient.gpu.pci == pci then
      return not (stages.is_inconclusive(diagnosis) or diagnosis.stage:find "^checks%.")
    end
  end
  return not tables.any(inventory.listed(), function(gpu)
    -- Nothing is known of one that a cgroup bars, and another container may have other nodes.
    return gpu.barred == "EPERM" or gpu.pci == pci and not (gpu.barred and same_place)
  end)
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
  local lost = launch.results:last "lost"
  if lost and lost.message then
    local advice = lost.reason == "wedge" and " Only a reset or a reboot ends a wedge." or ""
    text[#text + 1] = ("Earlier in this run: %s.%s"):format(lost.message, advice)
  end
  if sound[1] then
    text[#text + 1] = "To use only the others: --gpus " .. table.concat(sound, ",")
  elseif not launch.settings.machine.absence then
    text[#text + 1] = "To run on the CPU instead: --no-gpu"
  end
  error(failure.new(table.concat(text, "\n"), failure.status.gpu))
end

--- Probes the GPUs that are in use, between two steps.
---@param launch outlast.Launch
---@param occasion string
---@param is_due? fun(patient: outlast.Patient): any all are, unless this is given
function gates.probe(launch, occasion, is_due)
  local ward, due = launch.ward, {}
  for _, patient in ipairs(ward.patients) do
    due[#due + 1] = patient.gpu and (not is_due or is_due(patient)) and patient or nil
  end
  if due[1] and not launch:is_cut_short() then
    ward:order(due, ward:any("complaint", due) and "checks" or "probe", occasion)
    launch:supervise(0)
  end
end

--- Probes the GPUs on which tests have failed since the last check, while those can run again.
---@param launch outlast.Launch
function gates.after_failures(launch)
  gates.probe(launch, "end", function(patient)
    return next(patient.failed)
  end)
end

--- A GPU can go bad with no crash and no word in any log. The run must not then end as if all
--- were well.
---@param launch outlast.Launch
function gates.after_tests(launch)
  launch.ward.closing = true
  gates.probe(launch, "end", function(patient)
    return patient.complaint or not patient.has_ended
  end)
end

--- A bundle is made later, when the kernel log has moved on or the host has been rebooted. So a
--- launch that met with trouble saves the host's facts as it ends, unless a loss just has.
---@param launch outlast.Launch
function gates.save_evidence(launch)
  local standing, stop = launch.referee.standing, launch.stop
  local counts = standing.counts
  local troubles = counts.failed
    + counts.error
    + counts.timedout
    + standing.flaky
    + standing.incidents
  local is_saved = launch.ward.losses > 0 and stopping.is_final(stop)
  local is_hurried = launch.supervisor:interruption() or launch.settings.options.dumps
  if (stop or troubles > 0 and launch.testing) and not is_saved and not is_hurried then
    local path = launch.folder:path_of(("evidence/%d.end"):format(launch.record.number))
    launch.errands:start(function()
      local complaint = save_evidence(launch.errands, path)
      if complaint then
        launch.progress:say(complaint)
      end
    end)
    launch:supervise(0)
  end
end

--- Says whether the stop has left the GPUs fit for a resume.
---@param launch outlast.Launch
function gates.after_stop(launch)
  local ward = launch.ward
  if not ward:can_check() then
    return
  end
  launch.progress:begin "checking health"
  ward:order(ward.patients, "checks", "stop")
  launch:supervise(0)
  if not launch.supervisor:interruption() then
    launch.stop.healthy = not ward:any "sick"
    stopping.save(launch)
  end
end

return gates
