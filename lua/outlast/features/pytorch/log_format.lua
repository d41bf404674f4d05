--- The format of run_tests.py's log. Users' monitoring scripts read it, and so does outlast.
local states = require "outlast.model.states"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"
local words = require "outlast.util.words"

local log_format = {}

local RULE = ("="):rep(70)

local LABELS = {
  { "passed", "Passed" }, { "skipped", "Skipped" }, { "xfailed", "Xfailed" }, { "error", "Error" },
  { "failed", "Failed" }, { "timedout", "Timed out" }, { "missed", "Missed" },
}

--- A line that a test prints must not be mistaken for a line of the log.
local RESERVED = {
  "\u{2713}", "\u{2717}", "%[%d+/%d+%]", "=====", "Running", "Attempt: ", "Mode: ", "Retrying ",
  "Fresh%-process retry ", "PyTorch path: ", "TEST SUMMARY", "%u[%l ]+ tests:",
}

--- What the log needs about one test.
---@class outlast.LogEntry
---@field result outlast.Result
---@field attempts outlast.Attempt[]
---@field output fun(attempt: outlast.Attempt|outlast.Result): string?

---@class outlast.LogLimits
---@field retries integer
---@field test number seconds
---@field file number

---@param title string
---@return string
local function heading(title)
  return ("\n%s\n%s\n%s\n"):format(RULE, title, RULE)
end

---@param text string
---@return string
local function as_output(text)
  return (
    (words.plain(text):gsub("\n$", "") .. "\n"):gsub("[^\n]+", function(line)
      local is_reserved = tables.any(RESERVED, function(pattern)
        return line:find("^%s*" .. pattern)
      end)
      return is_reserved and "| " .. line or line
    end)
  )
end

--- What an attempt printed and, if it failed, a line in the style of pytest's summary.
---@param entry outlast.LogEntry
---@param attempt outlast.Attempt|outlast.Result
---@return string
local function printed(entry, attempt)
  local output = entry.output(attempt)
  local last = ("FAILED %s - %s\n"):format(entry.result.node, attempt.message or attempt.state)
  return (output and as_output(output) or "")
    .. (states.is_failure(attempt) and words.line(last:sub(1, -2)) .. "\n" or "")
end

---@param record { state: string, duration: number? }
---@param signal? string
---@return string
local function status(record, signal)
  local is_good = not states.is_failure(record) and record.state ~= "missed"
  local mark, by = is_good and "\u{2713}" or "\u{2717}", signal and ", signal: " .. signal or ""
  return ("%s %s (%.2fs%s)\n"):format(mark, record.state:upper(), record.duration or 0, by)
end

---@param result outlast.Result
---@return boolean
local function is_consistent(result)
  return result.state == "failed" or result.state == "error"
end

