--- Starts an explanation: chooses the causes of a run, and the tests to try for each.
local failure = require "outlast.util.failure"
local inheritance = require "outlast.engine.inheritance"
local merged_selection = require "outlast.engine.merged_selection"
local migrate = require "outlast.store.migrate"
local origin = require "outlast.engine.origin"
local policy_explain = require "outlast.policy.explain"
local request = require "outlast.engine.request"
local run = require "outlast.engine"
local say = require "outlast.util.say"
local tables = require "outlast.util.tables"
local targets = require "outlast.features.explain.targets"
local variables = require "outlast.features.explain.variables"
local words = require "outlast.util.words"

---@class outlast.ExplainOptions: outlast.Options
---@field only? string
---@field node? string[]

--- What an explanation is about, as its first record has it.
---@class outlast.ExplainPlan
---@field run string the name of the run or merge
---@field causes outlast.ExplainTarget[] the largest first
---@field processes outlast.Frozen the tests of the run's processes, as far as they are needed
---@field variables table<string, string> see variables.of_run
---@field build? outlast.Build of the run
---@field timeout? number of a test in the run

---@class outlast.ExplainOutcome: outlast.Outcome, outlast.Explanation

---@param earlier outlast.Origin
---@param causes outlast.ExplainTarget[]
---@param processes string[][]
---@return string[]
local function nodes_needed(earlier, causes, processes)
  local nodes = {}
  for _, process in ipairs(processes) do
    table.move(process, 1, #process, #nodes + 1, nodes)
  end
  for _, cause in ipairs(causes) do
    for _, candidate in ipairs(cause.candidates) do
      table.insert(nodes, candidate.node)
    end
  end
  return tables.map(tables.unique(nodes), function(node)
    return earlier.verdicts:get(node) and node
  end)
end

--- A failure that is not a test's result cannot be tried.
---@param earlier outlast.Origin
local function mention_incidents(earlier)
  local count = earlier.results and #earlier.results:all "incident" or 0
  if count > 0 then
    local incidents = words.count(count, "incident")
    say("leaving out %s outside any test: see `outlast report`", incidents)
  end
end

---@param path string
---@param options outlast.ExplainOptions
---@return outlast.Outcome
return function(path, options)
  local earlier = origin.open(path, options)
  local launch = earlier.settings:last "launch" --[[@as outlast.LaunchRecord]]
  local build = (earlier.settings:last "survey" or {}).build
  migrate.add_explain_defaults(launch)
  local identity = { explain = earlier.time, only = options.only, node = options.node }
  local causes, processes
  local outcome = run.start(options, {
    request = request.digest({}, identity),
    inherit = function()
      causes, processes = targets.choose(earlier, options)
      mention_incidents(earlier)
      if not causes[1] then
        local which = options.only and " that matches --only " .. options.only or ""
        return nil, ("%s has no failed or flaky test%s"):format(earlier.folder.name, which)
      end
      local nodes = nodes_needed(earlier, causes, processes)
      if earlier.latest then
        merged_selection.expect_same_arguments(earlier, nodes, options.env or {})
        say("using the settings of %s, the latest run of %s", earlier.latest.name, path)
      end
      return inheritance.of(earlier, nodes)
    end,
    complete = function(settings, first, folder)
      if not causes then
        return -- it is resumed
      end
      for _, cause in ipairs(causes) do
        local result = earlier.verdicts:get(cause.candidates[1].node) --[[@as outlast.Result]]
        local facts = tables.overlay(tables.omit(cause, { "candidates" }), {
          node = result.node,
          adapter = first.adapter and first.adapter.name,
          packages = tables.overlay((build or {}).packages or {}),
          output = earlier.verdicts:output_of(result) or "",
        })
        cause.left_out = policy_explain.steps_left_out(settings.stack, facts)
      end
      first.explain = {
        run = earlier.folder.name,
        causes = causes,
        processes = folder:freeze_list("processes", processes),
        variables = variables.of_run(launch, earlier.settings:last "survey"),
        timeout = launch.timeouts.test,
        build = build and tables.omit(build, { "files" }),
      }
    end,
  })
  if outcome.status == failure.status.no_tests and not outcome.folder then
    return tables.overlay(outcome, { kind = "explain", causes = {} })
  end
  return outcome
end
