--- The file in which runs share the tests that wedged, lost a GPU or lost the host. It is an
--- ordinary list, with the reason as each line's comment, so that people can read and prune it.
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
---@field entries string[] as the launch began

--- A relative path starts from the policy that gives it, since runs start from anywhere.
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

--- Better said now than once a GPU is lost. It is no error: a team's list may well be read-only.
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
  local lead = node .. "  # "
  local function is_same(entry)
    return entry:sub(1, #lead) == lead
  end
  if shared and not tables.any(shared.entries, is_same) then
    local where = ("%s on %s"):format(os.date "%Y-%m-%d", launch.record.host.name)
    local line = ("%s%s: %s\n"):format(lead, where, words.line(mask.hide(why), 200))
    launch.supervisor:save("quarantine", "add-lines", shared.path, line)
  end
end

---@param launch outlast.Launch
function quarantine.warn_if_unsaved(launch)
  local problem = launch.supervisor:saving_failure "quarantine"
  if problem then
    launch.progress:say("warning: other runs will not know of that: " .. problem.message)
  end
end

return quarantine
