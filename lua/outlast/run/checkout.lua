--- Freezing what is uncommitted in the tests' checkout, as the launch begins.
local command = require "outlast.command"
local file = require "outlast.core.file"
local regex = require "outlast.core.regex"

local SECONDS = 30

--- A larger diff is of generated files.
local MOST_BYTES = 16 << 20

--- One such entry would fail the whole patch, and in git's binary form no secret could be found.
local BINARY = regex.compile [[(?m)^diff --git .*\n(?:(?!diff )[a-z].*\n)*Binary files .*\n]]

--- Sets the survey's `diff` to a frozen file, or its `no_diff` to why there is none.
---@param launch outlast.Launch
---@param survey outlast.Survey
return function(launch, survey)
  local draft = launch.folder:file "agent/diff"
  local problem = "the launch was cut short" ---@type string?
  local git = {
    "git", "diff", "--no-color", "--no-ext-diff", "--no-textconv", "--ignore-submodules=dirty",
    "--src-prefix=a/", "--dst-prefix=b/", "--output=" .. draft, "HEAD", "--",
  }
  launch.errands:start(function()
    local checked = { words = git, directory = survey.checkout, env = { GIT_OPTIONAL_LOCKS = "0" } }
    problem = command.run(launch.errands, checked, { timeout = SECONDS }).problem
  end)
  launch:supervise(0)
  local size = (file.facts(draft) or { size = 0 }).size
  survey.no_diff = problem or size > MOST_BYTES and "it is larger than 16 MiB" or nil
  local diff = size > 0 and not survey.no_diff and launch.secrets:apply(file.read(draft))
  if diff then
    diff = BINARY:replace(diff, "# a binary file was changed, and is left out\n")
    if ("\n" .. diff):find "\ndiff " then
      survey.diff = launch.folder:freeze("checkout", "checkout", "diff", diff).file
    else
      survey.no_diff = "only binary files were changed"
    end
  end
  file.remove(draft)
end
