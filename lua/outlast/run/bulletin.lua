--- A policy's `on_progress` and `on_finish`. Each returns a command, which no test waits for.
local Errands = require "outlast.errands"
local command = require "outlast.command"
local console = require "outlast.core.console"
local failure = require "outlast.failure"
local file = require "outlast.core.file"
local guard = require "outlast.core.guard"
local source = require "outlast.policy.source"
local system = require "outlast.core.system"
local tables = require "outlast.tables"
local words = require "outlast.words"

--- For a command that is still running when the tests are over: a later one supersedes it.
local LAST_SECONDS = 3

--- What the hooks are given.
---@class outlast.News: outlast.Standing
---@field folder string absolute
---@field state outlast.RunState
---@field total? integer
---@field status? integer the exit status, at the end
---@field stop? table
---@field bundle? string the one that was made at that stop
---@field outlast string the path of this binary

---@class outlast.Bulletin
---@field private launch outlast.Launch
---@field private outlast string
---@field private due number
---@field private told? integer tests and incidents, as of the last command that went well
---@field private busy? boolean
---@field private settled? boolean
---@field private complaint? string the last
local Bulletin = {}
Bulletin.__index = Bulletin

---@param launch outlast.Launch
---@return outlast.Bulletin
function Bulletin.new(launch)
  local outlast = file.real_path(system.itself) or "outlast"
  return setmetatable({ launch = launch, due = 0, outlast = outlast }, Bulletin)
end

--- The hook, as a function that returns a checked command or nil.
---@private
---@param name "on_progress"|"on_finish"
---@param fields table
---@return fun(): outlast.CheckedCommand?
function Bulletin:caller(name, fields)
  local launch = self.launch
  local known = { folder = launch.folder.path, total = launch.total, stop = launch.stop }
  known.outlast = self.outlast
  return function()
    local spec = launch.policy[name](tables.overlay(launch.referee.standing, known, fields))
    return spec and command.check(spec) or nil
  end
end

--- Within a task. A command that goes wrong in the same way again is not told of again.
---@private
---@param name string
---@param errands outlast.Errands
---@param checked outlast.CheckedCommand
---@param background? boolean
---@return boolean ok
function Bulletin:send(name, errands, checked, background)
  local launch = self.launch
  local result = command.run(errands, checked, {
    timeout = launch.policy.timeouts.command or math.huge,
    directory = launch.results.run.directory,
    background = background,
  })
  local is_ours = errands.supervisor:interruption()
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
function Bulletin:tick()
  local launch = self.launch
  local is_heard = launch.policy.on_progress and not launch.settings.options.dumps
  if not is_heard or not launch.testing or launch:is_cut_short() then
    return
  end
  local count = launch.referee.standing.completed + launch.referee.standing.incidents
  if self.busy or self.settled or count == self.told or system.steady() < self.due then
    return
  end
  self.due = system.steady() + launch.policy.progress_interval
  local checked =
    launch.referee:call("on_progress", self:caller("on_progress", { state = "running" }))
  self.told, self.busy = count, checked ~= nil
  if checked then
    launch.errands:start(function()
      self.told = self:send("on_progress", launch.errands, checked, true) and count or nil
      self.busy = false
    end)
  end
end

--- When the tests are over.
function Bulletin:settle()
  self.settled = true
  if self.busy then
    self.launch.supervisor:await_errands(LAST_SECONDS)
    self.launch:supervise(0)
  end
end

--- Calls both hooks, once the launch is over. Nothing that they do changes how it ended.
---@param made outlast.Outcome
function Bulletin:close(made)
  local policy, wanted = self.launch.policy, {}
  local fields =
    { state = made.state, status = made.status, total = made.totals.total, bundle = made.bundle }
  for _, name in ipairs { "on_progress", "on_finish" } do
    if policy[name] and (made.stop or {}).rule ~= name then
      local limit = policy.timeouts.hook or math.huge
      local ok, answer = guard.call(name, limit, self:caller(name, fields))
      wanted[#wanted + 1] = ok and answer and { name = name, checked = answer } or nil
      local warning = "outlast: warning: the hook %s is broken: %s\n"
      console.write(ok and "" or warning:format(name, words.line(source.name_in(tostring(answer)))))
    end
  end
  if wanted[1] then
    failure.catch(Errands.conduct, policy.timeouts, function(errands)
      errands:each(wanted, function(each)
        self:send(each.name, errands, each.checked)
      end)
    end)
  end
end

return Bulletin
