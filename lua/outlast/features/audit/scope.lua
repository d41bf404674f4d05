--- What an audit has collected, and so what it can say about an entry that matches nothing there.
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local mask = require "outlast.core.mask"
local matching = require "outlast.engine.plan.matching"
local paths = require "outlast.util.paths"
local selections = require "outlast.model.selections"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"
local words = require "outlast.util.words"

---@class outlast.AuditScope
---@field results outlast.Results
---@field survey outlast.Survey
---@field collections table<string, outlast.Collected?>
---@field locate fun(path: string): string?
---@field nodes string[] the tests, without the results of whole files
---@field private sources table<string, string?> of files, in lower case
---@field private members table<string, table<string, string[]?>> by file and target
---@field private doubts table<string, string|false?>
local Scope = {}
Scope.__index = Scope

---@param results outlast.Results
---@return outlast.AuditScope
function Scope.new(results)
  local survey = results:last "survey" --[[@as outlast.Survey]]
  local self =
    { results = results, survey = survey, collections = results:collections(), nodes = {} }
  self.sources, self.members, self.doubts = {}, {}, {}
  self.locate = matching.locator(survey, results.run.directory)
  for _, suite in ipairs(survey.suites) do
    local nodes = not (self.collections[suite] or {}).state and results:nodes(suite, "planned")
      or {}
    table.move(nodes, 1, #nodes, #self.nodes + 1, self.nodes)
  end
  return setmetatable(self, Scope)
end

--- The tests of a target within a file. A list can have thousands of entries for one file, so the
--- file is indexed once.
---@param target string
---@return string[]
function Scope:tests_of(target)
  local suite = test_ids.suite_of(target)
  if not self.members[suite] then
    local members = {}
    for _, node in ipairs(self.results:nodes(suite, "planned")) do
      local wider = node ---@type string?
      while wider and #wider > #suite do
        members[wider] = members[wider] or {}
        table.insert(members[wider], node)
        wider = test_ids.widen(wider)
      end
    end
    self.members[suite] = members
  end
  return self.members[suite][target] or self.members[suite][mask.hide_id(target)] or {}
end

--- Why a file's tests are not all known, if they are not.
---@param suite string of the survey
---@return string?
function Scope:doubt_about(suite)
  if self.doubts[suite] == nil then
    self.doubts[suite] = self:find_doubt(suite) or false
  end
  return self.doubts[suite] or nil
end

---@private
---@param suite string
---@return string?
function Scope:find_doubt(suite)
  local collected, own = self.collections[suite] or {}, self.results:get(suite) or {}
  local run, launch = self.results.run, self.results:last "launch" --[[@as outlast.LaunchRecord]]
  if collected.state then
    local what = collected.state == "skipped" and "is skipped" or "cannot be collected"
    local detail = own.state ~= "missed" and own.message and ": " .. own.message or ""
    return words.line(("%s %s%s"):format(suite, what, detail), 300)
  elseif collected.deselected then
    return ("pytest deselects tests of %s: try `-- -o addopts=`"):format(suite)
  elseif
    selections.has_filter(run, launch)
    or not selections.has_file(run, self.survey.root, suite)
      and not tables.set(run.pytest_args)["--pyargs"]
  then
    return ("the targets or pytest's arguments select only a part of %s"):format(suite)
  end
  return nil
end

--- The same for a target, whose path can be a folder, or be outside the audit.
---@param target string
---@return string?
function Scope:doubt_about_target(target)
  local path = test_ids.suite_of(target):gsub("/$", "")
  if self.collections[path] then
    return self:doubt_about(path)
  elseif not self:exists(path) then
    return nil
  elseif
    file.kind(paths.absolute(path, self.survey.root)) ~= "folder"
    or not selections.has_file(self.results.run, self.survey.root, path)
  then
    return ("%s is not among the targets"):format(path)
  end
  return self:doubt_about_any(path .. "/")
end

--- The same for an entry that may match in any file.
---@param prefix string of those files
---@param stem? string a file that is skipped as a whole counts only if its source has this text
---@return string?
function Scope:doubt_about_any(prefix, stem)
  for _, suite in ipairs(self.survey.suites) do
    local doubt = suite:sub(1, #prefix) == prefix and self:doubt_about(suite)
    if doubt and stem and (self.collections[suite] or {}).state == "skipped" then
      local path = paths.absolute(suite, self.survey.root)
      self.sources[suite] = self.sources[suite]
        or (select(2, failure.catch(file.read, path)) or ""):lower()
      doubt = (suite:lower() .. self.sources[suite]):find(stem, 1, true) and doubt
    end
    if doubt then
      return doubt
    end
  end
  return nil
end

--- The same for the beginning of IDs, which can end within the name of a file or a folder.
---@param prefix string
---@return string?
function Scope:doubt_about_prefix(prefix)
  local folder, start = prefix:match "^(.-)([^/]*)$"
  local path = paths.absolute(folder, self.survey.root)
  if prefix:find "::" or start == "" or file.kind(path) ~= "folder" then
    return self:doubt_about_target(prefix)
  end
  for _, name in ipairs(tables.keys(tables.set(file.list(path)))) do
    local doubt = name:sub(1, #start) == start and self:doubt_about_target(folder .. name)
    if doubt then
      return doubt
    end
  end
  return nil
end

--- Whether a path is there, as seen from the root, the working directory, or a folder above the
--- root.
---@param path string
---@return boolean
function Scope:exists(path)
  local function find(candidate)
    return file.kind(paths.absolute(candidate, self.results.run.directory)) and candidate
  end
  return file.kind(paths.absolute(path, self.survey.root)) ~= nil
    or matching.with_parents(find, self.survey.root)(path) ~= nil
end

return Scope
