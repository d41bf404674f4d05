--- What a launch shows while it runs. On a terminal, a progress bar and the running tests stay
--- below the messages. Other outputs get a plain progress line at intervals.
local console = require "outlast.core.console"
local phrases = require "outlast.text.phrases"
local states = require "outlast.model.states"
local system = require "outlast.core.system"
local words = require "outlast.util.words"

local BAR_WIDTH = 20
local MAX_ACTIVITIES = 8
local MAX_DETAILS = 10
local MANY_FAILED_STARTS = 3
local COLOURS = {
  failed = 31,
  error = 31,
  timedout = 31,
  incident = 35,
  flaky = 33,
  retry = 33,
  again = 36,
  replaced = 36,
}

---@class outlast.Progress
---@field private estimate? outlast.Estimate
---@field private live boolean there is a terminal to draw on
---@field private coloured boolean
---@field private drawn integer lines of the panel that are on the screen
---@field private title string
---@field private total? integer
---@field private done integer
---@field private done_before integer in earlier launches
---@field private tally? outlast.Tally
---@field private began number
---@field private last_line number
---@field private activities outlast.Activity[]
---@field private last_incident? string
---@field private failed_starts? integer
---@field private interrupted? boolean
local Progress = {}
Progress.__index = Progress

---@return outlast.Progress
function Progress.new()
  local live = console.columns() ~= nil and os.getenv "TERM" ~= "dumb"
  local self = { live = live, coloured = live and (os.getenv "NO_COLOR" or "") == "", drawn = 0 }
  setmetatable(self, Progress):begin "starting"
  return self
end

--- Begins a stage of `total` steps.
---@param title string
---@param total? integer
function Progress:begin(title, total)
  self.title, self.total, self.done, self.done_before = title, total, 0, 0
  self.began, self.activities, self.tally = system.steady(), {}, nil
  self.last_line = self.began
end

---@param estimate outlast.Estimate
function Progress:set_estimate(estimate)
  self.estimate = estimate
end

---@param title string
function Progress:retitle(title)
  self.title = title
end

function Progress:step()
  self.done = self.done + 1
end

---@param tally outlast.Tally
---@param noun string "test" or "trial"
---@param folder string
---@param jobs integer
function Progress:begin_tests(tally, noun, folder, jobs)
  self:begin("testing", tally.total)
  self.tally, self.done = tally, tally.total - tally.pending
  self.done_before = self.done
  tally.missed = tally.missed - tally.pending
  local part = self.done > 0 and words.number(tally.pending) .. " of " or ""
  if tally.pending > 0 then
    local tests, workers = words.count(tally.total, noun), words.count(jobs, "worker")
    self:say(("running %s%s on %s, into %s"):format(part, tests, workers, folder))
  end
end

