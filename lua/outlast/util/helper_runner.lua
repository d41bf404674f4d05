--- Running helper processes (probes, health checks, commands) on the supervisor's loop. Code that
--- waits for one runs as a task, which is a coroutine, so that the loop never waits.
local failure = require "outlast.util.failure"
local supervisor = require "outlast.core.supervisor"

---@class outlast.HelperRunner
---@field supervisor outlast.Supervisor
---@field private waiting { task: thread, is_over: fun(): any }[]
---@field private outcomes table<integer, outlast.HelperExit?>
local HelperRunner = {}
HelperRunner.__index = HelperRunner

---@param on outlast.Supervisor whose `on_helper_exit` callback must call HelperRunner:on_exit
---@return outlast.HelperRunner
function HelperRunner.new(on)
  return setmetatable({ supervisor = on, waiting = {}, outcomes = {} }, HelperRunner)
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
function HelperRunner.start(_, action, ...)
  resume(coroutine.create(action), ...)
end

--- Within a task: waits for something that only the return of an errand can bring about.
---@param is_over fun(): any
function HelperRunner:wait(is_over)
  if not is_over() then
    table.insert(self.waiting, { task = coroutine.running(), is_over = is_over })
    coroutine.yield()
  end
end

--- Within a task: runs a command to its end.
---@param helper outlast.HelperSpec
---@return outlast.HelperExit
function HelperRunner:run(helper)
  local number = self.supervisor:start_helper(helper)
  self:wait(function()
    return self.outcomes[number]
  end)
  local outcome = self.outcomes[number] --[[@as outlast.HelperExit]]
  self.outcomes[number] = nil
  return outcome
end

--- Within a task: calls `action` on each element, all at once.
---@generic T
---@param list T[]
---@param action fun(element: T): any
---@return any[] results
function HelperRunner:each(list, action)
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

---@param outcome outlast.HelperExit
function HelperRunner:on_exit(outcome)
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
---@param action fun(helpers: outlast.HelperRunner): any
---@return any result
function HelperRunner.run_task(timeouts, action)
  local own <close> = supervisor.open { timeouts = timeouts }
  local helpers, result = HelperRunner.new(own), nil
  helpers:start(function()
    result = action(helpers)
  end)
  local function ignore() end
  own:run(0, {
    tick = ignore,
    on_kernel_log = ignore,
    on_helper_exit = function(outcome)
      helpers:on_exit(outcome)
    end,
  })
  local signal = own:interruption()
  if signal then
    error(failure.new("interrupted", 128 + signal))
  end
  return result
end

--- How a command went wrong, or nil if it did not.
---@param outcome outlast.HelperExit
---@param timeout number
---@return string?
function HelperRunner.problem_of(outcome, timeout)
  if outcome.keeper then
    return "hung, and outlived SIGKILL"
  elseif outcome.hit_shortage then
    return "could not be run, for want of processes or file descriptors"
  elseif outcome.timed_out then
    return ("hung for %g s"):format(timeout)
  elseif outcome.signal then
    return "died of " .. outcome.signal
  elseif outcome.exit_status ~= 0 then
    return outcome.exit_status and "exited with status " .. outcome.exit_status or "did not run"
  end
  return nil
end

return HelperRunner
