--- Labels the bad and flaky results of sources as they are read. Each gets its cause. Failures from
--- other tools also get a signature and a one-line message, and a policy adds its known issues.
local core = require "outlast.core.causes"
local tables = require "outlast.util.tables"

local labels = {}

local NOTE, TRACEBACK = "\n--- outlast: ", "\n--- outlast: traceback ---\n"

--- The useful part of a message. JUnit writers add prefixes, or write a placeholder instead.
---@param result outlast.Result
---@param output string
---@return string?
local function useful_message(result, output)
  local message = result.message
  if not message or message == "collection failure" then
    local raised = ("\n" .. output):match ".*\nE   +([^\n]+)" or output:match "\n(ERROR: [^\n]+)"
    return raised or message or not result.runner and output:match "%S[^\n]*" or nil
  elseif result.signals[1] and message:find "^Fatal Python error" then
    return "the process died of " .. result.signals[#result.signals] -- the wording of a run
  end
  local after_place = message:match "^%S+:%d+\n(.*)" -- GoogleTest's first line is only FILE:LINE
  return after_place and after_place:gsub("%s+", " ")
    or message:match '^failed on %l+ with "(.*)"$'
    or message
end

--- A signature that the run's own policy lacked replaces a built-in one if it ranks higher.
---@param result outlast.Result
---@param signature? string
---@param merged outlast.Merged
---@param defined table<string, any> the signatures of the policies that were named
---@return boolean
local function is_replaced(result, signature, merged, defined)
  local is_new = signature and not merged.own_signatures[signature]
  return not result.signature or is_new and defined[result.signature] ~= nil or false
end

---@param merged outlast.Merged
---@param applied outlast.Policy
---@param is_named boolean the user named a policy
local function add_signatures(merged, applied, is_named)
  local classifier = require("outlast.core.signatures").compile(applied.signatures)
  for _, result in ipairs(merged:list "troubled") do
    local is_foreign = merged:source_of(result).is_foreign
    if is_foreign or is_named then
      local output = merged:output_of(result) or ""
      local printed, notes = labels.split(output)
      local bad = tables.overlay(result, {
        state = result.flaky and "failed" or result.state,
        signal = result.signal or output == "" and result.signals[#result.signals] or nil,
        message = useful_message(result, output),
      })
      local found = (bad.message or bad.signal) and classifier:classify(bad, printed, notes)
      if found and is_replaced(result, found.signature, merged, applied.signatures) then
        -- pytest -v leaves the test's ID at the start of the line that a fault is printed on.
        local message = found.message
        local after_id = message:find(result.node .. " ", 1, true) == 1 and #result.node + 2 or 1
        result.signature = found.signature
        result.message = (found.signature or is_foreign) and message:sub(after_id) or result.message
      end
      merged.table:label(result.node, result)
    end
  end
end

--- Splits a saved output into what the test printed, and outlast's notes, which quote source code.
---@param output string
---@return string
---@return string
function labels.split(output)
  local notes = output:find(NOTE, 1, true) or #output + 1
  return output:sub(1, notes - 1), output:sub(notes)
end

--- The notes of a saved output that have a traceback each, in the order of the failures.
---@param output string
---@return string[]
function labels.tracebacks(output)
  local found, text = {}, "\n" .. output
  local first = text:find(TRACEBACK, 1, true)
  while first do
    local after = text:find(NOTE, first + 1, true) or #text + 1
    table.insert(found, text:sub(first, after - 1))
    first = text:find(TRACEBACK, after, true)
  end
  return found
end

--- What a test printed, and its whole exception without the source code that the traceback quotes.
---@param output string
---@return string
local function without_source(output)
  local traceback = (labels.tracebacks(output)[1] or ""):sub(#TRACEBACK)
  local lines = { (labels.split("\n" .. output)) }
  for line in traceback:gmatch(traceback:find "\nE  " and "\nE +([^\n]*)" or "\n(%S[^\n]*)") do
    table.insert(lines, line)
  end
  return table.concat(lines, "\n")
end

--- The issue that a failure matches: a bad or flaky result, or a bad attempt.
---@param find_issue fun(attempt: table, output: fun(): string): outlast.Issue?
---@param bad outlast.Result|outlast.Attempt
---@param output string|fun(): string? which is called only if an entry needs it
---@return outlast.Issue?
function labels.issue_of(find_issue, bad, output)
  local signal = bad.signal or bad.signals and bad.signals[#bad.signals]
  local attempt = tables.overlay(bad, { state = bad.flaky and "failed" or nil, signal = signal })
  return find_issue(attempt, function()
    return without_source(type(output) == "string" and output or output() or "")
  end)
end

---@param merged outlast.Merged
---@param applied outlast.Policy
---@param is_named boolean
local function add_known(merged, applied, is_named)
  local known = require "outlast.policy.known"
  local find_issue = known.finder(known.issues(applied.known))
  for _, result in ipairs(next(applied.known) and merged:list "troubled" or {}) do
    local is_wanted = not result.known and (is_named or merged:source_of(result).is_foreign)
    local issue = is_wanted
      and labels.issue_of(find_issue, result, function()
        return merged:output_of(result)
      end)
    if issue then
      result.known, result.link = issue.entry.reason, issue.entry.link
      merged.table:label(result.node, result)
    end
  end
end

--- The rules of the policies that were named, and then those of each run's last launch.
---@param merged outlast.Merged
---@param named? table<string, string|outlast.CauseEntry>
---@return outlast.CauseRule[]
local function cause_rules(merged, named)
  local rules = named and require("outlast.policy.causes").rules_of(named) or {}
  local by_name = {}
  for _, source in ipairs(merged.sources) do
    local events = source.run_events
    for _, rule in ipairs(events and (events:last "launch" or events.run).causes or {}) do
      by_name[rule.name] = rule
    end
  end
  for _, rule in tables.sorted(by_name) do
    rules[#rules + 1] = not (named or {})[rule.name] and rule or nil
  end
  return rules
end

---@param merged outlast.Merged
---@param kind outlast.Kind
local function add_causes(merged, kind)
  local rules, list, has_packed = core.compile(merged.cause_rules), merged:list(kind), false
  local folders = {}
  for index, source in ipairs(merged.sources) do
    local folder = source.run_events and source.run_events.folder
    folders[index] = folder and folder.path or false
    has_packed = has_packed or folder ~= nil and not folder.path
  end
  local packed = {}
  for _, result in ipairs(has_packed and list or {}) do
    local is_packed = not folders[(merged.table:place(result.node))]
    packed[#packed + 1] = is_packed and result or nil
  end
  core.find_all(merged.table, list, folders, rules)
  for _, result in ipairs(packed) do
    local output = merged:output_of(result)
    if output then
      core.find_one(merged.table, result.node, output, rules)
    end
  end
end

---@param merged outlast.Merged
---@param named string[] policies, on top of the default one
---@param is_current? boolean a launch has just journaled the causes, so no output is read again
function labels.apply(merged, named, is_current)
  local needs_policy = named[1] or merged:has_source("is_foreign", true)
  local applied = needs_policy and require("outlast.policy").load(named).policy or nil
  merged.own_signatures = {}
  for _, summary in ipairs(merged.summaries) do
    for _, name in ipairs(summary.signatures or {}) do
      merged.own_signatures[name] = true
    end
  end
  merged.added_signatures = applied and tables.keys(applied.signatures) or {}
  merged.cause_rules = cause_rules(merged, applied and applied.causes)
  if applied then
    add_signatures(merged, applied, named[1] ~= nil)
  end
  add_causes(merged, is_current and "no-cause" or "troubled")
  if applied then
    add_known(merged, applied, named[1] ~= nil)
  end
end

return labels
