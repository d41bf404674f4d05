--- The `bundle` table that holds for a run. A run folder may come from anywhere, so its Lua is not
--- run: the table is taken from its journal, and commands and globs only where the run was made.
local hosts = require "outlast.run.host"
local literal = require "outlast.script.literal"
local policy = require "outlast.policy"
local source = require "outlast.policy.source"
local tables = require "outlast.tables"

--- "boot" is the very kernel that it ran on, whether in its container or not, and "host" has been
--- rebooted since.
---@alias outlast.Whereabouts "boot"|"host"|"elsewhere"

---@param launch? outlast.LaunchRecord
---@return outlast.Whereabouts
local function whereabouts(launch)
  local here, there = hosts.describe(), launch and launch.host or {}
  return here.boot and here.boot == there.boot and "boot"
    or here.name == there.name and "host"
    or "elsewhere"
end

---@param launch? outlast.LaunchRecord the last
---@param options outlast.BundleOptions
---@return outlast.BundlePolicy
---@return outlast.Whereabouts
return function(launch, options)
  local where, recorded = whereabouts(launch), tables.overlay(launch and launch.bundle or {})
  if where ~= "boot" then
    recorded.commands = nil
  end
  if where == "elsewhere" then
    recorded.files = nil
  end
  local is_own = where == "boot" and launch and launch.bundle or where == "elsewhere"
  local layers = tables.join(source.named "default", {
    {
      id = "here",
      name = "here",
      text = is_own and "return { bundle = { commands = false } }" or "return {}",
    },
    {
      id = "run",
      name = "the run's policies",
      text = "return " .. literal.of { bundle = recorded },
    },
  })
  return policy.load(options.policy or {}, { image = options.image }, layers).policy.bundle, where
end
