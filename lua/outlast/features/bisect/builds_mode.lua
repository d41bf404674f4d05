--- The mode of a bisection over builds: trials of one test, on one build after another.
local Copy = require "outlast.features.bisect.copy"
local Tester = require "outlast.features.bisect.tester"
local TrialRunner = require "outlast.engine.trials.runner"
local answer = require "outlast.features.bisect.answer"
local builds = require "outlast.model.builds"
local document = require "outlast.text.document"
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local find_build = require "outlast.features.bisect.find_build"
local mask = require "outlast.core.mask"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local MOST_CHANGES = 50

---@class outlast.BuildsMode: outlast.TrialMode
local mode = { tally = answer.tally, findings = answer.findings }

---@param confidence number
---@return string # never rounded up to certainty
local function percent(confidence)
  return confidence == 1 and "100%" or ("%.1f%%"):format(math.floor(1000 * confidence) / 10)
end

---@param build outlast.ListedBuild
---@return string
local function titled(build)
  return Tester.label(build) .. (build.title and (' ("%s")'):format(words.line(build.title)) or "")
end

--- What to say, by verdict, and then the notes that may follow.
local MESSAGES = {
  found = "The first bad build is {last}, with {confidence} confidence.",
  range = "The first bad build is one of the {count} from {first} to {last}, with {confidence} "
    .. "confidence. Only the last can be tried.",
  ["not-a-regression"] = "It fails in the same way with the oldest build, {last}.",
  ["not-reproduced"] = "It did not fail in that way in {trials} on the newest build that could be "
    .. "tried. Increase --trials if the failure is rare.",
  blocked = "It could not be tried on any of the {installed} that were installed, of {builds}.",
  no_good = "It fails with {last}, and no older build can be tried, so it may not be a regression.",
  hidden = "Every build before it fails in another way, which may hide this failure.",
  merge = "It is a merge: search its branch to find the commit.",
  newest = "Newer builds were passed over, and the failure may be only in those.",
  unbuilt = "If the code or the test must be built or installed, give --install.",
  uncommitted = "It may also come from your uncommitted changes, which were not tried.",
}

