--- The quarantine file, which runs share. It lists the tests that wedged, lost a GPU or lost the
--- host. Each line has the reason as a comment, so that people can read and edit the list.
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local lists = require "outlast.store.lists"
local mask = require "outlast.core.mask"
local paths = require "outlast.util.paths"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local quarantine = {}

---@class outlast.QuarantineFile
---@field path string
---@field entries string[] at the start of the launch

--- A relative path is relative to the policy file that sets it, since a run can start in any
--- folder.
---@param stack outlast.Stack
---@return outlast.QuarantineFile?
function quarantine.read(stack)
  local setting = stack.settings.quarantine
  if not stack.policy.quarantine then
    return nil
  end
  local named = stack.policy.quarantine:gsub("^~%f[/]", { ["~"] = os.getenv "HOME" })
  local path = paths.absolute(named, setting.layer.folder)
  local place = setting.layer.place_of(setting.path)
  return {
    path = path,
    entries = file.kind(path) and failure.within(place, lists.read_plain, path) or {},
  }
end

--- Warns at the start, before a GPU is lost, if the file cannot be written. This is not an error,
--- since a team's list may be read-only on purpose.
---@param shared? outlast.QuarantineFile
---@return string?
function quarantine.warning(shared)
  if not shared then
    return nil
  end
  local nearest = shared.path
  while not file.kind(nearest) do
    nearest = paths.parent(nearest)
  end
  local reachable = nearest == shared.path or file.kind(nearest) == "folder"
  local warning = "warning: %s cannot be written, so this run will add no test to it"
  return not (reachable and file.is_writable(nearest)) and warning:format(shared.path) or nil
end

--- Says that a test is quarantined, and adds it to the file if there is one.
---@param launch outlast.Launch
---@param node string
---@param why string
function quarantine.add(launch, node, why)
  launch.progress:say(("quarantined %s: %s"):format(node, why))
  local shared = launch.settings.quarantine
  local prefix = node .. "  # "
  local function is_same(entry)
    return entry:sub(1, #prefix) == prefix
  end
  if shared and not tables.any(shared.entries, is_same) then
    local where = ("%s on %s"):format(os.date "%Y-%m-%d", launch.record.host.name)
    local line = ("%s%s: %s\n"):format(prefix, where, words.line(mask.hide(why), 200))
    launch.supervisor:save("quarantine", "add-lines", shared.path, line)
  end
end

---@param launch outlast.Launch
function quarantine.warn_if_unsaved(launch)
  local problem = launch.supervisor:saving_failure "quarantine"
  if problem then
    launch.progress:say("warning: cannot update the quarantine file: " .. problem.message)
  end
end

return quarantine
