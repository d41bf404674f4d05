--- The first stage of torch.compile with which a test fails, and the subsystem within it. PyTorch's
--- own bisector needs a process that survives, so each choice is a trial with its variables.
local priorities = require "outlast.features.explain.priorities"

--- The chance that a trial's choice passes by luck.
local ALPHA = 0.05

--- The same for the choice that a claim rests on. For a fault that always fails, a subsystem and
--- its stage confirm each other instead, which saves trials.
---@param search outlast.CauseSearch
---@return number
local function alpha_of_claim(search)
  return search:is_steady() and 0.01 or 0.002
end

local LAST_BEFORE_INDUCTOR = "aot_eager_decomp_partition"

--- The latest first: if a test passes without a late one, the earlier ones gave it a correct graph.
--- A version of PyTorch ignores the names that it lacks.
local SUBSYSTEMS = {
  [LAST_BEFORE_INDUCTOR] = { "decomposition" },
  inductor = {
    "cudagraphs",
    "lowerings",
    "post_grad_passes",
    "joint_graph_passes",
    "pre_grad_passes",
  },
}

local OFF = {
  name = "no-compile",
  label = "torch.compile off",
  env = { TORCHDYNAMO_DISABLE = "1", TORCH_BISECT_BACKEND = "eager" },
}

---@param backend string
---@param subsystem? string to turn off
---@return outlast.ExplainArm
local function stage(backend, subsystem)
  return {
    name = subsystem and "no-" .. subsystem or backend,
    label = backend .. (subsystem and " without " .. subsystem or ""),
    compiles = true,
    env = {
      TORCH_BISECT_BACKEND = backend,
      TORCH_BISECT_SUBSYSTEM = subsystem,
      TORCH_BISECT_MAX = subsystem and "-1",
    },
  }
end

--- The variable replaces a test's own backend, so the test must be seen to fail with this one.
---@param search outlast.CauseSearch
---@param backend string
---@param alpha number
---@return string? subsystem
---@return boolean fails with this backend
local function find_subsystem(search, backend, alpha)
  local fails, found = false, nil
  for _, subsystem in ipairs(SUBSYSTEMS[backend] or {}) do
    local verdict = not found and search:compare(stage(backend, subsystem), alpha)
    fails, found = fails or verdict == "fails", found or verdict == "passes" and subsystem or nil
  end
  return found, fails or search:compare(stage(backend), ALPHA) == "fails"
end

---@param search outlast.CauseSearch
---@param backend string
---@param previous outlast.ExplainArm under which the test has passed
local function claim_stage(search, backend, previous)
  local subsystem, fails = find_subsystem(search, backend, ALPHA)
  local is_confirmed = subsystem and search:is_steady()
  if fails and (is_confirmed or search:compare(previous, alpha_of_claim(search)) == "passes") then
    search:claim { backend = backend, subsystem = subsystem }
  end
end

--- For a test that fails with the last stage before Inductor. It may also call Inductor directly,
--- and then the variable has no effect: it fails in the same way even with a backend that does not
--- exist.
---@param search outlast.CauseSearch
---@return boolean is_found
local function find_early_stage(search)
  local backend = LAST_BEFORE_INDUCTOR
  for _, earlier in ipairs { "aot_eager", "eager" } do
    local verdict = search:compare(stage(earlier), ALPHA)
    if verdict == "passes" then
      claim_stage(search, backend, stage(earlier))
    end
    if verdict ~= "fails" then
      return verdict == "passes"
    end
    backend = earlier
  end
  local is_followed = search:compare(stage "no_such_backend", ALPHA) ~= "fails"
  if is_followed and search:compare(OFF, ALPHA) == "passes" then
    claim_stage(search, "eager", OFF)
  end
  return is_followed
end

---@param search outlast.CauseSearch
return function(search)
  search.priority = priorities.compiler
  if not search:can_compare(alpha_of_claim(search)) then
    return "too-rare"
  end
  local verdict = search:compare(stage(LAST_BEFORE_INDUCTOR), ALPHA)
  if verdict == "passes" then
    return claim_stage(search, "inductor", stage(LAST_BEFORE_INDUCTOR))
  elseif
    search:compare(OFF, ALPHA) == "fails" or verdict == "fails" and find_early_stage(search)
  then
    return nil
  end
  local subsystem, fails = find_subsystem(search, "inductor", alpha_of_claim(search))
  if subsystem and fails then
    search:claim { backend = "inductor", subsystem = subsystem }
  end
  return nil
end
