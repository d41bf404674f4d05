--- Detects test files that change during a run, and the verdicts that are older than a change.
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local paths = require "outlast.util.paths"
local tables = require "outlast.util.tables"
local text = require "outlast.core.text"

local changes = {}

--- The digests of a test file and of the conftests above it, by absolute path.
---@param survey outlast.Survey
---@param suite string
---@return table<string, string>
function changes.sources_of(survey, suite)
  local path, digests = paths.absolute(suite, survey.root), survey.build.files
  local sources, folder = { [path] = digests[suite] }, path
  while folder ~= survey.root and folder ~= "/" do
    folder = paths.parent(folder)
    local conftest = paths.absolute("conftest.py", folder)
    sources[conftest] = digests[paths.relative(conftest, survey.root)]
  end
  return sources
end

--- Replaces the digest for an adapter's program, which can be gigabytes in size.
---@param path string
---@return string
function changes.stamp_of(path)
  local facts = file.facts(file.real_path(path) or path) or {}
  return ("%s bytes at %s"):format(facts.size, facts.time)
end

--- Whether any file of the survey has changed.
---@param survey outlast.Survey
---@param has_stamps boolean
---@return boolean
function changes.has_any(survey, has_stamps)
  local function differs(path, digest)
    if has_stamps then
      return changes.stamp_of(path) ~= digest
    end
    local problem, contents = failure.catch(file.read, path)
    return not problem and text.sha256(contents):sub(1, #digest) ~= digest
  end
  for name, digest in pairs(survey.build.files) do
    if differs(paths.absolute(name, survey.root), digest) then
      return true
    end
  end
  return false
end

--- The suites whose verdicts are out of date after the changes between two surveys. A changed test
--- file affects only its own verdicts. Any other change affects all suites.
---@param before outlast.Survey
---@param after outlast.Survey
---@param count integer the number of changes
---@return string[]
function changes.stale_suites(before, after, count)
  local stale, others = {}, count
  for _, suite in ipairs(tables.unique(tables.join(before.suites or {}, after.suites))) do
    if before.build.files[suite] ~= after.build.files[suite] then
      stale[#stale + 1], others = suite, others - 1
    end
  end
  return others > 0 and before.suites or stale
end

return changes
