--- The breakdown of a run's time. The supervisor measures it (src/run/timesheet.h), and a launch
--- journals it regularly, so that a running or killed run has a timesheet too.
local words = require "outlast.util.words"

local timesheet = {}

--- Wall-clock seconds.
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

--- Adds up timesheets. Returns nil if the list is empty.
---@param sheets outlast.Timesheet[]
---@param elapsed number total seconds; the time that no timesheet covers becomes `other`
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

--- Adds up the last timesheet of each launch, since each record covers its whole launch so far.
---@param run_events outlast.RunEvents
---@return outlast.Timesheet?
function timesheet.of_run(run_events)
  local sheets, follows_sheet = {}, false
  for _, event in ipairs(run_events:all("launch", "timesheet")) do
    local is_sheet = event.event == "timesheet"
    sheets[#sheets + (follows_sheet and is_sheet and 0 or 1)] = is_sheet and event or nil
    follows_sheet = is_sheet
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

--- A one-line summary. It always has the first four parts, and any other part of at least 1%.
---@param sheet? outlast.Timesheet a sum
---@return string?
function timesheet.line(sheet)
  if not sheet then
    return nil
  end
  local shown = {}
  for index, part in ipairs(timesheet.parts(sheet)) do
    if index <= 4 or part.percent >= 1 then
      table.insert(shown, ("%s %s"):format(part.name, words.duration(part.seconds)))
    end
  end
  return ("Time: %s; %s"):format(table.concat(shown, ", "), timesheet.processes(sheet))
end

return timesheet
