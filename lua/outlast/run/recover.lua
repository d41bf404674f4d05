--- Picking up where the last launch left off, however it ended.
local file = require "outlast.core.file"
local gates = require "outlast.health.gates"
local hosts = require "outlast.run.host"
local quarantine = require "outlast.run.quarantine"
local stopping = require "outlast.run.stopping"
local tables = require "outlast.tables"
local vocabulary = require "outlast.vocabulary"
local words = require "outlast.words"

local recover = {}

--- A test that is in progress this many times when the runner dies is taken to be the cause.
local MOST_LEFT_OPEN = 3

--- An earlier launch's record, and whether it knew that it was ending.
---@param results outlast.Results
---@param number integer
---@return outlast.LaunchRecord? earlier
---@return boolean interrupted
local function circumstances(results, number)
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

--- Why an attempt that was left open may have taken the host down, or nil.
---@param loose outlast.LooseEnd
---@param earlier outlast.LaunchRecord
---@param host outlast.HostRecord this one
---@param is_lost? fun(pci: string, on_same_host: boolean): boolean if the GPUs have been examined
---@return string?
local function suspicion(loose, earlier, host, is_lost)
  if earlier.host.name == host.name and earlier.host.boot ~= host.boot then
    return "the host rebooted while it was running"
  end
  -- Each container has a name of its own, but the host's boot ID.
  local used = {}
  for index in (earlier.host.boot == host.boot and loose.gpu or ""):gmatch "%d+" do
    used[tonumber(index)] = true
  end
  for _, gpu in ipairs(earlier.gpus or {}) do
    if used[gpu.index] and is_lost and is_lost(gpu.pci, earlier.host.name == host.name) then
      return "the runner died while it was running, and its GPU was lost"
    end
  end
  -- A replay starts again from its first test at each resume, and that test has ended well before.
  if loose.left_open + 1 >= MOST_LEFT_OPEN and not loose.is_replay then
    return ("the runner died %d times while it was running"):format(loose.left_open + 1)
  end
  return nil
end

--- The tests that a resume would accuse or suspect, as far as the journal and this host can tell.
---@param results outlast.Results
---@return string[]
function recover.under_suspicion(results)
  local nodes, host = {}, hosts.describe()
  for _, loose in ipairs(results:loose_ends()) do
    local earlier, interrupted = circumstances(results, loose.open_launch)
    local accused = loose.open_since
      and earlier
      and not interrupted
      and suspicion(loose, earlier, host)
    nodes[#nodes + 1] = (accused or loose.suspect) and loose.node or nil
  end
  return nodes
end

---@param launch outlast.Launch
---@param loose outlast.LooseEnd
---@param reason string
---@param suspect? boolean
local function abandon(launch, loose, reason, suspect)
  local record = { event = "abandon", node = loose.node, arm = loose.arm, trial = loose.trial }
  launch:append(tables.overlay(record, { reason = reason, suspect = suspect }))
end

--- Closes the attempts that the journal leaves open. A launch that is about to be refused closes
--- only those under suspicion: the reboot that comes next may yet say more about the others.
---@param launch outlast.Launch
---@param failed outlast.Diagnosis[] the health checks that this launch has failed
---@return table<string, true> suspects the nodes that must each run alone, before any other
function recover.loose_ends(launch, failed)
  local suspects, accused = {}, {}
  local function is_lost(pci, on_same_host)
    return gates.is_lost(launch, failed, pci, on_same_host)
  end
  for _, loose in ipairs(launch.results:loose_ends()) do
    suspects[vocabulary.subject_of(loose)] = loose.suspect or nil
    if loose.unsettled then
      launch:append(launch.results:get(loose.node) --[[@as table]])
    elseif loose.open_since then
      local earlier, interrupted = circumstances(launch.results, loose.open_launch)
      local why = earlier
        and not interrupted
        and suspicion(loose, earlier, launch.record.host, is_lost)
      if why then
        accused[#accused + 1] = { loose = loose, why = why }
      elseif not failed[1] then
        local reason = interrupted and "interrupted" or "left-open"
        abandon(launch, loose, reason)
      end
    end
  end

  if #accused == 1 then
    quarantine.add(launch, accused[1].loose.node, accused[1].why)
    launch:miss(accused[1].loose, "host-lost", accused[1].why)
  elseif #accused > 1 then
    for _, each in ipairs(accused) do
      abandon(launch, each.loose, "left-open", true)
      suspects[vocabulary.subject_of(each.loose)] = true
    end
    local notice = "%s may have taken the host down: each runs alone first"
    launch.progress:say(notice:format(words.count(#accused, "test")))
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
  local referee, first = launch.referee, first_launch_since_stop(launch)
  referee.standing.free_disk = file.free_bytes(launch.folder.path)
  referee:halt()
  for record in launch.results:records() do
    if MOVED_ON[record.event] then
      referee:take_firings()
    end
    referee:add(record)
    if referee.broken then
      break
    elseif record.event == "launch" and record.number == first then
      referee:restart()
    end
  end
  stopping.act(launch)
end

return recover
