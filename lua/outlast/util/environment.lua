--- The workers' environment, and which parts of it are recorded. Of a secret, only the name is.
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local json = require "outlast.core.json"
local mask = require "outlast.core.mask"
local regex = require "outlast.core.regex"
local system = require "outlast.core.system"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local environment = {}

environment.HIDDEN = mask.HIDDEN

--- The variables that can affect a GPU test, as globs.
environment.RELEVANT = {
  "HIP*", "HSA_*", "ROC*", "AMD*", "GPU_*", "CUDA*", "NCCL_*", "RCCL_*", "MIOPEN_*", "TENSILE_*",
  "PYTORCH*", "TORCH*", "TRITON_*", "JAX_*", "XLA_*", "TF_*", "OMP_*", "MKL_*", "PYTHON*",
  "PYTEST_ADDOPTS*", "PYTEST_PLUGINS*", "PYTEST_DISABLE*", "LD_*", "MALLOC_*", "PATH", "CI",
  "VIRTUAL_ENV", "CONDA_PREFIX",
}
local RELEVANT =
  regex.compile(("^(?:%s)$"):format((table.concat(environment.RELEVANT, "|"):gsub("%*", ".*"))))

--- Variables of the user's login. Their values would be wrong for another user.
local LOGIN_VARIABLES = regex.compile(
  "^(?:HOME|USER|LOGNAME|SHELL|TERM|DISPLAY|HOSTNAME|PWD|TMP|TEMP|TMPDIR|(?:XDG|SSH|PYTEST)_.*)$"
)

--- Variables of Terraform and other programs, whose names look like ROCm's or TensorFlow's.
local UNRELATED_VARIABLES = regex.compile(
  "^(?:TF_(?:VAR_|TOKEN_|CLI_|LOG|WORKSPACE|DATA_DIR|INPUT|IN_AUTOMATION|PLUGIN_|REGISTRY_|CLOUD_|"
    .. "BUILD$)|ROCK|HIPCHAT)"
)

--- Small numbers, a switch, or GPU architectures.
local PLAIN_SETTING = regex.compile(
  [[(?i)\A(?:|-?\d{1,6}(?:[.,]\d{1,6})*|true|false|yes|no|on|off|(?:gfx[\da-f]{3,5}[;,]?)+)\z]]
)

--- Whether a variable can affect a GPU test, judged by its name.
---@param name string
---@return boolean
function environment.is_relevant(name)
  return RELEVANT:find(name) ~= nil and not environment.is_of_another_program(name)
end

---@param name string
---@return boolean
function environment.is_of_another_program(name)
  return UNRELATED_VARIABLES:find(name) ~= nil
end

--- The value to record. Secrets that only `mask.hide` finds are still in it.
environment.redact = mask.redact

--- The value to show, with all secrets hidden.
---@param name string
---@param value string
---@return string
function environment.hide(name, value)
  return mask.hide(mask.redact(name, value))
end

--- Whether part of a recorded value was hidden.
---@param value string
---@return boolean
function environment.is_hidden(value)
  return (value:find(environment.HIDDEN, 1, true) or value:find("****", 1, true)) ~= nil
end

--- A command line without its secrets, for recording.
---@param arguments string[]
---@return string[]
function environment.redact_command(arguments)
  local redacted = {}
  for index, argument in ipairs(arguments) do
    local prefix, name, value = argument:match "^(%-%-%l+=)([^=]+)=(.*)$"
    if prefix ~= "--env=" and prefix ~= "--vary=" then
      prefix, name, value = argument:match "^(%-*)([%w_-]+)=(.*)$"
    end
    redacted[index] = name and prefix .. name .. "=" .. environment.redact(name, value)
      or environment.redact("", argument)
  end
  return redacted
end

