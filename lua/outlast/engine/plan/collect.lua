--- Finds the work of a launch: takes the survey, collects each file in a separate process, and
--- journals each file's plan.
local Durations = require "outlast.query.durations"
local Exclusions = require "outlast.engine.plan.exclusions"
local Pieces = require "outlast.engine.plan.pieces"
local failure = require "outlast.util.failure"
local gates = require "outlast.engine.health.gates"
local marks = require "outlast.engine.plan.marks"
local plan = require "outlast.engine.plan"
local retest = require "outlast.engine.health.retest"
local states = require "outlast.model.states"
local surveys = require "outlast.engine.plan.survey"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"
local unmatched_ids = require "outlast.engine.plan.unmatched"
local variants = require "outlast.model.variants"
local words = require "outlast.util.words"
local worker_spec = require "outlast.engine.workers.spec"

local collect = {}

---@class outlast.Work
---@field survey outlast.Survey
---@field exclusions outlast.Exclusions
---@field surveyed table<string, true?> the survey's files
---@field specs table<string, outlast.WorkerSpec?> by file or variant: the spec that collected it
---@field suspects table<string, true> tests that run first, each alone

---@param launch outlast.Launch
---@param part string a file, or one of its variants
---@param listing outlast.Listing
local function record_file_result(launch, part, listing)
  local result = tables.overlay(states.failure_fields(listing), {
    event = "result",
    node = part,
    state = listing.state,
    duration = listing.duration or 0,
    attempts = 0,
    flaky = false,
    signals = { listing.signal },
    output = listing.output,
  })
  launch:append(result)
  launch.progress:show_result(result)
end

--- A file that fails to collect, or is skipped as a whole, has one result under its own path.
---@param launch outlast.Launch
---@param selection outlast.Selection
---@param exclusions outlast.Exclusions
---@param listing outlast.Listing
---@return string[] selected
---@return integer elsewhere
local function record_file(launch, selection, exclusions, listing)
  local suite = listing.suite
  -- Every shard records an error, since each has lost its own part of the file.
  if listing.state == "skipped" and not selection:matches_regex(suite) then
    return {}, 0
  elseif listing.state == "skipped" and not selection:in_shard(suite) then
    return {}, 1
  end
  local exclusion, known = exclusions:of_suite(suite), launch.results:get(suite) or {}
  if exclusion or listing.reason == "no-worker" or listing.reason == "no-gpu" then
    local why = exclusion or listing
    launch:record_missed({ node = suite }, why.reason, why.message)
  elseif known.state ~= listing.state or known.message ~= listing.message then
    record_file_result(launch, suite, listing)
  end
  return { suite }, 0
end

--- The "collected" record is written last, so a file is collected again unless all its records
--- reached the journal.
---@param launch outlast.Launch
---@param selection outlast.Selection
---@param exclusions outlast.Exclusions
---@param listing outlast.Listing
---@param line? string the worker's answer as JSON
local function record_listing(launch, selection, exclusions, listing, line)
  local suite, nodes = listing.suite, listing.nodes or {}
  local selected, elsewhere, unmatched
  if listing.journaled then
    selected, elsewhere = {}, listing.journaled.elsewhere
  elseif not listing.state then
    selected, elsewhere, unmatched = selection:choose(suite, nodes, line)
    listing.message = Pieces.check_size(selected)
    listing.state = listing.message and "error"
  end
  if listing.state then
    selected, elsewhere = record_file(launch, selection, exclusions, listing)
  end
  -- Another run's settings may find no test in the file, which must not then leave the total.
  local is_empty = not (listing.state or nodes[1])
  if is_empty and launch.results.run.merged_from and launch.results:get(suite) then
    launch:record_missed({ node = suite }, "not-collected", "these settings find no test in it")
    selected = { suite }
  end
  if not listing.journaled then
    launch:record_plan(suite, selected)
  end
  for _, part in ipairs(listing.skips_of and selected or {}) do
    local known, skip = launch.results:get(part), listing.skips_of[part]
    if skip and not (known and known.state == "skipped") then
      record_file_result(launch, part, skip)
    end
  end
  for _, target in ipairs(launch.results.run.exact and unmatched or {}) do
    if selection:in_shard(target) then
      launch:record_missed({ node = target }, "not-collected", "its file has no such test")
    end
  end
  launch:append(tables.overlay(marks.constraints(suite, line), {
    event = "collected",
    suite = suite,
    state = listing.state,
    tests = listing.number or #nodes,
    elsewhere = elsewhere,
    timeout = listing.reason == "timeout" and launch.policy.timeouts.startup or nil,
    unmatched = unmatched and unmatched[1] and unmatched,
    marked = marks.found(launch, line),
    linked = listing.linked,
    deselected = (line or ""):find '"deselected":' and true,
    gpus = listing.gpus,
  }))
  launch.progress:step()
