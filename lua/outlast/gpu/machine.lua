--- Loads the policy and finds the GPUs. Each depends on the other. The architecture selects a
--- policy, which may read HIP's version. But a policy can turn GPUs off, hide some, or name the
--- interpreter whose HIP is used. So the policies are loaded again whenever more is known.
local HelperRunner = require "outlast.util.helper_runner"
local Prober = require "outlast.gpu.prober"
local commands = require "outlast.gpu.commands"
local core = require "outlast.core.gpu"
local environment = require "outlast.util.environment"
local failure = require "outlast.util.failure"
local inventory = require "outlast.gpu.inventory"
local paths = require "outlast.util.paths"
local policy = require "outlast.policy"
local policy_commands = require "outlast.policy.commands"
local system = require "outlast.core.system"
local tables = require "outlast.util.tables"
local visibility = require "outlast.model.visibility"

local machine = {}

local HIP_NAMES = { "libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5", "libamdhip64.so" }

---@class outlast.Machine: outlast.Inventory
---@field directory string in which the tests run
---@field variables table<string, string> the tests' environment; the supervisor adds the GPU pin
---@field libraries string[] where to look for HIP
---@field cache string a folder for compiled kernels
---@field hip? { version: string?, library: string? }
---@field was_seen? boolean HIP has opened one of the GPUs before, so it supports the architecture
---@field facts? table<string, table>
---@field request outlast.MachineRequest
---@field commands table<outlast.Gpu|"cpu", outlast.HealthCommands>

---@class outlast.MachineRequest
---@field policies string[] names and files
---@field flags outlast.Flags
---@field directory? string
---@field frozen? outlast.PolicySource[]
---@field python? fun(policy: outlast.Policy, search: string?): string? the tests' interpreter
---@field targets? fun(policy: outlast.Policy): string[] the tests' paths, absolute
---@field previous? outlast.LaunchRecord
---@field chooses_gpus? boolean --gpus was given to this launch, and not inherited
---@field required? boolean like `gpu = "required"` in the policy

--- Registers the GPUs with a supervisor, so that its children can be pinned to them.
---@param gpus outlast.Gpu[]
---@param supervisor outlast.Supervisor
function machine.attach(gpus, supervisor)
  for _, gpu in ipairs(gpus) do
    gpu.device = supervisor:device(gpu)
  end
end

--- Sets the tests' environment and the GPU pins from a policy.
---@param found outlast.Machine
---@param applied outlast.Policy
local function set_variables(found, applied)
  local variables = environment.for_workers(applied.env)
  -- Otherwise a set of strings, and any tests made from it, are in another order in each process.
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

