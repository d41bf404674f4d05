--- Gives a failure its signature, if the policy has one that fits, and its one-line message.
local failure = require "outlast.failure"
local regex = require "outlast.core.regex"
local tables = require "outlast.tables"
local words = require "outlast.words"

local signatures = {}

local MESSAGE_WIDTH = 300

--- A pattern, a list of patterns, or such a list with the fields below.
---@class outlast.Signature
---@field [integer] string regular expressions, of which any may match the exception or the output
---@field signal? string fits whatever died of this signal, too
---@field priority? number of several that fit the highest wins; 0 unless given
---@field gpu? outlast.GpuTrouble

--- Each calls for the health checks. A reset can also have been another test's doing, and an absent
--- GPU was not there when the test first reached for it.
---@alias outlast.GpuTrouble "fault"|"reset"|"absent"

--- What differs between two sightings of one fault, and what stands for it.
local VOLATILE = {
  { [=[^:\d+:[\w.]+\s*:\s*\d+\s*: \d+d? us:\s*(?:\d+: )?(?:\[[^\]]*tid:[^\]]*\])?\s*]=], "" },
  -- Up to eight digits are more often a value or a code, unless the text says otherwise.
  { [[(?i)\b0x[0-9a-f]{9,}\b|\b(?:at|addr|address|handle):? \K0x[0-9a-f]+\b]], "0x<address>" },
  { [[(?i)\b(pid|tid|ppid|process|thread)([ :=#]+)\d+\b]], "$1$2<pid>" },
  { [[/proc/\d+]], "/proc/<pid>" },
  { [=[(?<![\w.])(?:/var/tmp|/tmp|/dev/shm)/[^\s'":,;)\]]+]=], "<tmp>" },
  { [=[[^\s'"(=]*/(?:pytest-of-|torchinductor_|tmp\w{8}\b)[^\s'":,;)\]]*]=], "<tmp>" },
  { [[\s+]], " " },
}

--- Lines in which a dying process says why, best first.
local LAST_WORDS = {
  [[^outlast: .*]],
  [[(?<=what\(\):).*]],
  [[\bAssertion .* failed.*]],
}

---@param patterns string[]
---@return outlast.Regex[]
local function compile_all(patterns)
  local compiled = {}
  for index, pattern in ipairs(patterns) do
    compiled[index] = regex.compile(pattern)
  end
  return compiled
end

for _, entry in ipairs(VOLATILE) do
  entry.regex = regex.compile(entry[1])
end
local last_words = compile_all(LAST_WORDS)

--- One line, with addresses, pids and temporary paths replaced.
---@param line string
---@return string
local function normalise(line)
  line = words.line(line:sub(1, 4 * MESSAGE_WIDTH))
  for _, entry in ipairs(VOLATILE) do
    line = entry.regex:replace(line, entry[2])
  end
  return words.line(words.trim(line), MESSAGE_WIDTH)
end

--- The line of a match. A fault can begin in the middle of a long line of something else.
---@param text string
---@param at integer
---@return string
local function line_at(text, at)
  local from = math.max(1, at - MESSAGE_WIDTH // 2)
  local before = text:sub(from, at - 1):match ".*[\r\n](.*)"
    or from == 1 and text:sub(1, at - 1)
    or ""
  return before .. text:match("[^\r\n]*", at)
end

--- An exception's first line. One that is only a heading gets the next as well.
---@param exception string
---@return string
local function headline(exception)
  local first, second = exception:match "^%s*([^\n]*)%s*([^\n]*)"
  return words.trim(first):sub(-1) == ":" and first .. " " .. second or first
end

---@param bad outlast.Attempt
---@param output string
---@return string
local function describe(bad, output)
  local message = headline(bad.message or bad.state or "")
  if bad.signal or bad.exit_status then
    for _, pattern in ipairs(last_words) do
      local first, last = pattern:find(output)
      if first then
        return message .. ": " .. output:sub(first, last):gsub("^outlast: ", "")
      end
    end
  end
  return message
end

--- Where a signature first fits: in the text, after it if only by its signal, or infinitely far.
---@param candidate { patterns: outlast.Regex[], signal: string? }
---@param bad outlast.Attempt
---@param text string
---@return number
local function locate(candidate, bad, text)
  local at = bad.signal and bad.signal == candidate.signal and #text + 1 or math.huge
  for _, pattern in ipairs(candidate.patterns) do
    at = math.min(at, pattern:find(text) or math.huge)
  end
  return at
end

--- Makes a classifier. Between signatures of one priority the earliest match wins, with the
--- exception counted as coming before the output: a first fault tends to cause the later ones.
---@param definitions table<string, string|outlast.Signature>
---@return fun(failure: outlast.Attempt, output: string): string?, string
function signatures.classifier(definitions)
  local candidates = {}
  for name, definition in tables.sorted(definitions) do
    local fields = tables.listed(definition) --[[@as outlast.Signature]]
    candidates[#candidates + 1] = {
      name = name,
      patterns = compile_all(fields),
      signal = fields.signal,
      priority = fields.priority or 0,
    }
  end

  return function(bad, output)
    if bad.reason == "usage" then
      return nil, words.line(bad.message or "") -- advice, in which every path matters
    elseif bad.signature == "wedge" then -- which the supervisor alone can tell
      return "wedge", normalise(bad.message)
    end
    local text = (bad.message or "") .. "\n" .. output
    local best, best_at = nil, math.huge
    for _, candidate in ipairs(candidates) do
      local at = failure.within("the signature " .. candidate.name, locate, candidate, bad, text)
      local margin = best and candidate.priority - best.priority or 1
      if at < math.huge and (margin > 0 or margin == 0 and at < best_at) then
        best, best_at = candidate, at
      end
    end
    local line = best_at <= #text and line_at(text, best_at) or describe(bad, output)
    return best and best.name, normalise(line)
  end
end

return signatures
