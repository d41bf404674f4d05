--- The Python files for workers: the agent, and a policy's `python_startup`. Every worker imports
--- them, so they are in the user's cache. The run folder is often on a slower disk.
local failure = require "outlast.util.failure"
local file = require "outlast.core.file"
local json = require "outlast.core.json"
local mask = require "outlast.core.mask"
local system = require "outlast.core.system"
local text = require "outlast.core.text"

local python_files = {}

--- The folders that contain the modules.
---@class outlast.PythonFolders
---@field agent? string unless the run has an adapter
---@field startup? string

--- Launches on other hosts may write the same files at the same time.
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
local function store(launch, files)
  local name = "python/" .. text.sha256(json.encode(files)):sub(1, 16)
  local cached = launch.settings.machine.cache .. "/" .. name
  -- PYTHONPATH separates folders with a colon.
  if not cached:find ":" and not failure.catch(write_missing, cached, files) then
    return cached
  end
  write_missing(launch.folder:file("workers/" .. name), files)
  return launch.folder:path_of("workers/" .. name)
end

---@param launch outlast.Launch
---@param code string
---@return string folder
local function store_startup(launch, code)
  return store(launch, { ["sitecustomize.py"] = python_files.sitecustomize_source(code) })
end

---@param launch outlast.Launch
---@return outlast.PythonFolders
function python_files.install(launch)
  local code = launch.record.python_startup
  return {
    agent = not launch.results.run.adapter and store(launch, system.embedded "src/pytest") or nil,
    startup = code and store_startup(launch, code),
  }
end

--- The source of sitecustomize.py, which also runs `python_startup` in interpreters that tests
--- start.
---@param code string
---@return string
function python_files.sitecustomize_source(code)
  return code .. system.embedded("src/pytest")["outlast_next_sitecustomize.py"]
end

--- The variables to add to the tests' environment.
---@param launch outlast.Launch
---@param variables table<string, string>
---@param more? string code to run before the policy's `python_startup`
---@return table<string, string>
function python_files.startup_variables(launch, variables, more)
  local code = more and more .. (launch.record.python_startup or "")
  local folder = code and store_startup(launch, code) or launch.modules.startup
  local rest = (variables.PYTHONPATH or "") ~= "" and ":" .. variables.PYTHONPATH or ""
  return { PYTHONPATH = folder and folder .. rest }
end

return python_files