---@param found outlast.BuildAnswer
---@param all outlast.TestedBuild[]
---@param target outlast.BuildsTarget
---@param has_changes boolean the checkout has uncommitted changes
---@return string
local function message_for(found, all, target, has_changes)
  local verdict, last, before = found.verdict, all[found.last], all[(found.first or 0) - 1]
  local is_answer, is_missed = verdict == "found" or verdict == "range", verdict == "not-reproduced"
  local chosen = {
    verdict == "range" and not before and "no_good" or verdict,
    verdict == "found" and before.passed_over and "hidden" or false,
    verdict == "found" and last.is_merge and "merge" or false,
    is_missed and all[#all].passed_over and "newest" or false,
    is_missed and has_changes and "uncommitted",
    not (is_answer or target.install) and "unbuilt",
  }
  local passed_over = tables.map(all, function(build)
    return build.passed_over
  end)
  local values = {
    first = last and Tester.label(all[found.first]),
    last = last and titled(last),
    count = last and tostring(found.last - found.first + 1),
    confidence = last and percent(found.confidence),
    trials = words.count(target.trials, "trial"),
    installed = words.count(#passed_over, "build"),
    builds = words.number(#all),
  }
  local sentences = tables.map(chosen, function(name)
    return name and (MESSAGES[name]:gsub("{(%l+)}", values))
  end)
  return table.concat(sentences, " ")
end

---@param found outlast.BuildAnswer
---@param all outlast.TestedBuild[]
---@return table
local function fields_for(found, all)
  local fields = { verdict = found.verdict, confidence = found.confidence }
  if found.verdict ~= "found" and found.verdict ~= "range" then
    return fields
  end
  local last, before = all[found.last], all[found.first - 1]
  fields.candidates = {}
  for index = found.first, found.last do
    table.insert(fields.candidates, mask.hide(all[index].name))
  end
  fields.first_bad = found.verdict == "found" and fields.candidates[1] or nil
  fields.last_good = before and not before.passed_over and mask.hide(before.name) or nil
  if before and before.facts and last.facts then
    local changes = builds.changes(
      tables.overlay(before.facts, { commit = false }),
      tables.overlay(last.facts, { commit = false })
    )
    fields.changes = table.move(changes, 1, MOST_CHANGES, 1, {})
  end
  return fields
end

--- What every answer has.
---@param tester outlast.Tester
---@return table
local function evidence_of(tester)
  local found = { culprits = {}, builds = {}, installs = tester.installs, trials = 0 }
  for position, build in ipairs(tester.builds) do
    found.trials = found.trials + build.read
    if build.read > 0 or build.passed_over then
      local counts =
        { failures = build.failures, trials = build.trials, passed_over = build.passed_over }
      table.insert(
        found.builds,
        tables.overlay(counts, { name = mask.hide(build.name), position = position })
      )
    end
  end
  return found
end

--- The launch collects the test in the user's checkout, and must leave nothing there.
function mode.adjust_env(launch, exec_env)
  local run = launch.results().run
  local target = run.bisect --[[@as outlast.BuildsTarget]]
  if not target.repository or run.adapter then
    return nil
  end
  local cache = "cache_dir=" .. launch.folder:path_of "caches/pytest"
  return tables.overlay(exec_env, {
    variables = tables.overlay(exec_env.variables, { PYTHONDONTWRITEBYTECODE = "1" }),
    pytest_args = tables.join(run.pytest_args, { "-o", cache }),
  })
end

function mode.perform(launch, runner)
  local results = launch.results()
  local target = results.run.bisect --[[@as outlast.BuildsTarget]]
  local before = tables.without(launch.folder:read_frozen_list(results.run.only), function(node)
    return node == target.node
  end)
  local tester = Tester.new(launch, runner, target, before[1] and before)
  local count = words.count(#tester.builds, target.repository and "commit" or "build")
  local where = target.repository and " of " .. target.repository or ""
  launch.say(("searching %s%s for: %s"):format(count, where, target.cause))
  local has_changes = target.repository ~= nil and results:last("survey").diff ~= nil
  if has_changes then
    launch.say "warning: the commits are tried in a copy, which lacks your uncommitted changes"
  end
  runner:search(function()
    local finding = TrialRunner.catch_end(function()
      tester:recall()
      local found = find_build(tester, target)
      local message = message_for(found, tester.builds, target, has_changes)
      return tables.overlay(fields_for(found, tester.builds), { message = message })
    end)
    tester:leave()
    return tables.overlay(evidence_of(tester), finding or TrialRunner.end_search(nil, "unfinished"))
  end)
end

---@param results outlast.Results
---@return string
function mode.progress(results)
  local installs = results:all "install"
  return ("%s so far"):format(words.count(#installs, "install"))
end

function mode.document(found, limits)
  local literal = document.literal
  local section = {
    title = "Bisection",
    { paragraph = literal(found.node) },
    { paragraph = literal(found.message) },
  }
  if (found.changes or {})[1] then
    table.insert(section, { paragraph = "What it changed:" })
    table.insert(section, document.list(found.changes, limits.entries, literal))
  end
  local function row_of(build)
    local name = found.repository and build.name:sub(1, 12) or build.name
    return { tostring(build.position), literal(name), literal(Tester.describe(build)) }
  end
  if found.builds then
    local head = { "Position:", "Build", "Result" }
    local installs = words.count(found.installs, "install")
    local cost = ("%s and %s:"):format(installs, words.count(found.trials, "trial"))
    table.insert(section, { paragraph = cost })
    table.insert(section, document.table(head, found.builds, limits.rows, row_of))
  end
  return { section }
end

function mode.exit_status(launch)
  return answer.findings(launch.results()).candidates and failure.status.ok or failure.status.bad
end

--- The copy stays if there was an install command, since what it installed may point into the copy.
function mode.finish(launch)
  local results, lines = launch.results(), answer.save(launch)
  local target = results.run.bisect --[[@as outlast.BuildsTarget]]
  local last = results:last "install"
  if not launch.is_stopping() then
    failure.catch(file.remove, launch.folder:file "caches")
    if not target.install then
      failure.catch(file.remove, launch.folder:file(Copy.FOLDER))
    end
  end
  if target.install and last then
    local build = launch.folder:read_frozen_list(target.builds)[last.position]
    local format = "The install command last ran for %s%s. Install the build that you want before "
      .. "you test again."
    local how = last.interrupted and ", and was interrupted" or ""
    table.insert(lines, "")
    table.insert(lines, format:format(build and Tester.label(build), how))
  end
  return lines
end

return mode
