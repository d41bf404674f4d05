--- `outlast status`.
local Campaign = require "outlast.store.campaign"
local Results = require "outlast.store.results"
local json = require "outlast.core.json"
local outcome = require "outlast.query.outcome"
local phrases = require "outlast.text.phrases"
local system = require "outlast.core.system"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

---@type outlast.Commands
local commands = {}

--- A campaign is polled less often, because each poll queries the shared Slurm controller.
local WATCH_SECONDS, CAMPAIGN_WATCH_SECONDS = 1, 10

local RESUMABLE = tables.set { "killed", "interrupted", "stopped", "unfinished" }

---@param status outlast.Status
---@param results outlast.Results
---@param tally outlast.Tally
---@return string
local function describe(status, results, tally)
  local folder = results.folder.name
  local where = status.pid and (" on %s as pid %d"):format(status.host, status.pid) or ""
  local text = { words.line(("%s: %s%s"):format(folder, status.state, where)) }
  text[2] = phrases.done(tally, results.kind.trial_mode and "trial" or "test", status.eta)
  local progress = results.kind.trial_mode and results.kind.trial_mode().progress
  text[#text + 1] = progress and progress(results)
  if tally.missed > tally.pending then
    text[#text + 1] = "To see why tests are missed: outlast report " .. words.quote(folder)
  end
  text[#text + 1] = status.incidents > 0 and words.count(status.incidents, "incident") or nil
  for _, event in ipairs(status.gpu_events) do
    text[#text + 1] = phrases.gpu_event(event, folder)
  end
  for _, health in ipairs(results:latest "health") do
    text[#text + 1] = health.occasion == "start" and not health.healthy and phrases.refusal(health)
      or nil
  end
  text[#text + 1] = status.stop and phrases.stop(status.stop)
  for _, test in ipairs(status.running) do
    text[#text + 1] =
      words.line(phrases.activity(test.node .. (test.arm and " under " .. test.arm or ""), test))
  end
  if RESUMABLE[status.state] and results.folder.path then
    text[#text + 1] = "To resume: outlast resume " .. words.quote(folder)
  end
  return table.concat(text, "\n")
end

--- After the first poll, a watch reads only what is new in the journal.
---@param is_watch boolean
---@return fun(name: string): outlast.Status, string, number? # also the seconds until the next poll
local function run_poller(is_watch)
  local results
  return function(name)
    if results and (results.folder:first_record() or {}).time == results.run.time then
      results.live = results.folder:is_in_use()
      results:follow()
    else
      results = is_watch and Results.view(name) or Results.skim(name)
    end
    local status, tally = outcome.status_of(results)
    return status, describe(status, results, tally), results.live and WATCH_SECONDS or nil
  end
end

---@param name string
local function poll_campaign(name)
  local campaigns = require "outlast.features.slurm.status"
  local status, tally = campaigns.of(name)
  local is_live = status.state == "running" or status.state == "queued"
  return status, campaigns.describe(status, name, tally), is_live and CAMPAIGN_WATCH_SECONDS or nil
end

--- A hang changes no count, so the status is also printed each time the longest running test's
--- time doubles: at 4 s, 8 s, 16 s and so on.
---@param running? { seconds: number }[]
---@return integer
local function doublings(running)
  local longest = 2
  for _, test in ipairs(running or {}) do
    longest = math.max(longest, test.seconds)
  end
  return math.floor(math.log(longest, 2))
end

---@param arguments table
local function status_command(arguments)
  local poll = Campaign.is_at(arguments.folder) and poll_campaign or run_poller(arguments.watch)
  local shown
  repeat
    local status, text, seconds = poll(arguments.folder)
    local jobs = (status --[[@as outlast.CampaignStatus]]).jobs or {}
    local summary =
      json.encode { status.state, status.totals, status.incidents, #status.gpu_events, jobs }
    summary = arguments.json and summary or summary .. doublings(status.running)
    if summary ~= shown then
      io.stdout:write(arguments.json and json.encode(status) or text, "\n")
      shown = summary
    end
    seconds = arguments.watch and io.stdout:flush() and seconds
    system.sleep(seconds or 0)
  until not seconds
end

function commands.status(command)
  command:description "Shows the state of a run, its counts and the tests in progress."
  command:argument("folder", "The run folder."):argname "RUN"
  command:flag("--watch", "Print it again whenever the counts change, until the run ends.")
  command:flag("--json", "Print one line of JSON each time.")
  return status_command
end

return commands
