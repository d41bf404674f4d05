--- A launch's GPUs and their health checks. A run on the CPU has one GpuState with no GPU, for
--- which only the policy's checks run.
local GpuState = require "outlast.engine.health.gpu_state"
local Prober = require "outlast.gpu.prober"
local core = require "outlast.core.gpu"
local failure = require "outlast.util.failure"
local inventory = require "outlast.gpu.inventory"
local loss = require "outlast.engine.health.loss"
local machine = require "outlast.gpu.machine"
local phrases = require "outlast.text.phrases"
local stages = require "outlast.model.stages"
local stopping = require "outlast.engine.stopping"
local system = require "outlast.core.system"
local tables = require "outlast.util.tables"

--- Only the methods in this file write its fields.
---@class outlast.GpuSet
---@field all outlast.GpuState[]
---@field has_gpus boolean
---@field prober outlast.Prober
---@field losses integer so far
---@field open_losses integer losses for which evidence is still being saved, or other GPUs checked
---@field private last_loss? outlast.Loss set when its recovery, if any, has ended
---@field private tests_are_over? boolean a loss then does not stop the run
---@field private named table<string, outlast.GpuState?>
---@field private stamp? integer the topology's stamp at the last rescan
---@field private vanished outlast.GpuState[] the GPUs that the last rescan did not find
---@field private disturbed_at number when the GPUs were last renumbered, or a reset ended
---@field private reset_at? number when a reset was last reported; nil after a later check passes
---@field private launch outlast.Launch
local GpuSet = {}
GpuSet.__index = GpuSet

--- Checks of these depths are too shallow to show that a GPU is healthy.
local PARTIAL = tables.set { "look", "holders" }

