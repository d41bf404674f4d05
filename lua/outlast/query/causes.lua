--- A report's failures by cause, and its skips by reason.
local file = require "outlast.core.file"
local phrases = require "outlast.text.phrases"
local signatures = require "outlast.core.signatures"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local causes = {}

local EXAMPLES, MAX_FILES = 3, 20

--- Tests that are grouped in a report.
---@class outlast.Grouped
---@field tests integer
---@field examples string[]
---@field files { suite: string, tests: integer }[] those with the most tests
---@field file_count integer

--- Failures with one `cause_id`. The fields that describe it are from the first failure.
---@class outlast.Cause: outlast.Grouped
---@field cause_id string
---@field name? string from a policy
---@field message string the line that matters
---@field signature? string
---@field state string
---@field kernel? string
---@field rank? integer if all of its failures began in one rank
---@field parameters string[]
---@field command string
---@field explanation? outlast.ExplainedCause

---@class outlast.SkipReason: outlast.Grouped
---@field reason string

---@param results outlast.ResultList
---@return outlast.Grouped
local function grouped(results)
  local by_file, files = results:groups "suite", {}
  for index = 1, math.min(#by_file, MAX_FILES) do
    files[index] = { suite = by_file[index].key or "", tests = #by_file[index].results }
  end
  local examples = results:ids(EXAMPLES)
  return { tests = #results, examples = examples, files = files, file_count = #by_file }
end

--- The name under which several sources are merged, so that they can be rerun.
---@return string
local function free_merge_name()
  local name, number = "merged", 1
  while file.kind(name) do
    number = number + 1
    name = "merged-" .. number
  end
  return name
end

--- Sources with no run's settings cannot be rerun, and neither can a packed bundle. Their tests
--- are listed instead, for `run --select`.
---@param merged outlast.Merged
---@param has_runs boolean
---@return string command without its `--only`
---@return string? merge that must run first
local function rerun_command(merged, has_runs)
  local flags, options = {}, merged.options
  for _, name in ipairs(options.policy or {}) do
    flags = tables.join(flags, { "--policy", name })
  end
  local is_packed = tables.any(merged.sources, function(source)
    local folder = source.run_events and source.run_events.folder
    return folder and not folder.path
  end)
  if not merged.given[2] then
    local verb = has_runs and not is_packed and "rerun" or "list"
    return words.command(tables.join({ "outlast", verb }, merged.given, flags))
  end
  flags[#flags + 1] = options.by_order and "--by-order" or nil
  flags[#flags + 1] = options.across_architectures and "--across-architectures" or nil
  local out = free_merge_name()
  local merge = tables.join({ "outlast", "merge" }, merged.given, flags, { "--out", out })
  return ("outlast %s %s"):format(has_runs and "rerun" or "list", out), words.command(merge)
end

---@param failures outlast.ResultList
---@param command string that reruns or lists them, without its `--only`
---@param members table<outlast.Cause, outlast.ResultList> to add to
---@return outlast.Cause[]
function causes.of_failures(failures, command, members)
  return tables.map(failures:groups "cause", function(group)
    local first, cause = group.results[1], grouped(group.results) --[[@as outlast.Cause]]
    cause.cause_id, cause.name, cause.kernel = first.cause_id, first.cause_name, first.kernel
    cause.message, cause.state = signatures.normalise(first.cause), first.state
    cause.signature = first.signature
    cause.rank = first.rank and #group.results:groups "rank" == 1 and first.rank or nil
    cause.parameters = group.results:shared_words()
    cause.command = ("%s --only %s"):format(command, words.quote(first.cause_id))
    members[cause] = group.results
    return cause
  end)
end

--- Sets a report's `causes`, `merge_command` and `skips`.
---@param data outlast.Report
---@param members outlast.Members
---@param merged outlast.Merged
function causes.add(data, members, merged)
  local command, merge = rerun_command(merged, data.reproduction[1] ~= nil)
  data.merge_command = data.failures[1] and merge
  data.causes = causes.of_failures(data.failures, command, members)
  data.skips = tables.map(merged:list("skipped"):groups "skip", function(group)
    local skip = grouped(group.results) --[[@as outlast.SkipReason]]
    skip.reason = phrases.skip_reason(group.results[1])
    return skip
  end)
end

--- Sets a report's `explained`, which also has the causes of flaky tests, and each cause's
--- `explanation`.
---@param data outlast.Report
---@param explained table<string, outlast.ExplainedCause?> by `cause_id`
function causes.add_explanations(data, explained)
  local all = tables.map(tables.keys(explained), function(id)
    return explained[id]
  end)
  data.explained = tables.ranked(all, function(cause)
    return -cause.tests
  end)
  for _, cause in ipairs(data.causes) do
    cause.explanation = explained[cause.cause_id]
  end
end

return causes
