--- Migrates a run folder of an earlier release in memory, as it is opened. Its files are not
--- changed. Only the first release wrote a first record without `masked`.
local environment = require "outlast.util.environment"
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local mask = require "outlast.core.mask"
local records = require "outlast.model.records"

local migrate = {}

--- The first release always pinned a worker with both variables.
local FIRST_PIN = { "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES" }

--- A policy with the safe defaults that the run's frozen default policy lacks. The next launch
--- freezes it with the others.
local ADDED_DEFAULTS = {
  id = "added-defaults",
  name = "added-defaults",
  text = ([[
-- The defaults that were added after the release that began this run.
return function(host)
  local default = load(require("outlast.core.system").embedded("policies")["default.lua"])()(host)
  return { pin = { %q, %q }, needs_gpus = default.needs_gpus, cache_budget = default.cache_budget }
end
]]):format(table.unpack(FIRST_PIN)),
}

local EXPLAIN_DEFAULTS = {
  id = "explain-defaults",
  name = "explain-defaults",
  text = [[
-- For a run that began with a release whose default policy lacks some of `explain`.
return function(host)
  local default = load(require("outlast.core.system").embedded("policies")["default.lua"])()(host)
  return { explain = default.explain }
end
]],
}

--- For an explanation that takes its settings from this launch.
---@param launch outlast.LaunchRecord
function migrate.add_explain_defaults(launch)
  table.insert(launch.policies, 1, EXPLAIN_DEFAULTS)
end

--- The folders whose secrets have been learned.
local learned = setmetatable({}, { __mode = "k" })

--- Call this before reading the journal. The first release wrote secrets into the folder, with
--- `exposure` records that locate them.
---@param folder outlast.Folder
function migrate.learn_secrets(folder)
  local first = not learned[folder] and folder:first_record()
  learned[folder] = true
  if not first or first.masked then
    return
  end
  local function listed(value)
    return type(value) == "table" and value or {}
  end
  local function learn(setups, place)
    mask.learn_arguments(listed(listed(setups.run).pytest_args))
    for _, exposure in ipairs(listed(setups.exposures)) do
      for _, value in ipairs(listed(exposure.values)) do
        mask.learn_password(tostring(value))
      end
      for _, part in ipairs(listed(exposure.places)) do
        local path = ("%s/%s"):format(place, part.file)
        local is_plain = (file.facts(path) or {}).kind == "file"
        local _, text = failure.catch(file.read, is_plain and path or "")
        mask.learn_password((text or ""):sub(part.offset + 1, part.offset + part.bytes))
      end
    end
  end
  learn({ run = first }, folder.path)
  local journal <close> = assert(io.open(folder.journal))
  for line in journal:lines() do
    if line:find('"exposure"', 1, true) or line:find('"setups"', 1, true) then
      local record = select(2, failure.catch(records.decode, line)) or {}
      if record.event == "exposure" then
        learn({ exposures = { record } }, folder.path)
      elseif record.event == "setups" then
        learn(record, record.folder or folder.path)
      end
    end
  end
end

--- Brings the events of a run or a merge up to date.
---@param events table[]
---@param is_restored? boolean they are read for a new launch
function migrate.events(events, is_restored)
  for _, event in ipairs(events) do
    for _, launch in ipairs(event.event == "setups" and event.launches or { event }) do
      if launch.event == "launch" and launch.gpus and launch.gpus[1] then
        launch.pin = launch.pin or FIRST_PIN
      end
    end
    if event.event == "source" and event.setup then -- drop PATH and the names of secrets
      event.setup.environment = environment.to_export(event.setup.environment)
    end
    local lacks_defaults = is_restored and event.event == "launch" and not events[1].masked
    if lacks_defaults and (event.policies[1] or {}).id ~= ADDED_DEFAULTS.id then
      table.insert(event.policies, 1, ADDED_DEFAULTS)
    end
  end
end

return migrate
