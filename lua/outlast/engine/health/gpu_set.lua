--- A launch's GPUs, and running health checks on them. A run on the CPU has one GpuState with no
--- GPU, for which only the policy's checks run.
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
---@field open_losses integer whose evidence is still being saved, or whose neighbours checked
---@field private last_loss? outlast.Loss once its recovery, if any, is over
---@field private tests_are_over? boolean so a loss stops nothing
---@field private named table<string, outlast.GpuState?>
---@field private stamp? integer the topology's, when that was last read
---@field private vanished outlast.GpuState[] as of then
---@field private disturbed_at number when a GPU last came or went, or a reset was seen to be over
---@field private reset_at? number when a reset was last reported, until it is seen to be over
---@field private launch outlast.Launch
local GpuSet = {}
GpuSet.__index = GpuSet

--- These check too little to count as a good check.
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
function GpuSet:trouble_of(signature)
  local definition = self.launch.policy.signatures[signature]
  return type(definition) == "table" and definition.gpu or nil
end

---@return outlast.GpuState[] # those that are not lost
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

--- The loss that has left nothing to run tests on, once no recovery can change that.
---@return outlast.Loss?
function GpuSet:final_loss()
  local is_open = self.tests_are_over or not self.last_loss or self.open_losses > 0
  return not (is_open or self:usable()[1] or self:is_recovering()) and self.last_loss or nil
end

function GpuSet:end_tests()
  self.tests_are_over = true
end

--- The patients that a record's `gpu` names.
---@param names? string
---@return outlast.GpuState[]
function GpuSet:on(names)
  local gpus = {}
  for name in (names or ""):gmatch "%d+" do
    gpus[#gpus + 1] = self.named[name]
  end
  return names and gpus or self.all
end

--- The rest.
---@param names? string
---@return outlast.GpuState[]
function GpuSet:besides(names)
  local is_named = tables.set(self:on(names))
  return tables.without(self.all, function(state)
    return is_named[state]
  end)
end

--- Reads the topology again. ROCr renumbers the GPUs when one goes or comes back, so pins follow.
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

--- The GPUs that are in use, and no longer listed. It is asked after every test, so it reads the
--- topology only if that has changed.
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

--- Has each worker on a GPU replaced, after the test that it is in. One that is still starting has
--- its collection doubted instead.
function GpuSet:drain_workers()
  if self.has_gpus then
    self.launch.supervisor:drain_started()
  end
end

--- Whether a process that started at some time may have looked for its GPU in vain. Its tests would
--- then be skipped, or not even collected, with no sign of anything wrong.
---@param started_at number
---@return boolean
function GpuSet:has_disturbed(started_at)
  return self.has_gpus and (self.reset_at ~= nil or self.disturbed_at >= started_at)
end

--- Journals a diagnosis, unless it was interrupted.
---@param diagnosis outlast.CheckResult
---@param occasion string
---@param cause? string
function GpuSet:record(diagnosis, occasion, cause)
  local seconds = 0
  for _, step in ipairs(diagnosis.stages) do
    seconds = seconds + (step.seconds or 0)
  end
  if diagnosis.healthy ~= nil then
    self.launch:append {
      event = "health",
      occasion = occasion,
      cause = cause,
      gpu = diagnosis.gpu,
      healthy = diagnosis.healthy,
      duration = seconds,
      repeated = diagnosis.repeated,
      stage = diagnosis.stage,
      message = diagnosis.message,
      advice = diagnosis.advice,
      printed = diagnosis.printed,
    }
  end
end

--- Within a task. A check can be a bystander too: of another GPU's reset, when it is made again, or
--- of others that fill this GPU's memory, when it says nothing.
---@param state outlast.GpuState
---@param depth outlast.Depth
---@param warning? table its warning from the kernel log
---@return outlast.CheckResult
function GpuSet:examine(state, depth, warning)
  local launch = self.launch
  local keeps_workers = launch.policy.restart or next(launch.linked)
  self.prober.has_own_users = launch.jobs > #self.all or keeps_workers ~= nil
  self:find_vanished()
  local began, token = system.steady(), state.gpu and state.gpu.token
  local diagnosis = self.prober:examine(state.gpu, depth, function()
    return warning or state.warning or state:is_lost()
  end)
  if diagnosis.starved then
    diagnosis.healthy = nil
    stopping.check(launch, failure.new(diagnosis.message))
  elseif diagnosis.healthy == false and state.gpu and not diagnosis.keeper then
    self:rescan()
    local signature = self.prober:classify(diagnosis.message)
    local kind = self:trouble_of(signature)
    local shared = self.prober.has_own_users or launch.policy.health.waive.holders
    if kind == "reset" or kind == "absent" or state.gpu.token ~= token then
      diagnosis = self.prober:examine(state.gpu, depth)
    elseif signature == "out-of-memory" and shared then
      diagnosis.healthy = nil
    end
  end
  if diagnosis.healthy and not PARTIAL[depth] then
    state:forget_failures()
  end
  if diagnosis.healthy and self.reset_at and self.reset_at <= began then
    self.reset_at, self.disturbed_at = nil, system.steady()
    self.launch.supervisor:discard_standbys()
  end
  return diagnosis
end

---@private
---@param state outlast.GpuState
---@param diagnosis outlast.CheckResult
---@param occasion string
function GpuSet:report_failed_check(state, diagnosis, occasion)
  local message, launch = phrases.diagnosis(diagnosis), self.launch
  local was_wrong_before = next(state.failed) ~= nil and message:find "wrong result" ~= nil
  launch:announce { event = "incident", reason = "health", gpu = state.name, message = message }
  self:mark_lost({ state }, {
    reason = "health",
    message = message,
    keeper = diagnosis.keeper,
    blameless = stages.is_inconclusive(diagnosis),
    is_old = occasion == "failures" or was_wrong_before,
  })
end

--- Within a task: checks a patient, unless a check that began since will do. No test starts on it
--- meanwhile, except during a mere look.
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
    local diagnosis = self:examine(state, depth, warning)
    state:end_check(occasion == "end" and diagnosis.healthy)
    if not PARTIAL[depth] or not diagnosis.healthy then
      self:record(diagnosis, occasion, cause)
    end
    if diagnosis.healthy == false and not state:is_lost() then
      self:report_failed_check(state, diagnosis, occasion)
    end
  end
  if pauses then
    state:unpause()
  end
end

--- Within a task: checks several at once.
---@param gpus outlast.GpuState[]
---@param depth outlast.Depth
---@param occasion string
---@param cause? string
function GpuSet:check_all(gpus, depth, occasion, cause)
  self.launch.helpers:each(gpus, function(state)
    self:check(state, depth, occasion, cause)
  end)
end

--- The same, in a task of its own.
---@param gpus outlast.GpuState[]
---@param depth outlast.Depth
---@param occasion string
---@param cause? string
function GpuSet:start_checks(gpus, depth, occasion, cause)
  self.launch.helpers:start(self.check_all, self, gpus, depth, occasion, cause)
end

--- Takes GPUs out of use, saves the evidence and checks the other GPUs. Each is then recovered or,
--- with no GPU left, the run stops.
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
