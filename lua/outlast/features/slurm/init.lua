--- Submitting a campaign to Slurm: one job that plans, an array of shards, and one that merges.
local Campaign = require "outlast.store.campaign"
local Folder = require "outlast.store.folder"
local command = require "outlast.util.command"
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local json = require "outlast.core.json"
local mask = require "outlast.core.mask"
local order = require "outlast.features.slurm.submission"
local outcome = require "outlast.query.outcome"
local say = require "outlast.util.say"
local slurm = require "outlast.features.slurm.commands"
local status = require "outlast.features.slurm.status"
local system = require "outlast.core.system"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local cluster = {}

local COPY_SECONDS = 300

---@class outlast.Submission: outlast.Outcome
---@field jobs table<outlast.JobKind, string?> Slurm's IDs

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
  local script = slurm.script(campaign, job.stage)
  local line = words.command(slurm.command(campaign, job))
  local text = ("# scripts/%s.sh\n%s# is submitted by:\n%s\n\n"):format(job.stage, script, line)
  io.stdout:write(mask.hide(text))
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
---@return any
local function needs_a_job(task, options)
  local totals = task.totals or { missed = 0, failed = 0, error = 0, timedout = 0 }
  local is_short = (task.bad or 0) > totals.failed + totals.error + totals.timedout
    or (task.uncollected or 0) > 0
  return not task.job
    and (task.state ~= "finished" or is_short or options.include_excluded)
    and task.planned ~= 0
end

--- A shard that has yet to begin takes in the flags of every resume, so one with a wrong flag would
--- stop it for good. Those that have begun keep what they took in.
---@param campaign outlast.Campaign
---@param standing outlast.CampaignStatus
local function forget_if_refused(campaign, standing)
  local rounds = campaign.order.rounds
  local was_refused = tables.any(tables.join({ standing.plan }, standing.shards), function(task)
    return (task.history[#task.history] or {}).status == failure.status.usage and not task.job
  end)
  if was_refused and rounds[2] then
    say "a job refused its settings, so the flags of earlier resumes are forgotten"
    for index = 2, #rounds do
      rounds[index] = json.object {}
    end
  end
end

---@param campaign outlast.Campaign
---@param options outlast.Options
---@param dry_run? boolean
---@return outlast.Submission
local function go_on(campaign, options, dry_run)
  local standing, shards = status.of(campaign.name), {}
  if standing.slurm_problem then
    failure.raise("%s", standing.slurm_problem)
  end
  forget_if_refused(campaign, standing)
  local round, secrets = order.amendment(campaign.order, options)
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
    table.insert(campaign.order.rounds, round)
    campaign:remove_merge()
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
  local campaign = Campaign.open_restored(name)
  if options.gpus or options.num_gpus or options.no_gpu or options.collect_only then
    failure.raise "a campaign takes none of --gpus, --num-gpus, --no-gpu and --collect-only now"
  end
  return go_on(campaign, options)
end

---@param options outlast.SubmitOptions
---@return outlast.Submission
function cluster.submit(options)
  local ordered, secrets = order.of(options)
  local fresh <close> = not (options.out or options.dry_run) and Folder.fresh()
  local name = fresh and fresh.name or options.out or Folder.usual_name()
  local campaign = Campaign.new(name, ordered)
  if campaign.path:find "[\\%c]" then
    failure.raise "Slurm cannot write below a folder with a backslash or a line end in its name"
  elseif options.resume and Campaign.is_at(name) then
    local earlier = Campaign.open_restored(name)
    if earlier.order.request ~= ordered.request then
      failure.raise("%s holds a campaign of other tests or shards: choose another --out", name)
    end
    earlier.order.sbatch, earlier.order.handovers = ordered.sbatch, ordered.handovers
    earlier.order.options = ordered.options
    return go_on(earlier, options, options.dry_run)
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
