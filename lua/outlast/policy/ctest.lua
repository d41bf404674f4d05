--- CTest's entries, and what their properties mean for their order, environment and verdict.
local failure = require "outlast.util.failure"
local frameworks = require "outlast.policy.frameworks"
local regex = require "outlast.core.regex"
local tables = require "outlast.util.tables"

local ctest = {}

--- The file of every ID, as in CTest's own JUnit file.
ctest.SUITE = "ctest"

---@class outlast.CTestEntry
---@field name string
---@field command? string[] nil if its program is not built
---@field properties table<string, any>
---@field has_dependents? boolean

---@param entry outlast.CTestEntry
---@param property string
---@return any[]
function ctest.values(entry, property)
  return tables.listed(entry.properties[property] or {})
end

---@param entries outlast.CTestEntry[]
---@param property string
---@return table<string, outlast.CTestEntry[]?> # by each value of the property
function ctest.index(entries, property)
  local found = {}
  for _, entry in ipairs(entries) do
    for _, value in ipairs(ctest.values(entry, property)) do
      found[value] = found[value] or {}
      table.insert(found[value], entry)
    end
  end
  return found
end

---@param entry outlast.CTestEntry
---@param property string
---@param index table<string, outlast.CTestEntry[]?>
---@return outlast.CTestEntry[]
function ctest.related(entry, property, index)
  local found = {}
  for _, value in ipairs(ctest.values(entry, property)) do
    table.move(index[value] or {}, 1, #(index[value] or {}), #found + 1, found)
  end
  return found
end

--- Each entry comes after those that it depends on, and otherwise keeps its place.
---@param entries outlast.CTestEntry[]
---@param by_name table<string, outlast.CTestEntry[]?>
---@return outlast.CTestEntry[]
local function put_in_order(entries, by_name)
  local setups = ctest.index(entries, "FIXTURES_SETUP")
  local users = ctest.index(entries, "FIXTURES_REQUIRED")
  local ordered, seen = {}, {}
  local function visit(entry)
    if seen[entry] then
      return
    end
    seen[entry] = true
    local earlier = tables.join(
      ctest.related(entry, "FIXTURES_REQUIRED", setups),
      ctest.related(entry, "DEPENDS", by_name),
      ctest.related(entry, "FIXTURES_CLEANUP", setups),
      ctest.related(entry, "FIXTURES_CLEANUP", users)
    )
    for _, each in ipairs(earlier) do
      each.has_dependents = true
      visit(each)
    end
    ordered[#ordered + 1] = entry
  end
  for _, entry in ipairs(entries) do
    visit(entry)
  end
  return ordered
end

--- Two folders can have tests of the same name. The later ones become "NAME #2" and so on.
---@param shown table what `ctest --show-only=json-v1` prints
---@return outlast.CTestEntry[] # in the order in which they can run
function ctest.entries(shown)
  local entries, by_name = {}, {}
  for index, test in ipairs(shown.tests or {}) do
    local same = by_name[test.name] or {}
    local name = same[1] and ("%s #%d"):format(test.name, #same + 1) or test.name
    entries[index] = { name = name, command = test.command, properties = {} }
    for _, property in ipairs(test.properties or {}) do
      entries[index].properties[property.name] = property.value
    end
    by_name[test.name], same[#same + 1] = same, entries[index]
  end
  return put_in_order(entries, by_name)
end

--- The entries that must not run at the same time, or that must keep their order.
---@param entries outlast.CTestEntry[]
---@return outlast.CTestEntry[][]
function ctest.groups(entries)
  local parent = {}
  local function root(key)
    while parent[key] do
      parent[key] = parent[parent[key]] or parent[key]
      key = parent[key]
    end
    return key
  end
  local kinds = {
    DEPENDS = "test ", RESOURCE_LOCK = "lock ", FIXTURES_SETUP = "fixture ",
    FIXTURES_REQUIRED = "fixture ", FIXTURES_CLEANUP = "fixture ",
  }
  for _, entry in ipairs(entries) do
    for property, kind in pairs(kinds) do
      for _, value in ipairs(ctest.values(entry, property)) do
        local one, other = root("test " .. entry.name), root(kind .. value)
        parent[one] = one ~= other and other or nil
      end
    end
  end
  local groups, by_root = {}, {}
  for _, entry in ipairs(entries) do
    local key = root("test " .. entry.name)
    if not by_root[key] then
      by_root[key] = {}
      groups[#groups + 1] = by_root[key]
    end
    table.insert(by_root[key], entry)
  end
  return tables.without(groups, function(group)
    return #group == 1 and root("test " .. group[1].name) == "test " .. group[1].name
  end)
end

--- For each operation of ENVIRONMENT_MODIFICATION: its separator, and whether it prepends.
local JOINS = {
  string_append = { "" }, string_prepend = { "", true },
  path_list_append = { ":" }, path_list_prepend = { ":", true },
  cmake_list_append = { ";" }, cmake_list_prepend = { ";", true },
}

---@param entry outlast.CTestEntry
---@param inherited table<string, string>
---@return table<string, string>
function ctest.environment(entry, inherited)
  local before = tables.overlay(inherited)
  for _, assignment in ipairs(ctest.values(entry, "ENVIRONMENT")) do
    local name, value = assignment:match "^([^=]+)=(.*)"
    before[name or assignment] = value
  end
  local after = tables.overlay(before)
  for _, change in ipairs(ctest.values(entry, "ENVIRONMENT_MODIFICATION")) do
    local name, operation, value = change:match "^([^=]+)=([%w_]+):(.*)"
    local join = JOINS[operation or ""]
    if join and (after[name] or "") ~= "" then
      after[name] = join[2] and value .. join[1] .. after[name] or after[name] .. join[1] .. value
    elseif join or operation == "set" then
      after[name] = value
    elseif operation == "unset" or operation == "reset" then
      after[name] = operation == "reset" and before[name] or nil
    else
      failure.raise("its ENVIRONMENT_MODIFICATION is not valid: %s", change)
    end
  end
  return after
end

--- CMake's expressions have no classes such as \d and no counts in braces. Their "." matches a
--- newline, and their "^" and "$" match only at the ends of the output.
---@param expression string
---@return outlast.Regex
local function compile(expression)
  local parts, at = { "(?s)(?-m)" }, 1
  while at <= #expression do
    local class = expression:match("^%[%^?.[^]]*%]", at)
    local token = class or expression:match("^\\?.", at)
    at = at + #token
    parts[#parts + 1] = class and "[" .. class:sub(2):gsub("[\\[]", "\\%0")
      or token == "$" and "\\z"
      or token:find "^[{}]$" and "\\" .. token
      or token:match "^\\(%w)$"
      or token
  end
  return regex.compile(table.concat(parts))
end

--- The first expression that matches the output. As in CTest, every line ends in a plain newline.
---@param expressions string[]
---@param output string
---@return string?
local function find_match(expressions, output)
  if expressions[1] and output ~= "" then
    output = (output:sub(-1) == "\n" and output or output .. "\n"):gsub("\r\n", "\n")
  end
  for _, expression in ipairs(expressions) do
    if compile(expression):find(output) then
      return expression
    end
  end
  return nil
end

--- Why an entry, or one case of an opened entry, is skipped for its output.
---@param entry outlast.CTestEntry
---@param output string
---@return string?
function ctest.find_skip(entry, output)
  local found = find_match(ctest.values(entry, "SKIP_REGULAR_EXPRESSION"), output)
  return found and "its output matches " .. found
end

--- The seconds that an entry has from now on, if TIMEOUT_AFTER_MATCH matches its output so far.
---@param entry outlast.CTestEntry
---@param output string
---@return number?
function ctest.find_timeout(entry, output)
  local property = entry.properties.TIMEOUT_AFTER_MATCH
  return find_match(property.regex, output) and property.timeout or nil
end

--- Whether the entry's verdict depends on its output.
---@param entry outlast.CTestEntry
---@return boolean
function ctest.reads_output(entry)
  local has = entry.properties
  return (has.PASS_REGULAR_EXPRESSION or has.FAIL_REGULAR_EXPRESSION or has.SKIP_REGULAR_EXPRESSION)
    ~= nil
end

--- The verdict of an entry that has exited.
---@param entry outlast.CTestEntry
---@param ran outlast.Ran
---@param exit string how it exited, in words
---@return string state
---@return string? message
function ctest.verdict(entry, ran, exit)
  local properties, output = entry.properties, ran.output
  local skip = ctest.find_skip(entry, output)
  if skip or ran.status == properties.SKIP_RETURN_CODE then
    return "skipped", skip or exit
  end
  local wanted = ctest.values(entry, "PASS_REGULAR_EXPRESSION")
  local wrong = find_match(ctest.values(entry, "FAIL_REGULAR_EXPRESSION"), output)
  local why = not wanted[1] and ran.status ~= 0 and exit
    or wrong and "its output matches FAIL_REGULAR_EXPRESSION " .. wrong
    or wanted[1]
      and not find_match(wanted, output)
      and "its output does not match PASS_REGULAR_EXPRESSION " .. table.concat(wanted, " or ")
  if properties.WILL_FAIL then
    why = not why and "it passed, but has WILL_FAIL"
  end
  return why and "failed" or "passed", why or nil
end

--- Whether the entry is for one case of its program, as gtest_discover_tests and
--- catch_discover_tests make them.
---@param entry outlast.CTestEntry
---@param framework string
---@return boolean
function ctest.is_one_case(entry, framework)
  local arguments = table.move(entry.command, 2, #entry.command, 1, {})
  return tables.any(frameworks.filters(framework, arguments), function(filter)
    if framework == "gtest" then
      return not filter:find "[-:*?]"
    end
    return entry.name:find((filter:gsub("\\(.)", "%1")), 1, true) and not filter:find "^%["
  end)
end

--- These are about the program as a whole.
local CLOSING = {
  "DISABLED", "WILL_FAIL", "PASS_REGULAR_EXPRESSION", "FAIL_REGULAR_EXPRESSION",
  "SKIP_RETURN_CODE", "TIMEOUT_AFTER_MATCH", "FIXTURES_SETUP", "FIXTURES_CLEANUP",
}

--- Whether an entry that runs a framework's program can be opened into its cases.
---@param entry outlast.CTestEntry
---@param framework string
---@return boolean
function ctest.may_open(entry, framework)
  local is_sharded = table.concat(entry.command, " "):find("--shard-index", 1, true)
    or ctest.environment(entry, {}).GTEST_SHARD_INDEX
  local is_closed = tables.any(CLOSING, function(property)
    return entry.properties[property]
  end)
  local is_ambiguous = entry.name:find "::" or entry.name:find "%["
  local is_report_needed = entry.has_dependents and frameworks.has_report(framework, entry.command)
  return not (is_sharded or is_closed or is_ambiguous or is_report_needed)
    and not ctest.is_one_case(entry, framework)
end

--- The arguments with which ctest runs only the entry of this case.
---@param case string
---@return string[]
function ctest.standalone_arguments(case)
  local function exactly(name)
    return (name:gsub(" #%d+$", ""):gsub("[][^$.|()?*+\\]", "\\%0"))
  end
  local names = tables.unique { exactly(case), exactly(case:match "^(.-)::" or case) }
  local pattern = ("^(%s)$"):format(table.concat(names, "|"))
  return { "--no-tests=error", "--verbose", "-R", pattern }
end

return ctest
