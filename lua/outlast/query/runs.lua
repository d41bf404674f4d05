--- The runs among a merge's sources, each with its settings.
local setups = require "outlast.store.setups"
local tables = require "outlast.util.tables"

local runs = {}

---@class outlast.MergedRun: outlast.Setups
---@field summary outlast.SourceSummary
---@field launch outlast.LaunchSetup the last launch
---@field found_in? outlast.Folder|outlast.BundleReader the source that has it, which may be a merge
---@field position integer among the runs of that source
---@field is_live boolean a launch is writing it now

--- In the order of the sources. An arm of an experiment has no settings, and is left out.
---@param merged outlast.Merged
---@return outlast.MergedRun[]
function runs.of(merged)
  local by_summary = {}
  for run_events, summary_of in merged:journals() do
    local folder = run_events.folder
    for position, kept in ipairs(setups.of(run_events)) do
      local summary = summary_of(kept.source)
      if summary and kept.launches[1] and not kept.run.arm then
        local own = { name = summary.name, folder = folder and folder.path }
        by_summary[summary] = tables.overlay(kept, run_events.run.merged and {} or own, {
          summary = summary,
          launch = kept.launches[#kept.launches],
          found_in = folder,
          position = position,
          is_live = run_events.live and not run_events.run.merged or false,
        })
      end
    end
  end
  return tables.map(merged.summaries, function(summary)
    return by_summary[summary]
  end)
end

return runs
