--- Making a bundle: what is to go in, what fits, and then one pass that writes it.
local Contents = require "outlast.bundle.contents"
local History = require "outlast.history"
local Packed = require "outlast.bundle.packed"
local Results = require "outlast.results"
local budget = require "outlast.bundle.budget"
local core_index = require "outlast.cores.index"
local dossiers = require "outlast.bundle.dossier"
local exposure = require "outlast.run.exposure"
local failure = require "outlast.failure"
local file = require "outlast.core.file"
local gather = require "outlast.bundle.gather"
local globs = require "outlast.bundle.globs"
local host = require "outlast.bundle.host"
local json = require "outlast.core.json"
local pack = require "outlast.bundle.pack"
local redacted = require "outlast.bundle.redacted"
local rules_for = require "outlast.bundle.rules"
local secrets = require "outlast.secrets"
local setups = require "outlast.setups"
local tables = require "outlast.tables"

---@class outlast.BundleOptions
---@field out? string a file that ends in .tar.zst or .tar.gz
---@field only? string
---@field node? string[]
---@field image? string
---@field policy? string[]
---@field dry_run? boolean
---@field known? string[] more secrets

--- What a bundle is made with.
---@class outlast.Bundling
---@field original outlast.Results
---@field setups outlast.Setups[] its own, with their secrets
---@field launch? outlast.LaunchSetup the last
---@field rules outlast.BundlePolicy
---@field where outlast.Whereabouts
---@field mask outlast.Mask
---@field contents outlast.Contents

---@param results outlast.Results
---@param options outlast.BundleOptions
local function check(results, options)
  if History.kind_of(results.run) ~= "run" and (options.only or options.node[1]) then
    local advice = "%s holds trials, and is bundled whole: --only and --node are for a run, or for "
      .. "an arm in an experiment's folder `arms`"
    failure.raise(advice, results.folder.name)
  end
  for _, node in ipairs(options.node) do
    results:expect(node, results.folder.name)
  end
end

--- A variable that only the policy calls secret has its value on record.
---@param all outlast.Setups[]
---@param rules outlast.BundlePolicy
---@param folder string
---@param known? string[]
---@return outlast.Mask
local function mask_for(all, rules, folder, known)
  local environments, patterns = {}, {}
  for _, each in ipairs(all) do
    known = tables.join(known or {}, exposure.read(each.exposures, each.folder or folder))
    for _, record in ipairs(tables.join(each.launches, each.arms)) do
      environments[#environments + 1] = record.environment
    end
  end
  for _, pattern in tables.sorted(rules.redact) do
    patterns[#patterns + 1] = pattern
  end
  return secrets.mask(
    tables.join(known or {}, secrets.values(environments, rules.secrets)),
    patterns
  )
end

--- In a merge, each run's frozen files have a folder of their own.
---@param bundling outlast.Bundling
---@param results outlast.Results with no secrets
local function add_runs(bundling, results)
  local prefixes = gather.runs(bundling.contents, bundling.setups)
  for index, each in ipairs(setups.of(results)) do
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
---@param results outlast.Results with no secrets
---@param dossier outlast.Dossier
local function add_all(bundling, results, dossier)
  local contents, folder = bundling.contents, bundling.original.folder
  gather.surroundings(contents, "", folder)
  dossier.packed = gather.outputs(contents, folder, dossier)
  local index = json.encode(core_index.read(folder))
  dossier.cores = json.decode(redacted.json(index, bundling.mask))
  local gathered = contents.items
  contents.items = {}
  dossiers.add(dossier, contents)
  local journal = { name = "journal.jsonl", path = results.journal, size = results.whole_size }
  contents:add(tables.overlay(journal, { rank = Contents.RANK.essential, is_clean = true }))
  contents.items = tables.join(contents.items, gathered)
end

---@param path string a run folder
---@param options outlast.BundleOptions
---@return outlast.Bundle
return function(path, options)
  options = tables.overlay({ node = {} }, options)
  local original = Results.open(path)
  local all = setups.of(original)
  local top = ("outlast-bundle-%s"):format(
    os.date("!%Y%m%d-%H%M%S", math.floor(original.run.time or 0))
  )
  check(original, options)
  pack.check(options, top)

  local launch = setups.find(all)
  local rules, where = rules_for(launch, options)
  local mask = mask_for(all, rules, original.folder.path, options.known)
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
  local results = redacted.results(original, mask)
  local hidden = { only = options.only, node = {}, image = rules.image and mask:apply(rules.image) }
  for index, node in ipairs(options.node) do
    hidden.node[index] = mask:apply(node)
  end
  if original.run.merged then
    add_runs(bundling, results)
  end
  local dossier = dossiers.of(results, hidden, rules)

  local spare = host.gather(bundling, options)
  local _ <close> = spare and failure.finally(file.remove, spare)
  add_all(bundling, results, dossier)
  globs(bundling, options)
  host.note_untaken(bundling)
  local cap = math.min(rules.max_bytes or math.huge, Packed.MOST_BYTES)
  local plan = { top = top, time = math.floor(original.last_time), image = hidden.image, cap = cap }
  plan.packings, plan.left_out = budget.fit(contents, cap), contents.left_out
  return pack.write(plan, mask, options)
end
