--- The kernel that faults, from trials with launches serialised and logged.
local priorities = require "outlast.features.explain.priorities"
local settings = require "outlast.features.explain.settings"
local tables = require "outlast.util.tables"

local kernel = {}

--- A test that is only slow is also in some kernel at its deadline. A kernel hangs if it has run
--- for this long, and for this share of the test's time.
local HANG_SECONDS, HANG_SHARE = 1, 0.1

local SERIALISED = {
  name = "serialised",
  label = "serialised",
  env = { AMD_SERIALIZE_KERNEL = "3", AMD_SERIALIZE_COPY = "3" },
}

local LOGGED = {
  name = "logged",
  label = "logged",
  is_traced = true,
  env = {
    AMD_LOG_LEVEL = "3",
    AMD_LOG_LEVEL_FILE = false,
    AMD_LOG_MASK = false,
    ROCBLAS_LAYER = "2",
    HIPBLASLT_LOG_MASK = "32",
    MIOPEN_ENABLE_LOGGING_CMD = "1",
  },
}

--- Whether a kernel had been running for long when the test timed out.
---@param outcome outlast.Attempt|{ seen: outlast.Seen? }
---@return boolean
local function has_hung_in_kernel(outcome)
  local trace = (outcome.seen or {}).trace or {}
  return outcome.state == "timedout"
    and trace.kernel ~= nil
    and not trace.status
    and (trace.seconds or 0) >= math.max(HANG_SECONDS, HANG_SHARE * outcome.duration)
end

--- A hang is known by where the host waits, and serialising moves that to the launch.
---@param search outlast.CauseSearch
---@return outlast.ExplainArm
local function traced(search)
  return tables.overlay(LOGGED, {
    name = "traced",
    label = "serialised and logged",
    env = tables.overlay(LOGGED.env, SERIALISED.env),
    is_same = (search.failure or {}).state == "timedout" and has_hung_in_kernel or nil,
  })
end

---@class outlast.KernelFacts
---@field kernel? string
---@field suspects? string[] kernels that cannot be blamed, though they ran last
---@field failed_call? string
---@field library_call? string
---@field is_certain? boolean the kernel was still running when the GPU faulted

--- What one failure's trace says.
---@param failure outlast.Attempt|{ seen: outlast.Seen? }
---@param is_gpu_fault boolean by its signature
---@return outlast.KernelFacts
local function judge(failure, is_gpu_fault)
  local trace = (failure.seen or {}).trace or {}
  local facts = { failed_call = trace.failed_call, library_call = trace.library_call }
  local is_running = trace.kernel and trace.status ~= "hipSuccess"
  local hangs = has_hung_in_kernel(failure)
  local is_involved = is_running and (trace.has_faulted or is_gpu_fault or hangs)
    or trace.kernel and trace.has_faulted and not trace.open_call
  if failure.kernel then
    facts.kernel, facts.is_certain = failure.kernel, true
  elseif is_involved and (trace.failed_call or trace.other_kernel) then
    facts.suspects = { trace.kernel, trace.other_kernel }
  elseif is_involved then
    facts.kernel, facts.is_certain = trace.kernel, is_running and not hangs
  end
  return facts
end

---@param search outlast.CauseSearch
---@param failure outlast.Attempt
---@return outlast.KernelFacts
local function facts_of(search, failure)
  local signature = search.host.policy.signatures[failure.signature]
  return judge(failure, type(signature) == "table" and signature.gpu == "fault")
end

--- One cause can be several faults, since a GPU's message names no kernel.
---@param search outlast.CauseSearch
local function try_another_test(search)
  local other = tables.without(search.target.candidates, function(candidate)
    return candidate == search.candidate or not search.host.runner.runnable[candidate.node]
  end)[1]
  if other and not search.target.kernel and search.found.reproduces == "alone" then
    local label = ("%s, %s"):format(other.node, traced(search).label)
    local failure =
      search:try_once(tables.overlay(traced(search), { candidate = other, label = label }))
    local name = failure and facts_of(search, failure).kernel
    if name and name ~= search.found.kernel then
      search.found.other_kernel = { node = other.node, kernel = name }
    end
  end
end

--- Unless the evidence is direct, a second failure must name the same kernel.
---@param search outlast.CauseSearch
---@param failure outlast.Attempt
local function take(search, failure)
  search.is_traced = true
  local facts = facts_of(search, failure)
  if facts.kernel and not search:is_same(failure) then
    -- Serialising can cause a deadlock, so the test must wait for the GPU without it too.
    local again = search:reproduce(LOGGED, 0.02) --[[@as { seen: outlast.Seen? }?]]
    if not (again and ((again.seen or {}).trace or {}).is_waiting) then
      facts.kernel, facts.suspects = nil, { facts.kernel }
    end
  elseif facts.kernel and not (facts.is_certain and search:is_steady()) then
    local again = search:reproduce(traced(search), 0.02)
    local second = again and facts_of(search, again).kernel
    if second ~= facts.kernel and (again or not facts.is_certain) then
      facts.kernel, facts.suspects = nil, { facts.kernel, second }
    end
  end
  local found = search.found
  found.kernel = facts.kernel or found.kernel
  found.suspects = not found.kernel and facts.suspects or nil
  found.failed_call, found.library_call = facts.failed_call, facts.library_call
  if facts.kernel then
    try_another_test(search)
  end
end

---@param search outlast.CauseSearch
function kernel.find(search)
  search.priority = priorities.kernel
  local failure = search:reproduce(traced(search), 0.05)
  if failure then
    take(search, failure)
  end
end

--- For a fault that no traced trial had. The log is left off, since it may have changed the test.
--- Serialising counts as one more setting, and needs as much evidence as a cure.
---@param search outlast.CauseSearch
function kernel.check_race(search)
  search.priority = priorities.compiler
  if search.is_traced then
    return
  end
  local verdict = search:compare(SERIALISED, settings.alpha(search.host.policy))
  if verdict == "passes" then
    search:claim { hidden_by_serialising = true }
  elseif verdict == "fails" and not search:is_steady() then
    kernel.find(search)
  end
end

return kernel
