--- A policy's `on_progress` and `on_finish`. Each returns a command, which no test waits for.
local HelperRunner = require "outlast.util.helper_runner"
local command = require "outlast.util.command"
local console = require "outlast.core.console"
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local mask = require "outlast.core.mask"
local say = require "outlast.util.say"
local source = require "outlast.policy.source"
local system = require "outlast.core.system"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

--- For a command that is still running when the tests are over: a later one supersedes it.
local LAST_SECONDS = 3

--- What the hooks are given.
---@class outlast.HookArgument: outlast.RunTotals
---@field folder string absolute
---@field state outlast.RunState
---@field total? integer
---@field status? integer the exit status, at the end
---@field error? string why the launch was refused
---@field stop? table
---@field bundle? string the one that was made at that stop
---@field outlast string the path of this binary

---@class outlast.Notifier
---@field private launch outlast.Launch
---@field private outlast string
---@field private due number
---@field private told? integer tests and incidents, as of the last command that went well
---@field private busy? boolean
---@field private settled? boolean
---@field private complaint? string the last
local Notifier = {}
Notifier.__index = Notifier

---@param launch outlast.Launch
---@return outlast.Notifier
function Notifier.new(launch)
  local outlast = file.real_path(system.itself) or "outlast"
  return setmetatable({ launch = launch, due = 0, outlast = outlast }, Notifier)
end

--- The hook, as a function that returns a checked command or nil.
---@private
---@param name "on_progress"|"on_finish"
---@param fields table
---@return fun(): outlast.CheckedCommand?
function Notifier:caller(name, fields)
  local launch = self.launch
  local known = { folder = launch.folder.path, total = launch.total, stop = launch.stop }
  known.outlast = self.outlast
  return function()
    local spec = launch.policy[name](tables.overlay(launch.evaluator.totals, known, fields))
    return spec and command.check(spec) or nil
  end
end

--- Within a task. A command that goes wrong in the same way again is not told of again.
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
  local is_ours = helpers.supervisor:interruption()
    or background and self.settled and result.timedout
  if result.problem and result.problem ~= self.complaint and not is_ours then
    local last_line = words.trim(result.output):match "[^\n]+$"
    local warning = ("warning: the command of %s went wrong: %s"):format(name, result.problem)
    launch.progress:say(warning, last_line and { words.line(last_line, 300) })
  end
  self.complaint = result.problem
  return result.ok
end

--- Calls `on_progress` if there is news, the interval has passed and its last command is over.
function Notifier:tick()
  local launch = self.launch
  local is_heard = launch.policy.on_progress and not launch.settings.options.is_nested
  if not is_heard or not launch.testing or launch:is_stopping() then
    return
  end
  local count = launch.evaluator.totals.completed + launch.evaluator.totals.incidents
  if self.busy or self.settled or count == self.told or system.steady() < self.due then
    return
  end
  self.due = system.steady() + launch.policy.progress_interval
  local checked =
    launch.evaluator:call("on_progress", self:caller("on_progress", { state = "running" }))
  self.told, self.busy = count, checked ~= nil
  if checked then
    launch.helpers:start(function()
      self.told = self:send("on_progress", launch.helpers, checked, true) and count or nil
      self.busy = false
    end)
  end
end

--- When the tests are over.
function Notifier:await_command()
  self.settled = true
  if self.busy then
    self.launch.supervisor:await_helpers(LAST_SECONDS)
    self.launch:supervise(0)
  end
end

--- Calls both hooks, once the launch is over. Nothing that they do changes how it ended.
---@param made? outlast.Outcome
---@param refusal? outlast.Failure in its place
function Notifier:finish(made, refusal)
  local policy, stop, wanted = self.launch.policy, self.launch.stop or {}, {}
  local fields = made
      and {
        state = made.state,
        status = made.status,
        total = made.totals.total,
        bundle = made.bundle,
      }
    or { state = "unfinished", total = self.launch.results:tally().total }
  if refusal then
    fields.status, fields.error = refusal.status, mask.hide(refusal.message)
  end
  for _, name in ipairs { "on_progress", "on_finish" } do
    if policy[name] and not (stop.broken and stop.rule == name) then
      local problem, checked = source.call(name, policy.timeouts.hook, self:caller(name, fields))
      if problem then
        say("warning: the hook %s is broken: %s", name, problem.message)
        console.write(words.plain(problem.traceback) .. "\n")
      elseif checked then
        table.insert(wanted, { name = name, checked = checked })
      end
    end
  end
  if wanted[1] then
    failure.catch(HelperRunner.run_task, policy.timeouts, function(helpers)
      helpers:each(wanted, function(each)
        self:send(each.name, helpers, each.checked)
      end)
    end)
  end
end

return Notifier
