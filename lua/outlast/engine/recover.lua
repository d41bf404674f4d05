--- Restores the state of a run at the start of a launch, even if the previous launch was killed.
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local gates = require "outlast.engine.health.gates"
local hosts = require "outlast.gpu.host"
local quarantine = require "outlast.engine.quarantine"
local stopping = require "outlast.engine.stopping"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"
local words = require "outlast.util.words"

local recover = {}

--- A path in the run folder. If outlast dies, each surviving keeper adds its worker's name to this
--- file, which shows that the host stayed up.
---@param host outlast.HostRecord
---@return string
function recover.outlived_file(host)
  return "workers/outlived-" .. words.slug(host.boot or "unknown")
end

--- Returns an earlier launch's record, and whether that launch journaled an interrupt or its
--- finish.
---@param results outlast.Results
---@param number integer
---@return outlast.LaunchRecord? earlier
---@return boolean interrupted
local function find_launch(results, number)
  local earlier, within, interrupted = nil, false, false
  for _, event in ipairs(results.events) do
    if event.event == "launch" then
      within = event.number == number
      earlier = within and event or earlier
    elseif within and (event.event == "interrupt" or event.event == "finish") then
      interrupted = true
    end
  end
  return earlier, interrupted
end

--- What happened to the host on which an attempt was left open.
---@param folder outlast.Folder
---@param attempt outlast.OpenAttempt
---@param earlier outlast.HostRecord
---@param host outlast.HostRecord the present host
---@return "stayed-up"|"rebooted"|"unknown"
local function host_status(folder, attempt, earlier, host)
  local _, names = failure.catch(file.read, folder:file(recover.outlived_file(earlier)))
  local worker = ("\n%d.%d\n"):format(attempt.open_launch, attempt.open_serial)
  if ("\n" .. (names or "")):find(worker, 1, true) then
    return "stayed-up"
  elseif earlier.name == host.name then
    return earlier.boot == host.boot and "stayed-up" or "rebooted"
  end
  -- Each container has its own name but shares the host's boot ID. Under Slurm, trust the names.
  return earlier.boot == host.boot and not os.getenv "SLURM_JOB_ID" and "stayed-up" or "unknown"
end

--- Why an open attempt may have crashed the host, or nil.
---@param folder outlast.Folder
---@param attempt outlast.OpenAttempt
---@param earlier outlast.LaunchRecord
---@param host outlast.HostRecord the present host
---@param is_lost? fun(pci: string, on_same_host: boolean): boolean given once the GPUs are checked
---@return string? why
---@return boolean? is_suspect there is not enough evidence to blame the test yet
local function find_blame(folder, attempt, earlier, host, is_lost)
  local status = host_status(folder, attempt, earlier.host, host)
  if status == "rebooted" then
    return "the host rebooted while it was running"
  end
  local used = {}
  for index in (earlier.host.boot == host.boot and attempt.gpu or ""):gmatch "%d+" do
    used[tonumber(index)] = true
  end
  for _, gpu in ipairs(earlier.gpus) do
    if used[gpu.index] and is_lost and is_lost(gpu.pci, earlier.host.name == host.name) then
      return "the runner died while it was running, and its GPU was lost"
    end
  end
  -- Each resume restarts a replay from its first test, and that test has passed before.
  if status ~= "unknown" or attempt.is_replay then
    return nil
  elseif attempt.suspect then
    return "its host stopped responding while it was running, for the second time"
  end
  return nil, true
end

--- The tests that a resume would blame or suspect, judging by the journal and this host.
---@param results outlast.Results
---@return string[]
function recover.suspects_of(results)
  local nodes, host = {}, hosts.describe()
  for _, attempt in ipairs(results:open_attempts()) do
    local earlier, interrupted = find_launch(results, attempt.open_launch)
    local blamed = attempt.open_since
      and earlier
      and not interrupted
      and find_blame(results.folder, attempt, earlier, host)
    nodes[#nodes + 1] = (blamed or attempt.suspect) and attempt.node or nil
  end
  return nodes
end

---@param launch outlast.Launch
---@param attempt outlast.OpenAttempt
---@param reason string
---@param suspect? boolean
local function abandon(launch, attempt, reason, suspect)
  local record = { event = "abandon", reason = reason, suspect = suspect }
  record.node, record.arm, record.trial = attempt.node, attempt.arm, attempt.trial
  launch:append(record)
end

--- Closes the open attempts in the journal. A launch that failed a health check closes only the
--- suspect attempts, since the next reboot may give more evidence about the others.
---@param launch outlast.Launch
---@param failed outlast.CheckResult[] the health checks that this launch has failed
---@return table<string, true> suspects the nodes that must each run alone, before any other
function recover.open_attempts(launch, failed)
  local suspects, blamed, uncertain, reason = {}, {}, {}, ""
  local function is_lost(pci, on_same_host)
    return gates.is_lost(launch, failed, pci, on_same_host)
  end
  for _, attempt in ipairs(launch.results:open_attempts()) do
    suspects[test_ids.trial_key(attempt)] = attempt.suspect or nil
    if attempt.unsettled then
      launch:append(launch.results:get(attempt.node) --[[@as table]])
    elseif attempt.open_since then
      local earlier, interrupted = find_launch(launch.results, attempt.open_launch)
      local why, is_suspect
      if earlier and not interrupted then
        why, is_suspect = find_blame(launch.folder, attempt, earlier, launch.record.host, is_lost)
      end
      if why then
        blamed[#blamed + 1], reason = attempt, why
      elseif is_suspect then
        uncertain[#uncertain + 1] = attempt
      elseif not failed[1] then
        abandon(launch, attempt, interrupted and "interrupted" or "left-open")
      end
    end
  end

  if #blamed == 1 and not blamed[1].is_granted then
    quarantine.add(launch, blamed[1].node, reason)
    launch:record_missed(blamed[1], "host-lost", reason)
  else
    uncertain = tables.join(blamed, uncertain)
  end
  for _, attempt in ipairs(uncertain) do
    abandon(launch, attempt, "left-open", true)
    suspects[test_ids.trial_key(attempt)] = true
  end
  if uncertain[1] then
    local notice = "%s may have crashed the host: each runs first, and alone"
    launch.progress:say(notice:format(words.count(#uncertain, "test")))
  end
  return suspects
end

--- Each of these records shows that the launch had handled all rules that fired before the record.
local AFTER_FIRINGS = tables.set { "start", "attempt", "defer", "finish" }

--- The number of the first launch after the last stop. The state of the stop rules starts there.
---@param launch outlast.Launch
---@return integer
local function first_launch_since_stop(launch)
  local current, first = 0, 1
  for _, event in ipairs(launch.results.events) do
    current = event.event == "launch" and event.number or current
    first = event.event == "stop" and current + 1 or first
  end
  return first
end

--- Rebuilds the state of the rules from the journal. If outlast was killed between a result and the
--- stop or deferral that the result triggered, that stop or deferral happens now.
---@param launch outlast.Launch
function recover.rules(launch)
  local evaluator, first = launch.evaluator, first_launch_since_stop(launch)
  evaluator.totals.free_disk = file.free_bytes(launch.folder:file ".")
  evaluator:halt()
  launch.journal:flush()
  for record in launch.results:records_for_rules(evaluator:needs_good_results()) do
    if AFTER_FIRINGS[record.event] then
      evaluator:take_firings()
    end
    evaluator:add(record)
    if evaluator.broken then
      break
    elseif record.event == "launch" and record.number == first then
      evaluator:restart()
    end
  end
  stopping.check(launch)
end

return recover
