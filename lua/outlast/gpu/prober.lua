--- Checks one GPU with the built-in probe (src/gpu/probe.h) and the policy's checks. Each method
--- that runs a command must be called within a task.
local HelperRunner = require "outlast.util.helper_runner"
local environment = require "outlast.util.environment"
local failure = require "outlast.util.failure"
local json = require "outlast.core.json"
local mask = require "outlast.core.mask"
local signatures = require "outlast.core.signatures"
local stages = require "outlast.model.stages"
local system = require "outlast.core.system"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

--- A reset takes some seconds, and several GPUs may be reset one after another.
local RESET_SECONDS = 30

local SHORTAGE_ADVICE = "The GPU is not at fault. End processes, or raise `ulimit -u` and `-n`."

---@class outlast.Step
---@field stage string
---@field ok? boolean nil if it was not run
---@field seconds? number
---@field message? string

---@class outlast.CheckResult
---@field healthy? boolean nil if it was interrupted
---@field gpu? string
---@field stage? string
---@field message? string
---@field advice? string
---@field printed? string the failing command's output
---@field errno? string
---@field hit_shortage? boolean the check could not run: too few free processes or file descriptors
---@field hung? boolean the probe passed its deadline, printed no fault, and could be killed
---@field repeated? boolean this is a second probe, because the first hung
---@field keeper? integer the pid of the keeper of a wedged process
---@field stages outlast.Step[]
---@field facts table<string, string?> hip_library, hip_version, name and target, as far as known

--- "look" is the cheap check that the GPU is still there, and "identify" stops once it has HIP's
--- version. Only "admit" and "holders" look for other processes on the GPU.
---@alias outlast.Depth "look"|"holders"|"identify"|"probe"|"checks"|"admit"
local DEPTHS = {
  look = { last = "topology" },
  holders = { last = "holders", holders = true },
  identify = { last = "init" },
  probe = {},
  checks = { checks = true },
  admit = { checks = true, holders = true },
}

---@class outlast.Prober
---@field private helpers outlast.HelperRunner
---@field private machine outlast.Machine
---@field private policy outlast.Policy
---@field has_own_users? boolean our own processes may be on a GPU while it is checked
---@field classifier outlast.Signatures the policy's signatures
local Prober = {}
Prober.__index = Prober

---@param helpers outlast.HelperRunner
---@param machine outlast.Machine
---@param policy outlast.Policy
---@return outlast.Prober
function Prober.new(helpers, machine, policy)
  local self = { helpers = helpers, machine = machine, policy = policy }
  self.classifier = signatures.compile(policy.signatures)
  return setmetatable(self, Prober)
end

--- Runs a command in the tests' directory and environment.
---@param helper { command: string[], timeout: number?, device: outlast.Device?, alone: boolean? }
---@return outlast.HelperExit outcome
---@return string? problem
function Prober:run(helper)
  local timeout = helper.timeout or math.huge
  local outcome = self.helpers:run(tables.overlay(helper, {
    timeout = timeout,
    repeatable = not helper.alone, -- a recovery command must not run twice
    directory = self.machine.directory,
    environment = environment.listed(self.machine.variables, self.machine.directory),
  }))
  return outcome, HelperRunner.problem_of(outcome, timeout)
end

---@param result outlast.CheckResult
---@param outcome outlast.HelperExit
---@param step outlast.Step the failed stage
---@param advice string
local function record_failure(result, outcome, step, advice)
  step.ok = false
  result.healthy = false
  if outcome.cancelled then
    result.healthy = nil
  end
  if outcome.hit_shortage then
    result.hit_shortage, step.stage, advice = true, "start", SHORTAGE_ADVICE
    step.message = "a health check " .. HelperRunner.problem_of(outcome, 0)
  end
  result.stage, result.message, result.advice = step.stage, step.message, advice
  local printed = words.trim(words.plain(mask.hide(outcome.output)))
  result.printed, result.keeper = printed ~= "" and printed or nil, outcome.keeper
end

--- The signature that matches a text, and the matching line.
---@param text string
---@return string? signature
---@return string line
function Prober:classify(text)
  local found = self.classifier:classify({ message = "" }, text)
  return found.signature, found.message
end

--- Appends the most useful line of a command's output to the description of its problem.
---@param problem string
---@param outcome outlast.HelperExit
---@return string
function Prober:explain(problem, outcome)
  local output = mask.hide(outcome.output)
  local signature, line = self:classify(output)
  line = signature and line or words.trim(output):match "[^\n]*$"
  return line ~= "" and problem .. ": " .. words.line(line, 300) or problem
end

---@param result outlast.CheckResult
---@param report string
---@return outlast.Step? last the last stage that began
local function read_report(result, report)
  local steps, step = {}, nil
  for _, each in ipairs(result.stages) do
    steps[each.stage] = each
  end
  for line in report:gmatch "([^\n]*)\n" do
    local _, fields = failure.catch(json.decode, line)
    fields = type(fields) == "table" and fields or {}
    if fields.stage then
      step = steps[fields.stage]
    elseif step and fields.ok ~= nil then
      step.ok, step.seconds = fields.ok, fields.seconds
      step.message, result.errno = fields.message ~= "" and fields.message or nil, fields.errno
    else
      result.facts = tables.overlay(result.facts, fields)
    end
  end
  return step
end