--- Fails unless `env` has the form of a policy's `env`.
---@param env any
function environment.check(env)
  if type(env) ~= "table" then
    failure.raise('env must be a table such as { NAME = "value" }, not %s', tostring(env))
  end
  for name, value in pairs(env) do
    if type(name) ~= "string" or not name:find "^[^=%z]+$" then
      failure.raise('env takes named entries (NAME = "value"): invalid name %s', tostring(name))
    elseif value ~= false and (type(value) ~= "string" or value:find "\0") then
      failure.raise("env.%s must be a string, or false to unset it, not %s", name, tostring(value))
    end
  end
end

--- This process's environment with a policy's `env` on top.
---@param overrides table<string, string|false>
---@return table<string, string>
function environment.for_workers(overrides)
  local variables = system.environment()
  for name, value in pairs(overrides) do
    variables[name] = value or nil
  end
  return variables
end

--- The variables as a sorted NAME=VALUE list, for a child process.
---@param variables table<string, string>
---@param directory string the child's working directory
---@return string[]
function environment.listed(variables, directory)
  local list = {}
  for name, value in tables.sorted(tables.overlay(variables, { PWD = directory })) do
    list[#list + 1] = name .. "=" .. value
  end
  return list
end

--- The variables to record: all that can affect a GPU test or that a policy set, and the names of
--- secrets.
---@param variables table<string, string>
---@param overrides table<string, string|false>
---@return table<string, string>
function environment.for_record(variables, overrides)
  local recorded = json.object {}
  for name, value in pairs(variables) do
    if overrides[name] or environment.is_relevant(name) or mask.is_named(name, value) then
      recorded[name] = environment.hide(name, value)
    end
  end
  return recorded
end

--- What to record of the variables that the tests read: the value if it is clearly not a secret, or
--- false if the variable is unset. Login variables are left out.
---@param names string[]
---@param variables table<string, string>
---@param quoted table<string, true> names whose values appear in the tests' source
---@return table<string, string|false>
function environment.for_names(names, variables, quoted)
  local recorded = json.object {}
  for _, name in ipairs(names) do
    local value = variables[name]
    if not (LOGIN_VARIABLES:find(name) or environment.is_relevant(name)) then
      local is_setting = value
        and (quoted[name] or PLAIN_SETTING:find(value) or value:find "^/" and file.kind(value))
      recorded[name] = is_setting and environment.hide(name, value)
        or value ~= nil and environment.HIDDEN
    end
  end
  return recorded
end

--- The names that `env` tables unset.
---@param overrides table<string, string|false>
---@return string[]
function environment.unset_by(overrides)
  return tables.map(tables.keys(overrides), function(name)
    return not overrides[name] and name
  end)
end

--- A notice for each exported variable that a policy overrides. An override by a flag needs none.
---@param stack outlast.Stack
---@return string[]
function environment.overridden(stack)
  local exported, notices = system.environment(), {}
  for _, setting in tables.sorted(stack.settings) do
    local name = setting.path[1] == "env" and setting.path[2]
    if exported[name] and exported[name] ~= setting.value and setting.layer.name ~= "flags" then
      ---@cast name string
      notices[#notices + 1] = ("policy %s %s, overriding the %s=%s that you exported"):format(
        setting.layer.name,
        setting.value and ("sets %s=%s"):format(name, environment.redact(name, setting.value))
          or "unsets " .. name,
        name,
        words.quote(environment.redact(name, exported[name]))
      )
    end
  end
  return notices
end

--- The variables to export in another shell to reproduce the tests. Reports get published, so even
--- the names of secrets are left out.
---@param variables table<string, string|false>
---@return table<string, string>
function environment.to_export(variables)
  local exported = json.object {}
  for name, value in pairs(variables) do
    local is_secret = value == environment.HIDDEN or value and value:find "^%*%*%*%*+$"
    local affects_tests = name ~= "PATH" and not environment.is_of_another_program(name)
    if value and affects_tests and not is_secret then
      exported[name] = value
    end
  end
  return exported
end

return environment