--- With a process for each test, every attempt has a record.
---@param entry outlast.LogEntry
---@param progress string
---@param limits outlast.LogLimits
---@return string
local function by_attempt(entry, progress, limits)
  local result, text = entry.result, { progress }
  local node, most = words.line(result.node), math.max(limits.retries + 1, #entry.attempts)
  for number, attempt in ipairs(entry.attempts) do
    local title = ("Running: %s\nAttempt: %d/%d"):format(node, number, most)
    local again = "Retrying %s after %s (attempt %d/%d)\n"
    text[#text + 1] = heading(title) .. printed(entry, attempt) .. status(attempt, attempt.signal)
    text[#text + 1] = entry.attempts[number + 1]
      and again:format(node, attempt.state, number + 1, most)
  end
  local ending = result.flaky and "Recovered flaky test after %d attempts: %s\n"
    or most > 1 and is_consistent(result) and "Consistent failure after %d attempts: %s\n"
  return table.concat(text) .. (ending and ending:format(result.attempts, node) or "")
end

--- In other modes only the result has a record. Each bad attempt precedes it as a failed batch.
---@param entry outlast.LogEntry
---@param progress string
---@param limits outlast.LogLimits
---@return string
local function by_result(entry, progress, limits)
  local result, text = entry.result, {}
  local node, suite = words.line(result.node), words.line(test_ids.suite_of(result.node))
  for number, attempt in ipairs(entry.attempts[1] and entry.attempts or { result }) do
    local retry = "Fresh-process retry %d/%d for %s (process timeout: %gs)\n"
    local most = math.max(limits.retries, number - 1)
    text[#text + 1] = number > 1 and retry:format(number - 1, most, node, limits.test) or nil
    if states.is_failure(attempt) then
      local name = attempt == result and result.signals[1] or attempt.signal
      local signal = states.signal_number(name)
      text[#text + 1] = heading(("Running file batch: %s (1 collected test(s))"):format(suite))
        .. printed(entry, attempt)
        .. ("\u{2717} FILE FAILED (%s) with exit code %d (%.2fs)\n"):format(
          suite,
          signal and -signal or attempt.exit_status or 1,
          attempt.duration or 0
        )
    end
  end
  local recovered = "Recovered after %d total attempts using fresh pytest processes: %s\n"
  local ending = result.flaky and recovered
    or result.attempts > 1 and "Fresh-process retries exhausted after %d total attempts: %s\n"
  text[#text + 1] = progress .. heading("Running: " .. node) .. status(result)
  return table.concat(text) .. (ending and ending:format(result.attempts, node) or "")
end

---@param entry outlast.LogEntry
---@param index integer
---@param total integer
---@param batch_mode string
---@param limits outlast.LogLimits
---@return string
function log_format.test(entry, index, total, batch_mode, limits)
  local render = batch_mode == "test" and entry.attempts[1] and by_attempt or by_result
  local text = render(entry, ("[%d/%d] "):format(index, total), limits)
  return (text:gsub("\226\128[\168\169]", " ")) -- Python ends a line at U+2028 and U+2029 too
end

---@param log outlast.LogRecord
---@param directory string
---@return string
function log_format.opening(log, directory)
  local source = log.rerun_of and "Re-running failed tests from: " .. words.line(log.rerun_of)
    or log.csv and "Reading tests from: " .. words.line(log.csv)
    or "Discovering tests (pytest --collect-only)..."
  local opening = "PyTorch path: %s\nLogging to: %s\n\n%s\nMode: %s\n"
  return opening:format(words.line(directory), words.line(log.path), source, log.mode)
end

---@param total integer
---@param batch_mode string
---@param limits outlast.LogLimits
---@return string
function log_format.plan(total, batch_mode, limits)
  local how = batch_mode == "test" and ("Per-test timeout: %gs"):format(limits.test)
    or ("Running in %s batches. Per-file timeout: %gs"):format(batch_mode, limits.file)
  return ("Found %d test(s). %s. Retry attempts: %d\n\n"):format(total, how, limits.retries)
end

---@param log outlast.LogRecord
---@param results outlast.Result[]
---@param seconds number
---@return string
function log_format.summary(log, results, seconds)
  local listed = { flaky = {}, consistent = {} }
  for _, label in ipairs(LABELS) do
    listed[label[1]] = {}
  end
  for _, result in ipairs(results) do
    local signal = not result.flaky and result.signals[#result.signals]
    local lead = ("  - %s (%.2fs"):format(words.line(result.node), result.duration or 0)
    local tail = (signal and ", signal=" .. signal or "") .. ")\n"
    local kind = result.flaky and "flaky" or is_consistent(result) and "consistent"
    table.insert(listed[result.state], lead .. tail)
    table.insert(listed[kind] or {}, ("%s, attempts=%d%s"):format(lead, result.attempts, tail))
  end

  local kind = log.rerun_of and " (rerun failed)" or log.mode == "csv" and "" or " (full suite)"
  local counts = { heading("TEST SUMMARY" .. kind), ("Total tests run: %d\n"):format(#results) }
  for _, label in ipairs(LABELS) do
    counts[#counts + 1] = ("%s: %d\n"):format(label[2], #listed[label[1]])
  end
  local rest = "Recovered flaky: %d\nConsistent failures: %d\nTotal time: %.2fs\n"
  counts[#counts + 1] = rest:format(#listed.flaky, #listed.consistent, seconds)

  local lists = {}
  local first = { { "flaky", "Recovered flaky" }, { "consistent", "Consistent failure" } }
  for _, label in ipairs(tables.join(first, LABELS)) do
    local lines = listed[label[1]]
    lists[#lists + 1] = lines[1] and ("\n%s tests:\n%s"):format(label[2], table.concat(lines))
  end
  return table.concat(tables.join(counts, lists)) .. RULE .. "\n\n"
end

--- The last state of each test in a log. Empty if the file does not exist.
---@param path string
---@return table<string, string>
function log_format.states_in(path)
  local stream <close> = io.open(path)
  local logged, node = {}, nil
  for line in stream and stream:lines() or pairs {} do
    local state = line:match "^\u{2713} (%u+) %(" or line:match "^\u{2717} (%u+) %("
    node = line:match "^Running: (.*)" or node
    if node and state then
      logged[node] = state:lower()
    end
  end
  return logged
end

return log_format
