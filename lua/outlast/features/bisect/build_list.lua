--- The builds to search among: the lines of a file, or the commits of a range.
local command = require "outlast.util.command"
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local lists = require "outlast.store.lists"
local tables = require "outlast.util.tables"
local words = require "outlast.util.words"

local build_list = {}

local MOST_BUILDS = 20000
local GIT_SECONDS, GIT_BYTES = 120, 16 << 20

---@class outlast.ListedBuild
---@field name string the value of OUTLAST_BUILD
---@field title? string a commit's subject
---@field is_merge? boolean

---@param builds outlast.ListedBuild[]
---@param what string
---@return outlast.ListedBuild[]
local function checked(builds, what)
  if #builds < 2 then
    failure.raise("%s has %s, and a search needs two or more", what, words.count(#builds, "build"))
  elseif #builds > MOST_BUILDS then
    failure.raise("%s has over %s builds: give fewer", what, words.number(MOST_BUILDS))
  end
  return builds
end

---@param path string
---@return outlast.ListedBuild[]
function build_list.read(path)
  local seen = {}
  local builds = tables.map(lists.read_lines(path), function(name)
    if seen[name] then
      failure.raise("%s has the build %s twice", path, words.line(name, 200))
    end
    seen[name] = true
    return { name = name }
  end)
  return checked(builds, path)
end

--- Nil if it fails.
---@param directory string
---@param ... string
---@return string? output
local function git(directory, ...)
  local arguments = { words = { "git", ... }, directory = directory }
  local done = command.run_outside_launch(arguments, GIT_SECONDS, GIT_BYTES)
  if done.status == command.CANNOT_RUN then
    failure.raise("--git needs git: %s", done.problem)
  end
  return done.ok and done.output or nil
end

---@param directory string
---@param revision string
---@return string?
local function commit_of(directory, revision)
  local output =
    git(directory, "rev-parse", "-q", "--verify", "--end-of-options", revision .. "^{commit}")
  return output and output:match "(%x+)\n$"
end

--- From `bad` back to `good`, by first parents where they lead there. So a merged branch is one
--- build, and every build has all the builds before it.
---@param repository string
---@param good string
---@param bad string
---@return outlast.ListedBuild[]? # nil unless `bad` descends from `good`
local function commits_between(repository, good, bad)
  local show = { "log", "--no-show-signature", "--format=%H %P%x09%<(100,trunc)%s" }
  local range = { "--ancestry-path", "--max-count=" .. 2 * MOST_BUILDS, good .. ".." .. bad, "--" }
  local text = (git(repository, table.unpack(tables.join(show, range))) or "")
    .. (git(repository, table.unpack(tables.join(show, { "-1", good, "--" }))) or "")
  local commits, count = {}, 0
  for name, parents, title in text:gmatch "%f[^\0\n](%x+) ([%x ]*)\t([^\n]*)" do
    commits[name], count = { name = name, parents = parents, title = words.trim(title) }, count + 1
  end
  if count > 2 * MOST_BUILDS then
    failure.raise("that range has over %s commits: give fewer", words.number(2 * MOST_BUILDS))
  end
  local newest_first, commit = {}, commits[bad]
  while commit do
    local parents = commit.name ~= good and commit.parents or ""
    table.insert(
      newest_first,
      { name = commit.name, title = commit.title, is_merge = parents:find " " and true }
    )
    commit = nil
    for parent in parents:gmatch "%x+" do
      commit = commit or commits[parent]
    end
  end
  local builds = {}
  for index, each in ipairs(newest_first) do
    builds[#newest_first + 1 - index] = each
  end
  return builds[1] and builds
end

--- The range is looked up in the first of the directories whose repository has both its ends.
---@param range string
---@param directories string[]
---@return outlast.ListedBuild[]
---@return string repository its top folder
function build_list.of_range(range, directories)
  local good, bad = range:match "^(.-[^.])%.%.([^.].*)$"
  good = good or range:match "^(.*[^.])%.%.$"
  if not good then
    failure.raise("--git takes GOOD..BAD, such as v2.6.0..HEAD, not '%s'", range)
  end
  local tops = tables.unique(tables.map(directories, function(directory)
    local top = file.kind(directory) == "folder" and git(directory, "rev-parse", "--show-toplevel")
    return (top or ""):match "([^\n]+)\n$"
  end))
  for _, top in ipairs(tops) do
    local first, last = commit_of(top, good), commit_of(top, bad or "HEAD")
    if first and last then
      local advice = "%s does not come after %s: --git takes the older commit first"
      local builds = commits_between(top, first, last)
      return checked(builds or error(failure.new(advice:format(bad or "HEAD", good))), range), top
    end
  end
  local problem = tops[1]
      and ("%s does not have both ends of %s"):format(table.concat(tops, " or "), range)
    or "neither this directory nor the run's tests are in a git repository"
  error(failure.new(problem .. ": run this command in the repository that has those commits"))
end

return build_list
