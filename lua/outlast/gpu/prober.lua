--- Examining one GPU: the built-in probe (src/gpu/probe.h), and a policy's own checks. Each method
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

--- A reset takes some seconds, and several GPUs may take turns.
local RESET_SECONDS = 30

local STARVED = "This is not the GPU's fault. End some processes, or raise `ulimit -u` and `-n`."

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
---@field starved? boolean it could not be made, for want of processes or descriptors
---@field hung? boolean the probe passed its deadline, printed no fault, and could be killed
---@field repeated? boolean it is of a second probe, after one that hung
---@field keeper? integer of whatever outlived SIGKILL
---@field stages outlast.Step[]
---@field facts table<string, string?> hip_library, hip_version, name and target, as far as known

--- "look" is the cheap check that the GPU is still there, and "identify" gets as far as HIP's
--- version. Only "admit" and "holders" ask who else is on the GPU.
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
---@field has_own_users? boolean our own processes may be on a GPU while it is examined
---@field classifier outlast.Signatures the policy's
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

--- Runs a command where the tests run, and as they do.
---@param helper { command: string[], timeout: number?, device: outlast.Device?, alone: boolean? }
---@return outlast.HelperExit outcome
---@return string? mishap
function Prober:run(helper)
  local timeout = helper.timeout or math.huge
  local outcome = self.helpers:run(tables.overlay(helper, {
    timeout = timeout,
    repeatable = not helper.alone, -- a recovery is not to be done twice
    directory = self.machine.directory,
    environment = environment.listed(self.machine.variables, self.machine.directory),
  }))
  return outcome, HelperRunner.problem_of(outcome, timeout)
end

---@param diagnosis outlast.CheckResult
---@param outcome outlast.HelperExit
---@param step outlast.Step the one that failed
---@param advice string
local function condemn(diagnosis, outcome, step, advice)
  step.ok = false
  diagnosis.healthy = false
  if outcome.cancelled then
    diagnosis.healthy = nil
  end
  if outcome.hit_shortage then
    diagnosis.starved, step.stage, advice = true, "start", STARVED
    step.message = "a health check " .. HelperRunner.problem_of(outcome, 0)
  end
  diagnosis.stage, diagnosis.message, diagnosis.advice = step.stage, step.message, advice
  local printed = words.trim(words.plain(mask.hide(outcome.output)))
  diagnosis.printed, diagnosis.keeper = printed ~= "" and printed or nil, outcome.keeper
end

--- The signature that fits a text, and the line at which it does.
---@param text string
---@return string? signature
---@return string line
function Prober:classify(text)
  return self.classifier:classify({ message = "" }, text)
end

--- A mishap, with the line of the output that says most about it.
---@param mishap string
---@param outcome outlast.HelperExit
---@return string
function Prober:explain(mishap, outcome)
  local output = mask.hide(outcome.output)
  local signature, line = self:classify(output)
  line = signature and line or words.trim(output):match "[^\n]*$"
  return line ~= "" and mishap .. ": " .. words.line(line, 300) or mishap
end

---@param diagnosis outlast.CheckResult
---@param report string
---@return outlast.Step? last the last that began
local function read_report(diagnosis, report)
  local steps, step = {}, nil
  for _, each in ipairs(diagnosis.stages) do
    steps[each.stage] = each
  end
  for line in report:gmatch "([^\n]*)\n" do
    local _, fields = failure.catch(json.decode, line)
    fields = type(fields) == "table" and fields or {}
    if fields.stage then
      step = steps[fields.stage]
    elseif step and fields.ok ~= nil then
      step.ok, step.seconds = fields.ok, fields.seconds
      step.message, diagnosis.errno = fields.message ~= "" and fields.message or nil, fields.errno
    else
      diagnosis.facts = tables.overlay(diagnosis.facts, fields)
    end
  end
  return step
end

