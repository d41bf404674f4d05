--- The workers' environment, and what of it goes on record. Secrets go by name only.
local failure = require "outlast.failure"
local json = require "outlast.core.json"
local regex = require "outlast.core.regex"
local system = require "outlast.core.system"
local tables = require "outlast.tables"
local words = require "outlast.words"

local environment = {}

environment.HIDDEN = "<secret>"

--- The variables that can bear on a GPU test, as globs.
environment.RELEVANT = {
  "HIP*", "HSA_*", "ROC*", "AMD*", "GPU_*", "CUDA*", "NCCL_*", "RCCL_*", "MIOPEN_*", "TENSILE_*",
  "PYTORCH*", "TORCH*", "TRITON_*", "JAX_*", "XLA_*", "TF_*", "OMP_*", "MKL_*", "PYTHON*",
  "PYTEST_ADDOPTS*", "PYTEST_PLUGINS*", "PYTEST_DISABLE*", "LD_*", "MALLOC_*", "PATH", "CI",
  "VIRTUAL_ENV", "CONDA_PREFIX",
}
local RELEVANT =
  regex.compile(("^(?:%s)$"):format((table.concat(environment.RELEVANT, "|"):gsub("%*", ".*"))))

--- These would be wrong for anyone else.
local OF_THE_LOGIN = regex.compile(
  "^(?:HOME|USER|LOGNAME|SHELL|TERM|DISPLAY|HOSTNAME|PWD|TMP|TEMP|TMPDIR|(?:XDG|SSH|PYTEST)_.*)$"
)

--- Wide on purpose: a harmless name that fits only has to be given again on a resume.
local SECRET_NAME = regex.compile(
  [[(?i)TOKEN(?!IZER)|SECRET|PASSW(?:OR)?D|PASSPHRASE|CREDENTIAL|COOKIE|WEBHOOK|_PWD(?:_|$)|]]
    .. [[(?:^|_)(?:API|ACCESS|PRIVATE)?(?:KEY|AUTH|PASS|PAT|DSN)S?\d*(?:_|$)]]
)
--- In a URL or a connection string.
local CREDENTIALS =
  regex.compile [[(?i)(?<=://)[^/\s@]+(?=@)|(?<=password=|passwd=|secret=|token=)[^\s;&]+]]

--- Whether a variable can bear on a GPU test, as far as its name tells.
---@param name string
---@return boolean
function environment.is_relevant(name)
  return RELEVANT:find(name) ~= nil
end

--- MAX_NEW_TOKENS=128 is a count.
---@param name string
---@param value string
---@return any
local function is_secret(name, value)
  return SECRET_NAME:find(name) and not (name:upper():find "TOKENS$" and value:find "^%d+$")
end

--- The value as it may be written down.
---@param name string
---@param value string
---@return string
function environment.redact(name, value)
  return is_secret(name, value) and environment.HIDDEN
    or CREDENTIALS:replace(value, environment.HIDDEN)
end

--- The parts of a value that `redact` hides. Of a URL's credentials, the password is one by itself.
---@param name string
---@param value string
---@return string[]
function environment.secrets_in(name, value)
  local first, last = CREDENTIALS:find(value)
  local found = { is_secret(name, value) and value or nil }
  if first then
    local credentials = value:sub(first, last)
    found = tables.join(found, { credentials, credentials:match ":(.+)" })
    found = tables.join(found, environment.secrets_in("", value:sub(last + 1)))
  end
  return found
end

--- A command line as it may be written down.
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

--- Fails unless it is like a policy's `env`.
---@param env any
function environment.check(env)
  if type(env) ~= "table" then
    failure.raise('env must be a table such as { NAME = "value" }, not %s', tostring(env))
  end
  for name, value in pairs(env) do
    if type(name) ~= "string" or not name:find "^[^=%z]+$" then
      failure.raise('env takes named entries (NAME = "value"), and %s is no name', tostring(name))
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

--- As a child takes them.
---@param variables table<string, string>
---@param directory string the child's
---@return string[]
function environment.listed(variables, directory)
  local list = {}
  for name, value in tables.sorted(tables.overlay(variables, { PWD = directory })) do
    list[#list + 1] = name .. "=" .. value
  end
  return list
end

--- What can bear on a GPU test, whatever a policy set, and the names of secrets.
---@param variables table<string, string>
---@param overrides table<string, string|false>
---@return table<string, string>
function environment.for_record(variables, overrides)
  local recorded = json.object {}
  for name, value in pairs(variables) do
    if overrides[name] or environment.is_relevant(name) or SECRET_NAME:find(name) then
      recorded[name] = environment.redact(name, value)
    end
  end
  return recorded
end

--- Each name's value, or false if it is unset. Those of the user's login stay off the record.
---@param names string[]
---@param variables table<string, string>
---@param secrets outlast.Mask
---@return table<string, string|false>
function environment.for_names(names, variables, secrets)
  local recorded = json.object {}
  for _, name in ipairs(names) do
    if not (OF_THE_LOGIN:find(name) or environment.is_relevant(name)) then
      local value = variables[name]
      recorded[name] = value and secrets:apply(environment.redact(name, value)) or false
    end
  end
  return recorded
end

--- The names that `env` tables unset.
---@param overrides table<string, string|false>
---@return string[]
function environment.unset_by(overrides)
  local names = {}
  for name, value in tables.sorted(overrides) do
    names[#names + 1] = not value and name or nil
  end
  return names
end

--- A sentence for each exported variable that a policy overrides. A flag is the user's own word.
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

return environment
