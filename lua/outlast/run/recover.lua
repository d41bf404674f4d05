--- Picking up where the last launch left off, however it ended.
local file = require "outlast.core.file"
local stopping = require "outlast.run.stopping"
local tables = require "outlast.tables"
local words = require "outlast.words"

local recover = {}

--- A test that is in progress this many times when the runner dies is taken to be the cause.
local MOST_LEFT_OPEN = 3

--- Whether an earlier launch knew that it was ending, and whether its host has rebooted since.
---@param launch outlast.Launch
---@param number integer the earlier launch's
---@return boolean interrupted
---@return boolean rebooted
local function circumstances(launch, number)
  local host, within = launch.record.host, false
  local interrupted, rebooted = false, false
  for _, event in ipairs(launch.results.events) do
    if event.event == "launch" then
      within = event.number == number
      rebooted = rebooted
        or within and event.host.name == host.name and event.host.boot ~= host.boot
    elseif within and (event.event == "interrupt" or event.event == "finish") then
      interrupted = true
    end
  end
  return interrupted, rebooted
end

--- Why an attempt that was left open may have taken the host down, or nil.
---@param loose outlast.LooseEnd
---@param rebooted boolean
---@return string?
local function suspicion(loose, rebooted)
  if rebooted then
    return "the host rebooted while it was running"
  elseif loose.left_open + 1 >= MOST_LEFT_OPEN then
    return ("the runner died %d times while it was running"):format(loose.left_open + 1)
  end
  return nil
end

--- Closes every attempt that the journal leaves open.
---@param launch outlast.Launch
---@return table<string, true> suspects the nodes that must each run alone, before any other
function recover.loose_ends(launch)
  local suspects, accused = {}, {}
  for _, loose in ipairs(launch.results:loose_ends()) do
    suspects[loose.node] = loose.suspect or nil
    if loose.unsettled then
      launch:append(launch.results:get(loose.node) --[[@as table]])
    elseif loose.open_since then
      local interrupted, rebooted = circumstances(launch, loose.open_launch)
      local why = not interrupted and suspicion(loose, rebooted)
      if why then
        accused[#accused + 1] = { node = loose.node, why = why }
      else
        local reason = interrupted and "interrupted" or "left-open"
        launch:append { event = "abandon", node = loose.node, reason = reason }
      end
    end
  end

  if #accused == 1 then
    launch:miss(accused[1].node, "host-lost", accused[1].why)
    launch.progress:say(("quarantined %s: %s"):format(accused[1].node, accused[1].why))
  elseif #accused > 1 then
    for _, each in ipairs(accused) do
      launch:append { event = "abandon", node = each.node, reason = "left-open", suspect = true }
      suspects[each.node] = true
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
