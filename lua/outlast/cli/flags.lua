--- Adds flags and arguments to the commands of the parser.
local specs = require "outlast.api.specs"

local flags = {}

flags.SOURCE_HELP = "Run folders, bundles, JSON Lines, run_tests.py logs, JUnit XML or "
  .. "pytest-json-report files, compressed or not; or folders of the last two."

---@param command table
---@param list outlast.FlagSpec[]
---@return table ... argparse's options
function flags.add(command, list)
  local options = {}
  for index, spec in ipairs(list) do
    local name, value = spec[1]:match "^(%S+) ?(.*)$"
    local help = spec[2] .. (spec.repeatable and " Repeatable." or "")
    local option = value == "" and command:flag(name, help)
      or command:option(name, help):argname(value)
    option { choices = spec.choices, action = spec.action, count = spec.repeatable and "*" or nil }
    if spec.convert then
      option:convert(function(word)
        local converted, expected = spec.convert(word)
        return converted, ("%s takes %s, not '%s'"):format(name, expected, word)
      end)
    end
    options[index] = option
  end
  return table.unpack(options)
end

--- Adds the flags that make the top layer of the policy.
---@param command table
---@param filter? fun(list: outlast.FlagSpec[]): outlast.FlagSpec[] keeps the flags that it takes
function flags.add_policy(command, filter)
  local function group(title, list)
    command:group(title, flags.add(command, filter and filter(list) or list))
  end
  group("How", specs.how)
  group("Where", specs.where)
  group("Limits", specs.limits)
end

--- Adds the SOURCE arguments, and the flags that say how to merge them.
---@param command table
function flags.add_sources(command)
  command:argument("sources", flags.SOURCE_HELP):args("+"):argname "SOURCE"
  flags.add(command, specs.reading)
end

--- Removes and returns an argument that is not an option of the API.
---@param arguments table
---@param name string
---@return any
function flags.take(arguments, name)
  local value = arguments[name]
  arguments[name] = nil
  return value
end

return flags
