--- Settling the policy and the GPUs together. Each depends on the other: a policy is chosen by the
--- architecture and may ask for HIP's version, while it can itself turn GPUs off, hide some, or
--- name the interpreter whose HIP counts. So the policies are loaded again as more is known.
local HelperRunner = require "outlast.util.helper_runner"
local Prober = require "outlast.gpu.prober"
local commands = require "outlast.gpu.commands"
local core = require "outlast.core.gpu"
local environment = require "outlast.util.environment"
local failure = require "outlast.util.failure"
local inventory = require "outlast.gpu.inventory"
local library = require "outlast.gpu.library"
local paths = require "outlast.util.paths"
local policy = require "outlast.policy"
local policy_commands = require "outlast.policy.commands"
local system = require "outlast.core.system"
local tables = require "outlast.util.tables"
local visibility = require "outlast.model.visibility"

local machine = {}

---@class outlast.Machine: outlast.Inventory
---@field directory string in which the tests run
---@field variables table<string, string> their environment, which the supervisor adds a pin to
---@field libraries string[] where to look for HIP
---@field cache string a folder for compiled kernels
---@field hip? { version: string?, library: string? }
---@field was_seen? boolean HIP has seen one of the GPUs, and so knows their architecture
---@field facts? table<string, table>
---@field request outlast.MachineRequest
---@field commands table<outlast.Gpu|"cpu", outlast.HealthCommands>

---@class outlast.MachineRequest
---@field policies string[] names and files
---@field flags outlast.Flags
---@field directory? string
---@field frozen? outlast.PolicySource[]
---@field python? fun(policy: outlast.Policy, search: string?): string? the tests' interpreter
---@field targets? fun(policy: outlast.Policy): string[] their files and folders, absolute
---@field previous? outlast.LaunchRecord
---@field chooses_gpus? boolean --gpus is this launch's own flag
---@field required? boolean as if the policy said so

--- Puts the GPUs on a supervisor, so that its children can be pinned to them.
---@param gpus outlast.Gpu[]
---@param supervisor outlast.Supervisor
function machine.attach(gpus, supervisor)
  for _, gpu in ipairs(gpus) do
    gpu.device = supervisor:device(gpu)
  end
end

--- Gives the machine the environment that a policy makes for it.
---@param found outlast.Machine
---@param applied outlast.Policy
local function set_variables(found, applied)
  local variables = environment.for_workers(applied.env)
  -- Else a set of strings has another order in each process, and so have the tests made from it.
  if not variables.PYTHONHASHSEED and applied.env.PYTHONHASHSEED == nil then
    variables.PYTHONHASHSEED = "0"
  end
  found.variables = found.hidden and visibility.hidden(variables)
    or found.gpus[1] and visibility.cleared(variables)
    or variables
  for _, gpu in ipairs(found.gpus) do
    gpu.pin = tables.listed(applied.pin)
  end
end

--- Within a task.
---@param prober outlast.Prober
---@param found outlast.Machine
---@param applied outlast.Policy
---@param python? string
local function find_hip(prober, found, applied, python)
  local named = applied.health.hip_library
    or python
      and library.of_python(
        prober,
        python,
        policy_commands.python_startup(applied),
        applied.timeouts.probe
      )
  found.libraries = named and { named } or library.candidates(found.variables)
end

--- WSL2 has no KFD, so HIP is asked.
---@param found outlast.Machine
---@param applied outlast.Policy
---@param python? string
local function list_through_hip(found, applied, python)
  found.variables = visibility.cleared(found.variables)
  inventory.adopt(HelperRunner.run_task(applied.timeouts, function(helpers)
    local prober = Prober.new(helpers, found, applied)
    find_hip(prober, found, applied, python)
    return prober:list()
  end))
end

--- Finds HIP, and asks it for its version on the first GPU.
---@param found outlast.Machine
---@param applied outlast.Policy
---@param python? string
---@return outlast.CheckResult
local function identify(found, applied, python)
  local gpu = found.gpus[1]
  local diagnosis = HelperRunner.run_task(applied.timeouts, function(helpers)
    local prober = Prober.new(helpers, found, applied)
    find_hip(prober, found, applied, python)
    machine.attach({ gpu }, helpers.supervisor)
    return prober:examine(gpu, "identify")
  end)
  found.hip = { version = diagnosis.facts.hip_version, library = diagnosis.facts.hip_library }
  found.was_seen = found.was_seen or diagnosis.healthy
  return diagnosis
end

