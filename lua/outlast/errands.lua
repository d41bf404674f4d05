--- Running commands on the supervisor's loop from code that reads as if it waited for them. Such
--- code runs as a task, which is a coroutine, so that the loop never waits.
local failure = require "outlast.failure"
local supervisor = require "outlast.core.supervisor"

---@class outlast.Errands
---@field supervisor outlast.Supervisor
---@field private waiting { task: thread, is_over: fun(): any }[]
---@field private outcomes table<integer, outlast.Returned?>
local Errands = {}
Errands.__index = Errands

---@param on outlast.Supervisor whose `returned` hook must call Errands:returned
---@return outlast.Errands
function Errands.new(on)
  return setmetatable({ supervisor = on, waiting = {}, outcomes = {} }, Errands)
end

---@param task thread
---@param ... any
local function resume(task, ...)
  local ok, problem = coroutine.resume(task, ...)
  if not ok then
    error(failure.is(problem) and problem or debug.traceback(task, tostring(problem)), 0)
  end
end

--- Runs `action` as a task, as far as its first wait.
---@param action function
---@param ... any
function Errands.start(_, action, ...)
  resume(coroutine.create(action), ...)
end

--- Within a task: waits for something that only the return of an errand can bring about.
---@param is_over fun(): any
function Errands:wait(is_over)
  if not is_over() then
    table.insert(self.waiting, { task = coroutine.running(), is_over = is_over })
    coroutine.yield()
  end
end

--- Within a task: runs a command to its end.
---@param errand outlast.Errand
---@return outlast.Returned
function Errands:run(errand)
  local number = self.supervisor:send(errand)
  self:wait(function()
    return self.outcomes[number]
  end)
  local outcome = self.outcomes[number] --[[@as outlast.Returned]]
  self.outcomes[number] = nil
  return outcome
end

--- Within a task: calls `action` on each element, all at once.
---@generic T
---@param list T[]
---@param action fun(element: T): any
---@return any[] results
function Errands:each(list, action)
  local results, left = {}, #list
  for index, element in ipairs(list) do
    self:start(function()
      results[index] = action(element)
      left = left - 1
    end)
  end
  self:wait(function()
    return left == 0
  end)
  return results
end

---@param outcome outlast.Returned
function Errands:returned(outcome)
  self.outcomes[outcome.number] = outcome
  local index = 1
  while self.waiting[index] do
    if self.waiting[index].is_over() then
      resume(table.remove(self.waiting, index).task)
      index = 1 -- it may have ended the wait of one before it
    else
      index = index + 1
    end
  end
end

--- Runs a task to its end, outside any run. An interruption is a failure.
---@param timeouts table<string, number?>
---@param action fun(errands: outlast.Errands): any
---@return any result
function Errands.conduct(timeouts, action)
  local own <close> = supervisor.open { timeouts = timeouts }
  local errands, result = Errands.new(own), nil
  errands:start(function()
    result = action(errands)
  end)
  local function ignore() end
  own:run(0, {
    tick = ignore,
    overhear = ignore,
    returned = function(outcome)
      errands:returned(outcome)
    end,
  })
  local signal = own:interruption()
  if signal then
    error(failure.new("interrupted", 128 + signal))
  end
  return result
end

--- How a command went wrong, or nil if it did not.
---@param outcome outlast.Returned
---@param timeout number
---@return string?
function Errands.mishap(outcome, timeout)
  if outcome.keeper then
    return "hung, and outlived SIGKILL"
  elseif outcome.starved then
    return "could not be run, for want of processes or file descriptors"
  elseif outcome.overdue then
    return ("hung for %g s"):format(timeout)
  elseif outcome.signal then
    return "died of " .. outcome.signal
  elseif outcome.exit_status ~= 0 then
    return outcome.exit_status and "exited with status " .. outcome.exit_status or "did not run"
  end
  return nil
end

return Errands
