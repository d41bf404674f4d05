--- The last words of a launch: how it went, and what to do next.
local Merged = require "outlast.query.merged"
local core_dumps = require "outlast.store.core_dumps"
local failure = require "outlast.util.failure"
local gpus = require "outlast.report.gpus"
local phrases = require "outlast.text.phrases"
local report = require "outlast.report"
local tables = require "outlast.util.tables"
local text = require "outlast.report.text"
local timesheet = require "outlast.model.timesheet"
local words = require "outlast.util.words"

local summary = {}

local MAX_OF_EACH = 10

--- The commands that suit the way a run stands.
---@param data outlast.Report
---@param folder string
---@param unfinished boolean
---@param rerun_of? string
---@return string[]
local function next_commands(data, folder, unfinished, rerun_of)
  local run, rows = words.quote(folder), {}
  local function offer(wanted, purpose, command)
    rows[#rows + 1] = wanted and { "  " .. purpose, "outlast " .. command } or nil
  end
  local broken = data.stop and data.stop.broken
  local first = data.failures[1] or data.flaky[1]
  offer(
    data.gpus[1] and data.stop and data.stop.healthy == false,
    "see whether the GPUs are back",
    "probe"
  )
  offer(broken, "go on, with the hook mended", "resume " .. run .. " --policy FILE")
  offer(not broken and (unfinished or data.missed["no-worker"]), "go on", "resume " .. run)
  offer(data.missed["no-gpu"], "take those for skips", "resume " .. run .. " --no-gpu")
  offer(data.missed.deferred, "run the deferred tests", "resume " .. run .. " --include-deferred")
  offer(
    data.quarantined[1],
    "risk the quarantined tests",
    "resume " .. run .. " --include-excluded"
  )
  offer(
    first,
    "see a test's attempts",
    ("show %s --node %s"):format(run, words.quote(first and first.node or ""))
  )
  local victim = data.order_dependent[1] or data.flaky[1]
  offer(
    victim,
    data.order_dependent[1] and "find the test that breaks it" or "did earlier tests break it?",
    ("bisect %s --node %s"):format(run, words.quote(victim and victim.node or ""))
  )
  offer(data.failures[1], "list what went wrong", "list " .. run .. " --only bad")
  offer(data.failures[1], "run those again", "rerun " .. run .. " --only bad")
  offer(
    data.failures[1] or data.quarantined[1],
    "pack it for an engineer",
    "bundle " .. run .. " --out repro.tar.zst"
  )
  offer(true, "see the whole report", "report " .. run)
  offer(
    rerun_of,
    "merged with its run's",
    ("report %s %s"):format(words.quote(rerun_of or ""), run)
  )
  return tables.join({ "", "Next:" }, phrases.columns(rows))
end

--- Workers cannot dump, but a test can raise the limit again, for itself or for a child.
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

---@param results outlast.Results
---@param status integer
---@param stop? table given apart, since a full disk may have kept it out of the journal
---@param is_lost? boolean its folder is gone, so no command can be offered
---@return string
function summary.of_launch(results, status, stop, is_lost)
  local data, folder = report.of(Merged.of_run(results)), results.folder.name
  data.stop = stop
  local interrupt = results:latest("interrupt")[1]
  local verdict = { "", phrases.totals(results:tally()) .. ", in " .. words.duration(data.elapsed) }
  verdict[#verdict + 1] = timesheet.line(data.timesheet)
  verdict[#verdict + 1] = text.missed(data)
  verdict[#verdict + 1] = stop and phrases.stop(stop)
  verdict = tables.join(verdict, gpus.troubles(data, folder))
  verdict[#verdict + 1] = stray_cores(results)
  verdict[#verdict + 1] = interrupt and "Interrupted by " .. interrupt.signal
  verdict[#verdict + 1] = status == failure.status.no_tests and "No tests were selected." or nil
  local findings = text.findings(data, folder, MAX_OF_EACH)
  local advice = next_commands(data, folder, status >= failure.status.stopped, results.run.rerun_of)
  return table.concat(tables.join(findings, verdict, is_lost and {} or advice), "\n") .. "\n"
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
