--- Removing what a `bundle` that was killed has left. Each draft has its maker's pid in its name.
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local pack = require "outlast.features.bundle.pack"
local paths = require "outlast.util.paths"

local drafts = {}

--- On another host the pid says nothing. There, a part file is locked, and a folder is soon done.
local FOLDER_SECONDS = 600

---@param folder string
---@param patterns string[] of names, each with the pid as its capture
local function sweep(folder, patterns)
  for _, name in ipairs(select(2, failure.catch(file.list, folder)) or {}) do
    for _, pattern in ipairs(patterns) do
      local pid, path = name:match(pattern), folder .. "/" .. name
      local facts = pid and not file.kind("/proc/" .. pid) and file.facts(path) or {}
      local is_stale = facts.kind == "file" and not file.is_locked(path)
        or facts.kind == "folder" and os.time() - facts.time > FOLDER_SECONDS
      if is_stale then
        failure.catch(file.remove, path)
      end
    end
  end
end

--- Beside the file that is about to be written, and in the run's folder.
---@param out string
---@param folder outlast.Folder
function drafts.sweep(out, folder)
  local beside = {}
  for ending in pairs(pack.COMPRESSIONS) do
    local lead = "%." .. ending:gsub("%.", "%%.") .. "%.(%d+)%."
    for _, kind in ipairs { "part$", "evidence$", "evidence%.%d+%.part$" } do
      beside[#beside + 1] = lead .. kind
    end
  end
  sweep(paths.parent(paths.absolute(out)), beside)
  sweep(folder:file "evidence", { "^%d+%.bundle%-%x+%.(%d+)%.part$" })
end

return drafts
