--- The copy of a repository in which commits are tried, so that the user's checkout is not touched.
local file = require "outlast.core.file"
local paths = require "outlast.util.paths"
local system = require "outlast.core.system"
local tables = require "outlast.util.tables"
local test_ids = require "outlast.model.test_ids"

local SCRIPTS = system.embedded "lua/outlast/features/bisect"
local SECONDS = 3600

---@class outlast.Copy
---@field path string
---@field private repository string
---@field private launch outlast.Context
---@field private runner outlast.TrialRunner
local Copy = {}
Copy.__index = Copy

Copy.FOLDER = "checkout"

--- With these set, git would work on the user's checkout from any directory.
Copy.WITHOUT_GIT =
  { GIT_DIR = false, GIT_WORK_TREE = false, GIT_INDEX_FILE = false, GIT_COMMON_DIR = false }

---@param launch outlast.Context
---@param runner outlast.TrialRunner
---@param repository string
---@return outlast.Copy
function Copy.new(launch, runner, repository)
  local path = (file.real_path(launch.folder.path) or launch.folder.path) .. "/" .. Copy.FOLDER
  local self = { launch = launch, runner = runner, repository = repository, path = path }
  return setmetatable(self, Copy)
end

--- The same place in the copy. Nil for a path outside the repository.
---@param path string absolute
---@return string?
function Copy:place_of(path)
  local real = file.real_path(path) or path
  return paths.contains(self.repository, real)
      and not paths.contains(self.path, real)
      and paths.absolute(paths.relative(real, self.repository), self.path)
    or nil
end

--- Points the paths in a variable or an argument at the copy, where it has them. So a virtual
--- environment inside the checkout is still used.
---@param text string
---@return string
function Copy:moved(text)
  return (
    text:gsub("%f[^:=%z]/[^:=]*", function(path)
      local place = self:place_of(path)
      return place and file.kind(place) and place or nil
    end)
  )
end

--- A test that was written to show the failure is often not committed. It goes into every commit
--- that has no such file.
---@private
function Copy:add_untracked()
  local survey = self.launch.results():last "survey" --[[@as outlast.Survey]]
  for name in pairs(survey.untracked or {}) do
    local path = paths.absolute(name, survey.root)
    local place = self:place_of(path)
    if place and file.kind(path) == "file" and not file.facts(place) then
      file.make_folder(paths.parent(place))
      file.overwrite(place, file.read(path))
    end
  end
end

---@param commit string
---@return outlast.CommandResult
function Copy:check_out(commit)
  local words =
    { "sh", "-c", SCRIPTS["check_out.sh"], "check_out", self.repository, self.path, commit }
  local done = self.runner:run_command {
    words = words,
    env = Copy.WITHOUT_GIT,
    directory = "/",
    timeout = SECONDS,
  }
  if done.ok then
    self:add_untracked()
  end
  return done
end

--- Changes an execution environment, so that its tests run in the copy.
---@param exec_env outlast.ExecEnv
---@return string root of the tests
function Copy:move_in(exec_env)
  local results = self.launch.results()
  local run, root = results.run, results:last("survey").root
  exec_env.targets = tables.map(test_ids.suites_of(run.targets), function(target)
    local path = paths.absolute(target, run.directory)
    local place = self:place_of(path)
    if not place then
      return file.kind(path) and path or target
    end
    return file.kind(place) and place or not file.kind(path) and target
  end)
  exec_env.pytest_args = tables.map(run.pytest_args, function(argument)
    return self:moved(argument)
  end)
  for name, value in pairs(exec_env.variables) do
    exec_env.variables[name] = self:moved(value)
  end
  exec_env.directory = self:place_of(run.directory) or run.directory
  file.make_folder(exec_env.directory)
  exec_env.variables = tables.omit(exec_env.variables, tables.keys(Copy.WITHOUT_GIT))
  exec_env.variables.OUTLAST_CHECKOUT, exec_env.variables.OUTLAST_COPY = self.repository, self.path
  exec_env.python_startup = SCRIPTS["import_from_copy.py"]
  return self:place_of(root) or root
end

return Copy
