--- Where a run's time went. The supervisor keeps the figures (src/run/timesheet.h), and a launch
--- journals them as it goes, so that a live or a killed run has them too.
local words = require "outlast.util.words"

local timesheet = {}

--- Seconds on the clock.
---@class outlast.Timesheet
---@field testing number
---@field starts number
---@field retries number
---@field health number
---@field collecting number
---@field exits number
---@field other? number only in a sum
---@field processes integer

local PARTS = {
  { "testing", "testing" },
  { "starts", "waiting for starts" },
  { "retries", "retries" },
  { "health", "health checks" },
  { "collecting", "collecting" },
  { "exits", "waiting for exits" },
  { "other", "other" },
}

--- Nil if there are none.
---@param sheets outlast.Timesheet[]
---@param elapsed number of which whatever they leave out is `other`
---@return outlast.Timesheet?
function timesheet.sum(sheets, elapsed)
  local sum, rest = { processes = 0 }, elapsed
  for _, sheet in ipairs(sheets) do
    sum.processes = sum.processes + (math.tointeger(sheet.processes) or 0)
    for _, part in ipairs(PARTS) do
      local seconds = part[1] ~= "other" and tonumber(sheet[part[1]]) or 0
      sum[part[1]], rest = (sum[part[1]] or 0) + seconds, rest - seconds
    end
  end
  sum.other = math.max(rest, 0)
  return sheets[1] and sum
end

--- Each record holds all of its launch so far.
---@param run_events outlast.RunEvents
---@return outlast.Timesheet?
function timesheet.of_run(run_events)
  local sheets, launch_has_one = {}, false
  for _, event in ipairs(run_events:all("launch", "timesheet")) do
    local is_sheet = event.event == "timesheet"
    sheets[#sheets + (launch_has_one and is_sheet and 0 or 1)] = is_sheet and event or nil
    launch_has_one = is_sheet
  end
  return timesheet.sum(sheets, run_events.elapsed)
end

---@param sheet outlast.Timesheet a sum
---@return { name: string, seconds: number, percent: number }[]
function timesheet.parts(sheet)
  local parts, whole = {}, 0
  for index, part in ipairs(PARTS) do
    parts[index], whole = { name = part[2], seconds = sheet[part[1]] }, whole + sheet[part[1]]
  end
  for _, part in ipairs(parts) do
    part.percent = whole > 0 and 100 * part.seconds / whole or 0
  end
  return parts
end

---@param sheet outlast.Timesheet
---@return string
function timesheet.processes(sheet)
  return words.count(sheet.processes, "process", "processes") .. " started"
end

--- The first four parts are always told, and the rest if they come to anything.
---@param sheet? outlast.Timesheet a sum
---@return string?
function timesheet.line(sheet)
  local told = {}
  for index, part in ipairs(sheet and timesheet.parts(sheet) or {}) do
    local text = ("%s %s"):format(part.name, words.duration(part.seconds))
    told[#told + 1] = (index <= 4 or part.percent >= 1) and text or nil
  end
  return sheet and ("Time: %s; %s"):format(table.concat(told, ", "), timesheet.processes(sheet))
end

return timesheet
