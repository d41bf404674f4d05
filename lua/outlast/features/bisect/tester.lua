--- Installs builds, and runs one test on them. All that it knows is in the journal, apart from
--- which build is installed, so a resume installs again.
local Copy = require "outlast.features.bisect.copy"
local TrialRunner = require "outlast.engine.trials.runner"
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local json = require "outlast.core.json"
local mask = require "outlast.core.mask"
local phrases = require "outlast.text.phrases"
local system = require "outlast.core.system"
local tables = require "outlast.util.tables"
local trials = require "outlast.core.trials"
local words = require "outlast.util.words"

--- A build is passed over once it has this many other failures for each trial that counts, and one.
local OTHER_FAILURES = 3

--- A trial that is missed for one of these says nothing about its build.
local NOT_OF_BUILDS = tables.set { "quarantined", "excluded", "deferred", "no-gpu" }

---@class outlast.TestedBuild: outlast.BuildState, outlast.ListedBuild
---@field series outlast.Series
---@field read integer how many outcomes of the series have been counted
---@field other integer failures with another cause
---@field facts? outlast.Build

---@class outlast.Tester: outlast.BuildTester
---@field builds outlast.TestedBuild[]
---@field installed? integer
---@field installs integer of all launches
---@field private launch outlast.Context
---@field private runner outlast.TrialRunner
---@field private target outlast.BuildsTarget
---@field private current? integer the build that was last installed, or tried to be
---@field private copy? outlast.Copy
---@field private seconds { installs: number, trials: number, count: integer }
---@field private written_at number when an install last wrote any file
local Tester = {}
Tester.__index = Tester

---@param build outlast.ListedBuild
---@return string
function Tester.label(build)
  return words.line(mask.hide(build.title and build.name:sub(1, 12) or build.name), 200)
end

---@param build outlast.TestedBuild
---@param obstacle "install"|"test"|"cause"
---@param why string
local function pass_over(build, obstacle, why)
  if build.failures == 0 then
    build.obstacle, build.passed_over = obstacle, words.line(why, 300)
  end
end

---@private
---@param build outlast.TestedBuild
---@param outcome outlast.Attempt|outlast.Result
function Tester:count(build, outcome)
  if NOT_OF_BUILDS[outcome.reason] then
    local advice = outcome.reason ~= "no-gpu" and " Use --include-excluded to run it anyway." or ""
    local format = "It could not be tried: it is %s (%s).%s"
    local message = format:format(outcome.reason, outcome.message, advice)
    TrialRunner.end_search { verdict = "blocked", message = message, reason = outcome.reason }
  elseif trials.has_failed(outcome) and outcome.cause_id ~= self.target.cause_id then
    build.other = build.other + 1
    if build.other >= OTHER_FAILURES * (build.trials + 1) then
      local cause = outcome.cause or phrases.cause(outcome)
      pass_over(build, "cause", "it fails in another way: " .. cause)
    end
  elseif trials.has_failed(outcome) or outcome.state == "passed" then
    build.failures = build.failures + (trials.has_failed(outcome) and 1 or 0)
    build.trials, build.passed_over = build.trials + 1, nil
  elseif outcome.state == "missed" then
    pass_over(build, "test", "the test cannot run: " .. (outcome.message or outcome.reason))
  else
    pass_over(build, "test", "the test is " .. outcome.state)
  end
end

--- Counts the trials that have ended. With several jobs, more than one ends at a time.
---@private
---@param build outlast.TestedBuild
function Tester:count_ended(build)
  local series = build.series
  while #(series.outcomes or {}) > build.read or self.runner:has_outcome(series) do
    build.read = build.read + 1
    self:count(build, self.runner:outcome(series, build.read))
  end
end

---@param launch outlast.Context
---@param runner outlast.TrialRunner
---@param target outlast.BuildsTarget
---@param before string[] tests that must run first
---@return outlast.Tester
function Tester.new(launch, runner, target, before)
  local self = { launch = launch, runner = runner, target = target, builds = {}, installs = 0 }
  self.seconds, self.written_at = { installs = 0, trials = 0, count = 0 }, system.now()
  self.copy = target.repository and Copy.new(launch, runner, target.repository)
  for index, listed in ipairs(launch.folder:read_frozen_list(target.builds)) do
    local series = { arm_env = { arm = "build-" .. index }, node = target.node, before = before }
    series.is_file = not target.node:find("::", 1, true)
    self.builds[index] =
      tables.overlay(listed, { failures = 0, trials = 0, other = 0, read = 0, series = series })
  end
  return setmetatable(self, Tester)
end

---@private
---@param record table
function Tester:note_install(record)
  local build = self.builds[record.position]
    or failure.raise("the journal names build %d, which is not in its list", record.position)
  self.seconds.installs = self.seconds.installs + record.seconds
  build.facts = record.build or build.facts
  if record.message then
    pass_over(build, record.obstacle, record.message)
  end
end