---@private
---@return string
function Progress:headline()
  local elapsed = system.steady() - self.began
  local parts = { self.title }
  if self.total then
    local steps = words.number(self.done) .. "/" .. words.number(self.total)
    parts[1] = self.tally and steps or self.title .. ": " .. steps
  end
  parts[#parts + 1] = words.duration(elapsed)
  local done_now = self.done - self.done_before
  if self.total and self.done < self.total and (self.estimate or done_now > 0) then
    local remaining = self.estimate and self.estimate:remaining(elapsed, self.activities)
      or elapsed / done_now * (self.total - self.done)
    parts[#parts + 1] = "ETA " .. words.duration(remaining)
  end
  parts[#parts + 1] = self.tally and self.done > 0 and phrases.counts(self.tally) or nil
  return table.concat(parts, "  ")
end

---@private
---@return string[]
function Progress:panel()
  local filled = BAR_WIDTH * self.done // math.max(self.total or 1, 1)
  local panel = { ("━"):rep(filled) .. ("·"):rep(BAR_WIDTH - filled) .. " " .. self:headline() }
  for index, activity in ipairs(self.activities) do
    if index > MAX_ACTIVITIES then
      panel[#panel + 1] = ("%8s  and %d more"):format("", #self.activities - MAX_ACTIVITIES)
      break
    end
    local what = activity.node or activity.doing .. " " .. (activity.suite or "")
    panel[#panel + 1] = phrases.activity(what, activity)
  end
  return panel
end

--- Writes `text` where the panel was, and the panel again below it.
---@private
---@param text string
function Progress:write(text)
  local erase = self.drawn > 0 and ("\r\27[%dA\27[J"):format(self.drawn) or ""
  local panel = self.live and self:panel() or {}
  local width = (console.columns() or 80) - 1
  for index, line in ipairs(panel) do
    -- Turn wrapping off, since wide characters can make a line longer than its character count.
    local shorten = index == 1 and words.line or words.shorten_middle
    panel[index] = "\27[?7l" .. shorten(line, width) .. "\27[?7h\n"
  end
  self.drawn = #panel
  console.write(erase .. text .. table.concat(panel))
end

--- Shows a message, and the first few details below it.
---@param message string
---@param details? string[]
function Progress:say(message, details)
  local below = details and "\n  " .. words.some(details, MAX_DETAILS, "\n  ") or ""
  self:write(words.plain("outlast: " .. message .. below) .. "\n")
end

---@private
---@param label string
---@param line string
function Progress:event(label, line)
  local padded = ("%-9s"):format(label:upper())
  local shown = self.coloured and ("\27[1;%dm%s\27[0m"):format(COLOURS[label], padded) or padded
  self:write(shown .. line .. "\n")
end

---@param attempt outlast.Attempt
function Progress:retrying(attempt)
  local note = ("attempt %d: %s"):format(attempt.number, attempt.state)
  self:event("retry", ("%s (%s)"):format(words.line(attempt.node), note))
end

--- Shows a result if it is a failure or flaky.
---@param result outlast.Result
function Progress:show_result(result)
  if states.is_failure(result) or result.flaky then
    self:event(result.flaky and "flaky" or result.state, phrases.result(result))
  end
end

--- Every worker of a file may fail in the same way as it exits, and the summary counts them.
---@private
---@param incident table
function Progress:add_incident(incident)
  local text = phrases.incident(incident)
  if text ~= self.last_incident then
    self:event("incident", text)
  end
  self.last_incident = text
end

--- A worker's failed start beside standbys is shown only if it fails again without standbys.
---@private
---@param mishap table
function Progress:add_mishap(mishap)
  if mishap.reason == "standby" then
    local title = words.line("a standby for " .. mishap.suite)
    self:event("replaced", title .. ": " .. phrases.cause(mishap))
  end
  if mishap.phase == "start" then
    self.failed_starts = (self.failed_starts or 0) + 1
    if self.failed_starts == MANY_FAILED_STARTS then
      self:say "workers repeatedly fail to start beside other workers: this only costs time"
    end
  end
end

---@param record table a test's result, an incident, a mishap, or a bystander's attempt
function Progress:add(record)
  if record.event == "incident" then
    return self:add_incident(record)
  elseif record.event == "mishap" then
    return self:add_mishap(record)
  elseif record.event == "abandon" then
    local note = record.suspect and "it may be the cause, and runs again alone" or record.reason
    local title = ("%s (%s)"):format(words.line(record.node), note)
    return self:event("again", phrases.stacked { title, record.message and phrases.cause(record) })
  elseif not self.tally then
    return -- a search prints its own messages about its trials
  end
  self:step()
  if self.estimate then
    self.estimate:add(record)
  end
  self.tally[record.state] = self.tally[record.state] + 1
  self.tally.flaky = self.tally.flaky + (record.flaky and 1 or 0)
  self:show_result(record)
end

---@param activities outlast.Activity[]
---@param interrupted boolean
function Progress:tick(activities, interrupted)
  self.activities = activities
  local now = system.steady()
  if interrupted and not self.interrupted then
    self.interrupted = true
    self:say "interrupted: ending the workers (Ctrl-C again to kill them at once)"
  elseif self.live then
    self:write ""
  elseif now - self.last_line >= math.min(math.max(5, (now - self.began) / 10), 60) then
    self.last_line = now
    local running = activities[1] and activities[1].node
    self:say(self:headline() .. (running and "  running " .. running or ""))
  end
end

--- Removes the panel permanently.
function Progress:finish()
  self.live = false
  self:write ""
end

return Progress
