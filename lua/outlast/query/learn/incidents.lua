--- The entries for files whose workers fail as they exit. Such a failure often comes at random, so
--- one good run does not remove its entry.
local entries = require "outlast.query.learn.entries"
local signatures = require "outlast.core.signatures"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local incidents = {}

--- The incidents at exit of each file's latest runs, the last first.
---@param evidence outlast.RunEvidence
---@return table[] incidents each with its `run`
---@return table<string, integer?> runs how many have each file
local function recent(evidence)
  local found, runs = {}, {}
  for index = #evidence.runs, 1, -1 do
    local run = evidence.runs[index]
    for suite in pairs(run.suites) do
      runs[suite] = (runs[suite] or 0) + 1
    end
    for _, incident in ipairs(run.incidents) do
      local is_recent = (runs[incident.suite] or 0) <= evidence.RUNS_WHEN_FIXED
      if incident.reason == "exit" and incident.suite and is_recent then
        table.insert(found, tables.overlay(incident, { run = run }))
      end
    end
  end
  return found, runs
end

---@param group table[] incidents with one cause
---@return outlast.Known
local function entry_for(group)
  local first, files = group[1], {}
  for _, incident in ipairs(group) do
    files[incident.suite] = true
  end
  local build = entries.build_of(first.run, first)
  return {
    reason = words.line("at exit: " .. signatures.normalise(first.cause), 200),
    cause = first.cause_id,
    incident = true,
    seen = words.count(#group, "time") .. (build and "; last on " .. build or ""),
    tests = tables.keys(files),
  }
end

---@param evidence outlast.RunEvidence
---@param present outlast.Present
---@return outlast.Known[] new
---@return string[] unneeded the names of present entries
function incidents.changes(evidence, present)
  local found, runs = recent(evidence)
  local is_needed = {}
  local unknown = tables.without(found, function(incident)
    is_needed[incident.issue or ""] = true
    return incident.issue
  end)
  local unneeded = tables.map(present.issues, function(issue)
    local is_unproven = tables.any(issue.items, function(item)
      return (runs[item.target] or 0) < evidence.RUNS_WHEN_FIXED
    end)
    local is_ours = issue.entry.incident and present.may_change("known", issue.name)
    return is_ours and not (is_unproven or is_needed[issue]) and issue.name
  end)
  local groups = tables.grouped(unknown, function(incident)
    return incident.cause_id
  end)
  return tables.map(groups, entry_for), unneeded
end

return incidents
