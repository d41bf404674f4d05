--- Checking an experiment's arms, and building them from --vary.
local environment = require "outlast.util.environment"
local expect = require "outlast.util.expect"
local failure = require "outlast.util.failure"
local mask = require "outlast.core.mask"
local tables = require "outlast.util.tables"
local visibility = require "outlast.model.visibility"

local arms = {}

local MAX_ARMS, LONGEST_NAME, LONGEST_LABEL = 64, 400, 40

---@class outlast.Arm
---@field name string
---@field env? table<string, string|false>
---@field python? string
---@field directory? string in which its tests run, and from which the targets are found
---@field folder? string the name of its subfolder in the experiment's folder

---@class outlast.Design
---@field arms outlast.Arm[] the first is the baseline
---@field trials integer for each test and arm
---@field seed integer
---@field sample? integer
---@field shrink? boolean
---@field shared? table<string, string> variables of every arm, whose values are not recorded

---@param env any
local function check_env(env)
  environment.check(env)
  for _, name in ipairs(visibility.VARIABLES) do
    if env[name] ~= nil then
      failure.raise("it cannot set %s: all arms use the same GPUs; choose them with --gpus", name)
    end
  end
end

--- Checks one of the settings that an explanation tries.
---@param env any
function arms.check_setting(env)
  if type(env) ~= "table" or not next(env) then
    failure.raise 'a setting is a table of variables, such as { HSA_ENABLE_SDMA = "0" }'
  end
  check_env(env)
end

---@param arm any
local function check_arm(arm)
  expect.keys(arm, { "name", "env", "python", "directory" }, "an arm")
  for _, key in ipairs { "name", "python", "directory" } do
    local value = arm[key]
    if (value ~= nil or key == "name") and not (type(value) == "string" and value:find "^%C+$") then
      failure.raise("its `%s` must be a line of text, not %s", key, tostring(value))
    end
  end
  if #arm.name > LONGEST_NAME or not utf8.len(arm.name) then
    failure.raise("its name must be UTF-8, of at most %d bytes", LONGEST_NAME)
  end
  check_env(arm.env or {})
end

---@param list any
function arms.check(list)
  local count, named = 0, {}
  for _ in pairs(type(list) == "table" and list or {}) do
    count = count + 1
  end
  if count == 0 or count ~= #list then
    failure.raise 'the arms must be a list, such as { { name = "a" }, { name = "b", env = ... } }'
  elseif count > MAX_ARMS then
    failure.raise("an experiment has at most %d arms, not %d", MAX_ARMS, count)
  end
  for index, arm in ipairs(list) do
    failure.within("arm " .. index, check_arm, arm)
    if named[arm.name] then
      failure.raise("two arms are named %s", arm.name)
    end
    named[arm.name] = true
  end
end

--- Parses a --vary. `\,` is a comma within a value, and `\unset` is the literal value "unset".
---@param word string such as "NAME=unset,0,1"
---@return string name
---@return (string|false)[] values
local function read_vary(word)
  local name, list = word:match "^([^=]+)=(.*)$"
  local values = {}
  for value in ((list or ""):gsub("\\,", "\0") .. ","):gmatch "([^,]*)," do
    value = value:gsub("\0", ",")
    values[#values + 1] = value:lower() ~= "unset"
      and (value:gsub("^\\([Uu][Nn][Ss][Ee][Tt])$", "%1"))
  end
  if #values < 2 then
    local advice = "--vary takes a variable and two or more values, such as %s=unset,1; "
      .. "--env sets one for every arm"
    failure.raise(advice, name or word:match "^[^=]+" or "K")
  elseif #values > 2 and values[#values] == "" then
    failure.raise("--vary %s ends with a comma: if an empty value is meant, put it earlier", name)
  elseif list:find ",%u[%u%d_]*=" and not list:find "^[^,]*=" and not list:find "\\," then
    failure.raise("--vary %s seems to name another variable: use one --vary for each", name)
  end
  return name, values
end

--- The label of each value in an arm's name. A value that cannot be shown is given its position.
---@param name string
---@param values (string|false)[]
---@return string[]
local function labels_of(name, values)
  local labels, taken = {}, {}
  for position, value in ipairs(values) do
    local shown = value or "unset"
    mask.learn_variable(name, value or "")
    local is_secret = value and environment.hide(name, value) ~= value
    shown = (is_secret or #shown > LONGEST_LABEL or shown:find "%c") and "#" .. position or shown
    labels[position] = ("%s=%s%s"):format(name, shown, taken[shown] and "#" .. position or "")
    taken[shown] = true
  end
  return labels
end

--- Makes one arm for each combination of an arm in `list` and a value of each variable.
---@param list? outlast.Arm[]
---@param words string[] as --vary takes them
---@return outlast.Arm[]
function arms.cross(list, words)
  local crossed, varied = list or { { name = "baseline" } }, {}
  for index, word in ipairs(words) do
    local name, values = read_vary(word)
    if varied[name] then
      failure.raise("--vary names %s twice: give all its values at once", name)
    end
    local earlier = crossed
    crossed, varied[name] = {}, true
    for _, arm in ipairs(earlier) do
      for position, label in ipairs(labels_of(name, values)) do
        crossed[#crossed + 1] = tables.overlay(arm, {
          name = (list or index > 1) and arm.name .. "," .. label or label,
          env = tables.overlay(arm.env or {}, { [name] = values[position] }),
        })
      end
    end
    failure.within("--vary", arms.check, crossed)
  end
  return crossed
end

return arms
