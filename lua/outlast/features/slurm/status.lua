--- The status of a campaign, from its folder and from Slurm's queue.
local Campaign = require "outlast.store.campaign"
local Merged = require "outlast.query.merged"
local Results = require "outlast.store.results"
local eta = require "outlast.model.eta"
local failure = require "outlast.util.failure"
local outcome = require "outlast.query.outcome"
local phrases = require "outlast.text.phrases"
local slurm = require "outlast.features.slurm.commands"
local states = require "outlast.model.states"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local status = {}

--- The plan or one shard. Once it has a run, it has that run's status too.
---@class outlast.TaskStatus: outlast.Status
---@field shard? integer
---@field state string
---@field planned? integer
---@field uncollected? integer files
---@field job? outlast.Job
---@field history table[]
---@field problem? string why its run cannot be read

---@class outlast.CampaignStatus: outlast.Status
---@field plan outlast.TaskStatus
---@field shards outlast.TaskStatus[]
---@field jobs outlast.Job[]
---@field sick_nodes table<string, string>
---@field slurm_problem? string why Slurm's queue could not be read
---@field merged? string the folder

--- A run in one of these states is lost if it has no job: nothing will continue it.
local LOST = tables.set { "killed", "interrupted", "unfinished", "planned" }

---@param campaign outlast.Campaign
---@param index? integer
---@param jobs? outlast.Job[] nil if they are unknown
---@param parts? string[][]
---@return outlast.TaskStatus
local function task_status(campaign, index, jobs, parts)
  local folder, task = campaign:folder(index), {}
  local problem = folder:has_run()
    and failure.catch(function()
      local results = Results.open(folder.name)
      local uncollected = 0
      for _, collected in pairs(results:collections()) do
        uncollected = uncollected + (collected.state == "error" and 1 or 0)
      end
      task = tables.overlay(outcome.status_of(results), { uncollected = uncollected })
      results:close()
    end)
  task.shard, task.history = index, campaign:notes(index).history
  task.planned, task.problem = index and parts and #parts[index], problem and problem.message or nil
  for _, job in ipairs(jobs or {}) do
    local is_own = job.stage == (index and "shard" or "plan") and job.shard == index
    task.job = is_own and (not task.job or job.state ~= "COMPLETING") and job or task.job
  end
  if task.planned == 0 or parts and not index then
    task.state = "finished"
  elseif task.job and task.state ~= "running" then
    task.state = task.job.state == "PENDING" and "queued" or "running"
  elseif not task.state or LOST[task.state] then
    task.state = jobs and "lost" or task.state or "unknown"
  end
  return task
end

---@param name string
---@return outlast.CampaignStatus
---@return outlast.Tally
function status.of(name)
  local campaign = Campaign.open(name)
  -- Read the queue first. Otherwise a job that ends between the two reads would seem lost.
  local problem, jobs = failure.catch(slurm.jobs, campaign)
  if problem and problem.status > 128 then
    error(problem)
  end
  local parts, readable, seen = campaign:parts(), {}, {}
  local sums = { elapsed = 0, incidents = 0, running = {}, gpu_events = {}, launches = 0 }
  local plan = task_status(campaign, nil, jobs, parts)
  local shards = tables.map(campaign:indices(), function(index)
    return task_status(campaign, index, jobs, parts)
  end)
  for _, task in ipairs(tables.join({ plan }, shards)) do
    readable[#readable + 1] = task.totals and campaign:folder(task.shard).name
    seen[task.state] = true
    for field, sum in pairs(sums) do
      sums[field] = type(sum) == "table" and tables.join(sum, task[field] or {})
        or sum + (task[field] or 0)
    end
  end
  local merged = readable[1] and Merged.read(readable)
  local tally = merged and merged:tally() or states.empty_tally()
  local is_running = seen.running
    or tables.any(jobs or {}, function(job)
      return job.state ~= "PENDING"
    end)
  local is_live = is_running or (jobs or {})[1] ~= nil
  return tables.overlay(outcome.counts_of(tally, is_live), sums, {
    kind = "campaign",
    eta = eta.of_parts(shards, tally.pending),
    state = is_running and "running"
      or (jobs or {})[1] and "queued"
      or (seen.lost or seen.stopped or tally.pending > 0 or not parts) and "unfinished"
      or "finished",
    plan = plan,
    shards = shards,
    jobs = jobs or {},
    sick_nodes = campaign:faulty_nodes(),
    slurm_problem = problem and problem.message,
    merged = campaign:is_merged() and campaign.name .. "/merged" or nil,
  }),
    tally
end

---@param task outlast.TaskStatus
---@return string[]
local function row_of(task)
  local job, last = task.job, task.history[#task.history]
  local done = task.totals and task.shard and words.number(task.totals.total - task.pending) or "0"
  local total = math.max(task.planned or 0, (task.totals or {}).total or 0)
  local place = job and (job.node and "on " .. job.node or job.reason and "(" .. job.reason .. ")")
  local array_suffix = task.shard and "_" .. task.shard or ""
  local note = task.problem
    or last and task.state ~= "finished" and ("%s: %s"):format(last.node, last.ending)
  return {
    task.shard and "  shard " .. task.shard or "  plan",
    task.state,
    task.planned and ("%s of %s"):format(done, words.number(total)) or "",
    job and words.trim(("job %s%s %s"):format(job.id, array_suffix, place or "")) or "",
    words.line(note or "", 200),
  }
end

---@param current outlast.CampaignStatus
---@param name string
---@param tally outlast.Tally
---@return string
function status.describe(current, name, tally)
  local rows = tables.map(tables.join({ current.plan }, current.shards), row_of)
  local text = { words.line(("%s: %s"):format(name, current.state)) }
  text[2] = current.plan.state == "finished" and phrases.done(tally, "test", current.eta) or nil
  text = tables.join(text, phrases.columns(rows))
  text[#text + 1] = current.incidents > 0 and words.count(current.incidents, "incident") or nil
  for node, why in tables.sorted(current.sick_nodes) do
    text[#text + 1] = words.line(("Node %s gets no more jobs: %s"):format(node, why), 300)
  end
  text[#text + 1] = current.slurm_problem
    and words.line("Slurm's queue is unknown: " .. current.slurm_problem, 300)
  if current.state == "unfinished" then
    text[#text + 1] = words.line(("The jobs' output is in %s/logs"):format(name))
    text[#text + 1] = "To resume: outlast resume " .. words.quote(name)
  elseif current.state == "finished" and not current.merged then
    text[#text + 1] = "To merge the current results: outlast resume " .. words.quote(name)
  end
  if current.merged and not current.jobs[1] then
    text[#text + 1] = words.line("Merged into " .. current.merged)
  end
  return table.concat(text, "\n")
end

return status
