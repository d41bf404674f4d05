--- All the Slurm commands that a campaign runs.
local command = require "outlast.util.command"
local failure = require "outlast.util.failure"
local system = require "outlast.core.system"
local tables = require "outlast.util.tables"
local visibility = require "outlast.model.visibility"
local words = require "outlast.util.words"

local slurm = {}

local COMMAND_SECONDS = 120

---@alias outlast.JobKind "plan"|"shard"|"merge"

---@type outlast.JobKind[]
slurm.STAGES = { "plan", "shard", "merge" }

---@class outlast.JobRequest
---@field stage outlast.JobKind
---@field shards? integer[] the array's indices
---@field after? string a dependency, such as "afterok:12"
---@field env? table<string, string> secrets, passed in the environment and never written to a file

--- A job that is queued or running; for an array, one task.
---@class outlast.Job
---@field id string of the array, if it is in one
---@field stage outlast.JobKind
---@field shard? integer
---@field state string Slurm's, such as PENDING
---@field node? string
---@field reason? string why it waits

--- The options of sbatch that would break a campaign, with their other spellings, and why.
local FORBIDDEN = {
  array = { "the plan and merge would be arrays too", letter = "a", variable = "SBATCH_ARRAY_INX" },
  clusters = { "its jobs could not be tracked", letter = "M", variable = "SBATCH_CLUSTERS" },
  quiet = { "sbatch would not print job IDs", letter = "Q" },
  signal = { "a shard would treat the signal as a cancellation", variable = "SBATCH_SIGNAL" },
  wait = { "no job could be queued behind another", letter = "W", variable = "SBATCH_WAIT" },
}

--- These say how to connect to Slurm, and do not describe a job.
local CONNECTION_VARIABLES = tables.set { "SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_SACK_SOCKET" }

--- What squeue shows, in place of PENDING, for a job that is going back into the queue or is held.
local WAITING =
  tables.set { "REQUEUED", "REQUEUE_FED", "REQUEUE_HOLD", "RESV_DEL_HOLD", "SPECIAL_EXIT" }

---@param option string for sbatch
function slurm.check_option(option)
  for name, entry in pairs(FORBIDDEN) do
    if option:match "^%-%-([^=]+)" == name or (option:match "^%-(%a)" or "") == entry.letter then
      failure.raise("--sbatch cannot pass on %s: %s", option, entry[1])
    end
  end
end

--- sbatch passes on its environment, but a job must not inherit this job's GPUs or allocation.
---@return table<string, false>
local function removed_variables()
  local removed = {}
  for _, entry in pairs(FORBIDDEN) do
    if entry.variable then
      removed[entry.variable] = false
    end
  end
  for name in pairs(os.getenv "SLURM_JOB_ID" and system.environment() or {}) do
    if name:find "^SLURM" and not CONNECTION_VARIABLES[name] then
      removed[name] = false
    end
  end
  for _, name in ipairs(visibility.VARIABLES) do
    removed[name] = false
  end
  return removed
end

---@param arguments string[]
---@param env? table<string, string|false>
---@return string output
local function run_command(arguments, env)
  local result = command.run_outside_launch({ words = arguments, env = env }, COMMAND_SECONDS)
  if not result.ok then
    local printed = result.status ~= command.CANNOT_RUN and words.trim(result.output) or ""
    failure.raise("%s", printed ~= "" and printed or result.problem)
  end
  return result.output
end

--- The user's SQUEUE_ variables must not hide a job or change the output format.
---@param arguments string[]
---@return string output
local function squeue(arguments)
  local env = {}
  for name in pairs(system.environment()) do
    if name:find "^SQUEUE_" then
      env[name] = false
    end
  end
  return run_command(tables.join({ "squeue", "--noheader", "--all" }, arguments), env)
end

---@param campaign outlast.Campaign
---@param stage outlast.JobKind
---@return string
local function job_name(campaign, stage)
  return ("outlast-%s-%s"):format(stage, campaign.spec.id)
end

