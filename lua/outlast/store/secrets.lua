--- Finding the secrets in outlast's input, and adding them to the process's mask
--- (src/base/secrets.h). docs/secrets.md has the rules.
local file = require "outlast.core.file"
local json = require "outlast.core.json"
local mask = require "outlast.core.mask"
local private = require "outlast.store.private"
local tables = require "outlast.util.tables"

local secrets = {}

--- In files with these extensions, or with none, a value may be unquoted.
local SETTINGS_FILES = tables.set {
  "env", "ini", "cfg", "conf", "toml", "yaml", "yml", "properties", "sh", "bash", "txt",
}

---@param variables? table<string, string|false>
function secrets.learn_variables(variables)
  for name, value in pairs(variables or {}) do
    mask.learn_variable(name, value or "")
  end
end

---@param options outlast.Options|outlast.RunRecord
function secrets.learn_options(options)
  secrets.learn_variables(options.env)
  mask.learn_arguments(options.pytest_args or {})
  mask.learn_arguments(options.command or {})
end

--- Learns variables that a policy declares secret, whatever their names look like.
---@param names table<string, any>
---@param variables? table<string, string|false>
function secrets.learn_named(names, variables)
  for name in pairs(names) do
    mask.learn_password((variables or {})[name] or "")
    mask.learn_password(os.getenv(name) or "")
  end
end

---@param arms? outlast.Arm[]
---@param policy outlast.Policy
function secrets.learn_arms(arms, policy)
  for _, arm in ipairs(arms or {}) do
    secrets.learn_variables(arm.env)
    secrets.learn_named(policy.bundle.secrets, arm.env)
  end
end

--- Learns the secrets of a policy stack. An entry whose test ID has a secret is also added under
--- the masked ID.
---@param stack outlast.Stack
function secrets.learn_policies(stack)
  secrets.learn_arms(tables.join({ stack.policy }, stack.policy.arms or {}), stack.policy)
  for _, key in ipairs { "serial", "multi_gpu" } do
    local entries = stack.policy[key]
    for _, target in ipairs(tables.keys(entries)) do
      entries[mask.hide_id(target)] = entries[target]
    end
  end
end

---@param name string of a file
---@param text string
function secrets.learn_file(name, text)
  local suffix = name:match "%.(%w+)$"
  local is_settings = not suffix or SETTINGS_FILES[suffix:lower()] or name:find "%.env%.[^/]*$"
  mask.learn_assignments(text, not is_settings)
end

---@param diff string from git
function secrets.learn_diff(diff)
  local first = 1 ---@type integer?
  while first do
    local following = diff:find("\ndiff --git ", first, true)
    local part = diff:sub(first, following)
    secrets.learn_file(part:match '^[^\n]-([^/\n"]*)"?\n' or "", part)
    first = following and following + 1
  end
end

--- Learns the secrets that a run hid in its arguments and policies. Fails unless the user can read
--- the run's private.json.
---@param folder outlast.Folder
---@param setups outlast.Setups
function secrets.learn_private(folder, setups)
  secrets.learn_options(private.originals(folder, setups.run))
  for _, launch in ipairs(setups.launches) do
    for _, frozen in ipairs(launch.policies) do
      local original = private.originals(folder, frozen).text
      local hidden = original and file.read(folder:file(frozen.file)) or ""
      for first, after in hidden:gmatch "()%*+()" do
        mask.learn_password(original:sub(first, after - 1))
      end
    end
  end
end

--- A copy of a record, with its secrets hidden.
---@generic T: table
---@param record T
---@return T
function secrets.hide_in(record)
  return json.decode(mask.hide_in_json(json.encode(record)))
end

return secrets
