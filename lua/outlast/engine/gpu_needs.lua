--- Tests and files that skip for want of GPUs. The policy's `needs_gpus` has their reasons.
local failure = require "outlast.util.failure"
local regex = require "outlast.core.regex"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local NUMBERS = { one = 1, two = 2, three = 3, four = 4, five = 5, six = 6, seven = 7, eight = 8 }

--- A list of patterns. Without `gpus`, the number is the first in the text that one has matched.
---@class outlast.GpuNeed
---@field [integer] string
---@field gpus? integer|"all"

---@class outlast.GpuNeeds
---@field private launch outlast.Launch
---@field private rules { name: string, pattern: outlast.Regex, gpus: integer|"all"? }[]
---@field private last { reason: string?, gpus: integer } since reasons come in runs
local GpuNeeds = {}
GpuNeeds.__index = GpuNeeds

---@param launch outlast.Launch
---@return outlast.GpuNeeds
function GpuNeeds.new(launch)
  local rules = {}
  for name, entry in tables.sorted(launch.policy.needs_gpus) do
    local need = tables.listed(entry) --[[@as outlast.GpuNeed]]
    for _, pattern in ipairs(need) do
      rules[#rules + 1] = { name = name, pattern = regex.compile(pattern), gpus = need.gpus }
    end
  end
  return setmetatable({ launch = launch, rules = rules, last = { gpus = 0 } }, GpuNeeds)
end

---@param text string
---@return integer
local function number_in(text)
  for word in text:lower():gmatch "%w+" do
    local number = NUMBERS[word] or #word < 10 and math.tointeger(tonumber(word:match "^%d+$"))
    if number then
      return number
    end
  end
  return 2
end

--- The text of each match.
---@param pattern outlast.Regex
---@param text string
---@return string[]
local function matches(pattern, text)
  local found, first, last = {}, pattern:find(text)
  while first and last and text ~= "" do
    found[#found + 1], text = text:sub(first, last), text:sub(math.max(last, 1) + 1)
    first, last = pattern:find(text)
  end
  return found
end

--- The most GPUs that any rule reads in a reason, up to a limit, or 0.
---@param reason string
---@param limit number
---@return integer
function GpuNeeds:read(reason, limit)
  local most = 0
  for _, rule in ipairs(self.rules) do
    local name = "needs_gpus." .. rule.name
    for _, text in ipairs(failure.within(name, matches, rule.pattern, reason)) do
      local gpus = rule.gpus or number_in(text)
      gpus = gpus == "all" and math.max(#self.launch.settings.machine.gpus, 1) or gpus
      most = gpus <= limit and math.max(most, gpus --[[@as integer]]) or most
    end
  end
  return most
end

--- What becomes of a skip: it is tried with more GPUs, it is missed, or it stands. A reason can
--- be vague or understate the need, so a test that skips with what it asked for gets every GPU.
---@param skip { message: string?, gpu: string? }
---@return integer? gpus
---@return string? why_missed
function GpuNeeds:judge(skip)
  local launch, reason = self.launch, skip.message or ""
  local found = launch.settings.machine
  if reason ~= self.last.reason then
    local limit = found.absence and math.huge or #found.gpus
    self.last = { reason = reason, gpus = self:read(reason, limit) }
  end
  local wanted = self.last.gpus
  if wanted > 0 and found.absence and launch.policy.gpu ~= "none" then
    local why = "it skips for want of a GPU (%s), and %s; --no-gpu accepts that"
    return nil, why:format(words.line(reason, 180), found.absence)
  elseif wanted < 2 or found.absence then
    return nil, nil
  end
  local given, usable = #launch.gpu_set:on(skip.gpu), #launch.gpu_set:usable()
  return wanted > given and wanted or usable > given and usable or nil, nil
end

return GpuNeeds
