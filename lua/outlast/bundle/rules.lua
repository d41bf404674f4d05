--- The `bundle` table that holds for a run. A run folder may come from anywhere, so its Lua is not
--- run: the table is taken from its journal, and commands and globs only where the run was made.
local command = require "outlast.command"
local hosts = require "outlast.run.host"
local json = require "outlast.core.json"
local literal = require "outlast.script.literal"
local policy = require "outlast.policy"
local source = require "outlast.policy.source"
local tables = require "outlast.tables"

local rules = {}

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

--- For the launch's record. JSON has no list with named fields, so a command has `words`.
---@param bundle outlast.BundlePolicy
---@return table
function rules.for_record(bundle)
  local commands = json.object {}
  for name, spec in pairs(bundle.commands) do
    commands[name] = command.check(spec)
  end
  return tables.overlay(bundle, { commands = commands })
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
---@return outlast.Whereabouts
function rules.of(launch, options)
  local where, recorded = whereabouts(launch), launch and launch.bundle
  local own = tables.overlay(recorded or {}, { commands = {} })
  local commands = where == "boot" and recorded and recorded.commands or {} ---@type table
  for name, checked in pairs(commands) do
    own.commands[name] = tables.overlay(checked, checked.words or {})
    own.commands[name].words = nil
  end
  own.files = where ~= "elsewhere" and own.files or nil
  local keeps_usual_commands = where == "boot" and not recorded
  local layers = tables.join(source.named "default", {
    as_layer("this machine", keeps_usual_commands and {} or { commands = false }),
    as_layer("the run's policies", own),
  })
  return policy.load(options.policy or {}, { image = options.image }, layers).policy.bundle, where
end

return rules
