--- The Lua API, which docs/lua.md describes. The command line is a thin layer on it.
---
--- A function raises an outlast.Failure if it cannot do its job, but not because tests failed.
--- Modules are loaded on first use, so that short commands start quickly.
local check = require "outlast.api.options"
local failure = require "outlast.util.failure"
local sources = require "outlast.query.sources"
local steps = require "outlast.api.steps"
local tables = require "outlast.util.tables"

require "outlast.features"

local outlast = {}

outlast.version = require "outlast.util.version"

--- The default timeout of `outlast.command`.
local COMMAND_SECONDS = 3600

---@param place outlast.Place
---@return string
local function folder_of(place)
  return sources.names({ place })[1]
end

--- Checks that the GPUs can compute.
---@param options? outlast.Given
---@return outlast.ProbeVerdict
function outlast.probe(options)
  return steps.interruptible(require("outlast.gpu.probe").run, check("probe", options))
end

---@param options outlast.Given
---@return outlast.Outcome
function outlast.run(options)
  return steps.launch("run", nil, check("run", options), require("outlast.engine").start)
end

--- Resumes a run of any kind, or submits a campaign's unfinished shards.
---@param run outlast.Place
---@param options? outlast.Given
---@return outlast.Outcome
function outlast.resume(run, options)
  local folder = folder_of(run)
  if require("outlast.store.campaign").is_at(folder) then
    return steps.interruptible(
      require("outlast.features.slurm").resume,
      folder,
      check("resume", options)
    )
  end
  return steps.relaunch(folder, check("resume", options), require("outlast.engine").resume)
end

--- Runs some tests of a run, a merge or a campaign again, with its settings, into a new folder.
---@param run outlast.Place
---@param options outlast.GivenToRerun
---@return outlast.Outcome
function outlast.rerun(run, options)
  local folder = folder_of(run)
  return steps.launch("rerun", folder, check("rerun", options), function(checked)
    return require("outlast.engine.rerun").start(folder, checked)
  end)
end

--- Runs PyTorch's tests, with the options of its runner run_tests.py.
---@param options outlast.GivenToPytorch
---@return outlast.Outcome
function outlast.pytorch(options)
  local checked = check("pytorch", options)
  if steps.are_logged() and checked.log_file and not checked.collect_only then
    checked.out = checked.out or checked.log_file .. ".run" -- not the step's default folder
  end
  return steps.launch("pytorch", nil, checked, require "outlast.features.pytorch")
end

--- Submits a run to Slurm as a campaign of shards, and returns without waiting for it.
---@param options outlast.GivenToSubmit
---@return outlast.Submission
function outlast.submit(options)
  local checked = steps.with_provenance(check("submit", options))
  return steps.interruptible(require("outlast.features.slurm").submit, checked)
end

--- Runs tests many times under each arm, and says which arms fail more or less than the first.
---@param options outlast.GivenToExperiment
---@return outlast.ExperimentOutcome
function outlast.experiment(options)
  local checked = check("experiment", options)
  local outcome =
    steps.launch("experiment", checked.from, checked, require "outlast.features.experiment")
  return outcome --[[@as outlast.ExperimentOutcome]]
end

--- Finds the earlier tests, or the first build, that made a test fail in a run.
---@param run outlast.Place
---@param options outlast.GivenToBisect
---@return outlast.BisectOutcome
function outlast.bisect(run, options)
  local folder = folder_of(run)
  local outcome = steps.launch("bisect", folder, check("bisect", options), function(checked)
    return require "outlast.features.bisect"(folder, checked)
  end)
  return outcome --[[@as outlast.BisectOutcome]]
end

--- Finds out, for each cause of a run, how it reproduces, its kernel and its least command.
---@param run outlast.Place
---@param options? outlast.GivenToExplain
---@return outlast.ExplainOutcome
function outlast.explain(run, options)
  local folder = folder_of(run)
  local outcome = steps.launch("explain", folder, check("explain", options), function(checked)
    return require "outlast.features.explain"(folder, checked)
  end)
  return outcome --[[@as outlast.ExplainOutcome]]
end

--- Tries exclusions, known issues and skips again, and says which can be removed.
---@param options outlast.GivenToAudit
---@return outlast.AuditOutcome
function outlast.audit(options)
  local outcome =
    steps.launch("audit", nil, check("audit", options), require "outlast.features.audit")
  return outcome --[[@as outlast.AuditOutcome]]
end

--- The status of a run or a campaign, finished or not.
---@param run outlast.Place
---@return outlast.Status
function outlast.status(run)
  local folder = folder_of(run)
  if require("outlast.store.campaign").is_at(folder) then
    return (require("outlast.features.slurm.status").of(folder))
  end
  local results = require("outlast.store.results").view(folder)
  local status = require("outlast.query.outcome").status_of(results)
  results:close()
  return status
end

--- Merges sources in memory.
---@param places outlast.Places
---@param options? outlast.MergeOptions
---@return outlast.Reader
function outlast.read(places, options)
  return require "outlast.api.reader"(sources.read(places, check("read", options)))
end

