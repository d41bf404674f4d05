--- Putting GPUs and their health into words.
local phrases = require "outlast.text.phrases"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local gpus = {}

local MAX_PRINTED_LINES = 20

--- What a launch record and `probe --json` both say of the machine.
---@class outlast.Hardware
---@field gpus? table[]
---@field architecture? string
---@field pin? string[] the variables that pin a worker
---@field hip? { version: string?, library: string? }
---@field policies? { name: string, detected: boolean? }[]
---@field waived? table<string, string>
---@field kernel_log? string "readable", or why it is not

---@param equipment outlast.Hardware
---@return string # such as "2 gfx942 GPUs (0, 1) with HIP 6.3.42134, under policy gfx942"
function gpus.summary(equipment)
  local indices, detected = {}, {}
  for position, gpu in ipairs(equipment.gpus) do
    indices[position] = gpu.index
  end
  for _, policy in ipairs(equipment.policies or {}) do
    detected[#detected + 1] = policy.detected and policy.name or nil
  end
  local version = equipment.hip and equipment.hip.version
  return words.line(
    ("%s (%s)%s, %s"):format(
      words.count(#indices, equipment.architecture .. " GPU"),
      table.concat(indices, ", "),
      version and " with HIP " .. version or "",
      detected[1] and "under policy " .. table.concat(detected, " and ")
        or "for which there is no policy"
    )
  )
end

--- What could not be, or was not, looked at.
---@param equipment outlast.Hardware
---@return string[]
function gpus.caveats(equipment)
  local caveats, log = {}, equipment.kernel_log
  for stage, why in tables.sorted(equipment.waived or {}) do
    caveats[#caveats + 1] = words.line(("the probe's %s stage is waived: %s"):format(stage, why))
  end
  if log and log ~= "readable" then
    caveats[#caveats + 1] =
      words.line("the kernel log is unreadable, so it was not watched: " .. log)
  end
  return caveats
end

--- A failed diagnosis: what happened, what was printed, and what to do.
---@param diagnosis outlast.CheckResult
---@return string[]
function gpus.explanation(diagnosis)
  local text, printed = { phrases.diagnosis(diagnosis) }, {}
  for line in (diagnosis.printed or ""):gmatch "[^\n]+" do
    printed[#printed + 1] = "  | " .. words.line(line, 300)
  end
  text[2] = printed[1] and words.some(printed, MAX_PRINTED_LINES, "\n") or nil
  text[#text + 1] = "  " .. diagnosis.advice
  return text
end

--- A report's lines on the GPUs.
---@param data outlast.Report|outlast.SourceSummary
---@param folder string
---@return string[]
function gpus.in_report(data, folder)
  local text = {}
  text[1] = data.gpus[1] and "On " .. gpus.summary(data)
  for _, caveat in ipairs(gpus.caveats(data)) do
    text[#text + 1] = "Note: " .. caveat
  end
  return tables.join(text, gpus.troubles(data, folder))
end

--- What became of the GPUs.
---@param data outlast.Report|outlast.SourceSummary
---@param folder string
---@return string[]
function gpus.troubles(data, folder)
  local text = {}
  for index, event in ipairs(data.gpu_events) do
    text[index] = phrases.gpu_event(event, folder)
  end
  for _, health in ipairs(data.health) do
    if health.occasion == "stop" and health.healthy then
      text[#text + 1] = ("After the stop, %s was healthy"):format(phrases.gpu_or_host(health))
    elseif health.occasion == "start" and not health.healthy then
      text[#text + 1] = phrases.refusal(health)
    end
  end
  local bystanders = words.count(data.bystanders, "attempt")
  text[#text + 1] = data.bystanders > 0
      and bystanders .. " did not count, for GPU trouble that may have had another cause"
    or nil
  return text
end

return gpus
