--- Where a run keeps the compile caches that its policy names. Kernels that one build has compiled
--- must not stand in for another's, so each build has its own, which its later runs find warm.
---
--- A launch shares the lock on a build's `.used`, whose time is that of the last use. `.bytes` has
--- the build's size as the last launch left it, unless that is still running or was killed.
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local json = require "outlast.core.json"
local tables = require "outlast.util.tables"
local text = require "outlast.core.text"

local caches = {}

---@class outlast.BuildCache
---@field folder string
---@field lock? outlast.Held unless it is the run's own
---@field made table<string, true?> its folders, by variable

---@param launch outlast.Launch
---@return string
local function builds_of(launch)
  return launch.settings.machine.cache .. "/builds"
end

---@param folder string
---@return integer
local function size_of(folder)
  local _, saved = failure.catch(file.read, folder .. "/.bytes")
  return math.tointeger(tonumber(saved or "")) or file.stored_bytes(folder)
end

--- Fails if a launch is using it. No launch can find it half removed.
---@param folder string
local function remove(folder)
  local _ <close> = file.lock(folder .. "/.used")
  file.remove(folder .. ".old")
  file.rename(folder, folder .. ".old")
  file.remove(folder .. ".old")
end

--- Removes the builds that were used least recently, until the rest are within the budget.
---@param launch outlast.Launch
local function prune(launch)
  local builds, excess, own = {}, -(launch.policy.cache_budget or math.huge), {}
  for _, cache in pairs(launch.caches) do
    own[cache.folder] = true
  end
  for _, name in ipairs(file.list(builds_of(launch))) do
    local folder = builds_of(launch) .. "/" .. name
    local used = file.facts(folder .. "/.used") or file.facts(folder) or { time = 0 }
    if not own[folder] then
      builds[#builds + 1] = { folder = folder, used = used.time, bytes = size_of(folder) }
      excess = excess + builds[#builds].bytes
    end
  end
  for _, build in
    ipairs(tables.ranked(builds, function(build)
      return build.used
    end))
  do
    if excess > 0 and not failure.catch(remove, build.folder) then
      excess = excess - build.bytes
    end
  end
end

---@param folder string
local function mark_used(folder)
  file.overwrite(folder .. "/.used", "\n")
  file.remove(folder .. "/.bytes")
end

---@param folder string
---@return outlast.Held
local function take(folder)
  file.make_folder(folder)
  mark_used(folder)
  return file.lock(folder .. "/.used", "sharing")
end

---@param launch outlast.Launch
---@param build outlast.Build
---@return outlast.BuildCache
local function cache_for(launch, build)
  local identity =
    { build.packages, { on = build.architecture, hip = build.hip, by = build.interpreter } }
  local name = text.sha256(json.encode(identity)):sub(1, 16)
  if not launch.caches[name] then
    local shared = builds_of(launch) .. "/" .. name
    local lock = not launch.policy.fresh_caches and select(2, failure.catch(take, shared)) or nil
    local folder = lock and shared or launch.folder:path_of("caches/" .. name)
    launch.caches[name] = { folder = folder, lock = lock, made = {} }
    if lock then
      failure.catch(prune, launch)
    end
  end
  return launch.caches[name] --[[@as outlast.BuildCache]]
end

--- What to lay over the tests' variables. A place that the user has chosen is left to them, unless
--- the caches are to start empty.
---@param launch outlast.Launch
---@param exec_env outlast.ExecEnv
---@param build outlast.Build
---@return table<string, string>
function caches.variables(launch, exec_env, build)
  local policy, places, cache = launch.policy, {}, nil
  for name in pairs(exec_env.arm and {} or policy.caches) do
    if policy.fresh_caches or not exec_env.variables[name] and policy.env[name] == nil then
      cache = cache or cache_for(launch, build)
      places[name] = cache.folder .. "/" .. name
      if not cache.made[name] then
        file.make_folder(places[name])
        cache.made[name] = true
      end
    end
  end
  return places
end

--- When no worker is left.
---@param launch outlast.Launch
function caches.release(launch)
  local any_shared = false
  for _, cache in pairs(launch.caches) do
    if cache.lock then
      failure.catch(function()
        mark_used(cache.folder)
        file.overwrite(cache.folder .. "/.bytes", tostring(size_of(cache.folder)))
      end)
      cache.lock:close()
      any_shared = true
    end
  end
  launch.caches = {}
  if any_shared then
    failure.catch(prune, launch)
  end
end

return caches
