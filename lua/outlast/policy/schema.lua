--- The keys that a policy may have, and the values that they take.
local failure = require "outlast.failure"
local regex = require "outlast.core.regex"
local rule = require "outlast.rules.rule"
local tables = require "outlast.tables"
local vocabulary = require "outlast.vocabulary"
local words = require "outlast.words"

--- All layers merged. A layer has any part of this, and may also have `extends`.
---@class outlast.Policy
---@field python string
---@field gpu "auto"|"required"|"none"
---@field env table<string, string|false>
---@field jobs integer
---@field collect_jobs integer
---@field batch_mode "file"|"shard"|"test"
---@field shard_size integer
---@field start "auto"|"cold"
---@field start_attempts integer
---@field timeouts table<string, number?>
---@field output { head: integer, tail: integer }
---@field stop table<string, outlast.Rule|function>
---@field retry table<string, outlast.Rule|function>
---@field restart? fun(attempt: outlast.Attempt, run: outlast.Standing): any
---@field signatures table<string, string|outlast.Signature>
---@field exclude table<string, string>

--- A record has `fields`, a map has `entries`, and anything else is a leaf.
---@class outlast.Shape
---@field fields? table<string, outlast.Shape>
---@field entries? outlast.Shape
---@field key? fun(key: string): any
---@field expected? string
---@field accepts? fun(value: any): any, string? and perhaps why not
---@field required? boolean `false` cannot remove it
---@field false_is_value? boolean

---@param value any
---@return boolean
local function is_text(value)
  return type(value) == "string" and not value:find "\0"
end

---@param value any
---@return boolean
local function is_function(value)
  return type(value) == "function"
end

---@param least integer
---@param most integer
---@return outlast.Shape
local function whole(least, most)
  return {
    expected = ("a whole number from %d to %s"):format(least, words.number(most)),
    required = true,
    accepts = function(value)
      return type(value) == "number" and math.tointeger(value) and value >= least and value <= most
    end,
  }
end

---@param ... string
---@return outlast.Shape
local function one_of(...)
  local allowed = tables.set { ... }
  return {
    expected = 'one of "' .. table.concat({ ... }, '", "') .. '"',
    required = true,
    accepts = function(value)
      return allowed[value]
    end,
  }
end

---@param kind "stop"|"retry"
---@return outlast.Shape
local function rules(kind)
  return {
    entries = {
      expected = ("a rule from outlast.%s, or a function"):format(kind),
      accepts = function(value)
        for name, maker in pairs(require("outlast." .. kind)) do
          if value == maker then
            return false, ("%s.%s makes a rule when it is called: add (...)"):format(kind, name)
          end
        end
        return rule.is(value, kind) or is_function(value)
      end,
    },
  }
end

local seconds = {
  expected = "a number of seconds above 0",
  accepts = function(value)
    return type(value) == "number" and value > 0
  end,
}

---@param key any
---@param value any
---@return string? problem
local function check_signature_part(key, value)
  if math.type(key) == "integer" and is_text(value) then
    local problem = failure.catch(regex.compile, value)
    return problem and problem.message
  elseif key == "signal" then
    return not tables.set(vocabulary.signals)[value] and "unknown signal " .. tostring(value) or nil
  elseif key == "priority" then
    return type(value) ~= "number" and "its priority must be a number" or nil
  end
  return ("it takes patterns, `signal` and `priority`, not %s"):format(
    type(key) == "string" and "`" .. key .. "`" or "a " .. type(value)
  )
end

local signature = {
  expected = "a regular expression or a list of them",
  accepts = function(value)
    local parts = tables.listed(value) --[[@as outlast.Signature]]
    for key, part in pairs(parts) do
      local problem = check_signature_part(key, part)
      if problem then
        return false, problem
      end
    end
    return #parts > 0 or parts.signal
  end,
}

---@type outlast.Shape
return {
  fields = {
    extends = {
      expected = "a policy's name or file, or a list of them",
      accepts = function(value)
        for key, parent in pairs(tables.listed(value)) do
          if math.type(key) ~= "integer" or not is_text(parent) then
            return false
          end
        end
        return true
      end,
    },
    python = { expected = "a program's name or path", accepts = is_text, required = true },
    gpu = one_of("auto", "required", "none"),
    env = {
      key = function(name)
        return name:match "^[^=%z]+$"
      end,
      entries = {
        expected = "a string, or false to unset it",
        accepts = is_text,
        false_is_value = true,
      },
    },
    jobs = whole(1, 1024),
    collect_jobs = whole(1, 1024),
    batch_mode = one_of("file", "shard", "test"),
    shard_size = whole(1, 1000000000),
    start = one_of("auto", "cold"),
    start_attempts = whole(1, 100),
    timeouts = {
      fields = {
        startup = seconds,
        test = seconds,
        file = seconds,
        exit = seconds,
        terminate = seconds,
        kill = seconds,
        hook = seconds,
      },
    },
    output = {
      required = true,
      fields = { head = whole(0, 64 << 20), tail = whole(0, 64 << 20) },
    },
    stop = rules "stop",
    retry = rules "retry",
    restart = { expected = "a function", accepts = is_function },
    signatures = { entries = signature },
    exclude = { entries = { expected = "the reason, as a string", accepts = is_text } },
  },
}
