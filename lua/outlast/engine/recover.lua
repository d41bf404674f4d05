--- Picking up where the last launch left off, however it ended.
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

--- Within the run folder. A keeper that outlives its runner adds its worker's name to this file.
---@param host outlast.HostRecord
---@return string
function recover.outlived_file(host)
  return "workers/outlived-" .. words.slug(host.boot or "unknown")
end

--- An earlier launch's record, and whether it knew that it was ending.
---@param results outlast.Results
---@param number integer
---@return outlast.LaunchRecord? earlier
---@return boolean interrupted
local function conditions(results, number)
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

--- What became of the host on which an attempt was left open.
---@param folder outlast.Folder
---@param loose outlast.OpenAttempt
---@param earlier outlast.HostRecord
---@param host outlast.HostRecord this one
---@return "stayed-up"|"rebooted"|"unknown"
local function fate_of_host(folder, loose, earlier, host)
  local _, names = failure.catch(file.read, folder:file(recover.outlived_file(earlier)))
  local worker = ("\n%d.%d\n"):format(loose.open_launch, loose.open_serial)
  if ("\n" .. (names or "")):find(worker, 1, true) then
    return "stayed-up"
  elseif earlier.name == host.name then
    return earlier.boot == host.boot and "stayed-up" or "rebooted"
  end
  -- Each container has a name of its own, but the host's boot ID. Slurm's nodes are as it says.
  return earlier.boot == host.boot and not os.getenv "SLURM_JOB_ID" and "stayed-up" or "unknown"
end

--- Why an attempt that was left open may have taken the host down, or nil.
---@param folder outlast.Folder
---@param loose outlast.OpenAttempt
---@param earlier outlast.LaunchRecord
---@param host outlast.HostRecord this one
---@param is_lost? fun(pci: string, on_same_host: boolean): boolean if the GPUs have been examined
---@return string? why
---@return boolean? is_suspect there is too little to say so yet
local function suspicion(folder, loose, earlier, host, is_lost)
  local fate = fate_of_host(folder, loose, earlier.host, host)
  if fate == "rebooted" then
    return "the host rebooted while it was running"
  end
  local used = {}
  for index in (earlier.host.boot == host.boot and loose.gpu or ""):gmatch "%d+" do
    used[tonumber(index)] = true
  end
  for _, gpu in ipairs(earlier.gpus) do
    if used[gpu.index] and is_lost and is_lost(gpu.pci, earlier.host.name == host.name) then
      return "the runner died while it was running, and its GPU was lost"
    end
  end
  -- A replay starts again from its first test at each resume, and that test has ended well before.
  if fate ~= "unknown" or loose.is_replay then
    return nil
  elseif loose.suspect then
    return "its host went silent while it was running, for the second time"
  end
  return nil, true
end

--- The tests that a resume would accuse or suspect, as far as the journal and this host can tell.
---@param results outlast.Results
---@return string[]
function recover.under_suspicion(results)
  local nodes, host = {}, hosts.describe()
  for _, loose in ipairs(results:open_attempts()) do
    local earlier, interrupted = conditions(results, loose.open_launch)
    local accused = loose.open_since
      and earlier
      and not interrupted
      and suspicion(results.folder, loose, earlier, host)
    nodes[#nodes + 1] = (accused or loose.suspect) and loose.node or nil
  end
  return nodes
end

---@param launch outlast.Launch
---@param loose outlast.OpenAttempt
---@param reason string
---@param suspect? boolean
local function abandon(launch, loose, reason, suspect)
  local record = { event = "abandon", node = loose.node, arm = loose.arm, trial = loose.trial }
  launch:append(tables.overlay(record, { reason = reason, suspect = suspect }))
end

--- Closes the attempts that the journal leaves open. A launch that is about to be refused closes
--- only those under suspicion: the reboot that comes next may yet say more about the others.
---@param launch outlast.Launch
---@param failed outlast.CheckResult[] the health checks that this launch has failed
---@return table<string, true> suspects the nodes that must each run alone, before any other
function recover.open_attempts(launch, failed)
  local suspects, accused, doubted = {}, {}, {}
  local function is_lost(pci, on_same_host)
    return gates.is_lost(launch, failed, pci, on_same_host)
  end
  for _, loose in ipairs(launch.results:open_attempts()) do
    suspects[test_ids.trial_key(loose)] = loose.suspect or nil
    if loose.unsettled then
      launch:append(launch.results:get(loose.node) --[[@as table]])
    elseif loose.open_since then
      local earlier, interrupted = conditions(launch.results, loose.open_launch)
      local why, is_suspect
      if earlier and not interrupted then
        why, is_suspect = suspicion(launch.folder, loose, earlier, launch.record.host, is_lost)
      end
      if why then
        accused[#accused + 1] = { loose = loose, why = why }
      elseif is_suspect then
        doubted[#doubted + 1] = { loose = loose }
      elseif not failed[1] then
        local reason = interrupted and "interrupted" or "left-open"
        abandon(launch, loose, reason)
      end
    end
  end

  if #accused == 1 then
    quarantine.add(launch, accused[1].loose.node, accused[1].why)
    launch:miss(accused[1].loose, "host-lost", accused[1].why)
  else
    doubted = tables.join(accused, doubted)
  end
  for _, each in ipairs(doubted) do
    abandon(launch, each.loose, "left-open", true)
    suspects[test_ids.trial_key(each.loose)] = true
  end
  if doubted[1] then
    local notice = "%s may have taken the host down: each runs alone first"
    launch.progress:say(notice:format(words.count(#doubted, "test")))
  end
  return suspects
end

--- Records which show that the launch of that time got past whatever had fired before them.
local MOVED_ON = tables.set { "start", "attempt", "defer", "finish" }

--- The number of the launch that followed the last stop: the stop rules' state begins there.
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

--- Rebuilds the rules' state by replaying the journal. If the runner was killed between a result
--- and the stop or deferral that it called for, that happens now.
---@param launch outlast.Launch
function recover.rules(launch)
  local evaluator, first = launch.evaluator, first_launch_since_stop(launch)
  evaluator.totals.free_disk = file.free_bytes(launch.folder:file ".")
  evaluator:halt()
  launch.journal:flush()
  for record in launch.results:records() do
    if MOVED_ON[record.event] then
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
