--- Checking a layer against the schema, and merging it over the earlier layers.
local failure = require "outlast.util.failure"
local rule = require "outlast.policy.rule"
local schema = require "outlast.policy.schema"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local merge = {}

--- For a flag's name that is used as a policy key: what to write in its place.
local FLAG_EQUIVALENTS = {
  retry_attempts = "retry = { limit = retry.upto(N) }",
  per_test_timeout = "timeouts = { test = S }",
  per_file_timeout = "timeouts = { file = S }",
  startup_timeout = "timeouts = { startup = S }",
  stop_on_failure = "stop = { failure = stop.on_failure() }",
  no_stop = "stop = { RULE = false }",
  no_gpu = 'gpu = "none"',
  unset = "env = { NAME = false }",
}

---@class outlast.Layer
---@field name string
---@field folder? string that its file is in
---@field values table
---@field place_of fun(path: any[]): string where it sets a key, for messages

--- The final value of one key, and the layer that set it.
---@class outlast.Setting
---@field path string[]
---@field value any
---@field removed boolean
---@field had_no_effect? boolean it removed an entry that no layer had set
---@field layer outlast.Layer

--- A key as it would be written in Lua.
---@param path any[]
---@return string
function merge.key_name(path)
  local name = ""
  for _, key in ipairs(path) do
    local bare = type(key) == "string" and key:match "^[%a_][%w_]*$"
    name = name .. (bare and (name == "" and "" or ".") .. key or ("[%q]"):format(tostring(key)))
  end
  return name
end

---@param value any
---@return string
local function describe(value)
  if rule.is(value) then
    return ("a %s rule"):format(value.kind)
  elseif type(value) == "table" or type(value) == "function" then
    return "a " .. type(value)
  end
  return type(value) == "string" and ("%q"):format(value) or tostring(value)
end

---@param layer outlast.Layer
---@param path any[]
---@param format string
---@param ... any
local function reject(layer, path, format, ...)
  failure.raise("%s: %s", layer.place_of(path), format:format(merge.key_name(path), ...))
end

---@param layer outlast.Layer
---@param shape outlast.Shape
---@param path any[]
---@param value any
local function check(layer, shape, path, value)
  if value == false and not shape.required then
    return
  elseif shape.accepts then
    local ok, why = shape.accepts(value)
    if not ok and why then
      reject(layer, path, "%s: %s", why)
    elseif not ok then
      reject(layer, path, "%s must be %s, not %s", shape.expected, describe(value))
    end
    return
  elseif type(value) ~= "table" or rule.is(value) then
    reject(layer, path, "%s must be a table of named entries, not %s", describe(value))
  elseif shape.listable and tables.is_string_list(value) then
    value = tables.set(value)
  end
  for key, entry in pairs(value) do
    local inner = tables.join(path, { key })
    if type(key) ~= "string" then
      local where = #path > 0 and "%s" or "%sa policy"
      reject(layer, path, where .. " takes named entries (name = value), not a list")
    elseif shape.fields and not shape.fields[key] then
      local advice = FLAG_EQUIVALENTS[key] and "in a policy, write " .. FLAG_EQUIVALENTS[key]
        or words.suggest(key, tables.keys(shape.fields))
      reject(layer, inner, "unknown key '%s': %s", advice)
    elseif shape.key and not shape.key(key) then
      local advice = shape.key_advice and ": " .. shape.key_advice or ""
      reject(layer, inner, "%s is not a valid name%s", advice)
    end
    check(layer, shape.entries or shape.fields[key], inner, entry)
  end
end

--- Raises a failure, with file and line, at the first invalid key or value.
---@param layer outlast.Layer
function merge.check(layer)
  check(layer, schema, {}, layer.values)
end

---@param shape outlast.Shape
---@return table # with every table of the shape, and nothing in them
function merge.empty(shape)
  local skeleton = {}
  for key, inner in pairs(shape.fields or {}) do
    skeleton[key] = not inner.accepts and merge.empty(inner) or nil
  end
  return skeleton
end

--- Merges a checked layer into `merged`, and records in `settings` what it set or removed.
---@param merged table
---@param settings table<string, outlast.Setting>
---@param layer outlast.Layer
function merge.apply(merged, settings, layer)
  local function merge_into(target, shape, path, values)
    for key, value in pairs(values) do
      local inner, inner_shape = tables.join(path, { key }), shape.entries or shape.fields[key]
      if inner_shape.accepts then
        local removed = value == false and not inner_shape.false_is_value
        if removed then
          target[key] = nil
        elseif inner_shape.convert then
          target[key] = inner_shape.convert(value)
        else
          target[key] = type(value) == "number" and math.tointeger(value) or value
        end
        local name = merge.key_name(inner)
        settings[name] = {
          path = inner,
          value = target[key],
          removed = removed,
          had_no_effect = removed and shape.entries and not settings[name],
          layer = layer,
        }
      elseif value and not value[1] then
        merge_into(target[key], inner_shape, inner, value)
      else -- a whole table is removed, or replaced by a list
        local name = merge.key_name(inner)
        local within = "^" .. name:gsub("%p", "%%%0") .. "[.[]"
        for other in pairs(settings) do
          if other:find(within) then
            settings[other] = nil
          end
        end
        target[key] = merge.empty(inner_shape)
        settings[name] = not value and { path = inner, removed = true, layer = layer } or nil
        merge_into(target[key], inner_shape, inner, tables.set(value or {}))
      end
    end
  end
  merge_into(merged, schema, {}, tables.overlay(layer.values, { extends = false }))
  settings.extends = nil
end

return merge