---@param request outlast.MachineRequest
---@param found outlast.Inventory
---@return outlast.Stack
local function load(request, found)
  ---@cast found outlast.Machine
  local previous = not found.absence and request.previous or {}
  return policy.load(request.policies, request.flags, request.frozen, {
    architecture = found.architecture or previous.architecture,
    revision = found.gpus[1] and found.gpus[1].revision,
    gpus = #found.gpus,
    gpu_memory = found.gpus[1] and found.gpus[1].memory,
    hip_version = found.hip and found.hip.version,
    facts = found.facts,
  })
end

--- Within a task: the policies as they are once told their facts about an interpreter.
---@param helpers outlast.HelperRunner
---@param found outlast.Machine
---@param stack outlast.Stack
---@param python string
---@return outlast.Stack
function machine.inform(helpers, found, stack, python)
  local request = found.request
  local targets = request.targets and request.targets(stack.policy) or {}
  local inquiry = { python = python, directory = found.directory, targets = targets }
  return load(
    request,
    tables.overlay(found, { facts = policy_commands.learn_facts(helpers, stack, inquiry) })
  )
end

---@param request outlast.MachineRequest
---@param applied outlast.Policy
---@return outlast.Machine
local function take_inventory(request, applied)
  local found = applied.gpu == "none" and inventory.none()
    or inventory.take(environment.for_workers(applied.env), request.flags)
  local previous = request.previous
  if previous and previous.host.name == system.host().name then
    local chosen_then = request.flags.gpus ~= nil and not request.chooses_gpus
    found = inventory.compare(found, previous.gpus, chosen_then)
  end
  ---@cast found outlast.Machine
  -- The CPU's verdicts must not join those of a run whose GPU has gone.
  local had_gpus = previous and previous.architecture
  if applied.gpu ~= "none" and (applied.gpu == "required" or had_gpus) or request.required then
    local hidden = found.hidden and found.absence
    found.problem = found.problem
      or hidden and { message = hidden, advice = "Change that setting." }
      or nil
    found.absence = nil
  end
  found.cache, found.libraries, found.request = paths.users "cache", {}, request
  found.directory = request.directory or system.directory()
  found.was_seen = previous and previous.host.name == system.host().name and had_gpus ~= nil
  return found
end

---@param request outlast.MachineRequest
---@return outlast.Stack
---@return outlast.Machine
function machine.settle(request)
  local guess = request.flags.no_gpu and inventory.none()
    or inventory.take(environment.for_workers(request.flags.env or {}), request.flags)
  local stack = load(request, guess)
  local found = take_inventory(request, stack.policy)
  local function python()
    local search = found.variables.PATH
    if request.python then
      return request.python(stack.policy, search)
    end
    local path = paths.program(stack.policy.python, search, found.directory)
    if not path and request.flags.python then
      failure.raise("cannot find the interpreter %s", request.flags.python)
    end
    return path
  end

  set_variables(found, stack.policy)
  if core.is_wsl() and stack.policy.gpu ~= "none" and not visibility.hiding(found.variables) then
    list_through_hip(found, stack.policy, python())
    found = take_inventory(request, stack.policy)
  end
  if #found.gpus ~= #guess.gpus then
    stack = load(request, found)
  end
  set_variables(found, stack.policy)
  local interpreter = next(stack.policy.facts) and python()
  if interpreter then
    stack = HelperRunner.run_task(stack.policy.timeouts, function(helpers)
      return machine.inform(helpers, found, stack, interpreter)
    end)
    found.facts = stack.host.facts
    set_variables(found, stack.policy)
  end
  local first = stack.policy
  local identity = found.gpus[1] and identify(found, first, python())
  if identity or found.architecture ~= guess.architecture or found.absence ~= guess.absence then
    stack = load(request, found)
    set_variables(found, stack.policy)
  end
  -- A second hang would only double the wait, unless the policy has since changed something.
  local unchanged = tables.equal(first.env, stack.policy.env)
    and tables.equal(first.health.waive, stack.policy.health.waive)
  if identity and not identity.healthy and unchanged then
    found.gpus[1].unfit = identity
  end
  found.commands = commands.resolve(stack, found.gpus, python() or stack.policy.python)
  return stack, found
end

--- For the record.
---@param found outlast.Machine
---@param stack outlast.Stack
---@return outlast.Hardware
function machine.describe(found, stack)
  local gpus, waived = {}, stack.policy.health.waive
  for index, gpu in ipairs(found.gpus) do
    gpus[index] = commands.describe(gpu)
  end
  return {
    gpus = gpus,
    architecture = stack.host.architecture,
    pin = gpus[1] and found.gpus[1].pin,
    hip = found.hip and next(found.hip) and found.hip,
    waived = gpus[1] and next(waived) and waived,
    kernel_log = core.kernel_log_problem() or "readable",
  }
end

return machine
