--- The Python files that outlast gives its workers: the agent, and a policy's `python_startup`.
--- Each worker imports them, so they are kept in the user's cache, and not in the run folder, which
--- is often on a slower disk.
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local json = require "outlast.core.json"
local mask = require "outlast.core.mask"
local system = require "outlast.core.system"
local text = require "outlast.core.text"

local modules = {}

--- Folders.
---@class outlast.Modules
---@field agent? string unless the run has an adapter
---@field startup? string

--- Launches on other hosts may be doing the same.
---@param folder string
---@param files table<string, string>
local function write_missing(folder, files)
  file.make_folder(folder)
  for name, contents in pairs(files) do
    local path = folder .. "/" .. name
    if select(2, failure.catch(file.read, path)) ~= contents then
      local draft = ("%s.%s-%d"):format(path, system.host().name, system.process_id())
      local write = mask.hide(contents) == contents and file.write or file.write_private
      write(draft, contents)
      file.rename(draft, path)
    end
  end
end

---@param launch outlast.Launch
---@param files table<string, string>
---@return string folder
local function place(launch, files)
  local name = "python/" .. text.sha256(json.encode(files)):sub(1, 16)
  local cached = launch.settings.machine.cache .. "/" .. name
  -- PYTHONPATH cannot hold a colon.
  if not cached:find ":" and not failure.catch(write_missing, cached, files) then
    return cached
  end
  write_missing(launch.folder:file("workers/" .. name), files)
  return launch.folder:path_of("workers/" .. name)
end

---@param launch outlast.Launch
---@return outlast.Modules
function modules.install(launch)
  local code = launch.record.python_startup
  return {
    agent = not launch.results.run.adapter and place(launch, system.embedded "src/pytest") or nil,
    startup = code and place(launch, { ["sitecustomize.py"] = modules.sitecustomize(code) }),
  }
end

--- The module through which `python_startup` reaches the interpreters that tests start, too.
---@param code string
---@return string
function modules.sitecustomize(code)
  return code .. system.embedded("src/pytest")["outlast_hand_over.py"]
end

--- What to lay over the tests' variables.
---@param launch outlast.Launch
---@param variables table<string, string>
---@return table<string, string>
function modules.startup_variables(launch, variables)
  local rest = (variables.PYTHONPATH or "") ~= "" and ":" .. variables.PYTHONPATH or ""
  return { PYTHONPATH = launch.modules.startup and launch.modules.startup .. rest }
end

return modules
