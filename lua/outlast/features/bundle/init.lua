--- Makes a bundle: lists its contents, applies the size limit, and writes it in one pass.
local BundleReader = require "outlast.store.bundle_reader"
local Contents = require "outlast.features.bundle.contents"
local Folder = require "outlast.store.folder"
local GeneratedFiles = require "outlast.features.bundle.generated"
local Results = require "outlast.store.results"
local core_dumps = require "outlast.store.core_dumps"
local explanations = require "outlast.query.explanations"
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local gather = require "outlast.features.bundle.gather"
local globs = require "outlast.features.bundle.globs"
local host = require "outlast.features.bundle.host"
local hosts = require "outlast.gpu.host"
local json = require "outlast.core.json"
local literal = require "outlast.util.literal"
local masks = require "outlast.core.mask"
local pack = require "outlast.features.bundle.pack"
local policy = require "outlast.policy"
local redacted = require "outlast.features.bundle.redacted"
local secrets = require "outlast.store.secrets"
local setups = require "outlast.store.setups"
local source = require "outlast.policy.source"
local system = require "outlast.core.system"
local tables = require "outlast.util.tables"
local text = require "outlast.core.text"

local bundle = {}

---@class outlast.BundleOptions
---@field out? string a file that ends in .tar.zst or .tar.gz
---@field only? string
---@field node? string[]
---@field image? string
---@field policy? string[]
---@field dry_run? boolean
---@field is_over? boolean the caller is the launch, which has ended but still locks the folder

--- The state that the steps of making a bundle share.
---@class outlast.Bundling
---@field original outlast.Results
---@field setups outlast.Setups[] of `original`
---@field launch? outlast.LaunchSetup the last launch
---@field rules outlast.BundlePolicy
---@field where outlast.RunLocation
---@field mask outlast.Mask
---@field contents outlast.Contents

--- Where the run was made. "boot": on this running kernel, inside or outside a container. "host":
--- on this host, which has been rebooted since.
---@alias outlast.RunLocation "boot"|"host"|"elsewhere"

---@param launch? outlast.LaunchRecord
---@return outlast.RunLocation
local function location_of(launch)
  local here, there = hosts.describe(), launch and launch.host or {}
  return here.boot and here.boot == there.boot and "boot"
    or here.name == there.name and "host"
    or "elsewhere"
end

--- Wraps a `bundle` table as a policy's text, so that it is checked and merged like any policy.
---@param name string
---@param rules table
---@return table
local function as_layer(name, rules)
  return { id = name, name = name, text = "return " .. literal.of { bundle = rules } }
end

--- The `bundle` table for a run. A run folder is not trusted, so its Lua is not run. The table is
--- read from its journal, and its commands and globs are used only where the run was made.
---@param launch? outlast.LaunchRecord the last launch
---@param where outlast.RunLocation
---@param options outlast.BundleOptions
---@return outlast.BundlePolicy
local function load_rules(launch, where, options)
  local recorded = launch and launch.bundle or {}
  local rules = tables.overlay(recorded, { commands = {} })
  local commands = where == "boot" and recorded.commands or {} ---@type table
  for name, checked in pairs(commands) do
    rules.commands[name] = tables.overlay(checked, checked.words or {})
    rules.commands[name].words = nil
  end
  rules.files = where ~= "elsewhere" and rules.files or nil
  local layers = tables.join(source.all_named "default", {
    as_layer("this machine", { commands = false }),
    as_layer("the run's policies", rules),
  })
  return policy.load(options.policy or {}, { image = options.image }, layers).policy.bundle
end

--- The mask covers the run's secrets, which may be in files that outlast did not write, and the
--- recorded values of the variables that the bundle's policy names.
---@param all outlast.Setups[]
---@param rules outlast.BundlePolicy
---@param folder outlast.Folder
---@return outlast.Mask
local function mask_for(all, rules, folder)
  for _, each in ipairs(all) do
    for _, record in ipairs(tables.join(each.launches, each.arms)) do
      secrets.learn_named(rules.secrets, record.environment)
    end
    failure.catch(secrets.learn_private, each.folder and Folder.at(each.folder) or folder, each)
  end
  return masks.new(tables.map(tables.keys(rules.redact), function(name)
    return rules.redact[name]
  end))
end

--- In a merge, each run's frozen files have a folder of their own.
---@param bundling outlast.Bundling
---@param generated outlast.GeneratedFiles
local function add_runs(bundling, generated)
  local prefixes = gather.runs(bundling.contents, bundling.setups, generated)
  for index, each in ipairs(setups.of(generated.results)) do
    for _, launch in ipairs(each.launches) do
      local survey = launch.survey
      if survey and survey.diff then
        survey.no_diff = not prefixes[index] and "its run is gone" or nil
        survey.diff = prefixes[index] and prefixes[index] .. survey.diff
      end
    end
  end
end

