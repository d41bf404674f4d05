--- The folders for the compile caches that the policy names. One build must not use another build's
--- kernels, so each build has its own cache, which later runs of that build reuse.
---
--- A launch takes a shared lock on a build's `.used` file, whose time is the time of the last use.
--- `.bytes` has the cache's size after the last launch. It is absent if that launch is still
--- running or was killed.
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local json = require "outlast.core.json"
local tables = require "outlast.util.tables"
local text = require "outlast.core.text"

local caches = {}

---@class outlast.BuildCache
---@field folder string
---@field lock? outlast.Held nil if the cache is in the run folder
---@field created table<string, true?> its folders, by variable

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

--- Fails if a launch is using the cache. Renames it first, so that no launch sees it half removed.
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
  local function last_use(build)
    return build.used
  end
  for _, build in ipairs(tables.ranked(builds, last_use)) do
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
local function acquire(folder)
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
    local lock = not launch.policy.fresh_caches and select(2, failure.catch(acquire, shared)) or nil
    local folder = lock and shared or launch.folder:path_of("caches/" .. name)
    launch.caches[name] = { folder = folder, lock = lock, created = {} }
    if lock then
      failure.catch(prune, launch)
    end
  end
  return launch.caches[name] --[[@as outlast.BuildCache]]
end

--- The cache variables to add to the tests' environment. A variable that the user has set is kept,
--- unless `fresh_caches` is set.
---@param launch outlast.Launch
---@param exec_env outlast.ExecEnv
---@param build outlast.Build
---@return table<string, string>
function caches.variables(launch, exec_env, build)
  local policy, folders, cache = launch.policy, {}, nil
  for name in pairs(exec_env.arm and not exec_env.shares_caches and {} or policy.caches) do
    if policy.fresh_caches or not exec_env.variables[name] and policy.env[name] == nil then
      cache = cache or cache_for(launch, build)
      folders[name] = cache.folder .. "/" .. name
      if not cache.created[name] then
        file.make_folder(folders[name])
        cache.created[name] = true
      end
    end
  end
  return folders
end

--- Call after the last worker has exited.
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