---@param launch outlast.Launch
---@return outlast.GpuSet
function GpuSet.new(launch)
  local found, all, named = launch.settings.machine, {}, {}
  machine.attach(found.gpus, launch.supervisor)
  for index = 1, math.max(#found.gpus, 1) do
    all[index] = GpuState.new(launch.supervisor, found.gpus[index])
    named[all[index].name or ""] = all[index]
  end
  return setmetatable({
    launch = launch,
    all = all,
    has_gpus = found.gpus[1] ~= nil,
    named = named,
    vanished = {},
    prober = Prober.new(launch.helpers, found, launch.policy),
    losses = 0,
    open_losses = 0,
    disturbed_at = 0,
  }, GpuSet)
end

--- Whether there is a GPU to probe, or else a check to run.
---@return boolean
function GpuSet:can_check()
  local commands = self.launch.settings.machine.commands
  return not commands.cpu or next(commands.cpu.checks) ~= nil
end

---@param signature? string
---@return outlast.GpuTrouble?
function GpuSet:problem_of(signature)
  local definition = self.launch.policy.signatures[signature]
  return type(definition) == "table" and definition.gpu or nil
end

---@return outlast.GpuState[] # the GPUs that are not lost
function GpuSet:usable()
  return tables.without(self.all, GpuState.is_lost)
end

---@private
---@return boolean
function GpuSet:is_recovering()
  return tables.any(self.all, function(state)
    return state.health == "recovering"
  end)
end

--- The loss that left no usable GPU. Nil while a recovery can still bring a GPU back.
---@return outlast.Loss?
function GpuSet:final_loss()
  local is_open = self.tests_are_over or not self.last_loss or self.open_losses > 0
  return not (is_open or self:usable()[1] or self:is_recovering()) and self.last_loss or nil
end

function GpuSet:end_tests()
  self.tests_are_over = true
end

--- The GPUs in a record's `gpu` field, or all GPUs if the field is nil.
---@param names? string
---@return outlast.GpuState[]
function GpuSet:find(names)
  local gpus = {}
  for name in (names or ""):gmatch "%d+" do
    gpus[#gpus + 1] = self.named[name]
  end
  return names and gpus or self.all
end

--- The GPUs that `find` does not return.
---@param names? string
---@return outlast.GpuState[]
function GpuSet:others(names)
  local is_named = tables.set(self:find(names))
  return tables.without(self.all, function(state)
    return is_named[state]
  end)
end

--- Reads the topology again. ROCr renumbers the GPUs when a GPU disappears or returns, so this
--- updates the tokens that pin workers to GPUs.
function GpuSet:rescan()
  local tokens, vanished = {}, {}
  self.stamp, self.vanished = core.stamp(), vanished
  for _, gpu in ipairs(self.has_gpus and inventory.reachable() or {}) do
    tokens[gpu.id] = gpu.token
  end
  for _, state in ipairs(self.all) do
    local gpu = state.gpu
    if gpu and not tokens[gpu.id] then
      vanished[#vanished + 1] = state
    elseif gpu and tokens[gpu.id] ~= gpu.token then
      gpu.token, self.disturbed_at = tokens[gpu.id], system.steady()
      self.launch.supervisor:set_token(state.device, gpu.token)
      self.launch.supervisor:drain()
    end
  end
end

--- The GPUs that are in use but no longer listed. This is called after every test, so it reads the
--- topology only after a change.
---@return outlast.GpuState[]
function GpuSet:find_vanished()
  if self.has_gpus and core.stamp() ~= self.stamp then
    self:rescan()
  end
  return tables.without(self.vanished, GpuState.is_lost)
end

--- A reset of any GPU locks /dev/kfd for the whole host, until a check finds it open again.
function GpuSet:note_reset()
  self.reset_at = system.steady()
  self.launch.supervisor:discard_standbys()
end

--- Replaces each GPU worker after its current test. For a worker that is still starting, the
--- collection gets a health check instead.
function GpuSet:drain_workers()
  if self.has_gpus then
    self.launch.supervisor:drain_started()
  end
end

--- Whether a process that started at this time may have failed to find its GPU. Its tests would
--- then be skipped, or not collected, with no error.
---@param started_at number
---@return boolean
function GpuSet:was_disturbed_since(started_at)
  return self.has_gpus and (self.reset_at ~= nil or self.disturbed_at >= started_at)
end

--- Journals the result of a check, unless the check was interrupted.
---@param result outlast.CheckResult
---@param occasion string
---@param cause? string
function GpuSet:record(result, occasion, cause)
  if result.healthy == nil then
    return
  end
  local seconds = 0
  for _, step in ipairs(result.stages) do
    seconds = seconds + (step.seconds or 0)
  end
  self.launch:append {
    event = "health",
    occasion = occasion,
    cause = cause,
    gpu = result.gpu,
    model = occasion == "start" and (result.facts or {}).name or nil,
    healthy = result.healthy,
    duration = seconds,
    repeated = result.repeated,
    stage = result.stage,
    message = result.message,
    advice = result.advice,
    printed = result.printed,
  }
end

--- Call within a task. If another GPU's reset may have failed the check, the check is repeated. If
--- other processes may have filled this GPU's memory, the check has no result.
---@param state outlast.GpuState
---@param depth outlast.Depth
---@param warning? table the GPU's warning from the kernel log
---@return outlast.CheckResult
function GpuSet:run_check(state, depth, warning)
  local launch = self.launch
  local keeps_workers = launch.policy.restart or next(launch.linked)
  self.prober.has_own_users = launch.jobs > #self.all or keeps_workers ~= nil
  self:find_vanished()
  local began, token = system.steady(), state.gpu and state.gpu.token
  local result = self.prober:check_gpu(state.gpu, depth, function()
    return warning or state.warning or state:is_lost()
  end)
  if result.hit_shortage then
    result.healthy = nil
    stopping.check(launch, failure.new(result.message))
  elseif result.healthy == false and state.gpu and not result.keeper then
    self:rescan()
    local signature = self.prober:classify(result.message)
    local kind = self:problem_of(signature)
    local shared = self.prober.has_own_users or launch.policy.health.waive.holders
    if kind == "reset" or kind == "absent" or state.gpu.token ~= token then
      result = self.prober:check_gpu(state.gpu, depth)
    elseif signature == "out-of-memory" and shared then
      result.healthy = nil
    end
  end
  if result.healthy and not PARTIAL[depth] then
    state:forget_failures()
  end
  if result.healthy and self.reset_at and self.reset_at <= began then
    self.reset_at, self.disturbed_at = nil, system.steady()
    self.launch.supervisor:discard_standbys()
  end
  return result
end

---@private
---@param state outlast.GpuState
---@param result outlast.CheckResult
---@param occasion string
function GpuSet:report_failed_check(state, result, occasion)
  local message, launch = phrases.diagnosis(result), self.launch
  local was_wrong_before = next(state.failed) ~= nil and message:find "wrong result" ~= nil
  launch:record_incident { reason = "health", gpu = state.name, message = message }
  self:mark_lost({ state }, {
    reason = "health",
    message = message,
    keeper = result.keeper,
    blameless = stages.is_inconclusive(result),
    is_old = occasion == "failures" or was_wrong_before,
  })
end

--- Call within a task. Checks a GPU, unless a sufficient check has started since this call. No test
--- starts on the GPU meanwhile, except at the depth "look".
---@param state outlast.GpuState
---@param depth outlast.Depth
---@param occasion string
---@param cause? string
function GpuSet:check(state, depth, occasion, cause)
  local asked, pauses = system.steady(), depth ~= "look"
  if pauses then
    state:pause()
  end
  self.launch.helpers:wait(function()
    return state:is_lost() or not (state.is_probing or self:is_recovering())
  end)
  local last, warning = state.last_check, state.warning
  local covered = last
    and last.time >= asked
    and (last.depth == depth or last.depth == "checks" and depth ~= "holders")
  if not (state:is_lost() or covered) then
    state:begin_check(depth)
    local result = self:run_check(state, depth, warning)
    state:end_check(occasion == "end" and result.healthy)
    if not PARTIAL[depth] or not result.healthy then
      self:record(result, occasion, cause)
    end
    if result.healthy == false and not state:is_lost() then
      self:report_failed_check(state, result, occasion)
    end
  end
  if pauses then
    state:unpause()
  end
end

--- Call within a task. Checks several GPUs in parallel.
---@param gpus outlast.GpuState[]
---@param depth outlast.Depth
---@param occasion string
---@param cause? string
function GpuSet:check_all(gpus, depth, occasion, cause)
  self.launch.helpers:each(gpus, function(state)
    self:check(state, depth, occasion, cause)
  end)
end

--- Runs `check_all` in a new task.
---@param gpus outlast.GpuState[]
---@param depth outlast.Depth
---@param occasion string
---@param cause? string
function GpuSet:start_checks(gpus, depth, occasion, cause)
  self.launch.helpers:start(self.check_all, self, gpus, depth, occasion, cause)
end

--- Takes GPUs out of use, saves the evidence and checks the other GPUs. Then tries to recover each
--- lost GPU. The run stops if no GPU is left.
---@param gpus outlast.GpuState[]
---@param cause outlast.Loss
function GpuSet:mark_lost(gpus, cause)
  local launch, newly_lost = self.launch, tables.without(gpus, GpuState.is_lost)
  self.losses, self.open_losses, self.last_loss = self.losses + 1, self.open_losses + 1, nil
  local evidence = ("evidence/%d.%d"):format(launch.record.number, self.losses)
  for _, state in ipairs(gpus) do
    loss.record(launch, state, cause, evidence)
  end
  launch.supervisor:discard_standbys()
  launch.helpers:start(function()
    loss.save_evidence(launch, evidence, cause.keeper)
    self:check_all(newly_lost[1] and self.all or {}, "probe", "other-gpu")
    self.open_losses = self.open_losses - 1
    for _, state in ipairs(newly_lost) do
      loss.recover(launch, state)
    end
    self.last_loss = tables.overlay(cause, { node = gpus[1].node })
    stopping.check(launch)
  end)
end

return GpuSet
