--- Serialising plain data as Lua source. Unlike JSON, this keeps every key type, byte and digit.
local failure = require "outlast.util.failure"

local literal = {}

local DEPTH_LIMIT = 64

---@param byte string
---@return string
local function escape(byte)
  return ("\\%d"):format(byte:byte())
end

---@param value any
---@param depth integer
---@return string
local function write(value, depth)
  local kind, fields = type(value), {}
  if kind == "function" or kind == "userdata" or kind == "thread" then
    failure.raise("it has a %s", kind)
  elseif kind ~= "table" then
    return (("%q"):format(value):gsub("[\128-\255]", escape))
  elseif depth > DEPTH_LIMIT then
    failure.raise("it contains itself, or is nested more than %d deep", DEPTH_LIMIT)
  end
  for key, field in pairs(value) do
    fields[#fields + 1] = ("[%s]=%s"):format(write(key, depth + 1), write(field, depth + 1))
  end
  return "{" .. table.concat(fields, ",") .. "}"
end

--- A string on one line, for people to read.
---@param text string
---@return string # in ASCII
function literal.quoted(text)
  local escaped = text:gsub('[\\"]', "\\%0"):gsub("[^ -~]", function(byte)
    return ("\\x%02x"):format(byte:byte())
  end)
  return '"' .. escaped .. '"'
end

--- Fails unless the value is plain data.
---@param value any
---@return string # in ASCII
function literal.of(value)
  return write(value, 1)
end

---@param text string from `literal.of`
---@return any
function literal.value(text)
  return assert(load("return " .. text, "=steps", "t", {}))()
end

return literal
