--- Loading a stack of policies: `default`, then each that was asked for after its parents, then
--- the flags.
local choice = require "outlast.choice"
local failure = require "outlast.failure"
local flags = require "outlast.policy.flags"
local merge = require "outlast.policy.merge"
local rule = require "outlast.rules.rule"
local source = require "outlast.policy.source"
local system = require "outlast.core.system"
local tables = require "outlast.tables"
local words = require "outlast.words"

local policy = {}

---@class outlast.Stack
---@field policy outlast.Policy
---@field settings table<string, outlast.Setting> by key
---@field sources outlast.PolicySource[] in the order in which they were applied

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
  local layer = { name = found.name, values = source.evaluate(found, system.host()) }
  function layer.place_of(path)
    return source.place_of(found, path)
  end
  merge.check(layer)
  for _, parent in ipairs(is_frozen and {} or tables.listed(layer.values.extends or {})) do
    failure.within(layer.place_of { "extends" }, function()
      apply(stack, applied, source.find(parent, found))
    end)
  end
  merge.apply(stack.policy, stack.settings, layer)
  stack.sources[#stack.sources + 1] = found
  applied[found.id] = "done"
end

--- A rule about a misspelt signature would silently never fire.
---@param stack outlast.Stack
local function check_signatures(stack)
  local known = tables.keys(stack.policy.signatures)
  for _, setting in tables.sorted(stack.settings) do
    for _, name in ipairs(rule.is(setting.value) and setting.value.signatures or {}) do
      failure.within(setting.layer.place_of(setting.path), choice.check, name, known, "signature")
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

--- `frozen` takes the place of `default` on a resume. A policy that is both frozen and named
--- again is read afresh, in its old place: that is how a broken hook is mended.
---@param references string[] names and files
---@param given? outlast.Flags
---@param frozen? outlast.PolicySource[]
---@return outlast.Stack
function policy.load(references, given, frozen)
  local named, by_id = {}, {}
  for index, reference in ipairs(references) do
    named[index] = source.find(reference)
    by_id[named[index].id] = named[index]
  end

  local merged = { env = {}, stop = {}, retry = {}, signatures = {}, exclude = {} }
  local stack, applied = { policy = merged, settings = {}, sources = {} }, {}
  for _, base in ipairs(frozen or { source.find "default" }) do
    apply(stack, applied, by_id[base.id] or base, not by_id[base.id])
  end
  for _, found in ipairs(named) do
    apply(stack, applied, found)
  end

  local layer = flags.layer(given or {}, stop_rule_names(stack))
  merge.check(layer)
  merge.apply(stack.policy, stack.settings, layer)
  check_signatures(stack)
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
      local advice = words.suggest(setting.path[2], tables.keys(stack.policy[setting.path[1]]))
      local place = setting.layer.place_of(setting.path)
      remarks[#remarks + 1] = ("%s: there is no %s to remove: %s"):format(place, key, advice)
    end
  end
  return remarks
end

return policy
