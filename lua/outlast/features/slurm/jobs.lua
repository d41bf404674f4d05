--- What a campaign's jobs do. The plan is a run that only collects. Each shard is a rerun of a part
--- of the plan, so it has the plan's frozen settings and resumes like any run.
local Campaign = require "outlast.store.campaign"
local Durations = require "outlast.query.durations"
local Results = require "outlast.store.results"
local console = require "outlast.core.console"
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local formats = require "outlast.report.formats"
local next_job_for = require "outlast.features.slurm.next_job"
local reports = require "outlast.engine.pytest_reports"
local rerun = require "outlast.engine.rerun"
local run = require "outlast.engine"
local save_merge = require "outlast.query.save"
local say = require "outlast.util.say"
local share = require "outlast.features.slurm.sharding"
local slurm = require "outlast.features.slurm.commands"
local sources = require "outlast.query.sources"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

---@type table<outlast.JobKind, fun(campaign: outlast.Campaign): integer>
local jobs = {}

--- The number of verdicts and collected files.
---@param folder outlast.Folder
---@return integer
local function progress_in(folder)
  local _, results = failure.catch(Results.open, folder.name)
  local tally = results and results:tally()
  return tally and tally.total - tally.missed + #tables.keys(results:collections()) or 0
end

--- Submits the job that continues this task. Slurm cancels a failed plan's array, so that is also
--- resubmitted. A job for another node does not wait for this job, which a wedge may keep alive.
---@param campaign outlast.Campaign
---@param continues "later"|"elsewhere"
local function submit_successor(campaign, continues)
  local job = slurm.this_job()
  local after = continues == "later" and "afterany:" .. job.id or nil
  local stage, shards = job.shard and "shard" or "plan", job.shard and { job.shard }
  local id = slurm.submit(campaign, { stage = stage, shards = shards, after = after })
  if not shards then
    after = "afterok:" .. id
    slurm.submit(campaign, { stage = "shard", shards = campaign:indices(), after = after })
  end
  say("job %s takes over", id)
end

--- Calls `action`, which launches the task's run, and then submits the next job if one is needed.
---@param campaign outlast.Campaign
---@param action fun(notes: outlast.TaskNotes): outlast.Outcome
---@return integer status
local function run_task(campaign, action)
  local job, order = slurm.this_job(), campaign.spec
  local notes = campaign:notes(job.shard)
  say("job %s on %s", job.id, job.node)
  local problem, made = failure.catch(action, notes)
  local ended = { status = (problem or made).status, stop = made and made.stop }
  if problem then
    console.write(("outlast: %s\n"):format(words.plain(problem.message)))
    local is_gpu_failure = problem.status == failure.status.gpu -- the cause is on line 2
    ended.message = problem.message:match(is_gpu_failure and "\n([^\n]*)" or "^[^\n]*") or "no GPU"
  end
  if ended.status > 128 then
    ended.eviction = select(2, failure.catch(slurm.eviction)) or "cancellation"
  end

  if notes.counted < #order.rounds then
    notes.counted, notes.handovers, notes.idle = #order.rounds, 0, 0
  end
  local progress = progress_in(campaign:folder(job.shard))
  notes.idle, notes.progress = progress > notes.progress and 0 or notes.idle + 1, progress
  local next_job = next_job_for(ended, notes, order.handovers)
  if next_job.node_fault then
    campaign:mark_faulty(job.node, job.shard, next_job.node_fault)
    notes.handovers = notes.handovers + 1
  end
  local entry = { job = job.id, node = job.node, status = ended.status, ending = next_job.ending }
  table.insert(notes.history, entry)
  campaign:save_notes(job.shard, notes) -- first, because the next job reads them as it starts
  local rejection = next_job.continues
    and failure.catch(submit_successor, campaign, next_job.continues)
  if rejection then
    local lost = "no job could take over (%s): %s"
    entry.ending = lost:format(next_job.node_fault or ended.eviction, rejection.message)
    campaign:save_notes(job.shard, notes)
  end
  say("job %s: %s", job.id, entry.ending)
  return ended.status
end

--- Combines the options of several rounds, as consecutive launches would apply them.
---@param rounds outlast.Options[]
---@return outlast.Options
local function combine(rounds)
  local options = {}
  for _, round in ipairs(rounds) do
    options.defer = not round.include_deferred and options.defer or nil
    for name, value in pairs(round) do
      local earlier = type(value) == "table" and name ~= "command" and options[name]
      local add = name == "env" and tables.overlay or tables.join
      options[name] = earlier and add(earlier, value) or value
    end
  end
  return options
end

---@param campaign outlast.Campaign
---@return boolean?
local function allows_known(campaign)
  return combine(tables.join({ campaign.spec.options }, campaign.spec.rounds)).allow_known
end

