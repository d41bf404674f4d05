--- The programme of a bisection: trials of one test, after fewer and fewer others.
local Lab = require "outlast.trials.lab"
local Ledger = require "outlast.trials.ledger"
local document = require "outlast.report.document"
local failure = require "outlast.failure"
local file = require "outlast.core.file"
local hunt = require "outlast.bisect.hunt"
local recipe = require "outlast.run.recipe"
local mask = require "outlast.core.mask"
local report = require "outlast.trials.report"
local summary = require "outlast.trials.summary"
local tables = require "outlast.tables"
local words = require "outlast.words"

---@class outlast.BisectProgramme: outlast.TrialProgramme
local programme = { noun = "trial", rules = Lab.rules, venue = recipe.usual_venue }

function programme.perform(launch, stock)
  local run, lab = launch.results.run, Lab.new(launch, stock)
  local quest, before, gone = run.bisect, {}, {}
  ---@cast quest outlast.Quest
  for _, node in ipairs(launch.folder:thaw_list(run.only)) do
    table.insert(node == quest.node and {} or lab.runnable[node] and before or gone, node)
  end
  launch.progress:say(
    ("it failed after %s in its process: %s"):format(
      words.count(#before + #gone, "test"),
      quest.cause
    )
  )
  if gone[1] and lab.runnable[quest.node] then
    launch.progress:say("warning: these are held back or gone, and cannot be tried:", gone)
  end
  launch:begin_tests()
  lab:search(function()
    local finding = hunt(lab, Lab.station(launch.venue, stock.survey), quest, before)
    finding.command =
      recipe.by_hand(launch, stock.survey, tables.join(finding.culprits, { quest.node }))
    return finding
  end)
end

function programme.tally(results)
  return Ledger.read(results):tally()
end

function programme.findings(results)
  local quest, finding = results.run.bisect, results:last "finding"
  ---@cast quest outlast.Quest
  local data = tables.overlay(
    finding or { verdict = "open", message = "It has no answer yet.", culprits = {} },
    {
      format = 1,
      state = results:state_with(finding and 0 or 1),
      node = quest.node,
      original_cause = quest.cause,
      original_signature = quest.signature,
    }
  )
  data.event, data.time = nil, nil
  return data
end

function programme.document(found, limits)
  local section = {
    title = "Bisection",
    { paragraph = document.literal(found.node) },
    { paragraph = document.literal(found.message) },
  }
  section[#section + 1] = found.culprits[1]
    and document.list(found.culprits, limits.rows, document.literal)
  if found.signature and found.signature ~= found.original_signature then
    section[#section + 1] =
      { paragraph = "It fails in another way than it did, so this may be another fault:" }
    section[#section + 1] = {
      items = {
        { "in its run: ", document.literal(found.original_cause) },
        { "here: ", document.literal(found.cause) },
      },
    }
  end
  if found.command then
    local hangs = found.signature == "timedout"
    section[#section + 1] =
      { paragraph = "To reproduce it" .. (hangs and ", and to hang, with no deadline:" or ":") }
    section[#section + 1] = { script = { words.line(found.command) } }
  end
  return { section }
end

function programme.judge(launch)
  return programme.findings(launch.results).culprits[1] and failure.status.ok or failure.status.bad
end

function programme.conclude(launch)
  local results = launch.results
  local answer = mask.hide_in_json(report(results, "json")(), true)
  local problem = failure.catch(file.write, results.folder:file "bisect.json", answer)
  launch:note_unwritten(problem, "a resume writes it")
  local said = not launch:is_cut_short() and { "", (report(results, "text")():gsub("\n$", "")) }
    or {}
  summary(launch, said)
end

return programme
