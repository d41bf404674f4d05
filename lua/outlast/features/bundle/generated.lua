--- The part of a bundle that outlast writes itself: the README, the script and the reports.
local Contents = require "outlast.features.bundle.contents"
local Merged = require "outlast.query.merged"
local cases = require "outlast.query.cases"
local core = require "outlast.core.results"
local explanation = require "outlast.report.explanation"
local explanations = require "outlast.query.explanations"
local failure = require "outlast.util.failure"
local formats = require "outlast.report.formats"
local json = require "outlast.core.json"
local only = require "outlast.query.only"
local readme = require "outlast.features.bundle.readme"
local repro = require "outlast.features.bundle.repro"
local setups = require "outlast.store.setups"
local steps = require "outlast.features.bundle.steps"
local system = require "outlast.core.system"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

--- All that the README is made from.
---@class outlast.GeneratedFiles
---@field results outlast.Results
---@field groups outlast.CaseGroup[]
---@field steps outlast.ReproStep[]
---@field setups outlast.LaunchSetup[] the last launch of each run
---@field image? string
---@field choice? string the options that chose the tests
---@field explanations outlast.Explanation[]
---@field explained? table<string, outlast.ExplainedCause?> by `cause_id`
---@field cores outlast.CoreIndex
---@field packed? table<string, true?> the files in the bundle, once that is known
local GeneratedFiles = {}
GeneratedFiles.__index = GeneratedFiles

--- Chooses the tests that match `only` or are named in `node`.
---@param results outlast.Results
---@param options outlast.BundleOptions
---@return outlast.Case[]
local function choose(results, options)
  local named = tables.set(options.node)
  if results.kind.trial_mode then
    return cases.of_trials(results)
  end
  local merged = Merged.of_run(results, options.policy)
  if not (options.only or options.node[1]) then
    return cases.of_verdicts(results, cases.needs_attention)
  end
  local wanted = options.only and only.parse(options.only, merged)
  local chosen = cases.of_verdicts(results, function(result)
    return named[result.node] or wanted and core.matches(result, wanted)
  end)
  if not chosen[1] then
    local message = ("no test matches --only %s, so no bundle was made"):format(options.only)
    error(failure.new(message, failure.status.no_tests))
  end
  return chosen
end

---@param results outlast.Results with no secrets
---@param options outlast.BundleOptions with no secrets
---@param rules outlast.BundlePolicy
---@param given outlast.Explanation[] with no secrets
---@return outlast.GeneratedFiles
function GeneratedFiles.of(results, options, rules, given)
  local all, choices = setups.of(results), { options.only and "--only " .. options.only }
  choices[#choices + 1] = options.node[1] and words.some(options.node, 3)
  local groups = cases.group(results, choose(results, options))
  local examples = options.node[1] and not options.only and math.huge or rules.examples or math.huge
  local explained = given[1] and explanations.by_cause(given, results)
  return setmetatable({
    results = results,
    groups = groups,
    steps = steps.of_groups(results, all, groups, examples, explained or {}),
    explanations = given,
    explained = explained,
    setups = tables.map(all, function(each)
      return setups.find { each }
    end),
    image = options.image,
    choice = choices[1] and table.concat(choices, " and "),
    cores = { tried = {} },
  }, GeneratedFiles)
end

---@param name? string of a file
---@return any
function GeneratedFiles:has(name)
  return name and (not self.packed or self.packed[name])
end

--- Each run of a merge can have its own image, so the last run's image is not used for the others.
---@param setup outlast.LaunchSetup
---@return string?
function GeneratedFiles:image_of(setup)
  if not self.results.run.merged then
    return self.image
  end
  local is_from_last_run = self.image == self.setups[#self.setups].bundle.image
  return setup.bundle.image or not is_from_last_run and self.image or nil
end

--- The packages in the format of `pip freeze`. A merge has one list for each build.
---@param launches outlast.LaunchSetup[]
---@return string
local function packages_of(launches)
  local lists = {}
  for _, setup in ipairs(launches) do
    local listed = { ("# %s\n"):format(words.line(setup.python.path)) }
    for name, version in tables.sorted(setup.survey and setup.survey.build.packages or {}) do
      listed[#listed + 1] = ("%s==%s\n"):format(name, version)
    end
    lists[#lists + 1] = not setup.run.adapter and table.concat(listed) or nil
  end
  return table.concat(tables.unique(lists), "\n")
end

---@param results outlast.Results
---@return table[]
local function health_of(results)
  local checks = results:all("health", "lost", "recovery")
  for _, summary in ipairs(results:all "source") do
    checks = tables.join(checks, summary.health or {}, summary.gpu_events or {})
  end
  return checks
end

---@param contents outlast.Contents
function GeneratedFiles:add_to(contents)
  local results = self.results
  contents:add_text("README.md", readme.render(self))
  system.trim_memory() -- each of these needs large blocks, which earlier garbage cannot supply
  contents:add_text("repro.sh", repro.script(self.steps))
  contents:add_text("report.md", formats.of_run(results, "md", self.explained)())
  for index, found in ipairs(self.explanations) do
    local name = index > 1 and "explain-" .. index or "explain"
    contents:add_text(name .. ".md", formats.whole_markdown(explanation.sections, found))
    contents:add_text(name .. ".json", json.encode(found, true))
  end
  for _, format in ipairs { "html", "json" } do -- outlast can make these again
    system.trim_memory()
    contents:add_written("report." .. format, Contents.RANK.files, function(write)
      write(formats.of_run(results, format, self.explained)(nil, nil, write))
    end)
  end
  contents:add_text("probe.json", json.encode(health_of(results), true))
  contents:add_text("packages.txt", packages_of(self.setups))
end

--- Writes the README again, so that it mentions no file that the size limit left out.
---@param packings outlast.Packing[] the README is the first
function GeneratedFiles:update_readme(packings)
  self.packed = {}
  for _, packing in ipairs(packings) do
    self.packed[packing.name] = true
  end
  local text = readme.render(self)
  packings[1].parts, packings[1].size = { text }, #text
end

return GeneratedFiles
