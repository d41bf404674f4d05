--- Gives failures from other tools a signature and a one-line message, so that they can be grouped
--- and compared with the failures of runs. Also labels the known issues of a policy.
local filter = require "outlast.policy.filter"
local policy = require "outlast.policy"
local signatures = require "outlast.core.signatures"
local tables = require "outlast.util.tables"

local labels = {}

--- The useful part of a message. JUnit writers add prefixes, or write a placeholder instead.
---@param result outlast.Result
---@param output string
---@return string?
local function useful_message(result, output)
  local message = result.message
  if not message or message == "collection failure" then
    local raised = ("\n" .. output):match ".*\nE   +([^\n]+)" or output:match "\n(ERROR: [^\n]+)"
    return raised or message or not result.runner and output:match "%S[^\n]*" or nil
  elseif result.signals[1] and message:find "^Fatal Python error" then
    return "the process died of " .. result.signals[#result.signals] -- the wording of a run
  end
  local after_place = message:match "^%S+:%d+\n(.*)" -- GoogleTest's first line is only FILE:LINE
  return after_place and after_place:gsub("%s+", " ")
    or message:match '^failed on %l+ with "(.*)"$'
    or message
end

---@param merged outlast.Merged
---@param named string[] policies, on top of the default one
function labels.apply(merged, named)
  local applied = policy.load(named).policy
  local classifier = signatures.compile(applied.signatures)
  local label_known = filter.known_labeller(applied.known)
  for _, result in ipairs(tables.join(merged:list "failures", merged:list "flaky")) do
    local is_foreign = merged:source_of(result).is_foreign
    if is_foreign or named[1] then
      local output = merged:output_of(result) or ""
      local bad = tables.overlay(result, {
        state = result.flaky and "failed" or result.state,
        signal = result.signals[#result.signals],
        message = useful_message(result, output),
      })
      if not result.signature and (bad.message or bad.signal) then
        local signature, message = classifier:classify(bad, output)
        -- pytest -v leaves the test's ID at the start of the line that a fault is printed on.
        local after_id = message:find(result.node .. " ", 1, true) == 1 and #result.node + 2 or 1
        result.signature, message = signature, message:sub(after_id)
        result.message = (signature or is_foreign) and message or result.message
      end
      if not result.known then
        result.known, result.link = label_known(bad, result.signature, output)
      end
      merged.table:label(result.node, result)
    end
  end
end

return labels