end

---@param launch outlast.Launch
---@param suite string
---@param collected? outlast.Collected on this build
---@param exclusion? outlast.Exclusion
---@return boolean
local function needs_collecting(launch, suite, collected, exclusion)
  local own = launch.results:get(suite)
  return not collected
    or not marks.are_known(launch, collected)
    or own ~= nil and own.state == "missed" and not exclusion
    or (launch.policy.timeouts.startup or math.huge) > (collected.timeout or math.huge)
end

--- The files that will run first keep their collecting processes as standbys, up to the limit on
--- live processes. They are collected last, so that they block no other file and wait the least.
---@param launch outlast.Launch
---@param suites string[] to be collected
---@param exclusions outlast.Exclusions
---@return string[] order
---@return table<string, true> kept
local function choose_kept(launch, suites, exclusions)
  local policy, durations = launch.policy, launch.settings.durations
  local keeps = launch.mode.keeps_collectors
    and launch.uses_standbys
    and not launch.settings.options.collect_only
  local most, kept, others = keeps and launch.jobs * (1 + (policy.standby or 0)) or 0, {}, {}
  local run_order = Durations.sort(suites, function(suite)
    return durations and durations:of_suite(suite) or 0
  end)
  for _, suite in ipairs(most > 0 and run_order or suites) do
    local is_special = plan.runs_alone(policy, suite) or plan.gpus_for(policy, suite) > 1
    local stays = #kept < most and not (is_special or exclusions:of_suite(suite))
    table.insert(stays and kept or others, suite)
  end
  return tables.join(others, kept), tables.set(kept)
end

