--- The reports that pytest's own arguments ask for, made for the whole run and not for one worker.
local Merged = require "outlast.query.merged"
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local json = require "outlast.core.json"
local junit = require "outlast.report.junit"
local mask = require "outlast.core.mask"
local paths = require "outlast.util.paths"
local secrets = require "outlast.store.secrets"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"
local worker_spec = require "outlast.engine.workers.spec"

local reports = {}

--- A nested launch, or a part of a larger run, must not write over the whole run's.
---@param launch outlast.Launch
---@return boolean
local function is_whole_run(launch)
  local options = launch.settings.options
  return not (options.is_nested or options.collect_only or launch.results.kind.is_part)
end

--- Before any test: an earlier run's file must not pass for this one's.
---@param launch outlast.Launch
---@param survey outlast.Survey
function reports.prepare(launch, survey)
  if survey.junit and is_whole_run(launch) and paths.is_regular(survey.junit.path) then
    file.remove(survey.junit.path)
  end
end

--- After the last test: has pytest-cov report on the data of all workers.
---@param launch outlast.Launch
---@param survey outlast.Survey
function reports.add_up_coverage(launch, survey)
  if not (survey.coverage and is_whole_run(launch)) then
    return
  end
  local answer
  launch.progress:begin "adding up coverage"
  launch.supervisor:add { spec = worker_spec.for_coverage(launch, survey) }
  launch:supervise(1, function(listing)
    answer = listing
  end)
  if answer and (answer.log or "") ~= "" then
    launch.progress:say("coverage:\n" .. words.trim(answer.log))
  end
  -- A run with tests still to come is not good anyway, and its coverage may yet be.
  local tally = launch.results:tally()
  local is_complete = tally.bad == tally.failed + tally.error + tally.timedout
  local message = answer and is_complete and answer.message
  local function is_same(incident)
    return incident.message == message
  end
  if message and not tables.any(launch.results:all "incident", is_same) then
    launch:announce { event = "incident", reason = "coverage", message = message }
  end
end

--- What tests gave to `record_property`, by node.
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
          local lacks_digits = saved.digits and saved.digits ~= secrets.digits_of(node)
          properties[lacks_digits and node .. "~" .. saved.digits or node] = saved.properties
        end
      end
    end
  end
  return properties
end

--- Writes the file of --junitxml.
---@param asked outlast.JunitRequest
---@param merged outlast.Merged
function reports.write_junit(asked, merged)
  local xml = junit(merged, { prefix = asked.prefix, properties = read_properties(merged) })
  file.make_folder(paths.parent(asked.path))
  file.write(asked.path, xml)
end

--- At the end of a launch, however it ended.
---@param launch outlast.Launch
function reports.finish(launch)
  local asked, own = (launch.results:last "survey" or {}).junit, launch.folder:file "reports"
  if asked and is_whole_run(launch) then
    reports.write_junit(asked, Merged.of_run(launch.results))
  end
  if launch.testing and file.kind(own) and file.list(own)[1] then
    local notice = "each worker wrote report files of its own tests: they are in %s/reports"
    launch.progress:say(notice:format(launch.folder.name))
  end
end

return reports