---@param bundling outlast.Bundling
---@param generated outlast.GeneratedFiles
local function add_all(bundling, generated)
  local contents, folder, results = bundling.contents, bundling.original.folder, generated.results
  if results.run.merged then
    add_runs(bundling, generated)
  end
  gather.run_files(contents, "", folder, generated)
  gather.outputs(contents, folder, generated)
  gather.untracked(contents, generated)
  local index = json.encode(core_dumps.read_index(folder))
  generated.cores = json.decode(bundling.mask:apply_to_json(index))
  local gathered = contents.items
  contents.items = {}
  generated:add_to(contents)
  local journal = { name = "journal.jsonl", path = results.journal, size = results.whole_size }
  contents:add(tables.overlay(journal, { rank = Contents.RANK.essential, is_clean = true }))
  contents.items = tables.join(contents.items, gathered)
end

--- The name of the archive's top folder. It has a digest, as shards can begin in the same second.
---@param run outlast.RunRecord
---@return string
local function top_folder_name(run)
  local began, digest = math.floor(run.time), text.sha256(json.encode { run.time, run.shard })
  return ("outlast-bundle-%s-%s"):format(os.date("!%Y%m%d-%H%M%S", began), digest:sub(1, 6))
end

--- Most of what a bundle allocates stays in use, and garbage must not double that. The generational
--- collector falls back on the incremental pause after a collection that frees little.
---@return table # that restores the default collector when it is closed
local function limit_garbage()
  collectgarbage("incremental", 125)
  collectgarbage("generational", 5)
  return failure.finally(function()
    collectgarbage("incremental", 200)
  end)
end

--- An explanation stands for its run too, if that is still in its place.
---@param names string[]
---@param options outlast.BundleOptions
---@return string path of the run
---@return outlast.Explanation[]
local function find_run(names, options)
  local origin = not (names[2] or options.is_over) and explanations.run_of(names[1])
  if origin and Folder.at(origin):has_run() then
    names = { origin, names[1] }
  elseif not names[2] then
    return names[1], {}
  end
  local others, all = explanations.split(names)
  if others[2] then
    local advice = "a bundle is of one run: use `outlast merge` on %s and %s first"
    failure.raise(advice, others[1], others[2])
  end
  return others[1], all
end

---@param names string[] a run folder, and any explanations
---@param options outlast.BundleOptions
---@return outlast.Bundle
function bundle.make(names, options)
  options = tables.overlay({ node = {} }, options)
  local path, all_explanations = find_run(names, options)
  local original = Results.open(path)
  local all = setups.of(original)
  local top = top_folder_name(original.run)
  original.live = original.live and not options.is_over
  if original.kind.trial_mode and (options.only or options.node[1]) then
    local advice = "%s has trials, and can only be bundled whole: --only and --node are for a run, "
      .. "or for an arm in an experiment's folder `arms`"
    failure.raise(advice, original.folder.name)
  end
  pack.check(options, top)
  if not options.dry_run then
    pack.remove_leftovers(options.out --[[@as string]], original.folder)
  end

  local launch = setups.find(all)
  local where = location_of(launch)
  local rules = load_rules(launch, where, options)
  local mask = mask_for(all, rules, original.folder)
  local contents = Contents.new(mask)
  local bundling = {
    original = original,
    setups = all,
    launch = launch,
    rules = rules,
    where = where,
    mask = mask,
    contents = contents,
  }
  local masked = { only = options.only, image = rules.image and mask:apply(rules.image) }
  masked.policy = options.policy
  masked.node = tables.map(options.node, function(node)
    return mask:alias(original:expect(node, original.folder.name).node)
  end)
  original:close() -- only its events are needed from here on
  local _ <close> = limit_garbage()
  local results = redacted.results(original, mask)
  local explained = tables.map(all_explanations, function(each)
    return json.decode(mask:apply_to_json(json.encode(each)))
  end)
  local generated = GeneratedFiles.of(results, masked, rules, explained)

  local temporary = host.gather(bundling, options)
  local _ <close> = temporary and failure.finally(file.remove, temporary)
  add_all(bundling, generated)
  globs.add_files(bundling, options)
  host.note_missing(bundling)
  local cap = math.min(rules.max_bytes or math.huge, BundleReader.MAX_BYTES)
  local plan = { top = top, time = math.floor(original.last_time), image = masked.image, cap = cap }
  plan.packings, plan.left_out = contents:fit(cap), contents.left_out
  generated:update_readme(plan.packings)
  results:close()
  generated.groups, generated.steps = {}, {}
  system.trim_memory()
  return pack.write(plan, mask, options)
end

--- Makes a bundle after a launch that was stopped, and sets `outcome.bundle`.
---@param launch outlast.Context
---@param outcome outlast.Outcome
function bundle.at_stop(launch, outcome)
  local folder, name = launch.folder, ("bundles/stop-%d.tar.zst"):format(launch.number)
  local out = folder.name:gsub("/*$", "/", 1) .. name
  failure.within("no bundle was made", bundle.make, { folder.name }, { out = out, is_over = true })
  outcome.bundle = folder:path_of(name)
end

return bundle
