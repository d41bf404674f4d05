--- `outlast status`.
local Campaign = require "outlast.store.campaign"
local Results = require "outlast.store.results"
local json = require "outlast.core.json"
local outcome = require "outlast.query.outcome"
local phrases = require "outlast.text.phrases"
local system = require "outlast.core.system"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

--- A look at a campaign asks Slurm's controller, which everybody shares.
local WATCH_SECONDS, CAMPAIGN_WATCH_SECONDS = 1, 10

local CAN_GO_ON = tables.set { "killed", "interrupted", "stopped", "unfinished" }

---@param status outlast.Status
---@param results outlast.Results
---@param tally outlast.Tally
---@return string
local function describe(status, results, tally)
  local folder = results.folder.name
  local where = status.pid and (" on %s as pid %d"):format(status.host, status.pid) or ""
  local text = { words.line(("%s: %s%s"):format(folder, status.state, where)) }
  text[2] = phrases.done(tally, results.kind.trial_mode and "trial" or "test")
  text[#text + 1] = tally.missed > tally.pending
      and "For why tests are missed: outlast report " .. words.quote(folder)
    or nil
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
  if CAN_GO_ON[status.state] and results.folder.path then
    text[#text + 1] = "To go on: outlast resume " .. words.quote(folder)
  end
  return table.concat(text, "\n")
end

---@param name string
---@return outlast.Status
---@return string text
---@return number? seconds until the next look, if it is still going
local function look_at_run(name)
  local results = Results.view(name)
  local status, tally = outcome.status_of(results)
  local text = describe(status, results, tally)
  results:close()
  return status, text, results.live and WATCH_SECONDS or nil
end

---@param name string
local function look_at_campaign(name)
  local campaigns = require "outlast.features.slurm.status"
  local status, tally = campaigns.of(name)
  local is_going = status.state == "running" or status.state == "queued"
  return status, campaigns.describe(status, name, tally), is_going and CAMPAIGN_WATCH_SECONDS or nil
end

--- A hang changes no count, so it is shown at 4 s, at 8 s, at 16 s and so on.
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
  local look, shown = Campaign.is_at(arguments.folder) and look_at_campaign or look_at_run, nil
  repeat
    local status, text, seconds = look(arguments.folder)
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

---@param parser table
---@return outlast.Handlers
return function(parser)
  local command = parser:command("status"):summary "Say how far a run has got."
  command:description "Says how a run stands, with its counts and the tests in progress."
  command:argument("folder", "The run folder."):argname "RUN"
  command:flag("--watch", "Print it again whenever the counts change, until the run ends.")
  command:flag("--json", "Print one line of JSON each time.")
  return { status = status_command }
end
