--- Starts an experiment: turns its file and flags into the design that its run freezes.
local arms = require "outlast.model.arms"
local environment = require "outlast.util.environment"
local environments = require "outlast.features.experiment.environments"
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local inheritance = require "outlast.engine.inheritance"
local json = require "outlast.core.json"
local origin = require "outlast.engine.origin"
local paths = require "outlast.util.paths"
local request = require "outlast.engine.request"
local run = require "outlast.engine"
local secrets = require "outlast.store.secrets"
local tables = require "outlast.util.tables"

local DEFAULT_TRIALS, DEFAULT_SEED = 20, 1

--- These options override the file's keys of the same name.
---@class outlast.ExperimentOptions: outlast.Options
---@field file? string a policy that may have `targets`, `arms`, `trials`, `sample` and `seed`
---@field arms? outlast.Arm[]
---@field vary? string[]
---@field shrink? boolean
---@field good? string
---@field bad? string
---@field from? outlast.Place
---@field only? string
---@field sample? integer
---@field trials? integer
---@field seed? integer

---@class outlast.ExperimentOutcome: outlast.Outcome, outlast.ExperimentFindings

---@param options outlast.ExperimentOptions
local function check(options)
  if (options.good == nil) ~= (options.bad == nil) then
    failure.raise "--good and --bad must be given together"
  elseif options.good and (options.arms or (options.vary or {})[1]) then
    failure.raise "--good and --bad define both arms, so they cannot be used with other arms"
  elseif options.only and not options.from then
    local target = (options.targets or {})[1]
    local advice = target and target .. " is not a run folder" or "name that run too"
    failure.raise("--only chooses among the tests of an earlier run: %s", advice)
  elseif options.directory and not options.from then
    failure.raise "--directory says where an earlier run's tests are now: name that run too"
  elseif options.from and not options.only then
    local advice = "say which tests of %s to take, such as --only SIGABRT or --only flaky"
    failure.raise(advice, options.from)
  elseif options.from and (options.targets or {})[1] then
    local advice =
      "the tests come from %s or from targets, not both: narrow it with --select or --regex"
    failure.raise(advice, options.from)
  elseif options.from and (options.pytest_args or {})[1] then
    failure.raise("the tests of %s keep the arguments for pytest that they had there", options.from)
  end
end

--- A folder name that is valid on any file system, and on any compiler's command line.
---@param name string
---@param taken table<string, true?>
---@return string
local function folder_for(name, taken)
  local stem = name:gsub(",", "+"):gsub("[^%w_.=+-]", "_"):gsub("^[.-]", "_"):sub(1, 120)
  local folder, number = stem, 1
  while taken[folder:lower()] do
    number = number + 1
    folder = stem .. "-" .. number
  end
  taken[folder:lower()] = true
  return folder
end

---@param options outlast.ExperimentOptions
---@param policy outlast.Policy
---@return outlast.Design
local function design_of(options, policy)
  local taken = {}
  local design = {
    arms = {},
    trials = options.trials or policy.trials or DEFAULT_TRIALS,
    seed = options.seed or policy.seed or DEFAULT_SEED,
    sample = options.sample or policy.sample,
    shrink = options.shrink or options.good ~= nil or nil,
  }
  for index, arm in ipairs(arms.cross(options.arms or policy.arms, options.vary or {})) do
    design.arms[index] = {
      name = arm.name,
      folder = folder_for(arm.name, taken),
      env = json.object(tables.overlay(arm.env or {})),
      python = arm.python and paths.typed_program(arm.python),
      directory = arm.directory and paths.absolute(arm.directory),
    }
  end
  local first, second = design.arms[1], design.arms[2]
  if not design.shrink then
    return design
  elseif #design.arms ~= 2 then
    local count = second and "are " .. #design.arms or "is one"
    failure.raise("--shrink takes two arms, and there %s", count)
  elseif first.python ~= second.python or first.directory ~= second.directory then
    failure.raise "--shrink takes arms that differ only in their variables"
  end
  return design
end

---@param design outlast.Design
---@return outlast.Design
local function for_record(design)
  local recorded = tables.overlay(design, { arms = {}, shared = design.shared and json.object {} })
  for name in pairs(design.shared or {}) do
    recorded.shared[name] = environment.HIDDEN
  end
  for index, arm in ipairs(design.arms) do
    recorded.arms[index] = tables.overlay(arm, { env = json.object {} })
    for name, value in pairs(arm.env or {}) do
      recorded.arms[index].env[name] = value and environment.redact(name, value)
    end
  end
  return recorded
end

---@param options outlast.ExperimentOptions
---@return outlast.Outcome
return function(options)
  check(options)
  options =
    tables.overlay(options, { policy = tables.join({ options.file }, options.policy or {}) })
  local shared
  if options.good then
    options.arms, shared = environments(options.good, options.bad)
  end
  local earlier = options.from and origin.open(options.from --[[@as string]], options)
  local identity = {
    experiment = options.file and file.read(options.file) or "",
    from = earlier and earlier.time,
  }
  for _, key in ipairs { "arms", "vary", "shrink", "only", "sample", "trials", "seed" } do
    identity[key] = options[key]
  end
  identity.vary = identity.vary or {}

  return run.start(options, {
    request = request.digest(options, identity),
    inherit = earlier and function()
      return inheritance.choose(earlier, options --[[@as table]])
    end,
    complete = function(settings, first)
      local policy = settings.stack.policy
      settings.design = tables.overlay(design_of(options, policy), { shared = shared })
      secrets.learn_arms(tables.join(settings.design.arms, { { env = shared } }), policy)
      first.experiment = for_record(settings.design)
      first.targets = not earlier and not first.targets[1] and tables.listed(policy.targets or {})
        or first.targets
      first.root = not settings.design.arms[1].directory and first.root or nil
    end,
  })
end
