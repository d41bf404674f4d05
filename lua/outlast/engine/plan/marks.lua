--- Targets such as "@slow", which select the tests that have that pytest mark or CTest label,
--- and the other constraints that a listing puts on how its tests run.
local json = require "outlast.core.json"
local mask = require "outlast.core.mask"
local tables = require "outlast.util.tables"

local marks = {}

--- The policy keys that accept such targets.
local KEYS = { "multi_gpu", "serial" }

---@param launch outlast.Launch
---@return string[] names
function marks.wanted(launch)
  local names, policy = tables.set(launch.results.kind.marks or {}), launch.policy
  for _, key in ipairs(KEYS) do
    for target in pairs(policy[key]) do
      names[target:match "^@([%w_]+)$" or ""] = true
    end
  end
  names[""] = nil
  return tables.keys(names)
end

--- The marked tests, for a file's "collected" record.
---@param launch outlast.Launch
---@param line? string its worker's answer
---@return table<string, string[]>? nodes by mark
function marks.found(launch, line)
  local wanted = marks.wanted(launch)
  if not wanted[1] then
    return nil
  end
  local answered, found = line and json.decode(line).marked or {}, {}
  for _, name in ipairs(wanted) do
    found[name] = tables.map(answered[name] or {}, mask.hide_id)
  end
  return found
end

--- The targets of an adapter's listing that are `isolated`, `serial`, or in `groups` that run in
--- order: for a file's "collected" record.
---@param suite string
---@param line? string its worker's answer
---@return table
function marks.constraints(suite, line)
  local answer = line and line:find '"isolated":' and json.decode(line) or {}
  local function targets(cases)
    return cases and cases[1] and tables.map(cases, function(case)
      return mask.hide_id(suite .. "::" .. case)
    end)
  end
  local groups = (answer.groups or {})[1] and tables.map(answer.groups, targets)
  return { isolated = targets(answer.isolated), serial = targets(answer.serial), groups = groups }
end

--- Whether a file's collection recorded every mark that the policy now names.
---@param launch outlast.Launch
---@param collected outlast.Collected
---@return boolean
function marks.are_known(launch, collected)
  return collected.tests == 0
    or not tables.any(marks.wanted(launch), function(name)
      return not (collected.marked or {})[name]
    end)
end

--- Adds each marked test to the launch's policy, unless the policy already names the test. Also
--- adds each file that needed more GPUs to collect its tests to `multi_gpu`.
---@param launch outlast.Launch
function marks.apply(launch)
  for suite, collected in pairs(launch.results:collections()) do
    launch.policy.multi_gpu[suite] = collected.gpus or launch.policy.multi_gpu[suite]
    for _, key in ipairs { "isolated", "serial" } do
      for _, target in ipairs(collected[key] or {}) do
        launch.policy[key][target] = true
      end
    end
    for number, group in ipairs(collected.groups or {}) do
      for _, target in ipairs(group) do
        launch.ordered[target] = number
      end
    end
    for name, nodes in tables.sorted(collected.marked or {}) do
      for _, key in ipairs(KEYS) do
        local entries = launch.policy[key]
        for _, node in ipairs(entries["@" .. name] and nodes or {}) do
          entries[node] = entries[node] or entries["@" .. name]
        end
      end
    end
  end
end

return marks
