--- Errors caused by the input or the system. Each has a message and an exit status. Any other Lua
--- error is a bug in outlast.
local failure = {}

---@class outlast.Failure
---@field message string
---@field status integer
---@field errno? string such as "ENOSPC"
---@field is_refusal? boolean
local Failure = {}

function Failure:__tostring()
  return self.message
end

function Failure.__concat(left, right)
  return tostring(left) .. tostring(right)
end

--- The exit statuses, other than 128 plus the number of an interrupting signal.
failure.status = { ok = 0, bad = 1, usage = 2, gpu = 3, no_tests = 4, stopped = 5, bug = 70 }

---@param message string
---@param status? integer
---@return outlast.Failure
function failure.new(message, status)
  return setmetatable({ message = message, status = status or failure.status.usage }, Failure)
end

---@param format string
---@param ... any
function failure.raise(format, ...)
  error(failure.new(format:format(...)))
end

--- Fails because of bad input that was found during collection. The run folder is then removed.
---@param message string
function failure.refuse(message)
  local problem = failure.new(message)
  problem.is_refusal = true
  error(problem)
end

---@param problem any
---@return boolean
function failure.is(problem)
  return getmetatable(problem) == Failure
end

---@param problem any
---@return any
local function trace_bugs(problem)
  return failure.is(problem) and problem or debug.traceback(tostring(problem), 2)
end

--- Like pcall, but only for failures: a bug is raised again, with its traceback.
---@param action function
---@param ... any
---@return outlast.Failure? problem
---@return any result
function failure.catch(action, ...)
  local ok, result = xpcall(action, trace_bugs, ...)
  if ok then
    return nil, result
  elseif failure.is(result) then
    return result, nil
  end
  error(result, 0)
end

--- For a `<close>` variable: calls `action` when the scope is left, even by an error.
---@param action function
---@param argument? any
---@return table
function failure.finally(action, argument)
  return setmetatable({}, {
    __close = function()
      action(argument)
    end,
  })
end

--- Calls `action`, and puts `context` in front of the message if it fails.
---@param context string
---@param action function
---@param ... any
---@return any
function failure.within(context, action, ...)
  local problem, result = failure.catch(action, ...)
  if problem then
    problem.message = context .. ": " .. problem.message
    error(problem)
  end
  return result
end

return failure
