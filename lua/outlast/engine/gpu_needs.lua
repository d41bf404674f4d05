--- Tests and files that skip because they see too few GPUs. The policy's `needs_gpus` has the
--- patterns for their skip reasons.
local failure = require "outlast.util.failure"
local regex = require "outlast.core.regex"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local NUMBERS = { one = 1, two = 2, three = 3, four = 4, five = 5, six = 6, seven = 7, eight = 8 }

--- A list of patterns. Without `gpus`, the need is the first number in the matched text.
---@class outlast.GpuNeed
---@field [integer] string
---@field gpus? integer|"all"

---@class outlast.GpuNeeds
---@field private launch outlast.Launch
---@field private rules { name: string, pattern: outlast.Regex, gpus: integer|"all"? }[]
---@field private last { reason: string?, gpus: integer } cached, since a reason often repeats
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

--- The largest number of GPUs, up to `limit`, that a rule finds in a skip reason. 0 if none
--- matches.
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

--- Decides whether a skipped test runs again with more GPUs, is missed, or stays skipped. A reason
--- can understate the need, so a test that skips again with the GPUs it asked for gets every GPU.
---@param skip { message: string?, gpu: string? }
---@return integer? gpus
---@return string? why_missed
function GpuNeeds:judge_skip(skip)
  local launch, reason = self.launch, skip.message or ""
  local machine = launch.settings.machine
  if reason ~= self.last.reason then
    local limit = machine.absence and math.huge or #machine.gpus
    self.last = { reason = reason, gpus = self:read(reason, limit) }
  end
  local wanted = self.last.gpus
  if wanted > 0 and machine.absence and launch.policy.gpu ~= "none" then
    local why = "it skips because it needs a GPU (%s), and %s; use --no-gpu to accept such skips"
    return nil, why:format(words.line(reason, 180), machine.absence)
  elseif wanted < 2 or machine.absence then
    return nil, nil
  end
  local given, usable = #launch.gpu_set:find(skip.gpu), #launch.gpu_set:usable()
  return wanted > given and wanted or usable > given and usable or nil, nil
end

return GpuNeeds
