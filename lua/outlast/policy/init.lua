--- Loading a stack of policies: `default`, the architecture's, each requested policy, and then
--- the flags. A policy comes after its parents.
local causes = require "outlast.policy.causes"
local expect = require "outlast.util.expect"
local failure = require "outlast.util.failure"
local flags = require "outlast.policy.flags"
local known = require "outlast.policy.known"
local mask = require "outlast.core.mask"
local merge = require "outlast.policy.merge"
local paths = require "outlast.util.paths"
local rule = require "outlast.policy.rule"
local schema = require "outlast.policy.schema"
local secrets = require "outlast.store.secrets"
local source = require "outlast.policy.source"
local system = require "outlast.core.system"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local policy = {}

--- What is known about the GPUs and the framework so far.
---@class outlast.Discoveries
---@field architecture? string such as "gfx942"; nil on the CPU
---@field revision? integer of the first GPU's silicon, which is 0 for A0
---@field gpus integer how many the run uses
---@field gpu_memory? integer bytes, of each GPU
---@field hip_version? string such as "7.15.26305"; nil if HIP has not reported it yet
---@field facts? table<string, table> what the commands under `facts` printed; nil before they run

--- The `host` argument of a policy that is a function.
---@class outlast.Host: outlast.System, outlast.Discoveries
---@field facts table<string, table?>
---@field hip_older_than fun(version: string): boolean true too if the version is unknown

---@param version any
---@return string # which sorts as the version does
local function sortable_version(version)
  if type(version) ~= "string" or not (version .. "."):find "^%d[%d.]*%.$" then
    failure.raise 'host.hip_older_than takes a version such as "7.1"; call it with `.`, not `:`'
  end
  local major, minor, patch = (version .. ".0.0"):match "(%d+)%.+(%d+)%.+(%d+)"
  return ("%020.0f%020.0f%020.0f"):format(major, minor, patch)
end

---@param found? outlast.Discoveries
---@return outlast.Host
local function describe_host(found)
  local host = tables.overlay(system.host(), { gpus = 0, facts = {} }, found or {})
  function host.hip_older_than(version)
    return sortable_version(host.hip_version or "0") < sortable_version(version)
  end
  return host
end

---@class outlast.Stack
---@field policy outlast.Policy
---@field settings table<string, outlast.Setting> by key
---@field sources outlast.PolicySource[] in the order in which they were applied
---@field host outlast.Host the argument that its policies were given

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
  secrets.learn_variables(layer.values.env) -- a later layer may override these values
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
  local sources = architecture and source.all_named(architecture) or {}
  for _, found in ipairs(sources) do
    found.detected = true
  end
  return sources
end

--- The policies that an earlier launch froze. If the architecture changed, the old architecture's
--- policies are replaced by the new architecture's.
---@param frozen outlast.FrozenPolicies
---@param architecture? string
---@return outlast.PolicySource[] sources
---@return table<outlast.PolicySource, true> frozen the sources that came from the earlier launch
local function restore_frozen(frozen, architecture)
  local defaults, rest, last_default = {}, {}, 1
  for index, found in ipairs(frozen) do
    if found.id == "default" or found.id:find "/default%.lua$" and found.name == found.id then
      last_default = index
    end
  end
  for index, found in ipairs(frozen) do
    if not found.detected or frozen.architecture == architecture then
      table.insert(index <= last_default and defaults or rest, found)
    end
  end
  local detected = frozen.architecture ~= architecture and detect(architecture) or {}
  return tables.join(defaults, detected, rest), tables.set(frozen)
end

--- A rule about a misspelt signature or cause would silently never fire.
---@param stack outlast.Stack
local function check_names(stack)
  local signatures = tables.join(tables.keys(stack.policy.signatures), { "wedge" })
  local is_signature = tables.set(signatures)
  for _, setting in tables.sorted(stack.settings) do
    local value = type(setting.value) == "table" and setting.value or {}
    local named = rule.is(value) and value or {}
    if setting.path[1] == "known" then
      named = { signatures = tables.listed(value.signature), causes = tables.listed(value.cause) }
    end
    for _, name in ipairs(named.signatures or {}) do
      if not is_signature[name] then -- finding the place takes a search of the policy's text
        local place = setting.layer.place_of(setting.path)
        failure.within(place, expect.one_of, name, signatures, "signature")
      end
    end
    for _, name in ipairs(named.causes or {}) do
      if not (causes.is_id(name) or stack.policy.causes[name] or name:find ": ") then
        local advice = "%s: '%s' is neither a cause's ID, such as c0123456789, nor in `causes`"
        failure.raise(advice, setting.layer.place_of(setting.path), name)
      end
    end
  end
