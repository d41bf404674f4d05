--- The summary at the end of a launch: the results, and what to do next.
local Merged = require "outlast.query.merged"
local causes = require "outlast.query.causes"
local core_dumps = require "outlast.store.core_dumps"
local failure = require "outlast.util.failure"
local gpus = require "outlast.report.gpus"
local phrases = require "outlast.text.phrases"
local report = require "outlast.report"
local run_flags = require "outlast.model.run_flags"
local tables = require "outlast.util.tables"
local text = require "outlast.report.text"
local timesheet = require "outlast.model.timesheet"
local words = require "outlast.util.words"

local summary = {}

local MAX_OF_EACH = 10

--- The commands that are useful in the run's state.
---@param data outlast.Report
---@param results outlast.Results
---@param unfinished boolean
---@return string[]
local function next_commands(data, results, unfinished)
  local folder, rerun_of, policy_flags = results.folder.name, results.run.rerun_of, {}
  for _, flag in
    ipairs(run_flags.settings(results.run, results:last "launch" --[[@as table]]))
  do
    policy_flags = flag[1] == "--policy" and tables.join(policy_flags, flag) or policy_flags
  end
  local run, rows = words.quote(folder), {}
  local function offer(wanted, purpose, command)
    rows[#rows + 1] = wanted and { "  " .. purpose, "outlast " .. command } or nil
  end
  local function on_test(command, result)
    return ("%s %s --node %s"):format(command, run, words.quote(result and result.node or ""))
  end
  local stop, resume = data.stop or {}, "resume " .. run
  offer(data.gpus[1] and stop.healthy == false, "check the GPUs again", "probe")
  offer(stop.broken, "resume with the hook fixed", resume .. " --policy FILE")
  offer(not stop.broken and (unfinished or data.missed["no-worker"]), "resume", resume)
  offer(data.missed["no-gpu"], "skip the tests that need a GPU", resume .. " --no-gpu")
  offer(data.missed.deferred, "run the deferred tests", resume .. " --include-deferred")
  offer(data.quarantined[1], "run quarantined tests (risky)", resume .. " --include-excluded")
  local failed, dependent, flaky = data.failures[1], data.order_dependent[1], data.flaky[1]
  offer(failed or flaky, "see a test's attempts", on_test("show", failed or flaky))
  offer(dependent, "find the test that breaks it", on_test("bisect", dependent))
  offer(not dependent and flaky, "did earlier tests break it?", on_test("bisect", flaky))
  local which = data.now_pass and " --only not-known" or " --only bad"
  local new_causes = data.now_pass and failed and which or ""
  offer(failed or flaky, "explain each cause", "explain " .. run .. new_causes)
  offer(failed, "list the bad tests", "list " .. run .. which)
  offer(failed, "run the bad tests again", "rerun " .. run .. which)
  local bundle = "bundle " .. run .. " --out repro.tar.zst"
  offer(failed or data.quarantined[1], "pack the failures to share", bundle)
  local has_news = failed
    or data.incidents[1] and not data.now_pass
    or data.quarantined[1]
    or (data.now_pass or {})[1]
  local learn = words.command(tables.join({ "policy", "learn", folder }, policy_flags))
  offer(has_news and not unfinished, "write the failures into a policy", learn)
  offer(true, "see the whole report", "report " .. run)
  offer(rerun_of, "report on both runs", ("report %s %s"):format(words.quote(rerun_of or ""), run))
  return tables.join({ "", "Next:" }, phrases.columns(rows))
end

--- Core dumps are turned off in workers, but a test can raise the limit for itself or a child.
---@param results outlast.Results
---@return string?
local function stray_cores(results)
  local run, paths, bytes = results.run, {}, 0
  for folder in tables.sorted(tables.set { run.directory, (results:last "survey" or {}).root }) do
    for _, dump in ipairs(core_dumps.within(folder, run.time)) do
      paths[#paths + 1], bytes = dump.path, bytes + dump.stored
    end
  end
  local format = "%s of %s appeared during the run, and outlast deletes none: %s"
  local count = words.count(#paths, "core dump")
  return paths[1] and words.line(format:format(count, words.bytes(bytes), words.some(paths, 3)))
end

--- For --allow-known: removes the known failures from the report, so that they hide no new one.
---@param data outlast.Report
---@param results outlast.Results
---@return string[] lines
local function apply_allowed(data, results)
  local lines, any_cause = { phrases.allowed(data) }, results:last("allowed").any_cause
  if any_cause > 0 then
    local notice = "%s allowed by entries that name no cause, and so accept any failure"
    lines[2] = notice:format(words.count(any_cause, "failure is", "failures are"))
  end
  local not_known = assert(data.not_known):only "failures"
  local command = "outlast rerun " .. words.quote(results.folder.name)
  data.causes = causes.of_failures(not_known, command, {})
  data.failures, data.not_known = not_known, nil
  data.incidents = #data.incidents > results:last("allowed").incidents and data.incidents or {}
  return lines
end

---@param results outlast.Results
---@param status integer
---@param stop? table passed separately, because on a full disk it may not be in the journal
---@param is_lost? boolean the run folder is gone, so no command can be suggested
---@return string
function summary.of_launch(results, status, stop, is_lost)
  local data, folder = report.of(Merged.of_launch(results)), results.folder.name
  data.stop = stop
  local interrupt = results:latest("interrupt")[1]
  local verdict = { "", phrases.totals(results:tally()) .. ", in " .. words.duration(data.elapsed) }
  verdict[#verdict + 1] = timesheet.line(data.timesheet)
  verdict[#verdict + 1] = text.missed(data)
  verdict = tables.join(verdict, data.not_known and apply_allowed(data, results) or {})
  verdict[#verdict + 1] = stop and phrases.stop(stop)
  verdict = tables.join(verdict, gpus.problems(data, folder))
  verdict[#verdict + 1] = stray_cores(results)
  verdict[#verdict + 1] = interrupt and "Interrupted by " .. interrupt.signal
  verdict[#verdict + 1] = status == failure.status.no_tests and "No tests were selected." or nil
  local findings = text.findings(data, folder, MAX_OF_EACH)
  local advice = next_commands(data, results, status >= failure.status.stopped)
  local lines =
    tables.join(text.causes(data, MAX_OF_EACH), findings, verdict, is_lost and {} or advice)
  return table.concat(lines, "\n") .. "\n"
end

--- After --collect-only.
---@param results outlast.Results
---@return string
function summary.of_collection(results)
  local tally = results:tally()
  local others = tables.overlay(tally, { missed = tally.missed - tally.pending })
  local rest = tally.total > tally.pending and "; also " .. phrases.counts(others) or ""
  return ("outlast: %s to run%s\n"):format(words.count(tally.pending, "test"), rest)
end

return summary
