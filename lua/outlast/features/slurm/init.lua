--- Submits a campaign to Slurm: a plan job, an array of shard jobs, and a merge job.
local Campaign = require "outlast.store.campaign"
local Folder = require "outlast.store.folder"
local command = require "outlast.util.command"
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local json = require "outlast.core.json"
local mask = require "outlast.core.mask"
local outcome = require "outlast.query.outcome"
local say = require "outlast.util.say"
local slurm = require "outlast.features.slurm.commands"
local status = require "outlast.features.slurm.status"
local submission = require "outlast.features.slurm.submission"
local system = require "outlast.core.system"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local cluster = {}

local COPY_SECONDS = 300

---@class outlast.Submission: outlast.Outcome
---@field jobs table<outlast.JobKind, string?> Slurm's IDs

--- Submits the stages, each dependent on the previous stage. If one fails, cancels them all.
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

--- For --dry-run: prints a job in place of submitting it.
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
local function write_folder(campaign)
  file.make_folder(campaign:file "logs")
  file.make_folder(campaign:file "scripts")
  for _, stage in ipairs(slurm.STAGES) do
    file.write(campaign:file(("scripts/%s.sh"):format(stage)), slurm.script(campaign, stage))
  end
  local itself, copy = ("/proc/%d/exe"):format(system.process_id()), campaign:file "outlast"
  if not file.kind(copy) then
    local cp = { words = { "cp", "--", itself, copy } }
    local copied = command.run_outside_launch(cp, COPY_SECONDS)
    if not copied.ok then
      local cause = copied.output:find "%S" and words.trim(copied.output) or copied.problem
      local advice = "cannot copy outlast into %s (%s): check its disk, or choose another --out"
      failure.raise(advice, campaign.name, cause)
    end
  end
  campaign:save()
end

---@param campaign outlast.Campaign
---@param ids table<outlast.JobKind, string?>
---@return outlast.Submission
local function announce(campaign, ids)
  local labels = tables.map(slurm.STAGES, function(stage)
    return ids[stage] and ("%s (%s)"):format(ids[stage], stage)
  end)
  if labels[1] then
    say("submitted %s %s", labels[2] and "jobs" or "job", table.concat(labels, ", "))
    say("to follow the campaign: outlast status %s --watch", words.quote(campaign.name))
  else
    say "nothing is left to submit"
  end
  local fields = { kind = "campaign", state = "queued", folder = campaign.name, jobs = ids }
  return tables.overlay(outcome.of_nothing(failure.status.ok), fields)
end

--- Whether another job could give any of a shard's tests a verdict, or has failures to judge.
---@param task outlast.TaskStatus
---@param options outlast.Options
---@return any
local function needs_a_job(task, options)
  local totals = task.totals or { missed = 0, failed = 0, error = 0, timedout = 0 }
  local has_missed = (task.bad or 0) > totals.failed + totals.error + totals.timedout
    or (task.uncollected or 0) > 0
  local has_failed = (task.history[#task.history] or {}).status ~= failure.status.ok
  local must_judge = options.allow_known and (has_failed or (task.bad or 0) > 0)
  return not task.job
    and (task.state ~= "finished" or has_missed or must_judge or options.include_excluded)
    and task.planned ~= 0
end

--- A shard that has not started applies the flags of every resume, so one wrong flag would block it
--- for ever. Shards that have started keep the flags that they applied.
---@param campaign outlast.Campaign
---@param current outlast.CampaignStatus
local function drop_refused_flags(campaign, current)
  local rounds = campaign.spec.rounds
  local was_refused = tables.any(tables.join({ current.plan }, current.shards), function(task)
    return (task.history[#task.history] or {}).status == failure.status.usage and not task.job
  end)
  if was_refused and rounds[2] then
    local notice = "a Slurm job exited with a usage error (see %s/logs), so shards that have not "
      .. "started will ignore the flags of earlier resumes: give again the flags that you need"
    say(notice, campaign.name)
    for index = 2, #rounds do
      rounds[index] = json.object {}
    end
  end
end

---@param campaign outlast.Campaign
---@param options outlast.Options
---@param dry_run? boolean
---@return outlast.Submission
local function submit_remaining(campaign, options, dry_run)
  local current = status.of(campaign.name)
  if current.slurm_problem then
    failure.raise("%s", current.slurm_problem)
  end
  drop_refused_flags(campaign, current)
  local round, secrets = submission.for_resume(campaign.spec, options)
  local has_plan = current.plan.state == "finished"
  local needs_plan = not has_plan and not current.plan.job
  local shards = tables.map(current.shards, function(task)
    return (needs_plan or has_plan and needs_a_job(task, round)) and task.shard
  end)
  local has_merge = tables.any(current.jobs, function(job)
    return job.stage == "merge" and job.state == "PENDING"
  end)
  local wanted = { plan = needs_plan, shards = shards, env = secrets }
  wanted.merge = not has_merge and (shards[1] or current.jobs[1] or not current.merged) and true
  if dry_run then
    submit_chain(campaign, wanted, print_job)
    return outcome.of_nothing(failure.status.ok) --[[@as outlast.Submission]]
  elseif shards[1] then
    table.insert(campaign.spec.rounds, round)
    campaign:remove_merge()
    campaign:clear_faulty_nodes()
  end
  write_folder(campaign)
  return announce(campaign, submit_chain(campaign, wanted, slurm.submit))
end

--- Submits lost and stopped tasks again. Slurm nodes that were faulty get jobs again.
---@param name string
---@param options outlast.Options
---@return outlast.Submission
function cluster.resume(name, options)
  local campaign = Campaign.open_restored(name)
  if options.gpus or options.num_gpus or options.no_gpu or options.collect_only then
    local advice = "cannot resume a campaign with --gpus, --num-gpus, --no-gpu or --collect-only: "
    failure.raise(advice .. "remove the flag, or submit a new campaign")
  end
  return submit_remaining(campaign, options)
end

---@param options outlast.SubmitOptions
---@return outlast.Submission
function cluster.submit(options)
  local spec, secrets = submission.new_spec(options)
  local fresh <close> = not (options.out or options.dry_run) and Folder.fresh()
  local name = fresh and fresh.name or options.out or Folder.usual_name()
  local campaign = Campaign.new(name, spec)
  if campaign.path:find "[\\%c]" then
    failure.raise "Slurm cannot write to a folder with a backslash or a newline in its path"
  elseif options.resume and Campaign.is_at(name) then
    local earlier = Campaign.open_restored(name)
    if earlier.spec.request ~= spec.request then
      failure.raise("%s has a campaign with different tests or shards: choose another --out", name)
    end
    earlier.spec.sbatch, earlier.spec.handovers = spec.sbatch, spec.handovers
    earlier.spec.options = spec.options
    return submit_remaining(earlier, options, options.dry_run)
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
    write_folder(campaign)
    return submit_chain(campaign, wanted, slurm.submit)
  end)
  if problem then
    for _, entry in ipairs(existed and file.list(name) or { "" }) do
      file.remove(campaign:file(entry))
    end
    error(problem)
  end
  return announce(campaign, ids)
end

return cluster
