--- Submitting a campaign to Slurm: one job that plans, an array of shards, and one that merges.
local Campaign = require "outlast.cluster.campaign"
local Durations = require "outlast.run.durations"
local adapters = require "outlast.adapter"
local command = require "outlast.command"
local environment = require "outlast.run.environment"
local failure = require "outlast.failure"
local file = require "outlast.core.file"
local flags = require "outlast.policy.flags"
local json = require "outlast.core.json"
local lists = require "outlast.lists"
local outcome = require "outlast.outcome"
local paths = require "outlast.paths"
local policy = require "outlast.policy"
local regex = require "outlast.core.regex"
local request = require "outlast.run.request"
local run = require "outlast.run"
local say = require "outlast.say"
local slurm = require "outlast.cluster.slurm"
local status = require "outlast.cluster.status"
local system = require "outlast.core.system"
local tables = require "outlast.tables"
local text = require "outlast.core.text"
local words = require "outlast.words"

local cluster = {}

local USUAL_HANDOVERS, MOST_SHARDS, COPY_SECONDS = 3, 10000, 300

---@class outlast.SubmitOptions: outlast.Options
---@field shards? integer
---@field partition? string
---@field account? string
---@field time? string
---@field sbatch? string[]
---@field handovers? integer
---@field dry_run? boolean

---@class outlast.Submission: outlast.Outcome
---@field jobs table<outlast.JobKind, string?> Slurm's IDs

local OF_SUBMIT =
  { "shards", "partition", "account", "time", "sbatch", "handovers", "dry_run", "out", "resume" }

--- The options of `run` among them, as they may be written down, and the secrets that are not.
---@param options outlast.SubmitOptions
---@return outlast.Options
---@return table<string, string> secrets
local function for_record(options)
  local recorded, secrets = tables.overlay(options, { env = json.object {} }), {}
  for _, name in ipairs(OF_SUBMIT) do
    recorded[name] = nil
  end
  for name, value in pairs(options.env or {}) do
    recorded.env[name] = value and environment.redact(name, value)
    secrets[name] = recorded.env[name] ~= value and value or nil
  end
  recorded.command = options.command and environment.redact_command(options.command)
  return recorded, secrets
end

