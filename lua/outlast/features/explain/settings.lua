--- The settings under which a test stops failing.
local priorities = require "outlast.features.explain.priorities"
local tables = require "outlast.util.tables"
local variables = require "outlast.features.explain.variables"

local settings = {}

--- The chance of claiming any cure for a fault that no setting affects.
local ALPHA = 0.05

--- A setting that gets through the screen by chance only costs trials.
local ALPHA_OF_SCREEN = 0.2

--- The level for each setting, by Bonferroni's correction. Serialising is one more.
---@param policy outlast.Policy
---@return number
function settings.alpha(policy)
  return ALPHA / (#tables.keys(policy.explain.settings) + 1)
end

---@param name string
---@param env table<string, string|false>
---@param label? string
---@return outlast.ExplainArm
local function arm_of(name, env, label)
  return { name = name:gsub("[^%w_]", "_"), label = label or name, env = env, compiles = true }
end

--- The settings that change anything, in their groups. A setting is on its own if it has no group,
--- or if it contradicts an earlier member of its group.
---@param explain outlast.ExplainPolicy
---@param usual table<string, string>
---@return { name: string, members: string[], env: table<string, string|false> }[]
local function groups_of(explain, usual)
  local left, groups = {}, {}
  for name, env in pairs(explain.settings) do
    for variable, value in pairs(env) do
      left[name] = (value or nil) ~= usual[variable] and env or left[name]
    end
  end
  for name, members in tables.sorted(explain.groups) do
    local group = { name = name, members = {}, env = {} }
    for _, member in ipairs(members) do
      local env = left[member]
      if env and tables.equal(tables.overlay(env, group.env), tables.overlay(group.env, env)) then
        group.env, left[member] = tables.overlay(group.env, env), nil
        table.insert(group.members, member)
      end
    end
    table.insert(groups, group)
  end
  local alone = tables.map(tables.keys(left), function(name)
    return { name = name, members = { name }, env = left[name] }
  end)
  return tables.join(alone, groups)
end

--- The settings under which the test has passed so far. If it fails with a whole group, none of its
--- members is tried.
---@param search outlast.CauseSearch
---@return string[]
local function screen(search)
  local explain, passing = search.host.policy.explain, {}
  for _, group in ipairs(groups_of(explain, search.host.runner.default_env.variables)) do
    local together = arm_of("all_" .. group.name, group.env, table.concat(group.members, " + "))
    local is_useless = group.members[2] and search:compare(together, ALPHA_OF_SCREEN) == "fails"
    for _, name in ipairs(is_useless and {} or group.members) do
      local verdict = search:compare(arm_of(name, explain.settings[name]), ALPHA_OF_SCREEN)
      passing[#passing + 1] = verdict == "passes" and name or nil
    end
  end
  return passing
end

--- For a fault that has never been seen to pass by chance, each setting with which it failed is
--- more evidence that it always fails.
---@param search outlast.CauseSearch
---@return outlast.Sample
local function baseline_after_screen(search)
  local failures = search.baseline.failures
  for _, row in ipairs(search.found.evidence) do
    if row.failures > 0 and row.passed > 0 then
      return search.baseline
    end
    failures = failures + (row.step == search.step and row.failures or 0)
  end
  return search:is_steady() and { failures = failures, trials = failures } or search.baseline
end

---@param search outlast.CauseSearch
---@return string? why_not
function settings.find(search)
  local policy, helps, cures = search.host.policy, {}, {}
  local alpha = settings.alpha(policy)
  search.priority = priorities.settings
  if not search:can_compare(alpha) then
    return "too-rare"
  end
  for _, name in ipairs(screen(search)) do
    local env = policy.explain.settings[name]
    if search:compare(arm_of(name, env), alpha, baseline_after_screen(search)) == "passes" then
      helps = tables.join(helps, { name })
      cures = tables.overlay(cures, { [name] = variables.describe(env) })
      search:claim { helps = helps, settings = cures }
    end
  end
  return nil
end

return settings
