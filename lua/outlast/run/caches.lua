--- Where a run keeps the compile caches that its policy names. Kernels that one build has compiled
--- must not stand in for another's, so each build has its own, which its later runs find warm.
local failure = require "outlast.failure"
local file = require "outlast.core.file"
local json = require "outlast.core.json"
local text = require "outlast.core.text"

---@param launch outlast.Launch
---@param build outlast.Build
---@return string
local function folder_for(launch, build)
  local identity =
    { build.packages, { on = build.architecture, hip = build.hip, by = build.interpreter } }
  local name = text.sha256(json.encode(identity)):sub(1, 16)
  local shared = ("%s/builds/%s"):format(launch.settings.machine.cache, name)
  local is_shared = not launch.policy.fresh_caches
    and not failure.catch(file.make_folder, shared)
    and file.is_writable(shared)
  return is_shared and shared or launch.folder:file("caches/" .. name)
end

--- What to lay over the tests' variables. A place that the user has chosen is left to them, unless
--- the caches are to start empty.
---@param launch outlast.Launch
---@param venue outlast.Venue
---@param build outlast.Build
---@return table<string, string>
return function(launch, venue, build)
  local policy, places, folder = launch.policy, {}, nil
  for name in pairs(venue.arm and {} or policy.caches) do
    if policy.fresh_caches or not venue.variables[name] and policy.env[name] == nil then
      folder = folder or folder_for(launch, build)
      places[name] = folder .. "/" .. name
      file.make_folder(places[name])
    end
  end
  return places
end