--- Lists the stages in the result, and returns the names of the stages to run.
---@private
---@param result outlast.CheckResult
---@param depth { last: string?, holders: boolean? }
---@param is_wsl? boolean
---@return string[]
function Prober:plan(result, depth, is_wsl)
  local skipped, names = stages.skipped(self.policy.health.waive), {}
  for _, stage in ipairs(stages.all) do
    if stage.name ~= "holders" or depth.holders then
      local why = skipped[stage.name] or is_wsl and stage.needs_kfd and "WSL2 has no KFD" or nil
      table.insert(result.stages, { stage = stage.name, message = why and "waived: " .. why })
      names[#names + 1] = not why and stage.name or nil
    end
    if stage.name == depth.last then
      break
    end
  end
  return names
end

---@private
---@param gpu? outlast.Gpu
---@param names string[] of stages
---@return outlast.HelperExit outcome
---@return string? problem
function Prober:run_stages(gpu, names)
  local timeout = self.policy.timeouts.probe
  return self:run {
    command = tables.join({
      system.itself,
      "--probe",
      tostring(gpu and gpu.id or 0),
      tostring(math.min(RESET_SECONDS, (timeout or math.huge) / 2)),
      tostring(self.has_own_users and system.process_id() or 0),
      self.machine.cache,
      table.concat(names, ","),
    }, self.machine.libraries),
    timeout = timeout,
    device = gpu and gpu.device,
  }
end

--- The GPUs that HIP sees, for a host on which no driver lists them.
---@return outlast.Gpu[]
function Prober:list()
  local result, gpus = { stages = {}, facts = {} }, {}
  read_report(result, self:run_stages(nil, { "library", "list" }).report)
  for pci, architecture, bytes in (result.facts.gpus or ""):gmatch "(%S+) (%w+)%S* (%d+)\n" do
    gpus[#gpus + 1] = {
      id = -1 - #gpus,
      architecture = architecture,
      pci = pci,
      render = "/dev/dxg",
      memory = math.tointeger(bytes),
    }
  end
  return gpus
end

---@private
---@param gpu? outlast.Gpu
---@param depth table
---@return outlast.CheckResult
function Prober:probe(gpu, depth)
  local result = { healthy = true, gpu = gpu and gpu.name, stages = {}, facts = {} }
  local names = self:plan(result, depth, gpu and gpu.id < 0)
  local outcome, problem = self:run_stages(gpu, names)
  local step = read_report(result, outcome.report)
  -- A library can end the process with any status, so the last stage must report success.
  if not problem and step and step.ok and step.stage == names[#names] then
    return result
  elseif not step or step.ok then
    step = { stage = step and "exit" or "start" }
    table.insert(result.stages, step)
  end
  step.message = step.message or self:explain("the probe " .. (problem or "exited early"), outcome)
  local at_start = "Check what the tests' environment preloads, and the limits on processes."
  local advice = step.stage == "start" and at_start or stages.advice(step.stage, result.errno)
  if gpu and step.stage == "init" and result.errno == "ENODEV" and not self.machine.was_seen then
    advice = stages.advise_newer_rocm(gpu.architecture)
  end
  record_failure(result, outcome, step, advice)
  result.hung = outcome.timed_out and not (outcome.keeper or self:classify(outcome.output)) or nil
  return result
end

---@private
---@param result outlast.CheckResult
---@param gpu? outlast.Gpu
function Prober:check(result, gpu)
  for name, command in tables.sorted(self.machine.commands[gpu or "cpu"].checks) do
    local timeout = self.policy.timeouts.check
    local outcome, problem =
      self:run { command = command, timeout = timeout, device = gpu and gpu.device }
    local step = { stage = "checks." .. name, ok = true, seconds = outcome.seconds }
    table.insert(result.stages, step)
    if problem then
      step.message = self:explain("it " .. problem, outcome)
      local advice = ("The policy defines this check in health.checks.%s."):format(name)
      record_failure(result, outcome, step, advice)
      return
    end
  end
end

--- Without a GPU only the policy's checks run. But if a GPU was expected, the probe says why there
--- is none. A probe can hang on a healthy GPU, so a hang with no other sign of a fault is retried.
---@param gpu? outlast.Gpu with its `device` set
---@param depth outlast.Depth
---@param has_other_fault? fun(): any whether there is any other sign of a fault
---@return outlast.CheckResult
function Prober:check_gpu(gpu, depth, has_other_fault)
  local result = { healthy = true, gpu = gpu and gpu.name, stages = {}, facts = {} }
  local machine = self.machine
  if not gpu and machine.problem then
    local step = { stage = "topology", ok = false, message = machine.problem.message }
    result.healthy, result.stage, result.stages = false, step.stage, { step }
    return tables.overlay(result, machine.problem)
  elseif gpu or not machine.absence then
    result = self:probe(gpu, DEPTHS[depth])
  end
  if result.hung and result.healthy == false and not (has_other_fault and has_other_fault()) then
    result = tables.overlay(self:probe(gpu, DEPTHS[depth]), { repeated = true })
  end
  if result.healthy and DEPTHS[depth].checks then
    self:check(result, gpu)
  end
  return result
end

--- Checks every GPU before any is used. A GPU that failed identification is not probed again.
---@return outlast.CheckResult[] one for each GPU, or a single result if there is no GPU
function Prober:check_at_start()
  if #self.machine.gpus == 0 then
    return { self:check_gpu(nil, "admit") }
  end
  return self.helpers:each(self.machine.gpus, function(gpu)
    return gpu.identify_failure or self:check_gpu(gpu, "admit")
  end)
end

return Prober