--- Lists the stages in the diagnosis, and returns the names of those to run.
---@private
---@param diagnosis outlast.CheckResult
---@param depth { last: string?, holders: boolean? }
---@param is_wsl? boolean
---@return string[]
function Prober:plan(diagnosis, depth, is_wsl)
  local skipped, names = stages.skipped(self.policy.health.waive), {}
  for _, stage in ipairs(stages.all) do
    if stage.name ~= "holders" or depth.holders then
      local why = skipped[stage.name] or is_wsl and stage.of_kfd and "WSL2 has no KFD" or nil
      table.insert(diagnosis.stages, { stage = stage.name, message = why and "waived: " .. why })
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
---@return string? mishap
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
  local diagnosis, gpus = { stages = {}, facts = {} }, {}
  read_report(diagnosis, self:run_stages(nil, { "library", "list" }).report)
  for pci, architecture, bytes in (diagnosis.facts.gpus or ""):gmatch "(%S+) (%w+)%S* (%d+)\n" do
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
  local diagnosis = { healthy = true, gpu = gpu and gpu.name, stages = {}, facts = {} }
  local names = self:plan(diagnosis, depth, gpu and gpu.id < 0)
  local outcome, mishap = self:run_stages(gpu, names)
  local step = read_report(diagnosis, outcome.report)
  -- A library can end the process with any status, so success is the last stage's own word.
  if not mishap and step and step.ok and step.stage == names[#names] then
    return diagnosis
  elseif not step or step.ok then
    step = { stage = step and "exit" or "start" }
    table.insert(diagnosis.stages, step)
  end
  step.message = step.message or self:explain("the probe " .. (mishap or "exited early"), outcome)
  local at_start = "Check what the tests' environment preloads, and the limits on processes."
  local advice = step.stage == "start" and at_start or stages.advice(step.stage, diagnosis.errno)
  if gpu and step.stage == "init" and diagnosis.errno == "ENODEV" and not self.machine.was_seen then
    advice = stages.advise_newer_rocm(gpu.architecture)
  end
  condemn(diagnosis, outcome, step, advice)
  diagnosis.hung = outcome.timed_out and not (outcome.keeper or self:classify(outcome.output))
    or nil
  return diagnosis
end

---@private
---@param diagnosis outlast.CheckResult
---@param gpu? outlast.Gpu
function Prober:check(diagnosis, gpu)
  for name, command in tables.sorted(self.machine.commands[gpu or "cpu"].checks) do
    local timeout = self.policy.timeouts.check
    local outcome, mishap =
      self:run { command = command, timeout = timeout, device = gpu and gpu.device }
    local step = { stage = "checks." .. name, ok = true, seconds = outcome.seconds }
    table.insert(diagnosis.stages, step)
    if mishap then
      step.message = self:explain("it " .. mishap, outcome)
      condemn(diagnosis, outcome, step, "This check is the policy's: health.checks." .. name .. ".")
      return
    end
  end
end

--- With no GPU only the checks run, unless there should have been one: the probe then says why not.
--- A probe can hang on a sound GPU, so one that only did that is made again.
---@param gpu? outlast.Gpu with its `device` set
---@param depth outlast.Depth
---@param is_troubled? fun(): any whether there is any other sign of trouble
---@return outlast.CheckResult
function Prober:examine(gpu, depth, is_troubled)
  local diagnosis = { healthy = true, gpu = gpu and gpu.name, stages = {}, facts = {} }
  local machine = self.machine
  if not gpu and machine.problem then
    local step = { stage = "topology", ok = false, message = machine.problem.message }
    return tables.overlay(
      diagnosis,
      machine.problem,
      { healthy = false, stage = step.stage, stages = { step } }
    )
  elseif gpu or not machine.absence then
    diagnosis = self:probe(gpu, DEPTHS[depth])
  end
  if diagnosis.hung and diagnosis.healthy == false and not (is_troubled and is_troubled()) then
    diagnosis = tables.overlay(self:probe(gpu, DEPTHS[depth]), { repeated = true })
  end
  if diagnosis.healthy and DEPTHS[depth].checks then
    self:check(diagnosis, gpu)
  end
  return diagnosis
end

--- Examines every GPU before any is used. One that could not even be identified is not tried again.
---@return outlast.CheckResult[] one for each GPU, or else a single one
function Prober:admit_all()
  if #self.machine.gpus == 0 then
    return { self:examine(nil, "admit") }
  end
  return self.helpers:each(self.machine.gpus, function(gpu)
    return gpu.unfit or self:examine(gpu, "admit")
  end)
end

return Prober