--- Excluded and deferred tests get a shard too, because a resume may include them. So does a file
--- that could not be collected: its shard, or a resume, tries to collect it again.
---@param campaign outlast.Campaign
local function divide_tests(campaign)
  local results = Results.open_restored(campaign:folder().name)
  local frozen = results:last("launch").durations
  local durations = frozen and Durations.new(results.folder:read_frozen_list(frozen))
  local nodes = tables.join(results:list("missed"):ids(), results:list("failures"):ids())
  campaign:save_parts(share.split(nodes, campaign.spec.shards, durations))
end

--- A file that cannot be collected is only a result. The job exits 0, so that the shards start.
function jobs.plan(campaign)
  local status = campaign:parts() and failure.status.ok
    or run_task(campaign, function()
      local rounds = tables.overlay(campaign.spec.rounds, { campaign.spec.options })
      local options = tables.overlay(combine(rounds), {
        out = campaign:folder().name,
        resume = true,
        collect_only = true,
        take_collected = function() end,
      })
      local made = run.start(options, { request = "plan" })
      if made.status == failure.status.no_tests then
        error(failure.new("no tests were selected", made.status))
      elseif made.status <= failure.status.bad then
        divide_tests(campaign)
      end
      return made
    end)
  return status == failure.status.bad and failure.status.ok or status
end

function jobs.shard(campaign)
  local index, rounds = slurm.this_job().shard, campaign.spec.rounds
  local nodes, folder = (campaign:parts() or {})[index], campaign:folder(index)
  if not nodes then
    failure.raise("%s has no plan for shard %s", campaign.name, index)
  elseif not nodes[1] then
    say("shard %d has no tests", index)
    return failure.status.ok
  end
  return run_task(campaign, function(notes)
    -- A flag such as --include-excluded applies to one launch, and not to later launches.
    local first = folder:has_run() and notes.round + 1 or 1
    local options = combine(table.move(rounds, first, #rounds, 1, {}))
    options.allow_known = allows_known(campaign)
    local _ <close> = failure.finally(function()
      notes.round = #rounds
    end)
    if folder:has_run() then
      return run.resume(folder.name, options)
    end
    return run.start(tables.overlay(options, { out = folder.name }), {
      request = "shard",
      inherit = function()
        return rerun.inheritance(Results.open_restored(campaign:folder().name), nodes)
      end,
    })
  end)
end

--- A shard that was interrupted has not judged its failures, so none of them is allowed.
---@param read outlast.Merged
---@return boolean
local function is_all_allowed(read)
  return not read:list():matching("not-known")[1]
    and not tables.any(read:list "failures", function(result)
      return not read:source_of(result).run_events:latest("allowed")[1]
    end)
end

--- A job submits its successor before it ends, so every unfinished task is in the queue by now.
function jobs.merge(campaign)
  local unfinished = {}
  for _, job in ipairs(slurm.jobs(campaign)) do
    unfinished[job.id] = job.stage ~= "merge" or nil
  end
  if next(unfinished) then
    local after = "afterany:" .. table.concat(tables.keys(unfinished), ":")
    local rejection, id = failure.catch(slurm.submit, campaign, { stage = "merge", after = after })
    if not rejection then
      say("some tasks have not ended: job %s will merge after them", id)
      return failure.status.ok
    end
    say("warning: merging now, although some tasks have not ended: %s", rejection.message)
  end

  local _ <close> = file.lock(campaign:file ".merging")
  local readable = tables.without(campaign:sources(), function(name)
    local problem = failure.catch(function()
      Results.open(name):close()
    end)
    if problem then
      say("warning: the tests of %s count as missed: %s", name, problem.message)
    end
    return problem
  end)
  local merged, read = campaign:file "merged", sources.read(readable, {})
  campaign:remove_merge()
  local made = save_merge(read, merged)
  for format, name in pairs(Campaign.REPORTS) do
    file.write(campaign:file(name), formats.of_sources({ merged }, format, {})())
  end
  local plan = read.sources[1].run_events
  local junit_path = plan and (plan:last "survey" or {}).junit
  if junit_path then
    reports.write_junit(junit_path, read)
  end
  local has_incidents = tables.any(read.summaries, function(summary)
    return #(summary.incidents or {}) > (summary.known_incidents or 0)
  end)
  local has_bad = made.bad > 0 and not (allows_known(campaign) and is_all_allowed(read))
  local is_bad = has_bad or has_incidents or not campaign:parts()
  return is_bad and failure.status.bad or failure.status.ok
end

---@param name string the campaign's folder
---@param stage outlast.JobKind
---@return integer status
local function run_job(name, stage)
  slurm.this_job() -- fails outside a job
  return jobs[stage](Campaign.open_restored(name))
end

---@type outlast.Observer
local plan_observer = {
  surveyed = function(_, survey)
    if survey.coverage then
      failure.refuse "pytest-cov cannot combine the coverage of shards: add `-- --no-cov`"
    end
  end,
}

return { run = run_job, plan_observer = plan_observer }
