--- The fixed words of results, and what they mean.
local tables = require "outlast.tables"

local vocabulary = {}

vocabulary.states = { "passed", "skipped", "xfailed", "failed", "error", "timedout", "missed" }

--- Why a test is missed.
vocabulary.reasons = {
  "pending", "deferred", "excluded", "quarantined", "not-collected", "host-lost", "no-worker",
  "no-gpu",
}

local SIGNALS = {
  SIGHUP = 1, SIGINT = 2, SIGQUIT = 3, SIGILL = 4, SIGTRAP = 5, SIGABRT = 6, SIGBUS = 7, SIGFPE = 8,
  SIGKILL = 9, SIGUSR1 = 10, SIGSEGV = 11, SIGUSR2 = 12, SIGPIPE = 13, SIGALRM = 14, SIGTERM = 15,
  SIGSTKFLT = 16, SIGXCPU = 24, SIGXFSZ = 25, SIGVTALRM = 26, SIGPROF = 27, SIGPOLL = 29,
  SIGPWR = 30, SIGSYS = 31,
}

--- Those that can end a process.
vocabulary.signals = tables.keys(SIGNALS)

---@param name? string
---@return integer?
function vocabulary.signal_number(name)
  return SIGNALS[name] or math.tointeger(tonumber((name or ""):match "^SIG(%d+)$"))
end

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

--- The files of nodes, or the paths of targets, each once.
---@param nodes string[]
---@return string[]
function vocabulary.suites_of(nodes)
  local suites = {}
  for index, node in ipairs(nodes) do
    suites[index] = vocabulary.suite_of(node)
  end
  return tables.unique(suites)
end

--- What a record is about: its node or, in an experiment, one trial of that.
---@param record { node: string, arm: string?, trial: integer? }
---@return string
function vocabulary.subject_of(record)
  return record.trial and ("%d\0"):format(record.trial) .. (record.arm or "") .. "\0" .. record.node
    or record.node
end

return vocabulary