--- Collects the files that have no plan on this build. An excluded or deferred file is collected
--- too, so that its tests are counted. The exception is a file that this resume has just excluded
--- or deferred: its import may be what the user wants to avoid.
---@param launch outlast.Launch
---@param survey outlast.Survey
---@param selection outlast.Selection
---@param exclusions outlast.Exclusions
---@return string[] imported the files that a worker listed
---@return table<string, outlast.WorkerSpec?> specs of the workers that listed tests
local function collect_once(launch, survey, selection, exclusions)
  local journaled, imported, repeated = false, {}, {}
  local all_variants, answers, given, tried = launch.policy.variants, {}, {}, {}
  local function listed(listing, line)
    journaled = true
    record_listing(launch, selection, exclusions, listing, line)
  end
  local collections, wanted, specs = launch.results:collections(), {}, {}
  for _, suite in ipairs(survey.suites) do
    local exclusion, own = exclusions:of_suite(suite), launch.results:get(suite)
    if needs_collecting(launch, suite, collections[suite], exclusion) then
      local is_avoided = exclusion and own and (exclusion.is_new or own.reason == exclusion.reason)
      if is_avoided or exclusion and launch.import_faults:is_at_limit(suite) then
        listed { suite = suite, state = "error" }
      else
        wanted[#wanted + 1] = suite
      end
    end
  end
  local order, kept = choose_kept(launch, wanted, exclusions)
  local function queue(part)
    local suite = test_ids.suite_of(part)
    launch.supervisor:add {
      spec = specs[part],
      gpus = given[suite] or plan.gpus_for(launch.policy, suite),
      best_effort = exclusions:of_suite(suite) ~= nil,
      alone = launch.import_faults.counts[suite] ~= nil,
      kept = kept[suite] and not given[suite],
    }
  end
  for _, suite in ipairs(order) do
    answers[suite] = {}
    for _, part in ipairs(variants.parts(all_variants, suite)) do
      specs[part] = worker_spec.for_file(launch, launch.exec_env, survey, part)
      queue(part)
    end
  end
  local pieces = Pieces.new(launch, selection)
  local function take(listing, line)
    if listing.piece then
      return pieces:add(listing)
    end
    pieces:finish(listing)
    local suite, part = listing.suite, variants.part(listing.suite, listing.variant)
    local gpus, why_missed = launch.needs:judge_skip(listing.state == "skipped" and listing or {})
    if listing.reason == "refused" then
      failure.refuse(listing.message)
    elseif listing.spent and not repeated[part] then
      repeated[part] = true
      return queue(part)
    elseif gpus and gpus > (tried[part] or 0) and not exclusions:of_suite(suite) then
      tried[part], given[suite] = gpus, math.max(gpus, given[suite] or 0)
      return queue(part)
    elseif gpus then
      listing.reason = "no-worker"
    elseif why_missed then
      listing.reason, listing.message = "no-gpu", why_missed
    end
    specs[part] = listing.nodes and specs[part]
    table.insert(answers[suite], { listing = listing, line = line })
    if #answers[suite] == #variants.parts(all_variants, suite) then
      listing, line = variants.join(answers[suite])
      imported[#imported + 1], answers[suite], listing.gpus = suite, nil, given[suite]
      listed(listing, line)
    end
  end
  launch.progress:begin("collecting " .. words.count(#order, "file"), #order)
  launch:supervise(math.max(launch.jobs, launch.policy.collect_jobs), take)
  if journaled then
    launch:reread()
  end
  return imported, specs
end

--- If a GPU fails during collection, files may silently collect fewer tests. So the GPUs are probed
--- afterwards, and the files are collected again if a GPU was lost.
---@param launch outlast.Launch
---@param survey outlast.Survey
---@param selection outlast.Selection
---@return outlast.Exclusions
---@return table<string, outlast.WorkerSpec?> specs
local function collect_all(launch, survey, selection)
  while true do
    local exclusions, losses =
      Exclusions.new(launch, selection.locate, survey.root), launch.gpu_set.losses
    local imported, specs = collect_once(launch, survey, selection, exclusions)
    if imported[1] then
      gates.probe(launch, "collection")
    end
    if launch.gpu_set.losses == losses then
      return exclusions, specs
    end
    for _, suite in ipairs(launch.record.architecture and imported or {}) do
      launch:append { event = "collected", suite = suite, tests = 0, elsewhere = 0, doubted = true }
    end
    launch:reread()
    if launch:is_stopping() then
      return exclusions, {}
    end
  end
end

---@param launch outlast.Launch
---@param suspects table<string, true>
---@return outlast.Work? # nil if the launch is stopping
function collect.find_work(launch, suspects)
  local survey, selection = surveys.take(launch)
  if not survey or not selection then
    return nil
  end
  local exclusions, specs = collect_all(launch, survey, selection)
  if launch:is_stopping() then
    return nil
  end
  if not launch.testing then
    unmatched_ids.report(launch, survey, selection, exclusions)
  end
  marks.apply(launch)
  retest.reset_failures(launch)
  local work = { survey = survey, exclusions = exclusions, specs = specs, suspects = suspects }
  work.surveyed = tables.set(survey.suites)
  plan.update_reasons(launch, work)
  return work
end

return collect
