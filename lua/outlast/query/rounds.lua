--- The rounds of a merge that are unfinished. A round is a run, a rerun, or a whole campaign.
--- The totals do not show them, since a pending test keeps its verdict from an earlier round.
local eta = require "outlast.model.eta"
local failure = require "outlast.util.failure"
local features = require "outlast.model.features"
local frozen_copies = require "outlast.store.frozen_copies"
local json = require "outlast.core.json"
local tables = require "outlast.util.tables"

local rounds = {}

--- A run in one of these states may have work left although no test is pending, such as replays.
local CUT_OFF = tables.set { "running", "killed", "interrupted" }

---@class outlast.Round
---@field name string of its run, or of its campaign
---@field is_rerun boolean
---@field live boolean a launch is at work on it
---@field total integer
---@field done integer the tests that are not pending
---@field eta? number seconds

--- The runs of each round. A campaign's plan and shards have one command line and one seed.
---@param runs outlast.MergedRun[]
---@return outlast.MergedRun[][]
local function group(runs)
  return tables.grouped(runs, function(each)
    local setup, is_part = each.summary.setup, features.kind_of(each.run).is_part
    return is_part and json.encode { each.run.seed or 0, setup and setup.commands[1] } or each
  end)
end

--- A campaign's own merge names its parts from within its folder.
---@param part outlast.MergedRun
---@return string?
local function campaign_of(part)
  local name = part.summary.name
  local path = name:find "^%./" and part.folder or name
  ---@cast path string
  return path:match "^(.*)/plan$" or path:match "^(.*)/shards/%d+$"
end

---@param runs outlast.MergedRun[] of one round
---@return outlast.Round
local function add_up(runs)
  local first, total, pending, planned, live, parts = runs[1], 0, 0, 0, false, {}
  for _, each in ipairs(runs) do
    local summary = each.summary
    if each.run.request == "plan" then
      planned = summary.planned - summary.completed
    else
      total, pending = total + summary.planned, pending + summary.pending
    end
    if each.is_live then
      local seconds = eta.of_run(summary, summary.completed, summary.pending)
      table.insert(parts, { pending = summary.pending, eta = seconds })
      live = true
    end
  end
  local not_started = math.max(planned - total, 0)
  local is_part = features.kind_of(first.run).is_part
  return {
    name = is_part and campaign_of(first) or first.name,
    is_rerun = first.run.rerun_of ~= nil and not is_part,
    live = live,
    total = total + not_started,
    done = total - pending,
    eta = eta.of_parts(parts, pending + not_started),
  }
end

--- Whether each test of a rerun has a result from that rerun or from a later round.
---@param merged outlast.Merged
---@param each outlast.MergedRun
---@return boolean
local function has_new_results(merged, each)
  local text = each.run.only and frozen_copies.read(each, each.found_in, each.run.only)
  local _, nodes = failure.catch(json.decode, text or "")
  return tables.is_string_list(nodes)
    and not tables.any(nodes, function(node)
      local result = merged:get(node)
      return result and (result.reason == "pending" or result.time < each.run.time)
    end)
end

--- Whether later rounds have run all that a round left pending. A merge names those tests only
--- for a rerun. Otherwise they have been run if none is pending, and no verdict can be older.
---@param merged outlast.Merged
---@param runs outlast.MergedRun[] of the round
---@param all outlast.MergedRun[]
---@param pending integer in the merge
---@return boolean
local function was_finished_later(merged, runs, all, pending)
  local first = runs[1]
  if first.run.only and not features.kind_of(first.run).is_part then
    return has_new_results(merged, first)
  end
  local has_no_older_verdict = {}
  for _, each in ipairs(all) do
    local own, other = first.run.shard, each.run.shard
    local is_other_shard = own and other and own.count == other.count and own.index ~= other.index
    has_no_older_verdict[each.summary] = is_other_shard
  end
  for _, each in ipairs(runs) do
    has_no_older_verdict[each.summary] = true
  end
  return pending == 0
    and not tables.any(merged.summaries, function(summary)
      local is_older = summary.completed > 0 and (summary.began or 0) < first.run.time
      return is_older and not has_no_older_verdict[summary]
    end)
end

---@param merged outlast.Merged
---@param runs outlast.MergedRun[]
---@param pending integer tests in the merge
---@return outlast.Round[]
function rounds.unfinished(merged, runs, pending)
  return tables.map(group(runs), function(members)
    local round = add_up(members)
    if round.live then
      return round
    elseif round.done < round.total then
      return not was_finished_later(merged, members, runs, pending) and round
    end
    -- With no test at all, it was ended before it had found them.
    return round.total == 0 and CUT_OFF[members[1].summary.state] and round
  end)
end

return rounds
