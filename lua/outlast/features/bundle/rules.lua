--- The `bundle` table that holds for a run. A run folder may come from anywhere, so its Lua is not
--- run: the table is taken from its journal, and commands and globs only where the run was made.
local hosts = require "outlast.gpu.host"
local literal = require "outlast.util.literal"
local policy = require "outlast.policy"
local source = require "outlast.policy.source"
local tables = require "outlast.util.tables"

local rules = {}

--- "boot" is the very kernel that it ran on, whether in its container or not, and "host" has been
--- rebooted since.
---@alias outlast.RunLocation "boot"|"host"|"elsewhere"

---@param launch? outlast.LaunchRecord
---@return outlast.RunLocation
local function whereabouts(launch)
  local here, there = hosts.describe(), launch and launch.host or {}
  return here.boot and here.boot == there.boot and "boot"
    or here.name == there.name and "host"
    or "elsewhere"
end

--- As a policy's text, so that it is checked and merged like any other.
---@param name string
---@param bundle table
---@return table
local function as_layer(name, bundle)
  return { id = name, name = name, text = "return " .. literal.of { bundle = bundle } }
end

---@param launch? outlast.LaunchRecord the last
---@param options outlast.BundleOptions
---@return outlast.BundlePolicy
---@return outlast.RunLocation
function rules.of(launch, options)
  local where, recorded = whereabouts(launch), launch and launch.bundle or {}
  local own = tables.overlay(recorded, { commands = {} })
  local commands = where == "boot" and recorded.commands or {} ---@type table
  for name, checked in pairs(commands) do
    own.commands[name] = tables.overlay(checked, checked.words or {})
    own.commands[name].words = nil
  end
  own.files = where ~= "elsewhere" and own.files or nil
  local layers = tables.join(source.named "default", {
    as_layer("this machine", { commands = false }),
    as_layer("the run's policies", own),
  })
  return policy.load(options.policy or {}, { image = options.image }, layers).policy.bundle, where
end

return rules
