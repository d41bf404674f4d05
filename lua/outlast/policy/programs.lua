--- A policy's `programs`: the conventions of an adapter's programs, by their file names.
local tables = require "outlast.util.tables"

local programs = {}

---@class outlast.ProgramPolicy
---@field arguments? string[]
---@field env? table<string, string>
---@field skip_text? string

local FIELDS = {
  arguments = { tables.is_string_list, "a list of strings" },
  skip_text = {
    function(value)
      return type(value) == "string" and value ~= ""
    end,
    "a string",
  },
  env = {
    function(value)
      for name, each in pairs(type(value) == "table" and value or { false }) do
        if type(name) ~= "string" or type(each) ~= "string" then
          return false
        end
      end
      return true
    end,
    "a table of strings by variable",
  },
}

---@param entry any
---@return boolean
---@return string? why not
function programs.is_valid(entry)
  for key, value in pairs(type(entry) == "table" and entry or { false }) do
    local field = FIELDS[key]
    if not field then
      return false
    elseif not field[1](value) then
      return false, ("its `%s` must be %s"):format(key, field[2])
    end
  end
  return true
end

--- A flag that the user gives replaces the policy's flag of that name, with its values.
---@param own string[]
---@param given string[]
---@return string[]
local function add_arguments(own, given)
  local flags, kept, is_replaced = {}, {}, false
  for _, word in ipairs(given) do
    flags[word:match "^%-[^=]+" or ""] = true
  end
  for _, word in ipairs(own) do
    local flag = word:match "^%-[^=]+"
    if flag then
      is_replaced = flags[flag]
    end
    kept[#kept + 1] = not is_replaced and word or nil
  end
  return tables.join(kept, given)
end

--- What a program gets from its own entry, and from the entry "*".
---@param entries? table<string, outlast.ProgramPolicy>
---@param path string
---@param given string[] the user's arguments
---@return { arguments: string[], env: table<string, string>, skip_text: string? }
function programs.settings(entries, path, given)
  local every, own = (entries or {})["*"] or {}, (entries or {})[path:match "[^/]*$"] or {}
  return {
    arguments = add_arguments(every.arguments or {}, add_arguments(own.arguments or {}, given)),
    env = tables.overlay(every.env or {}, own.env or {}),
    skip_text = own.skip_text or every.skip_text,
  }
end

return programs
