--- Whether there can be a further core dump, and how large.
local failure = require "outlast.failure"
local file = require "outlast.core.file"
local system = require "outlast.core.system"
local words = require "outlast.words"

--- With less room than this, a dump would not have even the stacks.
local LEAST_BYTES = 1 << 20

--- Only a plain name puts a dump into the working directory, where it can be kept to a budget.
---@return string?
local function obstacle_of_host()
  local _, pattern = failure.catch(file.read, "/proc/sys/kernel/core_pattern")
  pattern = words.trim(pattern or "")
  if system.host().cores_forbidden then
    return "the hard limit on core dumps is 0: raise it, as with `docker run --ulimit core=-1`"
  elseif pattern == "" or pattern:find "^[|@]" or pattern:find "/" then
    local advice = "the host's core_pattern is %s, so no dump would land in the run folder: "
      .. "on the host, `sysctl kernel.core_pattern=core`"
    return advice:format(words.quote(pattern))
  end
  return nil
end

---@param folder outlast.Folder
---@param policy outlast.Policy
---@param index outlast.CoreIndex
---@return integer bytes
---@return string? obstacle
return function(folder, policy, index)
  local budget, floor = policy.cores.max_bytes or math.huge, policy.cores.min_free or 0
  for _, try in ipairs(index.tried) do
    for _, dump in ipairs(try.dumps) do
      budget = budget - (file.facts(folder:file(dump.file)) or { stored = 0 }).stored
    end
  end
  for _, rule in pairs(policy.stop) do
    floor = math.max(floor, type(rule) == "table" and rule.floor or 0)
  end
  local spare = (file.free_bytes(folder.path) or 0) - floor
  local why = budget < LEAST_BYTES and "cores.max_bytes is used up"
    or spare < LEAST_BYTES and ("the disk must keep %s free"):format(words.bytes(floor))
  local bytes = math.floor(math.min(budget, spare, system.host().core_limit or math.huge))
  return bytes, obstacle_of_host() or why or nil
end
