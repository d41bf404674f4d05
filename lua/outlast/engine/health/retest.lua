--- Runs again the tests that failed on a faulty GPU since its last passed check. This uses only the
--- journal, so a resume can do it for a launch that was killed.
local stages = require "outlast.model.stages"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local retest = {}

--- A period in which a GPU may have given wrong results.
---@class outlast.BadPeriod
---@field gpu string the GPU's name in that launch
---@field from number
---@field to? number
---@field failed? string[] the tests that had a bad attempt on the GPU in this period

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
  local periods, open, gpu_ids = {}, {}, {}
  for _, event in ipairs(results:all("launch", "health", "lost")) do
    local id = event.gpu and gpu_ids[event.gpu]
    if event.event == "launch" then
      gpu_ids = {}
      for _, gpu in ipairs(event.gpus) do
        gpu_ids[tostring(gpu.index)] = ("%s %s"):format(event.host.name, gpu.pci)
      end
      for _, period in pairs(open) do -- the next launch may number the GPUs differently
        period.to = period.to or event.time
      end
    elseif id and event.healthy then
      open[id] = { gpu = event.gpu, from = event.time }
    elseif open[id] and shows_bad_gpu(event) then
      open[id].to = open[id].to or event.time
      periods[#periods + 1] = tables.overlay(open[id], { failed = event.failed })
    end
  end
  return periods
end

---@param result outlast.Result
---@param period outlast.BadPeriod
---@return boolean
local function ended_in(result, period)
  local is_on_gpu = (",%s,"):format(result.gpu):find("," .. period.gpu .. ",", 1, true) ~= nil
  return is_on_gpu and result.time > period.from and result.time <= period.to
end

--- Each test is reset only once, since the test itself may be what breaks each GPU.
---@param launch outlast.Launch
---@return boolean # whether any test must run again
function retest.reset_failures(launch)
  local results, was_reset, nodes = launch.results, {}, {}
  for _, record in ipairs(results:all "retest") do
    was_reset = tables.overlay(was_reset, tables.set(record.nodes))
  end
  local function reset(result)
    if not (was_reset[result.node] or result.quarantined) then
      was_reset[result.node], nodes[#nodes + 1] = true, result.node
      launch:reset_result(result)
    end
  end
  for _, period in ipairs(bad_periods(results)) do
    for _, result in ipairs(results:list "failures") do
      if ended_in(result, period) then
        reset(result)
      end
    end
    -- A retry on another GPU must not make a test look flaky.
    for _, node in ipairs(period.failed or {}) do
      local result = results:get(node)
      if result and (result.flaky or result.reason == "pending" and result.attempts > 0) then
        reset(result)
      end
    end
  end
  if nodes[1] then
    launch:append { event = "retest", nodes = nodes }
    local notice = "%s failed on a GPU that was later found faulty, and will run again"
    launch.progress:say(notice:format(words.count(#nodes, "test")))
    launch:reread()
  end
  return nodes[1] ~= nil
end

return retest