--- The loader's search path, and then ROCm's usual folders.
---@param variables table<string, string>
---@return string[]
local function usual_hip_libraries(variables)
  local roots, candidates = { variables.ROCM_PATH }, tables.join(HIP_NAMES)
  roots[#roots + 1] = variables.ROCM_HOME
  roots[#roots + 1] = "/opt/rocm"
  for _, root in ipairs(roots) do
    for _, name in ipairs(HIP_NAMES) do
      candidates[#candidates + 1] = root .. "/lib/" .. name
    end
  end
  return candidates
end

--- Within a task: sets `found.libraries`, and returns a prober. The probe must use the same HIP as
--- the tests, and a PyTorch or ROCm wheel has its own copy.
---@param helpers outlast.HelperRunner
---@param found outlast.Machine
---@param applied outlast.Policy
---@param python? string
---@return outlast.Prober
local function prober_with_hip(helpers, found, applied, python)
  local prober, named = Prober.new(helpers, found, applied), applied.health.hip_library
  if python and not named then
    -- The startup code can change what the tests import.
    local startup = policy_commands.python_startup(applied) or ""
    local script = startup .. system.embedded("src/pytest")["outlast_find_hip.py"]
    local helper = { command = { python, "-c", script }, timeout = applied.timeouts.probe }
    named = prober:run(helper).report:match "^/[^\n]+"
  end
  found.libraries = named and { named } or usual_hip_libraries(found.variables)
  return prober
end

--- WSL2 has no KFD, so HIP lists the GPUs.
---@param found outlast.Machine
---@param applied outlast.Policy
---@param python? string
local function list_through_hip(found, applied, python)
  found.variables = visibility.cleared(found.variables)
  inventory.use_hip_list(HelperRunner.run_task(applied.timeouts, function(helpers)
    return prober_with_hip(helpers, found, applied, python):list()
  end))
end

--- Finds HIP, and asks it for its version on the first GPU.
---@param found outlast.Machine
---@param applied outlast.Policy
---@param python? string
---@return outlast.CheckResult
local function identify(found, applied, python)
  local gpu = found.gpus[1]
  local check = HelperRunner.run_task(applied.timeouts, function(helpers)
    local prober = prober_with_hip(helpers, found, applied, python)
    machine.attach({ gpu }, helpers.supervisor)
    return prober:check_gpu(gpu, "identify")
  end)
  found.hip = { version = check.facts.hip_version, library = check.facts.hip_library }
  found.was_seen = found.was_seen or check.healthy
  return check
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

--- Within a task: gets the policies' `facts` from an interpreter, and loads the policies again.
---@param helpers outlast.HelperRunner
---@param found outlast.Machine
---@param stack outlast.Stack
---@param python string
---@return outlast.Stack
function machine.load_with_facts(helpers, found, stack, python)
  local request = found.request
  local targets = request.targets and request.targets(stack.policy) or {}
  local query = { python = python, directory = found.directory, targets = targets }
  local facts = policy_commands.learn_facts(helpers, stack, query)
  return load(request, tables.overlay(found, { facts = facts }))
end

---@param request outlast.MachineRequest
---@param applied outlast.Policy
---@return outlast.Machine
local function take_inventory(request, applied)
  local found = applied.gpu == "none" and inventory.none()
    or inventory.find(environment.for_workers(applied.env), request.flags)
  local previous = request.previous
  local is_same_host = previous and previous.host.name == system.host().name
  if previous and is_same_host then
    local has_old_flag = request.flags.gpus ~= nil and not request.chooses_gpus
    found = inventory.compare(found, previous.gpus, has_old_flag)
  end
  ---@cast found outlast.Machine
  -- If a run's GPU has disappeared, the run must not continue on the CPU.
  local had_gpus = previous and previous.architecture
  if applied.gpu ~= "none" and (applied.gpu == "required" or had_gpus) or request.required then
    if found.hidden and found.absence and not found.problem then
      found.problem = { message = found.absence, advice = "Change that setting." }
    end
    found.absence = nil
  end
  found.cache, found.libraries, found.request = paths.users "cache", {}, request
  found.directory = request.directory or system.directory()
  found.was_seen = is_same_host and had_gpus ~= nil
  return found
end

---@param request outlast.MachineRequest
---@return outlast.Stack
---@return outlast.Machine
function machine.load(request)
  local guess = request.flags.no_gpu and inventory.none()
    or inventory.find(environment.for_workers(request.flags.env or {}), request.flags)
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
      return machine.load_with_facts(helpers, found, stack, interpreter)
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
  -- Probing a failed GPU again could double the wait. It is only useful if the policy changed.
  local unchanged = tables.equal(first.env, stack.policy.env)
    and tables.equal(first.health.waive, stack.policy.health.waive)
  if identity and not identity.healthy and unchanged then
    found.gpus[1].identify_failure = identity
  end
  found.commands = commands.resolve(stack, found.gpus, python() or stack.policy.python)
  return stack, found
end

--- The hardware fields of the launch record.
---@param found outlast.Machine
---@param stack outlast.Stack
---@return outlast.Hardware
function machine.describe(found, stack)
  local gpus, waived = tables.map(found.gpus, commands.describe), stack.policy.health.waive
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
