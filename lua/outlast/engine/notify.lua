--- The policy hooks `on_progress` and `on_finish`. Each returns a command to run. Tests do not wait
--- for that command.
local HelperRunner = require "outlast.util.helper_runner"
local command = require "outlast.util.command"
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local mask = require "outlast.core.mask"
local source = require "outlast.policy.source"
local system = require "outlast.core.system"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

--- How long to wait for a progress command after the last test. A final command follows anyway.
local LAST_SECONDS = 3

---@class outlast.HookArgument: outlast.RunTotals
---@field folder string absolute
---@field state outlast.RunState
---@field total? integer
---@field status? integer the exit status, at the end
---@field error? string why the launch was refused
---@field stop? table
---@field bundle? string the bundle that was created at the stop
---@field outlast string the path of this binary

---@class outlast.Notifier
---@field private launch outlast.Launch
---@field private outlast string
---@field private due number
---@field private reported? integer tests and incidents, as of the last successful command
---@field private busy? boolean
---@field private tests_are_over? boolean
---@field private last_error? string
local Notifier = {}
Notifier.__index = Notifier

---@param launch outlast.Launch
---@return outlast.Notifier
function Notifier.new(launch)
  local outlast = file.real_path(system.itself) or "outlast"
  return setmetatable({ launch = launch, due = 0, outlast = outlast }, Notifier)
end

--- Returns a function that calls the hook, and returns its validated command or nil.
---@private
---@param name "on_progress"|"on_finish"
---@param fields table
---@return fun(): outlast.CheckedCommand?
function Notifier:bind_hook(name, fields)
  local launch = self.launch
  local known = { folder = launch.folder.path, total = launch.total, stop = launch.stop }
  known.outlast = self.outlast
  return function()
    local spec = launch.policy[name](tables.overlay(launch.evaluator.totals, known, fields))
    return spec and command.check(spec) or nil
  end
end

--- Call within a task. If a command fails with the same error as the previous command, no warning
--- is shown.
---@private
---@param name string
---@param helpers outlast.HelperRunner
---@param checked outlast.CheckedCommand
---@param background? boolean
---@return boolean ok
function Notifier:send(name, helpers, checked, background)
  local launch = self.launch
  local result = command.run(helpers, checked, {
    timeout = launch.policy.timeouts.command or math.huge,
    directory = launch.results.run.directory,
    background = background,
  })
  local was_cancelled = helpers.supervisor:interruption()
    or background and self.tests_are_over and result.timedout
  if result.problem and result.problem ~= self.last_error and not was_cancelled then
    local last_line = words.trim(result.output):match "[^\n]+$"
    local warning = ("warning: the command of %s failed: %s"):format(name, result.problem)
    launch.progress:say(warning, last_line and { words.line(last_line, 300) })
  end
  self.last_error = result.problem
  return result.ok
end

--- Calls `on_progress` if more tests have ended, the interval has passed, and the previous command
--- has exited.
function Notifier:tick()
  local launch = self.launch
  local is_enabled = launch.policy.on_progress and not launch.settings.options.is_nested
  if not is_enabled or not launch.testing or launch:is_stopping() then
    return
  end
  local count = launch.evaluator.totals.completed + launch.evaluator.totals.incidents
  if self.busy or self.tests_are_over or count == self.reported or system.steady() < self.due then
    return
  end
  self.due = system.steady() + launch.policy.progress_interval
  local checked =
    launch.evaluator:call("on_progress", self:bind_hook("on_progress", { state = "running" }))
  self.reported, self.busy = count, checked ~= nil
  if checked then
    launch.helpers:start(function()
      self.reported = self:send("on_progress", launch.helpers, checked, true) and count or nil
      self.busy = false
    end)
  end
end

--- Call after the last test.
function Notifier:await_command()
  self.tests_are_over = true
  if self.busy then
    self.launch.supervisor:await_helpers(LAST_SECONDS)
    self.launch:supervise(0)
  end
end

--- Calls both hooks after the launch. They cannot change its outcome.
---@param outcome? outlast.Outcome
---@param refusal? outlast.Failure if there is no outcome
function Notifier:finish(outcome, refusal)
  local policy, stop, commands = self.launch.policy, self.launch.stop or {}, {}
  local fields = { state = "unfinished" }
  if outcome then
    fields.state, fields.status, fields.bundle = outcome.state, outcome.status, outcome.bundle
  end
  fields.total = outcome and outcome.totals.total
    or self.launch.total
    or self.launch.results:tally().total
  if refusal then
    fields.status, fields.error = refusal.status, mask.hide(refusal.message)
  end
  for _, name in ipairs { "on_progress", "on_finish" } do
    if policy[name] and not (stop.broken and stop.rule == name) then
      local problem, checked = source.call(name, policy.timeouts.hook, self:bind_hook(name, fields))
      if problem then
        local warning = "warning: the hook %s failed and ran no command; fix it in the policy: %s%s"
        self.launch.progress:say(
          warning:format(name, problem.message, source.traceback_suffix(problem))
        )
      elseif checked then
        table.insert(commands, { name = name, checked = checked })
      end
    end
  end
  if commands[1] then
    failure.catch(HelperRunner.run_task, policy.timeouts, function(helpers)
      helpers:each(commands, function(each)
        self:send(each.name, helpers, each.checked)
      end)
    end)
  end
end

return Notifier
