--- The files that workers write in the run folder, with no mask. Only their owner can read them
--- until the launch ends, and hides the secrets in them.
local file = require "outlast.core.file"

local worker_files = {}

local OWNER_ONLY, PERMISSIONS = tonumber("700", 8), tonumber("777", 8)

--- As a launch begins. A worker makes its own folder in `reports` in the same way.
---@param folder outlast.Folder
function worker_files.restrict(folder)
  if not file.claim_folder(folder:file "workers", OWNER_ONLY) then
    file.set_mode(folder:file "workers", OWNER_ONLY)
  end
end

--- No link is followed.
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

--- When no worker is left. If it fails, the files stay as they were.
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
    if facts.kind == "folder" and facts.mode & PERMISSIONS == OWNER_ONLY then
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
  end
  local usual = file.facts(folder:file ".").mode
  for _, path in ipairs(restricted) do
    file.set_mode(path, usual)
  end
end

return worker_files