end

---@param stack outlast.Stack
---@return string[] names of the stop rules, including removed rules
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

--- On a resume, `frozen` replaces `default` and the architecture's policies. A frozen policy that
--- is named again is reloaded in the same position, which lets a user fix a broken hook.
---@param references string[] names and files
---@param given? outlast.Flags
---@param frozen? outlast.FrozenPolicies
---@param discovered? outlast.Discoveries
---@return outlast.Stack
function policy.load(references, given, frozen, discovered)
  local named, by_id = {}, {}
  for _, reference in ipairs(references) do
    for _, found in ipairs(source.find(reference)) do
      named[#named + 1], by_id[found.id] = found, found
    end
  end

  local host, applied = describe_host(discovered), {}
  local stack = { policy = merge.empty(schema), settings = {}, sources = {}, host = host }
  local bases, is_frozen = nil, {}
  if frozen then
    bases, is_frozen = restore_frozen(frozen, host.architecture)
  end
  bases = bases or tables.join(source.all_named "default", detect(host.architecture))
  for _, base in ipairs(bases) do
    local reloaded = by_id[base.id] and tables.overlay(by_id[base.id], { detected = base.detected })
    apply(stack, applied, reloaded or base, is_frozen[base] and not reloaded)
  end
  for _, found in ipairs(named) do
    apply(stack, applied, found)
  end

  local layer = flags.layer(given or {}, stop_rule_names(stack))
  merge.check(layer)
  merge.apply(stack.policy, stack.settings, layer)
  check_names(stack)
  secrets.learn_policies(stack)
  return stack
end

--- Whether an entry is from a file that the user has named. A policy that is built in, or that was
--- chosen for the GPU, also has entries for other suites.
---@param stack outlast.Stack
---@param key string such as "known"
---@param name string
---@return boolean
function policy.is_users(stack, key, name)
  local setting = stack.settings[merge.key_name { key, name }]
  return setting ~= nil
    and tables.any(stack.sources, function(found)
      local is_default = found.id:find "/default%.lua$" and found.name == found.id
      return found.name == setting.layer.name
        and found.id:find "^/"
        and not (found.detected or is_default)
    end)
end

--- The targets of the policy's known issues, each with whether it is the user's.
---@param stack outlast.Stack
---@return table<string, boolean>
function policy.known_targets(stack)
  local targets = {}
  for _, issue in ipairs(known.issues(stack.policy.known)) do
    local is_users = policy.is_users(stack, "known", issue.name)
    for _, item in ipairs(issue.items) do
      targets[item.target] = targets[item.target] or is_users
    end
  end
  return targets
end

--- Warnings about settings that are allowed but may be typos. Removing an absent entry is allowed,
--- because the entry may exist on another host or with other policies.
---@param stack outlast.Stack
---@return string[]
function policy.warnings(stack)
  local remarks = {}
  for key, setting in tables.sorted(stack.settings) do
    if setting.had_no_effect and setting.layer.name ~= "flags" then
      local path = setting.path
      local siblings = #path > 2 and stack.policy[path[1]][path[2]] or stack.policy[path[1]]
      local advice = words.suggest(path[#path], tables.keys(siblings))
      local place = setting.layer.place_of(setting.path)
      remarks[#remarks + 1] = ("%s: there is no %s to remove: %s"):format(place, key, advice)
    end
  end
  for name, members in tables.sorted(stack.policy.explain.groups) do
    local setting = stack.settings[merge.key_name { "explain", "groups", name }]
    for _, member in ipairs(setting.layer.name:find "default" and {} or members) do
      if not stack.settings[merge.key_name { "explain", "settings", member }] then
        local advice = words.suggest(member, tables.keys(stack.policy.explain.settings))
        local place = setting.layer.place_of(setting.path)
        remarks[#remarks + 1] = ("%s: there is no setting %s: %s"):format(place, member, advice)
      end
    end
  end
  return tables.join(remarks, source.warnings(stack.sources, stack.host.architecture))
end

return policy
