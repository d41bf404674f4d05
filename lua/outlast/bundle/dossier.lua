--- The part of a bundle that outlast writes itself: the README, the script and the reports.
local History = require "outlast.history"
local Merged = require "outlast.merge"
local cases = require "outlast.cases"
local failure = require "outlast.failure"
local formats = require "outlast.report.formats"
local json = require "outlast.core.json"
local only = require "outlast.only"
local readme = require "outlast.bundle.readme"
local repro = require "outlast.bundle.repro"
local setups = require "outlast.setups"
local steps_of = require "outlast.bundle.steps"
local tables = require "outlast.tables"
local words = require "outlast.words"

local dossier = {}

--- A test must fit `only` or be named.
---@param results outlast.Results
---@param options outlast.BundleOptions
---@return outlast.Case[]
local function choose(results, options)
  local named = tables.set(options.node)
  if History.kind_of(results.run) ~= "run" then
    return cases.of_trials(results)
  elseif not (options.only or options.node[1]) then
    return cases.of_verdicts(results, cases.is_trouble)
  end
  local fits = options.only and only(options.only, Merged.of_run(results))
  local chosen = cases.of_verdicts(results, function(result)
    return named[result.node] or fits and fits(result)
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
---@return outlast.Dossier
function dossier.of(results, options, rules)
  local all, lasts, choices = setups.of(results), {}, { options.only and "--only " .. options.only }
  for _, each in ipairs(all) do
    lasts[#lasts + 1] = setups.find { each }
  end
  choices[#choices + 1] = options.node[1] and words.some(options.node, 3)
  local groups = cases.group(results, choose(results, options))
  local examples = options.node[1] and not options.only and math.huge or rules.examples or math.huge
  return {
    results = results,
    groups = groups,
    steps = steps_of(groups, all, examples),
    setups = lasts,
    image = options.image,
    choice = choices[1] and table.concat(choices, " and "),
    cores = { tried = {} },
    packed = {},
  }
end

--- As `pip freeze` has them. A merge has those of each build.
---@param lasts outlast.LaunchSetup[]
---@return string
local function packages_of(lasts)
  local lists, seen = {}, {}
  for _, setup in ipairs(lasts) do
    local listed = { ("# %s\n"):format(words.line(setup.python.path)) }
    for name, version in tables.sorted(setup.survey and setup.survey.build.packages or {}) do
      listed[#listed + 1] = ("%s==%s\n"):format(name, version)
    end
    local text = table.concat(listed)
    lists[#lists + 1], seen[text] = not seen[text] and text or nil, true
  end
  return table.concat(lists, "\n")
end

---@param results outlast.Results
---@return table[]
local function health_of(results)
  local checks = results:all("health", "lost", "recovery")
  for _, account in ipairs(results:all "source") do
    checks = tables.join(checks, account.health or {}, account.gpu_events or {})
  end
  return checks
end

---@param made outlast.Dossier
---@param contents outlast.Contents
function dossier.add(made, contents)
  local results = made.results
  contents:add_text("README.md", readme(made))
  contents:add_text("repro.sh", repro.script(made.steps))
  for _, format in ipairs { "md", "html", "json" } do
    contents:add_text("report." .. format, formats.of_run(results, format)())
  end
  contents:add_text("probe.json", json.encode(health_of(results), true))
  contents:add_text("packages.txt", packages_of(made.setups))
end

return dossier
