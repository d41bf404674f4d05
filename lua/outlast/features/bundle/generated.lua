--- The part of a bundle that outlast writes itself: the README, the script and the reports.
local Contents = require "outlast.features.bundle.contents"
local Merged = require "outlast.query.merged"
local cases = require "outlast.query.cases"
local core = require "outlast.core.results"
local failure = require "outlast.util.failure"
local formats = require "outlast.report.formats"
local json = require "outlast.core.json"
local only = require "outlast.query.only"
local readme = require "outlast.features.bundle.readme"
local repro = require "outlast.features.bundle.repro"
local setups = require "outlast.store.setups"
local steps_of = require "outlast.features.bundle.steps"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

--- All that the README is made from.
---@class outlast.GeneratedFiles
---@field results outlast.Results
---@field groups outlast.CaseGroup[]
---@field steps outlast.ReproStep[]
---@field setups outlast.LaunchSetup[] the last of each run
---@field image? string
---@field choice? string what the tests were narrowed by
---@field cores outlast.CoreIndex
---@field packed? table<string, true?> the files that are in it, once that is known
local GeneratedFiles = {}
GeneratedFiles.__index = GeneratedFiles

--- A test must fit `only` or be named.
---@param results outlast.Results
---@param options outlast.BundleOptions
---@return outlast.Case[]
local function choose(results, options)
  local named = tables.set(options.node)
  if results.kind.trial_mode then
    return cases.of_trials(results)
  elseif not (options.only or options.node[1]) then
    return cases.of_verdicts(results, cases.is_trouble)
  end
  local wanted = options.only and only.parse(options.only, Merged.of_run(results))
  local chosen = cases.of_verdicts(results, function(result)
    return named[result.node] or wanted and core.matches(result, wanted)
  end)
  if not chosen[1] then
    local message = ("no test fits --only %s, so no bundle was made"):format(options.only)
    error(failure.new(message, failure.status.no_tests))
  end
  return chosen
end

---@param results outlast.Results with no secrets
---@param options outlast.BundleOptions likewise
---@param rules outlast.BundlePolicy
---@return outlast.GeneratedFiles
function GeneratedFiles.of(results, options, rules)
  local all, lasts, choices = setups.of(results), {}, { options.only and "--only " .. options.only }
  for _, each in ipairs(all) do
    lasts[#lasts + 1] = setups.find { each }
  end
  choices[#choices + 1] = options.node[1] and words.some(options.node, 3)
  local groups = cases.group(results, choose(results, options))
  local examples = options.node[1] and not options.only and math.huge or rules.examples or math.huge
  return setmetatable({
    results = results,
    groups = groups,
    steps = steps_of(results, all, groups, examples),
    setups = lasts,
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

--- The runs of a merge may each have had their own, and the last one's says nothing of the others.
---@param setup outlast.LaunchSetup
---@return string?
function GeneratedFiles:image_of(setup)
  if not self.results.run.merged then
    return self.image
  end
  local is_lasts = self.image == self.setups[#self.setups].bundle.image
  return setup.bundle.image or not is_lasts and self.image or nil
end

--- As `pip freeze` has them. A merge has those of each build.
---@param lasts outlast.LaunchSetup[]
---@return string
local function packages_of(lasts)
  local lists = {}
  for _, setup in ipairs(lasts) do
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
  contents:add_text("README.md", readme(self))
  contents:add_text("repro.sh", repro.script(self.steps))
  contents:add_text("report.md", formats.of_run(results, "md")())
  for _, format in ipairs { "html", "json" } do -- outlast can make these again
    contents:add_text("report." .. format, formats.of_run(results, format)(), Contents.RANK.files)
  end
  contents:add_text("probe.json", json.encode(health_of(results), true))
  contents:add_text("packages.txt", packages_of(self.setups))
end

--- Writes the README again, so that it points to nothing that the cap has left out.
---@param packings outlast.Packing[] of which it is the first
function GeneratedFiles:revise(packings)
  self.packed = {}
  for _, packing in ipairs(packings) do
    self.packed[packing.name] = true
  end
  local text = readme(self)
  packings[1].parts, packings[1].size = { text }, #text
end

return GeneratedFiles
