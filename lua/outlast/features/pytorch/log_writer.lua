--- Keeps the log and the checkpoint of `outlast pytorch` up to date with the journal. The log is
--- only read to find what it lacks. A failure to write either file stops no test.
local failure = require "outlast.util.failure"
local json = require "outlast.core.json"
local log_format = require "outlast.features.pytorch.log_format"
local mask = require "outlast.core.mask"
local paths = require "outlast.util.paths"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

---@class outlast.LogRecord
---@field path string absolute
---@field beside boolean it is named after the run folder, even if the folder is renamed
---@field mode "full_suite"|"csv"
---@field csv? string
---@field rerun_of? string the log whose failures it runs
---@field checkpoint boolean

---@class outlast.LogWriter: outlast.Observer
---@field private launch outlast.Context
---@field private log outlast.LogRecord
---@field private states table<string, string> as logged, by `words.line` of the node
---@field private attempts table<string, outlast.Attempt[]> of tests that are not logged yet
---@field private outputs table<outlast.Attempt, string|false> output that may not be on disk
---@field private waiting string[] the tests with no verdict as the launch began, from `first` on
---@field private first integer
---@field private done integer
---@field private total? integer once the tests are known
---@field private last? string logged since the last checkpoint
local LogWriter = {}
LogWriter.__index = LogWriter

---@private
---@param wait? boolean
function LogWriter:check_writes(wait)
  self.launch.note_unwritten(self.launch.save_failure(wait), "resume to complete the log")
end

---@private
---@param text string
function LogWriter:write(text)
  self.launch.save("append", self.log.path, mask.hide(text))
end

---@param launch outlast.Context
---@param log outlast.LogRecord
---@return outlast.LogWriter
function LogWriter.open(launch, log)
  local folder = launch.folder.path
  log = tables.overlay(log)
  log.path = log.beside and (folder:match "^(.*)%.run$" or folder .. ".log") or log.path
  local states = paths.is_regular(log.path) and log_format.states_in(log.path) or {}
  local self =
    setmetatable({ launch = launch, log = log, states = states, attempts = {} }, LogWriter)
  self.outputs = setmetatable({}, { __mode = "k" })
  self:write(log_format.opening(log, launch.results().run.directory))
  return self
end

---@private
---@return outlast.LogLimits
function LogWriter:limits()
  local policy = self.launch.policy
  local limit = type(policy.retry.limit) == "table" and policy.retry.limit.guaranteed or 0
  local none = { retries = math.tointeger(limit) or 0, test = 0, file = 0 }
  return tables.overlay(none, policy.timeouts)
end

---@private
---@param node string
---@return boolean
function LogWriter:has_verdict(node)
  return (self.states[words.line(node)] or "missed") ~= "missed"
end

---@private
---@param record outlast.Attempt|outlast.Result
---@return string?
function LogWriter:output_of(record)
  local results = self.launch.results()
  if self.outputs[record] ~= nil then
    return self.outputs[record] or nil
  end
  return select(2, failure.catch(results.output, results, record))
end

---@private
---@param result outlast.Result
function LogWriter:log_result(result)
  local key, attempts = words.line(result.node), self.attempts[result.node] or {}
  self.attempts[result.node] = nil
  if self.states[key] == result.state and result.state ~= "missed" then
    return
  end
  self.done = self.done + (self:has_verdict(result.node) and 0 or 1)
  self.states[key], self.last = result.state, result.node
  local entry = { result = result, attempts = attempts }
  function entry.output(record)
    return self:output_of(record)
  end
  local index, mode = math.min(self.done, self.total), self.launch.policy.batch_mode
  self:write(log_format.test(entry, index, self.total, mode, self:limits()))
end

---@private
---@param record outlast.Attempt
function LogWriter:keep(record)
  self.attempts[record.node] = record.number > 1 and self.attempts[record.node] or {}
  table.insert(self.attempts[record.node], record)
end

--- Called when an attempt ends. Its output may not have reached the disk yet.
---@param record outlast.Attempt
function LogWriter:attempt(record)
  self:keep(record)
  self.outputs[record] = record.output and self.launch.attempt_output() or false
end

---@param record table
function LogWriter:record(record)
  if record.event == "result" and record.state ~= "missed" and self.total then
    self:log_result(record)
  end
end

--- Counts the run's tests, and how many of them the log has. Excluded tests are left out, because
--- `Missed` in the log means a bad run.
---@private
---@return outlast.Result[] the counted tests
function LogWriter:count_tests()
  local all = {}
  self.waiting, self.first, self.done = {}, 1, 0
  for result in self.launch.results():each() do
    all[#all + 1] = result.reason ~= "excluded" and result or nil
    self.waiting[#self.waiting + 1] = result.reason == "pending" and result.node or nil
    self.done = self.done + (self:has_verdict(result.node) and 1 or 0)
  end
  self.total = #all
  return all
end

--- Logs the verdicts that the log lacks: of whole files, and any lost when outlast was killed.
---@private
function LogWriter:catch_up()
  local results = self.launch.results()
  for record in results:records() do
    local latest = record.event == "result" and results:get(record.node)
    if record.event == "attempt" then
      self:keep(record)
    elseif latest and latest.time == record.time and latest.state == record.state then
      self:record(record)
    end
  end
end

--- Called when the tests are known.
function LogWriter:begin()
  self:write(log_format.plan(#self:count_tests(), self.launch.policy.batch_mode, self:limits()))
  self:catch_up()
  for _, attempts in pairs(self.attempts) do -- these are from an earlier launch
    for _, record in ipairs(attempts) do
      self.outputs[record] = self:output_of(record) or false
    end
  end
end

--- Writes the checkpoint, if it changed. It is only for monitors: a resume uses the journal.
function LogWriter:tick()
  self:check_writes()
  if not (self.last and self.log.checkpoint) then
    return
  end
  while self.waiting[self.first] and self:has_verdict(self.waiting[self.first]) do
    self.first = self.first + 1
  end
  local checkpoint = {
    last_test = self.last,
    next_test = self.waiting[self.first],
    last_index = math.min(self.done, self.total) - 1,
    total = self.total,
    mode = self.log.mode,
    csv_file = self.log.csv,
    pytorch_path = self.launch.results().run.directory,
    updated = os.date "%Y-%m-%dT%H:%M:%S",
  }
  local path = self.log.path .. ".checkpoint"
  self.last = nil
  local text = mask.hide_in_json(json.encode(checkpoint, true), true)
  self.launch.save("replace", path, text)
end

--- Called at the end of a launch. Monitors treat the summary as the end of the run, so there is no
--- summary after an interruption. After a stop, the summary counts the remaining tests as missed.
---@param status integer
function LogWriter:close(status)
  local all, stop = self:count_tests(), self.launch.stop()
  self:catch_up()
  for _, result in ipairs(status < 128 and all or {}) do
    if result.state == "missed" and result.reason ~= "pending" then
      self.attempts[result.node] = nil
      self:log_result(result)
    end
  end
  self:tick()
  if status < 128 then
    local why = stop and words.line(("Stopped (%s): %s"):format(stop.rule, stop.reason)) .. "\n"
    self:write((why or "") .. log_format.summary(self.log, all, self.launch.results().elapsed))
  end
  self:check_writes(true)
end

return LogWriter
