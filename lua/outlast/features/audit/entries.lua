--- Gathers an audit's entries from the policies, the lists and the lifted decorators, and finds the
--- tests of each.
local known = require "outlast.policy.known"
local labels = require "outlast.query.labels"
local matching = require "outlast.engine.plan.matching"
local merge = require "outlast.policy.merge"
local names = require "outlast.features.audit.names"
local policy = require "outlast.policy"
local quarantine = require "outlast.engine.quarantine"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"
local wedges = require "outlast.policy.wedges"

local entries = {}

--- The mark that lift.py gives the tests of a decorator is this and the decorator's name.
entries.MARK = "outlast_lifted_"

--- The platforms of PyTorch's list that an audit is on, always or if a variable is 1.
local PLATFORMS = {
  linux = true, rocm = true, asan = "PYTORCH_TEST_WITH_ASAN", slow = "PYTORCH_TEST_WITH_SLOW",
  inductor = "PYTORCH_TEST_WITH_INDUCTOR", dynamo = "PYTORCH_TEST_WITH_DYNAMO",
  dynamo_wrapped = "PYTORCH_TEST_WITH_DYNAMO",
}

--- A known issue with one of these has taken a GPU down.
local RISKY_SIGNATURES = tables.set {
  "wedge", "gpu-hang", "gpu-reset", "device-lost", "ring-timeout", "mes-failure",
  "preemption-failure",
}

---@class outlast.AuditEntry
---@field entry string as its list or policy writes it
---@field kind string
---@field source string
---@field nodes string[]
---@field reason? string
---@field link? string
---@field causes? string[] that a known issue names
---@field hides_more? string[] its tests that it does not name exactly
---@field obstacle? string why some of its tests cannot be known or tried
---@field of_file? "fails"|"fails-differently" it is about a file, which cannot be collected
---@field is_risky? boolean
---@field is_flaky? boolean
---@field is_order_dependent? boolean

