--- A launch's last records and its exit status, whatever has become of its disk.
local failure = require "outlast.util.failure"
local quarantine = require "outlast.engine.quarantine"
local stopping = require "outlast.engine.stopping"
local stops = require "outlast.model.stops"
local system = require "outlast.core.system"
local tables = require "outlast.util.tables"
local worker_files = require "outlast.engine.workers.files"

local DISK_BROKEN = tables.set { "EROFS", "EIO", "ESTALE" }

---@param launch outlast.Launch
---@return integer
local function exit_status(launch)
  local signal = launch.supervisor:interruption()
  if signal then
    return 128 + signal
  elseif launch.stop then
    return failure.status.stopped
  end
  return launch.mode.exit_status(launch)
end

--- Waits for the disk, and then makes room to say what has gone wrong with it, if anything has.
---@param launch outlast.Launch
---@param problem? outlast.Failure
---@return outlast.Failure?
---@return boolean is_of_disk
local function settle_disk(launch, problem)
  launch.supervisor:await_saving()
  local trouble = launch.folder:trouble()
  launch.lost_folder = trouble and trouble.errno == "ENOENT"
  problem = trouble or problem or failure.catch(launch.journal.flush, launch.journal)
  failure.catch(launch.folder.release_reserve, launch.folder)
  launch.journal:recover()
  local errno = problem and problem.errno
  return problem, (trouble or stops.DISK_FULL[errno] or DISK_BROKEN[errno]) ~= nil
end

---@param launch outlast.Launch
---@param problem? outlast.Failure
local function stop_for(launch, problem)
  if problem and launch.stop then
    launch:note_unwritten(problem)
  elseif problem then
    stopping.check(launch, problem)
  end
end

--- Has `results` say what the journal now does. A failed write may have cost the stop its record.
---@param launch outlast.Launch
local function read_to_end(launch)
  stop_for(launch, failure.catch(launch.journal.flush, launch.journal))
  launch.journal:recover()
  local problem = failure.catch(launch.reread, launch)
  if problem then
    problem.status = failure.status.stopped
    error(problem)
  elseif launch.stop and not launch.results:latest("stop")[1] then
    failure.catch(launch.append, launch, launch.stop)
  end
end

--- A failure before any test is the caller's to report. After that, or if it is the disk's, it
--- stops the run.
---@param launch outlast.Launch
---@param failed? outlast.Failure what ended its steps
---@return integer status
return function(launch, failed)
  local problem, is_of_disk = settle_disk(launch, failed)
  if not launch.lost_folder then
    launch:note_unwritten((failure.catch(worker_files.share, launch)))
  end
  quarantine.warn_if_unsaved(launch)
  if problem and not launch.testing and not is_of_disk then
    failure.catch(launch.append, launch, { event = "finish", status = problem.status })
    error(problem)
  end
  stop_for(launch, problem)
  failure.catch(launch.record_time, launch)
  read_to_end(launch)
  stop_for(launch, launch.mode.finish and failure.catch(launch.mode.finish, launch))
  local status = exit_status(launch)
  local finish = { event = "finish", status = status, time = system.now() }
  launch.results.live, launch.results.events[#launch.results.events + 1] = false, finish
  failure.catch(launch.append, launch, finish)
  launch:note_unwritten((failure.catch(launch.journal.close, launch.journal)))
  launch.supervisor:await_saving()
  if not launch.lost_folder then
    launch:note_unwritten(launch.supervisor:saving_failure "stop")
  end
  return status
end
