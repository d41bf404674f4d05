--- What each arm really runs with, and how that differs from the baseline.
local Lab = require "outlast.trials.lab"
local environment = require "outlast.run.environment"
local failure = require "outlast.failure"
local file = require "outlast.core.file"
local machine = require "outlast.gpu.machine"
local paths = require "outlast.paths"
local survey = require "outlast.run.survey"
local tables = require "outlast.tables"
local words = require "outlast.words"

local stations = {}

local VALUE_WIDTH = 200

--- The last `arm` record of each.
---@param history outlast.History
---@return table<string, table?>
function stations.recorded(history)
  local by_name = {}
  for _, event in ipairs(history:all "arm") do
    by_name[event.name] = event
  end
  return by_name
end

--- A resume keeps the interpreter that PATH gave at first, whichever shell it is run from.
---@param launch outlast.Launch
---@param arm outlast.Arm
---@param search? string the arm's PATH
---@return string
local function find_python(launch, arm, search)
  local asked, own = arm.python or launch.policy.python, launch.record.python
  local earlier = not launch.settings.options.python and stations.recorded(launch.results)[arm.name]
  local wanted = asked == own.asked and (arm.env or {}).PATH == nil and own.path
    or earlier and earlier.python
    or asked
  return launch.results.run.adapter and wanted
    or paths.program(wanted, search, launch.results.run.directory)
    or error(failure.new(("arm %s: cannot find the interpreter %s"):format(arm.name, wanted)))
end

--- What a policy makes of its facts, such as where ROCm is, holds for one interpreter only.
---@param launch outlast.Launch
---@param python string
---@return table<string, string|false> changes to the launch's variables
local function settings_for(launch, python)
  local usual, changes = launch.policy.env, {}
  if python == launch.record.python.path or not launch.settings.machine.facts then
    return changes
  end
  local own = usual
  launch.errands:start(function()
    local settings = launch.settings
    own = machine.inform(launch.errands, settings.machine, settings.stack, python).policy.env
  end)
  launch:supervise(0)
  for name in pairs(tables.overlay(usual, own)) do
    if own[name] ~= usual[name] then
      changes[name] = own[name] == nil and os.getenv(name) or own[name] or false
    end
  end
  return changes
end

--- An arm that compiles differently must not be handed another's kernels, so each has its own of
--- the caches that the policy names.
---@param launch outlast.Launch
---@param arm outlast.Arm
---@return outlast.Venue
function stations.venue(launch, arm)
  local variables = tables.overlay(launch.settings.machine.variables)
  for name, value in pairs((launch.settings.design or {}).shared or {}) do
    if launch.policy.env[name] == nil then
      variables[name] = value
    end
  end
  local python = find_python(launch, arm, tables.overlay(variables, arm.env or {}).PATH or nil)
  for name, value in pairs(settings_for(launch, python)) do
    variables[name] = value or nil
  end
  for name in pairs(launch.policy.caches) do
    variables[name] = launch.folder:path_of(("caches/%s/%s"):format(arm.folder, name))
    file.make_folder(variables[name])
  end
  for name, value in pairs(arm.env or {}) do
    if value and value:find(environment.HIDDEN, 1, true) then
      local advice = "arm %s sets %s, and secrets are not saved: repeat its command with --resume"
      failure.raise(advice, arm.name, name)
    end
    variables[name] = value or launch.policy.caches[name] and variables[name] or nil
  end
  local directory = arm.directory or launch.results.run.directory
  if file.kind(directory) ~= "folder" then
    failure.raise("arm %s: there is no directory %s", arm.name, directory)
  end
  return { arm = arm.name, python = python, directory = directory, variables = variables }
end

