--- Starts a bisection: finds a test's failure in a run, and the tests or builds to search among.
local Results = require "outlast.store.results"
local build_list = require "outlast.features.bisect.build_list"
local causes = require "outlast.core.causes"
local failure = require "outlast.util.failure"
local outcome = require "outlast.query.outcome"
local phrases = require "outlast.text.phrases"
local request = require "outlast.engine.request"
local rerun = require "outlast.engine.rerun"
local run = require "outlast.engine"
local say = require "outlast.util.say"
local states = require "outlast.model.states"
local system = require "outlast.core.system"
local tables = require "outlast.util.tables"
local trials = require "outlast.core.trials"

--- Over builds, a failure that is missed ends a search that may have cost an install.
local DEFAULT_TRIALS, DEFAULT_BUILD_TRIALS = 20, 50
local DEFAULT_CONFIDENCE, DEFAULT_INSTALL_SECONDS = 0.99, 6 * 3600

---@class outlast.BisectOptions: outlast.Options
---@field node string
---@field trials? integer how many times to try to reproduce the failure
---@field builds? string
---@field git? string
---@field install? string
---@field install_timeout? number
---@field confidence? number

--- The tests that ran before are the run's `only` list, which ends with the test itself.
---@class outlast.BisectTarget
---@field node string
---@field trials integer
---@field cause string how it failed in its run
---@field signature string the kind of that failure
---@field cause_id? string

---@class outlast.BuildsTarget: outlast.BisectTarget
---@field builds outlast.Frozen a list of outlast.ListedBuild
---@field install? string
---@field directory string where that runs, unless there is a `repository`
---@field timeout number for that
---@field repository? string
---@field confidence number

---@class outlast.BisectOutcome: outlast.Outcome, outlast.BisectFinding
---@field first_bad? string
---@field candidates? string[]

---@param options outlast.BisectOptions
local function check(options)
  local is_over_builds = options.builds or options.git
  if options.builds and options.git then
    failure.raise "give --builds or --git, and not both"
  elseif options.builds and not options.install then
    failure.raise "--builds needs --install, a command that installs the build in $OUTLAST_BUILD"
  elseif
    not is_over_builds and (options.install or options.install_timeout or options.confidence)
  then
    failure.raise "--install, --install-timeout and --confidence need --builds or --git"
  end
end

--- Adds the fields of an outlast.BuildsTarget, apart from `builds`.
---@param target table
---@param options outlast.BisectOptions
---@param results outlast.Results
---@return outlast.ListedBuild[]
local function list_builds(target, options, results)
  target.trials = options.trials or DEFAULT_BUILD_TRIALS
  target.confidence = options.confidence or DEFAULT_CONFIDENCE
  target.install, target.directory = options.install, system.directory()
  target.timeout = options.install_timeout or DEFAULT_INSTALL_SECONDS
  if options.builds then
    return build_list.read(options.builds)
  end
  local root = (results:last "survey" or {}).root or results.run.directory
  local builds, repository = build_list.of_range(options.git, { target.directory, root })
  target.repository = repository
  return builds
end

---@param path string
---@param options outlast.BisectOptions
---@return outlast.Outcome
return function(path, options)
  check(options)
  local results = Results.open_restored(path)
  run.expect_settings(results)
  local result = results:expect(options.node, path)
  local node = result.node
  local occasion = results:bad_attempts({ node })[node]
  if result.state == "error" and not node:find("::", 1, true) then
    if not (options.builds or options.git) then
      failure.raise(
        "%s cannot be collected, so no test ran before it: give --builds or --git",
        node
      )
    end
    local attempt = result --[[@as outlast.Attempt]]
    occasion = { attempt = attempt, before = {}, process = {}, count = 0 }
  end
  if not (occasion and states.is_failure(occasion.attempt)) then
    local format = "%s did not fail in %s (%s), so there is nothing to bisect."
    local message = format:format(node, path, result.reason or result.state)
    say("%s", message)
    local finding = { kind = "bisect", verdict = "never-failed", message = message, culprits = {} }
    return tables.overlay(outcome.of_nothing(failure.status.bad), finding)
  end
  local bad, before = occasion.attempt, occasion.before
  local target = {
    node = node,
    trials = options.trials or DEFAULT_TRIALS,
    cause = phrases.cause(bad),
    signature = trials.kind_of(bad),
    cause_id = bad.cause_id or causes.find(bad, results:output(bad)).cause_id,
  }
  local identity = { bisect = results.run.time, node = node, trials = target.trials }
  local builds = (options.builds or options.git) and list_builds(target, options, results)
  if builds then
    before = result.order_dependent and before or {}
    identity = tables.overlay(identity, { builds = builds, install = options.install })
  end
  -- One job by default: the run never had two copies of a test at once, and they may interfere.
  return run.start(tables.overlay({ jobs = 1 }, options), {
    request = request.digest({}, identity),
    inherit = function()
      return rerun.inheritance(results, tables.join(before, { node }))
    end,
    complete = function(_, first, folder)
      for _, name in ipairs(first.bisect and { "trials", "confidence" } or {}) do
        if options[name] and options[name] ~= first.bisect[name] then
          local advice = "%s holds a bisection with another --%s: choose another --out"
          failure.raise(advice, folder.name, name)
        end
      end
      target.builds = builds and folder:freeze_list("builds", builds) or nil
      first.bisect = target
    end,
  })
end
