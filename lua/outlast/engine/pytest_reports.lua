--- The JUnit and coverage reports that pytest's arguments ask for. Each covers the whole run.
local Merged = require "outlast.query.merged"
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local json = require "outlast.core.json"
local junit = require "outlast.report.junit"
local mask = require "outlast.core.mask"
local paths = require "outlast.util.paths"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"
local worker_spec = require "outlast.engine.workers.spec"

local reports = {}

--- A nested launch, or a part of a larger run, must not overwrite the whole run's reports.
---@param launch outlast.Launch
---@return boolean
local function is_whole_run(launch)
  local options = launch.settings.options
  return not (options.is_nested or options.collect_only or launch.results.kind.is_part)
end

--- Removes an earlier run's JUnit file, so that nobody mistakes it for this run's.
---@param launch outlast.Launch
---@param survey outlast.Survey
function reports.prepare(launch, survey)
  if survey.junit and is_whole_run(launch) and paths.is_regular(survey.junit.path) then
    file.remove(survey.junit.path)
  end
end

--- Runs pytest-cov's report on the data of all workers. Call after the last test.
---@param launch outlast.Launch
---@param survey outlast.Survey
function reports.add_up_coverage(launch, survey)
  if not (survey.coverage and is_whole_run(launch)) then
    return
  end
  launch.progress:begin "adding up coverage"
  local answer = launch:ask_worker(worker_spec.for_coverage(launch, survey))
  if answer and (answer.log or "") ~= "" then
    launch.progress:say("coverage:\n" .. words.trim(answer.log))
  end
  -- Coverage that is too low is an incident only when no test is missed. Such a run fails anyway,
  -- and the remaining tests may add coverage.
  local tally = launch.results:tally()
  local is_complete = tally.bad == tally.failed + tally.error + tally.timedout
  local message = answer and is_complete and answer.message
  local function is_same(incident)
    return incident.message == message
  end
  if message and not tables.any(launch.results:all "incident", is_same) then
    launch:record_incident { reason = "coverage", message = message }
  end
end

--- The values that tests passed to `record_property`, by node.
---@param merged outlast.Merged of run folders
---@return table<string, string[][]>
local function read_properties(merged)
  local properties = {}
  for _, source in ipairs(merged.sources) do
    local notes = source.run_events.folder:file "workers"
    for _, name in ipairs(file.kind(notes) and file.list(notes) or {}) do
      local lines = name:find "^properties%-" and file.read(notes .. "/" .. name) or ""
      for line in lines:gmatch "([^\n]+)\n" do
        local problem, saved = failure.catch(json.decode, mask.hide_in_json(line))
        if not problem then
          local node = mask.hide_id(saved.node) -- it may have been masked as plain text
          local lacks_digits = saved.digits and tonumber(saved.digits, 16) ~= mask.hash_id(node)
          properties[lacks_digits and node .. "~" .. saved.digits or node] = saved.properties
        end
      end
    end
  end
  return properties
end

--- Writes the file of --junitxml.
---@param request outlast.JunitRequest
---@param merged outlast.Merged
function reports.write_junit(request, merged)
  local pieces = {}
  junit(merged, function(piece)
    pieces[#pieces + 1] = piece
  end, { prefix = request.prefix, properties = read_properties(merged) })
  file.make_folder(paths.parent(request.path))
  file.write(request.path, table.concat(pieces))
end

--- Call at the end of every launch, even after an error.
---@param launch outlast.Launch
function reports.finish(launch)
  local request, folder = (launch.results:last "survey" or {}).junit, launch.folder:file "reports"
  if request and is_whole_run(launch) then
    reports.write_junit(request, Merged.of_launch(launch.results))
  end
  if launch.testing and file.kind(folder) and file.list(folder)[1] then
    local notice = "each worker wrote separate report files for its tests: see %s/reports"
    launch.progress:say(notice:format(launch.folder.name))
  end
end

return reports
