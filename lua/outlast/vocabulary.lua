--- The fixed words of results, and what they mean.
local tables = require "outlast.tables"

local vocabulary = {}

vocabulary.states = { "passed", "skipped", "xfailed", "failed", "error", "timedout", "missed" }

--- Why a test is missed.
vocabulary.reasons =
  { "pending", "deferred", "excluded", "quarantined", "not-collected", "host-lost", "no-worker" }

--- Those that can end a process.
vocabulary.signals = {
  "SIGHUP", "SIGINT", "SIGQUIT", "SIGILL", "SIGTRAP", "SIGABRT", "SIGBUS", "SIGFPE", "SIGKILL",
  "SIGUSR1", "SIGSEGV", "SIGUSR2", "SIGPIPE", "SIGALRM", "SIGTERM", "SIGSTKFLT", "SIGXCPU",
  "SIGXFSZ", "SIGVTALRM", "SIGPROF", "SIGPOLL", "SIGPWR", "SIGSYS",
}

local FAILURES = tables.set { "failed", "error", "timedout" }

--- Whether an attempt or a result failed, erred or timed out.
---@param record { state: string }
---@return boolean
function vocabulary.is_failure(record)
  return FAILURES[record.state] == true
end

---@param result outlast.Result
---@return boolean
function vocabulary.is_bad(result)
  return vocabulary.is_failure(result) or (result.state == "missed" and result.reason ~= "excluded")
end

---@return outlast.Tally
function vocabulary.empty_tally()
  local tally = {}
  for _, count in ipairs(tables.join(vocabulary.states, { "total", "flaky", "bad", "pending" })) do
    tally[count] = 0
  end
  return tally
end

--- Whether a test is kept from running again, with a verdict or without.
---@param result outlast.Result
---@return boolean
function vocabulary.is_quarantined(result)
  return result.quarantined or result.reason == "host-lost" or result.reason == "quarantined"
end

--- The file that a node is in.
---@param node string
---@return string
function vocabulary.suite_of(node)
  return node:match "^(.-)::" or node
end

--- What a record is about: its node or, in an experiment, one trial of that.
---@param record { node: string, arm: string?, trial: integer? }
---@return string
function vocabulary.subject_of(record)
  return record.trial and ("%d\0"):format(record.trial) .. (record.arm or "") .. "\0" .. record.node
    or record.node
end

return vocabulary