--- Such as "1-3,7".
---@param indices integer[] in order
---@return string
local function ranges(indices)
  local parts, first = {}, nil
  for position, index in ipairs(indices) do
    first = first or index
    if indices[position + 1] ~= index + 1 then
      parts[#parts + 1], first = first < index and first .. "-" .. index or index, nil
    end
  end
  return table.concat(parts, ",")
end

--- The job runs the campaign's own copy of outlast, so every Slurm node has the same version.
---@param campaign outlast.Campaign
---@param stage outlast.JobKind
---@return string
function slurm.script(campaign, stage)
  local job = { campaign:file "outlast", "submit", "--out", campaign.path, "--as-job", stage }
  return ("#!/bin/sh\nexec %s\n"):format(words.command(job))
end

--- Options are arguments, and not #SBATCH lines, so that each stays one word. The user's options
--- come first, so they cannot override what the campaign needs. sbatch uses only the last of a
--- repeated option, so the lists of --gres and --exclude are joined.
---@param campaign outlast.Campaign
---@param request outlast.JobRequest
---@return string[]
function slurm.command(campaign, request)
  local order, stage = campaign.spec, request.stage
  local arguments, resources, has_gpus = { "sbatch" }, {}, nil
  local excluded = stage == "merge" and {} or tables.keys(campaign:faulty_nodes())
  for _, option in ipairs(order.sbatch) do
    local nodes = option:match "^%-%-exclude=(.*)" or option:match "^%-x(.+)"
    local gres = option:match "^%-%-gres=(.*)"
    table.insert(nodes and excluded or gres and resources or arguments, nodes or gres or option)
    has_gpus = has_gpus
      or (gres or option:match "^%-%-tres%-per%-task=.*" or ""):find "gpu"
      or option:find "^%-%-gpus"
      or option:find "^%-G"
  end
  local gpus = stage ~= "merge" and not has_gpus and order.gpus
  resources[#resources + 1] = gpus and ("gpu:%d"):format(gpus) or nil
  local function add(format, value)
    arguments[#arguments + 1] = value and format:format(value) or nil
  end
  local logs = campaign:file("logs"):gsub("%%", "%%%%")
  add("--gres=%s", resources[1] and table.concat(resources, ","))
  add("--exclude=%s", excluded[1] and table.concat(excluded, ","))
  add("--job-name=%s", job_name(campaign, stage))
  add("--array=%s", request.shards and ranges(request.shards))
  add("--dependency=%s", request.after)
  add("--chdir=%s", order.directory)
  add("--output=%s.log", logs .. (stage == "shard" and "/shard-%a" or "/" .. stage))
  local always = { "--open-mode=append", "--requeue", "--kill-on-invalid-dep=yes", "--parsable" }
  return tables.join(arguments, always, { campaign:file(("scripts/%s.sh"):format(stage)) })
end

---@param campaign outlast.Campaign
---@param request outlast.JobRequest
---@return string id
function slurm.submit(campaign, request)
  local env = tables.overlay(removed_variables(), request.env or {})
  local output = run_command(slurm.command(campaign, request), env)
  local id = ("\n" .. output):match "\n(%d+)[;\n]"
  return id or error(failure.new("sbatch printed no job ID: " .. words.line(output, 300)))
end

---@param ids string[]
function slurm.cancel(ids)
  run_command(tables.join({ "scancel" }, ids))
end

---@param campaign outlast.Campaign
---@return outlast.Job[]
function slurm.jobs(campaign)
  local jobs = {}
  local names = tables.map(slurm.STAGES, function(stage)
    return job_name(campaign, stage)
  end)
  local output =
    squeue { "--array", "--name=" .. table.concat(names, ","), "--format=%F|%j|%K|%T|%N|%r" }
  for id, stage, task, state, node, reason in
    output:gmatch "(%d+)|outlast%-(%l+)%-%x+|(.-)|([%u_]+)|(.-)|([^\n]*)"
  do
    state = WAITING[state] and "PENDING" or state
    jobs[#jobs + 1] = {
      id = id,
      stage = stage,
      shard = math.tointeger(tonumber(task)),
      state = state,
      node = node ~= "" and node or nil,
      reason = state == "PENDING" and reason ~= "None" and reason or nil,
    }
  end
  return jobs
end

--- Within a job.
---@return { id: string, node: string, shard: integer? }
function slurm.this_job()
  local id, task = os.getenv "SLURM_JOB_ID", os.getenv "SLURM_ARRAY_TASK_ID"
  if not id then
    failure.raise "--as-job is for the scripts that `outlast submit` gives to Slurm"
  end
  return {
    id = task and ("%s_%s"):format(os.getenv "SLURM_ARRAY_JOB_ID", task) or id,
    node = os.getenv "SLURMD_NODENAME" or system.host().name,
    shard = math.tointeger(tonumber(task)),
  }
end

---@alias outlast.Eviction "time limit"|"preemption"|"requeue"|"cancellation"

--- Within a job that got a signal: asks Slurm why, because the signal is the same for every cause.
---@return outlast.Eviction
function slurm.eviction()
  local format = "--Format=Reason:|,PreemptTime:|,RestartCnt:|"
  local output = squeue { "--states=all", "--jobs=" .. slurm.this_job().id, format }
  local reason, preempted, restarts = output:match "([^|\n]*)|([^|]*)|(%d+)|"
  return (tonumber(restarts) or 0) > (tonumber(os.getenv "SLURM_RESTART_COUNT") or 0) and "requeue"
    or reason == "TimeLimit" and "time limit"
    or (preempted or ""):find "%d" and "preemption"
    or "cancellation"
end

return slurm