--- The results that match `only`, or all results.
---@param places outlast.Places
---@param options? outlast.MergeOptions|{ only: string? }
---@return outlast.Result[]
function outlast.list(places, options)
  local checked = check("list", options)
  local merged = sources.read(places, checked)
  local listed = tables.join(require("outlast.query.only").select(merged, checked.only))
  merged:close()
  return listed
end

--- Merges sources into a run folder.
---@param places outlast.Places
---@param options outlast.MergeOptions|{ out: string }
---@return outlast.Outcome
function outlast.merge(places, options)
  local checked = check("merge", options)
  return require "outlast.query.save"(
    sources.read(places, checked),
    checked.out,
    steps.are_logged()
  )
end

---@class outlast.ReportOptions: outlast.MergeOptions
---@field format? outlast.Format
---@field update? string a Markdown file
---@field block? string the part of that file

--- A report on sources, or the conclusion of an experiment, a bisection or an explanation.
---@param places outlast.Places
---@param options? outlast.ReportOptions
---@param write? outlast.Sink gets the report in pieces, so that a large report is never held whole
---@return string report empty with `write`, and with `update`, which writes it into that file
function outlast.report(places, options, write)
  local checked = check("report", options)
  if checked.update and (checked.format or "md") ~= "md" then
    failure.raise("--update writes Markdown, so it cannot be used with --format %s", checked.format)
  elseif checked.block and not checked.update then
    failure.raise "--block names a part of a file: give that file with --update"
  end
  local format = checked.update and "md" or checked.format or "text"
  local render, usual_block =
    require("outlast.report.formats").of_sources(sources.names(places), format, checked)
  if checked.update then
    require "outlast.text.update_markdown"(checked.update, render, checked.block or usual_block)
  end
  local rest = checked.update and "" or render(nil, nil, write)
  if write then
    write(rest)
  end
  return write and "" or rest
end

--- What changed between two sets of results.
---@param old outlast.Places
---@param new outlast.Places
---@param options? outlast.DiffOptions
---@return outlast.Diff
---@return string text the diff, rendered in `format`
function outlast.diff(old, new, options)
  local checked = check("diff", options)
  local changes, old_name, new_name = sources.compare(old, new, checked)
  if checked.format == "json" then
    return changes, require("outlast.core.json").encode(changes, true)
  end
  local render = require("outlast.report.changes")[checked.format or "text"]
  return changes, render(changes, old_name, new_name)
end

--- Which tests are broken, fixed, flaky, always failing or slower, over many runs.
---@param places outlast.Places each is one run
---@param options? outlast.HistoryOptions
---@return outlast.History
---@return string text the history, rendered in `format`
function outlast.history(places, options)
  local checked = check("history", options)
  local found = require("outlast.query.history").of(sources.names(places), checked)
  local name = found.node or ("%s to %s"):format(found.runs[1].name, found.runs[#found.runs].name)
  local document = require "outlast.report.history"
  return found,
    require("outlast.report.formats").of_findings(found, document, checked.format, name)()
end

--- Writes a policy from runs or, given the present policy, the changes to it.
---@param places outlast.Places each is one run
---@param options? outlast.LearnOptions
---@return outlast.Learned
---@return string text the same, as a policy file
function outlast.learn(places, options)
  local learned = require "outlast.query.learn"(sources.names(places), check("learn", options))
  return learned, require("outlast.report.learned").policy(learned)
end

--- Sets architectures or vendors side by side, and finds the tests that pass only in some.
---@param columns outlast.GivenColumn[]
---@param options? outlast.ParityOptions
---@return outlast.Parity
---@return string text the comparison, rendered in `format`
function outlast.compare(columns, options)
  local checked, report = check("compare", options), require "outlast.report.parity"
  local found = require("outlast.query.parity").of(columns, checked)
  if checked.format == "csv" then
    return found, report.csv(found)
  end
  local name = table.concat(found.columns, ", ")
  return found,
    require("outlast.report.formats").of_findings(found, report.sections, checked.format, name)()
end

--- Packs what is needed to reproduce a run's failures into an archive.
---@param run outlast.Places a run, and any explanations of it
---@param options outlast.GivenToBundle
---@return outlast.Bundle
function outlast.bundle(run, options)
  local make = require("outlast.features.bundle").make
  return steps.interruptible(make, sources.names(run), check("bundle", options))
end

--- Checks a bundle against its manifest.
---@param path string
---@return outlast.Verification
function outlast.verify(path)
  return require("outlast.store.bundle_reader").verify(folder_of(path))
end

--- Runs a command until it exits or times out, and then kills every process that it started.
---@param spec outlast.CommandSpec
---@return outlast.CommandResult
function outlast.command(spec)
  local command = require "outlast.util.command"
  local checked = command.check(spec)
  return steps.command(checked, function()
    return command.run_outside_launch(checked, COMMAND_SECONDS)
  end)
end

--- Calls `action` as a named step. When the script is run again, the saved result is returned.
---@generic T
---@param name string
---@param action fun(): T which must return plain data
---@return T
function outlast.step(name, action)
  if type(name) ~= "string" or type(action) ~= "function" then
    failure.raise "outlast.step takes a name and a function"
  end
  return steps.named(name, action)
end

return outlast
