--- The state of one GPU in a launch. Only the methods in this file write its fields.
---
--- `health` is one of the named states in src/run/health.h, which has the table of states and
--- events. The supervisor decides by that state whether tests may start on the GPU.
local system = require "outlast.core.system"

--- This many failures in a row trigger a check. A suite can have thousands of ordinary failures, so
--- the number doubles after each check, up to a limit.
local FIRST_STREAK_LIMIT, LAST_STREAK_LIMIT = 2, 64

--- The check for a kernel log warning waits this long. The test that caused the warning usually
--- ends within this time, and then gets a check anyway.
local WARNING_DELAY_SECONDS = 2

--- After a check for a warning, further warnings wait this long and do not pause the tests.
--- Otherwise a driver that logs continuously would keep every test from starting.
local QUIET_SECONDS = 30

--- A run on the CPU has one GpuState, with no `gpu`.
---@class outlast.GpuState
---@field gpu? outlast.Gpu
---@field name? string
---@field device outlast.Device
---@field health outlast.Health
---@field warning? { text: string, due: number } a line of the kernel log that awaits a check
---@field is_probing? boolean a check or a recovery is running
---@field last_check? { time: number, depth: outlast.Depth } `time` is when the check began
---@field passed_last_check? boolean passed an "end" check, and no test has run on the GPU since
---@field lost_at? number
---@field is_loss_explained? boolean no other test is blamed for the loss
---@field node? string the test that was blamed for the loss, or whose attempt is pending
---@field importing table<string, true> files that failed to start since the last passed check
---@field failed table<string, true> tests that failed since the last passed check
---@field recoveries integer
---@field private supervisor outlast.Supervisor
---@field private checks integer how many checks are waiting or running
---@field private quiet_until number
---@field private streak integer tests that have failed in a row
---@field private streak_limit integer
local GpuState = {}
GpuState.__index = GpuState

---@param supervisor outlast.Supervisor
---@param gpu? outlast.Gpu
---@return outlast.GpuState
function GpuState.new(supervisor, gpu)
  local self = setmetatable({
    supervisor = supervisor,
    gpu = gpu,
    name = gpu and gpu.name,
    device = gpu and gpu.device or supervisor:device {},
    health = "ready",
    checks = 0,
    recoveries = 0,
    quiet_until = 0,
    streak_limit = FIRST_STREAK_LIMIT,
  }, GpuState)
  self:forget_failures()
  return self
end

---@private
---@param event outlast.HealthEvent
function GpuState:apply(event)
  self.health = self.supervisor:health_event(self.device, event)
end

---@return boolean
function GpuState:is_lost()
  return self.health == "lost" or self.health == "recovering"
end

---@return boolean
function GpuState:is_checking()
  return self.health == "checking" or self.health == "checking-warned"
end

---@return boolean
function GpuState:has_warning()
  return self.warning ~= nil
end

--- Whether its tests are paused for a line of the kernel log.
---@return boolean
function GpuState:is_warned()
  return self.health == "warned" or self.health == "checking-warned"
end

--- Call after a passed check, or after a loss has recorded the failures.
function GpuState:forget_failures()
  self.importing, self.failed, self.streak = {}, {}, 0
end

---@param suite string
function GpuState:note_failed_start(suite)
  self.importing[suite] = true
end

---@param has_passed boolean
function GpuState:note_attempt(has_passed)
  self.passed_last_check, self.streak = false, has_passed and 0 or self.streak
end

--- Counts failures in a row, since a faulty GPU can give wrong results with no other sign.
---@param node string
---@return boolean needs_check the streak has passed its limit
function GpuState:note_failure(node)
  self.streak, self.failed[node] = self.streak + (self.failed[node] and 0 or 1), true
  if not self.gpu or self.streak <= self.streak_limit then
    return false
  end
  self.streak_limit = math.min(2 * self.streak, LAST_STREAK_LIMIT)
  return true
end

--- Sets the test that would be blamed if this GPU were lost.
---@param node? string
---@param is_blamed? boolean
function GpuState:note_suspect(node, is_blamed)
  self.node, self.is_loss_explained = node, self.is_loss_explained or is_blamed
end

---@param text string a line of the kernel log that matches a signature
function GpuState:note_warning(text)
  if not (self:is_lost() or self.warning) then
    self.warning = { text = text, due = system.steady() + WARNING_DELAY_SECONDS }
    if system.steady() >= self.quiet_until then
      self:apply "warning"
    end
  end
end

--- Call within a task. Calls `check` if a warning has waited long enough.
---@param check fun(text: string)
function GpuState:check_warning(check)
  local is_due = self.warning and system.steady() >= math.max(self.warning.due, self.quiet_until)
  if is_due and not (self:is_checking() or self:is_lost()) then
    self.quiet_until = math.huge
    check(self.warning.text)
    self.quiet_until = system.steady() + QUIET_SECONDS
  end
end

--- No test starts from `pause` until the matching `unpause`.
function GpuState:pause()
  self.checks = self.checks + 1
  self:apply "check-queued"
end

function GpuState:unpause()
  self.checks = self.checks - 1
  if self.checks == 0 then
    self:apply "checks-done"
  end
end

---@param depth outlast.Depth
function GpuState:begin_check(depth)
  self.is_probing, self.last_check = true, { time = system.steady(), depth = depth }
  if depth == "checks" then
    self.warning = nil
    self:apply "full-check"
  end
end

---@param passed_last_check? boolean
function GpuState:end_check(passed_last_check)
  self.is_probing, self.passed_last_check = false, passed_last_check
end

---@param is_explained? boolean
function GpuState:mark_lost(is_explained)
  self.lost_at, self.is_loss_explained = system.steady(), is_explained
  self:apply "loss"
end

--- Pauses the tests on all GPUs, until `end_recovery`.
function GpuState:queue_recovery()
  self.recoveries = self.recoveries + 1
  self:apply "recovery"
end

---@param is_healthy? boolean
function GpuState:end_recovery(is_healthy)
  self:end_check()
  self:apply(is_healthy and "recovered" or "recovery-failed" --[[@as outlast.HealthEvent]])
end

return GpuState
