--- Rules for a policy's `retry` table. A bad attempt is retried when every rule agrees.
local core = require "outlast.core.causes"
local expect = require "outlast.util.expect"
local failure = require "outlast.util.failure"
local rule = require "outlast.policy.rule"
local states = require "outlast.model.states"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local retry = {}

---@param description string
---@param guaranteed number
---@param agrees fun(attempt: outlast.Attempt): boolean
---@param signatures? string[]
---@return outlast.Rule
local function stateless(description, guaranteed, agrees, signatures)
  return rule.new {
    kind = "retry",
    description = description,
    guaranteed = guaranteed,
    signatures = signatures,
    start = function()
      return { agrees = agrees }
    end,
  }
end

--- Allows `retries` more attempts after the first.
---@param retries integer
---@return outlast.Rule
function retry.upto(retries)
  retries = expect.count(retries, 0, "retry.upto's count")
  return stateless("up to " .. words.count(retries, "retry", "retries"), retries, function(attempt)
    return attempt.number <= retries
  end)
end

--- Sets a retry limit for each named signature. Other failures are not limited by this rule.
---@param limits table<string, integer> such as { ["out-of-memory"] = 0 }
---@return outlast.Rule
function retry.by_signature(limits)
  if type(limits) ~= "table" or #limits > 0 then
    failure.raise 'retry.by_signature takes a table such as { ["out-of-memory"] = 0 }'
  end
  local parts, least = {}, math.huge
  for signature, retries in tables.sorted(limits) do
    local limit = expect.count(retries, 0, "the retries for " .. signature)
    parts[#parts + 1] = ("%d for %s"):format(limit, signature)
    least = math.min(least, limit)
  end
  return stateless("up to " .. table.concat(parts, ", "), least, function(attempt)
    return attempt.number <= (limits[attempt.signature] or math.huge)
  end, tables.keys(limits))
end

---@class outlast.FutileOptions
---@field after? integer how many tests must fail all retries before retrying stops (default 10)
---@field sample? integer after that, one failure in this many is still retried (default 20)

--- Stops retrying a cause whose retries have never passed. If a sampled retry passes, that cause is
--- retried for the rest of the run.
---@param options? outlast.FutileOptions
---@return outlast.Rule
function retry.unless_futile(options)
  options = options or {}
  expect.keys(options, { "after", "sample" }, "retry.unless_futile's options")
  local after = expect.count(options.after or 10, 1, "after")
  local sample = expect.count(options.sample or 20, 1, "sample")

  local function start()
    local causes = {} -- by ID
    local retrying = {} -- by node: the cause of its first failure
    local watcher = {}

    function watcher.attempt(attempt)
      if attempt.number == 1 and states.is_failure(attempt) then
        -- Older journals have no IDs.
        local key = attempt.cause_id or core.find(attempt).cause_id --[[@as string]]
        local cause = causes[key] or { unrecovered = 0, since_futile = 0 }
        causes[key], retrying[attempt.node] = cause, cause
        cause.since_futile = cause.since_futile + (cause.unrecovered >= after and 1 or 0)
      end
    end

    function watcher.result(result)
      local cause = retrying[result.node]
      retrying[result.node] = nil
      if cause and result.flaky then
        cause.recovered = true
      elseif cause and result.attempts > 1 then
        cause.unrecovered = cause.unrecovered + 1
      end
    end

    function watcher.agrees(attempt)
      local cause = attempt.number == 1 and retrying[attempt.node]
      return not cause or cause.recovered or cause.since_futile % sample == 0
    end

    return watcher
  end

  local description = "unless %s with the same cause never recovered; then 1 in %d"
  return rule.new {
    kind = "retry",
    description = description:format(words.count(after, "test"), sample),
    guaranteed = math.huge,
    start = start,
  }
end

return retry