--- A slip is better found now than after a wait in the queue. This machine need not have the
--- nodes' GPUs or interpreter, so those are not looked at.
---@param options outlast.Options
---@return outlast.Policy
local function check_inputs(options)
  local stack = policy.load(options.policy or {}, flags.combine({}, options))
  local named = tables.join(options.select or {}, options.exclude or {}, options.defer or {})
  for _, name in ipairs(named) do
    lists.read(name)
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
  local given = {}
  for _, name in ipairs { "partition", "account", "time" } do
    given[#given + 1] = options[name] and ("--%s=%s"):format(name, options[name])
  end
  for _, option in ipairs(options.sbatch or {}) do
    if not option:find "^%-" or option:find "^%-+[%w-]+ " then
      failure.raise("--sbatch takes one word, such as --sbatch=--mem=64G, not '%s'", option)
    end
    given[#given + 1] = option
  end
  return given
end

---@param options outlast.SubmitOptions
---@param recorded outlast.Options
---@return table order
local function order_of(options, recorded)
  local applied, shards = check_inputs(options), options.shards or 0
  if shards < 1 or shards > MOST_SHARDS then
    failure.raise("say how many tasks are to share the tests, with --shards 1 to %d", MOST_SHARDS)
  elseif #(options.targets or {}) + #(options.select or {}) + #(options.pytest_args or {}) == 0 then
    failure.raise "nothing to run: name a test file or folder, such as `outlast submit tests`"
  end
  -- So that a job which is given no GPU is refused, and does not run on the CPU.
  recorded.num_gpus = applied.gpu ~= "none" and (options.num_gpus or 1) or nil
  local moment = ("%s %f %d"):format(system.host().name, system.now(), system.process_id())
  return {
    id = text.sha256(moment):sub(1, 8),
    request = request.digest(options, { shards = shards }),
    directory = system.directory(),
    shards = shards,
    handovers = options.handovers or USUAL_HANDOVERS,
    sbatch = sbatch_options(options),
    gpus = recorded.num_gpus,
    options = recorded,
    -- A rerun takes over all but these.
    rounds = { json.object { defer = options.defer, include_excluded = options.include_excluded } },
  }
end

--- Submits the stages in turn, each after the one before, or else none of them.
---@param campaign outlast.Campaign
---@param wanted { plan: boolean?, shards: integer[], merge: boolean?, env: table? }
---@param submit fun(campaign: outlast.Campaign, request: outlast.JobRequest): string
---@return table<outlast.JobKind, string?> ids
local function submit_chain(campaign, wanted, submit)
  local ids, submitted, after = {}, {}, nil
  local function add(is_wanted, stage, shards)
    if is_wanted then
      local job = { stage = stage, shards = shards, after = after, env = wanted.env }
      ids[stage] = submit(campaign, job)
      submitted[#submitted + 1] = ids[stage]
      after = (stage == "plan" and "afterok:" or "afterany:") .. ids[stage]
    end
  end
  local problem = failure.catch(function()
    add(wanted.plan, "plan")
    add(wanted.shards[1], "shard", wanted.shards)
    add(wanted.merge, "merge")
  end)
  if problem and submitted[1] then
    failure.catch(slurm.cancel, submitted)
  end
  return problem and error(problem) or ids
end

--- For --dry-run, in place of submitting.
---@param campaign outlast.Campaign
---@param job outlast.JobRequest
---@return string
local function print_job(campaign, job)
  io.stdout:write(("# scripts/%s.sh\n"):format(job.stage), slurm.script(campaign, job.stage))
  io.stdout:write("# is submitted by:\n", words.command(slurm.command(campaign, job)), "\n\n")
  return job.stage:upper() .. "_JOB"
end

---@param campaign outlast.Campaign
local function furnish(campaign)
  file.make_folder(campaign:file "logs")
  file.make_folder(campaign:file "scripts")
  for _, stage in ipairs(slurm.STAGES) do
    file.write(campaign:file(("scripts/%s.sh"):format(stage)), slurm.script(campaign, stage))
  end
  local itself = ("/proc/%d/exe"):format(system.process_id())
  local copying = { words = { "cp", "--", itself, campaign:file "outlast" } }
  local copied = file.kind(campaign:file "outlast") or command.alone(copying, COPY_SECONDS)
  if type(copied) == "table" and not copied.ok then
    failure.raise("cannot copy outlast into %s: %s", campaign.name, words.trim(copied.output))
  end
  campaign:save()
end

---@param campaign outlast.Campaign
---@param ids table<outlast.JobKind, string?>
---@return outlast.Submission
local function announce(campaign, ids)
  local told = {}
  for _, stage in ipairs(slurm.STAGES) do
    told[#told + 1] = ids[stage] and ("%s (%s)"):format(ids[stage], stage)
  end
  if told[1] then
    say("submitted %s %s", told[2] and "jobs" or "job", table.concat(told, ", "))
    say("to follow the campaign: outlast status %s --watch", words.quote(campaign.name))
  else
    say "nothing is left to submit"
  end
  local fields = { kind = "campaign", state = "queued", folder = campaign.name, jobs = ids }
  return tables.overlay(outcome.of_nothing(failure.status.ok), fields)
end

--- Whether another job could give any of a shard's tests a verdict.
---@param task outlast.TaskStatus
---@param options outlast.Options
---@return boolean
local function needs_a_job(task, options)
  local totals = task.totals or { missed = 0, failed = 0, error = 0, timedout = 0 }
  local is_short = (task.bad or 0) > totals.failed + totals.error + totals.timedout
  return not task.job
    and (task.state ~= "finished" or is_short or options.include_excluded == true)
    and task.planned ~= 0
end

---@param campaign outlast.Campaign
---@param round outlast.Options for its shards
---@param secrets table<string, string>
---@param dry_run? boolean
---@return outlast.Submission
local function go_on(campaign, round, secrets, dry_run)
  local standing, shards = status.of(campaign.name), {}
  if standing.slurm_problem then
    failure.raise("%s", standing.slurm_problem)
  end
  local has_plan = standing.plan.state == "finished"
  for _, task in ipairs((has_plan or not standing.plan.job) and standing.shards or {}) do
    shards[#shards + 1] = (not has_plan or needs_a_job(task, round)) and task.shard or nil
  end
  local has_merge = tables.any(standing.jobs, function(job)
    return job.stage == "merge" and job.state == "PENDING"
  end)
  local wanted = { plan = not has_plan and shards[1] ~= nil, shards = shards, env = secrets }
  wanted.merge = not has_merge and (shards[1] or standing.jobs[1] or not standing.merged) and true
  if dry_run then
    submit_chain(campaign, wanted, print_job)
    return outcome.of_nothing(failure.status.ok) --[[@as outlast.Submission]]
  elseif shards[1] then
    table.insert(campaign.order.rounds, json.object(round))
    campaign:forgive_nodes()
  end
  furnish(campaign)
  return announce(campaign, submit_chain(campaign, wanted, slurm.submit))
end

--- Submits the tasks that are lost or stopped again. Nodes that were sick get another chance.
---@param name string
---@param options outlast.Options
---@return outlast.Submission
function cluster.resume(name, options)
  local campaign = Campaign.open(name)
  if options.gpus or options.num_gpus or options.no_gpu or options.collect_only then
    failure.raise "a campaign takes none of --gpus, --num-gpus, --no-gpu and --collect-only now"
  end
  local round, secrets = for_record(options --[[@as outlast.SubmitOptions]])
  for _, key in ipairs { "exclude", "defer", "durations" } do
    round[key] = paths.each_absolute(options[key] or {})
  end
  for index, reference in ipairs(options.policy or {}) do
    round.policy[index] = file.kind(reference) and paths.absolute(reference) or reference
  end
  round.python = options.python and paths.typed_program(options.python)
  check_inputs(tables.overlay(options, { no_stop = {} }))
  return go_on(campaign, round, secrets)
end

---@param options outlast.SubmitOptions
---@return outlast.Submission
function cluster.submit(options)
  local recorded, secrets = for_record(options)
  local name = options.out or run.fresh_name()
  local campaign = Campaign.new(name, order_of(options, recorded))
  if campaign.path:find "[\\%c]" then
    failure.raise "Slurm cannot write below a folder with a backslash or a line end in its name"
  elseif options.resume and Campaign.is_at(name) then
    local earlier, order = Campaign.open(name), campaign.order
    if earlier.order.request ~= order.request then
      failure.raise("%s holds a campaign of other tests or shards: choose another --out", name)
    end
    earlier.order.sbatch, earlier.order.handovers = order.sbatch, order.handovers
    earlier.order.options = recorded
    local round = tables.overlay(recorded)
    round.targets, round.pytest_args, round.select = nil, nil, nil
    return go_on(earlier, round, secrets, options.dry_run)
  elseif file.kind(name) and (file.kind(name) == "file" or file.list(name)[1]) then
    local advice = Campaign.is_at(name) and "add --resume to continue its campaign, or " or ""
    failure.raise("%s is not empty: %schoose another --out", name, advice)
  end

  local wanted = { plan = true, shards = campaign:indices(), merge = true, env = secrets }
  if options.dry_run then
    submit_chain(campaign, wanted, print_job)
    return outcome.of_nothing(failure.status.ok) --[[@as outlast.Submission]]
  end
  local existed = file.kind(name)
  local problem, ids = failure.catch(function()
    furnish(campaign)
    return submit_chain(campaign, wanted, slurm.submit)
  end)
  if problem then
    for _, made in ipairs(existed and file.list(name) or { "" }) do
      file.remove(campaign:file(made))
    end
    error(problem)
  end
  return announce(campaign, ids)
end

return cluster