--- The variables that two arms give different values, apart from those that outlast sets.
---@param launch outlast.Launch
---@param one outlast.Venue
---@param other outlast.Venue
---@return string[]
function stations.varied(launch, one, other)
  local names = {}
  local function is_cache(value)
    return value and paths.contains(launch.folder:path_of "caches", value)
  end
  for name in tables.sorted(tables.overlay(one.variables, other.variables)) do
    local first, second = one.variables[name], other.variables[name]
    local is_ours = name == "PWD" or is_cache(first) and is_cache(second)
    names[#names + 1] = first ~= second and not is_ours and name or nil
  end
  return names
end

--- Such as "NAME: unset -> 1".
---@param name string
---@param one outlast.Venue
---@param other outlast.Venue
---@return string
function stations.change_of(name, one, other)
  local function shown(value)
    return value and words.squeeze(words.quote(environment.hide(name, value)), VALUE_WIDTH)
      or "(unset)"
  end
  return ("%s: %s -> %s"):format(name, shown(one.variables[name]), shown(other.variables[name]))
end

---@param launch outlast.Launch
---@param one outlast.Station
---@param other outlast.Station
---@return string[]
local function differences(launch, one, other)
  local found = {}
  for index, name in ipairs(stations.varied(launch, one, other)) do
    found[index] = stations.change_of(name, one, other)
  end
  if file.real_path(one.directory) ~= file.real_path(other.directory) then
    found[#found + 1] = ("directory: %s -> %s"):format(one.directory, other.directory)
  end
  return tables.join(found, survey.changes_between(one.survey.build, other.survey.build))
end

--- An arm with another interpreter or directory has a build and a root of its own.
---@param launch outlast.Launch
---@param design outlast.Design
---@param first outlast.Survey the baseline's
---@return outlast.Station[]? # nil if the launch was cut short
function stations.of(launch, design, first)
  local made, surveys = {}, {}
  for index, arm in ipairs(design.arms) do
    local venue = stations.venue(launch, arm)
    local place = venue.python .. "\0" .. venue.directory
    local root = venue.directory == launch.venue.directory and first.root or nil
    surveys[place] = index == 1 and first
      or surveys[place]
      or failure.within("arm " .. arm.name, survey.of, launch, venue, root)
    if not surveys[place] then
      return nil
    end
    made[index] = Lab.station(venue, surveys[place])
  end
  return made
end

--- Says and journals how each differs from the baseline, and which are the same as another.
---@param launch outlast.Launch
---@param design outlast.Design
---@param all outlast.Station[]
function stations.announce(launch, design, all)
  local recorded, absent = stations.recorded(launch.results), {}
  for name in tables.sorted(design.shared or {}) do
    absent[#absent + 1] = not all[1].variables[name] and name or nil
  end
  if absent[1] then
    local warning = "warning: both environments had these, whose values are not saved: "
      .. "export them, or repeat the command with --resume"
    launch.progress:say(warning, absent)
  end
  for index, station in ipairs(all) do
    local found, twin = differences(launch, all[1], station), nil
    for other = 1, index - 1 do
      twin = twin or not differences(launch, all[other], station)[1] and all[other].arm or nil
    end
    if found[1] then
      launch.progress:say(("arm %s differs from %s in"):format(station.arm, all[1].arm), found)
    end
    if twin then
      local warning =
        "warning: arm %s is the same as %s: no variable, interpreter or directory differs"
      launch.progress:say(warning:format(station.arm, twin))
    end
    local before = recorded[station.arm]
    local earlier = before and before.differences
    local drifted = earlier and not tables.equal(earlier, found) or nil
    if drifted then
      local warning = "warning: the trials that arm %s has had so far differed in another way"
      launch.progress:say(warning:format(station.arm), earlier)
    end
    local set = tables.overlay(launch.policy.env, launch.policy.caches, design.arms[index].env)
    launch:append {
      event = "arm",
      name = station.arm,
      python = station.python,
      directory = station.directory,
      root = station.survey.root,
      environment = environment.for_record(station.variables, set),
      unset = environment.unset_by(set),
      build = station.survey ~= all[1].survey and station.survey.build or nil,
      differences = found,
      same_as = twin,
      drifted = drifted,
    }
  end
end

return stations