--- An entry of a list of IDs, or of a policy's `exclude`.
---@param scope outlast.AuditScope
---@param line string
---@param locate fun(path: string): string?
---@return outlast.AuditEntry|{}
local function of_id(scope, line, locate)
  local index, readings = matching.index("", { line }, locate), matching.readings(line)
  local whole, suite = next(index.whole), next(index.whole) or next(index.cases)
  local found = { entry = readings[#readings], nodes = {} }
  if not suite then
    local is_name = found.entry:find "^[%w_]+$"
      and not (scope.results.run.adapter or scope:exists(found.entry))
    found.obstacle = is_name and "it is a name and not an ID: for names, write `not A and not B`"
      or scope:doubt_about_target(found.entry)
  elseif whole and not scope.collections[suite].state then
    found.nodes = scope.results:nodes(suite, "planned")
  elseif not whole then
    for _, reading in ipairs(matching.readings(index.cases[suite][1].case)) do
      found.nodes = found.nodes[1] and found.nodes or scope:tests_of(suite .. "::" .. reading)
    end
  end
  for _, reading in ipairs(readings) do
    found.entry = scope.results:get(reading) and reading or found.entry
  end
  if suite and found.nodes[1] ~= found.entry then
    found.obstacle = scope:doubt_about(suite)
    found.of_file = whole and scope.collections[suite].state == "error" and "fails" or nil
  end
  found.reason = line:sub(#found.entry + 1):match "#%s*(.*%S)"
  return found
end

--- The pytorch policy excludes the files that PyTorch's own CI leaves out, such as those for MPS.
--- They are not audited.
---@param launch outlast.Context
---@param target string
---@return boolean
local function is_for_other_platforms(launch, target)
  local layer = launch.stack.settings[merge.key_name { "exclude", target }].layer
  return layer.name == "pytorch"
end

--- An entry of a built-in policy whose file is not there is for another suite, and is left out.
---@param launch outlast.Context
---@param key string
---@param name string
---@param is_here boolean
---@return string? source
local function source_of(launch, key, name, is_here)
  local is_wanted = is_here or policy.is_users(launch.stack, key, name)
  return is_wanted and launch.stack.settings[merge.key_name { key, name }].layer.name or nil
end

---@param launch outlast.Context
---@param scope outlast.AuditScope
---@return outlast.AuditEntry[]
local function of_exclusions(launch, scope)
  local locate = matching.with_parents(scope.locate, scope.survey.root)
  return tables.map(tables.keys(launch.policy.exclude), function(target)
    local source = source_of(launch, "exclude", target, scope:exists(test_ids.suite_of(target)))
    local own =
      { entry = target, kind = "exclude", source = source, reason = launch.policy.exclude[target] }
    return source
      and not is_for_other_platforms(launch, target)
      and tables.overlay(of_id(scope, target, locate), own)
  end)
end

--- The verdict of a known issue about a file, if that cannot be collected.
---@param scope outlast.AuditScope
---@param issue outlast.Issue
---@param target string
---@return string?
local function judge_file(scope, issue, target)
  local result = (scope.collections[target] or {}).state == "error" and scope.results:get(target)
  if not result or result.state ~= "error" then
    return nil
  end
  return labels.issue_of(known.finder { issue }, result, scope.results:output(result) or "")
      and "fails"
    or "fails-differently"
end

---@param launch outlast.Context
---@param scope outlast.AuditScope
---@return outlast.AuditEntry[]
local function of_known(launch, scope)
  local issues = known.issues(launch.policy.known)
  local members = known.members(issues, scope.nodes)
  return tables.map(issues, function(issue)
    local entry, nodes, is_here = issue.entry, {}, false
    local found = { entry = issue.name, kind = "known", reason = entry.reason, link = entry.link }
    for _, item in ipairs(issue.items) do
      table.move(members[item], 1, #members[item], #nodes + 1, nodes)
      is_here = is_here or scope:exists(test_ids.suite_of(item.target))
      found.obstacle = found.obstacle
        or members[item][1] ~= item.target and scope:doubt_about_target(item.target)
        or nil
      found.of_file = found.of_file or judge_file(scope, issue, item.target)
    end
    if entry.incident then
      found.obstacle, found.of_file =
        "it is about a failure at exit, which only a run of the file shows", nil
    end
    found.nodes, found.causes = tables.unique(nodes), entry.cause and tables.listed(entry.cause)
    found.is_flaky, found.is_order_dependent = entry.flaky, entry.order_dependent
    found.is_risky = tables.any(tables.listed(entry.signature), function(name)
      return RISKY_SIGNATURES[name]
    end) or tables.any(tables.listed(entry.message), wedges.is_described)
    found.source = source_of(launch, "known", issue.name, is_here)
    return found.source and found
  end)
end

---@param launch outlast.Context
---@param scope outlast.AuditScope
---@return outlast.AuditEntry[]
local function of_quarantine(launch, scope)
  local shared = quarantine.read(launch.stack) or { entries = {} }
  return tables.map(shared.entries, function(line)
    local own = { kind = "quarantine", source = shared.path, is_risky = true }
    return tables.overlay(of_id(scope, line, scope.locate), own)
  end)
end

---@param scope outlast.AuditScope
---@return table<string, table<string, true?>?> # by node: the words of -k that its marks have
---@return table<string, string[]?> # the nodes, by mark
local function marks_of(scope)
  local by_node, by_mark = {}, {}
  for _, suite in ipairs(scope.survey.suites) do
    for mark, nodes in pairs((scope.collections[suite] or {}).marked or {}) do
      by_mark[mark] = by_mark[mark] or {}
      for _, node in ipairs(nodes) do
        by_node[node] = tables.overlay(by_node[node] or {}, { [mark:match "^~(.*)" or ""] = true })
        by_mark[mark][#by_mark[mark] + 1] = scope.results:get(node) and node
      end
    end
  end
  return by_node, by_mark
end

---@param platforms string[]
---@param variables table<string, string>
---@return string? obstacle
local function check_platforms(platforms, variables)
  local applies = not platforms[1]
    or tables.any(platforms, function(name)
      return PLATFORMS[name] == true or variables[PLATFORMS[name]] == "1"
    end)
  return not applies and "it is only for " .. table.concat(platforms, ", ") or nil
end

---@param scope outlast.AuditScope
---@param listed outlast.SkipEntry
---@param hidden outlast.Hidden
---@param variables table<string, string>
---@return outlast.AuditEntry
local function of_names(scope, listed, hidden, variables)
  local found =
    tables.overlay(tables.omit(listed, { "hides", "platforms" }), { nodes = tables.join(hidden) })
  local others = tables.without(hidden, function(node)
    return hidden.named[node]
  end)
  found.hides_more = next(hidden.named) and others[1] and others
  found.obstacle = check_platforms(listed.platforms or {}, variables)
  if found.obstacle then
    found.nodes, found.hides_more = {}, nil
  elseif listed.kind == "deselect" then
    found.obstacle = scope:doubt_about_prefix(listed.entry)
  elseif not hidden[1] then
    -- The rest of a name is often generated.
    local name = listed.entry:lower():gsub("%f[%w_]not ", ""):match "[%w_]+" or ""
    found.obstacle = scope:doubt_about_any("", name:match "^[^_]*_?[^_]*")
  end
  return found
end

---@param scope outlast.AuditScope
---@param all outlast.SkipEntry[]
---@param variables table<string, string>
---@return outlast.AuditEntry[]
local function of_lists(scope, all, variables)
  local found, marks = {}, marks_of(scope)
  local function kind_of(listed)
    return listed.kind
  end
  for _, group in ipairs(tables.grouped(all, kind_of)) do
    local hidden = names[group[1].kind] and names[group[1].kind](group, scope.nodes, marks)
    for index, listed in ipairs(group) do
      found[listed] = hidden and of_names(scope, listed, hidden[index], variables)
        or tables.overlay(listed, of_id(scope, listed.entry, scope.locate))
    end
  end
  return tables.map(all, function(listed)
    return found[listed]
  end)
end

---@param scope outlast.AuditScope
---@param lift table<string, string>
---@return outlast.AuditEntry[]
local function of_decorators(scope, lift)
  local found, by_mark = {}, select(2, marks_of(scope))
  for name in tables.sorted(lift) do
    for _, node in ipairs(by_mark[entries.MARK .. name] or {}) do
      table.insert(found, { entry = node, kind = "decorator", source = name, nodes = { node } })
    end
  end
  return found
end

---@param launch outlast.Context
---@param scope outlast.AuditScope
---@param variables table<string, string> of the tests
---@return outlast.AuditEntry[]
function entries.gather(launch, scope, variables)
  local request = scope.results.run.audit --[[@as outlast.AuditRequest]]
  local all = tables.join(
    of_exclusions(launch, scope),
    of_known(launch, scope),
    of_quarantine(launch, scope),
    of_lists(scope, launch.folder:read_frozen_list(request.lists), variables),
    of_decorators(scope, request.lift)
  )
  for _, entry in ipairs(all) do
    entry.is_risky = entry.is_risky or wedges.is_described(entry.reason) or nil
    entry.is_flaky = entry.is_flaky or (entry.reason or ""):lower():find "flak[ey]" and true
  end
  return all
end

--- The tests that no trial may run, whatever entry has them, each with the reason.
---@param launch outlast.Context
---@param scope outlast.AuditScope
---@return table<string, string?>
function entries.withheld(launch, scope)
  local withheld, locate = {}, matching.with_parents(scope.locate, scope.survey.root)
  local function add(line, why)
    for _, node in ipairs(of_id(scope, line, locate).nodes) do
      withheld[node] = why
    end
  end
  for target, reason in pairs(launch.policy.exclude) do
    if is_for_other_platforms(launch, target) then
      add(target, "it is excluded: " .. reason)
    end
  end
  local record = scope.results:last "launch" --[[@as outlast.LaunchRecord]]
  for _, list in ipairs(tables.join(record.exclude, record.defer)) do
    for _, line in ipairs(launch.folder:read_frozen_list(list)) do
      add(line, "a resume has left it out, with " .. list.name)
    end
  end
  return withheld
end

return entries
