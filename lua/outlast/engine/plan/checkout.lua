--- Records the uncommitted changes in the tests' checkout at the start of a launch.
local command = require "outlast.util.command"
local file = require "outlast.core.file"
local mask = require "outlast.core.mask"
local paths = require "outlast.util.paths"
local regex = require "outlast.core.regex"
local secrets = require "outlast.store.secrets"
local tables = require "outlast.util.tables"

local checkout = {}

local GIT_TIMEOUT = 30

--- A larger diff probably comes from generated files.
local MAX_BYTES = 16 << 20

--- A binary entry would make the whole patch fail, and secrets cannot be masked in git's binary
--- form.
local BINARY = regex.compile [[(?m)^diff --git .*\n(?:(?!diff )[a-z].*\n)*Binary files .*\n]]

local DRAFT = "workers/diff"

--- Call within a task.
---@param launch outlast.Launch
---@param folder string
---@param arguments string[]
---@return outlast.CommandResult
local function git(launch, folder, arguments)
  local checked = {
    words = tables.join({ "git" }, arguments),
    directory = folder,
    env = { GIT_OPTIONAL_LOCKS = "0" },
  }
  return command.run(launch.helpers, checked, { timeout = GIT_TIMEOUT, kept = MAX_BYTES })
end

--- Sets the survey's `diff` to a frozen file, or its `no_diff` to why there is none.
---@param launch outlast.Launch
---@param survey outlast.Survey
---@param problem? string git's error
local function freeze_diff(launch, survey, problem)
  local draft = launch.folder:file(DRAFT)
  local size = (file.facts(draft) or { size = 0 }).size
  survey.no_diff = problem or size > MAX_BYTES and "it is larger than 16 MiB" or nil
  local diff = size > 0 and not survey.no_diff and file.read(draft)
  if diff then
    secrets.learn_diff(diff)
    diff = mask.hide(BINARY:replace(diff, "# a binary file was changed, and is left out\n"))
    if ("\n" .. diff):find "\ndiff " then
      survey.diff = launch.folder:freeze("checkout", "checkout", "diff", diff).file
    else
      survey.no_diff = "only binary files were changed"
    end
  end
  file.remove(draft)
end

--- The survey's files that git does not track. If git failed, returns all files.
---@param survey outlast.Survey
---@param tracked string git's list, from the top of the checkout
---@return table<string, string>
local function untracked_among(survey, tracked)
  local found, by_path = tables.overlay(survey.build.files), {}
  for name in pairs(found) do
    by_path[paths.relative(paths.absolute(name, survey.root), survey.checkout or "/")] = name
  end
  for path in tracked:gmatch "([^%z]+)%z" do
    found[by_path[path] or ""] = nil
  end
  return found
end

--- Adds `diff`, `no_diff` and `untracked` to the survey.
---@param launch outlast.Launch
---@param survey outlast.Survey
function checkout.record(launch, survey)
  local top, tracked = survey.checkout, ""
  if top then
    local problem = "the launch was stopped or interrupted" ---@type string?
    launch.helpers:start(function()
      problem = git(launch, top, {
        "diff", "--no-color", "--no-ext-diff", "--no-textconv", "--ignore-submodules=dirty",
        "--src-prefix=a/", "--dst-prefix=b/", "--output=" .. launch.folder:path_of(DRAFT), "HEAD",
        "--",
      }).problem
    end)
    launch.helpers:start(function()
      tracked = git(launch, top, { "ls-files", "--recurse-submodules", "-z" }).output
    end)
    launch:supervise(0)
    freeze_diff(launch, survey, problem)
  end
  local untracked = not launch.results.run.adapter and untracked_among(survey, tracked) or {}
  survey.untracked = next(untracked) and untracked
end

return checkout
