--- Loading a stack of policies: `default`, the architecture's, each that was asked for, and then
--- the flags. A policy comes after its parents.
local expect = require "outlast.util.expect"
local failure = require "outlast.util.failure"
local flags = require "outlast.policy.flags"
local host = require "outlast.policy.host"
local mask = require "outlast.core.mask"
local merge = require "outlast.policy.merge"
local paths = require "outlast.util.paths"
local rule = require "outlast.policy.rule"
local secrets = require "outlast.store.secrets"
local source = require "outlast.policy.source"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local policy = {}

---@class outlast.Stack
---@field policy outlast.Policy
---@field settings table<string, outlast.Setting> by key
---@field sources outlast.PolicySource[] in the order in which they were applied
---@field host outlast.Host what its policies were told

---@param stack outlast.Stack
---@param found outlast.PolicySource
---@return outlast.Layer
local function evaluate(stack, found)
  local layer = {
    name = found.name,
    folder = paths.parent(paths.absolute(found.id)),
    values = source.evaluate(found, tables.overlay(stack.host)),
  }
  function layer.place_of(path)
    return source.place_of(found, path)
  end
  merge.check(layer)
  return layer
end

---@param stack outlast.Stack
---@param applied table<string, "begun"|"done"> by id
---@param found outlast.PolicySource
---@param is_frozen? boolean its parents were frozen with it
local function apply(stack, applied, found, is_frozen)
  if applied[found.id] == "begun" then
    failure.raise("%s extends itself", found.name)
  elseif applied[found.id] then
    return
  end
  applied[found.id] = "begun"
  mask.learn_assignments(found.text, true)
  local layer = evaluate(stack, found)
  secrets.learn_variables(layer.values.env) -- a later layer may override those
  for _, reference in ipairs(is_frozen and {} or tables.listed(layer.values.extends or {})) do
    failure.within(layer.place_of { "extends" }, function()
      for _, parent in ipairs(source.find(reference, found)) do
        apply(stack, applied, tables.overlay(parent, { detected = found.detected }))
      end
    end)
  end
  merge.apply(stack.policy, stack.settings, layer)
  stack.sources[#stack.sources + 1] = found
  applied[found.id] = "done"
end

---@param architecture? string
---@return outlast.PolicySource[]
local function detect(architecture)
  local sources = architecture and source.named(architecture) or {}
  for _, found in ipairs(sources) do
    found.detected = true
  end
  return sources
end

--- What an earlier launch froze, with its architecture's policies exchanged if that has changed.
---@param frozen outlast.FrozenPolicies
---@param architecture? string
---@return outlast.PolicySource[] sources
---@return table<outlast.PolicySource, true> frozen those of them that are
local function thaw(frozen, architecture)
  local defaults, rest, last_default = {}, {}, 1
  for index, found in ipairs(frozen) do
    last_default = found.id:find "/default%.lua$" and found.name == found.id and index
      or last_default
  end
  for index, found in ipairs(frozen) do
    if not found.detected or frozen.architecture == architecture then
      table.insert(index <= last_default and defaults or rest, found)
    end
  end
  local detected = frozen.architecture ~= architecture and detect(architecture) or {}
  return tables.join(defaults, detected, rest), tables.set(frozen)
end

--- A rule about a misspelt signature would silently never fire.
---@param stack outlast.Stack
local function check_signatures(stack)
  local known = tables.join(tables.keys(stack.policy.signatures), { "wedge" })
  for _, setting in tables.sorted(stack.settings) do
    local value = type(setting.value) == "table" and setting.value or {}
    local of_known = setting.path[1] == "known" and tables.listed(value.signature)
    for _, name in ipairs(rule.is(value) and value.signatures or of_known or {}) do
      failure.within(setting.layer.place_of(setting.path), expect.one_of, name, known, "signature")
    end
  end
end

---@param stack outlast.Stack
---@return string[] names of the stop rules, removed ones too
local function stop_rule_names(stack)
  local names = {}
  for _, setting in tables.sorted(stack.settings) do
    names[#names + 1] = setting.path[1] == "stop" and setting.path[2] or nil
  end
  return names
end

---@class outlast.FrozenPolicies
---@field [integer] outlast.PolicySource
---@field architecture? string

--- `frozen` takes the place of `default` and the architecture's on a resume. A policy that is both
--- frozen and named again is read afresh, in its old place: that is how a broken hook is mended.
---@param references string[] names and files
---@param given? outlast.Flags
---@param frozen? outlast.FrozenPolicies
---@param discovered? outlast.Discoveries
---@return outlast.Stack
function policy.load(references, given, frozen, discovered)
  local named, by_id = {}, {}
  for _, reference in ipairs(references) do
    named = tables.join(named, source.find(reference))
  end
  for _, found in ipairs(named) do
    by_id[found.id] = found
  end

  local facts, applied = host.facts(discovered), {}
  local stack = { policy = merge.empty(), settings = {}, sources = {}, host = facts }
  local bases, is_frozen = nil, {}
  if frozen then
    bases, is_frozen = thaw(frozen, facts.architecture)
  end
  for _, base in ipairs(bases or tables.join(source.named "default", detect(facts.architecture))) do
    local afresh = by_id[base.id] and tables.overlay(by_id[base.id], { detected = base.detected })
    apply(stack, applied, afresh or base, is_frozen[base] and not afresh)
  end
  for _, found in ipairs(named) do
    apply(stack, applied, found)
  end

  local layer = flags.layer(given or {}, stop_rule_names(stack))
  merge.check(layer)
  merge.apply(stack.policy, stack.settings, layer)
  check_signatures(stack)
  secrets.learn_policies(stack)
  return stack
end

--- Remarks on what is allowed but may be a slip. Removing an absent entry is allowed because on
--- another host, or under another stack, it may be there.
---@param stack outlast.Stack
---@return string[]
function policy.remarks(stack)
  local remarks = {}
  for key, setting in tables.sorted(stack.settings) do
    if setting.in_vain and setting.layer.name ~= "flags" then
      local path = setting.path
      local siblings = #path > 2 and stack.policy[path[1]][path[2]] or stack.policy[path[1]]
      local advice = words.suggest(path[#path], tables.keys(siblings))
      local place = setting.layer.place_of(setting.path)
      remarks[#remarks + 1] = ("%s: there is no %s to remove: %s"):format(place, key, advice)
    end
  end
  return tables.join(remarks, source.remarks(stack.sources, stack.host.architecture))
end

return policy
