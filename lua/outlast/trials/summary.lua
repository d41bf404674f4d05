--- The last words of a launch that ran trials.
local console = require "outlast.core.console"
local lines = require "outlast.report.lines"
local tables = require "outlast.tables"
local words = require "outlast.words"

---@param launch outlast.Launch
---@param said string[] by the programme
return function(launch, said)
  local results, folder = launch.results, launch.folder.name
  local tally = results:programme().tally(results)
  local done = tables.overlay(
    tally,
    { total = tally.total - tally.pending, missed = tally.missed - tally.pending }
  )
  local text = { "", lines.totals(done, "trial") .. ", in " .. words.duration(results.elapsed) }
  for _, event in ipairs(results:latest("lost", "recovery")) do
    text[#text + 1] = lines.gpu_event(event, folder)
  end
  local interrupt = results:latest("interrupt")[1]
  text[#text + 1] = launch.stop and lines.stop(launch.stop)
  text[#text + 1] = interrupt and "Interrupted by " .. interrupt.signal
  text = tables.join(text, said)
  text[#text + 1] = launch:is_cut_short() and "To go on: outlast resume " .. words.quote(folder)
    or nil
  console.write(words.plain(table.concat(text, "\n")) .. "\n")
end
