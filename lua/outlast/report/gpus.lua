--- Describes GPUs and their health.
local phrases = require "outlast.text.phrases"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local gpus = {}

local MAX_PRINTED_LINES = 20

--- The fields about the machine that a launch record and `probe --json` share.
---@class outlast.Hardware
---@field gpus? table[]
---@field architecture? string
---@field pin? string[] the variables that pin a worker
---@field hip? { version: string?, library: string? }
---@field policies? { name: string, detected: boolean? }[]
---@field waived? table<string, string>
---@field kernel_log? string "readable", or why it is not

---@param hardware outlast.Hardware
---@return string # such as "2 gfx942 GPUs (0, 1) with HIP 6.3.42134, under policy gfx942"
function gpus.summary(hardware)
  local indices = tables.map(hardware.gpus, function(gpu)
    return gpu.index
  end)
  local detected = tables.map(hardware.policies or {}, function(policy)
    return policy.detected and policy.name
  end)
  local count = words.count(#indices, hardware.architecture .. " GPU")
  local hip = hardware.hip and hardware.hip.version and " with HIP " .. hardware.hip.version or ""
  local policies = detected[1] and "under policy " .. table.concat(detected, " and ")
    or "for which there is no policy"
  return words.line(("%s (%s)%s, %s"):format(count, table.concat(indices, ", "), hip, policies))
end

--- The checks that were waived or not possible.
---@param hardware outlast.Hardware
---@return string[]
function gpus.caveats(hardware)
  local caveats, log = {}, hardware.kernel_log
  for stage, why in tables.sorted(hardware.waived or {}) do
    caveats[#caveats + 1] = words.line(("the probe's %s stage is waived: %s"):format(stage, why))
  end
  if log and log ~= "readable" then
    caveats[#caveats + 1] =
      words.line("the kernel log is unreadable, so it was not watched: " .. log)
  end
  return caveats
end

--- Explains a failed check: what happened, what it printed, and what to do.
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

--- A text report's lines on the GPUs.
---@param data outlast.Report|outlast.SourceSummary
---@param folder string
---@return string[]
function gpus.in_report(data, folder)
  local text = { data.gpus[1] and "On " .. gpus.summary(data) }
  for _, caveat in ipairs(gpus.caveats(data)) do
    text[#text + 1] = "Note: " .. caveat
  end
  return tables.join(text, gpus.problems(data, folder))
end

--- GPU losses and recoveries, health at the start and after a stop, and bystander attempts.
---@param data outlast.Report|outlast.SourceSummary
---@param folder string
---@return string[]
function gpus.problems(data, folder)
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
  if data.bystanders > 0 then
    local count = words.count(data.bystanders, "attempt")
    text[#text + 1] = count .. " did not count, because a GPU problem may have had another cause"
  end
  return text
end

return gpus
