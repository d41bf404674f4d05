--- The files that workers write in the run folder, which are not masked. Only their owner can read
--- them until the launch ends and masks their secrets.
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local mask = require "outlast.core.mask"
local tables = require "outlast.util.tables"
local text = require "outlast.core.text"

local worker_files = {}

local OWNER_ONLY, PERMISSIONS = tonumber("700", 8), tonumber("777", 8)

--- Has one line for each secret variable that may appear in those files: the digest of its value.
local UNHIDDEN = "workers/unhidden"

---@param launch outlast.Launch
---@return table<string, true>
local function own_secrets(launch)
  local digests = {}
  for _, value in pairs(launch.settings.machine.variables) do
    digests[text.sha256(value)] = mask.hide(value) ~= value or nil
  end
  return digests
end

--- If another user's launch was killed, only that user can access the folder.
---@param launch outlast.Launch
---@param path string
local function rename_if_unwritable(launch, path)
  if not file.is_writable(path) then
    file.rename(path, ("%s-before-%d"):format(path, launch.record.number))
    file.claim_folder(path, OWNER_ONLY)
    local warning = "warning: %s/workers belongs to another user, and was renamed with any "
      .. "coverage data and properties in it"
    launch.progress:say(warning:format(launch.folder.name))
  end
end

--- Call at the start of a launch. Each worker restricts its own folder in `reports` in the same
--- way.
---@param launch outlast.Launch
function worker_files.restrict(launch)
  local folder, digests = launch.folder, tables.keys(own_secrets(launch))
  local path = folder:file "workers"
  if not file.claim_folder(path, OWNER_ONLY) and not file.set_mode(path, OWNER_ONLY) then
    rename_if_unwritable(launch, path)
  end
  if digests[1] then
    file.append(folder:file(UNHIDDEN), table.concat(digests, "\n") .. "\n", true)
  end
end

--- A launch that was killed may have had secrets that this launch does not know.
---@param launch outlast.Launch
---@return boolean
local function knows_all_secrets(launch)
  local own, _, listed = own_secrets(launch), failure.catch(file.read, launch.folder:file(UNHIDDEN))
  for digest in (listed or ""):gmatch "%x+" do
    if not own[digest] then
      return false
    end
  end
  return true
end

--- Does not follow links.
---@param launch outlast.Launch
---@param path string of a folder
local function hide_within(launch, path)
  local names, kinds = file.list(path)
  for _, name in ipairs(names) do
    local inner = path .. "/" .. name
    local kind = kinds[name] or (file.facts(inner) or {}).kind
    if kind == "folder" then
      hide_within(launch, inner)
    elseif kind == "file" then
      launch.supervisor:save("workers", "hide", inner)
    end
  end
end

--- Masks the files and makes them readable. Call after the last worker has exited. On failure, the
--- files stay private.
---@param launch outlast.Launch
function worker_files.share(launch)
  local folder, restricted = launch.folder, {}
  if file.kind(folder:file "workers") then
    restricted[1] = folder:file "workers"
  end
  local reports = folder:file "reports"
  for _, name in ipairs(file.kind(reports) and file.list(reports) or {}) do
    local path = reports .. "/" .. name
    local facts = file.facts(path) or {}
    local is_restricted = facts.kind == "folder" and facts.mode & PERMISSIONS == OWNER_ONLY
    if is_restricted and file.is_writable(path) then
      restricted[#restricted + 1] = path
    end
  end
  for _, path in ipairs(restricted) do
    hide_within(launch, path)
  end
  launch.supervisor:await_saving()
  local problem = launch.supervisor:saving_failure "workers"
  if problem then
    error(problem)
  elseif not knows_all_secrets(launch) then
    return
  end
  file.remove(folder:file(UNHIDDEN))
  local usual = file.facts(folder:file ".").mode
  for _, path in ipairs(restricted) do
    file.set_mode(path, usual)
  end
end

return worker_files
