--- Turns the options of `submit` or `resume` into the spec for a campaign's jobs. It checks them
--- now, so that a mistake is not first found after a wait in the queue.
local Durations = require "outlast.query.durations"
local adapters = require "outlast.policy.adapter"
local environment = require "outlast.util.environment"
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local flags = require "outlast.policy.flags"
local json = require "outlast.core.json"
local lists = require "outlast.store.lists"
local mask = require "outlast.core.mask"
local paths = require "outlast.util.paths"
local policy = require "outlast.policy"
local regex = require "outlast.core.regex"
local request = require "outlast.engine.request"
local slurm = require "outlast.features.slurm.commands"
local source = require "outlast.policy.source"
local system = require "outlast.core.system"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"
local text = require "outlast.core.text"

local submission = {}

local DEFAULT_HANDOVERS, MAX_SHARDS = 3, 10000

---@class outlast.SubmitOptions: outlast.Options
---@field shards? integer
---@field partition? string
---@field account? string
---@field time? string
---@field sbatch? string[]
---@field handovers? integer
---@field dry_run? boolean

local SUBMIT_ONLY =
  { "shards", "partition", "account", "time", "sbatch", "handovers", "dry_run", "out", "resume" }

--- Returns the options of `run` in a form that is safe to save, and separately the secrets.
---@param options outlast.SubmitOptions
---@return outlast.Options
---@return table<string, string> secrets
local function for_record(options)
  local recorded, secrets = tables.overlay(options, { env = json.object {} }), {}
  for _, name in ipairs(SUBMIT_ONLY) do
    recorded[name] = nil
  end
  for name, value in pairs(options.env or {}) do
    recorded.env[name] = value and environment.redact(name, value)
    secrets[name] = recorded.env[name] ~= value and value or nil
  end
  for _, key in ipairs { "select", "exclude", "defer", "durations" } do
    recorded[key] = options[key] and paths.each_absolute(options[key])
  end
  recorded.policy = tables.map(options.policy or {}, function(name)
    return file.kind(name) == "file" and paths.absolute(name) or name
  end)
  recorded.python = options.python and paths.typed_program(options.python)
  local script = options.started_by
  recorded.started_by = script and { path = script.path, text = mask.hide(script.text) }
  recorded.command = options.command and environment.redact_command(options.command)
  return recorded, secrets
end

--- The Slurm nodes' architecture is unknown here, and a flag may be valid only with its policy.
---@param options outlast.Options
---@return outlast.Stack
local function load_for_any_architecture(options)
  local named, given = options.policy or {}, flags.combine({}, options)
  local problem, stack = failure.catch(policy.load, named, given)
  for _, name in ipairs(source.names()) do
    if not stack and name:find "^gfx" then
      local node = { architecture = name, gpus = 0 }
      stack = select(2, failure.catch(policy.load, named, given, nil, node))
    end
  end
  return stack or error(problem)
end

--- GPUs and the interpreter are not checked, because this machine may differ from the Slurm nodes.
---@param options outlast.Options
---@return outlast.Policy
local function check_inputs(options)
  local stack = load_for_any_architecture(options)
  local named = tables.join(options.select or {}, options.exclude or {}, options.defer or {})
  for _, name in ipairs(named) do
    lists.read(name)
    if not paths.is_regular(name) then
      failure.raise("%s is a pipe, which no job could read: save the list in a file", name)
    end
  end
  if options.regex then
    failure.within("--regex", regex.compile, options.regex)
  end
  if (options.durations or {})[1] then
    Durations.read(options.durations)
  end
  adapters.find(options, stack)
  return stack.policy
end

---@param options outlast.SubmitOptions
---@return string[]
local function sbatch_options(options)
  local given = tables.map({ "partition", "account", "time" }, function(name)
    return options[name] and ("--%s=%s"):format(name, options[name])
  end)
  for _, option in ipairs(options.sbatch or {}) do
    if not option:find "^%-" or option:find "^%-+[%w-]+ " then
      failure.raise("--sbatch takes one word, such as --sbatch=--mem=64G, not '%s'", option)
    end
    slurm.check_option(option)
    for name, value in option:gmatch "[=,]([%w_]+)=([^,]*)" do
      if environment.hide(name, value) ~= value then
        failure.raise("--sbatch is saved to disk, so give %s with --env, or export it", name)
      end
    end
    given[#given + 1] = option
  end
  return given
end

---@param options outlast.SubmitOptions
---@return table spec
---@return table<string, string> secrets
function submission.new_spec(options)
  local recorded, secrets = for_record(options)
  local applied, shards = check_inputs(options), options.shards or 0
  if shards < 1 or shards > MAX_SHARDS then
    failure.raise("give the number of shards with --shards 1 to %d", MAX_SHARDS)
  elseif #(options.targets or {}) + #(options.select or {}) + #(options.pytest_args or {}) == 0 then
    failure.raise "nothing to run: name a test file or folder, such as `outlast submit tests`"
  end
  local are_paths = not tables.set(options.pytest_args or {})["--pyargs"]
  for _, path in ipairs(are_paths and test_ids.suites_of(options.targets or {}) or {}) do
    if not file.kind(path) then
      failure.raise("the target %s does not exist: check its path", path)
    end
  end
  -- With num_gpus set, a job that gets no GPU fails and does not run on the CPU.
  recorded.num_gpus = applied.gpu ~= "none" and (options.num_gpus or 1) or nil
  local unique = ("%s %f %d"):format(system.host().name, system.now(), system.process_id())
  local spec = {
    id = text.sha256(unique):sub(1, 8),
    request = request.digest(options, { shards = shards }),
    directory = system.directory(),
    shards = shards,
    handovers = options.handovers or DEFAULT_HANDOVERS,
    sbatch = sbatch_options(options),
    gpus = recorded.num_gpus,
    options = recorded,
    -- A shard inherits all other options from the plan.
    rounds = {
      json.object { defer = recorded.defer, include_excluded = options.include_excluded },
    },
  }
  return spec, secrets
end

--- The options of a resume, which may run in another directory. It needs the secrets again.
---@param earlier outlast.CampaignSpec
---@param options outlast.Options
---@return outlast.Options round
---@return table<string, string> secrets
function submission.for_resume(earlier, options)
  local round, secrets = for_record(options --[[@as outlast.SubmitOptions]])
  local policies, env = {}, {}
  for _, each in ipairs(tables.join({ earlier.options }, earlier.rounds)) do
    env = tables.overlay(env, each.env or {})
    for _, name in ipairs(each.policy or {}) do
      policies[#policies + 1] = not failure.catch(source.find, name) and name or nil
    end
  end
  flags.restore_secrets(tables.overlay(env, options.env or {}))
  check_inputs(tables.overlay(options, { policy = tables.join(policies, options.policy or {}) }))
  round.targets, round.pytest_args, round.select, round.started_by = nil, nil, nil, nil
  return json.object(round), secrets
end

return submission