--- Takes what earlier launches found. An install may have failed because of the network, so the
--- launch after an answer tries it again.
function Tester:recall()
  local answered = (self.launch.results():last "finding" or { time = 0 }).time
  for _, record in ipairs(self.launch.results():all "install") do
    local is_retried = record.obstacle == "install" and record.time < answered
    self.installs = self.installs + 1
    self:note_install(is_retried and tables.omit(record, { "message" }) or record)
  end
  for _, build in ipairs(self.builds) do
    self:count_ended(build)
  end
end

function Tester:costs()
  local seconds = self.seconds
  return seconds.installs / math.max(self.installs, 1),
    (seconds.trials + 0.1) / (seconds.count + 0.1),
    self.installed
end

--- Checks the build out, and runs the user's command. Returns the result of the last that ran.
---@private
---@param build outlast.TestedBuild
---@return outlast.CommandResult
function Tester:run_install(build)
  -- Python keeps its bytecode for a source of the same size that was written in the same second.
  system.sleep(math.max(math.min(math.floor(self.written_at) + 1.01 - system.now(), 1.01), 0))
  local done = self.copy and self.copy:check_out(build.name)
  if self.target.install and (not done or done.ok) then
    done = self.runner:run_command {
      words = { "sh", "-c", self.target.install },
      env = tables.overlay(self.copy and Copy.WITHOUT_GIT or {}, { OUTLAST_BUILD = build.name }),
      directory = self.copy and self.copy.path or self.target.directory,
      timeout = self.target.timeout,
    }
  end
  self.written_at = system.now()
  return assert(done)
end

---@private
---@param build outlast.TestedBuild
---@return outlast.ArmEnv?
function Tester:survey(build)
  local name = build.series.arm_env.arm
  local exec_env = self.runner:exec_env_for { name = name, folder = name, env = {} }
  local root = self.copy and self.copy:move_in(exec_env)
  exec_env.variables.OUTLAST_BUILD = build.name
  if exec_env.targets and not exec_env.targets[1] and self.launch.results().run.targets[1] then
    failure.raise "its file is missing"
  end
  return self.runner:survey_of(exec_env, root)
end

--- Saves an install's output, and returns how it failed, if it did.
---@private
---@param done outlast.CommandResult
---@param path string within the folder
---@return string?
function Tester:save_install(done, path)
  file.write(self.launch.folder:file(path), mask.hide(done.output), true)
  if not done.problem then
    return nil
  end
  local how = done.problem:gsub("^sh ", ""):match "^[^:]*"
  local last_line = words.line(words.trim(done.output):match "[^\n]*$", 100)
  local log = self.launch.folder.name .. "/" .. path
  return ("its install %s (%s; see %s)"):format(how, last_line:match ".+" or "no output", log)
end

---@private
---@param index integer
function Tester:install(index)
  local build, began = self.builds[index], system.steady()
  local label = ("installing %s (%d of %d)"):format(Tester.label(build), index, #self.builds)
  self.launch.progress:begin(label)
  self.installed, self.installs = nil, self.installs + 1
  local output = ("output/install-%d.log"):format(self.installs)
  local why = self:save_install(self:run_install(build), output)
  local record = { event = "install", position = index, output = output }
  if self.launch.is_stopping() then
    record.interrupted = true
  elseif why then
    record.obstacle, record.message = "install", why
  else
    local problem, arm_env = failure.catch(self.survey, self, build)
    if arm_env then
      local empty = json.object {}
      self.installed, build.series.arm_env = index, arm_env
      record.build = tables.overlay(arm_env.survey.build, { files = empty, environment = empty })
    elseif problem and not self.launch.is_stopping() then
      record.obstacle = "test"
      record.message = "the test cannot run: " .. problem.message:match "[^\n]*"
    end
  end
  record.seconds = system.steady() - began
  self.launch.append(record)
  self:note_install(record)
  if self.launch.is_stopping() then
    TrialRunner.end_search(nil, "unfinished")
  end
end

--- What is known of a build, as a phrase.
---@param build { failures: integer, trials: integer, passed_over: string? }
---@return string
function Tester.describe(build)
  return build.passed_over and "passed over: " .. build.passed_over
    or ("failed %d of %d"):format(build.failures, build.trials)
end

--- Says what the installed build has shown.
function Tester:leave()
  local build = self.builds[self.current]
  if build and (build.trials > 0 or build.passed_over) then
    self.launch.say(("%s: %s"):format(Tester.label(build), Tester.describe(build)))
  end
  self.current = nil
end

function Tester:try(index)
  local build = self.builds[index]
  if self.installed ~= index then
    self:leave()
    self.current = index
    self:install(index)
    self.launch.progress:begin("trying " .. Tester.label(build))
  end
  if self.installed == index then
    local began = system.steady()
    self.runner:outcome(build.series, build.read + 1)
    self.seconds.trials, self.seconds.count =
      self.seconds.trials + system.steady() - began, self.seconds.count + 1
    self:count_ended(build)
  end
end

return Tester
