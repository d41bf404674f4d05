--- Checking that saved JSON has the shape that its readers rely on.
---
--- A kind is the name of a shape, of a Lua type, or of an entry in SCALARS. `X?` is optional, `X[]`
--- is a list, and `{X}` is a map with string keys. A shape gives the kinds of some fields, and
--- ignores other fields. It can also have a function that names another shape to check.
local shapes = {}

---@alias outlast.Shapes table<string, table<string|integer, string|function>>

---@type table<string, fun(value: any): boolean>
local SCALARS = {
  integer = function(value)
    return math.type(value) == "integer"
  end,
  seconds = function(value)
    return type(value) == "number" and math.abs(value) < 1e11
  end,
  setting = function(value)
    return type(value) == "string" or type(value) == "boolean"
  end,
}

---@param known outlast.Shapes
---@param kind string
---@param value any
---@return string? path with a dot before each key
local function find_mismatch(known, kind, value)
  local optional, element = kind:match "^(.*)%?$", kind:match "^(.*)%[%]$"
  local shape, each = known[kind], element or kind:match "^{(.*)}$"
  if optional then
    return value ~= nil and find_mismatch(known, optional, value) or nil
  elseif not (shape or each) then
    return not (type(value) == kind or SCALARS[kind] and SCALARS[kind](value)) and "" or nil
  elseif type(value) ~= "table" then
    return ""
  end
  for key, inner in pairs(shape or value) do
    if not shape and type(key) ~= (element and "number" or "string") then
      return ""
    end
    local path = type(inner) ~= "function" and find_mismatch(known, each or inner, value[key])
    if path then
      return "." .. key .. path
    end
  end
  local further = shape and shape[1] and shape[1](value)
  return further and find_mismatch(known, further, value) or nil
end

--- The path to a part of a value that is missing or of the wrong kind, if there is one.
---@param known outlast.Shapes
---@param kind string
---@param value any
---@return string?
function shapes.mismatch(known, kind, value)
  local path = find_mismatch(known, kind, value)
  return path and path:sub(2)
end

return shapes
