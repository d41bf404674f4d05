--- Checking that saved JSON has the shape that its readers rely on.
---
--- A kind is the name of a shape or of a type of Lua's, or is in PLAIN. `X?` may be absent, `X[]`
--- is a list, and `{X}` has names for keys. A shape gives a kind for each field, and passes over
--- the rest. It can also hold a function, which names a further shape for the value to have.
local shapes = {}

---@alias outlast.Shapes table<string, table<string|integer, string|function>>

---@type table<string, fun(value: any): boolean>
local PLAIN = {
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
local function flaw_in(known, kind, value)
  local needed, element = kind:match "^(.*)%?$", kind:match "^(.*)%[%]$"
  local shape, each = known[kind], element or kind:match "^{(.*)}$"
  if needed then
    return value ~= nil and flaw_in(known, needed, value) or nil
  elseif not (shape or each) then
    return not (type(value) == kind or PLAIN[kind] and PLAIN[kind](value)) and "" or nil
  elseif type(value) ~= "table" then
    return ""
  end
  for key, inner in pairs(shape or value) do
    if not shape and type(key) ~= (element and "number" or "string") then
      return ""
    end
    local flaw = type(inner) ~= "function" and flaw_in(known, each or inner, value[key])
    if flaw then
      return "." .. key .. flaw
    end
  end
  local further = shape and shape[1] and shape[1](value)
  return further and flaw_in(known, further, value) or nil
end

--- The path to a part of a value that is missing or of the wrong kind, if there is one.
---@param known outlast.Shapes
---@param kind string
---@param value any
---@return string?
function shapes.flaw(known, kind, value)
  local path = flaw_in(known, kind, value)
  return path and path:sub(2)
end

return shapes
