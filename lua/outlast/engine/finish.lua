--- Writes a launch's last records and finds its exit status, even if the disk has failed.
local failure = require "outlast.util.failure"
local quarantine = require "outlast.engine.quarantine"
local stopping = require "outlast.engine.stopping"
local stops = require "outlast.model.stops"
local system = require "outlast.core.system"
local tables = require "outlast.util.tables"
local worker_files = require "outlast.engine.workers.files"

local finish = {}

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

--- Waits for pending writes. Then frees the reserved disk space, so that a full disk can still be
--- reported.
---@param launch outlast.Launch
---@param problem? outlast.Failure
---@return outlast.Failure?
---@return boolean is_disk_error
local function flush_disk(launch, problem)
  launch.supervisor:await_saving()
  local folder_error = launch.folder:find_problem()
  launch.lost_folder = folder_error and folder_error.errno == "ENOENT"
  problem = folder_error or problem or failure.catch(launch.journal.flush, launch.journal)
  failure.catch(launch.folder.release_reserve, launch.folder)
  launch.journal:recover()
  local errno = problem and problem.errno
  return problem, (folder_error or stops.DISK_FULL[errno] or DISK_BROKEN[errno]) ~= nil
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

--- Updates `results` from the journal. Writes the stop record again if a failed write lost it.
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

--- Raises an error that happened before the first test, for the caller to report. A later error, or
--- a disk error, stops the run.
---@param launch outlast.Launch
---@param failed? outlast.Failure the error that ended the launch
---@return integer status
function finish.run(launch, failed)
  local problem, is_disk_error = flush_disk(launch, failed)
  if not launch.lost_folder then
    launch:note_unwritten((failure.catch(worker_files.share, launch)))
  end
  quarantine.warn_if_unsaved(launch)
  if problem and not launch.testing and not is_disk_error then
    failure.catch(launch.append, launch, { event = "finish", status = problem.status })
    error(problem)
  end
  stop_for(launch, problem)
  failure.catch(launch.record_timesheet, launch)
  read_to_end(launch)
  stop_for(launch, launch.mode.finish and failure.catch(launch.mode.finish, launch))
  local status = exit_status(launch)
  local record = { event = "finish", status = status, time = system.now() }
  launch.results.live, launch.results.events[#launch.results.events + 1] = false, record
  failure.catch(launch.append, launch, record)
  launch:note_unwritten((failure.catch(launch.journal.close, launch.journal)))
  launch.supervisor:await_saving()
  if not launch.lost_folder then
    launch:note_unwritten(launch.supervisor:saving_failure "stop")
  end
  return status
end

return finish
