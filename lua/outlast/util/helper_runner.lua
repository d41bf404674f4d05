--- Running helper processes (probes, health checks, commands) on the supervisor's loop. Code that
--- waits for a helper runs as a task, which is a coroutine, so that the loop never blocks.
local failure = require "outlast.util.failure"
local supervisor = require "outlast.core.supervisor"

---@class outlast.HelperRunner
---@field supervisor outlast.Supervisor
---@field private waiting { task: thread, is_done: fun(): any }[]
---@field private exits table<integer, outlast.HelperExit?>
local HelperRunner = {}
HelperRunner.__index = HelperRunner

---@param owner outlast.Supervisor whose `on_helper_exit` callback must call HelperRunner:on_exit
---@return outlast.HelperRunner
function HelperRunner.new(owner)
  return setmetatable({ supervisor = owner, waiting = {}, exits = {} }, HelperRunner)
end

---@param task thread
---@param ... any
local function resume(task, ...)
  local ok, problem = coroutine.resume(task, ...)
  if not ok then
    error(failure.is(problem) and problem or debug.traceback(task, tostring(problem)), 0)
  end
end

--- Runs `action` as a task, until it first waits.
---@param action function
---@param ... any
function HelperRunner.start(_, action, ...)
  resume(coroutine.create(action), ...)
end

--- Within a task: waits until `is_done` is true. It is checked only when a helper process exits.
---@param is_done fun(): any
function HelperRunner:wait(is_done)
  if not is_done() then
    table.insert(self.waiting, { task = coroutine.running(), is_done = is_done })
    coroutine.yield()
  end
end

--- Within a task: runs a command and waits for it.
---@param helper outlast.HelperSpec
---@return outlast.HelperExit
function HelperRunner:run(helper)
  local number = self.supervisor:start_helper(helper)
  self:wait(function()
    return self.exits[number]
  end)
  local exit = self.exits[number] --[[@as outlast.HelperExit]]
  self.exits[number] = nil
  return exit
end

--- Within a task: calls `action` on each element concurrently, and waits for all.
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

---@param exit outlast.HelperExit
function HelperRunner:on_exit(exit)
  self.exits[exit.number] = exit
  local index = 1
  while self.waiting[index] do
    if self.waiting[index].is_done() then
      resume(table.remove(self.waiting, index).task)
      index = 1 -- that task may have unblocked an earlier task
    else
      index = index + 1
    end
  end
end

--- Runs a task to completion, outside a run. An interruption is a failure.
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
    on_helper_exit = function(exit)
      helpers:on_exit(exit)
    end,
  })
  local signal = own:interruption()
  if signal then
    error(failure.new("interrupted", 128 + signal))
  end
  return result
end

--- How a command failed, or nil if it succeeded.
---@param exit outlast.HelperExit
---@param timeout number
---@return string?
function HelperRunner.problem_of(exit, timeout)
  if exit.keeper then
    return "hung, and outlived SIGKILL"
  elseif exit.hit_shortage then
    return "could not be run: the system is out of processes or file descriptors"
  elseif exit.timed_out then
    return ("hung for %g s"):format(timeout)
  elseif exit.signal then
    return "died of " .. exit.signal
  elseif exit.exit_status ~= 0 then
    return exit.exit_status and "exited with status " .. exit.exit_status or "did not run"
  end
  return nil
end

return HelperRunner
