--- Taking back the failures that a bad GPU may have caused: those on it since its last good check.
--- It works from the journal alone, so a resume does it for a launch that could not.
local stages = require "outlast.model.stages"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

--- A time in which a GPU may have given wrong answers.
---@class outlast.BadPeriod
---@field gpu string as its launch named it
---@field from number
---@field to? number
---@field failed? string[] the tests that had a bad attempt on it meanwhile

---@param event table
---@return boolean
local function shows_bad_gpu(event)
  if event.event == "health" then
    return event.healthy == false and not stages.is_inconclusive(event)
  end
  return event.event == "lost" and (event.reason == "wedge" or event.failed ~= nil)
end

---@param results outlast.Results
---@return outlast.BadPeriod[]
local function bad_periods(results)
  local periods, open, places = {}, {}, {}
  for _, event in ipairs(results:all("launch", "health", "lost")) do
    local place = event.gpu and places[event.gpu]
    if event.event == "launch" then
      places = {}
      for _, gpu in ipairs(event.gpus) do
        places[tostring(gpu.index)] = ("%s %s"):format(event.host.name, gpu.pci)
      end
      for _, period in pairs(open) do -- the next launch may give its name to another GPU
        period.to = period.to or event.time
      end
    elseif place and event.healthy then
      open[place] = { gpu = event.gpu, from = event.time }
    elseif open[place] and shows_bad_gpu(event) then
      open[place].to = open[place].to or event.time
      periods[#periods + 1] = tables.overlay(open[place], { failed = event.failed })
    end
  end
  return periods
end

---@param result outlast.Result
---@param period outlast.BadPeriod
---@return boolean
local function ended_in(result, period)
  local is_on_it = (",%s,"):format(result.gpu):find("," .. period.gpu .. ",", 1, true) ~= nil
  return is_on_it and result.time > period.from and result.time <= period.to
end

--- A test gets this once, since it may be what makes each GPU go bad.
---@param launch outlast.Launch
---@return boolean # whether it took any back
return function(launch)
  local results, is_settled, nodes = launch.results, {}, {}
  for _, record in ipairs(results:all "retest") do
    is_settled = tables.overlay(is_settled, tables.set(record.nodes))
  end
  local function take_back(result)
    if not (is_settled[result.node] or result.quarantined) then
      is_settled[result.node], nodes[#nodes + 1] = true, result.node
      launch:take_back(result)
    end
  end
  for _, period in ipairs(bad_periods(results)) do
    for _, result in ipairs(results:list "failures") do
      if ended_in(result, period) then
        take_back(result)
      end
    end
    -- A retry on another GPU must not make a test look flaky.
    for _, node in ipairs(period.failed or {}) do
      local result = results:get(node)
      if result and (result.flaky or result.reason == "pending" and result.attempts > 0) then
        take_back(result)
      end
    end
  end
  if nodes[1] then
    launch:append { event = "retest", nodes = nodes }
    local notice = "%s failed on a GPU that was then found bad, and will run again"
    launch.progress:say(notice:format(words.count(#nodes, "test")))
    launch:reread()
  end
  return nodes[1] ~= nil
end
