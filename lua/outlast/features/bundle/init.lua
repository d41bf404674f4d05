--- Making a bundle: what is to go in, what fits, and then one pass that writes it.
local BundleReader = require "outlast.store.bundle_reader"
local Contents = require "outlast.features.bundle.contents"
local Folder = require "outlast.store.folder"
local GeneratedFiles = require "outlast.features.bundle.generated"
local Results = require "outlast.store.results"
local budget = require "outlast.features.bundle.budget"
local core_dumps = require "outlast.store.core_dumps"
local drafts = require "outlast.features.bundle.drafts"
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local gather = require "outlast.features.bundle.gather"
local globs = require "outlast.features.bundle.globs"
local host = require "outlast.features.bundle.host"
local json = require "outlast.core.json"
local masks = require "outlast.core.mask"
local pack = require "outlast.features.bundle.pack"
local redacted = require "outlast.features.bundle.redacted"
local rules = require "outlast.features.bundle.rules"
local secrets = require "outlast.store.secrets"
local setups = require "outlast.store.setups"
local tables = require "outlast.util.tables"
local text = require "outlast.core.text"
local untracked = require "outlast.features.bundle.untracked"

local bundle = {}

---@class outlast.BundleOptions
---@field out? string a file that ends in .tar.zst or .tar.gz
---@field only? string
---@field node? string[]
---@field image? string
---@field policy? string[]
---@field dry_run? boolean
---@field is_over? boolean the launch that still holds the folder has ended, and is the caller

--- What a bundle is made with.
---@class outlast.Bundling
---@field original outlast.Results
---@field setups outlast.Setups[] its own
---@field launch? outlast.LaunchSetup the last
---@field rules outlast.BundlePolicy
---@field where outlast.RunLocation
---@field mask outlast.Mask
---@field contents outlast.Contents

---@param results outlast.Results
---@param options outlast.BundleOptions
local function check(results, options)
  if results.kind.trial_mode and (options.only or options.node[1]) then
    local advice = "%s holds trials, and is bundled whole: --only and --node are for a run, or for "
      .. "an arm in an experiment's folder `arms`"
    failure.raise(advice, results.folder.name)
  end
end

--- The run's own secrets may be in files that it did not write, and the bundle's policy may name
--- variables whose values are on record.
---@param all outlast.Setups[]
---@param own outlast.BundlePolicy
---@param folder outlast.Folder
---@return outlast.Mask
local function mask_for(all, own, folder)
  local patterns = {}
  for _, each in ipairs(all) do
    for _, record in ipairs(tables.join(each.launches, each.arms)) do
      secrets.learn_named(own.secrets, record.environment)
    end
    failure.catch(secrets.learn_private, each.folder and Folder.at(each.folder) or folder, each)
  end
  for _, pattern in tables.sorted(own.redact) do
    patterns[#patterns + 1] = pattern
  end
  return masks.new(patterns)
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
  gather.surroundings(contents, "", folder, generated)
  gather.outputs(contents, folder, generated)
  untracked.gather(contents, generated)
  local index = json.encode(core_dumps.read_index(folder))
  generated.cores = json.decode(bundling.mask:apply_to_json(index))
  local gathered = contents.items
  contents.items = {}
  generated:add_to(contents)
  local journal = { name = "journal.jsonl", path = results.journal, size = results.whole_size }
  contents:add(tables.overlay(journal, { rank = Contents.RANK.essential, is_clean = true }))
  contents.items = tables.join(contents.items, gathered)
end

--- Shards can begin within one second.
---@param run outlast.RunRecord
---@return string
local function top_for(run)
  local began, digest = math.floor(run.time), text.sha256(json.encode { run.time, run.shard })
  return ("outlast-bundle-%s-%s"):format(os.date("!%Y%m%d-%H%M%S", began), digest:sub(1, 6))
end

---@param path string a run folder
---@param options outlast.BundleOptions
---@return outlast.Bundle
function bundle.make(path, options)
  options = tables.overlay({ node = {} }, options)
  local original = Results.open(path)
  local all = setups.of(original)
  local top = top_for(original.run)
  original.live = original.live and not options.is_over
  check(original, options)
  pack.check(options, top)
  if not options.dry_run then
    drafts.sweep(options.out --[[@as string]], original.folder)
  end

  local launch = setups.find(all)
  local own, where = rules.of(launch, options)
  local mask = mask_for(all, own, original.folder)
  local contents = Contents.new(mask)
  local bundling = {
    original = original,
    setups = all,
    launch = launch,
    rules = own,
    where = where,
    mask = mask,
    contents = contents,
  }
  local results = redacted.results(original, mask)
  local hidden = { only = options.only, node = {}, image = own.image and mask:apply(own.image) }
  for index, node in ipairs(options.node) do
    hidden.node[index] = mask:alias(original:expect(node, original.folder.name).node)
  end
  local generated = GeneratedFiles.of(results, hidden, own)

  local spare = host.gather(bundling, options)
  local _ <close> = spare and failure.finally(file.remove, spare)
  add_all(bundling, generated)
  globs(bundling, options)
  host.note_untaken(bundling)
  local cap = math.min(own.max_bytes or math.huge, BundleReader.MAX_BYTES)
  local plan = { top = top, time = math.floor(original.last_time), image = hidden.image, cap = cap }
  plan.packings, plan.left_out = budget.fit(contents, cap), contents.left_out
  generated:revise(plan.packings)
  return pack.write(plan, mask, options)
end

--- After a launch that was stopped. Sets `made.bundle`.
---@param launch outlast.Context
---@param made outlast.Outcome
function bundle.at_stop(launch, made)
  local folder, name = launch.folder, ("bundles/stop-%d.tar.zst"):format(launch.number)
  local out = folder.name:gsub("/*$", "/", 1) .. name
  failure.within("no bundle was made", bundle.make, folder.name, { out = out, is_over = true })
  made.bundle = folder:path_of(name)
end

return bundle
